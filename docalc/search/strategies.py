"""The strategies that compete for the shortest formula.

Each picks the variables worth keeping, and hides the rest by latent projection; one solver then does the derivation.
"""

from collections.abc import Iterator

from docalc.criteria.front_door import minimal_front_door
from docalc.errors import listing
from docalc.graph.order import up_to
from docalc.kernel.bits import Nodes, members, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.projection import project
from docalc.kernel.recursion import run
from docalc.search.blocks import trailing_block
from docalc.search.hedges import find_hedge, relevant
from docalc.search.plan import Plan, total
from docalc.search.short_id import ShortId, TooLong
from docalc.search.tian import TianId

SMALL = 20  # nodes: up to here, trying each one in turn costs little


def core(graph: Admg, term: Effect) -> Nodes:
    """Variables that suffice: the query's own, and the districts of its treatments and conditions with their parents.

    Hiding the rest changes no edge at those districts, where any hedge would lie.
    """
    y, x, w = term
    districts = graph.district(x | w, graph.ancestors(y | w))
    return y | x | districts | graph.parents_of(districts)


def whole(graph: Admg, form: Effect) -> Plan:
    """The ID algorithm on the graph as it is."""
    try:
        return run(ShortId(graph).effect(form))
    except TooLong:
        return run(TianId(graph).effect(form))


def front_door(graph: Admg, form: Effect) -> Plan | None:
    """Keep one minimal set of mediators that meets the front-door criterion."""
    y, x, w = form
    mediators = None if w else minimal_front_door(graph, x, y, graph.nodes & ~(x | y))
    return _headed(graph, whole(project(graph, x | y | mediators, renumber=False), form)) if mediators else None


def _is_front_door(graph: Admg, plan: Plan) -> bool:
    """Whether the plan adjusts through a minimal set of mediators that meets the front-door criterion."""
    (y, x, w), mediators = plan.form, plan.summed
    return (
        bool(mediators) and not w and len(plan.parts) == 2 and minimal_front_door(graph, x, y, mediators) == mediators
    )


def _headed(graph: Admg, plan: Plan) -> Plan:
    """The plan, under the front-door heading if that is what it is."""
    if not _is_front_door(graph, plan):
        return plan
    return plan._replace(heading=f"Front-door adjustment through {listing(graph.named(plan.summed))}", textbook=True)


def conditioned(graph: Admg, form: Effect) -> Plan | None:
    """Split a conditional effect with its conditions kept in every factor, which often spares IDC's ratio."""
    solver, (needed, x, w) = ShortId(graph), form
    nodes, terms = relevant(graph, form) & ~w, []

    def conditional(block: Nodes) -> Effect:
        return solver.canonical(Effect(block & needed, x, w | nodes ^ block))

    while nodes & needed:
        nodes = up_to(nodes & needed, nodes)
        block = trailing_block(nodes, lambda block: solver.observed(conditional(block)))
        terms.append(term := conditional(block))
        nodes, needed = nodes ^ block, needed | term.x | term.w
    return total(form, [(term.y, whole(graph, term)) for term in terms]) if len(terms) > 1 else None


def _hidden(graph: Admg, node: int) -> Admg:
    """The latent projection that leaves out one node, with the numbering kept. It touches only the neighbours."""
    parents, children, siblings = list(graph.parents), list(graph.children), list(graph.siblings)
    above, below, beside, rest = parents[node], children[node], siblings[node], ~(1 << node)
    for parent in members(above):
        children[parent] = children[parent] & rest | below
    for sibling in members(beside):
        siblings[sibling] = siblings[sibling] & rest | below & ~(1 << sibling)
    for child in members(below):
        parents[child] = parents[child] & rest | above
        siblings[child] |= (beside | below) & ~(1 << child)
    parents[node] = children[node] = siblings[node] = 0
    return Admg(graph.names, parents, children, siblings, graph.nodes & rest)


def _pruned(graph: Admg, form: Effect, order: list[int]) -> Admg:
    """Hide each node in turn, unless that makes a hedge."""
    confounded = graph.district(form.x)
    for node in order:
        smaller = _hidden(graph, node)
        # A hedge lies in the treatments' districts, which change only with a node of theirs or a parent.
        if not (1 << node | graph.children[node]) & confounded:
            graph = smaller
        elif not find_hedge(smaller, form):
            graph, confounded = smaller, smaller.district(form.x)
    return graph


def candidates(graph: Admg, form: Effect) -> Iterator[Plan]:
    """The front-door plan, if any; then those of the graph pruned from either end and left whole, as size allows."""
    if plan := front_door(graph, form):
        yield plan
    large = graph.nodes.bit_count() > SMALL
    if large and (keep := core(graph, form)).bit_count() <= SMALL:
        graph = project(graph, keep, renumber=False)
    graphs = [graph]
    if graph.nodes.bit_count() <= SMALL:
        spare = members(graph.nodes & ~form.nodes)
        if (smaller := _pruned(graph, form, spare[::-1])) is not graph:
            # A core is dense, which makes the other two slow and seldom shorter.
            graphs = [smaller] if large else [smaller, _pruned(graph, form, spare), graph]
        if form.w and (plan := conditioned(smaller, form)):
            yield plan
    for each in {each.nodes: each for each in graphs}.values():
        yield _headed(graph, whole(each, form))


def _fewest_mediators(graph: Admg, plan: Plan) -> bool:
    """Whether a front-door plan has one mediator, or two where no single node lies on every causal path."""
    (y, x, _), count = plan.form, plan.summed.bit_count()
    between = singletons(graph.ancestors(y) & ~(x | y)) if count == 2 else []
    return count <= 2 and all(graph.ancestors(y, graph.nodes ^ node) & x for node in between)


def best_plan(graph: Admg, form: Effect) -> Plan | tuple[Nodes, Nodes]:
    """The shortest plan found for a canonical term, or its hedge. The textbook's cases get the textbook's plan."""
    if plan := ShortId(graph).shortcut(form):
        # Where one outcome can stand in for the others' covariates, the chain rule is shorter than adjustment.
        several = plan.parts and form.y.bit_count() > 1 and graph.nodes.bit_count() <= SMALL
        return min([plan, *candidates(graph, form)], key=lambda plan: plan.size) if several else plan
    if hedge := find_hedge(graph, form):
        return hedge
    plans = candidates(graph, form)
    first = next(plans)
    if first.textbook and (graph.nodes.bit_count() > SMALL or _fewest_mediators(graph, first)):
        return first
    return min([first, *plans], key=lambda plan: plan.size)
