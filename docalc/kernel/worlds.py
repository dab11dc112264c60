"""Parallel worlds: which counterfactual variables are the same in every unit.

A variable is a function of its parents and of noise that all worlds share. So two copies of it are one where their
parents agree, and the worlds of some events fold into one network (Shpitser and Pearl's counterfactual graph).
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg
from docalc.kernel.labels import surely_differ
from docalc.kernel.terms import Event, Symbol, Term, nested_events

World = tuple[Event, ...]


@dataclass(eq=False, slots=True)
class Copy:
    """A variable in all the worlds in which its parents are these. `world` is one of them."""

    node: int
    parents: tuple["Setting", ...]
    world: World


# What a variable is in some world: a value, or else a copy whose value is not known.
Setting = Copy | Symbol | str


class Worlds:
    """The copies that some events depend on. The `facts` are taken to hold, and the `others` are only looked up."""

    def __init__(self, graph: Admg, facts: Iterable[Event], others: Iterable[Event] = ()) -> None:
        self.graph = graph
        self.copies: dict[int, list[Copy]] = {}  # of each node, in topological order
        self.values: dict[Copy, Symbol | str] = {}
        # For each setting that a fact is about, all the values that it must have at once.
        self._demands: dict[tuple[int, Setting], set[Symbol | str]] = {}
        self._tables: dict[World, dict[int, Copy | Event]] = {}
        about = defaultdict(list)
        for fact in (facts := list(facts)):
            about[graph.number[fact.variable]].append(fact)
        for node, worlds in sorted(self._ancestors([*facts, *others]).items()):
            parents, found = members(graph.parents[node]), dict[tuple[Setting, ...], Copy]()
            for world, table in worlds:
                key = tuple([self.known(self._look_up(table, parent)) for parent in parents])
                table[node] = found.setdefault(key, Copy(node, key, world))
            self.copies[node] = list(found.values())
            for fact in about.pop(node, ()):
                self._assume(fact)
        for rest in about.values():
            for fact in rest:
                self._assume(fact)

    def find(self, event: Event) -> Setting:
        """The copy that the event is about, or the value that its own subscript gives it."""
        return self._look_up(self._tables[event.world], self.graph.number[event.variable])

    def setting(self, event: Event) -> Setting:
        """What the event's variable is in its world, given the facts."""
        return self.known(self.find(event))

    def holds(self, event: Event) -> bool:
        """Whether the facts imply the event."""
        found = self.find(event)
        return event.value in self._demands.get((self.graph.number[event.variable], found), [found])

    def claims(self, copy: Copy) -> list[tuple[int, Setting]]:
        """What the copy's parents are, and what it is itself."""
        return [*zip(members(self.graph.parents[copy.node]), copy.parents, strict=True), (copy.node, self.known(copy))]

    @property
    def nodes(self) -> Nodes:
        """The variables whose noise the events depend on."""
        return sum([1 << node for node in self.copies])

    @property
    def size(self) -> int:
        return sum(map(len, self.copies.values()))

    @property
    def clashes(self) -> list[tuple[int, set[Symbol | str]]]:
        """The nodes that must have several values at once. Symbols may turn out equal, and states never do."""
        return [(node, values) for (node, _), values in self._demands.items() if len(values) > 1]

    @property
    def contradictory(self) -> bool:
        return any(surely_differ(*pair) for _, values in self.clashes for pair in combinations(values, 2))

    def among(self, world: World, copies: Container[Copy]) -> Nodes:
        """The nodes that are one of these copies in the world."""
        table = self._tables[world]
        return sum([1 << node for node, entry in table.items() if type(entry) is Copy and entry in copies])

    def _ancestors(self, pending: list[Event]) -> dict[int, list[tuple[World, dict[int, Copy | Event]]]]:
        """For each node, the worlds in which it bears on an event."""
        graph, needed = self.graph, dict[World, Nodes]()
        while pending:
            event = pending.pop()
            self._tables.setdefault(event.world, {graph.number[each.variable]: each for each in event.world})
            known = needed.get(event.world, 0)
            region, met = reach_back(graph, event, known)
            needed[event.world] = known | region
            pending += [each for each in event.world if each.value is None and graph.mask([each.variable]) & met]
        worlds = defaultdict(list)
        for world, nodes in needed.items():
            table = self._tables[world]
            for node in members(nodes):
                worlds[node].append((world, table))
        return worlds

    def _look_up(self, table: dict[int, Copy | Event], node: int) -> Setting:
        entry = table[node]
        while not isinstance(entry, Copy):
            if entry.value is not None:
                return entry.value
            entry = self._tables[entry.world][node]
        return entry

    def known(self, setting: Setting) -> Setting:
        """The value that the facts give a copy, if they give it one."""
        return self.values.get(setting, setting) if isinstance(setting, Copy) else setting

    def _assume(self, fact: Event) -> None:
        if fact.value is None:
            return
        found = self.find(fact)
        values = self._demands.setdefault((self.graph.number[fact.variable], found), set())
        values.add(fact.value)
        if not isinstance(found, Copy):
            values.add(found)
        elif not isinstance(self.values.get(found), str):
            self.values[found] = fact.value


