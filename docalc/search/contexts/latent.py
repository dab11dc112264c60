"""Two terms that are equal at each state of a latent variable, though for another reason at each."""

from docalc.expr.places import term_places
from docalc.kernel.states import enumerated
from docalc.kernel.terms import Sum, Symbol, Term, plain, product
from docalc.search.contexts.graphs import ContextGraphs
from docalc.search.rewrites import Rewrite

_DEEPEST = 2  # latent variables whose cases lie within each other


def by_latent_cases(graphs: ContextGraphs, start: Term, end: Term, depth: int = _DEEPEST) -> list[Rewrite] | None:
    """The steps from one term to the other, or None. The terms' values must agree."""
    if (route := graphs.route(start, end)) is not None:
        return [Rewrite((), term, rule) for rule, term in route]
    named = start.variables() | end.variables()
    for name in graphs.latent if depth else ():
        if name not in named:
            cases = (_joint(start, name), _joint(end, name)), (_joint(start, name), _beside(end, start, name))
            for one, other in (*cases, (_beside(start, end, name), _joint(end, name))):
                if (steps := _case_by_case(graphs, one, other, depth - 1)) is not None:
                    return [Rewrite((), one, "total probability"), *steps, Rewrite((), end, "total probability")]
    return None


def _joint(term: Term, name: str) -> Sum:
    """Σ_K P(y | c, K) P(K | c)."""
    return _beside(type(term)(term.outcome, term.do, [*term.given, plain(name)]), term, name)


def _beside(term: Term, weighing: Term, name: str) -> Sum:
    return Sum([Symbol(name)], product([term, Term([plain(name)], weighing.do, weighing.given)]))


def _case_by_case(graphs: ContextGraphs, one: Sum, other: Sum, depth: int) -> list[Rewrite] | None:
    left, right = (enumerated(graphs.graph, side, side.symbols[0]) for side in (one, other))
    assert left and right
    steps = [Rewrite((), left, "states")]
    for (place, start), (_, end) in zip(term_places(left), term_places(right), strict=True):
        # The latent variable comes or goes in a step of its own, as it is no part of that step's context.
        had, has = ([e for e in term.given if e.variable == one.symbols[0].variable] for term in (start, end))
        like = end if had else start
        middle = type(like)(like.outcome, like.do, dict.fromkeys([*like.given, *had, *has]))
        for first, second in (start, middle), (middle, end):
            if (found := by_latent_cases(graphs, first, second, depth)) is None:
                return None
            steps += [Rewrite(place + inner, after, rule) for inner, after, rule in found]
    return [*steps, Rewrite((), other, "states")]
