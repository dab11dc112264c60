"""Large sets of variables that stand together again and again, and so are printed as one name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import TypeVar

from docalc.kernel.terms import Covariance, Expr, Sum, Symbol, Term

MANY = 13  # the fewest variables that get a name

T = TypeVar("T")


def large_sets(expressions: Iterable[Expr]) -> list[tuple[str, ...]]:
    """The variables that stand in the same long lists of a term, a covariance or a sum, in two at least."""
    places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    lists = (symbols for symbols in _lists(expressions) if len(symbols) >= MANY)
    for number, symbols in enumerate(lists):
        for variable, primes in symbols:
            places[variable].append((number, primes))
    together: defaultdict[tuple[tuple[int, int], ...], list[str]] = defaultdict(list)
    for variable, found in places.items():
        together[tuple(sorted(found))].append(variable)
    return [tuple(members) for found, members in together.items() if len(members) >= MANY and len(found) > 1]


def _lists(expressions: Iterable[Expr]) -> Iterator[Sequence[Symbol]]:
    pending, seen = list(expressions)[::-1], set()
    while pending:
        if id(part := pending.pop()) not in seen:
            seen.add(id(part))
            pending += reversed(part.children)
            if isinstance(part, Sum):
                yield part.symbols
            elif isinstance(part, Covariance):
                yield [*map(Symbol, part.given)]
            elif isinstance(part, Term) and part.size >= MANY:
                for role in part.outcome, part.do, part.given:
                    yield [value for _, value, world in role if isinstance(value, Symbol) and not world]


def set_names() -> Iterator[str]:
    return chain("ZWVCS", (f"S{number}" for number in count(1)))


def with_sets(items: Sequence[Symbol | T], sets: dict[str, tuple[str, tuple[str, ...]]]) -> Iterator[Symbol | T]:
    """The list with a set's name for all its members, where these have the same primes. `sets` is keyed by member."""
    found: defaultdict[Symbol, list[str]] = defaultdict(list)
    for item in items:
        if isinstance(item, Symbol) and item.variable in sets:
            found[Symbol(sets[item.variable][0], item.primes)].append(item.variable)
    whole = {
        Symbol(member, name.primes): name if member == members[0] else None
        for name, members in found.items()
        if len(members) == len(set(members)) == len(sets[members[0]][1])
        for member in members
    }
    for item in items:
        if not isinstance(item, Symbol) or item not in whole:
            yield item
        elif name_or_none := whole[item]:
            yield name_or_none
