"""The linear program of one district: all distributions of its responses that give the data's shares."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import betaincinv

from docalc.bounding.clusters import Clusters, clustered
from docalc.bounding.observations import Observations
from docalc.bounding.responses import ONE, Polynomial, Scope, TooLarge, combination, scope
from docalc.bounding.restrictions import Restrictions
from docalc.bounding.shares import Constraints, Tally
from docalc.bounding.slopes import Origin, Traced
from docalc.bounding.unknowns import Unknowns
from docalc.kernel.bits import Nodes
from docalc.numeric.table import Array, Mask

# At most this often, sampling noise in one program is taken for a contradiction.
FALSE_ALARMS = 0.01
_FEW_ROWS = 5
_ROUNDING = 1e-8
_OPTIMAL, _INFEASIBLE, _UNBOUNDED = 0, 2, 3
_COST_OF_A_CALL = 3000  # of the solver, in coefficients
_LARGE_PROGRAM = 20_000  # past this cost, the interior point method beats the simplex
_SLOW_PROGRAM = 30_000  # past this cost, Manski's bounds serve for the halves of the data, and for moved shares
# The limits to try on the dual variables, where half of the data has no solution. The largest coefficient is 1.
_DUAL_LIMITS = 3.0, 300.0


class Contradiction(Exception):
    """No distribution of responses comes within sampling error of the data."""


class _Solution(NamedTuple):
    value: float
    masses: Polynomial  # of the conjunctions in the objective and the divisor, scaled so that the divisor is 1
    slopes: Array  # the value's gradient by the ratios of the constraints
    pulls: Sequence[tuple[float, float]] = ()  # each coefficient of the margins, with the value's derivative by it


class _Rows(NamedTuple):
    """Matrices over the unknowns."""

    events: Any
    conditions: Any
    anchors: Any


class Program:
    """Each constraint is P(event) = share * P(condition), so the solutions are a cone, to be scaled at will."""

    def __init__(
        self, data: Observations, district: Nodes, asked: Collection[Scope], more: Restrictions, most: int
    ) -> None:
        """Each array has an entry for each of the district's binding shares, and then for each of the margins."""
        shares, tally = data.shares(district)
        self.restrictions, self._margins = more, more.margins
        asked = {*asked, *map(scope, more.conjunctions)}
        self.constraints, self._asked, self._sizes, self._most = Constraints(shares, asked), asked, data.sizes, most
        places, self._ratios = self.constraints.places, self._ratios_in(tally)
        counts, worths = np.reshape([data.rows(each.term, each.cell) for each in more.margins], (-1, 2)).T
        totals, worths = np.append(tally.totals[places], counts), np.append(tally.worth[places], worths)
        self._hits = np.append(tally.hits[places], counts * self._ratios[len(places) :]) * worths
        self._totals = totals * worths
        self.exact, self.work, self.moved = True, 0, False  # `moved` if shares had to, within their sampling error
        self.thin = bool((totals * np.maximum(worths, 1) < _FEW_ROWS).any())
        self._solutions: dict[Any, _Solution] = {}
        self._equal: Any = None
        self._at_most: Any = None
        plain = not more.conjunctions and not any(self.constraints.anchors)
        self._has_manski_bounds = plain and self.constraints.are_apart(asked)
        self._closed = self._has_closed_form()
        self.cost = _COST_OF_A_CALL
        if not self._closed:
            self.cost += self._unknowns.agreements.nnz + self._rows.conditions.nnz

    def least(self, objective: Polynomial, divisor: Polynomial = ONE) -> float:
        """The infimum of objective / divisor where the divisor is positive (Charnes and Cooper)."""
        if divisor == ONE and objective.keys() <= {()}:
            return objective.get((), 0.0)
        up, down = (max(map(math.fabs, each.values()), default=0) or 1 for each in (objective, divisor))
        objective, divisor = combination((1 / up, objective)), combination((1 / down, divisor))
        key = frozenset(objective.items()), frozenset(divisor.items())
        if key not in self._solutions:
            self.work += self.cost
            self._solutions[key] = self._solution(objective, divisor)
        return self._number(self._solutions[key], objective, divisor) * up / down

    def _ratios_in(self, tally: Tally) -> Array:
        return np.append(
            self.constraints.ratios(tally.values[self.constraints.places]), [m.share for m in self._margins]
        )

    def _number(self, solution: _Solution, objective: Polynomial, divisor: Polynomial) -> float:
        return solution.value

    def _solution(self, objective: Polynomial, divisor: Polynomial) -> _Solution:
        if divisor == ONE and (self._closed or self._gives_way()):
            masses, slopes = self.constraints.manski(objective, self._ratios, self._sizes)
            return _Solution(math.fsum(float(objective[key]) * masses[key] for key in objective), masses, slopes)
        unknowns = self._unknowns
        solved = self._optimum(unknowns.vector(objective), unknowns.vector(divisor))
        if solved.status == _UNBOUNDED:
            return _Solution(-math.inf, {}, np.zeros(len(self.constraints.places)))
        point = solved.x[: unknowns.events.shape[1]]
        masses = {key: float(point[unknowns.cells(key)].sum()) for key in objective | divisor}
        duals = solved.eqlin.marginals[unknowns.agreements.shape[0] : -1]
        if not len(duals):
            return _Solution(float(solved.fun), masses, duals)
        own = len(self.constraints.places)
        pulls = [
            (weight, -dual * point[unknowns.cells(key)].sum())
            for dual, each in zip(duals[own:], self._margins, strict=True)
            for key, weight in (combination((1, each.event), (-each.share, each.condition)) if dual else {}).items()
        ]
        return _Solution(float(solved.fun), masses, duals[:own] * (unknowns.anchors @ point), pulls)

    def _gives_way(self) -> bool:
        """Whether Manski's bounds serve for a slow program. They do once its shares have moved, as it is not sharp."""
        if not self._has_manski_bounds or self.cost <= _SLOW_PROGRAM:
            return False
        if self._at_most is None and self.constraints.unseen(self._ratios, self._sizes) < 0:
            self._fit()
        return self.moved

    def _optimum(self, objective: Array, unit: Array) -> Any:
        if self._at_most is None:
            solved = self._solve(objective, unit, self._equalities(), (_OPTIMAL, _UNBOUNDED, _INFEASIBLE))
            if solved.status != _INFEASIBLE:
                return solved
            self._fit()
        return self._solve(objective, unit, self._equal, (_OPTIMAL, _UNBOUNDED))

    def _equalities(self) -> Any:
        if self._equal is None:
            self._equal = sparse.vstack([self._unknowns.agreements, self._binding()], format="csr")
        return self._equal

    def _binding(self) -> Any:
        return self._rows.events - sparse.diags_array(self._ratios) @ self._rows.anchors

    def _has_closed_form(self) -> bool:
        """Whether Manski's bounds on single responses are all that the program would find, or as good as all."""
        constraints = self.constraints
        if not self._has_manski_bounds:
            return False
        if not constraints.rivals.any():
            return True
        # With an instrument, what narrows them is the joint distribution of two responses of the outcome.
        outcomes = {share.event[-1][0] for share in constraints.shares if share.condition}
        if self._clusters.exact or any(len(each & outcomes) > 1 for each in self._clusters.scopes):
            return False
        return (
            max(len(share.event) for share in constraints.shares) <= 2
            and constraints.unseen(self._ratios, self._sizes) >= 0
        )

    @cached_property
    def _clusters(self) -> Clusters:
        scopes = [scope(part) for share in self.constraints.shares for part in share]
        clusters = clustered([*scopes, *self._asked], self._sizes, self._most)
        for each in dict.fromkeys(scope(share.condition) for share in self.constraints.shares):
            clusters.add_marginal(each, self._sizes)
        self.exact = clusters.exact
        return clusters

    @cached_property
    def _unknowns(self) -> Unknowns:
        return Unknowns(self._clusters, self.constraints, self.restrictions.forbidden, self._sizes)

    @cached_property
    def _rows(self) -> _Rows:
        unknowns = self._unknowns
        own = _Rows(unknowns.events, unknowns.conditions, unknowns.anchors)
        if not self._margins:
            return own
        events, conditions = (
            unknowns.rows([m.event for m in self._margins]),
            unknowns.rows([m.condition for m in self._margins]),
        )
        return _Rows(
            *(sparse.vstack(pair, format="csr") for pair in zip(own, (events, conditions, conditions), strict=True))
        )

    def _fit(self) -> None:
        """Where no solution gives the shares, let each lie between its own value and that of the nearest solution.

        That is allowed only if some solution keeps all shares within simultaneous Clopper-Pearson intervals.
        """
        unknowns, hits, totals = self._unknowns, self._hits, self._totals
        share, misses, tail = hits / totals, np.maximum(totals - hits, 0), FALSE_ALARMS / (2 * len(hits))
        low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
        high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
        equal = sparse.vstack([unknowns.agreements, self._excess(share)])
        # Two more unknowns take up each share's excess and shortfall, at a price that grows with its precision.
        slack = sparse.eye_array(equal.shape[0], len(hits), k=-unknowns.agreements.shape[0])
        prices = np.tile(1 / np.maximum(high - low, _ROUNDING), 2)
        nothing, mass = unknowns.vector({}), unknowns.vector(ONE)
        elastic = sparse.hstack([equal, slack, -slack])
        solved = self._solve(np.append(nothing, prices / prices.max()), np.append(mass, 0 * prices), elastic)
        nearest, gaps = np.split(solved.x, [len(mass)])
        conditions = self._rows.conditions @ nearest
        fitted = np.divide(self._rows.events @ nearest, conditions, out=share.copy(), where=conditions > 0)
        self.moved, self._equal = bool(gaps.max() > _ROUNDING), unknowns.agreements
        if self.moved and ((fitted < low) | (fitted > high)).any():
            self._allow(low, high)
            if self._solve(nothing, mass, self._equal, (_OPTIMAL, _INFEASIBLE)).status == _INFEASIBLE:
                raise Contradiction(self)
        self._allow(least := np.minimum(share, fitted), np.maximum(share, fitted))
        if self._has_manski_bounds:
            self._ratios = self.constraints.ratios(least)

    def _allow(self, low: Array, high: Array) -> None:
        self._at_most = sparse.vstack([self._excess(high), -self._excess(low)], format="csr")

    def _excess(self, shares: Array) -> Any:
        return self._rows.events - sparse.diags_array(shares) @ self._rows.conditions

    def _solve(self, objective: Array, unit: Array, equal: Any, expected: Sequence[int] = (_OPTIMAL,)) -> Any:
        sides = np.append(np.zeros(equal.shape[0]), 1)
        equal = sparse.vstack([equal, sparse.csr_array(unit[None])])
        zeros = None if self._at_most is None else np.zeros(self._at_most.shape[0])
        # Presolve costs more than it saves, but may rescue a program whose numbers are far apart.
        for method, presolve in ("highs-ipm" if self.cost > _LARGE_PROGRAM else "highs", False), ("highs", True):
            options = {"presolve": presolve, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
            solved = linprog(objective, self._at_most, zeros, equal, sides, method=method, options=options)
            if solved.status in expected:
                return solved
        raise TooLarge("orders of magnitude between the counts")


class HalfProgram(Program):
    """A program on half of the data. Its answers are Traced, with the dual variables as their slopes.

    Those give a valid bound at any other shares too (Ji, Lei and Spector, 2023), also where this half has no solution.
    """

    def __init__(self, whole: Program, half: Observations, tally: Tally, shared: Mask) -> None:
        """`shared` marks the shares whose conditions have rows in both halves."""
        vars(self).update(vars(whole))
        self._whole, self._tally, self._solutions, self._equal, self._at_most = whole, tally, {}, None, None
        if self._margins:  # whose coefficients come from this half too
            self._margins = [whole.restrictions.margin(half, each.term, each.cell) for each in self._margins]
            vars(self).pop("_rows", None)
        self._closed |= self._has_manski_bounds and whole.cost > _SLOW_PROGRAM
        self._solvable, self.moved = not whole.moved, False
        # The other half cannot check a choice between rival conditions for which it has no rows.
        self._usable = np.pad(
            shared[self.constraints.places] | ~self.constraints.rivals, (0, len(self._margins)), constant_values=True
        )
        self._ratios = self._ratios_in(tally) * self._usable

    @cached_property
    def _unknowns(self) -> Unknowns:
        return self._whole._unknowns

    def _binding(self) -> Any:
        return super()._binding() if self._usable.all() else sparse.diags_array(self._usable * 1.0) @ super()._binding()

    def _number(self, solution: _Solution, objective: Polynomial, divisor: Polynomial) -> float:
        value, masses, slopes, pulls = solution
        if not masses:
            return value
        places = self.constraints.places
        slopes = self.constraints.by_shares(slopes * self._usable[: len(places)], self._tally.values[places])
        parts = [(coefficient, masses[key]) for key, coefficient in objective.items()]
        parts += [(coefficient, -value * masses.get(key, 1.0)) for key, coefficient in divisor.items()]
        return Traced(value, [*parts, *pulls], Origin(self._tally, places, slopes))

    def _optimum(self, objective: Array, unit: Array) -> Any:
        equal = self._equalities()
        if self._solvable:
            solved = self._solve(objective, unit, equal, (_OPTIMAL, _UNBOUNDED, _INFEASIBLE))
            if solved.status != _INFEASIBLE:
                return solved
            self._solvable = False
        # To put a price on each constraint's excess and shortfall is to limit its dual variable.
        slack = sparse.eye_array(equal.shape[0], len(self._ratios), k=-self._unknowns.agreements.shape[0])
        elastic, ones = sparse.hstack([equal, slack, -slack]), np.ones(2 * len(self._ratios))
        for limit in _DUAL_LIMITS:
            solved = self._solve(
                np.append(objective, limit * ones), np.append(unit, 0 * ones), elastic, (_OPTIMAL, _UNBOUNDED)
            )
            if solved.status == _OPTIMAL:
                break
        return solved
