"""The rows that models are fitted to."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha1
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from docalc.data.dataset import Columns
from docalc.numeric.table import Array, Mask

SOURCE = ""  # the name of the column that says which data set a row is from; no variable has it
FEW_STATES = 16  # up to so many values of some symbols, each gets a model of its own
_FEW_CLUSTERS, _CONFINED = 5, 0.02  # a category in so few clusters is confined; the share of rows at which that counts

Index = NDArray[np.intp]
# Values for some columns: a number, or the position of a state.
Setting = Mapping[str, float]


def digest(array: Array | Mask) -> bytes:
    return sha1(np.ascontiguousarray(array).data, usedforsecurity=False).digest()


class Groups(NamedTuple):
    """A confounder that names many small groups, and the columns that stand for it in models."""

    name: str
    means: Mapping[str, str]  # from the column of each group mean to the one that it is a mean of
    labelled: Collection[str] = ()  # which the means replace: the confounder, and any that names unions of its groups

    def means_of(self, names: Collection[str]) -> list[str]:
        return [mean for mean, name in self.means.items() if name in names]

    def variables(self, columns: Iterable[str]) -> tuple[str, ...]:
        """Those that a model's columns stand for."""
        return tuple(dict.fromkeys([*(name for name in columns if name not in self.means), *self.labelled]))


@dataclass(frozen=True, eq=False)
class Rows:
    """Columns with weights that add up to the effective number of observations.

    A discrete column holds the positions of its states, and a blank is NaN.
    """

    columns: Mapping[str, Array]
    states: Mapping[str, Sequence[str]]  # of the discrete columns
    weights: Array
    origins: Index  # rows that share one are pieces of one row with a count
    clusters: Index  # -1 where the observations are independent
    sampled: Mask  # whether the weight is a sampling weight, so that the row is one observation
    measured: Collection[str] = ()  # the columns whose numbers are no categories
    categorical: Collection[str] = ()  # those that are declared discrete, or are categories by their type
    groups: Groups | None = None

    @classmethod
    def of(cls, found: Columns, sampling: bool = False) -> "Rows":
        columns = found.numbers | {name: codes.astype(float) for name, codes in found.codes.items()}
        size = len(found.weights)
        clusters = np.full(size, -1) if found.clusters is None else found.clusters.astype(np.intp)
        return cls(columns, found.states, found.weights, np.arange(size), clusters, np.full(size, sampling))

    @cached_property
    def clustered(self) -> Mask:
        return self.clusters >= 0

    @cached_property
    def units(self) -> Index:
        """Each row's cluster, or else its origin."""
        return np.where(self.clustered, self.clusters, self.origins)

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def gappy(self) -> set[str]:
        """The columns that have blanks."""
        return {name for name, column in self.columns.items() if np.isnan(column).any()}

    @cached_property
    def group(self) -> Index:
        """Each row's number among the `groups`."""
        assert self.groups
        return np.unique(self.columns[self.groups.name], return_inverse=True)[1]

    @cached_property
    def group_leader(self) -> Index:
        """For each row, the first row of its group."""
        return np.unique(self.group, return_index=True)[1][self.group]

    def group_totals(self, values: Array | Mask) -> Array:
        """For each row, the weighted sum over its group."""
        return np.asarray(np.bincount(self.group, self.weights * values)[self.group])

    def mean(self, values: Array | Mask) -> float:
        return float(self.weights @ values) / self.total

    def matching(self, setting: Setting, filled: Collection[str] = ()) -> Mask:
        """The rows that have these values, and no blank in the `filled` columns."""
        found = np.ones(len(self.weights), dtype=bool)
        for name, value in setting.items():
            found &= self.columns[name] == value
        for name in self.gappy.intersection(filled):
            found &= ~np.isnan(self.columns[name])
        return found

    def is_first_of_two(self, event: Setting) -> bool:
        """Whether the event is like X=0 beside X=1. A model is fitted to the second, as a user would fit it."""
        return [(len(self.states.get(name, ())), value) for name, value in event.items()] == [(2, 0)]

    def take(self, chosen: Mask | Index) -> "Rows":
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        columns = {name: column.take(chosen) for name, column in self.columns.items()}
        parts = self.weights[chosen], self.origins[chosen], self.clusters[chosen], self.sampled[chosen]
        return Rows(columns, self.states, *parts, self.measured, self.categorical, self.groups)

    def may_be_categories(self, name: str) -> bool:
        """Whether a column has states, or whole numbers that are not declared to be a measure."""
        column = self.columns[name]
        return name in self.states or not (name in self.measured or (np.floor(column) < column).any())

    def spell(self, setting: Setting) -> str:
        """As in "X=yes, dose=2.5"."""
        return ", ".join(
            f"{name}{'=' * (name != SOURCE)}{self.states[name][int(value)] if name in self.states else f'{value:g}'}"
            for name, value in setting.items()
        )

    def folds(self, count: int, strata: Sequence[str], random: np.random.Generator) -> Index:
        """Deal the units into folds, evenly within the strata. The pieces of a count go to one fold each."""
        _, first, unit, sizes = np.unique(self.units, True, True, True)
        order = np.lexsort([random.permutation(len(first)), *[self.columns[name][first] for name in strata]])
        cards, starts = np.where(self.clustered[first], 1, sizes)[order], np.empty(len(first), np.intp)
        starts[order] = np.cumsum(cards) - cards
        folds: Index = (starts[unit] + np.where(self.clustered, 0, np.arange(len(unit)) - first[unit])) % count
        return folds

    @staticmethod
    def training_sets(folds: Index, weights: Array) -> Iterator[tuple[Index, Index]]:
        """The rows of each fold, and the others that have weight. A lone fold is its own training set."""
        for fold in np.unique(folds):
            training = np.flatnonzero(weights * (folds != fold))
            yield np.flatnonzero(folds == fold), training if len(training) else np.flatnonzero(weights)

    def varies_within_clusters(self, name: str) -> bool:
        seen = self.matching({}, [name])
        _, first, unit = np.unique(self.units[seen], True, True)
        column = self.columns[name][seen]
        return bool((column != column[first][unit]).any())

    def names_clusters(self, name: str) -> bool:
        """Whether a column may hold categories of which each lies in very few clusters, as a site's number does."""
        seen = self.matching({}, [name]) & self.clustered
        if not seen.any() or not self.may_be_categories(name):
            return False
        _, value, sizes = np.unique(self.columns[name][seen], return_inverse=True, return_counts=True)
        spread = np.bincount(np.unique(self.units[seen].astype(np.int64) * len(sizes) + value) % len(sizes))
        confined = (spread <= _FEW_CLUSTERS) & (sizes >= 2 * spread)
        return bool(sizes[confined].sum() > _CONFINED * sizes.sum())

    def resampled(self, random: np.random.Generator) -> "Rows":
        """A draw of the bootstrap, over clusters or else over observations."""
        counts, whole = np.zeros(len(self.weights)), self.clustered | self.sampled
        split = ~whole
        if split.any():
            weights = self.weights[split]
            counts[split] = random.multinomial(round(weights.sum()), weights / weights.sum())
        units, unit = np.unique(self.units[whole], return_inverse=True)
        drawn = np.bincount(random.integers(max(len(units), 1), size=len(units)), minlength=len(units))
        counts[whole] = self.weights[whole] * drawn[unit]
        return replace(self, weights=counts).take(counts > 0)


