"""Finding the certificates that no formula over the sources exists."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from docalc.graph.paths import shortest_path
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg
from docalc.kernel.hedge import joint_effect
from docalc.kernel.missing import ColludingPath, CrissCross, check_colluding_path, check_criss_cross
from docalc.kernel.selection import SelectionHedge, SelectionPath, selection_nodes
from docalc.kernel.separation import separated
from docalc.kernel.terms import Term
from docalc.kernel.thicket import Thicket, differing
from docalc.search.hedges import hedge_hull, relevant
from docalc.search.terms import canonical


def find_certificate(
    graph: Admg, term: Term, sources: Sequence[Term]
) -> SelectionPath | Thicket | SelectionHedge | None:
    y, x, w = effect_of(graph, term)
    for selection in () if x else singletons(selection_nodes(graph, term, sources)):
        if not separated(graph, y, selection, w):
            return SelectionPath(*graph.named(selection))
    return find_thicket(graph, term, sources) or find_selection_hedge(graph, term, sources)


def find_obstacle(
    graph: Admg, term: Term, sources: Sequence[Term], missing: Mapping[str, str]
) -> ColludingPath | CrissCross | None:
    """What is known to keep a term from being recovered from missing values."""
    y, x, w = effect_of(graph, term)
    free = graph.nodes & ~graph.mask(event.variable for each in (term, *sources) for event in each.do)
    partial = [name for name in graph.named(y | w | x) if missing.get(name) in graph.number]
    for name in partial:
        variable, flag = graph.mask([name]), graph.mask([missing[name]])
        colliders = (y | w) & free & ~(variable | flag)
        starts, ends = (graph.children_of(end) | graph.siblings_of(end) for end in (variable, flag))
        paths = [
            shortest_path(graph, start, ends & colliders, colliders, "<->").nodes
            for start in singletons(starts & colliders)
            if graph.district(start, colliders) & ends
        ]
        for between in [(), *sorted(paths, key=len)]:
            with suppress(Rejected):
                check_colluding_path(
                    graph, term, sources, missing, path := ColludingPath((name, *between, missing[name]))
                )
                return path
    for name in partial:
        node = graph.mask([name])
        for other in graph.named(graph.parents_of(node) | graph.children_of(node) | graph.siblings_of(node)):
            for found in CrissCross(name, other), CrissCross(other, name):
                with suppress(Rejected):
                    check_criss_cross(graph, term, sources, missing, found)
                    return found
    return None


def find_thicket(graph: Admg, term: Term, sources: Sequence[Term]) -> Thicket | None:
    """A district of the term that no source would identify, even if it held every variable."""
    form = canonical(graph, effect_of(graph, term))
    experiments = [(effect_of(graph, source).x, differing(graph, term, source) & form.x) for source in sources]
    altered = [acted | graph.children_of(changed) for acted, changed in experiments]
    for district in graph.districts(relevant(graph, form)):
        hulls: list[Nodes | None] = []
        for (acted, _), nodes in zip(experiments, altered, strict=True):
            hulls.append(None if district & nodes else hedge_hull(graph, district, graph.nodes & ~acted))
            if hulls[-1] == district:
                break
        else:
            hedges = tuple(frozenset(graph.named(larger)) if larger else None for larger in hulls)
            return Thicket(frozenset(graph.named(district)), hedges)
    return None


def find_selection_hedge(graph: Admg, term: Term, sources: Sequence[Term]) -> SelectionHedge | None:
    """A district of the term that stays confounded with the causes of selection, whatever is summed or divided out."""
    effect = joint_effect(graph, effect_of(graph, term))
    if effect.y != effect_of(graph, term).y:
        return None
    for selection in singletons(selection_nodes(graph, term, sources)):
        biased = graph.ancestors(selection)
        for district in graph.districts(relevant(graph, effect)):
            around, smaller = 0, graph.nodes
            while smaller != around and smaller & district:
                around, smaller = smaller, graph.district(biased, graph.ancestors(district | selection, smaller))
            if smaller & district:
                sets = (frozenset(graph.named(nodes)) for nodes in (district, around))
                return SelectionHedge(graph.named(selection)[0], *sets)
    return None
