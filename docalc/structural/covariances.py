"""A partial covariance, from the means of its variables and of their products."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from docalc import limits
from docalc.errors import DocalcError
from docalc.kernel.terms import Covariance, Event
from docalc.numeric.covariances import partial_covariance
from docalc.structural.circuit import ONE, Node, constant, minus, operate, states
from docalc.structural.exact import exact_means
from docalc.structural.finite import Inexact
from docalc.structural.simulation import simulated_means
from docalc.structural.values import simplified, symbolic
from docalc.structural.worlds import Mechanisms
from docalc.syntax.printer import printed

MOST_COLUMNS = 50
_PILOT_DRAWS = 1_000


class Moments:
    """`products` are the nodes whose means a covariance needs. A condition with labels counts by its indicators."""

    def __init__(self, model: Mechanisms, covariance: Covariance) -> None:
        events = [Event(name, None) for name in dict.fromkeys(covariance.names)]
        worlds, circuits, _ = model.worlds((), events)
        self._covariance, self._owners, columns = covariance, list[str](), list[Node]()
        for event in events:
            name, whole = event.variable, circuits[worlds.setting(event)]
            if not any(isinstance(state, str) for state in states(whole)):
                own = [whole]
            elif name in covariance.names[:2]:
                raise DocalcError(f"{printed(covariance)} has no value, as the states of {name} are labels.")
            else:
                own = [operate("==", whole, constant(state)) for state in states(whole) if state is not None]
            columns += own
            self._owners += [name] * len(own)
        limits.require(len(columns), MOST_COLUMNS, "variables and indicators in a covariance")
        self._pairs = [*combinations_with_replacement(range(len(columns) + 1), 2)]
        columns = [ONE, *map(_centred, columns)]
        self.products = [operate("*", columns[a], columns[b]) for a, b in self._pairs]

    def value(self, means: Sequence[Any]) -> Any:
        """From the mean of each product: a number, an expression, or an array for the jackknife."""
        if any(mean is None for mean in means):
            return None
        mean, places = dict(zip(self._pairs, means, strict=True)), range(1, len(self._owners) + 1)
        rows = [[mean[min(a, b), max(a, b)] - mean[0, a] * mean[0, b] for b in places] for a in places]
        if any(map(symbolic, means)):
            return self._with_parameters(rows)
        matrices = np.array(rows, float).T
        if matrices.ndim == 2:
            return partial_covariance(self._covariance, matrices, self._owners)
        return np.array([partial_covariance(self._covariance, matrix, self._owners) for matrix in matrices])

    def _with_parameters(self, rows: list[list[Any]]) -> Any:
        """Each condition in turn is regressed out of the whole matrix."""
        for k, name in enumerate(self._owners):
            if name in self._covariance.given and (pivot := simplified(rows[k][k])) != 0:
                rows = [[simplified(x - row[k] * y / pivot) for x, y in zip(row, rows[k], strict=True)] for row in rows]
        left, right = map(self._owners.index, self._covariance.names[:2])
        return simplified(rows[left][right])


def _centred(column: Node) -> Node:
    """Less a whole number near its mean, so that a large mean does not swamp the spread."""
    try:
        (mean,) = exact_means([column], ()) or [None]
    except Inexact:
        (mean,), _ = simulated_means([column], (), _PILOT_DRAWS, 0, 0)
    return column if mean is None or symbolic(mean) else minus(column, constant(round(np.ravel(mean)[0])))
