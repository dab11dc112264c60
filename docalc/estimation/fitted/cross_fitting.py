"""The values of a compiled formula's functions, from models that are cross-fitted over one split of the rows."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError
from docalc.estimation.fitted import scikit
from docalc.estimation.fitted.basis import Values, identity
from docalc.estimation.fitted.learner import Learner, Task, own_predictor
from docalc.estimation.fitted.nodes import (
    Argument,
    Constant,
    DensityRatio,
    Fixed,
    Known,
    Linear,
    Match,
    Monomial,
    Node,
    Regression,
    Total,
)
from docalc.estimation.fitted.rows import FEW_STATES, Index, Setting
from docalc.estimation.fitted.smooth import Predictor, is_event
from docalc.estimation.options import DOUBLY_ROBUST, EXTRAPOLATE, WEIGHTING, Options
from docalc.kernel.terms import Symbol
from docalc.numeric.table import Array, Mask

ZERO_DIVISOR = "The answer divides by a number that is 0 in the data. Ask about values that occur, or for a difference."
MODELS = 1000  # of one term, for the states of its symbols
_FEWEST_STACKED, _MOST_STACKED = 50, 20_000  # rows
_RESCALING = 2  # how far a mean may be from its usual multiple of the geometric mean

# Where a function is evaluated: a point for each row. A symbol has the row's own value, a drawn one, or one for all.
Points = Mapping[Symbol, Array | float]


class Split(NamedTuple):
    """The folds of the built-in models, and those of the user's."""

    builtin: Index
    passed: Index


@dataclass(eq=False)
class Model:
    """A regression at one value of its discrete parameters. Without a `predictor`, it is the `constant`."""

    node: Regression
    arguments: Sequence[Argument]  # its columns
    inside: Points  # where its body was evaluated
    task: Task
    domain: Mask  # the rows that it is fitted to
    members: Mask  # those of them that meet its discrete conditions
    tilt: Array | float
    grouped: bool  # whether it has the means of small groups among its columns
    predictor: Predictor | None = None
    limits: tuple[float, float] = -np.inf, np.inf  # of its predictions
    constant: float = 0.0
    certain: bool = False  # whether it is the chance of an event that all the members show, or none

    def predict(self, values: Values) -> Array:
        return self.predictor(values).clip(*self.limits) if self.predictor else np.asarray(self.constant)


def at(arguments: Sequence[Argument], points: Points) -> Values:
    return [each.value if isinstance(each, Fixed) else points[each] for each in arguments]


