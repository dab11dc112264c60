"""The value of an expression cell by cell, in any arithmetic: fractions, sympy's expressions or arrays of replicates.

None stands for an undefined value. As in `Evaluation`, a product with an exact 0 is 0 all the same.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np

from docalc import limits
from docalc.kernel.ranges import ranges_of
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Additive,
    AtState,
    Covariance,
    Determinant,
    Expr,
    Indicator,
    Number,
    Product,
    Ratio,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
)
from docalc.numeric.evaluate import States, no_value, state_numbers
from docalc.numeric.table import state_index

MOST_VALUES = 200_000
MOST_ROWS = 10

Cell = Mapping[Symbol, str]
# A term's value, from the states of its symbols. Those that the indicators restrict have none.
TermValue = Callable[[Term, Cell, Sequence[Indicator]], Any]


def cell_values(
    expression: Expr,
    symbols: Sequence[Symbol],
    states: States,
    value: TermValue,
    ranges: bool = False,
    covariance: Callable[[Covariance], Any] | None = None,
) -> list[Any]:
    """A value for each setting of the symbols. With `ranges`, P(Y>0) is asked as one term, and not as a sum."""
    done: dict[tuple[object, ...], Any] = {}
    ranged = {id(part): ranges_of(part) for part in expression.parts() if ranges}

    def settings(some: Sequence[Symbol]) -> list[dict[Symbol, str]]:
        labels = [states(symbol.variable) for symbol in some]
        require(prod(map(len, labels)))
        return [dict(zip(some, cell, strict=True)) for cell in product(*labels)]

    def require(count: int) -> None:
        limits.require(count, MOST_VALUES, "values to work out one by one", "Give more variables a value.")

    def visit(node: Expr, cell: Cell) -> Recursion[Any]:
        key = id(node), *[cell[symbol] for symbol in sorted(node.free)]
        if key in done:
            return done[key]
        require(len(done))
        if found := ranged.get(id(node)) or (isinstance(node, Term) and (node, [])):
            result = value(found[0], {symbol: cell[symbol] for symbol in node.free}, found[1])
        elif isinstance(node, Covariance) and covariance:
            result = covariance(node)
        elif isinstance(node, Covariance | Slope):
            raise no_value(node)
        elif isinstance(node, AtState):
            name = node.symbol.variable
            result = Fraction(cell[node.symbol] == states(name)[state_index(name, states(name), node.state)])
        elif isinstance(node, Number):
            result = Fraction(node.value)
        elif isinstance(node, Value):
            result = Fraction(str(state_numbers(node.symbol.variable, [cell[node.symbol]])[0]))
        else:
            parts = []
            for inner in settings(node.symbols) if isinstance(node, Sum) else [{}]:
                for child in node.children:
                    parts.append((yield visit(child, {**cell, **inner})))
            result = _combined(node, parts)
        done[key] = result
        return result

    return [run(visit(expression, cell)) for cell in settings(symbols)]


def _combined(node: Expr, parts: Sequence[Any]) -> Any:
    if isinstance(node, Product) and any(np.all(part == 0) for part in parts):
        return Fraction(0)
    if any(part is None for part in parts):
        return None
    if isinstance(node, Indicator):
        return Fraction(node.holds(parts[0], Fraction))
    if isinstance(node, Additive):
        return parts[0] + node.sign * parts[1]
    if isinstance(node, Ratio):
        return None if np.any(parts[1] == 0) else parts[0] / parts[1]
    if isinstance(node, Determinant):
        return _determinant(node.rows(parts))
    assert isinstance(node, Sum | Product)
    return sum(parts) if isinstance(node, Sum) else prod(parts)


def _determinant(rows: Sequence[Sequence[Any]]) -> Any:
    """By Laplace's expansion, which never has to tell whether a pivot is 0."""
    limits.require(len(rows), MOST_ROWS, "rows in a determinant")
    minors: dict[tuple[int, ...], Any] = {(): 1}
    for size, row in enumerate(reversed(rows), 1):
        minors = {
            some: sum((-1) ** k * row[some[k]] * minors[some[:k] + some[k + 1 :]] for k in range(size))
            for some in combinations(range(len(rows)), size)
        }
    return minors.popitem()[1]
