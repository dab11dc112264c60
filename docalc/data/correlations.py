"""The correlations of continuous and discrete columns."""

from collections.abc import Sequence

import numpy as np

from docalc import limits
from docalc.data.columns import Coded, recoded, used
from docalc.data.dataset import Columns
from docalc.kernel.bits import Nodes, members
from docalc.numeric.independence import covariance_of
from docalc.numeric.table import Array

INDICATORS = 5000
_CHUNK_CELLS = 1 << 22


class Correlations:
    """A continuous column takes one place in the matrix, and a discrete one a place for each state but the first.

    A constant takes no place. Columns are numbered in the order of `names`.
    """

    def __init__(self, rows: Columns, names: Sequence[str]) -> None:
        numbers, codes, states, weights, _ = rows
        codes, states = dict(codes), dict(states)
        # A declared state that no row has would be a constant.
        self.states = {name: np.array(used(Coded(column, states[name]))) for name, column in codes.items()}
        for name, column in codes.items():
            occurring = tuple(states[name][code] for code in self.states[name])
            codes[name], states[name] = recoded(Coded(column, states[name]), occurring), occurring
        self.total, self.continuous = float(weights.sum()), list(numbers)
        self.sizes = [int(np.ptp(numbers[name]) > 0) if name in numbers else len(states[name]) - 1 for name in names]
        self.starts, width = np.cumsum([0, *self.sizes]), sum(self.sizes)
        limits.require(width, INDICATORS, "continuous columns and states", "Merge states, or leave some columns out.")
        # Scaling keeps the squares of very large or very small numbers within the range of a float.
        scaled = {name: (x - np.average(x, weights=weights)) / (np.ptp(x) or 1) for name, x in numbers.items()}

        def chunk(part: slice) -> Array:
            columns = [
                scaled[name][None, part][:size] if name in scaled else codes[name][part] == np.c_[1 : size + 1]
                for name, size in zip(names, self.sizes, strict=True)
            ]
            return np.vstack(columns, dtype=float).T

        step = _CHUNK_CELLS // max(width, 256)
        parts = [slice(start, start + step) for start in range(0, len(weights), step)]
        covariance = covariance_of(((part, chunk(part)) for part in parts), weights)
        spread = np.sqrt(covariance.diagonal())
        self.matrix: Array = covariance / np.outer(spread, spread)
        self.places = [list(range(start, start + size)) for start, size in zip(self.starts, self.sizes, strict=False)]

    def places_of(self, nodes: Nodes) -> list[int]:
        return [place for node in members(nodes) for place in self.places[node]]
