"""The rows of a conditional probability table that the labels of a graph make equal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from docalc import limits
from docalc.data.labels import context_state
from docalc.errors import DocalcError
from docalc.graph.graph import Graph
from docalc.kernel.contexts import absent_edges, without
from docalc.kernel.separation import separated
from docalc.numeric.cpts import row_name
from docalc.numeric.table import Array, Codes, Mask

CONTEXTS = 10_000
_ROUNDING = 1e-6


def idle_parents(
    graph: Graph, family: Sequence[str], states: Mapping[str, Sequence[str]]
) -> Iterator[tuple[dict[str, slice], list[str]]]:
    """Each context, as the rows that it takes along some axes, with the parents that the node ignores there.

    The node ends its `family`. It ignores a parent that the others separate from it in the graph of the context.
    """
    *parents, name = family
    admg, above = graph.admg, set(graph.ancestors(family)) if graph.absent else ()
    options: dict[str, dict[str | None, slice]] = {}
    for label in (label for (_, head), label in graph.absent.items() if head in above):
        for variable, state in (pair for context in label for pair in context if pair[0] in parents):
            if variable not in states:
                raise DocalcError(f"An edge is absent where {variable}={state}, so {variable} must be discrete.")
            place = states[variable].index(context_state(state, states[variable], variable))
            options.setdefault(variable, {None: slice(None)})[state] = slice(place, place + 1)
    if not options:
        return
    limits.require(prod(map(len, options.values())), CONTEXTS, f"contexts in the table of {name}", "Use fewer labels.")
    node, given = admg.mask([name]), admg.mask(parents)
    for chosen in product(*options.values()):
        context = {variable: state for variable, state in zip(options, chosen, strict=True) if state is not None}
        if absent := absent_edges(graph, context):
            cut, others = without(admg, absent), {p: admg.mask([p]) for p in parents if p not in context}
            if idle := [parent for parent, other in others.items() if separated(cut, node, other, given & ~other)]:
                yield {variable: options[variable][state] for variable, state in context.items()}, idle


def tied_rows(graph: Graph, family: Sequence[str], states: Mapping[str, Sequence[str]]) -> Codes | None:
    """For each row, the first that it must equal; None if no label bears on the table. Discrete parents make rows."""
    parents = [parent for parent in family[:-1] if parent in states]
    ties = [
        (_cells(parents, rows), tuple(axis for axis, parent in enumerate(parents) if parent in idle))
        for rows, idle in idle_parents(graph, family, states)
    ]
    if not ties:
        return None
    shape = [len(states[parent]) for parent in parents]
    first, total = np.arange(prod(shape)).reshape(shape), -1
    while total != (total := int(first.sum())):  # ties may overlap, and each round only lowers entries
        for cells, axes in ties:
            first[cells] = first[cells].min(axes, keepdims=True)
    return first.ravel()


def flat_slopes(graph: Graph, family: Sequence[str], states: Mapping[str, Sequence[str]]) -> Mask:
    """For each row and each continuous parent, whether the row's own context leaves that parent no effect."""
    switches, inputs = ([p for p in family[:-1] if (p in states) == discrete] for discrete in (True, False))
    shape = [len(states[parent]) for parent in switches]
    flat = np.zeros([*shape, len(inputs)], bool)
    for rows, idle in idle_parents(graph, family, states):
        flat[_cells(switches, rows)] |= np.array([parent in idle for parent in inputs], bool)
    return flat.reshape(prod(shape), len(inputs))


def _cells(parents: Sequence[str], rows: Mapping[str, slice]) -> tuple[slice, ...]:
    return tuple(rows.get(parent, slice(None)) for parent in parents)


def pooled_rows(counts: Array, first: Codes | None) -> Array:
    """Each row with the counts of all that are tied to it."""
    if first is None:
        return counts
    totals = np.zeros((len(first), counts.shape[-1]))
    np.add.at(totals, first, counts.reshape(totals.shape))
    return totals[first].reshape(counts.shape)


def require_ties(graph: Graph, family: Sequence[str], states: Mapping[str, Sequence[str]], table: Array) -> None:
    """Refuse a table that contradicts the labels. An undefined row contradicts nothing."""
    if (first := tied_rows(graph, family, states)) is None:
        return
    rows = table.reshape(len(first), -1)
    defined = np.flatnonzero(~np.isnan(rows).any(axis=1))
    model = np.zeros(len(first), np.intp)
    model[first[defined[::-1]]] = defined[::-1]  # the last assignment stays, so this is each group's first defined row
    for row in defined[np.abs(rows[defined] - rows[model[first[defined]]]).max(axis=1, initial=0) > _ROUNDING][:1]:
        cells = (
            zip(family, np.unravel_index(each, table.shape[:-1]), strict=False) for each in (model[first[row]], row)
        )
        one, other = (row_name(family[-1], [(name, states[name][at]) for name, at in cell]) for cell in cells)
        raise DocalcError(f"The graph's labels make {one} equal to {other}, but they differ. Make the two agree.")
