"""A diagram of the class in which an effect has a hedge.

Either a causal path starts with an edge that may be confounded, or the edges <-> make the hedge (Jaber, Zhang and
Bareinboim, 2019). So the diagrams to try are MAGs whose edges lead away from a treatment, with few edges confounded.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from docalc.graph.members import edges_of, orientations
from docalc.kernel.bits import Nodes, members, singletons
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Edges, numbered
from docalc.kernel.pag import Pag
from docalc.kernel.pag_calculus import EquivalenceClass
from docalc.kernel.terms import Term
from docalc.search.hedges import find_hedge
from docalc.search.terms import canonical

_EFFORT = 100_000  # diagrams tried, times the number of nodes
_MAGS = 12  # for each choice of the nodes that come first


def blocking_member(equivalent: EquivalenceClass, term: Term) -> Edges | None:
    names, effect = equivalent.admg.names, effect_of(equivalent.admg, term)
    tries = iter(range(max(_EFFORT // len(names), 20)))

    def has_hedge(diagram: Edges) -> bool:
        graph = numbered(names, *diagram)
        return bool(find_hedge(graph, canonical(graph, effect_of(graph, term))))

    def is_member(diagram: Edges) -> bool:
        try:
            return next(tries, None) is not None and bool(equivalent.check_member(diagram))
        except Rejected:
            return False

    for mag in _mags(equivalent.pag, effect):
        if next(tries, None) is None:
            break
        directed, bidirected = plain = edges_of(mag)
        bows = [(names[a], names[b]) for a, b in _invisible(mag, effect)]
        try:
            if not has_hedge(Edges(directed, (*bidirected, *bows))):
                continue
        except Rejected:  # a cycle, which background knowledge can leave
            continue
        if has_hedge(plain) and is_member(plain):
            return plain
        # Not all invisible edges can be confounded at once. Each in turn goes first, and the others follow if they can.
        for count in 1, len(bows):
            for start in range(len(bows)):
                diagram = plain
                for bow in (bows[start:] + bows[:start])[:count]:
                    more = Edges(directed, (*diagram.bidirected, bow))
                    if (found := has_hedge(more)) or count > 1:
                        diagram = more if is_member(more) else diagram
                    if found and diagram is more:
                        return _needed(plain, more, has_hedge)
    return None


def _needed(plain: Edges, confounded: Edges, has_hedge: Callable[[Edges], bool]) -> Edges:
    """Without the added confounders that the hedge can spare."""
    for bow in confounded.bidirected[len(plain.bidirected) : -1]:
        fewer = Edges(plain.directed, tuple(edge for edge in confounded.bidirected if edge != bow))
        confounded = fewer if has_hedge(fewer) else confounded
    return confounded


def _mags(pag: Pag, effect: Effect) -> Iterator[Pag]:
    """First the likeliest MAG for each treatment that leads, alone or with a condition; then others."""
    y, x, w = effect
    leading = x & pag.possible.parents_of(pag.possible.ancestors(y | w, pag.nodes & ~x))
    choices: list[Nodes] = [one | other for other in (0, w, *singletons(w)) for one in singletons(leading)]
    streams = [orientations(pag, early) for early in dict.fromkeys(choices)]
    return chain(map(next, streams), *(islice(stream, _MAGS) for stream in streams))


def _invisible(mag: Pag, effect: Effect) -> list[tuple[int, int]]:
    """The invisible edges among the ancestors, those out of treatments first, and then those out of conditions."""
    y, x, w = effect
    ancestors = mag.possible.ancestors(y | w, mag.nodes & ~x)
    edges = [(a, b) for b in members(ancestors) for a in members(mag.parents(b) & ~mag.visible[b])]
    return sorted(edges, key=lambda edge: (not x >> edge[0] & 1, not w >> edge[0] & 1))
