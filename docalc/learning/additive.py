"""Additive curves for the learners, from one matrix of moments, so that no test or score reads the rows again.

Curves come into a search by score only where tests contradict the best linear graph. An additive score alone would
also turn the edges of a linear model: with skewed noise, a cause curves with its effect.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import comb

import numpy as np

from docalc.estimation.graph_tests.covariance_measure import CovarianceMeasure
from docalc.estimation.graph_tests.curves import Curves, orthonormal
from docalc.estimation.graph_tests.steps import steps_and_tails
from docalc.graph.pdag import Pdag
from docalc.kernel.bits import Nodes, closure, members
from docalc.learning.knowledge import Knowledge
from docalc.learning.pc import blocks, subsets
from docalc.learning.scores import RIDGE, GaussianScore
from docalc.numeric.independence import Independence, canonical_correlation
from docalc.numeric.table import Array

_FEWEST_ROWS = 200
_SLIGHT = 0.15  # a correlation with curves that a misfit of the conditions can leave
_LEFT = 0.5  # the most of a partial correlation that curves may leave, if they explain it
_ROUNDS = 4
_SUBSETS = 30  # past so many of one size, only whole sets of neighbours are tried as separators


class Additive:
    """Tests of independence in additive models."""

    def __init__(self, curves: Curves) -> None:
        self._curves, self.data = curves, curves.correlations

    @cached_property
    def suspects(self) -> list[Nodes]:
        """For each column, those that it may curve with."""
        found = [0] * len(self.data.sizes)
        for x, y in np.argwhere(self._curves.suspect).tolist() if self.data.total >= _FEWEST_ROWS else ():
            found[x] |= 1 << y
        return found

    @cached_property
    def moments(self) -> tuple[Array, list[list[int]]]:
        """The covariances of the lines and the curves, and each column's places among the latter."""
        curves, places, end = self._curves, [], len(self.data.matrix)
        features = [curves.lines(range(len(self.suspects)))]
        for node, others in enumerate(self.suspects):
            bends = curves.bends(node) if others else curves.nothing
            if len(bends):
                line, targets = curves.own(node), curves.lines(members(others))
                more = steps_and_tails(np.vstack([line, bends]), targets, curves.shares, curves.rows.total)
                bends = np.vstack([bends, orthonormal(more, curves.shares)])
            features.append(bends[bends.any(1)])
            places.append(list(range(end, end := end + len(features[-1]))))
        stacked = np.vstack(features)
        stacked *= np.sqrt(curves.shares)
        return stacked @ stacked.T, places

    def p_value(self, x: int, y: int, given: Nodes, alpha: float) -> float:
        """That of the linear test, unless curves overturn it at `alpha`. NaN if the conditions leave no freedom."""
        data = self.data
        if not (data.sizes[x] and data.sizes[y]):
            return 1.0
        linear = canonical_correlation(data.matrix, data.total, data.places[x], data.places[y], data.places_of(given))
        if not linear.df:
            return np.nan if given else 1.0
        p = linear.p if linear.p > alpha else self.explained(x, y, given, alpha) or linear.p
        return p if p <= alpha else self.hidden(x, y, given, alpha) or p

    def explained(self, x: int, y: int, given: Nodes, alpha: float) -> float | None:
        """The p-value with the conditions' curves, if they explain a linear dependence."""
        if not given & self.suspects[x] & self.suspects[y]:
            return None
        ends = self.data.places[x], self.data.places[y]
        if (curved := self._test(*ends, self._conditions(x, y, given))).p <= alpha or not curved.df:
            return None
        linear = self._test(*ends, self.data.places_of(given))
        return curved.p if linear.p <= alpha and abs(curved.statistic) < _LEFT * abs(linear.statistic) else None

    def hidden(self, x: int, y: int, given: Nodes, alpha: float) -> float | None:
        """The p-value, never 0, if the pair clearly depend on each other through curves."""
        # A condition that curves with both may be their collider.
        if not (self.suspects[x] >> y & 1 or given & self.suspects[x] & self.suspects[y]):
            return None
        places, bends, conditions = self.data.places, self.moments[1], self._conditions(x, y, given)
        tests = (
            self._test(a, b, conditions + lines)
            for a, b, lines in (
                (bends[x], places[y], places[x]),
                (bends[y], places[x], places[y]),
                (bends[x], bends[y], places[x] + places[y]),
            )
            if a and b
        )
        if not any(abs(test.statistic) > _SLIGHT and test.p < alpha / 10 for test in tests):
            return None
        # Heavy tails, unequal spreads and products of the conditions can all fool those tests.
        sample = (self._curves.samples[1:] or [self._curves])[0]
        robust = CovarianceMeasure(sample, x, y, members(given), close=False).of_curves()
        return max(robust.p, 1e-300) if robust.p < alpha / 10 else None

    def _conditions(self, x: int, y: int, given: Nodes) -> list[int]:
        curved = members(given & (self.suspects[x] | self.suspects[y]))
        return self.data.places_of(given) + [place for node in curved for place in self.moments[1][node]]

    def _test(self, x: list[int], y: list[int], given: list[int]) -> Independence:
        return canonical_correlation(self.moments[0], self._curves.rows.total, x, y, given)


