"""The values of a circuit in random units."""

from collections.abc import Container
from functools import reduce
from typing import Any

import numpy as np
from numpy.random import Generator

from docalc.errors import DocalcError
from docalc.numeric.table import Array
from docalc.structural.circuit import TOTAL_ROUNDING, Node, node, parts, states, support
from docalc.structural.noise import NOISES
from docalc.structural.values import (
    COMPARISONS,
    EPSILON,
    MARGIN,
    ON_ARRAYS,
    compare,
    error_of,
    rounding_error,
)

_NEAR = 1e-6  # the share of two numbers, or of their widest gap, beyond which a gap is not rounding
_MOST_CLOSE_CALLS = 0.01  # the share of the draws
_RESAMPLE_UNDER = 0.3  # the effective share of the units


class Units:
    """The values of nodes in some random units. A finite node holds the places of its states.

    Resampling puts copies of some units in the place of others. A node's values follow when they are next asked for.
    """

    def __init__(self, size: int, rng: Generator) -> None:
        self.size, self._rng = size, rng
        self.origins = np.arange(size)  # of each unit, among those that there were at first
        self._picks: list[Any] = []  # the units that each resampling kept
        self._values: dict[Node, tuple[Any, int]] = {}  # with the number of resamplings before them

    def __getitem__(self, root: Node) -> Any:
        for part in () if root in self._values else parts([root], lambda part: part not in self._values):
            self[part] = self._new(part)
        values, age = self._values[root]
        if age < len(self._picks) and np.ndim(values):
            self[root] = values = reduce(np.take, self._picks[age:], values)
        return values

    def __setitem__(self, part: Node, values: Any) -> None:
        self._values[part] = values, len(self._picks)

    def forget(self, sites: int, kept: Container[Node]) -> None:
        self._values = {part: x for part, x in self._values.items() if not part.sites & sites or part in kept}

    def resampled(self, logs: Array) -> Array:
        """The new weights after systematic resampling, if a few units hold most of the old ones."""
        weights = np.exp(logs - logs.max())
        if not weights.sum() ** 2 < _RESAMPLE_UNDER * self.size * (weights @ weights):
            return logs
        totals = weights.cumsum()
        picks = np.searchsorted(totals / totals[-1], (np.arange(self.size) + 1 - self._rng.random()) / self.size)
        self._picks.append(picks)
        self.origins = self.origins[picks]
        return np.full(self.size, logs.max() + np.log(weights.mean()))

    def numbers(self, part: Node) -> Any:
        return self[part] if not (own := states(part)) else np.array(own, float)[self[part]]

    def chances(self, part: Node) -> Array:
        """A row for each state of a choice. The last is the undefined one."""
        rows = np.array([np.broadcast_to(self.numbers(arg), self.size) for arg in part.args])
        valid = (rows.min(0) > -1e-12) & (abs(rows.sum(0) - 1) <= TOTAL_ROUNDING)
        return np.vstack([np.where(valid, rows.clip(0) / rows.sum(0), 0), ~valid])

    def _new(self, part: Node) -> Any:
        own = support(part)
        if part.constant:
            return 0
        if part.operation in NOISES:
            return NOISES[part.operation].draw(self._rng, self.size)
        if part.site:
            totals = self.chances(part).cumsum(0)
            return (totals <= self[node("Uniform", site=part.site)] * totals[-1]).sum(0)
        if own and own.table is not None:
            return own.table[tuple(self[arg] for arg in part.args)]
        args = [self.numbers(arg) for arg in part.args]
        if part.operation in COMPARISONS:
            return np.where(
                np.isnan(args[0] + args[1]), 2, compare(part.operation, args[0], args[1], self._error(part, *args))
            )
        found = ON_ARRAYS[part.operation](*args)
        return found if np.isfinite(found).all() else np.where(np.isfinite(found), found, np.nan)

    def _error(self, comparison: Node, one: Any, other: Any) -> Any:
        """How much of the gap between its sides may be rounding. That is worked out only if some draw is near a tie."""
        gaps = abs(one - other)
        if not np.any(gaps <= _NEAR * np.fmax(np.fmax.reduce(gaps, None), abs(one))):
            return 0
        errors: dict[Node, Any] = {}

        def error(part: Node) -> Any:
            if part in errors:
                return errors[part]
            own = states(part)
            return np.array([error_of(x or 0) for x in own])[self[part]] if own else EPSILON * abs(self[part])

        lost = np.zeros(self.size, bool)  # where a sum is too large for a random addend to show in it
        for part in parts(comparison.args, lambda part: part.args and not states(part)):
            args, bounds = [self.numbers(arg) for arg in part.args], [*map(error, part.args)]
            errors[part] = rounding_error(part.operation, args, bounds, self[part])
            for arg, addend, bound in zip(part.args, map(abs, args), bounds, strict=True):
                if part.operation == "+" and arg.continuous:
                    lost |= (MARGIN * bound < addend) & (addend < MARGIN**2 * EPSILON * abs(self[part]))
        total = sum(map(error, comparison.args))
        # Where many gaps are just too large for a tie, many of the ties are true differences too.
        doubtful = np.where(gaps <= MARGIN * total, lost, gaps < 10 * MARGIN * total)
        if doubtful.mean() > _MOST_CLOSE_CALLS + 2 / self.size:
            raise DocalcError(
                "Two numbers that are compared agree in nearly all the digits that floating point keeps. Subtract the"
                " large constant from both, or use other units."
            )
        return total