def arranged(rows: Rows, pieces: int) -> tuple[Rows, Index]:
    """The rows in an order of their own, so that neither the data's order nor the use of counts changes a result.

    Equal rows are merged, and a count is then cut into up to so many pieces. The second result has, for each given
    row, the place of its first piece.
    """
    names = sorted(rows.columns, key=lambda name: (name in rows.states, name))
    keys = [
        np.nan_to_num(rows.columns[name], nan=np.inf) if name in rows.gappy else rows.columns[name] for name in names
    ]
    if rows.sampled.any() or rows.clustered.any():
        keys += [rows.weights * rows.sampled, rows.clusters.astype(float)]
    order = np.argsort(keys[0])
    changes = keys[0][order[1:]] != keys[0][order[:-1]]
    if not changes.all():
        order = np.lexsort(keys[::-1])
        changes = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0) | rows.sampled[order[1:]]
    changes = np.concatenate([[True], changes])
    starts = np.flatnonzero(changes)
    merged = replace(rows.take(order[starts]), weights=np.add.reduceat(rows.weights[order], starts), origins=starts)
    cuts = np.where(merged.sampled, 1, np.ceil(merged.weights - 1e-9).clip(1, pieces)).astype(np.intp)
    # A cluster is named by where it first stands, so that the data's own numbering does not matter.
    _, first, cluster = np.unique(merged.clusters, True, True)
    clusters = np.where(merged.clustered, starts[first[cluster]], -1)
    places = np.empty(len(order), np.intp)
    places[order] = (np.cumsum(cuts) - cuts)[np.cumsum(changes) - 1]
    cut = replace(merged, weights=merged.weights / cuts, clusters=clusters)
    return cut.take(np.arange(len(cuts)).repeat(cuts)) if cuts.max() > 1 else cut, places
