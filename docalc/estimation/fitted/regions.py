"""The search for regions of the covariates in which a treatment does not occur.

Sparse tails are empty by chance in any sample, so a region counts only if the rows around it show that it is not.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from docalc.estimation.fitted.rows import Index, Rows
from docalc.numeric.counting import strata
from docalc.numeric.table import Array, Mask

MISSED = 10  # the treated rows that a region should have had, for their absence to count
RANKS = 4096
_SUBGROUPS = 40
_ABRUPT, _ABRUPT_INSIDE = 13, 25  # treated rows within half its width of an empty run: at an end, and between others
_SMALL = 0.005  # the share of the rows under which an empty run is passed over
_CHUNK = 20_000  # rows


class Regions:
    """It keeps the ranks of each column, which all the treatments share."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._ranks = rows, cache(self._ranked)

    def _ranked(self, name: str) -> Index:
        """Each row's place among the column's values, or among as many of them as are worth telling apart."""
        column = self._rows.columns[name]
        column = np.nan_to_num(column) if name in self._rows.gappy else column
        if name in self._rows.states:
            return column.astype(np.intp)
        if len(column) <= RANKS:
            return np.unique(column, return_inverse=True)[1]
        # Searching for sorted values is several times as fast, and so is sorting a part that fits in the cache.
        marks, ranks = np.unique(column[:: -(-len(column) // RANKS)]), np.empty(len(column), np.intp)
        for start in range(0, len(column), _CHUNK):
            order = start + np.argsort(column[start : start + _CHUNK])
            ranks[order] = np.searchsorted(marks, column[order])
        return ranks

    def empty(self, everyone: Array, treated: Mask, names: Sequence[str], large: float) -> Iterator[Mask]:
        """States and ranges with no treated row: first among all rows, then within each state of another covariate."""
        among, total, ranks = everyone > 0, everyone.sum(), {name: self._ranks(name) for name in names}
        discrete = [name for name in names if name in self._rows.states]
        states = [(name, state) for name in discrete for state in range(ranks[name].max() + 1)][:_SUBGROUPS]
        subgroups = np.array([among, *(among & (ranks[name] == state) for name, state in states)])
        suspects = self._suspects(everyone, treated, names, subgroups, large * total)
        for number in np.flatnonzero(suspects.any(0)):
            inside = subgroups[number]
            chosen, hit = np.flatnonzero(inside), np.flatnonzero(inside & treated)
            for name in compress(names, suspects[:, number]):
                mass = np.bincount(ranks[name][chosen], everyone[chosen]).astype(float)
                hits = np.bincount(ranks[name][hit], everyone[hit], len(mass)).astype(float)
                if name in discrete:
                    empty = (hits == 0) & (mass * hits.sum() / mass.sum() >= (MISSED if number else 3))
                    if not number and mass @ (hits == 0) > large * total:  # many rare states, as in an identifier
                        empty = hits == 0
                else:
                    empty = _empty_range(mass, hits, _SMALL * total, large * total)
                if empty.any():
                    yield inside & empty.take(ranks[name], mode="clip")
        if len(discrete) == len(names):
            cells, _ = strata([ranks[name] for name in names], [ranks[name].max() + 1 for name in names], len(treated))
            empty = among & (np.bincount(cells, treated)[cells] == 0)
            if empty.any() and everyone @ treated >= MISSED * len(np.unique(cells[among])):
                yield empty

    def _suspects(self, everyone: Array, treated: Mask, names: Sequence[str], subgroups: Mask, large: float) -> Mask:
        """For each column and subgroup, whether a region may be empty. Coarse bins rule out most pairs at once."""
        shortest = min(large, max(_SMALL * everyone.sum(), 2 * _ABRUPT_INSIDE))  # of an inner run that counts
        bins = []  # for each column, the bin of each rank
        for name in names:
            sizes = np.bincount(self._ranks(name), everyone)
            coarse = np.unique((np.cumsum(sizes) - sizes) // (shortest / 3), return_inverse=True)[1]
            bins.append(np.arange(len(sizes)) if name in self._rows.states else coarse)
        ends = np.cumsum([0, *(each[-1] + 1 for each in bins)])
        counts = np.zeros((2, ends[-1], len(subgroups)), np.float32)
        for start in range(0, len(everyone), _CHUNK):
            part = slice(start, start + _CHUNK)
            places = np.array(
                [(own + end)[self._ranks(name)[part]] for name, own, end in zip(names, bins, ends, strict=False)]
            ).T
            shares = (subgroups[:, part] * everyone[part]).astype(np.float32).T
            for side, chosen in enumerate([~treated[part], treated[part]]):
                own = places[chosen].ravel()
                table = csr_array(
                    (np.ones(len(own), np.float32), own, np.arange(0, len(own) + 1, len(names))),
                    (chosen.sum(), ends[-1]),
                )
                counts[side] += table.T @ shares[chosen]
        found = []
        for name, own, (untreated, hits) in zip(names, bins, np.split(counts, ends[1:-1], 1), strict=True):
            if name in self._rows.states:
                found.append(((hits == 0) & (untreated > 0)).any(0))
                continue
            # A run is at most some empty bins, and the untreated rows of a bin on each side that has several values.
            untreated = untreated * ((hits == 0) | (np.bincount(own) > 1)[:, None])
            reached = np.cumsum(untreated, 0)
            outer = 2 * (_ABRUPT_INSIDE - _ABRUPT)  # by which a run at an end may be shorter
            starts = np.maximum.accumulate(np.where(hits > 0, reached - untreated, -outer))
            inner = (reached[1:] - starts[:-1]).max(0, initial=0)
            longest = np.max([inner, reached[0] + outer, reached[-1] + outer - starts[-1]], 0)
            found.append((longest >= 0.99 * shortest) & (reached[-1] > 0))
        return np.array(found)


def _empty_range(mass: Array, hits: Array, small: float, large: float) -> Mask:
    """Among sorted values, a run with no treated row that is large, or that ends too abruptly to be a thin tail."""
    found, empty = np.flatnonzero(hits), np.zeros(len(hits), dtype=bool)
    longest = np.add.reduceat(mass * (hits == 0), np.concatenate([[0], found])).max()
    if longest < min(large, max(small, 2 * _ABRUPT)):  # the usual case: no run could pass either test
        return empty
    starts, ends = np.concatenate([[0], found + 1]), np.concatenate([found, [len(hits)]])
    below, hits_below = (np.concatenate([[0], np.cumsum(each)]) for each in (mass, hits))
    sizes = below[ends] - below[starts]
    beside = np.maximum(
        hits_below[starts] - np.interp(below[starts] - sizes / 2, below, hits_below),
        np.interp(below[ends] + sizes / 2, below, hits_below) - hits_below[ends],
    )
    # There are two outer runs and many inner ones, so an inner one needs more evidence.
    abrupt = beside >= np.where((starts == 0) | (ends == len(hits)), _ABRUPT, _ABRUPT_INSIDE)
    wide = (sizes >= large) & (sizes * hits.sum() / mass.sum() >= MISSED)
    suspects = sizes * (abrupt & (sizes >= small) | wide)
    empty[starts[suspects.argmax()] : ends[suspects.argmax()]] = suspects.any()
    return empty
