"""Confounders that name many small groups, such as families or stores.

A model would shrink each group's term so far that much of the confounding stays. So rows are compared within their
groups: the weights balance each group exactly, and the models get the groups' means in place of their names
(Arkhangelsky and Imbens, "Fixed effects and the generalized Mundlak estimator").
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from docalc.errors import DocalcError
from docalc.estimation.fitted.basis import LINEAR_FEATURES, Coding
from docalc.estimation.fitted.nodes import Argument, Linear, Monomial, Node, Regression, Total
from docalc.estimation.fitted.rows import FEW_STATES, Groups, Index, Rows
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array, Mask

_FEWEST = 50  # groups
_CLEAR = 4  # standard errors
_CLEAR_MIX = 2.25  # the same for the best mix of k residuals, beyond the √(2k) that chance gives it
_TINY = 10  # rows in a group, under which a likeness may not show
_ONE_EACH = 0.95  # values for each distinct row
_TESTED_ROWS = 100_000


def small_groups(
    rows: Rows, conditions: Sequence[str], baseline: Collection[str], outcomes: Collection[str], adjusts: bool
) -> list[str]:
    """The conditions that name many small groups, the finest first. Each of the others is a union of its groups.

    Rows can be compared within groups only where the formula `adjusts`, so any other is refused.
    """
    # In standard errors, the bias from shrinking grows as the number of groups over the root of the rows.
    many = np.clip(np.sqrt(rows.total), _FEWEST, LINEAR_FEATURES - 1)
    names = [name for name in conditions if name not in rows.states or len(rows.states[name]) >= many]
    counts = {name: len(np.unique(rows.columns[name])) for name in names if rows.may_be_categories(name)}
    names = sorted((name for name in counts if counts[name] >= many), key=lambda name: -counts[name])
    alike = _alike_within(rows, names, baseline, outcomes)
    tiny = [name for name in names if _TINY * counts[name] > rows.total and name not in rows.states]
    labels = {*rows.states, *(name for name in tiny if _repeats_evenly(rows, name))}
    names = alike or [name for name in names if name in labels and adjusts and name in baseline][:1]
    for name in names:
        if not adjusts or name not in baseline:
            cause = 'That takes a formula that adjusts for it, and a method= other than "weighting".'
        elif _varies_within(rows.columns[name], rows.columns[names[0]]):
            cause = f"That cannot be done for {names[0]} too."
        else:
            continue
        measure = f", or name {name} in continuous= (--continuous) if it is a measure" * (name not in rows.states)
        raise DocalcError(
            f"{name} names {counts[name]:,} groups, each with too few rows for a model, so rows must be compared "
            f"within them. {cause} Merge the groups{measure}."
        )
    return names


def _observations(rows: Rows, name: str) -> tuple[Index, Array]:
    """The distinct rows that fill a column, and how many observations each is.

    Equal rows are the best evidence of groups. But they are mere copies if they agree in a measure too, or if rows
    with one value hardly ever differ.
    """
    column, firsts = rows.columns[name], np.flatnonzero(np.diff(rows.origins, prepend=-1))
    counts = np.add.reduceat(np.where(rows.sampled, 1, rows.weights), firsts).clip(1)
    measures = (each for other, each in rows.columns.items() if other not in rows.states)
    if (counts > 1).any() and (
        len(np.unique(column)) > _ONE_EACH * len(firsts) or any(_varies_within(each, column) for each in measures)
    ):
        counts = np.ones(len(firsts))
    filled = ~np.isnan(column[firsts])
    return firsts[filled], counts[filled]


def _repeats_evenly(rows: Rows, name: str) -> bool:
    """Whether whole numbers, such as those of twins, repeat more evenly than independent draws of a measure can."""
    chosen, counts = _observations(rows, name)
    values, group = np.unique(rows.columns[name][chosen], return_inverse=True)
    sizes = np.bincount(group, counts)
    # By chance a count varies by its mean. Where the numbers have gaps, the zeros are unseen, which takes off up to 1.
    expected = sizes.sum() - len(sizes) * (np.ptp(values) >= len(values))
    evidence = max(min(len(sizes), sizes.sum() - len(sizes)), 1)
    return bool(np.square(np.diff(sizes)).sum() / 2 < expected * (1 - _CLEAR * np.sqrt(3 / evidence)))


def _varies_within(column: Array, groups: Array) -> bool:
    _, first, group = np.unique(groups, True, True)
    return not np.array_equal(column, column[first][group], equal_nan=True)


def _features(rows: Rows, name: str) -> dict[str, Array]:
    """A number as it is, and a variable with few states as indicators of all but the first."""
    column, states = rows.columns[name], rows.states.get(name)
    if states is None:
        return {name: column}
    codes = range(1, len(states)) if len(states) <= FEW_STATES else ()
    return {rows.spell({name: code}): (column == code) + 0 * column for code in codes}  # a blank stays one


def _alike_within(rows: Rows, names: Sequence[str], baseline: Collection[str], outcomes: Collection[str]) -> list[str]:
    """The columns in which two rows with one value are alike in what follows the covariates, beyond a curve in it.

    Under a measure, such as an income, they are not.
    """
    found, last = [], None
    for name in names:
        column, (chosen, counts) = rows.columns[name], _observations(rows, name)
        if len(chosen) > _TESTED_ROWS:  # whole groups are kept, since the evidence lies in their pairs
            kept = np.argsort(column[chosen], kind="stable")[:_TESTED_ROWS]
            chosen, counts = chosen[kept], counts[kept]
        if last is None or not np.array_equal([chosen, counts], last):  # most columns have the same rows
            last, part = [chosen, counts], rows if len(chosen) == len(column) <= _TESTED_ROWS else rows.take(chosen)
            earlier, later = list[Array](), list[Array]()
            for other in sorted(rows.columns, key=lambda each: (each in outcomes, each)):
                (earlier if other in baseline and other not in outcomes else later).extend(
                    _features(part, other).values()
                )
            linear = _residuals(earlier, later, counts)
        values, group = np.unique(part.columns[name], return_inverse=True)
        # A curve costs another regression, and can only explain a likeness away.
        if not _are_alike(linear, group, counts):
            continue
        if name in rows.states or _are_alike(
            _residuals([*earlier, *Coding(part, name).curve(values)[:, group]], later, counts), group, counts
        ):
            found.append(name)
    return found


def _residuals(earlier: Sequence[Array], later: Sequence[Array], counts: Array) -> Array:
    """Those of each later feature, given all before it and scaled to the length 1. Each feature is a row.

    An entry stands for so many `counts` of equal rows, and is multiplied by the root of that.
    """
    if not later or len(later[0]) <= 1 + len(earlier) + len(later):
        return np.empty((0, 0))
    features, start = np.array([*earlier, *later], float), len(earlier)
    for gappy in np.flatnonzero(np.isnan(features.sum(1))):
        blank = np.isnan(own := features[gappy])
        own[blank] = 0 if blank.all() else np.average(own[~blank], weights=counts[~blank])
    features -= (features @ counts / counts.sum())[:, None]
    features *= np.sqrt(counts)
    features /= np.sqrt(np.einsum("ij,ij->i", features, features)).clip(1e-300)[:, None]
    gram = features @ features.T
    slopes = np.linalg.solve(gram[:start, :start] + 1e-10 * np.eye(start), gram[:start, start:])
    units, lengths = np.linalg.qr((features[start:] - slopes.T @ features[:start]).T)
    return np.asarray(units.T[abs(lengths.diagonal()) > 1e-6])


def _are_alike(residuals: Array, group: Index, counts: Array) -> bool:
    """Whether some residuals have a clear covariance within groups. One large group counts no more than a small one."""
    if not len(residuals):
        return False
    residuals = residuals / np.sqrt(np.bincount(group, counts))[group]
    covariances, errors = _covariances_within(residuals, group, counts)
    if (np.where(np.eye(len(covariances)), covariances, abs(covariances)) > _CLEAR * errors + 1e-9).any():
        return True
    if len(residuals) == 1:
        return False
    # A group's level moves several of them at once, so it shows best in a mix.
    covariance, error = _covariances_within(np.linalg.eigh(covariances)[1].T[-1:] @ residuals, group, counts)
    return bool(covariance.item() > (np.sqrt(2 * len(residuals)) + _CLEAR_MIX) * error.item() + 1e-9)


def _covariances_within(residuals: Array, group: Index, counts: Array) -> tuple[Array, Array]:
    """The sums of products over the pairs of rows in a group, and their standard errors if the rows are unrelated."""
    own = residuals**2
    sums, squares = (np.array([np.bincount(group, row) for row in each]) for each in (residuals * np.sqrt(counts), own))
    variances = (squares @ squares.T - own / counts @ own.T) * (1 + np.eye(len(residuals)))
    return sums @ sums.T - residuals @ residuals.T, np.sqrt(variances.clip(0))


def grouped(rows: Rows, names: Sequence[str], outcomes: Collection[str]) -> Rows:
    """With the means and the sizes of the first name's groups, which are the clusters if the rows have none."""
    name, size = names[0], len(rows.weights)
    rows = replace(rows, groups=Groups(name, {}))
    sizes = rows.group_totals(np.ones(size))
    columns, means = {f"size of {name}": np.log(sizes)}, {f"size of {name}": name}
    for other in sorted(set(rows.columns).difference(names, outcomes)):
        for label, column in _features(rows, other).items():
            if _varies_within(column, rows.columns[name]) and (seen := ~np.isnan(column)).any():
                counts, totals = rows.group_totals(seen), rows.group_totals(np.nan_to_num(column))
                usual = np.full(size, np.nanmean(column))
                columns[mean := f"mean of {label} in {name}"] = np.divide(totals, counts, usual, where=counts > 0)
                means[mean] = other
    clusters = rows.clusters
    if not rows.clustered.any():  # a few large groups would leave the variance to a few clusters
        clusters = np.where(sizes <= 2 * np.sqrt(rows.total), rows.group, size + np.arange(size))
    measured = {*rows.measured, *names, *means}
    groups = Groups(name, means, [each for each in names if each in rows.states])
    return replace(rows, columns={**rows.columns, **columns}, clusters=clusters, measured=measured, groups=groups)


