"""CSV and other delimited text as a source."""

import codecs
import csv
import glob
import io
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import webencodings  # type: ignore[import-untyped]

from docalc import limits, progress
from docalc.data.columns import Column
from docalc.data.duck import Query, Rejected, literal
from docalc.data.engines import Fetched, Request, Source
from docalc.data.header import FILLER, R_MISSING, even_rows, is_total, text_layout, without_total
from docalc.data.whole_files import unzip
from docalc.errors import DocalcError
from docalc.files import is_packed, opened, surroundings, using_temporary_folder

T = TypeVar("T")

# The most that a packed file may unpack to, if it has to be copied.
COPIED_BYTES = 1_000_000_000
LINE_CHARACTERS = 8_000_000
_PIECE_BYTES, _END_BYTES = 1 << 20, 1 << 16
_SMALL_TEXT_BYTES, _SMALL_PACKED_BYTES = 1 << 27, 1 << 23
_BUFFER_BYTES = 1 << 23  # small enough that threads share a file of modest size


class Delimited(Source):
    """Every cell is read as text, in a dialect that is settled beforehand, so that DuckDB guesses nothing.

    DuckDB's lenient mode loses cells without a word. So it reads strictly, and a file that has a title, or that it
    rejects, is first copied row by row, which either evens it out or names the line at fault.
    """

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str | None) -> None:
        self.title, self._encoding = str(path), encoding or "utf-8"
        if path.suffix.lower() == ".zip":
            with using_temporary_folder():
                self._unzipped = TemporaryDirectory(prefix="docalc-")
            unzip(path, path := Path(self._unzipped.name, "table"))
        self._path = path
        with self._decoded() as (pieces, found):
            text = next(pieces, "")
        if "\0" in text:
            raise _not_text(self.title)
        self._layout = text_layout(text, wanted, self.title)
        self.names = self._layout.names
        self.comma_is_likely, self.has_nulls = self._layout.comma_is_likely, self._layout.quotes_text
        self.small = path.stat().st_size < (_SMALL_PACKED_BYTES if is_packed(path) else _SMALL_TEXT_BYTES)
        self._copy: TemporaryDirectory[str] | None = None
        plain = self._layout.row == 0 and self._layout.separator != " " and ' "' not in text
        plain = plain and found.name == "utf-8"  # which is what DuckDB reads
        plain = plain and not self._layout.row_names and not self._may_end_in_totals()
        # DuckDB takes the first line break, even a quoted one, for the file's line end, and then finds no rows.
        plain = plain and {"\r", "\n"}.isdisjoint("".join(self.names))
        self._table = self._strictly(path, self._layout.separator, "NA") if plain else self._copied()

    def head(self, positions: Sequence[int]) -> list[Column]:
        return self._read(lambda: self._table.head(positions))

    def fetch(self, request: Request) -> Fetched:
        return self._read(lambda: self._table.fetch(request))

    def _read(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except Rejected:
            if self._copy is not None:
                raise
        self._table = self._copied()
        return action()

    def _may_end_in_totals(self) -> bool:
        with opened(self._path) as stream:
            if not is_packed(self._path):  # a packed file must be read through
                stream.seek(max(self._path.stat().st_size - _END_BYTES, 0))
            end = b"".join(deque(iter(partial(stream.read, _PIECE_BYTES), b""), 2)).decode(errors="replace")
        separator = self._layout.separator
        *_, last = ["", *end[-_END_BYTES:].rstrip(f"{FILLER}{separator}\r\n").splitlines()]
        return is_total(next(csv.reader([last], delimiter=separator), []))

    def _strictly(self, path: Path, separator: str, missing: str) -> Query:
        """In a file that quotes its text, a bare `missing` is a blank, and a row of those is no empty row."""
        cells = [f"c{i}" for i in range(len(self.names))]
        options = {
            "columns": "{" + ", ".join(f"{cell}: 'VARCHAR'" for cell in cells) + "}",
            "buffer_size": _BUFFER_BYTES,
            "delim": literal(separator),
            "compression": literal("gzip" if is_packed(path) else "none"),
            **dict.fromkeys(["quote", "escape"], literal('"')),
            **{"header": True, "strict_mode": True, "auto_detect": False, "hive_partitioning": False},
        }
        unmarked = "true"
        if self._layout.quotes_text:
            options |= {"nullstr": literal(missing), "allow_quoted_nulls": False}
            unmarked = f"list_count([{', '.join(cells)}]) = {len(cells)}"
        listed = ", ".join(f"{option} = {value}" for option, value in options.items())
        names = [literal(name.strip()) for name in self.names]
        # Empty rows are left out, and so is the header where files were joined. The first case is the quick one.
        query = f"""
            FROM read_csv({literal(glob.escape(str(path.absolute())))}, {listed})
            WHERE CASE
                WHEN c0 >= '!' AND c0 <> {names[0]} THEN true
                WHEN trim(concat({", ".join(cells)}), {literal(FILLER)}) = '' THEN NOT {unmarked}
                ELSE {len(cells) == 1} OR trim(concat({", ".join(cells)})) <> concat({", ".join(names)})
            END"""
        table = Query(self.title, query)
        table.small = self.small
        if not is_packed(path):
            table.most_rows = path.stat().st_size / len(cells)  # each cell ends in a byte of its own
        return table

    def _copied(self) -> Query:
        with progress.waiting(f"Reading {self.title}"), using_temporary_folder():
            if is_packed(self._path):
                with opened(self._path) as stream:
                    size = stream.seek(COPIED_BYTES + 1)  # which stops at the end
                way_out = "Unpack it first, or save it in UTF-8 with the header on its first line and even rows."
                limits.require(size, COPIED_BYTES, f"unpacked bytes in {self.title} for a tidied copy", way_out)
            self._copy = TemporaryDirectory(prefix="docalc-")
            copy = Path(self._copy.name, "even.csv")
            with closing(self._lines()) as lines, copy.open("w", encoding="utf-8", newline="") as target:
                writer = csv.writer(target)
                writer.writerow(range(len(self.names)))
                writer.writerows(without_total(even_rows(lines, self._layout, self.title), self.title))
        return self._strictly(copy, ",", R_MISSING)

    def _lines(self) -> Generator[str, None, None]:
        last, what = "", f"characters in a line of {self.title}"
        with self._decoded() as (pieces, _):
            for piece in filter(None, pieces):
                *whole, last = io.StringIO(last + piece, newline="")
                limits.require(len(last), LINE_CHARACTERS, what, "Put each row on its own.")
                yield from whole
        yield last

    @contextmanager
    def _decoded(self) -> Iterator[tuple[Iterator[str], Any]]:
        """The text in pieces, and its encoding: that of a byte-order mark, or else the declared one, or UTF-8."""
        declared = webencodings.Encoding(self._encoding, codecs.lookup(self._encoding))
        with opened(self._path) as stream:
            try:
                yield webencodings.iter_decode(iter(partial(stream.read, _PIECE_BYTES), b""), declared, "strict")
            except UnicodeDecodeError as error:
                if b"\0" in error.object and error.encoding == "utf-8":
                    raise _not_text(self.title) from None
                raise DocalcError(
                    f"{self.title} is not {self._encoding.upper()} text: see {surroundings(error)!r}. A file does not"
                    ' say which code page it is in. Name it, as in encoding="cp1252" (--encoding) for Windows-1252,'
                    ' or save the file as UTF-8 (in Excel, "CSV UTF-8").'
                ) from None


def _not_text(title: str) -> DocalcError:
    return DocalcError(
        f"{title} is not text, or is in UTF-32 or in UTF-16 with no byte-order mark: it holds zero bytes. "
        "Save the data as CSV in UTF-8, or give the file its format's ending, such as .parquet, .xlsx or .dta."
    )
