"""Where rows come from. A table that is not in memory is grouped by its own engine, and only the groups come back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from docalc import limits, progress
from docalc.data.columns import Coded, Column, as_column, coded, length, require_flat, taken
from docalc.data.labels import code_numbers, is_null
from docalc.errors import DocalcError, match_name, reworded
from docalc.numeric.table import Array, Mask

# The most cells that may come back from an engine at once.
FETCHED_CELLS = 200_000_000
HEAD_ROWS = 2048
# With this many columns few rows are equal, so a small table is quicker to fetch than to group.
_WIDE = 8


class Fetched(NamedTuple):
    """Rows, or groups of equal rows."""

    columns: list[Column]
    repeats: Array | None = None  # how often each row occurs
    weights: Column | None = None  # to be multiplied by that
    incomplete: Mask | None = None  # whether one of the `others` is blank


class Request(NamedTuple):
    """Columns to fetch, by position."""

    columns: Sequence[int]
    weights: int | None
    others: Sequence[int]  # columns of which only the blanks matter
    grouped: bool  # whether equal rows may be merged
    na: Sequence[str]  # labels that count as blanks


class Source(ABC):
    """A table whose columns are known by position, since names may repeat or be missing."""

    title: str
    names: Sequence[str]
    in_memory = False
    small = False  # whether its rows fit in memory
    comma_is_likely = False  # as a decimal mark
    has_nulls = True  # whether it tells a missing value from a label such as "NA", by a type or by quotes
    index_names: Sequence[str] = ()  # columns that are read only if they are asked for by name
    declared: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # the states that a graph gives its variables

    @abstractmethod
    def head(self, positions: Sequence[int]) -> list[Column]:
        """The first rows."""

    @abstractmethod
    def fetch(self, request: Request) -> Fetched:
        """All the rows."""

    @cached_property
    def headings(self) -> dict[str, list[int]]:
        """The positions of the columns that have each name."""
        found: dict[str, list[int]] = {}
        for position, name in enumerate(map(str.strip, self.names)):
            if name:
                found.setdefault(name, []).append(position)
        return found

    def categorical(self, position: int) -> bool:
        """Whether the column's own type says that it holds categories."""
        return False

    def has(self, name: str) -> bool:
        return name.strip().casefold() in map(str.casefold, self.headings)

    def heading(self, name: str, way_out: str = "") -> str:
        """The name as the table spells it."""
        if name in self.headings:
            return name
        with reworded(after=way_out):
            return match_name(name.strip(), self.headings, "column", self.title)

    def position(self, name: str) -> int:
        first, *others = self.headings[self.heading(name)]
        if others:
            raise DocalcError(f"There are {len(others) + 1} columns named {name} in {self.title}. Rename all but one.")
        return first


class Eager(Source):
    """Columns that are in memory already. `series` gives the narwhals series or the column at a position."""

    in_memory = small = True

    def __init__(self, names: Sequence[object], series: Callable[[int], Any], title: str = "the data") -> None:
        self.title, self.names, self._series = title, [str(name) for name in names], series

    def categorical(self, position: int) -> bool:
        return isinstance(cells := self._series(position), nw.Series) and cells.dtype in (nw.Categorical, nw.Enum)

    def head(self, positions: Sequence[int]) -> list[Column]:
        return [
            taken(cells, slice(HEAD_ROWS)) if isinstance(cells, Coded) else as_column(cells[:HEAD_ROWS])
            for cells in map(self._series, positions)
        ]

    def fetch(self, request: Request) -> Fetched:
        weights = None if request.weights is None else as_column(self._series(request.weights))
        return Fetched([as_column(self._series(i)) for i in request.columns], weights=weights)


