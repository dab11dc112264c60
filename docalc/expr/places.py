"""Walks over the parts of an expression."""

from collections.abc import Callable, Iterator
from operator import is_

from docalc.kernel.binding import Place, map_events, part_at
from docalc.kernel.terms import Additive, Event, Expr, Sum, Symbol, Term, nested_events


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild from the leaves up, passing each part through `change`. Sharing is kept, and binding is not looked at."""
    done: dict[int, Expr] = {}
    for part in expr.parts():
        children = [done[id(child)] for child in part.children] if part.children else ()
        done[id(part)] = change(part if all(map(is_, children, part.children)) else part.with_children(children))
    return done[id(expr)]


def places(expr: Expr) -> Iterator[tuple[Place, Expr]]:
    """Every part with its place, outermost and leftmost first. Shared parts come once for each use."""
    stack: list[tuple[Place, Expr]] = [((), expr)]
    while stack:
        place, part = stack.pop()
        yield place, part
        if part.children:
            stack += reversed([((*place, index), child) for index, child in enumerate(part.children)])


def term_places(expr: Expr) -> list[tuple[Place, Term]]:
    """Each use of a term with its place, from left to right."""
    return [(place, part) for place, part in places(expr) if isinstance(part, Term)]


def addends(whole: Expr) -> list[tuple[int, Expr]]:
    """What the expression adds up, from left to right, each with its sign."""
    found, pending = [], [(1, whole)]
    while pending:
        sign, part = pending.pop()
        if isinstance(part, Additive):
            pending += [(sign * part.sign, part.children[1]), (sign, part.children[0])]
        else:
            found.append((sign, part))
    return found


def height(expr: Expr) -> int:
    """How many levels lie below the expression."""
    heights: dict[int, int] = {}
    for part in expr.parts():
        heights[id(part)] = max([heights[id(child)] + 1 for child in part.children], default=0)
    return heights[id(expr)]


def bound_at(expr: Expr, place: Place) -> list[Symbol]:
    """The symbols of the sums around a place, outermost first."""
    around = (part_at(expr, place[:depth]) for depth in range(len(place)))
    return [symbol for part in around if isinstance(part, Sum) for symbol in part.symbols]


def left_open(expr: Expr, symbol: Symbol, state: object) -> Expr:
    """The expression with the symbol wherever a term has its variable at this state."""

    def opened(event: Event) -> Event:
        return event._replace(value=symbol) if event[:2] == (symbol.variable, state) else event

    return transform(expr, lambda part: map_events(part, opened) if isinstance(part, Term) else part)


def open_symbols(expression: Expr) -> list[Symbol]:
    """The free symbols, in the order in which they first stand."""
    events = [event for term in expression.terms() for event in nested_events(term.events)]
    written = [event.value for event in events if isinstance(event.value, Symbol)]
    return [symbol for symbol in dict.fromkeys(written + sorted(expression.free)) if symbol in expression.free]


def settings(expr: Expr) -> dict[str, set[object]]:
    """The labels and symbols that interventions and subscripts give to each variable."""
    found: dict[str, set[object]] = {}
    for term in expr.terms():
        for name, value, _ in nested_events([*term.do, *(each for event in term.events for each in event.world)]):
            if value is not None:
                found.setdefault(name, set()).add(value)
    return found
