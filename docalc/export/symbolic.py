"""A formula in sympy, as sums over indexed tables."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from math import prod
from numbers import Real
from typing import Any

import numpy as np
import sympy

from docalc import limits
from docalc.errors import DocalcError, listing, match_name
from docalc.export.arguments import Arguments
from docalc.graph.graph import Graph, as_names
from docalc.kernel.binding import fresh
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Additive,
    AtState,
    Covariance,
    Determinant,
    Expectation,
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
from docalc.numeric.cpts import NetworkLike, checked, parent_graph
from docalc.numeric.evaluate import state_numbers
from docalc.numeric.table import state_index
from docalc.syntax.expressions import respelled
from docalc.syntax.printer import Printer, printed

# sympy writes shared parts out, and recurses on Python's stack.
SYMPY_SIZE = 100_000
SYMPY_DEPTH = 100
SYMPY_CELLS = 1_000_000

Scope = Mapping[Symbol, Symbol]


def to_sympy(
    formula: Expr,
    cpts: Mapping[str, Any] | NetworkLike | None = None,
    states: Mapping[str, Iterable[object] | int] | None = None,
) -> Any:
    """Sums over the positions of states. A free symbol X is `sympy.Symbol("X")`, and stands for a position too.

    Each term is an `IndexedBase` under its printed name, and X has "|X|" states unless `states` lists or counts them.
    With `cpts`, in the form that Network takes but with fractions or symbols as entries, each term is written out in
    those tables, and `.doit()` gives the exact answer.
    """
    limits.require(formula.size, SYMPY_SIZE, "variables in a formula for sympy", "Use compile or to_numpy_source.")
    if not isinstance(states, Mapping | None):
        raise DocalcError('states lists or counts each variable\'s states, as in {"X": ["low", "high"], "Y": 2}.')
    labels = {
        name: tuple(map(str, range(each) if isinstance(each, int) else as_names(each)))  # type: ignore[arg-type]
        for name, each in (states or {}).items()
    }
    tables: _Terms | _Cpts
    if cpts is None:
        tables = _Terms(formula, labels)
    else:
        tables = _Cpts(cpts, labels)
        formula = respelled(formula, tables.graph.name)
    labels = tables.states

    def visit(node: Expr, scope: Scope, taken: frozenset[Symbol], depth: int) -> Recursion[Any]:
        limits.require(depth, SYMPY_DEPTH, "levels in a formula for sympy", "Use compile or to_numpy_source.")
        if isinstance(node, Number):
            return _exact(node.value)
        if isinstance(node, Indicator) and (symbol := next(iter(node.free))).variable in labels:
            numbers = state_numbers(symbol.variable, labels[symbol.variable])
            return sympy.Array(node.holds(numbers, float).astype(int).tolist())[_index(scope[symbol])]
        if isinstance(node, AtState) and (name := node.symbol.variable) in labels:
            return sympy.KroneckerDelta(_index(scope[node.symbol]), state_index(name, labels[name], node.state))
        if isinstance(node, Value) and node.symbol.variable in labels:
            return _values(node.symbol.variable, labels)[_index(scope[node.symbol])]
        if isinstance(node, Covariance | Slope) and cpts is not None:
            raise DocalcError(f"{printed(node)} is not written out in tables. Leave out cpts, and it is one symbol.")
        if isinstance(node, Term | Value | Covariance | Slope):
            return tables.leaf(node, scope, taken)
        names = fresh(node.symbols, taken) if isinstance(node, Sum) else {}
        parts = []
        for child in node.children:
            parts.append((yield visit(child, {**scope, **names}, taken.union(names.values()), depth + 1)))
        if isinstance(node, Sum):
            return _sum(parts[0], names.values(), labels)
        if isinstance(node, Determinant):
            return sympy.Determinant(sympy.ImmutableMatrix(node.rows(parts)))
        if isinstance(node, Product):
            return sympy.Mul(*parts)
        if isinstance(node, Indicator):
            return sympy.Piecewise((1, node.holds(parts[0], _exact)), (0, True))
        return parts[0] + node.sign * parts[1] if isinstance(node, Additive) else parts[0] / parts[1]

    return run(visit(formula, {symbol: symbol for symbol in formula.free}, formula.free, 0))


def _index(symbol: Symbol) -> Any:
    return sympy.Symbol(Printer().symbol(symbol))


def _sum(body: Any, symbols: Iterable[Symbol], states: Mapping[str, Sequence[str]]) -> Any:
    ranges = [
        (_index(s), 0, (len(states[s.variable]) if s.variable in states else sympy.Symbol(f"|{s.variable}|")) - 1)
        for s in symbols
    ]
    return sympy.Sum(body, *ranges) if ranges else body


def _values(variable: str, states: Mapping[str, Sequence[str]]) -> Any:
    return sympy.Array([_exact(number) for number in state_numbers(variable, states[variable]).tolist()])


def _exact(entry: Any) -> Any:
    """A float stands for the decimal that it prints as. Text is read as a fraction, never as code."""
    if isinstance(entry, sympy.Expr):
        return entry
    try:
        if isinstance(entry, Real | Decimal | str):
            return sympy.Rational(*Fraction(str(entry)).as_integer_ratio())
    except (ValueError, ZeroDivisionError):
        pass
    raise DocalcError(
        f"A table holds {entry!r}. Its entries are numbers, fractions or sympy expressions, in equal rows."
    )


class _Terms:
    """Each term as a table of its own."""

    def __init__(self, formula: Expr, states: Mapping[str, tuple[str, ...]]) -> None:
        self._arguments, self.states = Arguments(formula), dict(states)

    def leaf(self, node: Expr, scope: Scope, taken: frozenset[Symbol]) -> Any:
        place, symbols = self._arguments.use(node)
        name = sympy.Symbol("values of " * isinstance(node, Value) + printed(self._arguments.terms[place]))
        return sympy.IndexedBase(name)[tuple([_index(scope[symbol]) for symbol in symbols])] if symbols else name


class _Cpts:
    """Each term by the truncated factorisation of a causal network."""

    def __init__(self, cpts: Mapping[str, Any] | NetworkLike, states: Mapping[str, tuple[str, ...]]) -> None:
        self._causal = not (isinstance(cpts, NetworkLike) and cpts.confounded)
        if isinstance(cpts, NetworkLike):
            states, cpts = cpts.states, cpts.cpts
        try:
            self._tables = {
                name: (as_names(above), np.array(rows, dtype=object)) for name, (above, rows) in cpts.items()
            }
        except (AttributeError, TypeError, ValueError):
            raise DocalcError('cpts is a Network, or has the form {"Y": (["X"], rows)} that Network takes.') from None
        # Entries may be symbols, so uniform rows stand in while the names and the shapes are checked.
        uniform = {
            name: (above, np.ones(rows.shape) / prod(rows.shape[-1:])) for name, (above, rows) in self._tables.items()
        }
        tables, self.states = checked(uniform, states)
        self.graph = parent_graph(tables)
        self._arrays: dict[str, Any] = {}

    def leaf(self, node: Expr, scope: Scope, taken: frozenset[Symbol]) -> Any:
        assert isinstance(node, Term)
        if node.counterfactual or (node.do and not self._causal):
            raise DocalcError(f"These tables do not give {printed(node)}. Identify it first, and export its formula.")
        at = {
            name: _index(scope[value]) if isinstance(value, Symbol) else state_index(name, self.states[name], value)
            for name, value, _ in node.events
            if value is not None
        }
        do, given = ([event.variable for event in part] for part in (node.do, node.given))
        outcome = [event.variable for event in node.outcome]
        graph = self.graph.mutilate(do)
        if isinstance(node, Expectation):
            (symbol,) = fresh([Symbol(outcome[0])], taken).values()
            at[outcome[0]] = _index(symbol)
        # Given its parents and nothing below it, a node's distribution is its own table.
        parents = set(graph.parents(outcome))
        if len(outcome) == 1 and parents <= {*do, *given} and set(graph.descendants(outcome)).isdisjoint(given):
            chance = self._entry(outcome[0], at)
        else:
            top, bottom = (self._marginal(graph, names, do, at, taken) for names in (outcome + given, given))
            chance = top / bottom
        if isinstance(node, Expectation):
            return _sum(_values(outcome[0], self.states)[_index(symbol)] * chance, [symbol], self.states)
        return chance

    def _marginal(
        self, graph: Graph, names: list[str], do: list[str], at: Mapping[str, Any], taken: frozenset[Symbol]
    ) -> Any:
        ancestors = [name for name in graph.ancestors(names) if name not in do]
        hidden = list(fresh([Symbol(name) for name in ancestors if name not in names], taken).values())
        cells = prod(len(self.states[symbol.variable]) for symbol in hidden)
        limits.require(cells, SYMPY_CELLS, f"terms in the exact probability of {listing(names)}", "Use query.")
        at = {**at, **{symbol.variable: _index(symbol) for symbol in hidden}}
        return _sum(sympy.Mul(*[self._entry(name, at) for name in ancestors]), hidden, self.states)

    def _entry(self, name: str, at: Mapping[str, Any]) -> Any:
        parents, rows = self._tables[match_name(name, self._tables)]
        if name not in self._arrays:
            limits.require(rows.size, SYMPY_CELLS, f"cells in the table of {name} for sympy")
            self._arrays[name] = sympy.Array([_exact(entry) for entry in rows.flat], rows.shape)
            for row in np.reshape(self._arrays[name].tolist(), (-1, rows.shape[-1])):
                if (total := sympy.Add(*row)).is_number and abs(total - 1) > 1e-9:
                    raise DocalcError(f"A row in the table of {name} sums to {total}. Each must sum to 1.")
        return self._arrays[name][tuple([at[each] for each in (*parents, name)])]
