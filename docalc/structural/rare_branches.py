"""What a simulation may have missed: a branch of the equations that is too rare for its draws."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from docalc.numeric.table import Array
from docalc.structural.circuit import Node, node, parts, states
from docalc.structural.units import Units

_RARE = 0.01  # the share of the draws under which a branch may hold something that they all missed


class Diverted(Units):
    """Units that take, each with some `chance`, the branches which few of the `usual` units have taken, or none."""

    def __init__(self, usual: Units, weights: Array, nodes: Iterable[Node], rng: Generator) -> None:
        super().__init__(usual.size, rng)
        shares = weights / weights.sum()
        self.rare = {part: found for part in nodes if (found := _rare(usual, shares, part))}
        self.chance = 0.5

    def _new(self, part: Node) -> Any:
        values = super()._new(part)
        if part not in self.rare:
            return values
        match part.operation:
            case _ if states(part):
                other = self._rng.choice(self.rare[part], self.size)
            case "min" | "max":
                other = self.numbers(part.args[0]) + self.numbers(part.args[1]) - values
            case "sigmoid":
                other = 1 - values
            case "floor":
                other = values + 1
            case _:
                other = -values
        return np.where(self._rng.random(self.size) < self.chance, other, values)


def _rare(units: Units, weights: Array, part: Node) -> list[int]:
    """The places of a finite node's rare states, or of the rare one among the two sides of a bend."""
    if own := states(part):
        shares = np.bincount(np.broadcast_to(units[part], units.size), weights, len(own))
        return [place for place, state in enumerate(own) if state is not None and shares[place] < _RARE / len(own)]
    match part.operation:
        case "min" | "max":
            side = units.numbers(part.args[0]) < units.numbers(part.args[1])
        case "abs" | "tanh" | "sigmoid":
            side = units.numbers(part.args[0]) < 0
        case "floor":
            side = units[part] == np.median(units[part])
        case _:
            return []
    return [place for place, taken in enumerate([~side, side]) if np.sum(weights * taken) < _RARE]


def at_stake(
    units: Units, weights: Array, outcomes: Sequence[Node], seen: Container[Node], rng: Generator
) -> list[float]:
    """How much each outcome changes in a unit that takes the rare branches. What is `seen` stays as it is."""
    every = parts(outcomes)
    other = Diverted(units, weights, every, rng)
    for part in every:
        if not (part.args or part.constant) or part in seen:
            other[part] = units[part]
        elif part.site:
            other[node("Uniform", site=part.site)] = units[node("Uniform", site=part.site)]
    changes = [abs(other.numbers(outcome) - units.numbers(outcome)) for outcome in outcomes]
    return [float(np.nansum(weights * change) / weights.sum() / other.chance) for change in changes]
