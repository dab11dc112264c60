"""d-separation as users ask for it. In a large graph most nodes lie far from the given ones, and the walk skips those.

Two nodes are connected given Z when a path that avoids Z joins them in the moral graph of the ancestors of all three
(Lauritzen et al., 1990). So a node may stand for any set that such paths join to it.
"""

from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg
from docalc.kernel.separation import reach


class Separations:
    """Starts the walk where x's side of the graph first meets a descendant of the given nodes."""

    def __init__(self, graph: Admg) -> None:
        self._graph = graph
        self._borders: list[Nodes] = []  # for each node, the ends of the edges that leave its ancestors
        for node, parents in enumerate(graph.parents):
            border = graph.children[node] | graph.siblings[node]
            while parents:
                parent = parents.bit_length() - 1
                border, parents = border | self._borders[parent], parents & ~graph.ancestry[parent]
            self._borders.append(border & ~graph.ancestry[node])

    def separated(self, x: Nodes, y: Nodes, given: Nodes) -> bool:
        """Whether `given` separates x from y. The three sets are disjoint."""
        graph, ancestry, borders = self._graph, self._graph.ancestry, self._borders
        if x > y:  # start from the earlier side
            x, y = y, x
        above_given, above_y = graph.ancestors(given), graph.ancestors(y)
        y |= above_y & ~above_given  # their paths to y are open
        # A node with no given ancestor joins x with all its ancestors at once. The others are `met`, for the walk.
        ahead, pending, met = graph.ancestors(x) | above_y | above_given, x, 0
        while pending:
            node = pending.bit_length() - 1
            if ancestry[node] & given:
                met |= 1 << node
            elif ancestry[node] & y:
                return False
            else:
                ahead &= ~ancestry[node]
                pending |= borders[node]
            pending &= ahead & ~met
        by_head, by_tail = reach(graph, x & met, given, within=ahead, until=y, entered=met & ~x)
        return not (by_head | by_tail) & y
