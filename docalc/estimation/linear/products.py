"""The interval for a product of regressions, such as an indirect effect.

A product of normal estimates is skewed, so the estimate plus or minus a multiple of its error covers too seldom. The
Monte Carlo method draws the factors from their joint normal distribution, and takes percentiles of the formula.
"""

from math import prod

import numpy as np

from docalc.estimation.intervals import Range, quantile
from docalc.estimation.linear.formulas import Linearised
from docalc.estimation.linear.moments import Moments
from docalc.estimation.options import Options
from docalc.kernel.terms import Additive, Expr, Product

MOST_FACTORS = 50
_DRAWS = 20_000


def factors(formula: Expr) -> list[Expr]:
    """What the formula adds and multiplies, if it multiplies two regressions or more; or else nothing."""
    reached, found, multiplies = {formula}, dict[Expr, None](), False
    for part in reversed(list(formula.parts())):
        if part in reached and isinstance(part, Additive | Product):
            reached.update(part.children)
            multiplies |= isinstance(part, Product) and sum(bool(each.covariances()) for each in part.children) > 1
        elif part in reached:
            found[part] = None
    return list(found) if multiplies and len(found) <= MOST_FACTORS else []


def skew(line: Linearised, moments: Moments, parameters: int, freedom: float, options: Options) -> Range:
    """How far each percentile lies from that of the formula's tangent. The same draws serve both, so chance cancels."""
    parts = factors(line.formula)
    gradients = np.array([line.gradient(each) for each in parts])
    covariance = moments.spread(line.products(*gradients), parameters).covariance
    scales = np.sqrt(covariance.diagonal()) + (covariance.diagonal() == 0)
    random, stretch = np.random.default_rng(options.seed), quantile(options.level, freedom) / quantile(options.level)
    correlations = covariance / np.outer(scales, scales)
    draws = random.multivariate_normal(0 * scales, correlations, _DRAWS, check_valid="ignore") * scales * stretch
    values = {each: line.value(each) + own for each, own in zip(parts, draws.T, strict=True)}
    tangents = dict(zip(parts, draws.T, strict=True))
    for part in line.formula.parts():
        if part not in values and part.children and all(each in values for each in part.children):
            if isinstance(part, Additive):
                one, other = part.children
                values[part] = values[one] + part.sign * values[other]
                tangents[part] = tangents[one] + part.sign * tangents[other]
            elif isinstance(part, Product):
                at = [line.value(each) for each in part.children]
                values[part] = prod(values[each] for each in part.children)
                tangents[part] = sum(
                    tangents[each] * prod(at[:i] + at[i + 1 :]) for i, each in enumerate(part.children)
                )
    tails = [(1 - options.level) / 2, (1 + options.level) / 2]
    low, high = np.quantile(values[line.formula] - line.value(), tails) - np.quantile(tangents[line.formula], tails)
    return float(low), float(high)
