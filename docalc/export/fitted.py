"""What a fitted model of scikit-learn or statsmodels, or a plain function, says about a term."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from docalc.data.labels import label, match_state
from docalc.errors import DocalcError, listing
from docalc.numeric.evaluate import state_numbers
from docalc.numeric.table import Array


def is_fitted(model: Any) -> bool:
    """Whether this is a library's model, which predicts from the conditions alone, and not a plain function."""
    if not hasattr(model, "predict") and not callable(model):
        raise DocalcError(f"it is neither a fitted model nor a function, but {type(model).__name__}")
    return hasattr(model, "predict")


def predictions(model: Any, conditions: Any, outcome: str | None) -> tuple[Array, Sequence[str] | None]:
    """A mean for each row and None, or else a column of probabilities for each class and the labels of those."""
    if hasattr(model, "params") and hasattr(model, "model"):
        return _by_statsmodels(model, conditions, outcome)
    if hasattr(model, "feature_names_in_"):
        features = _columns(conditions, list(model.feature_names_in_)).to_native()
    elif len(conditions.columns) == 1:
        features = conditions.to_numpy()
    else:
        raise DocalcError("it does not know its columns' names. Fit it to a data frame, or wrap it in a function")
    if hasattr(model, "classes_"):
        return np.asarray(model.predict_proba(features), float), [*map(label, model.classes_)]
    return np.ravel(model.predict(features)).astype(float), None


def _by_statsmodels(fit: Any, conditions: Any, outcome: str | None) -> tuple[Array, Sequence[str] | None]:
    target = fit.model.endog_names
    # With text on its left side, a binomial model predicts the first of these columns: "X[no]" and "X[yes]".
    labels = [each.partition("[")[2][:-1] for each in target] if isinstance(target, list) else None
    stem = target[0].partition("[")[0] if labels else target
    if outcome and stem not in (outcome, f"Q('{outcome}')", f'Q("{outcome}")', "y"):
        raise DocalcError(f"it predicts {stem}, and not {outcome}. If that is meant, wrap it in a function")
    if getattr(fit.model, "formula", None) is None:
        constant = {name: nw.lit(1.0) for name in ("const", "Intercept") if name not in conditions.columns}
        conditions = _columns(conditions.with_columns(**constant), fit.model.exog_names)
    found = np.asarray(fit.predict(conditions.to_pandas()), float)
    if found.ndim > 1:
        raise DocalcError("it predicts several states at once. Wrap it in a function that picks the row's own")
    return (np.column_stack([found, 1 - found]), labels) if labels else (found, None)


def _columns(conditions: Any, names: Sequence[str]) -> Any:
    if others := [name for name in names if name not in conditions.columns]:
        raise DocalcError(f"it was fitted to {listing(others)}, which the term does not condition on")
    return conditions[list(names)]


def mean(found: Array, classes: Sequence[str] | None, outcome: str) -> Array:
    return found if classes is None else found @ state_numbers(outcome, classes)


def by_state(found: Array, classes: Sequence[str] | None, outcome: str, states: Sequence[str]) -> Array:
    """A column of probabilities for each state. A mean is the probability of 1, where the other state is 0."""
    if classes is None:
        if len(states) > 2 or not {state.lower() for state in states} <= {"0", "1", "0.0", "1.0", "false", "true"}:
            raise DocalcError(f"it predicts a mean, and {outcome} is not 0 or 1. Pass a classifier")
        return np.where(state_numbers(outcome, states) == 1, found[:, None], 1 - found[:, None])
    table = np.zeros((len(found), len(states)))
    table[:, [states.index(match_state(each, states, outcome)) for each in classes]] = found
    return table
