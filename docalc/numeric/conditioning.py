"""Conditioning a linear Gaussian model on the values of some of its nodes.

Subtracting from a covariance matrix loses every digit where an observation explains nearly all of a variance. So this
works on the equations, as weighted least squares does with Givens rotations: variances are only ever added, multiplied
and divided, and may be 0. The first axis of every array runs over settings of the discrete variables.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from docalc.errors import DocalcError, listing
from docalc.numeric.table import Array

_CANCELLED = 1e-13  # the share of a coefficient under which what a subtraction leaves is only rounding

# A node's continuous parents, and for each setting its intercept, its slopes and its variance.
Equation = tuple[Sequence[str], Array]
Regression = Callable[[str, Mapping[str, Any]], Equation]  # from a node, and the states of its discrete parents


class _Residual(NamedTuple):
    """A constant plus multiples of the unobserved nodes, which is normal with mean 0 and independent of the others."""

    terms: Array  # the constant, then a coefficient for each node up to the last that has one
    variance: Array  # a column


@np.errstate(all="ignore")  # the caller refuses results that are not finite
def posterior(
    equations: Mapping[str, Equation], seen: Mapping[str, float], asked: Sequence[str], settings: int
) -> tuple[Array, Array, Array]:
    """The means and covariances of the asked nodes, and the log density of the seen values up to a constant.

    The equations come in topological order. From the last unobserved node back, all residuals that hold it are
    rotated until only one does. That one gives the node from the earlier ones, and is put in its place.
    """
    column = {name: place for place, name in enumerate([name for name in equations if name not in seen], 1)}
    waiting: list[list[_Residual]] = [[] for _ in range(len(column) + 1)]  # by their last column
    logs = np.zeros((settings, 1))

    def residual_of(name: str) -> _Residual:
        parents, rows = equations[name]
        terms = np.zeros((settings, 1 + max(column.get(each, 0) for each in (name, *parents))))
        terms[:, 0] = -rows[:, 0]
        for each, factor in zip((name, *parents), (1, *-rows[:, 1:-1].T), strict=True):
            terms[:, column.get(each, 0)] += factor * seen.get(each, 1)
        return _Residual(terms, rows[:, -1:])

    def keep(terms: Array, variance: Array) -> None:
        # Scaled to a variance of 1, so that a long chain does not overflow.
        scale = np.sqrt(np.where(variance > 0, variance, 1))
        logs[:] -= np.log(scale)
        last = int(np.flatnonzero(terms.any(0)).max(initial=0))
        waiting[last].append(_Residual(terms[:, : last + 1] / scale, np.sign(variance)))

    for name in seen:
        keep(*residual_of(name))
    # Each asked node as a constant plus multiples of the nodes that have not had their turn.
    outcomes = np.zeros((settings, len(asked), len(column) + 1))
    outcomes[:, range(len(asked)), [column[name] for name in asked]] = 1
    covariances = np.zeros((settings, len(asked), len(asked)))
    for name, place in reversed(column.items()):
        pivot, *others = [*waiting.pop(), residual_of(name)]
        for other in others:
            pivot, rest = _rotate(pivot, other)
            keep(*rest)
        logs -= np.log(abs(pivot.terms[:, -1:]))
        touched = np.flatnonzero(outcomes[:, :, place].any(0))
        effects = outcomes[:, touched, place] / pivot.terms[:, -1:]
        outcomes[:, touched, :place] -= effects[:, :, None] * pivot.terms[:, None, :-1]
        loadings = effects * np.sqrt(pivot.variance)
        covariances[:, touched[:, None], touched] += loadings[:, :, None] * loadings[:, None]
    for miss, variance in waiting[0]:
        if (variance == 0).any():
            raise no_density(seen)
        density = log_density(miss)
        logs += density - density.max(initial=-np.inf)  # a large part that all settings share would swamp the rest
    return outcomes[:, :, 0], covariances, logs[:, 0]


def _rotate(one: _Residual, other: _Residual) -> tuple[_Residual, _Residual]:
    """Two independent residuals that say the same as these, of which the second lacks the last node."""
    # In each setting, the one that says more about that node leads.
    a, b = abs(one.terms[:, -1:]), abs(other.terms[:, -1:])
    lead = a * np.sqrt(other.variance) - b * np.sqrt(one.variance)
    if (swap := np.where(lead == 0, a < b, lead < 0)).any():
        one, other = (_Residual(*map(np.where, (swap, swap), *pair)) for pair in ((other, one), (one, other)))
    ratio = np.where(one.terms[:, -1:] == 0, 0, other.terms[:, -1:] / one.terms[:, -1:])
    rest, variance = other.terms - ratio * one.terms, other.variance + ratio**2 * one.variance
    rest[:, 1:][abs(rest[:, 1:]) <= _CANCELLED * abs(other.terms[:, 1:])] = 0
    kept = np.where(variance > 0, other.variance / variance, 1)
    gain = np.where(variance > 0, ratio * one.variance / variance, 0)
    return _Residual(kept * one.terms + gain * other.terms, kept * one.variance), _Residual(rest[:, :-1], variance)


def log_density(scores: Array) -> Any:
    """Of the standard normal distribution."""
    return -(np.log(2 * np.pi) + scores**2) / 2


def no_density(names: Collection[str]) -> DocalcError:
    which = f"Given the others, one of {listing(names)}" if len(names) > 1 else listing(names)
    return DocalcError(f"{which} has no variance left, so a value of it has no density. Leave it out.")
