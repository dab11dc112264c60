"""From a variance to an interval that stays sensible near the ends of a quantity's range."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Addition, Difference, Expectation, Expr, Number, Product, Ratio, Term
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.scalars import finite
from docalc.numeric.table import Array

Range = tuple[float, float]
_ANY = -math.inf, math.inf


def quantile(level: float, degrees_of_freedom: float = math.inf) -> float:
    """How many standard errors reach to each side."""
    if degrees_of_freedom < math.inf:
        from scipy.special import stdtrit  # which counts alone never need

        return float(stdtrit(degrees_of_freedom, (1 + level) / 2))
    return NormalDist().inv_cdf((1 + level) / 2)


def possible_range(query: Expr, numbers: Callable[[str], Array]) -> Range:
    """Limits that the query's value cannot pass, given the numbers that each outcome takes."""
    ranges: dict[int, Range] = {}
    for part in query.parts():
        below = [ranges[id(child)] for child in part.children]
        if ranged := ranges_of(part):
            found = ranges[id(ranged[0])]
        elif isinstance(part, Expectation):
            values = numbers(part.outcome[0].variable)
            found = float(values.min()), float(values.max())
        elif isinstance(part, Term):
            found = 0.0, 1.0
        elif isinstance(part, Number):
            found = float(part.value), float(part.value)
        elif isinstance(part, Addition):
            found = below[0][0] + below[1][0], below[0][1] + below[1][1]
        elif isinstance(part, Difference):
            found = below[0][0] - below[1][1], below[0][1] - below[1][0]
        elif isinstance(part, Ratio) and _implies(*part.children):
            found = 0.0, 1.0
        elif isinstance(part, Product | Ratio) and all(low >= 0 for low, _ in below):
            found = 0.0, math.inf
        else:
            found = _ANY
        ranges[id(part)] = found
    return ranges[id(query)]


def _implies(top: Expr, bottom: Expr) -> bool:
    """Whether both are chances and the first event lies within the second's ranges, as P(Y>1 | Y>0) is read."""
    (part, own), (whole, tests) = (ranges_of(each) or (each, []) for each in (top, bottom))
    if not (type(part) is type(whole) is Term and isinstance(part, Term) and isinstance(whole, Term)):
        return False
    numbers = {name: finite(value) for name, value, _ in part.outcome if isinstance(value, str)}
    ranged = {symbol for test in tests for symbol in test.free}
    same = (part.do, part.given) == (whole.do, whole.given) and not (part.counterfactual or whole.counterfactual)
    return (
        same
        and {event.value for event in whole.outcome} == ranged
        and all(
            test in own or ((number := numbers.get(symbol.variable)) is not None and test.holds(number, float))
            for test in tests
            for symbol in test.free
        )
    )


def cell_gradient(evaluation: Evaluation, cell: tuple[int, ...]) -> dict[Term, Array]:
    """The gradient of one number of an answer with respect to each term."""
    chosen = np.zeros([len(states) for states in evaluation.states.values()])
    chosen[cell] = 1
    return evaluation.gradient(chosen)


def from_margin(query: Expr, value: float, margin: float, limits: Range, is_share: bool) -> Range:
    """Wilson's interval for a share, a logarithmic one for a positive ratio, and otherwise a symmetric one."""
    if is_share:
        return _wilson(value, margin, limits)
    if isinstance(query, Ratio) and not ranges_of(query) and limits[0] >= 0:
        return _logarithmic(value, margin)
    return value - margin, value + margin


def _wilson(value: float, margin: float, limits: Range) -> Range:
    """Wilson's score interval, for as many trials as would give this margin of error."""
    low, span = limits[0], limits[1] - limits[0]
    if margin == 0 or not 0 < (share := (value - low) / span) < 1:
        return value - margin, value + margin
    pull = (margin / span) ** 2 / (share * (1 - share))
    centre, half = share + pull / 2, math.hypot(margin / span, pull / 2)
    return low + span * (centre - half) / (1 + pull), low + span * (centre + half) / (1 + pull)


def _logarithmic(value: float, margin: float) -> Range:
    """The interval that is symmetric for the logarithm of a positive quantity."""
    if value <= 0:
        return value, value + margin
    factor = math.exp(min(margin / value, 700))
    return value / factor, value * factor


def fieller(top: float, bottom: float, covariance: Array, z: float) -> Range:
    """The ratios r for which top - r * bottom may be 0. They have no limit if the bottom may be 0 itself."""
    a, b, c = (
        float(x - z * z * covariance[at]) for x, at in [(bottom**2, (1, 1)), (top * bottom, (0, 1)), (top**2, (0, 0))]
    )
    if a <= 0:
        return _ANY
    root = math.sqrt(max(b * b - a * c, 0))
    return (b - root) / a, (b + root) / a


def widened(value: float, interval: Range, down: float, up: float, limits: Range) -> Range:
    """Add, in squares as Newcombe does, the shifts that empty cells allow: those cells add nothing to a variance."""
    low, high = value - math.hypot(value - interval[0], down), value + math.hypot(interval[1] - value, up)
    return min(value, max(low, limits[0])), max(value, min(high, limits[1]))
