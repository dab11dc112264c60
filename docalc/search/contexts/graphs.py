"""The graph of each context, on the variables that can matter to one term, and the terms that are equal in it."""

from collections.abc import Iterable, Mapping
from itertools import product

from docalc.graph.contexts import named
from docalc.graph.graph import Graph
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.contexts import absent_edges, context_of, without
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg, Edge
from docalc.kernel.projection import project
from docalc.kernel.terms import Event, Expectation, Term, plain
from docalc.search.strategies import SMALL, core
from docalc.search.terms import canonical, licensed, route

Route = list[tuple[str, Term]]  # each rule, with the term that it leads to


class ContextGraphs:
    """All the graphs have the numbering of the whole."""

    def __init__(self, graph: Graph, term: Term) -> None:
        whole, goal = graph.admg, effect_of(graph.admg, term)
        above = whole.ancestors(goal.nodes)
        self.graph, self.whole, self._treatments = graph, whole, goal.x
        self.labels = {edge: label for edge, label in graph.absent.items() if whole.mask(edge[1:]) & above}
        self.variables = whole.mask(named(context for label in self.labels.values() for context in label))
        self.latent = [name for name in whole.named(self.variables) if name in graph.latent and name in graph.states]
        self.nodes = above & ~whole.mask(graph.latent) | goal.nodes
        if self.nodes.bit_count() > SMALL:
            self.nodes = core(project(whole, self.nodes, renumber=False), goal) | self.variables & self.nodes
        self._by_context: dict[object, Admg] = {}
        self._by_edges: dict[object, Admg] = {}
        self.plain = self.lacking(())

    def lacking(self, edges: tuple[Edge, ...], latent: Nodes = 0) -> Admg:
        """The projection of the graph without these edges, which keeps some `latent` nodes."""
        if (edges, latent) not in self._by_edges:
            self._by_edges[edges, latent] = project(without(self.whole, edges), self.nodes | latent, renumber=False)
        return self._by_edges[edges, latent]

    def at(self, context: Mapping[str, str], latent: Nodes = 0) -> Admg:
        if (key := (frozenset(context.items()), latent)) not in self._by_context:
            absent = tuple([edge for edge in absent_edges(self.graph, context) if edge in self.labels])
            self._by_context[key] = self.lacking(absent, latent)
        return self._by_context[key]

    def of(self, *terms: Term) -> Admg:
        """The graph of the context that the terms share."""
        return self.at(context_of(*terms), self.whole.mask(e.variable for t in terms for e in t.events) & ~self.nodes)

    def held(self, term: Term) -> Nodes:
        """The variables of the term's context."""
        return self.whole.mask(context_of(term)) & self.variables

    def conditions(self, nodes: Nodes, context: Mapping[str, str] = {}, tails: Nodes = -1) -> list[tuple[str, str]]:
        """The conditions that may yet remove an edge from the `tails` into the nodes, or into their hidden causes."""
        whole, absent = self.whole, absent_edges(self.graph, context)
        heads = whole.ancestors(nodes, whole.nodes & ~self.nodes)
        edges = [(a, b) for a, b in self.labels.keys() - absent if whole.mask([a]) & tails and whole.mask([b]) & heads]
        return sorted({pair for edge in edges for each in self.labels[edge] for pair in each if pair[0] not in context})

    def shaped(self, term: Term, form: Effect, added: Iterable[Event] = ()) -> Term:
        """A term of the shape, with the values that its variables have in the term. Treatments stand first."""
        events, first = {event.variable: event for event in (*term.events, *added)}, self._treatments

        def listed(*parts: Nodes) -> list[Event]:
            return [events.get(name) or plain(name) for nodes in parts for name in self.whole.named(nodes)]

        outcome, (_, x, w) = listed(form.y), form
        kind = Expectation if outcome[0].value is None else Term
        return kind(outcome, listed(x & first, x & ~first), listed(w & first, w & ~first))

    def route(self, start: Term, end: Term) -> Route | None:
        """The rule steps between two terms, each in the graph of its own context; None if none are found."""
        graph, here, steps = self.of(start, end), effect_of(self.whole, start), []
        if (forms := route(graph, here, effect_of(self.whole, end))) is None:
            return None
        held = self.held(start) & self.held(end)
        for rule, form in forms:
            steps.append((rule, self.shaped(start, form, end.events)))
            if held & ~(here.nodes & form.nodes) and not licensed(self.plain, rule, here, form):
                return None
            here = form
        return [*steps[:-1], (steps[-1][0], end)] if steps else []

    def reduced(self, term: Term, keep: Nodes = 0) -> tuple[Route, Term]:
        """The way to the term without what is idle in its context. The context's own variables go last."""
        steps: Route = []
        while True:
            y, x, w = effect = effect_of(self.whole, term)
            form, held = canonical(self.of(term), effect), self.held(term)
            idle = (x | w) & ~(form.nodes | keep)
            acted = x | w & form.x  # an action may be idle only once its effects are actions too
            goners = [idle & ~held] if idle & ~held else singletons(idle)
            for gone, do in product(goners, dict.fromkeys([x, acted])):
                shorter = self.shaped(term, Effect(y, do & ~gone, w & ~do & ~gone))
                found = self.route(term, shorter)
                if not found and gone & w & held:
                    # An observation that is idle only in its own context may be an action there, and idle as that.
                    middle = self.shaped(term, Effect(y, do | gone, w & ~do & ~gone))
                    found = (there := self.route(term, middle)) and (on := self.route(middle, shorter)) and there + on
                if found:
                    steps, term = steps + found, shorter
                    break
            else:
                return steps, term
