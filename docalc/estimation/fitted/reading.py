"""From one data set, or one for each source, to the rows that a formula reads."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from docalc.data.dataset import Dataset
from docalc.data.labels import BLANK, match_state, natural_key, require_one_spelling
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.blanks import gap_marks
from docalc.estimation.fitted.rows import SOURCE, Index, Rows, arranged
from docalc.estimation.result import WEIGHTS_AS_COUNTS, design_notes, na_label_notes
from docalc.estimation.variance import Design
from docalc.kernel.sources import SEEN
from docalc.kernel.terms import Event, Expectation, Expr, Term, Value
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Array, Mask

FOLDS = 10


# A data set, open for the columns that it needs, and the terms that are read from it.
Study = tuple[Dataset, Collection[Term]]


class _Origin(NamedTuple):
    """What is kept of a study."""

    terms: Collection[Term]
    columns: Collection[str]
    scale: float  # by which its weights were multiplied for the models
    sampling: bool


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of all the studies, one below the other. It holds no engine, so it can be pickled."""

    rows: Rows
    places: Index  # of each row of the data that was used, among `rows`
    origins: Sequence[_Origin]
    values: Mapping[str, Array]  # the numbers that a discrete variable's states spell
    dropped: float
    notes: tuple[str, ...]

    def position(self, name: str, label: str) -> float:
        """A value as the rows hold it."""
        states = self.rows.states.get(name)
        return (
            continuous_value(name, label) if states is None else float(states.index(match_state(label, states, name)))
        )

    def numbers(self, name: str) -> Array:
        return (
            self.values[name] if name in self.rows.states else self.rows.columns[name][self.rows.matching({}, [name])]
        )

    def conditions(self, term: Term) -> tuple[list[Event], int | None]:
        """The conditions that choose rows, and the term's study if there are several. Others hold in all its rows."""
        able = [n for n, each in enumerate(self.origins) if term in each.terms]
        able = able or [n for n, each in enumerate(self.origins) if term.variables().issubset(each.columns)]
        if not able:
            raise DocalcError(f"No one data set has {listing(sorted(term.variables()))}. Give one of them a value.")
        events = [event for event in term.do + term.given if event.variable in self.origins[able[0]].columns]
        return events, able[0] if len(self.origins) > 1 else None

    def designs(self) -> list[tuple[Mask, Design]]:
        """The rows of each study, and how they were sampled."""
        rows, found = self.rows, []
        for number, origin in enumerate(self.origins):
            own = rows.matching({SOURCE: number} if len(self.origins) > 1 else {})
            clusters = np.unique(rows.clusters[own], return_inverse=True)[1] if rows.clustered[own].any() else None
            found.append((own, Design(rows.weights[own] / origin.scale, origin.sampling, clusters)))
        return found

    def count(self, chosen: Mask) -> float:
        """How many observations these rows are."""
        parts = [chosen[own] * (1 if design.sampling else design.weights) for own, design in self.designs()]
        return round(float(sum(part.sum() for part in parts)), 6)

    def without(self, region: Mask) -> "Sample":
        places = (np.cumsum(~region) - 1)[self.places[~region[self.places]]]
        return replace(self, rows=self.rows.take(~region), places=places)


def read(formula: Expr, studies: Sequence[Study], continuous: Collection[str], missing: Mapping[str, str]) -> Sample:
    """Only a blank that some term reads is an error, or costs its row."""
    tables = [table for table, _ in studies]
    parts, origins, dropped, notes = zip(*[_read(study, continuous, missing) for study in studies], strict=True)
    states = {}
    for name in dict.fromkeys(name for part in parts for name in part.states):
        seen = {part.states[name][code] for part in parts if name in part.states for code in _codes(part.columns[name])}
        declared = name in tables[0].source.declared  # and then every study has them all, in that order
        listed = next(part.states[name] for part in parts if name in part.states)
        states[name] = tuple(filter(None, listed) if declared else sorted(seen, key=natural_key))
        require_one_spelling(states[name], name)
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: _joined([_column(part, name, states) for part in parts]) for name in names}
    sizes = [len(part.weights) for part in parts]
    if len(parts) > 1:
        columns[SOURCE] = np.arange(len(parts), dtype=float).repeat(sizes)
        states[SOURCE] = tuple(f"a place in {table.source.title}" for table in tables)
    rows = Rows(
        columns,
        states,
        np.concatenate([part.weights for part in parts]),
        np.arange(sum(sizes)),
        np.concatenate([np.where(p.clustered, p.clusters * len(parts) + number, -1) for number, p in enumerate(parts)]),
        np.concatenate([part.sampled for part in parts]),
        {name for table in tables for name in table.data.continuous},
        {n for t in tables for n in t.columns if n in t.data.discrete or t.source.categorical(t.source.position(n))},
    )
    numeric = {part.symbol.variable for part in formula.parts() if type(part) is Value}
    numeric |= {term.outcome[0].variable for term in formula.terms() if isinstance(term, Expectation)}
    values = {name: t.values(name, states[name]) for t in tables for name in numeric & {*states} & {*t.columns}}
    return Sample(*arranged(rows, FOLDS), origins, values, sum(dropped), sum(notes, ()))


