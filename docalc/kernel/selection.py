"""The certificates that a query cannot be recovered from a selected sample.

For an effect it is the point at which the recursion RC of Bareinboim and Tian (2015) fails, which Correa, Tian and
Bareinboim (2019) proved complete for P(V | S=1): a set around a district of the effect from which nothing can be summed
or divided out. For P(Y | W) it is a path from Y to S that W leaves open (Bareinboim, Tian and Pearl, 2014).
"""

from collections.abc import Sequence
from typing import NamedTuple

from docalc.kernel.bits import Nodes, first
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.errors import require, require_clauses
from docalc.kernel.graph import Admg
from docalc.kernel.hedge import joint_effect
from docalc.kernel.separation import separated
from docalc.kernel.terms import Term

_NO_BIAS = "This does not show a bias from selection: {}."


class SelectionPath(NamedTuple):
    """The query's conditions leave a path open from its outcome to this selection node."""

    selection: str


class SelectionHedge(NamedTuple):
    """A district of the effect that stays confounded with the causes of selection."""

    selection: str
    district: frozenset[str]
    around: frozenset[str]  # with the district and the selection node


def selection_nodes(graph: Admg, query: Term, sources: Sequence[Term]) -> Nodes:
    """The nodes S with no effects for which each source is a function of one P(V | S=s), and that the query lacks."""
    if any(source.do for source in sources):
        return 0
    shared = set.intersection(*[set(source.given) for source in sources])
    names = {name for name, state, _ in shared if isinstance(state, str) and not graph.children[graph.number[name]]}
    return graph.mask(names - query.variables())


def check_selection_path(graph: Admg, query: Term, sources: Sequence[Term], found: SelectionPath) -> None:
    """Accept that a query without do() has no formula over the sources."""
    (y, x, w), selection = effect_of(graph, query), graph.mask([found.selection])
    require(not x and selection & selection_nodes(graph, query, sources), _NO_BIAS, "every source must be selected")
    require(not separated(graph, y, selection, w), _NO_BIAS, "a path from the outcome to selection must be open")


def check_selection_hedge(graph: Admg, query: Term, sources: Sequence[Term], found: SelectionHedge) -> None:
    """Accept that the query has no formula over the sources."""
    y, x, _ = joint_effect(graph, effect_of(graph, query))
    selection, district, around = map(graph.mask, ([found.selection], found.district, found.around))
    effect, biased = graph.ancestors(y, graph.nodes & ~x), graph.ancestors(selection)
    faults = {
        "rule 2 must move every condition of the query into do()": y != effect_of(graph, query).y,
        "every source must be selected": not selection & selection_nodes(graph, query, sources),
        "its root must be a district of the outcome's ancestors": not district & effect
        or graph.district(first(district & effect), effect) != district,
        "its set must hold the district and the causes of selection": (district | biased) & ~around,
        "its set must lead to the district or to selection": graph.ancestors(district | selection, around) != around,
        "its set must be confounded with the causes of selection": graph.district(biased, around) != around,
    }
    require_clauses(_NO_BIAS, faults)
