"""The rule for a variable whose states the graph declares: it takes one of them, and no other."""

from functools import reduce

from docalc.kernel.axioms import renaming
from docalc.kernel.binding import substitute
from docalc.kernel.errors import require
from docalc.kernel.graph import MixedGraph
from docalc.kernel.labels import meaning
from docalc.kernel.proof import Step
from docalc.kernel.terms import ONE, Addition, AtState, Difference, Event, Expr, Sum, Symbol, Term, product, summed


def check_states(graph: MixedGraph, before: Expr, step: Step) -> None:
    """Accept a sum for its addends, or the probability of a state for what the others leave, in either direction."""
    graph.admg.mask(step.after.variables())
    holds = any(
        written and renaming(written, other)
        for one, other in ((before, step.after), (step.after, before))
        for written in (
            *(enumerated(graph, one, symbol) for symbol in (one.symbols if isinstance(one, Sum) else ())),
            *(by_cases(graph, one, symbol) for symbol in (other.free if isinstance(other, Addition) else ())),
            *(complement(graph, one, event) for event in (one.outcome if type(one) is Term else ())),
        )
    )
    require(holds, "the declared states do not turn {} into {}.", before, step.after)


def enumerated(graph: MixedGraph, whole: Expr, symbol: Symbol) -> Expr | None:
    """Σ_Y a(Y) = a(0) + a(1)."""
    if not isinstance(whole, Sum) or not (states := declared(graph, symbol.variable)):
        return None
    body = summed([other for other in whole.symbols if other != symbol], whole.body)
    return reduce(Addition, [substitute(body, {symbol: state}) for state in states])


def by_cases(graph: MixedGraph, whole: Expr, symbol: Symbol) -> Expr | None:
    """a(Y) = 1[Y=0] a(0) + 1[Y=1] a(1)."""
    states = declared(graph, symbol.variable)
    cases = [product([AtState(symbol, state), substitute(whole, {symbol: state})]) for state in states]
    return reduce(Addition, cases) if cases else None


def complement(graph: MixedGraph, term: Expr, event: Event) -> Expr | None:
    """P(A, Y=1 | C) = P(A | C) - P(A, Y=0 | C). With no A, the conditions must be possible."""
    if type(term) is not Term or event.value not in (states := declared(graph, event.variable)):
        return None
    rest = [other for other in term.outcome if other != event]
    if not (rest or term.distinct or not term.given):
        return None
    others = [Term([event._replace(value=s), *rest], term.do, term.given) for s in states if s != event.value]
    whole: Expr = Term(rest, term.do, term.given) if rest else ONE
    return reduce(Difference, others, whole)


def declared(graph: MixedGraph, variable: str) -> tuple[str, ...]:
    states = graph.states.get(variable, ())
    require(len(set(map(meaning, states))) == len(states) != 1, "{} needs two states or more, each once.", variable)
    return states
