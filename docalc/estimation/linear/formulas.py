"""A formula in covariances and means at a sample's moments: its value, its gradient, and what it divides by."""

from collections import Counter
from functools import reduce
from operator import or_

import numpy as np

from docalc.errors import DocalcError, listing
from docalc.estimation.linear.moments import ONES, Moments, Products, mean_column
from docalc.kernel.terms import Additive, Covariance, Determinant, Expectation, Expr, Number, Product, Ratio
from docalc.numeric.table import Array
from docalc.syntax.printer import printed

_EXTREME = 1e140  # past which a value's variance would not fit in a float
_ROUNDING = 1e-12  # a result under this share of what went into it is 0


class Linearised:
    """Gradients are with respect to the formula's distinct covariances and means, its `leaves`."""

    def __init__(self, formula: Expr, moments: Moments) -> None:
        self.formula, self._moments, self._parts = formula, moments, list(formula.parts())
        self.leaves = list(dict.fromkeys(part for part in self._parts if isinstance(part, Covariance | Expectation)))
        self._left, self._right = np.reshape([*map(self._sides, self.leaves)], (-1, 2, len(moments.owners))).transpose(
            1, 2, 0
        )
        self._values: dict[Expr, float] = {}
        self._gradients: dict[Expr, Array] = {}
        for leaf, left, right, unit in zip(
            self.leaves, self._left.T, self._right.T, np.eye(len(self.leaves)), strict=True
        ):
            self._values[leaf], self._gradients[leaf] = self._leaf_value(leaf, left, right), unit
        with np.errstate(all="ignore"):
            for part in self._parts:
                if part not in self._values:
                    self._values[part], self._gradients[part] = self._operation(part)
        if not (np.isfinite(self.gradient()).all() and 1 / _EXTREME < abs(self.value() or 1) < _EXTREME):
            raise DocalcError("A part of the formula is too large or too small for floating point. Use other units.")

    def value(self, part: Expr | None = None) -> float:
        return self._values[part or self.formula]

    def gradient(self, part: Expr | None = None) -> Array:
        return self._gradients[part or self.formula]

    def products(self, *gradients: Array) -> Products:
        """The statistics that move as functions with these gradients do."""
        return Products(self._left, self._right, np.array(gradients))

    def divisors(self) -> list[Expr]:
        """The factors of the denominator when the formula is written as one fraction. A sum stands for its numerator.

        Variances are left out, since chance cannot bring them near 0.
        """
        above: dict[Expr, Counter[Expr]] = {}
        below: dict[Expr, Counter[Expr]] = {}
        for part in self._parts:
            tops, bottoms = ([side[child] for child in part.children] for side in (above, below))
            if isinstance(part, Ratio):
                tops[1], bottoms[1] = bottoms[1], tops[1]
            if isinstance(part, Product | Ratio):
                top, bottom = sum(tops, Counter()), sum(bottoms, Counter())
                above[part], below[part] = top - bottom, bottom - top
            else:
                is_variance = isinstance(part, Covariance) and part.left == part.right
                above[part] = Counter([part] if self.gradient(part).any() and not is_variance else [])
                below[part] = reduce(or_, bottoms, Counter())
        return list(below[self.formula])

    def _sides(self, leaf: Covariance | Expectation) -> list[Array]:
        if isinstance(leaf, Covariance):
            return [self._moments.residuals([name], leaf.given)[:, 0] for name in (leaf.left, leaf.right)]
        return [self._moments.residuals([name])[:, 0] for name in (mean_column(leaf), ONES)]

    def _leaf_value(self, leaf: Covariance | Expectation, left: Array, right: Array) -> float:
        moments = self._moments
        if isinstance(leaf, Expectation):
            if moments.means is None:
                raise DocalcError(
                    f"The formula needs {printed(leaf)}. Give the matrix its means, or ask for a difference."
                )
            return float(moments.means @ left[:-1])
        value, *variances = (a @ moments.matrix @ b for a, b in [(left, right), (left, left), (right, right)])
        return float(value) if abs(value) > _ROUNDING * np.prod(np.sqrt(np.abs(variances))) else 0.0

    def _operation(self, part: Expr) -> tuple[float, Array]:
        values, gradients = [*map(self.value, part.children)], [*map(self.gradient, part.children)]
        if isinstance(part, Number):
            return float(part.value), np.zeros(len(self.leaves))
        if isinstance(part, Additive):
            total = values[0] + part.sign * values[1]
            return total * (abs(total) > _ROUNDING * abs(values[0])), gradients[0] + part.sign * gradients[1]
        if isinstance(part, Ratio):
            if not values[1]:
                raise DocalcError(self._why_zero(part.children[1]))
            return values[0] / values[1], (gradients[0] - values[0] / values[1] * gradients[1]) / values[1]
        if isinstance(part, Determinant):
            matrix = np.array(part.rows(values))
            return float(np.linalg.det(matrix)), _cofactors(matrix).ravel() @ np.array(gradients)
        if not isinstance(part, Product):
            raise _mixed(part)
        value, gradient = 1.0, np.zeros(len(self.leaves))
        for factor, slope in zip(values, gradients, strict=True):
            value, gradient = value * factor, gradient * factor + value * slope
        return value, gradient

    def _why_zero(self, divisor: Expr) -> str:
        words = f"The formula divides by {printed(divisor) if divisor.size < 60 else 'a part'}, which is 0 in the data."
        for leaf in divisor.covariances():
            for name in (name for name in leaf.names[:2] if not self._moments.residuals([name], leaf.given).any()):
                return f"{words} {name} does not vary" + f" given {listing(leaf.given)}" * bool(leaf.given) + "."
        return words


def _cofactors(matrix: Array) -> Array:
    """The gradient of the determinant."""
    if determinant := np.linalg.det(matrix):
        return np.asarray(determinant * np.linalg.inv(matrix).T)
    minors = [[np.delete(np.delete(matrix, i, 0), j, 1) for j in range(len(matrix))] for i in range(len(matrix))]
    return np.asarray(np.linalg.det(minors) * (-1.0) ** np.indices(matrix.shape).sum(0))


def _mixed(part: Expr) -> DocalcError:
    return DocalcError(f"A formula in covariances may hold numbers and means, but not {printed(part)}.")
