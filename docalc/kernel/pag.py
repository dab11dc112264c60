"""Graphs with a tail, an arrowhead or a circle at each end of an edge (Zhang, 2008).

A tail at A on an edge to B says that A is an ancestor of B, an arrowhead that it is not, and a circle leaves that open.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

from docalc.kernel.bits import Nodes, closure, members, neighbours
from docalc.kernel.graph import Admg, Edge

TAIL, HEAD, CIRCLE = MARKS = range(3)
_ENDS = {
    "->": (TAIL, HEAD),
    "<->": (HEAD, HEAD),
    "--": (TAIL, TAIL),
    "@->": (CIRCLE, HEAD),
    "@-@": (CIRCLE, CIRCLE),
    "@--": (CIRCLE, TAIL),
}


class Pag:
    """`near[mark][a]` holds the neighbours of a whose edge has that mark at a, and `far[mark][a]` at their own end.

    It starts with a circle at every end. The cached properties are for a graph whose marks no longer change.
    """

    def __init__(self, names: Sequence[str], adjacent: Sequence[Nodes]) -> None:
        self.names, self.nodes, self.adjacent = names, (1 << len(names)) - 1, adjacent
        self.near, self.far = ([[0] * len(names), [0] * len(names), [*adjacent]] for _ in range(2))

    @classmethod
    def of(cls, names: Sequence[str], edges: Mapping[str, Sequence[Edge]]) -> Self:
        number = {name: node for node, name in enumerate(names)}
        pag = cls(names, [0] * len(names))
        near, far = pag.near, pag.far
        for symbol, pairs in edges.items():
            left, right = _ENDS[symbol]
            for one, other in pairs:
                a, b = number[one], number[other]
                near[left][a] |= 1 << b
                far[right][a] |= 1 << b
                near[right][b] |= 1 << a
                far[left][b] |= 1 << a
        pag.adjacent = [tails | heads | circles for tails, heads, circles in zip(*near, strict=True)]
        return pag

    def copy(self) -> "Pag":
        copy = Pag(self.names, self.adjacent)
        copy.near, copy.far = [table[:] for table in self.near], [table[:] for table in self.far]
        return copy

    def edges(self) -> dict[str, list[Edge]]:
        return {
            symbol: [
                (self.names[a], self.names[b])
                for a, (near, far) in enumerate(zip(self.near[left], self.far[right], strict=True))
                if near & far
                for b in members(near & far)
                if left != right or a < b
            ]
            for symbol, (left, right) in _ENDS.items()
        }

    def orient(self, node: int, other: int, mark: int) -> None:
        """Put the mark at the node's end of its edge with the other, if a circle stands there."""
        if self.near[CIRCLE][node] >> other & 1:
            for changed in CIRCLE, mark:
                self.near[changed][node] ^= 1 << other
                self.far[changed][other] ^= 1 << node

    def direct(self, tail: int, head: int) -> None:
        self.orient(tail, head, TAIL)
        self.orient(head, tail, HEAD)

    def circles(self) -> Iterator[tuple[int, int]]:
        """Each node with the other end of an edge that has a circle at it, for as long as that stands."""
        circles = self.near[CIRCLE]
        return ((a, b) for a, ends in enumerate(circles) if ends for b in members(ends) if circles[a] >> b & 1)

    def lacks(self, other: "Pag") -> tuple[int, int] | None:
        """A node and its neighbour, where the other graph has a tail or an arrowhead that this one does not."""
        for mark in TAIL, HEAD:
            for node, (mine, theirs) in enumerate(zip(self.near[mark], other.near[mark], strict=True)):
                if theirs & ~mine:
                    return node, (theirs & ~mine).bit_length() - 1
        return None

    def parents(self, node: int) -> Nodes:
        return self.near[HEAD][node] & self.far[TAIL][node]

    def children(self, node: int) -> Nodes:
        return self.near[TAIL][node] & self.far[HEAD][node]

    def possible_parents(self, node: int) -> Nodes:
        return self.adjacent[node] & ~(self.far[HEAD][node] | self.near[TAIL][node])

    def is_clique(self, nodes: Nodes) -> bool:
        return not nodes & nodes - 1 or all(nodes & ~self.adjacent[node] == 1 << node for node in members(nodes))

    def witnesses(self, tail: int, head: int) -> Nodes:
        """The nodes that make tail -> head visible, and so show that no hidden cause confounds it.

        Each is not adjacent to the head, and points into the tail by a path of colliders that are the head's parents.
        """
        found, pending, left = 0, 1 << tail, self.parents(head) & ~(1 << tail)
        while pending:
            node = pending.bit_length() - 1
            found |= self.near[HEAD][node]
            further = self.near[HEAD][node] & self.far[HEAD][node] & left
            pending, left = pending ^ 1 << node | further, left ^ further
        return found & ~self.adjacent[head] & ~(1 << head)

    @cached_property
    def visible(self) -> list[Nodes]:
        """For each node, its parents by visible edges."""
        nodes = range(len(self.names))
        return [sum([1 << a for a in members(self.parents(b)) if self.witnesses(a, b)]) for b in nodes]

    @cached_property
    def possible(self) -> Admg:
        """An arrow wherever the marks allow one, and the edges <->. Ask it only for neighbours and closures."""
        nodes = range(len(self.names))
        children = [self.adjacent[node] & ~(self.near[HEAD][node] | self.far[TAIL][node]) for node in nodes]
        siblings = [self.near[HEAD][node] & self.far[HEAD][node] for node in nodes]
        return Admg(self.names, [*map(self.possible_parents, nodes)], children, siblings, self.nodes)


def mag_of(graph: Admg) -> dict[str, list[Edge]]:
    """The edges of a diagram's MAG: an inducing path makes two nodes adjacent (Richardson and Spirtes, 2002)."""
    names, ancestry = graph.names, graph.ancestry
    directed, bidirected = list[Edge](), list[Edge]()
    borders = [0] * len(names)  # the siblings of each node's district among its ancestors
    for b in members(graph.nodes):
        district = closure(graph.siblings, 1 << b, ancestry[b])
        directed += [(names[a], names[b]) for a in members((district | graph.parents_of(district)) ^ 1 << b)]
        borders[b] = neighbours(graph.siblings, district)
    for whole in graph.districts(graph.siblings_of(graph.nodes)):
        for b in members(whole):
            for a in members(whole & ((1 << b) - 1) & ~ancestry[b]):
                near = borders[a] & ancestry[b] and borders[b] & ancestry[a]  # or else no such path can start
                if near and closure(graph.siblings, 1 << b, ancestry[a] | ancestry[b]) >> a & 1:
                    bidirected.append((names[a], names[b]))
    return {"->": directed, "<->": bidirected}
