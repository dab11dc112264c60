"""Expressions: probabilities, expectations and covariances, joined by sums and the four operations.

Three things are kept apart: a variable is a name in the graph, a `Symbol` stands for any one of its values, and a
state is the label of one value. Expressions are never changed once built, so they share their parts, and a walk must
meet each shared part only once.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from math import isqrt
from operator import ge, gt, le, lt
from typing import Any, NamedTuple, TypeVar

from docalc.kernel.errors import require_size

MOST_FACTORS = 100_000

_NO_SYMBOLS: frozenset["Symbol"] = frozenset()

T = TypeVar("T")


class Symbol(NamedTuple):
    """A value of a variable that is left open: X, or another one, X'."""

    variable: str
    primes: int = 0


class Event(NamedTuple):
    """A variable that takes a value: a symbol, or the label of a state.

    `world` is a counterfactual's subscript. Inside one, the value None sets the variable to what it would be in its
    own world, as M in Y_{X=1, M_{X=0}}. The outcome of an expectation has the value None too.
    """

    variable: str
    value: Symbol | str | None
    world: tuple["Event", ...] = ()


def plain(variable: str) -> Event:
    """The variable at its own unprimed symbol."""
    return Event(variable, Symbol(variable))


def nested_events(events: Iterable[Event]) -> list[Event]:
    """The events, and all those in their subscripts."""
    found = list(events)
    for event in found:
        if event.world:
            found += event.world
    return found


def unordered(events: Iterable[Event]) -> frozenset[Hashable]:
    return frozenset([(*event[:2], unordered(event.world)) if event.world else event for event in events])


