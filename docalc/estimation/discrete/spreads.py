"""The standard errors of all the numbers in a large table at once.

Where each table of counts is nested in the conditions of the next, as in the g-formula, their errors are uncorrelated.
A variance is then a sum over the tables, and needs no influence value for each row.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from docalc.estimation.discrete.samples import Sample, Samples
from docalc.kernel.terms import Expectation, Term
from docalc.numeric.contract import aligned
from docalc.numeric.evaluate import Evaluation, Jacobian
from docalc.numeric.table import Array

_MOST_SLOPES = 30_000_000


class Spreads(NamedTuple):
    """For each number, its standard error and the shifts that empty cells allow, as in `Influence`."""

    error: Array
    down: Array
    up: Array


def spreads(evaluation: Evaluation, samples: Samples, few: float) -> Spreads | None:
    """None where the errors of the tables are correlated, or their derivatives are too many to hold."""
    if not all(sample.design.simple for sample in samples.samples):
        return None
    if (jacobians := evaluation.jacobians(_MOST_SLOPES)) is None:
        return None
    tables = defaultdict[tuple[int, tuple[str, ...], int], dict[Term, list[Jacobian]]](dict)
    for term in jacobians.keys() & samples.origins.keys():
        number = samples.origins[term]
        sample = samples.samples[number]
        tables[number, sample.names(term), sample.table(term).conditions][term] = jacobians[term]
    for (one, left, i), (other, right, j) in combinations(tables, 2):
        if one == other and not ({*left} <= {*right[:j]} or {*right} <= {*left[:i]}):
            return None
    variance, down, up = (np.zeros(evaluation.values.shape) for _ in range(3))
    for (number, _, _), terms in sorted(tables.items()):
        table = _Table(samples, samples.samples[number], terms, variance.shape)
        if np.prod(table.shape, dtype=float) > _MOST_SLOPES:
            return None
        slopes = [table.slopes(term, terms[term]) for term in sorted(terms, key=str)]
        variance += table.variance(sum(slopes[1:], slopes[0]))
        for least, most in (table.shifts(each, few) for each in slopes):
            down, up = np.hypot(down, least), np.hypot(up, most)
    return Spreads(np.sqrt(variance), down, up)


class _Table:
    """A table of counts as each number reads it. Arrays have the answer's axes, and then the table's remaining ones.

    Where an axis of the table is tied to one of the answer, a number reads its own state alone.
    """

    def __init__(self, samples: Samples, sample: Sample, terms: dict[Term, list[Jacobian]], answer: Sequence[int]):
        self._samples, self._sample, self._depth = samples, sample, len(answer)
        table, ties = sample.table(next(iter(terms))), []
        for term, jacobians in terms.items():
            values = [event.value for events in sample.axes(term) for event in events]
            ties += [{(values.index(s), axis) for s, axis in each.ties.items() if s in values} for each in jacobians]
        tied = dict(set.intersection(*ties))
        self._rest = [place for place in range(len(table.shape)) if place not in tied]
        self.shape = [*answer, *(table.shape[place] for place in self._rest)]
        axes = tuple(tied[p] if p in tied else len(answer) + self._rest.index(p) for p in range(len(table.shape)))
        conditions, everything = table.conditions, tuple(range(len(self.shape)))
        self._outcomes = tuple(axis for axis in axes[conditions:] if axis >= len(answer))
        self._others = everything[len(answer) :]
        self._counts = aligned((table.counts.reshape(table.shape), axes), everything)
        self._totals, self._empties = (
            aligned((each.reshape(table.shape[:conditions]), axes[:conditions]), everything)
            for each in (table.totals, (table.counts == 0).sum(1))
        )
        self._share = np.divide(1, self._totals, np.zeros(self._totals.shape), where=self._totals > 0)

    def slopes(self, term: Term, jacobians: Sequence[Jacobian]) -> Array:
        """The derivatives by the table's probabilities."""
        found = np.zeros(self.shape)
        for ties, others, values in jacobians:
            if isinstance(term, Expectation):
                values = np.multiply.outer(values, self._samples.numbers(term.outcome[0].variable))
            grids, states = np.indices(values.shape, sparse=True), self._sample.states
            axes = ties | {symbol: self._depth + place for place, symbol in enumerate(others)}
            index = [  # the outcome of a mean has no value, and the last axis
                states[name].index(value) if isinstance(value, str) else grids[axes[value] if value else -1]
                for events in self._sample.axes(term)
                for name, value, _ in events
            ]
            found[*grids[: self._depth], *(index[place] for place in self._rest)] += values
        return found

    def _summed(self, values: Array) -> Array:
        return np.asarray(values.sum(self._outcomes, keepdims=True) if self._outcomes else values)

    def _mean(self, slopes: Array) -> Array:
        return self._summed(slopes * (self._counts * self._share))

    def variance(self, slopes: Array) -> Array:
        """The rows with the states of an outcome that a number does not read have the slope 0."""
        mean, unread = self._mean(slopes), (self._totals - self._summed(self._counts)).clip(0)
        squares = self._summed(self._counts * (slopes - mean) ** 2) + unread * mean**2
        return np.asarray((squares * self._share**2).sum(self._others))

    def shifts(self, slopes: Array, few: float) -> tuple[Array, Array]:
        """How far a few rows in the worst empty cell move each number, down and up."""
        if not self._empties.any():
            return np.zeros(()), np.zeros(())
        mean, empty = self._mean(slopes), self._counts == 0
        pull = (self._totals > 0) * few / (self._totals + few)
        both = (slopes - mean) * (pull * empty), mean * (-pull * (self._empties > self._summed(empty)))
        return (
            np.minimum(*(each.min(self._others, initial=0) for each in both)),
            np.maximum(*(each.max(self._others, initial=0) for each in both)),
        )
