"""The step from one line to the next, where one rule or two on single terms are all that it takes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, islice, product

from docalc.expr.digest import alike
from docalc.expr.places import bound_at, term_places
from docalc.kernel.binding import Place, replace_at
from docalc.kernel.counterfactual import COUNTERFACTUAL_RULES
from docalc.kernel.do_calculus import RULES, check_rule
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg
from docalc.kernel.proof import Step
from docalc.kernel.terms import Event, Expr, Symbol, Term
from docalc.search.rewrites import Rewrite, backwards
from docalc.search.worlds import world_for

_MOST_TRIES = 2_000  # of terms to put in a place, and again of pairs of those
_ABSENT, _DO, _GIVEN = range(3)


def by_few_rules(graph: Admg, line: Expr, goal: Expr) -> list[Rewrite] | None:
    """The one or two rule steps between the lines, or None if those do not suffice."""
    old, new = (Counter(_outcome(term) for _, term in term_places(side)) for side in (line, goal))
    if old != new:
        return None
    if (there := _forwards(graph, line, goal)) is not None:
        return there
    # A sum of the line would capture a symbol that the step inserts. Read backwards, the step deletes it.
    back = _forwards(graph, goal, line)
    return None if back is None else backwards(goal, back)


def _forwards(graph: Admg, line: Expr, goal: Expr) -> list[Rewrite] | None:
    if alike(line, goal):
        return []
    routes = [
        [Rewrite(place, after, rule) for rule, after in _route(graph, term, target)]
        for place, term, target in islice(_replacements(line, goal), _MOST_TRIES)
    ]
    single, double = ([route for route in routes if len(route) == length] for length in (1, 2))
    pairs = (one + other for one, other in combinations(single, 2) if one[0].place != other[0].place)
    for steps in (*single, *double, *islice(pairs, _MOST_TRIES)):
        end = line
        for place, after, _ in steps:
            end = replace_at(end, place, after)
        if end.size == goal.size and alike(end, goal):
            return steps
    return None


def _outcome(term: Term) -> tuple[type, frozenset[str]]:
    """What no rule changes."""
    return type(term), frozenset(event.variable for event in term.outcome)


def _replacements(line: Expr, goal: Expr) -> Iterator[tuple[Place, Term, Term]]:
    """Each term of the line, with each term of the goal that it might have become. Terms that are gone come first."""
    targets = defaultdict(list)
    for target in (kept := dict.fromkeys(goal.terms())):
        targets[_outcome(target)].append(target)
    for place, term in sorted(term_places(line), key=lambda found: found[1] in kept):
        bound = bound_at(line, place)
        for target in targets[_outcome(term)]:
            # The two lines may name their bound symbols differently.
            for events in product(*(_namings(event, bound) for event in target.events)):
                rest = iter(events)
                named = type(target)(
                    *([*islice(rest, len(part))] for part in (target.outcome, target.do, target.given))
                )
                if named != term:
                    yield place, term, named


def _namings(event: Event, bound: list[Symbol]) -> list[Event]:
    own = [symbol for symbol in bound if symbol.variable == event.variable and isinstance(event.value, Symbol)]
    return [event._replace(value=value) for value in dict.fromkeys([*own, event.value])]


def _route(graph: Admg, start: Term, end: Term) -> list[tuple[str, Term]]:
    """One step or two, each a rule with the term that it leads to. Empty if there are none."""
    if rule := _rule(graph, start, end):
        return [(rule, end)]
    for middle in _middles(start, end) if start.distinct and end.distinct else ():
        if (first := _rule(graph, start, middle)) and (second := _rule(graph, middle, end)):
            return [(first, middle), (second, end)]
    return []


def _rule(graph: Admg, before: Term, after: Term) -> str | None:
    ordinary = before.distinct and after.distinct
    for name, check in (dict.fromkeys(RULES, check_rule) if ordinary else COUNTERFACTUAL_RULES).items():
        with suppress(Rejected):
            check(graph, before, Step(name, (), after, world=() if ordinary else world_for(graph, name, before, after)))
            return name
    return None


def _middles(start: Term, end: Term) -> Iterator[Term]:
    """The terms that may lie between two steps. Variables that change their role in the same way move together."""
    old, new = (
        {event.variable: (role, event) for role, part in ((_DO, term.do), (_GIVEN, term.given)) for event in part}
        for term in (start, end)
    )
    kept, groups = [], defaultdict(list)
    for name, (role, event) in (new | old).items():
        if old.get(name) == new.get(name):
            kept.append((role, event))
        else:
            groups[tuple(side[name][0] if name in side else _ABSENT for side in (old, new))].append(event)
    # A variable is moved by the first step, by the second or by both, so two steps make at most three groups.
    for roles in product((_ABSENT, _DO, _GIVEN), repeat=len(groups)) if len(groups) <= 3 else ():
        placed = kept + [(role, event) for role, group in zip(roles, groups.values(), strict=True) for event in group]
        yield type(start)(start.outcome, *([event for role, event in placed if role == part] for part in (_DO, _GIVEN)))
