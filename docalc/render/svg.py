"""A picture of a graph, with cuts, conditions and paths marked."""

from collections.abc import Iterable
from itertools import pairwise

from docalc.graph.drawing.svg import Drawing, Link, invisible_edges
from docalc.graph.graph import GraphLike, Names, as_graph
from docalc.graph.paths import Path


def graph_svg(
    graph: GraphLike,
    *,
    over: Names = (),
    under: Names = (),
    given: Names = (),
    highlight: Iterable[Names] = (),
    paths: Iterable[Path] = (),
) -> str:
    """The graph as an SVG document.

    Args:
        graph: A Graph, its text, or the path of its file.
        over: The names whose incoming edges are shown as cut.
        under: The names whose outgoing edges are shown as cut.
        given: The names to box.
        highlight: Sets of names. Each gets a colour, later ones on top.
        paths: Paths whose edges are stressed.

    >>> graph_svg("Z -> X -> Y", over="X").count("dc-cut")
    1
    """
    drawing = Drawing(as_graph(graph, cyclic=True, ancestral=True))
    return drawing.svg(
        over=over,
        under=under,
        given=given,
        highlight=highlight,
        stressed=[link for path in paths for link in path_links(path)],
        invisible=invisible_edges(drawing.graph),
    )


def path_links(path: Path) -> list[Link]:
    hops = zip(path.edges, pairwise(path.nodes), strict=True)
    return [(b, "->", a) if edge == "<-" else (a, edge, b) for edge, (a, b) in hops]
