"""FCI (Spirtes, Glymour and Scheines, 2000), with the complete orientation rules of Zhang (2008)."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from math import comb

from docalc import limits, progress
from docalc.graph.pdag import Arrow, Pdag
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg
from docalc.kernel.orientation import IsCollider, arrowhead_rules, colliders_of, tail_rules
from docalc.kernel.pag import CIRCLE, HEAD, TAIL, Pag, mag_of
from docalc.learning.knowledge import Knowledge
from docalc.learning.pc import TESTS_A_LEVEL, Separators, Test, blocks, colliders, skeleton, subsets, without_hubs
from docalc.learning.repair import diagram_for, has_member


def fci(test: Test, alpha: float, knowledge: Knowledge, selection_bias: bool, oracle: bool = False) -> Pag:
    """The PAG that the tests imply. Where they disagree, the mark that came first stays.

    Without selection bias, the result is then repaired, so that some MAG has its marks.
    """
    test, unlimited = cache(test), copy(knowledge)
    # A separator may need a node that is no parent of either end, so what is forbidden rules out no condition.
    unlimited.allowed = [-1] * len(knowledge.names)
    graph, separators = skeleton(test, alpha, unlimited, oracle)
    heads = colliders(test, alpha, graph, separators, knowledge.max_parents, oracle)
    if _further_separators(test, alpha, graph, separators, heads, knowledge, oracle):
        heads = colliders(test, alpha, graph, separators, knowledge.max_parents, oracle)

    def is_collider(start: int, node: int, end: int) -> bool:
        found = separators.get((min(start, end), max(start, end)))
        return bool(found and not found[1] >> node & 1 and test(start, end, found[1] | 1 << node) <= alpha)

    pag = _oriented(graph.lines, heads, is_collider, knowledge, selection_bias)
    if selection_bias:
        return pag
    repaired = from_diagram(diagram_for(pag, knowledge), knowledge)
    # With background knowledge, that diagram may miss a class that does have members.
    return pag if knowledge.restricts and repaired.near != pag.near and has_member(pag) else repaired


def from_diagram(graph: Admg, knowledge: Knowledge) -> Pag:
    """What `fci` finds if d-separation answers every test. The diagram's MAG has those answers, so none is needed."""
    mag = Pag.of(knowledge.names, mag_of(graph))
    adjacent = [ends | knowledge.required_dag.adjacent(node) for node, ends in enumerate(mag.adjacent)]
    return _oriented(adjacent, colliders_of(mag), lambda _, b, c: mag.near[HEAD][b] >> c & 1, knowledge)


def _oriented(
    adjacent: Sequence[Nodes],
    heads: Iterable[Arrow],
    is_collider: IsCollider,
    knowledge: Knowledge,
    selection_bias: bool = False,
) -> Pag:
    pag = Pag(knowledge.names, adjacent)
    for a, b in pag.circles():
        if knowledge.required[b] >> a & 1:
            pag.direct(a, b)
        elif not knowledge.allowed[b] >> a & 1:
            pag.orient(a, b, HEAD)
    for other, node in heads:
        pag.orient(node, other, HEAD)
    while arrowhead_rules(pag, is_collider) or (selection_bias and _selection_rules(pag)) or tail_rules(pag):
        pass
    return pag


def _selection_rules(pag: Pag) -> bool:
    """R5 to R7: a cycle of o-o that can have no collider is undirected, and no arrowhead may meet such an edge."""
    (tails, _, circles), before = pag.near, pag.near[CIRCLE][:]
    lines = [near & far for near, far in zip(circles, pag.far[CIRCLE], strict=True)]
    turns = [
        ((a, b), (b, c))
        for b, ends in enumerate(lines)
        for a in members(ends)
        for c in members(ends & ~pag.adjacent[a] & ~(1 << a))
    ]
    if len(turns) >= 8:  # as many as the shortest such cycle has
        import networkx

        for cycle in networkx.strongly_connected_components(networkx.DiGraph(turns)):
            for a, b in cycle if len(cycle) > 1 else ():
                pag.orient(a, b, TAIL)
    for b, c in pag.circles():
        if pag.far[TAIL][b] & (tails[b] | circles[b] & ~pag.adjacent[c] & ~(1 << c)):
            pag.orient(b, c, TAIL)
    return circles != before


def _further_separators(
    test: Test, alpha: float, graph: Pdag, separators: Separators, heads: set[Arrow], known: Knowledge, oracle: bool
) -> bool:
    """With hidden causes, a separator may hold nodes that are adjacent to neither end. Whether that removed an edge."""
    into = [0] * len(graph.names)
    for other, node in heads:
        into[node] |= 1 << other
    pools, before = {}, len(separators)
    for (x, y), within in blocks(graph, 2).items():
        if not known.required_dag.adjacent(x) >> y & 1:
            pools[x, y] = [(_possible_d_sep(graph, into, a, b, within), graph.lines[a]) for a, b in ((x, y), (y, x))]
    for size in range(1, known.max_parents + 1):
        left = {
            edge: [
                (pool, tested)
                for pool, tested in both
                if pool & ~tested and pool.bit_count() >= size and (oracle or all(without_hubs(pool, pool, size)))
            ]
            for edge, both in pools.items()
            if edge not in separators
        }
        if not (tests := sum(comb(pool.bit_count(), size) for both in left.values() for pool, _ in both)):
            break
        if size > 2:
            way_out = f"The graph is too dense for FCI. Set max_parents to {size - 1}."
            limits.require(tests, TESTS_A_LEVEL, f"tests with {size} conditions", way_out)
        for (x, y), both in progress.track(left.items(), f"Testing with {size} further given", unit="edge"):
            for given in (given for pool, tested in both for given in subsets(pool, 0, size) if given & ~tested):
                if (p := test(x, y, given)) > alpha:
                    graph.remove(x, y)
                    separators[x, y] = p, given
                    break
    return len(separators) > before


def _possible_d_sep(graph: Pdag, into: Sequence[Nodes], x: int, y: int, within: Nodes) -> Nodes:
    """The nodes that paths from x reach, on which each inner node is a collider or the middle of a triangle."""
    within &= ~(1 << x | 1 << y)
    left: dict[int, Nodes] = {}  # for each node, the edges by which paths have left it
    found, pending = 0, [(x, graph.lines[x])]
    while pending:
        node, ends = pending.pop()
        ends &= within & ~left.get(node, 0)
        left[node], found = left.get(node, 0) | ends, found | ends
        for end in members(ends):
            onward = graph.lines[end] & graph.lines[node] | (into[end] if into[end] >> node & 1 else 0)
            pending.append((end, onward & ~(1 << node)))
    return found