def _joined(columns: Sequence[Array]) -> Array:
    return np.concatenate(columns) if len(columns) > 1 else columns[0]


def _codes(column: Array) -> Index:
    return np.flatnonzero(np.bincount(column[~np.isnan(column)].astype(np.intp)))


def _column(part: Rows, name: str, states: Mapping[str, Sequence[str]]) -> Array:
    """With the positions of the states that all the studies share, and blank if this one lacks it."""
    if name not in part.columns:
        return np.full(len(part.weights), np.nan)
    if name not in states or states[name] == part.states[name]:
        return part.columns[name]
    position = {state: index for index, state in enumerate(states[name])}
    lookup = np.array([*(position.get(state, np.nan) for state in part.states[name]), np.nan])
    return lookup[np.nan_to_num(part.columns[name], nan=-1).astype(np.intp)]


def _read(
    study: Study, continuous: Collection[str], missing: Mapping[str, str]
) -> tuple[Rows, _Origin, float, tuple[str, ...]]:
    table, terms = study
    continuous = set(continuous)
    discrete = [name for name in table.columns if name not in continuous]
    found = table.rows([name for name in table.columns if name in continuous], discrete)
    table.refuse_doubtful_na(name for name in discrete if name not in missing)
    design = Design.of(table, found)
    columns, states = dict(found.numbers), dict(found.states)
    for name, codes in found.codes.items():
        marks = gap_marks(states[name]) if name in missing and BLANK not in states[name] else [BLANK]
        columns[name] = np.where(np.isin(states[name], marks), np.nan, np.arange(len(states[name])))[codes]
    for name, indicator in missing.items():
        if name in columns and any(indicator in term.variables() for term in terms):
            if indicator not in columns:
                columns[indicator], states[indicator] = 1.0 - np.isnan(columns[name]), ("0", SEEN)
            seen = states[indicator].index(match_state(SEEN, states[indicator], indicator))
            columns[name] = np.where(columns[indicator] == seen, columns[name], np.nan)
    rows, weights = replace(Rows.of(found, design.sampling), columns=columns, states=states), found.weights
    counts, dropped = np.ones(len(weights)) if design.sampling else weights, 0.0
    if gaps := _gaps(rows, terms):
        incomplete = table.incomplete(gaps, counts)
        rows, dropped = rows.take(~incomplete), float(counts[incomplete].sum())
    weights = rows.weights
    # Sampling weights come to Kish's effective sample size, and shares to one a row.
    scale = float(weights.sum() / (weights @ weights) if design.sampling else max(1, 1 / weights.mean()))
    notes = design_notes(design, table) + na_label_notes(table, [name for name in discrete if name not in missing])
    if not design.sampling and (scale > 1 or abs(rows.total - round(rows.total)) > 1e-6):
        notes.append(WEIGHTS_AS_COUNTS)
    origin = _Origin(set(terms), set(columns), scale, design.sampling)
    return replace(rows, weights=weights * scale), origin, dropped, tuple(notes)


def _gaps(rows: Rows, terms: Iterable[Term]) -> dict[str, Mask]:
    """For each column, the blanks that are read: a term passes over the rows that fail one of its own states."""
    gaps: dict[str, Mask] = {}
    for term in terms:
        reads = np.ones(len(rows.weights), bool)
        for name, value, _ in term.events if rows.gappy & term.variables() else ():
            if isinstance(value, str) and (states := rows.states.get(name)):
                column = rows.columns[name]
                reads &= (column == states.index(match_state(value, states, name))) | np.isnan(column)
        for name in sorted(rows.gappy & term.variables()):
            if (gap := reads & np.isnan(rows.columns[name])).any():
                gaps[name] = gaps.get(name, gap) | gap
    return gaps
