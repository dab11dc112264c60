"""Tests of X ⊥ Y | Z, on counts and on covariances."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, fdtrc, stdtr

from docalc.numeric.counting import strata
from docalc.numeric.table import Array, require_cells

_COLLINEAR = 1e-10  # the share of a variance under which nothing is left of it
_SIMULATED_CELLS, _DRAWS = 2_000_000, 2_000
_ROWS_PER_CELL = 10  # up to which shuffling rows is quicker than drawing cells
_SPARE_BITS = 8  # in a row's random place, so that two rows seldom tie
_ENOUGH = 10  # draws that reach a statistic, for their share to be its p
_BEYOND_DOUBT = 20  # standard deviations


class Independence(NamedTuple):
    """The outcome of a test. With no degrees of freedom the data say nothing, and p is 1."""

    statistic: float
    df: float
    p: float


SILENT = Independence(0.0, 0, 1.0)
Distance = Callable[[Array, Array], Array]
Outcome = tuple[str, Independence]  # with the name of the test


def contingency(columns: Sequence[NDArray[Any]], sizes: Sequence[int], weights: Array | None = None) -> Array:
    """Counts with the axes (stratum, x, y), from the coded columns x, y and then those given."""
    codes, bound = strata(columns[2:], sizes[2:], len(columns[0]))
    shape = bound, sizes[0], sizes[1]
    require_cells(shape, "the table of a test", "Merge states, or take a column with many numbers as continuous.")
    cells = (codes * sizes[0] + columns[0]) * sizes[1] + columns[1]
    return np.bincount(cells, weights, bound * sizes[0] * sizes[1]).astype(float, copy=False).reshape(shape)


def pearson(observed: Array, expected: Array) -> Array:
    """Each cell's share of the chi-square statistic."""
    return np.square(observed - expected) / (expected + (expected == 0))  # type: ignore[no-any-return]


def deviance(observed: Array, expected: Array) -> Array:
    """Each cell's share of the G statistic."""
    return 2 * observed * np.log(np.maximum(observed, 1e-200) / (expected + (expected == 0)))  # type: ignore[no-any-return]


def expected_counts(table: Array) -> tuple[Array, int]:
    """The counts that independence predicts, and the degrees of freedom among the states that each stratum holds."""
    rows, columns = np.einsum("sxy->sx", table), np.einsum("sxy->sy", table)
    totals = rows.sum(1)
    empty = totals == 0
    df = int(((rows > 0).sum(1) - 1) @ ((columns > 0).sum(1) - 1)) - int(np.count_nonzero(empty))
    return rows[:, :, None] * (columns / (totals + empty)[:, None])[:, None, :], df


def chi_square(counts: ArrayLike, distance: Distance = pearson) -> Independence:
    """Pearson's test with no correction for continuity, or with `deviance` the G test.

    The last two axes are x and y; any before them are given.

    >>> round(chi_square([[120, 40], [90, 270]]).statistic, 2)
    115.02
    """
    table = np.asarray(counts, dtype=float)
    table = table.reshape(-1, *table.shape[-2:])
    expected, df = expected_counts(table)
    if not df:
        return SILENT
    statistic = max(float(distance(table, expected).sum()), 0.0)
    return Independence(statistic, df, float(chdtrc(df, statistic)))


