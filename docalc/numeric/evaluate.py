"""The value of an expression, for any source of its terms' numbers: a network, or counts from data."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from docalc.errors import DocalcError, listing
from docalc.expr.places import open_symbols
from docalc.expr.pooling import Pool, pooling_weights
from docalc.expr.value_labels import code_of
from docalc.kernel.binding import fresh, substitute
from docalc.kernel.labels import TRUTH
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    ZERO,
    Addition,
    Additive,
    AtState,
    Covariance,
    Determinant,
    Event,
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
from docalc.numeric.plan import Axes
from docalc.numeric.scalars import finite
from docalc.numeric.table import Array, Table, require_cells, state_index
from docalc.numeric.tape import Entry, Tape
from docalc.syntax.printer import printed

States = Callable[[str], Sequence[str]]


class UndefinedCell(DocalcError):
    """The answer needs a cell that has no value: one with impossible conditions or no rows, or a division by 0."""


class Model(Protocol):
    """What gives terms their numbers. It may answer each term from another data set."""

    def states(self, variable: str) -> Sequence[str]:
        """The labels of a variable's states."""

    def array(self, term: Term) -> Array:
        """The term's values, with an axis for each of `sorted(term.free)`, and NaN where it is undefined."""

    def why_undefined(self, cell: Term) -> str:
        """The cause and the way out, in whole sentences, for an undefined term whose every value is a state."""


@runtime_checkable
class Moments(Protocol):
    """A model that gives covariances too."""

    def covariance(self, covariance: Covariance) -> float: ...


@runtime_checkable
class Unlabelled(Protocol):
    """A model whose states have no labels, and which is told where each one stands."""

    def indicator(self, at: AtState) -> Array: ...


def term_index(term: Term, states: States, events: Iterable[Event] | None = None) -> tuple[Any, ...]:
    """The index that takes a term's array out of a table with one axis for each event, by default all of the term's."""
    symbols = sorted(term.free)
    grids = dict(zip(symbols, np.indices([len(states(s.variable)) for s in symbols], sparse=True), strict=True))
    return tuple(
        grids[value] if isinstance(value, Symbol) else state_index(variable, states(variable), value)
        for variable, value, _ in (term.events if events is None else events)
    )


def no_value(part: Covariance | Slope) -> DocalcError:
    if isinstance(part, Slope):
        way_out = 'Identify it with assume="linear", or ask for the difference of two means under do().'
        return DocalcError(f"{printed(part)} belongs to a linear model. {way_out}")
    return DocalcError(
        f"{printed(part)} has a value on data, a covariance matrix, a GaussianNetwork or a StructuralModel."
    )


def state_numbers(variable: str, states: Sequence[str]) -> Array:
    """The numbers that a variable's labels spell."""
    numbers = []
    for state in states:
        numbers.append(finite(TRUTH.get(code_of(state).lower(), code_of(state))))
        if numbers[-1] is None:
            example = Term([Event(variable, state)])
            raise DocalcError(
                f"{variable} has no mean or range, as its state {state!r} is not a number. Ask for {printed(example)}."
            )
    return np.array(numbers)


def axis_name(symbol: Symbol) -> str:
    return symbol.variable + "'" * symbol.primes


class Jacobian(NamedTuple):
    """Derivatives of an answer's numbers by a term's array. A number reads only its own state of a tied symbol."""

    ties: dict[Symbol, int]  # the answer's axis for each such symbol
    others: list[Symbol]
    values: Array  # with the answer's axes, and then one for each of the others


