"""A range of times, such as Dose_0..2 or Dose_0..Dose_2, with both ends."""

import re
from collections.abc import Iterable

from docalc.errors import DocalcError

_RANGE = re.compile(r"(.+)_([0-9]{1,9})\.\.(?:\1_)?([0-9]{1,9})")


def names_in_range(typed: object) -> Iterable[str] | None:
    """The name at each time, lazily; None if the text is no range."""
    if not (found := isinstance(typed, str) and _RANGE.fullmatch(typed)):
        return None
    stem, first, last = found[1], int(found[2]), int(found[3])
    if first > last:
        raise DocalcError(f"The range {typed} runs backwards. Write {stem}_{last}..{first}.")
    return (f"{stem}_{time}" for time in range(first, last + 1))
