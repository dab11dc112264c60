"""The plane of a picture. A point is a complex number, in pixels, with y growing downwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple


class Box(NamedTuple):
    """A node's outline: a rectangle with round corners."""

    centre: complex
    width: float
    height: float
    radius: float = 0

    def distance(self, point: complex) -> float:
        """How far outside the outline the point lies; negative inside."""
        offset = point - self.centre
        x, y = abs(offset.real) - self.width / 2 + self.radius, abs(offset.imag) - self.height / 2 + self.radius
        return (abs(complex(x, y)) if x > 0 and y > 0 else max(x, y)) - self.radius

    def corners(self, margin: float = 0) -> list[complex]:
        x, y = self.width / 2 + margin, self.height / 2 + margin
        return [self.centre + complex(a, b) for a in (-x, x) for b in (-y, y)]

    def overlaps(self, other: "Box", margin: float) -> bool:
        x, y = (self.width + other.width) / 2 + margin, (self.height + other.height) / 2 + margin
        return abs(self.centre.real - other.centre.real) < x and abs(self.centre.imag - other.centre.imag) < y


class Grid:
    """Boxes by where they lie, so that a question about one place looks at few of them.

    Each square of this `side` lists the boxes that come within the `margin` of it.
    """

    def __init__(self, boxes: Iterable[Box] = (), side: float = 160, margin: float = 20) -> None:
        self._side, self._margin = side, margin
        self._cells: defaultdict[tuple[float, float], list[Box]] = defaultdict(list)
        self.count = 0
        for box in boxes:
            self.add(box)

    def add(self, box: Box) -> None:
        self.count += 1
        for cell in self._covered(box):
            self._cells[cell].append(box)

    def near(self, points: Iterable[complex]) -> Iterator[tuple[complex, list[Box]]]:
        """The points that may be within the margin of some boxes, each with those."""
        boxes_in, side = self._cells.get, self._side
        return ((point, boxes) for point in points if (boxes := boxes_in((point.real // side, point.imag // side))))

    def has_room(self, box: Box, margin: float) -> bool:
        return not any(
            box.overlaps(other, margin) for cell in self._covered(box) for other in self._cells.get(cell, ())
        )

    def _covered(self, box: Box) -> Iterator[tuple[int, int]]:
        low, _, _, high = box.corners(self._margin)
        xs, ys = (
            range(int(a // self._side), int(b // self._side) + 1)
            for a, b in [(low.real, high.real), (low.imag, high.imag)]
        )
        return product(xs, ys)


def bounds(points: Iterable[complex]) -> tuple[complex, complex]:
    """The top left and the bottom right corner of the points."""
    listed = list(points) or [0j]
    xs, ys = [point.real for point in listed], [point.imag for point in listed]
    return complex(min(xs), min(ys)), complex(max(xs), max(ys))