class Evaluation:
    """An expression worked out on a model.

    `symbols` orders the result's axes, and may add some on which it does not depend. The model is asked for
    probabilities only, unless `means` says that it gives expectations too. The weights of a `Pool` are terms like any
    other: P(Z), for an idle Z. The model is not asked for the `known` terms, such as a policy's own chances.
    """

    def __init__(
        self,
        expression: Expr,
        model: Model,
        symbols: Sequence[Symbol] | None = None,
        means: bool = False,
        known: Mapping[Term, Array] = {},
    ) -> None:
        self._model, self._means, self._known = model, means, known
        self._sizes: list[int] = []
        self._symbols: list[Symbol] = []  # of each axis
        self._axis: dict[Symbol, int] = {}
        self._tape = Tape(self._sizes)
        self._done: dict[int, Entry] = {}
        self._terms: dict[tuple[Any, ...], Entry] = {}
        self._uses = Counter([id(child) for part in expression.parts() for child in part.children])
        self.symbols = tuple(open_symbols(expression) if symbols is None else symbols)
        self.states = {axis_name(symbol): model.states(symbol.variable) for symbol in self.symbols}
        self._shape = self._costed(self.symbols, "the answer")
        self._result = self._tape.contract([run(self._visit(expression))], self._axes(self.symbols))

    @property
    def values(self) -> Array:
        """An axis for each of `symbols`, and NaN where the result is undefined."""
        return self._result.with_nan().reshape(self._shape)

    def table(self, name: str = "value") -> Table:
        """The result. An undefined cell that reaches it with weight is an error that names the cell."""
        if self._result.undefined is not None:
            raise UndefinedCell(self.why_undefined())
        return Table(self.states, self.values, name)

    def gradient(self, seed: ArrayLike = 1.0) -> dict[Term, Array]:
        """The gradient of the sum of seed * values with respect to the array of each term that the model gave.

        For one cell of a table, the seed is that cell's indicator.
        """
        flow = np.broadcast_to(np.asarray(seed, dtype=float), self._shape).reshape(self._result.values.shape)
        slopes: dict[Term, Array] = {}
        for entry, slope in self._tape.gradients(self._result, flow):
            if entry.operation == "given" and (term := entry.subject) is not None:
                slopes[term] = slopes.get(term, 0) + np.reshape(slope, self._costed(sorted(term.free), "a term"))
        return slopes

    def jacobians(self, most: int) -> dict[Term, list[Jacobian]] | None:
        """For each term, the parts that add up to its derivatives. None if one would have over `most` numbers."""
        if (parts := self._tape.jacobians(self._result, most)) is None:
            return None
        places = [place for place, size in enumerate(self._shape) if size != 1]
        found: dict[Term, list[Jacobian]] = {}
        for entry, ties, values in parts:
            if (term := entry.subject) is not None:
                tied = {self._symbols[a]: places[t] for a, t in zip(entry.axes, ties, strict=True) if t is not None}
                others = sorted(term.free - tied.keys())
                shape = [*self._shape, *self._costed(others, "a term")]
                found.setdefault(term, []).append(Jacobian(tied, others, values.reshape(shape)))
        return found

    def why_undefined(self) -> str:
        """Names one cell that leaves the result undefined."""
        entry, cells = list(self._tape.culprits(self._result))[-1]
        place = dict(zip([self._symbols[axis] for axis in entry.axes], np.argwhere(cells)[0], strict=True))
        cell = {s: self._model.states(s.variable)[place.get(s, 0)] for s in sorted(entry.subject.free)}
        if entry.operation == "given":
            term = substitute(entry.subject, cell)
            assert isinstance(term, Term)
            return f"The answer needs {printed(term)}, which is undefined. {self._model.why_undefined(term)}"
        where = f" at {listing(f'{axis_name(s)}={state}' for s, state in cell.items())}" if cell else ""
        divisor = printed(entry.subject) if entry.subject.size < 60 else "a part of the formula"
        return f"The answer divides by {divisor}, which is 0{where}. Ask about values that can occur."

    def _new_axis(self, symbol: Symbol) -> int:
        self._symbols.append(symbol)
        self._sizes.append(len(self._model.states(symbol.variable)))
        return len(self._sizes) - 1

    def _axes(self, symbols: Iterable[Symbol]) -> Axes:
        """A variable with one state gets no axis, so that any number of them fits in an array."""
        axes = []
        for symbol in symbols:
            if symbol not in self._axis:
                self._axis[symbol] = self._new_axis(symbol)
            axes.append(self._axis[symbol])
        return tuple([axis for axis in axes if self._sizes[axis] != 1])

    def _costed(self, symbols: Sequence[Symbol], what: str) -> list[int]:
        shape = [len(self._model.states(symbol.variable)) for symbol in symbols]
        over = listing(map(axis_name, symbols))
        require_cells(shape, f"{what}, a table over {over}", "Use fewer variables, or variables with fewer states.")
        return shape

    def _given(self, array: ArrayLike, symbols: Sequence[Symbol], term: Term | None = None) -> Entry:
        axes = self._axes(symbols)
        return self._tape.given(np.asarray(array, dtype=float).reshape([self._sizes[a] for a in axes]), axes, term)

    def _pooled(self, entry: Entry, idle: Sequence[Symbol]) -> Entry:
        """The weighted mean over the values of the idle symbols at which the entry is defined."""
        tape, pooled, terms = self._tape, self._axes(idle), pooling_weights(idle)
        weights = [self._term(term) for term in terms]
        keep = tuple([axis for axis in entry.axes if axis not in pooled])
        total, weight = (tape.contract([part, *weights], keep) for part in tape.where_defined(entry))
        if not weight.values.all():
            # Where no value serves, the plain mean stands in: it is undefined, and leads back to the empty cells.
            hopeless = tape.given(np.asarray(weight.values == 0, dtype=float), keep)
            total = tape.subtract(total, tape.contract([entry, hopeless, *weights], keep))
            weight = tape.subtract(weight, hopeless)
        return tape.divide(total, weight, terms[0])

    def _visit(self, node: Expr) -> Recursion[Entry]:
        """A table over the node's free symbols. Each shared part is worked out once."""
        if id(node) in self._done:
            return self._done[id(node)]
        if isinstance(node, Term):
            entry = self._term(node)
        elif isinstance(node, Number):
            entry = self._given(float(node.value), [])
        elif isinstance(node, Covariance):
            if not isinstance(self._model, Moments):
                raise no_value(node)
            entry = self._given(self._model.covariance(node), [])
        elif isinstance(node, Slope):
            raise no_value(node)
        elif isinstance(node, Determinant):
            entries = []
            for child in node.children:
                entries.append(None if child == ZERO else (yield self._visit(child)))
            entry = self._determinant(node, node.rows(entries))
        elif isinstance(node, AtState) and isinstance(self._model, Unlabelled):
            entry = self._given(self._model.indicator(node), [node.symbol])
        elif isinstance(node, AtState):
            states = self._model.states(node.symbol.variable)
            entry = self._given(
                np.arange(len(states)) == state_index(node.symbol.variable, states, node.state), [node.symbol]
            )
        elif isinstance(node, Value):
            entry = self._value(node.symbol)
        elif isinstance(node, Indicator):
            entry = yield self._visit(node.children[0])
            entry = self._tape.given(np.asarray(node.holds(entry.values, float), dtype=float), entry.axes)
        elif isinstance(node, Pool):
            entry = self._pooled((yield self._visit(node.body)), node.symbols)
        elif isinstance(node, Sum | Product):
            factors: list[Entry] = []
            yield self._gather(node, {}, factors)
            entry = self._tape.contract(factors, self._axes(sorted(node.free)))
        else:
            left, right = (yield self._visit(node.children[0])), (yield self._visit(node.children[1]))
            if isinstance(node, Addition):
                right = self._tape.subtract(self._given(0.0, []), right)
            subtracts = isinstance(node, Additive)
            entry = self._tape.subtract(left, right) if subtracts else self._tape.divide(left, right, node.children[1])
        self._done[id(node)] = entry
        return entry

    def _gather(self, node: Expr, bound: dict[int, int], factors: list[Entry]) -> Recursion[None]:
        """The factors of nested sums and products, to be planned as one. Each sum gets axes of its own."""
        outer = {}
        if isinstance(node, Sum):
            for axis in self._axes(node.symbols):
                outer[axis] = bound.get(axis, axis)
                bound[axis] = self._new_axis(self._symbols[axis])
                if self._symbols[axis] not in node.body.free:
                    factors.append(self._tape.given(np.array(float(self._sizes[axis])), ()))
        for child in node.children:
            if type(child) in (Sum, Product) and self._uses[id(child)] == 1:
                yield self._gather(child, bound, factors)
            else:
                entry = yield self._visit(child)
                factors.append(self._tape.renamed(entry, tuple([bound.get(axis, axis) for axis in entry.axes])))
        bound.update(outer)

    def _determinant(self, node: Determinant, rows: list[list[Entry | None]]) -> Entry:
        """Gaussian elimination with the largest pivots, on the tape so that it has a gradient. None is a fixed 0."""
        tape, pivots, sign, zero = self._tape, [], 1.0, self._given(0.0, [])
        while rows:
            place = int(np.argmax([abs(float(row[0].values)) if row[0] else -1.0 for row in rows]))
            (pivot, *top), sign = rows.pop(place), sign * (-1) ** place
            pivots.append(pivot := pivot or zero)
            for row in rows:
                if first := row.pop(0):
                    multiple = tape.divide(first, pivot, node) if pivot.values else first
                    pairs = zip(row, top, strict=True)
                    row[:] = [tape.subtract(a or zero, tape.contract([multiple, b], ())) if b else a for a, b in pairs]
        return tape.contract([self._given(sign, []), *pivots], ())

    def _value(self, symbol: Symbol) -> Entry:
        return self._given(state_numbers(symbol.variable, self._model.states(symbol.variable)), [symbol])

    def _term(self, term: Term) -> Entry:
        symbols = sorted(term.free)
        if isinstance(term, Expectation) and not self._means:
            (outcome,) = term.outcome
            (symbol,) = fresh([Symbol(outcome.variable)], term.free).values()
            factors = [self._value(symbol), self._term(Term([outcome._replace(value=symbol)], term.do, term.given))]
            return self._tape.contract(factors, self._axes(symbols))
        key = term.outcome, term.do, term.given
        if key not in self._terms:
            self._costed(symbols, "a term")
            array = self._known[term] if term in self._known else self._model.array(term)
            self._terms[key] = self._given(array, symbols, term)
        return self._terms[key]
