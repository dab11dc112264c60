"""What a simulation may have missed: a branch of the equations that is too rare for its draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from docalc.numeric.table import Array
from docalc.structural.circuit import Node, node, parts, states
from docalc.structural.units import Units

_RARE = 0.01  # the share of the draws under which a branch may hold something that they all missed


def at_stake(units: Units, weights: Array, outcomes: Sequence[Node], seen: set[Node], rng: Generator) -> list[float]:
    """How much each outcome changes in a unit that takes the branches which few of these units, or none, have taken."""
    other, weights = Units(units.size, rng), weights / weights.sum()
    for part in parts(outcomes):
        if not part.args or part in seen:
            other[part] = units[part]
            continue
        if part.site:
            other[node("Uniform", site=part.site)] = units[node("Uniform", site=part.site)]
        if (rare := _rare_branch(units, other, part, weights, rng)) is not None:
            other[part] = np.where(rng.random(units.size) < 0.5, rare, other[part])
    changes = [abs(other.numbers(outcome) - units.numbers(outcome)) for outcome in outcomes]
    return [2 * float(np.nansum(weights * change)) for change in changes]


def _rare_branch(units: Units, other: Units, part: Node, weights: Array, rng: Generator) -> Any:
    """The node's values among the `other` units on a branch that is rare among the first. None if it has none."""
    if own := states(part):
        shares = np.bincount(np.broadcast_to(units[part], units.size), weights, len(own))
        rare = [place for place, state in enumerate(own) if state is not None and shares[place] < _RARE / len(own)]
        return rng.choice(rare, units.size) if rare else None
    first, last, value = units.numbers(part.args[0]), units.numbers(part.args[-1]), other[part]
    match part.operation:
        case "min" | "max":
            side, beyond = first < last, other.numbers(part.args[0]) + other.numbers(part.args[1]) - value
        case "abs" | "tanh":
            side, beyond = first < 0, -value
        case "sigmoid":
            side, beyond = first < 0, 1 - value
        case "floor":
            side, beyond = units[part] == np.median(units[part]), value + 1
        case _:
            return None
    share = np.sum(weights * side)
    return beyond if min(share, 1 - share) < _RARE and (part.operation != "floor" or share > 0.5) else None
