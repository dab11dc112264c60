"""The weights and residuals that a plug-in estimate implies, as the record that fitted models leave too."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError
from docalc.estimation.discrete.rows import RowInfluence
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.intervals import cell_gradient
from docalc.estimation.record import Arm, Fit, Side, outcomes_of
from docalc.kernel.terms import Expectation, Expr, Term
from docalc.numeric.counting import strata
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Array, Mask

FITTED_NUMBERS = 100
ARMS = 200


class Work(NamedTuple):
    """What the fits are worked out from."""

    query: Expr
    treatments: Sequence[str]
    samples: Samples
    whole: Evaluation
    sides: Callable[[], Sequence[Evaluation]]  # of a ratio


class Counted:
    """What an estimate from counts keeps of the rows. Its fits are worked out when they are first asked for."""

    def __init__(self, work: Work, slopes: Array | None) -> None:
        samples = work.samples
        self.influence = RowInfluence([each.rows for each in samples.samples], slopes, samples.counts.sum()).influence
        self._work: Work | None = work
        self._fits: Sequence[Fit] = ()

    @property
    def fits(self) -> Sequence[Fit]:
        if work := self._work:
            values = work.whole.values
            limits.require(values.size, FITTED_NUMBERS, "numbers to examine", "Give more variables a value.")
            if len(work.samples.samples) == 1:
                self._fits = [_fit(work, cell) for cell in np.ndindex(values.shape)]
            self._work = None
        return self._fits

    def __getstate__(self) -> dict[str, Any]:
        with suppress(DocalcError):
            self._fits = self.fits
        return vars(self) | {"_work": None}


class _Regression(NamedTuple):
    """One term of the outcome, row by row."""

    conditions: list[str]
    representer: Array
    target: Array | None  # what is regressed, if the number reads the same function of the outcome under each condition


def _fit(work: Work, cell: tuple[int, ...]) -> Fit:
    query, _, samples, whole, sides = work
    (sample,), gradient = samples.samples, cell_gradient(whole, cell)
    design, rows = sample.design, slice(None) if sample.design.simple else sample.rows.places
    outcomes = set(outcomes_of(query))
    regressions = list(_regressions(samples, gradient, outcomes))
    columns = {name: sample.codes[name][rows].astype(float) for name in sample.codes}
    treatments = tuple(name for name in dict.fromkeys(work.treatments) if name in columns)
    conditions = list(dict.fromkeys(name for each in regressions for name in each.conditions))
    targets = [each.target for each in regressions if each.target is not None]
    one = len(outcomes) == 1 and len(targets) == len(regressions) > 0 and np.allclose(targets, targets[0])

    def representer(number: Evaluation) -> Array:
        own = regressions if number is whole else _regressions(samples, cell_gradient(number, cell), outcomes)
        return sum((each.representer for each in own), np.zeros(len(sample.counts)))[rows]

    fit = Fit(
        float(whole.values[cell]),
        columns,
        {name: samples.states(name) for name in columns},
        design.weights,
        np.ones(len(design.weights)) if design.sampling else design.weights,
        None if design.simple else np.arange(len(design.weights)) if design.clusters is None else design.clusters,
        sample.influence(samples.influence(gradient, 1).rows),
        treatments,
        tuple(name for name in conditions if name not in treatments),
        min(outcomes) if one else None,
        representer(whole),
        np.zeros(len(design.weights)),
        (),
        sides=tuple(Side(float(side.values[cell]), representer(side)) for side in sides()),
    )
    arms = [arm for each in regressions for arm in _arms(fit, each.conditions, each.representer[rows], query)]
    fit = replace(fit, arms=tuple({(arm.label, arm.covariates): arm for arm in arms}.values()))
    if not one:
        return fit
    fit = replace(fit, residuals=targets[0][rows] - _means(fit, targets[0][rows], conditions))
    return replace(fit, without=partial(_without, fit, targets[0][rows]))


def _regressions(samples: Samples, gradient: Mapping[Term, Array], outcomes: set[str]) -> Iterator[_Regression]:
    (sample,) = samples.samples
    for term, flow in samples.counted(gradient):
        slope = samples.spread(term, flow)
        if outcomes.isdisjoint(event.variable for event in term.outcome) or not slope.any():
            continue
        condition, outcome = np.divmod(sample.cells(term).astype(np.intp), slope.shape[1])
        steepest = slope[abs(slope).max(axis=1).argmax()]
        mean = isinstance(term, Expectation)
        values = samples.numbers(term.outcome[0].variable) if mean else steepest / steepest[abs(steepest).argmax()]
        factors = slope @ values / (values @ values)
        same = len(term.outcome) == 1 and np.allclose(np.outer(factors, values), slope, atol=1e-9 * abs(slope).max())
        representer = factors[condition] * sample.counts.sum() / sample.table(term).totals.ravel()[condition]
        names = [event.variable for event in sample.conditions(term)]
        yield _Regression(names, representer, values[outcome] if same else None)


def _arms(fit: Fit, conditions: Sequence[str], representer: Array, query: Expr) -> Iterator[Arm]:
    """The rows that a term weights, for each value of its treatments."""
    treatments = [name for name in conditions if name in fit.treatments]
    others = [name for name in conditions if name not in treatments]
    named = [name for name in others if name in query.variables()]
    cells, read = _cells(fit, treatments), representer != 0
    limits.require(len(found := np.unique(cells[read])), ARMS, "treatments to examine", "Ask about fewer values.")
    for cell in found if treatments else ():
        members = (cells == cell) & read
        weights = abs(representer) * members / np.average(abs(representer) * members, weights=fit.weights)
        fixed = [*treatments, *(name for name in named if not np.ptp(fit.columns[name][members]))]
        label = ", ".join(f"{name}={fit.states[name][int(fit.columns[name][members][0])]}" for name in fixed)
        covariates = tuple(name for name in others if name not in fixed)
        yield Arm(label, covariates, members, weights, _means(fit, weights, others), _means(fit, members, others))


def _cells(fit: Fit, names: Sequence[str]) -> Any:
    codes = [fit.columns[name].astype(np.intp) for name in names]
    return strata(codes, [len(fit.states[name]) for name in names], len(fit.weights))[0]


def _means(fit: Fit, values: Array | Mask, names: Sequence[str]) -> Array:
    """For each row, the mean over those that agree with it in these columns."""
    cells = _cells(fit, names)
    return np.asarray(np.bincount(cells, fit.weights * values)[cells] / np.bincount(cells, fit.weights)[cells])


def _without(fit: Fit, target: Array, names: Collection[str]) -> Fit:
    """The representer of a shorter regression is the mean of the longer one's, given what is left."""
    covariates = tuple(name for name in fit.covariates if name not in names)
    kept = fit.treatments + covariates

    def shorter(side: Side) -> Side:
        weights = _means(fit, side.representer, kept)
        return Side(side.value + float(np.average((weights - side.representer) * target, weights=fit.weights)), weights)

    (value, representer), *sides = map(shorter, [Side(fit.value, fit.representer), *fit.sides])
    if sides:
        value = sides[0].value / sides[1].value if sides[1].value else np.nan
    residuals = target - _means(fit, target, kept)
    return replace(
        fit, value=value, covariates=covariates, representer=representer, residuals=residuals, sides=(*sides,)
    )
