"""Bounds that allow for sampling noise, by cross-fitting the dual variables (Ji, Lei and Spector, 2023).

A bound is the best of many valid linear ones, and the best of noisy numbers is too good. So one half of the rows
chooses the linear bound, and the other half works it out. That is a plain mean, with an influence function.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from docalc.bounding.narrowing import Narrowing
from docalc.bounding.ranges import ANYTHING, HalfRanges, Range, Ranges
from docalc.bounding.responses import TooLarge
from docalc.bounding.slopes import added, gradient
from docalc.errors import DocalcError
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.intervals import possible_range, quantile
from docalc.estimation.options import Options
from docalc.kernel.terms import Expr, Symbol
from docalc.numeric.table import Array

# Each half gets this share of all the rows too, so that whatever is defined for the whole is defined for it.
_SMOOTHING = 1e-3
# How many projections may compete for one end of a range.
_RIVALS = 3
# The data's own bound stands unless it lies inward by this many standard errors, and by this part of the width.
_CLEAR_BIAS, _VISIBLE_BIAS = 2, 0.002


def cross_fitted(
    query: Expr, cells: Sequence[Mapping[Symbol, str]], found: Narrowing, samples: Samples, options: Options
) -> tuple[Array, Array]:
    """The two bounds and the two ends of the interval, in a row for each cell."""
    random, counts = np.random.default_rng(options.seed), {each.data: each.counts for each in samples.samples}
    first = {each.data: each.design.halved(random) for each in samples.samples}
    exact = [
        samples.recounted(lambda each: each.merged(first[each.data])),
        samples.recounted(lambda each: each.merged(each.design.weights - first[each.data])),
    ]
    halves = [half.recounted(lambda each: each.counts + _SMOOTHING * counts[each.data]) for half in exact]
    size, distinct = min(each.design.effective_size for each in samples.samples), len(samples.counts)
    fitted: dict[Ranges, list[HalfRanges]] = {}
    possible = possible_range(query, samples.numbers)
    bounds, intervals = np.array([each[:2] for each in found.ranges]), np.empty((len(cells), 2))
    for at, cell in enumerate(cells):
        chosen = [ANYTHING, ANYTHING]
        for whole in _rivals(found, at, size):
            if whole not in fitted:
                fitted[whole] = [HalfRanges(whole, half, exact) for half in halves]
            for number, half in enumerate(fitted[whole]):
                # Half of the data may leave a divisor at 0, or a program beyond the solver. It then rules nothing out.
                with suppress(TooLarge, DocalcError):
                    other = half.of(query, cell)
                    chosen[number] = Range(max(chosen[number].low, other.low), min(chosen[number].high, other.high))
        width = found.ranges[at].high - found.ranges[at].low
        for end, outward in enumerate((-1, 1)):
            own = float(bounds[at, end])
            value, error, margin = _end([each[end] for each in chosen], halves, samples, options.level, outward)
            bias = max(0.0, outward * (value - own)) if math.isfinite(own) else 0.0
            intervals[at, end] = own + outward * (bias + margin)
            # Noise explains no more than this. The rest comes from a half that had to do with weaker constraints.
            bias = min(bias, error * math.sqrt(distinct))
            if bias > _CLEAR_BIAS * error and bias > _VISIBLE_BIAS * width:
                bounds[at, end] = np.clip(own + outward * bias, *possible)
    return bounds, np.clip(intervals, *possible)


def _rivals(found: Narrowing, cell: int, size: float) -> list[Ranges]:
    """The projections that give an end of the cell's range, or come so near to it that noise may have decided."""
    best, rivals = found.ranges[cell], dict[Ranges, None]()
    scale = max((abs(end) for end in (*best[:2], best.high - best.low) if math.isfinite(end)), default=1)
    for end, outward in enumerate((-1, 1)):
        distinct: dict[float, Ranges] = {}
        for ranges, each in sorted(found.used, key=lambda used: used[0].work):
            distinct.setdefault(round(outward * each[cell][end] / (scale or 1), 9), ranges)
        ends = sorted(distinct)[:_RIVALS]
        rivals |= {distinct[each]: None for each in ends if each <= ends[0] + 4 / math.sqrt(size)}
    return list(rivals)


def _end(
    chosen: Sequence[float], halves: Sequence[Samples], samples: Samples, level: float, outward: int
) -> tuple[float, float, float]:
    """The mean of each half's bound at the other's shares, its standard error, and the interval's reach beyond it."""
    if not all(map(math.isfinite, chosen)):
        return outward * math.inf, 0.0, 0.0
    gradients, value = [gradient(each / 2) for each in chosen], math.fsum(chosen) / 2
    for slopes, own, other in zip(gradients, halves, reversed(halves), strict=True):
        value += sum(float(np.nansum(slope * (other.array(term) - own.array(term)))) for term, slope in slopes.items())
    rows, down, up, hidden, clusters = samples.influence(added(gradients), quantile(level) ** 2)
    variance, freedom = samples.variance(rows)
    error = math.sqrt(variance + hidden)
    margin = error * quantile(level, min(freedom, clusters - 1))
    return value, error, math.hypot(margin, up if outward > 0 else down)
