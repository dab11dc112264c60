"""The monotonicity and the declared states under which a counterfactual would have a formula."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

from docalc.errors import DocalcError
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions, Monotonicity
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Event, nested_events
from docalc.kernel.worlds import subscripted
from docalc.search.assumptions import ordered, read_assumptions, stated, used
from docalc.search.solve import solve

_MOST_TRIED = 8


class Remedy(NamedTuple):
    """What to add to a problem."""

    assume: tuple[str, ...]  # as `assume=` takes them
    states: Mapping[str, tuple[str, ...]]  # for the graph to declare


def remedies(problem: Problem[Graph]) -> Iterator[Remedy]:
    """Each addition that has been tried and is enough: two states for some variables, and at most one inequality.

    An inequality under which the answer is a bare number is left out, since it only assumes what was asked.
    """
    graph, terms = problem.graph, [subscripted(term) for term in problem.query.terms()]
    if graph.undirected or graph.cycle or not any(term.counterfactual for term in problem.query.terms()):
        return
    named: dict[str, dict[str, None]] = {}
    for name, value, _ in nested_events(event for term in terms for event in term.events):
        if isinstance(value, str):
            named.setdefault(name, {})[value] = None
    both = {name: ["0", "1"] if labels.keys() <= {"0", "1"} else sorted(labels) for name, labels in named.items()}
    binary = {name: labels for name, labels in both.items() if len(labels) == 2 and name not in graph.states}
    graph = graph.replace(states={**graph.states, **binary})
    for added in (None, *islice(dict.fromkeys(_inequalities(problem, graph)), _MOST_TRIED)):
        with suppress(DocalcError):  # the graph or the query may rule it out
            monotone = (*problem.assumptions.monotone, *([added] if added else []))
            assumptions = read_assumptions(stated(Assumptions(monotone=monotone)), graph)
            answer = solve(replace(problem, graph=graph, assumptions=assumptions))
            if answer.formula and answer.formula.terms():
                needed, states = used(answer.problem, answer.verdict[1][0].lines)
                new = tuple(each for each in needed if added and each[:2] == added[:2])
                yield Remedy(tuple(stated(Assumptions(monotone=new))), {k: v for k, v in states.items() if k in binary})
                if not new:
                    return


def _inequalities(problem: Problem[Graph], graph: Graph) -> Iterator[Monotonicity]:
    """Both directions, for each two worlds in which a term has one variable. Conditions say what the actual one is."""
    for term in map(subscripted, problem.query.terms()):
        facts = {event.variable: event for event in term.events if not event.world}
        for one, other in combinations(sorted(term.events, key=lambda event: not event.world), 2):
            world = other.world or tuple(facts.get(each.variable, each) for each in one.world)
            if one.variable == other.variable and world != one.world:
                sides = Event(one.variable, None, one.world), Event(one.variable, None, world)
                states = graph.states.get(one.variable, ())
                for greater, lesser in sides, sides[::-1]:
                    try:
                        yield ordered(Monotonicity(greater, lesser), states)
                    except DocalcError:  # with both directions tried, either order of two labels serves
                        yield from [Monotonicity(greater, lesser, tuple(states))] * (len(states) == 2)
