"""What would give a query a formula in a linear model: an instrument, proxies, or an edge less."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice

from docalc.errors import DocalcError, listing
from docalc.expr.places import settings
from docalc.graph.graph import Graph
from docalc.kernel.errors import Rejected
from docalc.kernel.linear_ambiguity import Continuum, compared
from docalc.kernel.problem import Problem
from docalc.search.answer import Answer
from docalc.search.changes import Advice, Change, about
from docalc.search.linear.derive import identified
from docalc.search.linear.reduction import NotLinear
from docalc.search.linear.solver import Solver
from docalc.search.remedies import removals
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

_EFFORT = 1_500  # changes of each kind that are tried, times the size of the graph
_MOST_TRIES = 15
_BUDGET = 5_000  # operations for elimination, in each try
_PROXIES = ("a proxy", "two proxies", "three proxies")


def linear_advice(answer: Answer) -> Iterator[str]:
    """Each change has been tried. One that only takes the effect away is no help."""
    problem, graph = replace(answer.problem, cells={}), answer.problem.graph
    tries = min(_MOST_TRIES, _EFFORT // (len(graph.nodes) + len(graph.directed) + len(graph.bidirected)))
    if problem.sources or not tries or not answer.failed:
        return
    near = set(problem.query.variables())
    certificate = answer.failed.refusals[0].certificate
    if certificate and (mean := compared(problem.query)) != problem.query:
        problem = replace(problem, query=mean)
    if isinstance(certificate, Continuum):
        near.update(*certificate.edges)
    else:
        near.update(*[edge for edge in (*graph.directed, *graph.bidirected) if not near.isdisjoint(edge)])
    near.update([tail for tail, head in graph.directed if head in near])
    sentences = chain(
        removals(graph, partial(_enough, problem), near, near, tries),
        islice(_instruments(problem, near, tries), 1),
        islice(_proxies(problem, near, tries), 1),
    )
    for sentence in sentences:
        yield (
            sentence
            if problem.query == answer.problem.query
            else about(printed(problem.query), sentence, problem.query)
        )


def _enough(problem: Problem[Graph], graph: Graph) -> bool:
    with suppress(DocalcError, NotLinear, Rejected):
        case = identified(replace(problem, graph=graph), Solver(graph, _BUDGET))
        return bool(case and case.formula and case.formula.covariances())
    return False


def _instruments(problem: Problem[Graph], near: set[str], tries: int) -> Iterator[str]:
    """One for a cause that the query names, one for each of those, or one for another variable."""
    graph, query = problem.graph, problem.query
    causes = sorted({*settings(query), *(each.cause for each in query.slopes())})
    others = sorted(near.difference(causes))
    for targets in islice(dict.fromkeys([*zip(causes), tuple(causes), *zip(others)]), tries):
        edges = list(zip(_new_names(graph, "Z"), targets, strict=False))
        if graph.latent.isdisjoint(targets) and _enough(problem, changed := _with(graph, edges)):
            which = "each of " * (len(targets) > 1) + listing(map(quote, targets))
            add = f"Add {'; '.join(f'{new} -> {quote(old)}' for new, old in edges)}"
            claim = f"Find an instrument for {which}: a cause of it that bears on nothing else and is not confounded."
            yield Advice(claim, [Change(add, changed)], [f"{add} to the graph."])


def _proxies(problem: Problem[Graph], near: set[str], tries: int) -> Iterator[str]:
    """Further effects of a declared latent, or of a single latent that takes the place of a bidirected edge."""
    graph, new = problem.graph, next(_new_names(problem.graph, "U"))
    own, edges = problem.query.variables(), filter(near.issuperset, graph.bidirected)
    options: list[tuple[str, Sequence[str]]] = [(name, ()) for name in sorted(graph.latent & near)]
    options += [(new, edge) for edge in sorted(edges, key=lambda edge: -len(own.intersection(edge)))]
    for latent, ends in options[: max(1, tries // len(_PROXIES))]:
        for number, wanted in enumerate(_PROXIES, 1):
            children = [*ends, *islice(_new_names(graph, "Proxy"), number)]
            changed = _with(graph, [(latent, child) for child in children])
            changed = changed.replace(bidirected={*graph.bidirected} - {ends}, latent={*graph.latent, latent})
            if _enough(problem, changed):
                added = f"{quote(latent)} -> {{{' '.join(map(quote, children))}}}"
                claim, how = f"Measure {wanted} of {quote(latent)}.", f"Add {added} to the graph."
                if ends:
                    claim = f"If a single latent is behind {' <-> '.join(map(quote, ends))}, measure {wanted} of it."
                    how = f"Replace that edge by {added}; {latent} [latent]."
                yield Advice(claim, [Change(f"Add {wanted}", changed)], [how])
                break


def _with(graph: Graph, edges: Sequence[tuple[str, str]]) -> Graph:
    return graph.replace(nodes=[*dict.fromkeys(chain(graph.nodes, *edges))], directed=[*graph.directed, *edges])


def _new_names(graph: Graph, stem: str) -> Iterator[str]:
    taken = {name.casefold() for name in graph.nodes}
    return (name for name in chain([stem], (f"{stem}{n}" for n in count(2))) if name.casefold() not in taken)
