"""Tests of what a linear model implies: partial correlations that are 0, and tetrads that vanish."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from docalc.criteria.independences import Independence
from docalc.criteria.tetrads import Tetrad
from docalc.estimation.linear.moments import Moments
from docalc.numeric import independence
from docalc.numeric.covariances import COLLINEAR


def on_partial_correlation(moments: Moments, statement: Independence) -> independence.Outcome:
    x, y, given = map(moments.places, ([statement.x], [statement.y], statement.given))
    name = "partial correlation" if max(len(x), len(y)) < 2 else "canonical correlation"
    found = independence.canonical_correlation(moments.matrix, moments.size, x, y, given) if x and y else None
    return name, found or independence.SILENT


def on_tetrads(moments: Moments, tetrads: Sequence[Tetrad]) -> list[independence.Outcome]:
    """A tetrad vanishes if the smaller canonical correlation of its two pairs is 0, which is Bartlett's test.

    It needs no normal errors: the two combinations that have this correlation share no error, so they are independent.
    """
    place = {name: moments.owners.index(name) for name in moments.owners if moments.owners.count(name) == 1}
    a, b, c, d = np.array([[place.get(name, -1) for name in each] for each in tetrads], int).reshape(-1, 4).T
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(moments.matrix.diagonal())
        r = moments.matrix / spread / spread[:, None]
        rows, columns, across = (
            r[np.array(i)[:, None], np.array(j)].T for i, j in [((a, d), (a, d)), ((b, c), (b, c)), ((b, c), (a, d))]
        )
        testable = (np.min([a, b, c, d], 0) >= 0) & (np.minimum(1 - r[a, d] ** 2, 1 - r[b, c] ** 2) > COLLINEAR)
    testable &= moments.size > 5
    left, right = (np.linalg.inv(np.linalg.cholesky(each[testable])) for each in (rows, columns))
    least = np.zeros(len(tetrads))
    least[testable] = np.linalg.svd(left @ across[testable] @ right.mT, compute_uv=False)[:, 1].clip(0, 1 - COLLINEAR)
    chances = chdtrc(1, (3.5 - moments.size) * np.log1p(-(least**2)) * testable)
    found = map(independence.Independence, least.tolist(), testable.astype(int).tolist(), chances.tolist())
    return [("second canonical correlation", each) for each in found]
