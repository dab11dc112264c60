"""The curves of edges: as straight as they can be without touching another node."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise, repeat
from typing import NamedTuple

from docalc.graph.drawing.geometry import Box, Grid
from docalc.graph.drawing.layout import Lanes

_CLEARANCE = 7  # between an edge and a node that it passes
_UNSEEN, _MOST_STEPS = 0.1, 30  # an error in pixels, and the steps of a search to get below it
_MOST_SAMPLES = 400_000  # the points that one picture may test; after that, edges take their first curve


class Cubic(NamedTuple):
    """A Bézier curve."""

    start: complex
    first: complex
    second: complex
    end: complex

    def at(self, t: float) -> complex:
        s = 1 - t
        return s * s * (s * self.start + 3 * t * self.first) + t * t * (3 * s * self.second + t * self.end)

    def points(self, count: int) -> Iterator[complex]:
        """So many points from the start on, at even steps of t. Each takes three additions, by forward differences."""
        start, first, second, end = self
        a, b = (end - start + 3 * (first - second)) / count**3, 3 * (start - 2 * first + second) / count**2
        step, change = a + b + 3 * (first - start) / count, 6 * a + 2 * b
        steps = accumulate(accumulate(repeat(6 * a), initial=change), initial=step)
        return islice(accumulate(steps, initial=start), count)

    def after(self, t: float) -> "Cubic":
        """The part from t on, by de Casteljau's construction."""
        middle, last = self.first + t * (self.second - self.first), self.second + t * (self.end - self.second)
        return Cubic(self.at(t), middle + t * (last - middle), last, self.end)


Curve = list[Cubic]


def backwards(curve: Curve) -> Curve:
    return [Cubic(*reversed(piece)) for piece in reversed(curve)]


def leaving(curve: Curve, box: Box, margin: float) -> Curve:
    """The curve from where it is `margin` outside the box in which it starts."""
    index = next((i for i, piece in enumerate(curve) if box.distance(piece.end) > margin), len(curve) - 1)
    piece, inside, outside, t = curve[index], 0.0, 1.0, 0.0
    below, above = box.distance(piece.start) - margin, box.distance(piece.end) - margin
    for step in range(_MOST_STEPS if below < 0 < above else 0):
        # False position is quick on a gentle curve, and bisection is sure on any.
        t = inside + (outside - inside) * (below / (below - above) if step < 4 or step % 2 else 0.5)
        if abs(off := box.distance(piece.at(t)) - margin) < _UNSEEN:
            break
        inside, below, outside, above = (t, off, outside, above) if off < 0 else (inside, below, t, off)
    return [piece.after(t if above > 0 else 1), *curve[index + 1 :]]


