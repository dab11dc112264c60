"""Cases that turn out alike, written as one again."""

from collections.abc import Iterator

from docalc.expr.places import left_open, places
from docalc.graph.graph import Graph
from docalc.kernel.axioms import renaming
from docalc.kernel.binding import replace_at
from docalc.kernel.states import by_cases, enumerated
from docalc.kernel.terms import Addition, AtState, Expr, Sum, Symbol, factors, product
from docalc.search.draft import Derivation
from docalc.search.rewrites import Continued, Rewrite
from docalc.syntax.printer import READABLE


def tidied(derivation: Derivation, graph: Graph) -> Derivation:
    formula, rewrites = derivation.formula, []
    while formula.size <= READABLE:
        additions = [(place, part) for place, part in places(formula) if isinstance(part, Addition)]
        merges = (Rewrite(place, one, "states") for place, part in additions[::-1] for one in _merged(part, graph))
        if not (rewrite := next(merges, None)):
            break
        formula = replace_at(formula, rewrite.place, rewrite.after)
        rewrites.append(rewrite)
    return Continued(derivation, formula, rewrites)


def _merged(cases: Addition, graph: Graph) -> Iterator[Expr]:
    """The last case at any state, where that gives all the others."""
    first, *rest = factors(final := cases.children[1])
    if isinstance(first, AtState):
        general = left_open(product(rest), first.symbol, first.state)
        if (written := by_cases(graph, general, first.symbol)) and renaming(written, cases):
            yield general
        return
    for name, state, _ in dict.fromkeys(event for term in final.terms() for event in term.outcome):
        if state in graph.states.get(name, ())[-1:] and Symbol(name) not in cases.free:
            general = Sum([Symbol(name)], left_open(final, Symbol(name), state))
            if (written := enumerated(graph, general, Symbol(name))) and renaming(written, cases):
                yield general
