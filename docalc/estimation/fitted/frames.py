"""The columns of a regression, as another library's model expects them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from docalc.errors import optional
from docalc.estimation.fitted.basis import Values
from docalc.estimation.fitted.rows import SOURCE, Rows
from docalc.expr.value_labels import code_of
from docalc.kernel.labels import TRUTH
from docalc.numeric.scalars import finite
from docalc.numeric.table import Array


def spelled(states: Sequence[str]) -> Array | None:
    """The numbers that the states spell, or None for text."""
    numbers = [finite(TRUTH.get(code_of(state).lower(), code_of(state))) for state in states]
    if None in numbers or len(set(numbers)) < len(states):
        return None
    found = np.array(numbers)
    return found if (found % 1).any() or abs(found).max() > 2**53 else found.astype(np.int64)


def column(rows: Rows, name: str, values: Array, category: bool) -> Any:
    """The numbers or labels that the data have, where the rows hold the positions of states."""
    if name not in rows.states:
        return values
    numbers, positions = spelled(rows.states[name]), values.astype(np.intp)
    labels = np.array([*map(str, rows.states[name])], object) if numbers is None else numbers
    return optional("pandas", "sklearn").Categorical.from_codes(positions, labels) if category else labels[positions]


def matrix(rows: Rows, names: Sequence[str], values: Values) -> Array:
    """The columns side by side, a discrete one as indicators of all its states but the first. A blank is 0."""
    ends = np.cumsum([len(rows.states[name]) - 1 if name in rows.states else 1 for name in names]).tolist()
    found = np.empty((ends[-1], len(rows.weights)))
    for name, each, start, end in zip(names, values, [0, *ends], ends, strict=False):
        each = np.nan_to_num(each) if name in rows.gappy else each
        # The position of one of two states is its own indicator.
        found[start:end] = each if end - start == 1 else np.arange(1, 1 + end - start)[:, None] == each
    return np.ascontiguousarray(found.T)


def frame(rows: Rows, names: Sequence[str], values: Values, whole: Collection[str], categories: Collection[str]) -> Any:
    """A discrete column that is not kept `whole` becomes indicators of all its states but the first. A blank is 0."""
    columns: list[tuple[str, Any]] = []
    for name, each in zip(names, values, strict=True):
        each, states = np.broadcast_to(np.nan_to_num(each), len(rows.weights)), rows.states.get(name)
        if states is None or name in whole:
            columns.append((name, column(rows, name, each, name in categories)))
        elif np.array_equal(np.asarray(spelled(states)), [0, 1]):
            columns.append((name, each))
        else:
            stem = "source" if name == SOURCE else name
            columns += [(f"{stem}_{state}", (each == code) * 1.0) for code, state in enumerate(states) if code]
    found = optional("pandas", "sklearn").DataFrame(dict(enumerate(cells for _, cells in columns)))
    return found.set_axis([name for name, _ in columns], axis=1)
