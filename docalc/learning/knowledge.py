"""What the user knows beforehand: required edges, forbidden edges and tiers."""

from collections.abc import Iterable, Sequence

from docalc import limits
from docalc.errors import DocalcError, match_name
from docalc.graph import dagitty
from docalc.graph.graph import Graph, Names, as_names
from docalc.graph.pdag import Arrow, Pdag
from docalc.kernel.bits import members

Edges = str | Iterable[str | Sequence[str]]


class Knowledge:
    """For each node, the parents that it must have and those that it may have."""

    def __init__(
        self,
        names: Sequence[str],
        required: Edges = (),
        forbidden: Edges = (),
        tiers: Iterable[Names] = (),
        max_parents: int | None = None,
    ) -> None:
        self.names, self._number = names, {name: node for node, name in enumerate(names)}
        self.max_parents = len(names) if max_parents is None else max_parents
        self.allowed = [(1 << len(names)) - 1 & ~(1 << node) for node in range(len(names))]
        for tail, head in self._arrows(forbidden, "forbidden"):
            self.allowed[head] &= ~(1 << tail)
        later = 0
        for tier in reversed(as_names(tiers)):  # type: ignore[arg-type]
            nodes = sum({1 << self._node(name) for name in as_names(tier)})
            if nodes & later:
                raise DocalcError(f"{names[members(nodes & later)[0]]} stands in two tiers. Keep it in one.")
            for node in members(nodes):
                self.allowed[node] &= ~later
            later |= nodes
        arrows = self._arrows(required, "required")
        Graph(directed=[(names[tail], names[head]) for tail, head in arrows]).acyclic()
        for tail, head in arrows:
            if not self.allowed[head] >> tail & 1:
                raise DocalcError(f"{names[tail]} -> {names[head]} is required, but forbidden or against the tiers.")
            self.allowed[tail] &= ~(1 << head)
        self.required_dag = Pdag(names, arrows)
        self.required = self.required_dag.parents
        for name, parents in zip(names, self.required, strict=True):
            limits.require(parents.bit_count(), self.max_parents, f"required parents of {name}", "Raise max_parents.")

    @property
    def restricts(self) -> bool:
        """Whether any arrow is ruled out. A required one rules out its reverse."""
        return any(parents.bit_count() < len(self.names) - 1 for parents in self.allowed)

    def _node(self, name: str) -> int:
        return self._number[match_name(name, self._number, owner="those to learn from")]

    def _arrows(self, edges: Edges, what: str) -> list[Arrow]:
        pairs: list[Sequence[str]] = []
        for edge in as_names(edges):  # type: ignore[arg-type]
            if isinstance(edge, str):
                written = dagitty.parse(edge).edges
                pairs += written["->"]
                wrong = [kind for kind in written if written[kind]] != ["->"]
            else:
                pairs.append(as_names(edge))
                wrong = len(pairs[-1]) != 2
            if wrong:
                raise DocalcError(f'A {what} edge is an arrow, as in "A -> B" or [("A", "B")], and {edge!r} is not.')
        return [(self._node(tail), self._node(head)) for tail, head in pairs]
