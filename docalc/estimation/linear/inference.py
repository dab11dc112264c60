"""The value of a formula in covariances, with a confidence set that allows for divisors near 0."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from docalc import limits, progress
from docalc.errors import DocalcError
from docalc.estimation.instruments import FirstStage, Overidentification
from docalc.estimation.intervals import Range, quantile
from docalc.estimation.linear.formulas import Linearised
from docalc.estimation.linear.instrumented import Instrumented, instrumented, only_regression
from docalc.estimation.linear.moments import Moments, Products, Spread
from docalc.estimation.linear.products import factors, skew
from docalc.estimation.options import Options
from docalc.kernel.terms import Covariance, Expr, Ratio
from docalc.numeric.table import Array
from docalc.syntax.printer import printed

BOOTSTRAP_CELLS = 2_000_000_000
_WEAKEST = 10  # the divisors that are looked at
_LEAST_FREEDOM = 0.5
_UNITS_PER_INSTRUMENT = 4  # with fewer, the covariance of their moments is not known well enough
_WHOLE_LINE = [(-math.inf, math.inf)]


class Inferred(NamedTuple):
    value: float
    standard_error: float
    pieces: list[Range]  # of the confidence set
    influence: Array | None
    how: str = ""  # empty if too few rows or clusters leave no interval
    first_stage: tuple[FirstStage, ...] = ()
    overidentification: Overidentification | None = None


def infer(formula: Expr, moments: Moments, options: Options) -> Inferred:
    line = Linearised(formula, moments)
    part, design = only_regression(formula) or (formula, None)
    if design:
        parameters = 2 + len(moments.places(design.covariates))
    else:
        parameters = 1 + max([1 + len(moments.places(each.given)) for each in formula.covariances()], default=0)
    if moments.size <= parameters:
        return Inferred(line.value(), math.nan, _WHOLE_LINE, None)
    if design and part.children[0].children:
        return _two_stage(line, part, design, moments, options)
    divisors = line.divisors()
    products = line.products(line.gradient(), *(line.gradient(each) / line.value(each) for each in divisors))
    spread = moments.spread(products, parameters)
    influence, value = None if spread.influence is None else spread.influence[0], line.value()
    if spread.degrees_of_freedom < _LEAST_FREEDOM:
        return Inferred(value, math.nan, _WHOLE_LINE, influence)
    if options.bootstrap and not divisors:
        draws = [Linearised(formula, each).value() for each in _resamples(moments, options)]
        low, high = np.quantile(draws, [(1 - options.level) / 2, (1 + options.level) / 2]).tolist()
        return Inferred(value, float(np.std(draws, ddof=1)), [(low, high)], influence, "bootstrap")
    spread = _bootstrapped(spread, products, moments, options)
    error = math.sqrt(max(spread.covariance[0, 0], 0))
    margin, how = quantile(options.level, spread.degrees_of_freedom) * error, "the delta method"
    pieces, variances = [(value - margin, value + margin)], spread.covariance.diagonal()[1:]
    weakest = np.argsort(-variances)[:_WEAKEST].tolist()
    if divisors and error:
        found = _union(piece for place in weakest for piece in _fieller(spread, 1 + place, moments, options.level))
        pieces = [(value + low * error, value + high * error) for low, high in found]
        how = "Anderson and Rubin's test" if design else "Fieller's method"
    elif error and factors(formula):
        low, high = skew(line, moments, parameters, spread.degrees_of_freedom, options)
        pieces, how = [(value - margin + low, value + margin + high)], "the Monte Carlo method"
    stages = _strengths(line, {divisors[place]: variances[place] for place in weakest}, moments)
    return Inferred(value, error, pieces, influence, how, stages)


def _fieller(spread: Spread, divisor: int, moments: Moments, level: float) -> list[Range]:
    """With the formula as N / D, the t for which N - (value + t error) D may be 0, in units of error times D."""
    scales = np.array([spread.covariance[0, 0] ** -0.5, 1])
    covariance = spread.covariance[np.ix_([0, divisor], [0, divisor])] * np.outer(scales, scales)
    return _confidence_set(np.zeros(1), np.ones(1), spread._replace(covariance=covariance), moments, level)[0]


def _union(pieces: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for low, high in sorted(pieces):
        if joined and low <= joined[-1][1]:
            low, reached = joined.pop()
            high = max(high, reached)
        joined.append((low, high))
    return joined


def _two_stage(line: Linearised, part: Expr, design: Instrumented, moments: Moments, options: Options) -> Inferred:
    from scipy.special import fdtrc

    gradient, inner = line.gradient(), line.gradient(part)
    value, factor = line.value(), float(gradient @ inner / (inner @ inner)) if inner.any() else 0.0
    outcome, treatment = (moments.residuals([name], design.covariates) for name in design[:2])
    directions, residual = design.directions(moments), outcome - line.value(part) * treatment
    count, parameters = directions.shape[1], 2 + len(moments.places(design.covariates))
    if min(moments.units, moments.size - parameters) < _UNITS_PER_INSTRUMENT * count:
        raise DocalcError(f"{count} instruments need {_UNITS_PER_INSTRUMENT * count} rows or clusters, or more.")
    # The covariances of the instruments with the residual, and then those with the treatment.
    products = Products(np.tile(directions, 2), np.hstack([residual, treatment]).repeat(count, 1), np.eye(2 * count))
    a, b = np.split(moments.values(products), 2)
    spread = _bootstrapped(moments.spread(products, parameters), products, moments, options)
    slopes, stages = b / (b @ b), (design.first_stage(moments),)
    error = math.sqrt(abs(float(slopes @ spread.covariance[:count, :count] @ slopes)))
    influence = None if spread.influence is None else factor * slopes @ spread.influence[:count]
    if abs(factor) * error <= 1e-12 * abs(value):
        return Inferred(value, 0.0, [(value, value)], influence, "the delta method", stages)
    scales = np.repeat([1, error], count)
    spread = spread._replace(covariance=spread.covariance * np.outer(scales, scales))
    found, least = _confidence_set(a, b * error, spread, moments, options.level)
    pieces = sorted((min(ends), max(ends)) for ends in (value + factor * error * np.array(found)).tolist())
    if count == 1:
        return Inferred(value, abs(factor) * error, pieces, influence, "Anderson and Rubin's test", stages)
    p = float(fdtrc(count - 1, moments.units - count, least * (1 - count / moments.units) / (count - 1)))
    how, test = "the conditional likelihood ratio test", Overidentification(least, count - 1, p)
    return Inferred(value, abs(factor) * error, pieces, influence, how, stages, test)


def _confidence_set(a: Array, b: Array, spread: Spread, moments: Moments, level: float) -> tuple[list[Range], float]:
    """The values of t that pass, and Hansen's J."""
    from docalc.estimation.linear.weak import MomentTest  # a plain regression starts sooner without scipy.optimize

    # An estimated covariance makes a test too keen. These are Student's allowance for that, and Hotelling's.
    widening = (quantile(level, spread.degrees_of_freedom) / quantile(level)) ** 2
    widening *= (moments.units - 1) / (moments.units - 2 * len(a) + 1)
    test = MomentTest(a, b, spread.covariance * widening)
    return test.accepted(level), test.least() * widening


