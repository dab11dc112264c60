"""Arithmetic at the trial model that remembers how each number came about, so that a result has a formula."""

from functools import cache

from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import ONE, Expr, Ratio
from docalc.search.linear.algebra import NOTHING, Weighted, multiplied, times, total, weighted_total
from docalc.search.linear.knowledge import PRIME


class OutOfBudget(Exception):
    pass


class Numbers:
    """Of several ways to one number, or to its negative, the shortest is kept."""

    def __init__(self, budget: int) -> None:
        self.budget = budget  # of operations
        self._sizes = {0: 0, 1: 0, PRIME - 1: 0}
        self._origins: dict[int, Weighted | tuple[int, int, int] | tuple[int, int]] = {0: NOTHING, 1: (1, ONE)}
        self._inverse = cache(lambda number: pow(number, -1, PRIME))

    def given(self, value: int, formula: Weighted, size: int) -> int:
        return self._noted(value % PRIME, size, formula)

    def minus_product(self, start: int, one: int, other: int) -> int:
        sizes, self.budget = self._sizes, self.budget - 1
        if self.budget < 0:
            raise OutOfBudget
        size = sizes[start] + sizes[one] + sizes[other] + 1
        return self._noted((start - one * other) % PRIME, size, (start, one, other))

    def quotient(self, top: int, bottom: int) -> int:
        size = self._sizes[top] + self._sizes[bottom] + 1
        return self._noted(top * self._inverse(bottom) % PRIME, size, (top, bottom))

    def _noted(self, value: int, size: int, origin: Weighted | tuple[int, int, int] | tuple[int, int]) -> int:
        if size < self._sizes.get(value, size + 1):
            self._sizes[value] = self._sizes[PRIME - value] = size
            self._origins.pop(PRIME - value, None)
            self._origins[value] = origin
        return value

    def formula(self, value: int) -> Expr:
        done: dict[int, Weighted] = {}

        def visit(number: int) -> Recursion[Weighted]:
            if number not in self._origins:
                return multiplied((-1, ONE), (yield visit(PRIME - number)))
            if number not in done:
                origin, parts = self._origins[number], []
                if isinstance(formula := origin[1], Expr):
                    return origin[0], formula
                for each in origin:
                    assert isinstance(each, int)
                    parts.append((yield visit(each)))
                if len(parts) == 3:
                    done[number] = weighted_total([parts[0], multiplied((-1, ONE), _product(*parts[1:]))])
                else:
                    (sign, top), (other, bottom) = parts
                    if isinstance(bottom, Ratio):
                        top, bottom = times(top, bottom.children[1]), bottom.children[0]
                    done[number] = sign * other, top if bottom is ONE else Ratio(top, bottom)
            return done[number]

        return total([run(visit(value))])


def _product(one: Weighted, other: Weighted) -> Weighted:
    """a / b in place of [1 / b] a."""
    for (sign, first), (weight, second) in (one, other), (other, one):
        if isinstance(first, Ratio) and first.children[0] is ONE:
            return sign * weight, Ratio(second, first.children[1])
    return multiplied(one, other)
