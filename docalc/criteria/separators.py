"""Listing minimal separators with polynomial delay."""

from collections.abc import Callable, Iterator

from docalc.criteria.question import NameSet, Question
from docalc.graph.graph import GraphLike, Names
from docalc.graph.separators import minimal_separator
from docalc.kernel.bits import Nodes, first
from docalc.kernel.graph import Admg


def separators(graph: GraphLike, x: Names | None = None, y: Names | None = None) -> Iterator[NameSet]:
    """The minimal sets of observed variables that d-separate x from y, lazily.

    Each holds the nodes marked adjusted, and separates given those marked selected.

    Args:
        graph: A Graph, its text, or the path of its file.
        x: One name or several; by default the nodes marked exposure.
        y: One name or several; by default the nodes marked outcome.

    >>> list(dc.separators("X -> A -> B -> Y", "X", "Y"))
    [{'A'}, {'B'}]
    """
    asked = Question(graph, x, y, causal=False, ancestral=True)
    return map(asked.names, minimal_separators(asked.admg, asked.x, asked.y, asked.free, asked.conditioned))


def minimal_separators(graph: Admg, x: Nodes, y: Nodes, allowed: Nodes, required: Nodes) -> Iterator[Nodes]:
    """The separators that hold `required` and no needless node of `allowed`, the nearest to x first."""
    return minimal_sets(
        lambda left: minimal_separator(graph, x, y, left, required),
        allowed,
        lambda nearest: nearest & (minimal_separator(graph, y, x, allowed, required) or 0),
    )


def minimal_sets(
    nearest: Callable[[Nodes], Nodes | None], allowed: Nodes, unavoidable: Callable[[Nodes], Nodes]
) -> Iterator[Nodes]:
    """Every minimal cut, given a function for the one nearest to one end among the nodes that it is allowed.

    Each member of a cut is in turn given up, and then pinned. Giving one up moves the cut away from that end, and a
    pinned node that it leaves behind is needless in every later cut as well. So each branch ends at once or yields a
    new cut (Takata, 2010). `unavoidable` picks members of the first cut that are not worth trying to give up.
    """
    cut = nearest(allowed)
    if cut is None:
        return
    yield cut
    pending = [(cut, allowed, unavoidable(cut))]
    while pending:
        cut, allowed, pinned = pending.pop()
        if node := first(cut & ~pinned):
            pending.append((cut, allowed, pinned | node))
            moved = nearest(allowed & ~node)
            if moved is not None and not pinned & ~moved:
                yield moved
                pending.append((moved, allowed & ~node, pinned))
