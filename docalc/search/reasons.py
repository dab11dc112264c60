"""What each certificate means, in words."""

from itertools import pairwise

from docalc.errors import listing
from docalc.graph.graph import Graph
from docalc.graph.paths import Path, open_path, shortest_path
from docalc.kernel.bits import Nodes, first
from docalc.kernel.conflict import Conflict, Factor, conflicting_copies, factor_effect
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg, MixedGraph
from docalc.kernel.hedge import Hedge
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution, compared
from docalc.kernel.missing import ColludingPath, CrissCross
from docalc.kernel.problem import Problem
from docalc.kernel.refusals import Certificate
from docalc.kernel.selection import SelectionHedge, SelectionPath
from docalc.kernel.terms import Event, Expr, Symbol, Term
from docalc.kernel.thicket import Thicket, differing
from docalc.kernel.worlds import Copy
from docalc.search.worlds import minimal
from docalc.syntax.grammars import quote
from docalc.syntax.printer import Printer, printed

_LONGEST_TITLE = 12  # variables; a longer source is called by its number


def in_words(problem: Problem[MixedGraph], term: Term, certificate: Certificate, graph: Admg | None = None) -> str:
    if isinstance(certificate, Continuum | SecondSolution):
        return _ambiguity_in_words(problem.query, certificate)
    graph = graph or problem.measured_graph(term)
    if isinstance(certificate, Factor):
        factor = factor_effect(graph, term, graph.mask(certificate.district))
        return f"It needs the factor {printed(factor)}. {in_words(problem, factor, certificate.certificate, graph)}"
    if isinstance(certificate, Hedge):
        return _hedge(graph, term, certificate)
    if isinstance(certificate, Conflict):
        return _conflict(graph, term, certificate)
    if isinstance(certificate, SelectionPath):
        y, _, w = effect_of(graph, term)
        path = open_path(graph, y, graph.mask([certificate.selection]), w)
        words = f"All the data are selected by {quote(certificate.selection)}, and the path {path} is open."
    elif isinstance(certificate, ColludingPath):
        words = _colluding_path(graph, certificate)
    elif isinstance(certificate, CrissCross):
        one, other, flag, further = (
            quote(name) for name in (*certificate, *map(problem.missing.__getitem__, certificate))
        )
        words = (
            f"{one} and {other} each cause the other's missingness, and {flag} causes {further} too. This criss-cross"
            f" leaves open how {other} is distributed in the rows that lack both."
        )
    elif isinstance(certificate, Thicket):
        words = f"{_need(graph, certificate.district)} {_thicket(graph, term, problem.sources, certificate)}"
    else:
        words = f"{_need(graph, certificate.district)} {_selection_hedge(graph, certificate)}"
    return f"{words} So two models of this graph can agree on all the sources and differ on {printed(term)}."


def stateless_hint(problem: Problem[MixedGraph], term: Term) -> str:
    """A hint for a query that leaves open which population, or which arm, it is about."""
    events = [event for source in problem.sources for event in source.events]
    settled = {name for name, value, _ in events if not isinstance(value, str)}
    settled |= {name for name, value, _ in term.events if isinstance(value, str)}
    for name, state, _ in events:
        graph = problem.graph.admg
        if name not in settled and graph.mask([name]) & graph.ancestors(graph.mask(term.variables())):
            return (
                f" The sources give {quote(name)} only at fixed states. If you mean one of them, put it in the query,"
                f" as in {quote(name)}={quote(str(state))}."
            )
    return ""


def _hedge(graph: Admg, term: Term, hedge: Hedge) -> str:
    y, x, w = effect_of(graph, term)
    larger, smaller = map(graph.mask, hedge)
    treatment = first(larger & x or larger & w & ~smaller)
    cause = shortest_path(graph, treatment, smaller, larger, "->")
    end = graph.mask(cause.nodes[-1:])
    confounding = shortest_path(graph, treatment, end, larger, "<->")
    sets = [
        "{" + listing(map(quote, graph.named(nodes)), most=30).replace(" and ", ", ") + "}"
        for nodes in (larger, smaller)
    ]
    one, other = quote(cause.nodes[0]), quote(cause.nodes[-1])
    words = f"{one} causes {other} ({cause}), and hidden common causes also join the two ({confounding})."
    if not end & y:
        onward = shortest_path(graph, end, y | w, graph.nodes & ~x, "->")
        role = "an outcome" if graph.mask(onward.nodes[-1:]) & y else "a condition"
        words += f" {other} leads on to {role} ({onward})." if onward.edges else f" {other} is {role} of the query."
    return (
        f"{words} No observed variable tells the causation from the confounding, so two models of this graph can"
        f" agree on all observations and differ on {printed(term)}. The sets {sets[0]} and {sets[1]} form a hedge."
    )


def _need(graph: Admg, district: frozenset[str]) -> str:
    nodes = graph.mask(district)
    causes = graph.parents_of(nodes) & ~nodes
    response = f"how {_names(graph, nodes)} respond{'s' * (len(district) == 1)} to {_names(graph, causes)}"
    needed = response if causes else f"the distribution of {_names(graph, nodes)}"
    return f"The answer depends on {needed}, which no source gives."


