"""Labels that differ in spelling, such as 1 and 1.0, and yet may name one state. No rule takes those for two."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from unicodedata import category, normalize

from docalc.kernel.terms import Event, nested_events

TRUTH = {"false": "0", "true": "1"}


@lru_cache(maxsize=2**17)
def meaning(label: str) -> str | float:
    """What is left of a label without its letter case, typeface and spacing, or the number that it spells."""
    text = "".join(c for c in normalize("NFKC", label) if category(c) != "Cf" and not c.isspace()).casefold()
    with suppress(ValueError):
        if isfinite(number := float(TRUTH.get(text, text).replace(",", ".").replace("−", "-"))):
            return number
    return text


def spelled_numbers(labels: Iterable[str]) -> list[float]:
    """The numbers that some of the labels spell."""
    return [number for number in map(meaning, labels) if isinstance(number, float)]


def surely_differ(one: object, other: object) -> bool:
    """Whether both are labels, and of two states."""
    return isinstance(one, str) and isinstance(other, str) and meaning(one) != meaning(other)


def twin_labels(events: Iterable[Event]) -> list[tuple[str, str, str]]:
    """Each variable with two labels that data or a network may take for one state."""
    first: dict[object, str] = {}
    labelled = [(variable, value) for variable, value, _ in nested_events(events) if isinstance(value, str)]
    return [
        (v, twin, label) for v, label in labelled if (twin := first.setdefault((v, meaning(label)), label)) != label
    ]
