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
from docalc.estimation.fitted.basis import Values
from docalc.estimation.fitted.functions import ZERO_DIVISOR, Functions, Model, Points, at
from docalc.estimation.fitted.nodes import Argument, DensityRatio, Linear, Monomial, Node, Regression, Total
from docalc.estimation.fitted.overlap import FEWEST_TREATED, TOLERATED, Overlap
from docalc.estimation.fitted.regression import Task
from docalc.estimation.fitted.rows import Setting
from docalc.estimation.fitted.small_groups import balanced
from docalc.estimation.options import DOUBLY_ROBUST, EXTRAPOLATE, STANDARDISATION, WEIGHTING
from docalc.estimation.record import Arm, Stage
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array, Mask

FEWEST_ROWS = 10
_FEW_ROWS = 20_000  # with more, the noise of a model is small beside that of the residuals
_DRAWS = 3  # for a mean over independent pairs


class Use(NamedTuple):
    """The rows that meet `among` each use a function at their point, with their weight."""

    points: Points
    weights: Array
    among: Setting
    reads: frozenset[str] | None  # the columns that the weights are a function of, or None if that is not known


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
    """One number, on one split. With an `overlap` it checks each weight, and keeps the `arms` and the `residuals`."""

    def __init__(self, functions: Functions, outcomes: Sequence[str], overlap: Overlap | None) -> None:
        self._functions, self._rows, self._outcomes, self._overlap = functions, functions.rows, outcomes, overlap
        self._options = functions.options
        self._done: dict[Node, Scored] = {}
        self._pending: dict[Model | DensityRatio, list[Use]] = defaultdict(list)
        self._propensities: list[tuple[Task, Array]] = []  # each with the derivative of a weight's logarithm by it
        self.arms: list[Arm] = []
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
        rows, value = self._rows, float(self._functions.value(root, {}))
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
        if self._options.method == WEIGHTING and not self._options.resamples:
            scores = scores + sum(self._propensity_scores(*each, scores) for each in self._propensities)
        self._propensities.clear()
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
        ((_, model),) = self._functions.models(node, {})
        return float(np.clip(value, model.task.read.min(), model.task.read.max()))

    def _send(self, node: Node, use: Use) -> None:
        functions = self._functions
        if isinstance(node, Linear):
            for term, sign in node.terms:
                self._send(term, use._replace(weights=sign * use.weights))
        elif isinstance(node, Monomial):
            values = [(functions.factor(each, power, use.points), power) for each, power in node.factors]
            for index, (each, power) in enumerate(node.factors):
                slope = power * prod(value ** (p - (n == index)) for n, (value, p) in enumerate(values))
                others = [s for n, (f, p) in enumerate(node.factors) if n != index or p != 1 for s in f.free]
                self._send(each, self._times(use, slope, others))
        elif isinstance(node, Total):
            for points in functions.over_states(node, use.points):
                self._send(node.body, use._replace(points=points))
        elif isinstance(node, Regression):
            for chosen, model in functions.models(node, use.points):
                self._pending[model].append(self._times(use, chosen, functions.listed(node)))
        elif isinstance(node, DensityRatio):
            self._pending[node].append(use)

    def _times(self, use: Use, factor: Array | Mask | float, symbols: Iterable[Symbol]) -> Use:
        """The use, times a function of these symbols."""
        varying = [symbol for symbol in symbols if isinstance(use.points[symbol], np.ndarray)]
        known = use.reads is not None and self._own(varying, use.points)
        reads = frozenset(use.reads or ()).union(symbol.variable for symbol in varying) if known else None
        weights = use.weights * factor
        return Use(use.points, np.where(np.isnan(weights), 0, weights), use.among, reads)

    def _own(self, arguments: Sequence[Argument], points: Points) -> bool:
        pairs = zip(arguments, at(arguments, points), strict=True)
        return all(value is self._rows.columns[each.variable] for each, value in pairs)

    def _mass(self, use: Use) -> Array:
        return use.weights * self._rows.matching(use.among)

    def _descend(self, model: Model, uses: Sequence[Use]) -> tuple[Array, Array, Array | float]:
        """Hand the uses on to the regression's body. It returns the representer, the residuals and `_through_model`."""
        rows, node, smooth = self._rows, model.node, self._functions.learner.smooth
        states = {name: value for name, value in node.fixed.items() if name in rows.states}
        doses = self._check_rows(model, states, self._overlap) if self._overlap else {}
        weights, left = np.zeros(len(rows.weights)), []
        for use in uses:
            if (found := self._weights(model, use, states)) is None:
                left.append(use)
            else:
                weights += found
        names = {each.variable for each in model.arguments if isinstance(each, Symbol)}
        down = [Use(model.inside, weights, states, frozenset(names))] if len(left) < len(uses) else []
        if (model.members != rows.matching(states)).any() and down:
            down = [Use(model.inside, weights * model.members, {}, None)]
        if model.grouped and down:
            # Weights that balance the groups leave the covariates off balance, which the basis then makes up for.
            weights += smooth(model.task).representer(self._points(model, uses, weights))
            down, left = [Use(model.inside, weights, {}, None)], []
        if left and self._options.method == WEIGHTING:
            raise DocalcError(f'The method "{WEIGHTING}" does not apply to this formula. Use method="{DOUBLY_ROBUST}".')
        if left:
            down.append(Use(model.inside, smooth(model.task).representer(self._points(model, left)), {}, None))
        representer = sum(map(self._mass, down), np.zeros(len(weights))) * model.tilt
        residuals = np.where(model.domain, model.task.target - model.predict(model.task.columns), 0)
        residuals = residuals if model.predictor else residuals * model.members
        for name, (near, chance) in doses.items():
            self._keep_dose(model, name, near, chance, representer, uses)
        for use in down:
            self._send(node.body, self._times(use, model.tilt, node.tilt.free if node.tilt else ()))
            if node.tilt:
                self._send(node.tilt, use._replace(weights=use.weights * residuals, reads=None))
        if node.innermost and (total := rows.mean(abs(representer))):
            listed = [float(model.inside[symbol]) for symbol in self._functions.listed(node)]
            self.centres[node, *listed] = rows.mean(abs(representer) * model.task.target) / total
        return representer, residuals, 0.0 if left or model.grouped else self._through_model(model, uses, representer)

    def _through_model(self, model: Model, uses: Sequence[Use], weights: Array) -> Array | float:
        """How far each row's target also moves the estimate through the built-in model, for the variance.

        That is near 0 if the propensities are right. Otherwise their weights leave the model's features off balance.
        """
        options, serves = self._options, model.predictor and model.node.innermost and model.task.treatments
        if not serves or options.method != DOUBLY_ROBUST or options.passes_models or len(weights) > _FEW_ROWS:
            return 0.0
        points = self._points(model, uses, weights)
        # A prediction that is held at a limit does not move.
        free = [(values, mass * ~np.isin(model.predict(values), model.limits)) for values, mass in points]
        return self._functions.learner.smooth(model.task).representer(free, whole=False)

    def _points(self, model: Model, uses: Sequence[Use], less: Array | None = None) -> list[tuple[Values, Array]]:
        """Where the model is used and how much, `less` some weights on its own rows."""
        counts = self._rows.weights
        points = [(at(model.arguments, use.points), counts * self._mass(use)) for use in uses]
        return points if less is None else [*points, (model.task.columns, -counts * less)]

    def _check_rows(self, model: Model, states: Setting, overlap: Overlap) -> dict[str, tuple[Mask, Array]]:
        """It returns, for each dose that is a treatment, the rows near it and each row's chance of being one."""
        rows, treatments = self._rows, self._functions.treatments
        condition = {name: value for name, value in states.items() if name not in treatments}
        if (count := rows.weights @ rows.matching(condition)) < FEWEST_ROWS:
            where = f" with {rows.spell(condition)}" if condition else ""
            raise DocalcError(
                f"The data have {count:g} rows{where}, and this estimate needs {FEWEST_ROWS}. Use more rows"
                f"{', or a wider subgroup' * bool(condition)}. Columns that are named in discrete= (--discrete) are "
                "counted, which needs no model."
            )
        overlap.check_count(states)
        doses = [each.variable for each in model.arguments if not (isinstance(each, Symbol) or each.variable in states)]
        found = {name: self._check_dose(model, name, states, overlap) for name in doses}
        return {name: near for name, near in found.items() if near and name in treatments}

    def _check_dose(self, model: Model, name: str, states: Setting, overlap: Overlap) -> tuple[Mask, Array] | None:
        fixed, functions = model.node.fixed, self._functions
        others, covariates = [each for each in fixed if each != name], [s.variable for s in model.node.conditions]
        others = [each for each in others if each in model.task.names]

        def expected() -> tuple[Array, Array]:
            task = functions.own_task(self._rows.columns[name], others + covariates, model.domain, len(others))
            predict = functions.predictor(task)
            return predict(task.columns), predict([*(fixed[each] for each in others), *task.columns[len(others) :]])

        within = {each: value for each, value in states.items() if each not in others}
        return overlap.check_dose(name, fixed[name], within, covariates, expected)

    def _weights(self, model: Model, use: Use, states: Setting) -> Array | None:
        """The representer by propensities, for a use at the rows' own values and some states. None for any other use.

        It holds in the rows that meet `states`.
        """
        rows, mass = self._rows, self._mass(use)
        if not model.arguments:
            weights = np.full(len(mass), rows.mean(mass) / rows.mean(np.where(model.members, model.tilt, 0.0)))
            if states:
                chance = np.full(len(mass), rows.mean(model.members))
                self._keep(states, (), model.members, weights, np.ones(len(mass)), chance)
            return weights
        if not mass.any():
            return mass
        values = dict(zip(model.arguments, at(model.arguments, use.points), strict=True))
        names = [each.variable for each in model.node.conditions if self._own([each], use.points)]
        constant = {each.variable: value for each, value in values.items() if isinstance(value, float)}
        setting = {**states, **{name: value for name, value in constant.items() if name in rows.states}}
        apart = len({*names, *setting.keys() & constant.keys()}) == len(values) and not model.node.tilt
        apart &= model.node.given.issuperset(model.arguments)  # a drawn column is not the row's own
        # Checks take the propensities whatever the method.
        if not (self._overlap or (apart and self._options.method != STANDARDISATION)):
            return None
        names = [name for name in dict.fromkeys(names) if name not in setting]
        if groups := rows.groups if model.grouped else None:
            names = [name for name in names if name not in groups.means]
        within = {name: value for name, value in setting.items() if use.among.get(name) == value}
        wanted, had = ({n: v for n, v in each.items() if n not in within} for each in (setting, use.among))
        members = rows.matching(setting, names) & model.domain
        # A state that is summed over, as in the front-door formula, may reach further past the data than one asked for.
        summed = not apart or use.reads is None or bool(had.keys() & wanted.keys() - states.keys())
        if rows.weights @ members < FEWEST_TREATED:  # too few for a propensity
            if self._overlap and not summed and rows.mean(abs(mass)) > TOLERATED:
                self._overlap.check_count(setting)
            return None
        chance, task = self._chance(wanted, within, names)
        if groups and self._overlap:
            self._overlap.check_groups(setting, members, abs(mass))
        checked = self._overlap if wanted and names else None
        if checked and checked.check_states(wanted, within, names, chance, abs(mass), summed):
            self._functions.extrapolated.add(model.node)
        if not apart or model.node in self._functions.extrapolated:
            return None
        weights = use.weights
        if use.reads is None or not use.reads.issubset([*names, *(groups.labelled if groups else ())]):
            weights = self._projected(weights, names, rows.matching(use.among))
        usual, other = self._chance(had, within, names)
        scale, held = rows.mean(abs(weights) * rows.matching(use.among)), rows.mean(abs(weights) * members)
        if not held:
            way_out = f'Use method="{STANDARDISATION}" with overlap="{EXTRAPOLATE}" to trust the outcome model.'
            raise DocalcError(f"No overlap: none of the rows that count has {rows.spell(setting)}. {way_out}")
        # Truncated importance sampling (Ionides, 2008), then Hájek's normalisation.
        most = scale / held * np.sqrt(rows.weights @ (members & (weights != 0)))
        ratio = np.nan_to_num(usual / chance.clip(1e-12))
        weights = weights * ratio.clip(0, most) * rows.matching({n: v for n, v in setting.items() if n not in states})
        weights = weights * scale / (rows.mean(abs(weights) * members) or 1)
        if groups:
            weights = balanced(rows, weights * members, mass, ratio.clip(0, most) * members, model.domain)
        for each, sign, divisor in (task, -1, chance), (other, 1, usual):
            if each and self._options.method == WEIGHTING:
                self._propensities.append((each, np.where(members & (ratio < most), sign / divisor.clip(1e-12), 0)))
        if wanted:
            self._keep(setting, names, members, weights, abs(mass), chance)
        return np.asarray(weights)

    def _keep(
        self, setting: Setting, names: Sequence[str], members: Mask, weights: Array, target: Array, chance: Array
    ) -> None:
        rows, weights = self._rows, abs(weights) * members
        if self._overlap and weights.any():
            scaled = weights / rows.mean(weights), target / rows.mean(target)
            self.arms.append(Arm(rows.spell(setting), tuple(names), members, *scaled, chance))

    def _keep_dose(
        self, model: Model, name: str, near: Mask, chance: Array, weights: Array, uses: Sequence[Use]
    ) -> None:
        """With the weights that the outcome's model implies, some of which are negative."""
        rows, target = self._rows, abs(np.sum([self._mass(use) for use in uses], 0))
        if abs(total := rows.mean(weights)) > 1e-6 * rows.mean(abs(weights)) and target.any():
            own = [each for each in model.node.conditions if all(self._own([each], use.points) for use in uses)]
            label, names = rows.spell({name: model.node.fixed[name]}), tuple(each.variable for each in own)
            self.arms.append(Arm(label, names, near, weights / total, target / rows.mean(target), chance, dose=True))

    def _chance(self, event: Setting, within: Setting, names: Sequence[str]) -> tuple[Array, Task | None]:
        """Each row's propensity for the event, among the rows that meet `within`."""
        rows = self._rows
        if not event:
            return np.ones(len(rows.weights)), None
        task = self._functions.own_task(rows.matching(event), names, rows.matching(within))
        if not names or not np.ptp(task.read):
            return np.full(len(rows.weights), np.average(task.target, weights=task.weights)), None
        model = self._functions.learner.formulas.serving(self._options.treatment_model, event, names, task.weights)
        return self._functions.predictor(task, model)(task.columns), task

    def _projected(self, weights: Array, names: Sequence[str], among: Array | Mask) -> Array:
        """The mean of the weights given only these columns."""
        task = self._functions.own_task(weights, names, among)
        if not names or not np.ptp(task.read):
            return np.full(len(weights), np.average(task.target, weights=task.weights))
        means: Array = self._functions.predictor(task)(task.columns).clip(task.read.min(), task.read.max())
        return np.nan_to_num(means)

    def _propensity_scores(self, task: Task, slopes: Array, scores: Array) -> Array:
        """Weighting has no outcome model to make up for the propensity's error, so that gets a correction too."""
        functions = self._functions
        use = task.columns, self._rows.weights * slopes * scores
        # A row's slope depends on its own treatment, as its residual does, so their product would be a bias.
        representer = functions.learner.smooth(task).representer([use], functions.split.builtin)
        return np.asarray(representer * np.nan_to_num(task.target - functions.predictor(task)(task.columns)))

    def _ratio_scores(self, node: DensityRatio, uses: Sequence[Use]) -> Array:
        """For the representer h: E[h | left] + E[h | right] over independent pairs, less h times the ratio."""
        rows, functions, arguments = self._rows, self._functions, node.left + node.right
        names, within = [each.variable for each in arguments], {each.variable: each.value for each in node.within}
        domain = rows.matching(within, names)
        columns: Mapping[Symbol, Array] = {Symbol(name): rows.columns[name] for name in names}
        symbols, cut = list(columns), len(node.left)
        ratio = functions.value(DensityRatio(tuple(symbols[:cut]), tuple(symbols[cut:]), node.within), columns)
        mass = sum((self._mass(use) for use in uses if self._own(arguments, use.points)), np.zeros(len(domain)))
        if left := [use for use in uses if not self._own(arguments, use.points)]:
            basis = functions.learner.smooth(functions.own_task(np.log(ratio), names, domain, cut))
            mass += basis.representer([(at(arguments, use.points), rows.weights * self._mass(use)) for use in left])
        task = functions.own_task(mass, names, np.where(domain, ratio, 0), cut)
        predict, paired = functions.predictor(task), np.zeros(len(domain))
        for draw in range(_DRAWS):
            others = list(functions.drawn(names, (DensityRatio, draw), within).values())
            paired += predict([*task.columns[:cut], *others[cut:]]) + predict([*others[:cut], *task.columns[cut:]])
        paired = np.where(domain, paired / _DRAWS, 0)
        scores = paired - rows.mean(paired) / rows.mean(domain) / 2 - predict(task.columns) * ratio
        return np.where(domain, scores, 0)
