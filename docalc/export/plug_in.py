"""A formula worked out from the user's models and the rows of a data frame.

Where a sum runs against a distribution of the rows, its symbols share one axis, which has a place for each distinct
row. So a sum over continuous covariates is a mean over the rows, and the rest is an ordinary `Evaluation`.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations
from math import prod
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, listing, unknown_name
from docalc.export import fitted
from docalc.export.rows import Index, Rows
from docalc.expr.places import open_symbols
from docalc.expr.pooling import Pool, pooling_weights
from docalc.kernel.binding import fresh, substitute
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import Event, Expectation, Expr, Indicator, Sum, Symbol, Term, Value, factors, product
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Array, Table
from docalc.syntax.printer import printed

FORMULA_SIZE, POINTS = 20_000, 25_000_000
_CHUNK = 200_000
_TO_ESTIMATE = "dc.estimate takes models too, and needs no density."

Scope = Mapping[Symbol, Symbol]  # the shared axis of each symbol that has one


class _Leaf(NamedTuple):
    """A part that gets an array: a term, a value, an indicator, or the probability of a range."""

    part: Expr
    scope: Scope

    @property
    def term(self) -> Term:
        return self.part.terms()[0]

    @property
    def plain(self) -> Expr:
        """Without primes, as the user names it."""
        return substitute(self.part, fresh(open_symbols(self.part), ()))


class PlugIn:
    """`models` has them under the text of a term, or under the name of a term's outcome."""

    def __init__(self, formula: Expr, data: object, models: Mapping[Any, Any]) -> None:
        limits.require(formula.size, FORMULA_SIZE, "variables in a formula for fitted models")
        causal = [term for term in formula.terms() if term.counterfactual or term.do]
        for part in [*causal, *formula.covariances(), *formula.slopes()]:
            raise DocalcError(f"{printed(part)} takes no model. Identify the query first, or use dc.estimate.")
        if not isinstance(models, Mapping):
            raise DocalcError("models is a dict, from a term or the name of its outcome to a fitted model.")
        self._rows = Rows(data, formula.variables())
        self._models = {str(key): model for key, model in models.items()}
        self._leaves: dict[Term, _Leaf] = {}
        self._shared: dict[str, Index] = {}  # the rows along each shared axis
        self._undefined: dict[str, None] = {}
        self._symbols = open_symbols(formula)
        for symbol in self._symbols:
            if symbol.variable in self._rows.continuous:
                raise DocalcError(f"{symbol.variable} is continuous, so give it a value, or ask for its mean.")
        self._formula = run(self._visit(formula, {}))

    def needed(self) -> list[Expr]:
        """The terms that have a continuous condition, which no count can give."""
        leaves = [leaf for leaf in self._leaves.values() if leaf.part.terms()]
        return list(dict.fromkeys(leaf.plain for leaf in leaves if not self._countable(leaf.term)))

    def value(self) -> float | Table:
        leaves = [leaf for leaf in self._leaves.values() if leaf.part.terms()]
        names = dict.fromkeys(key for leaf in leaves for key in self._keys(leaf))
        for key in self._models:
            if key not in names:
                raise unknown_name(key, names, "term or outcome", "the formula")
            served = [leaf for leaf in leaves if self._key(leaf) == key]
            if len({frozenset(event.variable for event in leaf.term.given) for leaf in served}) > 1:
                terms = listing(dict.fromkeys(printed(leaf.plain) for leaf in served))
                raise DocalcError(f"One model cannot serve {terms}. Put each model under the text of its term.")
        if lacking := [printed(part) for part in self.needed() if self._key(_Leaf(part, {})) is None]:
            raise DocalcError(f"Pass a model for {listing(lacking)}, since a continuous condition cannot be counted.")
        found = Evaluation(self._formula, self, self._symbols)
        if np.isnan(found.values).any():
            cause = f"No row has some conditions of {listing(self._undefined)}. Pass a model there."
            raise DocalcError(cause if self._undefined else "The formula divides by 0.")
        return found.table() if self._symbols else float(found.values)

    def _keys(self, leaf: _Leaf) -> list[str]:
        """A model of an outcome is none of a range of it, and a term without conditions needs none."""
        by_outcome = isinstance(leaf.part, Term) and len(leaf.term.outcome) == 1 and leaf.term.given
        return [printed(leaf.plain), *([leaf.term.outcome[0].variable] if by_outcome else [])]

    def _key(self, leaf: _Leaf) -> str | None:
        return next((key for key in self._keys(leaf) if key in self._models), None)

    def _countable(self, term: Term) -> bool:
        return self._rows.continuous.isdisjoint(event.variable for event in term.given)

    def _visit(self, part: Expr, scope: Scope) -> Recursion[Expr]:
        """The formula over axes, with a stand-in for each leaf."""
        if isinstance(part, Term | Value | Indicator) or self._is_range(part):
            return self._stand_in(_Leaf(part, scope))
        if not isinstance(part, Sum):
            children = []
            for child in part.children:
                children.append((yield self._visit(child, scope)))
            return part.with_children(children)
        if isinstance(part, Pool):  # which no other sum holds
            if self._rows.continuous.isdisjoint(symbol.variable for symbol in part.symbols):
                return Pool(part.symbols, (yield self._visit(part.body, scope)))
            part = Sum(part.symbols, product([*pooling_weights(part.symbols), part.body]))
        part = self._chained(part)
        scope = {symbol: axis for symbol, axis in scope.items() if symbol not in part.symbols}
        body: list[Expr] = []
        counted = set[Expr]()
        for term in factors(part.body):
            if type(term) is Term and self._countable(term) and self._key(_Leaf(term, scope)) is None:
                own = [s for s in part.symbols if s not in scope and s in [event.value for event in term.outcome]]
                if own:
                    scope |= dict.fromkeys(own, axis := Symbol(f"\0{len(self._shared)}"))
                    self._shared[axis.variable] = self._rows.distinct([symbol.variable for symbol in own])
                    if all(e.value in own for e in term.outcome if e.variable in self._rows.continuous):
                        counted.add(term)
        for symbol in part.symbols:
            if symbol not in scope and symbol.variable in self._rows.continuous:
                raise DocalcError(f"The sum over the continuous {symbol.variable} is no mean over rows. {_TO_ESTIMATE}")
        for factor in factors(part.body):
            if factor in counted:
                counted.remove(factor)
                body.append(self._stand_in(_Leaf(factor, scope), summed=True))
            else:
                body.append((yield self._visit(factor, scope)))
        return Sum([scope.get(symbol, symbol) for symbol in part.symbols], product(body))

    def _chained(self, whole: Sum) -> Sum:
        """Nested sums as one, with P(A) P(B | A) as P(A, B), which can be counted even if A is continuous."""
        symbols, body, pending = list(whole.symbols), list[Expr](), list(factors(whole.body))
        for part in pending:
            if type(part) is Sum and not self._is_range(part) and whole.free.union(symbols).isdisjoint(part.symbols):
                symbols += part.symbols
                pending += factors(part.body)
            else:
                body.append(part)
        terms = [each for each in body if type(each) is Term and self._key(_Leaf(each, {})) is None]
        terms = [term for term in terms if all(event.value in symbols for event in term.outcome)]
        for early, late in permutations(terms, 2):
            if self._countable(early) and not self._countable(late) and {*late.given} == {*early.events}:
                body.remove(early)
                body.remove(late)
                joint = Term(early.outcome + late.outcome, (), early.given)
                return self._chained(Sum(symbols, product([*body, joint])))
        return Sum(symbols, product(body))

    def _is_range(self, part: Expr) -> bool:
        """Whether this is P(Y>0 | ...) for a continuous Y, and with conditions that take a model."""
        if type(part) is not Sum or len(terms := part.terms()) != 1 or self._countable(terms[0]):
            return False
        (symbol, *more), tests = part.symbols, [each for each in factors(part.body) if each is not terms[0]]
        alone = not more and terms[0].outcome == (Event(symbol.variable, symbol),)
        tested = bool(tests) and all(isinstance(each, Indicator) and each.free == {symbol} for each in tests)
        return alone and tested and symbol.variable in self._rows.continuous

    def _stand_in(self, leaf: _Leaf, summed: bool = False) -> Term:
        is_chance = type(leaf.part) is Term and not summed
        if is_chance and not self._rows.continuous.isdisjoint(event.variable for event in leaf.term.outcome):
            raise DocalcError(f"{printed(leaf.part)} is a density. {_TO_ESTIMATE}")
        axes = sorted({leaf.scope.get(symbol, symbol) for symbol in leaf.part.free})
        term = Term([Event(f"\0{len(self._leaves)}", "")], (), [Event(axis.variable, axis) for axis in axes])
        self._leaves[term] = leaf
        points = prod(len(self.states(axis.variable)) for axis in axes)
        limits.require(points, POINTS, f"points for {printed(leaf.part)}", "Use a sample of the rows, or dc.estimate.")
        return term

    def states(self, variable: str) -> Sequence[Any]:
        return range(len(self._shared[variable])) if variable in self._shared else self._rows.states[variable]

    def array(self, term: Term) -> Array:
        leaf, axes = self._leaves.get(term, _Leaf(term, {})), sorted(term.free)
        along = [self._shared.get(axis.variable, self._rows.examples.get(axis.variable, ())) for axis in axes]
        found = np.empty(shape := [*map(len, along)])
        for start in range(0, found.size, _CHUNK):
            cells = np.arange(start, min(start + _CHUNK, found.size))
            places = np.unravel_index(cells, shape) if shape else ()
            rows = {axis: np.asarray(own)[place] for axis, own, place in zip(axes, along, places, strict=True)}
            at = {symbol: rows[leaf.scope.get(symbol, symbol)] for symbol in leaf.part.free}
            found.flat[cells] = self._numbers(leaf, at, len(cells))
        return found

    def why_undefined(self, cell: Term) -> str:
        return "No row has its conditions."

    def _numbers(self, leaf: _Leaf, at: Mapping[Symbol, Index], count: int) -> Array:
        """The leaf where each symbol has the value of these rows."""
        rows, part = self._rows, leaf.part
        if isinstance(part, Value | Indicator):
            ((symbol, chosen),) = at.items()
            numbers = rows.values(symbol.variable)[chosen]
            return np.asarray(part.holds(numbers, float), float) if isinstance(part, Indicator) else numbers
        term, points, doses = leaf.term, dict[str, Index](), dict[str, float]()
        for name, value, _ in term.given + (term.outcome if type(part) is Term else ()):
            if isinstance(value, Symbol):
                points[name] = at[value]
            elif name in rows.continuous:
                doses[name] = continuous_value(name, value)
            else:
                points[name] = np.full(count, rows.having(name, str(value)))
        given = {event.variable: points[event.variable] for event in term.given if event.variable in points}
        if (key := self._key(leaf)) is None:
            factor = rows.values(term.outcome[0].variable) if isinstance(term, Expectation) else 1.0
            if not (totals := rows.totals(given, count)).all():
                self._undefined[printed(leaf.plain)] = None
            return rows.totals(points, count, factor) / np.where(totals, totals, np.nan)
        try:
            model = self._models[key]
            if fitted.is_fitted(model):
                found = self._predicted(model, leaf, rows.frame(given, doses, count), points)
            else:
                found = np.asarray(model(rows.frame(points, doses, count).to_native()), float)
            if found.size not in (1, count) or not np.isfinite(found).all():
                raise DocalcError("it must give one finite number for each row")
        except Exception as error:  # the user's code may raise anything
            reason = f"no column {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
            raise DocalcError(f"The model for {printed(leaf.plain)} failed: {reason.rstrip('.')}.") from error
        return found.ravel()

    def _predicted(self, model: Any, leaf: _Leaf, conditions: Any, points: Mapping[str, Index]) -> Array:
        rows, (name, *others) = self._rows, [event.variable for event in leaf.term.outcome]
        if others:
            raise DocalcError("the term has several outcomes, so it takes a function")
        if isinstance(leaf.part, Sum):  # a model of the event itself, whatever the user has named its column
            found = fitted.mean(*fitted.predictions(model, conditions, None), "The event")
            if not ((found >= 0) & (found <= 1)).all():
                raise DocalcError("it must give the probability of that range")
            return found
        found, classes = fitted.predictions(model, conditions, rows.heading(name))
        if isinstance(leaf.part, Expectation):
            return fitted.mean(found, classes, name)
        table = fitted.by_state(found, classes, name, rows.states[name])
        return np.asarray(table[np.arange(len(table)), rows.codes[name][points[name]]])
