"""A scikit-learn estimator as a model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from math import prod
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, listing, optional
from docalc.estimation.fitted import frames
from docalc.estimation.fitted.basis import Values
from docalc.estimation.fitted.rows import Index, Rows
from docalc.estimation.fitted.smooth import Predictor, is_event
from docalc.numeric.table import Array

REPEATED_ROWS = 10_000_000
_FEWEST_IN_ARM = 100  # rows, for trees of its own
_FINE = 1e-4  # a spread under this share of a column's size, or of 1, is too fine for trees
_TREES = "sklearn.ensemble.", "sklearn.tree.", "xgboost.", "lightgbm.", "catboost."

Table = Callable[[Values], Any]  # makes the frame or the matrix that a model is given


def is_classifier(model: Any) -> bool:
    # The class is asked, since a stack shows its methods of prediction only once it is fitted.
    if not all(hasattr(type(model), method) for method in ("fit", "predict", "get_params")):
        raise DocalcError(
            f'A model is a scikit-learn estimator, such as Ridge(), or a formula, such as "Y ~ X + Z", not {model!r}.'
        )
    return bool(optional("sklearn.base", "sklearn").is_classifier(model))


def cross_fitted(
    model: Any,
    rows: Rows,
    names: Sequence[str],
    treatments: int,
    columns: Values,
    target: Array,
    weights: Array,
    folds: Index,
    seed: int,
) -> Predictor:
    """Copies of the user's estimator, each without one fold. With a single fold, there is one copy for all rows.

    The first few columns are `treatments`.
    """
    kind, classifies = type(model).__name__, is_classifier(model)
    if classifies and not is_event(target[weights > 0]):
        raise DocalcError(f"{kind} is a classifier, and this estimate needs the mean of a number. Pass a regressor.")
    if classifies and not hasattr(type(model), "predict_proba"):
        raise DocalcError(f"{kind} gives no probabilities. Pass a classifier that has predict_proba.")
    model = optional("sklearn.base", "sklearn").clone(model)
    unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    picked = _narrowed(model, set(rows.columns).difference(names))
    keyword, sets = _weight_keyword(model), list(rows.training_sets(folds, weights))
    shape = [len(rows.states.get(name, ())) for name in names[:treatments]]
    shape = shape if _fits_each_arm(model, shape, columns, weights, sets) else []
    arms = _arms(shape, columns, len(target))
    parts = [
        (held, arm, _drawn(model, keyword, training[arms[training] == arm], weights, seed))
        for held, training in sets
        for arm in range(prod(shape))
    ]
    named = {each for each in picked if isinstance(each, str)}
    by_position = not all(isinstance(each, str) for each in picked)
    bare = _is_bare_trees(model)
    units = [
        _Unit.of(c) if bare and n not in rows.states and n not in named else _Unit()
        for n, c in zip(names, columns, strict=True)
    ]
    unit = _Unit.of(target[weights > 0]) if bare and not classifies else _Unit()

    def measured(values: Values) -> Values:
        return [own.measured(value) for own, value in zip(units, values, strict=True)]

    errors: dict[str, Exception] = {}
    # Nothing says whether an estimator reads text or needs an array, so it gets the first table that it accepts.
    for table in _tables(rows, names, named, by_position, _reads_no_names(model)):
        try:
            features = table(measured(columns))
            copies = [
                (held, arm, _fitted(model, features, unit.measured(target), *drawn)) for held, arm, drawn in parts
            ]
            if not by_position and not isinstance(copies[0][2], float):
                _require_every_column(copies[0][2])
            own = _predicted(copies, arms, features, classifies, np.empty(len(target)))
            break
        except Exception as error:  # the user's code may raise anything
            errors.setdefault(_reason(error), error)
    else:
        raise DocalcError(
            f"{kind} could not be fitted to {listing(filter(None, names))}: {'; '.join(list(errors)[:3])}."
        ) from next(iter(errors.values()))

    def predict(values: Values) -> Array:
        """A row that is at its own values has its prediction already."""
        moved = np.zeros(len(own), bool)
        for value, column in zip(values, columns, strict=True):
            if value is not column:
                moved |= value != column
        wanted = np.where(moved, _arms(shape, values, len(own)), -1)
        found = _predicted(copies, wanted, table(measured(values)), classifies, own.copy()) if moved.any() else own
        return unit.origin + unit.size * found

    return predict


class _Unit(NamedTuple):
    """Trees cannot split numbers that differ only past single precision, or by a tiny amount. Those get new units."""

    origin: float = 0.0
    size: float = 1.0

    @classmethod
    def of(cls, values: Array | float) -> "_Unit":
        seen = np.extract(~np.isnan(values), values)
        if not len(seen) or not 0 < (spread := float(seen.std())) < _FINE * max(abs(seen.mean()), 1):
            return cls()
        return cls(float(seen.min()) - spread, spread)  # some losses need positive numbers

    def measured(self, values: Any) -> Any:
        return values if self == _Unit() else (values - self.origin) / self.size


def _is_bare_trees(model: Any) -> bool:
    """Whether it is a forest or the like, with no transformer that could expect the data's own numbers or labels."""
    parts = _parts(model)
    trees = any(type(part).__module__.startswith(_TREES) for part in parts)
    return trees and not any(hasattr(part, "transform") for part in parts)


