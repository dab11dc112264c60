"""From a query, a graph and data to the range of values that they leave open."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Unpack

import numpy as np

from docalc import limits
from docalc.bounding.cross_fitting import cross_fitted
from docalc.bounding.narrowing import Narrowing
from docalc.bounding.projections import Projections
from docalc.bounding.result import Bounds
from docalc.bounding.shares import are_probabilities
from docalc.bounding.studies import measured, open_studies
from docalc.data.data import Data, Declared
from docalc.data.dataset import Dataset
from docalc.data.labels import BLANK, match_state
from docalc.data.opening import labels_in, open_data
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.estimate import data_sets, estimate_answer
from docalc.estimation.options import Options
from docalc.estimation.result import design_notes, na_label_notes
from docalc.expr.places import open_symbols
from docalc.expression import Expression, ExpressionLike
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.kernel.assumptions import Monotonicity
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Event, Expectation, Expr, Term
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Array, Table
from docalc.search.answer import Answer
from docalc.search.assumptions import Assume, ordered, stated
from docalc.search.problems import read_problem
from docalc.search.solve import solve

ANSWER_CELLS = 1_000


def bounds(
    query: ExpressionLike,
    graph: GraphLike,
    data: object,
    weights: str | Sequence[str | None] | None = None,
    *,
    sources: Iterable[ExpressionLike] | None = None,
    assume: Assume = None,
    level: float = 0.95,
    seed: int = 0,
    **declared: Unpack[Declared],
) -> Bounds:
    """The least and the greatest value that the query has in models of the graph that give the data.

    The query's variables must be discrete, and other continuous variables are left out. If the query is identifiable,
    the two bounds meet.

    Args:
        query: An expression such as "P(Y=1 | do(X=1))".
        graph: A Graph, its text or its file.
        data: A file, a data frame, a dict of columns or a `Data`. With `sources`, a list with one for each.
        weights: As for `Data`. With `sources`, it may be a list with one for each.
        sources: The distributions that the data sets hold, such as ["P(X, Y)", "P(Y | do(X))"].
        assume: Monotonicity such as "Y_{X=1} >= Y_{X=0}", as one string or several.
        level: The confidence level of the interval.
        seed: The seed by which the rows are split for cross-fitting.
        **declared: The other keywords of `Data`, such as `weight_type`, `cluster` and `drop_missing`.

    >>> found = dc.bounds("P(Y=1 | do(X=1))", "X -> Y; X <-> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]})
    >>> found.lower, found.upper
    (0.25, 0.75)
    """
    graph, tables = as_graph(graph, cyclic=True), data_sets(data, weights, sources, declared)
    problem = read_problem(query, graph, sources, labels=labels_in(graph, *tables), assume=assume)
    if not problem.assumptions.linear:
        graph.admg  # noqa: B018 (a pattern is refused here)
    return bound(solve(problem), tables, Options(level, seed=seed))


def bound(answer: Answer, data: Sequence[Data], options: Options) -> Bounds:
    """The bounds on an answer's query: its estimate if it has a formula, and otherwise those of linear programs."""
    query, graph, notes, failure = answer.problem.query, answer.problem.graph, [], None
    if graph.selected:
        raise DocalcError(
            f"Bounds need data from the whole population, but {listing(sorted(graph.selected))} is marked selected. "
            "Remove the mark if the rows were not selected; otherwise, identify and estimate honour it."
        )
    if answer.status == "identified":
        try:
            return _point(answer, data, options)
        except DocalcError as error:
            # Bounds remain where the formula needs rows that the data lack. A fault in the input comes up again below.
            failure = error
            notes.append(f"The query has a formula, but these data give no estimate. {error}")
    if (problem := answer.problem).assumptions.linear:
        raise failure or DocalcError(
            f'Bounds are for discrete models, not linear ones. Leave out "linear". With it, {answer.refusal}'
        )
    projections = Projections(replace(problem, graph=graph.replace(absent={})) if graph.absent else problem)
    tables, continuous = _discrete_tables(problem, data, projections, failure)
    if continuous:
        notes.append(f"{listing(continuous)} looks continuous and was left out. Group its values to use it.")
    samples = Samples(tables, _unseen_states(tables, query))
    if len({are_probabilities(sample) for sample in samples.samples}) > 1:
        raise DocalcError("The weights of one data set sum to 1, and another's are counts. Give counts for all.")
    projections.monotone = [_spelled(each, samples) for each in projections.monotone]
    if projections.monotone and not failure:
        with suppress(DocalcError):  # then the programs say what there is to say
            return _point(solve(_with_states(problem, samples)), data, options)
    return _by_programs(problem, projections, tables, samples, options, notes)


def _discrete_tables(
    problem: Problem[Graph], data: Sequence[Data], projections: Projections, failure: DocalcError | None
) -> tuple[list[Dataset], list[str]]:
    """The data's discrete columns, and the names of the others. The `failure` of a formula goes before a new error."""
    tables = (
        measured(problem, data, projections.columns)
        if problem.sources
        else [open_data(data[0], projections.columns, problem.graph)]
    )
    continuous = list(dict.fromkeys(name for table in tables for name in table.continuous(few_rows=False)))
    if needed := [name for name in continuous if name in projections.asked]:
        raise failure or DocalcError(
            f"Bounds need discrete data, and {listing(needed)} looks continuous. "
            "Group its values, or name it in discrete= (--discrete) to take each value as a state."
        )
    usable = [name for table in tables for name in table.columns if name not in continuous]
    if absent := sorted(projections.asked.difference(usable)):
        raise failure or DocalcError(f"Bounds need the states of {listing(absent)}, which no source has a column for.")
    if problem.sources:
        tables, projections.studies = open_studies(problem, data, usable)
    else:
        tables = [tables[0].select(usable)]
    return tables, continuous


def _by_programs(
    problem: Problem[Graph],
    projections: Projections,
    tables: Sequence[Dataset],
    samples: Samples,
    options: Options,
    notes: list[str],
) -> Bounds:
    """The bounds on each cell of the query, with their intervals. It adds to the `notes`."""
    query, graph = problem.query, problem.graph
    symbols = open_symbols(query)
    states = {axis_name(symbol): samples.states(symbol.variable) for symbol in symbols}
    shape = [len(each) for each in states.values()]
    limits.require(math.prod(shape), ANSWER_CELLS, "cells to bound", "Give more of the query's variables a value.")
    cells = [dict(zip(symbols, labels, strict=True)) for labels in product(*states.values())]
    found = Narrowing(query, cells, projections, samples)
    notes += ["The bounds make no use of the graph's labels, which may narrow them."] * bool(graph.absent)
    notes += [*found.notes, *(note for table in tables for note in na_label_notes(table, table.columns))]
    ranges = intervals = plain = np.array([each[:2] for each in found.ranges])
    if all(map(are_probabilities, samples.samples)):
        notes.append("The weights sum to 1, so they are taken as probabilities that are exact but for rounding.")
    elif not found.contradiction:
        ranges, intervals = cross_fitted(query, cells, found, samples, options)
        notes += [note for sample in samples.samples for note in design_notes(sample.design, sample.data)]
    if corrected := not np.array_equal(ranges, plain, equal_nan=True):
        notes.append("Sampling noise pulls the data's own bounds inward, so cross-fitted ones stand in their place.")

    def shaped(ends: Array, name: str) -> float | Table:
        return Table(states, ends.reshape(shape) + 0.0, name) if states else ends.item() + 0.0

    return Bounds(
        Expression(query),
        shaped(ranges[:, 0], "lower"),
        shaped(ranges[:, 1], "upper"),
        found.sharp and not corrected and not graph.absent,
        "linear programming over response types",
        sum(table.total for table in tables),
        sum(table.dropped for table in tables),
        contradiction=found.contradiction,
        notes=tuple(dict.fromkeys(notes)),
        interval=(shaped(intervals[:, 0], "low"), shaped(intervals[:, 1], "high")),
        level=options.level,
    )


def _point(answer: Answer, data: Sequence[Data], options: Options) -> Bounds:
    point, method = estimate_answer(answer, data, options), "identified, so the bounds meet at the estimate"
    found = Bounds(point.query, point.value, point.value, True, method, point.rows, point.dropped)
    return replace(found, estimate=point, interval=point.interval, level=point.level)


def _with_states(problem: Problem[Graph], samples: Samples) -> Problem[Graph]:
    """The problem with the data's states declared for the variables of its assumptions, which may give it a formula."""
    names = Term(side for each in problem.assumptions.monotone for side in each[:2]).variables()
    states = {name: samples.states(name) for name in sorted(filter(samples.has, names))}
    graph, sources = (
        problem.graph.replace(states={**states, **problem.graph.states}),
        [*map(Expression, problem.sources)],
    )
    return read_problem(Expression(problem.query), graph, sources or None, assume=stated(problem.assumptions))


def _spelled(assumption: Monotonicity, samples: Samples) -> Monotonicity:
    """The assumption with the data's own labels, and an order for them."""
    if not all(map(samples.has, Term(assumption[:2]).variables())):
        return assumption

    def spelled(side: Event) -> Event:
        world = [Event(name, match_state(str(value), samples.states(name), name)) for name, value, _ in side.world]
        return side._replace(world=tuple(world))

    return ordered(
        assumption._replace(greater=spelled(assumption.greater), lesser=spelled(assumption.lesser)),
        samples.states(assumption.variable),
    )


def _unseen_states(tables: Sequence[Dataset], query: Expr) -> Mapping[str, Sequence[str]]:
    """A state that no unit has may still come about under an intervention.

    So rows that do not count still name states, and a variable that is constant gets a second.
    """
    added: dict[str, list[str]] = {}
    for table in tables:
        listed = table
        if table.data.weights or table.dropped:
            listed = Dataset(replace(table.data, weights=None, cluster=None), table.columns, keep_blanks=True)
            listed.load([table.columns])
        for name in table.columns:
            added[name] = [state for state in {*added.get(name, ()), *listed.states(name)} if state != BLANK]
    means = {term.outcome[0].variable for term in query.terms() if isinstance(term, Expectation)}
    for name, states in added.items():
        if len(states) == 1:
            added[name] = ["0", "1"] if states[0] in ("0", "1") else [f"not {states[0]}"]
            if name in means and states[0] not in added[name]:
                raise DocalcError(f"{name} is {states[0]} in every row, so its range is unknown. Use P(...).")
    return added
