"""The errors that users can cause, and the wording that they share."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from math import log10
from typing import Any, Literal

from docalc.kernel.errors import DocalcError as DocalcError


class ProofError(DocalcError):
    """A step that the kernel does not accept.

    Args:
        message: What is wrong with the step.
        path: The open path that forbids it, or None.
        model: A network or a structural model that refutes it, or None.

    >>> dc.apply_rule(2, "P(Y | do(X))", "X -> Y; X <-> Y", "X")
    Traceback (most recent call last):
    docalc.errors.ProofError: rule 2 needs ..., but the path X <-> Y is open.
    """

    def __init__(self, message: str, path: Any = None, model: Any = None) -> None:
        super().__init__(message)
        self.path = path
        self.model = model


class NotIdentifiable(DocalcError):
    """A formula or a number was asked for, and there is evidence that none exists.

    >>> dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").require()
    Traceback (most recent call last):
    docalc.errors.NotIdentifiable: P(Y | do(X)) is not identifiable. ...
    """


class Undecided(DocalcError):
    """A formula or a number was asked for, and the search ended with neither a formula nor a certificate.

    >>> dc.identify("P(Y | do(X))", "X -> Y", ["P(Y | do(X=0))"]).require()
    Traceback (most recent call last):
    docalc.errors.Undecided: P(Y | do(X)) is undecided. ...
    """


@contextmanager
def reworded(before: str = "", after: str = "") -> Iterator[None]:
    """Add to the message of an error from inside: where it arose, or a way out."""
    try:
        yield
    except DocalcError as error:
        raise DocalcError(f"{before}{error}{after}") from None


def placed(message: str, excerpt: str, at: int = 0) -> DocalcError:
    """An error that an editor can point to. Its `place` is some of the text that was read, and an offset in that."""
    error = DocalcError(message)
    vars(error)["place"] = excerpt, at
    return error


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names as prose: "A, B and C"."""
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 step", "1,200 steps"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def told_apart(one: float, other: float) -> str:
    """Two different numbers, with enough decimals to show it: "0.125 and 0.250"."""
    digits = max(3, 2 - int(log10(abs(one - other))))
    return f"{one:.{digits}f} and {other:.{digits}f}"


def visible(name: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """The name as a reader sees it: without invisible characters, and with its accents composed."""
    if name.isascii():
        return name
    return "".join(c for c in unicodedata.normalize(form, name) if unicodedata.category(c) != "Cf")


def match_name(name: str, known: Collection[str], kind: str = "variable", owner: str = "the graph") -> str:
    """The known name that is meant: the same one, or the only one that differs by letter case or typeface alone."""
    if not isinstance(name, str):
        raise DocalcError(f"A {kind} is named by a string, not by {name!r}.")
    if name in known:
        return name
    plain = visible(name, "NFKC").casefold()
    fits = [other for other in known if visible(other, "NFKC").casefold() == plain]
    if len(fits) == 1:
        return fits[0]
    raise unknown_name(name, known, kind, owner)


def unknown_name(name: str, known: Collection[str], kind: str = "variable", owner: str = "the graph") -> DocalcError:
    """The error for a name that is not known, with the nearest ones that are."""
    from difflib import get_close_matches

    folded = {other: other.casefold() for other in known}
    closest = get_close_matches(name.casefold(), folded.values(), n=1)
    near = [repr(other) for other in known if folded[other] in closest]
    way_out = f"Did you mean {' or '.join(near)}?" if near else f"It has {listing(known) or 'none'}."
    return placed(f"There is no {kind} {name!r} in {owner}. {way_out}", name)


def optional(module: str, extra: str) -> Any:
    """Import a library that comes with one of docalc's extras."""
    try:
        return import_module(module)
    except ImportError:
        raise DocalcError(
            f'This needs {module.partition(".")[0]}. In a clone of docalc, run: pip install ".[{extra}]"'
        ) from None
