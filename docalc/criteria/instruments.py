"""Instrumental variables, with ancestral conditioning sets.

Z is an instrument given W when W leaves it connected to the treatment, separates it from the outcome in the proper
back-door graph, and neither descends from a node on a causal path. Among the ancestors of Z and the outcome, the
separator nearest to the outcome serves if any W does (van der Zander, Textor and Liśkiewicz, 2015). That lets
the listing of minimal separators drop each branch whose nearest one cuts Z off from the treatment.
"""

from collections.abc import Iterator
from typing import NamedTuple

from docalc.criteria.adjustment import EffectQuestion
from docalc.criteria.question import NameSet
from docalc.criteria.separators import minimal_sets
from docalc.errors import DocalcError
from docalc.graph.graph import GraphLike, Names, as_graph
from docalc.graph.separators import minimal_separator
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.separation import connected, separated
from docalc.syntax.grammars import quote


class Instrument(NamedTuple):
    """An instrumental variable.

    Args:
        variable: Its name.
        given: The set to condition on for it to serve.

    >>> next(dc.instruments("Z -> X -> Y; X <-> Y", "X", "Y")).variable
    'Z'
    """

    variable: str
    given: NameSet

    def __str__(self) -> str:
        return quote(self.variable) + (f" given {self.given}" if self.given else "")


def instruments(graph: GraphLike, treatment: Names | None = None, outcome: Names | None = None) -> Iterator[Instrument]:
    """Each observed instrument for the total effect, once with each minimal set to condition on, lazily.

    Each set holds the nodes marked adjusted, and serves among the selected units.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name; by default the node marked exposure.
        outcome: One name; by default the node marked outcome.

    >>> print(*dc.instruments("Z -> X -> Y; X <-> Y; Z <- W -> Y", "X", "Y"))
    Z given {W}
    """
    asked = EffectQuestion(as_graph(graph), treatment, outcome)
    if (asked.x | asked.y).bit_count() > 2:
        raise DocalcError("Instruments are for one treatment and one outcome. Name one of each.")
    return _instruments(asked)


def _instruments(asked: EffectQuestion) -> Iterator[Instrument]:
    graph, x, y, conditioned = asked.back_door, asked.x, asked.y, asked.conditioned
    if conditioned & asked.affected:
        return
    # A path from an instrument to the treatment cannot pass the outcome's boundary, so two walks rule out most nodes.
    ancestors = asked.allowed & graph.ancestors(y | conditioned)
    widest = connected(graph, y, ancestors | conditioned) & ancestors | conditioned
    for z in reversed(singletons(connected(graph, x, widest) & asked.allowed)):
        for given in _conditioning_sets(asked, z):
            yield Instrument(graph.named(z)[0], asked.names(given))


def _conditioning_sets(asked: EffectQuestion, z: Nodes) -> Iterator[Nodes]:
    graph, conditioned = asked.back_door, asked.conditioned

    def nearest(allowed: Nodes) -> Nodes | None:
        given = minimal_separator(graph, asked.y, z, allowed, conditioned)
        return None if given is None or separated(graph, z, asked.x, given) else given

    return minimal_sets(nearest, asked.allowed, lambda _: conditioned)
