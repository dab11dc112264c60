"""The conditional independences that a graph implies, by which data can contradict it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from docalc.criteria.question import Marked
from docalc.criteria.separators import minimal_separators
from docalc.errors import match_name
from docalc.graph.graph import GraphLike, Names, as_names
from docalc.kernel.bits import members
from docalc.kernel.separation import reach
from docalc.syntax.grammars import quote


class Independence(NamedTuple):
    """The statement that two variables are independent given others.

    Args:
        x: One variable.
        y: The other.
        given: The variables that are conditioned on.

    >>> print(dc.Independence("X", "Y", ("M",)))
    X ⊥ Y | M
    """

    x: str
    y: str
    given: tuple[str, ...]

    def __str__(self) -> str:
        conditions = f" | {', '.join(map(quote, self.given))}" if self.given else ""
        return f"{quote(self.x)} ⊥ {quote(self.y)}{conditions}"


def implied_independences(
    graph: GraphLike, *, every: bool = False, assume: Names | None = None
) -> Iterator[Independence]:
    """The independences between pairs of observed variables, lazily.

    The statements hold among the selected units, and are conditional on the other nodes marked adjusted.

    Args:
        graph: A Graph, its text, or the path of its file.
        every: Whether to give every minimal separator of a pair, and not just one.
        assume: "linear" allows cycles, in which d-separation holds only for a linear model.

    >>> print(*dc.implied_independences("X -> M -> Y"))
    X ⊥ Y | M
    """
    return _independences(Marked(graph, ancestral=True, cyclic=assumes_linear(assume)), None if every else 1)


def assumes_linear(assume: Names | None) -> bool:
    """Of all assumptions, only linearity adds to what a graph implies for covariances."""
    return bool([match_name(str(each), ["linear"], "assumption", "these tests") for each in as_names(assume or ())])


def _independences(marked: Marked, most: int | None) -> Iterator[Independence]:
    graph = marked.admg
    columns = graph.nodes & ~(marked.latent | marked.selected)
    for later in members(columns):
        y = 1 << later
        # One walk finds all the ancestors that nothing separates from y.
        ancestors = graph.ancestors(y | marked.conditioned)
        by_head, by_tail = reach(graph, y, (marked.free | marked.conditioned) & ~y, within=ancestors)
        for earlier in members(columns & (y - 1) & ~(by_head | by_tail | graph.siblings[later])):
            x = 1 << earlier
            for given in islice(minimal_separators(graph, y, x, marked.free, marked.conditioned & ~(x | y)), most):
                yield Independence(graph.names[earlier], graph.names[later], tuple(marked.names(given)))
