"""Columns in memory, from any engine: numbers, or codes for labels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from docalc.data.labels import (
    BLANK,
    MOST_FRACTIONAL_STATES,
    MOST_WHOLE_STATES,
    all_labels,
    code_numbers,
    declared_state,
    label,
    looks_continuous,
    without,
)
from docalc.errors import DocalcError
from docalc.expr.value_labels import ValueLabel, code_of
from docalc.numeric.table import Codes, Mask

_SMALL_RANGE = 1 << 16
_GLANCE = 64  # rows, which show most measures to have many values
_PROBE = 4096  # the rows that are taken as typical of the rest


class Coded(NamedTuple):
    """Row i holds labels[codes[i]]. A label may come twice, or in no row."""

    codes: Codes
    labels: Sequence[str]


# An array holds numbers, with NaN for a blank.
Column = Coded | NDArray[Any]


def as_column(cells: nw.Series[Any] | Column) -> Column:
    if isinstance(cells, Coded):
        return cells
    return _from_series(cells) if isinstance(cells, nw.Series) else _from_array(cells)


def require_flat(name: str, dtype: nw.dtypes.DType) -> None:
    if dtype.is_nested():
        raise DocalcError(f"The column {name} holds lists or records. Each cell must be a label or a number.")


def _from_series(series: nw.Series[Any]) -> Column:
    """Text is coded by the engine that holds it, since narwhals has no call that returns codes."""
    dtype, native = series.dtype, series.to_native()
    require_flat(series.name, dtype)
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        if not series.null_count():
            return _from_array(series.to_numpy())
        if dtype.is_float():
            return np.ma.filled(np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy()), np.nan)
    if series.implementation.is_pandas_like():
        listed = hasattr(native.dtype, "categories")
        try:
            codes, cells = (native.array.codes, native.array.categories) if listed else native.factorize()
        except TypeError:
            raise DocalcError(f"The column {series.name} holds a cell that is neither a label nor a number.") from None
        return Coded(codes + 1, [label(cell) for cell in [None, *cells]])
    if series.implementation.is_pyarrow():
        encoded = native.combine_chunks().dictionary_encode()
        cells = encoded.dictionary.to_pylist()
        return Coded(encoded.indices.cast("int32").fill_null(len(cells)).to_numpy(), [*map(label, cells), label(None)])
    cells = series.drop_nulls().unique().to_list()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        codes = series.cast(nw.Enum(cells)).to_native().to_physical().cast(int).fill_null(len(cells))
        return Coded(codes.to_numpy(), [*map(label, cells), label(None)])
    return _from_cells(series.to_list())


def _from_array(array: NDArray[Any]) -> Column:
    if np.ma.is_masked(array):
        codes, labels = coded(_from_array(np.ma.compressed(array)))
        full = np.full(len(array), len(labels))
        full[~np.ma.getmaskarray(array)] = codes
        return Coded(full, [*labels, label(None)])
    array = np.asarray(array)
    if array.dtype.kind == "b":
        return Coded(array.view(np.uint8), ["False", "True"])
    if array.dtype.kind in "iuf":
        return array
    return _from_cells(list(array) if array.dtype.kind in "Mm" else array.tolist())


def _from_cells(cells: list[Any]) -> Coded:
    if type(np.ma.masked) in set(map(type, cells)):  # which has no hash
        cells = [None if cell is np.ma.masked else cell for cell in cells]
    if len(set(cells[:_PROBE])) > 0.99 * _PROBE:  # as with measurements, so that looking for repeats would not pay
        return Coded(np.arange(len(cells)), all_labels(cells))
    position = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    return Coded(np.fromiter(map(position.__getitem__, cells), np.int32, len(cells)), all_labels(position))


def coded(column: Column) -> Coded:
    if found := short_coded(column):
        return found
    cells, codes = np.unique(np.asarray(column), return_inverse=True)
    return Coded(codes, [*map(label, cells)])


def short_coded(column: Column) -> Coded | None:
    """The codes where they take no sort: whole numbers in a short range are their own."""
    if isinstance(column, Coded):
        return column
    if len(column):
        low, high = column.min().item(), column.max().item()
        if high - low < min(_SMALL_RANGE, len(column)) and abs(low) < 1 << 52:
            whole = column.astype(np.int64, copy=False)
            if column.dtype.kind != "f" or np.array_equal(whole, column):
                return Coded(whole - int(low) if low else whole, [*map(str, range(int(low), int(high) + 1))])
    return None


def blanked(column: Column, na: Sequence[str]) -> Column:
    """The column with a blank in place of each of these labels."""
    if not na:
        return column
    if isinstance(column, Coded):
        return Coded(column.codes, without(column.labels, na))
    hit = np.isin(column, code_numbers(na))
    return np.where(hit, np.nan, column) if hit.any() else column


def blank_rows(column: Column) -> Mask | None:
    """None where the column's type or its labels rule blanks out, which saves a pass over the rows."""
    if not isinstance(column, Coded):
        return np.isnan(column) if column.dtype.kind == "f" else None
    blank = [code for code, text in enumerate(column.labels) if text == BLANK] if BLANK in column.labels else []
    return np.isin(column.codes, blank, kind="sort") if blank else None  # "sort" compares so few directly


