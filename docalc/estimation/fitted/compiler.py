"""From a formula to a tree of regressions, by eliminating the symbols of each sum in turn.

A sum against a conditional is a regression. Where a summed symbol also conditions a density, Bayes' rule moves it
across, and leaves a weight. No density is ever estimated: each one is summed against, cancels or joins a ratio.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from math import prod
from typing import NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.estimation.fitted.nodes import (
    Argument,
    Constant,
    DensityRatio,
    Fixed,
    Known,
    Linear,
    Match,
    Monomial,
    Node,
    Regression,
    Total,
    symbols_among,
)
from docalc.estimation.fitted.reading import Sample
from docalc.estimation.fitted.rows import FEW_STATES, SOURCE
from docalc.expr.places import height
from docalc.expr.pooling import Pool, pooling_weights
from docalc.kernel.binding import fresh
from docalc.kernel.terms import (
    Additive,
    AtState,
    Event,
    Expectation,
    Expr,
    Indicator,
    Number,
    Product,
    Ratio,
    Sum,
    Symbol,
    Term,
    Value,
    factors,
    product,
)
from docalc.numeric.table import Array

FORMULA_SIZE = 20_000
FORMULA_DEPTH = 100
_ADDED_STATES = 6  # a sum over more is cheaper as a regression
_OWN = -1  # the primes of a symbol that stands for a row's own value, which no formula can write

Scope = Mapping[Symbol, Argument]
Arguments = frozenset[Argument]


class Conditional(NamedTuple):
    """P(outcome | given). With several data sets, the one that it is read from is among the conditions."""

    outcome: Arguments
    given: Arguments

    @property
    def free(self) -> frozenset[Symbol]:
        return symbols_among(self.outcome | self.given)

    @property
    def source(self) -> Arguments:
        return frozenset(each for each in self.given if each.variable == SOURCE)


@dataclass
class _Factors:
    """A product, with the power of each factor. `weights` are those among the functions that Bayes' rule has left."""

    powers: Counter[Node | Conditional] = field(default_factory=Counter)
    weights: set[Node] = field(default_factory=set)

    def times(self, factor: Node | Conditional, power: int = 1) -> None:
        if isinstance(factor, Conditional) and not factor.outcome:
            return
        self.powers[factor] += power
        if not self.powers[factor]:
            del self.powers[factor]

    def join(self, other: "_Factors", sign: int = 1) -> None:
        self.weights |= other.weights
        for factor, power in other.powers.items():
            self.times(factor, sign * power)

    @property
    def conditionals(self) -> list[Conditional]:
        return [factor for factor in self.powers if isinstance(factor, Conditional)]


