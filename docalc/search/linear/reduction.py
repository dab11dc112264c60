"""A query in terms of slopes and observed means. For each unit, Y_{X=x} = Y + Effect(X, Y) (x - X)."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from math import prod

from docalc import limits
from docalc.expr.places import places
from docalc.kernel.binding import Place, replace_at
from docalc.kernel.do_calculus import check_rule
from docalc.kernel.errors import Rejected
from docalc.kernel.proof import Step
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    ONE,
    Additive,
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
from docalc.kernel.worlds import subscripted
from docalc.search.linear.algebra import multiplied, times, total, weighted_total
from docalc.search.linear.knowledge import PRIME, Knowledge
from docalc.syntax.expressions import require_set_once
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

MOST_TERMS = 20_000

Monomial = tuple[Slope, ...]
Polynomial = dict[Monomial, Fraction]
Form = dict[tuple[Monomial, Expr | str], Fraction]  # the weight of some slopes times ONE, a mean or a variable


class NotLinear(Exception):
    """Says why linearity does not reduce a term to slopes."""


def without_conditions(query: Expr, known: Knowledge, every: bool = False) -> tuple[Expr, list[Step]]:
    """Rules 1 and 2 take away what they can of a mean's conditions that its intervention changes, or of `every` one.

    Rule 3 takes away a probability's intervention, if it can.
    """
    line, steps = query, list[Step]()

    def moved(place: Place, term: Term, rule: str, do: Iterable[Event], given: Iterable[Event]) -> Term | None:
        nonlocal line
        with suppress(Rejected):
            check_rule(known.graph, term, step := Step(rule, place, after := type(term)(term.outcome, do, given)))
            line = replace_at(line, place, after)
            steps.append(step)
            return after
        return None

    for place, term in () if known.structure.cyclic else places(query):
        if isinstance(term, Expectation):
            changed = known.graph.descendants(known.graph.mask(each.variable for each in term.do))
            for event in [each for each in term.given if every or known.graph.mask([each.variable]) & changed]:
                rest, do = [each for each in term.given if each != event], (*term.do, event)
                term = moved(place, term, "rule 1", term.do, rest) or moved(place, term, "rule 2", do, rest) or term
        elif isinstance(term, Term) and term.do:
            moved(place, term, "rule 3", (), term.given)
    return line, steps


def has_value(expr: Expr) -> bool:
    """Whether the kernel can work it out at a random model."""
    return not any(isinstance(part, Sum | Indicator) or type(part) is Term for part in expr.parts())


class Reduction:
    """The query with a polynomial in slopes for each of its means, symbols and constants."""

    def __init__(self, query: Expr, known: Knowledge, gives: Callable[[Term], bool]) -> None:
        self._query, self._known, self._gives = query, known, gives
        self._slopes: dict[int, Slope] = {}
        self._forms: dict[int, Form] = {}  # of each part that is a weighted sum of means and slopes
        for part in query.parts():
            if (form := self._form(part)) is not None:
                self._forms[id(part)] = form

    def steps(
        self, rule: str, write: Callable[[Polynomial], Expr | None], usable: Callable[[Slope], bool]
    ) -> list[Step]:
        """One for each largest part that has a value, from the right, so that no place shifts.

        Where there is a choice, they keep to `usable` slopes. `write` may give a formula for a whole polynomial.
        """
        steps: list[Step] = []

        def visit(part: Expr, place: Place | None) -> Recursion[Expr]:
            if not part.slopes() and all(map(self._gives, part.terms())):
                return part
            if place is not None and has_value(part):
                if (after := (yield visit(part, None))) != part:
                    steps.append(Step(rule, place, after))
                return part
            if id(part) in self._forms:
                return self._sum(self._forms[id(part)], write, usable)
            children = []
            for index, child in enumerate(part.children):
                children.append((yield visit(child, None if place is None else (*place, index))))
            return part.with_children(children)

        run(visit(self._query, ()))
        return steps[::-1]

    def _sum(self, form: Form, write: Callable[[Polynomial], Expr | None], usable: Callable[[Slope], bool]) -> Expr:
        polynomials: dict[Expr | str, Polynomial] = {}
        for (slopes, base), weight in form.items():
            polynomials.setdefault(base, {})[slopes] = weight
        # A polynomial that is 0, such as a total effect less its direct and indirect parts, offers other spellings.
        zeros = [each for each in polynomials.values() if not self._value(each)]
        groups: dict[Expr, list[tuple[Fraction, Expr]]] = {ONE: []}
        for base, polynomial in polynomials.items():
            assert isinstance(base, Expr)
            spellings = [polynomial, *(_without(polynomial, z, key) for z in zeros for key in z if key in polynomial)]
            spellings.sort(key=len)
            best = next((each for each in spellings if all(usable(s) for key in each for s in key)), spellings[0])
            if whole := write(best):
                groups.setdefault(whole, []).append((Fraction(1), base))
            for slopes, weight in () if whole else best.items():
                groups.setdefault(times(*slopes), []).append((weight, base))
        constant = groups.pop(ONE)
        return total([*constant, *(multiplied((1, slopes), weighted_total(each)) for slopes, each in groups.items())])

    def _value(self, polynomial: Polynomial) -> int:
        terms = [(weight, prod(map(self._known.model.slope, slopes))) for slopes, weight in polynomial.items()]
        return sum(weight.numerator * pow(weight.denominator, -1, PRIME) * value for weight, value in terms) % PRIME

    def _form(self, part: Expr) -> Form | None:
        inner = [self._forms.get(id(child)) for child in part.children]
        if isinstance(part, Number):
            return {((), ONE): Fraction(part.value)}
        if isinstance(part, Slope):
            return self._times(part, {((), ONE): Fraction(1)})
        if type(part) is Term and self._gives(part):
            return None
        if isinstance(part, Term):
            return {((), part): Fraction(1)} if self._gives(part) else self._mean(part)
        if isinstance(part, Additive) and inner[0] is not None and inner[1] is not None:
            return _added([(1, inner[0]), (part.sign, inner[1])])
        if isinstance(part, Product) and isinstance(weight := part.children[0], Number) and len(inner) == 2:
            return None if inner[1] is None else _added([(Fraction(weight.value), inner[1])])
        return None

    def _times(self, slope: Slope, form: Form) -> Form:
        if not (value := self._known.model.slope(slope)):
            return {}
        if value not in self._slopes:
            self._slopes[value] = self._known.plainest(slope)
        return {((*slopes, self._slopes[value]), base): weight for (slopes, base), weight in form.items()}

    def _mean(self, term: Term) -> Form:
        if not isinstance(term, Expectation):
            raise NotLinear(f"Linearity gives formulas for means, E[...], and {printed(term)} is a probability.")
        require_set_once(term)
        outcome, *conditions = subscripted(term).events
        for each in conditions:
            if self._potential_outcome(each) != {((), each.variable): 1}:
                raise NotLinear(
                    f"An intervention changes the condition {quote(each.variable)} of {printed(term)}, so the mean"
                    " depends on the distribution of the errors, which linearity leaves open."
                )
        given = {each.variable: each._replace(world=()) for each in conditions}
        if len(given) < len(conditions):
            raise NotLinear(f"{printed(term)} has one condition twice.")

        def mean(slopes: Monomial, base: Expr | str) -> Form:
            if isinstance(base, str) and base in given:
                return {(slopes, each): weight for (_, each), weight in self._number(given[base]).items()}
            observed = Expectation([Event(base, None)], (), given.values()) if isinstance(base, str) else base
            return {(slopes, observed): Fraction(1)}

        return _added((weight, mean(*key)) for key, weight in self._potential_outcome(outcome).items())

    def _potential_outcome(self, event: Event) -> Form:
        terms: list[tuple[int, Form]] = [(1, {((), event.variable): Fraction(1)})]
        if own := [each for each in event.world if each.variable == event.variable]:
            return self._setting(own[0])
        for each in event.world:
            slope = Slope(each.variable, event.variable, [other.variable for other in event.world if other != each])
            shift = _added([(1, self._setting(each)), (-1, {((), each.variable): Fraction(1)})])
            terms.append((1, self._times(slope, shift)))
        return _added(terms)

    def _setting(self, event: Event) -> Form:
        return self._potential_outcome(event) if event.value is None else self._number(event)

    def _number(self, event: Event) -> Form:
        if isinstance(event.value, Symbol):
            return {((), Value(event.value)): Fraction(1)}
        if not (number := self._known.structure.amount(*event[:2])):
            raise NotLinear(
                f"A linear model needs a decimal number for {quote(event.variable)}, or one of two declared states,"
                f" not {event.value!r}."
            )
        size, sign = (number.children[1], -1) if number.children else (number, 1)  # -2 is written 0 - 2
        assert isinstance(size, Number)
        return _added([(sign * Fraction(size.value), {((), ONE): Fraction(1)})])


def _added(terms: Iterable[tuple[Fraction | int, Form]]) -> Form:
    found: Form = {}
    for factor, form in terms:
        for key, weight in form.items():
            found[key] = found.get(key, 0) + factor * weight
        limits.require(len(found), MOST_TERMS, "terms in the query under linearity", "Nest fewer subscripts.")
    return {key: weight for key, weight in found.items() if weight}


def _without(polynomial: Polynomial, zero: Polynomial, monomial: Monomial) -> Polynomial:
    """The same polynomial, less the multiple of `zero` that takes the monomial away."""
    factor = polynomial[monomial] / zero[monomial]
    found = {key: polynomial.get(key, 0) - factor * zero.get(key, 0) for key in polynomial | zero}
    return {key: Fraction(weight) for key, weight in found.items() if weight}
