"""What cells mean: their labels, the order of those, and the numbers that they spell."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any
from unicodedata import normalize

import narwhals as nw
import numpy as np

from docalc.errors import DocalcError, listing, match_name
from docalc.expr.value_labels import ValueLabel, code_of, spellings
from docalc.kernel.labels import TRUTH
from docalc.numeric.table import Array
from docalc.text import by_number

BLANK = ""
# A column with more distinct numbers than this looks continuous.
MOST_WHOLE_STATES = 20
MOST_FRACTIONAL_STATES = 10

# Where a number is needed these can only mean that there is none. Elsewhere they are labels like any other.
_NO_NUMBER = frozenset([BLANK, "na", "n/a", "#n/a", "nan", "null", "none", "."])
# Labels that may have been meant as blanks.
NA_LABELS = ("na", "n/a", "#n/a", "nan", "null", ".", "?")
_NUMERAL = re.compile(r"[-+−]?(?=[.,]?[0-9])[0-9.,'’ \u00a0\u202f]+([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"[.,][0-9]*[1-9]")
_PLAIN = str.maketrans("−", "-", "'’ \u00a0\u202f")
_ZERO_DECIMALS = re.compile(r"^(-?[0-9]+)[.,]0{1,2}$")
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 may be about one, or over a thousand
_WITH_DECIMAL = {
    point: re.compile(rf"[-+]?([1-9][0-9]{{0,2}}([{group}][0-9]{{3}})+|[0-9]*)([{point}][0-9]*)?([eE][-+]?[0-9]+)?")
    for point, group in (".,", ",.")
}


def label(cell: object) -> str:
    """Text stays as written, but for spaces at its ends. The numbers 1 and 1.0 are both "1"."""
    if isinstance(cell, str):
        return cell if isinstance(cell, ValueLabel) else normalize("NFC", str(cell).strip())
    if isinstance(cell, np.datetime64):
        return label(cell.astype("datetime64[us]").item())
    if isinstance(cell, float | np.floating | Decimal):
        if math.isnan(cell):
            return BLANK
        return str(int(cell)) if float(cell).is_integer() else str(float(str(cell)))
    if is_null(cell):
        return BLANK
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).strip()


def is_null(cell: object) -> bool:
    """Whether a cell is the null of Python, numpy, pandas or Arrow. A library that is not loaded has made none."""
    pandas, arrow = nw.dependencies.get_pandas(), nw.dependencies.get_pyarrow()
    return bool(
        cell is None
        or cell is np.ma.masked
        or (isinstance(cell, np.timedelta64) and np.isnat(cell))
        or (pandas and (cell is pandas.NA or cell is pandas.NaT))
        or (arrow and isinstance(cell, arrow.Scalar) and not cell.is_valid)
    )


def with_zero_decimals(texts: Sequence[str]) -> tuple[str, ...]:
    """The labels, and each whole number among them as a column of fractions writes it: -99.0 for -99."""
    ends = [point + "0" * count for point in ".," for count in (1, 2)]
    return (*texts, *(text + end for text in texts if re.fullmatch(r"-?[0-9]+", text) for end in ends))


def without(states: Sequence[str], na: Sequence[str]) -> list[str]:
    """The labels, with a blank for each that is in `na`. One that has a code and a name may be there by either."""
    marks = set(na)
    for name in marks.intersection(s.name for s in states if isinstance(s, ValueLabel) and s.code not in marks):
        if name in map(code_of, states):
            raise _ambiguous(name, [state for state in states if name in spellings(state)], "na=")
    return [state if marks.isdisjoint(spellings(state)) else BLANK for state in states]


def all_labels(cells: Collection[Any]) -> list[str]:
    """`label` for many cells. Text in ASCII has nothing to normalise."""
    plain = set(map(type, cells)) == {str} and all(map(str.isascii, cells))
    return [*map(str.strip, cells)] if plain else [*map(label, cells)]


def natural_key(state: str) -> tuple[object, ...]:
    """Numbers by their value, then text with its digits by their value, then the blank."""
    state = code_of(state)
    if _WITH_DECIMAL["."].fullmatch(state) and _NUMERAL.fullmatch(state) and "," not in state:
        return 0, float(state), state
    return 1 + (state == BLANK), by_number(state.casefold()), state


def match_state(typed: str, states: Sequence[str], column: str) -> str:
    """The state that is meant: as spelled, in another letter case, 1 for 1.0 or True, or by its code or its name."""
    typed = str(typed) if typed in states else label(str(typed))
    if typed not in states:
        named = [state for state in states if isinstance(state, ValueLabel) and _fits(typed, state)]
        if len(named) > 1:
            raise _ambiguous(typed, named, column)
        alike = [state for state in states if _normal_form(state) == _normal_form(typed)] or named
        typed = alike[0] if len(alike) == 1 else typed
    return match_name(typed, states, "state", column)


def context_state(typed: str, states: Sequence[str], column: str) -> str:
    """The state that the label of an edge names."""
    try:
        return match_state(typed, states, column)
    except DocalcError as error:
        raise DocalcError(
            f"An edge is absent where {column}={typed}. {error} Correct the label, or declare all the states."
        ) from None


def declared_state(found: str, declared: Sequence[str], column: str) -> str:
    """The declared state that a label in the data stands for. It keeps the label's code and name."""
    if found in declared and not isinstance(found, ValueLabel):
        return found
    fitting = [state for state in declared if _fits(state, found)]
    if len(fitting) > 1:
        raise _ambiguous(found, fitting, column)
    if not fitting:
        raise DocalcError(
            f"The column {column} holds {found!r}, but the graph declares its states as {listing(declared)}. "
            "Correct the data or the graph, or name a label for missing values in na= (--na)."
        )
    return ValueLabel(fitting[0], found.code, found.name) if isinstance(found, ValueLabel) else fitting[0]


