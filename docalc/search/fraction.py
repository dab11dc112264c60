"""Moves of pure algebra on a formula: cancelling, and moving sums."""

from collections.abc import Iterator
from typing import NamedTuple

from docalc.expr.digest import alike
from docalc.expr.places import transform
from docalc.kernel.axioms import positive
from docalc.kernel.bits import members
from docalc.kernel.terms import ONE, Expr, Product, Ratio, Sum, Symbol, product, summed


class Fraction(NamedTuple):
    """A part of a formula, read as Σ_symbols of the top factors over the bottom factors."""

    symbols: tuple[Symbol, ...]
    top: list[Expr]
    bottom: list[Expr]

    @classmethod
    def of(cls, node: Expr) -> "Fraction":
        found = cls(node.symbols if isinstance(node, Sum) else (), [], [])
        pending = [(node.body if isinstance(node, Sum) else node, True)]
        while pending:
            part, above = pending.pop()
            if isinstance(part, Product):
                pending += [(factor, above) for factor in reversed(part.children)]
            elif isinstance(part, Ratio):
                pending += [(part.children[1], not above), (part.children[0], above)]
            elif part is not ONE:
                (found.top if above else found.bottom).append(part)
        return found

    def without(self, *gone: Expr, put: Expr | None = None) -> "Fraction":
        """With some factors taken out, and one put in place of the first."""
        top, bottom = list(self.top), list(self.bottom)
        for factor in gone:
            side = top if any(part is factor for part in top) else bottom
            index = next(index for index, part in enumerate(side) if part is factor)
            side[index : index + 1] = [put] if put and factor is gone[0] else []
        return Fraction(self.symbols, top, bottom)

    def expression(self) -> Expr:
        top = product(sorted(self.top, key=lambda factor: bool(factor.children)))
        return summed(self.symbols, Ratio(top, product(self.bottom)) if self.bottom else top)


def cancelled(fraction: Fraction) -> Expr | None:
    """Cancel equal factors, also where a sum holds one that does not depend on it."""
    if not fraction.bottom:
        return None
    top, bottom = (list(_factored(side)) for side in (fraction.top, fraction.bottom))
    before = len(bottom)
    for below in list(bottom):
        twins = [each for each in top if each.size == below.size and each.free == below.free and alike(each, below)]
        if twins and positive(below):
            top.remove(twins[0])
            bottom.remove(below)
    return Fraction(fraction.symbols, top, bottom).expression() if len(bottom) < before else None


def _factored(factors: list[Expr]) -> Iterator[Expr]:
    for factor in factors:
        if isinstance(factor, Sum):
            inner = Fraction.of(factor)
            if outside := [part for part in inner.top if part.free.isdisjoint(inner.symbols)]:
                yield from outside
                factor = inner.without(*outside).expression()
        yield factor


def sums_inward(formula: Expr) -> Expr:
    """Let each sum cover only the factors that name its symbol. The same object comes back if none can move."""

    def push(node: Expr) -> Expr:
        if not (isinstance(node, Sum) and isinstance(node.body, Product)):
            return node
        parts = list(node.body.children)
        left = (1 << len(parts)) - 1  # the factors that no inner sum has taken, as a set of places in `parts`
        covers = dict.fromkeys(node.symbols, 0)  # the same for those that name each symbol
        for index, part in enumerate(parts):
            for symbol in part.free.intersection(node.symbols):
                covers[symbol] |= 1 << index
        while covers and (least := min(reversed(covers.values()), key=int.bit_count)) not in (0, left):
            own = tuple([symbol for symbol, cover in covers.items() if cover == least])
            inner = 1 << len(parts)
            parts.append(Fraction(own, [parts[index] for index in members(least)], []).expression())
            left ^= least | inner
            covers = {s: (each | inner) & left if each & least else each for s, each in covers.items() if each != least}
        if len(covers) == len(node.symbols):
            return node
        return Fraction(tuple(covers), [parts[index] for index in members(left)], []).expression()

    return transform(formula, push)