def length(column: Column) -> int:
    return len(column.codes if isinstance(column, Coded) else column)


def taken(column: Column, rows: Mask | slice) -> Column:
    return Coded(column.codes[rows], column.labels) if isinstance(column, Coded) else column[rows]


def used(column: Coded) -> list[int]:
    """The codes that occur."""
    codes, labels = column
    # As a rule every label shows early, and the other rows need not be looked at.
    seen = np.bincount(codes[:_PROBE], minlength=len(labels)) > 0
    unseen = np.flatnonzero(~seen)
    if len(unseen) > 4:
        seen = np.bincount(codes, minlength=len(labels)) > 0
    else:
        seen[unseen] = [(codes == code).any() for code in unseen.tolist()]
    return np.flatnonzero(seen).tolist()


def used_labels(column: Coded) -> set[str]:
    return {column.labels[code] for code in used(column)}


def distinct_count(column: Column) -> int:
    return len(used_labels(column) if isinstance(column, Coded) else np.unique(column))


def is_many_valued(column: Column) -> bool:
    """`looks_continuous`, for a column that may not have its labels yet."""
    if not isinstance(column, Coded) and len(set(filter(math.isfinite, column[:_GLANCE].tolist()))) > MOST_WHOLE_STATES:
        return True
    if found := short_coded(column):
        return len(found.labels) > MOST_FRACTIONAL_STATES and looks_continuous(list(used_labels(found)))
    # Spelling a number is slow, and a few settle the matter. The two more allow for infinities.
    return looks_continuous([*map(label, np.unique(np.asarray(column))[: MOST_WHOLE_STATES + 3])])


def recoded(column: Coded, states: Sequence[str]) -> Codes:
    """Each row's position among the states, in the narrowest type."""
    position = {state: i for i, state in enumerate(states)}
    lookup = np.array([position.get(text, 0) for text in column.labels], np.min_scalar_type(len(states)))
    if all(position.get(text, code) == code for code, text in enumerate(column.labels)):  # other labels are in no row
        return column.codes.astype(lookup.dtype, copy=False)
    return lookup.take(column.codes)


def as_declared(column: Coded, declared: Sequence[str], name: str) -> tuple[Coded, tuple[str, ...]]:
    """The column with its labels spelled as declared, and its states in the declared order, then any blank."""
    spelled, occurring = list(column.labels), used(column)
    for code in occurring:
        spelled[code] = spelled[code] and declared_state(spelled[code], declared, name)
    found: dict[str, str] = {}
    for state in (spelled[code] for code in occurring):
        if code_of(found.setdefault(state, state)) != code_of(state):
            raise DocalcError(f"The state {state!r} of {name} fits two of the column's values. Declare their numbers.")
    # The file may give a number to a state that no row has.
    named = {state.casefold(): state for state in column.labels if isinstance(state, ValueLabel)}
    for state in declared:
        if state not in found and (own := named.get(state.casefold())):
            found[state] = ValueLabel(state, own.code, own.name)
    states = [found.get(state, state) for state in declared]
    return Coded(column.codes, spelled), (*states, *([BLANK] if BLANK in found else []))
