"""The blanks that do no harm: missing values that the sources account for, and cells that the formula never reads."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from docalc.data.columns import Coded, Column, used_labels
from docalc.data.data import COUNTS, SAMPLING
from docalc.data.dataset import Columns, Dataset
from docalc.data.engines import Eager
from docalc.data.labels import BLANK, NA_LABELS, match_state
from docalc.data.weights import require_weight_type
from docalc.errors import DocalcError, listing
from docalc.expr.value_labels import code_of
from docalc.kernel.sources import SEEN
from docalc.kernel.terms import Expectation, Term
from docalc.numeric.table import Mask

_YES, _NO = ("1", "1.0", "true"), ("0", "0.0", "false")


def columns_for(terms: Mapping[Term, Term], table: Dataset, missing: Mapping[str, str]) -> Dataset:
    """The columns that the terms read, each term from its source."""
    names = sorted({name for term in terms for name in term.variables()})
    masked = {name: indicator for name, indicator in missing.items() if indicator in names and table.source.has(name)}
    present = [name for name in dict.fromkeys([*names, *masked]) if table.source.has(name)]
    filters = {name: _filters(name, terms, present) for name in present}
    table = table.select(present, keep_blanks=True)
    if not (masked or any(filters.values())):
        return table
    require_weight_type(table)
    rows = coded_rows(table)
    columns = {name: Coded(rows.codes[name], rows.states[name]) for name in present}
    read = {name: np.ones(len(rows.weights), bool) for name in present}
    for name, conditions in filters.items():
        for column, state in conditions:
            if column not in masked and column not in masked.values():
                read[name] &= _among(columns[column], [match_state(state, rows.states[column], column)])
    for indicator in dict.fromkeys(masked.values()):
        variables = [name for name in masked if masked[name] == indicator]
        seen = _seen(columns, variables, indicator, table.source.title)
        columns[indicator] = Coded(seen.astype(np.uint8), ["0", SEEN])
        read |= {name: read[name] & seen for name in variables}
    columns |= {name: _stood_in(columns[name], ~used) for name, used in read.items()}
    return _rebuilt(table, rows, {name: columns[name] for name in names if name in columns}, keep_blanks=True)


def without_unread_blanks(table: Dataset, terms: Collection[Term]) -> Dataset:
    """The table with a state in place of each blank that no term reads. The others are treated as the Data says.

    A term does not read a row that has another state than the one it names, as P(Y | C=0) does not where C is 1.
    """
    table = table.select(table.columns, keep_blanks=True)
    table.load([table.columns])
    means = {term.outcome[0].variable for term in terms if isinstance(term, Expectation)}
    # NA may be a state like any other, but not of a variable that has a mean.
    marks = {name: gap_marks(table.states(name)) if name in means else [BLANK] for name in table.columns}
    if not (gappy := [name for name in table.columns if set(marks[name]) & set(table.states(name))]):
        table.refuse_doubtful_na()
        return table
    require_weight_type(table)
    rows = coded_rows(table)
    columns = {name: Coded(rows.codes[name], rows.states[name]) for name in table.columns}
    read = {name: np.zeros(len(rows.weights), bool) for name in gappy}

    @cache  # the terms of a long follow-up name the same states again and again
    def may_have(name: str, value: str) -> Mask | bool:
        with suppress(DocalcError):  # another data set may have the state
            return _among(columns[name], [match_state(value, rows.states[name], name), *marks[name]])
        return True

    for term in terms:
        meets = np.ones(len(rows.weights), bool)
        for name, value, _ in term.events:
            if isinstance(value, str) and name in columns:
                meets &= may_have(name, value)
        for name in read.keys() & term.variables():
            read[name] |= meets
    for name in gappy:
        columns[name] = _stood_in(columns[name], _among(columns[name], marks[name]) & ~read[name], marks[name])
    return _rebuilt(table, rows, columns)


def coded_rows(table: Dataset) -> Columns:
    """The rows in their order, unless they are so many that equal ones had better be merged."""
    if table.source.small or table.sampling or table.data.cluster:
        return table.rows((), table.columns)
    names, states, codes, counts = table.distinct()
    return Columns({}, dict(zip(names, codes, strict=True)), dict(zip(names, states, strict=True)), counts)


def _among(column: Coded, labels: Sequence[str]) -> Mask:
    return np.array([label in labels for label in column.labels]).take(column.codes)


def _stood_in(column: Coded, unread: Mask, marks: Sequence[str] = (BLANK,)) -> Coded:
    """No term reads these cells, so any state that occurs can stand in them."""
    others = column.codes[~unread & ~_among(column, marks)]
    return Coded(np.where(unread, others[0], column.codes), column.labels) if len(others) else column


def _rebuilt(table: Dataset, rows: Columns, columns: Mapping[str, Column], keep_blanks: bool = False) -> Dataset:
    """Other columns for the same rows, which keep their weights and clusters."""
    weights = "#" * (1 + max(map(len, columns)))  # longer than any other name
    cluster = table.data.cluster
    design = {weights: rows.weights} | ({} if cluster is None or rows.clusters is None else {cluster: rows.clusters})
    every, origin, kind = {**design, **columns}, table.source, SAMPLING if table.sampling else COUNTS
    source = Eager(list(every), list(every.values()).__getitem__, origin.title)
    source.comma_is_likely, source.declared, source.small = origin.comma_is_likely, origin.declared, origin.small
    source.has_nulls = origin.has_nulls
    return Dataset(replace(table.data, source=source, weights=weights, weight_type=kind, na=()), columns, keep_blanks)


def _filters(name: str, terms: Mapping[Term, Term], present: Sequence[str]) -> list[tuple[str, str]]:
    """The columns, each with a state, on which all the sources that supply the variable are conditioned."""
    conditions = [set(source.do + source.given) for term, source in terms.items() if name in term.variables()]
    shared = set.intersection(*conditions) if conditions else set()
    fixed = {(column, state) for column, state, _ in shared if isinstance(state, str) and column in present}
    return [] if name in dict(fixed) else sorted(fixed)


def gap_marks(labels: Iterable[str]) -> list[str]:
    """The labels that may mark a missing value, the blank first."""
    return sorted(label for label in set(labels) if label == BLANK or label.lower() in NA_LABELS)


def _filled(column: Coded, name: str, title: str, indicated: bool) -> Mask:
    """In a column that is said to have missing values and has no blanks, NA and the like mark them."""
    marks = gap_marks(column.labels)
    if BLANK in marks and marks[1:] and not indicated:
        raise DocalcError(
            f"In {title}, {name} has both blanks and {marks[1]!r}. If that is a missing value too, name it in na="
            " (--na). If it is a state, rename it or give the indicator a column."
        )
    return ~_among(column, [BLANK] if BLANK in marks else marks)


def _seen(columns: Mapping[str, Coded], variables: list[str], indicator: str, title: str) -> Mask:
    """The rows in which the variables have values. The data's own column for the indicator has the last word."""
    filled = [_filled(columns[name], name, title, indicator in columns) for name in variables]
    seen: Mask = np.any(filled, axis=0)
    if indicator in columns:
        labels = used_labels(columns[indicator])
        if odd := sorted({code_of(label).lower() for label in labels}.difference(_YES, _NO)):
            raise DocalcError(f"The indicator {indicator} must be 1 or 0, but in {title} it holds {odd[0]!r}.")
        seen = _among(columns[indicator], [label for label in labels if code_of(label).lower() in _YES])
    for name, rows in zip(variables, filled, strict=True):
        if (seen & ~rows).any():
            way_out = (
                f"It must be 1 where {name} is seen: correct that column, or remove it so that blanks make it."
                if indicator in columns
                else f"{listing(variables)} share it, so they must be blank together. Give each its own indicator."
            )
            raise DocalcError(f"In {title}, {name} is blank in rows where {indicator} is 1. {way_out}")
    if not seen.any():
        raise DocalcError(f"In {title}, every value of {listing(variables)} is missing. Mark it [latent] in the graph.")
    return seen
