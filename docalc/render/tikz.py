"""A picture of a graph for LaTeX, with the layout of the SVG."""

from docalc.graph.contexts import label_text
from docalc.graph.drawing.curves import backwards, leaving
from docalc.graph.drawing.svg import Drawing
from docalc.graph.graph import GraphLike, as_graph
from docalc.render.latex_names import math_text
from docalc.text import printable

_SCALE = 0.7  # points for a pixel, at which names of 10 points fit
_TIPS = {"<": "Stealth", ">": "Stealth", "@": "{Circle[open]}", "-": ""}
_STYLES = {"latent": "dashed", "exposure": "very thick", "outcome": "double", "adjusted": "sharp corners"}
_STYLES |= {"selected": "sharp corners,double"}
_PREAMBLE = r"""\begin{tikzpicture}[x=1pt,y=-1pt,vertex/.style={draw,rounded corners=7pt,minimum size=18pt}]
\def\atmost#1#2{\resizebox{\ifdim\width>#1 #1\else\width\fi}{!}{\shortstack{#2}}}"""
_MARGINS = 8  # points, left and right of a name together


def graph_tikz(graph: GraphLike) -> str:
    r"""The graph as a tikzpicture, for a document that loads amsmath, tikz and the library arrows.meta.

    Args:
        graph: A Graph, its text, or the path of its file.

    >>> graph_tikz("X @-> Y").splitlines()[4][:30]
    '\\draw[{Circle[open]}-Stealth] '
    """
    graph = as_graph(graph, cyclic=True, ancestral=True)
    drawing, number = Drawing(graph), {name: place for place, name in enumerate(graph.nodes)}
    lines = [_PREAMBLE]
    for name in graph.nodes:
        styles = ",".join(["vertex", *(style for mark, style in _STYLES.items() if name in getattr(graph, mark))])
        # TeX may set a name wider than the layout did. Edges would then start inside their node, and point backwards.
        box, rows = drawing.boxes[name], r"\\".join(map(_text, drawing.labels[name]))
        text = rf"\atmost{{{box.width * _SCALE - _MARGINS:.0f}pt}}{{{rows}}}"
        lines.append(rf"\node[{styles}] (n{number[name]}) at {_point(box.centre)} {{{text}}};")
    for (a, edge, b), curve in drawing.curves.items():
        for name in a, b:  # TikZ aims a tip at the next control point, so that must lie outside the node
            curve = backwards(leaving(curve, drawing.boxes[name], 0))
        ends = [*(_point(piece.end) for piece in curve[:-1]), f"(n{number[b]})"]
        if edge == "->" and (a, b) in graph.absent:
            label = _text(f"absent: {label_text(graph.absent[a, b])}")
            ends[0] = rf"node[auto,font=\scriptsize] {label} {ends[0]}"
        path = "".join(
            f" .. controls {_point(piece.first)} and {_point(piece.second)} .. {end}"
            for piece, end in zip(curve, ends, strict=True)
        )
        lines.append(rf"\draw[{_TIPS[edge[0]]}-{_TIPS[edge[-1]]}{',dashed' * (edge == '<->')}] (n{number[a]}){path};")
    return "\n".join([*lines, r"\end{tikzpicture}"])


def _point(point: complex) -> str:
    return f"({point.real * _SCALE:.1f},{point.imag * _SCALE:.1f})"


def _text(text: str) -> str:
    return f"{{${math_text(printable(text), 'mathit', unicode=False)}$}}"
