"""Tests of independence on columns of which some are continuous."""

from collections.abc import Sequence

import numpy as np

from docalc.checking.constraints import Constraint
from docalc.data.dataset import Dataset
from docalc.estimation.graph_tests import verma
from docalc.estimation.graph_tests.covariance_measure import CovarianceMeasure
from docalc.estimation.graph_tests.curves import Curves, orthonormal
from docalc.numeric import independence
from docalc.numeric.independence import Independence, Outcome, covariance_of
from docalc.numeric.table import Array

_CERTAIN = 1e-9  # a p that rejects under any correction, so that the plainest test may stand
_STRONG = 60  # a linear test's chi-square, from which a closer test may well reach that p
_UNEQUAL = 1.1  # the factor on a statistic's variance from which it is allowed for
_EVIDENT = 0.01  # the p-value from which curves in the conditions are allowed for
_HINT = 0.1  # the p-value under which a sample's curves call for a test on more rows
_CURVES_SHARE = 0.2  # of the level, for the tests of curves
_WIDEST, _CELLS = 300, 2_500  # columns and states of the conditions; products of the two ends' states


class CorrelationTests:
    def __init__(self, table: Dataset, names: Sequence[str], continuous: Sequence[str]) -> None:
        self._curves = Curves.of(table, names, continuous)
        self._correlations = self._curves.correlations
        self._nodes = {name: node for node, name in enumerate(names)}

    def test(self, family: Sequence[str], alpha: float | None, close: bool = False) -> Outcome:
        """With no `alpha`, the linear test. Otherwise curves count too, and if `close`, those of the conditions."""
        x, y, *given = (self._nodes[name] for name in family)
        found = self._linear(x, y, given)
        if alpha is None:
            return found
        if close and found[1].p < alpha and (closer := self._closely(x, y, given, found)) is not found:
            return closer
        return self._with_curves(x, y, given, alpha, found)

    def _linear(self, x: int, y: int, given: Sequence[int]) -> Outcome:
        data, places = self._correlations, self._correlations.places
        name = "partial correlation" if max(data.sizes[x], data.sizes[y]) < 2 else "canonical correlation"
        if not (places[x] and places[y]):
            return name, independence.SILENT
        conditions = [place for node in given for place in places[node]]
        return name, independence.canonical_correlation(data.matrix, data.total, places[x], places[y], conditions)

    def _with_curves(self, x: int, y: int, given: Sequence[int], alpha: float, linear: Outcome) -> Outcome:
        """The `linear` outcome, or that of the pair's curves if they show a dependence below `alpha` and it less so."""
        suspect = self._curves.suspect
        # A condition that curves with both may be their collider.
        marked = suspect[x, y] or any(suspect[x, node] and suspect[y, node] for node in given)
        if not (marked and linear[1].df and linear[1].p >= _CERTAIN and self._fits(x, y, given)):
            return linear
        for sample in self._curves.samples[1:]:
            if CovarianceMeasure(sample, x, y, given, close=False).of_curves().p > _HINT:
                return linear
        for close in (False, True) if given else (False,):
            found = _weighted(CovarianceMeasure(self._curves, x, y, given, close).of_curves(), _CURVES_SHARE)
            if found.p >= min(alpha, linear[1].p):
                return linear
        return "generalised covariance, curves", found

    def _closely(self, x: int, y: int, given: Sequence[int], linear: Outcome) -> Outcome:
        """For a `linear` dependence, which conditions can fake if they act through curves or on the spreads."""
        if not (given and self._fits(x, y, given) and self._is_doubtful(x, y, given)):
            return linear
        for sample in self._curves.samples:
            strong = sample.rows.total * linear[1].statistic ** 2 > _STRONG
            if strong and CovarianceMeasure(sample, x, y, given, close=True).of_lines().p < _CERTAIN:
                return linear
        measure = CovarianceMeasure(self._curves, x, y, given, close=True)
        name, found = "generalised covariance", measure.of_lines()
        if measure.determined:
            return name, independence.SILENT
        if self._curves.suspect[x, y] and found.p > _CERTAIN:
            found, curved = _weighted(found, 1 - _CURVES_SHARE), _weighted(measure.of_curves(), _CURVES_SHARE)
            name, found = (f"{name}, curves", curved) if curved.p < found.p else (name, found)
        return (name, found) if found.df and found.p > max(linear[1].p, _CERTAIN) else linear

    def _fits(self, x: int, y: int, given: Sequence[int]) -> bool:
        sizes = self._correlations.sizes
        width = sum(sizes[node] for node in given)
        return width <= min(_WIDEST, self._curves.rows.total / 5) and sizes[x] * sizes[y] <= _CELLS

    def _is_doubtful(self, x: int, y: int, given: Sequence[int]) -> bool:
        curves, shares = self._curves, self._curves.shares
        if curves.suspect[np.ix_([x, y], given)].any():
            return True
        more = curves.of_conditions(given)
        if min(self._nonlinearity(end, given, more) for end in (x, y)) < _EVIDENT:
            return True
        # How much more the products of the residuals vary than normal ones do (Satorra and Bentler).
        a, b = (orthonormal(curves.beyond_lines(end, given), shares) for end in (x, y))
        fourth = (np.square(a).sum(0) * np.square(b).sum(0)) @ shares - 2 * np.square((a * shares) @ b.T).sum()
        return bool(fourth > _UNEQUAL * len(a) * len(b))

    def test_constraint(self, constraint: Constraint, family: Sequence[str], alpha: float) -> Outcome:
        """Curves alone can break the constraint's linear form, so where the data show any, it is not tested."""
        data = self._correlations
        places = {name: data.places[self._nodes[name]] for name in family}
        found = verma.on_correlations(data.matrix, data.total, places, constraint)
        nodes = [self._nodes[name] for name in family if places[name]]
        members = [at for at, node in enumerate(nodes) if self._curves.names[node] in constraint.rounds[0].district]
        if found.p < alpha and any(
            self._nonlinearity(nodes[at], nodes[:at], self._curves.flexible(nodes[:at])) < alpha / len(members)
            for at in members
            if at
        ):
            return "Wald, but not linear", independence.SILENT
        return "Wald, linear", found

    def _nonlinearity(self, node: int, given: Sequence[int], more: Array) -> float:
        """The p-value against a variable's being linear in the conditions, from some `more` functions of them."""
        if not len(more):
            return 1.0
        curves = self._curves
        parts = curves.own(node), curves.lines(given), more
        covariance = covariance_of([(slice(None), np.vstack(parts).T)], curves.rows.weights)
        ends = np.cumsum([*map(len, parts[:2])])
        own, lines, rest = (part.tolist() for part in np.split(np.arange(len(covariance)), ends))
        return independence.canonical_correlation(covariance, curves.rows.total, own, rest, lines).p


def _weighted(test: Independence, share: float) -> Independence:
    """Bonferroni's bound, for a test that has a share of the level."""
    return test._replace(p=min(1.0, test.p / share))
