"""Restating a query by monotonicity and declared states, until each of its terms has a formula without them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import cast

from docalc.errors import DocalcError, listing
from docalc.expr.places import places, term_places, transform
from docalc.graph.graph import Graph
from docalc.kernel.axioms import as_sum, mean
from docalc.kernel.binding import Place, fresh, part_at, replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.labels import twin_labels
from docalc.kernel.monotonicity import without_effects
from docalc.kernel.problem import Problem
from docalc.kernel.ranges import ranges_of
from docalc.kernel.refusals import check_refusal
from docalc.kernel.states import enumerated
from docalc.kernel.terms import (
    ZERO,
    Additive,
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
    nested_events,
    product,
)
from docalc.kernel.worlds import subscripted
from docalc.search.assumptions import stated
from docalc.search.counterfactual.complements import MOST_EFFORT, MOST_TERMS, Complements, by_monotonicity, effort
from docalc.search.draft import Derivation
from docalc.search.refusal import Refusal
from docalc.search.rewrites import Opening, Rewrite, lines_of
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

Derive = Callable[[Problem[Graph], Term], Derivation | Refusal]

LARGEST = 500  # how often a query that is restated may name a variable


def restated(problem: Problem[Graph], derive: Derive) -> Opening | None:
    """The steps from the query to an expression whose terms all have formulas, or None if none are found."""

    @cache
    def has_formula(term: Term) -> bool:
        with suppress(DocalcError):
            return not isinstance(derive(problem, term), Refusal)
        return False

    if problem.policies or problem.query.size > LARGEST or effort(problem) > MOST_EFFORT // 10:
        return None
    search, tried = Complements(problem, has_formula), None
    for write_out in (False, True):
        line, solved = _Line(problem, has_formula, search), False
        with suppress(DocalcError):  # a state that is no number stands in a mean
            line.take_ranges()
            line.drop_implied()
            line.take_ratios()
            if write_out:
                line.write_out()
            if line.formula != tried:
                tried = line.formula
                solved = line.solve()
        if any(isinstance(part, Ratio) and part.children[1] == ZERO for part in line.formula.parts()):
            raise DocalcError(
                f"The evidence or the divisor of {printed(problem.query)} is impossible, given the declared states and"
                " the assumptions. Ask about what can occur."
            )
        if solved:
            return Opening(line.lemmas, line.steps, line.formula)
    return None


def under_monotonicity(problem: Problem[Graph], refusal: Refusal, derive: Derive) -> Refusal:
    """The refusal with a certificate that holds under the assumed monotonicity, or else with none."""
    if not (monotone := problem.assumptions.monotone) or not refusal.certificate:
        return refusal

    def holds(found: Refusal) -> bool:
        term = found.restated.formula if found.restated else found.term
        with suppress(Rejected):
            if found.certificate and isinstance(term, Term):
                check_refusal(problem, term, found.certificate)
                return True
        return False

    if holds(refusal):
        return refusal
    if not refusal.term.counterfactual:  # a smaller hedge may keep clear of the assumptions
        graph = problem.graph.replace(directed=without_effects(problem.graph, monotone).edges["->"])
        if isinstance(other := derive(replace(problem, graph=graph), refusal.term), Refusal) and holds(other):
            return other
    reason = (
        f"It has no formula from the graph alone. None was found under {listing(stated(problem.assumptions))} either,"
        " but nothing shows that there is none."
    )
    if open_ended := sorted({each.variable for each in monotone} & refusal.term.variables() - {*problem.graph.states}):
        name = quote(open_ended[0])
        reason += f' Monotonicity says most once the graph declares the states, as in {name} [states="0,1"].'
    for name, one, twin in twin_labels([*refusal.term.events, *(side for each in monotone for side in each[:2])])[:1]:
        reason += f" If {one!r} and {twin!r} are one state of {quote(name)}, spell it one way."
    return Refusal(refusal.term, gave_up=reason)


class _Line:
    """The query on its way, with the steps so far."""

    def __init__(self, problem: Problem[Graph], has_formula: Callable[[Term], bool], search: Complements) -> None:
        self._graph, self._monotone = problem.graph, problem.assumptions.monotone
        self._has_formula, self._search = has_formula, search
        self.formula, self.steps = problem.query, list[Rewrite]()
        self.lemmas: dict[Expr, list[Rewrite]] = {}

    def drop_implied(self) -> None:
        for place, term in term_places(self.formula):
            if not self._has_formula(term) and term.counterfactual:
                if term.do:
                    self._record(place, term := subscripted(term), "intervention")
                if (shorter := by_monotonicity(self._graph, self._monotone, term)) is not term:
                    self._record(place, shorter, "monotonicity")

    def take_ratios(self) -> None:
        """Write conditional terms as joint ones, over one divisor where they share their evidence."""
        for place, part in self._largest(_shares_evidence):
            moved, kept = self._evidence(part.terms())
            if (top := _joint(part, moved, kept)) != part:
                after = Ratio(top, Term(moved, (), kept)) if moved else top
                self._record(place, after, "conditioning" if moved else "expectation")

    def take_ranges(self) -> None:
        """Write terms that share a range as a condition, such as Age>=65, as one ratio of sums over that range.

        As it is read, such a term divides by the chance of the other evidence at each age, where that may be 0.
        """
        for place, part in self._largest(_shares_range):
            ranged = [(at, each) for at, each in places(part) if isinstance(each, Ratio)]
            divisor = cast(Sum, ranged[0][1].children[1])
            *indicators, weight = factors(divisor.body)
            assert isinstance(weight, Term)
            tops = inside = part
            for at, ratio in ranged:
                tops = replace_at(tops, at, self._join((*place, *at, 0)))
                inside = replace_at(inside, at, product(factors(ratio.children[0].children[0])[len(indicators) : -1]))
            moved, kept = self._evidence(inside.terms())
            strata = [event for event in kept if event in weight.outcome]
            others = [event for event in kept if event not in strata]
            weights = [*indicators, *[Term(strata, (), others)] * bool(strata)]
            top = Sum(divisor.symbols, product([*weights, _joint(inside, moved, kept)]))
            self._record(place, Ratio(tops, divisor), "algebra")
            if evidence := [event for event in moved if event not in weight.outcome]:
                chance = Term(evidence, (), others)
                self._record((*place, 0), Ratio(top, chance), "conditioning")
                self._record(place, Ratio(top, Sum(divisor.symbols, product([divisor.body, chance]))), "algebra")
                self._join((*place, 1))
            else:
                self._record((*place, 0), top, "conditioning")
            self._record((*place, 1, 0), product([*weights, *[Term(moved, (), kept)] * bool(moved)]), "conditioning")

    def _join(self, place: Place) -> Expr:
        """Σ_C w E[Y | C, S] P(C | S) = Σ_{C, Y} w Y P(Y, C | S), or the same for a probability. Returns the sum."""
        whole = cast(Sum, part_at(self.formula, place))
        *weights, inner, last = factors(whole.body)
        inner, symbols = _as_one_sum(inner), whole.symbols
        if isinstance(inner, Sum):
            symbols, (*more, inner) = symbols + inner.symbols, factors(inner.body)
            weights += more
        assert isinstance(inner, Term) and isinstance(last, Term)
        self._record(place, Sum(symbols, product([*weights, inner, last])), "expectation")
        joint = Term([*inner.outcome, *last.outcome], (), last.given)
        self._record((*place, 0), product([*weights, joint]), "chain rule")
        return part_at(self.formula, place)

    def _evidence(self, terms: Sequence[Term]) -> tuple[list[Event], list[Event]]:
        """The conditions that a subscript bears on, and the covariates. These stay, since they may be continuous."""
        admg = self._graph.admg
        settings = [each for term in terms for event in nested_events(term.events) for each in event.world]
        affected = admg.named(admg.descendants(admg.mask(each.variable for each in settings)))
        moved = [event for event in terms[0].given if event.world or event.variable in affected]
        return moved, [event for event in terms[0].given if event not in moved]

    def write_out(self) -> None:
        """Write out the means and the ranges of variables with declared states."""
        for _ in range(MOST_TERMS):
            options = (
                (place, enumerated(self._graph, part, symbol))
                for place, part in places(self.formula)
                if isinstance(part, Sum) and self._lacks(part)
                for symbol in part.symbols
                if len(self._graph.states.get(symbol.variable, ())) * len(self.formula.terms()) <= MOST_TERMS
            )
            if not (found := next(((place, after) for place, after in options if after), None)):
                return
            self._record(*found, "states")

    def solve(self) -> bool:
        """Term by term where that works, since short lemmas read best, and otherwise sum by sum."""
        for place, part in self._largest(_is_linear):
            singles = [(at, term) for at, term in term_places(part) if not self._has_formula(term)]
            if all(map(self._lemma, (term for _, term in singles))):
                for at, term in singles:
                    self._cite((*place, *at), term)
            elif not part.children or not self._lemma(part):
                return False
            else:
                self._cite(place, part)
            for at, after, rule in self._search.gathered(part_at(self.formula, place)):
                self._record((*place, *at), after, rule)
            self._take_means(place[:-2])
        return not self._lacks(self.formula)

    def _take_means(self, place: Place) -> None:
        """Σ_Y Y (a - b) as a difference of means, and likewise for a range of Y."""
        whole = part_at(self.formula, place)
        if not isinstance(whole, Sum) or not (weights := _weights_in(whole)):
            return

        def weighted(part: Expr) -> Expr:
            if not isinstance(part, Term):
                return part
            total, bare = Sum(whole.symbols, product([*weights, part])), part.outcome[0]._replace(value=None)
            short = Expectation([bare], part.do, part.given)
            return short if mean(short, total) else total

        if all(isinstance(part, Term | Additive) for part in factors(whole.body)[-1].parts()):
            after = transform(factors(whole.body)[-1], weighted)
            self._record(place, after, "expectation" if isinstance(weights[0], Value) else "algebra")

    def _lemma(self, part: Expr) -> bool:
        if part not in self.lemmas and (steps := self._search.solve(part)):
            self.lemmas[part] = steps
        return part in self.lemmas

    def _cite(self, place: Place, part: Expr) -> None:
        if not self.steps and not place:  # the query needs no lemma about itself
            for step in self.lemmas.pop(part):
                self._record(*step)
            return
        self._record(place, lines_of(part, self.lemmas[part])[-1], "lemma")

    def _largest(self, fits: Callable[[Expr], bool]) -> Iterator[tuple[Place, Expr]]:
        """The largest parts that fit and have a term without a formula. The last comes first, so that places stay."""
        found: list[tuple[Place, Expr]] = []
        for place, part in places(self.formula):
            inside = found and place[: len(found[-1][0])] == found[-1][0]
            if not inside and self._lacks(part) and fits(part):
                found.append((place, part))
        return reversed(found)

    def _lacks(self, part: Expr) -> bool:
        return not all(map(self._has_formula, part.terms()))

    def _record(self, place: Place, after: Expr, rule: str) -> None:
        if after != part_at(self.formula, place):
            self.steps.append(Rewrite(place, after, rule))
            self.formula = replace_at(self.formula, place, after)


def _is_linear(part: Expr) -> bool:
    """Whether the part adds up multiples of probabilities."""
    return all(
        type(each) is Term
        or isinstance(each, Additive | Number)
        or (isinstance(each, Product) and sum(bool(factor.terms()) for factor in each.children) <= 1)
        for each in part.parts()
    )


def _shares_evidence(part: Expr) -> bool:
    """Whether the part adds up multiples of terms that all have the same evidence."""
    terms = part.terms()
    if len({(frozenset(term.given), term.do) for term in terms}) > 1 or terms[0].do:
        return False
    for each in part.parts():
        holders = sum(bool(child.terms()) for child in each.children)
        if isinstance(each, Sum) and Term(terms[0].given).free.intersection(each.symbols):
            return False
        if holders and (isinstance(each, Ratio) or holders != (2 if isinstance(each, Additive) else 1)):
            return False
    return True


def _shares_range(part: Expr) -> bool:
    """Whether the part adds up terms that all have the same evidence, with a range in it."""
    divisors, pending = set(), [part]
    while pending:
        if isinstance(each := pending.pop(), Additive):
            pending += each.children
        elif isinstance(each, Ratio) and (found := ranges_of(each)) and not found[0].do:
            divisors.add(each.children[1])
        else:
            return False
    return len(divisors) == 1


def _joint(part: Expr, moved: Sequence[Event], kept: Sequence[Event]) -> Expr:
    """The part with its means written out, and with some of the evidence among the outcomes of each term."""
    part = _as_one_sum(part)
    for at, term in term_places(part):
        part = replace_at(part, at, Term(dict.fromkeys([*term.outcome, *moved]), (), kept))
    return part


def _weights_in(whole: Sum) -> tuple[Expr, ...]:
    """The value or the indicators with which a mean or a range weighs its last factor."""
    weights = factors(whole.body)[:-1]
    return weights if all(isinstance(each, Value | Indicator) for each in weights) else ()


def _as_one_sum(part: Expr) -> Expr:
    """The part with its means written out. E[Y | A] - E[Y | B] becomes Σ_Y Y (P(Y | A) - P(Y | B))."""

    def written(each: Expr) -> Expr:
        if isinstance(each, Expectation):
            return as_sum(each, *fresh([Symbol(each.outcome[0].variable)], part.free | each.free).values())
        if not isinstance(each, Additive):
            return each
        one, other = each.children
        if not (isinstance(one, Sum) and isinstance(other, Sum) and (weights := _weights_in(one))):
            return each
        body = type(each)(factors(one.body)[-1], factors(other.body)[-1])
        alike = (one.symbols, weights) == (other.symbols, _weights_in(other))
        return Sum(one.symbols, product([*weights, body])) if alike else each

    return transform(part, written)
