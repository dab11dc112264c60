"""Equality up to the names of bound symbols, by a digest, so that shared parts are visited once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, groupby, permutations, product
from math import factorial, prod

from docalc import limits
from docalc.kernel.binding import fresh, substitute
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Addition,
    AtState,
    Covariance,
    Event,
    Expr,
    Indicator,
    Number,
    Product,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
)

# Symbols of one variable under one sum can trade names if their uses look alike. Past this many ways, they don't.
_MOST_ORDERS = 24


def alike(one: Expr, other: Expr) -> bool:
    """Whether the two differ only in the order of factors and in the names of bound symbols."""
    if one.free != other.free:
        return False
    digests = Digests()
    return one == other or (_outcomes(one) == _outcomes(other) and digests.digest(one) == digests.digest(other))


def _outcomes(expr: Expr) -> set[frozenset[str]]:
    """What each term is about. No renaming changes it, so it spares the digests of most expressions that differ."""
    return {frozenset([event.variable for event in term.outcome]) for term in expr.terms()}


class Digests:
    """Cryptographic hashes, which are equal for expressions that are alike, and if asked for A + B and B + A."""

    def __init__(self, addends_commute: bool = False) -> None:
        self._addends_commute = addends_commute
        self._done: dict[int, tuple[bytes, Sequence[Symbol], Expr]] = {}  # by id, so each keeps its part alive
        self._retries = 0

    def digest(self, expr: Expr) -> bytes:
        # One renaming of all the sums spares renaming the parts below each of them again.
        return run(self._of(substitute(expr, {}, throughout=True)))[0]

    def naming_order(self, whole: Sum) -> Sequence[Symbol]:
        """The sum's symbols, in the order in which sums that are alike give them the same names."""
        first, *others = _orders(whole)
        return run(self._of(whole))[1] if others else first

    def _of(self, part: Expr) -> Recursion[tuple[bytes, Sequence[Symbol], Expr]]:
        """The digest, and for a sum the order of its symbols that gave it."""
        if id(part) in self._done:
            return self._done[id(part)]
        form: object
        chosen: Sequence[Symbol] = ()
        if isinstance(part, Term):
            form = _events(part.outcome), _events(part.do), _events(part.given)
        elif isinstance(part, Value):
            form = (*part.symbol, part.state) if isinstance(part, AtState) else tuple(part.symbol)
        elif isinstance(part, Covariance):
            form = sorted(part.names[:2]), sorted(part.given)
        elif isinstance(part, Slope):
            form = part.names[:2], sorted(part.held)
        elif isinstance(part, Number):
            form = part.value.as_integer_ratio()
        elif isinstance(part, Sum):
            bodies: list[tuple[bytes, Sequence[Symbol]]] = []
            for order in _orders(part):
                self._retries += bool(bodies)  # nested sums multiply their orders
                limits.require(self._retries, limits.RENAMINGS, "ways to name the sums' symbols", "Nest fewer sums.")
                names = fresh(order, part.free)
                bodies.append(((yield self._of(substitute(part.body, names)))[0], order))
            body, chosen = min(bodies, key=lambda pair: pair[0])
            form = sorted(map(tuple, names.values())), body
        else:
            children, addends = [], _addends(part) if self._addends_commute and isinstance(part, Addition) else ()
            for child in addends or part.children:
                children.append((yield self._of(child))[0])
            form = sorted(children) if addends or isinstance(part, Product) else children
            if isinstance(part, Indicator):
                form = children, part.relation, part.bound.as_integer_ratio()
        self._done[id(part)] = (
            blake2b(ascii((type(part).__name__, form)).encode(), digest_size=32).digest(),
            chosen,
            part,
        )
        return self._done[id(part)]


def _addends(part: Expr) -> list[Expr]:
    """The terms of A + B + C, which is read from the left."""
    found = []
    while isinstance(part, Addition):
        part, last = part.children
        found.append(last)
    return [part, *found]


def _events(events: Iterable[Event]) -> list[str]:
    forms = []
    for name, value, world in events:
        # The length keeps a name apart from what follows it.
        form = f"{len(name)}:{name}{[value.primes if isinstance(value, Symbol) else value]}"
        forms.append(f"{form}{_events(world)}" if world else form)
    return sorted(set(forms))


def _orders(node: Sum) -> Iterator[Sequence[Symbol]]:
    """The orders in which to name a sum's symbols: by variable, then by use, then in every way."""
    times = Counter(symbol.variable for symbol in node.symbols)
    if len(times) == len(node.symbols):
        yield sorted(node.symbols)
        return
    rank = {s: (s.variable, _uses(node.body, s) if times[s.variable] > 1 else []) for s in sorted(node.symbols)}
    groups = [list(group) for _, group in groupby(sorted(rank, key=rank.__getitem__), key=rank.__getitem__)]
    if prod(factorial(len(group)) for group in groups) > _MOST_ORDERS:
        yield [*chain.from_iterable(groups)]
    else:
        yield from ([*chain.from_iterable(each)] for each in product(*map(permutations, groups)))


def _uses(body: Expr, symbol: Symbol) -> list[str]:
    """The terms in which the symbol is free, in words that name no symbol."""
    found, seen, pending = set(), {id(body)}, [body] if symbol in body.free else []
    while pending:
        node = pending.pop()
        if isinstance(node, Term):
            roles = node.outcome, node.do, node.given
            found.add(
                ascii([sorted((e.variable, e.value if isinstance(e.value, str) else "") for e in r) for r in roles])
            )
        pending += [child for child in node.children if symbol in child.free and id(child) not in seen]
        seen.update(map(id, node.children))
    return sorted(found)
