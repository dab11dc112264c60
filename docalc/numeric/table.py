"""Numbers with named axes and states."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from math import isnan, prod
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from docalc import limits
from docalc.errors import DocalcError, listing, match_name, optional
from docalc.expr.value_labels import spellings
from docalc.kernel.terms import Expr
from docalc.render.document import PREVIEW_ROWS, Document, Equation, Grid, Paragraph
from docalc.render.result import Result
from docalc.syntax.printer import Printer

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[Any]  # whole numbers: the place of a state, or of a cell, for each row

TABLE_CELLS = 2**27  # 1 GiB of floats
TABLE_AXES = 50


def require_cells(shape: Sequence[int], what: str, way_out: str = "") -> None:
    """Refuse a table that is too large, before it is allocated."""
    limits.require(prod(shape), TABLE_CELLS, f"cells in {what}", way_out)
    limits.require(len(shape), TABLE_AXES, f"variables in {what}", way_out)


def state_index(variable: str, states: Sequence[str], label: object) -> int:
    """Where a state stands. A label is never a position: 1 is the state "1"."""
    if label not in states and len(fits := [state for state in states if str(label) in spellings(state)]) == 1:
        label = fits[0]
    return states.index(label if label in states else match_name(str(label), states, "state", variable))


class Tabular(Result):
    """A result that can also be had as a data frame."""

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """The columns of `to_frame`, by name."""

    def to_frame(self, library: str = "pandas") -> Any:
        """The result as a data frame, with a row for each cell or test.

        Args:
            library: "pandas", "polars" or "pyarrow".

        >>> dc.Table({"X": ["low", "high"]}, [0.25, 0.75]).to_frame()
              X  value
        0   low   0.25
        1  high   0.75
        """
        import narwhals

        library = match_name(library, ("pandas", "polars", "pyarrow"), "library", "those for data frames")
        return narwhals.from_dict(self.columns(), backend=optional(library, "frames")).to_native()


class Cellwise(Tabular):
    """A result with a few numbers for each cell: a value and its interval, say. A plain number is one cell."""

    @abstractmethod
    def _tables(self) -> dict[str, "float | Table"]:
        """The numbers by name. The first has all the axes."""

    @property
    def axes(self) -> tuple[str, ...]:
        """The variables whose value the query leaves open."""
        return tuple(states_of(*self._tables().values()))

    def cells(self) -> list[Any]:
        """For each cell: its labels, then its numbers in the order of `columns`."""
        tables = self._tables().values()
        numbers = [part.ravel().tolist() for part in np.broadcast_arrays(*map(np.asarray, tables))]
        return list(zip(product(*states_of(*tables).values()), *numbers, strict=True))

    def columns(self) -> dict[str, Any]:
        """One row a cell: a column of labels for each axis, then one for each kind of number."""
        tables = self._tables()
        states, parts = states_of(*tables.values()), np.broadcast_arrays(*map(np.asarray, tables.values()))
        cells = np.indices(parts[0].shape).reshape(len(states), parts[0].size)
        columns = {axis: np.array(states[axis], object)[at].tolist() for axis, at in zip(states, cells, strict=True)}
        for name, part in zip(tables, parts, strict=True):
            while name in columns:
                name += "_"
            columns[name] = part.flatten()
        return columns


class Table(Cellwise):
    """An immutable array whose axes are variables, indexed by the labels of their states.

    Args:
        states: The labels of each axis, in the order of the array's axes.
        values: The numbers.
        name: What the numbers are, for the head of their column.

    >>> table = dc.Table({"X": ["low", "high"]}, [0.25, 0.75])
    >>> table["high"], table[{"X": "low"}]
    (0.75, 0.25)
    """

    states: Mapping[str, tuple[str, ...]]
    values: Array
    name: str  # what the numbers are

    def __init__(self, states: Mapping[str, Iterable[str]], values: ArrayLike, name: str = "value") -> None:
        labels = {axis: tuple(each) for axis, each in states.items()} if states else {}
        array = np.array(values, float)
        if array.shape != tuple(map(len, labels.values())):
            raise DocalcError(f"An array of shape {array.shape} does not fit the states of {listing(labels)}.")
        array.setflags(write=False)
        vars(self).update(states=MappingProxyType(labels), values=array, name=name)

    def __float__(self) -> float:
        if self.values.size != 1:
            example = f"{self.axes[0]}={self.states[self.axes[0]][0]}"
            raise DocalcError(f"This is a table over {listing(self.axes)}. For one number, give values: {example}.")
        return float(self.values.item())

    def __getitem__(self, labels: Any) -> Any:
        """A number, or the table that is left. Labels follow the order of the axes, or come as {axis: label}."""
        if not isinstance(labels, Mapping):
            labels = labels if isinstance(labels, tuple) else (labels,)
            if len(labels) > len(self.axes):
                raise DocalcError(f"Too many labels: the table's axes are {listing(self.axes) or 'none'}.")
            labels = dict(zip(self.axes, labels, strict=False))
        chosen = {match_name(axis, self.axes, "axis", "the table"): label for axis, label in labels.items()}
        index = {axis: state_index(axis, self.states[axis], label) for axis, label in chosen.items()}
        values = self.values[tuple(index.get(axis, slice(None)) for axis in self.axes)]
        left = {axis: states for axis, states in self.states.items() if axis not in index}
        return Table(left, values, self.name) if left else float(values)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        """The labels of each cell."""
        return product(*self.states.values())

    def items(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """The labels and the number of each cell.

        >>> dict(dc.Table({"X": ["low", "high"]}, [0.25, 0.75]).items())
        {('low',): 0.25, ('high',): 0.75}
        """
        return zip(self, map(float, self.values.flat), strict=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)

    def _tables(self) -> dict[str, "float | Table"]:
        return {"value": self}

    def document(self, query: Expr | None = None) -> Document:
        """The cells, or the one number.

        Args:
            query: What the table answers, for the document to name.
        """
        return _document(query, self)

    def _preview(self) -> Document:
        # Spelling out every cell of a large table, only to show the first, would take minutes.
        grid = _grid([self], PREVIEW_ROWS).abridged(self.values.size)
        return Document("Table", [grid]) if self.axes else self.document()

    def _data(self) -> dict[str, object]:
        return table_data(value=self)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and list(self.states.items()) == list(other.states.items())
            and np.array_equal(self.values, other.values, equal_nan=True)
        )

    def __hash__(self) -> int:
        return hash(tuple(self.states.items()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Table is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (dict(self.states), self.values, self.name)


class _ValueAndError(NamedTuple):
    value: Table
    standard_error: Table


class Approximation(Result, _ValueAndError):
    """An answer from samples: a pair of tables, `value` and `standard_error`.

    Args:
        value: The estimates.
        standard_error: The standard error of each estimate.

    >>> found = dc.Approximation(dc.Table({"X": "01"}, [0.4, 0.6]), dc.Table({"X": "01"}, [0.01, 0.01]))
    >>> found.value.values.tolist()
    [0.4, 0.6]
    """

    def document(self, query: Expr | None = None) -> Document:
        """Each number beside its standard error.

        Args:
            query: What the numbers answer, for the document to name.
        """
        return _document(query, *self)

    def _data(self) -> dict[str, object]:
        return table_data(**self._asdict())


def _grid(tables: Sequence[Table], most: int | None = None) -> Grid:
    """The first cells of tables that have the same axes, side by side."""
    cells = islice(zip(tables[0], *(table.values.flat for table in tables), strict=True), most)
    rows = [[*labels, *("undefined" if isnan(x) else f"{x:.6g}" for x in numbers)] for labels, *numbers in cells]
    return Grid([*tables[0].axes, *(table.name for table in tables)], rows, len(tables[0].axes))


def _document(query: Expr | None, table: Table, *errors: Table) -> Document:
    way_out = "Give more variables a value, or use to_frame in Python."
    limits.require(table.values.size, limits.PRINTED_CELLS, "cells to print", way_out)
    named = Table(table.states, table.values, Printer().whole(query)) if query else table
    grid = _grid([named, *errors])
    if table.axes:
        return Document("Table", [grid], [Equation(query)] if query else [])
    text = ("{} (standard error {})" if errors else "{}").format(*grid.rows[0])
    return Document("Value", [Equation(query, f"= {text}") if query else Paragraph(text)])


def states_of(first: float | Table, *others: float | Table) -> Mapping[str, tuple[str, ...]]:
    """The axes of the first table, to which the others broadcast. A plain number is a table with none."""
    return first.states if isinstance(first, Table) else {}


def table_data(**tables: float | Table) -> dict[str, object]:
    """For JSON: the axes of the first table, as a list so that they keep their order, then each table's numbers."""
    axes = [{"variable": axis, "states": labels} for axis, labels in states_of(*tables.values()).items()]
    return {"axes": axes, **{key: np.asarray(table) for key, table in tables.items()}}
