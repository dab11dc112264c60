"""The standard errors and intervals of a plug-in estimate, by the delta method or the bootstrap."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from docalc import limits, progress
from docalc.errors import DocalcError
from docalc.estimation import intervals
from docalc.estimation.discrete.fits import Work
from docalc.estimation.discrete.samples import Influence, Sample, Samples
from docalc.estimation.discrete.spreads import spreads
from docalc.estimation.intervals import Range
from docalc.kernel.terms import Ratio
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Array

BOOTSTRAP_NUMBERS = 100_000_000
INFLUENCE_NUMBERS = 10_000_000


class Inferred(NamedTuple):
    """The first four have the answer's shape."""

    values: Array
    low: Array
    high: Array
    errors: Array
    slopes: Array | None  # by the count of each distinct row, unless they are too many to keep


def bootstrap_draws(work: Work, answer: Callable[[Samples], Array], count: int, seed: int) -> Array:
    """The `answer` on so many redrawn counts, one below the other."""
    limits.require(count * work.whole.values.size, BOOTSTRAP_NUMBERS, "numbers in the bootstrap", "Lower bootstrap=.")
    random = np.random.default_rng(seed)

    def redrawn(sample: Sample) -> Array:
        return sample.merged(sample.design.resampled(random))

    rounds = progress.track(range(count), "Bootstrap", unit="draw")
    draws = np.array([answer(work.samples.recounted(redrawn)) for _ in rounds])
    if np.isnan(draws).any():
        raise DocalcError(
            "Some counts are too small to resample. Weights must count rows, not be shares of 1. Multiply them by "
            "the size of the sample, or leave out bootstrap= (--bootstrap)."
        )
    return draws


def inferred(work: Work, level: float, possible: Range, is_share: bool, draws: Array | None) -> Inferred:
    """From the bootstrap's `draws` if there are any. Either kind of interval is widened for empty and thin cells."""
    query, _, samples, whole, sides = work
    z, distinct = intervals.quantile(level), len(samples.counts)
    values = np.asarray(whole.values.clip(*possible))  # weights may add up to over 1 in a sample

    def influence(evaluation: Evaluation, cell: tuple[int, ...]) -> Influence:
        return samples.influence(intervals.cell_gradient(evaluation, cell), z * z)

    low, high, errors = (np.empty(values.shape) for _ in range(3))
    slopes = np.empty((distinct, *values.shape)) if values.size * distinct <= INFLUENCE_NUMBERS else None
    fieller = isinstance(query, Ratio) and possible[0] < 0 and bool(sides())
    at_once = spreads(whole, samples, z * z) if slopes is None and not fieller else None
    for cell in progress.track(np.ndindex(values.shape), "Intervals", values.size, "cell"):
        value, t = float(values[cell]), z
        if at_once:
            error, down, up, hidden = (float(each[cell]) for each in at_once)
        else:
            rows, down, up, hidden, clusters = influence(whole, cell)
            variance, freedom = samples.variance(rows)
            error, t = math.sqrt(variance), intervals.quantile(level, min(freedom, clusters - 1))
            if slopes is not None:
                slopes[:, *cell] = rows
        interval: Range
        if draws is not None:
            drawn = draws[:, *cell]
            tail = NormalDist().cdf(-t)  # with few clusters, Hesterberg's expanded percentiles
            error, interval = drawn.std(ddof=1), tuple(np.quantile(drawn, [tail, 1 - tail]))
        elif fieller:
            both = np.array([influence(side, cell).rows for side in sides()])
            top, bottom = (float(side.values[cell]) for side in sides())
            interval = intervals.fieller(top, bottom, samples.covariance(both), t)
        else:
            interval = intervals.from_margin(query, value, t * error, possible, is_share)
        errors[cell], more = math.hypot(error, hidden**0.5), t * hidden**0.5
        low[cell], high[cell] = intervals.widened(
            value, interval, math.hypot(down, more), math.hypot(up, more), possible
        )
    return Inferred(values, low, high, errors, slopes)
