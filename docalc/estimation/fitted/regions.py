"""The search for regions of the covariates in which a treatment does not occur.

Sparse tails are empty by chance in any sample, so a region counts only if the rows around it show that it is not.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import compress, islice, pairwise

import numpy as np
from scipy.sparse import csc_array

from docalc.estimation.fitted.rows import Index, Rows, digest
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
        self._last: tuple[Hashable, Mask] | None = None  # what `_suspects` found for the other arm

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
        states = islice(((name, state) for name in discrete for state in range(ranks[name].max() + 1)), _SUBGROUPS)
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
        """For each column and subgroup, whether a region may be empty. One count serves both arms of a treatment."""
        key = tuple(names), digest(everyone), large
        if self._last and self._last[0] == (key, digest(treated)):
            return self._last[1]
        shortest = min(large, max(_SMALL * everyone.sum(), 2 * _ABRUPT_INSIDE))  # of an inner run that counts
        discrete = np.array([name in self._rows.states for name in names])
        found = np.zeros((2, len(names), len(subgroups)), bool)
        if chosen := list(compress(names, discrete)):
            ends = np.cumsum([0, *(len(self._rows.states[name]) for name in chosen)])
            cells = {name: np.arange(*bounds) for name, bounds in zip(chosen, pairwise(ends), strict=True)}
            seen = self._counts(everyone, treated, subgroups, cells, ends[-1]) > 0
            found[:, discrete] = np.logical_or.reduceat(seen & ~seen[::-1], ends[:-1], 1)
        if chosen := list(compress(names, ~discrete)):
            # Coarse bins rule out most pairs at once.
            bins = [_bins(np.bincount(self._ranks(name), everyone).astype(float), shortest / 3) for name in chosen]
            most = max(each[-1] for each in bins) + 1
            cells = {name: bins[place] * len(chosen) + place for place, name in enumerate(chosen)}
            counts = self._counts(everyone, treated, subgroups, cells, most * len(chosen))
            mixed = np.transpose([np.bincount(each, minlength=most) > 1 for each in bins])
            found[:, ~discrete] = _longest_runs(counts.reshape(2, most, len(chosen), -1), mixed) >= 0.99 * shortest
        self._last = (key, digest(~treated & (everyone > 0))), found[1]
        return np.asarray(found[0])

    def _counts(self, everyone: Array, treated: Mask, subgroups: Mask, cells: Mapping[str, Index], size: int) -> Array:
        """The untreated and the treated rows, by cell and subgroup. `cells` has that of each rank of each column."""

        def counted(part: slice) -> Array:
            places = np.array([own[self._ranks(name)[part]] for name, own in cells.items()], np.int32)
            places += treated[part] * np.int32(size)
            ones, starts = np.ones(places.size, np.float32), np.arange(0, places.size + 1, len(cells), dtype=np.int32)
            table = csc_array((ones, places.T.ravel(), starts), (2 * size, places.shape[1]))
            shares = np.multiply(subgroups[:, part].T, everyone[part, None], dtype=np.float32, order="C")
            return np.asarray(table @ shares).reshape(2, size, -1)

        return reduce(np.add, (counted(slice(start, start + _CHUNK)) for start in range(0, len(everyone), _CHUNK)))


def _bins(sizes: Array, width: float) -> Index:
    """For each rank, a bin that ends soon after it holds so many rows."""
    starts = ((np.cumsum(sizes) - sizes) / width).astype(np.intp)
    return np.concatenate([[0], np.cumsum(starts[1:] > starts[:-1])])


def _longest_runs(counts: Array, mixed: Mask) -> Array:
    """The most rows of one arm that may lie together, from counts by arm, bin, column and subgroup.

    A run is at most some bins without the other arm, and its own rows in a `mixed` bin on each side. A bin is mixed
    if it has several values.
    """
    outer = 2 * (_ABRUPT_INSIDE - _ABRUPT)  # by which a run at an end may be shorter
    run, longest = np.full_like(counts[:, 0], outer), np.zeros_like(counts[:, 0])
    for own, several in zip(counts.swapaxes(0, 1), mixed[..., None], strict=True):
        alone = own[::-1] == 0
        mass = own * (alone | several)
        np.maximum(longest, run + mass, out=longest)
        run = run * alone + mass
    return np.asarray(np.maximum(longest, run + outer) * counts.any(1))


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
