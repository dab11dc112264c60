"""Where the nodes go: at the graph's own positions, near their neighbours, or in layers."""

import cmath
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import count, islice
from statistics import median

from docalc.graph.description import ALL_EDGES
from docalc.graph.diagram import Diagram
from docalc.graph.drawing.geometry import Box, Grid, bounds
from docalc.graph.drawing.layers import Layers
from docalc.kernel.recursion import Recursion, run

Lanes = dict[tuple[str, str], list[complex]]

_PAGE = 720  # the width past which a picture is usually shrunk
_GAP = 30  # between two nodes
_EDGE = 44  # the least length of an edge that shows
_AREA = 200  # the side of a neighbourhood
_MANY_NODES = 200  # from here on, each node takes the first free place and not the best
_DENSE_RINGS = 8  # a neighbourhood counts as dense once this many rings round a target are full


def place(graph: Diagram, shapes: Mapping[str, Box], room: float, unit: complex = 0) -> tuple[dict[str, Box], Lanes]:
    """The shapes in their places, and points through which long edges can pass.

    A `unit` gives the pixels for one step of the graph's positions, along each axis. Without one, they are fitted.
    """
    if len(set(graph.positions.values())) < (1 if unit else 2):
        return _layered(graph, shapes, room)
    boxes: dict[str, Box] = {}
    grid, neighbours = Grid(), adjacency(graph)
    full_rings: Counter[tuple[float, float]] = Counter()  # so that a dense neighbourhood is not searched again

    def first_place(shape: Box, target: complex, margin: float) -> Box:
        area = target.real // _AREA, target.imag // _AREA
        ring, box = next(_free_places(shape, target, grid, margin, full_rings[area]))
        full_rings[area] = ring - 2 if ring > _DENSE_RINGS else 0
        return box

    exact = {name: complex(x * unit.real, y * unit.imag) for name, (x, y) in graph.positions.items()}
    for name, target in (exact if unit else _scaled(graph, shapes)).items():
        boxes[name] = first_place(shapes[name], target, _GAP / 2 - 1)
        grid.add(boxes[name])
    for name in _breadth_first(list(boxes), neighbours):
        anchors = [boxes[other].centre for other in neighbours[name] if other in boxes]
        target = sum(anchors) / len(anchors) if anchors else next(reversed(boxes.values())).centre
        if len(shapes) < _MANY_NODES:
            # A sample of the edges so far, and of the free places, keeps this quick.
            pairs = [(boxes[a], boxes[b]) for a in islice(boxes, 60) for b in neighbours[a][:9] if b in boxes]
            places = islice(_free_places(shapes[name], target, grid, _EDGE), 60)
            boxes[name] = min((box for _, box in places), key=lambda box: _cost(box, anchors or [target], pairs))
        else:
            boxes[name] = first_place(shapes[name], target, _EDGE)
        grid.add(boxes[name])
    return boxes, {}


def adjacency(graph: Diagram) -> dict[str, list[str]]:
    """For each node, the other end of each of its edges."""
    found: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for one, other in _pairs(graph, *ALL_EDGES):
        found[one].append(other)
        found[other].append(one)
    return found


def _pairs(graph: Diagram, *edges: str) -> list[tuple[str, str]]:
    return [pair for edge in edges for pair in getattr(graph, ALL_EDGES[edge])]


def _layered(graph: Diagram, shapes: Mapping[str, Box], room: float) -> tuple[dict[str, Box], Lanes]:
    """Causes on the left if that fits a page, and otherwise the narrower way, unless it is tall and there is `room`."""
    names = _mostly_forwards(graph) if graph.cycle else graph.nodes
    number = {name: node for node, name in enumerate(names)}
    directed = [(min(number[a], number[b]), max(number[a], number[b])) for a, b in _pairs(graph, "->", "@->")]
    other = [(number[a], number[b]) for a, b in _pairs(graph, "<->", "--", "@-@", "@--")]
    layers = Layers(len(names), directed, other)
    sizes = [(shapes[name].width, shapes[name].height) for name in names]
    rightwards = cache(lambda: layers.centres(sizes, _GAP + 4, _EDGE + 10))
    downwards = cache(lambda: layers.centres([(height, width) for width, height in sizes], _GAP, _EDGE + 4))

    def too_wide(wide: float) -> bool:
        if wide <= _PAGE - 100:
            return False
        tall = max([spot.along for spot in downwards()]) > _PAGE - 100
        return _extent([spot.across for spot in downwards()]).real < wide and not (tall and wide < room)

    # For a deep graph, the least width that its layers can have settles it.
    least = (len(layers.layers) - 1) * (min(sizes, default=(0,))[0] + _EDGE + 10)
    down = too_wide(least) or too_wide(max([spot.along for spot in rightwards()], default=0))
    spots, forwards, sideways = (downwards(), 1j, 1 + 0j) if down else (rightwards(), 1 + 0j, 1j)

    def point(node: int, shift: float = 0) -> complex:
        along, across, depth = spots[node]
        return (along + shift * depth) * forwards + across * sideways

    # A lane runs straight past the nodes of a deep layer.
    lanes = {
        (names[a], names[b]): [
            point(n, shift) for n in lane for shift in ((-0.4, 0.4) if spots[n].depth > 55 else (0,))
        ]
        for (a, b), lane in layers.lanes.items()
    }
    return {name: shapes[name]._replace(centre=point(node)) for node, name in enumerate(names)}, lanes


