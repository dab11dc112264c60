"""From a formula in covariances and its data to an Estimate."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product

import numpy as np

from docalc import limits
from docalc.data.covariances import CovarianceMatrix
from docalc.data.data import Data
from docalc.data.labels import BLANK
from docalc.data.opening import open_data
from docalc.errors import DocalcError, listing
from docalc.estimation.linear.efficient import efficient
from docalc.estimation.linear.inference import Inferred, infer
from docalc.estimation.linear.instrumented import only_regression
from docalc.estimation.linear.moments import Moments, categories, moments_of
from docalc.estimation.options import Options
from docalc.estimation.record import Fit
from docalc.estimation.result import UNBOUNDED_RATIO, Estimate, Interval
from docalc.expr.places import open_symbols, settings, transform
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.binding import substitute
from docalc.kernel.linear_model import amount, two_words
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Expr, Symbol, Value
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Array, Table
from docalc.proof.proof import Proof
from docalc.search.answer import Answer

CELLS = 100
_ROWS_PER_COLUMN = 10  # that a column needs, if the formula can do without it
_DISAGREEMENT = 0.05
_SAME = 0.5  # standard errors; a bias of this size leaves a 95% interval a coverage of 92%


@dataclass(frozen=True, eq=False)
class Influences:
    values: Array | None
    fits: Sequence[Fit] = ()

    def influence(self) -> Array:
        if self.values is None:
            raise DocalcError("Influence values need the rows, and more of them than the formula has coefficients.")
        return self.values


def is_linear(answer: Answer, data: Sequence[Data]) -> bool:
    """Whether the answer is for this estimator."""
    has_matrix = any(isinstance(each.source, CovarianceMatrix) for each in data)
    return bool(has_matrix or answer.checked_formula().covariances() or answer.problem.graph.cycle)


def estimate_linear(answer: Answer, data: Sequence[Data], options: Options) -> Estimate:
    """With all the instruments and covariates that the data can bear."""
    if options.asks_for_models:
        raise DocalcError("A formula in covariances takes no method, model, overlap or folds. Leave those out.")
    graph, table = answer.problem.graph, _study(answer.problem, answer.checked_formula(), data)
    if not isinstance(table.source, CovarianceMatrix):
        table = open_data(table, [], graph).data
    wider = efficient(answer, partial(_complete, table, graph), partial(categories, table, graph=graph))
    try:
        return _estimate(wider or answer, table, options)
    except DocalcError as error:
        if not wider:
            raise
        found = _estimate(answer, table, options)
        return replace(found, notes=(*found.notes, f"Further instruments and covariates are not used. {error}"))


def _complete(data: Data, graph: Graph, names: Sequence[str]) -> list[str]:
    """The columns that cost no row. An estimate does not need them, so none may stop it."""
    if isinstance(data.source, CovarianceMatrix):
        names = [name for name in names if name.casefold() in map(str.casefold, data.source.names)]
        return names if data.source.sample_size >= _ROWS_PER_COLUMN * len(names) else []
    table = open_data(data, [], graph)
    if not (names := [*filter(table.source.has, names)]):
        return []
    table, coded = table.select(names, keep_blanks=True), categories(data, names, graph)
    with suppress(DocalcError):
        rows = table.rows([name for name in names if name not in coded], coded)
        width = len(rows.numbers) + sum(len(states) - 1 for states in rows.states.values())
        if table.total < _ROWS_PER_COLUMN * width:
            return []
        full = [name for name, column in rows.numbers.items() if not np.isnan(column).any()]
        return full + [name for name, states in rows.states.items() if BLANK not in states]
    return []


def _estimate(answer: Answer, table: Data, options: Options) -> Estimate:
    """Whole numbers in a covariate may be amounts or may name categories. Indicators are right on both readings."""
    formula, graph, asked = answer.checked_formula(), answer.problem.graph, answer.problem.query.variables()
    found = _from_moments(answer, table, moments := moments_of(table, formula, graph, asked), options)
    if moments.numbered:
        coded = replace(table, discrete=(*table.discrete, *moments.numbered))
        with suppress(DocalcError):
            other = _from_moments(answer, coded, moments_of(coded, formula, graph, asked), options)
            if np.any(abs(np.subtract(other.value, found.value)) > _SAME * np.asarray(other.standard_error)):
                note = (
                    f"The numbers of {listing(moments.numbered)} are taken as categories, since a straight line in"
                    " them gives another answer. To take them as amounts, name them in continuous= (--continuous)."
                )
                return replace(other, notes=(*other.notes, note))
    return found


def _from_moments(answer: Answer, table: Data, moments: Moments, options: Options) -> Estimate:
    formula, problem, query = answer.checked_formula(), answer.problem, answer.problem.query
    listed = {symbol: _states(table, problem.graph, symbol.variable) for symbol in open_symbols(query)}
    for name in [symbol.variable for symbol, own in listed.items() if not own and symbol in formula.free][:1]:
        raise DocalcError(f"The answer depends on {name}. Give {name} a value, or ask for a difference.")
    symbols, idle = [each for each in listed if listed[each]], [each.variable for each in listed if not listed[each]]
    states = {axis_name(symbol): listed[symbol] for symbol in symbols}
    shape = [*map(len, states.values())]
    limits.require(math.prod(shape), CELLS, "cells in a linear estimate", "Give the query's variables values.")
    cells = [_at(formula, problem.graph, dict(zip(symbols, each, strict=True))) for each in product(*states.values())]
    found = [infer(cell, moments, options) for cell in cells]
    columns = np.array([(each.value, *_ends(each), each.standard_error) for each in found]).T
    value, low, high, error = (
        Table(states, column.reshape(shape), name)
        for name, column in zip(("value", "low", "high", "standard_error"), columns, strict=True)
    )
    influences = [each.influence for each in found if each.influence is not None]
    main = max(found, key=lambda each: len(each.first_stage))
    errors = f"{options.bootstrap:,} draws" if options.bootstrap else f"{moments.kind} errors"
    return Estimate(
        Expression(query),
        Expression(formula, query),
        value,
        (low, high),
        _described(formula) + f"; interval by {main.how}, with {errors}" * bool(main.how),
        rows=moments.size,
        standard_error=error,
        level=options.level,
        dropped=moments.dropped,
        continuous=tuple(moments.numbers),
        notes=(
            *dict.fromkeys(note for each in found for note in _notes(each)),
            *moments.notes,
            *[f"The answer is the same at every value of {listing(idle)}."] * bool(idle),
        ),
        evidence=Influences(np.stack(influences, -1).reshape(-1, *shape) if influences else None),
        proof=Proof.of(answer),
        first_stage=main.first_stage,
        overidentification=main.overidentification,
        confidence_set=() if symbols else tuple(Interval(*piece) for piece in main.pieces),
    )


def _study(problem: Problem[Graph], formula: Expr, data: Sequence[Data]) -> Data:
    """The one data set that gives all of the formula."""
    if problem.sources and len(data) != len(problem.sources):
        raise DocalcError(f"There are {len(problem.sources)} sources, so give as many data sets, in the same order.")
    for number, table in enumerate(data):
        if not problem.sources or all(number in problem.giving(term) for term in formula.needs()):
            return table
    raise DocalcError(f"A formula in covariances needs one data set that has {listing(sorted(formula.variables()))}.")


def _states(data: Data, graph: Graph, name: str) -> Sequence[str]:
    """A continuous variable has none."""
    if isinstance(data.source, CovarianceMatrix) or (table := open_data(data, [name], graph)).continuous():
        return ()
    return table.states(name)


def _at(formula: Expr, graph: Graph, states: Mapping[Symbol, str]) -> Expr:
    """The formula for one cell of a table."""
    numbers: dict[Expr, Expr | None] = {Value(each): amount(graph, each.variable, states[each]) for each in states}
    return substitute(transform(formula, lambda part: numbers.get(part) or part), states)


def with_two_states(problem: Problem[Graph], data: Data) -> Graph:
    """The graph, with states for each treatment that the data give two words. Their order changes no mean."""
    graph, found = problem.graph, {}
    if problem.sources or not problem.assumptions.linear or isinstance(data.source, CovarianceMatrix):
        return graph
    words = {
        name
        for name, values in settings(problem.query).items()
        if not all(isinstance(value, str) and amount(graph, name, value) for value in values)
    }
    for name in sorted(words.difference(graph.states)):
        with suppress(DocalcError):  # a fault of the column comes up if the formula uses it
            if two_words(states := _states(data, graph, name)):
                found[name] = [*map(str, states)]
    return graph.replace(states={**graph.states, **found}) if found else graph


def _ends(found: Inferred) -> tuple[float, float]:
    """The interval spans the confidence set. Two-stage least squares may be biased to beyond that."""
    ends = [found.value, *(end for piece in found.pieces for end in piece)]
    return min(ends), max(ends)


def _notes(found: Inferred) -> list[str]:
    notes = [UNBOUNDED_RATIO] * (bool(found.first_stage) and math.isinf(found.pieces[-1][1]))
    notes += ["The estimate rests on too few rows or clusters to show its own noise."] * (not found.how)
    gaps = [f"from {left[1]:z.4g} to {right[0]:z.4g}" for left, right in pairwise(found.pieces)]
    notes += [f"The data rule out the values {listing(gaps)}."] * bool(gaps)
    if not any(low <= found.value <= high for low, high in found.pieces):
        notes.append("The instruments are too weak, or disagree too much, for the estimate itself to be trusted.")
    if found.overidentification and found.overidentification.p < _DISAGREEMENT:
        notes.append("The instruments disagree, so one of them is not valid, or the effect is not the same for all.")
    return notes


def _described(formula: Expr) -> str:
    if not (found := only_regression(formula)):
        return "the formula at the sample's covariances"
    _, treatment, instruments, covariates = found[1]
    adjustment = f", adjusted for {listing(covariates)}" * bool(covariates)
    if instruments == [treatment]:
        return f"least squares{adjustment}"
    return (
        f"two-stage least squares with the instrument{'s' * (len(instruments) > 1)} {listing(instruments)}{adjustment}"
    )
