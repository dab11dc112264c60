"""The hedge: the certificate that an effect has no formula (Shpitser and Pearl, 2006)."""

from typing import NamedTuple

from docalc.kernel.bits import Nodes, first, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.errors import require_clauses
from docalc.kernel.graph import Admg
from docalc.kernel.separation import separated


class Hedge(NamedTuple):
    """Two nested sets of variables which show that an effect has no formula (Shpitser and Pearl, 2006).

    Bidirected edges connect each set. The larger holds a treatment, and leads to the outcome through the smaller.

    Args:
        larger, smaller: The names of the variables in each set.

    >>> larger, smaller = dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").hedge
    >>> sorted(larger), sorted(smaller)
    (['X', 'Y'], ['Y'])
    """

    larger: frozenset[str]
    smaller: frozenset[str]


def c_factor(graph: Admg, nodes: Nodes) -> Effect:
    """Tian's Q[nodes]: their distribution once their other parents are set."""
    return Effect(nodes, graph.parents_of(nodes) & ~nodes)


def joint_effect(graph: Admg, query: Effect) -> Effect:
    """The effect without conditions that is identifiable exactly when the query is.

    Rule 2 moves every condition that it can into do(), and the others join the outcome: the IDC theorem.
    """
    y, x, w = query
    moved = sum(z for z in singletons(w) if separated(graph, y, z, x | w & ~z, over=x, under=z))
    return Effect(y | w & ~moved, x | moved)


def check_hedge(graph: Admg, query: Effect, hedge: Hedge) -> None:
    """Accept that the query has no formula over the joint of the graph's nodes."""
    y, x, _ = joint_effect(graph, query)
    larger, smaller = map(graph.mask, hedge)
    faults = {
        "its smaller set must lie within its larger": not smaller or smaller & ~larger,
        "its larger set, and only that, must hold a treatment": smaller & x or not larger & x,
        "bidirected edges must join each set": any(graph.district(first(s), s) != s for s in (larger, smaller)),
        "its larger set must lead to its smaller": graph.ancestors(smaller, larger) != larger,
        "its smaller set must lead to the outcome": smaller & ~graph.ancestors(y, graph.nodes & ~x),
    }
    require_clauses("This is no hedge: {}.", faults)
