"""From influence values to a variance, under counts, sampling weights and clusters.

Influence values are such that an estimate's error is about their weighted mean. The last axis runs over the rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from docalc.data.dataset import Columns, Dataset
from docalc.data.weights import require_weight_type
from docalc.errors import DocalcError
from docalc.numeric.table import Array, Codes


@dataclass(frozen=True, eq=False)
class Design:
    """How the rows were sampled. The independent units are the clusters, or else the observations.

    Args:
        weights: One for each row.
        sampling: Whether a row is one observation whatever its weight. Otherwise the weights are counts.
        clusters: Each row's cluster, numbered from 0 without gaps.
    """

    weights: Array
    sampling: bool = False
    clusters: Codes | None = None

    @classmethod
    def of(cls, table: Dataset, rows: Columns) -> "Design":
        """That of some of the table's `rows`. Weights whose type is in doubt are refused."""
        require_weight_type(table)
        design = cls(rows.weights, table.sampling, rows.clusters)
        if not design.simple and design.units < 2:
            kind = "row" if rows.clusters is None else f"value of {table.data.cluster}"
            way_out = (
                "Use more rows." if rows.clusters is None else "Leave out cluster= (--cluster) to speak of it alone."
            )
            raise DocalcError(f"There is one {kind} in {table.source.title}, and an interval needs two. {way_out}")
        return design

    @property
    def simple(self) -> bool:
        """Whether the weights count independent observations."""
        return not self.sampling and self.clusters is None

    @cached_property
    def units(self) -> float:
        """How many independent units there are."""
        if self.clusters is not None:
            return float(self.clusters.max()) + 1
        return float(len(self.weights) if self.sampling else self.weights.sum())

    @property
    def effective_size(self) -> float:
        """Kish's. With clusters it is the worst case, in which a cluster tells no more than one row."""
        totals = self.weights if self.clusters is None else np.bincount(self.clusters, self.weights)
        return self.units if self.simple else float(totals.sum() ** 2 / (totals @ totals))

    def halved(self, random: np.random.Generator) -> Array:
        """The weights of a random half of the units."""
        if self.simple:
            whole = np.minimum(self.weights, 2**53).astype(np.int64)
            return np.asarray(random.binomial(whole, 0.5) + (self.weights - whole) / 2)
        chosen = random.permutation(int(self.units)) % 2
        return np.asarray(self.weights * (chosen if self.clusters is None else chosen[self.clusters]))

    @cached_property
    def _factors(self) -> Array:
        weights = np.sqrt(self.weights) if self.simple else self.weights * np.sqrt(self.units / (self.units - 1))
        return np.asarray(weights / self.weights.sum())

    def deviations(self, influence: Array) -> Array:
        """A number for each cluster, or else for each row, whose square is its part of the variance."""
        parts = influence * self._factors
        if (clusters := self.clusters) is not None:
            parts = np.apply_along_axis(lambda row: np.bincount(clusters, row), -1, parts)
        return np.asarray(parts)

    def variance(self, influence: Array) -> float:
        """The sandwich variance of one estimate."""
        return float(np.vdot(deviations := self.deviations(influence), deviations))

    def covariance(self, influence: Array) -> Array:
        """That of several estimates, from a row of influence values for each."""
        deviations = self.deviations(influence)
        return deviations @ deviations.T

    def degrees_of_freedom(self, influence: Array) -> float:
        """Satterthwaite's, for Student's quantile: a variance that rests on a few units is itself unsure."""
        deviations = self.deviations(influence)
        most = np.inf if self.simple else self.units - 1
        if not deviations.any():
            return most
        squares = np.square(deviations / abs(deviations).max())
        repeats = np.maximum(self.weights, 1) if self.simple else 1
        unsure = np.sum(squares**2 / repeats) / squares.sum() ** 2 - 1 / self.units
        return min(most, float(2 / max(unsure, 1e-12)))

    def resampled(self, random: np.random.Generator) -> Array:
        """Weights for one draw of Rubin's Bayesian bootstrap, which takes fractional counts and empties no cell."""
        if self.simple:
            return random.standard_gamma(self.weights)
        factors = random.standard_exponential(int(self.units))
        return self.weights * (factors if self.clusters is None else factors[self.clusters])