class AdditiveScore(GaussianScore):
    """The BIC of additive models. A parent that is `curved` for a node brings its curves, if they pay their penalty."""

    def __init__(self, model: Additive, penalty: float = 1) -> None:
        super().__init__(model.data, penalty)
        self.model, self.curved = model, [0] * len(self.sizes)
        self._gains: dict[tuple[int, Nodes, Nodes], float] = {}

    def local(self, node: int, parents: Nodes) -> float:
        return super().local(node, parents) + self._gain(node, parents)

    def with_each(self, node: int, parents: Nodes) -> Array:
        found, curved = super().with_each(node, parents), self.curved[node]
        for other in range(len(found)) if parents & curved else members(curved):
            if other != node:
                found[other] += self._gain(node, parents | 1 << other)
        return found

    def _gain(self, node: int, parents: Nodes) -> float:
        """What curves add to the linear score. Those that pay the most are taken first."""
        if not (curved := parents & self.curved[node]):
            return 0.0
        if (key := (node, parents, curved)) not in self._gains:
            own, taken = self._data.places[node], self._data.places_of(parents)
            (moments, bends), lines, left = self.model.moments, len(taken), members(curved)

            def fit(places: list[int]) -> float:
                both = moments[np.ix_(order := places + own, order)] + RIDGE * np.eye(len(order))
                unexplained = np.log(np.linalg.cholesky(both).diagonal()[len(places) :]).sum()
                return float(-self.total * unexplained - self._parameter_cost * len(own) * (len(places) - lines))

            linear = best = fit(taken)
            while left and (top := max((fit(taken + bends[each]), each) for each in left))[0] > best:
                best, taken = top[0], taken + bends[top[1]]
                left = [each for each in left if each != top[1]]
            self._gains[key] = best - linear
        return self._gains[key]


def with_curves(
    dag: Pdag, score: AdditiveScore, knowledge: Knowledge, alpha: float, climb: Callable[[list[Nodes]], Pdag]
) -> Pdag:
    """Give curves to the pairs that the DAG wrongly separates, drop the edges that curves explain, and climb again."""
    model, curved = score.model, score.curved
    for _ in range(_ROUNDS if any(model.suspects) else 0):
        missed, start = list(_missed(dag, model, knowledge, curved, alpha)), dag.oriented(())
        pairs = missed[:]
        for x, y, given in _faked(dag, model, knowledge, alpha):
            pairs += [(end, node) for end in (x, y) for node in members(given & model.suspects[end])]
            start.remove(x, y)
        if not pairs:
            break
        for x, y in pairs:
            curved[x] |= 1 << y
            curved[y] |= 1 << x
        found, afresh = climb(start.parents), climb(knowledge.required)
        found = afresh if score.of(afresh) > score.of(found) + score.tolerance else found
        # Given a common effect, curves can cancel a true edge by chance. Other edges then take its place.
        if not missed and len(found.arrows()) >= len(dag.arrows()):
            break
        dag = found
    return dag


def _missed(
    dag: Pdag, model: Additive, knowledge: Knowledge, curved: list[Nodes], alpha: float
) -> Iterator[tuple[int, int]]:
    """The pairs with no edge that depend on each other through curves, given the parents of the later one."""
    level, allowed = alpha / comb(len(curved), 2), knowledge.allowed
    below = [closure(dag.children, 1 << node, dag.nodes) for node in range(len(curved))]
    for x, suspects in enumerate(model.suspects):
        for y in members(suspects & ~(dag.adjacent(x) | curved[x])):
            given = dag.parents[x if below[y] >> x & 1 else y]
            if x < y and (allowed[x] >> y | allowed[y] >> x) & 1 and model.hidden(x, y, given, level):
                yield x, y


def _faked(dag: Pdag, model: Additive, knowledge: Knowledge, alpha: float) -> Iterator[tuple[int, int, Nodes]]:
    """The edges whose ends some neighbours separate, though their lines do not; with those neighbours."""
    skeleton = Pdag(dag.names, lines=dag.arrows())
    for (x, y), within in blocks(skeleton, 2).items():
        if (knowledge.required[x] >> y | knowledge.required[y] >> x) & 1:
            continue
        within &= ~(1 << x | 1 << y)
        pools = skeleton.lines[x] & within, skeleton.lines[y] & within
        sizes = [size for size in (1, 2) if comb(max(map(int.bit_count, pools)), size) <= _SUBSETS]
        sets = [each for size in sizes for each in subsets(*pools, size)]
        for given in dict.fromkeys([*sets, dag.parents[x] & within, dag.parents[y] & within, *pools]):
            if model.explained(x, y, given, alpha) and not model.hidden(x, y, given, alpha):
                skeleton.remove(x, y)  # so that two edges cannot each stand in for the other
                yield x, y, given
                break