def _mostly_forwards(graph: Diagram) -> tuple[str, ...]:
    """The nodes in an order in which only arrows that close a cycle point back: depth first, from the causes."""
    seen, finished = set(), []

    def visit(names: Iterable[str]) -> Recursion[None]:
        for name in names:
            if name not in seen:
                seen.add(name)
                yield visit(graph.children(name))
                finished.append(name)

    run(visit(sorted(graph.nodes, key=lambda name: bool(graph.parents(name)))))
    return tuple(reversed(finished))


def _extent(points: Iterable[complex]) -> complex:
    low, high = bounds(points)
    return high - low


def _scaled(graph: Diagram, shapes: Mapping[str, Box]) -> dict[str, complex]:
    """The given positions, in any unit, stretched on each axis until the nodes stand clear of each other."""
    largest = max(abs(value) for position in graph.positions.values() for value in position)
    given = {name: complex(*graph.positions[name]) / largest for name in graph.nodes if name in graph.positions}
    low, high = bounds(given.values())
    span = max((high - low).real, (high - low).imag) or 1
    given = {name: (point - low) / span for name, point in given.items()}
    extent = _extent(given.values())
    joined = {frozenset(edge) for edge in _pairs(graph, *ALL_EDGES)}
    # For each close pair, the scale on each axis that would part it.
    needs = []
    for order in (sorted(given, key=lambda name: given[name].real), sorted(given, key=lambda name: given[name].imag)):
        for index, one in enumerate(order):
            for other in order[index + 1 : index + 25]:
                gap, offset = _EDGE if frozenset((one, other)) in joined else _GAP / 2, given[one] - given[other]
                if offset:
                    x = ((shapes[one].width + shapes[other].width) / 2 + gap) / max(abs(offset.real), 1e-6)
                    y = ((shapes[one].height + shapes[other].height) / 2 + gap) / max(abs(offset.imag), 1e-6)
                    needs.append((x, y))
    # Two nodes that nearly coincide must not blow the picture up: they are nudged apart afterwards.
    typical = median([shape.width for shape in shapes.values()]) + _EDGE
    most = typical * max(2.6 * math.sqrt(len(shapes)), min(len(shapes), 2 / max(min(extent.real, extent.imag), 0.01)))
    least = min(math.sqrt(len(joined)) * 64, most)

    def scale(stretch: float) -> float:
        return max([least, *(min(x, y * stretch) for x, y in needs)])

    def cost(stretch: float) -> float:
        width, height = scale(stretch) * extent.real + typical, scale(stretch) / stretch * extent.imag + typical
        return math.pow(width, 1.3) * height * math.pow(max(stretch, 1 / stretch), 0.8)

    stretch = min((1, 1.25, 1.6, 2, 3, 0.75, 0.5), key=cost)
    x = min(scale(stretch), most * math.sqrt(stretch))
    y = x / stretch
    return {name: complex(point.real * x, point.imag * y) for name, point in given.items()}


def _breadth_first(placed: list[str], neighbours: Mapping[str, list[str]]) -> Iterator[str]:
    """The other nodes, each after a neighbour where it has one."""
    seen, rest = set(placed), iter(neighbours)
    for index in range(len(neighbours)):
        if index == len(placed):
            placed.append(next(name for name in rest if name not in seen))
            seen.add(placed[-1])
            yield placed[-1]
        for name in neighbours[placed[index]]:
            if name not in seen:
                seen.add(name)
                placed.append(name)
                yield name


def _free_places(shape: Box, target: complex, grid: Grid, margin: float, start: int = 0) -> Iterator[tuple[int, Box]]:
    """Places with room for the shape, on ever wider rings round the target, each with its ring."""
    for ring in count(start):
        spokes = 16 if ring else 1
        # Far out, the spokes turn by the golden ratio, so that each node tries other ones than the last did.
        turn = max(ring - _DENSE_RINGS, 0) * grid.count * 0.618
        for spoke in range(spokes):
            offset = cmath.rect(ring * (18 + ring), math.tau * ((spoke + turn) / spokes - 0.25))
            if grid.has_room(box := shape._replace(centre=target + offset), margin):
                yield ring, box


def _cost(box: Box, anchors: list[complex], edges: list[tuple[Box, Box]]) -> float:
    """The mean length of a new node's edges, and a penalty for each edge that it would stand on."""
    covered = 0
    for (start, *_), (end, *_) in edges:
        share = min(max(((box.centre - start) / (end - start)).real, 0), 1)
        covered += box.distance(start + share * (end - start)) < 16
    return sum([abs(anchor - box.centre) for anchor in anchors]) / len(anchors) + 40 * covered
