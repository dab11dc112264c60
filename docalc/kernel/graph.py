"""Graphs: nodes, and edges with a mark at each end. An acyclic one can be numbered, to be worked on as bitsets."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import heappop, heappush
from types import MappingProxyType
from typing import NamedTuple

from docalc.kernel.bits import Nodes, closure, first, members, neighbours
from docalc.kernel.errors import Rejected, require

Edge = tuple[str, str]
Context = tuple[tuple[str, str], ...]  # some variables, each with a state
Label = tuple[Context, ...]  # the contexts in each of which an edge has no effect


class Edges(NamedTuple):
    """A causal diagram on the nodes of a MAG or a PAG."""

    directed: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]


class MixedGraph:
    """`edges` lists the pairs of nodes under the marks at their two ends: "->", "<->" or "--". A circle is "@"."""

    kind = "dag"  # or "mag" or "pag", whose edges mean something else
    states: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # of the variables for which they are declared
    absent: Mapping[Edge, Label] = MappingProxyType({})  # of the directed edges that have one

    def __init__(self, nodes: Collection[str], edges: Mapping[str, Sequence[Edge]], latent: Iterable[str] = ()) -> None:
        self.nodes, self.edges, self.latent = nodes, edges, frozenset(latent)

    @cached_property
    def member(self) -> Edges:
        """For a MAG or a PAG: one MAG that it is said to stand for."""
        return Edges(tuple(self.edges.get("->", ())), tuple(self.edges.get("<->", ())))

    @cached_property
    def admg(self) -> "Admg":
        require(self.kind == "dag", "this needs a causal diagram, not a MAG or a PAG.")
        require(all(kind in ("->", "<->") for kind in self.edges if self.edges[kind]), "an edge has no direction.")
        return numbered(self.nodes, self.edges.get("->", ()), self.edges.get("<->", ()))


class Admg:
    """An acyclic directed mixed graph, numbered in a topological order. Siblings are the ends of bidirected edges."""

    def __init__(
        self, names: Sequence[str], parents: list[Nodes], children: list[Nodes], siblings: list[Nodes], nodes: Nodes
    ) -> None:
        self.names, self.nodes = names, nodes  # a subgraph may keep the names and numbers of the whole
        self.parents, self.children, self.siblings = parents, children, siblings

    @cached_property
    def number(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.names)}

    @cached_property
    def ancestry(self) -> Sequence[Nodes]:
        """Each node with all its ancestors."""
        table: list[Nodes] = []
        for node, parents in enumerate(self.parents):
            found = 1 << node
            while parents := parents & ~found:
                found |= table[parents.bit_length() - 1]
            table.append(found)
        return table

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the numbering is topological, as it is unless the graph stands for one with cycles or circles."""
        return not any(parents >> node for node, parents in enumerate(self.parents))

    def mask(self, names: Iterable[str]) -> Nodes:
        """The set of nodes with exactly these names."""
        number, nodes = self.number, 0
        for name in names:
            if name not in number:
                raise Rejected("the graph has no variable {}.", name)
            nodes |= 1 << number[name]
        return nodes

    def named(self, nodes: Nodes) -> tuple[str, ...]:
        return tuple([self.names[node] for node in members(nodes)])

    def parents_of(self, nodes: Nodes) -> Nodes:
        return neighbours(self.parents, nodes)

    def children_of(self, nodes: Nodes) -> Nodes:
        return neighbours(self.children, nodes)

    def siblings_of(self, nodes: Nodes) -> Nodes:
        return neighbours(self.siblings, nodes)

    def adjacent_to(self, nodes: Nodes) -> Nodes:
        return self.parents_of(nodes) | self.children_of(nodes) | self.siblings_of(nodes)

    def ancestors(self, nodes: Nodes, within: Nodes | None = None) -> Nodes:
        """The nodes and their ancestors, in the subgraph on `within` if that is given."""
        if within is not None:
            return closure(self.parents, nodes, within)
        found, ancestry = 0, self.ancestry
        while nodes := nodes & ~found:
            found |= ancestry[nodes.bit_length() - 1]
        return found

    def descendants(self, nodes: Nodes, within: Nodes | None = None) -> Nodes:
        return closure(self.children, nodes, self.nodes if within is None else within)

    def district(self, nodes: Nodes, within: Nodes | None = None) -> Nodes:
        """All that bidirected paths join to the nodes: their c-components."""
        return closure(self.siblings, nodes, self.nodes if within is None else within)

    def districts(self, within: Nodes) -> Iterator[Nodes]:
        while within:
            yield (district := self.district(first(within), within))
            within &= ~district


def numbered(names: Iterable[str], directed: Sequence[Edge], bidirected: Sequence[Edge]) -> Admg:
    """Number the nodes topologically, ties by name, so that nothing depends on the order of the input."""
    below: dict[str, list[str]] = {name: [] for name in names}
    waiting = dict.fromkeys(below, 0)  # for how many of its parents
    for tail, head in directed:
        below[tail].append(head)
        waiting[head] += 1
    ready = sorted([name for name in below if not waiting[name]])
    number: dict[str, int] = {}
    while ready:
        number[name := heappop(ready)] = len(number)
        for head in below[name]:
            waiting[head] -= 1
            if not waiting[head]:
                heappush(ready, head)
    require(len(number) == len(below), "the graph has a cycle.")
    return as_bitsets(number, directed, bidirected)


def as_bitsets(number: Mapping[str, int], directed: Sequence[Edge], bidirected: Sequence[Edge]) -> Admg:
    """The graph under this numbering. Unless that is topological, only its neighbours and closures may be asked for."""
    parents, children, siblings = [0] * len(number), [0] * len(number), [0] * len(number)
    for edges, forward, backward in (directed, children, parents), (bidirected, siblings, siblings):
        for tail, head in edges:
            one, other = number[tail], number[head]
            forward[one] |= 1 << other
            backward[other] |= 1 << one
    return Admg(tuple(number), parents, children, siblings, (1 << len(number)) - 1)


def without_edges(graph: MixedGraph, directed: Container[Edge]) -> MixedGraph:
    """The graph without these directed edges, and without any label."""
    kept = [edge for edge in graph.edges.get("->", ()) if edge not in directed]
    part = MixedGraph(graph.nodes, {**graph.edges, "->": kept}, graph.latent)
    part.states = graph.states
    return part


def cut_between(graph: Admg, tails: Nodes, heads: Nodes) -> Admg:
    """The graph without the directed edges from the one set into the other, in the same numbering."""
    parents, children = list(graph.parents), list(graph.children)
    for node in members(tails):
        children[node] &= ~heads
    for node in members(heads & graph.children_of(tails)):
        parents[node] &= ~tails
    return Admg(graph.names, parents, children, graph.siblings, graph.nodes)
