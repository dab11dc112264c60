"""Restating expressions by the states that the graph declares, so that a proof without them can join the two."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from math import prod

from docalc import limits
from docalc.errors import DocalcError
from docalc.expr.digest import Digests
from docalc.expr.places import addends, left_open, places, term_places
from docalc.kernel.axioms import as_sum
from docalc.kernel.binding import Place, fresh, map_events, replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import MixedGraph
from docalc.kernel.monotonicity import Monotone, check_monotonicity
from docalc.kernel.proof import Step
from docalc.kernel.states import check_states, complement, enumerated
from docalc.kernel.terms import (
    ZERO,
    Addition,
    Additive,
    Difference,
    Event,
    Expectation,
    Expr,
    Ratio,
    Sum,
    Symbol,
    Term,
    Value,
    nested_events,
)
from docalc.search.counterfactual.complements import by_monotonicity
from docalc.search.equality import LARGEST, Folder, prove_equal
from docalc.search.rewrites import Rewrite, backwards

_MOST_CHOICES = 32  # of the terms in which a state stands for the sum's symbol, and not for itself
_MOST_ADDENDS = 128  # past these, comparing two normal forms takes many seconds

Addend = tuple[int, Expr]  # with its sign


class _Restater(Folder):
    """A folder that also has the rules "states" and "monotonicity"."""

    def __init__(self, formula: Expr, graph: MixedGraph, monotone: Monotone) -> None:
        super().__init__(formula, graph.admg)
        self._declaring, self._monotone = graph, monotone
        self._states = {name: states for name, states in graph.states.items() if len(states) <= _MOST_ADDENDS}

    def collect(self) -> None:
        """Make a sum of addends that run through all the states, and one term of a complement."""
        self._repeat(self._collect)

    def write_numbers(self) -> None:
        """Write out expectations, ranges and other sums that use a state as a number."""
        self._repeat(lambda place, part: self._write_out(place, part, only_numbers=True))

    def write_sums(self) -> None:
        self._repeat(lambda place, part: self._write_out(place, part, only_numbers=False))

    def drop_last_states(self) -> None:
        """Write the probability of each variable's last state as what the others leave."""
        self._repeat(self._drop_last_state)

    def drop_implied(self) -> None:
        """Remove the terms that monotonicity makes 0, and the events that it implies."""
        for place, term in reversed(term_places(self.formula)):
            if term.counterfactual and (after := by_monotonicity(self._declaring, self._monotone, term)) is not term:
                self.record(place, after, "monotonicity")

    def _repeat(self, move: Callable[[Place, Expr], bool]) -> None:
        while any(move(place, part) for place, part in places(self.formula)):
            limits.require(self.formula.size, LARGEST, "variables in the line with its states written out")

    def _write_out(self, place: Place, part: Expr, only_numbers: bool) -> bool:
        states = self._states
        if isinstance(part, Expectation) and (name := part.outcome[0].variable) in states:
            self.record(place, as_sum(part, *fresh([Symbol(name)], part.free).values()), "expectation")
            return True
        for symbol in part.symbols if isinstance(part, Sum) else ():
            wanted = symbol.variable in states and (not only_numbers or Value(symbol) in part.parts())
            if wanted and (written := enumerated(self._declaring, part, symbol)):
                self.record(place, written, "states")
                return True
        return False

    def _drop_last_state(self, place: Place, part: Expr) -> bool:
        for event in part.outcome if type(part) is Term else ():
            is_last = event.value in self._states.get(event.variable, ())[-1:]
            if is_last and (written := complement(self._declaring, part, event)):
                self.record(place, written, "states")
                return True
        return False

    def _collect(self, place: Place, part: Expr) -> bool:
        if not isinstance(part, Additive):
            return False
        summands, digest = addends(part), Digests().digest
        for sign, addend in summands:
            for factor, whole, written in self._wholes(addend):
                missing = Counter((sign * factor * own, digest(piece)) for own, piece in addends(written))
                rest = []
                for each in summands:
                    if missing[key := (each[0], digest(each[1]))]:
                        missing[key] -= 1
                    else:
                        rest.append(each)
                if not missing.total():
                    gathered = _added([*rest, (sign * factor, written)])
                    self.record(place, gathered, "algebra")
                    self.record(place if gathered is written else (*place, 1), whole, "states")
                    return True
        return False

    def _wholes(self, addend: Expr) -> Iterator[tuple[int, Expr, Expr]]:
        """The sums and terms that hold the addend once they are written out: its sign there, and both their forms."""
        graph = self._declaring
        if type(addend) is Term:
            for event in addend.outcome:
                for state in self._states.get(event.variable, ()) if isinstance(event.value, str) else ():
                    whole = _with_event(addend, event, other := event._replace(value=state))
                    if other != event and (written := complement(graph, whole, other)):
                        yield -1, whole, written
        terms = term_places(addend)
        taken = {event.value for _, term in terms for event in nested_events(term.events)}
        for name in sorted(addend.variables().intersection(self._states)):
            (symbol,), first = fresh([Symbol(name)], taken).values(), Event(name, graph.states[name][0])
            holders = [(at, term) for at, term in terms if any(e[:2] == first[:2] for e in nested_events(term.events))]
            choices = (chosen for size in range(len(holders), 0, -1) for chosen in combinations(holders, size))
            for chosen in islice(choices, _MOST_CHOICES):
                body = addend
                for at, term in chosen:
                    body = replace_at(body, at, left_open(term, symbol, first.value))
                if written := enumerated(graph, total := Sum([symbol], body), symbol):
                    yield 1, total, written


