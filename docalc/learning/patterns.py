"""Markov equivalence: the pattern (CPDAG) of a DAG, and the DAGs that a pattern stands for."""

from collections.abc import Iterator

from docalc.errors import DocalcError
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.graph.pdag import Pdag, as_pdag
from docalc.kernel.orientation import pag_of
from docalc.kernel.pag import Pag, mag_of
from docalc.kernel.projection import project


def pattern(graph: GraphLike) -> Graph:
    """The graph with only those arrows that all Markov equivalent DAGs share; the other edges are undirected.

    Args:
        graph: A DAG or a pattern with nothing hidden: a Graph, its text or its file.

    >>> dc.pattern("A -> B -> C <- D").undirected
    (('A', 'B'),)
    """
    graph = as_graph(graph)
    return _extendable(graph).peel()[0].pattern().graph(graph)


def markov_equivalent(one: GraphLike, other: GraphLike) -> bool:
    """Whether two diagrams, patterns, MAGs or PAGs have the same observed nodes, with the same d-separations.

    Args:
        one, other: Each a Graph, its text or its file.

    >>> dc.markov_equivalent("A -> B -> C", "A <- B -> C")
    True
    """
    return _invariants(one) == _invariants(other)


def _invariants(graph: GraphLike) -> tuple[object, ...]:
    """Equivalent MAGs, and no others, have the same PAG."""
    graph = as_graph(graph, ancestral=True)
    admg = (_extendable(graph).peel()[0].graph() if graph.is_pattern else graph).representative
    pag = pag_of(Pag.of(sorted(graph.observed), mag_of(project(admg, admg.mask(graph.observed)))))
    return pag.names, pag.near


def dags(graph: GraphLike) -> Iterator[Graph]:
    """Yield each way to orient the undirected edges with no cycle and no new unshielded collider. Arrows stay.

    Args:
        graph: A pattern: a Graph, its text or its file.

    >>> len(list(dc.dags("A -- B -- C")))
    3
    """
    graph = as_graph(graph)
    return (dag.graph(graph) for dag in _members(_extendable(graph)))


def _extendable(graph: Graph) -> Pdag:
    pdag = as_pdag(graph)
    if edge := pdag.conflict():
        raise DocalcError(
            f"No DAG has this pattern: its undirected edges, such as {' -- '.join(pdag.names[n] for n in edge)}, "
            'cannot all be oriented without a cycle or a new collider. Orient some, or learn with method "ges".'
        )
    return pdag


def _members(pdag: Pdag) -> Iterator[Pdag]:
    # Meek's rules are complete, so both directions of an edge that they leave open lead to a DAG.
    pending = [pdag]
    while pending:
        pdag = pending.pop().close()
        if lines := pdag.undirected():
            pending += [pdag.oriented([lines[0][::-1]]), pdag.oriented(lines[:1])]
        else:
            yield pdag
