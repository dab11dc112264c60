"""The plug-in estimate of any formula from counts, with an interval by the delta method or the bootstrap."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import NormalDist

import numpy as np

from docalc import limits, progress
from docalc.errors import DocalcError
from docalc.estimation import intervals
from docalc.estimation.discrete.fits import Counted, Work
from docalc.estimation.discrete.samples import Influence, Sample, Samples
from docalc.estimation.discrete.spreads import spreads
from docalc.estimation.intervals import Range
from docalc.estimation.options import Options
from docalc.estimation.record import treatments_of
from docalc.estimation.result import (
    UNBOUNDED_RATIO,
    WEIGHTS_AS_COUNTS,
    Estimate,
    design_notes,
    na_label_notes,
    pooling_notes,
)
from docalc.expr.places import open_symbols
from docalc.expr.pooling import pooled
from docalc.expression import Expression
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expectation, Expr, Ratio, Term
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Array, Table

# Each number of an answer may cost one walk back through the formula.
ANSWER_CELLS = 10_000
BOOTSTRAP_NUMBERS = 100_000_000
ROW_PASSES = 2_000_000_000  # with clusters or sampling weights, each cell and each draw goes through all the rows
INFLUENCE_NUMBERS = 10_000_000
_THINNEST = 3
_FEW_ROWS = 5


def estimate_discrete(
    query: Expr, formula: Expr, samples: Samples, options: Options, known: Mapping[Term, Array] = {}
) -> Estimate:
    """A table over the query's open symbols whose states the data tell. The formula's others are pooled over."""
    level, bootstrap, seed = options.level, options.bootstrap, options.seed
    symbols = [symbol for symbol in open_symbols(query) if samples.has(symbol.variable)]

    def evaluated(expression: Expr, model: Samples = samples, asked: Expr = query) -> Evaluation:
        return Evaluation(pooled(expression, asked), model, symbols, means=True, known=known)

    treatments = [*treatments_of(query), *(term.outcome[0].variable for term in known)]
    samples.adjusted = formula.variables() - {*query.variables(), *treatments} if treatments else set()
    whole = evaluated(formula)
    values = whole.table().values
    limits.require(values.size, ANSWER_CELLS, "cells in the answer", "Give more of the query's variables a value.")
    designed = sum(len(each.design.weights) for each in samples.samples if not each.design.simple)
    passes = designed * (values.size + (bootstrap or 0))
    limits.require(passes, ROW_PASSES, "cells and bootstrap draws, times rows", "Ask for fewer of those.")
    z, counts = intervals.quantile(level), samples.counts
    possible = intervals.possible_range(query, lambda name: _numbers(samples, name, formula))
    is_share = _is_share(query, samples, formula)
    is_ratio = isinstance(query, Ratio) and isinstance(formula, Ratio)
    pairs = list(zip(formula.children, query.children, strict=True)) if is_ratio else []
    sides = cache(lambda: [evaluated(side, asked=asked) for side, asked in pairs])
    if bootstrap:
        limits.require(bootstrap * values.size, BOOTSTRAP_NUMBERS, "numbers in the bootstrap", "Lower bootstrap=.")
        random = np.random.default_rng(seed)
        rounds = progress.track(range(bootstrap), "Bootstrap", unit="draw")

        def redrawn(sample: Sample) -> Array:
            return sample.merged(sample.design.resampled(random))

        draws = np.array([evaluated(formula, samples.recounted(redrawn)).values for _ in rounds])
        if np.isnan(draws).any():
            raise DocalcError(
                "Some counts are too small to resample. Weights must count rows, not be shares of 1. Multiply them by "
                "the size of the sample, or leave out bootstrap= (--bootstrap)."
            )

    def influence(evaluation: Evaluation, cell: tuple[int, ...]) -> Influence:
        return samples.influence(intervals.cell_gradient(evaluation, cell), z * z)

    low, high, errors = (np.empty(values.shape) for _ in range(3))
    slopes = np.empty((len(counts), *values.shape)) if values.size * len(counts) <= INFLUENCE_NUMBERS else None
    fieller = is_ratio and possible[0] < 0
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
        if bootstrap:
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

    # With unequal weights on the answer's cells, no term's gradient cancels out.
    thinnest = samples.thinnest(whole.gradient(np.sqrt(np.arange(values.size) + 2).reshape(values.shape)), _THINNEST)
    notes = pooling_notes(formula, query)
    if thinnest and thinnest[0].rows < _FEW_ROWS:
        notes.append(f"Some cells have fewer than {_FEW_ROWS} rows, so the interval is rough.")
    if np.isinf(high).any():
        notes.append(UNBOUNDED_RATIO)
    if any((abs(each.counts - each.counts.round()) > 1e-6).any() for each in samples.samples if each.design.simple):
        notes.append(WEIGHTS_AS_COUNTS)
    notes += [note for sample in samples.samples for note in design_notes(sample.design, sample.data)]
    notes += [note for sample in samples.samples for note in na_label_notes(sample.data, sample.data.columns)]
    return Estimate(
        Expression(query),
        Expression(formula, query),
        Table(whole.states, values),
        (Table(whole.states, low, "low"), Table(whole.states, high, "high")),
        "plug-in; interval by " + (f"bootstrap, {bootstrap:,} draws, seed {seed}" if bootstrap else "the delta method"),
        rows=sum(sample.data.total for sample in samples.samples),
        standard_error=Table(whole.states, errors, "standard_error"),
        level=level,
        dropped=sum(sample.data.dropped for sample in samples.samples),
        thinnest=thinnest,
        notes=tuple(dict.fromkeys(notes)),
        evidence=Counted(Work(query, treatments, samples, whole, sides), slopes),
    )


def _numbers(samples: Samples, outcome: str, formula: Expr) -> Array:
    """The values of an outcome, which may have cancelled out of the formula."""
    return samples.numbers(outcome) if outcome in formula.variables() else np.array([-np.inf, np.inf])


def _is_share(query: Expr, samples: Samples, formula: Expr) -> bool:
    """Whether the query is a probability, or the mean of a variable with two values."""
    query = ranged[0] if (ranged := ranges_of(query)) else query
    if isinstance(query, Expectation):
        values = _numbers(samples, query.outcome[0].variable, formula)
        return len(values) == 2 and bool(np.isfinite(values).all())
    return isinstance(query, Term)
