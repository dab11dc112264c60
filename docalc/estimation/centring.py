"""Outcomes are measured from a central value, so that an estimate does not depend on where their scale starts.

A formula may multiply an outcome by weights that add up to 1 only in the population. The error in that total would
otherwise enter the estimate times the outcome's distance from 0.
"""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from docalc.expr.places import transform
from docalc.kernel.ranges import ranges_of
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Addition,
    Additive,
    AtState,
    Difference,
    Expectation,
    Expr,
    Indicator,
    Number,
    Product,
    Ratio,
    Value,
    factors,
    nested_events,
)
from docalc.numeric.table import Array


class Centring(NamedTuple):
    """What is taken from each outcome, and the formula with what its means then lack added back."""

    formula: Expr
    centres: Mapping[str, float]

    def written_out(self) -> Expr:
        """The formula with the subtractions in it too."""

        def centred(part: Expr) -> Expr:
            if isinstance(part, Expectation):
                return _plus(part, -self.centres.get(part.outcome[0].variable, 0))
            return _plus(part, -self.centres.get(part.symbol.variable, 0)) if type(part) is Value else part

        return transform(self.formula, centred) if self.centres else self.formula


def centring(query: Expr, formula: Expr, termwise: bool, centre: Callable[[str], float]) -> Centring:
    """For the outcomes that stand in the formula only as amounts. Events stay.

    Any sum of multiples of means is centred. Products and ratios of those are if the formula is `termwise`,
    which means that it is the query with each term replaced, and that nothing has cancelled.
    """
    named = {e.variable for term in [*query.terms(), *formula.terms()] for e in term.events if isinstance(e.value, str)}
    named |= {event.variable for term in query.terms() for event in nested_events(term.events) if event.value}
    named |= {s.variable for part in formula.parts() if isinstance(part, AtState | Indicator) for s in part.free}
    outcomes = {term.outcome[0].variable for term in query.terms() if isinstance(term, Expectation)}
    centres = {name: found for name in outcomes.intersection(formula.variables()) - named if (found := centre(name))}

    def restored(asked: Expr, part: Expr) -> Recursion[Expr | None]:
        if centres.keys().isdisjoint(asked.variables()):
            return part
        parts = list(_summands(asked))
        means = [(each.outcome[0].variable, factor) for each, factor in parts if isinstance(each, Expectation)]
        if len(means) == len(parts):
            return _plus(part, sum(factor * centres.get(name, 0) for name, factor in means))
        same = type(part) is type(asked) and len(part.children) == len(asked.children)
        if not (termwise and same and isinstance(asked, Additive | Product | Ratio)) or ranges_of(asked):
            return None
        children = []
        for pair in zip(asked.children, part.children, strict=True):
            children.append((yield restored(*pair)))
        return part.with_children(children) if all(children) else None

    whole = run(restored(query, formula))
    return Centring(whole, centres) if whole else Centring(formula, {})


def central_state(numbers: Array) -> float:
    """The middle one of a discrete outcome's values. Of two it is the lower, so that a mean of 0 and 1 is a chance."""
    return float(np.median(numbers) if len(numbers) > 2 else numbers.min())


def _plus(part: Expr, number: float) -> Expr:
    return (Addition if number > 0 else Difference)(part, Number(repr(abs(number)))) if number else part


def _summands(query: Expr) -> Iterator[tuple[Expr, float]]:
    """What is added up, but for plain numbers, each with its factor. A term with ranges counts as that term."""
    pending = [(query, 1.0)]
    while pending:
        whole, factor = pending.pop()
        others = [each for each in factors(whole) if not isinstance(each, Number)]
        factor *= prod(float(each.value) for each in factors(whole) if isinstance(each, Number))
        if len(others) > 1:
            yield whole, factor
        elif others and isinstance(part := others[0], Additive):
            pending += [(part.children[1], factor * part.sign), (part.children[0], factor)]
        elif others:
            yield (ranges_of(others[0]) or others)[0], factor
