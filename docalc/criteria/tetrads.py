"""The vanishing tetrads of a linear model, by trek separation (Sullivant, Talaska and Draisma, 2010).

A trek climbs against arrows, may cross one bidirected edge, and then descends. So it is a path in a graph that has a
climbing and a descending copy of each node. The covariances of two variables with two others have a determinant of 0
exactly when one copy lies on all the treks between the pairs. Cycles change nothing in this.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from docalc import limits
from docalc.errors import DocalcError, listing, match_name
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.syntax.grammars import quote

KINDS = "within", "between", "epistemic"
TETRAD_NODES = 200


class Tetrad(NamedTuple):
    """The statement that Cov(a, b) Cov(c, d) = Cov(a, c) Cov(b, d).

    Args:
        a, b, c, d: Four variables, in the order of dagitty's columns.

    >>> print(dc.Tetrad("A", "B", "C", "D"))
    Cov(A, B) Cov(C, D) = Cov(A, C) Cov(B, D)
    """

    a: str
    b: str
    c: str
    d: str

    def __str__(self) -> str:
        a, b, c, d = map(quote, self)
        return f"Cov({a}, {b}) Cov({c}, {d}) = Cov({a}, {c}) Cov({b}, {d})"


def vanishing_tetrads(graph: GraphLike, *, kind: str | None = None) -> Iterator[Tetrad]:
    """The tetrads of observed variables that vanish in every linear model of the graph, lazily.

    Args:
        graph: A Graph, its text, or the path of its file. It may have cycles.
        kind: One of Kenny's kinds. All four variables have the same parents in "within", three do in "epistemic", and
            two and two in "between".

    >>> print(*dc.vanishing_tetrads("{A B} -> X -> Y; X <-> Y"))
    Cov(A, X) Cov(Y, B) = Cov(A, Y) Cov(X, B)
    """
    graph, kind = linear_graph(graph), kind and match_name(kind, KINDS, "kind of tetrad", "docalc")
    return (tetrad for tetrad in tetrads(graph, trivial=True) if not kind or _kind(graph, tetrad) == kind)


def linear_graph(graph: GraphLike) -> Graph:
    """The graph, if it is one whose linear models say what the data's covariances are."""
    graph = as_graph(graph, cyclic=True)
    if graph.selected:
        raise DocalcError(
            f"Selection on {listing(sorted(graph.selected))} does not keep a model linear. Remove the mark."
        )
    if graph.undirected:
        raise DocalcError("A linear model needs every edge to have a direction. Take one of dc.dags(graph).")
    return graph


def tetrads(graph: Graph, trivial: bool) -> Iterator[Tetrad]:
    """In a `trivial` tetrad, both products are 0."""
    limits.require(len(graph.observed), TETRAD_NODES, "observed variables for tetrads", "Mark some as latent.")
    return _tetrads(graph, trivial)


def _tetrads(graph: Graph, trivial: bool) -> Iterator[Tetrad]:
    import networkx as nx

    treks = nx.DiGraph([((name, "up"), (name, "down")) for name in graph.nodes])
    for tail, head in graph.directed:
        treks.add_edges_from([((head, "up"), (tail, "up")), ((tail, "down"), (head, "down"))])
    for left, right in graph.bidirected:
        treks.add_edges_from([((left, "up"), (right, "down")), ((right, "up"), (left, "down"))])
    names, bits = graph.observed, {copy: 1 << place for place, copy in enumerate(treks)}

    @cache
    def chokes(name: str) -> dict[str, int]:
        """For each variable that a trek joins to this one, the copies that lie on all such treks."""
        dominators, passed = nx.immediate_dominators(treks, start := (name, "up")), {start: bits[start]}
        for _, copy in nx.bfs_edges(treks, start):
            passed[copy] = passed[dominators[copy]] | bits[copy]
        return {other: passed[other, "down"] for other in names if (other, "down") in passed}

    for (place, a), (_, d) in combinations(enumerate(names), 2):
        one, other = chokes(a), chokes(d)
        # Where there is no trek, every copy lies on all of them.
        common = {
            name: one.get(name, -1) & other.get(name, -1)
            for name in names[place + 1 :]
            if name != d and (trivial or (name in one and name in other))
        }
        once = twice = 0
        for copies in common.values():
            once, twice = once | copies, twice | once & copies
        for b, c in combinations([name for name in common if common[name] & twice or once < 0], 2):
            if common[b] & common[c] or -1 in (common[b], common[c]):
                yield Tetrad(a, b, c, d)


def _kind(graph: Graph, tetrad: Tetrad) -> str | None:
    a, b, c, d = parents = [graph.parents(name) for name in tetrad]
    most = max(Counter(filter(None, parents)).values(), default=0)
    return {4: "within", 3: "epistemic"}.get(most, "between" if a == d and b == c and a and b else None)