class Held(Eager):
    """A small source that many jobs read. Each column is fetched once, unless it is among the `columns` already."""

    def __init__(self, source: Source, columns: Mapping[int, Column]) -> None:
        fetched = cache(lambda position: source.fetch(Request([position], None, (), False, ())).columns[0])
        super().__init__(source.names, lambda at: columns[at] if at in columns else fetched(at), source.title)
        self._source, self.comma_is_likely, self.index_names = source, source.comma_is_likely, source.index_names
        self.has_nulls = source.has_nulls

    def categorical(self, position: int) -> bool:
        return self._source.categorical(position)


class Lazy(Source):
    """A DuckDB relation, a Spark frame, a lazy Polars frame, or any other that narwhals knows."""

    most_rows: float = math.inf  # a bound that is known without reading

    def __init__(self, frame: nw.LazyFrame[Any], title: str = "the data") -> None:
        self.title, self.frame = title, frame
        with self.reading():
            self._schema = list(frame.collect_schema().items())
        self.names = [name for name, _ in self._schema]
        # These engines may read a dot in a name as a path.
        plain = [f"c{i}" for i in range(len(self.names))]
        if frame.implementation.is_spark_like():
            self.frame = nw.from_native(frame.to_native().toDF(*plain))
        elif frame.implementation.is_duckdb() and plain != self.names:
            renamed = ", ".join(f"#{i} AS {name}" for i, name in enumerate(plain, 1))
            self.frame = nw.from_native(frame.to_native().project(renamed))

    def head(self, positions: Sequence[int]) -> list[Column]:
        with self.reading():
            return self._collect(self.frame.select(**self._keys(positions)).head(HEAD_ROWS))

    def fetch(self, request: Request) -> Fetched:
        keys = self._keys(request.columns)
        if request.weights is not None:
            keys["weight"] = self._column(request.weights)
        if request.others:
            keys["incomplete"] = nw.any_horizontal(
                *[self._blank(i, request.na) for i in request.others], ignore_nulls=True
            )
        frame, most = self.frame.select(**keys), FETCHED_CELLS // len(keys)
        with self.reading(), progress.waiting(f"Reading {self.title}"):
            # Sums of fractional weights would vary in their last digit with the order of an engine's threads.
            if request.grouped and not (self.small and (len(keys) >= _WIDE or request.weights is not None)):
                summed = request.weights is not None and self._schema[request.weights][1].is_numeric()
                found = self._groups(frame, list(keys), summed, most + 1)
            else:
                # Under a LIMIT, DuckDB scans on one thread.
                capped = frame.head(most + 1) if self.most_rows > most else frame
                found = dict(zip(keys, self._rows(capped), strict=True))
        columns = [found[f"key{i}"] for i in request.columns]
        limits.require(length(columns[0]), most, f"rows to fetch from {self.title}", "Group values, or take a sample.")
        repeats = _floats(found["repeats"]) if "repeats" in found else None
        flags = coded(found["incomplete"]) if request.others else None
        incomplete = None if flags is None else np.array([text == "True" for text in flags.labels], bool)[flags.codes]
        return Fetched(columns, repeats, found.get("weight"), incomplete)

    def _groups(self, frame: nw.LazyFrame[Any], keys: list[str], summed: bool, most: int) -> dict[str, Column]:
        """Weights that are `summed` are numbers. Others are grouped by, and read once they are back."""
        measures = {"repeats": nw.len()}
        if summed:
            keys.remove("weight")
            frame, weight = frame.with_columns(nw.col("weight").cast(nw.Float64)), nw.col("weight")
            measures |= {"sum": weight.sum(), "least": weight.min(), "known": weight.count()}
        groups = frame.group_by(*keys).agg(**measures).head(most)
        found = dict(zip([*keys, *measures], self._collect(groups), strict=True))
        if summed:
            # A blank or negative weight must show, and not be lost in the sum.
            rows, total, least, known = (_floats(found.pop(name)) for name in measures)
            found["weight"] = np.where(known < rows, np.nan, np.where(least < 0, least, total))
        return found

    def _rows(self, frame: nw.LazyFrame[Any]) -> list[Column]:
        return self._collect(frame)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Where a file's reader explains its engine's failures. Those of a user's own engine pass as they are."""
        try:
            yield
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
                raise KeyboardInterrupt from None
            raise

    def _column(self, position: int) -> nw.Expr:
        name, dtype = self._schema[position]
        require_flat(name, dtype)
        column = nw.nth(position)
        return column.cast(nw.String) if dtype in (nw.Enum, nw.Categorical) else column

    def _keys(self, positions: Sequence[int]) -> dict[str, nw.Expr]:
        return {f"key{i}": self._column(i) for i in positions}

    def _blank(self, position: int, na: Sequence[str]) -> nw.Expr:
        column, dtype = self._column(position), self._schema[position][1]
        if dtype in (nw.String, nw.Enum, nw.Categorical):
            return column.is_null() | column.str.strip_chars().is_in(["", *na])
        blank = column.is_null()
        if dtype.is_numeric() and (codes := code_numbers(na)):
            blank |= column.cast(nw.Float64).is_in(codes)
        if dtype.is_float():  # DuckDB's isnan trusts a Parquet file's statistics, which overlook NaN
            blank |= column.cast(nw.String).str.to_lowercase().str.ends_with("nan")
        return blank

    def _collect(self, frame: nw.LazyFrame[Any]) -> list[Column]:
        if frame.implementation.is_duckdb():  # narwhals would collect through pyarrow
            return [as_column(array) for array in frame.to_native().fetchnumpy().values()]
        return [as_column(series) for series in frame.collect().iter_columns()]


