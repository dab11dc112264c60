"""What a problem takes for granted beyond its graph. Only the user adds to it."""

from typing import NamedTuple

from docalc.kernel.terms import Event


class Monotonicity(NamedTuple):
    """For every unit, one potential outcome is at least another: X_{Z=1} >= X_{Z=0}. Both have the value None."""

    greater: Event
    lesser: Event


class Assumptions(NamedTuple):
    linear: bool = False  # every mechanism is linear with additive noise, and a latent node is one number
    monotone: tuple[Monotonicity, ...] = ()

    def __bool__(self) -> bool:
        return self.linear or bool(self.monotone)
