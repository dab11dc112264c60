"""One term from one source, by the ID algorithm in the graph that the source is the joint of.

An experiment is the joint of the graph without the variables that it sets; so is a population that a root like T=1
picks out. A selected sample is the joint of the graph in which all that leads to selection is confounded, as long as
none of that is intervened on. This covers the recursion RC of Bareinboim and Tian (2015).
"""

from functools import cached_property

from docalc.kernel.bits import members
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.projection import project
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.sources import Source, States
from docalc.search.multisource.available import Available
from docalc.search.multisource.missing import reweighted
from docalc.search.plan import Part, Plan, among, with_parts, with_states
from docalc.search.strategies import SMALL, best_plan, core
from docalc.search.terms import canonical


class SingleSource:
    def __init__(self, available: Available, source: Source) -> None:
        self._available, self._source = available, source
        graph = available.graph
        conditions = source.context
        self._set = source.do | conditions & available.canonical(Effect(source.free, source.do, conditions)).x
        self._selection = conditions & ~self._set
        self._biased = graph.ancestors(self._selection, graph.nodes & ~self._set)

    @cached_property
    def _graph(self) -> Admg:
        graph = self._available.graph
        rest = graph.nodes & ~self._set
        parents, children, siblings = (
            [nodes & rest if rest >> node & 1 else 0 for node, nodes in enumerate(table)]
            for table in (graph.parents, graph.children, graph.siblings)
        )
        confounded = self._biased | graph.siblings_of(self._biased) & rest
        for node in members(confounded):
            siblings[node] |= confounded ^ 1 << node
        return project(Admg(graph.names, parents, children, siblings, graph.nodes), self._source.free, renumber=False)

    def solve(self, form: Effect, fixed: States) -> Plan | None:
        """A plan for a canonical term, if this source alone identifies it."""
        available, source, free = self._available, self._source, self._source.free
        if form.y & ~free or form.nodes & ~(free | self._set | self._selection):
            return None
        if not among(source.states, form.nodes) <= fixed or available.canonical(self._within_source(form)) != form:
            return None
        graph = self._graph
        term = Effect(*(nodes & free for nodes in form))
        keep = graph.ancestors(term.y | term.w) | term.x
        small = project(graph, keep if keep.bit_count() <= SMALL else core(graph, term), renumber=False)
        found = best_plan(small, canonical(small, term))
        if not isinstance(found, Plan):
            return None
        plan = run(self._lift(found, {}))
        if plan is None or available.canonical(plan.form) != form:
            return None
        return with_states(plan, source.states)

    def _within_source(self, term: Effect) -> Effect:
        y, x, w = term
        return Effect(y, x & ~self._biased | self._set, (w | x & self._biased | self._selection) & ~self._set)

    def _lift(self, plan: Plan, done: dict[int, Plan | None]) -> Recursion[Plan | None]:
        """The plan in the whole graph, with the source's interventions and conditions in every term."""
        if id(plan) in done:
            return done[id(plan)]
        available, source = self._available, self._source
        form = self._within_source(plan.form)
        if not plan.parts:
            form = available.canonical(form)
            return available.leaf(form, source.states) or reweighted(available, source, form, source.states)
        done[id(plan)] = None
        parts = []
        for term, inner in plan.parts:
            lifted = yield self._lift(inner, done)
            term = self._within_source(term)
            if lifted is None or (self._biased and available.canonical(term) != available.canonical(lifted.form)):
                return None
            parts.append(Part(term, lifted))
        done[id(plan)] = with_parts(plan._replace(form=form, via=()), parts)
        return done[id(plan)]
