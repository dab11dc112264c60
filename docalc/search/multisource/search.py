"""The general search, for what the polynomial strategies leave.

A joint is known exactly when the conditionals of its chain rule are, so the search needs only terms with one outcome,
and only one term of each class that the three rules make equal. All of probability is then one identity,

    P(a | c) P(b | a, c) = P(b | c) P(a | b, c),

in which two neighbouring terms give the others by summing, and any three give the fourth. Short formulas go first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from heapq import heappop, heappush
from itertools import combinations, count
from operator import or_
from typing import NamedTuple

from docalc.kernel.bits import Nodes, members, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.separation import reach
from docalc.kernel.sources import Source, States, nodes_of
from docalc.search.multisource.available import Available
from docalc.search.plan import Part, Plan, among, chain_rule, divided, total

# A step meets or combines terms, at the cost of a few walks. Larger graphs get fewer, as each walk is longer.
MOST_STEPS = 1_000_000
_FULL_BUDGET_NODES = 12
_SCANS_PER_STEP = 200


class Fact(NamedTuple):
    """A canonical term with one outcome that the sources give, where its variables have the states in `states`."""

    form: Effect
    states: States
    plan: Plan


class _Facts:
    """Facts with a set of marks each. A search holds thousands, so each mark has a bitset of the facts that bear it."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self._bearing: defaultdict[int, int] = defaultdict(int)

    def add(self, fact: Fact, marks: Sequence[int]) -> None:
        for mark in marks:
            self._bearing[mark] |= 1 << len(self.facts)
        self.facts.append(fact)

    def without(self, marks: Sequence[int]) -> list[Fact]:
        barred = reduce(or_, map(self._bearing.__getitem__, marks), 0)
        return [*map(self.facts.__getitem__, members((1 << len(self.facts)) - 1 & ~barred))]


