"""The conditional probabilities that constrain the responses of one district."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from docalc.bounding.responses import ONE, Conjunction, Polynomial, Response, Scope, scope
from docalc.estimation.discrete.samples import Sample, Samples
from docalc.kernel.terms import Term
from docalc.numeric.table import Array, Codes, Mask

# Weights that sum to 1 come with no sample size. They are probabilities, exact but for rounding.
_ROWS_BEHIND_PROBABILITIES = 1e6


def are_probabilities(sample: Sample) -> bool:
    return sample.design.simple and len(sample.counts) > 1 and bool(abs(sample.counts.sum() - 1) < 0.02)


def worth(sample: Sample) -> float:
    """That of a count of 1, in independent observations."""
    size = _ROWS_BEHIND_PROBABILITIES if are_probabilities(sample) else sample.design.effective_size
    return float(size / (sample.counts.sum() or 1))


def sample_of(samples: Samples, term: Term) -> Sample:
    return samples.samples[samples.origins.get(term, 0)]


def _joined(arrays: Iterable[Array]) -> Array:
    return np.concatenate([np.zeros(0), *arrays])


class Share(NamedTuple):
    """P(event) / P(condition), where the condition is all of the event but its last part."""

    event: Conjunction
    condition: Conjunction


class Tally:
    """The numbers of a district's shares. They are the cells in some `rows` of each term's table, in order."""

    def __init__(self, samples: Samples, rows: dict[Term, Codes]) -> None:
        self.rows, self._tables = rows, {term: sample_of(samples, term).table(term) for term in rows}
        counts = {term: table.counts[rows[term]] for term, table in self._tables.items()}
        self.hits = _joined(each.ravel() for each in counts.values())
        self.totals = _joined(each.sum(axis=1).repeat(each.shape[1]) for each in counts.values())
        self.worth = _joined(np.full(each.size, worth(sample_of(samples, term))) for term, each in counts.items())
        self.values: Array = self.hits / np.where(self.totals > 0, self.totals, 1)

    def gradient(self, seed: Array) -> dict[Term, Array]:
        found, start = {}, 0
        for term, table in self._tables.items():
            rows, slopes = self.rows[term], np.zeros(table.counts.shape)
            size = len(rows) * table.shape[-1]
            slopes[rows], start = seed[start : start + size].reshape(len(rows), -1), start + size
            symbols = [event.value for event in term.given + term.outcome]
            found[term] = np.transpose(slopes.reshape(table.shape), [*map(symbols.index, sorted(term.free))])
        return found


class Constraints:
    """The shares that bind, each as P(event) = ratio * P(anchor).

    Where a share's condition is another's event, the two are multiplied out. Most anchors are then empty, and the
    ratios are probabilities of the events.
    """

    def __init__(self, shares: Sequence[Share], asked: Collection[Scope]) -> None:
        rows = Counter(response for response, _ in {(share.event[-1][0], share.condition) for share in shares})
        used = {response for share in shares for response, _ in share.condition}.union(*asked)
        # A response that has one condition and no other use can be drawn last, to fit its shares.
        binding = [at for at, share in enumerate(shares) if (last := share.event[-1][0]) in used or rows[last] > 1]
        self.places = np.array(binding or range(len(shares)), int)
        self.shares = [shares[at] for at in self.places]
        self.rivals: Mask = np.array([rows[share.event[-1][0]] > 1 for share in self.shares], bool)
        self.anchors: list[Conjunction] = []
        self._speaking: dict[Response, list[int]] = {}  # the shares of each response, condition by condition
        numbers: dict[Conjunction, int] = {}
        parents, depths = [], list[int]()
        for at, (event, condition) in enumerate(self.shares):
            parents.append(parent := numbers.get(condition, -1))
            depths.append(0 if parent < 0 else depths[parent] + 1)
            self.anchors.append(condition if parent < 0 else self.anchors[parent])
            numbers[event] = at
            self._speaking.setdefault(event[-1][0], []).append(at)
        self._numbers, self._parents = numbers, np.array(parents)
        self._levels = [np.flatnonzero(np.equal(depths, depth)) for depth in range(1, max(depths, default=0) + 1)]

    def ratios(self, shares: Array) -> Array:
        ratios = shares.copy()
        for level in self._levels:
            ratios[level] *= ratios[self._parents[level]]
        return ratios

    def by_shares(self, slopes: Array, shares: Array) -> Array:
        """From a gradient by the ratios to that by the shares."""
        slopes, ratios = slopes.copy(), self.ratios(shares)
        for level in reversed(self._levels):
            np.add.at(slopes, self._parents[level], slopes[level] * shares[level])
            slopes[level] *= ratios[self._parents[level]]
        return slopes

    def unseen(self, ratios: Array, sizes: Sequence[int]) -> float:
        """The least probability, over the responses, that is left once each state has its greatest share."""
        return min(
            float(1 - ratios[places].reshape(-1, sizes[node]).max(axis=0).sum())
            for (node, _), places in self._speaking.items()
        )

    def are_apart(self, asked: Collection[Scope]) -> bool:
        """Whether `manski` can bound each scope apart: a response alone, or with the one that says if it is seen."""
        latest = Counter(max(each) for each in asked if each)
        for first, last, *more in (sorted(each) for each in asked if len(each) > 1):
            conditions = {scope(self.shares[at].condition) for at in self._speaking.get(last, ())}
            plain = first in self._speaking and not any(self.shares[at].condition for at in self._speaking[first])
            if more or latest[last] > 1 or self.rivals.any() or not plain or not conditions <= {frozenset([first])}:
                return False
        return True

    def manski(self, objective: Polynomial, ratios: Array, sizes: Sequence[int]) -> tuple[Polynomial, Array]:
        """The worst case for a sum over single responses, as their probabilities, with its gradient by the ratios.

        A response has each state at least as often as is seen under any one condition (Manski, 1990; Kitagawa, 2021),
        and has its cheapest state otherwise.
        """
        worst, slopes = dict(ONE), np.zeros(len(ratios))
        for response in dict.fromkeys(each[0][0] for each in objective if len(each) == 1):
            keys = [((response, state),) for state in range(sizes[response[0]])]
            costs, seen = np.array([objective.get(key, 0.0) for key in keys]), np.zeros(len(keys))
            if response in self._speaking:
                places = np.reshape(self._speaking[response], (-1, len(keys)))
                best = places[ratios[places].argmax(axis=0), range(len(keys))]
                seen, slopes[best] = ratios[best], costs - costs.min()
            seen[costs.argmin()] += 1 - seen.sum()
            worst |= dict(zip(keys, seen.tolist(), strict=True))
        # Under a condition, a response is either seen in full or not at all.
        for condition, response in dict.fromkeys((each[:1], each[1][0]) for each in objective if len(each) == 2):
            pairs = [(*condition, (response, state)) for state in range(sizes[response[0]])]
            costs, seen = np.array([objective.get(key, 0.0) for key in pairs]), np.zeros(len(pairs))
            if pairs[0] in self._numbers:
                seen = ratios[own := [self._numbers[key] for key in pairs]]
                slopes[own] += costs
            else:
                seen[costs.argmin()] = ratios[self._numbers[condition]]
                slopes[self._numbers[condition]] += costs.min()
            worst |= dict(zip(pairs, seen.tolist(), strict=True))
        return {key: worst[key] for key in objective}, slopes
