"""Outcomes are measured from their own mean, so that an estimate does not depend on where their scale starts.

A formula may multiply an outcome by weights that add up to 1 only in the population. The error in that total would
otherwise enter the estimate times the outcome's distance from 0.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from docalc.estimation.fitted.reading import Sample
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Additive, AtState, Expectation, Expr, Number, nested_events


class Centring(NamedTuple):
    """What is taken from each outcome, and what the answer then lacks."""

    centres: Mapping[str, float] = {}
    offset: float = 0.0


def centring(query: Expr, formula: Expr, sample: Sample) -> Centring:
    """For a sum or difference of means, whose outcomes stand in the formula only as amounts. Events stay."""
    parts = list(_signed_parts(query, 1))
    means = [(part.outcome[0].variable, sign) for part, sign in parts if isinstance(part, Expectation)]
    named = {e.variable for term in [*query.terms(), *formula.terms()] for e in term.events if isinstance(e.value, str)}
    named |= {event.variable for term in query.terms() for event in nested_events(term.events) if event.value}
    named |= {part.symbol.variable for part in formula.parts() if isinstance(part, AtState)}
    rows, centres = sample.rows, {}
    for name in {name for name, _ in means}.intersection(rows.columns) - named if len(means) == len(parts) else ():
        if name not in rows.states:
            seen = rows.matching({}, [name])
            centres[name] = float(np.average(rows.columns[name][seen], weights=rows.weights[seen]))
        elif len(rows.states[name]) > 2 and name in sample.values:
            centres[name] = float(np.median(sample.values[name]))
    return Centring(centres, sum(sign * centres.get(name, 0.0) for name, sign in means))


def _signed_parts(query: Expr, sign: int) -> Iterator[tuple[Expr, int]]:
    """Those that are added up, but for plain numbers. A term with ranges counts as that term."""
    if isinstance(query, Additive):
        yield from _signed_parts(query.children[0], sign)
        yield from _signed_parts(query.children[1], sign * query.sign)
    elif not isinstance(query, Number):
        yield (ranges_of(query) or [query])[0], sign