class Search:
    """Looks for one canonical term, using only the nodes `within` and the share `effort` of the usual budget."""

    def __init__(self, available: Available, goal: Effect, fixed: States, within: Nodes, effort: float = 1) -> None:
        self._available, self._goal, self._fixed, self._within = available, goal, fixed, within
        self.budget = int(effort * MOST_STEPS * min(_FULL_BUDGET_NODES / within.bit_count(), 1) ** 1.5)
        self.steps = 0
        self._queue: list[tuple[int, int, Effect, States, Callable[[], Plan]]] = []
        self._order = count()
        self._offers: dict[Effect, dict[States, int]] = {}
        self._facts: defaultdict[Effect, list[Fact]] = defaultdict(list)
        # For two facts to share a context, neither may name a node that the other's walk passes through. Each is
        # marked with the nodes that it names and, after those, the nodes that it passes.
        self._about: defaultdict[Nodes, _Facts] = defaultdict(_Facts)
        self._naming: defaultdict[Nodes, _Facts] = defaultdict(_Facts)
        self._waiting: defaultdict[Effect, list[Callable[[Fact], None]]] = defaultdict(list)

    @property
    def cut_short(self) -> bool:
        return self.steps > self.budget

    def run(self) -> Plan | None:
        for term in (term for source in self._available.sources for term in self._seeds(source)):
            self._meet(self._available.canonical(term))
            self.steps += 1
            if self.cut_short:
                return None
        goal = self._goal
        while self._queue and not self.cut_short:
            *_, form, states, build = heappop(self._queue)
            if any(fact.states <= states for fact in self._facts[form]):
                continue
            fact = Fact(form, states, build())
            self._facts[form].append(fact)
            if form.y & goal.y and not form.nodes & ~goal.nodes and (plan := self._answer()):
                return plan
            self._combine(fact)
        return None

    def _seeds(self, source: Source) -> Iterator[Effect]:
        """The chain rule of a source; with missing values, of each set of variables that can be seen together."""
        outcome = source.free & self._within
        yield from (Effect(node, source.do, source.given) for node in singletons(source.fixed & source.outcome))
        partial = singletons(outcome & source.partial)
        for chosen in (chosen for many in range(len(partial) + 1) for chosen in combinations(partial, many)):
            earlier = outcome & ~source.partial if chosen else 0
            for node in chosen or singletons(outcome & ~source.partial):
                yield Effect(node, source.do, source.context | earlier)
                earlier |= node

    def _answer(self) -> Plan | None:
        """The goal by the chain rule, if its conditionals are known in some order."""
        y, x, w = self._goal
        blocks: list[tuple[Nodes, Plan]] = []
        while y:
            options = ((node, self._available.canonical(Effect(node, x, w))) for node in singletons(y))
            known = ((node, f.plan) for node, form in options for f in self._facts[form] if f.states <= self._fixed)
            if not (block := next(known, None)):
                return None
            blocks.insert(0, block)
            y, w = y ^ block[0], w | block[0]
        return chain_rule(self._goal, blocks)

    def _meet(self, form: Effect) -> dict[States, int]:
        """The sizes of the best formulas so far for a class, which start as what the sources give at once."""
        if form not in self._offers:
            self._offers[form] = {}
            for plan in self._available.leaves(form):
                self._offer(form, plan.states, plan.size, plan._replace)
        return self._offers[form]

    def _offer(self, form: Effect, states: States, size: int, build: Callable[[], Plan]) -> None:
        offers, states = self._meet(form), among(states, form.nodes)
        for others, best in offers.items():
            if best <= size and others <= states:
                return
        offers[states] = size
        heappush(self._queue, (size, next(self._order), form, states, build))

    def _combine(self, fact: Fact) -> None:
        graph, (y, x, w) = self._available.graph, fact.form
        nodes, width = x | w, len(graph.names)
        passed = reach(graph, y, x | w, over=x, within=graph.ancestors(y | w))[1] & ~(y | nodes)
        marks, clash = members(nodes | passed << width), members(passed | nodes << width)
        for waiting in self._waiting.get(fact.form, ()):
            waiting(fact)
        scanned = len(self._naming[y].facts)
        for other in self._naming[y].without(clash):
            self._pair(fact, other)
        for node in singletons(x | w):
            scanned += len(self._about[node].facts)
            for other in self._about[node].without([*clash, *members(y)]):
                self._pair(other, fact)
            self._naming[node].add(fact, marks)
        self._about[y].add(fact, marks)
        self.steps += 1 + scanned // _SCANS_PER_STEP

    def _pair(self, first: Fact, second: Fact) -> None:
        """Read the facts as P(a | c) or P(a | b, c), and P(b | a, c), if one context c serves for both."""
        self.steps += 1
        canonical, (a, x1, w1), (b, x2, w2) = self._available.canonical, first.form, second.form
        w = (w1 | w2) & ~(a | b)
        x = (x1 | x2) & ~(a | b | w)
        mutual = (x1 | w1) & b
        if canonical(Effect(b, x, w | a)) != second.form or canonical(Effect(a, x, w | mutual)) != first.form:
            return
        states = first.states | second.states
        valued = nodes_of(states) if states else 0
        if valued.bit_count() < len(states):
            return
        size = first.plan.size + second.plan.size
        if mutual:
            for one, other, node in ((first, second, b), (second, first, a)):
                if not node & valued:
                    term = Effect(one.form.y, x, w)
                    self._offer(canonical(term), states, size + 1, partial(_harmonic, term, one, other, states))
            return
        marginal, inverse = Effect(b, x, w), Effect(a, x, w | b)
        if not a & valued:
            self._offer(canonical(marginal), states, size, partial(self._sum, marginal, first, second, states))
            self._offer(canonical(inverse), states, 2 * size, partial(self._bayes, inverse, first, second, states))
            return
        for term, divisor in ((inverse, marginal), (marginal, inverse)):
            divide = partial(self._divide, term, divisor, first, second)
            self._waiting[canonical(divisor)].append(divide)
            self._meet(canonical(divisor))
            for fact in self._facts[canonical(divisor)]:
                divide(fact)

    def _divide(self, term: Effect, divisor: Effect, first: Fact, second: Fact, third: Fact) -> None:
        self.steps += 1
        states = first.states | second.states | third.states
        if nodes_of(states).bit_count() == len(states):
            size = first.plan.size + second.plan.size + third.plan.size
            build = partial(self._quotient, term, first, second, Part(divisor, third.plan), states)
            self._offer(self._available.canonical(term), states, size, build)

    def _sum(self, term: Effect, first: Fact, second: Fact, states: States) -> Plan:
        """P(b | c) as Σ_a P(b | a, c) P(a | c). A sum within the first factor joins in, if a source has both."""
        available, (b, x, w), a, inner = self._available, term, first.form.y, second.plan
        plan = total(term, [(b, inner), (a, first.plan)])
        rest = next((part.plan for part in inner.parts if part.term.y == b), None)
        if rest and inner.summed and not inner.quotient and not inner.summed & (x | w | a):
            both = a | inner.summed
            weights = available.leaf(available.canonical(Effect(both, x, w)), states)
            if (
                weights
                and available.canonical(Effect(b, x, w | both)) == available.canonical(rest.form)
                and not inner.states
            ):
                plan = total(term, [(b, rest), (both, weights)])
        return plan._replace(states=states)

    def _bayes(self, term: Effect, first: Fact, second: Fact, states: States) -> Plan:
        marginal = Effect(second.form.y, term.x, term.w ^ second.form.y)
        known = (fact.plan for fact in self._facts[self._available.canonical(marginal)] if fact.states <= states)
        below = next(known, None) or self._sum(marginal, first, second, states)
        return self._quotient(term, first, second, Part(marginal, below), states)

    def _quotient(self, term: Effect, first: Fact, second: Fact, divisor: Part, states: States) -> Plan:
        a, b = first.form.y, second.form.y
        joint = Effect(a | b, term.x, term.w & ~(a | b))
        top = self._available.leaf(self._available.canonical(joint), states) or total(
            joint, [(b, second.plan), (a, first.plan)]
        )
        return divided(term, Part(joint, top), divisor)._replace(states=states)


def _harmonic(term: Effect, own: Fact, other: Fact, states: States) -> Plan:
    """P(a | c) as 1 / Σ_b [P(b | a, c) / P(a | b, c)]."""
    (a, x, w), b = term, other.form.y
    plan = divided(term, Part(Effect(b, x, w | a), other.plan), Part(Effect(a, x, w | b), own.plan))
    return plan._replace(summed=b, uses=plan.uses & ~b, size=plan.size + 1, states=states)
