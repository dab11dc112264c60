"""The models of one estimate: each of a target's mean given some columns, and each fitted once."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from docalc.estimation.fitted import scikit
from docalc.estimation.fitted.basis import Basis, Coding, Values
from docalc.estimation.fitted.formulas import Formula, Formulas
from docalc.estimation.fitted.lack_of_fit import missed
from docalc.estimation.fitted.rows import Index, Rows, digest
from docalc.estimation.fitted.smooth import Grams, Predictor, Smooth
from docalc.estimation.options import Options
from docalc.numeric.table import Array

_FEWEST_FEATURES = 250  # more come only with the rows to fit them


@dataclass(frozen=True, eq=False)
class Task:
    """A regression of the target on the columns, of which the first few are treatments."""

    names: tuple[str, ...]
    treatments: int
    columns: Sequence[Array]
    target: Array  # 0 where the weight is
    weights: Array
    flipped: bool = False  # whether the model is that of the event's complement, so that the two share it

    @cached_property
    def read(self) -> Array:
        """The target where it has weight."""
        return self.target[self.weights > 0]

    @cached_property
    def modelled(self) -> Array:
        return (1 - self.target) * (self.weights > 0) if self.flipped else self.target


class Learner:
    """Fits models to the rows. The built-in ones are kept, since other folds need only a cheap update of them."""

    def __init__(self, rows: Rows, options: Options, done: Callable[[int], object], baseline: Collection[str]) -> None:
        self.rows, self._seed, self._done = rows, options.seed, done
        self.formulas = Formulas(rows, baseline, options.spare_formulas)
        self._coding = cache(partial(Coding, rows))
        self._bases: dict[Hashable, tuple[Basis, Grams]] = {}
        self._smooths: dict[Hashable, Smooth] = {}

    def key(self, task: Task) -> tuple[Hashable, bytes]:
        """What equal tasks share: first all but the target, then that."""
        pairs = zip(task.names, task.columns, strict=True)
        columns = tuple(name if column is self.rows.columns[name] else (name, digest(column)) for name, column in pairs)
        return (columns, task.treatments, digest(task.weights)), digest(task.modelled)

    def smooth(self, task: Task) -> Smooth:
        if (key := self.key(task)) not in self._smooths:
            if key[0] not in self._bases:
                codings = list(map(self._coding, task.names))
                self._bases[key[0]] = Basis(codings, task.treatments, max(_FEWEST_FEATURES, task.weights.sum() / 2)), {}
            basis, grams = self._bases[key[0]]
            found = Smooth(basis, task.columns, task.modelled, task.weights, grams)
            if further := missed(found, task.columns, task.weights, not self.rows.sampled.any()):
                found = Smooth(basis.extended(further), task.columns, task.modelled, task.weights, {})
            self._smooths[key] = found
            self._done(1)
        return self._smooths[key]

    def cross_fitted(self, task: Task, folds: Index, model: Any, undersmoothed: bool) -> Predictor:
        """The model of `task.modelled`. The model None is the built-in one."""
        if model is None:
            return self.smooth(task).cross_fitted(folds, undersmoothed)
        self._done(1)
        data = task.columns, task.modelled, task.weights, folds
        if isinstance(model, Formula):
            return model.cross_fitted(task.names, *data)
        return scikit.cross_fitted(model, self.rows, task.names, task.treatments, *data, self._seed)


def own_predictor(task: Task, predict: Predictor, gappy: bool) -> Predictor:
    """The predictions of the task's own target, with a blank wherever a column has one."""

    def predictor(values: Values) -> Array:
        found = 1 - predict(values) if task.flipped else predict(values)
        return found + sum(0 * each for each in values) if gappy else found

    return predictor
