"""The last steps of a proof, which write its formula as an author would. They are all axioms."""

from collections.abc import Callable, Sequence

from docalc.expr.places import places, transform
from docalc.kernel.binding import Place, part_at, replace_at
from docalc.kernel.graph import Admg
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import (
    ONE,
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
    nested_events,
    product,
    summed,
)
from docalc.search.fraction import Fraction, cancelled
from docalc.search.rewrites import Rewrite

_LARGEST = 2_000  # the size of a formula that is still worth the work


def readable(formula: Expr, gives: Callable[[Term], bool], cancel: bool = False) -> tuple[Expr, list[Rewrite]]:
    """The formula with each mean in its term and no 1 / B in a product, and the way there. It may `cancel` too."""
    rewrites: list[Rewrite] = []
    while formula.size <= _LARGEST and (cancel or any(isinstance(part, (Value, Number)) for part in formula.parts())):
        moves = (_move(place, part, gives, cancel) for place, part in places(formula) if part.children)
        if not (move := next(filter(None, moves), None)):
            break
        formula = replace_at(formula, move.place, move.after)
        rewrites.append(move)
    return formula, rewrites


def in_causal_order(formula: Expr, graph: Admg) -> tuple[Expr, list[Rewrite]]:
    """The formula with the conditions of every term in the graph's order, and the step there if that changes one."""

    def ordered(part: Expr) -> Expr:
        if not isinstance(part, Term):
            return part
        given = tuple(sorted(part.given, key=lambda event: graph.number[event.variable]))
        return part if given == part.given else type(part)(part.outcome, part.do, given)

    after = transform(formula, ordered) if formula.size <= _LARGEST else formula
    return after, [Rewrite((), after, "algebra")] * (after is not formula)


def _move(place: Place, part: Expr, gives: Callable[[Term], bool], cancel: bool) -> Rewrite | None:
    if isinstance(part, Sum):
        weights = [each for each in factors(part.body) if isinstance(each, Value | Indicator)]
        found = (_weighted(part, symbol, weights, gives) for symbol in part.symbols)
        return next((Rewrite(place, *each) for each in found if each), None)
    if isinstance(part, Product | Ratio):
        reciprocal = any(isinstance(each, Ratio) and each.children[0] is ONE for each in part.children)
        if after := (cancel and cancelled(Fraction.of(part))) or (reciprocal and Fraction.of(part).expression()):
            return Rewrite(place, after, "algebra")
    return None


def _weighted(
    whole: Sum, symbol: Symbol, weights: Sequence[Expr], gives: Callable[[Term], bool]
) -> tuple[Expr, str] | None:
    """Σ_Y Y a(Y), with the sum taken in the one term that holds Y. The same for a range of Y."""
    weights = [each for each in weights if symbol in each.free]
    if not weights or ranges_of(whole):
        return None
    rest = product(each for each in factors(whole.body) if each not in weights)
    place, term = _only_use(rest, symbol)
    if type(term) is not Term or [event.value for event in nested_events(term.events)].count(symbol) != 1:
        return None
    outcome = [event for event in term.outcome if event.value == symbol]
    others = [event for event in term.outcome if event.value != symbol]
    outer = [each for each in whole.symbols if each != symbol]
    if outcome and weights == [Value(symbol)]:
        mean = Expectation([outcome[0]._replace(value=None)], term.do, [*others, *term.given])
        parts = [mean, *([Term(others, term.do, term.given)] if others else [])]
        if all(map(gives, parts)):
            return summed(outer, replace_at(rest, place, product(parts))), "expectation"
    # A range of a condition weighs a term that stands right beside it, and is left as it is defined.
    elif outcome and all(isinstance(each, Indicator) for each in weights) and (outer or term not in factors(rest)):
        ranged: Expr = Sum([symbol], product([*weights, term]))
        # The ranges of one term share a sum. Nested, each would move inside the other for ever.
        around = part_at(rest, place[:-2])
        if isinstance(around, Sum) and ranges_of(around):
            place, ranged = place[:-2], Sum([*around.symbols, symbol], product([*weights, around.body]))
        return summed(outer, replace_at(rest, place, ranged)), "algebra"
    return None


def _only_use(expr: Expr, symbol: Symbol) -> tuple[Place, Expr]:
    """The smallest part that holds each use of the symbol, and that the whole is linear in."""
    place: Place = ()
    while isinstance(expr, Sum | Product | Ratio):
        holders = [index for index, child in enumerate(expr.children) if symbol in child.free]
        if len(holders) != 1 or (isinstance(expr, Ratio) and holders[0]):
            break
        place, expr = (*place, holders[0]), expr.children[holders[0]]
    return place, expr
