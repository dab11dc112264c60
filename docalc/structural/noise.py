"""The continuous distributions of noise, each in its standard form."""

from collections.abc import Callable
from fractions import Fraction
from math import erfc, exp, log, pi, tanh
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


NOISES = {
    "Normal": Noise(Fraction(0), Fraction(1), Generator.standard_normal, log_density, lambda x: erfc(-x / 2**0.5) / 2),
    "Uniform": Noise(
        Fraction(1, 2),
        Fraction(1, 12),
        Generator.random,
        lambda x: np.where((x >= 0) & (x <= 1), 0.0, -np.inf),
        lambda x: min(max(x, Fraction(0)), Fraction(1)),
    ),
    "Exponential": Noise(
        Fraction(1),
        Fraction(1),
        Generator.standard_exponential,
        lambda x: np.where(x >= 0, -x, -np.inf),
        lambda x: 1 - exp(-max(x, 0)),
    ),
    "Logistic": Noise(
        Fraction(0),
        pi**2 / 3,
        lambda rng, size: rng.logistic(size=size),
        lambda x: -np.logaddexp(0, x) - np.logaddexp(0, -x),
        lambda x: (1 + tanh(x / 2)) / 2,
    ),
    "Laplace": Noise(
        Fraction(0),
        Fraction(2),
        lambda rng, size: rng.laplace(size=size),
        lambda x: -abs(x) - log(2),
        lambda x: exp(x) / 2 if x < 0 else 1 - exp(-x) / 2,
    ),
}
