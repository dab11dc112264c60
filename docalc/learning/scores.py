"""Decomposable scores. Each is a difference of two terms over sets: a family's, less that of its parents."""

from math import log, prod
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from docalc.data.correlations import Correlations
from docalc.graph.pdag import Pdag
from docalc.kernel.bits import Nodes, members
from docalc.learning.statistics import Counts
from docalc.numeric.table import Array

RIDGE = 1e-9  # keeps the score finite where one column is a linear function of others
_MOST_CELLS = 1e100


class Score:
    """Higher is better. Terms are remembered, since searches come back to the same sets."""

    def __init__(self, sizes: list[int], total: float) -> None:
        self.sizes, self.total = sizes, total
        self.tolerance = 1e-9 * total  # gains closer than this are ties
        self.edge_penalty = 0.0  # what each edge costs on top of its terms
        # Under K2 the term of a node's parents depends on how many states the node has, so it comes in variants.
        self.variants = [0] * len(sizes)
        self._terms: dict[tuple[Nodes, int], float] = {}
        self._grown: dict[tuple[Nodes, int], Array] = {}

    def local(self, node: int, parents: Nodes) -> float:
        fit = self._term(parents | 1 << node, 0) - self._term(parents, self.variants[node])
        return fit - self.edge_penalty * parents.bit_count()

    def with_each(self, node: int, parents: Nodes) -> Array:
        """The local score with each other node as one more parent. The entries of the family itself mean nothing."""
        keys = (parents | 1 << node, 0), (parents, self.variants[node])
        for key in keys:
            if key not in self._grown:
                self._grown[key] = self.grown_terms(*key)
        return self._grown[keys[0]] - self._grown[keys[1]] - self.edge_penalty * (parents.bit_count() + 1)

    def of(self, dag: Pdag) -> float:
        return sum(self.local(node, parents) for node, parents in enumerate(dag.parents))

    def term(self, nodes: Nodes, variant: int) -> float:
        raise NotImplementedError

    def grown_terms(self, nodes: Nodes, variant: int) -> Array:
        """The term of the set with each node added."""
        return np.array([self.term(nodes | 1 << node, variant) for node in range(len(self.sizes))])

    def penalties(self) -> Array | None:
        """For every set, what its term loses for its parameters, where the rest is a likelihood."""
        return None

    def _term(self, nodes: Nodes, variant: int) -> float:
        if (nodes, variant) not in self._terms:
            known = (self._grown[key][n] for n in members(nodes) if (key := (nodes ^ 1 << n, variant)) in self._grown)
            found = next(known, None)
            self._terms[nodes, variant] = self.term(nodes, variant) if found is None else float(found)
        return self._terms[nodes, variant]


class DiscreteScore(Score):
    """BIC, BDeu with `prior` as its equivalent sample size, or K2."""

    def __init__(self, counts: Counts, kind: str, prior: float, penalty: float = 1) -> None:
        super().__init__(counts.sizes, counts.total)
        self._counts, self._kind, self._prior = counts, kind, prior
        self._parameter_cost = penalty * log(counts.total) / 2 if kind == "bic" else 0.0
        if kind == "k2":
            self.variants = [size - 1 for size in self.sizes]

    def term(self, nodes: Nodes, variant: int) -> float:
        counts, cells = self._counts.counts(nodes), self._cells(nodes)
        repeats: Any = 1
        if self._counts.whole and len(counts) > 200 and self.total < 100 * len(counts):  # many cells, with few values
            tally = np.bincount(counts.astype(np.intp))
            values = tally.nonzero()[0]
            counts, repeats = values.astype(float), tally[values]
        return float((self._cell_terms(counts, cells, variant) * repeats).sum()) - self._parameter_cost * cells

    def grown_terms(self, nodes: Nodes, variant: int) -> Array:
        if (counts := self._counts.against_each(nodes)) is None:
            return super().grown_terms(nodes, variant)
        cells = self._cells(nodes) * np.array(self.sizes)
        shares = self._cell_terms(counts, np.repeat(cells, self.sizes), variant).sum(0)
        return np.add.reduceat(shares, self._counts.starts) - self._parameter_cost * cells  # type: ignore[no-any-return]

    def penalties(self) -> Array | None:
        cells = np.ones(1)
        for size in self.sizes:
            cells = np.concatenate([cells, cells * size])
        return self._parameter_cost * cells if self._parameter_cost else None

    def _cells(self, nodes: Nodes) -> float:
        return float(min(prod([self.sizes[node] for node in members(nodes)]), _MOST_CELLS))

    def _cell_terms(self, counts: Array, cells: Any, variant: int) -> Any:
        """What each cell adds to the term, which is 0 for an empty one."""
        if self._kind == "bic":
            return xlogy(counts, counts)
        prior = self._prior / cells if self._kind == "bdeu" else variant + 1
        return gammaln(counts + prior) - gammaln(prior)


class GaussianScore(Score):
    """The BIC of linear regressions, up to a constant. On indicators it is the degenerate Gaussian score."""

    def __init__(self, correlations: Correlations, penalty: float = 1) -> None:
        super().__init__(correlations.sizes, correlations.total)
        self._data, self._parameter_cost = correlations, penalty * log(self.total) / 2
        self._matrix = correlations.matrix + RIDGE * np.eye(len(correlations.matrix))

    def term(self, nodes: Nodes, variant: int) -> float:
        places = self._data.places_of(nodes)
        volume = np.linalg.slogdet(self._matrix.take(places, 0).take(places, 1))[1]
        return float(-self.total / 2 * volume - self._penalty(len(places)))

    def grown_terms(self, nodes: Nodes, variant: int) -> Array:
        places, sizes = self._data.places_of(nodes), np.array(self.sizes)
        rows = self._matrix[places]
        root = np.linalg.cholesky(rows[:, places])
        explained, volumes = np.linalg.solve(root, rows), np.zeros(len(sizes))
        for size in set(self.sizes) - {0}:
            blocks = self._data.starts[:-1][sizes == size, None] + np.arange(size)
            part = explained[:, blocks]
            left = self._matrix[blocks[:, :, None], blocks[:, None]] - np.einsum("pbi,pbj->bij", part, part)
            volumes[sizes == size] = np.linalg.slogdet(left)[1]
        volumes[members(nodes)] = 0
        volumes += 2 * np.log(root.diagonal()).sum()
        return -self.total / 2 * volumes - self._penalty(len(places) + sizes)  # type: ignore[no-any-return]

    def penalties(self) -> Array:
        widths = np.zeros(1)
        for size in self.sizes:
            widths = np.concatenate([widths, widths + size])
        return self._penalty(widths)  # type: ignore[no-any-return]

    def _penalty(self, width: Any) -> Any:
        return self._parameter_cost * width * (width + 3) / 2
