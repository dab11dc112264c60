"""Terms from counts: their values, and how each row moves them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.data.columns import Coded, recoded
from docalc.data.dataset import Dataset
from docalc.data.labels import BLANK, match_state, natural_key
from docalc.data.weights import require_weight_type
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.blanks import without_unread_blanks
from docalc.estimation.discrete.rows import RowIndex
from docalc.estimation.result import Cell
from docalc.estimation.variance import Design
from docalc.expr.pooling import pooling_weights
from docalc.kernel.terms import Event, Expectation, Expr, Term, nested_events
from docalc.numeric.counting import cell_numbers
from docalc.numeric.evaluate import term_index
from docalc.numeric.table import Array, Codes, Mask
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

# The most cells that the tables of one formula's terms may have together.
TERM_CELLS = 50_000_000
THIN, MANY_THIN = 20, 10  # conditions with under so many rows are thin; from so many on, their shortfalls add up
_FEW_FIXED = 6  # more states than this, as in a long follow-up, share one axis of a table
_MET = "1"  # the state of that axis for the rows that have them all


class _Conditional(NamedTuple):
    """P(outcome | conditions) as a matrix, with a row for each value of the conditions."""

    shape: tuple[int, ...]  # the conditions' axes, then the outcomes'
    conditions: int  # how many of the axes are theirs
    counts: Array
    totals: Array  # of each row
    probabilities: Array  # NaN in a row that has no data

    @property
    def thin(self) -> Mask:
        return (self.totals > 0) & (self.totals < THIN)

    def shortfall(self, rows: Mask | slice = slice(None)) -> Array:
        """For each cell of these rows, the factor of a squared deviation in the variance that thin conditions hide.

        A spread about the mean of n rows is too small by 1 / n. A lone row has none, and takes that of all the rows.
        """
        totals, overall = self.totals[rows], self.counts.sum(0) / self.totals.sum()
        own = self.probabilities[rows] / (totals * (totals - 1)).clip(1)
        return np.where(self.thin[rows], np.where(totals < 2, overall, own), 0)


class Influence(NamedTuple):
    """How a number responds to the data."""

    rows: Array  # its derivative by the count of each distinct row, the samples one after the other
    down: float  # how far it falls if a few more rows land in the worst empty cell of each term
    up: float
    hidden: float  # the variance that the rows do not show, since many conditions have few of them
    clusters: float = math.inf  # the fewest that any term rests on


class Sample:
    """The distinct rows of one data set. With sampling weights or clusters, its `design` is over all the rows."""

    def __init__(self, data: Dataset, states: Mapping[str, Sequence[str]]) -> None:
        found = data.distinct()
        self.data, self.counts, self.states = data, found.counts, dict(states)
        self.rows = RowIndex(data, found)
        if data.sampling or data.data.cluster:
            self.design = Design.of(data, data.rows((), data.columns))
        else:
            require_weight_type(data)
            self.design = Design(found.counts)
        self.codes = {
            name: recoded(Coded(codes, labels), states[name])
            for name, codes, labels in zip(found.columns, found.codes, found.states, strict=True)
        }
        self._joint: dict[str, Codes] = {}  # the codes of the axes that several states share
        self._axes: dict[Any, tuple[list[Event], list[Event]]] = {}
        self._cells: dict[tuple[str, ...], Codes] = {}
        self._tables: dict[tuple[tuple[str, ...], int], _Conditional] = {}
        self._size = 0

    def with_counts(self, counts: Array) -> "Sample":
        other = copy(self)
        other.counts, other._tables, other._size = counts, {}, 0
        return other

    def merged(self, weights: Array) -> Array:
        """From a weight for each row of the design to the counts of the distinct rows."""
        return weights if self.design.simple else np.bincount(self.rows.places, weights).astype(float)

    def influence(self, slopes: Array) -> Array:
        """From a derivative by each count to the influence values of the design's rows."""
        return (slopes if self.design.simple else slopes[..., self.rows.places]) * self.design.weights.sum()  # type: ignore[no-any-return]

    def observations(self) -> Array:
        """How many observations each distinct row stands for."""
        return self.merged(np.ones(len(self.design.weights))) if self.design.sampling else self.counts

    def conditions(self, term: Term) -> list[Event]:
        """The conditions that choose rows. One with no column, such as S=1, holds for the whole sample."""
        return [event for event in term.do + term.given if event.variable in self.codes]

    def axes(self, term: Term) -> tuple[list[Event], list[Event]]:
        """Those of the term's table, for its conditions and its outcome. States are spelled as in the data."""
        if (key := (term.outcome, term.do, term.given)) not in self._axes:
            self._axes[key] = self._shortened(self.conditions(term)), self._shortened(term.outcome)
        return self._axes[key]

    def _shortened(self, events: Sequence[Event]) -> list[Event]:
        events = [
            Event(name, match_state(value, self.states[name], name) if isinstance(value, str) else value)
            for name, value, _ in events
        ]
        fixed = {name: value for name, value, _ in events if isinstance(value, str)}
        if len(fixed) <= _FEW_FIXED or len({event.variable for event in events}) < len(events):
            return events
        joint = _spelled(sorted(fixed.items()))
        met = np.all([self.codes[name] == self.states[name].index(state) for name, state in fixed.items()], axis=0)
        self._joint[joint], self.states[joint] = met.view(np.uint8), ("0", _MET)
        return [Event(joint, _MET), *(event for event in events if event.variable not in fixed)]

    def names(self, term: Term) -> tuple[str, ...]:
        return tuple(event.variable for events in self.axes(term) for event in events)

    def spell(self, term: Term, row: int) -> str:
        """The conditions of one row of the term's table, as in "X=1, Z=a"."""
        table = self.table(term)
        codes = zip(self.names(term), np.unravel_index(row, table.shape[: table.conditions]), strict=False)
        return ", ".join(
            name if name in self._joint else _spelled([(name, self.states[name][int(code)])])
            for name, code in sorted(codes)
        )

    def cells(self, term: Term) -> Codes:
        """Where each distinct row falls in the term's table."""
        if (names := self.names(term)) not in self._cells:
            shape = [len(self.states[name]) for name in names]
            self._cells[names] = cell_numbers(
                [*map((self.codes | self._joint).__getitem__, names)], shape, len(self.counts)
            )
        return self._cells[names]

    def table(self, term: Term) -> _Conditional:
        key = names, outcomes = self.names(term), len(self.axes(term)[1])
        if key not in self._tables:
            shape = tuple(len(self.states[name]) for name in names)
            size, width = math.prod(shape), math.prod(shape[-outcomes:])
            self._size += size
            if self._size > TERM_CELLS:
                widest = sorted(names, key=lambda name: -len(self.states[name]))
                states = listing((f"{name} ({len(self.states[name]):,})" for name in widest), most=6)
                way_out = f"One has the states of {states}. Group their values, or name the numbers in continuous=."
                limits.require(self._size, TERM_CELLS, "cells in the formula's tables", way_out)
            limits.require(len(names), 60, "variables in one term of the formula", 'Use method="doubly robust".')
            counts = np.bincount(self.cells(term), self.counts, size).astype(float, copy=False).reshape(-1, width)
            totals = counts.sum(axis=1, keepdims=True)
            shares = counts / np.where(totals > 0, totals, np.nan)
            self._tables[key] = _Conditional(shape, len(names) - outcomes, counts, totals, shares)
        return self._tables[key]


