"""The cheapest separator: a minimum vertex cut of the ancestors' moral graph (Acid and de Campos, 1996)."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import or_

from docalc.graph.separators import mutilated_ancestors
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg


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
    # A district and its parents are a clique of the moral graph.
    cliques = [district | graph.parents_of(district) & ~under for district in graph.districts(nodes)]
    near_x, near_y = (reduce(or_, [each for each in cliques if each & end], 0) & ~(end | required) for end in (x, y))
    required |= near_x & near_y  # every separator holds the neighbours of both
    if not (near_x & ~required and near_y & ~required):
        return required
    prices = {node: costs.get(node, 1) for node in members(nodes & allowed & ~(x | y | required))}
    unlimited = sum(prices.values()) + 1
    room: dict[int, dict[int, int]] = defaultdict(dict)  # what each arc can still carry
    for node in members(nodes & ~(x | y | required)):
        room[node][~node] = prices.get(node, unlimited)
    for hub, clique in enumerate(cliques, len(graph.names)):  # joining a clique through a hub takes far fewer arcs
        for node in members(clique & ~(y | required)):
            room[~node][hub] = room[hub][node] = unlimited
    ends = {~node for node in members(near_y & ~required)}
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
