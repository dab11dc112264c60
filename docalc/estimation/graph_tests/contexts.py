"""The independences that the labels of a graph add, and the rows on which each is tested."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from docalc.criteria.independences import Independence
from docalc.criteria.question import Marked
from docalc.criteria.separators import minimal_separators
from docalc.data.data import Data
from docalc.data.dataset import Dataset
from docalc.data.labels import context_state
from docalc.data.opening import open_data
from docalc.graph.contexts import context_text
from docalc.graph.graph import Graph
from docalc.kernel.bits import singletons
from docalc.kernel.contexts import absent_edges, without
from docalc.kernel.graph import Context


class ContextIndependence(NamedTuple):
    """The statement that two variables are independent given others, where some more have certain states.

    Args:
        x: One variable.
        y: The other.
        given: The variables that are conditioned on, at each of their values.
        context: Pairs of a variable and its state.

    >>> print(dc.ContextIndependence("X", "Y", ("M",), (("A", "1"),)))
    X ⊥ Y | M, A=1
    """

    x: str
    y: str
    given: tuple[str, ...]
    context: Context

    def __str__(self) -> str:
        return f"{Independence(*self[:3])}{', ' if self.given else ' | '}{context_text(self.context)}"


def context_independences(graph: Graph, known: Collection[Independence]) -> Iterator[ContextIndependence]:
    """In each context of a label, for the pairs that it separates and no `known` statement does.

    One of the two is the head of an absent edge, or an observed node that the head reaches through latent ones.
    """
    marked, whole = Marked(graph), graph.admg
    columns, separate = whole.nodes & ~(marked.latent | marked.selected), {whole.mask(each[:2]) for each in known}
    for context in sorted({context for label in graph.absent.values() for context in label}):
        if (held := whole.mask(dict(context))) & ~columns:
            continue
        absent, others = absent_edges(graph, dict(context)), columns & ~held
        cut, heads = without(whole, absent), whole.mask(head for _, head in absent)
        ends = [y for y in singletons(others) if whole.ancestors(y, marked.latent | y) & heads]
        for x, y in sorted({(min(a, b), max(a, b)) for a in ends for b in singletons(others & ~a)}):
            if x | y not in separate:
                given = next(minimal_separators(cut, y, x, others & ~(x | y), held | marked.selected), None)
                if given is not None:
                    one, other = whole.named(x | y)
                    yield ContextIndependence(one, other, tuple(marked.names(given & ~held)), context)


def rows_in(table: Dataset, names: Sequence[str], context: Context, continuous: Collection[str]) -> Dataset | None:
    """Some columns of the rows in which the context holds; None if there are no such rows."""
    numbers = [name for name in names if name in continuous]
    coded = [name for name in (*names, *dict(context)) if name not in continuous]
    if numbers:
        values, codes, states, weights, _ = table.rows(numbers, coded)
    else:
        _, labels, cells, weights = table.distinct(coded)
        values, codes, states = {}, dict(zip(coded, cells, strict=True)), dict(zip(coded, labels, strict=True))
    holds = [codes[name] == states[name].index(context_state(state, states[name], name)) for name, state in context]
    if not (kept := np.all(holds, axis=0)).any():
        return None
    counts = max(names, key=len) + " count"
    columns = {name: (values | codes)[name][kept] for name in names} | {counts: weights[kept]}
    discrete = [name for name in names if name not in numbers]
    return open_data(Data(columns, counts, weight_type="counts", continuous=numbers, discrete=discrete), names)
