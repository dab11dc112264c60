"""The rules for counterfactuals, each read in either direction (after Correa and Bareinboim's ctf-calculus).

They hold in every structural model of the graph in which each response function has some weight. Even there an event
can be impossible, so each rule is also true if a term with impossible evidence is read as 0: none brings such evidence
in, or takes it away.
"""

from collections.abc import Callable, Iterable, Sequence

from docalc.kernel.binding import as_number
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg
from docalc.kernel.proof import Rule, Separation, Step
from docalc.kernel.separation import separated
from docalc.kernel.terms import (
    ONE,
    ZERO,
    Event,
    Expectation,
    Expr,
    Term,
    nested_events,
)
from docalc.kernel.worlds import Worlds, in_one_world, possible, set_twice, subscripted

Events = Sequence[Event]
Possible = Callable[[Admg, Events, Events], bool]  # an assumption may leave fewer events possible


def intervention(graph: Admg, before: Expr, step: Step) -> None:
    """do(x) is a subscript that all the events share: P(Y_{x} | W_{x}) = P(Y | do(x), W)."""
    one, other = subscripted_terms(graph, before, step.after)
    require(
        one == other, "intervention only moves settings between do() and subscripts: {} is not {}.", before, step.after
    )


def exclusion(graph: Admg, before: Expr, step: Step) -> None:
    """Setting a variable that has no way to another leaves that one as it is: Y_{x, z} = Y_{x}."""
    one, other = subscripted_terms(graph, before, step.after)
    worlds = Worlds(graph, (), one.events + other.events)

    def meaning(events: Iterable[Event]) -> set[object]:
        return {(event.variable, worlds.find(event), event.value) for event in events}

    same = meaning(one.outcome) == meaning(other.outcome) and meaning(one.given) == meaning(other.given)
    require(same, "exclusion cannot turn {} into {}: they differ in a setting that has an effect.", before, step.after)


def consistency(graph: Admg, before: Expr, step: Step, possible: Possible = possible) -> None:
    """Setting a variable to the value that it has changes nothing: where X = x, Y_{x} = Y.

    So a term may be restated by equivalent events, or be settled by its own events.
    """
    if isinstance(before, Term) and isinstance(step.after, Term):
        holds = restates(graph, *subscripted_terms(graph, before, step.after))
    else:
        asked, value = (before, step.after) if isinstance(before, Term) else (step.after, before)
        term, _ = subscripted_terms(graph, asked, asked)
        holds = settled(graph, term) == value and (value == ZERO or possible(graph, term.given, step.world))
    require(holds, "consistency does not turn {} into {}.", before, step.after)


def independence(graph: Admg, before: Expr, step: Step, possible: Possible = possible) -> Separation | None:
    """Evidence that shares no noise with the rest of the term says nothing: P(Y_{x, z} | X, Z) = P(Y_{x, z})."""
    short, long = sorted(subscripted_terms(graph, before, step.after), key=lambda term: len(set(term.given)))
    kept = set(short.given)
    dropped = [event for event in long.given if event not in kept]
    only_evidence = dropped and type(long)(long.outcome, (), set(long.given).difference(dropped)) == short
    require(
        only_evidence,
        "independence only inserts or deletes evidence, so it cannot turn {} into {}.",
        before,
        step.after,
    )
    one, other = (Worlds(graph, (), side).nodes for side in (short.events, dropped))
    if shared := (one | graph.siblings_of(one)) & other:
        if separation := _in_swig(graph, short, dropped):
            return separation
        raise Rejected(
            "independence fails: the noise of {} ties {} to {}.", graph.named(shared)[0], Term(dropped), short
        )
    can_occur = possible(graph, dropped, step.world)
    require(can_occur, "independence needs evidence that can occur, and {} may be 0.", Term(dropped))
    left, right = (graph.mask(event.variable for event in side) for side in (short.events, dropped))
    if left & ~one or right & ~other:  # an event that its own subscript fixes has no place in the graph
        return None
    set_nodes = graph.mask(each.variable for event in nested_events(long.events) for each in event.world)
    return Separation(graph.named(left), graph.named(right), under=graph.named(set_nodes))


def _in_swig(graph: Admg, term: Term, dropped: Sequence[Event]) -> Separation | None:
    """The d-separation that parts the evidence from the outcome in a single-world intervention graph, if there is one.

    That is Richardson and Robins' Markov property. Events in one world, each of another variable, can always occur.
    """
    events = [*term.events, *dropped]
    world = tuple({each for event in events for each in event.world})
    y, z, w, x = (graph.mask(e.variable for e in some) for some in (term.outcome, dropped, term.given, world))
    distinct = (y | z | w).bit_count() == len(events) and x.bit_count() == len(world)
    if not distinct or any(each.value is None for each in world) or not in_one_world(graph, events, world):
        return None
    holds = separated(graph, y, z, w, under=x)
    return Separation(*map(graph.named, (y, z, w, 0, x))) if holds else None


COUNTERFACTUAL_RULES: dict[str, Rule] = {
    "consistency": consistency,
    "exclusion": exclusion,
    "independence": independence,
    "intervention": intervention,
}


def restates(graph: Admg, one: Term, other: Term, known: Callable[[Events], Events] = tuple) -> bool:
    """Whether two terms without do() have equivalent evidence, and equivalent outcomes given that.

    `known` may add to some events what an assumption makes of them.
    """
    for source, target in (one, other), (other, one):
        evidence = Worlds(graph, known(source.given), source.outcome + target.events)
        if not all(map(evidence.holds, target.given)):
            return False
        if isinstance(source, Expectation):
            if len({(event.variable, evidence.setting(event)) for event in source.outcome + target.outcome}) > 1:
                return False
        elif not all(map(Worlds(graph, known(source.events), target.outcome).holds, target.outcome)):
            return False
    return True


def settled(graph: Admg, term: Term) -> Expr | None:
    """The value of a term without do() whose events contradict each other, or whose evidence fixes its outcome."""
    evidence = Worlds(graph, term.given, term.outcome)
    if isinstance(term, Expectation):
        return as_number(evidence.setting(term.outcome[0]))
    if not evidence.contradictory and Worlds(graph, term.events).contradictory:
        return ZERO
    return ONE if all(map(evidence.holds, term.outcome)) else None


def subscripted_terms(graph: Admg, before: Expr, after: Expr) -> tuple[Term, Term]:
    """The two sides of a step, with do() in their subscripts."""
    if not (isinstance(before, Term) and isinstance(after, Term) and type(before) is type(after)):
        raise Rejected("this rule turns one term into one term of the same kind.")
    graph.mask(before.variables() | after.variables())
    twice = set_twice(before) or set_twice(after)
    require(not twice, "{} is set twice in one world.", twice)
    return subscripted(before), subscripted(after)
