"""The rows that models are fitted to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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


@dataclass(frozen=True, eq=False)
class Rows:
    """Columns with weights that add up to the effective number of observations.

    A discrete column holds the positions of its states, and a blank is NaN.
    """

    columns: Mapping[str, Array]
    states: Mapping[str, Sequence[str]]  # of the discrete columns
    weights: Array
    units: Index  # rows that share one are the same cluster, or are pieces of one row with a count
    whole: Mask  # whether a row's unit is one observation or cluster, which must stay in one fold
    measured: Collection[str] = ()  # the columns that are declared continuous
    categorical: Collection[str] = ()  # those that are declared discrete, or are categories by their type

    @classmethod
    def of(cls, found: Columns, whole: bool = False) -> "Rows":
        columns = found.numbers | {name: codes.astype(float) for name, codes in found.codes.items()}
        units = np.arange(len(found.weights)) if found.clusters is None else found.clusters.astype(np.intp)
        return cls(columns, found.states, found.weights, units, np.full(len(units), whole))

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def gappy(self) -> set[str]:
        """The columns that have blanks."""
        return {name for name, column in self.columns.items() if np.isnan(column).any()}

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

    def take(self, chosen: Mask | Index) -> "Rows":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        parts = self.weights[chosen], self.units[chosen], self.whole[chosen]
        return Rows(columns, self.states, *parts, self.measured, self.categorical)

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
        cards, starts = np.where(self.whole[first], 1, sizes)[order], np.empty(len(first), np.intp)
        starts[order] = np.cumsum(cards) - cards
        folds: Index = (starts[unit] + np.where(self.whole, 0, np.arange(len(unit)) - first[unit])) % count
        return folds

    @staticmethod
    def training_sets(folds: Index, weights: Array) -> Iterator[tuple[Index, Index]]:
        """The rows of each fold, and the others that have weight. A lone fold is its own training set."""
        for fold in np.unique(folds):
            training = np.flatnonzero(weights * (folds != fold))
            yield np.flatnonzero(folds == fold), training if len(training) else np.flatnonzero(weights)

    def varies_within_units(self, name: str) -> bool:
        seen = self.matching({}, [name])
        _, first, unit = np.unique(self.units[seen], True, True)
        column = self.columns[name][seen]
        return bool((column != column[first][unit]).any())

    def names_units(self, name: str) -> bool:
        """Whether a column may hold categories of which each lies in very few clusters, as a site's number does."""
        seen = self.matching({}, [name]) & self.whole
        if name in self.measured or not seen.any() or (self.columns[name][seen] % 1).any():
            return False
        _, value, sizes = np.unique(self.columns[name][seen], return_inverse=True, return_counts=True)
        spread = np.bincount(np.unique(self.units[seen].astype(np.int64) * len(sizes) + value) % len(sizes))
        confined = (spread <= _FEW_CLUSTERS) & (sizes >= 2 * spread)
        return bool(sizes[confined].sum() > _CONFINED * sizes.sum())

    def resampled(self, random: np.random.Generator) -> "Rows":
        """A draw of the bootstrap, over clusters or else over observations."""
        counts, split = np.zeros(len(self.weights)), ~self.whole
        if split.any():
            weights = self.weights[split]
            counts[split] = random.multinomial(round(weights.sum()), weights / weights.sum())
        units, unit = np.unique(self.units[self.whole], return_inverse=True)
        drawn = np.bincount(random.integers(max(len(units), 1), size=len(units)), minlength=len(units))
        counts[self.whole] = self.weights[self.whole] * drawn[unit]
        return replace(self, weights=counts).take(counts > 0)


def arranged(rows: Rows, pieces: int) -> tuple[Rows, Index]:
    """The rows in an order of their own, so that neither the data's order nor the use of counts changes a result.

    Equal rows are merged, and a count is then cut into up to so many pieces. The second result has, for each given
    row, the place of its first piece.
    """
    names = sorted(rows.columns, key=lambda name: (name in rows.states, name))
    keys = [np.nan_to_num(rows.columns[name], nan=np.inf) for name in names]
    if rows.whole.any():
        keys += [rows.weights * rows.whole, np.where(rows.whole, rows.units, 0.0)]
    order = np.argsort(keys[0])
    changes = keys[0][order[1:]] != keys[0][order[:-1]]
    if not changes.all():
        order = np.lexsort(keys[::-1])
        changes = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0) | rows.whole[order[1:]]
    changes = np.concatenate([[True], changes])
    starts = np.flatnonzero(changes)
    weights, whole = np.add.reduceat(rows.weights[order], starts), rows.whole[order[starts]]
    cuts = np.where(whole, 1, np.ceil(weights - 1e-9).clip(1, pieces)).astype(np.intp)
    # A unit is named by where it first stands, so that the data's own numbering of its rows does not matter.
    _, first, unit = np.unique(np.where(whole, rows.units[order[starts]], -1 - starts), True, True)
    places = np.empty(len(order), np.intp)
    places[order] = (np.cumsum(cuts) - cuts)[np.cumsum(changes) - 1]
    taken = rows.take(order[starts].repeat(cuts))
    return replace(taken, weights=(weights / cuts).repeat(cuts), units=first[unit].repeat(cuts)), places
