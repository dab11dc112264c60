"""The generalised covariance measure (Shah and Peters, 2020): do the residuals of flexible regressions go together?"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from docalc.estimation.graph_tests.curves import Curves, curves_of, orthonormal, residuals, standardised
from docalc.estimation.graph_tests.steps import steps
from docalc.numeric.independence import SILENT, Independence, residual_covariance, whitening
from docalc.numeric.table import Array

_NEIGHBOURS, _DIMENSIONS = 10, 4
_PRODUCTS = 100  # the most in one test of curves
_ORDINARY = 1.5  # how much more than the mean a neighbourhood's variance may be, before its row loses weight


class CovarianceMeasure:
    """Tests of x ⊥ y | given. Unless it is `close`, the regressions are quick ones, which miss steps."""

    def __init__(self, curves: Curves, x: int, y: int, given: Sequence[int], close: bool) -> None:
        given = [node for node in given if curves.correlations.sizes[node]]  # a constant is no condition
        self._curves, self._ends, self._given, self._close = curves, (x, y), given, close
        rows, self._shares = curves.rows, curves.shares
        features = [curves.lines(given), curves.of_conditions(given)]
        if close and given:
            features.append(curves.flexible(given))
            features.append(steps(curves.lines(given), curves.lines((x, y)), self._shares, rows.total))
        self._basis = orthonormal(np.vstack(features), self._shares)
        self._free = rows.total - 1 - int(self._basis.any(1).sum())
        self._left = [self._residuals(curves.beyond_lines(end, given)) for end in (x, y)]

    @property
    def determined(self) -> bool:
        """Whether the conditions leave nothing of an end, and not just for want of rows."""
        return self._free > self._curves.rows.total / 2 and not all(map(len, self._left))

    def of_lines(self) -> Independence:
        """The statistic is the largest correlation of the residuals."""
        return self._test(self._left[0], self._left[1], whole=self._curves.is_sample)

    def of_curves(self) -> Independence:
        """Whether one's mean curves with the other, the slope varies with a condition, or the spreads go together."""
        x, y = self._left
        if not (len(x) and len(y)):
            return SILENT
        bent = [self._residuals(self._curves.bends(end)) for end in self._ends]
        spreads = [self._residuals(abs(each)) for each in self._left]
        tame = [self._curves.own(node).clip(-4, 4) for node in self._given]
        slopes = self._residuals(np.vstack([x[:0], *(each * line for each in tame for line in x)])[:_PRODUCTS])
        kinds = [(bent[0], y), (bent[1], x), (slopes, y), (spreads[0], spreads[1])]
        if self._given:  # the curve may be in what the conditions leave of an end
            ends = [(a, b) for a, b in ((x, y), (y, x)) if len(a) == 1]
            kinds += [(self._residuals(curves_of(a, self._shares)[0]), b) for a, b in ends]
        tests = [self._test(a, b) for a, b in kinds if len(a) * len(b) <= _PRODUCTS]
        if not (tests := [test for test in tests if test.df]):
            return SILENT
        best = min(tests, key=lambda test: test.p)
        return best._replace(p=min(1.0, best.p * len(tests)))

    def _residuals(self, features: Array) -> Array:
        left = orthonormal(residuals(features, self._basis, self._shares), self._shares)
        return np.asarray(left[left.any(1)])

    def _test(self, a: Array, b: Array, whole: bool = False) -> Independence:
        """A score test that products have mean 0. Their variance is their own, so conditions may act on spreads."""
        if not len(a) * len(b) or self._free <= len(a) + len(b):
            return SILENT
        largest = np.linalg.norm((a * self._shares) @ b.T, 2)
        if self._local is not None:
            a = self._residuals((self._local @ a.T).T)
        products = _products(a, b)
        mean, variance = products @ self._shares, (products * self._shares) @ products.T
        if whole:
            mean, variance = self._with_all_rows(products, mean, variance)
        scores = mean @ whitening(variance)
        if not len(scores):
            return SILENT
        return Independence(float(largest), len(scores), float(chdtrc(len(scores), self._free * scores @ scores)))

    def _with_all_rows(self, products: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The products of linear residuals are control variates: the whole table gives their mean."""
        curves, data, shares = self._curves, self._curves.correlations, self._shares
        a, b = (curves.beyond_lines(end, self._given) for end in self._ends)
        ends = [place for end in self._ends for place in data.places[end]]
        rest, _ = residual_covariance(data.matrix, ends, [place for node in self._given for place in data.places[node]])
        spread = np.sqrt(rest.diagonal().clip(1e-12))
        known, controls = (rest / np.outer(spread, spread))[: len(a), len(a) :].ravel(), _products(a, b)
        axes = whitening((controls * shares) @ controls.T)
        slopes = (products * shares) @ controls.T @ axes
        mean = mean - slopes @ ((controls @ shares - known) @ axes)
        return mean, variance - (1 - curves.rows.total / data.total) * slopes @ slopes.T

    @cached_property
    def _local(self) -> Any:
        """The matrix that measures each row from its nearest neighbours, and discounts it where they fit badly.

        No fixed basis follows a sharp step. What it leaves is shared by rows with nearly the same conditions.
        """
        curves, size = self._curves, len(self._shares)
        measured = any(curves.names[node] not in curves.rows.states for node in self._given)
        # A row that stands for many would lend them all the same noise.
        if not (self._close and measured and size > 3 * _NEIGHBOURS and curves.rows.total < 1.5 * size):
            return None
        from scipy.sparse import csr_array, diags_array, eye_array
        from scipy.spatial import KDTree

        points = curves.lines(self._given)
        if len(points) > _DIMENSIONS:  # among many conditions no rows are near, but those with the same fit will do
            ends = np.vstack([curves.own(end)[:2] for end in self._ends])
            points = standardised((ends * self._shares) @ self._basis.T @ self._basis, self._shares)
        points = points.T + np.random.default_rng(0).normal(0, 1e-9, points.T.shape)  # which breaks ties
        nearest = KDTree(points).query(points, _NEIGHBOURS + 1, eps=0.5)[1][:, 1:].ravel()
        starts = np.arange(size + 1) * _NEIGHBOURS
        mean = csr_array((np.full(len(nearest), 1 / _NEIGHBOURS), nearest, starts), (size, size))
        excess = [np.maximum(mean @ np.square(left).mean(0) / _ORDINARY, 1) for left in self._left]
        contrast = eye_array(size) - mean
        return contrast.T @ diags_array(np.prod(excess, 0) ** -2.0) @ contrast


def _products(a: Array, b: Array) -> Array:
    return np.asarray(a[:, None] * b).reshape(-1, a.shape[1])
