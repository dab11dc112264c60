"""Making a sufficient set minimal."""

from collections.abc import Callable, Collection
from typing import TypeVar

T = TypeVar("T")


def irredundant(items: Collection[T], enough: Callable[[list[T]], object]) -> list[T]:
    """The items, which are enough together, without each in turn that the rest can do without."""
    kept = list(items)
    for item in items:
        if enough(rest := [other for other in kept if other != item]):
            kept = rest
    return kept
