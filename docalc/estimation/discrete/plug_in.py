"""The plug-in estimate of any formula from counts."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from docalc import limits
from docalc.estimation import intervals
from docalc.estimation.centring import central_state, centring
from docalc.estimation.discrete.fits import Counted, Work
from docalc.estimation.discrete.inference import bootstrap_draws, inferred
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.options import Options
from docalc.estimation.record import treatments_of
from docalc.estimation.result import (
    UNBOUNDED_RATIO,
    WEIGHTS_AS_COUNTS,
    Cell,
    Estimate,
    design_notes,
    na_label_notes,
    pooling_notes,
)
from docalc.expr.places import open_symbols
from docalc.expr.pooling import pooled
from docalc.expression import Expression
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expectation, Expr, Ratio, Term, Value
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Array, Table

# Each number of an answer may cost one walk back through the formula.
ANSWER_CELLS = 10_000
ROW_PASSES = 2_000_000_000  # with clusters or sampling weights, each cell and each draw goes through all the rows
_THINNEST = 3
_FEW_ROWS = 5


def estimate_discrete(
    query: Expr,
    formula: Expr,
    samples: Samples,
    options: Options,
    known: Mapping[Term, Array] = {},
    termwise: bool = False,
) -> Estimate:
    """A table over the query's open symbols whose states the data tell. The formula's others are pooled over."""
    symbols = [symbol for symbol in open_symbols(query) if samples.has(symbol.variable)]

    def evaluated(expression: Expr, model: Samples = samples) -> Evaluation:
        return Evaluation(expression, model, symbols, means=True, known=known)

    treatments = [*treatments_of(query), *(term.outcome[0].variable for term in known)]
    samples.adjusted = formula.variables() - {*query.variables(), *treatments} if treatments else set()
    working = _centred(query, pooled(formula, query), samples, termwise)
    whole, draws = evaluated(working), options.bootstrap
    _require_affordable(whole.table().values.size, samples, draws or 0)
    is_ratio = isinstance(query, Ratio) and isinstance(working, Ratio)
    sides = cache(lambda: list(map(evaluated, working.children)) if is_ratio else [])
    work = Work(query, treatments, samples, whole, sides)
    possible = intervals.possible_range(query, lambda name: _numbers(samples, name, formula))
    drawn = (
        bootstrap_draws(work, lambda model: evaluated(working, model).values, draws, options.seed) if draws else None
    )
    is_share = _is_share(query, samples, formula)
    values, low, high, errors, slopes = inferred(work, options.level, possible, is_share, drawn)
    thinnest = _thinnest(whole, samples)
    how = f"bootstrap, {draws:,} draws, seed {options.seed}" if draws else "the delta method"
    return Estimate(
        Expression(query),
        Expression(formula, query),
        Table(whole.states, values),
        (Table(whole.states, low, "low"), Table(whole.states, high, "high")),
        f"plug-in; interval by {how}",
        rows=sum(sample.data.total for sample in samples.samples),
        standard_error=Table(whole.states, errors, "standard_error"),
        level=options.level,
        dropped=sum(sample.data.dropped for sample in samples.samples),
        thinnest=thinnest,
        notes=tuple(dict.fromkeys([*pooling_notes(formula, query), *_notes(samples, thinnest, high)])),
        evidence=Counted(work, slopes),
    )


def _centred(query: Expr, formula: Expr, samples: Samples, termwise: bool) -> Expr:
    """Proportions add up to 1, so only an outcome that is weighted by ratios of them needs centring."""
    if not {Ratio, Value} <= set(map(type, formula.parts())):
        return formula
    return centring(query, formula, termwise, lambda name: central_state(samples.numbers(name))).written_out()


def _require_affordable(cells: int, samples: Samples, draws: int) -> None:
    limits.require(cells, ANSWER_CELLS, "cells in the answer", "Give more of the query's variables a value.")
    passes = (cells + draws) * sum(len(each.design.weights) for each in samples.samples if not each.design.simple)
    limits.require(passes, ROW_PASSES, "cells and bootstrap draws, times rows", "Ask for fewer of those.")


def _thinnest(whole: Evaluation, samples: Samples) -> tuple[Cell, ...]:
    # With unequal weights on the answer's cells, no term's gradient cancels out.
    weights = np.sqrt(np.arange(whole.values.size) + 2).reshape(whole.values.shape)
    return samples.thinnest(whole.gradient(weights), _THINNEST)


def _notes(samples: Samples, thinnest: Sequence[Cell], high: Array) -> list[str]:
    notes = []
    if thinnest and thinnest[0].rows < _FEW_ROWS:
        notes.append(f"Some cells have fewer than {_FEW_ROWS} rows, so the interval is rough.")
    if np.isinf(high).any():
        notes.append(UNBOUNDED_RATIO)
    if any((abs(each.counts - each.counts.round()) > 1e-6).any() for each in samples.samples if each.design.simple):
        notes.append(WEIGHTS_AS_COUNTS)
    notes += [note for sample in samples.samples for note in design_notes(sample.design, sample.data)]
    return notes + [note for sample in samples.samples for note in na_label_notes(sample.data, sample.data.columns)]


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