class Router:
    """Finds each edge's curve in turn. Two edges between the same nodes take different ones."""

    def __init__(self, boxes: Mapping[str, Box], lanes: Lanes) -> None:
        self._boxes = boxes
        self._lanes = lanes
        self._grid = Grid(boxes.values(), 16, _CLEARANCE)
        self._middle = sum([box.centre for box in boxes.values()]) / (len(boxes) or 1)
        self._taken: dict[frozenset[str], list[complex]] = {}
        self._samples = 0

    def route(self, tail: str, head: str, arched: bool, opposed: bool = False) -> Curve:
        """From centre to centre. An `arched` edge is never straight, and nor is an arrow `opposed` by another."""
        ends = self._boxes[tail], self._boxes[head]
        taken = self._taken.setdefault(frozenset((tail, head)), [])
        lane = self._lanes.get((tail, head)) or self._lanes.get((head, tail), [])[::-1]
        start, end = ends[0].centre, ends[1].centre
        shapes = self._loops(ends[0]) if tail == head else self._candidates(start, end, lane, arched, opposed)
        candidates = (curve for curve in shapes if all(abs(halfway(curve) - other) > 16 for other in taken))
        if self._samples > _MOST_SAMPLES:
            best = _through([start, *lane, end]) if lane and not taken else next(candidates)
        else:
            best = self._clearest(islice(candidates, 70), ends)
        taken.append(halfway(best))
        return best

    def _clearest(self, candidates: Iterable[Curve], ends: tuple[Box, Box]) -> Curve:
        """Mostly one of them is clear, and then the others need only be followed to the first node that they touch."""
        blocked = []
        for curve in candidates:
            if not (overlap := self._overlap(curve, ends, math.ulp(0))):
                return curve
            blocked.append((curve, overlap))
        best: Curve = []
        least = math.inf
        for curve, at_least in blocked:
            if at_least < least and (overlap := self._overlap(curve, ends, least)) < least:
                best, least = curve, overlap
        return best

    def _candidates(
        self, start: complex, end: complex, lane: Sequence[complex], arched: bool, opposed: bool
    ) -> Iterator[Curve]:
        """Gentle arcs, then the edge's lane, then wide and lopsided arcs. Each bends outwards first."""
        chord = end - start
        length = abs(chord)
        normal = chord / length * 1j
        between = (start + end) / 2
        outwards = sum(lane) / len(lane) - between if lane else between - self._middle - 3j - 1
        normal *= math.copysign(1, (outwards / normal).real)

        def arc(one: float, other: float) -> Curve:
            inset = chord * (0.24 if arched else 0.3)
            return [Cubic(start, start + inset + one * normal, end - inset + other * normal, end)]

        step = 8 + length / 40
        least = 22 + min(length / 5, 70) if arched else step + 6 * opposed
        if not (arched or opposed):
            yield arc(0, 0)
        for level in range(40):
            bend = least + level * step
            if level == (2 if arched else 5) and lane:
                yield _through([start, *lane, end])
            for side in (bend, -bend):
                yield arc(side, side)
            if level % 2 and level > 3:
                for side in (bend, -bend):
                    yield from (arc(side * 1.3, 0), arc(0, side * 1.3), arc(side, -side))

    def _loops(self, box: Box) -> Iterator[Curve]:
        """From a node to itself at a later time: above or below it, and away from the middle first."""
        centre, outwards = box.centre, 1j if box.centre.imag > self._middle.imag + 1 else -1j
        for reach in range(32, 100, 20):
            for side in (outwards, -outwards):
                top = centre + side * (box.height / 2 + reach)
                there = Cubic(centre, centre + side * 20 - 22, top - 32, top)
                yield [there, Cubic(top, top + 32, centre + side * 20 + 22, centre)]

    def _overlap(self, curve: Curve, ends: tuple[Box, Box], enough: float) -> float:
        """How deep the curve runs into the room round other nodes. Counting stops at `enough`."""
        overlap = 0.0
        for piece in curve:
            samples = int(sum([abs(b - a) for a, b in pairwise(piece)]) / 9) + 1
            self._samples += samples
            for point, boxes in self._grid.near(piece.points(samples)):
                for box in boxes:
                    if box not in ends and (distance := box.distance(point)) < _CLEARANCE:
                        overlap += (_CLEARANCE - distance) ** 2
                if overlap >= enough:
                    return overlap
        return overlap


def halfway(curve: Curve) -> complex:
    return curve[len(curve) // 2].at(len(curve) % 2 / 2)


def _through(points: Sequence[complex]) -> Curve:
    """A smooth curve through the points that overshoots none of them on either axis."""

    def slope(before: float, after: float) -> float:
        return 2 * before * after / (before + after) if before * after > 0 else 0

    steps = [b - a for a, b in pairwise(points)]
    inner = [complex(slope(a.real, b.real), slope(a.imag, b.imag)) for a, b in pairwise(steps)]
    tangents = pairwise([steps[0], *inner, steps[-1]])
    return [Cubic(a, a + u / 3, b - v / 3, b) for (a, b), (u, v) in zip(pairwise(points), tangents, strict=True)]
