"""The drawing that is edited: its picture, and where its nodes and edges lie."""

from functools import lru_cache
from hashlib import sha256
from itertools import combinations, pairwise

from docalc import limits
from docalc.errors import DocalcError
from docalc.graph.description import ALL_EDGES, CIRCLES, EDGES, MARKS
from docalc.graph.drawing.curves import Curve, backwards, leaving
from docalc.graph.drawing.geometry import Box, bounds
from docalc.graph.drawing.layout import adjacency, place
from docalc.graph.drawing.svg import Drawing, invisible_edges, shape_of
from docalc.graph.graph import Graph
from docalc.render.figures import unmarked
from docalc.web.fields import Reply, Request, graph_of, list_of, marked_effect, number_of, object_of, reading, text_of

MOST_NODES = 500
_UNIT = 100 + 100j  # pixels for one step of pos="x,y", unless the nodes would then be crowded or far apart
_ROOM = 900  # the width that a layout may take to avoid being tall


def draw(request: Request) -> Reply:
    """The picture with all that the page needs to edit it, or with "marks" just the picture under those."""
    graph = graph_of(request)
    drawing, unit = laid_out(graph, unit_of(request))
    if marks := object_of(request, "marks"):
        return {"svg": _marked(drawing, graph, marks)}
    nodes = [
        {"name": name, "box": [box.centre.real, box.centre.imag, box.width, box.height]}
        | {"marks": [mark for mark in MARKS if name in getattr(graph, mark)]}
        for name in graph.nodes
        for box in [drawing.boxes[name]]
    ]
    cycle = [(a, "->", b) for a, b in pairwise(graph.cycle) if graph.kind == "dag"]
    return {
        "svg": drawing.svg(stressed=cycle),
        "bounds": [drawing.origin.real, drawing.origin.imag, drawing.size.real, drawing.size.imag],
        "unit": {"x": unit.real, "y": unit.imag},
        "nodes": nodes,
        "edges": [
            {"link": link, "path": _path(curve, drawing.boxes[link[0]], drawing.boxes[link[2]])}
            for link, curve in drawing.curves.items()
        ],
        "kinds": [*EDGES, *CIRCLES] if graph.kind == "pag" else [*EDGES],
        "lagged": bool(graph.lagged),
        "effect": marked_effect(graph),
        # Moving a node leaves this as it is, and so the page need not ask again.
        "meaning": sha256(ascii(str(graph.replace(positions={}, is_pattern=graph.is_pattern))).encode()).hexdigest(),
    }


def unit_of(request: Request) -> complex:
    """The page hands back the unit of its last drawing, so that moving one node never rescales the others."""
    if not (given := object_of(request, "unit")):
        return 0
    if min(unit := [number_of(given, axis) for axis in "xy"]) < 1e-9:
        raise DocalcError("A unit of the drawing is above zero.")
    return complex(*unit)


def laid_out(graph: Graph, unit: complex) -> tuple[Drawing, complex]:
    with reading("graph"):
        limits.require(len(graph.nodes), MOST_NODES, "nodes to draw", "The text can still be edited and asked about.")
        unit = unit or _fitting_unit(graph)
        if any(abs(x * unit.real) + abs(y * unit.imag) > 1e8 for x, y in graph.positions.values()):
            raise DocalcError("A position is too far from the origin to be drawn. Move the graph nearer to 0,0.")
        return _drawing(graph, tuple(graph.positions.items()), unit), unit


@lru_cache(4)  # pointing at a step draws the same layout again
def _drawing(graph: Graph, _positions: object, unit: complex) -> Drawing:
    """The positions are in the cache's key, since equal graphs may differ in them."""
    return Drawing(graph, _ROOM, unit, lags=True)


def _fitting_unit(graph: Graph) -> complex:
    given = {name: complex(*position) for name, position in graph.positions.items()}
    low, high = bounds(given.values())
    if not (span := high - low):
        return _UNIT
    shapes, neighbours = {name: shape_of(name) for name in graph.nodes}, adjacency(graph)
    boxes = {name: shapes[name]._replace(centre=point * _UNIT.real) for name, point in given.items()}
    crowded = any(boxes[a].overlaps(boxes[b], 24 if b in neighbours[a] else 8) for a, b in combinations(boxes, 2))
    if not crowded and max(span.real, span.imag) < 8 + len(given):
        return _UNIT
    fitted, _ = place(graph, shapes, _ROOM)
    low, high = bounds(fitted[name].centre for name in given)
    x, y = (span.real and (high - low).real / span.real), (span.imag and (high - low).imag / span.imag)
    x, y = x or y, y or x
    return complex(x, y) if 1e-9 < min(x, y) <= max(x, y) < 1e9 else _UNIT


def _marked(drawing: Drawing, own: Graph, marks: Request) -> str:
    graph = Graph(text) if (text := text_of(marks, "diagram")) else own
    places = {name: (box.centre.real, box.centre.imag) for name, box in drawing.boxes.items() if name in graph.nodes}
    graph = graph if marks.get("with_own") else unmarked(graph)
    shown = Drawing(graph.replace(positions=places), unit=1 + 1j) if text else drawing.of(graph)
    stressed, absent = (
        [tuple(map(str, each)) for each in list_of(marks, key, list) if len(each) == size]
        for key, size in (("stressed", 3), ("absent", 2))
    )
    return shown.svg(
        over=list_of(marks, "over"),
        under=list_of(marks, "under"),
        given=list_of(marks, "given"),
        highlight=[list_of(marks, "one"), list_of(marks, "other")],
        stressed=[(a, edge, b) for a, edge, b in stressed if edge in ALL_EDGES],
        absent=[(a, b) for a, b in absent],
        invisible=invisible_edges(graph),
    )


def _path(curve: Curve, *ends: Box) -> str:
    for box in ends:
        curve = backwards(leaving(curve, box, 6))
    points = [curve[0].start, *(point for piece in curve for point in piece[1:])]
    start, *rest = (f"{point.real:.0f} {point.imag:.0f}" for point in points)
    return f"M{start}C{' '.join(rest)}"
