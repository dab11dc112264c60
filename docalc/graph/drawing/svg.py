"""Graphs as SVG. A picture has no ids and no style sheet, so any number of them can share a page."""

import re
from collections.abc import Collection, Iterable
from copy import copy
from html import escape

from docalc import limits
from docalc.errors import DocalcError
from docalc.graph.contexts import label_text
from docalc.graph.description import ALL_EDGES, MARKS
from docalc.graph.diagram import Diagram, Names
from docalc.graph.drawing.curves import Curve, Router, backwards, halfway, leaving
from docalc.graph.drawing.geometry import Box, Grid, bounds
from docalc.graph.drawing.layout import place
from docalc.graph.lags import not_unrolled
from docalc.graph.parts import as_names
from docalc.kernel.graph import Edge
from docalc.kernel.orientation import close
from docalc.kernel.pag import Pag
from docalc.text import printable, text_width

MOST_NODES = 3_000
MOST_EDGES = 10_000

# Nodes bring their own background, and lines are of middle tones, so that one picture serves light and dark pages.
_INK, _LINE, _PAPER, _CUT, _STRESS = "#1c2128", "#737c87", "#ffffff", "#d9534f", "#d97a00"
_TINTS = {"exposure": ("#dcf2dd", "#35914a"), "outcome": ("#dceafb", "#3b7fd0"), "selected": ("#eadff7", "#9468cf")}
_HIGHLIGHTS = ("#b5e3e8", "#f6c6dc", "#ffd98a")
_FONT, _NOTE_FONT, _LEADING, _HEAD, _CIRCLE = 14, 10, 16, 9, 3.5

Link = tuple[str, str, str]  # two names, and between them one of ALL_EDGES


