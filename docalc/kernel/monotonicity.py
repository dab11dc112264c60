"""The rule for monotonicity (Imbens and Angrist, 1994; Tian and Pearl, 2000), and what is left of the other evidence.

The assumption says that some units do not exist. So it makes some events impossible, which the other rules would take
for possible, and it rules out some of the models that a certificate speaks of.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import islice, permutations
from typing import TypeVar

from docalc.kernel.assumptions import Monotonicity
from docalc.kernel.bits import Nodes, members
from docalc.kernel.counterfactual import consistency, independence, restates, subscripted_terms
from docalc.kernel.errors import require
from docalc.kernel.graph import Admg, MixedGraph, without_edges
from docalc.kernel.labels import meaning
from docalc.kernel.proof import Rule, Step
from docalc.kernel.states import declared
from docalc.kernel.terms import ZERO, Event, Expr, Term, nested_events
from docalc.kernel.worlds import Worlds, possible

Monotone = Sequence[Monotonicity]
T = TypeVar("T", bound=Hashable)


def rules_under(graph: MixedGraph, monotone: Monotone) -> dict[str, Rule]:
    """The rule itself, and the two that ask whether evidence can occur."""
    for each in monotone:
        settings = [{name: type(value) for name, value, _ in side.world} for side in each[:2]]
        plain = settings[0] == settings[1] and {*settings[0].values()} == {str} and each.variable not in settings[0]
        require(plain and each.lesser.variable == each.variable, "Monotonicity compares one variable at two settings.")
        orders = {other.order for other in monotone if other.variable == each.variable}
        require(len(orders) == 1, "The states of {} have two orders.", each.variable)
    occurs = partial(can_occur, monotone)
    return {
        "monotonicity": lambda _, before, step: check_monotonicity(graph, monotone, before, step),
        "consistency": partial(consistency, possible=occurs),
        "independence": partial(independence, possible=occurs),
    }


def check_monotonicity(graph: MixedGraph, monotone: Monotone, before: Expr, step: Step) -> None:
    """Events that break an assumption have the probability 0, and a term may be restated by events that are the same.

    With X_{Z=1} >= X_{Z=0} and a binary X, P(X_{Z=1}=0, X_{Z=0}=1) = 0 and P(X_{Z=1}=1, X_{Z=0}=1) = P(X_{Z=0}=1).
    """
    require(monotone, "no monotonicity is assumed.")
    if ZERO in (before, step.after):
        asked = step.after if before == ZERO else before
        term, _ = subscripted_terms(graph.admg, asked, asked)
        holds = type(term) is Term and consequences(graph, monotone, term.events) is None
    else:
        one, other = subscripted_terms(graph.admg, before, step.after)
        holds = restates(graph.admg, one, other, lambda facts: consequences(graph, monotone, facts) or facts)
    require(holds, "the assumed monotonicity does not turn {} into {}.", before, step.after)


def consequences(graph: MixedGraph, monotone: Monotone, facts: Sequence[Event]) -> list[Event] | None:
    """The facts, with each side of an assumption for which they leave one declared state. None if no unit has them."""
    facts = list(facts)
    while not (worlds := Worlds(graph.admg, facts, [side for each in monotone for side in each[:2]])).contradictory:
        pairs = [(worlds.find(each.lesser), worlds.find(each.greater)) for each in monotone]
        higher, lower, found = _closure(pairs), _closure([(high, low) for low, high in pairs]), []
        for each in monotone:
            states = declared(graph, each.variable)
            for side in each[:2]:
                copy, value = worlds.find(side), worlds.setting(side)
                below, above = ({*map(worlds.known, related.get(copy, ()))} for related in (lower, higher))
                options = [value] if isinstance(value, str) else states
                fitting = (
                    state
                    for state in options
                    if not any(each.less(state, low) for low in below)
                    and not any(each.less(high, state) for high in above)
                )
                left = [*islice(fitting, 2)]
                if options and not left:
                    return None
                if len(left) == 1 < len(options):
                    found.append(side._replace(value=left[0]))
        if not found:
            return facts
        facts += found
    return None


def can_occur(monotone: Monotone, graph: Admg, events: Sequence[Event], world: Sequence[Event]) -> bool:
    """Whether some unit that obeys the assumptions has all the events.

    Constant mechanisms obey them. Where an assumption is about one mechanism, so do the monotone ones.
    """
    if not possible(graph, events, world):
        return False
    worlds = Worlds(graph, [*events, *world])
    # A label that only the witness has stands for any other state, so nothing is known of its place.
    named = {(graph.number[name], value) for name, value, _ in nested_events(events) if isinstance(value, str)}
    for each in monotone:
        nodes = restricted(graph, each)
        for node in members(nodes):
            for high, low in permutations([copy for copy in worlds.copies.get(node, ()) if copy in worlds.values], 2):
                one, other = worlds.values[high], worlds.values[low]
                if one == other or ({(node, one), (node, other)} <= named and each.less(one, other)):
                    continue
                parents = zip(members(graph.parents[node]), high.parents, low.parents, strict=True)
                changes = [(graph.names[at], str(a), str(b)) for at, a, b in parents if {(at, a), (at, b)} <= named]
                if nodes != 1 << node or all(_rises(monotone, each.variable, *change) for change in changes):
                    return False
    return True


def restricted(graph: Admg, assumption: Monotonicity) -> Nodes:
    """The nodes whose mechanisms the assumption is about: those between the settings that differ and its variable."""
    greater, lesser = (set(side.world) for side in assumption[:2])
    changed, unset = graph.mask(e.variable for e in greater - lesser), ~graph.mask(e.variable for e in greater)
    reached = graph.descendants(graph.children_of(changed) & unset, graph.nodes & unset)
    return graph.ancestors(graph.mask([assumption.variable]) & reached, reached)


def without_effects(graph: MixedGraph, monotone: Monotone) -> MixedGraph:
    """The graph without the edges by which the assumptions' settings reach their variables.

    Its models are models of the whole graph in which both sides of each assumption are equal. So a certificate that
    holds for it holds under the assumptions.
    """
    admg, cut = graph.admg, set()
    for each in monotone:
        changed = [event.variable for event in set(each.greater.world) - set(each.lesser.world)]
        cut |= {(tail, each.variable) for tail in (*changed, *admg.named(restricted(admg, each)))}
    return without_edges(graph, cut)


def _rises(monotone: Monotone, variable: str, parent: str, start: str, end: str) -> bool:
    """Whether assumptions on the variable, each read from its lesser side to its greater, can so change a parent."""
    steps = [
        (meaning(str(lesser.value)), meaning(str(greater.value)))
        for each in monotone
        for lesser in each.lesser.world
        for greater in each.greater.world
        if each.variable == variable and lesser.variable == greater.variable == parent
    ]
    return meaning(start) == meaning(end) or meaning(end) in _closure(steps).get(meaning(start), ())


def _closure(pairs: Iterable[tuple[T, T]]) -> dict[T, set[T]]:
    """What each item leads to in the transitive closure of a relation, by Warshall's algorithm."""
    found: dict[T, set[T]] = {}
    for first, last in pairs:
        found.setdefault(first, set()).add(last)
    for middle, ends in found.items():
        for own in found.values():
            if middle in own:
                own |= ends
    return found
