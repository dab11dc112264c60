"""Which terms the three rules make equal, and by which steps."""

from collections.abc import Callable
from functools import partial

from docalc.kernel.do_calculus import Effect, effect_of, side_condition
from docalc.kernel.graph import Admg
from docalc.kernel.separation import reach, separated
from docalc.kernel.terms import Term

Route = list[tuple[str, Effect]]  # each rule, with the term that it leads to


def canonical(graph: Admg, term: Effect) -> Effect:
    """The equal term that names the fewest variables, with as many of them as possible in do().

    One walk from the outcome decides it. What the walk meets by a tail alone acts as a cause (rule 2). An action that
    it never meets by a tail is idle (rule 3), and so is an observation that it never meets (rule 1). Two terms are
    equal by the rules exactly when they have the same canonical term.
    """
    y, x, w = term
    by_head, by_tail = reach(graph, y, x | w, over=x, within=graph.ancestors(y | w) if len(graph.names) > 16 else -1)
    return Effect(y, by_tail & (x | w & ~by_head), w & by_head)


def licensed(graph: Admg, rule: str, one: Effect, other: Effect) -> bool:
    needed = side_condition(graph, rule, one, other)
    return needed is not None and separated(graph, *needed)


def route(graph: Admg, start: Effect, end: Effect) -> Route | None:
    """Few rule steps from one term to the other, or None if the rules do not make them equal."""
    allowed = partial(licensed, graph)
    if (direct := direct_route(allowed, start, end)) is not None:
        return direct
    middle = canonical(graph, start)
    if middle != canonical(graph, end):
        return None
    there, back = direct_route(allowed, start, middle), direct_route(allowed, middle, end)
    assert there is not None and back is not None
    return there + back


def direct_route(allowed: Callable[[str, Effect, Effect], bool], start: Effect, end: Effect) -> Route | None:
    """Move each group of variables that changes its role in one step, trying the groups in every order."""
    old, new = start.x | start.w, end.x | end.w
    moves = [  # the rule, and the variables that it toggles in do() and among the observations
        ("rule 2", start.w & end.x, start.w & end.x),
        ("rule 2", start.x & end.w, start.x & end.w),
        ("rule 3", start.x & ~new, 0),
        ("rule 1", 0, start.w & ~new),
        ("rule 3", end.x & ~old, 0),
        ("rule 1", 0, end.w & ~old),
    ]
    moves = [move for move in moves if move[1] or move[2]]
    met = {start}

    def onward(here: Effect) -> Route | None:
        if here == end:
            return []
        for rule, acted, seen in moves:
            there = Effect(here.y, here.x ^ acted, here.w ^ seen)
            ahead = acted & (here.x ^ end.x) or seen & (here.w ^ end.w)
            if ahead and there not in met and allowed(rule, here, there):
                met.add(there)
                if (rest := onward(there)) is not None:
                    return [(rule, there), *rest]
        return None

    return onward(start)


def term_route(graph: Admg, start: Term, end: Term) -> list[tuple[str, Term]] | None:
    """`route` for terms with their values, which must agree wherever both name a variable."""
    events = {*start.events, *end.events}
    if type(start) is not type(end) or len({event.variable for event in events}) < len(events):
        return None
    steps = route(graph, effect_of(graph, start), effect_of(graph, end))
    if not steps:
        return None if steps is None else []
    return [*((rule, reshaped(graph, start, form, end)) for rule, form in steps[:-1]), (steps[-1][0], end)]


def reshaped(graph: Admg, term: Term, form: Effect, *others: Term) -> Term:
    """A term of the shape, with the values that its variables have in the given terms."""
    events = {event.variable: event for each in (term, *others) for event in each.events}
    return type(term)(*([events[name] for name in graph.named(nodes)] for nodes in form))