class CrossFit:
    """A row's point is always evaluated by the models that left out the row's fold."""

    def __init__(
        self, learner: Learner, options: Options, treatments: Sequence[str], split: Split, random: np.random.Generator
    ) -> None:
        self.learner, self.rows, self.options, self.treatments = learner, learner.rows, options, treatments
        self.split, self._random = split, random
        self.centres: dict[Hashable, float] = {}  # which stand in for the outcome's models, in weighting
        self.extrapolated: set[Regression] = set()  # where rows lack overlap, and no weight can stand for them
        self._divisors: set[Node] = set()
        self._draws: dict[Hashable, dict[str, Array]] = {}
        self._predictors: dict[Hashable, Predictor] = {}
        self._predictions: dict[Hashable, Array] = {}
        self._values: dict[Hashable, Array] = {}
        self._models: dict[Hashable, Model] = {}

    def forget(self) -> None:
        """Free what only one number of a table needs."""
        for kept in self._values, self._models, self._predictions:
            kept.clear()

    def value(self, node: Node, points: Points) -> Array:
        key = node, identity([points[symbol] for symbol in sorted(node.free)])
        if key not in self._values:
            self._values[key] = np.asarray(self._evaluate(node, points), dtype=float)
        return self._values[key]

    def _evaluate(self, node: Node, points: Points) -> Any:
        match node:
            case Constant():
                return node.value
            case Known():
                return node.function(*map(np.asarray, at(node.arguments, points)))
            case Match():
                gaps = np.array(
                    np.broadcast_arrays(*[points[own] - at([other], points)[0] for own, other in node.pairs])
                )
                return np.where((abs(gaps) > 0).any(0), 0, 1 + gaps.sum(0))  # a blank matters only if all else matches
            case Linear():
                return sum(sign * self.value(term, points) for term, sign in node.terms)
            case Monomial():
                return prod(self.factor(each, power, points) ** power for each, power in node.factors)
            case Total():
                return sum(self.value(node.body, each) for each in self.over_states(node, points))
            case Regression():
                found = np.asarray(np.nan)
                for chosen, model in self.models(node, points):
                    found = np.where(chosen, model.predict(at(model.arguments, points)), found)
                # At one point for all the rows, the folds' predictions differ by chance alone.
                varies = any(isinstance(points[symbol], np.ndarray) for symbol in node.free)
                return found if varies or not found.ndim else self.rows.mean(found)
        assert isinstance(node, DensityRatio)
        return self._density_ratio(node, points)

    def factor(self, node: Node, power: int, points: Points) -> Array:
        """A divisor that varies is a chance or a weight. It is kept from 0 by a bound that falls as the rows grow."""
        if power < 0:
            self._divisors.add(node)
        values = self.value(node, points)
        if power < 0 and values.ndim:
            return values.clip(abs(np.nanmean(values)) / np.sqrt(self.rows.total))
        if power < 0 and values == 0:
            raise DocalcError(ZERO_DIVISOR)
        return values

    def over_states(self, node: Total, points: Points) -> Iterator[Points]:
        return ({**points, node.symbol: float(state)} for state in range(len(self.rows.states[node.symbol.variable])))

    def listed(self, node: Regression) -> list[Symbol]:
        """The parameters that get a model for each state. The others are drawn, and join the conditions."""
        discrete = [symbol for symbol in node.parameters if symbol.variable in self.rows.states]
        count = prod(len(self.rows.states[symbol.variable]) for symbol in discrete)
        if isinstance(node.body, Match):
            limits.require(count, MODELS, "models for one term", "Merge the states of its variables.")
        return discrete if count <= FEW_STATES or isinstance(node.body, Match) else []

    def models(self, node: Regression, points: Points) -> Iterator[tuple[Mask, Model]]:
        """Each model that the points need, with the rows that need it."""
        listed = self.listed(node)
        values = [points[symbol] for symbol in listed]
        states = [np.unique(each) for each in values]
        for state in np.ndindex(*map(len, states)):
            here = [float(each[index]) for each, index in zip(states, state, strict=True)]
            chosen = np.asarray(prod(np.equal(*pair) for pair in zip(values, here, strict=True)), bool)
            if chosen.any():
                if (key := (node, *here)) not in self._models:
                    self._models[key] = self._model(node, dict(zip(listed, here, strict=True)), key)
                yield chosen, self._models[key]

    def drawn(self, names: Sequence[str], which: Hashable, within: Setting) -> dict[str, Array]:
        """For each row, the values of another that is picked at random."""
        if (key := (tuple(names), which, tuple(within.items()))) not in self._draws:
            chances = self.rows.weights * self.rows.matching(within, names)
            if not chances.any():
                raise DocalcError("The formula joins columns that no row has together. Group them into a few states.")
            # Systematic sampling takes each row about as often as its weight says.
            steps = (self._random.permutation(len(chances)) + self._random.random()) / len(chances)
            picked = np.searchsorted(np.cumsum(chances), steps * np.cumsum(chances)[-1], "right")
            self._draws[key] = {name: self.rows.columns[name][picked] for name in names}
        return self._draws[key]

    def _model(self, node: Regression, listed: Mapping[Symbol, float], key: Hashable) -> Model:
        rows, method = self.rows, self.options.method
        inside: dict[Symbol, Array | float] = {s: rows.columns[s.variable] for s in [*node.summed, *node.conditions]}
        drawn = [symbol for symbol in node.parameters if symbol not in listed]
        for symbol in drawn:
            together = [other.variable for other in drawn if other.primes == symbol.primes]
            inside[symbol] = self.drawn(together, symbol.primes, {})[symbol.variable]
        inside |= listed
        states = {name: value for name, value in node.fixed.items() if name in rows.states}
        # One model serves all the arms of a treatment, and any other state has its own.
        arguments: list[Argument] = [*node.conditions, *drawn]
        arguments += [Fixed(name, value) for name, value in node.fixed.items() if name not in states]
        pooled = [Fixed(name, value) for name, value in states.items() if arguments and name in self.treatments]
        leading = [
            each for each in [*pooled, *arguments] if isinstance(each, Fixed) or each.variable in self.treatments
        ]
        leading.sort(key=lambda each: each.variable)
        arguments = [*leading, *(each for each in arguments if each not in leading)]
        names = tuple(each.variable for each in arguments)
        own = {name: value for name, value in states.items() if name not in names}
        target, tilt = self.value(node.body, inside), self.value(node.tilt, inside) if node.tilt else 1.0
        domain = rows.matching(own, [each.variable for each in node.given]) & ~np.isnan(target + tilt)
        members = domain & rows.matching(states)
        if not members.any():
            raise DocalcError(f"No overlap: no row has {rows.spell(states)}. Ask about values that occur.")
        columns = [np.asarray(rows.columns[e.variable] if isinstance(e, Fixed) else inside[e]) for e in arguments]
        target, tilt = np.where(domain, target, 0), np.where(domain, tilt, 0) if node.tilt else 1.0
        task = Task(names, len(leading), columns, target, rows.weights * domain * tilt, self._flips(node, listed))
        grouped = rows.groups is not None and not rows.groups.means.keys().isdisjoint(names)
        model = Model(node, arguments, inside, task, domain, members, tilt, grouped)
        model.constant = float(np.average(target[members], weights=task.weights[members]))
        if not np.ptp(target[members]):
            model.constant = float(target[members][0])
            model.certain = node.innermost and is_event(task.read)
        elif method == WEIGHTING and node.innermost and arguments:
            model.constant = self.centres.get(key, model.constant)
        elif arguments and node in self._divisors and not node.innermost and task.read.min() > 0:
            model.predictor = self._positive(task)
        elif arguments:
            outcomes, robust = [symbol.variable for symbol in node.summed], method == DOUBLY_ROBUST
            passed = self.learner.formulas.serving(self._passed(node), outcomes, names, task.weights)
            predict = self.predictor(task, passed, robust)
            # A model of one arm alone would guess wildly at the level of a group that lacks that arm.
            if robust and passed is None and pooled and node.innermost and not grouped:
                predict = self._stacked(model, pooled, predict)
            if self.options.overlap != EXTRAPOLATE and not self.options.resamples:
                # A row with a wild covariate gets a wild prediction from models that never saw it.
                low, high = task.read.min(), task.read.max()
                model.limits = 1.5 * low - high / 2, 1.5 * high - low / 2
            model.predictor = predict
        return model

    def _positive(self, task: Task) -> Predictor:
        """The mean of some weights, as their geometric mean times a bounded factor.

        A plain regression follows a few large weights and comes near 0 elsewhere, which a division would blow up.
        """
        read = task.weights > 0
        logarithms = self.predictor(replace(task, target=np.log(np.where(read, task.target, 1))))

        def geometric(values: Values) -> Array:
            return np.asarray(np.exp(logarithms(values).clip(*np.log([task.read.min(), task.read.max()]))))

        ratios = np.where(read, task.target / geometric(task.columns), 0)
        usual, factors = np.average(ratios, weights=task.weights), self.predictor(replace(task, target=ratios))
        return lambda values: geometric(values) * factors(values).clip(usual / _RESCALING, usual * _RESCALING)

    def _flips(self, node: Regression, listed: Mapping[Symbol, float]) -> bool:
        if not isinstance(body := node.body, Match) or node.summed != {own for own, _ in body.pairs}:
            return False
        values = [other.value if isinstance(other, Fixed) else listed.get(other, np.nan) for _, other in body.pairs]
        return self.rows.is_first_of_two({own.variable: v for (own, _), v in zip(body.pairs, values, strict=True)})

    def _stacked(self, model: Model, arm: Sequence[Fixed], pooled: Predictor) -> Predictor:
        """The mix of the pooled model and one for the arm alone that predicts the arm best out of fold.

        The pooled one lends its curves to every arm, which misleads where they differ and rows are few.
        """
        task, weights = model.task, model.task.weights * model.members
        if not _FEWEST_STACKED <= weights.sum() <= _MOST_STACKED or len(weights) > _MOST_STACKED:
            return pooled
        kept = [place for place, each in enumerate(model.arguments) if each not in arm]
        names, columns = tuple(task.names[place] for place in kept), [task.columns[place] for place in kept]
        target = task.target * model.members
        alone = self.predictor(Task(names, task.treatments - len(arm), columns, target, weights, task.flipped))
        usual = pooled(task.columns)[model.members]
        errors, shift = task.target[model.members] - usual, alone(columns)[model.members] - usual
        weighted = weights[model.members] * shift
        # The arm's own model has fewer rows and so more bias. It gets the least share that is within noise of the best.
        best = weighted @ errors / (size := weighted @ shift or 1)
        share = np.clip(best - np.sqrt((weighted * shift) @ (errors - best * shift) ** 2) / size, 0, 1)

        def predict(values: Values) -> Array:
            inside = prod(np.equal(values[model.arguments.index(each)], each.value) for each in arm)
            return pooled(values) + share * inside * (alone([values[place] for place in kept]) - pooled(values))

        return predict

    def _passed(self, node: Regression) -> Any:
        """The user's model for a regression. A formula or a classifier predicts only data, and none takes a tilt."""
        if isinstance(node.body, Match) and all(symbol.variable in self.treatments for symbol in node.summed):
            return self.options.treatment_model
        model = self.options.outcome_model
        if model is None or node.tilt:
            return None
        innermost_only = isinstance(model, tuple) or scikit.is_classifier(model)
        return None if innermost_only and not node.innermost else model

    def predictor(self, task: Task, model: Any = None, undersmoothed: bool = False) -> Predictor:
        key = self.learner.key(task), id(model), undersmoothed and not is_event(task.read)
        if key not in self._predictors:
            folds = self.split.builtin if model is None else self.split.passed
            if self.options.method == WEIGHTING:  # a propensity balances best in the rows that it was fitted to
                folds = 0 * folds
            self._predictors[key] = self.learner.cross_fitted(task, folds, model, undersmoothed)

        def predict(values: Values) -> Array:
            if (place := (key, identity(values))) not in self._predictions:
                self._predictions[place] = self._predictors[key](values)
            return self._predictions[place]

        return own_predictor(task, predict, not self.rows.gappy.isdisjoint(task.names))

    def own_task(self, target: Array | Mask, names: Sequence[str], weights: Array | Mask, treatments: int = 0) -> Task:
        """A regression on the rows' own values."""
        weights = self.rows.weights * weights * self.rows.matching({}, names)
        columns = [self.rows.columns[name] for name in names]
        return Task(tuple(names), treatments, columns, np.where(weights > 0, target, 0.0), weights)

    def _density_ratio(self, node: DensityRatio, points: Points) -> Array:
        """The odds that a pair was put together at random, from a classifier that tells those from the real ones."""
        rows, within = self.rows, {each.variable: each.value for each in node.within}
        left, right = ([each.variable for each in side] for side in (node.left, node.right))
        if (key := (*left, None, *right, node.within)) not in self._predictors:
            others = self.drawn(right, DensityRatio, within)
            columns = [np.tile(rows.columns[name], 2) for name in left]
            columns += [np.concatenate([rows.columns[name], others[name]]) for name in right]
            weights = np.tile(rows.weights * rows.matching(within, left + right), 2)
            target = np.repeat([0.0, 1.0], len(rows.weights)) * (weights > 0)
            smooth = self.learner.smooth(task := Task((*left, *right), len(left), columns, target, weights))
            predict = smooth.cross_fitted(np.tile(self.split.builtin, 2), False, len(rows.weights))
            self._predictors[key] = own_predictor(task, predict, bool(rows.gappy))
        least = 1 / (1 + np.sqrt(rows.total))
        chance = self._predictors[key](at(node.left + node.right, points)).clip(least, 1 - least)
        return np.asarray(chance / (1 - chance))
