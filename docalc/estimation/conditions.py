"""A query has no value under conditions that never occur. Its formula cannot tell, where it has dropped them."""

from collections.abc import Sequence

import numpy as np

from docalc.data.dataset import Columns, Dataset
from docalc.data.labels import BLANK, match_state
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.blanks import coded_rows
from docalc.estimation.record import written_terms
from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Event, Expr, Symbol
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Mask
from docalc.syntax.grammars import quote


def require_occurring(query: Expr, formula: Expr, graph: Graph, table: Dataset, extrapolates: bool) -> None:
    """Some row must meet each term's conditions, with the treatments that affect them. So must each cell of a table."""
    kept = [{event.variable for event in term.given} for term in formula.terms()]
    for term, ranges in dict(written_terms(query)).items():
        given = [event for event in term.given if not event.world and table.source.has(event.variable)]
        names = {event.variable for event in given}
        if not names or any(names <= each for each in kept):
            continue
        causes = {e.variable for e in term.do if not names.isdisjoint(graph.possible_descendants(e.variable))}
        given += [event for event in term.do if event.variable in causes and table.source.has(event.variable)]
        own = table.select([event.variable for event in given], keep_blanks=True)
        continuous = own.continuous(few_rows=False)
        tested = {symbol for each in ranges for symbol in each.free}
        discrete = [name for name in own.columns if name not in continuous]
        rows = own.rows(continuous, discrete) if continuous else coded_rows(own)
        meets, words = np.ones(len(rows.weights), bool), []
        for name, value, _ in given:
            if value in tested:
                numbers = rows.numbers.get(name)
                numbers = own.values(name, rows.states[name])[rows.codes[name]] if numbers is None else numbers
                for each in (each for each in ranges if value in each.free):
                    meets &= np.asarray(each.holds(numbers, float), bool)
                    words.append(f"{quote(name)}{each.relation}{each.bound:f}")
            elif isinstance(value, str) and name not in continuous:
                meets &= rows.codes[name] == rows.states[name].index(match_state(value, rows.states[name], name))
                words.append(f"{quote(name)}={quote(value)}")
            elif isinstance(value, str) and name in names and not extrapolates:
                _require_within(rows, name, value)
        listed = [e for e in given if e.value in query.free and e.variable not in continuous]
        if (cell := _empty_cell(rows, listed, meets)) is not None:
            raise DocalcError(
                f"No row of {table.source.title} has {listing([*words, *cell])}, so the query has no value there. "
                "Condition on what occurs."
            )


def require_occurring_somewhere(
    query: Expr, formula: Expr, problem: Problem[Graph], tables: Sequence[Dataset], extrapolates: bool
) -> None:
    """The same for several sources. One of those that measure a condition is enough."""
    conditions, faults = {event.variable for term in query.terms() for event in term.given}, []
    if not query.variables().isdisjoint(problem.missing):  # a blank may hide a row that meets the conditions
        return None
    for table in tables:
        if any(map(table.source.has, conditions)):
            try:
                return require_occurring(query, formula, problem.graph, table, extrapolates)
            except DocalcError as error:
                faults.append(error)
    if faults:
        raise faults[0]
    return None


def _require_within(rows: Columns, name: str, label: str) -> None:
    low, high = np.nanmin(rows.numbers[name]), np.nanmax(rows.numbers[name])
    if not low <= continuous_value(name, label) <= high:
        raise DocalcError(
            f"{name}={label} lies outside the data, where {name} is {low:g} to {high:g}. Ask about a value in that "
            'range, or use overlap="extrapolate" (--overlap extrapolate).'
        )


def _empty_cell(rows: Columns, events: Sequence[Event], meets: Mask) -> list[str] | None:
    """States of the open symbols that none of these rows has, or None if there are no such states."""
    names = list(dict.fromkeys(event.variable for event in events if isinstance(event.value, Symbol)))
    states = [[state for state in rows.states[name] if state != BLANK] for name in names]
    found = set(zip(*(rows.codes[name][meets].tolist() for name in names), strict=True)) if names else {()}
    for cell in np.ndindex(*map(len, states)):
        if cell not in found or not meets.any():
            return [f"{quote(name)}={quote(own[at])}" for name, own, at in zip(names, states, cell, strict=True)]
    return None
