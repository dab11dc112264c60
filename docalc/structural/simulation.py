"""Answers and samples from random units, each weighted by how well it explains the evidence."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import count
from operator import or_
from typing import Any

import numpy as np
from numpy.random import Generator

from docalc import progress
from docalc.errors import DocalcError
from docalc.numeric.table import Array, require_cells
from docalc.structural.abduction import Solution, in_turn
from docalc.structural.circuit import Evidence, Node, has_density, operate, parts, states
from docalc.structural.noise import NOISES
from docalc.structural.rare_branches import Diverted, at_stake
from docalc.structural.tails import Widened, is_unbounded_noise
from docalc.structural.units import Units
from docalc.structural.values import (
    needs_numbers,
    symbolic,
)

GROUPS = 50  # of draws, each of which the jackknife leaves out in turn
_FEWEST_EFFECTIVE = 100
_FEWEST_IN_TAIL = 6  # draws that share an outcome's variance; with fewer, it may have none
_BLOCK_CELLS = 10_000_000  # units times nodes that are held at once
_MOST_TRIED = 2_000_000_000  # units times nodes, in search of a sample
_DIVERTED = 2_000  # units that try the rare branches, or the far tails
_LEAST_TRIED = 10_000  # units from which the largest weight is judged


class _Abduction:
    """Draws units that agree with the evidence wherever that can be arranged, with the logarithms of their weights."""

    def __init__(self, outcomes: Sequence[Node], evidence: Evidence) -> None:
        self.parts = parts([*outcomes, *(each for pair in evidence for each in pair)])
        for value in (value for part in self.parts for value in states(part) if symbolic(value)):
            raise needs_numbers(value, "This takes a simulation, which needs numbers")
        self._observations = in_turn(evidence)
        self._left = [(observed, value) for observed, value, ways in self._observations if ways is None]
        self._chosen = {
            observed: states(observed).index(value.value)
            for observed, value in self._left
            if observed.operation == "choice" and value.value in observed.value
        }
        self.weighted = len(self._left) - len(self._chosen) < len(evidence)  # and not only kept or rejected

    @np.errstate(all="ignore")
    def draw(self, size: int, rng: Generator, resample: bool = False) -> tuple[Units, Array]:
        """With `resample` this is a particle filter, whose units are not independent."""
        units = Units(size, rng)
        return units, self._weigh(units, resample)

    def require_usual_cause(self, likelihood: float, draws: int, effective: float, rng: Generator) -> None:
        """Refuse if one draw on a rare branch could explain the evidence better than many of the others together.

        `likelihood` is the logarithm of their mean weight.
        """
        if not self.weighted:
            return
        size = min(draws, _DIVERTED)
        behind = parts(observed for observed, _, _ in self._observations)
        units = Diverted(Units(size, rng), np.ones(size), behind, rng)
        units.chance = 1 / (1 + len(units.rare))
        gain = np.logaddexp.reduce(self._weigh(units, True)) - np.log(size) - likelihood if units.rare else 0
        if gain > np.log(3 * draws / effective**0.5):
            raise DocalcError(
                "The conditions are best explained by an event that is too rare for the draws to hold. Add its state to"
                " the conditions, or raise n."
            )

    def require_light_tails(self, outcome: Node, means: Array, likelihood: float, draws: int, rng: Generator) -> None:
        """Refuse if noise that is too far out for any of the draws moves the mean by more than its standard error.

        `means` are those of all the draws and then of the jackknife.
        """
        if not (noises := sum(map(is_unbounded_noise, self.parts))):
            return
        units = Widened(_DIVERTED, rng, min(2 / noises, 0.5))
        logs, gaps = self._weigh(units, False), abs(units.numbers(outcome) - means[0])
        ratio = units.log_ratio()
        missed = np.nansum(np.exp(logs + ratio - likelihood) * gaps * (ratio < -np.log(draws))) / units.size
        if missed > means[1:].std() * (GROUPS - 1) ** 0.5 + 1e-9 * abs(means[0]):
            raise DocalcError(
                "Much of the outcome's mean comes from noise that is too far out for the draws to hold. Raise n, or ask"
                " for the probability of a range."
            )

    def _weigh(self, units: Units, resample: bool) -> Array:
        logs = np.zeros(units.size)
        for observed, place in self._chosen.items():
            units[observed] = place
        for observed, value, ways in self._observations:
            logs = units.resampled(logs) if resample else logs
            if ways is not None:
                logs += self._solve(units, ways)
            elif observed in self._chosen and states(observed)[self._chosen[observed]] == value.value:
                logs += np.log(units.chances(observed)[self._chosen[observed]])
            else:
                logs += np.log(units.numbers(operate("==", observed, value)) == 1, dtype=float)
        return logs

    def _solve(self, units: Units, ways: Sequence[Solution]) -> Array:
        """Give the noise the value that leads to an observation, and return the log density of that."""
        density, new = np.full(units.size, -np.inf), dict[Node, Any]()
        for condition, noise, value, slope in ways:
            where = units.numbers(condition) == 1
            if noise:
                solved = units.numbers(value)
                own = NOISES[noise.operation].log_density(solved) - np.log(abs(units.numbers(slope)))
                density = np.where(where & np.isfinite(own), own, density)
                new[noise] = np.where(where & np.isfinite(own), solved, new.get(noise, units[noise]))
            elif np.any(where):
                raise _unsolved()
        if len(ways) > 1:  # one way's noise may have gone into another's condition or value
            units.forget(sum(noise.site for noise in new), self._chosen)
        for noise, values in new.items():
            units[noise] = values
        return density

    def too_rare(self, draws: int, effective: float, way_out: str) -> DocalcError:
        if not effective and any(has_density(observed) for observed, _ in self._left):
            return _unsolved()
        return DocalcError(
            f"The conditions are too rare, or impossible: {draws:,} draws are worth {effective:.0f} that meet them."
            f" {way_out}, or give fewer conditions."
        )


def _linked(outcomes: Sequence[Node], evidence: Evidence) -> list[Evidence]:
    """The evidence in groups that share no noise. The first is all that shares some with the outcomes."""
    groups, sites, left = list[Evidence](), reduce(or_, [outcome.sites for outcome in outcomes]), evidence
    while left or not groups:
        group = left[: bool(groups)]
        sites, left = group[0][0].sites if group else sites, left[len(group) :]
        while joined := tuple(pair for pair in left if pair[0].sites & sites):
            group, left = group + joined, tuple(pair for pair in left if not pair[0].sites & sites)
            sites = reduce(or_, [observed.sites for observed, _ in joined], sites)
        groups.append(group)
    return groups


def _unsolved() -> DocalcError:
    return DocalcError(
        "No draw has the value given for a continuous variable, and its equation cannot be solved for a noise term of"
        " its own, such as an added one. Give a range instead, as in Y>1.9, Y<2.1."
    )


@np.errstate(all="ignore")
def simulated_means(
    outcomes: Sequence[Node], evidence: Evidence, n: int, seed: int, asked: int
) -> tuple[list[Any], float]:
    """Each outcome's mean in all the draws, then without each group, or None if undefined; and the effective draws.

    The first outcomes are `asked` for, and must have a standard error.
    """
    size, (linked, *others) = -(-n // GROUPS), _linked(outcomes, evidence)
    for other in map(partial(_Abduction, ()), others):  # which would only thin out the draws, but must be possible
        if not any(other.draw(size, np.random.default_rng([seed, k]), True)[1].max() > -np.inf for k in range(GROUPS)):
            raise other.too_rare(size * GROUPS, 0, "Raise n")
    abduction = _Abduction(outcomes, linked)
    require_cells([size, len(abduction.parts)], "the draws that a simulation holds at once", "Lower n.")
    scales, weights, sums = np.zeros(GROUPS), np.zeros((GROUPS, 2)), np.zeros((GROUPS, len(outcomes), 3))
    for group in progress.track(range(GROUPS), "Simulating", unit="group"):
        units, logs = abduction.draw(size, np.random.default_rng([seed, group]), True)
        scales[group], live = logs.max(), logs > -np.inf
        weight = np.exp(logs[live] - scales[group])
        if scales[group] >= scales[: group + 1].max():
            heaviest = units, np.exp(logs - scales[group])
        shared = np.bincount(units.origins[live], weight)  # the copies of one unit count as one draw
        weights[group] = weight.sum(), shared @ shared
        for place, outcome in enumerate(outcomes if live.any() else ()):
            values = np.broadcast_to(units.numbers(outcome), size)[live]
            squares = (weight * (values - weight @ values / weight.sum())) ** 2
            sums[group, place] = weight @ values, squares.sum(), squares @ squares
    scale = np.nan_to_num(np.exp(scales - scales.max()))
    total = weights[:, 0] * scale
    effective = float(np.nan_to_num(total.sum() ** 2 / (weights[:, 1] @ scale**2)))
    if effective < _FEWEST_EFFECTIVE:
        raise abduction.too_rare(size * GROUPS, effective, "Raise n")
    found: list[Any] = []
    rng = np.random.default_rng([seed, GROUPS])
    likelihood = scales.max() + np.log(total.sum() / size / GROUPS)
    abduction.require_usual_cause(likelihood, size * GROUPS, effective, rng)
    stakes = at_stake(*heaviest, outcomes[:asked], {observed for observed, _ in linked}, rng)
    for outcome, (first, second, fourth) in zip(outcomes, sums.transpose(1, 2, 0), strict=True):
        first = first * scale
        means = np.append(first.sum(), first.sum() - first) / np.append(total.sum(), total.sum() - total)
        varies = np.ptp(means) > 1e-9 * abs(means[0]) and has_density(outcome) and len(found) < asked
        if varies and not (second @ scale**2) ** 2 > _FEWEST_IN_TAIL * (fourth @ scale**4):
            raise DocalcError(
                "A few draws carry nearly all of the outcome's variance, so its mean may not exist, and has no"
                " standard error to trust. Raise n, or ask for the probability of a range."
            )
        if len(found) < asked:
            # What the draws missed may be as likely as one draw. The jackknife carries that through the whole query.
            signs = rng.permutation(GROUPS) % 2 * 2 - 1
            means[1:] += signs * stakes[len(found)] / effective / (GROUPS - 1) ** 0.5
            if has_density(outcome):
                abduction.require_light_tails(outcome, means, likelihood, size * GROUPS, rng)
        found.append(means if np.isfinite(means).all() else None)
    return found, effective


@np.errstate(all="ignore")
def sampled(columns: Sequence[Node], evidence: Evidence, n: int, rng: Generator) -> list[Any]:
    """Independent draws given the evidence, by rejection. The largest weight that was seen stands in for its bound.

    That is trusted only once many draws have been accepted under it, however few are asked for.
    """
    abduction = _Abduction(columns, evidence)
    wanted = max(n, _FEWEST_EFFECTIVE * abduction.weighted)
    size = max(min(max(n, _LEAST_TRIED * bool(evidence)), _BLOCK_CELLS // len(abduction.parts or [0])), 1)
    blocks: list[list[Any]] = []
    top, kept = -np.inf, 0
    for tried in count(size, size):
        units, logs = abduction.draw(size, rng)
        if logs.max() > top:
            top = logs.max()
            blocks = [[column[block[0] >= top] for column in block] for block in blocks]
            kept = sum(len(block[0]) for block in blocks)
        keys = logs + rng.standard_exponential(size)
        keep = (keys >= top) & (logs > -np.inf)
        blocks.append([keys[keep], *[np.broadcast_to(units[column], size)[keep] for column in columns]])
        kept += int(keep.sum())
        if kept >= wanted and (tried >= _LEAST_TRIED or not evidence):
            abduction.require_usual_cause(top + np.log(max(kept, 1) / tried), tried, max(kept, 1), rng)
            break
        # The rate so far, with a margin, tells whether the limit is within reach.
        if (
            evidence
            and tried >= 20 * _LEAST_TRIED
            and tried * len(abduction.parts) * wanted / (kept + 3) > _MOST_TRIED * (kept > 0)
        ):
            raise abduction.too_rare(tried, kept, "Ask for fewer rows" if n == wanted else "Ask for a mean")
    return [np.concatenate(pieces)[:n] for pieces in zip(*blocks, strict=True)][1:]
