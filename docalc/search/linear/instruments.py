"""One slope by a regression or by one instrument, with the covariates that d-separation asks for."""

from itertools import islice

from docalc.kernel.bits import Nodes, closure
from docalc.kernel.graph import Admg
from docalc.kernel.linear import without_slopes
from docalc.kernel.proof import Residual, Uncorrelated
from docalc.kernel.separation import connected
from docalc.kernel.terms import Slope
from docalc.search.linear.algebra import cramer
from docalc.search.linear.knowledge import Knowledge

CANDIDATES = 40  # conditional instruments that are tried, nearest to the cause first


def by_one_instrument(known: Knowledge, slope: Slope, most_covariates: int, candidates: int = CANDIDATES) -> bool:
    """A regression is the case in which the cause is its own instrument."""
    structure, residual = known.structure, Residual(slope.response, (slope,))
    cut, changed = without_slopes(structure, residual)
    cause, response = map(structure.node, slope.names[:2])
    allowed = structure.observed & ~changed

    def works(instrument: int, given: Nodes | None) -> bool:
        if given is None or given.bit_count() > most_covariates or not known.model.partial(instrument, cause, given):
            return False
        top, bottom = (
            known.covariance(known.plain(instrument), known.plain(each), given) for each in (response, cause)
        )
        grounds = Uncorrelated(residual, (Residual(known.names[instrument]),), cut.named(given))
        known.learn(slope, cramer([[bottom]], [top], 0), "regression" if instrument == cause else "instrument", grounds)
        return True

    def separator(instrument: int) -> Nodes | None:
        return _nearest_separator(cut, 1 << response, 1 << instrument, allowed & ~(1 << cause))

    if allowed >> cause & 1 and works(cause, separator(cause)):
        return True
    joined, others = connected(cut, 1 << response, 0), allowed & ~(1 << cause | _adjacent(cut, response))
    if any(works(each, 0) for each in known.outwards(1 << cause, others & ~joined)):
        return True
    return any(works(each, separator(each)) for each in islice(known.outwards(1 << cause, others), candidates))


def _adjacent(graph: Admg, node: int) -> Nodes:
    return graph.parents[node] | graph.siblings[node]


def _nearest_separator(graph: Admg, near: Nodes, far: Nodes, allowed: Nodes) -> Nodes | None:
    """A minimal separator that lies as near to one end as may be (van der Zander, Textor and Liśkiewicz, 2015)."""
    within = closure(graph.parents, near | far, graph.nodes)
    given = within & allowed & ~(near | far)
    for end in near, far:
        given &= connected(graph, end, given, within=within)
    return None if connected(graph, near, given, within=within) & far else given
