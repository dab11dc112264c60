"""Regressions with instruments, as formulas spell them.

One instrument gives Cov(Z, Y | W) / Cov(Z, X | W). Several give two-stage least squares, which is
[Cov(X, Y | W) - Cov(X, Y | W, Z)] / [Var(X | W) - Var(X | W, Z)].
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import listing
from docalc.estimation.instruments import FirstStage
from docalc.estimation.linear.moments import Moments, Products
from docalc.kernel.terms import Covariance, Difference, Expr, Ratio
from docalc.numeric.covariances import COLLINEAR
from docalc.numeric.table import Array

INSTRUMENT_COLUMNS = 100


class Instrumented(NamedTuple):
    """In a plain regression the treatment is its own instrument."""

    outcome: str
    treatment: str
    instruments: Sequence[str]
    covariates: Sequence[str]

    def ratio_formula(self) -> Expr:
        y, x, (z,), given = self
        return Ratio(Covariance(z, y, given), Covariance(z, x, given))

    def two_stage_formula(self) -> Expr:
        y, x, instruments, given = self
        return Ratio(*(Difference(Covariance(x, v, given), Covariance(x, v, [*given, *instruments])) for v in (y, x)))

    def directions(self, moments: Moments) -> Array:
        """Uncorrelated combinations with a variance of 1, which span what the covariates leave of the instruments."""
        columns = moments.residuals(self.instruments, self.covariates)
        columns = columns[:, columns.any(0)]
        limits.require(columns.shape[1], INSTRUMENT_COLUMNS, "instruments and their states", "Merge or drop some.")
        columns = columns / np.sqrt((columns * (moments.matrix @ columns)).sum(0))
        variances, axes = np.linalg.eigh(columns.T @ moments.matrix @ columns)
        return np.asarray(columns @ (axes[:, variances > COLLINEAR] / np.sqrt(variances[variances > COLLINEAR])))

    def first_stage(self, moments: Moments) -> FirstStage:
        directions, given = self.directions(moments), [*self.covariates, *self.instruments]
        treatment, error = (moments.residuals([self.treatment], each) for each in (self.covariates, given))
        slopes, count = (directions.T @ moments.matrix @ treatment).ravel(), directions.shape[1]
        products = Products(directions, error.repeat(count, 1), np.eye(count))
        covariance = moments.spread(products, 1 + len(moments.places(given))).covariance
        f = slopes @ np.linalg.pinv(covariance, hermitian=True) @ slopes / count if error.any() else np.inf
        share = slopes @ slopes / (treatment.T @ moments.matrix @ treatment).item()
        return FirstStage(f"{self.treatment} on {listing(self.instruments)}", float(f), float(share))


def instrumented(part: Expr) -> Instrumented | None:
    """The regression that this part of a formula spells, if it spells one."""
    if not isinstance(part, Ratio) or len(leaves := [each for each in part.children if not each.children]) == 1:
        return None
    top, bottom, *_ = leaves or [each.children[0] for each in part.children]
    if not (isinstance(top, Covariance) and isinstance(bottom, Covariance) and {*top.given} == {*bottom.given}):
        return None
    for (z, y), (same, x) in ((a, b) for a in _both_ways(top) for b in _both_ways(bottom)):
        if z == same and leaves:
            return Instrumented(y, x, [z], top.given)
        if z == same == x and isinstance(wider := part.children[1].children[-1], Covariance):
            found = Instrumented(y, x, [name for name in wider.given if name not in top.given], top.given)
            return found if found.two_stage_formula() == part and {x, y}.isdisjoint(wider.given) else None
    return None


def only_regression(formula: Expr) -> tuple[Expr, Instrumented] | None:
    """The one regression of a formula that is a multiple of it, plus a constant."""
    part = formula
    while not (found := instrumented(part)):
        varying = [child for child in part.children if child.needs()]
        if len(varying) != 1 or (isinstance(part, Ratio) and varying[0] is not part.children[0]):
            return None
        (part,) = varying
    return part, found


def _both_ways(covariance: Covariance) -> list[tuple[str, str]]:
    return [(covariance.left, covariance.right), (covariance.right, covariance.left)]
