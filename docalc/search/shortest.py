"""A bounded search for the derivation with the fewest steps, for small graphs.

A step is a rule on any set of variables, a conditioning, or a split by total probability or the chain rule into at
most three factors. Iterative deepening finds the least number for each term, and hedges rule out dead ends.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from docalc.kernel.bits import Nodes
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.sources import SEEN, Source, States
from docalc.search.hedges import find_hedge, hedge_hull, relevant
from docalc.search.plan import Plan, among, leaf, quotient, total, with_states
from docalc.search.terms import licensed
from docalc.search.tian import TianId

NODES = 8
_NEVER = 10**6


class Node(NamedTuple):
    """A term, with the states that it gives some of its variables. Only sources make those matter."""

    term: Effect
    states: States


Move = tuple[list[Node], Callable[..., Plan]]  # the terms that a step leads to, and the plan made of their plans


class OutOfBudget(Exception):
    """The search has tried as many moves as it may."""


class Search:
    """With no `sources`, the data are the joint of the graph's nodes."""

    def __init__(self, graph: Admg, budget: int, sources: Sequence[Source] = ()) -> None:
        self._graph, self._budget, self._sources = graph, budget, sources
        self._solver = TianId(graph)
        # The states at which a rule may bring a variable in.
        self._states = [source.states | {(flag, SEEN) for flag in source.indicator.values()} for source in sources]
        self._least: dict[Node, int] = {}  # no derivation of the term has fewer steps
        self._plans: dict[Node, Plan] = {}  # a plan with just that many
        self._moves: dict[Node, list[Move]] = {}

    def within(self, node: Node, most: int) -> Plan | None:
        """A plan with the fewest steps, if they are no more than `most`."""
        while (steps := self._bound(node)) <= most and node not in self._plans:
            if plan := self._attempt(node, steps):
                self._plans[node] = plan
            else:
                self._least[node] = steps + 1
        return self._plans[node] if steps <= most else None

    def _bound(self, node: Node) -> int:
        if node not in self._least:
            term, states = node
            needs = (source.needs(term) for source in self._sources)
            if any(each is not None and each <= states for each in needs) if self._sources else not term.x:
                self._least[node], self._plans[node] = 0, leaf(term)
            elif self._sources:
                self._least[node] = 1 if self._may_be_given(term) else _NEVER
            elif self._solver.observed(form := self._solver.canonical(term)):
                self._least[node] = 1
            else:
                self._least[node] = _NEVER if find_hedge(self._graph, form) else 2
        return self._least[node]

    def _may_be_given(self, term: Effect) -> bool:
        """Whether some source would give each district of the term, if it held every variable."""
        graph = self._graph
        return all(
            any(not c & each.do and hedge_hull(graph, c, graph.nodes & ~each.do) == c for each in self._sources)
            for c in graph.districts(relevant(graph, self._solver.canonical(term)))
        )

    def _attempt(self, node: Node, steps: int) -> Plan | None:
        if node not in self._moves:
            self._moves[node] = [*self._rules(node), *self._axioms(node)]
        for parts, combine in self._moves[node]:
            self._budget -= 1
            if self._budget < 0:
                raise OutOfBudget
            plans = []
            for part in parts:
                spare = steps - 1 - sum(map(self._bound, parts))
                if spare < 0 or not (plan := self.within(part, self._bound(part) + spare)):
                    break
                plans.append(plan)
            else:
                return combine(*plans)
        return None

    def _rules(self, node: Node) -> Iterator[Move]:
        y, x, w = term = node.term
        absent = self._graph.nodes & ~(y | x | w)
        toggles = [("rule 2", z, z) for z in (*_subsets(x), *_subsets(w))]
        toggles += [("rule 3", z, 0) for z in (*_subsets(x), *_subsets(absent))]
        toggles += [("rule 1", 0, z) for z in (*_subsets(w), *_subsets(absent))]
        for rule, acted, seen in toggles:
            if licensed(self._graph, rule, term, other := Effect(y, x ^ acted, w ^ seen)):
                for new in dict.fromkeys(among(each, other.nodes & absent) for each in (frozenset(), *self._states)):
                    yield [Node(other, among(node.states, other.nodes) | new)], partial(_by_way_of, other, new)

    def _axioms(self, node: Node) -> Iterator[Move]:
        def nodes(*terms: Effect) -> list[Node]:
            return [Node(each, among(node.states, each.nodes)) for each in terms]

        y, x, w = term = node.term
        for given in _subsets(w):
            sides = nodes(Effect(y | given, x, w ^ given), Effect(given, x, w ^ given))
            yield sides, partial(quotient, term, given=given)
        for hidden in (0, *_subsets(self._graph.nodes & ~(y | x | w))):
            if self._bound(*nodes(Effect(y | hidden, x, w))) < _NEVER:
                for blocks in _partitions(y | hidden):
                    self._budget -= 1
                    if hidden or len(blocks) > 1:
                        parts = [Effect(block, x, w | sum(blocks[i + 1 :])) for i, block in enumerate(blocks)]
                        yield nodes(*parts), partial(_total, term, blocks)


def _by_way_of(term: Effect, states: States, plan: Plan) -> Plan:
    """A variable that comes in twice on the way has its last state."""
    return with_states(plan, states)._replace(via=(term, *plan.via))


def _total(term: Effect, blocks: list[Nodes], *plans: Plan) -> Plan:
    return total(term, list(zip(blocks, plans, strict=True)))


def _subsets(nodes: Nodes) -> list[Nodes]:
    """All but the empty one, the smallest first."""
    found, subset = [], nodes
    while subset:
        found.append(subset)
        subset = subset - 1 & nodes
    return sorted(found, key=int.bit_count)


def _partitions(nodes: Nodes) -> Iterator[list[Nodes]]:
    """The ordered partitions into at most three blocks."""
    for one in _subsets(nodes):
        for two in _subsets(nodes ^ one) or [0]:
            yield [block for block in (one, two, nodes ^ one ^ two) if block]
