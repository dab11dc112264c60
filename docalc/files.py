"""Reading and writing whole files, with failures as clear errors."""

import csv
import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader, StringIO, TextIOWrapper
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TextIO

from docalc import limits
from docalc.errors import DocalcError

File = str | PathLike[str]


def as_path(file: File) -> Path:
    if not isinstance(file, str | PathLike):
        raise DocalcError(f"Expected the path of a file, not {type(file).__name__}.")
    return Path(os.path.expanduser(file))


def ending(file: File) -> str:
    """The ending that names the format, in lower case, without any ".gz"."""
    return Path(as_path(file).name.lower().removesuffix(".gz")).suffix


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path) -> Iterator[gzip.GzipFile | BufferedReader]:
    """The file's bytes as a stream, unpacked if its name ends in ".gz"."""
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DocalcError(f"Cannot read {path}: {_cause(error)}.") from None


def read_bytes(file: File, most: int = limits.FILE_BYTES) -> bytes:
    with opened(path := as_path(file)) as stream:
        content = stream.read(most + 1)
    limits.require(len(content), most, f"bytes in {path}")
    return content


def read_text(file: File) -> str:
    """A graph, a network, a proof or a derivation. No more is unpacked than it takes to see that it is too long."""
    with opened(path := as_path(file)) as stream:
        return stream_text(stream, str(path))


def stream_text(stream: BinaryIO | gzip.GzipFile, origin: str) -> str:
    with TextIOWrapper(stream, "utf-8-sig", newline="") as decoded:
        try:
            text = decoded.read(limits.TEXT_CHARACTERS + 1)
        except UnicodeDecodeError as error:
            raise DocalcError(f"{origin} is not UTF-8 text: see {surroundings(error)!r}. Save it as UTF-8.") from None
    limits.require(len(text), limits.TEXT_CHARACTERS, f"characters in {origin}")
    return text


def require_readable(file: File, text: str, way_out: str = "") -> None:
    """Refuse to write what `read_text` would refuse."""
    limits.require(len(text), limits.TEXT_CHARACTERS, f"characters for {file}", way_out)


def write_text(file: File, text: str | Iterable[str]) -> None:
    """Write the file whole or not at all, packed if its name ends in ".gz". The text may come in pieces."""
    write_bytes(file, (piece.encode() for piece in ([text] if isinstance(text, str) else text)))


def write_bytes(file: File, pieces: Iterable[bytes]) -> None:
    path = as_path(file)
    try:
        with (
            _draft_for(path) as raw,
            gzip.GzipFile("", "wb", 6, raw, mtime=0) if is_packed(path) else nullcontext(raw) as stream,
        ):
            for piece in pieces:
                stream.write(piece)
    except (OSError, ValueError) as error:
        raise DocalcError(f"Cannot write {path}: {_cause(error)}.") from None


@contextmanager
def _draft_for(path: Path) -> Iterator[BinaryIO]:
    """A temporary file, whose content goes to the path once it is complete.

    Renaming the draft is safest, as it cannot stop halfway. But it makes a new file, so the draft is copied into a
    pipe, a device, an open stream, and a file that has other names, another owner or a read-only folder.
    """
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    # The system lets root write to any file, so the mode is checked too.
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise DocalcError(f"Cannot write {path}: it is read-only. Make it writable, or choose another name.")
    target, stream = path.resolve(), _standard_stream(path) if old else None
    rename = not old or (path.is_file() and old.st_nlink == 1 and not stream and os.access(target.parent, os.W_OK))
    with TemporaryDirectory(dir=target.parent if rename else None) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as content:
            yield content
        if old and rename:
            shutil.copymode(target, draft)
            rename = (old.st_uid, old.st_gid) == (draft.stat().st_uid, draft.stat().st_gid)
        if rename:
            draft.replace(target)
            return
        with draft.open("rb") as source, open(os.dup(stream.fileno()) if stream else path, "wb") as sink:
            shutil.copyfileobj(source, sink)


def _standard_stream(path: Path) -> TextIO | None:
    """The output stream that the path leads to, flushed. Opening it afresh would erase what it has sent to a file."""
    for name, stream in ("/dev/stdout", sys.__stdout__), ("/dev/stderr", sys.__stderr__):
        if stream and os.path.exists(name) and path.samefile(name):
            stream.flush()
            return stream
    return None


def csv_lines(rows: Iterable[Iterable[str]], separator: str = ",") -> str:
    text = StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


@contextmanager
def using_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DocalcError(
            f"Cannot write to a temporary folder: {_cause(error)}. Set TMPDIR to one that is writable and has room."
        ) from None


def surroundings(error: UnicodeDecodeError) -> str:
    """The text around the bytes that could not be decoded."""
    return error.object[max(error.start - 15, 0) : error.end + 15].decode(error.encoding, "replace")


def _cause(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
