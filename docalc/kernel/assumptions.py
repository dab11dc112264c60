"""What a problem takes for granted beyond its graph. Only the user adds to it."""

from functools import lru_cache
from typing import NamedTuple

from docalc.kernel.labels import meaning
from docalc.kernel.terms import Event


class Monotonicity(NamedTuple):
    """For every unit, one potential outcome is at least another: X_{Z=1} >= X_{Z=0}. Both have the value None."""

    greater: Event
    lesser: Event
    order: tuple[str, ...] = ()  # the variable's states from the least up; with none, they are numbers

    @property
    def variable(self) -> str:
        return self.greater.variable

    def rank(self, state: object) -> float | None:
        """The place of a label in the order. Anything else has none."""
        if not isinstance(state, str):
            return None
        if self.order:
            return _places(self.order).get(meaning(state))
        return number if isinstance(number := meaning(state), float) else None

    def less(self, one: object, other: object) -> bool:
        """Whether both are labels, and the first comes before the second."""
        low, high = self.rank(one), self.rank(other)
        return low is not None and high is not None and low < high


@lru_cache
def _places(order: tuple[str, ...]) -> dict[str | float, int]:
    return {meaning(label): place for place, label in enumerate(order)}


class Assumptions(NamedTuple):
    linear: bool = False  # every mechanism is linear with additive noise, and a latent node is one number
    monotone: tuple[Monotonicity, ...] = ()

    def __bool__(self) -> bool:
        return self.linear or bool(self.monotone)