def _fits_each_arm(
    model: Any, shape: Sequence[int], columns: Values, weights: Array, sets: Sequence[tuple[Index, Index]]
) -> bool:
    """Trees split on a treatment too seldom, which shrinks its effect. So each arm gets its own, if all have the rows.

    They stay whole under constraints, and behind a transformer, which may not know the other arms' categories.
    """
    constrained = any(
        key.endswith(("_cst", "_constraints")) and value is not None for key, value in model.get_params().items()
    )
    if constrained or not _is_bare_trees(model) or not 1 < prod(shape) <= weights.sum() / _FEWEST_IN_ARM:
        return False
    arms = _arms(shape, columns, len(weights))
    everywhere = all(np.bincount(arms[training], minlength=prod(shape)).all() for _, training in sets)
    return everywhere and bool(np.bincount(arms, weights).min() >= _FEWEST_IN_ARM)


def _arms(shape: Sequence[int], values: Values, size: int) -> Index:
    """Each row's combination of the states of the first columns. A blank is 0."""
    found = np.zeros(size, np.intp)
    for states, each in zip(shape, values, strict=False):
        found = found * states + np.asarray(np.nan_to_num(each), np.intp)
    return found


def _reason(error: Exception) -> str:
    """One line. A search over parameters quotes the tracebacks of its fits, which end in the reason."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    causes = [line for line in lines if line.partition(": ")[0].endswith("Error")]
    return f"no column {lines[0]}" if isinstance(error, KeyError) else (causes[-1] if causes else lines[0]).rstrip(".")


def _parts(model: Any) -> list[Any]:
    """The estimator and all those inside it."""
    inner = model.get_params().values()
    return [model, *(each for each in inner if hasattr(each, "get_params") and not isinstance(each, type))]


def _reads_no_names(model: Any) -> bool:
    """Whether a matrix gives the fit that a frame would. Checking a frame takes longer than a linear fit does."""
    scalers = "MaxAbsScaler", "MinMaxScaler", "Pipeline", "RobustScaler", "StandardScaler"
    return all(
        kind.__module__.startswith("sklearn.linear_model.")
        or (kind.__module__.startswith("sklearn.") and kind.__name__ in scalers)
        for kind in map(type, _parts(model))
    )


def _narrowed(model: Any, absent: set[str]) -> list[Any]:
    """Make the model pass over the columns that only other regressions have. It returns the columns that it picks."""
    picked: list[Any] = []

    def narrow(selection: Any) -> Any:
        if callable(selection) or selection is None:
            return selection
        listed = list(selection) if np.iterable(selection) and not isinstance(selection, str) else [selection]
        picked.extend(kept := [each for each in listed if not (isinstance(each, str) and each in absent)])
        return selection if len(kept) == len(listed) else kept

    for part in _parts(model):
        options = part.get_params(deep=False)
        if "transformers" in options:
            part.set_params(transformers=[(name, step, narrow(own)) for name, step, own in options["transformers"]])
        if not isinstance(listed := options.get("categorical_features"), str | None):
            part.set_params(categorical_features=kept if len(kept := narrow(listed)) else None)
        if isinstance(signs := options.get("monotonic_cst"), dict):
            part.set_params(monotonic_cst={name: signs[name] for name in narrow(list(signs))})
    return picked


def _tables(rows: Rows, names: Sequence[str], named: set[str], by_position: bool, plain: bool) -> Iterator[Table]:
    """Any model would take numbered categories for amounts, so at first only those that it picks are kept whole."""
    if named or (not plain and find_spec("pandas")):
        discrete = {name for name in names if name in rows.states}
        text = {name for name in discrete if frames.spelled(rows.states[name]) is None}
        declared = discrete.intersection(rows.categorical)
        layouts = [(text | named & discrete, text | declared), (discrete, declared), (named & discrete, declared)]
        layouts = layouts[-1:] if by_position else layouts  # positions count the indicators
        for whole, categories in dict.fromkeys((frozenset(a), frozenset(a & b)) for a, b in layouts):
            yield partial(frames.frame, rows, names, whole=whole, categories=categories)
    if not named:
        yield partial(frames.matrix, rows, names)


def _drawn(
    model: Any, keyword: str | None, training: Index, weights: Array, seed: int
) -> tuple[Index, dict[str, Array]]:
    """The rows that a copy is fitted to, and the keyword for their weights, unless they are repeated."""
    # Sorted rows would mislead a model that validates on slices of them.
    chosen = np.random.default_rng(seed).permutation(training)
    counts, kind = weights[chosen], type(model).__name__
    if (counts == 1).all():
        return chosen, {}
    # The steps before a pipeline's last one see no weights, but they do see repeated rows.
    few = counts.mean() < 2 or (len(_parts(model)) > 1 and counts.sum() <= REPEATED_ROWS)
    if np.allclose(counts, counts.round(), rtol=0) and (few or not keyword):
        limits.require(counts.sum(), REPEATED_ROWS, f"rows for {kind}", "Pass a model that takes sample_weight.")
        return chosen.repeat(counts.round().astype(np.intp)), {}
    if not keyword:
        raise DocalcError(f"The weights are fractional, and {kind} takes no sample_weight. Pass a model that does.")
    return chosen, {keyword: counts}


def _weight_keyword(model: Any) -> str | None:
    """The keyword by which `fit` takes weights. scikit-learn's wrappers hand theirs on to what they wrap."""
    if optional("sklearn.utils.validation", "sklearn").has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if isinstance(model, optional("sklearn.pipeline", "sklearn").Pipeline):
        name, last = model.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    if not type(model).__module__.startswith("sklearn."):
        return None
    options = model.get_params(deep=False)
    inner = options.get("estimator", options.get("regressor"))
    return "sample_weight" if "estimators" in options else None if inner is None else _weight_keyword(inner)