def _thicket(graph: Admg, term: Term, sources: tuple[Term, ...], thicket: Thicket) -> str:
    district, words = graph.mask(thicket.district), []
    for number, (source, hedge) in enumerate(zip(sources, thicket.hedges, strict=True), 1):
        if hedge:
            fault = f"it is confounded with {_names(graph, graph.mask(hedge) & ~district)}, in a hedge"
        elif acted := effect_of(graph, source).x & district:
            fault = f"the experiment sets {_names(graph, acted)}"
        else:
            changed = differing(graph, term, source) & graph.parents_of(district)
            asked = [event for event in term.events if event.variable in graph.named(changed)]
            fault = f"it may differ, since the query has {listing(f'{quote(n)}={quote(str(v))}' for n, v, _ in asked)}"
        words.append(f"In {printed(source) if source.size <= _LONGEST_TITLE else f'source {number}'}, {fault}.")
    return " ".join(words)


def _selection_hedge(graph: Admg, found: SelectionHedge) -> str:
    district, biased = graph.mask(found.district), graph.ancestors(graph.mask([found.selection]))
    words = f"All the data are selected by {quote(found.selection)}, which"
    if district & biased:
        return f"{words} depends on {_names(graph, district & biased)}."
    between = graph.mask(found.around) & ~district & ~graph.mask([found.selection])
    through = f", through {_names(graph, between)}" if between else ""
    return f"{words} hidden common causes tie to {_names(graph, district)}{through}."


def _colluding_path(graph: Admg, found: ColludingPath) -> str:
    def edge(one: str, other: str) -> str:
        a, b = graph.mask([one]), graph.mask([other])
        forward, backward = (
            graph.children_of(a) & b and one not in colliders,
            graph.children_of(b) & a and other not in colliders,
        )
        return "->" if forward else "<-" if backward else "<->"

    name, *colliders, _ = found.nodes
    path = Path(found.nodes, tuple(edge(*pair) for pair in pairwise(found.nodes)))
    if not colliders:
        return f"{quote(name)} censors itself ({path}), so the rows that lack it may differ in any way."
    return (
        f"The colluding path {path} joins {quote(name)} to its own indicator. No row shows how {quote(name)} goes"
        f" with {listing(map(quote, colliders))} where it is missing."
    )


def _names(graph: Admg, nodes: Nodes) -> str:
    return listing(map(quote, graph.named(nodes)))


def _conflict(graph: Admg, term: Term, conflict: Conflict) -> str:
    node, name = graph.number[conflict.variable], quote(conflict.variable)
    worlds, one, other = conflicting_copies(graph, term, conflict)

    def spelled(copy: Copy) -> str:
        event = Event(graph.names[copy.node], None, copy.world)
        return printed(Term([minimal(graph, event)]))[2:-1]

    def needs(copy: Copy) -> str:
        setting = dict(worlds.claims(copy))[node]
        if isinstance(setting, Copy):
            value = spelled(setting)
            where = f"{name} is {'left alone' if value == name else value}"
        else:
            where = f"{name} is {Printer().symbol(setting) if isinstance(setting, Symbol) else quote(setting)}"
        return f"{spelled(copy)} in a world where {where}"

    if one.node == other.node:
        joined = f"Both come from the same noise of {quote(graph.names[one.node])}"
    else:
        path = shortest_path(graph, 1 << one.node, 1 << other.node, worlds.nodes, "<->")
        joined = f"Hidden common causes join the two ({path})"
    reason = (
        f"It needs {needs(one)}, together with {needs(other)}. {joined}, and no unit is ever seen in both worlds,"
        " so neither observations nor experiments give their joint distribution."
    )
    if node in (one.node, other.node):
        reason += f" (If {name} has only two states, P({name}) and an ordinary effect may still give the answer.)"
    return reason


def _ambiguity_in_words(query: Expr, certificate: Continuum | SecondSolution) -> str:
    what = "values" if compared(query) is query else "values of its mean"
    if isinstance(certificate, Continuum):
        edges = listing((f"{quote(tail)} -> {quote(head)}" for tail, head in sorted(certificate.edges)), most=8)
        return (
            f"Even in a linear model, a continuum of {what} fits. The coefficient{'s' * (len(certificate.edges) > 1)}"
            f" of {edges} can change, together with the errors' covariances, while every observed covariance stays"
            " the same."
        )
    edges = listing((f"{quote(each.cause)} -> {quote(each.response)}" for each, _ in certificate.coefficients), most=8)
    return (
        f"In a linear model only a few {what} fit, but more than one. A second solution for the coefficients of"
        f" {edges} gives the same covariances and another answer. Knowing a sign or a size may tell the two apart."
    )


def blocked_by(graph: Graph, diagram: Graph, hedge: Hedge | None) -> str:
    """The member of a class in which a query has no formula; of a large one, the edges of its hedge."""
    most = 20
    edges = [(a, "->", b) for a, b in diagram.directed] + [(a, "<->", b) for a, b in diagram.bidirected]
    whole = len(edges) <= most or not hedge
    shown = [f"{quote(a)} {edge} {quote(b)}" for a, edge, b in edges if whole or (hedge and {a, b} <= hedge.larger)]
    return (
        f"The {graph.kind.upper()} allows {'the diagram' if whole else 'a diagram with'}"
        f" {'; '.join(shown[:most])}{'; …' * (len(shown) > most)}. In that diagram:"
    )