class Drawing:
    """A graph laid out once, to be drawn under different marks. It may be `room` pixels wide to avoid being tall.

    With a `unit`, as for `place`, each node stays where the graph's positions put it. With `lags`, a graph that is
    not unrolled is drawn too, and its edges into later times are labelled.
    """

    def __init__(self, graph: Diagram, room: float = 0, unit: complex = 0, lags: bool = False) -> None:
        if graph.lagged and not lags:
            raise not_unrolled(graph.lagged[0])
        way_out = "Draw a part, such as graph.project(names)."
        limits.require(len(graph.nodes), MOST_NODES, "nodes to draw", way_out)
        kinds = sorted(ALL_EDGES, key="<->".__eq__)  # the arched edges give way to the others
        links = [(a, edge, b) for edge in kinds for a, b in getattr(graph, ALL_EDGES[edge])]
        limits.require(len(links) + len(graph.lagged), MOST_EDGES, "edges to draw", way_out)
        self.graph = graph
        self._labels = {name: _label(name) for name in graph.nodes}
        self.boxes, lanes = place(graph, {name: _shape(lines) for name, lines in self._labels.items()}, room, unit)
        if (graph.absent or graph.lagged) and not (unit and graph.positions):  # longer edges have room for their labels
            self.boxes = {name: box._replace(centre=box.centre * 1.3) for name, box in self.boxes.items()}
            lanes = {edge: [point * 1.3 for point in lane] for edge, lane in lanes.items()}
        router = Router(self.boxes, lanes)
        opposed = {(b, "->", a) for a, b in graph.directed}
        self.curves = {link: router.route(link[0], link[2], link[1] == "<->", link in opposed) for link in links}
        self._lagged = {link: router.route(link[0], link[2], True) for link in _lags(graph)}
        curves = [*self.curves.values(), *self._lagged.values()]
        points = [piece.at(t / 8) for curve in curves for piece in curve for t in range(1, 8)]
        taken = Grid(self.boxes.values())
        self._notes = {
            (tail, head): _placed(printable(label_text(label)), self.curves[tail, "->", head], taken)
            for (tail, head), label in graph.absent.items()
        }
        self._lag_notes = [_placed(text, self._lagged[link], taken) for link, text in _lags(graph).items()]
        points += [corner for _, box in (*self._notes.values(), *self._lag_notes) for corner in box.corners()]
        low, high = bounds(points + [corner for box in self.boxes.values() for corner in box.corners()])
        self.origin, self.size = low - 8 - 8j, high - low + 16 + 16j

    def of(self, graph: Diagram) -> "Drawing":
        """The same layout, for the graph with other marks."""
        other = copy(self)
        other.graph = graph
        return other

    def svg(
        self,
        *,
        over: Names = (),
        under: Names = (),
        given: Names = (),
        highlight: Iterable[Names] = (),
        stressed: Iterable[Link] = (),
        absent: Collection[Edge] = (),
        invisible: Collection[Edge] = (),
    ) -> str:
        into, out_of, boxed = self._names(over), self._names(under), self._names(given)
        groups = [highlight] if isinstance(highlight, str) else highlight
        fills = {
            name: _HIGHLIGHTS[i % len(_HIGHLIGHTS)] for i, names in enumerate(groups) for name in self._names(names)
        }
        bold = {self._link(*link) for link in stressed}
        squared = boxed | self.graph.adjusted | self.graph.selected
        boxes = {name: box._replace(radius=2) if name in squared else box for name, box in self.boxes.items()}
        edges = []
        for link in sorted(self.curves, key=bold.__contains__):
            a, edge, b = link
            cut = (b in into and edge[-1] == ">") or (a in into and edge == "<->")
            cut |= a in out_of and edge == "->" and (a, b) not in invisible
            cut = cut or (edge == "->" and (a, b) in absent)
            edges.append(_edge(edge, self.curves[link], boxes[a], boxes[b], cut, link in bold))
        for (a, edge, b), curve in self._lagged.items():
            edges.append(_edge(edge, curve, boxes[a], boxes[b], False, False))
        for (a, b), (text, box) in self._notes.items():
            edges.append(_note(text, box, f"absent if {text}", (a, b) in absent or b in into or a in out_of))
        edges += [_note(text, box, text, False) for text, box in self._lag_notes]
        nodes = [self._node(name, boxes[name], name in boxed, fills.get(name)) for name in self.graph.nodes]
        width, height = round(self.size.real), round(self.size.imag)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
                f'viewBox="{_xy(self.origin)} {width} {height}" role="img" aria-label="Causal graph" '
                f'font-family="Helvetica, Arial, sans-serif" font-size="{_FONT}" text-anchor="middle">',
                f'<g fill="{_LINE}" stroke="{_LINE}" stroke-width="1.4" stroke-linejoin="round">',
                *edges,
                *nodes,
                "</g></svg>",
            ]
        )

    def _names(self, names: Names) -> set[str]:
        return set(map(self.graph.name, as_names(names)))

    def _link(self, one: str, edge: str, other: str) -> Link:
        a, b = self.graph.name(one), self.graph.name(other)
        link = (a, edge, b) if edge in ("->", "@->", "@--") or (a, edge, b) in self.curves else (b, edge, a)
        if link not in self.curves:
            raise DocalcError(f"There is no edge {a} {edge} {b} in the graph.")
        return link

    def _node(self, name: str, box: Box, given: bool, highlight: str | None) -> str:
        marks = [mark for mark in MARKS if name in getattr(self.graph, mark)] + ["given"] * given
        fill, stroke = next((_TINTS[mark] for mark in marks if mark in _TINTS), (_PAPER, _LINE))
        if "latent" in marks:
            fill = "none"
        if given or "adjusted" in marks:
            fill = "#dfe2e6"
        style = f'fill="{highlight or fill}" stroke="{stroke}"'
        style += ' stroke-dasharray="4 3"' * ("latent" in marks) + ' stroke-width="2.8"' * ("exposure" in marks)
        parts = [_outline(box, 0, style)]
        if "outcome" in marks or "selected" in marks:
            parts.append(_outline(box, 3, f'fill="none" stroke="{stroke}" stroke-width="1"'))
        lines = self._labels[name]
        ink = f'fill="{_LINE if (highlight or fill) == "none" else _INK}"'
        ink += ' font-style="italic"' * ("latent" in marks)
        for index, line in enumerate(lines):
            y = box.centre.imag + (index - (len(lines) - 1) / 2) * _LEADING + _FONT * 0.35
            parts.append(f'<text x="{box.centre.real:.1f}" y="{y:.1f}" stroke="none" {ink}>{escape(line)}</text>')
        title = escape(printable(name)) + (f" ({', '.join(marks)})" if marks else "")
        kinds = " ".join(f"dc-{kind}" for kind in ["node", *marks, *["highlighted"] * bool(highlight)])
        return f'<g class="{kinds}"><title>{title}</title>{"".join(parts)}</g>'


def invisible_edges(graph: Diagram) -> set[Edge]:
    """The edges -> of a MAG or a PAG that may hide confounding. A cut below their tail leaves them."""
    if graph.kind == "dag":
        return set()
    pag, number = close(Pag.of(graph.nodes, graph.edges)), {name: node for node, name in enumerate(graph.nodes)}
    return {(a, b) for a, b in graph.directed if not pag.witnesses(number[a], number[b])}


def _label(name: str) -> list[str]:
    """The name in a few lines, broken between its words. The tooltip holds all of a name that is cut short."""
    text = printable(name)
    most = 18 if len(text) < 70 else 32
    lines = [""]
    for word in re.split(r"(?<=[ _-])|(?<=[a-z])(?=[A-Z])", text[:240] + "…" * (len(text) > 240)):
        for piece in [word[start : start + 32] for start in range(0, len(word), 32)]:
            if lines[-1] and len(lines[-1] + piece.rstrip()) > most:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def shape_of(name: str) -> Box:
    return _shape(_label(name))


