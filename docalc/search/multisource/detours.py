"""Plans are made on canonical terms, which put all that they can into do(). A proof reads better without that."""

from collections.abc import Sequence
from functools import cache, partial

from docalc.kernel.bits import Nodes
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import Term
from docalc.search.plan import Part, Plan
from docalc.search.terms import canonical


def without_detours(graph: Admg, plan: Plan, term: Term, sources: Sequence[Term]) -> Plan:
    """The plan with each variable observed rather than set, wherever it comes as a condition and that is the same."""
    form, done = cache(partial(canonical, graph)), dict[tuple[int, Nodes], Plan]()
    unset = graph.nodes & ~graph.mask(event.variable for each in (term, *sources) for event in each.do)
    populations = unset & graph.mask(event.variable for source in sources for event in source.given)

    def observing(effect: Effect, nodes: Nodes) -> Effect:
        return Effect(effect.y, effect.x & ~nodes, effect.w | effect.x & nodes)

    def visit(plan: Plan, start: Effect) -> Recursion[Plan]:
        if not plan.parts or plan.via:
            return plan
        if (key := (id(plan), start.w)) not in done:
            terms = [plan.form, *(part.term for part in plan.parts)]
            options = (nodes & plan.form.x for nodes in (start.w | populations, populations, 0))
            moved = next(
                nodes for nodes in options if all(form(observing(each, nodes)) == form(each) for each in terms)
            )
            parts = []
            for own, inner in plan.parts:
                parts.append(Part(own := observing(own, moved), (yield visit(inner, own))))
            done[key] = plan._replace(form=observing(plan.form, moved), parts=tuple(parts))
        return done[key]

    return run(visit(plan, effect_of(graph, term)))
