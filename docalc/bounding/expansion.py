"""From counterfactual events to the polynomial that is their probability.

This is the counterfactual factorisation of Correa, Lee and Bareinboim (2021): a factor that is identified becomes a
number, and any other stays a conjunction of responses.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from math import isnan
from typing import NamedTuple

from docalc.bounding.observations import Observations
from docalc.bounding.responses import Conjunction, Polynomial, Response, TooLarge, collected
from docalc.bounding.slopes import TracedTable
from docalc.kernel.bits import Nodes, members
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import Event
from docalc.kernel.worlds import Copy, Setting, Worlds
from docalc.numeric.table import Array

# The most partial assignments that are followed for one probability.
ASSIGNMENTS = 200_000


class EmptyCell(Exception):
    """An identified factor is needed where the data have no row. The argument is the factor's nodes."""


class _Factor(NamedTuple):
    nodes: Nodes
    axes: dict[int, Setting]  # what each of the nodes and of their parents is
    table: Array | TracedTable


def expand(data: Observations, facts: Sequence[Event], mean: Event | None, unknown: Nodes) -> Polynomial:
    """The probability of the facts, or the expectation of `mean` over them. The `unknown` nodes give no numbers."""
    worlds = Worlds(data.admg, facts, [mean] if mean else [])
    if worlds.contradictory:
        return {}
    outcome = worlds.setting(mean) if mean else None
    factors = _identified_factors(data, worlds, unknown)
    identified = sum(factor.nodes for factor in factors)
    for district in {data.admg.district(1 << node) for node in worlds.copies if not identified >> node & 1}:
        data.require_listable(district)
    order = _depth_first([copy for copies in worlds.copies.values() for copy in copies])
    place = {copy: index for index, copy in enumerate(order)}
    due, last_use = defaultdict(list), dict(place)
    for copy in order:
        last_use |= {parent: place[copy] for parent in copy.parents if isinstance(parent, Copy)}
    for factor in factors:
        index = max(place[worlds.copies[node][0]] for node in members(factor.nodes))
        due[index].append(factor)
        last_use |= {each: max(index, last_use[each]) for each in factor.axes.values() if isinstance(each, Copy)}

    live: list[Copy] = []  # the copies that have a state by now, and that a later copy or factor still reads

    def reader(axes: Sequence[tuple[int, Setting]]) -> list[tuple[int, int]]:
        """For each setting, its place among the live copies, or else -1 and its state."""
        return [(live.index(s), 0) if isinstance(s, Copy) else (-1, data.state(node, s)) for node, s in axes]

    numbers: list[float] = data.samples.numbers(mean.variable).tolist() if mean else []
    scale = numbers[data.state(data.admg.number[mean.variable], outcome)] if mean and isinstance(outcome, str) else 1
    # For each setting of the live copies, the weights of the conjunctions so far, by their numbers.
    weights: dict[tuple[int, ...], dict[int, float]] = {(): {0: scale}} if scale else {}
    conjunctions, spent = _Conjunctions(), 0
    for index, copy in enumerate(order):
        node = copy.node
        states = [data.state(node, worlds.values[copy])] if copy in worlds.values else range(data.sizes[node])
        if (spent := spent + sum(map(len, weights.values())) * len(states)) > ASSIGNMENTS:
            raise TooLarge("combinations of states in the query's worlds")
        live.append(copy)
        parents = reader(list(zip(members(data.admg.parents[node]), copy.parents, strict=True)))
        tables = [(factor, reader(sorted(factor.axes.items()))) for factor in due[index]]
        kept = [at for at, each in enumerate(live) if last_use[each] > index]
        following: dict[tuple[int, ...], dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for (values, held), state in product(weights.items(), states):
            if not identified >> node & 1:
                response = node, tuple([fixed if at < 0 else values[at] for at, fixed in parents])
                if not (held := conjunctions.extended(held, response, state)):
                    continue
            now, share = (*values, state), numbers[state] if copy is outcome else 1
            for factor, axes in tables:
                share = share and share * factor.table.item(*[fixed if at < 0 else now[at] for at, fixed in axes])
                if isnan(share):
                    raise EmptyCell(factor.nodes)
            if share:
                target = following[tuple([now[at] for at in kept])]
                for number, weight in held.items():
                    target[number] += weight * share
        weights, live = following, [live[at] for at in kept]
    return collected((conjunctions.listed[number], each[number]) for each in weights.values() for number in each)


class _Conjunctions:
    """Conjunctions by number, since a long one is slow to hash."""

    def __init__(self) -> None:
        self.listed: list[Conjunction] = [()]
        self._numbers: dict[Conjunction, int] = {(): 0}

    def extended(self, weights: dict[int, float], response: Response, state: int) -> dict[int, float]:
        """The weights of the conjunctions that allow the response this state, once they have it."""
        found: dict[int, float] = defaultdict(float)
        for number, weight in weights.items():
            conjunction = self.listed[number]
            at = bisect_left(conjunction, (response,))
            if at == len(conjunction) or conjunction[at][0] != response:
                longer = (*conjunction[:at], (response, state), *conjunction[at:])
                if (new := self._numbers.setdefault(longer, len(self.listed))) == len(self.listed):
                    self.listed.append(longer)
                found[new] += weight
            elif conjunction[at][1] == state:
                found[number] += weight
        return found


def _identified_factors(data: Observations, worlds: Worlds, unknown: Nodes) -> list[_Factor]:
    """The factors that lie in one world and have a formula."""
    found = []
    for nodes in data.admg.districts(sum(1 << node for node in worlds.copies)):
        claims = {claim for node in members(nodes) for copy in worlds.copies[node] for claim in worlds.claims(copy)}
        single = len(dict(claims)) == len(claims) and all(len(worlds.copies[node]) == 1 for node in members(nodes))
        if single and not nodes & unknown and (table := data.factor(nodes)) is not None:
            found.append(_Factor(nodes, dict(claims), table))
    return found


def _depth_first(copies: list[Copy]) -> list[Copy]:
    """Parents first, each shortly before it is needed, so that few copies are live at once."""
    order: dict[Copy, None] = {}

    def visit(copy: Copy) -> Recursion[None]:
        if copy not in order:
            for parent in reversed(copy.parents):
                if isinstance(parent, Copy):
                    yield visit(parent)
            order[copy] = None

    for copy in reversed(copies):
        run(visit(copy))
    return list(order)
