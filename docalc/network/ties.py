"""The rows of a conditional probability table that the labels of a graph make equal."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from docalc import limits
from docalc.data.labels import match_state
from docalc.errors import DocalcError
from docalc.graph.graph import Graph
from docalc.kernel.contexts import absent_edges, without
from docalc.kernel.separation import separated
from docalc.numeric.cpts import row_name
from docalc.numeric.table import Array, Codes

CONTEXTS = 10_000
_ROUNDING = 1e-6


def tied_rows(graph: Graph, family: Sequence[str], states: Mapping[str, Sequence[str]]) -> Codes | None:
    """For each row, the first that it must equal; None if no label bears on the table. The node ends its `family`.

    Two rows are equal if they differ in one condition, which the others separate from the node in their context.
    """
    *parents, name = family
    admg, above = graph.admg, set(graph.ancestors(family)) if graph.absent else ()
    options: dict[str, dict[str | None, int | slice]] = {}
    for label in (label for (_, head), label in graph.absent.items() if head in above):
        for variable, state in (pair for context in label for pair in context if pair[0] in parents):
            place = states[variable].index(match_state(state, states[variable], variable))
            options.setdefault(variable, {None: slice(None)})[state] = place
    if not options:
        return None
    limits.require(prod(map(len, options.values())), CONTEXTS, f"contexts in the table of {name}", "Use fewer labels.")
    ties, node, given = [], admg.mask([name]), admg.mask(parents)
    for chosen in product(*options.values()):
        context = {variable: state for variable, state in zip(options, chosen, strict=True) if state is not None}
        if absent := absent_edges(graph, context):
            cut, rows = without(admg, absent), [options.get(p, {None: slice(None)})[context.get(p)] for p in parents]
            others = [admg.mask([parent]) for parent in parents if parent not in context]
            idle = [axis for axis, other in enumerate(others) if separated(cut, node, other, given & ~other)]
            ties += [(tuple(rows), tuple(idle))] if idle else []
    shape = [len(states[parent]) for parent in parents]
    first, total = np.arange(prod(shape)).reshape(shape), -1
    while total != (total := int(first.sum())):  # ties may overlap, and each round only lowers entries
        for cells, axes in ties:
            first[cells] = first[cells].min(axes, keepdims=True)
    return first.ravel() if ties else None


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