# No one form shows every equality. Each of these is a way to restate both sides, and the shortest come first.
_BY_NUMBERS = (_Restater.collect, _Restater.write_numbers)
_FOLDED = (*_BY_NUMBERS, _Restater.regroup, _Restater.reduce)
_RESTATEMENTS: list[tuple[Callable[[_Restater], None], ...]] = [
    (_Restater.collect,),
    _BY_NUMBERS,
    (*_BY_NUMBERS, _Restater.drop_last_states),
    (_Restater.write_sums,),
    (*_FOLDED, _Restater.drop_last_states),
    (*_FOLDED, _Restater.write_sums, _Restater.drop_last_states),
    (_Restater.write_sums, _Restater.split, _Restater.drop_last_states),
]


def prove_equal_by_states(graph: MixedGraph, one: Expr, other: Expr, monotone: Monotone = ()) -> list[Rewrite] | None:
    """Rewrites from one expression to the other, some of them by "states" or "monotonicity"; or None."""
    if single := _by_one_rule(graph, one, other, monotone):
        return [single]
    tried = {(one, other)}
    for stages in [(), *_RESTATEMENTS] if max(one.size, other.size) <= LARGEST else ():
        left, right = _Restater(one, graph, monotone), _Restater(other, graph, monotone)
        with suppress(DocalcError, Rejected):  # a state that is no number, or too long a line
            for stage in (_Restater.drop_implied, *stages, _Restater.drop_implied):
                stage(left)
                stage(right)
            if (restated := (left.formula, right.formula)) not in tried:
                tried.add(restated)
                limits.require(sum(map(_multiplied_out, restated)), _MOST_ADDENDS, "addends once multiplied out")
                if (middle := prove_equal(graph.admg, *restated)) is not None:
                    return [*left.steps, *middle, *backwards(other, right.steps)]
    return None


def _by_one_rule(graph: MixedGraph, one: Expr, other: Expr, monotone: Monotone) -> Rewrite | None:
    """The step on a part that holds the whole difference between the two, if one of the rules allows that."""
    place: Place = ()
    while True:
        with suppress(Rejected):
            check_states(graph, one, Step("states", (), other))
            return Rewrite(place, other, "states")
        with suppress(Rejected):
            check_monotonicity(graph, monotone, one, Step("monotonicity", (), other))
            return Rewrite(place, other, "monotonicity")
        pairs = zip(one.children, other.children, strict=False)
        changed = [(at, pair) for at, pair in enumerate(pairs) if pair[0] != pair[1]]
        alike = type(one) is type(other) and len(one.children) == len(other.children)
        if len(changed) != 1 or not alike or one.content() != other.content():
            return None
        ((at, (one, other)),) = changed
        place += (at,)


def _multiplied_out(whole: Expr) -> int:
    """How many addends the expression has once its products are multiplied out. A denominator stays whole."""
    totals: dict[int, int] = {}
    for part in whole.parts():
        counts = [totals[id(child)] for child in part.children[: 1 if isinstance(part, Ratio) else None]]
        totals[id(part)] = sum(counts) if isinstance(part, Additive) else prod(counts)
    return totals[id(whole)]


def _with_event(term: Term, old: Event, new: Event) -> Term:
    return map_events(term, lambda event: event._replace(value=new.value) if event[:2] == old[:2] else event)


def _added(summands: list[Addend]) -> Expr:
    (sign, first), *rest = summands
    whole = first if sign > 0 else Difference(ZERO, first)
    for sign, addend in rest:
        whole = Addition(whole, addend) if sign > 0 else Difference(whole, addend)
    return whole
