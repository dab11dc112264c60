"""Turning a sum of counterfactual probabilities into one whose terms all have formulas.

The moves come from declared states: a probability is what the other states leave, or the sum over a variable's states.
After each, monotonicity removes the terms and the events that it can. The search is best first.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from heapq import heappop, heappush
from itertools import count, pairwise
from math import prod

from docalc.expr.places import term_places
from docalc.kernel.binding import Place, fresh, replace_at
from docalc.kernel.counterfactual import restates, settled
from docalc.kernel.graph import MixedGraph
from docalc.kernel.monotonicity import Monotone, consequences
from docalc.kernel.problem import Problem
from docalc.kernel.states import complement, enumerated
from docalc.kernel.terms import (
    ONE,
    ZERO,
    Additive,
    Event,
    Expr,
    Number,
    Product,
    Sum,
    Symbol,
    Term,
    nested_events,
)
from docalc.kernel.worlds import Copy, Worlds, reach_back, subscripted
from docalc.search.counterfactual.reduce import reduced, tidied
from docalc.search.linear.algebra import total
from docalc.search.rewrites import Rewrite

MOST_STATES = 20  # of a variable whose states the search goes through
MOST_TERMS = 500  # different ones, that the search for one query may meet
MOST_EFFORT = 100_000  # of all those terms together
_MOST_SUMS = 200  # that it may try for one part

Steps = Sequence[tuple[str, Expr]]  # each rule, with what it makes of one term
Combination = Mapping[Expr, Fraction]  # the coefficient of each term, and of ONE
Move = tuple[Term, Steps]


def by_monotonicity(graph: MixedGraph, monotone: Monotone, term: Term) -> Expr:
    """0 for events that no unit has. Otherwise implied events go, and a cause with an implied value is set to it."""
    if not monotone or term.do:
        return term

    def known(facts: Sequence[Event]) -> Sequence[Event]:
        return consequences(graph, monotone, facts) or facts

    if type(term) is Term and consequences(graph, monotone, term.events) is None:
        return ZERO
    admg, names = graph.admg, sorted({each.variable for each in monotone})
    for event in [event for event in term.events if event.variable in names]:
        if (shorter := _replaced(term, event)).outcome and restates(admg, term, shorter, known):
            term = shorter
    for name in names:
        for event in term.events:
            cause = Event(name, None, event.world)
            if name != event.variable and admg.mask([name]) & reach_back(admg, event)[0]:
                plain, assumed = (
                    Worlds(admg, each, [cause]).setting(cause) for each in (term.events, known(term.events))
                )
                if isinstance(plain, Copy) and isinstance(assumed, str):
                    other = _replaced(term, event, event._replace(world=(*event.world, Event(name, assumed))))
                    term = other if restates(admg, term, other, known) else term
    return term


def _replaced(term: Term, old: Event, *new: Event) -> Term:
    outcome, given = (
        [e for each in part for e in (new if each == old else [each])] for part in (term.outcome, term.given)
    )
    return type(term)(outcome, (), given)


def effort(problem: Problem[MixedGraph]) -> int:
    """Of tidying one term: each of its events is tried against all the others, and each side of an assumption."""
    size = max([term.size for term in problem.query.terms()], default=1)
    return size * (size + 2 * len(monotone)) if (monotone := problem.assumptions.monotone) else 1


class Complements:
    """The search, for one problem. `has_formula` tells which terms need no more work."""

    def __init__(self, problem: Problem[MixedGraph], has_formula: Callable[[Term], bool]) -> None:
        self._problem, self._has_formula = problem, has_formula
        self._graph, self._monotone = problem.graph, problem.assumptions.monotone
        self._tidied, self._outcome = cache(self._tidy), cache(self._combination)
        self._complements, self._moves = cache(self._find_complements), cache(self._find_moves)
        self._most_terms = min(MOST_TERMS, MOST_EFFORT // effort(problem))
        self._terms: dict[Expr, Expr] = {}  # one object for each, which is then compared at no cost

    def solve(self, part: Expr) -> list[Rewrite] | None:
        """The steps from a linear part to one whose terms all have formulas, or None if none are found."""
        serials = count()
        queue: list[tuple[int, int, int, Combination, list[Move]]] = [(0, 0, 0, self._combination(part), [])]
        seen = set()
        for _ in range(_MOST_SUMS):
            if not queue:
                break
            *_, combination, moves = heappop(queue)
            if not (lacking := self._lacking(combination)):
                return self._written(part, moves)
            for term in lacking:
                for steps in self._moves(term):
                    if len(self._terms) > self._most_terms:
                        return None
                    after = self._moved(combination, term, steps)
                    if (key := frozenset(after.items())) not in seen:
                        seen.add(key)
                        rank = len(self._lacking(after)) + len(moves), len(after), next(serials)
                        heappush(queue, (*rank, after, [*moves, (term, steps)]))
        return None

    def gathered(self, part: Expr) -> list[Rewrite]:
        """The steps that join terms which run through all of a variable's states, as in P(Y, X=0) + P(Y, X=1)."""
        combination, moves = self._combination(part), list[Move]()
        while True:
            options = (
                ((term, steps), self._moved(combination, term, steps))
                for term in combination
                if isinstance(term, Term)
                for steps in self._complements(term)
                if len(steps[-1][1].terms()) <= len(combination)
            )
            shorter = (each for each in options if len(each[1]) < len(combination) and not self._lacking(each[1]))
            if not (found := next(shorter, None)):
                return self._written(part, moves)
            moves.append(found[0])
            combination = found[1]

    def _lacking(self, combination: Combination) -> list[Term]:
        return [term for term in combination if isinstance(term, Term) and not self._has_formula(term)]

    def _find_complements(self, term: Term) -> list[Steps]:
        few = [e for e in reversed(term.outcome) if len(self._graph.states.get(e.variable, ())) <= MOST_STATES]
        return [[("states", after)] for event in few if (after := complement(self._graph, term, event))]

    def _find_moves(self, term: Term) -> list[Steps]:
        moves = list(self._complements(term))
        # Where a variable has the state that a subscript gives it, that world is the actual one.
        settings = {each.variable for event in nested_events(term.events) for each in event.world}
        for name in sorted(settings - {event.variable for event in term.events if not event.world}):
            if 0 < len(self._graph.states.get(name, ())) <= MOST_STATES:
                (symbol,) = fresh([Symbol(name)], term.free).values()
                whole = Sum([symbol], Term([*term.outcome, Event(name, symbol)], term.do, term.given))
                moves.append([("marginalisation", whole), ("states", enumerated(self._graph, whole, symbol) or whole)])
        return moves

    def _moved(self, combination: Combination, term: Term, steps: Steps) -> Combination:
        after = {old: weight for old, weight in combination.items() if old is not term}
        for new, weight in self._outcome(steps[-1][1]).items():
            if joined := after.pop(new, 0) + weight * combination[term]:
                after[new] = joined
        return after

    def _combination(self, part: Expr) -> Combination:
        def tidy(term: Expr) -> Expr:
            term = steps[-1][1] if isinstance(term, Term) and (steps := self._tidied(term)) else term
            return self._terms.setdefault(term, term)

        return _total((weight, _weights(tidy(term))) for term, weight in _weights(part).items())

    def _tidy(self, term: Term) -> Steps:
        """The steps to the one form in which the search keeps a term: an ordinary one, where it lies in one world."""
        if term.distinct:
            return []
        graph = self._problem.measured_graph(term)
        if (value := settled(graph, whole := subscripted(term))) or Worlds(graph, whole.events).clashes:
            return [("consistency", value)] if value and (value == ZERO or not term.given) else []
        if (shorter := by_monotonicity(self._graph, self._monotone, term)) is not term:
            return [("monotonicity", shorter), *(self._tidied(shorter) if isinstance(shorter, Term) else ())]
        if not Term(term.given).distinct:  # such evidence may be impossible, and then cannot be dropped
            return []
        # To move a condition into the subscripts would hide the sides of an assumption.
        steps = reduced(graph, term)
        return [*tidied(graph, term)] if steps and steps[-1][1].counterfactual else steps

    def _written(self, line: Expr, moves: Sequence[Move]) -> list[Rewrite]:
        rewrites: list[Rewrite] = []

        def record(place: Place, steps: Steps) -> None:
            nonlocal line
            for rule, after in steps:
                rewrites.append(Rewrite(place, after, rule))
                line = replace_at(line, place, after)

        for move, following in pairwise([None, *moves, None]):
            if move:
                record(next(place for place, term in term_places(line) if term == move[0]), move[1])
            for place, term in term_places(line):
                record(place, self._tidied(term))
            ready = following and [term for _, term in term_places(line)].count(following[0]) == 1
            if not ready and (flat := _added(self._combination(line))) != line:
                record((), [("algebra", flat)])
        return rewrites


def _weights(part: Expr) -> Combination:
    """The coefficient of each term of a linear part, from left to right."""
    found: dict[int, Combination] = {}
    for each in part.parts():
        below = [found[id(child)] for child in each.children]
        if isinstance(each, Additive):
            found[id(each)] = _total([(1, below[0]), (each.sign, below[1])])
        elif isinstance(each, Product):
            *numbers, last = sorted(below, key=lambda factor: bool(factor.keys() - {ONE}))
            found[id(each)] = _total([(prod(number.get(ONE, 0) for number in numbers), last)])
        else:
            found[id(each)] = {ONE: Fraction(each.value)} if isinstance(each, Number) else {each: Fraction(1)}
    return found[id(part)]


def _total(multiples: Iterable[tuple[Fraction | int, Combination]]) -> Combination:
    found: dict[Expr, Fraction] = {}
    for factor, combination in multiples:
        for term, weight in combination.items():
            found[term] = found.get(term, 0) + factor * weight
    return {term: weight for term, weight in found.items() if weight}


def _added(combination: Combination) -> Expr:
    """The positive multiples, and then the negative ones."""
    return total(sorted([(weight, term) for term, weight in combination.items()], key=lambda each: each[0] < 0))
