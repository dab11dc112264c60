"""The user's data frame, from which the points for a model are picked, so that each column keeps its type."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from docalc.data.data import Data
from docalc.data.labels import BLANK, match_state
from docalc.data.opening import open_data
from docalc.errors import DocalcError, optional
from docalc.numeric.table import Array

Index = NDArray[np.intp]


class Rows:
    """Some columns of a frame. A value of one is named by a row that has it."""

    def __init__(self, given: object, names: Iterable[str]) -> None:
        data, names = Data(given), sorted(names)
        source = optional("pandas", "frames").DataFrame(data.source) if isinstance(data.source, dict) else data.source
        self._frame: Any = nw.from_native(source, eager_only=True, pass_through=True)
        if not isinstance(self._frame, nw.DataFrame):
            raise DocalcError("data is a data frame, such as the one that the models were fitted to.")
        data = replace(data, source=source)
        # The weights are read as a column, since a row with the weight 0 must keep its place.
        unweighted = replace(data, weights=None, weight_type=None, cluster=None)
        self.table = open_data(unweighted, names).select(names, keep_blanks=True)
        self.continuous = set(self.table.continuous())
        found = self.table.rows(sorted(self.continuous), [name for name in names if name not in self.continuous])
        self.weights = found.weights
        if data.weights:
            self.weights = open_data(unweighted, [data.weights]).rows([data.weights]).numbers[data.weights]
            if len(self.weights) < len(found.weights) or (self.weights < 0).any() or not self.weights.any():
                raise DocalcError(f"The weights in {data.weights} must be numbers of 0 or more, and not all 0.")
        gaps = {name: np.isnan(numbers) for name, numbers in found.numbers.items()}
        gaps |= {name: (np.array(found.states[name]) == BLANK)[codes] for name, codes in found.codes.items()}
        gaps = {name: gap for name, gap in gaps.items() if gap.any()}
        kept = ~self.table.incomplete(gaps, self.weights) if gaps else np.ones(len(self.weights), bool)
        self._places, self.weights = np.flatnonzero(kept), self.weights[kept]
        self.numbers = {name: numbers[kept] for name, numbers in found.numbers.items()}
        self.states: dict[str, Sequence[str]] = {}
        self.examples: dict[str, Index] = {}  # a row for each state
        self.codes: dict[str, Index] = {}
        for name, cells in (found.numbers | found.codes).items():
            seen, self.examples[name], self.codes[name] = np.unique(cells[kept], True, True)
            if name in found.states:
                self.states[name] = [found.states[name][code] for code in seen]

    def having(self, name: str, label: str) -> int:
        """A row with this state."""
        return int(self.examples[name][self.states[name].index(match_state(label, self.states[name], name))])

    def values(self, name: str) -> Array:
        """Each row's number."""
        if name in self.continuous:
            return self.numbers[name]
        return self.table.values(name, self.states[name])[self.codes[name]]

    def distinct(self, names: Sequence[str]) -> Index:
        """A row for each combination of values."""
        return np.unique(self._keys({name: np.zeros(0, np.intp) for name in names}, 0), return_index=True)[1]

    def totals(self, points: Mapping[str, Index], count: int, factor: Array | float = 1.0) -> Array:
        """For each point, the weight of the rows that have its values, each times its factor."""
        own, asked = np.split(keys := self._keys(points, count), [len(self.weights)])
        return np.asarray(np.bincount(own, self.weights * factor, keys.max() + 1)[asked])

    def _keys(self, points: Mapping[str, Index], count: int) -> Index:
        """A number for each row and then each point, the same for the same values."""
        keys = np.zeros(len(self.weights) + count, np.intp)
        for name, chosen in points.items():
            codes = np.concatenate([self.codes[name], self.codes[name][chosen]])
            keys = np.unique(keys * len(self.examples[name]) + codes, return_inverse=True)[1]
        return keys

    def heading(self, name: str) -> Any:
        """The column's name in the frame."""
        if (position := self.table.source.position(name)) >= len(self._frame.columns):
            raise DocalcError(f"{name} is in the frame's index. Make it a column, with reset_index().")
        return self._frame.columns[position]

    def frame(self, points: Mapping[str, Index], doses: Mapping[str, float], count: int) -> Any:
        """A frame of the user's own library."""
        columns: dict[str, Any] = {self.heading(name): np.full(count, dose) for name, dose in doses.items()}
        for name, chosen in points.items():
            columns[self.heading(name)] = nw.maybe_reset_index(self._frame[self.heading(name)][self._places[chosen]])
        return nw.from_dict(columns, backend=self._frame.implementation)
