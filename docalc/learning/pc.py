"""The PC algorithm, in the stable form of Colombo and Maathuis (2014)."""

from collections.abc import Callable, Iterator
from itertools import combinations
from math import comb, isnan

from docalc import limits, progress
from docalc.graph.pdag import Arrow, Pdag
from docalc.kernel.bits import Nodes, closure, members, singletons
from docalc.learning.knowledge import Knowledge

# The p-value of x ⊥ y | given, or NaN if the conditions determine x or y.
Test = Callable[[int, int, Nodes], float]
Separators = dict[Arrow, tuple[float, Nodes]]  # for each pair that a test has parted: its p-value and conditions

TESTS_A_LEVEL = 1_000_000
_HUB_SUBSETS = 250


def pc(test: Test, alpha: float, knowledge: Knowledge, oracle: bool = False) -> Pdag:
    """The pattern that the tests imply. Edges on whose direction they disagree stay undirected."""
    graph, separators = skeleton(test, alpha, knowledge, oracle)
    heads = colliders(test, alpha, graph, separators, knowledge.max_parents, oracle)
    lines = [edge for a, b in graph.undirected() for edge in ((a, b), (b, a))]
    disputed: set[Arrow] = set()
    _orient(graph, {(a, b) for a, b in lines if not knowledge.allowed[a] >> b & 1}, disputed, knowledge)
    _orient(graph, heads, disputed, knowledge)
    while forced := {(a, b) for a, b in lines if graph.lines[a] >> b & 1 and graph.forces(a, b)} - disputed:
        _orient(graph, forced, disputed, knowledge)
    for a, b in graph.undirected():
        if not knowledge.allowed[a] >> b & 1:  # forbidden both ways, but tested like any pair, to find its separator
            graph.remove(a, b)
    return graph


def colliders(test: Test, alpha: float, graph: Pdag, separators: Separators, most: int, oracle: bool) -> set[Arrow]:
    """The edges into unshielded colliders. A separator of `most` nodes or fewer may replace the one that was found."""
    found = set()
    for (x, y), (p, separator) in progress.track(separators.items(), "Orienting", unit="pair"):
        if middle := graph.lines[x] & graph.lines[y]:
            # The first separator to pass may owe that to a weak test. The most convincing one is a better guide.
            for size in range(min(separator.bit_count() + 1, most) + 1) if not oracle else ():
                for given in subsets(*without_hubs(graph.lines[x], graph.lines[y], size), size):
                    p, separator = max((p, separator), (test(x, y, given), given))
            separators[x, y] = p, separator
            for node in members(middle & ~separator):
                if test(x, y, separator | 1 << node) <= alpha:  # given a collider, the ends depend on each other
                    found |= {(x, node), (y, node)}
    return found


def skeleton(test: Test, alpha: float, knowledge: Knowledge, oracle: bool) -> tuple[Pdag, Separators]:
    """The undirected graph, and why its other edges are gone."""
    allowed, required = knowledge.allowed, knowledge.required
    graph = Pdag(knowledge.names, lines=combinations(range(len(allowed)), 2))
    separators, determined = {}, []
    for size in range(knowledge.max_parents + 1):
        # The candidates are fixed for a whole level, so the order of the tests plays no part.
        pools = {
            (x, y): (graph.lines[x] & within & allowed[x] & ~(1 << y), graph.lines[y] & within & allowed[y] & ~(1 << x))
            for (x, y), within in blocks(graph, size).items()
            if not (required[x] >> y & 1 or required[y] >> x & 1)
        }
        if not oracle:
            pools = {edge: without_hubs(*both, size) for edge, both in pools.items()}
        if not (tests := sum(comb(pool.bit_count(), size) for both in pools.values() for pool in both)):
            break
        if size > 2:
            way_out = f'The graph is too dense for tests. Set max_parents to {size - 1}, or use method "hill-climb".'
            limits.require(tests, TESTS_A_LEVEL, f"tests with {size} conditions", way_out)
        for (x, y), both in progress.track(pools.items(), f"Testing with {size} given", unit="edge"):
            for given in subsets(*both, size):
                if (p := test(x, y, given)) > alpha:
                    graph.remove(x, y)
                    separators[x, y] = p, given
                    break
                if isnan(p):
                    determined.append((given, x, y))
    # A variable that its common neighbours determine adds nothing to them, so its edge goes. Edges are removed one at
    # a time, so that of two identical columns one keeps its edges.
    for given, x, y in sorted(determined, key=lambda case: (case[0].bit_count(), case)):
        bypassed = graph.lines[x] >> y & 1 and not given & ~(graph.lines[x] & graph.lines[y])
        if bypassed and any(not given & ~allowed[b] and isnan(test(a, a, given)) for a, b in ((x, y), (y, x))):
            graph.remove(x, y)
    return graph, separators


def blocks(graph: Pdag, size: int) -> dict[Arrow, Nodes]:
    """For each edge, the nodes on other paths between its ends: only those can be needed to part them."""
    if size < 2:
        return dict.fromkeys(graph.undirected(), graph.nodes)
    import networkx

    found = {}
    for edges in networkx.biconnected_component_edges(networkx.Graph(graph.undirected())):
        found.update(dict.fromkeys([(min(e), max(e)) for e in edges], sum({1 << end for e in edges for end in e})))
    return found


def without_hubs(one: Nodes, other: Nodes, size: int) -> tuple[Nodes, Nodes]:
    """The two sets of candidates, less those with too many subsets. Leaving tests out can only keep an edge."""
    few, many = sorted((one, other), key=int.bit_count)
    too_many = [comb(n, min(size, n // 2)) > _HUB_SUBSETS for n in (few.bit_count(), many.bit_count())]
    return (0 if size > 4 and too_many[0] else few), (0 if size > 2 and too_many[1] else many)


def subsets(one: Nodes, other: Nodes, size: int) -> Iterator[Nodes]:
    """The subsets of either set that have this size, each once."""
    if not size:  # with every node a candidate, listing them for each pair would take cubic time
        yield 0
        return
    yield from map(sum, combinations(singletons(one), size))
    yield from (nodes for nodes in map(sum, combinations(singletons(other), size)) if nodes & ~one)


def _orient(graph: Pdag, arrows: set[Arrow], disputed: set[Arrow], knowledge: Knowledge) -> None:
    """Orient all the edges at once. Those that would point both ways or close a cycle stay undirected for good."""
    arrows = {(a, b) for a, b in arrows if graph.lines[a] >> b & 1}
    disputed |= {(a, b) for a, b in arrows if (b, a) in arrows}
    trial = graph.oriented(arrows - disputed)
    for a, b in sorted(arrows - disputed):
        if not closure(trial.children, 1 << b, graph.nodes) >> a & 1 or knowledge.required[b] >> a & 1:
            graph.orient(a, b)
        elif knowledge.allowed[a] >> b & 1:
            disputed |= {(a, b), (b, a)}
        else:
            graph.remove(a, b)  # one direction is forbidden, and the other closes a cycle
