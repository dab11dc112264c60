"""Sharp steps and their products, placed where the data have them, as in the forward pass of MARS (Friedman, 1991)."""

from collections import deque

import numpy as np

from docalc.estimation.fitted.rows import Index
from docalc.estimation.graph_tests.curves import orthonormal, residuals, standardised
from docalc.numeric.table import Array, Mask

_STEPS, _TRIES, _ADDED = 60, 120, 4
_HALVED = 6  # so many conditions get the costlier parts of the search
_GAIN = 16  # the chi-square that a step must bring, which the best of all cuts seldom does by chance
_WIDTHS = 0.5 ** np.arange(1, 7)


def steps(conditions: Array, targets: Array, shares: Array, total: float) -> Array:
    """Indicators of regions of the standardised conditions, in which the targets' means depart from their lines."""
    basis = orthonormal(conditions, shares)
    left, found = residuals(targets, basis, shares), [conditions[:0]]
    # Two steps that matter only together show in no single cut, so the search also starts from halves.
    regions = deque([np.ones(len(shares), bool), *(conditions[:_HALVED] > 0)])
    if len(conditions) > 1:  # a step may also run along a slanted or a rounded border
        tame = conditions[:_HALVED].clip(-4, 4)
        quadratic = np.vstack([conditions, np.prod(tame[np.array(np.triu_indices(len(tame)))], 0)])
        indices = [_index(terms, target, shares) for terms in (conditions, quadratic) for target in targets[[0, -1]]]
        conditions = np.vstack([*indices, conditions])
    orders = conditions.argsort(1)
    for _ in range(_TRIES):
        if not regions or len(found) > _STEPS:
            break
        region = regions.popleft()
        gain, above = _best_cut(conditions, orders, standardised(left, shares), shares, region)
        if gain * total < _GAIN + len(targets):
            continue
        found.append(np.array([region, region & above], float))
        new = orthonormal(residuals(found[-1], basis, shares), shares)
        basis, left = np.vstack([basis, new[new.any(1)]]), residuals(left, new, shares)
        regions.extend([region & above, region & ~above] + [above, ~above] * (not region.all()))
        regions.appendleft(region) if region.all() and len(found) < _STEPS / 3 else regions.append(region)
    return np.vstack(found)


def steps_and_tails(smooth: Array, targets: Array, shares: Array, total: float) -> Array:
    """The few that add most to orthonormal functions of a column, of which the first is the column itself."""
    order = smooth[0].argsort()
    gains = _gains(smooth[0, order], shares[order], (targets * shares)[:, order])
    tails = np.maximum(np.outer([1, -1], smooth[0]) - 1, 0) ** 3
    found = np.vstack([smooth[0] > smooth[0, np.unique(order[gains.argmax(1)]), None], tails])
    found, left = (standardised(residuals(each, smooth, shares), shares) for each in (found, targets))
    gains = total * np.square((found * shares) @ left.T).max(1)
    return np.asarray(found[[at for at in np.argsort(-gains)[:_ADDED] if gains[at] > _GAIN]])


def _gains(values: Array, shares: Array, weighted: Array) -> Array:
    """For each target, the variance that a cut after each of the sorted values explains."""
    below, sums = shares.cumsum(-1), weighted.cumsum(-1)
    part = below / below[..., -1:]
    gains = np.square(sums - sums[..., -1:] * part) / np.maximum(below * (1 - part), 1e-12)
    return np.asarray(gains[..., :-1] * (values[..., 1:] > values[..., :-1]))


def _best_cut(conditions: Array, orders: Index, left: Array, shares: Array, region: Mask) -> tuple[float, Mask]:
    """The share of variance that the best cut of a region explains, and all the rows above that cut."""
    orders = orders[region[orders]].reshape(len(orders), -1)
    if orders.shape[1] < 2:
        return 0.0, region
    values = np.take_along_axis(conditions, orders, 1)
    gains = _gains(values, shares[orders], (left * shares)[:, orders]).sum(0)
    column, place = np.unravel_index(gains.argmax(), gains.shape)
    return float(gains[column, place]), conditions[column] > values[column, place]


def _index(conditions: Array, target: Array, shares: Array) -> Array:
    """The weighted sum of some terms in which the target is most like a step.

    It starts as that of a line. Gauss-Newton steps then fit an ever steeper sigmoid of it.
    """
    index = _slopes(conditions, target, shares) @ conditions
    for width in _WIDTHS:
        index = standardised(index, shares)
        _, above = _best_cut(index[None], index.argsort()[None], target[None], shares, np.ones(len(index), bool))
        sigmoid = np.tanh((index - index[above].min(initial=index.max())) / width)
        slope = (1 - sigmoid**2) / width
        height, _, *turn = _slopes(np.vstack([sigmoid, slope, slope * conditions]), target, shares)
        if np.linalg.norm(turn) < abs(height):
            index = index + np.array(turn) @ conditions / height
    return np.asarray(index)


def _slopes(features: Array, target: Array, shares: Array) -> Array:
    centred = features - (features @ shares)[:, None]
    return np.asarray(np.linalg.lstsq((centred * shares) @ centred.T, centred @ (target * shares))[0])
