"""One estimate for an answer that has several cases: the cells of a table, or the possibilities of a pattern."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan

import numpy as np

from docalc.errors import DocalcError
from docalc.estimation.result import Estimate
from docalc.expression import Expression
from docalc.identification import Possibility
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Table, states_of
from docalc.search.answer import Answer, condition, undirected_text


def combined(answer: Answer, outcomes: Sequence[Estimate | DocalcError]) -> Estimate:
    """The first axes of each table list the cases. One for which the data give no estimate has NaN, and a note."""
    results, axis = [each for each in outcomes if isinstance(each, Estimate)], "If"
    while any(axis in result.axes for result in results):
        axis += "_"
    cells = {axis_name(symbol): tuple(labels) for symbol, labels in answer.problem.cells.items()}
    return replace(
        stacked(outcomes, cells or {axis: tuple(map(condition, answer.orientations))}),
        query=Expression(answer.problem.query),
        formula=Expression(answer.problem.query),
        method=("; " if cells else "; or ").join(dict.fromkeys(result.method for result in results)),
        notes=tuple(dict.fromkeys(_notes(answer, outcomes))),
        possibilities=() if cells else possibilities(answer, outcomes),
        deciding=answer.deciding,
    )


def stacked(outcomes: Sequence[Estimate | DocalcError], axes: Mapping[str, tuple[str, ...]]) -> Estimate:
    """The numbers in one table, whose first `axes` list the outcomes. It says of the rows what holds for them all."""
    results = [each for each in outcomes if isinstance(each, Estimate)]
    widest = max(results, key=lambda result: len(result.cells()))
    states, rows = {**axes, **states_of(widest.value)}, []
    for each in outcomes:
        known = {labels: numbers for labels, *numbers in each.cells()} if isinstance(each, Estimate) else {}
        places = [widest.axes.index(name) for name in each.axes] if isinstance(each, Estimate) else []
        rows += [known.get(tuple(cell[0][place] for place in places), [nan] * 4) for cell in widest.cells()]
    value, low, high, error = (
        Table(states, column.reshape([*map(len, states.values())]), name)
        for name, column in zip(("value", "low", "high", "standard_error"), np.array(rows).T, strict=True)
    )
    thinnest = sorted({cell for result in results for cell in result.thinnest}, key=lambda cell: cell[::-1])
    return replace(
        min(results, key=lambda result: result.rows),
        value=value,
        interval=(low, high),
        standard_error=error,
        method=results[-1].method,
        continuous=tuple(dict.fromkeys(name for result in results for name in result.continuous)),
        thinnest=tuple(thinnest[:3]),
        evidence=None,
        proof=None,
    )


def possibilities(
    answer: Answer, outcomes: Sequence[Estimate | DocalcError]
) -> tuple[Possibility[Estimate | None], ...]:
    pairs = zip(answer.orientations, outcomes, strict=True)
    return tuple(Possibility(arrows, each if isinstance(each, Estimate) else None) for arrows, each in pairs)


def _notes(answer: Answer, outcomes: Sequence[Estimate | DocalcError]) -> list[str]:
    if not answer.deciding:
        notes = [note for each in outcomes if isinstance(each, Estimate) for note in each.notes]
        return ["No one formula serves the whole table, so each cell has its own.", *notes]
    notes = [f"The data cannot tell which holds: it depends on the direction of {undirected_text(answer.deciding)}."]
    for arrows, each in zip(answer.orientations, outcomes, strict=True):
        notes += [
            f"If {condition(arrows)}: {words}"
            for words in ((each.formula, *each.notes) if isinstance(each, Estimate) else [each])
        ]
    return notes
