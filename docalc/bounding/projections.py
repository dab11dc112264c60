"""The graphs on which to bound a query. Each admits every model of the user's graph, so each gives valid bounds."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from docalc.bounding.studies import Studies, within
from docalc.criteria.instruments import instruments
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Monotonicity
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Term, nested_events
from docalc.search.worlds import minimal

# With more variables than this that bear on a query, only the nearest are used.
VARIABLES = 100
_NEAREST = 12
_INSTRUMENTS = 3


class Projection(NamedTuple):
    graph: Graph
    # The sets of variables whose responses can have any joint distribution in the user's graph.
    free: tuple[frozenset[str], ...] = ()
    monotone: Sequence[Monotonicity] = ()  # the assumptions that are about its variables alone
    studies: Studies | None = None  # the sources, cut down to its variables


class Projections:
    """The part of the graph that bears on a query, and smaller parts of it."""

    def __init__(self, problem: Problem[Graph]) -> None:
        graph, query = problem.graph, problem.query
        self.studies: Studies | None = None  # to be set once the data are open, like the order of each assumption
        self._given, observed = graph, graph.project()
        admg, terms = observed.admg, query.terms()
        self.asked = frozenset(query.variables())
        settings = [event for term in terms for each in term.events for event in nested_events(each.world)]
        self._set = {event.variable for event in settings + [event for term in terms for event in term.do]}
        self.monotone = [
            each._replace(greater=minimal(admg, each.greater), lesser=minimal(admg, each.lesser))
            for each in problem.assumptions.monotone
        ]
        acted = [event for source in problem.sources for event in source.do]
        acted += [event for each in self.monotone for event in each.greater.world]
        self._set_anywhere = self._set.union(event.variable for event in acted)
        # No other district has a response that the query depends on, or helps to identify one that does.
        bearing = admg.ancestors(admg.district(admg.ancestors(admg.mask(self.asked | problem.source_variables))))
        self._bearing = observed.project(admg.named(bearing))
        self._near = list(islice(_by_distance(self._bearing.admg, self.asked), _NEAREST))
        outcomes = {event.variable for term in terms for event in term.outcome} - self._set
        self._instruments = _instruments(self._bearing, self._set, outcomes)
        self.monotone = [each for each in self.monotone if each.variable in self._bearing.nodes]
        used = self.asked.union(self._near, *self._instruments, *map(_variables, self.monotone))
        many = len(self._bearing.nodes) > VARIABLES
        self.columns = [name for name in self._bearing.nodes if name in used or not many]

    def is_whole(self, usable: frozenset[str]) -> bool:
        return usable.issuperset(self._bearing.nodes)

    def whole(self, usable: frozenset[str]) -> Iterator[Projection]:
        """The graph on all usable variables. Only this one can give sharp bounds."""
        graph = self._bearing.project(sorted(usable))
        changed, widened = _unconfounded(graph, self._set_anywhere)
        if not self.is_whole(usable):
            yield self._projection(changed)
        else:
            causes = self._common_causes()
            districts = [frozenset(each) for each in changed.districts() if widened.isdisjoint(each)]
            yield self._projection(changed, tuple(d for d in districts if len(d) <= 2 or any(d <= c for c in causes)))
        if widened:
            yield self._projection(graph)

    def onto(self, others: frozenset[str]) -> Projection:
        """The graph on the query's variables and these."""
        return self._projection(
            _unconfounded(self._bearing.project(sorted(self.asked | others)), self._set_anywhere)[0]
        )

    def _projection(self, graph: Graph, free: tuple[frozenset[str], ...] = ()) -> Projection:
        monotone = [each for each in self.monotone if _variables(each).issubset(graph.nodes)]
        return Projection(graph, free, monotone, None if self.studies is None else within(self.studies, graph.nodes))

    def promising(self, usable: frozenset[str]) -> list[frozenset[str]]:
        """Sets of other variables to try, the likeliest to help first."""
        near = [name for name in self._near if name in usable]
        parents = frozenset(self._bearing.parents(self.asked)).intersection(near)
        sets = [
            (),
            *self._instruments,
            *map(_variables, self.monotone),
            *zip(near),
            parents,
            *(near[:count] for count in (2, 3, 4, 6)),
        ]
        return list(dict.fromkeys(frozenset(each) - self.asked for each in sets if usable.issuperset(each)))

    def _common_causes(self) -> list[frozenset[str]]:
        """For each latent variable, the observed ones that it reaches through latent ones."""
        admg, latent = self._given.admg, self._given.mask(self._given.latent)
        reached = [admg.children_of(admg.descendants(1 << node, latent)) & ~latent for node in members(latent)]
        return [frozenset(admg.named(nodes)) for nodes in set(reached)]


def _variables(assumption: Monotonicity) -> set[str]:
    return Term(assumption[:2]).variables()


def _by_distance(graph: Admg, names: frozenset[str]) -> Iterator[str]:
    seen = ring = graph.mask(names)
    while ring:
        wider: Nodes = 0
        for step in (graph.parents_of, graph.siblings_of, graph.children_of):
            new = step(ring) & ~seen
            seen, wider = seen | new, wider | new
            yield from graph.named(new)
        ring = wider


def _instruments(graph: Graph, treatments: set[str], outcomes: set[str]) -> list[frozenset[str]]:
    """Some instruments, each with the few variables that it must be conditioned on."""
    if len(treatments) != 1 or len(outcomes) != 1:
        return []
    found = instruments(graph.replace(adjusted=()), *treatments, *outcomes)
    sets = (frozenset([name, *given]) for name, given in islice(found, _NEAREST))
    return sorted((each for each in sets if len(each) <= 6), key=len)[:_INSTRUMENTS]


def _unconfounded(graph: Graph, settings: set[str]) -> tuple[Graph, set[str]]:
    """Turn Z <-> X into Z -> X where that is Z's one bidirected edge, and no setting reaches Z.

    Their common cause can be drawn after Z, given Z and its parents, so X needs those as parents instead. This keeps
    what one program for the whole district would lose: that Z is independent of the rest of it. The second result
    names each X that lacked one of Z's parents; elsewhere the two graphs have the same models.
    """
    widened: set[str] = set()
    while True:
        admg = graph.admg
        for z in members(admg.nodes & ~admg.descendants(admg.mask(settings.intersection(graph.nodes)))):
            x = admg.siblings[z]
            if x.bit_count() == 1 and not x & admg.ancestry[z] and admg.district(x).bit_count() > 2:
                break
        else:
            return graph, widened
        (head,), tails = admg.named(x), admg.named(admg.parents[z] | 1 << z)
        if admg.parents[z] & ~admg.parents_of(x) or admg.names[z] in widened:
            widened.add(head)
        graph = graph.replace(
            directed=[*graph.directed, *((tail, head) for tail in tails)],
            bidirected=[edge for edge in graph.bidirected if admg.names[z] not in edge],
        )