def _floats(column: Column) -> Array:
    if isinstance(column, np.ndarray):
        return column.astype(float)
    return np.array([text or "nan" for text in column.labels], float)[column.codes]


def frame_source(data: object, title: str = "the data") -> Source:
    """The source for a data frame, or for a mapping from names to sequences. One that is open already stays."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping):
        arrays = [flat_cells(name, cells) for name, cells in data.items()]
        if len({len(array) for array in arrays}) > 1:
            raise DocalcError("The columns of the data differ in length.")
        return Eager(list(data), arrays.__getitem__)
    native: Any = data
    if nw.dependencies.is_pandas_dataframe(native):
        return _pandas_source(native, title)
    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        names = frame.columns
        return Eager(names, lambda i: frame.get_column(names[i]), title)
    if isinstance(frame, nw.LazyFrame):
        return Lazy(frame)
    if hasattr(data, "sample_size"):
        raise DocalcError('This needs rows. A covariance matrix serves a linear model, with assume="linear".')
    raise DocalcError(f"Data is the path of a file, a data frame or a dict of columns, not {type(data).__name__}.")


def _pandas_source(frame: Any, title: str) -> Source:
    """The columns, whose names may repeat, which narwhals refuses. After them come the named levels of the index."""
    width, headings = len(frame.columns), {str(name).strip() for name in frame.columns}
    named = {i: str(name).strip() for i, name in enumerate(frame.index.names) if name is not None}
    levels = [i for i, name in named.items() if name not in headings]

    @cache
    def series(i: int) -> Any:
        cells = frame.iloc[:, i] if i < width else frame.index.get_level_values(levels[i - width]).to_series()
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":  # narwhals takes 1 ms for each column
            return cells.to_numpy()
        return nw.from_native(cells, series_only=True)

    index_names = [named[i] for i in levels]
    source = Eager([*frame.columns, *index_names], series, title)
    source.index_names = index_names
    return source


def flat_cells(name: object, cells: Any) -> Any:
    if isinstance(series := nw.from_native(cells, series_only=True, pass_through=True), nw.Series):
        return series
    listed = isinstance(cells, list | tuple | range)
    if listed and all(np.isscalar(cell) or hasattr(cell, "isoformat") or is_null(cell) for cell in cells):
        # numpy would turn 1.0 beside text into "1.0".
        return np.array(cells, None if set(map(type, cells)) <= {int, float} else object)
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return cells
    raise DocalcError(f"The column {name} must be a list or a flat array of labels or numbers.")