def _fitted(model: Any, features: Any, target: Array, chosen: Index, weighting: dict[str, Array]) -> Any:
    if not np.ptp(target[chosen]):
        return float(target[chosen[0]])
    sklearn = optional("sklearn", "sklearn")
    copy = sklearn.clone(model)
    with sklearn.config_context(enable_metadata_routing=False):  # which has other keywords for weights
        copy.fit(features.take(chosen, axis=0), target[chosen], **weighting)
    return copy


def _require_every_column(fitted: Any) -> None:
    """A selector that misses a column would leave a confounder out, and say nothing."""
    for part in _parts(getattr(fitted, "best_estimator_", getattr(fitted, "regressor_", fitted))):
        for name, step, left in getattr(part, "transformers_", ()) if hasattr(part, "feature_names_in_") else ():
            if (name, step) == ("remainder", "drop") and len(left):
                left = [each if isinstance(each, str) else part.feature_names_in_[each] for each in left]
                raise DocalcError(
                    f'its ColumnTransformer leaves out {listing(left)}, so add remainder="passthrough", or a "drop" '
                    "step for a column that is meant to go"
                )


def _predicted(
    copies: Sequence[tuple[Index, int, Any]], arms: Index, points: Any, classifies: bool, means: Array
) -> Array:
    """The `means`, in which each copy has filled in the rows of its fold that are in its arm."""
    for fold, arm, fitted in copies:
        held = fold[arms[fold] == arm]
        if isinstance(fitted, float):
            means[held] = fitted
        elif len(held):
            chosen = points.take(held, axis=0)
            means[held] = np.ravel(fitted.predict_proba(chosen)[:, 1] if classifies else fitted.predict(chosen))
    return means
