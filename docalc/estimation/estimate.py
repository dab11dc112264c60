"""From a query, a graph and data to a number with its interval."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import prod
from typing import Any, Protocol, Unpack

import numpy as np

from docalc import limits, progress
from docalc.data.data import Data, Declared
from docalc.data.dataset import Dataset
from docalc.data.holding import read_once
from docalc.data.labels import BLANK
from docalc.data.opening import labels_in, open_data
from docalc.errors import DocalcError
from docalc.estimation.cases import combined, possibilities
from docalc.estimation.conditions import require_occurring, require_occurring_somewhere
from docalc.estimation.contexts import context_states
from docalc.estimation.discrete.multisource import open_sources, source_samples
from docalc.estimation.discrete.plug_in import estimate_discrete
from docalc.estimation.discrete.samples import one_sample
from docalc.estimation.linear.estimator import estimate_linear, is_linear, with_two_states
from docalc.estimation.options import EXTRAPOLATE, Options
from docalc.estimation.restated import estimate_restated
from docalc.estimation.result import Estimate
from docalc.estimation.survival import survival_curve
from docalc.expression import ExpressionLike
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.kernel.terms import Expr, Term
from docalc.numeric.evaluate import States
from docalc.numeric.table import Array
from docalc.proof.proof import Proof
from docalc.search.answer import Answer
from docalc.search.assumptions import Assume
from docalc.search.for_data import for_data, predictors
from docalc.search.problems import read_problem
from docalc.search.solve import solve
from docalc.search.sufficient import require

# The most that a formula may ask of the data, if it is longer than it need be.
_ROWS_PER_PREDICTOR, _ROWS_PER_CELL, _OPTIONAL_CELLS = 20, 10, 10_000
_FITTED_ROWS = 2_000_000


class Chances(Protocol):
    """The terms that a policy gives."""

    def tables(self, states: States, known: Sequence[str]) -> dict[Term, Array]:
        """As arrays, from the states of the variables and the names of those that are known."""

    def functions(self, states: Mapping[str, Sequence[str]]) -> Mapping[Term, Callable[..., Array]]:
        """As functions of the outcome and the conditions. A variable that has no states is continuous."""


def estimate(
    query: ExpressionLike,
    graph: GraphLike,
    data: object,
    weights: str | Sequence[str | None] | None = None,
    *,
    sources: Iterable[ExpressionLike] | None = None,
    missing: Mapping[str, str] | None = None,
    assume: Assume = None,
    level: float = 0.95,
    bootstrap: int = 0,
    seed: int = 0,
    method: str | None = None,
    outcome_model: Any = None,
    treatment_model: Any = None,
    overlap: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    survival: bool = False,
    **declared: Unpack[Declared],
) -> Estimate:
    """Identify the query in the graph, and work out its value and interval from the data.

    If all the needed columns are discrete, docalc counts the rows. It fits models if one is continuous, or if you pass
    `method`, `overlap`, `folds` or a model of your own.

    Args:
        query: An expression such as "E[Y | do(X=1)] - E[Y | do(X=0)]".
        graph: A Graph, its text or its file.
        data: A file, a data frame, a dict of columns, a `Data` or a `CovarianceMatrix`. With `sources`, a list with
            one for each.
        weights: As for `Data`. With `sources`, it may be a list with one for each.
        sources: The distributions that the data sets hold, as for `identify`.
        missing: The indicator of each variable that has missing values. The blanks in the data make its column.
        assume: One assumption or several, as for `identify`.
        level: The confidence level of the interval.
        bootstrap: The number of bootstrap draws for the interval. With 0, counted rows get the delta method.
        seed: The seed of the bootstrap and of cross-fitting.
        method: "doubly robust", "standardisation" or "weighting".
        outcome_model, treatment_model: In place of the built-in models, a scikit-learn estimator, a statsmodels
            formula such as "Y ~ X * age", or a list of formulas.
        overlap: Where a treatment does not occur, "trim" leaves those rows out and "extrapolate" trusts the outcome
            model. By default that is an error.
        folds, repeats: The folds of cross-fitting, and how often the rows are split into them. By default both depend
            on the size of the work. With `folds` alone there is one split.
        survival: For a query such as "P(Y1=0, Y2=0 | do(X))", give the curve: its value up to each outcome in turn.
        **declared: The other keywords of `Data`, such as `weight_type`, `cluster` and `drop_missing`.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv"
    >>> round(dc.estimate("P(success=yes | do(treatment=open))", *stones, weights="patients").value, 4)
    0.8325
    """
    options = Options(level, bootstrap, seed, method, outcome_model, treatment_model, overlap, folds, repeats)
    tables = data_sets(data, weights, sources, declared)
    graph = as_graph(graph, cyclic=True, ancestral=True)
    problem = read_problem(query, graph, sources, missing, labels_in(graph, *tables), assume)
    if (wider := with_two_states(problem, tables[0])) is not problem.graph:
        problem = read_problem(query, wider, assume=assume)
    if survival:
        tables = [read_once(each, problem.graph) for each in tables]
    table = cache(lambda: open_data(tables[0], sorted(problem.query.variables()), problem.graph))

    def estimator(asked: Expr) -> Estimate:
        answer = solve(replace(problem, query=asked), None if problem.sources else lambda name: table().states(name))
        return estimate_answer(answer, tables, replace(options, spare_formulas=asked is not problem.query))

    return survival_curve(problem.query, problem.graph, estimator) if survival else estimator(problem.query)


def data_sets(data: object, weights: object, sources: object, declared: Declared) -> list[Data]:
    """One Data for each source, or one alone."""
    listed = list(data) if isinstance(data, list | tuple) else [data]
    columns: Sequence[Any] = weights if isinstance(weights, list | tuple) else [weights] * len(listed)
    if sources is None and (len(listed), len(columns)) != (1, 1):
        raise DocalcError(
            "Without sources= (--source), which says what distribution each of several data sets holds, data is one"
            " table and weights is the name of one of its columns."
        )
    if len(columns) != len(listed):
        raise DocalcError("weights names one column for all the data sets, or one for each, with None for no counts.")
    common = Data(None, **declared)
    return [replace(common, source=table, weights=column) for table, column in zip(listed, columns, strict=True)]


def estimate_answer(answer: Answer, data: Sequence[Data], options: Options, chances: Chances | None = None) -> Estimate:
    """The estimate of an answer, from one Data for each of its sources, or from one alone if it has none."""
    if len(answer.groups) == 1:
        found = _estimate_case(answer, answer.problem.graph, data, options, chances)
        if answer.problem.graph.undirected:
            found = replace(found, notes=(*found.notes, "The effect is the same in every DAG of the pattern."))
        found = replace(found, possibilities=possibilities(answer, [found]) if answer.caveats else ())
    else:
        if answer.status != "identified" and not answer.deciding:
            require(answer)
        data = [open_data(data[0], [], answer.problem.graph).data]
        outcomes: list[Estimate | DocalcError] = []
        for part in progress.track(answer.split(), "Estimating", unit="case"):
            try:
                outcomes.append(_estimate_case(part, answer.problem.graph, data, options, chances))
            except DocalcError as error:
                outcomes.append(error)
        failures = [each for each in outcomes if isinstance(each, DocalcError)]
        if failures and (not answer.deciding or len(failures) == len(outcomes)):
            raise failures[0]
        found = combined(answer, outcomes)
    return replace(found, notes=(*found.notes, *answer.caveats))


def _estimate_case(
    answer: Answer, whole: Graph, data: Sequence[Data], options: Options, chances: Chances | None
) -> Estimate:
    require(answer)
    if not (opening := answer.cases[0].opening):
        return _estimate_formula(answer, whole, data, options, chances)
    data = data if answer.problem.sources else [open_data(data[0], [], whole).data]

    def estimator(part: Answer, own: Options) -> Estimate:
        return _estimate_formula(part, whole, data, own, None)

    return estimate_restated(answer, opening, options, estimator)


def _estimate_formula(
    answer: Answer, whole: Graph, data: Sequence[Data], options: Options, chances: Chances | None
) -> Estimate:
    """The first of the equal formulas that the data can bear. The answer's own comes last, and its error is raised.

    The data may name any node of the `whole` graph, some of which the DAG for a pattern's case lacks.
    """
    if is_linear(answer, data):
        return estimate_linear(answer, data, options)
    formula, problem = answer.checked_formula(), answer.cases[0].problem
    table = None if problem.sources else open_data(data[0], [], whole)
    data = data if table is None else [table.data]
    if table and not chances:
        require_occurring(answer.asked, formula, problem.graph, table, options.overlap == EXTRAPOLATE)
    elif not chances:
        tables = [each for each, _ in open_sources(problem, formula, data)]
        require_occurring_somewhere(answer.asked, formula, problem, tables, options.overlap == EXTRAPOLATE)
    tried = {formula}
    # The possibilities of a pattern are there to be compared, so none of them gets columns of its own.
    extra = _usable(predictors(answer), table, options) if table and answer.problem.graph is whole else []
    states = context_states(problem.graph, formula, extra, table) if table and problem.graph.absent else {}
    for columns in dict.fromkeys([tuple(extra), (), None]):
        chosen = (proved := for_data(answer, columns, states)).checked_formula()
        if chosen not in tried:
            tried.add(chosen)
            with suppress(DocalcError):
                found = _estimate(answer, proved, whole, data, options, chances, optional=columns is not None)
                return replace(found, proof=Proof.of(proved))
    return replace(_estimate(answer, answer, whole, data, options, chances, optional=False), proof=Proof.of(answer))


def _usable(names: Sequence[str], table: Dataset, options: Options) -> list[str]:
    """The predictors of the outcome that cost no row. An estimate does not need them, so none may stop it."""
    names = [name for name in names if table.source.has(name)]
    with suppress(DocalcError):
        if names and table.total >= _ROWS_PER_PREDICTOR * len(names):
            table = table.select(names, keep_blanks=True)
            continuous = table.continuous()
            full = [name for name in names if name not in continuous and BLANK not in table.states(name)]
            if continuous and not options.bootstrap and (table.source.small or table.total <= _FITTED_ROWS):
                full += [name for name, column in table.rows(continuous).numbers.items() if not np.isnan(column).any()]
            return full
    return []


def _estimate(
    answer: Answer,
    proved: Answer,
    whole: Graph,
    data: Sequence[Data],
    options: Options,
    chances: Chances | None,
    optional: bool,
) -> Estimate:
    """By fitted models or from counts, with the `proved` formula. One that is `optional` is refused for thin cells."""
    query, problem, formula, case = answer.asked, answer.cases[0].problem, proved.checked_formula(), proved.cases[0]
    termwise = bool(case.derivations) and not (case.opening or case.ending)
    terms = [term for term in formula.terms() if not (problem.mixture and term in problem.mixture.chances)]
    studies: list[tuple[Dataset, Collection[Term]]]
    if problem.sources:
        sources = open_sources(problem, formula, data)
        studies = [(_columns(table, read, problem.missing), read) for table, read in sources if read]
    else:
        used = formula.variables() if formula.terms() else ()  # a constant or a bare value reads no column
        table = open_data(data[0], [name for name in whole.nodes if name in used], whole)
        studies = [(table.select(table.columns, keep_blanks=True), terms)]
    continuous = list(dict.fromkeys(name for table, _ in studies if table.columns for name in table.continuous()))
    counted = {event.variable for term in formula.terms() for event in term.events if event.value is not None}
    # With sources or a policy, the mean of a continuous outcome in each cell is all that it takes.
    countable = counted.isdisjoint(continuous) if problem.sources or chances else not continuous
    if terms and (options.asks_for_models or not countable):
        from docalc.estimation.fitted.estimate import estimate_fitted

        known = chances.functions if chances else None
        return estimate_fitted(problem, query, formula, studies, continuous, options, known, termwise)
    if optional:
        sizes = {name: len(t.states(name)) for t, _ in studies for name in counted.intersection(t.columns)}
        cells = max(prod(sizes.get(symbol.variable, 1) for symbol in term.free) for term in terms)
        limits.require(cells, _OPTIONAL_CELLS, "cells")
    if problem.sources:
        samples, outcomes = source_samples(problem, formula, sources)
    else:
        samples, outcomes = one_sample(query, formula, studies[0][0]), ()
    names = sorted(formula.variables()) if problem.sources else studies[0][0].columns
    tables = chances.tables(samples.states, names) if chances else {}
    found = estimate_discrete(query, formula, samples, options, tables, termwise)
    if optional and found.thinnest and found.thinnest[0].rows < _ROWS_PER_CELL:
        raise DocalcError(f"Too few rows have {found.thinnest[0].where}.")
    return replace(found, continuous=outcomes)


def _columns(table: Dataset, terms: Collection[Term], missing: Mapping[str, str]) -> Dataset:
    """The columns that the terms read, with those whose blanks make an indicator."""
    names = {name for term in terms for name in term.variables()}
    names |= {name for name, indicator in missing.items() if indicator in names}
    return table.select(sorted(filter(table.source.has, names)), keep_blanks=True)
