"""Try the whole graph, and where that is not sharp, intersect the bounds of its projections."""

import math
from collections.abc import Mapping, Sequence

from docalc import progress
from docalc.bounding.program import Contradiction
from docalc.bounding.projections import Projection, Projections
from docalc.bounding.ranges import ANYTHING, Range, Ranges
from docalc.bounding.responses import TooLarge
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.samples import Samples
from docalc.kernel.terms import Expr, Symbol
from docalc.search.assumptions import premises

# The size of a program that may give sharp bounds, in unknowns and agreements; and that of all those for a table.
PROGRAM_SIZE, TABLE_SIZE = 100_000, 400_000
# That of a program that can only narrow the bounds.
SMALL_PROGRAM_SIZE = 8_000
# No further projection is tried after this much work, in coefficients passed to the solver.
NARROWING_WORK = 2_000_000
_GAIN = 1e-9


class Narrowing:
    """The `ranges` of a query in each cell, with `notes` on them, or else the data's `contradiction` of the graph."""

    def __init__(
        self, query: Expr, cells: Sequence[Mapping[Symbol, str]], projections: Projections, samples: Samples
    ) -> None:
        self._query, self._cells, self._projections, self._samples = query, cells, projections, samples
        self.ranges, self.notes = [ANYTHING] * len(cells), list[str]()
        self.used: list[tuple[Ranges, list[Range]]] = []  # each projection that had a say, with its own ranges
        self.contradiction: str | None = None
        self._answered, self._thin, self._work = False, False, 0
        self._reasons: dict[str, None] = {}  # why some range is not sharp
        self._moved: set[str] = set()  # the variables whose shares had to move to fit the graph
        self._too_many = ""  # what was too large in the last projection to fail
        try:
            self._search(frozenset(name for sample in samples.samples for name in sample.data.columns))
        except Contradiction as error:
            self.contradiction, self.ranges = str(error), [Range(math.nan, math.nan)] * len(cells)

    @property
    def sharp(self) -> bool:
        return all(each.sharp for each in self.ranges)

    def _search(self, usable: frozenset[str]) -> None:
        for projection in self._projections.whole(usable):
            if not self.sharp:
                self._attempt(projection, SMALL_PROGRAM_SIZE)
        reasons = list(self._reasons)
        if not self._projections.is_whole(usable):
            reasons = ["some variables that bear on the query were left out"]
        elif not self._answered:
            reasons = ["the exact program is too large, so the graph was projected onto fewer variables"]
        self._narrow(usable)
        if not self._answered:
            sizes = (f"{name} ({len(self._samples.states(name)):,} states)" for name in sorted(self._projections.asked))
            raise DocalcError(
                f"Too many {self._too_many} to bound this query, even on its own variables alone: {listing(sizes)}. "
                "Group their values, or ask about fewer variables."
            )
        self.notes += premises(dict.fromkeys(each for ranges, _ in self.used for each in ranges.assumed))
        if not self.sharp:
            self.notes.append(f"Narrower bounds may exist: {'; '.join(reasons)}.")
        if self._moved:
            self.notes.append(
                f"The shares of {listing(sorted(self._moved))} break a constraint of the graph, but by no more than "
                "sampling noise can explain. They were given just enough room to fit it."
            )
        if self._thin:
            self.notes.append("Some combinations of values have fewer than 5 rows, so the bounds may be far off.")

    def _attempt(self, projection: Projection, most: int) -> list[Range] | None:
        """Narrow the ranges by those of a projection, and return those, unless it is too large."""
        shared = max(TABLE_SIZE // len(self._cells), SMALL_PROGRAM_SIZE)
        ranges = Ranges(projection, self._samples, most, min(PROGRAM_SIZE, shared))
        try:
            found = [ranges.of(self._query, cell) for cell in progress.track(self._cells, "Bounds", unit="cell")]
        except TooLarge as error:
            self._too_many = str(error)
            return None
        finally:
            self._work += ranges.work
        # The narrowest of many noisy bounds would be too narrow, so such bounds stand only where there are no others.
        if not (self._answered and (ranges.moved or ranges.thin)):
            self.ranges = [
                (old & new)._replace(sharp=old.sharp or (new.sharp and not self._moved))
                for old, new in zip(self.ranges, found, strict=True)
            ]
            self.used.append((ranges, found))
            self._answered, self._thin = True, self._thin or ranges.thin
            self._reasons |= ranges.reasons
            self._moved.update(ranges.moved)
        return found

    def _narrow(self, usable: frozenset[str]) -> None:
        """Each promising set by itself, and together with all those that have helped."""
        projections = self._projections
        self._work, tried = 0, {usable - projections.asked} if self._answered else set()
        alone: list[Range] | None = None
        helpful = frozenset[str]()
        for others in projections.promising(usable):
            if self.sharp or (self._answered and self._work > NARROWING_WORK):
                return
            if others in tried:
                continue
            tried.add(others)
            found = self._attempt(projections.onto(others), SMALL_PROGRAM_SIZE if self._answered else PROGRAM_SIZE)
            if not others:
                alone = found
            elif found and alone and any(map(_narrower, found, alone)) and (helpful := helpful | others) not in tried:
                tried.add(helpful)
                self._attempt(projections.onto(helpful), SMALL_PROGRAM_SIZE)


def _narrower(one: Range, other: Range) -> bool:
    return one.low > other.low + _GAIN or one.high < other.high - _GAIN
