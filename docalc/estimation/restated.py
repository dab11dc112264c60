"""Estimates of queries that monotonicity or declared states have restated, such as the effect among compliers.

Their formulas take differences where the query has a probability. So the data may make one negative, which refutes the
assumptions, or leave a divisor close to 0, which is what a weak instrument does.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from docalc.errors import DocalcError, listing
from docalc.estimation.instruments import FirstStage
from docalc.estimation.intervals import possible_range, quantile
from docalc.estimation.options import Options
from docalc.estimation.result import UNBOUNDED_RATIO, Estimate
from docalc.expr.places import open_symbols, transform
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.labels import spelled_numbers
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Difference, Expr, Indicator, Ratio, Sum, Term, factors, plain
from docalc.numeric.table import Array, Table, states_of
from docalc.proof.proof import Proof
from docalc.search.answer import Answer
from docalc.search.assumptions import used
from docalc.search.rewrites import Opening, lines_of
from docalc.search.solve import solve
from docalc.syntax.printer import printed

Estimator = Callable[[Answer, Options], Estimate]

FALSE_ALARMS = 0.01  # at most this often, sampling noise is taken for a contradiction


def estimate_restated(answer: Answer, opening: Opening, options: Options, estimator: Estimator) -> Estimate:
    """The estimate of what the query was restated as, checked against the assumptions and kept within its range."""
    (case,) = answer.cases
    problem, query = case.problem, case.problem.query
    restated = replace(problem, query=opening.restated, assumptions=Assumptions())

    @cache
    def estimated(part: Expr) -> Estimate:
        # The user's outcome model may name the outcome, which such a part lacks.
        return estimator(solve(replace(restated, query=part)), replace(options, bootstrap=0, outcome_model=None))

    divisors = [part.children[1] for part in opening.restated.parts() if isinstance(part, Ratio)]
    divisors = [part for part in dict.fromkeys(divisors) if _subtracts(part) and part.free <= query.free]
    for divisor in divisors:
        if not any(value for _, value, *_ in estimated(divisor).cells()):
            raise DocalcError(
                f"In these data {printed(divisor)} is 0, so nothing shows that {printed(query)} is about any unit. "
                "An instrument must move the treatment."
            )
    if open_symbols(opening.restated) == open_symbols(query):
        found = estimator(Answer(restated, [replace(case, problem=restated, opening=None)]), options)
        assert found.proof
        chosen = replace(found.proof.answer.cases[0], problem=problem, opening=opening)
        found = replace(found, proof=Proof.of(Answer(problem, [chosen])))
    else:
        found = estimator(answer, options)
    shares: list[tuple[str, Estimate]] = []
    for name, share in _shares(answer, opening, found, divisors):
        with suppress(DocalcError):  # the data need not give what the estimate does not use
            shares.append((name, found if share == opening.restated else estimated(share)))
    found = replace(found, query=Expression(query), formula=Expression(found.formula.expr, query))
    possible = possible_range(query, lambda name: _numbers(problem.graph.states.get(name, ())))
    _require_possible([*((*share, (0, math.inf)) for share in shares), (printed(query), found, possible)], answer)
    found = _within(found, possible, [*map(estimated, divisors)])
    stages = tuple(_strength(each, estimated(each)) for each in divisors)
    return replace(found, notes=(*answer.premises, *found.notes), first_stage=stages)


def _subtracts(part: Expr) -> bool:
    return any(isinstance(each, Difference) for each in part.parts())


def _strength(divisor: Expr, found: Estimate) -> FirstStage:
    """The square of the divisor's t statistic, in the cell where it is least."""
    f, labels = min(((value / error) ** 2 if error else math.inf, labels) for labels, value, *_, error in found.cells())
    return FirstStage(printed(divisor) + _at(found, labels), f, math.nan)


def _at(found: Estimate, labels: Sequence[str]) -> str:
    return f" at {listing(map('{}={}'.format, found.axes, labels))}" * bool(labels)


