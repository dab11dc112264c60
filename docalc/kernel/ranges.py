"""What a term with ranges means, as in P(Y>0 | do(X), Age>=65).

The do-calculus does not hold for a condition that is a range, so such a term is only short for a sum of ordinary ones.
"""

from collections.abc import Sequence
from itertools import pairwise

from docalc.kernel.graph import MixedGraph
from docalc.kernel.labels import spelled_numbers
from docalc.kernel.terms import Event, Expr, Indicator, Ratio, Sum, Term, factors, nested_events, product, summed


def with_ranges(term: Term, indicators: Sequence[Indicator]) -> Expr:
    """The term where each indicator restricts the symbol of one of its outcomes or conditions."""
    tested = {symbol for indicator in indicators for symbol in indicator.free}
    outcomes, conditions = ([e for e in events if e.value in tested] for events in (term.outcome, term.given))

    def total(events: Sequence[Event], *body: Expr) -> Expr:
        symbols = [symbol for event in events for symbol in tested if symbol == event.value]
        return summed(symbols, product([*(each for each in indicators if each.free.intersection(symbols)), *body]))

    if not conditions:
        return total(outcomes, term)
    weight = Term(conditions, term.do, [event for event in term.given if event not in conditions])
    return Ratio(total(conditions, total(outcomes, term), weight), total(conditions, weight))


def ranges_of(expr: Expr) -> tuple[Term, list[Indicator]] | None:
    """The term and the indicators from which `with_ranges` makes the expression, if it does."""
    part, indicators = expr.children[0] if isinstance(expr, Ratio) else expr, list[Indicator]()
    while isinstance(part, Sum) and isinstance(factors(part.body)[0], Indicator):
        indicators += [each for each in factors(part.body) if isinstance(each, Indicator)]
        part = next((each for each in factors(part.body) if not isinstance(each, Indicator)), part.body)
    if not indicators or not isinstance(part, Term):
        return None
    values = [event.value for event in nested_events(part.events)]
    once = all(values.count(symbol) == 1 for each in indicators for symbol in each.free)
    return (part, indicators) if once and with_ranges(part, indicators) == expr else None


def as_one_state(graph: MixedGraph, expr: Expr) -> Expr:
    """The term behind the ranges, if each can act as a symbol does; otherwise the expression itself.

    A range cannot if it holds no state, or all of them, or only those that the term names elsewhere.
    """
    term, indicators = ranges_of(expr) or (None, [])
    events = nested_events(term.events) if term else []
    for variable, symbol, _ in events:
        if tests := [each for each in indicators if symbol in each.free]:
            named = spelled_numbers(e.value for e in events if e.variable == variable and isinstance(e.value, str))
            marks = sorted({*named, *[float(each.bound) for each in tests]})
            around = {marks[0] - 1, *marks, *[(low + high) / 2 for low, high in pairwise(marks)], marks[-1] + 1}
            states = set(spelled_numbers(graph.states.get(variable, ()))) or around
            inside = {state for state in states if all(each.holds(state, float) for each in tests)}
            if inside.issubset(named) or inside == states:
                return expr
    return term or expr
