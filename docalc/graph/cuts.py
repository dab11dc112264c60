"""The cheapest separator: a minimum vertex cut of the ancestors' moral graph (Acid and de Campos, 1996)."""

from collections import defaultdict
from collections.abc import Mapping

from docalc.graph.separators import minimal_separator, mutilated_ancestors
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg

_EXACT = 200  # nodes, above which a minimal separator stands in for the smallest


def small_separator(graph: Admg, x: Nodes, y: Nodes, allowed: Nodes, required: Nodes, under: Nodes) -> Nodes | None:
    """As `minimal_separator`, but one with the fewest nodes unless the graph is large."""
    minimal = minimal_separator(graph, x, y, allowed, required, under=under)
    if not minimal or (minimal & ~required).bit_count() <= 1 or len(graph.names) > _EXACT:
        return minimal
    # Every separator holds the common neighbours. If one more node is needed and is enough, no flow finds fewer.
    nodes = mutilated_ancestors(graph, x | y | required, under=under)
    required |= _moral_neighbours(graph, x, nodes, under) & _moral_neighbours(graph, y, nodes, under)
    if (minimal & ~required).bit_count() <= 1:
        return minimal
    return cheapest_separator(graph, x, y, allowed, required, under)


def _moral_neighbours(graph: Admg, of: Nodes, nodes: Nodes, under: Nodes) -> Nodes:
    """Those in the moral graph of `nodes`: the districts of the set and of its children, with their parents."""
    districts = graph.district(of | graph.children_of(of & ~under) & nodes, nodes)
    return (districts | graph.parents_of(districts) & ~under) & ~of


def cheapest_separator(
    graph: Admg,
    x: Nodes,
    y: Nodes,
    allowed: Nodes,
    required: Nodes = 0,
    under: Nodes = 0,
    costs: Mapping[int, int] = {},
) -> Nodes:
    """Of the separators that hold `required` and otherwise nodes of `allowed`, the cheapest one nearest to x.

    One must exist. A node costs 1 unless `costs` says otherwise. This is Edmonds and Karp's maximum flow, in which
    each node v is an arc from its entry v to its exit ~v.
    """
    nodes = mutilated_ancestors(graph, x | y | required, under=under)
    prices = {node: costs.get(node, 1) for node in members(nodes & allowed & ~(x | y | required))}
    unlimited = sum(prices.values()) + 1
    room: dict[int, dict[int, int]] = defaultdict(dict)  # what each arc can still carry
    for node in members(nodes & ~(x | y | required)):
        room[node][~node] = prices.get(node, unlimited)
    # A district and its parents are a clique of the moral graph. Joining them through a hub takes far fewer arcs.
    for hub, district in enumerate(graph.districts(nodes), len(graph.names)):
        for node in members((district | graph.parents_of(district) & ~under) & ~(y | required)):
            room[~node][hub] = room[hub][node] = unlimited
    ends = {~node for node in members(_moral_neighbours(graph, y, nodes, under) & ~required)}
    while True:
        came_from = _search(room, [~node for node in members(x)], ends)
        if ends.isdisjoint(came_from):
            return required | sum(1 << node for node in prices if node in came_from and ~node not in came_from)
        # One search serves all the paths in its tree. Those that an earlier one has filled carry nothing.
        for here in ends.intersection(came_from):
            arcs = []
            while (before := came_from[here]) is not None:
                arcs.append((before, here))
                here = before
            amount = min(room[tail][head] for tail, head in arcs)
            for tail, head in arcs:
                room[tail][head] -= amount
                room[head][tail] = room[head].get(tail, 0) + amount


def _search(room: Mapping[int, Mapping[int, int]], queue: list[int], ends: set[int]) -> dict[int, int | None]:
    """Breadth first along the arcs that have room, as far as the ends: the vertex from which each was reached."""
    came_from: dict[int, int | None] = dict.fromkeys(queue)
    for here in queue:
        for there, left in room[here].items():
            if left and there not in came_from and here not in ends:
                came_from[there] = here
                queue.append(there)
    return came_from
