"""An open table: the labels, counts and numbers of its columns, whichever engine holds them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from docalc import limits, progress
from docalc.data import columns as arrays
from docalc.data import labels
from docalc.data.columns import Coded, Column
from docalc.data.data import SAMPLING, Data
from docalc.data.engines import Request, frame_source
from docalc.errors import DocalcError, listing
from docalc.numeric.counting import distinct, tally
from docalc.numeric.table import Array, Codes, Mask

COLUMN_STATES = 100_000
TABLE_CELLS = 100_000_000
# Tables that fit in this many cells together share one pass over data that is not in memory.
_PASS_CELLS = 1 << 20


class Distinct(NamedTuple):
    """The distinct rows in lexical order. Row r has the state states[c][codes[c, r]] in column c."""

    columns: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    codes: Codes  # of the narrowest unsigned type, so widen them before any arithmetic
    counts: Array


class Columns(NamedTuple):
    """Aligned columns, in the order of the data."""

    numbers: dict[str, Array]
    codes: dict[str, Codes]
    states: dict[str, tuple[str, ...]]
    weights: Array  # positive; all 1 if the data has none
    clusters: Codes | None = None  # each row's cluster, numbered from 0 without gaps


@dataclass
class _Block:
    """Some columns of the rows that count."""

    columns: dict[str, Column]
    weights: Array | None
    size: int
    grouped: bool  # whether an engine has merged equal rows
    codes: dict[str, Codes] = field(default_factory=dict)


class Dataset:
    """Columns of a Data whose source is open, read when they are first needed. Make one with `open_data`.

    A blank in a column that is read is an error, unless the Data drops the rows with a blank in any of `columns`.
    With `keep_blanks`, a blank is the last state, "", or the number NaN. Sampling weights are scaled to a mean of 1.
    `variables` are all those that the study is about, by which a frequency table is known.
    """

    def __init__(
        self, data: Data, columns: Iterable[str], keep_blanks: bool = False, variables: Sequence[str] = ()
    ) -> None:
        self.data, self.source, self.columns = data, frame_source(data.source), tuple(dict.fromkeys(columns))
        self.variables = variables
        self._cluster = [] if data.cluster is None else [data.cluster]
        self._keep_blanks = keep_blanks or not self.columns
        self._weights = None if data.weights is None else self.source.position(data.weights)
        owner = {self._weights: "the weights"}
        for name in self.columns:
            if (other := owner.setdefault(self.source.position(name), name)) != name:
                raise DocalcError(f"The column {self.source.heading(name)} cannot be both {other} and {name}.")
        self._blocks: list[_Block] = []
        self._states: dict[str, tuple[str, ...]] = {}
        self._heads: dict[str, Column] = {}
        self._totals: tuple[float, float] | None = None

    def select(self, columns: Iterable[str], keep_blanks: bool = False) -> "Dataset":
        """The same table, for other columns."""
        if (columns := tuple(columns)) == self.columns and keep_blanks == self._keep_blanks:
            return self
        return Dataset(self.data, columns, keep_blanks, self.variables)

    @property
    def sampling(self) -> bool:
        """Whether the weights are declared to be sampling weights."""
        return self.data.weights is not None and self.data.weight_type == SAMPLING

    @property
    def total(self) -> float:
        """How many rows count: the sum of the weights, if those are counts."""
        return self._counted()[0]

    @property
    def dropped(self) -> float:
        """How many rows were left out for their blanks, counted like `total`."""
        return self._counted()[1]

    def refuse_doubtful_na(self, names: Iterable[str] | None = None) -> None:
        """For work that has kept the blanks, and now takes every other label as a state."""
        for name in self.columns if names is None else names:
            self._refuse_na(name, self.states(name))

    def _refuse_na(self, name: str, states: Sequence[str]) -> None:
        if name not in self.data.discrete and name not in self.source.declared:
            labels.refuse_doubtful_na(states, name, self.source.has_nulls)

    def states(self, name: str) -> tuple[str, ...]:
        """The labels that occur in a column, in natural order, or else all those that the graph declares."""
        if name not in self._states:
            self._codes(self._block([name]), name)
        return self._states[name]

    def tables(self, families: Iterable[Sequence[str]]) -> list[Array]:
        """Dense tables of counts, with an axis for each name, in as few passes over the data as their sizes allow."""
        families = list(families)
        self.load(families)
        cells = [math.prod(len(self.states(name)) for name in names) for names in families]
        if sum(cells) > TABLE_CELLS:
            widest = listing(f"{name} ({len(self.states(name)):,})" for name in families[cells.index(max(cells))])
            way_out = f"The largest table has the states of {widest}. Group their values, or use fewer variables."
            limits.require(sum(cells), TABLE_CELLS, "cells in the tables of counts", way_out)
        return [tally(*self._coded(names)) for names in families]

    def distinct(self, names: Sequence[str] | None = None) -> Distinct:
        """The distinct rows over some columns, by default all, and how often each occurs."""
        names = self.columns if names is None else tuple(names)
        codes, counts = distinct(*self._coded(names))
        return Distinct(names, tuple(map(self.states, names)), codes, counts)

    def rows(self, numbers: Sequence[str], coded: Sequence[str] = ()) -> Columns:
        """Some columns as floats and others as codes, row by row."""
        block = self._block([*numbers, *coded, *self._cluster], grouped=False)
        floats = {name: self._numbers(block.columns[name], name) for name in numbers}
        weights = np.ones(block.size) if block.weights is None else block.weights
        found = Columns(floats, {name: self._codes(block, name) for name in coded}, {}, weights, self._clusters(block))
        found.states.update({name: self._states[name] for name in coded})
        # A label such as NA turns out to be a blank only here, where a number is needed.
        gaps = {name: gap for name, values in floats.items() if (gap := np.isnan(values)).any()}
        if not gaps or self._keep_blanks:
            return found
        kept, left, (total, _) = self._weighed(weights, np.ones(block.size, bool), gaps)
        self._totals = total, self.total + self.dropped - total
        for name in [name for name in coded if name not in self.source.declared]:
            column = Coded(found.codes[name][kept], found.states[name])
            found.states[name] = tuple(sorted(arrays.used_labels(column), key=labels.natural_key))
            found.codes[name] = arrays.recoded(column, found.states[name])
        found.codes.update({name: found.codes[name][kept] for name in coded if name in self.source.declared})
        return found._replace(
            numbers={name: values[kept] for name, values in floats.items()},
            weights=cast(Array, left),
            clusters=None if found.clusters is None else np.unique(found.clusters[kept], return_inverse=True)[1],
        )

    def values(self, name: str, states: Sequence[str]) -> Array:
        """The number that each of these states of a column spells."""
        values = self._numbers(Coded(np.arange(len(states)), states), name)
        for index in np.flatnonzero(np.isnan(values)).tolist():
            raise DocalcError(f"The column {name} must hold numbers, but it holds {states[index]!r}.")
        return values

    def continuous(self, few_rows: bool = True) -> list[str]:
        """The columns that are declared continuous, and those with no declared kind that look it.

        Those have more than 20 distinct numbers, or 10 if some are not whole. A handful of rows cannot hold so many,
        so with `few_rows` it is also enough that no two numbers are the same, and that some are not whole.
        """
        undeclared = [name for name in self.columns if name not in self.data.continuous + self.data.discrete]
        undeclared = [name for name in undeclared if not self.source.categorical(self.source.position(name))]
        # More rows can only add values, so the first rows may settle it.
        heads = self._head(undeclared)
        found = {*self.data.continuous, *(name for name in undeclared if arrays.is_many_valued(heads[name]))}
        # Reading the declared ones too lets one pass over the data serve all the discrete columns.
        self.load([name] for name in self.columns if name not in found)
        for name in [name for name in undeclared if name not in found]:
            if arrays.is_many_valued(self._block([name]).columns[name]) or (few_rows and self._never_repeats(name)):
                found.add(name)
        return [name for name in self.columns if name in found]

    def load(self, families: Iterable[Sequence[str]]) -> None:
        """Read ahead for tables over these groups of columns, so that they share passes over the data."""
        waiting = [names for names in families if self._loaded(names) is None]
        every = list(dict.fromkeys(name for names in waiting for name in names))
        passes = [every] if waiting else []
        if len(waiting) > 1 and not self.source.small:
            sizes, passes = {name: arrays.distinct_count(head) for name, head in self._head(every).items()}, [[]]
            for names in waiting:
                joined = list(dict.fromkeys([*passes[-1], *names]))
                if passes[-1] and joined != passes[-1] and math.prod(sizes[name] for name in joined) > _PASS_CELLS:
                    passes.append(list(names))
                else:
                    passes[-1] = joined
        for names in progress.track(passes, "Counting", unit="pass") if len(passes) > 1 else passes:
            self._block(names)

    def _positions(self, names: Iterable[str]) -> list[int]:
        return list(map(self.source.position, names))

    def _counted(self) -> tuple[float, float]:
        if self._totals is None:
            self._block([])
        assert self._totals is not None
        return self._totals

    def _head(self, names: Sequence[str]) -> dict[str, Column]:
        if new := [name for name in dict.fromkeys(names) if name not in self._heads]:
            for name, column in zip(new, self.source.head(self._positions(new)), strict=True):
                self._heads[name] = arrays.blanked(column, self.data.na)
        return {name: self._heads[name] for name in names}

    def _loaded(self, names: Sequence[str], grouped: bool = True) -> _Block | None:
        fitting = (block for block in self._blocks if grouped or not block.grouped)
        return next((block for block in fitting if all(name in block.columns for name in names)), None)

    def _block(self, names: Sequence[str], grouped: bool = True) -> _Block:
        grouped = grouped and not self.sampling  # each row is an observation of its own
        if block := self._loaded(names, grouped):
            return block
        # Where rows with blanks are dropped, every column has a say in which rows those are.
        deciding = [*self.columns, *self._cluster] if self.data.drop_missing and not self._keep_blanks else ()
        names = list(dict.fromkeys([*names, *(deciding if self.source.in_memory else ())]))
        # Any column serves to count the rows.
        if not (names := names or [*self.columns, *self.source.headings][:1]):
            raise DocalcError(f"There are no columns to read in {self.source.title}.")
        others, na = [name for name in deciding if name not in names], self.data.na
        fetched = self.source.fetch(
            Request(self._positions(names), self._weights, self._positions(others), grouped, na)
        )
        columns = {name: arrays.blanked(column, na) for name, column in zip(names, fetched.columns, strict=True)}
        size, weights = arrays.length(fetched.columns[0]), fetched.repeats
        kept = np.ones(size, bool)
        if fetched.weights is not None:
            weights = self._row_weights(fetched.weights) * (1 if weights is None else weights)
            kept = weights > 0
        if not kept.any():
            raise DocalcError(f"There are no rows in {self.source.title}{' with a count above 0' if size else ''}.")
        gaps = {n: gap for n in names if (gap := arrays.blank_rows(columns[n])) is not None and (gap & kept).any()}
        if fetched.incomplete is not None and fetched.incomplete.any():
            gaps[listing(others)] = fetched.incomplete
        kept, weights, totals = self._weighed(weights, kept, {} if self._keep_blanks else gaps)
        if not kept.all():
            columns, size = {name: arrays.taken(column, kept) for name, column in columns.items()}, int(kept.sum())
        self._totals = self._totals or totals
        if self.source.in_memory and self._blocks and not deciding:  # the rows are the same ones
            self._blocks[0].columns = columns | self._blocks[0].columns
            return self._blocks[0]
        self._blocks.append(_Block(columns, weights, size, grouped and not self.source.in_memory))
        return self._blocks[-1]

    def _weighed(
        self, weights: Array | None, kept: Mask, gaps: dict[str, Mask]
    ) -> tuple[Mask, Array | None, tuple[float, float]]:
        """The rows that stay without those with gaps, their weights, and how many observations stay and are dropped."""
        counts, dropped = kept if weights is None or self.sampling else weights, 0.0
        if gaps:
            incomplete = self.incomplete(gaps, counts)
            kept, dropped = kept & ~incomplete, float(counts[incomplete].sum())
        if weights is None:
            return kept, None, (float(np.count_nonzero(kept)), dropped)
        weights = weights if kept.all() else weights[kept]
        if self.sampling:
            return kept, weights / weights.mean(), (float(len(weights)), dropped)
        return kept, weights, (float(weights.sum()), dropped)

    def incomplete(self, gaps: dict[str, Mask], counts: NDArray[Any]) -> Mask:
        """The rows to drop, if the user has asked for that."""
        where = listing(
            f"{name} ({counts[gap].sum():,.10g} of {counts.sum():,.10g} rows)" for name, gap in gaps.items()
        )
        if not self.data.drop_missing:
            raise DocalcError(
                f"Values are missing in {where}. Fill them in, or leave those rows out with drop_missing=True "
                "(--drop-missing), which can bias the result."
            )
        incomplete: Mask = np.any(list(gaps.values()), axis=0)
        if not counts[~incomplete].any():
            raise DocalcError(f"No row is complete: values are missing in {where}.")
        return incomplete

    def _clusters(self, block: _Block) -> Codes | None:
        if (name := self.data.cluster) is None:
            return None
        column = block.columns[name]
        if (gap := arrays.blank_rows(column)) is not None and gap.any():
            raise DocalcError(f"Every row needs a cluster, but {name} has blanks. Fill them in, or remove those rows.")
        cells = arrays.recoded(column, sorted(set(column.labels))) if isinstance(column, Coded) else column
        return np.unique(cells, return_inverse=True)[1]

    def _row_weights(self, column: Column) -> Array:
        weights = self._numbers(column, str(self.data.weights))
        if not (weights >= 0).all():
            fault = "a blank" if np.isnan(weights).any() else f"{weights.min():g}"
            raise DocalcError(f"The weights in {self.data.weights} must be numbers of 0 or more, but one is {fault}.")
        return weights

    def _numbers(self, column: Column, name: str) -> Array:
        if isinstance(column, Coded):
            used, lookup = arrays.used(column), np.zeros(len(column.labels))
            lookup[used] = labels.numbers([column.labels[code] for code in used], name, self.source.comma_is_likely)
            column = lookup[column.codes]
        if np.isinf(column).any():
            raise DocalcError(f"The column {name} holds an infinite number. Correct or remove that row.")
        return column.astype(float)

    def _never_repeats(self, name: str) -> bool:
        return labels.looks_measured(states := self.states(name)) and len(states) == self.total

    def _codes(self, block: _Block, name: str) -> Codes:
        if name not in block.codes:
            column = arrays.coded(block.columns[name])
            if name in self.source.declared:
                column, states = arrays.as_declared(column, self.source.declared[name], name)
                self._states.setdefault(name, states)
            if name not in self._states:
                seen = arrays.used_labels(column)
                way_out = "Group its values, or leave it out if it only names the rows."
                limits.require(len(seen), COLUMN_STATES, f"states in the column {name}", way_out)
                states = tuple(sorted(seen, key=labels.natural_key))
                labels.require_one_spelling(states, name)
                if not self._keep_blanks:
                    self._refuse_na(name, states)
                self._states[name] = states
            elif not arrays.used_labels(column) <= set(self._states[name]):
                raise DocalcError(f"The column {name} changed while {self.source.title} was read. Use a fixed copy.")
            block.codes[name] = arrays.recoded(column, self._states[name])
        return block.codes[name]

    def _coded(self, names: Sequence[str]) -> tuple[list[Codes], list[int], int, Array | None]:
        block = self._block(names)
        codes = [self._codes(block, name) for name in names]
        return codes, [len(self._states[name]) for name in names], block.size, block.weights
