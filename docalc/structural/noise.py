"""The continuous distributions of noise, each in its standard form."""

from collections.abc import Callable
from fractions import Fraction
from math import erfc, exp, expm1, inf, log, pi
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from docalc.numeric.conditioning import log_density


class Noise(NamedTuple):
    mean: Fraction
    variance: Fraction | float
    draw: Callable[[Generator, int], Any]
    log_density: Callable[[Any], Any]
    cdf: Callable[[Any], Any]
    survival: Callable[[Any], Any]  # 1 - cdf, with its digits kept in the upper tail

    def between(self, low: Any, high: Any) -> Any:
        """The chance of an interval, from the tail that it lies in. An end may be infinite."""
        if low > self.mean:
            return self.survival(low) - (self.survival(high) if high < inf else 0)
        return (self.cdf(high) if high < inf else 1) - (self.cdf(low) if low > -inf else 0)


def _symmetric(variance: Fraction | float, draw: Any, log_density: Any, cdf: Callable[[Any], Any]) -> Noise:
    return Noise(Fraction(0), variance, draw, log_density, cdf, lambda x: cdf(-x))


NOISES = {
    "Normal": _symmetric(Fraction(1), Generator.standard_normal, log_density, lambda x: erfc(-x / 2**0.5) / 2),
    "Uniform": Noise(
        Fraction(1, 2),
        Fraction(1, 12),
        Generator.random,
        lambda x: np.where((x >= 0) & (x <= 1), 0.0, -np.inf),
        lambda x: min(max(x, Fraction(0)), Fraction(1)),
        lambda x: min(max(1 - x, Fraction(0)), Fraction(1)),
    ),
    "Exponential": Noise(
        Fraction(1),
        Fraction(1),
        Generator.standard_exponential,
        lambda x: np.where(x >= 0, -x, -np.inf),
        lambda x: -expm1(-max(x, 0)),
        lambda x: exp(-max(x, 0)),
    ),
    "Logistic": _symmetric(
        pi**2 / 3,
        lambda rng, size: rng.logistic(size=size),
        lambda x: -np.logaddexp(0, x) - np.logaddexp(0, -x),
        lambda x: exp(min(x, 0)) / (1 + exp(-abs(x))),
    ),
    "Laplace": _symmetric(
        Fraction(2),
        lambda rng, size: rng.laplace(size=size),
        lambda x: -abs(x) - log(2),
        lambda x: exp(x) / 2 if x < 0 else 1 - exp(-x) / 2,
    ),
}
