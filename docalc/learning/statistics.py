"""What the learners need of the data: counts over any set of columns, or their correlations and curves."""

from functools import cached_property
from typing import Any

import numpy as np

from docalc.data.dataset import Dataset
from docalc.errors import DocalcError, listing
from docalc.estimation.graph_tests.curves import Curves
from docalc.kernel.bits import Nodes, members
from docalc.numeric.counting import strata
from docalc.numeric.independence import chi_square, contingency
from docalc.numeric.table import Array

FEWEST_ROWS = 10
STATES = 1000
_INDICATOR_BYTES = 1 << 28
_NO_EVIDENCE = np.nan  # the p-value where the conditions leave an end no freedom, as a copy of it does


class Counts:
    """Discrete columns, as distinct rows with weights."""

    def __init__(self, table: Dataset) -> None:
        _, states, self.codes, self.weights = table.distinct()
        self.sizes, self.total = [len(each) for each in states], float(self.weights.sum())
        self.whole = bool((self.weights % 1 == 0).all())
        self.starts = np.cumsum([0, *self.sizes[:-1]])

    def strata(self, nodes: Nodes) -> tuple[Any, int]:
        columns = members(nodes)
        return strata([self.codes[c] for c in columns], [self.sizes[c] for c in columns], len(self.weights))

    def counts(self, nodes: Nodes) -> Array:
        """The counts of the nodes' settings, in no stated order. Empty cells may be left out."""
        return np.bincount(self.strata(nodes)[0], self.weights).astype(float, copy=False)

    def p_value(self, x: int, y: int, given: Nodes) -> float:
        columns = [x, y, *members(given)]
        table = contingency([self.codes[c] for c in columns], [self.sizes[c] for c in columns], self.weights)
        test = chi_square(table)
        fixed = given and not test.df and any(table.any(axis).sum(1).max() == 1 for axis in (1, 2))
        return _NO_EVIDENCE if fixed else test.p

    def against_each(self, nodes: Nodes) -> Array | None:
        """The settings of the nodes that occur, against the states of every column at once; None if too large."""
        from scipy.sparse import csc_array

        if (indicators := self._indicators) is None:
            return None
        (codes, bound), rows = self.strata(nodes), len(indicators)
        settings = csc_array((self.weights.astype(indicators.dtype), codes, np.arange(rows + 1)), (bound, rows))
        counts = settings @ indicators
        return counts[counts.any(1)].astype(float)  # type: ignore[no-any-return]

    @cached_property
    def _indicators(self) -> Any:
        """A column for each state, in the narrowest type that holds any count: the product's speed is its width's."""
        kind = np.dtype(np.min_scalar_type(int(self.total)) if self.whole and self.total < 2**32 else float)
        if len(self.weights) * sum(self.sizes) * kind.itemsize > _INDICATOR_BYTES:
            return None
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        states = (np.arange(len(owners)) - self.starts[owners]).astype(self.codes.dtype)
        return np.ascontiguousarray((self.codes[owners] == states[:, None]).T, kind)


def summarise(table: Dataset) -> Counts | Curves:
    """Counts if every column is discrete. Refuses columns from which nothing can be learned."""
    continuous = table.continuous()
    if table.total < FEWEST_ROWS:
        raise DocalcError(
            f"Too few rows to learn about {listing(table.columns)}: there are {table.total:g}, and the least is "
            f"{FEWEST_ROWS}.{' Weights are counts, not shares.' if table.data.weights else ''}"
        )
    guessed = [name for name in continuous if name not in table.data.continuous]
    for name, values in table.rows(guessed).numbers.items() if guessed else ():
        if len(values) == table.total and _is_numbering(values):
            raise DocalcError(
                f"The column {name} looks like an identifier: it numbers the rows. "
                "Leave it out with exclude (--exclude), or keep it with continuous (--continuous)."
            )
    discrete = [name for name in table.columns if name not in continuous]
    for name in discrete:
        if (states := len(table.states(name))) > min(table.total / 2, STATES):
            raise DocalcError(
                f"The column {name} has {states:,} different values in {table.total:,.0f} rows: it is an identifier, "
                "or the rows are too few. Leave it out with exclude (--exclude), group its values, or, if they are "
                "measurements, name it in continuous (--continuous)."
            )
    return Curves.of(table, table.columns, continuous) if continuous else Counts(table)


def _is_numbering(values: Array) -> bool:
    """Whole numbers, no two alike, that rise from row to row or leave no gap."""
    if (values % 1).any():
        return False
    return bool((np.diff(values) > 0).all() or (np.diff(np.sort(values)) == 1).all())
