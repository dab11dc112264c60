"""Confidence sets that keep their level however weak the instruments are.

The moments a - t b have the mean 0 at the true t. A set holds each t that a test of this does not reject. With one
moment the test is Anderson and Rubin's, which is also Fieller's for a ratio. With more it is the conditional likelihood
ratio test (Moreira, 2003) in its form for any covariance (Kleibergen, 2005), which loses no power to spare instruments.
"""

import math
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import chdtrc

from docalc.estimation.intervals import Range
from docalc.numeric.table import Array

# t runs over the whole line as the tangent of an angle. The two ends are one point, at infinity.
_ANGLES = np.linspace(-math.pi / 2, math.pi / 2, 401)
_QUADRATURE = (np.arange(100) + 0.5) * math.pi / 200


class MomentTest:
    """`covariance` is that of a and then b. In t, the estimate is near 0 and its standard error is near 1."""

    def __init__(self, a: Array, b: Array, covariance: Array) -> None:
        self._count = len(a)
        self._moments, self._covariance = np.array([a, b]), covariance.reshape(2, len(a), 2, len(a))

    def accepted(self, level: float) -> list[Range]:
        """The pieces of the set, from left to right."""

        def margin(angle: float) -> float:
            return float(self._p(np.array([angle]))[0]) - (1 - level)

        angles = np.sort([*_ANGLES, self._best])
        inside = self._p(angles) > 1 - level
        ends = [math.tan(brentq(margin, *angles[at : at + 2])) for at in np.flatnonzero(np.diff(inside))]
        ends = [*[-math.inf] * bool(inside[0]), *ends, *[math.inf] * bool(inside[-1])]
        return list(zip(ends[::2], ends[1::2], strict=True))

    def least(self) -> float:
        """Anderson and Rubin's statistic at the t that fits best: Hansen's J, for the continuously updated estimate."""
        return float(self._statistics(np.array([self._best]))[0][0])

    @cached_property
    def _best(self) -> float:
        if self._count == 1:
            return math.atan(self._moments[0, 0] / self._moments[1, 0])
        near, step = _ANGLES[self._statistics(_ANGLES)[0].argmin()], _ANGLES[1] - _ANGLES[0]
        found = minimize_scalar(
            lambda angle: self._statistics(np.array([angle]))[0][0], bounds=(near - step, near + step)
        )
        return math.atan(math.tan(found.x))

    def _statistics(self, angles: Array) -> tuple[Array, Array, Array]:
        """Anderson and Rubin's statistic, its part that speaks of t, and the strength of the instruments."""
        turn = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(0, 2, 1)
        tested, other = (turn @ self._moments)[..., None]
        (own, cross), (_, rest) = np.einsum("pna,qnb,aibj->pqnij", turn, turn, self._covariance, optimize=True)
        inverse = np.linalg.pinv(own, hermitian=True)
        slopes = cross.mT @ inverse
        apart = other - slopes @ tested  # what the tested moments leave of the others
        whole, mixed, square = (a.mT @ inverse @ b for a, b in [(tested, tested), (tested, apart), (apart, apart)])
        strength = apart.mT @ np.linalg.pinv(rest - slopes @ cross, hermitian=True) @ apart
        return whole.ravel(), (mixed**2 / np.maximum(square, 1e-300)).ravel(), abs(strength).ravel()

    def _p(self, angles: Array) -> Array:
        whole, score, strength = self._statistics(angles)
        if self._count == 1:
            return np.asarray(chdtrc(1, abs(whole)))
        ratio = np.maximum((whole - strength + np.sqrt((whole - strength) ** 2 + 4 * score * strength)) / 2, 1e-100)
        # The tail given the strength is a mean of chi-square tails (Andrews, Moreira and Stock, 2007).
        points = (strength + ratio) / (1 + strength / ratio * np.sin(_QUADRATURE[:, None]) ** 2)
        return np.asarray(np.average(chdtrc(self._count, points), 0, np.cos(_QUADRATURE) ** (self._count - 2)))
