"""A graph in LaTeX's own picture environment, which needs no package."""

from collections.abc import Callable, Collection, Iterator

from docalc.graph.drawing.curves import backwards, leaving
from docalc.graph.drawing.svg import Drawing
from docalc.kernel.graph import Edge

_POINTS, _WIDEST = 0.62, 320  # for each pixel, and for the whole picture


def picture(drawing: Drawing, absent: Collection[Edge], name: Callable[[str], str]) -> str:
    """The graph without the `absent` edges. Confounding is dotted, and a latent node has a dashed box."""
    unit = min(_POINTS, _WIDEST / drawing.size.real)
    corner = drawing.origin + drawing.size.imag * 1j
    rows = [rf"\begin{{center}}\setlength{{\unitlength}}{{{unit:.3f}pt}}\small"]
    rows.append(rf"\begin{{picture}}({drawing.size.real:.0f},{drawing.size.imag:.0f}){_xy(corner)}")
    for tail, edge, head in drawing.curves:
        if edge != "->" or (tail, head) not in absent:
            rows += _edge(drawing, tail, edge, head)
    for node, box in drawing.boxes.items():
        size = f"({box.width:.0f},{box.height:.0f})"
        frame = rf"\makebox(0,0){{\dashbox{{3}}{size}{{}}}}" if node in drawing.graph.latent else rf"\oval{size}"
        rows.append(rf"\put{_xy(box.centre)}{{{frame}}}\put{_xy(box.centre)}{{\makebox(0,0){{${name(node)}$}}}}")
    return "\n".join([*rows, r"\end{picture}\end{center}"])


def _edge(drawing: Drawing, tail: str, edge: str, head: str) -> Iterator[str]:
    curve = drawing.curves[tail, edge, head]
    for end, pointed in (tail, edge == "<->"), (head, True):
        curve = leaving(curve, drawing.boxes[end], 2)
        tip, along = curve[0].start, curve[0].at(0.05) - curve[0].start
        for turn in (1 + 0.4j, 1 - 0.4j) if pointed else ():
            barb = along / (abs(along) or 1) * 8 * turn
            yield rf"\qbezier{_xy(tip)}{_xy(tip + barb / 2)}{_xy(tip + barb)}"
        curve = backwards(curve)
    # LaTeX has quadratic curves only. Two of them are close enough to a cubic one.
    for piece in curve:
        for start, middle, stop in (map(piece.at, half) for half in ((0, 0.25, 0.5), (0.5, 0.75, 1))):
            dots = f"[{abs(stop - start) // 4 + 1:.0f}]" * (edge == "<->")
            yield rf"\qbezier{dots}{_xy(start)}{_xy(2 * middle - (start + stop) / 2)}{_xy(stop)}"


def _xy(point: complex) -> str:
    return f"({point.real:.1f},{-point.imag:.1f})"
