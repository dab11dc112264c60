"""From an identified formula and data to an Estimate by fitted models: the method, the cells and the notes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.estimation import intervals
from docalc.estimation.centring import central_state, centring
from docalc.estimation.fitted.estimator import DRAWS, Estimated, Estimator, adjusted_for, is_g_formula, models_in
from docalc.estimation.fitted.inference import summary
from docalc.estimation.fitted.nodes import Constant, DensityRatio, Fixed, Linear, Monomial, Node, Regression
from docalc.estimation.fitted.overlap import NoOverlap
from docalc.estimation.fitted.reading import Sample, Study, read
from docalc.estimation.fitted.rows import Index, Rows
from docalc.estimation.fitted.small_groups import grouped, small_groups
from docalc.estimation.options import DOUBLY_ROBUST, STANDARDISATION, TRIM, WEIGHTING, Options
from docalc.estimation.record import Fit, outcomes_of, treatments_of
from docalc.estimation.result import UNBOUNDED_RATIO, Cell, Estimate, pooling_notes
from docalc.expr.places import open_symbols
from docalc.expr.pooling import pooled
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expectation, Expr, Symbol, Term
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Array, Table
from docalc.syntax.printer import printed

ANSWER_CELLS = 1000
SCORES = 200_000_000
_CURVE_POINTS = 20
_TRIMMINGS = 20

Axes = dict[Symbol, Sequence[str]]
# The chances that a policy gives, from the states of the discrete variables. Each takes an array for each event.
Known = Callable[[Mapping[str, Sequence[str]]], Mapping[Term, Callable[..., Array]]]


@dataclass(frozen=True, eq=False)
class Fits:
    """A Fit for each number of the answer, in the order of its cells."""

    fits: Sequence[Fit]
    shape: tuple[int, ...]
    places: Index | None  # of the data's rows among those of a Fit

    def influence(self) -> Array:
        if self.places is None:
            raise DocalcError(f'The bootstrap gives no influence values. Use method="{DOUBLY_ROBUST}".')
        return np.stack([fit.influence[self.places] for fit in self.fits], -1).reshape(-1, *self.shape)


def estimate_fitted(
    problem: Problem[Graph],
    query: Expr,
    formula: Expr,
    studies: Sequence[Study],
    continuous: Sequence[str],
    options: Options,
    known: Known | None,
    termwise: bool,
) -> Estimate:
    """The value and interval of an identified query, by models fitted to the rows."""
    if options.bootstrap:
        cause = f"continuous {listing(continuous)}" if continuous else "a method or a model"
        raise DocalcError(f"The bootstrap resamples counts, so it does not go with {cause}. Leave out bootstrap=.")
    _require_means(query, continuous)
    sample = read(formula, studies, continuous, problem.missing)
    estimator = _estimator(problem, query, formula, sample, options, known)
    axes = _axes(query, sample.rows)
    root = estimator.compiled(_cells(axes, sample)[:1])[0]
    estimator = _settled(estimator, root, query)
    estimator = _within_groups(estimator, root)
    estimator = _centred(estimator, root, query, termwise)
    estimator, axes, numbers, notes = _numbers(estimator, axes)
    sample, options = estimator.sample, estimator.options

    def values_of(name: str) -> Array:
        return sample.numbers(name) if name in formula.variables() else np.array([-np.inf, np.inf])

    possible, inner = intervals.possible_range(query, values_of), (ranges_of(query) or [query])[0]
    binary = isinstance(inner, Expectation) and set(values_of(inner.outcome[0].variable)[:3]) == {0, 1} == {*possible}
    is_share = type(inner) is Term or (binary and inner.variables().isdisjoint(continuous))
    states, shape = {axis_name(symbol): labels for symbol, labels in axes.items()}, tuple(map(len, axes.values()))
    columns = np.array([summary(query, each, sample, options.level, possible, is_share) for each in numbers]).T
    value, low, high, error = (
        Table(states, column.reshape(shape), name)
        for name, column in zip(("value", "low", "high", "standard_error"), columns, strict=True)
    )
    notes += pooling_notes(formula, query)
    if np.isinf(columns[2]).any():
        notes.append(UNBOUNDED_RATIO)
    if options.resamples:
        notes.append("The interval does not allow for any bias in the model that was passed.")
    arms = {arm.label: arm.members for each in numbers for arm in each.fit.arms if not arm.dose}
    how = f"bootstrap, {DRAWS} draws" if options.resamples else "influence function"
    return Estimate(
        Expression(query),
        Expression(formula, query),
        value,
        (low, high),
        f"{_described(root, estimator)}; interval by {how}",
        rows=sample.count(sample.rows.matching({})),
        standard_error=error,
        level=options.level,
        dropped=sample.dropped,
        continuous=tuple(continuous),
        thinnest=tuple(sorted((Cell(arm, sample.count(rows)) for arm, rows in arms.items()), key=lambda c: c.rows)[:3]),
        notes=(*notes, *sample.notes),
        curve=next((axis_name(symbol) for symbol in axes if symbol.variable in continuous and not symbol.primes), None),
        evidence=Fits([each.fit for each in numbers], shape, None if options.resamples else sample.places),
    )


def _require_means(query: Expr, continuous: Sequence[str]) -> None:
    for term in query.terms():
        for event in term.outcome:
            if event.variable in continuous and (isinstance(event.value, str) or event.value in query.free):
                mean = Expectation([event._replace(value=None)], term.do, term.given)
                raise DocalcError(
                    f"{event.variable} is continuous, so its values have no probabilities. Ask for {printed(mean)} or "
                    f"a range such as {event.variable}>0, or name {event.variable} in discrete= (--discrete)."
                )


def _estimator(
    problem: Problem[Graph], query: Expr, formula: Expr, sample: Sample, options: Options, known: Known | None
) -> Estimator:
    graph = problem.graph
    treatments = [name for name in treatments_of(problem.subject) if name in graph.nodes]
    later = {*treatments, *(graph.possible_descendants(treatments) if treatments else ())}
    baseline = [name for name in sample.rows.columns if name not in later]
    chances = known(sample.rows.states) if known else {}
    return Estimator(pooled(formula, query), sample, options, treatments, outcomes_of(query), baseline, chances)


def _settled(estimator: Estimator, root: Node, query: Expr) -> Estimator:
    """With the method that the formula allows."""
    options, states = estimator.options, estimator.sample.rows.states
    regressions = [part for part in root.parts() if isinstance(part, Regression)]
    doses = sorted({name for each in regressions for name in each.fixed if name not in states})
    method = options.method or (STANDARDISATION if doses else DOUBLY_ROBUST)
    if doses and method != STANDARDISATION:
        cause = f"the continuous {'treatment' if doses[0] in estimator.treatments else 'condition'} {listing(doses)}"
        raise DocalcError(f'The method "{method}" does not apply to {cause}. Use method="{STANDARDISATION}".')
    products = [part for part in root.parts() if isinstance(part, Monomial) and part.free]
    multiplied = any(sum(bool(models_in(factor)) for factor in each.children) > 1 for each in products)
    if method == WEIGHTING and (multiplied or any(term.counterfactual for term in query.terms())):
        raise DocalcError(f'The method "{method}" does not apply to this formula. Use method="{DOUBLY_ROBUST}".')
    if method == STANDARDISATION and options.treatment_model is not None:
        raise DocalcError("This estimate is by standardisation, which fits no treatment_model. Leave that out.")
    if method == WEIGHTING and options.outcome_model is not None:
        raise DocalcError(f'Weighting fits no outcome_model. Leave that out, or use method="{DOUBLY_ROBUST}".')
    if not (doses or models_in(root)):  # a mean of some rows
        return replace(estimator, options=replace(options, method=None, outcome_model=None, treatment_model=None))
    # Only where a formula is a mean over the rows' own covariates does it hold in any part of them too.
    mixes = multiplied or any(each.parameters and not each.innermost for each in regressions)
    return replace(estimator, options=replace(options, method=method), baseline=() if mixes else estimator.baseline)


def _within_groups(estimator: Estimator, root: Node) -> Estimator:
    """With rows that are compared within their groups, if a condition of the models names many small ones."""
    sample, treatments, options = estimator.sample, estimator.treatments, estimator.options
    if options.resamples and tuple in map(type, (options.outcome_model, options.treatment_model)):
        return estimator  # the user's formula alone says how the groups count
    conditions = sorted({symbol.variable for each in models_in(root) for symbol in each.free}.difference(treatments))
    adjusts = adjusted_for(root) is not None and options.method != WEIGHTING
    names = small_groups(sample.rows, conditions, estimator.baseline, estimator.outcomes, adjusts)
    if not names:
        return estimator
    rows = grouped(sample.rows, names, estimator.outcomes)
    note = f"Rows are compared within the {rows.group.max() + 1:,} groups that {names[0]} names."
    note += " The interval takes those as clusters." * (not sample.rows.clustered.any())
    baseline = [*estimator.baseline, *(name for name in rows.columns if name not in sample.rows.columns)]
    return replace(estimator, sample=replace(sample, rows=rows, notes=(*sample.notes, note)), baseline=baseline)


def _centred(estimator: Estimator, root: Node, query: Expr, termwise: bool) -> Estimator:
    """With centred outcomes. Adjustment and the g-formula move with the scale anyway."""
    sample, rows = estimator.sample, estimator.sample.rows

    def is_plain(node: Node) -> bool:
        if isinstance(node, Linear | Monomial):
            return all(map(is_plain, node.children))
        return isinstance(node, Constant) or is_g_formula(node, estimator.treatments)

    def centre(name: str) -> float:
        if name in rows.states:
            return central_state(sample.values[name]) if name in sample.values else 0.0
        seen = rows.matching({}, [name])
        return float(np.average(rows.columns[name][seen], weights=rows.weights[seen]))

    if adjusted_for(root) is not None or is_plain(root):
        return estimator
    formula, centres = centring(query, estimator.formula, termwise, centre)
    return replace(estimator, formula=formula, centres=centres)


def _axes(query: Expr, rows: Rows) -> Axes:
    """The states of each open symbol. A continuous one gets round values that span the middle 90% of the rows."""
    axes: Axes = {}
    for symbol in open_symbols(query):
        if (name := symbol.variable) in rows.states:
            axes[symbol] = rows.states[name]
        elif name in rows.columns:
            seen = rows.matching({}, [name])
            column, weights = rows.columns[name][seen], rows.weights[seen]
            low, high = np.quantile(column, [0.05, 0.95], weights=weights, method="inverted_cdf")
            least = ((high - low) or 1) / _CURVE_POINTS
            steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
            step = max(steps[steps >= least][0], 0 if (column % 1).any() else 1)
            axes[symbol] = [f"{n * step:.12g}" for n in range(int(np.ceil(low / step)), int(high // step) + 1)]
            axes[symbol] = axes[symbol] or [f"{low:.12g}"]
    count, way_out = prod(map(len, axes.values())), "Give more of the query's variables a value."
    limits.require(count, ANSWER_CELLS, "cells in an answer by fitted models", way_out)
    limits.require(count * len(rows.weights), SCORES, "rows times cells in the answer", way_out)
    return axes


def _cells(axes: Axes, sample: Sample) -> list[dict[Symbol, Fixed]]:
    values = [[Fixed(s.variable, sample.position(s.variable, label)) for label in labels] for s, labels in axes.items()]
    return [dict(zip(axes, cell, strict=True)) for cell in product(*values)]


def _numbers(estimator: Estimator, axes: Axes) -> tuple[Estimator, Axes, list[Estimated], list[str]]:
    """Each number, once the rows are trimmed if that is asked for. A curve leaves out the doses that lack overlap."""
    whole, trimmed = estimator.sample, list[str]()
    while True:
        found = estimator.numbers(_cells(axes, estimator.sample))
        lack = next((each for each in found if isinstance(each, NoOverlap)), None)
        if not lack or lack.region is None or estimator.options.overlap != TRIM or len(trimmed) == _TRIMMINGS:
            break
        if lack.region.all():
            raise DocalcError('No row has overlap, so trimming leaves none. Use overlap="extrapolate".')
        trimmed.append(lack.finding)
        estimator = replace(estimator, sample=estimator.sample.without(lack.region))
    notes = []
    if trimmed:
        left, before = (each.count(each.rows.matching({})) for each in (estimator.sample, whole))
        notes.append(
            f"The estimate is about the {left:,.0f} rows ({left / before:.0%}) that have overlap. It leaves out "
            f"{'; and '.join(dict.fromkeys(trimmed))}."
        )
    good = np.reshape([isinstance(each, Estimated) for each in found], [*map(len, axes.values())])
    curves = [place for place, symbol in enumerate(axes) if symbol.variable not in whole.rows.states]
    if lack:
        kept = np.moveaxis(good, curves[0], 0).reshape(good.shape[curves[0]], -1).all(1) if curves else good & False
        if kept.sum() < 2:
            raise DocalcError(str(lack))
        symbol = list(axes)[curves[0]]
        notes.append(f"The curve leaves out the values of {symbol.variable} that lack overlap.")
        chosen = np.arange(good.size).reshape(good.shape).compress(kept, curves[0])
        axes, found = axes | {symbol: np.array(axes[symbol])[kept].tolist()}, [found[cell] for cell in chosen.flat]
    numbers = [each for each in found if isinstance(each, Estimated)]
    notes += dict.fromkeys(note for each in numbers for note in each.notes)
    return estimator, axes, numbers, notes


def _described(root: Node, estimator: Estimator) -> str:
    covariates, method = adjusted_for(root), estimator.options.method
    if covariates is not None:
        design = f"adjustment for {listing(covariates)}" if covariates else "no adjustment needed"
        return f"{design}, by {method or 'the mean of the rows'}"
    models = models_in(root)
    names = sorted({symbol.variable for each in models for symbol in each.free})
    ratios = " with density ratios" * any(isinstance(each, DensityRatio) for each in models)
    return f"nested regressions on {listing(names)}{ratios}, by {method}"
