"""The MAGs that a PAG stands for: ways to turn its circles into tails and arrowheads."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Protocol, Self, TypeVar

from docalc.errors import DocalcError, listing
from docalc.graph.description import ALL_EDGES
from docalc.kernel.bits import Nodes, members
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Edges, MixedGraph
from docalc.kernel.orientation import close
from docalc.kernel.pag import CIRCLE, HEAD, TAIL, Pag
from docalc.kernel.pag_calculus import equivalence_class
from docalc.syntax.grammars import quote

_EFFORT = 20_000  # partial orientations tried, times the number of nodes


class _Replaceable(Protocol):
    def replace(self, **parts: Any) -> Self: ...


G = TypeVar("G", bound=_Replaceable)


def diagram_of(graph: G, edges: Edges) -> G:
    """A causal diagram with these edges, and with the graph's nodes, states and positions."""
    return graph.replace(**dict.fromkeys(ALL_EDGES.values(), ()) | edges._asdict(), kind="dag")


def with_marks(graph: G, pag: Pag) -> G:
    """A PAG with these edges, and with the graph's nodes, states and positions."""
    return graph.replace(**{ALL_EDGES[edge]: pairs for edge, pairs in pag.edges().items()}, kind="pag")


def find_member(graph: MixedGraph) -> Edges:
    """One MAG of the class. Raises DocalcError if none is found, or if the graph has selection bias."""
    kind = graph.kind.upper()
    if lines := [f"{quote(a)} {edge} {quote(b)}" for edge in ("--", "@--") for a, b in graph.edges.get(edge, ())]:
        raise DocalcError(
            f"In a {kind}, {listing(lines)} means selection bias, under which docalc can only read, write and draw it."
            " Give a causal diagram with a node marked selected, or write @-@ for an edge of unknown direction."
            " FCI also finds such edges where its tests miss a collider. Without selection_bias, learn gives none."
        )
    pag, faults = close(Pag.of([*graph.nodes], graph.edges)), []
    for mag in orientations(pag):
        try:
            equivalence_class(graph, member := edges_of(mag))
            return member
        except Rejected as fault:
            faults.append(fault.reason.format(*(quote(str(name)) for name in fault.parts)))
    if graph.kind == "mag":
        raise DocalcError(f"This is no valid MAG: {faults[0]} If it is a causal diagram, begin it with dag {{.")
    raise DocalcError(
        f"No MAG with the marks of this PAG was found. In the nearest, {faults[0]} Tests on data can contradict each"
        " other: correct the marks, or let learn repair them, as it does without selection_bias."
    )


def edges_of(mag: Pag) -> Edges:
    edges = mag.edges()
    return Edges(tuple(edges["->"]), tuple(edges["<->"]))


def orientations(pag: Pag, early: Nodes = 0) -> Iterator[Pag]:
    """Graphs without circles that may be members, the likeliest first. The `early` nodes get tails where they can."""
    return chain([_by_sinks(pag, early)], _by_trial(pag, early))


def _by_sinks(pag: Pag, early: Nodes) -> Pag:
    """Each o-> as ->, and each o-o into one sink after another.

    Without background knowledge this is always a member (Zhang, 2008, Theorem 2).
    """
    mag = pag.copy()
    for node, other in pag.circles():
        if pag.far[HEAD][node] >> other & 1:
            mag.orient(node, other, TAIL)
    left = pending = pag.nodes
    while pending:
        node = (pending & ~early or pending).bit_length() - 1
        pending ^= 1 << node
        circles = mag.near[CIRCLE][node]
        around = circles | mag.near[HEAD][node]
        if not mag.children(node) & left and all(around & ~mag.adjacent[end] == 1 << end for end in members(circles)):
            for end in members(circles):
                mag.direct(end, node)
            left ^= 1 << node
            pending |= around & left
    for node, other in mag.circles():
        mag.direct(node, other)
    return mag


def _by_trial(pag: Pag, early: Nodes) -> Iterator[Pag]:
    """Depth first over the circles, with the rules applied after each choice."""
    pending = [pag.copy()] if any(pag.near[CIRCLE]) else []
    for _ in range(_EFFORT // max(len(pag.names), 20)):
        if not pending:
            return
        here = close(pending.pop())
        if not (circle := min(here.circles(), key=lambda ends: not early >> ends[0] & 1, default=None)):
            yield here
            continue
        pending += [with_head := here.copy(), here]
        with_head.orient(*circle, HEAD)
        here.direct(*circle)
