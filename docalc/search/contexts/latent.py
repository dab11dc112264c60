"""Two terms that are equal at each state of a latent variable, though for another reason at each."""

from itertools import product as choices
from typing import cast

from docalc.expr.places import term_places
from docalc.kernel.binding import substitute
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
    """The sums are written out only once each pair of terms is known to be equal, since most attempts fail."""
    (symbol,), ways = one.symbols, []
    for state, (start, end) in choices(
        graphs.graph.states[symbol.variable], zip(one.terms(), other.terms(), strict=True)
    ):
        start, end = (cast(Term, substitute(term, {symbol: state})) for term in (start, end))
        # The latent variable comes or goes in a step of its own, as it is no part of that step's context.
        had, has = ([e for e in term.given if e.variable == symbol.variable] for term in (start, end))
        like = end if had else start
        middle = type(like)(like.outcome, like.do, dict.fromkeys([*like.given, *had, *has]))
        there = by_latent_cases(graphs, start, middle, depth)
        if there is None or (on := by_latent_cases(graphs, middle, end, depth)) is None:
            return None
        ways.append(there + on)
    left = enumerated(graphs.graph, one, symbol)
    assert left
    steps = [Rewrite((), left, "states")]
    for (place, _), way in zip(term_places(left), ways, strict=True):
        steps += [Rewrite(place + inner, after, rule) for inner, after, rule in way]
    return [*steps, Rewrite((), other, "states")]
