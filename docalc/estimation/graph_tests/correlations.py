"""Tests of a graph on columns of which some are continuous."""

from collections.abc import Iterator, Sequence

import numpy as np

from docalc.checking.constraints import Constraint
from docalc.data.correlations import Correlations
from docalc.data.dataset import Dataset
from docalc.estimation.fitted.basis import Basis, Coding
from docalc.estimation.fitted.frames import matrix
from docalc.estimation.fitted.rows import Rows
from docalc.estimation.graph_tests import verma
from docalc.numeric import independence
from docalc.numeric.covariances import residuals
from docalc.numeric.independence import Outcome, covariance_of
from docalc.numeric.table import Array

_CERTAIN = 1e-9  # a p that rejects under any correction, so that the plainest test may stand
_UNEQUAL = 1.1  # the factor on a statistic's variance from which it is allowed for


class CorrelationTests:
    def __init__(self, table: Dataset, names: Sequence[str], continuous: Sequence[str]) -> None:
        numbers = [name for name in names if name in continuous]
        found = table.rows(numbers, [name for name in names if name not in continuous])
        correlations = Correlations(found, names)
        self._rows, self._matrix = Rows.of(found), correlations.matrix
        self._places = dict(zip(names, correlations.places, strict=True))

    def test(self, family: Sequence[str], alpha: float | None) -> Outcome:
        """A dependence below `alpha` must also survive conditions that act through curves, or on the variances."""
        x, y, *given = (self._places[name] for name in family)
        rows, conditions = self._rows, [place for places in given for place in places]
        found = independence.canonical_correlation(self._matrix, rows.total, x, y, conditions)
        name = "partial correlation" if max(len(x), len(y)) < 2 else "canonical correlation"
        if alpha is None or found.p >= alpha or not conditions:
            return name, found
        covariance = self._with_curves(family[:2], family[2:])
        x, y, conditions = (part.tolist() for part in np.split(np.arange(len(covariance)), [len(x), len(x) + len(y)]))
        curved = independence.canonical_correlation(covariance, rows.total, x, y, conditions)
        if not curved.df:
            return name, found
        if (inflation := self._inflation(family, covariance, x, y, conditions)) > _UNEQUAL:
            spent = len(conditions) + len(x) + len(y)
            worth = spent + (rows.total - spent) / inflation
            robust = independence.canonical_correlation(covariance, worth, x, y, conditions)
            if robust.p > max(found.p, _CERTAIN):
                return f"{name}, robust", robust
        return (f"{name}, with curves", curved) if curved.p > max(10 * found.p, _CERTAIN) else (name, found)

    def _inflation(
        self, family: Sequence[str], covariance: Array, x: list[int], y: list[int], given: list[int]
    ) -> float:
        """How much more the products of the two sides' residuals vary than normal ones do (Satorra and Bentler)."""
        owners = ["x"] * len(x) + ["y"] * len(y) + ["given"] * len(given)
        rest, weights = residuals(covariance, owners, ["given"]), self._rows.weights
        left, right = (rest[:, side] for side in (x, y))
        left, right = (side @ independence.whitening(side.T @ covariance @ side) for side in (left, right))
        chunks = self._chunks(family[:2], family[2:])
        values = np.vstack([chunk @ np.hstack([left, right]) for _, chunk in chunks])
        squares = np.split(np.square(values - np.average(values, 0, weights)), [left.shape[1]], axis=1)
        fourth = np.average(squares[0].sum(1) * squares[1].sum(1), weights=weights)
        return float(fourth - 2 * np.square(left.T @ covariance @ right).sum()) / max(left.shape[1] * right.shape[1], 1)

    def test_constraint(self, constraint: Constraint, family: Sequence[str], alpha: float) -> Outcome:
        """Curves alone can break the constraint's linear form, so where the data show any, it is not tested."""
        places = {name: self._places[name] for name in family}
        found = verma.on_correlations(self._matrix, self._rows.total, places, constraint)
        members = [family.index(name) for name in constraint.rounds[0].district]
        if found.p < alpha and any(
            self._curves(family[at], family[:at]) < alpha / len(members) for at in members if at
        ):
            return "Wald, but not linear", independence.SILENT
        return "Wald, linear", found

    def _curves(self, name: str, conditions: Sequence[str]) -> float:
        """The p-value against a variable's being linear in the conditions."""
        covariance = self._with_curves([name, *conditions], conditions)
        ends = np.cumsum([len(self._places[name]), sum(len(self._places[each]) for each in conditions)])
        own, lines, curves = (part.tolist() for part in np.split(np.arange(len(covariance)), ends))
        return independence.canonical_correlation(covariance, self._rows.total, own, curves, lines).p

    def _with_curves(self, names: Sequence[str], curved: Sequence[str]) -> Array:
        return covariance_of(self._chunks(names, curved), self._rows.weights)

    def _chunks(self, names: Sequence[str], curved: Sequence[str]) -> Iterator[tuple[slice, Array]]:
        """Some columns, followed by curves and products of the `curved` ones."""
        rows = self._rows
        basis, columns = Basis([Coding(rows, each) for each in curved], 0, rows.total / 5), rows.columns
        plain = matrix(rows, names, [columns[each] for each in names])
        chunks = basis.chunks([columns[each] for each in curved], np.arange(len(plain)), np.arange(len(basis.widths)))
        return ((part, np.hstack([plain[part], more.T])) for part, more in chunks)