def _fits(typed: str, state: str) -> bool:
    return _normal_form(label(typed)).casefold() in [_normal_form(each).casefold() for each in spellings(state)]


def _ambiguous(typed: str, states: Sequence[str], place: str) -> DocalcError:
    return DocalcError(f"In {place}, {typed!r} fits {listing(map(repr, states))}. Write one in full, or relabel them.")


def _normal_form(state: str) -> str:
    return TRUTH.get(state.lower()) or _ZERO_DECIMALS.sub(r"\1", state).replace(",", "." if is_numeral(state) else ",")


def is_numeral(text: str) -> bool:
    return _NUMERAL.fullmatch(text) is not None


def shows_decimal_comma(rows: Iterable[Sequence[str]]) -> bool:
    """Whether a cell such as 0,5 makes it likely that 1.200 in the same table is over a thousand."""
    numerals = (cell.strip() for row in rows for cell in row if "," in cell)
    return any(_WITH_DECIMAL[","].fullmatch(each) and not _WITH_DECIMAL["."].fullmatch(each) for each in numerals)


def code_numbers(texts: Sequence[str]) -> list[float]:
    """The numbers among some labels, such as -99."""
    return [float(text) for text in texts if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text)]


def looks_continuous(states: Sequence[str]) -> bool:
    """Whether distinct labels hold more than 20 numbers, or more than 10 of which some are not whole."""
    if len(states) <= MOST_FRACTIONAL_STATES:
        return False
    numerals = list(islice(filter(_NUMERAL.fullmatch, states), MOST_WHOLE_STATES + 1))
    whole = not any(map(_FRACTION.search, numerals))
    return len(numerals) > (MOST_WHOLE_STATES if whole else MOST_FRACTIONAL_STATES)


def looks_measured(states: Sequence[str]) -> bool:
    """Whether three or more labels are all numbers, and some of them not whole."""
    return len(states) > 2 and all(map(_NUMERAL.fullmatch, states)) and any(map(_FRACTION.search, states))


def require_one_spelling(states: Sequence[str], column: str) -> None:
    """Refuse labels such as "Yes" beside "yes", or "1" beside "1.0". Short codes such as "Aa" and "AA" may differ."""
    seen: dict[str, str] = {}
    for state in states:
        # The codes of labelled values tell them apart.
        text = code_of(state)
        word = len(text) > 2 and text in (text.lower(), text.upper(), text.title(), text.capitalize())
        key = _ZERO_DECIMALS.sub(r"\1", normalize("NFKC", text.lower().rstrip(".") if word else text))
        if seen.setdefault(key, state) != state:
            raise DocalcError(
                f"The column {column} holds both {seen[key]!r} and {state!r}. "
                "Spell them alike if they are one state, or rename one if they are two."
            )


def refuse_doubtful_na(states: Sequence[str], column: str, has_nulls: bool) -> None:
    """R writes a missing value as NA, but a survey may mean "not applicable", so the user has to say.

    It is a label among the words of a table that `has_nulls` for its missing values, and among codes such as EU.
    """
    marks = [state for state in states if state.lower() in NA_LABELS and not isinstance(state, ValueLabel)]
    others = [state for state in states if state not in (*marks, BLANK)] if marks else []
    is_label = has_nulls or all(re.fullmatch("[A-Z]{2}", state) for state in (*marks, *others))
    if others and (not is_label or all(is_numeral(state) or state.lower() in TRUTH for state in others)):
        raise DocalcError(
            f"The column {column} holds {marks[0]!r} beside values such as {others[0]}. If that marks a missing value, "
            f"name it in na= (--na). If it is a state, name {column} in discrete= (--discrete)."
        )


def numbers(cells: Sequence[str], column: str, comma_is_likely: bool = False) -> Array:
    """The numbers that a column's labels spell, with NaN for a blank. One decimal mark must fit them all."""
    if ValueLabel in set(map(type, cells)):
        cells = [*map(code_of, cells)]
    if not comma_is_likely and not "".join(cells).encode().translate(None, b"0123456789.eE+-"):
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells], float)
    spelled = [TRUTH.get(cell.lower(), cell) for cell in cells]
    present = [i for i, cell in enumerate(spelled) if cell.lower() not in _NO_NUMBER]
    for i in present:
        if not is_numeral(spelled[i]):
            raise DocalcError(f"The column {column} must hold numbers, but it holds {cells[i]!r}.")
    numerals = [spelled[i].translate(_PLAIN) for i in present]
    misfit = {
        point: next((n for n in numerals if not form.fullmatch(n)), None) for point, form in _WITH_DECIMAL.items()
    }
    if all(misfit.values()):
        shown = " and ".join(dict.fromkeys(map(repr, misfit.values())))
        raise DocalcError(f"No one decimal mark fits {shown} in the column {column}. Write numbers as in 1234.5.")
    if not any(misfit.values()):
        for numeral in filter(_AMBIGUOUS.fullmatch, numerals):
            if comma_is_likely or "," in numeral:
                raise DocalcError(
                    f"{numeral} in the column {column} may have a decimal mark or a thousands separator. "
                    "Save the numbers without thousands separators, or with more decimals."
                )
    plain = str.maketrans(",", ".", ".") if misfit["."] else str.maketrans("", "", ",")
    values = np.full(len(cells), np.nan)
    values[present] = [float(numeral.translate(plain)) for numeral in numerals]
    return values
