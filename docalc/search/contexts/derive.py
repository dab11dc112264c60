"""One term in a graph with labels: a formula, a certificate that holds under the labels, or neither."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from docalc.errors import DocalcError, listing
from docalc.graph.contexts import named
from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.recursion import run
from docalc.kernel.terms import Addition, Term
from docalc.search.contexts.cases import OutOfMoves, Search
from docalc.search.contexts.graphs import ContextGraphs
from docalc.search.contexts.tidy import tidied
from docalc.search.draft import Derivation
from docalc.search.observational import derive_observed
from docalc.search.refusal import Refusal
from docalc.search.simplify import simplified
from docalc.syntax.grammars import quote

_FEW = 2  # variables in labels: with more, cases of the whole formula would multiply


def derive_in_contexts(problem: Problem[Graph], term: Term) -> Derivation | Refusal:
    """A refusal is that of the graph without its labels, unless the search is cut short."""
    graphs = ContextGraphs(problem.graph, term)
    if not graphs.labels or not graphs.reduced(term)[0]:
        found = derive_observed(problem, term)
        if not graphs.labels or not isinstance(found, Refusal):
            return found
    try:
        for piecewise in (False, True) if graphs.variables.bit_count() <= _FEW else (True,):
            if cases := run(Search(graphs, term.free, piecewise).solve(term)):
                cases = tidied(cases, problem.graph)
                # The simplifier's steps would have the kernel multiply the cases out.
                is_split = any(isinstance(part, Addition) for part in cases.formula.parts())
                return cases if is_split else simplified(cases, graphs.plain, lambda term: not term.do)
    except OutOfMoves as error:
        found = derive_observed(problem, term)
        words = f"The search through the contexts was cut short after {error} moves."
        return Refusal(term, gave_up=words) if isinstance(found, Refusal) else found
    return derive_observed(problem, term)


def from_one_joint(
    problem: Problem[Graph], ordinary: Callable[[Term], Derivation | Refusal], term: Term
) -> Derivation | Refusal:
    """By the search with sources, which knows no labels; or else by cases, from a source that is a plain joint."""
    found = ordinary(term)
    for source in problem.sources if isinstance(found, Refusal) and not problem.missing else ():
        names = {symbol.variable for symbol in source.free}
        if len(names) == len(source.outcome) == source.size and names >= term.variables():
            graph = problem.graph.replace(latent=set(problem.graph.nodes) - names)
            if not isinstance(cases := derive_in_contexts(Problem(term, graph), term), Refusal):
                return cases
    return found


def under_labels(
    problem: Problem[Graph], refusal: Refusal, derive: Callable[[Problem[Graph], Term], Derivation | Refusal]
) -> Refusal:
    """The refusal with a certificate that needs no labelled edge, or with none."""
    graph, term = problem.graph, refusal.term
    above = graph.ancestors(term.variables() | problem.source_variables)
    labels = {edge: label for edge, label in graph.absent.items() if edge[1] in above}
    if not labels:
        return refusal
    bare = None
    with suppress(DocalcError):  # evidence that is impossible without those edges may be possible with them
        bare = derive(replace(problem, graph=unlabelled(graph)), term)
    # Steps that restate the term may rest on the edges that are gone.
    if isinstance(bare, Refusal) and bare.certificate and not bare.restated:
        return bare
    if not refusal.certificate:
        return refusal
    edges = listing(f"{quote(tail)} -> {quote(head)}" for tail, head in labels)
    words = (
        f"No formula was found. There would be none without the labels, but the certificate for that needs an edge that"
        f" is absent in some contexts ({edges}), and so proves nothing here."
    )
    if problem.sources:
        words += " Labels are used only with a source that is a plain joint distribution."
    elif undeclared := sorted(named(each for label in labels.values() for each in label) - graph.states.keys()):
        words += f" A proof by cases needs the states of {listing(map(quote, undeclared))}. Declare them in the graph."
    return Refusal(term, gave_up=words)


def unlabelled(graph: Graph) -> Graph:
    """The graph without its labelled edges, whose models all respect the labels."""
    return graph.replace(directed=[edge for edge in graph.directed if edge not in graph.absent])
