"""Tian's algorithm, with two more moves: to split a term into cases, and to choose the state of an idle variable.

A factor P(v | the past, do(x)) names the parents of its district. Their states give it a context, in whose graph the
district may fall apart. A variable that the factor does not depend on can be given any state, and so the one that
removes an edge. Neither move is needed where no hedge is in the way, and there the ordinary strategies take over.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from itertools import product as choices

from docalc.expr.places import transform
from docalc.graph.contexts import context_text
from docalc.graph.order import up_to
from docalc.kernel.axioms import as_sum
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion
from docalc.kernel.states import by_cases, enumerated
from docalc.kernel.terms import Event, Expectation, Expr, Ratio, Symbol, Term, product, summed
from docalc.search.blocks import trailing_block
from docalc.search.contexts.derivations import Ordinary, Restated, Rewritten, Steps
from docalc.search.contexts.graphs import ContextGraphs
from docalc.search.contexts.latent import by_latent_cases
from docalc.search.draft import Derivation
from docalc.search.hedges import find_hedge, hedge_hull, identify_sets, relevant
from docalc.search.plan import Plan
from docalc.search.strategies import best_plan
from docalc.search.terms import canonical

MOVES, MOVES_PER_NODE = 3_000, 20
MOST_CASES = 100  # the states of a variable that a proof is split on


class OutOfMoves(Exception):
    pass


Attempt = Recursion[Derivation | None]


class Search:
    """Where it is not `piecewise`, only the symbols in `free` are split by indicators."""

    def __init__(self, graphs: ContextGraphs, free: frozenset[Symbol], piecewise: bool) -> None:
        self._graphs, self._whole, self._free, self._piecewise = graphs, graphs.whole, free, piecewise
        self._states = {name: own for name, own in graphs.graph.states.items() if len(own) <= MOST_CASES}
        self._least = graphs.lacking(tuple(graphs.labels))
        self._solved: dict[Term, Derivation | None] = {}
        self._open: dict[Term, bool] = {}  # the terms that are being solved, and whether each was met again
        self._moves, self._most = 0, MOVES + MOVES_PER_NODE * graphs.nodes.bit_count()

    def solve(self, term: Term) -> Attempt:
        """A term that is met on the way to its own formula has none yet, so what failed for that is tried again."""
        if term in self._open:
            self._open[term] = True
            return None
        if term not in self._solved:
            self._open[term] = False
            found = yield self._solve(term)
            if self._open.pop(term) and found:
                self._solved = {each: derivation for each, derivation in self._solved.items() if derivation}
            self._solved[term] = found
        return self._solved[term]

    def _solve(self, term: Term) -> Attempt:
        self._spend()
        route, short = self._graphs.reduced(term)
        if found := self._at_once(short):
            return Rewritten(term, route, [(short, found)]) if route else found
        if route:
            found = yield self.solve(short)
            return Rewritten(term, route, [(short, found)]) if found else self._ordinary(term)
        if self._hedge(self._least, term):
            return None
        y, _, w = effect_of(self._whole, term)
        moves = [self._factorised, self._split]
        moves.insert(0 if self._graphs.of(term).descendants(y) & w else 2, self._divided)
        for move in self._chosen, *moves, self._latent:
            if found := (yield from move(term)):
                return found
        return None

    def _spend(self, moves: int = 1) -> None:
        self._moves += moves
        if self._moves > self._most:
            raise OutOfMoves(f"{self._most:,}")

    def _form(self, graph: Admg, term: Term) -> Effect:
        return canonical(graph, effect_of(self._whole, term))

    def _hedge(self, graph: Admg, term: Term) -> tuple[Nodes, Nodes] | None:
        return find_hedge(graph, self._form(graph, term))

    def _ordinary(self, term: Term) -> Derivation | None:
        return None if self._hedge(self._graphs.plain, term) else Ordinary(self._graphs.plain, term)

    def _at_once(self, term: Term) -> Derivation | None:
        """Actions as observations, by rule 2 in the term's context; or else a formula that needs no label."""
        y, x, w = effect_of(self._whole, term)
        route = self._graphs.route(term, self._graphs.shaped(term, Effect(y, 0, x | w))) if x else []
        return self._ordinary(term) if route is None else Rewritten(term, route)

    def _then(
        self, term: Term, steps: Steps, solve: Callable[[Term], Attempt] | None = None
    ) -> Recursion[Rewritten | None]:
        """The steps, if each term that they lead to has a formula."""
        parts = []
        for part in steps[-1][1].terms():
            if not (found := (yield (solve or self.solve)(part))):
                return None
            parts.append((part, found))
        return Rewritten(term, steps, parts)

    def _chosen(self, term: Term) -> Attempt:
        """The term, or the same at states of idle variables, in the graph of that wider context."""
        graphs = self._graphs
        for route, wider in self._with_choices(term):
            more, short = graphs.reduced(wider, keep=graphs.held(wider) & ~graphs.held(term))
            found = (yield self.solve(short)) if more else None
            found = found or (yield self._conditional(short)) or (yield self._as_planned(short))
            if found:
                return Rewritten(term, route + more, [(short, found)]) if route else found
        return None

    def _conditional(self, term: Term) -> Attempt:
        """The term as a conditional of Q[T], for the first such set T of Tian's function Identify."""
        graphs, (y, x, w) = self._graphs, effect_of(self._whole, term)
        form = self._form(graph := graphs.of(term), term)
        is_factor = _is_factor(graph, form)
        for t in identify_sets(graph, graph.district(y, y | form.w), graph.nodes) if is_factor else [graph.nodes]:
            shape = Effect(y, (graph.parents_of(t) | x | w) & ~t, (x | w) & t)
            if not (y | form.w) & ~t and canonical(graph, shape) == form:
                if (route := graphs.route(term, conditional := graphs.shaped(term, shape))) is None:
                    return None
                if not shape.x:
                    return Rewritten(term, route)
                steps, marginal = [*route, *self._quotient(conditional)], partial(self._marginal, t=t)
                found: Derivation | None = yield self._then(term, steps, marginal) if steps else marginal(term)
                return found
        return None

    def _with_choices(self, term: Term) -> Iterator[tuple[list[tuple[str, Term]], Term]]:
        """The term, and the same at states of variables that it does not depend on, fewest first."""
        yield [], term
        graphs, whole = self._graphs, self._whole
        graph, (y, x, w) = graphs.of(term), effect_of(whole, term)
        form = self._form(graph, term)
        near = hedge_hull(graph, graph.district(y, relevant(graph, form)), graph.nodes) | relevant(graph, form)
        options: dict[str, list[str]] = {}
        for name, state in graphs.conditions(near):
            node = whole.mask([name])
            if node & graph.nodes & ~(y | x | w) and canonical(graph, Effect(y, x | node, w)) == form:
                options.setdefault(name, []).append(state)
        for count in range(1, len(options) + 1):
            for names in combinations(options, count):
                nodes = whole.mask(names)
                seen = canonical(graph, Effect(y, x, w | nodes)) == form
                for states in choices(*map(options.__getitem__, names)):
                    self._spend()
                    shape = Effect(y, x, w | nodes) if seen else Effect(y, x | nodes, w)
                    wider = graphs.shaped(term, shape, map(Event, names, states))
                    if graphs.of(wider) is not graph and (route := graphs.route(term, wider)):
                        yield route, wider

    def _quotient(self, term: Term) -> Steps:
        if not term.given:
            return []
        if isinstance(term, Expectation):
            steps: Steps = [("expectation", whole := as_sum(term, Symbol(term.outcome[0].variable)))]
            (inner,) = whole.terms()
            return [
                *steps,
                ("conditioning", transform(whole, lambda p: self._quotient(inner)[0][1] if p is inner else p)),
            ]
        y, x, w = effect_of(self._whole, term)
        return [("conditioning", Ratio(*(self._graphs.shaped(term, Effect(nodes, x)) for nodes in (y | w, w))))]

    def _marginal(self, term: Term, t: Nodes) -> Attempt:
        """A marginal of Q[T], as a sum over T."""
        return self._at_once(term) or (yield from self._total(term, up_to(effect_of(self._whole, term).y, t)))

    def _as_planned(self, term: Term) -> Attempt:
        """The first step of the ordinary formula in the context's graph, which spares a sum over all causes."""
        graphs = self._graphs
        graph, (_, x, w) = graphs.of(term), effect_of(self._whole, term)
        if graph is graphs.plain or not isinstance(plan := best_plan(graph, self._form(graph, term)), Plan):
            return None
        if plan.quotient or not plan.parts or plan.summed & (x | w):
            return None
        parts = sorted(plan.parts, key=lambda part: -part.term.w.bit_count())
        return (yield from self._chain(term, [part.term.y for part in parts]))

    def _factorised(self, term: Term) -> Attempt:
        graph = self._graphs.at(_states(term))
        effect = effect_of(self._whole, term)
        return self._total(term, relevant(graph, self._form(graph, term)) & ~effect.w)

    def _total(self, term: Term, nodes: Nodes) -> Attempt:
        """The sum over the nodes by the chain rule. Neighbours whose joint is observed stay together."""
        y, x, w = effect_of(self._whole, term)
        blocks, graph = [y] if isinstance(term, Expectation) else [], self._graphs.plain
        nodes &= ~sum(blocks)

        def observed(block: Nodes) -> bool:
            form = canonical(graph, Effect(block, x, w | nodes ^ block))
            return canonical(graph, Effect(block, 0, form.x | form.w)) == form

        while nodes:
            blocks.append(block := trailing_block(nodes, observed))
            nodes ^= block
        return (yield from self._chain(term, blocks)) if blocks != [y] else None

    def _chain(self, term: Term, blocks: Sequence[Nodes]) -> Attempt:
        return self._then(term, [self._product(term, blocks)])

    def _product(self, term: Term, blocks: Sequence[Nodes]) -> tuple[str, Expr]:
        """Each block is conditioned on those after it."""
        y, x, w = effect_of(self._whole, term)
        if isinstance(term, Expectation):
            blocks = [y, *filter(None, (block & ~y for block in blocks))]
        factors = [self._graphs.shaped(term, Effect(b, x, w | sum(blocks[i + 1 :]))) for i, b in enumerate(blocks)]
        symbols = [*map(Symbol, self._whole.named(sum(blocks) & ~y))]
        return "total probability" if symbols else "chain rule", summed(symbols, product(factors))

    def _split(self, term: Term) -> Attempt:
        """One case for each state of a variable: by indicators if the term names it, and else by a sum."""
        graphs, effect = self._graphs, effect_of(self._whole, term)
        values, context = {event.variable: event.value for event in term.events}, _states(term)
        graph = graphs.at(context)
        causes = relevant(graph, effect)
        near = causes | graph.district(causes)
        tails = self._whole.nodes
        if self._piecewise and not _is_factor(graph, self._form(graph, term)):
            # Its factors have been split on their own. What is left is to cut a confounded one off from the outcome.
            optional = causes & ~relevant(self._least, effect)
            tails = self._whole.descendants(optional & graph.district(effect.x | effect.w))
        names = dict.fromkeys(name for name, _ in graphs.conditions(near, context, tails) if name in self._states)

        def is_open(name: str) -> bool:
            if name in values:
                return isinstance(values[name], Symbol) and (self._piecewise or values[name] in self._free)
            return bool(self._whole.mask([name]) & near)

        def hedges(name: str) -> float:
            found = [self._hedge(graphs.at(context | {name: state}), term) for state in self._states[name]]
            return sum([hedge[0].bit_count() for hedge in found if hedge]) / len(found)

        for name in sorted(filter(is_open, names), key=hedges):
            if isinstance(symbol := values.get(name), Symbol):
                steps, cases = [], by_cases(graphs.graph, term, symbol)
            else:
                steps = [self._product(term, [effect.y, self._whole.mask([name])])]
                cases = enumerated(graphs.graph, steps[0][1], Symbol(name))
            if cases and (found := (yield from self._then(term, [*steps, ("states", cases)]))):
                found.headings = [f"Case {context_text(((name, _states(part)[name]),))}" for part, _ in found.parts]
                return found
        return None

    def _divided(self, term: Term) -> Attempt:
        """A condition that comes after an outcome or its causes is better taken as an outcome too."""
        y, _, w = effect = effect_of(self._whole, term)
        is_factor = w < y and _is_factor(self._graphs.of(term), effect)
        return (yield from self._then(term, self._quotient(term))) if w and not is_factor else None

    def _latent(self, term: Term) -> Attempt:
        """Drop or exchange a variable, where that is right at each state of a latent one."""
        y, x, w = effect_of(self._whole, term)
        forms = [Effect(y, x & ~node, w & ~node) for node in singletons(x | w)]
        forms += [Effect(y, x ^ node, w | node) for node in singletons(x)]
        for form in forms if self._graphs.latent else ():
            self._spend(len(self._graphs.latent) ** 2)
            other = self._graphs.shaped(term, form)
            if (steps := by_latent_cases(self._graphs, term, other)) and (found := (yield self.solve(other))):
                return Restated(steps, other, found)
        return None


def _is_factor(graph: Admg, term: Effect) -> bool:
    """Whether the term is about one variable, and names all its causes."""
    return term.y.bit_count() == 1 and relevant(graph, term) == term.y | term.w


def _states(term: Term) -> dict[str, str]:
    return {name: state for name, state, _ in term.events if isinstance(state, str)}
