"""Context-specific independence (Tikka, Hyttinen and Karvanen, 2019): edges that have no effect at some states.

Put a context's states into the mechanisms as constants. That gives a model of the graph without the absent edges, which
agrees with the first wherever the context holds. So the do-calculus of that graph applies to terms that condition on
the context, or set it.
"""

from collections.abc import Iterable, Mapping

from docalc.kernel.do_calculus import check_rule
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg, Context, Edge, Label, MixedGraph
from docalc.kernel.proof import Separation, Step
from docalc.kernel.terms import Expr, Term


class InContext(Separation):
    """A separation in the graph of a context, which also lacks the `absent` edges."""

    context: Context
    absent: tuple[Edge, ...]


def absent_edges(graph: MixedGraph, context: Mapping[str, str]) -> tuple[Edge, ...]:
    """The edges that have no effect in the context, whatever the states of other variables are."""
    absent: dict[Edge, None] = {}
    while True:
        count = len(absent)
        for (tail, head), label in graph.absent.items():
            # A parent that has no effect may as well have the state that a condition asks for.
            rest = tuple(tuple(c for c in each if c[0] in context or (c[0], head) not in absent) for each in label)
            if (tail, head) not in absent and _implied(graph, rest, context):
                absent[tail, head] = None
        if len(absent) == count:
            return tuple(sorted(absent))


def _implied(graph: MixedGraph, label: Label, known: Mapping[str, str]) -> bool:
    possible = [each for each in label if all(known.get(name, state) == state for name, state in each)]
    unknown = [[name for name, _ in each if name not in known] for each in possible]
    if not all(unknown):
        return True
    name = next((names[0] for names in unknown if all(name in graph.states for name in names)), None)
    return name is not None and all(_implied(graph, label, {**known, name: state}) for state in graph.states[name])


def without(graph: Admg, edges: Iterable[Edge]) -> Admg:
    """The graph without some directed edges, in the same numbering."""
    parents, children = list(graph.parents), list(graph.children)
    for tail, head in edges:
        parents[graph.number[head]] &= ~graph.mask([tail])
        children[graph.number[tail]] &= ~graph.mask([head])
    return Admg(graph.names, parents, children, graph.siblings, graph.nodes)


def context_of(*terms: Term) -> dict[str, str]:
    """The states that all the terms condition on, or set."""
    shared = set.intersection(*({*term.do, *term.given} for term in terms))
    return {name: state for name, state, _ in shared if isinstance(state, str)}


def check_rule_in_context(graph: MixedGraph, before: Expr, step: Step) -> Separation:
    """Rule 1, 2 or 3, in the whole graph if it holds there, and else in the graph of the two terms' context."""
    try:
        return check_rule(graph.admg, before, step)
    except Rejected:
        context = context_of(before, step.after) if isinstance(before, Term) and isinstance(step.after, Term) else {}
        if not (absent := absent_edges(graph, context)):
            raise
    named = {name for edge in absent for each in graph.absent[edge] for name, _ in each}

    def in_context(separation: Separation) -> InContext:
        found = InContext(*separation)
        found.context, found.absent = tuple(sorted(pair for pair in context.items() if pair[0] in named)), absent
        return found

    try:
        return in_context(check_rule(without(graph.admg, absent), before, step))
    except Rejected as fault:
        parts = [in_context(part) if isinstance(part, Separation) else part for part in fault.parts]
        raise Rejected(fault.reason, *parts) from None
