"""Substitution that never lets a sum capture a free symbol, and replacement of a part in place."""

from collections.abc import Callable, Container, Iterable, Mapping

from docalc.kernel.errors import DocalcError, require, require_size
from docalc.kernel.labels import surely_differ
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import ZERO, AtState, Difference, Event, Expr, Number, Sum, Symbol, Term, Value

MOST_PARTS = 1_000_000  # a few shared parts can stand for exponentially many different ones

Substitution = Mapping[Symbol, Symbol | str]  # each symbol goes to another symbol of its variable, or to a state
Place = tuple[int, ...]  # the way from an expression down to one of its parts, as indices into `children`


def fresh(symbols: Iterable[Symbol], taken: Container[object]) -> dict[Symbol, Symbol]:
    """For each symbol in turn, the name with the fewest primes that is neither taken nor given to an earlier one."""
    chosen: dict[Symbol, Symbol] = {}
    used: set[Symbol] = set()
    for symbol in symbols:
        name = Symbol(symbol.variable)
        while name in taken or name in used:
            name = Symbol(symbol.variable, name.primes + 1)
        chosen[symbol] = name
        used.add(name)
    return chosen


def map_events(term: Term, change: Callable[[Event], Event]) -> Term:
    """The term with every event changed, those in subscripts too."""

    def each(events: tuple[Event, ...]) -> tuple[Event, ...]:
        return tuple([change(event._replace(world=each(event.world)) if event.world else event) for event in events])

    return type(term)(each(term.outcome), each(term.do), each(term.given))


def substitute(expr: Expr, mapping: Substitution, throughout: bool = False) -> Expr:
    """Put values for free symbols, all at once. A sum that changes gets fresh names, and `throughout` all do."""
    done: dict[object, Expr] = {}

    def visit(part: Expr, outer: Substitution) -> Recursion[Expr]:
        here = {symbol: outer[symbol] for symbol in part.free.intersection(outer) if outer[symbol] != symbol}
        if not here and not (throughout and part.children):
            return part
        if (key := (id(part), frozenset(here.items()))) in done:
            return done[key]
        require_size(len(done), MOST_PARTS, "parts in the expression")
        if isinstance(part, Term):
            done[key] = map_events(part, lambda e: Event(e.variable, here[e.value], e.world) if e.value in here else e)
        elif isinstance(part, AtState):
            new = here[part.symbol]
            done[key] = (
                AtState(new, part.state) if isinstance(new, Symbol) else Number(int(not surely_differ(new, part.state)))
            )
        elif isinstance(part, Value):
            if not (number := as_number(here[part.symbol])):
                raise DocalcError(f"The state {here[part.symbol]!r} stands where a number is needed.")
            done[key] = number
        elif isinstance(part, Sum):
            names = fresh(part.symbols, {*part.free.difference(here), *here.values()})
            done[key] = type(part)(names.values(), (yield visit(part.body, {**here, **names})))
        else:
            children = []
            for child in part.children:
                children.append((yield visit(child, here)))
            done[key] = part.with_children(children)
        return done[key]

    return run(visit(expr, mapping))


def as_number(value: object) -> Expr | None:
    """The number that a symbol stands for, or that a label spells."""
    if isinstance(value, str) and (digits := value.removeprefix("-")).replace(".", "", 1).isdecimal():
        return Number(digits) if digits == value else Difference(ZERO, Number(digits))
    return Value(value) if isinstance(value, Symbol) else None


def part_at(expr: Expr, place: Place) -> Expr:
    for index in place:
        require(0 <= index < len(expr.children), "the line has no part at that place.")
        expr = expr.children[index]
    return expr


def replace_at(expr: Expr, place: Place, new: Expr) -> Expr:
    """Put `new` at the place as it stands, so that the sums around it bind its symbols."""
    trail = [expr]
    for index in place[:-1]:
        trail.append(trail[-1].children[index])
    for part, index in zip(reversed(trail), reversed(place), strict=False):
        new = part.with_children((*part.children[:index], new, *part.children[index + 1 :]))
    return new