def _cut_short(text: str) -> str:
    return text if len(text) < 32 else f"{text[:30]}…"


def _lags(graph: Diagram) -> dict[Link, str]:
    """One edge stands for all its lags."""
    found: dict[Link, str] = {}
    for tail, edge, head, lag, _ in graph.lagged:
        link = tail, edge, head
        found[link] = f"{found[link]}, {lag}" if link in found else f"lag {lag}"
    return found


def _placed(text: str, curve: Curve, taken: Grid) -> tuple[str, Box]:
    """A label on its edge, clear of the nodes and of the other labels where it can be."""
    size = Box(0j, text_width(_cut_short(text)) * _NOTE_FONT + 8, _NOTE_FONT + 5, 4)
    points = [halfway(curve)] * (len(curve) == 2 and curve[0].start == curve[-1].end)  # the top of a loop
    points += [curve[len(curve) // 2].at(t) for t in (0.5, 0.4, 0.6, 0.3, 0.7)]
    boxes = [size._replace(centre=point) for point in points]
    taken.add(box := next((box for box in boxes if taken.has_room(box, 1)), boxes[0]))
    return text, box


def _note(text: str, box: Box, title: str, cut: bool) -> str:
    """The label of an edge that is cut stands in the place of its cross, and so has its colour."""
    frame = _outline(box, 0, f'fill="{_PAPER}" stroke="{_CUT if cut else _LINE}" stroke-width="0.8"')
    return (
        f'<g class="dc-label"><title>{escape(title)}</title>{frame}<text x="{box.centre.real:.1f}" '
        f'y="{box.centre.imag + _NOTE_FONT * 0.35:.1f}" font-size="{_NOTE_FONT}" stroke="none" '
        f'fill="{_CUT if cut else _INK}">{escape(_cut_short(text))}</text></g>'
    )


def _shape(lines: list[str]) -> Box:
    width = max(map(text_width, lines)) * _FONT
    return Box(0j, max(width + 22, 34) if width > 20 else 34, 18 + _LEADING * len(lines), 17)


def _outline(box: Box, inset: float, style: str) -> str:
    corner = box.corners(-inset)[0]
    return (
        f'<rect x="{corner.real:.1f}" y="{corner.imag:.1f}" width="{box.width - 2 * inset:.1f}" '
        f'height="{box.height - 2 * inset:.1f}" rx="{max(box.radius - inset, 0):g}" {style}/>'
    )


def _edge(edge: str, curve: Curve, tail: Box, head: Box, cut: bool, stressed: bool) -> str:
    heads = circles = ""
    for box, mark in ((tail, edge[0]), (head, edge[-1])):
        curve = leaving(curve, box, {"-": 0, "@": _CIRCLE + 1.5}.get(mark, 2.5))
        if mark == "@":
            centre = curve[0].start
            curve = leaving(curve, Box(centre, 2 * _CIRCLE, 2 * _CIRCLE, _CIRCLE), 0)
            circles += f'<circle cx="{centre.real:.1f}" cy="{centre.imag:.1f}" r="{_CIRCLE}" fill="none"/>'
        elif mark != "-":
            tip = curve[0].start
            curve = leaving(curve, Box(tip, 0, 0), _HEAD - 2)
            back = (curve[0].start - tip) / (abs(curve[0].start - tip) or 1) * _HEAD
            heads += f"M{_xy(tip)} {_xy(tip + back * (1 + 0.4j))} {_xy(tip + back * (1 - 0.4j))}z"
        curve = backwards(curve)
    line = f"M{_xy(curve[0].start)}" + "".join(f"C{' '.join(map(_xy, piece[1:]))}" for piece in curve)
    dashes = ' stroke-dasharray="5 4"' if edge == "<->" else ""
    shape = f'<path d="{line}" fill="none"{dashes}/>{circles}' + (f'<path d="{heads}" stroke="none"/>' if heads else "")
    kind = ALL_EDGES[edge].replace("_", "-")
    if cut:
        middle, arm = halfway(curve), 4 + 4j
        cross = f'<path d="M{_xy(middle - arm)} {_xy(middle + arm)}M{_xy(middle - arm * 1j)} {_xy(middle + arm * 1j)}"'
        faded = f'<g opacity=".4">{shape}</g>{cross} stroke-width="2" stroke-linecap="round"/>'
        return f'<g class="dc-{kind} dc-cut" fill="{_CUT}" stroke="{_CUT}">{faded}</g>'
    if stressed:
        return f'<g class="dc-{kind} dc-stressed" fill="{_STRESS}" stroke="{_STRESS}" stroke-width="2.6">{shape}</g>'
    return f'<g class="dc-{kind}">{shape}</g>'


def _xy(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"
