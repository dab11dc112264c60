"""Inverse propensity weights for a regression's residuals, with the checks of overlap that they allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docalc.errors import DocalcError
from docalc.estimation.fitted.cross_fitting import CrossFit, Model, at
from docalc.estimation.fitted.learner import Task
from docalc.estimation.fitted.overlap import FEWEST_TREATED, TOLERATED, TRUST, Overlap
from docalc.estimation.fitted.rows import Setting
from docalc.estimation.fitted.small_groups import balanced
from docalc.estimation.fitted.uses import Use
from docalc.estimation.options import EXTRAPOLATE, STANDARDISATION, WEIGHTING
from docalc.estimation.record import Arm
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array, Mask

FEWEST_ROWS = 10


class Propensities:
    """The weights of one number, on one split. With an `overlap` it checks each weight, and keeps the `arms`."""

    def __init__(self, fit: CrossFit, overlap: Overlap | None) -> None:
        self._fit, self._rows, self._options, self._overlap = fit, fit.rows, fit.options, overlap
        self._propensities: list[tuple[Task, Array]] = []  # each with the derivative of a weight's logarithm by it
        self.arms: list[Arm] = []

    def check(self, model: Model, states: Setting) -> dict[str, tuple[Mask, Array]]:
        """Refuse too few rows, and doses out of reach. For each dose, it returns what `Overlap.check_dose` does."""
        if not (overlap := self._overlap):
            return {}
        rows, treatments = self._rows, self._fit.treatments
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
        fixed, fit = model.node.fixed, self._fit
        others, covariates = [each for each in fixed if each != name], [s.variable for s in model.node.conditions]
        others = [each for each in others if each in model.task.names]

        def expected() -> tuple[Array, Array]:
            task = fit.own_task(self._rows.columns[name], others + covariates, model.domain, len(others))
            predict = fit.predictor(task)
            return predict(task.columns), predict([*(fixed[each] for each in others), *task.columns[len(others) :]])

        within = {each: value for each, value in states.items() if each not in others}
        if model.grouped:
            overlap.check_doses_in_groups(name)
        return overlap.check_dose(name, fixed[name], within, covariates, expected)

    def weights(self, model: Model, use: Use, states: Setting) -> Array | None:
        """The representer by propensities, for a use at the rows' own values and some states. None for any other use.

        It holds in the rows that meet `states`.
        """
        rows, mass = self._rows, use.mass(self._rows)
        if not model.arguments:
            weights = np.full(len(mass), rows.mean(mass) / rows.mean(np.where(model.members, model.tilt, 0.0)))
            if states:
                chance = np.full(len(mass), rows.mean(model.members))
                self._keep(states, (), model.members, weights, np.ones(len(mass)), chance)
            return weights
        if not mass.any():
            return mass
        values = dict(zip(model.arguments, at(model.arguments, use.points), strict=True))
        names = [each.variable for each in model.node.conditions if use.is_own(rows, [each])]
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

        def builtin() -> Array:
            return self._fit.predictor(task)(task.columns) if task else chance

        if checked and checked.check_states(wanted, within, names, chance, builtin, abs(mass), summed):
            self._fit.extrapolated.add(model.node)
        if not apart or model.node in self._fit.extrapolated:
            return None
        weights = use.weights
        if use.reads is None or not use.reads.issubset([*names, *(groups.labelled if groups else ())]):
            weights = self._projected(weights, names, rows.matching(use.among))
        usual, other = self._chance(had, within, names)
        scale, held = rows.mean(abs(weights) * rows.matching(use.among)), rows.mean(abs(weights) * members)
        if not held and self._options.overlap == EXTRAPOLATE:
            return None
        if not held:
            raise DocalcError(f"No overlap: none of the rows that count has {rows.spell(setting)}. Use {TRUST}.")
        # Truncated importance sampling (Ionides, 2008), then Hájek's normalisation.
        most = scale / held * np.sqrt(rows.weights @ (members & (weights != 0)))
        ratio = np.nan_to_num(usual / chance.clip(1e-12))
        weights = weights * ratio.clip(0, most) * rows.matching({n: v for n, v in setting.items() if n not in states})
        weights = weights * scale / (rows.mean(abs(weights) * members) or 1)
        if groups:
            weights = balanced(rows, weights * members, mass, ratio.clip(0, most) * members, model.domain)
        for each, sign, divisor in (task, -1, chance), (other, 1, usual):
            if each and self._options.method == WEIGHTING and not self._options.resamples:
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

    def keep_dose(
        self, model: Model, name: str, near: Mask, chance: Array, weights: Array, uses: Sequence[Use]
    ) -> None:
        """With the weights that the outcome's model implies, some of which are negative."""
        rows, target = self._rows, abs(np.sum([use.mass(self._rows) for use in uses], 0))
        if abs(total := rows.mean(weights)) > 1e-6 * rows.mean(abs(weights)) and target.any():
            own = [each for each in model.node.conditions if all(use.is_own(rows, [each]) for use in uses)]
            label, names = rows.spell({name: model.node.fixed[name]}), tuple(each.variable for each in own)
            self.arms.append(Arm(label, names, near, weights / total, target / rows.mean(target), chance, dose=True))

    def _chance(self, event: Setting, within: Setting, names: Sequence[str]) -> tuple[Array, Task | None]:
        """Each row's propensity for the event, among the rows that meet `within`."""
        rows = self._rows
        if not event:
            return np.ones(len(rows.weights)), None
        task = self._fit.own_task(rows.matching(event), names, rows.matching(within))
        task = replace(task, flipped=rows.is_first_of_two(event))
        if not names or not np.ptp(task.read):
            return np.full(len(rows.weights), np.average(task.target, weights=task.weights)), None
        model = self._fit.learner.formulas.serving(self._options.treatment_model, event, names, task.weights)
        return self._fit.predictor(task, model)(task.columns), task

    def _projected(self, weights: Array, names: Sequence[str], among: Array | Mask) -> Array:
        """The mean of the weights given only these columns."""
        task = self._fit.own_task(weights, names, among)
        if not names or not np.ptp(task.read):
            return np.full(len(weights), np.average(task.target, weights=task.weights))
        means: Array = self._fit.predictor(task)(task.columns).clip(task.read.min(), task.read.max())
        return np.nan_to_num(means)

    def correction(self, scores: Array) -> Array:
        """Weighting has no outcome model to make up for the propensity's error, so that gets a correction too."""
        found = np.zeros(len(scores))
        while self._propensities:
            task, slopes = self._propensities.pop()
            use = task.columns, self._rows.weights * slopes * scores
            # A row's slope depends on its own treatment, as its residual does, so their product would be a bias.
            representer = self._fit.learner.smooth(task).representer([use], self._fit.split.builtin)
            found += representer * np.nan_to_num(task.target - self._fit.predictor(task)(task.columns))
        return found
