"""Whole expressions, with each term as short as its context allows."""

from collections.abc import Callable, Iterator

from docalc.expr.places import term_places
from docalc.graph.graph import Graph
from docalc.kernel.binding import Place, part_at, replace_at, substitute
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.states import by_cases, enumerated
from docalc.kernel.terms import Expr, Sum, Symbol, Term
from docalc.search.contexts.graphs import ContextGraphs
from docalc.search.rewrites import Rewrite, backwards
from docalc.search.terms import canonical

_LARGEST = 400  # the size of an expression past which no more cases are written out


def in_contexts(expr: Expr, graph: Graph, wanted: Callable[[Term], bool]) -> tuple[Expr, list[Rewrite]]:
    """The expression without the conditions that labels make idle, and the way there. New terms must be `wanted`."""
    rewrites: list[Rewrite] = []
    while expr.size <= _LARGEST:
        moves = (each for place, term in term_places(expr) for each in _moves(expr, place, term, graph, wanted))
        if not (steps := next(moves, None)):
            break
        for step in steps:
            expr = replace_at(expr, step.place, step.after)
        rewrites += steps
    return expr, rewrites


def _moves(
    expr: Expr, place: Place, term: Term, graph: Graph, wanted: Callable[[Term], bool]
) -> Iterator[list[Rewrite]]:
    if not term.distinct:
        return
    graphs = ContextGraphs(graph, term)
    needed = canonical(graphs.plain, effect_of(graph.admg, term)).nodes

    def shorter(case: Expr) -> list[tuple[str, Term]]:
        """Conditions that the graph alone calls idle are no reason to change a term."""
        assert isinstance(case, Term)
        route, short = graphs.reduced(case, keep=~needed)
        return route if wanted(short) else []

    def splits(case: Expr, symbols: list[Symbol]) -> bool:
        cases = (
            (substitute(case, {symbols[0]: state}) for state in graph.states[symbols[0].variable]) if symbols else ()
        )
        return any(shorter(each) or splits(each, symbols[1:]) for each in cases)

    if route := shorter(term):
        yield [Rewrite(place, after, rule) for rule, after in route]
    labelled = graph.states.keys() & graph.admg.named(graphs.variables)
    symbols = [value for name, value, _ in term.do + term.given if isinstance(value, Symbol) and name in labelled]
    tried = [[symbol] for symbol in symbols] + [symbols[:3]] * (len(symbols) > 1)
    for symbol, *_ in (each for each in tried if splits(term, each)):
        around = [(place[:depth], part_at(expr, place[:depth])) for depth in reversed(range(len(place)))]
        spot, whole = next(((p, s) for p, s in around if isinstance(s, Sum) and symbol in s.symbols), (place, term))
        if written := (by_cases if whole is term else enumerated)(graph, whole, symbol):
            yield [Rewrite(spot, written, "states")]


def prove_equal_in_contexts(
    graph: Graph, search: Callable[[Expr, Expr], list[Rewrite] | None], one: Expr, other: Expr
) -> list[Rewrite] | None:
    """The `search` that knows no labels: as it is, after rules in a context, or between the shortest forms."""
    if (found := search(one, other)) is not None:
        return found
    line, steps = one, []
    gone = [(place, term) for place, term in term_places(one) if term.distinct and term not in other.terms()]
    new = [term for term in other.terms() if term.distinct and term not in one.terms()]
    for place, term in gone if max(one.size, other.size) <= _LARGEST else ():
        for target in new:
            events = {*term.events, *target.events}
            if type(term) is type(target) and len({event.variable for event in events}) == len(events):
                graphs = ContextGraphs(graph, Term(events))
                if route := graphs.route(term, target):
                    steps += [Rewrite(place, after, rule) for rule, after in route]
                    line = replace_at(line, place, target)
                    break
    if steps and (found := search(line, other)) is not None:
        return steps + found
    (left, there), (right, back) = (in_contexts(side, graph, lambda term: True) for side in (one, other))
    found = search(left, right) if there or back else None
    return None if found is None else [*there, *found, *backwards(other, back)]