def _spelled(states: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{quote(name)}={quote(state)}" for name, state in states)


class Samples:
    """Independent data sets as the model behind a formula. `other_states` adds states that their rows do not show."""

    def __init__(self, data: Sequence[Dataset], other_states: Mapping[str, Iterable[str]]) -> None:
        seen = {name: set(states) for name, states in other_states.items()}
        for each in data:
            each.load([each.columns])
            for name in each.columns:
                seen.setdefault(name, set()).update(each.states(name))
        self._states = {name: tuple(sorted(states, key=natural_key)) for name, states in seen.items()}
        for each in data:
            for name in seen.keys() & each.source.declared.keys():
                self._states[name] = tuple(sorted(seen[name], key=[*each.source.declared[name], BLANK].index))
        self.samples = [Sample(each, self._states) for each in data]
        self.origins: dict[Term, int] = {}  # the sample in which each term is counted: by default the first
        self.adjusted: Set[str] = set()  # the variables over which a model could carry an effect to an empty cell
        self._numbers: dict[str, Array] = {}
        self._indices: dict[Any, tuple[Any, ...]] = {}

    def recounted(self, change: Callable[[Sample], Array]) -> "Samples":
        """The same rows with other counts, and with tables of their own."""
        other = copy(self)
        other.samples = [sample.with_counts(change(sample)) for sample in self.samples]
        return other

    @property
    def counts(self) -> Array:
        return np.concatenate([sample.counts for sample in self.samples])

    def covariance(self, slopes: Array) -> Array:
        """That of some numbers, from a row of derivatives by the counts for each."""
        return sum((design.covariance(part) for design, part in self._by_design(slopes)), np.zeros((len(slopes),) * 2))

    def variance(self, slopes: Array) -> tuple[float, float]:
        """That of one number, and its degrees of freedom by Welch. The variance from counts is taken as known."""
        parts = [(design.variance(part), design, part) for design, part in self._by_design(slopes)]
        if not (total := sum(variance for variance, _, _ in parts)):
            return 0.0, math.inf
        unsure = sum(
            (v / total) ** 2 / design.degrees_of_freedom(part) for v, design, part in parts if not design.simple
        )
        return total, 1 / unsure if unsure else math.inf

    def _by_design(self, slopes: Array) -> list[tuple[Design, Array]]:
        parts = np.split(slopes, np.cumsum([len(sample.counts) for sample in self.samples[:-1]], dtype=int), axis=-1)
        return [(sample.design, sample.influence(part)) for sample, part in zip(self.samples, parts, strict=True)]

    def has(self, variable: str) -> bool:
        return variable in self._states

    def states(self, variable: str) -> Sequence[str]:
        if not self.has(variable):
            raise DocalcError(
                f"The answer needs the states of {variable}, but its column is missing or continuous. "
                f"Give {variable} a value, or give it a column and name that in discrete= (--discrete)."
            )
        return self._states[variable]

    def numbers(self, variable: str) -> Array:
        """The number that each state spells."""
        if variable not in self._numbers:
            data = max((sample.data for sample in self.samples), key=lambda data: variable in data.columns)
            try:
                self._numbers[variable] = data.values(variable, self._states[variable])
            except DocalcError as error:
                example = f"P({quote(variable)}={quote(self._states[variable][-1])} | ...)"
                way_out = f"Ask for a probability, {example}, or name a label for missing values in na= (--na)."
                raise DocalcError(f"{error} {way_out}") from None
        return self._numbers[variable]

    def array(self, term: Term) -> Array:
        table = self.samples[self.origins.setdefault(term, 0)].table(term)
        if isinstance(term, Expectation):
            means = table.probabilities @ self.numbers(term.outcome[0].variable)
            return np.asarray(means.reshape(table.shape[:-1])[self._index(term)])
        return np.asarray(table.probabilities.reshape(table.shape)[self._index(term)])

    def why_undefined(self, cell: Term) -> str:
        sample = self._sample(cell)
        where = listing(f"{quote(event.variable)}={quote(str(event.value))}" for event in sample.conditions(cell))
        found = f"No row of {sample.data.source.title} has {where}."
        if self.adjusted.isdisjoint(event.variable for event in cell.given) or len(sample.conditions(cell)) < 2:
            return f"{found} Merge rare states, ask about values that occur, or use more data."
        return (
            f'{found} Merge rare states, or fit models: overlap="trim" (--overlap trim) leaves out the rows that lack '
            'a treatment, and overlap="extrapolate" (--overlap extrapolate) trusts the outcome model there.'
        )

    def influence(self, gradient: Mapping[Term, Array], few: float) -> Influence:
        """From a number's gradient by the terms, to that by the counts. `few` rows are tried in each empty cell."""
        rows, down, up = [np.zeros(len(sample.counts)) for sample in self.samples], 0.0, 0.0
        hidden, fewest = 0.0, math.inf
        for term, flow in self.counted(gradient):
            number, slope = self.origins[term], self.spread(term, flow)
            table = self.samples[number].table(term)
            read = slope.any(axis=1) & (table.totals[:, 0] > 0)  # a number of a table reads few conditions
            own, totals, gains = slope[read], table.totals[read], np.zeros(slope.shape)
            # One more row in a cell raises its share, and lowers the others under the same conditions.
            gain = own - (own * table.probabilities[read]).sum(axis=1, keepdims=True)
            gains[read] = gain / totals
            rows[number] += gains.take(self.samples[number].cells(term))
            if (empty := table.counts[read] == 0).any():
                shifts = (gain * (few / (totals + few)))[empty]
                down, up = math.hypot(down, shifts.min(initial=0)), math.hypot(up, shifts.max(initial=0))
            if (thin := table.thin[:, 0] & read).sum() >= MANY_THIN:
                factors = table.shortfall(thin)
                means = np.average(slope[thin], 1, factors, keepdims=True)
                hidden += float((factors * (slope[thin] - means) ** 2).sum())
            fewest = min(fewest, self._clusters(term, slope))
        return Influence(np.concatenate(rows), down, up, hidden, fewest)

    def _clusters(self, term: Term, slope: Array) -> float:
        """How many clusters have rows under the conditions at which the term counts."""
        sample = self._sample(term)
        if sample.design.clusters is None:
            return math.inf
        used = np.take(slope.any(axis=1), sample.cells(term).astype(np.intp) // slope.shape[1])
        found = np.count_nonzero(np.bincount(sample.design.clusters[used[sample.rows.places]]))
        if found == 1:
            raise DocalcError(
                f"All the rows for {printed(term)} have one value of {sample.data.data.cluster}, so nothing shows how "
                "clusters differ. Use more clusters, or leave out cluster= (--cluster) to speak of these alone."
            )
        return float(found or math.inf)

    def thinnest(self, gradient: Mapping[Term, Array], most: int) -> tuple[Cell, ...]:
        """The conditions with the fewest rows, among those that have weight in this gradient."""
        found: set[tuple[float, str]] = set()
        seen = self.recounted(Sample.observations) if any(each.design.sampling for each in self.samples) else self
        for term, flow in self.counted(gradient):
            sample = seen._sample(term)
            if sample.conditions(term):
                totals = sample.table(term).totals.ravel()
                used = np.flatnonzero(self.spread(term, abs(flow)).any(axis=1) & (totals > 0))
                for row in used[np.argsort(totals[used], kind="stable")[:most]]:
                    found.add((float(f"{totals[row]:.12g}"), sample.spell(term, row)))
        return tuple(Cell(where, rows) for rows, where in sorted(found)[:most])

    def _sample(self, term: Term) -> Sample:
        return self.samples[self.origins.get(term, 0)]

    def counted(self, gradient: Mapping[Term, Array]) -> list[tuple[Term, Array]]:
        """A term that no sample has counted is a constant, and adds nothing to an interval."""
        return [(term, flow) for term, flow in gradient.items() if term in self.origins]

    def _index(self, term: Term) -> tuple[Any, ...]:
        """Where the term's array lies in its table."""
        if (key := (term.outcome, term.do, term.given)) not in self._indices:
            sample = self._sample(term)
            conditions, outcome = sample.axes(term)
            events = conditions if isinstance(term, Expectation) else conditions + outcome
            self._indices[key] = term_index(term, sample.states.__getitem__, events)
        return self._indices[key]

    def spread(self, term: Term, flow: Array) -> Array:
        """A gradient by the term's array, as one by all the probabilities in its table."""
        table = self._sample(term).table(term)
        slope = np.zeros(table.shape)
        if isinstance(term, Expectation):
            flow = np.multiply.outer(flow, self.numbers(term.outcome[0].variable))
        slope[self._index(term)] = flow
        return slope.reshape(table.counts.shape)


def listed_states(table: Dataset, names: Iterable[str]) -> dict[str, list[str]]:
    """The states of those variables that have a discrete column. No row is refused or dropped for a blank."""
    table = table.select(filter(table.source.has, names), keep_blanks=True)
    continuous = table.continuous(few_rows=False)
    found = {name: [s for s in table.states(name) if s != BLANK] for name in table.columns if name not in continuous}
    return {name: states for name, states in found.items() if states}


def one_sample(query: Expr, formula: Expr, table: Dataset) -> Samples:
    """The table's rows, with the states of the query's other variables, against which its labels are checked."""
    others = listed_states(table, sorted(query.variables().difference(table.columns)))
    for term in query.terms():
        for variable, value, _ in nested_events(term.events):
            if isinstance(value, str) and variable in others:
                match_state(value, others[variable], variable)
    read = [*formula.terms(), *pooling_weights(formula.free - query.free)]
    return Samples([without_unread_blanks(table, read)], others)