def with_group_means(node: Node, groups: Groups) -> Node:
    """A compiled adjustment in which the groups' means go with their name. Only a number stays in the models too."""

    def means(arguments: Collection[Argument]) -> set[Symbol]:
        named = [each for each in arguments if isinstance(each, Symbol) and each.variable == groups.name]
        return {Symbol(mean, each.primes) for each in named for mean in groups.means}

    match node:
        case Linear():
            return Linear(tuple((with_group_means(term, groups), sign) for term, sign in node.terms))
        case Monomial():
            return Monomial(tuple((with_group_means(factor, groups), power) for factor, power in node.factors))
        case Total():
            return Total(node.symbol, with_group_means(node.body, groups))
        case Regression():
            labels = {each for each in node.conditions if each.variable in groups.labelled}
            summed, given = node.summed | means(node.summed), node.given - labels | means(node.given)
            tilt = node.tilt and with_group_means(node.tilt, groups)
            return Regression(with_group_means(node.body, groups), summed, given, tilt)
    return node


def balanced(rows: Rows, weights: Array, target: Array, shares: Array, domain: Mask) -> Array:
    """The weights, moved by these shares until they add up to the target in each group.

    A group with no share gets them on all its rows in the model's domain, so that its own level still cancels.
    """
    shares = np.where(rows.group_totals(shares) > 0, shares, domain)
    totals = rows.group_totals(shares)
    return np.asarray(weights + rows.group_totals(target - weights) * shares / np.where(totals > 0, totals, 1))
