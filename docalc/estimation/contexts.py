"""The states that data hold for the variables of a graph's labels, by which an estimate is split into cases."""

from collections.abc import Iterable
from itertools import chain

from docalc.data.dataset import Dataset
from docalc.data.labels import BLANK, context_state
from docalc.graph.graph import Graph
from docalc.kernel.terms import Expr

_MOST_CASES = 20


def context_states(graph: Graph, formula: Expr, extra: Iterable[str], table: Dataset) -> dict[str, list[str]]:
    """For the undeclared, discrete variables of the formula and the `extra` ones. A label keeps its own spelling."""
    conditions, found = sorted({*chain(*chain(*graph.absent.values()))}), {}
    names = formula.variables().union(extra).intersection(dict(conditions)).difference(graph.states)
    for name in sorted(names):
        if not (column := table.select([name], keep_blanks=True)).continuous():
            states = [state for state in column.states(name) if state != BLANK]
            spelled = {context_state(state, states, name): state for each, state in conditions if each == name}
            if 1 < len(states) <= _MOST_CASES:
                found[name] = [spelled.get(state, str(state)) for state in states]
    return found
