"""Partial covariances, from a covariance matrix. `owners` names the variable that each of its columns stands for."""

from collections.abc import Collection, Sequence

import numpy as np

from docalc.kernel.terms import Covariance
from docalc.numeric.table import Array

COLLINEAR = 1e-12  # the share of a variance under which what a regression leaves is only rounding


def residuals(matrix: Array, owners: Sequence[str], given: Collection[str]) -> Array:
    """Column i holds the weights of all the columns in what regression on `given` leaves of column i."""
    places = [place for place, name in enumerate(owners) if name in given and matrix[place, place] > 0]
    spread = np.sqrt(matrix.diagonal()[places])[:, None]
    inverse = np.linalg.pinv(matrix[np.ix_(places, places)] / spread / spread.T, COLLINEAR, hermitian=True)
    found = np.eye(len(matrix))
    found[places] -= inverse @ (matrix[places] / spread) / spread
    found[:, (found * (matrix @ found)).sum(0) <= COLLINEAR * matrix.diagonal()] = 0
    return found


def partial_covariance(covariance: Covariance, matrix: Array, owners: Sequence[str]) -> float:
    left, right = residuals(matrix, owners, covariance.given).T[[*map(owners.index, covariance.names[:2])]]
    return float(left @ matrix @ right)
