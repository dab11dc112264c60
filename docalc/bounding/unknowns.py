"""The unknowns of a linear program: the cells of clusters of responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from docalc.bounding.clusters import Clusters, cells
from docalc.bounding.responses import Conjunction, Polynomial, scope
from docalc.bounding.shares import Constraints
from docalc.numeric.table import Array


class Unknowns:
    """With a matrix for the `events`, `conditions` and `anchors` of the shares, and one for the `agreements`.

    Those are the sums that must be 0 whatever the data: between the clusters, and of the forbidden conjunctions.
    """

    def __init__(
        self, clusters: Clusters, constraints: Constraints, forbidden: Sequence[Conjunction], sizes: Sequence[int]
    ) -> None:
        self._clusters, self._sizes = clusters, sizes
        self._starts = np.cumsum([0, *(cells(each, sizes) for each in clusters.scopes)])
        self._axes = [sorted(each) for each in clusters.scopes]
        self._grids = [
            np.arange(start, end).reshape([sizes[node] for node, _ in axes])
            for axes, start, end in zip(self._axes, self._starts, self._starts[1:], strict=False)
        ]
        self._cells: dict[Conjunction, Any] = {}
        self.agreements = sparse.vstack([self._agreeing(), self._matrix([*map(self.cells, forbidden)])], format="csr")
        self.events = self._matrix([self.cells(share.event) for share in constraints.shares])
        self.conditions = self._matrix([self.cells(share.condition) for share in constraints.shares])
        self.anchors = self._matrix([*map(self.cells, constraints.anchors)])

    def cells(self, conjunction: Conjunction) -> Any:
        """The unknowns that add up to the conjunction's probability."""
        if conjunction not in self._cells:
            cluster, states = self._clusters.home[scope(conjunction)], dict(conjunction)
            index = tuple([states.get(axis, slice(None)) for axis in self._axes[cluster]])
            self._cells[conjunction] = np.ravel(self._grids[cluster][index])
        return self._cells[conjunction]

    def vector(self, polynomial: Polynomial) -> Array:
        vector = np.zeros(self._starts[-1])
        for conjunction, coefficient in polynomial.items():
            vector[self.cells(conjunction)] += float(coefficient)
        return vector

    def rows(self, polynomials: Sequence[Polynomial]) -> Any:
        """A sparse matrix with the vector of each."""
        keys = [key for each in polynomials for key in each]
        weights, ends = (
            [float(w) for each in polynomials for w in each.values()],
            np.cumsum([0, *map(len, polynomials)]),
        )
        mixing = sparse.csr_array((weights, np.arange(len(keys)), ends), shape=(len(polynomials), len(keys)))
        return mixing @ self._matrix([*map(self.cells, keys)])

    def _matrix(self, rows: Sequence[Any]) -> Any:
        """A matrix with ones in the given columns of each row."""
        columns, ends = np.concatenate([np.zeros(0, int), *rows]), np.cumsum([0, *map(len, rows)])
        return sparse.csr_array((np.ones(len(columns)), columns, ends), shape=(len(rows), self._starts[-1]))

    def _agreeing(self) -> Any:
        """The constraints that linked clusters have the same marginal on the responses that they share."""
        sides: tuple[list[Any], list[Any]] = [], []
        for *pair, shared in self._clusters.links:
            for rows, cluster in zip(sides, pair, strict=True):
                axes = [index for index, axis in enumerate(self._axes[cluster]) if axis in shared]
                grid = np.moveaxis(self._grids[cluster], axes, range(len(axes)))
                rows += list(grid.reshape(cells(shared, self._sizes), -1))
        return self._matrix(sides[0]) - self._matrix(sides[1])
