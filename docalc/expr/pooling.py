"""A formula may name a symbol that its query lacks. Any value of it serves, so numbers are pooled over all of them."""

from collections.abc import Iterable
from itertools import groupby

from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import Additive, Event, Expr, Ratio, Sum, Symbol, Term


class Pool(Sum):
    """The mean over the symbols' values at which the body is defined, weighted by their probability."""


def pooled(formula: Expr, query: Expr) -> Expr:
    """The formula with a `Pool` over its idle symbols.

    The sides of a contrast are pooled one by one, so that it equals the contrast of the separate answers.
    """

    def visit(part: Expr, asked: Expr) -> Recursion[Expr]:
        if not (idle := part.free - query.free):
            return part
        if isinstance(asked, Additive | Ratio) and type(part) is type(asked):
            (left, right), (asked_left, asked_right) = part.children, asked.children
            return part.with_children([(yield visit(left, asked_left)), (yield visit(right, asked_right))])
        return Pool(sorted(idle), part)

    return formula if formula.free <= query.free else run(visit(formula, query))


def pooling_weights(idle: Iterable[Symbol]) -> list[Term]:
    """The terms whose product is the probability of the idle symbols' values."""
    groups = groupby(sorted(idle, key=lambda symbol: symbol[::-1]), key=lambda symbol: symbol.primes)
    return [Term([Event(symbol.variable, symbol) for symbol in group]) for _, group in groups]
