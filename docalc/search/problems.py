"""From a question as it is typed to a problem."""

from collections.abc import Mapping
from dataclasses import replace

from docalc.errors import DocalcError, listing
from docalc.expression import ExpressionLike, resolve
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.graph.lags import not_unrolled
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Expr, Slope
from docalc.search.answer import undirected_text
from docalc.search.assumptions import Assume, read_assumptions
from docalc.search.multisource.sources import Sources, read_sources
from docalc.syntax.printer import printed
from docalc.syntax.vocabulary import Labels


def read_problem(
    query: ExpressionLike,
    graph: GraphLike,
    sources: Sources = None,
    missing: Mapping[str, str] | None = None,
    labels: Labels | None = None,
    assume: Assume = None,
) -> Problem[Graph]:
    """Check what the user passed, and spell each name as the graph does."""
    graph = as_graph(graph, cyclic=True, ancestral=True)
    asked = resolve(query, graph, labels)
    if graph.latent and (hidden := graph.latent & asked.variables()) and not isinstance(asked, Slope):
        verb = "are" if len(hidden) > 1 else "is"
        raise DocalcError(f"{listing(sorted(hidden))} {verb} latent. Ask about observed variables, or remove the mark.")
    if asked.covariances() and (asked.terms() or asked.free):
        raise DocalcError("A query is in covariances or in probabilities and means. Ask about each part on its own.")
    return problem_on(graph, asked, sources, missing, labels, assume)


def problem_on(
    graph: Graph,
    query: Expr,
    sources: Sources = None,
    missing: Mapping[str, str] | None = None,
    labels: Labels | None = None,
    assume: Assume = None,
) -> Problem[Graph]:
    """The problem with its assumptions and its sources, which a `selected` node of the graph bears on too."""
    if graph.kind != "dag" and (sources is not None or missing or assume):
        raise DocalcError(f"Sources, missing values and assumptions need a causal diagram, not a {graph.kind.upper()}.")
    problem = Problem(query, graph, assumptions=read_assumptions(assume, graph, labels, [query]))
    if not problem.assumptions.linear:
        if slopes := query.slopes():
            raise DocalcError(f'{printed(slopes[0])} belongs to a linear model. Pass assume="linear".')
        graph.acyclic() if graph.kind == "dag" else graph.member
    elif graph.lagged:
        raise not_unrolled(graph.lagged[0])
    elif graph.absent:
        raise DocalcError("In a linear model an edge has one coefficient in every context. Remove the labels.")
    has_sources = sources is not None or missing or graph.selected
    if graph.undirected and (has_sources or problem.assumptions):
        edges = undirected_text(graph.undirected)
        raise DocalcError(f"Sources, selection, missing values and assumptions need a DAG. Orient {edges}.")
    if not has_sources:
        return problem
    terms, indicators = read_sources(graph, sources, missing, labels)
    return replace(problem, sources=terms, missing=indicators)