class Expr:
    """Two expressions are equal if they differ only in the order of factors, of events and of a sum's symbols."""

    def __init__(self, children: tuple["Expr", ...], free: frozenset[Symbol], size: int) -> None:
        self.children = children
        self.free = free  # the symbols that no sum binds
        self.size = size  # how often the terms name a variable, with shared parts written out
        self._hash: int | None = None

    def with_children(self, children: Sequence["Expr"]) -> "Expr":
        return self

    def content(self) -> Hashable:
        """What the expression holds apart from its children."""
        return None

    def parts(self) -> Iterator["Expr"]:
        """Each distinct part once, children before their parents, left to right."""
        seen, stack = set(), [(self, iter(self.children))]
        while stack:
            for child in stack[-1][1]:
                if id(child) not in seen:
                    seen.add(id(child))
                    if child.children:
                        stack.append((child, iter(child.children)))
                        break
                    yield child
            else:
                yield stack.pop()[0]

    def terms(self) -> list["Term"]:
        return [part for part in self.parts() if isinstance(part, Term)]

    def covariances(self) -> list["Covariance"]:
        return [part for part in self.parts() if isinstance(part, Covariance)]

    def slopes(self) -> list["Slope"]:
        return [part for part in self.parts() if isinstance(part, Slope)]

    def needs(self) -> list["Term"]:
        """What it takes to work the expression out: its terms, and the joint distribution behind each covariance."""
        return [*self.terms(), *(Term(map(plain, dict.fromkeys(each.names))) for each in self.covariances())]

    def variables(self) -> set[str]:
        """Every variable that the expression names, free or bound."""
        found = {symbol.variable for symbol in self.free}
        for part in self.parts():
            if isinstance(part, Term):
                found.update([event.variable for event in nested_events(part.events)])
            elif isinstance(part, Sum):
                found.update([symbol.variable for symbol in part.symbols])
            elif isinstance(part, Covariance | Slope):
                found.update(part.names)
        return found

    def _compared(self) -> Sequence["Expr"]:
        # Equal factors have equal hashes, so sorting lines them up. A collision can only hide an equality.
        return sorted(self.children, key=hash) if isinstance(self, Product) else self.children

    def __hash__(self) -> int:
        pending = [self]
        while self._hash is None:
            if unhashed := [child for child in pending[-1].children if child._hash is None]:
                pending += unhashed
            else:
                part = pending.pop()
                part._hash = hash((type(part), part.content(), *part._compared()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expr):
            return False
        pending, seen = [(self, other)], set()
        while pending:
            a, b = pending.pop()
            if a is not b and (id(a), id(b)) not in seen:
                if type(a) is not type(b) or len(a.children) != len(b.children) or a.content() != b.content():
                    return False
                seen.add((id(a), id(b)))
                pending += zip(a._compared(), b._compared(), strict=True)
        return True


class Term(Expr):
    """P(outcome | do(do), given)."""

    def __init__(self, outcome: Iterable[Event], do: Iterable[Event] = (), given: Iterable[Event] = ()) -> None:
        self.outcome, self.do, self.given = tuple(outcome), tuple(do), tuple(given)
        self.events = self.outcome + self.do + self.given
        events = nested_events(self.events)
        super().__init__((), frozenset([event[1] for event in events if type(event[1]) is Symbol]), len(events))

    def content(self) -> Hashable:
        return unordered(self.outcome), unordered(self.do), unordered(self.given)

    @property
    def distinct(self) -> bool:
        """Whether this is an ordinary term: no subscript, and no variable twice."""
        return len({event.variable for event in self.events}) == self.size

    @property
    def counterfactual(self) -> bool:
        return self.size > len(self.events)


class Expectation(Term):
    """E[outcome | do(do), given], for one outcome whose value is None."""


class Covariance(Expr):
    """Cov(left, right | given): the covariance of what linear regression on `given` leaves of the two variables.

    It is one number, so it holds names and no symbols. With one name on both sides it is Var(left | given).
    """

    def __init__(self, left: str, right: str, given: Iterable[str] = ()) -> None:
        self.left, self.right, self.given = left, right, tuple(dict.fromkeys(given))
        self.names = (left, right, *self.given)
        super().__init__((), frozenset(), len(self.names))

    def content(self) -> Hashable:
        return frozenset([self.left, self.right]), frozenset(self.given)


class Slope(Expr):
    """Effect(cause, response | held): in a linear model, the effect of one unit of the cause while others are held."""

    word = "Effect"

    def __init__(self, cause: str, response: str, held: Iterable[str] = ()) -> None:
        self.cause, self.response, self.held = cause, response, tuple(dict.fromkeys(held))
        self.names = (cause, response, *self.held)
        super().__init__((), frozenset(), len(self.names))

    def content(self) -> Hashable:
        return self.cause, self.response, frozenset(self.held)


class Coefficient(Slope):
    """Coef(cause, response): the path coefficient of an edge, which is the effect with all other parents held."""

    word = "Coef"


class Value(Expr):
    """The number that a symbol's state spells: the first Y in Σ_{Y} Y P(Y)."""

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol
        super().__init__((), frozenset([symbol]), 1)

    def content(self) -> Hashable:
        return self.symbol


class AtState(Value):
    """1 where a symbol has the state, and 0 elsewhere: 1[A=low]."""

    def __init__(self, symbol: Symbol, state: str) -> None:
        self.state = state
        super().__init__(symbol)

    def content(self) -> Hashable:
        return self.symbol, self.state


class Number(Expr):
    """A constant that is not negative."""

    def __init__(self, value: Decimal | int | str) -> None:
        self.value = Decimal(value)
        super().__init__((), frozenset(), 1)

    def content(self) -> Hashable:
        return self.value


class Sum(Expr):
    """The body summed over all values of the symbols, whether or not it names them. They hide those of outer sums."""

    def __init__(self, symbols: Iterable[Symbol], body: Expr) -> None:
        self.symbols, self.body = tuple(dict.fromkeys(symbols)), body
        super().__init__((body,), body.free.difference(self.symbols), body.size)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return type(self)(self.symbols, children[0])

    def content(self) -> Hashable:
        return frozenset(self.symbols)


class Operation(Expr):
    def __init__(self, *operands: Expr) -> None:
        free = _NO_SYMBOLS.union(*[operand.free for operand in operands])
        super().__init__(operands, free, sum([operand.size for operand in operands]))

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return product(children) if isinstance(self, Product) else type(self)(*children)


class Product(Operation):
    """Two or more factors, none of them a product. Build one with `product`."""


class Ratio(Operation):
    """The first child over the second."""


class Additive(Operation):
    """The first child plus the second, times `sign`."""

    sign = 1


class Addition(Additive):
    pass


class Difference(Additive):
    sign = -1


class Determinant(Operation):
    """The children are the entries of a square matrix, row by row. They hold no terms and no symbols."""

    @property
    def order(self) -> int:
        return isqrt(len(self.children))

    def rows(self, entries: Sequence[T]) -> list[list[T]]:
        """Anything that has been worked out for each child, as the rows of the matrix."""
        return [list(entries[start : start + self.order]) for start in range(0, len(entries), self.order)]


class Indicator(Operation):
    """1 where the child, a `Value`, stands in the relation to the bound, and 0 elsewhere: 1[Y>0]."""

    def __init__(self, child: Expr, relation: str, bound: Decimal) -> None:
        self.relation, self.bound = relation, bound
        super().__init__(child)

    def holds(self, number: Any, kind: Callable[[Decimal], Any] = Decimal) -> Any:
        """The comparison of a number with the bound, which is first made that `kind` of number."""
        return {"<": lt, "<=": le, ">": gt, ">=": ge}[self.relation](number, kind(self.bound))

    def with_children(self, children: Sequence[Expr]) -> Expr:
        if isinstance(child := children[0], Value):
            return Indicator(child, self.relation, self.bound)
        # A state has taken the symbol's place, as a number or as 0 minus one.
        *zero, number = [part.value for part in child.parts() if isinstance(part, Number)]
        return ONE if self.holds(number.copy_negate() if zero else number) else ZERO

    def content(self) -> Hashable:
        return self.relation, self.bound


ZERO, ONE = Number(0), Number(1)


def factors(expr: Expr) -> tuple[Expr, ...]:
    """The factors of a product; anything else is its own one factor."""
    return expr.children if isinstance(expr, Product) else (expr,)


def product(parts: Iterable[Expr]) -> Expr:
    """The product of any number of factors."""
    flat = [factor for part in parts for factor in (part.children if isinstance(part, Product) else (part,))]
    require_size(len(flat), MOST_FACTORS, "factors in one product")
    return Product(*flat) if len(flat) > 1 else flat[0] if flat else ONE


def summed(symbols: Iterable[Symbol], body: Expr) -> Expr:
    """The sum over any number of symbols."""
    symbols = tuple(symbols)
    return Sum(symbols, body) if symbols else body
