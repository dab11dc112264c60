"""Restating a counterfactual term: without idle subscripts, implied events and evidence that has no bearing."""

from collections.abc import Iterable, Iterator

from docalc.kernel.bits import Nodes, members
from docalc.kernel.conflict import Ancestry, implied, linked, sides
from docalc.kernel.counterfactual import restates
from docalc.kernel.graph import Admg
from docalc.kernel.terms import Event, Term
from docalc.kernel.worlds import Copy, Worlds, reach_back, subscripted
from docalc.search.worlds import minimal

# Each rule, with the term that it leads to.
Restatement = tuple[str, Term]


def reduced(graph: Admg, term: Term) -> list[Restatement]:
    """Steps to an ordinary term or, where the events need several worlds, to one from which nothing can be dropped."""
    steps: list[Restatement] = []
    while term.counterfactual:
        more = list(tidied(graph, term)) or _in_one_world(graph, term) or list(_detached(graph, term))
        if not more:
            break
        steps += more
        term = more[-1][1]
    return steps


def tidied(graph: Admg, term: Term) -> Iterator[Restatement]:
    """Steps to a term with no do(), only subscripts that matter, and no event that the others imply."""
    if term.do:
        yield "intervention", (term := subscripted(term))
    outcome, given = ([minimal(graph, event) for event in events] for events in (term.outcome, term.given))
    if (shorter := type(term)(outcome, (), given)).size < term.size:
        yield "exclusion", (term := shorter)
    while (index := next(implied(graph, shorter), None)) is not None:
        if index < len(outcome):
            del outcome[index]
        else:
            del given[index - len(outcome)]
        shorter = type(term)(outcome, (), given)
    if shorter.size < term.size:
        yield "consistency", shorter


def _detached(graph: Admg, term: Term) -> Iterator[Restatement]:
    """Steps that drop the evidence outside the outcomes' ancestral components, once subscripts carry its values."""
    if not term.given:
        return
    outcome, evidence = sides(graph, term)
    near = linked(term, outcome, evidence)
    kept = [bool(graph.mask([event.variable]) & near) for event in term.given]
    if all(kept):
        return
    outcomes = [_cut(outcome, event, ~near) for event in term.outcome]
    given = [_cut(evidence, event, ~near if keep else near) for event, keep in zip(term.given, kept, strict=True)]
    if (*outcomes, *given) != term.events:
        yield "consistency", type(term)(outcomes, (), given)
    yield "independence", type(term)(outcomes, (), [event for event, keep in zip(given, kept, strict=True) if keep])


def _in_one_world(graph: Admg, term: Term) -> list[Restatement]:
    """Steps to an ordinary term; none unless all the events can share one subscript."""
    worlds = Worlds(graph, term.events)
    claims = {claim for copies in worlds.copies.values() for copy in copies for claim in worlds.claims(copy)}
    settings = dict(claims)
    if len(settings) < len(claims):
        return []
    do = tuple(
        Event(graph.names[node], value)
        for node, value in sorted(settings.items())
        if node not in worlds.copies and not isinstance(value, Copy)
    )

    def within(events: Iterable[Event], world: tuple[Event, ...]) -> list[Event]:
        return [event._replace(world=world) for event in events]

    shared = type(term)(within(term.outcome, do), (), within(term.given, do))
    steps: list[Restatement] = []
    if shared != term:
        if not restates(graph, term, shared):
            return []
        steps.append(("consistency", shared))
    return [*steps, ("intervention", type(term)(within(term.outcome, ()), do, within(term.given, ())))] if do else steps


def _cut(ancestry: Ancestry, event: Event, across: Nodes) -> Event:
    """The event, with the values of the held variables in `across` that it depends on written as settings."""
    worlds, graph = ancestry.worlds, ancestry.worlds.graph
    stops = ancestry.stops(event.world) & across
    _, met = reach_back(graph, event, stops)
    world = []
    for each in event.world:
        if graph.mask([each.variable]) & met:
            inner = _cut(ancestry, each, across) if each.value is None else each
            fixed = [own for own in inner.world if own.variable == each.variable and own.value is not None]
            world.append(fixed[0] if fixed else inner if inner.world else each)
    for node in members(met & stops):
        value = worlds.setting(Event(graph.names[node], None, event.world))
        assert not isinstance(value, Copy)
        world.append(Event(graph.names[node], value))
    return event._replace(world=tuple(world))
