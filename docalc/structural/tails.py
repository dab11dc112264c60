"""What a simulation may have missed: a tail of the noise that is too far out for its draws."""

from typing import Any

import numpy as np
from numpy.random import Generator

from docalc.numeric.table import Array
from docalc.structural.circuit import Node
from docalc.structural.noise import NOISES
from docalc.structural.units import Units

_SCALE = 4


def is_unbounded_noise(part: Node) -> bool:
    return part.operation in NOISES and part.operation != "Uniform"


class Widened(Units):
    """Units for importance sampling, in which each unbounded noise has, with some `chance`, a wider distribution."""

    def __init__(self, size: int, rng: Generator, chance: float) -> None:
        super().__init__(size, rng)
        self._chance = chance
        self._log_ratios: dict[Node, Array] = {}

    def log_ratio(self) -> Array:
        """Of each unit's density in the model to its density here."""
        return sum(self._log_ratios.values(), np.zeros(self.size))

    def _new(self, part: Node) -> Any:
        values = super()._new(part)
        if is_unbounded_noise(part):
            values = np.where(self._rng.random(self.size) < self._chance, _SCALE * values, values)
            log_density = NOISES[part.operation].log_density
            wide = np.log(self._chance / _SCALE) + log_density(values / _SCALE) - log_density(values)
            self._log_ratios[part] = -np.logaddexp(np.log1p(-self._chance), wide)
        return values
