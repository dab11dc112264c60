"""Whether an effect is identifiable, by Tian's function Identify on sets of nodes alone. `tian` has its formulas."""

from collections.abc import Iterator

from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg

_TRIES = 600  # at making a hedge smaller


def identify_sets(graph: Admg, c: Nodes, t: Nodes) -> Iterator[Nodes]:
    """The sets T through which Identify(C, T, Q[T]) recurses. It succeeds exactly when the last of them is C."""
    while True:
        yield t
        if t == c:
            return
        a = graph.ancestors(c, t)  # Q[A] is a marginal of Q[T]
        smaller = graph.district(c, a)  # and Q[T'] is a c-factor of Q[A]
        if smaller == t:
            return
        t = smaller


def hedge_hull(graph: Admg, c: Nodes, t: Nodes) -> Nodes:
    """The set at which Identify ends: C itself if Q[C] follows from Q[T], or else the larger set of a hedge."""
    # It lies in one district of T, which is often far smaller than the ancestors.
    *_, smallest = identify_sets(graph, c, graph.district(c, t))
    return smallest


def relevant(graph: Admg, term: Effect) -> Nodes:
    """The outcome, the conditions, and their ancestors once the treatments are removed."""
    return graph.ancestors(term.y | term.w, graph.nodes & ~term.x)


def find_hedge(graph: Admg, term: Effect) -> tuple[Nodes, Nodes] | None:
    """The two sets of a hedge for a canonical term, the larger first; None if the term is identifiable."""
    confounded = graph.district(term.x)
    if not graph.children_of(term.x) & confounded & ~term.x:  # in a hedge, a treatment is confounded with its child
        return None
    for district in graph.districts(relevant(graph, term) & confounded):
        if (larger := hedge_hull(graph, district, confounded)) != district:
            return larger, district
    return None


def small_hedge(graph: Admg, treatments: Nodes, larger: Nodes, smaller: Nodes) -> tuple[Nodes, Nodes]:
    """A hedge within a canonical term's hedge, found by dropping ever shorter runs of its nodes."""
    stride, tries = larger.bit_count(), 0
    while stride > 1:
        stride, nodes = (stride + 1) // 2, singletons(larger)
        for start in range(0, len(nodes), stride):
            if (tries := tries + 1) > _TRIES:
                break
            rest = larger & ~sum(nodes[start : start + stride])
            for district in graph.districts(smaller & graph.district(treatments & rest, rest)):
                if (around := hedge_hull(graph, district, rest)) & treatments:
                    larger, smaller = around, district
                    break
    return larger, smaller