def _resamples(moments: Moments, options: Options) -> Iterator[Moments]:
    cells = options.bootstrap * moments.rows * len(moments.owners)
    limits.require(cells, BOOTSTRAP_CELLS, "draws times rows times columns", "Leave out the bootstrap.")
    random = np.random.default_rng(options.seed)
    return (moments.resampled(random) for _ in progress.track(range(options.bootstrap), "Resampling", unit="draw"))


def _bootstrapped(spread: Spread, products: Products, moments: Moments, options: Options) -> Spread:
    """Percentiles fail where a divisor may be 0, so there the bootstrap gives only the covariance of the moments."""
    if not options.bootstrap:
        return spread
    draws = np.array([each.values(products) for each in _resamples(moments, options)])
    return spread._replace(covariance=np.atleast_2d(np.cov(draws.T)))


def _strengths(line: Linearised, divisors: Mapping[Expr, float], moments: Moments) -> tuple[FirstStage, ...]:
    """Each divisor comes with the variance of its logarithm."""
    ratios = [part for part in line.formula.parts() if isinstance(part, Ratio)]
    designs = {part.children[1]: design for part in ratios if (design := instrumented(part))}
    found = []
    for number, (divisor, variance) in enumerate(divisors.items(), 1):
        if isinstance(divisor, Covariance) and divisor not in designs:
            designs[divisor] = Instrumented("", divisor.right, [divisor.left], divisor.given)
        if divisor in designs:
            found.append(designs[divisor].first_stage(moments))
        else:
            name = printed(divisor) if divisor.size < 20 else f"divisor {number} of the formula"
            found.append(FirstStage(name, float(1 / variance) if variance else math.inf, math.nan))
    return tuple(found)
