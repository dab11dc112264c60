"""The derivative by a function of a compiled formula: the points at which it is used, and how much."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from docalc.estimation.fitted.basis import Values
from docalc.estimation.fitted.cross_fitting import Model, Points, at
from docalc.estimation.fitted.nodes import Argument
from docalc.estimation.fitted.rows import Rows, Setting
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array, Mask


class Use(NamedTuple):
    """The rows that meet `among` each use a function at their point, with their weight."""

    points: Points
    weights: Array
    among: Setting
    reads: frozenset[str] | None  # the columns that the weights are a function of, or None if that is not known

    def mass(self, rows: Rows) -> Array:
        return self.weights * rows.matching(self.among)

    def is_own(self, rows: Rows, arguments: Sequence[Argument]) -> bool:
        """Whether each row's point has the row's own values for these."""
        pairs = zip(arguments, at(arguments, self.points), strict=True)
        return all(value is rows.columns[each.variable] for each, value in pairs)

    def times(self, rows: Rows, factor: Array | Mask | float, symbols: Iterable[Symbol]) -> "Use":
        """The use, times a function of these symbols."""
        varying = [symbol for symbol in symbols if isinstance(self.points[symbol], np.ndarray)]
        known = self.reads is not None and self.is_own(rows, varying)
        reads = frozenset(self.reads or ()).union(symbol.variable for symbol in varying) if known else None
        weights = self.weights * factor
        return Use(self.points, np.where(np.isnan(weights), 0, weights), self.among, reads)


def points_of(rows: Rows, model: Model, uses: Sequence[Use], less: Array | None = None) -> list[tuple[Values, Array]]:
    """Where the model is used and how much, `less` some weights on its own rows."""
    points = [(at(model.arguments, use.points), rows.weights * use.mass(rows)) for use in uses]
    return points if less is None else [*points, (model.task.columns, -rows.weights * less)]
