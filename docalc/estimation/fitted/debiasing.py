"""The influence function of a compiled formula, by reverse-mode differentiation (Luedtke, 2024).

The derivative by a function is a weighted set of points at which it is used. Each regression turns its uses into a
weight for each row, the Riesz representer (Chernozhukov, Newey and Singh, 2022), adds its residuals times that, and
so becomes a use of its own body. The mean of these terms is the one-step correction.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from docalc.errors import DocalcError
from docalc.estimation.fitted.cross_fitting import ZERO_DIVISOR, CrossFit, Model, at
from docalc.estimation.fitted.nodes import DensityRatio, Linear, Monomial, Node, Regression, Total
from docalc.estimation.fitted.overlap import Overlap
from docalc.estimation.fitted.propensities import Propensities
from docalc.estimation.fitted.uses import Use, points_of
from docalc.estimation.options import DOUBLY_ROBUST, STANDARDISATION, WEIGHTING
from docalc.estimation.record import Stage
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array

_FEW_ROWS = 20_000  # with more, the noise of a model is small beside that of the residuals
_DRAWS = 3  # for a mean over independent pairs


class Scored(NamedTuple):
    """A debiased number."""

    value: float
    influence: Array
    representer: Array  # the factor of each row's outcome
    unseen: float  # a variance for events that no row shows, which have no spread to measure


def combined(value: float, parts: Iterable[tuple[float, Scored]]) -> Scored:
    """The delta method, from the derivative by each part."""
    influence, representer, unseen = np.zeros(()), np.zeros(()), 0.0
    for slope, part in parts:
        influence, representer = influence + slope * part.influence, representer + slope * part.representer
        unseen += slope**2 * part.unseen
    return Scored(value, influence, representer, unseen)


class Debiasing:
    """One number, on one split. It keeps what diagnostics and sensitivity analysis need of the rows."""

    def __init__(self, fit: CrossFit, outcomes: Sequence[str], overlap: Overlap | None) -> None:
        self._fit, self._rows, self._outcomes, self._overlap = fit, fit.rows, outcomes, overlap
        self._options = fit.options
        self._done: dict[Node, Scored] = {}
        self._pending: dict[Model | DensityRatio, list[Use]] = defaultdict(list)
        self.propensities = Propensities(fit, overlap)
        self.stages: list[Stage] = []
        self.residuals = np.zeros(len(self._rows.weights))
        self.covariates: dict[str, None] = {}
        self.centres: dict[Hashable, float] = {}

    def scored(self, node: Node) -> Scored:
        """Each mean is debiased before the arithmetic, so that a contrast is that of the separate answers."""
        if node not in self._done:
            if isinstance(node, Linear):
                parts = [(float(sign), self.scored(term)) for term, sign in node.terms]
                found = combined(sum(sign * part.value for sign, part in parts), parts)
            elif isinstance(node, Monomial):
                powers = [(self.scored(factor), power) for factor, power in node.factors]
                if any(part.value == 0 and power < 0 for part, power in powers):
                    raise DocalcError(ZERO_DIVISOR)
                values = [part.value**power for part, power in powers]
                slopes = [
                    (power * part.value ** (power - 1) * prod(values[:index] + values[index + 1 :]), part)
                    for index, (part, power) in enumerate(powers)
                ]
                found = combined(prod(values), slopes)
            else:
                found = self._one_step(node)
            self._done[node] = found
        return self._done[node]

    def _one_step(self, root: Node) -> Scored:
        rows, value = self._rows, float(self._fit.value(root, {}))
        scores, representer, unseen = np.zeros(len(rows.weights)), np.zeros(len(rows.weights)), 0.0
        noise = np.zeros(len(scores))  # which moves the estimate, and is in it already
        plug_in = self._options.resamples and self._options.method == STANDARDISATION
        if not plug_in or self._overlap:
            self._send(root, Use({}, np.ones(len(scores)), {}, frozenset()))
        while self._pending:
            # A model's uses all come from above it, so by its turn it has them all.
            model = max(self._pending, key=lambda each: (each.node if isinstance(each, Model) else each).height)
            uses = self._pending.pop(model)
            if isinstance(model, DensityRatio):
                scores += self._ratio_scores(model, uses)
                continue
            weights, residuals, through_model = self._descend(model, uses)
            scores += weights * residuals
            noise += through_model * residuals
            if model.node.fixed:
                scale = np.sqrt(rows.mean(weights**2) * rows.mean(residuals**2 * (weights != 0)))
                covariates = frozenset(each.variable for each in model.node.conditions)
                self.stages.append(Stage(frozenset(model.node.fixed), covariates, float(scale)))
            if model.certain:  # Wilson's margin
                unseen += float(2 * rows.mean(weights) / (rows.weights @ model.members + 4)) ** 2
            if model.node.innermost and any(symbol.variable in self._outcomes for symbol in model.node.summed):
                representer += weights
                self.residuals = np.where(model.domain if model.predictor else model.members, residuals, self.residuals)
                self.covariates |= dict.fromkeys(each.variable for each in model.arguments[model.task.treatments :])
        scores += self.propensities.correction(scores)
        value += 0 if plug_in else rows.mean(scores)
        if isinstance(root, Regression):
            value = self._within_range(root, value)
        return Scored(value, scores + noise - rows.mean(scores + noise), representer, unseen)

    def _within_range(self, node: Regression, value: float) -> float:
        """A correction can carry a mean that is near an end of its range past that end."""
        while isinstance(node.body, Regression):
            node = node.body
        if not node.innermost or node.parameters or self._options.overlap:
            return value
        ((_, model),) = self._fit.models(node, {})
        return float(np.clip(value, model.task.read.min(), model.task.read.max()))

    def _send(self, node: Node, use: Use) -> None:
        fit = self._fit
        if isinstance(node, Linear):
            for term, sign in node.terms:
                self._send(term, use._replace(weights=sign * use.weights))
        elif isinstance(node, Monomial):
            values = [(fit.factor(each, power, use.points), power) for each, power in node.factors]
            for index, (each, power) in enumerate(node.factors):
                slope = power * prod(value ** (p - (n == index)) for n, (value, p) in enumerate(values))
                others = [s for n, (f, p) in enumerate(node.factors) if n != index or p != 1 for s in f.free]
                self._send(each, use.times(self._rows, slope, others))
        elif isinstance(node, Total):
            for points in fit.over_states(node, use.points):
                self._send(node.body, use._replace(points=points))
        elif isinstance(node, Regression):
            for chosen, model in fit.models(node, use.points):
                self._pending[model].append(use.times(self._rows, chosen, fit.listed(node)))
        elif isinstance(node, DensityRatio):
            self._pending[node].append(use)

    def _descend(self, model: Model, uses: Sequence[Use]) -> tuple[Array, Array, Array | float]:
        """Hand the uses on to the regression's body. It returns the representer, the residuals and `_through_model`."""
        rows, node, smooth = self._rows, model.node, self._fit.learner.smooth
        states = {name: value for name, value in node.fixed.items() if name in rows.states}
        doses = self.propensities.check(model, states)
        weights, left = np.zeros(len(rows.weights)), []
        for use in uses:
            if (found := self.propensities.weights(model, use, states)) is None:
                left.append(use)
            else:
                weights += found
        names = {each.variable for each in model.arguments if isinstance(each, Symbol)}
        down = [Use(model.inside, weights, states, frozenset(names))] if len(left) < len(uses) else []
        if (model.members != rows.matching(states)).any() and down:
            down = [Use(model.inside, weights * model.members, {}, None)]
        if model.grouped and down:
            # Weights that balance the groups leave the covariates off balance, which the basis then makes up for.
            weights += smooth(model.task).representer(points_of(self._rows, model, uses, weights))
            down, left = [Use(model.inside, weights, {}, None)], []
        if left and self._options.method == WEIGHTING:
            raise DocalcError(f'The method "{WEIGHTING}" does not apply to this formula. Use method="{DOUBLY_ROBUST}".')
        if left:
            down.append(Use(model.inside, smooth(model.task).representer(points_of(self._rows, model, left)), {}, None))
        representer = sum((use.mass(rows) for use in down), np.zeros(len(weights))) * model.tilt
        residuals = np.where(model.domain, model.task.target - model.predict(model.task.columns), 0)
        residuals = residuals if model.predictor else residuals * model.members
        for name, (near, chance) in doses.items():
            self.propensities.keep_dose(model, name, near, chance, representer, uses)
        for use in down:
            self._send(node.body, use.times(self._rows, model.tilt, node.tilt.free if node.tilt else ()))
            if node.tilt:
                self._send(node.tilt, use._replace(weights=use.weights * residuals, reads=None))
        if node.innermost and (total := rows.mean(abs(representer))):
            listed = [float(model.inside[symbol]) for symbol in self._fit.listed(node)]
            self.centres[node, *listed] = rows.mean(abs(representer) * model.task.target) / total
        return representer, residuals, 0.0 if left or model.grouped else self._through_model(model, uses, representer)

    def _through_model(self, model: Model, uses: Sequence[Use], weights: Array) -> Array | float:
        """How far each row's target also moves the estimate through the built-in model, for the variance.

        That is near 0 if the propensities are right. Otherwise their weights leave the model's features off balance.
        """
        options, serves = self._options, model.predictor and model.node.innermost and model.task.treatments
        if not serves or options.method != DOUBLY_ROBUST or options.passes_models or len(weights) > _FEW_ROWS:
            return 0.0
        points = points_of(self._rows, model, uses, weights)
        # A prediction that is held at a limit does not move.
        free = [(values, mass * ~np.isin(model.predict(values), model.limits)) for values, mass in points]
        return self._fit.learner.smooth(model.task).representer(free, whole=False)

    def _ratio_scores(self, node: DensityRatio, uses: Sequence[Use]) -> Array:
        """For the representer h: E[h | left] + E[h | right] over independent pairs, less h times the ratio."""
        rows, fit, arguments = self._rows, self._fit, node.left + node.right
        names, within = [each.variable for each in arguments], {each.variable: each.value for each in node.within}
        domain = rows.matching(within, names)
        columns: Mapping[Symbol, Array] = {Symbol(name): rows.columns[name] for name in names}
        symbols, cut = list(columns), len(node.left)
        ratio = fit.value(DensityRatio(tuple(symbols[:cut]), tuple(symbols[cut:]), node.within), columns)
        mass = sum((use.mass(rows) for use in uses if use.is_own(rows, arguments)), np.zeros(len(domain)))
        if left := [use for use in uses if not use.is_own(rows, arguments)]:
            basis = fit.learner.smooth(fit.own_task(np.log(ratio), names, domain, cut))
            mass += basis.representer([(at(arguments, use.points), rows.weights * use.mass(rows)) for use in left])
        task = fit.own_task(mass, names, np.where(domain, ratio, 0), cut)
        predict, paired = fit.predictor(task), np.zeros(len(domain))
        for draw in range(_DRAWS):
            others = list(fit.drawn(names, (DensityRatio, draw), within).values())
            paired += predict([*task.columns[:cut], *others[cut:]]) + predict([*others[:cut], *task.columns[cut:]])
        paired = np.where(domain, paired / _DRAWS, 0)
        scores = paired - rows.mean(paired) / rows.mean(domain) / 2 - predict(task.columns) * ratio
        return np.where(domain, scores, 0)