def reach_back(graph: Admg, event: Event, stops: Nodes = 0) -> tuple[Nodes, Nodes]:
    """The event's ancestors in its own world, short of the subscript and of `stops`; and the nodes that border them."""
    node, stops = graph.mask([event.variable]), stops | graph.mask(each.variable for each in event.world)
    region = graph.ancestors(node & ~stops, graph.nodes & ~stops)
    return region, (node | graph.parents_of(region)) & ~region


def in_one_world(graph: Admg, events: Sequence[Event], world: World) -> bool:
    """Whether each event is about its variable as that is under these settings, or would be but for its own."""
    twins = [event._replace(world=tuple(each for each in world if each.variable != event.variable)) for event in events]
    worlds = Worlds(graph, (), [*events, *twins])
    return all(worlds.find(event) is worlds.find(twin) for event, twin in zip(events, twins, strict=True))


def subscripted(term: Term) -> Term:
    """The term with its do() written into every subscript that does not set those variables itself."""

    def moved(event: Event) -> Event:
        own = {each.variable for each in event.world}
        inner = [moved(each) if each.value is None else each for each in event.world]
        return event._replace(world=(*inner, *(action for action in term.do if action.variable not in own)))

    return type(term)(map(moved, term.outcome), (), map(moved, term.given)) if term.do else term


def set_twice(term: Term) -> str | None:
    """A variable that one subscript, or do(), names twice."""
    for world in (term.do, *(event.world for event in nested_events(term.events))):
        seen = set()
        for event in world:
            if event.variable in seen:
                return event.variable
            seen.add(event.variable)
    return None


def possible(graph: Admg, events: Sequence[Event], world: Sequence[Event]) -> bool:
    """Whether some unit has all the events, whatever their symbols are, if each variable has two states or more.

    It is enough that copies with different values differ in the state of a parent. The `world` gives such states.
    """
    graph.mask(event.variable for event in nested_events(world))
    named, used = (
        Counter(variable for variable, _ in {e[:2] for e in nested_events(some) if isinstance(e.value, str)})
        for some in (events, [*events, *world])
    )
    worlds = Worlds(graph, [*events, *world])
    enough_states = all(count <= max(2, named[variable]) for variable, count in used.items())
    return enough_states and not worlds.clashes and undistinguished(worlds) is None


def undistinguished(worlds: Worlds) -> list[tuple[int, Setting, Setting]] | None:
    """Where the parents may differ, for the first two copies that have different values and may have equal parents."""
    for node, copies in worlds.copies.items():
        for one, other in combinations([copy for copy in copies if copy in worlds.values], 2):
            parents = zip(members(worlds.graph.parents[node]), one.parents, other.parents, strict=True)
            pairs = [(parent, a, b) for parent, a, b in parents if a != b]
            apart = any(surely_differ(a, b) for _, a, b in pairs)
            if worlds.values[one] != worlds.values[other] and not apart:
                return pairs
    return None
