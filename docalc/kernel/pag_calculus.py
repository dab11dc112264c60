"""The do-calculus for all the causal diagrams that a MAG or a PAG stands for.

Each rule has Pearl's condition, with possible ancestors for ancestors, and with only visible edges cut below a node.
For a MAG that is sound (Zhang, Causal reasoning with ancestral graphs, 2008), and so it is for a graph with circles if
no way to read them opens a path. For the PAG of a whole Markov equivalence class, only paths of definite status count,
which makes the rules complete (Jaber, Ribeiro, Zhang and Bareinboim, 2022). A graph that has further marks, from
background knowledge, may use either.
"""

from collections.abc import Callable
from functools import lru_cache, partial

from docalc.kernel.bits import Nodes, members
from docalc.kernel.do_calculus import check_rule
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg, Edges, MixedGraph, numbered
from docalc.kernel.orientation import close, pag_of
from docalc.kernel.pag import CIRCLE, HEAD, TAIL, Pag, mag_of
from docalc.kernel.proof import Separation, Step
from docalc.kernel.terms import Expr

Walk = Callable[[Nodes, Nodes, Nodes, Nodes, Nodes], Nodes]  # the two below, on one graph


def definite_reach(pag: Pag, start: Nodes, until: Nodes, given: Nodes, over: Nodes, under: Nodes) -> Nodes:
    """The nodes that open walks reach, on which no node has an arrowhead on one side and a circle on the other.

    The arguments are those of `separated`. The walks end once one meets `until`.
    """
    near, (tails, heads, circles) = pag.near, pag.far
    by_head, by_tail, by_circle, used = 0, start, 0, [0, 0, 0]
    while not (reached := by_head | by_tail | by_circle) & until:
        leaving = [reached & ~given, (by_tail & ~given | by_head & given) & ~over, (by_tail | by_circle) & ~given]
        if leaving == used:
            break
        for mark in TAIL, HEAD, CIRCLE:
            for node in members(leaving[mark] & ~used[mark]):
                ends = near[mark][node]
                by_head |= ends & heads[node] & ~over
                by_tail |= ends & tails[node] & ~(under and under & pag.visible[node])
                by_circle |= ends & circles[node]
        used = leaving
    return reached


def possible_reach(pag: Pag, start: Nodes, until: Nodes, given: Nodes, over: Nodes, under: Nodes) -> Nodes:
    """The same, with each circle read as a tail or as an arrowhead.

    No reading of two edges in a row may make an unshielded collider, or an ancestor that an arrowhead rules out.
    """
    near, far = pag.near, pag.far
    outward, bidirected, inward = readings = (TAIL, HEAD), (HEAD, HEAD), (HEAD, TAIL)
    reached, used = start, {reading: [0] * len(pag.names) for reading in readings}
    pending = [(node, reading, pag.nodes) for node in members(start) for reading in readings]
    while pending and not reached & until:
        node, reading, ends = pending.pop()  # leave the node for those of the ends whose edge can be read so
        here, there = reading
        ends &= (near[here][node] | near[CIRCLE][node]) & (far[there][node] | far[CIRCLE][node]) & ~used[reading][node]
        if not ends or (here == HEAD and over >> node & 1):
            continue
        used[reading][node] |= ends
        ends &= ~over if there == HEAD else ~(under and under & pag.visible[node])
        reached |= ends
        for end in members(ends & ~given):
            pending.append((end, outward, ~near[HEAD][node] if reading == outward else pag.nodes))
            if reading == inward:
                pending += [(end, bidirected, pag.nodes), (end, inward, ~far[HEAD][node])]
        for end in members(ends & given) if there == HEAD else ():
            colliding = pag.adjacent[node] | 1 << node | (near[HEAD][end] if near[HEAD][end] >> node & 1 else 0)
            pending += [(end, bidirected, colliding), (end, inward, colliding)]
    return reached


class EquivalenceClass:
    """The diagrams whose MAG has the graph's edges and marks, and has no collider that independences show beyond those.

    They are all Markov equivalent. The graph names one of them, which shows that there are any.
    """

    def __init__(self, graph: MixedGraph, member: Edges) -> None:
        require(not (graph.edges.get("--") or graph.edges.get("@--")), "an undirected edge means selection bias.")
        self.admg = numbered(graph.nodes, *member)
        self.pag = close(Pag.of(self.admg.names, graph.edges))
        whole = self._pag_of(self.admg)
        self.walks: list[tuple[Pag, Walk]] = [(whole, partial(definite_reach, whole))]
        if whole.near != self.pag.near:
            self.walks.insert(0, (self.pag, partial(possible_reach, self.pag)))

    def _pag_of(self, diagram: Admg) -> Pag:
        pag, names = self.pag, self.pag.names
        mag = Pag.of(names, mag_of(diagram))
        for node, (own, wanted) in enumerate(zip(mag.adjacent, pag.adjacent, strict=True)):
            if own != wanted:
                fault = "no set separates {} from {}." if own & ~wanted else "some set separates {} from {}."
                raise Rejected(fault, names[node], names[members(own & ~wanted or wanted & ~own)[0]])
        if ends := mag.lacks(pag):
            is_ancestor = mag.near[TAIL][ends[0]] >> ends[1] & 1
            fault = "{} is an ancestor of {}" if is_ancestor else "{} is no ancestor of {}"
            raise Rejected(fault + ", against the mark on their edge.", *(names[end] for end in ends))
        if ends := pag.lacks(whole := pag_of(mag)):
            raise Rejected("there is a collider that the marks lack, at or near {} and {}.", *(names[e] for e in ends))
        return whole

    def check_member(self, diagram: Edges) -> MixedGraph:
        """Accept that the diagram is in the class."""
        graph = MixedGraph(self.admg.names, {"->": diagram.directed, "<->": diagram.bidirected})
        try:
            for edge in diagram.directed + diagram.bidirected:
                require(self.admg.mask(edge).bit_count() == 2, "an edge joins a node to itself.")
            self._pag_of(graph.admg)
        except Rejected as fault:
            raise Rejected("This diagram is not in the class: {}", fault) from None
        return graph

    def check_rule(self, _: Admg, before: Expr, step: Step) -> Separation:
        faults = []
        for pag, walk in self.walks:
            try:
                return check_rule(pag.possible, before, step, partial(_separated, walk))
            except Rejected as fault:
                faults.append(fault)
        raise faults[0]


def _separated(walk: Walk, _: Admg, x: Nodes, y: Nodes, given: Nodes, over: Nodes, under: Nodes) -> bool:
    return not walk(x, y, given, over, under) & y


equivalence_class = lru_cache(8)(EquivalenceClass)


def class_of(graph: MixedGraph) -> EquivalenceClass:
    return equivalence_class(graph, graph.member)
