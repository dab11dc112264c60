"""A few curves in each column, and a quick screen for the pairs that lines do not describe."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy.special import chdtri

from docalc.data.correlations import Correlations
from docalc.data.dataset import Dataset
from docalc.estimation.fitted.basis import Basis, Coding
from docalc.estimation.fitted.rows import Rows
from docalc.numeric.table import Array, Mask

_ROWS, _VALUES = 30_000, 2_000_000  # of a larger table, curves are fitted to a fixed sample
_WIDEST = 200  # columns and states to screen
_SAMPLES = 500, 3_000
_KNOTS = np.array([-1.2, -0.4, 0.4, 1.2], np.float32)[:, None]
_FEWEST_ROWS, _FEATURES = 30, 200
_FLAT = 1e-6  # the variance under which a feature is only rounding
_CHANCE = 0.01  # that the screen marks any pair of a linear model with normal noise
_BLOCK_CELLS = 1 << 18
_MULTIPLIED, _CELLS = 12, 128  # the most columns to multiply, and settings of discrete ones


class Curves:
    """Features have a row each, and are scaled so that products with `shares` are covariances."""

    def __init__(self, rows: Rows, names: Sequence[str], correlations: Correlations, most: int) -> None:
        self.names, self.correlations, self.is_sample = names, correlations, len(rows.weights) > most
        if self.is_sample:  # of observations, since whole counts drawn by chance would look like dependence
            counts = np.ceil(rows.weights).clip(1, 1e18)
            drawn = np.random.default_rng(0).binomial(counts.astype(np.int64), most / counts.sum())
            rows = replace(rows, weights=rows.weights / counts * drawn).take(drawn > 0)
        self.rows, self.shares = rows, rows.weights / rows.total
        self.own, self.bends = lru_cache(_WIDEST)(self._own), lru_cache(64)(self._bends)
        self.nothing = np.zeros((0, len(self.shares)))

    @classmethod
    def of(cls, table: Dataset, names: Sequence[str], continuous: Sequence[str]) -> "Curves":
        """Columns are numbered in the order of `names`."""
        numbers = [name for name in names if name in continuous]
        found = table.rows(numbers, [name for name in names if name not in continuous])
        correlations = Correlations(found, names)
        most = _VALUES // min(max(len(correlations.matrix), 1), _WIDEST)
        return cls(Rows.of(found), names, correlations, min(most, _ROWS))

    @cached_property
    def samples(self) -> list["Curves"]:
        """The same on far fewer rows, which are enough to settle a strong dependence."""
        sizes = [size for size in _SAMPLES if 3 * size < len(self.shares)]
        return [Curves(self.rows, self.names, self.correlations, size) for size in sizes]

    def _own(self, node: int) -> Array:
        """A column's part of `correlations`, standardised."""
        column = self.rows.columns[name := self.names[node]]
        if name in self.rows.states:
            return standardised(np.equal.outer(self.correlations.states[name][1:], column), self.shares)
        scaled = (column - column[0]) / (np.ptp(column) or 1)
        return standardised(scaled[None][: self.correlations.sizes[node]], self.shares)

    def lines(self, nodes: Iterable[int]) -> Array:
        return np.vstack([self.nothing, *map(self.own, nodes)])

    def span(self, given: Sequence[int]) -> Array:
        return orthonormal(self.lines(given), self.shares)

    def beyond_lines(self, node: int, given: Sequence[int]) -> Array:
        """The standardised residuals of a linear regression."""
        return standardised(residuals(self.own(node), self.span(given), self.shares), self.shares)

    def _bends(self, node: int) -> Array:
        """The curves of one column, uncorrelated with it and with each other."""
        if self.names[node] in self.rows.states or not self.correlations.sizes[node]:
            return self.nothing
        (found,) = curves_of(self.own(node), self.shares)
        return np.asarray(found[found.any(1)], float)

    def of_conditions(self, given: Sequence[int]) -> Array:
        """The curves of some columns, their products in pairs, and the cells of the discrete ones."""
        tame = self.lines(given)[:_MULTIPLIED].clip(-4, 4)
        left, right = np.triu_indices(len(tame), 1)
        found = [*map(self.bends, given), tame[left] * tame[right]]
        discrete = [name for node in given if (name := self.names[node]) in self.rows.states]
        shape = [len(self.rows.states[name]) for name in discrete]
        if len(shape) > 1 and prod(shape) <= min(_CELLS, self.rows.total / 5):
            cells = np.ravel_multi_index([self.rows.columns[name].astype(np.intp) for name in discrete], shape)
            found.append(np.equal.outer(np.arange(prod(shape)), cells))
        return np.vstack(found)

    def flexible(self, given: Sequence[int]) -> Array:
        """Many more functions of some columns that are not constant: those of the estimators' built-in models."""
        names = {self.names[node]: node for node in given}
        columns = {
            name: self.rows.columns[name] if name in self.rows.states else self.own(node)[0]
            for name, node in names.items()
        }
        rows = replace(self.rows, columns=columns)
        basis = Basis([Coding(rows, name) for name in names], 0, min(rows.total / 5, _FEATURES))
        chunks = basis.chunks([*columns.values()], np.arange(len(self.shares)), np.arange(len(basis.widths)))
        return np.hstack([each for _, each in chunks])

    @cached_property
    def suspect(self) -> Mask:
        """For each pair, whether one's mean curves with the other, or their spreads go together unlike normal ones'.

        Other causes can drown either sign. So each column is screened as it is, and as all the others leave it.
        """
        sizes, total = np.array(self.correlations.sizes), self.rows.total
        found, width = np.zeros((len(sizes), len(sizes)), bool), int(sizes.sum())
        if total < _FEWEST_ROWS or not 2 <= width <= _WIDEST:
            return found
        lines = self.lines(range(len(sizes)))
        views: list[Any] = [lines.astype(np.float32)]  # single precision is twice as fast
        correlations = [self.correlations.matrix]
        if total > 2 * width > 4:
            precision = np.linalg.inv(correlations[0] + _FLAT * np.eye(width))
            views.append(standardised(precision @ lines, self.shares).astype(np.float32))
            correlations.append(precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())))
        level, shares = _CHANCE / (2 * len(views) * width * (width - 1)), self.shares.astype(views[0].dtype)
        marked, step = np.zeros((width, width), bool), max(_BLOCK_CELLS // len(shares), 16)
        for start, at in product(range(0, width, step), range(len(views))):
            curves = curves_of(views[at][start : start + step], shares) * shares
            for view in views[at:]:
                explained = np.square(curves.reshape(-1, len(shares)) @ view.T).reshape(len(curves), -1, width).sum(1)
                marked[start : start + step] |= total * explained > chdtri(curves.shape[1], level)
        for view, r in zip(views, (each.clip(-1, 1) for each in correlations), strict=True):
            spreads = standardised(abs(view), shares)
            normal = (np.sqrt(1 - r * r) + r * np.arcsin(r) - 1) / (np.pi / 2 - 1)
            marked |= total * np.square((spreads * shares) @ spreads.T - normal) > chdtri(1, level)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        found[tuple(owners[ends] for ends in (marked | marked.T).nonzero())] = True
        np.fill_diagonal(found, False)
        return found


def standardised(features: Array, shares: Array) -> Array:
    centred = features - (features @ shares)[..., None]
    spread = np.sqrt(np.square(centred) @ shares)[..., None]
    return np.asarray(centred / np.where(spread > _FLAT, spread, np.inf))


def residuals(features: Array, basis: Array, shares: Array) -> Array:
    """What an orthonormal basis leaves of some features."""
    return np.asarray(features - (features * shares) @ basis.T @ basis)


def orthonormal(features: Array, shares: Array) -> Array:
    """Uncorrelated features of variance 1 with the same span, for one set or a stack. Redundant ones become 0."""
    centred = features - (features @ shares)[..., None]
    variances, axes = np.linalg.eigh((centred * shares) @ centred.mT)
    axes /= np.sqrt(np.where(variances > _FLAT, variances, np.inf))[..., None, :]
    return np.asarray(axes.mT @ centred)


def curves_of(lines: Array, shares: Array) -> Array:
    """For each standardised column, a square and four smooth steps, less what its line explains of them."""
    lines = lines[:, None]
    found = np.concatenate([lines * lines.clip(-4, 4), np.tanh(3 * (lines.astype(np.float32) - _KNOTS))], 1)
    found -= found @ (lines * shares).mT * lines
    return orthonormal(found, shares)
