"""d-separation (m-separation, with bidirected edges) in mutilated graphs.

Two nodes are connected given Z when a walk joins them whose colliders are all in Z and whose other nodes are all
outside it (Shachter's Bayes-ball). A mutilated graph is two sets: `over` holds the nodes whose incoming edges are
cut, bidirected ones included, and `under` those whose outgoing edges are cut.
"""

from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg


def reach(
    graph: Admg,
    start: Nodes,
    given: Nodes,
    over: Nodes = 0,
    under: Nodes = 0,
    within: Nodes = -1,
    until: Nodes = 0,
    layers: list[tuple[Nodes, Nodes]] | None = None,
    entered: Nodes = 0,
) -> tuple[Nodes, Nodes]:
    """The nodes at which open walks from `start` arrive by an arrowhead, and those at which they arrive by a tail.

    The start counts as reached by a tail, and `entered` by an arrowhead. Walks stay inside `within`, and end once one
    meets `until`. `layers` collects the two sets after each round.
    """
    parents, children, siblings = graph.parents, graph.children, graph.siblings
    may_head, may_tail, free = within & ~over, within & ~under, ~given
    may_climb, may_descend = ~over, ~(given | under)  # each node is left once upward and once downward
    by_head, by_tail = entered, start
    while True:
        if layers is not None:
            layers.append((by_head, by_tail))
        reached = by_head | by_tail
        climbing, descending = (by_tail & free | by_head & given) & may_climb, reached & may_descend
        if reached & until or not (climbing or descending):
            return by_head, by_tail
        may_climb ^= climbing
        may_descend ^= descending
        heads = tails = 0
        while descending:
            node = descending.bit_length() - 1
            descending ^= 1 << node
            heads |= children[node]
        while climbing:
            node = climbing.bit_length() - 1
            climbing ^= 1 << node
            tails |= parents[node]
            heads |= siblings[node]
        by_head |= heads & may_head
        by_tail |= tails & may_tail


def connected(graph: Admg, start: Nodes, given: Nodes, over: Nodes = 0, within: Nodes = -1) -> Nodes:
    """The start, and all the nodes that an open walk joins to it."""
    by_head, by_tail = reach(graph, start, given, over, 0, within)
    return by_head | by_tail


def separated(graph: Admg, x: Nodes, y: Nodes, given: Nodes = 0, over: Nodes = 0, under: Nodes = 0) -> bool:
    """Whether `given` separates x from y. The three sets are disjoint, and an open path stays among their ancestors."""
    by_head, by_tail = reach(graph, x, given, over, under, graph.ancestors(x | y | given), y)
    return not (by_head | by_tail) & y
