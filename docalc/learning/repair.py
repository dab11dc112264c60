"""A causal diagram for the marks that FCI found, also where its tests contradict each other and no MAG has them.

A missing edge is a claim of independence. So in doubt an edge is added, and none is ever removed.
"""

from itertools import combinations

from docalc.errors import DocalcError
from docalc.graph.members import find_member
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg, Edge, MixedGraph, numbered
from docalc.kernel.pag import HEAD, Pag, mag_of
from docalc.learning.knowledge import Knowledge


def has_member(pag: Pag) -> bool:
    try:
        find_member(MixedGraph(pag.names, pag.edges()))
    except DocalcError:
        return False
    return True


def diagram_for(pag: Pag, knowledge: Knowledge) -> Admg:
    """A diagram whose MAG agrees with the knowledge. For the PAG of an equivalence class, it is a member."""
    names, number = pag.names, {name: node for node, name in enumerate(pag.names)}
    directed, bidirected = _by_elimination(pag, knowledge)
    while True:
        diagram = numbered(names, directed, bidirected)
        forbidden = [(a, b) for a, b in mag_of(diagram)["->"] if not knowledge.allowed[number[b]] >> number[a] & 1]
        if not forbidden:
            return diagram
        # The tail must cease to be an ancestor of the head, so an arrow between them becomes a hidden common cause.
        tail, head = forbidden[0]
        between = diagram.named(diagram.descendants(diagram.mask([tail])) & diagram.ancestors(diagram.mask([head])))
        arrows = [(a, b) for a, b in directed if a in between and b in between]
        if not (spare := [(a, b) for a, b in arrows if not knowledge.required[number[b]] >> number[a] & 1]):
            raise DocalcError(
                f"The required arrows make {tail} a cause of {head}, and the tests do not separate the two."
                f" So the PAG has {tail} -> {head}, which is forbidden or against the tiers. Allow it, or require less."
            )
        directed.remove(spare[0])
        bidirected.append(spare[0])


def _by_elimination(pag: Pag, knowledge: Knowledge) -> tuple[list[Edge], list[Edge]]:
    """Take away one sink after another. Where that makes a collider which no test found, a new edge shields it."""
    names, heads, adjacent, left = pag.names, pag.near[HEAD], [*pag.adjacent], pag.nodes

    def children(node: int) -> Nodes:
        return pag.far[HEAD][node] & ~heads[node] & left

    def shields(node: int) -> list[tuple[int, int]]:
        return [
            (a, b)
            for a, b in combinations(members(adjacent[node] & left), 2)
            if not adjacent[a] >> b & 1 and not heads[node] >> a & heads[node] >> b & 1
        ]

    directed, bidirected = list[Edge](), list[Edge]()
    while left:
        sinks = [node for node in members(left) if not children(node)]
        # Where arrows form a cycle, there is no sink, and some that are not required must give way.
        choices = sinks or [node for node in members(left) if not knowledge.required_dag.children[node] & left]
        sink = next((node for node in sinks if not shields(node)), None)
        if sink is None:
            sink = min(choices, key=lambda node: children(node).bit_count() + len(shields(node)))
        for a, b in shields(sink):
            adjacent[a] |= 1 << b
            adjacent[b] |= 1 << a
        left ^= 1 << sink
        for other in members(adjacent[sink] & left):
            (bidirected if heads[other] >> sink & 1 else directed).append((names[other], names[sink]))
    return directed, bidirected
