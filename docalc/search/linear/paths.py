"""An effect from the coefficients along its paths (Wright, 1934)."""

from collections.abc import Callable, Iterator

from docalc.kernel.bits import Nodes, closure, members
from docalc.kernel.terms import ONE, Slope
from docalc.search.linear.algebra import NOTHING, Weighted, cramer, multiplied, weighted_total
from docalc.search.linear.knowledge import Knowledge

_LARGE_LOOP = 8  # nodes


def by_path_tracing(known: Knowledge, slope: Slope, find: Callable[[Slope], bool]) -> None:
    """Work out the effect on each node on the way, from those on its parents. `find` tries a slope by other means."""
    structure, cause = known.structure, known.structure.node(slope.cause)
    effects: dict[int, Weighted] = {cause: (1, ONE)}
    between = known.between(slope)

    def named(each: Slope) -> Weighted | None:
        return (1, known.lemmas[known.model.slope(each)].slope) if find(each) else None

    blocks = list(loops(known, between))
    # Each node of a loop would need two determinants of its size, so a large one is solved for the response alone.
    at_once = any(block.bit_count() > _LARGE_LOOP for block in blocks)
    for block in [between] if at_once else blocks:
        nodes = members(block & structure.observed)
        asked = [structure.node(slope.response)] if at_once else nodes
        onto = {node: known.effect_on(slope, node) for node in asked}
        edges = {}
        for node in nodes:
            # A latent that the slope holds fixed passes nothing on, unlike in the latent projection.
            equation = known.equation(node, (structure.observed | structure.fixed(slope)) & ~(1 << node))
            causes = [each for each in equation.values if each == cause or between >> each & 1]
            edges[node] = dict(zip(causes, map(named, known.slopes(equation, causes)), strict=True))
        if all(edge and (each in effects or each in nodes) for row in edges.values() for each, edge in row.items()):
            matrix = [
                [(1, ONE) if a == b else multiplied((-1, ONE), edges[a].get(b) or NOTHING) for b in nodes]
                for a in nodes
            ]
            right = [
                weighted_total(
                    multiplied(effects[each], edge) for each, edge in row.items() if edge and each in effects
                )
                for row in edges.values()
            ]
            for node in asked:
                known.learn(onto[node], cramer(matrix, right, nodes.index(node)), "path tracing")
        effects |= {node: effect for node in asked if (effect := named(onto[node]))}


def loops(known: Knowledge, within: Nodes) -> Iterator[Nodes]:
    """The strongly connected components, each after those that lead to it."""
    if not known.structure.cyclic:
        yield from (1 << node for node in members(within))
        return
    above = {node: closure(known.graph.parents, 1 << node, within) for node in members(within)}
    for ancestors in sorted(set(above.values()), key=lambda nodes: (nodes.bit_count(), nodes)):
        yield sum(1 << node for node in members(ancestors) if above[node] == ancestors)
