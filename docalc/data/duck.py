"""The embedded DuckDB that reads files."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import narwhals as nw
import numpy as np

from docalc.data.columns import Coded, Column, as_column, coded
from docalc.data.engines import HEAD_ROWS, Lazy
from docalc.data.labels import label, natural_key
from docalc.errors import DocalcError
from docalc.files import using_temporary_folder

_FEW_LABELS = 64
_FEW_ROWS = 5000  # so few come back as text sooner than the SQL for their codes is planned


@cache
def _database() -> tuple[Any, TemporaryDirectory[str]]:
    """One embedded DuckDB, which downloads nothing and spills to a folder of its own."""
    with using_temporary_folder():
        spill = TemporaryDirectory(prefix="docalc-")
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config=settings | {"temp_directory": spill.name}), spill


def literal(value: str) -> str:
    """An SQL literal."""
    return "'" + value.replace("'", "''") + "'"


class Rejected(DocalcError):
    """DuckDB could not read a file."""


class Query(Lazy):
    """The rows that some SQL reads from files."""

    def __init__(self, title: str, query: str) -> None:
        self.title = title
        self._connection = _database()[0].cursor()
        with self.reading():
            self._connection.execute("SET enable_progress_bar = false")
            frame = nw.from_native(self._connection.sql(query))
        super().__init__(frame, self.title)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            with super().reading():
                yield
        except duckdb.Error as error:
            cause = re.sub(r"^[\w ]*Error: ", "", str(error).split("\n\n")[0].split("\nPossible")[0])
            raise Rejected(f"Cannot read {self.title}: {' '.join(cause.split())[:400].rstrip('.')}.") from None

    def _rows(self, frame: nw.LazyFrame[Any]) -> list[Column]:
        """Text comes back as codes for the labels that the first rows show, and as it is where it is none of them."""
        relation = frame.to_native()
        texts = [name for name, kind in zip(relation.columns, relation.types, strict=True) if str(kind) == "VARCHAR"]
        if not texts or self.most_rows <= _FEW_ROWS:
            return self._collect(frame)
        known = {}
        for name, cells in relation.limit(HEAD_ROWS).project(", ".join(texts)).fetchnumpy().items():
            counts = Counter(np.ma.compressed(cells).tolist())
            if 0 < len(counts) <= _FEW_LABELS and "\0" not in "".join(counts):
                known[name] = {cell: counts[cell] for cell in sorted(counts, key=natural_key)}
        codes = {name: _coding(name, counts) for name, counts in known.items()}
        plain = [f"{codes.get(name, name)} AS {name}" for name in relation.columns]
        found = relation.project(", ".join(plain)).fetchnumpy()
        if rare := [name for name in known if (found[name] > len(known[name])).any()]:
            # The codes are read again too, so that nothing rests on two scans having their rows in one order.
            texts = [f"CASE WHEN {codes[name]} > {len(known[name])} THEN {name} END AS rare_{name}" for name in rare]
            found = relation.project(", ".join(plain + texts)).fetchnumpy()
        columns = {name: Coded(found[name], [*map(label, [*known[name], None, None])]) for name in known}
        for name in rare:
            rows, whole = found[name] > len(known[name]), found[name].astype(np.int32)
            later = coded(as_column(found[f"rare_{name}"][rows]))
            whole[rows] = later.codes + len(columns[name].labels)
            columns[name] = Coded(whole, [*columns[name].labels, *later.labels])
        return [columns[name] if name in columns else as_column(found[name]) for name in relation.columns]


def _coding(column: str, counts: dict[str, int]) -> str:
    """SQL for a cell's place among the labels, a null and all else. The commonest label is tried first."""
    ranked = sorted(enumerate(counts), key=lambda pair: -counts[pair[1]])
    cases = " ".join(f"WHEN {column} = {literal(cell)} THEN {code}::UTINYINT" for code, cell in ranked)
    return f"CASE {cases} WHEN {column} IS NULL THEN {len(counts)}::UTINYINT ELSE {len(counts) + 1}::UTINYINT END"
