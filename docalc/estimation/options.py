"""How an estimate is to be made."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from docalc import limits
from docalc.errors import DocalcError, match_name
from docalc.numeric.scalars import require_whole

DOUBLY_ROBUST, STANDARDISATION, WEIGHTING = METHODS = "doubly robust", "standardisation", "weighting"
TRIM, EXTRAPOLATE = REMEDIES = "trim", "extrapolate"
BOOTSTRAP_DRAWS, MOST_FOLDS, MOST_REPEATS, FORMULA_CHARACTERS = 1_000_000, 50, 100, 10_000
_USUAL_DRAWS, _FEWEST_DRAWS = 2000, 100


@dataclass
class Options:
    """The estimator's own options, as `estimate` describes them."""

    level: float = 0.95
    bootstrap: int = 0
    seed: int = 0
    method: str | None = None
    outcome_model: Any = None
    treatment_model: Any = None
    overlap: str | None = None
    folds: int | None = None
    repeats: int | None = None
    spare_formulas: bool = False  # whether some may serve no regression, as in the early periods of a survival curve

    def __post_init__(self) -> None:
        draws: object = _USUAL_DRAWS if self.bootstrap is True else self.bootstrap
        if not isinstance(self.level, Real) or not 0 < float(self.level) < 1 - 1e-12:
            raise DocalcError(f"The level lies between 0 and 1, as in 0.95; {self.level!r} does not.")
        if not isinstance(draws, Integral) or (draws and int(draws) < _FEWEST_DRAWS):
            raise DocalcError(f"bootstrap is a number of draws, at least {_FEWEST_DRAWS}, not {draws!r}.")
        limits.require(int(draws), BOOTSTRAP_DRAWS, "bootstrap draws")
        require_whole(seed=self.seed)
        self.bootstrap, self.seed = int(draws), int(self.seed)
        self.folds = _count("folds", self.folds, 2, MOST_FOLDS)
        self.repeats = _count("repeats", self.repeats, 1, MOST_REPEATS)
        self.outcome_model, self.treatment_model = _model(self.outcome_model), _model(self.treatment_model)
        if self.method is not None:
            spelled = str(self.method).lower().replace("-", " ").replace("_", " ").replace("ization", "isation")
            self.method = match_name(spelled, METHODS, "method", "docalc")
        if self.overlap is not None:
            self.overlap = match_name(str(self.overlap), REMEDIES, "remedy for a lack of overlap", "docalc")
        if self.overlap == EXTRAPOLATE and self.method == WEIGHTING:
            raise DocalcError(f'Weighting has no outcome model to extrapolate with. Use overlap="{TRIM}".')

    @property
    def asks_for_models(self) -> bool:
        return self.passes_models or any([self.method, self.overlap, self.folds, self.repeats])

    @property
    def passes_models(self) -> bool:
        return self.outcome_model is not None or self.treatment_model is not None

    @property
    def resamples(self) -> bool:
        """Whether the estimate rests on the user's model alone, so that its interval takes the bootstrap."""
        return self.passes_models and self.method in (STANDARDISATION, WEIGHTING)


def _count(name: str, value: object, least: int, most: int) -> int | None:
    if value is None:
        return None
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DocalcError(f"{name} is a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def _model(given: Any) -> Any:
    """An estimator as it is, and one or several formulas as a tuple."""
    if not isinstance(given, str | list | tuple):
        return given
    formulas = (given,) if isinstance(given, str) else tuple(given)
    for each in formulas:
        if not isinstance(each, str) or "~" not in each:
            raise DocalcError(f'A model is one estimator, or else formulas such as "Y ~ X + Z", not {each!r}.')
        limits.require(len(each), FORMULA_CHARACTERS, "characters in a model's formula")
    return formulas or None