class Compiler:
    """The `known` terms, such as a policy's chances, are functions of their outcome and then their conditions.

    The `centres` are taken from the outcomes wherever those stand as amounts.
    """

    def __init__(
        self, sample: Sample, known: Mapping[Term, Callable[..., Array]], centres: Mapping[str, float]
    ) -> None:
        self._sample, self._states, self._known = sample, sample.rows.states, known
        self._centres = centres
        self._number = cache(self._number_of)

    def compiled(self, formula: Expr, values: Scope) -> Node:
        """The formula as one number, with these values for its free symbols."""
        way_out = "Group the continuous columns into a few states."
        limits.require(formula.size, FORMULA_SIZE, "variables in a formula for fitted models", way_out)
        # The walk recurses, so its depth is checked first too. A model takes a sum, a product and perhaps a ratio.
        limits.require(height(formula) / 3, FORMULA_DEPTH, "nested models", way_out)
        node = self._function(self._visit(formula, values))
        limits.require(node.height, FORMULA_DEPTH, "nested models", way_out)
        return node

    def _visit(self, part: Expr, scope: Scope) -> _Factors:
        found = _Factors()
        if self._vanishes(factors(part.body if isinstance(part, Sum) else part)):
            found.times(Constant(0.0))
            return found
        if isinstance(part, Sum):
            return self._sum(part, scope)
        if isinstance(part, Product | Ratio):
            for index, child in enumerate(part.children):
                found.join(self._visit(child, scope), -1 if index and isinstance(part, Ratio) else 1)
        elif isinstance(part, Additive):
            left, right = (self._function(self._visit(child, scope)) for child in part.children)
            found.times(Linear(((left, 1), (right, part.sign))))
        elif isinstance(part, Number):
            found.times(Constant(float(part.value)))
        elif isinstance(part, AtState):
            place = self._sample.position(part.symbol.variable, part.state)
            found.times(
                Known((scope[part.symbol],), lambda column: np.where(np.isnan(column), np.nan, column == place))
            )
        elif isinstance(part, Value):
            name = part.symbol.variable
            found.times(_plus(Known((scope[part.symbol],), self._number(name, None)), -self._centres.get(name, 0)))
        elif isinstance(part, Indicator):
            (symbol,) = part.free
            found.times(Known((scope[symbol],), self._number(symbol.variable, part)))
        else:
            assert isinstance(part, Term)
            found.times(self._term(part, scope))
        return found

    def _vanishes(self, parts: Sequence[Expr]) -> bool:
        """Whether a product weighs a mean by the chance of what no row has, as where nobody is treated in one arm."""

        def occurs(term: Term) -> bool:
            fixed = [event for event in self._sample.conditions(term)[0] if isinstance(event.value, str)]
            return bool(self._sample.rows.matching({v: self._sample.position(v, str(s)) for v, s, _ in fixed}).any())

        return any(
            type(chance) is Term
            and isinstance(mean, Expectation)
            and chance not in self._known
            and {*mean.given} == {*chance.outcome, *chance.given}
            and all(isinstance(event.value, str) for event in chance.outcome)
            and all(event.variable in self._states for event in mean.given if isinstance(event.value, str))
            and len(self._sample.origins) == 1
            and occurs(chance)
            and not occurs(mean)
            for chance, mean in permutations([part for part in parts if isinstance(part, Term)], 2)
        )

    def _number_of(self, variable: str, test: Indicator | None) -> Callable[[Array], Array]:
        """What takes a column to its numbers, or to whether they pass the test."""
        table = self._sample.numbers(variable) if variable in self._states else None

        def number(column: Array) -> Array:
            numbers = column if table is None else table[np.nan_to_num(column).astype(np.intp)]
            return np.where(np.isnan(column), np.nan, test.holds(numbers, float) if test else numbers)

        return number

    def _term(self, term: Term, scope: Scope) -> Node | Conditional:
        def arguments(events: Iterable[Event]) -> list[Argument]:
            return [
                scope[value] if isinstance(value, Symbol) else Fixed(name, self._sample.position(name, str(value)))
                for name, value, _ in events
            ]

        if term in self._known:
            return Known(tuple(arguments(term.outcome + term.given)), self._known[term])
        conditions, source = self._sample.conditions(term)
        given = frozenset([*arguments(conditions), *([] if source is None else [Fixed(SOURCE, source)])])
        if isinstance(term, Expectation):
            own = Symbol(term.outcome[0].variable, _OWN)
            mean = Regression(Known((own,), self._number(own.variable, None)), frozenset([own]), given)
            return _plus(mean, -self._centres.get(own.variable, 0))
        return Conditional(frozenset(arguments(term.outcome)), given)

    def _sum(self, whole: Sum, scope: Scope) -> _Factors:
        """Nested sums are taken as one, so that each symbol can be eliminated when it is easiest."""
        body = factors(whole.body)
        for index, part in enumerate(body):
            if isinstance(part, Additive):  # its sides may hold densities of the summed symbols
                sides = [whole.with_children([product([*body[:index], c, *body[index + 1 :]])]) for c in part.children]
                return self._visit(part.with_children(sides), scope)
        found, summed, pending = _Factors(), set[Symbol](), [(whole, scope)]
        for part, outer in pending:
            names = fresh(part.symbols, {*scope.values(), *summed})
            inner = {**outer, **names}
            summed.update(names.values())
            for factor in (*factors(part.body), *(pooling_weights(part.symbols) if isinstance(part, Pool) else ())):
                if type(factor) is Sum and not any(isinstance(each, Additive) for each in factors(factor.body)):
                    pending.append((factor, inner))
                else:
                    found.join(self._visit(factor, inner))
        while summed:
            self._chain(found, summed)
            if eliminated := self._eliminate(found, summed):
                summed -= eliminated
            elif not self._reverse(found, summed) and not self._separate(found, summed):
                raise _needs_density(summed)
        return found

    def _chain(self, found: _Factors, summed: Set[Symbol]) -> None:
        """The chain rule, where it saves a regression."""
        inside = [each for each in found.conditionals if found.powers[each] == 1 and each.outcome <= summed]
        for late, early in permutations(inside, 2):
            if late.given == early.outcome | early.given:
                del found.powers[late], found.powers[early]
                found.times(Conditional(late.outcome | early.outcome, early.given))
                return self._chain(found, summed)

    def _eliminate(self, found: _Factors, summed: Set[Symbol]) -> frozenset[Symbol]:
        """Sum out the symbols that cost least: by a regression with few parameters, or else state by state.

        A conditional that is still needed, as a density or to be summed against, holds back the symbols in it.
        """
        needed = [each for each in found.conditionals if self._is_density(each) or not each.outcome.isdisjoint(summed)]
        choices: list[tuple[float, frozenset[Symbol], Conditional | None]] = []
        for term in needed:
            held = {symbol for other in needed if other is not term for symbol in other.free}
            if found.powers[term] == 1 and (symbols := symbols_among(term.outcome) & summed - held):
                parameters = {s for factor in found.powers if factor.free & symbols for s in factor.free} - term.free
                choices.append((self._unlisted(parameters) + len(parameters) / 4, symbols, term))
                states = prod(len(self._states.get(symbol.variable, ())) for symbol in symbols)
                if term.outcome & summed == symbols and not self._is_density(term) and states <= _ADDED_STATES:
                    choices.append((1 / 8, frozenset([min(symbols)]), None))
        used = {symbol for each in needed for symbol in each.free}
        in_densities = {symbol for each in needed if self._is_density(each) for symbol in each.free}
        for symbol in sorted(summed - in_densities):
            if symbol.variable in self._states:
                choices.append((np.inf if symbol in used else 0, frozenset([symbol]), None))
        if not choices:
            return frozenset()
        _, symbols, against = min(choices, key=lambda choice: choice[0])
        if against:
            del found.powers[against]
            found.times(Conditional(against.outcome - symbols, against.given))
        inside = [(factor, found.powers.pop(factor)) for factor in list(found.powers) if factor.free & symbols]
        if against is None:
            found.times(Total(min(symbols), self._product(inside)))
            return symbols
        given = against.given | against.outcome - symbols
        weights = [(factor, power) for factor, power in inside if factor in found.weights and power == 1]
        tilt = self._product(weights) if weights else None
        if others := [each for each in inside if each not in weights]:
            found.times(Regression(self._product(others), symbols, given, tilt))
        if tilt:  # which cancels where the formula is a ratio of two such sums
            found.times(Regression(tilt, symbols, given))
        return symbols

    def _unlisted(self, parameters: Iterable[Symbol]) -> int:
        """How many of a regression's parameters have too many values for a model at each."""
        sizes = [len(self._states.get(symbol.variable, ())) for symbol in parameters]
        return sizes.count(0) if prod(filter(None, sizes)) <= FEW_STATES else len(sizes)

    def _reverse(self, found: _Factors, summed: Set[Symbol]) -> bool:
        """Bayes' rule: the conditionals that share a symbol become one joint, times weights for missing conditions."""
        for symbol in sorted(summed):
            terms = [each for each in found.conditionals if symbol in each.free]
            terms = [each for each in terms if self._is_density(each) or not each.outcome.isdisjoint(summed)]
            outcome = frozenset[Argument]().union(*[each.outcome for each in terms])
            given = frozenset[Argument]().union(*[each.given for each in terms]) - outcome
            names = {each.variable for each in outcome | given}
            distinct = len(names) == len(given) + sum(len(each.outcome) for each in terms)
            if len(terms) < 2 or not distinct or any(found.powers[each] != 1 for each in terms):
                continue
            order, known = [], given
            while term := next((each for each in terms if each.given <= known and not each.outcome & known), None):
                order.append((term, known))
                known |= term.outcome
            if len(order) < len(terms):
                continue
            for term, known in order:
                del found.powers[term]
                if known != term.given:
                    weight = self._weight(term, known)
                    found.times(weight)
                    found.weights.add(weight)
            found.times(Conditional(outcome, given))
            return True
        return False

    def _separate(self, found: _Factors, symbols: Set[Symbol] | None = None) -> bool:
        """Write one density as marginals over weights, so that the marginals can cancel."""
        terms = [each for each in found.conditionals if self._is_density(each)]
        terms = [each for each in terms if symbols is None or each.free & symbols]
        terms = [each for each in terms if len(each.outcome) > 1 or each.given != each.source]
        if not terms:
            return False
        term = min(terms, key=found.powers.__getitem__)
        power, known = found.powers.pop(term), term.given
        for argument in _ordered(term.outcome):
            marginal = Conditional(frozenset([argument]), term.source)
            if self._is_density(marginal):
                found.times(marginal, power)
                found.times(self._weight(marginal, known), -power)
            else:
                found.times(marginal._replace(given=known), power)
            known |= {argument}
        return True

    def _weight(self, term: Conditional, wider: Arguments) -> Node:
        """The conditional over the same one with `wider` conditions."""
        if wider == term.given:
            return Constant(1.0)
        added = Conditional(wider - term.given, term.given)
        for side, others in ((term, added.outcome), (added, term.outcome)):
            if not self._is_density(side):
                return self._product([(side, 1), (side._replace(given=side.given | others), -1)])
        within = tuple(each for each in term.source if isinstance(each, Fixed))
        sides = [(wider - term.source, 1), (term.given - term.source, -1)]
        return self._product([(DensityRatio(_ordered(term.outcome), _ordered(s), within), p) for s, p in sides if s])

    def _is_density(self, term: Conditional) -> bool:
        return any(each.variable not in self._states for each in term.outcome)

    def _function(self, found: _Factors) -> Node:
        while self._separate(found):
            pass
        return self._product(list(found.powers.items()))

    def _product(self, powers: Sequence[tuple[Node | Conditional, int]]) -> Node:
        nodes = [(self._chance(each) if isinstance(each, Conditional) else each, power) for each, power in powers]
        return nodes[0][0] if [power for _, power in nodes] == [1] else Monomial(tuple(nodes))

    def _chance(self, term: Conditional) -> Node:
        if self._is_density(term):
            raise _needs_density([each for each in term.outcome if each.variable not in self._states])
        pairs = tuple((Symbol(each.variable, _OWN), each) for each in _ordered(term.outcome))
        return Regression(Match(pairs), frozenset(own for own, _ in pairs), term.given)


def _plus(node: Node, number: float) -> Node:
    return Linear(((node, 1), (Constant(number), 1))) if number else node


def _ordered(arguments: Iterable[Argument]) -> tuple[Argument, ...]:
    return tuple(sorted(arguments, key=lambda each: each.variable))


def _needs_density(arguments: Iterable[Argument]) -> DocalcError:
    names = listing(sorted({each.variable for each in arguments}))
    return DocalcError(
        f"The formula needs the probability of single values of {names}, which is continuous. Ask for a mean or a "
        "range, group the values into a few states, or name the column in discrete= (--discrete)."
    )
