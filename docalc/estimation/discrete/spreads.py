"""The standard errors of all the numbers in a large table at once.

Where each table of counts is nested in the conditions of the next, as in the g-formula, their errors are uncorrelated.
A variance is then a sum over the tables, and needs no influence value for each row.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from docalc.estimation.discrete.samples import MANY_THIN, Sample, Samples
from docalc.kernel.terms import Expectation, Term
from docalc.numeric.contract import aligned
from docalc.numeric.evaluate import Evaluation, Jacobian
from docalc.numeric.table import Array, Mask

_MOST_SLOPES = 30_000_000


class Spreads(NamedTuple):
    """For each number, its standard error by the delta method, and the rest as in `Influence`."""

    error: Array
    down: Array
    up: Array
    hidden: Array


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
    variance, down, up, hidden = (np.zeros(evaluation.values.shape) for _ in range(4))
    for (number, _, _), terms in sorted(tables.items()):
        table = _Table(samples, samples.samples[number], terms, variance.shape)
        if np.prod(table.shape, dtype=float) > _MOST_SLOPES:
            return None
        slopes = [table.slopes(term, terms[term]) for term in sorted(terms, key=str)]
        variance += table.variance(sum(slopes[1:], slopes[0]))
        hidden += sum(map(table.hidden, slopes))
        for least, most in (table.shifts(each, few) for each in slopes):
            down, up = np.hypot(down, least), np.hypot(up, most)
    return Spreads(np.sqrt(variance), down, up, hidden)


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
        axes = [tied[p] if p in tied else len(answer) + self._rest.index(p) for p in range(len(table.shape))]
        self._table, self._axes, self._others = table, tuple(axes), tuple(range(len(answer), len(self.shape)))
        self._outcomes = tuple(axis for axis in axes[table.conditions :] if axis >= len(answer))

    def _by_cell(self, values: Array | Mask) -> Array:
        return aligned((np.reshape(values, self._table.shape), self._axes), tuple(range(len(self.shape))))

    def _by_condition(self, values: Array | Mask) -> Array:
        shape, axes = (each[: self._table.conditions] for each in (self._table.shape, self._axes))
        return aligned((np.reshape(values, shape), axes), tuple(range(len(self.shape))))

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

    def _summed(self, values: Array | Mask) -> Array:
        return np.asarray(values.sum(self._outcomes, keepdims=True) if self._outcomes else values)

    def _mean(self, slopes: Array, factors: Array) -> Array:
        totals = factors.sum(1, keepdims=True)
        return self._summed(slopes * self._by_cell(factors / np.where(totals > 0, totals, 1)))

    def _squares(self, slopes: Array, factors: Array) -> Array:
        """The squared deviations, each times its cell's factor. A state that a number does not read has the slope 0."""
        mean, read = self._mean(slopes, factors), self._by_cell(factors)
        unread = (self._by_condition(factors.sum(1)) - self._summed(read)).clip(0)
        return np.asarray((self._summed(read * (slopes - mean) ** 2) + unread * mean**2).sum(self._others))

    def variance(self, slopes: Array) -> Array:
        totals = self._table.totals
        return self._squares(slopes, self._table.counts / np.where(totals > 0, totals, 1) ** 2)

    def hidden(self, slopes: Array) -> Array:
        if self._table.thin.sum() < MANY_THIN:
            return np.zeros(())
        thin = (self._summed(slopes != 0) > 0) * self._by_condition(self._table.thin)
        return np.asarray((thin.sum(self._others) >= MANY_THIN) * self._squares(slopes, self._table.shortfall()))

    def shifts(self, slopes: Array, few: float) -> tuple[Array, Array]:
        """How far a few rows in the worst empty cell move each number, down and up."""
        counts, totals = self._table.counts, self._by_condition(self._table.totals)
        if counts.all():
            return np.zeros(()), np.zeros(())
        mean, empty, pull = self._mean(slopes, counts), self._by_cell(counts == 0), (totals > 0) * few / (totals + few)
        unread = self._by_condition((counts == 0).sum(1)) > self._summed(empty)
        both = (slopes - mean) * (pull * empty), mean * (-pull * unread)
        return (
            np.minimum(*(each.min(self._others, initial=0) for each in both)),
            np.maximum(*(each.max(self._others, initial=0) for each in both)),
        )
