"""The pictures of a page: the graph, the mutilated graph of a step, and the hedge."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from docalc.errors import counted
from docalc.graph.description import ALL_EDGES, MARKS
from docalc.graph.drawing.layout import adjacency
from docalc.graph.drawing.svg import Drawing, invisible_edges
from docalc.graph.graph import Graph
from docalc.kernel.contexts import InContext
from docalc.kernel.proof import Separation
from docalc.render.document import Figure

WHOLE_NODES, WHOLE_EDGES = 40, 150  # of a larger graph, each picture shows the part that matters
PART_NODES = 16
_WIDEST = 1800  # pixels: a picture this wide fills the page once it is scaled down

_LEGEND = {
    "latent": "dashed: latent",
    "exposure": "thick: exposure",
    "outcome": "double: outcome",
    "adjusted": "boxed: adjusted",
    "selected": "double box: selected",
    "absent": "on an edge: the contexts in which it is absent",
}


def figure_html(figure: Figure) -> str:
    """The graph with the user's marks, or with the hedge."""
    if figure.hedge:
        return _hedge_figure(figure.graph, *figure.hedge, figure.focus)
    drawing, note = Figures(figure.graph).drawing(figure.focus)
    name = "graph" if figure.graph.kind == "dag" else figure.graph.kind.upper()
    legend = "; ".join(words for mark, words in _LEGEND.items() if getattr(drawing.graph, mark))
    return _figure(drawing, drawing.svg(), f"The {name} <i>G</i>{legend and f' ({legend})'}. {note}")


def _hedge_figure(graph: Graph, larger: frozenset[str], smaller: frozenset[str], asked: Sequence[str]) -> str:
    projected = graph.project() if graph.latent else graph
    focus = [*(name for name in asked if name in larger), *sorted(smaller), *sorted(larger), *asked]
    drawing, note = Figures(unmarked(projected)).drawing(focus)
    drawn = set(drawing.graph.nodes)
    stressed = [(a, edge, b) for a, edge, b in drawing.curves if edge == "<->" and {a, b} <= larger]
    caption = (
        'The hedge: <span class="dc-one">its smaller set</span>, '
        '<span class="dc-other">the rest of its larger set</span>'
        ", and in orange the confounding that joins them."
    )
    caption += " Latent variables are drawn as the edges that they induce." * bool(graph.latent)
    picture = drawing.svg(highlight=[smaller & drawn, (larger - smaller) & drawn], stressed=stressed)
    return _figure(drawing, picture, f"{caption} {note}")


def unmarked(graph: Graph) -> Graph:
    """Without the marks that play no part in an argument, and could be taken for its own."""
    return graph.replace(**{mark: () for mark in MARKS if mark != "latent"})


class Figures:
    """Pictures of one graph. A small graph has the same layout in all of them."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edges = {kind: getattr(graph, kind) for kind in ALL_EDGES.values()}

    def step(self, separation: Separation) -> str:
        left, right, given, over, under = separation
        drawing, note = self.drawing([*left[:4], *right[:4], *under, *left, *right], [*given, *over])
        drawn = set(drawing.graph.nodes).intersection
        absent = separation.absent if isinstance(separation, InContext) else ()
        picture = drawing.svg(
            over=drawn(over),
            under=drawn(under),
            given=drawn(given),
            highlight=map(drawn, (left, right)),
            invisible=self._invisible,
            absent=absent,
        )
        return _figure(drawing, picture, note, scale=0.85)

    def drawing(self, focus: Iterable[str], preferred: Iterable[str] = ()) -> tuple[Drawing, str]:
        """The graph, or the nodes nearest to `focus` and a note that says so."""
        graph = self._graph
        if self._whole:
            return self._whole, ""
        nearest, wanted = list(dict.fromkeys(focus))[:PART_NODES], set(preferred)
        for name in nearest:
            if len(nearest) >= PART_NODES:
                break
            nearest += sorted(
                self._neighbours[name].difference(nearest), key=lambda other: (other not in wanted, other)
            )
        kept = set(nearest[:PART_NODES])
        parts = {kind: list(filter(kept.issuperset, edges)) for kind, edges in self._edges.items()}
        marks = {mark: getattr(graph, mark) & kept for mark in MARKS}
        part = graph.replace(nodes=kept, positions={}, states={}, **parts, **marks)
        return Drawing(part, _WIDEST), f"Only {len(kept)} of its {counted(len(graph.nodes), 'node')} are drawn."

    @cached_property
    def _whole(self) -> Drawing | None:
        count = len(self._graph.nodes)
        small = count <= PART_NODES or (count <= WHOLE_NODES and sum(map(len, self._edges.values())) <= WHOLE_EDGES)
        return Drawing(self._graph, _WIDEST) if small else None

    @cached_property
    def _invisible(self) -> set[tuple[str, str]]:
        return invisible_edges(self._graph)

    @cached_property
    def _neighbours(self) -> dict[str, set[str]]:
        return {name: set(others) for name, others in adjacency(self._graph).items()}


def _figure(drawing: Drawing, picture: str, caption: str, scale: float = 1) -> str:
    width = drawing.size.real * (scale if abs(drawing.size) < 600 else 0.68)
    legend = f"<figcaption>{caption.strip()}</figcaption>" if caption else ""
    return f'<figure style="--dc-width:{width:.0f}px">{picture}{legend}</figure>'