def simulated(table: Array, distance: Distance, first: int = _DRAWS) -> Independence:
    """The test for thin tables of whole counts, where the chi-square distribution does not hold.

    The reference is a fixed sample of tables with the same margins. After the `first` ones, it grows only while few of
    them reach the statistic (Besag and Clifford, 1991). If that stays so, p comes from a curve that is fitted to them.
    """
    states = (np.count_nonzero(np.einsum(margin, table), axis=1) for margin in ("sxy->sx", "sxy->sy"))
    table = table[np.minimum(*states) > 1]
    expected, df = expected_counts(table)
    if not df:
        return SILENT
    possible, rng = expected > 0, np.random.default_rng(0)
    statistic = float(distance(table[possible], expected[possible]).sum())
    most, null = min(max(_SIMULATED_CELLS // table.size, 100), _DRAWS), np.zeros(0)
    draws = min(first, most)
    while True:
        step = max(_SIMULATED_CELLS // (draws * table[0].size), 1)
        parts = [slice(start, start + step) for start in range(0, len(table), step)]
        more = (_drawn(table[part], expected[part], distance, draws - len(null), rng) for part in parts)
        null = np.append(null, sum(more))
        if (reached := int(np.count_nonzero(null >= statistic - 1e-9 * (1 + statistic)))) >= _ENOUGH:
            return Independence(statistic, df, reached / draws)
        if draws == most or 1 < null.std() < (statistic - null.mean()) / _BEYOND_DOUBT:
            break
        draws = min(ceil(draws * (_ENOUGH + 2) / (reached + 2)), most)  # about as many as will be enough
    # One rare coincidence takes Pearson's statistic far beyond anything drawn, so only G's tail can be trusted.
    least = 0.0 if distance is deviance else min(simulated(table, deviance, first).p, _ENOUGH / draws)
    return Independence(statistic, df, max(_tail(null, statistic), least))


def _tail(null: Array, statistic: float) -> float:
    """That of the gamma distribution with the first three moments of these draws."""
    if null.std() < 1e-9:
        return 1 / len(null)
    skewness = float(np.mean(((null - null.mean()) / null.std()) ** 3))
    shape = 8 / max(skewness, 2 * null.std() / null.mean()) ** 2
    return float(chdtrc(shape, shape + (statistic - null.mean()) / null.std() * sqrt(2 * shape)))


def _drawn(table: Array, expected: Array, distance: Distance, draws: int, rng: np.random.Generator) -> Array:
    """The statistics of so many random tables with these margins."""
    cells = expected[expected > 0]
    if table.sum() > _ROWS_PER_CELL * len(cells):
        return np.asarray(distance(_cell_by_cell(table, draws, rng), expected).sum((1, 2, 3)))
    drawn = _shuffled(table, draws, rng)
    if distance is not deviance:
        return np.asarray(distance(drawn.astype(float), cells).sum(1))
    # Given the margins, G is a function of each count alone, less a constant.
    shares = deviance(np.arange(drawn.max() + 1.0), np.ones(()))
    return np.asarray(shares.take(drawn).sum(1) - deviance(cells, np.ones(())).sum())


def _shuffled(table: Array, draws: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """For each shuffle of y within the strata, the counts of the cells that the margins allow."""
    full = np.flatnonzero(table > 0)
    stratum, x, y = np.unravel_index(full.repeat(table.ravel()[full].astype(int)), table.shape)
    has_x, has_y = np.zeros(table.shape[:2], bool), np.zeros(table.shape[::2], bool)
    has_x[stratum, x] = has_y[stratum, y] = True
    widths = has_x * has_y.sum(1, keepdims=True)
    starts = (widths.cumsum() - widths.ravel()).reshape(widths.shape)
    # Each key holds a stratum, a random place in it, and y. Narrow keys sort twice as fast.
    high, low = (len(table) - 1).bit_length(), (table.shape[2] - 1).bit_length()
    kind = np.uint32 if high + low + int(np.bincount(stratum).max()).bit_length() + _SPARE_BITS <= 32 else np.uint64
    rest = np.iinfo(kind).bits - high
    keys = rng.integers(1 << rest - low, size=(draws, len(y)), dtype=kind)
    keys <<= low
    keys |= np.left_shift(stratum.astype(kind), rest) | (has_y.cumsum(1) - 1)[stratum, y].astype(kind)
    keys.sort()
    keys &= (1 << low) - 1
    size = int(widths.sum())
    places = np.add.outer(np.arange(draws) * size, starts[stratum, x])
    np.add(places, keys, out=places, dtype=np.intp, casting="unsafe")
    return np.bincount(places.ravel(), minlength=draws * size).reshape(draws, size)


def _cell_by_cell(table: Array, draws: int, rng: np.random.Generator) -> Array:
    """Random tables with these margins, at a cost that does not grow with the rows."""
    counts = table.astype(np.int64).transpose(1, 2, 0)[:, :, None]
    drawn, urn = np.empty((*table.shape[1:], draws, len(table)), np.int64), counts.sum(0).repeat(draws, 1)
    for row, total in zip(drawn[:-1], counts.sum(1), strict=False):
        wanted, others = total, urn.sum(0)
        for y in range(len(row) - 1):
            others -= urn[y]
            row[y] = rng.hypergeometric(urn[y], others, wanted)
            wanted = wanted - row[y]
        row[-1] = wanted
        urn -= row
    drawn[-1] = urn
    return drawn.astype(float).transpose(2, 3, 0, 1)


def covariance_of(chunks: Iterable[tuple[slice, Array]], weights: Array) -> Array:
    """The weighted covariance of a matrix's columns, from its rows a slice at a time."""
    origin, sums, squares, total = None, np.zeros(1), np.zeros(1), weights.sum()
    for part, matrix in chunks:
        # Measuring from one of the rows keeps a large mean from swamping the spread.
        origin = matrix[0].copy() if origin is None else origin
        matrix, shares = matrix - origin, weights[part] / total
        sums, squares = sums + shares @ matrix, squares + (matrix.T * shares) @ matrix
    return squares - np.outer(sums, sums)


def partial_correlation(covariance: Array, n: float, x: int, y: int, given: Sequence[int] = ()) -> Independence:
    """Student's test of the partial correlation, which is the statistic. x, y and given index the covariance."""
    rest, used = residual_covariance(covariance, [x, y], given)
    (xx, xy), (_, yy) = rest.tolist()
    df = n - used - 2
    if df <= 0 or xx <= _COLLINEAR * covariance[x, x] or yy <= _COLLINEAR * covariance[y, y]:
        return SILENT
    r = max(-1.0, min(1.0, xy / sqrt(xx * yy)))
    return Independence(r, df, 2 * float(stdtr(df, -abs(r) * sqrt(df / (1 - r * r)))) if abs(r) < 1 else 0.0)


def canonical_correlation(
    covariance: Array, n: float, x: Sequence[int], y: Sequence[int], given: Sequence[int] = ()
) -> Independence:
    """Pillai's test, for sides such as a category's indicators. The statistic is the largest correlation."""
    if len(x) == len(y) == 1:
        return partial_correlation(covariance, n, x[0], y[0], given)
    rest, used = residual_covariance(covariance, [*x, *y], given)
    blocks = (x, rest[: len(x), : len(x)]), (y, rest[len(x) :, len(x) :])
    whitened = [whitening(block, covariance.diagonal()[list(side)]) for side, block in blocks]
    few, many = sorted(side.shape[1] for side in whitened)
    df = few * (n - used - 1 - many)
    if df <= 0:
        return SILENT
    correlations = np.linalg.svd(whitened[0].T @ rest[: len(x), len(x) :] @ whitened[1], compute_uv=False).clip(0, 1)
    trace = float(correlations @ correlations)
    p = float(fdtrc(few * many, df, df / (few * many) * trace / (few - trace))) if trace < few else 0.0
    return Independence(float(correlations[0]), df, p)


def whitening(covariance: Array, whole: Array | None = None) -> Array:
    """Uncorrelated combinations of variance 1. Any that keeps next to nothing of the `whole` variances is left out."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > _COLLINEAR * (variances if whole is None else whole).max(initial=0)
    return np.asarray(axes[:, kept] / np.sqrt(variances[kept]))


def residual_covariance(covariance: Array, kept: Sequence[int], given: Sequence[int]) -> tuple[Array, int]:
    """The covariance once `given` is regressed out, and how many of those columns were not redundant."""
    order = [*given, *kept]
    rest, used = covariance.take(order, 0).take(order, 1), 0
    for index in given:
        pivot, row, rest = rest[0, 0], rest[0, 1:], rest[1:, 1:]
        if pivot > _COLLINEAR * covariance[index, index]:
            rest = rest - row[:, None] * (row / pivot)
            used += 1
    return rest, used