def _shares(answer: Answer, opening: Opening, found: Estimate, divisors: Sequence[Expr]) -> Iterator[tuple[str, Expr]]:
    """Probabilities that the assumptions turn into differences, each with its name.

    For compliers, that these are not negative is the test of Balke and Pearl (1997) and Kitagawa (2015).
    """
    problem: Problem[Graph] = answer.problem
    shares = {
        lines_of(term, steps)[-1]: printed(term) for term, steps in opening.lemmas.items() if isinstance(term, Term)
    }
    for each in used(problem, answer.verdict[1][0].lines)[0]:
        if states := problem.graph.states.get(each.variable):
            top = max(states, key=lambda state: each.rank(state) or 0)
            share: Expr = Difference(*(Term([side._replace(value=top, world=())], side.world) for side in each[:2]))
            shares.setdefault(share, printed(share))
    ranged = [each for each in divisors if isinstance(each, Sum)]  # as over Age>=65
    for divisor in ranged:
        *weights, last = factors(divisor.body)
        if last in shares and all(type(each) in (Indicator, Term) for each in weights):
            shares[divisor] = printed(divisor)
    covariates = [plain(name) for name in sorted(found.formula.expr.variables() - opening.restated.variables())]
    settings = [event.variable for share in shares for term in share.terms() for event in term.do]
    covariates = [each for each in covariates if each.variable not in problem.graph.descendants(settings)]

    def by_stratum(part: Expr) -> Expr:
        return Term(part.outcome, part.do, [*part.given, *covariates]) if type(part) is Term else part

    for share, name in shares.items():
        # With continuous columns, a share is split only by covariates that are discrete, or that the query leaves open.
        conditions = {event.value for term in share.terms() for event in term.given}
        usable = {each for each in share.free if each.variable not in found.continuous or each in problem.query.free}
        if not found.continuous or share.free <= usable & conditions:
            yield name, share
        if (
            covariates
            and not share.free
            and share not in ranged
            and {each.variable for each in covariates}.isdisjoint(found.continuous)
        ):
            yield name, transform(share, by_stratum)


def _require_possible(numbers: Sequence[tuple[str, Estimate, tuple[float, float]]], answer: Answer) -> None:
    """Refuse a number that lies outside its range by more than noise, with Bonferroni's allowance for how many."""
    reach = quantile(1 - FALSE_ALARMS / sum(len(found.cells()) for _, found, _ in numbers))
    for name, found, (least, most) in numbers:
        scale = reach / quantile(found.level)
        for labels, value, low, high, _ in found.cells():
            if value + scale * (high - value) < least - 1e-9 or value - scale * (value - low) > most + 1e-9:
                where = _at(found, labels)
                raise DocalcError(
                    f"The data contradict the graph or the assumptions. They put {name} at {value:.3g}{where}, which "
                    f"it cannot be, even allowing for sampling error (p < {FALSE_ALARMS}). {' '.join(answer.premises)} "
                    "Check the direction of each inequality, and look for a missing edge."
                )


def _within(found: Estimate, possible: tuple[float, float], divisors: Sequence[Estimate]) -> Estimate:
    """With each number in its range, and with all of that range as its interval where a divisor may be 0."""
    labels, *numbers = zip(*found.cells(), strict=True)
    value, low, high, _ = map(np.array, numbers)
    shift, notes = np.clip(value, *possible) - value, [note for note in found.notes if note != UNBOUNDED_RATIO]
    if (abs(shift) > 1e-9).any():
        notes.append("Sampling noise put the formula's value outside the query's range, so the nearest end stands.")
    for divisor in divisors:
        unsure = {cell for cell, _, least, most, _ in divisor.cells() if least <= 0 <= most}
        axes = [found.axes.index(axis) for axis in divisor.axes]
        lost = np.array([tuple(cell[axis] for axis in axes) in unsure for cell in labels])
        low[lost], high[lost] = -math.inf, math.inf
    if np.isinf(low).any():
        notes.append("The data cannot tell the divisor from 0, as with a weak instrument, so they rule out no value.")

    def shaped(numbers: Array, name: str) -> Table:
        states = states_of(found.value)
        return Table(states, np.clip(numbers, *possible).reshape([*map(len, states.values())]), name)

    interval = shaped(np.minimum(low, low + shift), "low"), shaped(np.maximum(high, high + shift), "high")
    return replace(found, value=shaped(value, "value"), interval=interval, notes=tuple(notes))


def _numbers(states: Sequence[str]) -> Array:
    """The values that a variable is known to keep to."""
    numbers = spelled_numbers(states)
    return np.array(numbers if numbers and len(numbers) == len(states) else [-math.inf, math.inf])
