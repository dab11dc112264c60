"""Formulas that are put together without needless signs, zeros and common factors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Context
from fractions import Fraction

from docalc.kernel.terms import ONE, ZERO, Addition, Determinant, Difference, Expr, Number, Ratio, factors, product

Weighted = tuple[Fraction | int, Expr]  # a number times an expression; the number is 0 where the whole is
NOTHING: Weighted = 0, ONE
_EXACT = Context(prec=10_000)


def times(*parts: Expr) -> Expr:
    return product([part for part in parts if part is not ONE])


def total(terms: Iterable[Weighted]) -> Expr:
    """The sum, which starts with a positive term if there is one."""
    kept = [term for term in terms if term[0]]
    first = next((place for place, (weight, _) in enumerate(kept) if weight > 0), None)
    found = ZERO if first is None else _scaled(*kept.pop(first))
    for weight, part in kept:
        found = (Addition if weight > 0 else Difference)(found, _scaled(max(weight, -weight), part))
    return found


def weighted_total(terms: Iterable[Weighted]) -> Weighted:
    """The sum, with the sign left outside if every term is negative."""
    if len(kept := [term for term in terms if term[0]]) < 2:
        return kept[0] if kept else NOTHING
    sign = 1 if any(weight > 0 for weight, _ in kept) else -1
    return sign, total([(sign * weight, part) for weight, part in kept])


def _scaled(weight: Fraction | int, part: Expr) -> Expr:
    return part if weight == 1 else times(Number(_EXACT.divide(weight.numerator, weight.denominator)), part)


def determinant(matrix: Sequence[Sequence[Weighted]]) -> Weighted:
    """Written out up to two rows, and wherever a row or a column has one entry."""
    rows, found = [list(row) for row in matrix], list[Weighted]()
    while rows:
        cells = [(i, j) for i, row in enumerate(rows) for j, (weight, _) in enumerate(row) if weight]
        across, down = Counter(i for i, _ in cells), Counter(j for _, j in cells)
        if min(len(across), len(down)) < len(rows):
            return NOTHING
        if not (lone := [(i, j) for i, j in cells if 1 in (across[i], down[j])]):
            break
        i, j = lone[0]
        weight, part = rows.pop(i)[j]
        found.append(((-1) ** (i + j) * weight, part))
        rows = [row[:j] + row[j + 1 :] for row in rows]
    if len(rows) == 2:
        (a, b), (c, d) = rows
        found.append(weighted_total([multiplied(a, d), multiplied((-1, ONE), b, c)]))
    elif rows:
        found.append((1, Determinant(*[total([entry]) for row in rows for entry in row])))
    return multiplied(*found)


def multiplied(*terms: Weighted) -> Weighted:
    weight: Fraction | int = 1
    for each, _ in terms:
        weight *= each
    return weight, times(*[part for _, part in terms])


def cramer(matrix: Sequence[Sequence[Weighted]], right: Sequence[Weighted], place: int) -> Expr:
    """One unknown of a square system of equations, by Cramer's rule. The entries' weights are signs."""
    changed = [[*row[:place], entry, *row[place + 1 :]] for row, entry in zip(matrix, right, strict=True)]
    (sign, top), (other, bottom) = determinant(changed), determinant(matrix)
    above, below = Counter(factors(top)), Counter(factors(bottom))
    top, bottom = times(*(above - below).elements()), times(*(below - above).elements())
    if sign * other < 0 and type(top) is Difference:
        sign, top = -sign, Difference(*top.children[::-1])
    return total([(sign * other, top if bottom is ONE else Ratio(top, bottom))])
