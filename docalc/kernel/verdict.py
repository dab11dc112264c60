"""The only code that gives a problem its status.

"Identified" means that the chains are valid, and that the last line of the query's own uses only what the problem
gives. "Not identifiable" means that a certificate holds for that problem. Valid evidence that shows neither leaves it
"undecided", and evidence with a fault is rejected.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Literal, NamedTuple

from docalc.kernel.axioms import renaming
from docalc.kernel.binding import substitute
from docalc.kernel.contrasts import cannot_cancel, contrasted, varying
from docalc.kernel.do_calculus import RULES
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Edge, Edges, MixedGraph
from docalc.kernel.linear_ambiguity import check_ambiguity
from docalc.kernel.linear_model import structure_of
from docalc.kernel.patterns import (
    Exchange,
    Member,
    NotAmenable,
    check_cover,
    check_exchange,
    check_member,
    check_not_amenable,
)
from docalc.kernel.problem import G, Problem
from docalc.kernel.proof import AXIOM_RULES, Chain, Line, replay
from docalc.kernel.refusals import Certificate, check_refusal, without_monotone_effects
from docalc.kernel.rules import rules_for
from docalc.kernel.terms import Coefficient, Expr, Term

Status = Literal["identified", "not identifiable", "undecided"]


class Case(NamedTuple):
    """The evidence for one DAG and one query. A certificate is about its term, or what a chain turns that into."""

    chains: tuple[Chain, ...] = ()
    certificates: tuple[tuple[Term, Certificate], ...] = ()
    member: Member | None = None  # for a pattern: the part of its class that this case is about
    diagram: Edges | None = None  # for a MAG or a PAG: the member of its class that the certificates are about


class Evidence(NamedTuple):
    """One case for a DAG, one for each cell of a table, or one for each part of a pattern's class."""

    cases: tuple[Case, ...]
    exchanges: tuple[Exchange, ...] = ()
    disagreement: NotAmenable | None = None


class Finding(NamedTuple):
    """What one case establishes."""

    status: Status
    proved: Mapping[Expr, Expr]  # each chain's subject, with its last line
    lines: list[Line]


def decide(problem: Problem[MixedGraph], evidence: Evidence) -> tuple[Status, list[Finding]]:
    """The status that the evidence establishes, and what each case does. Raises Rejected if any of it is wrong."""
    if problem.graph.kind != "dag":
        return _decide_ancestral(problem, evidence)
    if problem.graph.edges.get("--"):
        return _decide_pattern(problem, evidence)
    require(not evidence.disagreement, "A path that starts undirected needs a pattern.")
    require(len(evidence.cases) == prod(map(len, problem.cells.values())) > 0, "There must be one case for each cell.")
    found = [check_case(cell, case) for cell, case in zip(each_cell(problem), evidence.cases, strict=True)]
    if any(finding.status == "not identifiable" for finding in found):
        return "not identifiable", found
    return "identified" if all(finding.status == "identified" for finding in found) else "undecided", found


def each_cell(problem: Problem[G]) -> Iterator[Problem[G]]:
    """The problem at each combination of its symbols' states, in the order of an array's cells."""
    for labels in product(*problem.cells.values()):
        query = substitute(problem.query, dict(zip(problem.cells, labels, strict=True)))
        yield replace(problem, query=query, cells={}) if labels else problem


def check_case(problem: Problem[MixedGraph], case: Case) -> Finding:
    linear, subject = problem.assumptions.linear, problem.subject
    graph = structure_of(problem.graph).graph if linear else problem.graph.admg
    graph.mask([*problem.query.variables(), *problem.source_variables, *problem.missing, *problem.missing.values()])
    require(problem.sources or not problem.missing, "Missing values need the sources in which they are missing.")
    for chain in case.chains:
        if problem.mixture and chain.subject == subject and problem.mixture.chances:
            require(all(step.rule == "lemma" for step in chain.steps), "Only lemmas may rewrite a policy's first line.")
        else:
            graph.mask(chain.subject.variables())
    proved, lines = replay(graph, case.chains, rules_for(problem, case.chains))
    if linear and case.certificates:
        for _, certificate in case.certificates:
            check_ambiguity(problem, certificate)
        return Finding("not identifiable", proved, lines)
    for term, certificate in case.certificates:
        restated = proved.get(term, term)
        if not isinstance(restated, Term):
            raise Rejected("A certificate is about one term, and {} is none.", restated)
        check_refusal(problem, restated, certificate)
    if _is_formula(problem, proved.get(subject, subject)):
        return Finding("identified", proved, lines)
    formulas = {term: line for term in subject.terms() if _is_formula(problem, line := proved.get(term, term))}
    refused = dict(case.certificates)
    refuted = refused and cannot_cancel(without_monotone_effects(problem.unlabelled), refused, formulas)
    return Finding("not identifiable" if refuted else "undecided", proved, lines)


def _is_formula(problem: Problem[MixedGraph], line: Expr) -> bool:
    """Whether the line uses only what the problem gives."""
    return not line.slopes() and all(map(problem.gives, line.needs()))


def decide_coefficients(
    problem: Problem[MixedGraph], chains: Sequence[Chain], certificates: Mapping[Edge, Certificate]
) -> tuple[dict[Edge, Status], list[Line]]:
    """The status of each edge of a linear model. A chain's last line may hold the slopes of earlier chains."""
    require(problem.assumptions.linear, "Only a linear model has coefficients.")
    _, proved, lines = check_case(problem, Case(tuple(chains)))
    solved: set[Expr] = set()
    for subject, line in proved.items():
        if solved.issuperset(line.slopes()) and all(map(problem.gives, line.needs())):
            solved.add(subject)
    statuses: dict[Edge, Status] = {}
    for edge in problem.graph.edges["->"]:
        statuses[edge] = "identified" if Coefficient(*edge) in solved else "undecided"
        if edge in certificates:
            check_ambiguity(replace(problem, query=Coefficient(*edge)), certificates[edge])
            statuses[edge] = "not identifiable"
    return statuses, lines


def _decide_ancestral(problem: Problem[MixedGraph], evidence: Evidence) -> tuple[Status, list[Finding]]:
    """A proof holds in all the diagrams of a MAG or a PAG. What has no formula in one of them has none for all."""
    from docalc.kernel.pag_calculus import class_of

    query, graph = problem.query, problem.graph
    require(problem == Problem(query, graph), "Sources, missing values, policies and assumptions need a DAG.")
    require(evidence == Evidence(evidence.cases[:1]) and evidence.cases, "A MAG or a PAG has one case.")
    (case,), equivalent = evidence.cases, class_of(graph)
    if case.diagram:
        member = equivalent.check_member(case.diagram)
        member.states = graph.states
        finding = check_case(Problem(query, member), case)
        require(finding.status != "identified", "A formula for one diagram says nothing about the others.")
        return finding.status, [finding]
    require(not case.certificates, "A certificate must say which diagram it is about.")
    equivalent.admg.mask(query.variables().union(*(chain.subject.variables() for chain in case.chains)))
    proved, lines = replay(equivalent.admg, case.chains, AXIOM_RULES | dict.fromkeys(RULES, equivalent.check_rule))
    status: Status = "identified" if _is_formula(problem, proved.get(query, query)) else "undecided"
    return status, [Finding(status, proved, lines)]


def _decide_pattern(problem: Problem[MixedGraph], evidence: Evidence) -> tuple[Status, list[Finding]]:
    query, pattern = problem.query, problem.graph
    parts = [case.member for case in evidence.cases if case.member]
    require(problem == Problem(query, pattern), "Sources, missing values, policies and assumptions need a DAG.")
    require(len(parts) == len(evidence.cases), "Each case must say which DAGs of the pattern it is about.")
    check_cover(pattern, parts)
    for exchange in evidence.exchanges:
        check_exchange(pattern, exchange)
    observed = {exchange.term: exchange.observed for exchange in evidence.exchanges}
    dags = [check_member(pattern, part, [observed.get(term, term) for term in query.terms()]) for part in parts]
    found = [check_case(Problem(query, dag), case) for dag, case in zip(dags, evidence.cases, strict=True)]
    if disagreement := evidence.disagreement:
        check_not_amenable(pattern, observed.get(disagreement.term, disagreement.term), disagreement)
        # In the models that show it, the difference between the DAGs depends on the treatment's value.
        contrast = disagreement.term in contrasted(query) and disagreement.treatment in varying(query)
        if contrast or disagreement.term == query:
            return "not identifiable", found
    first, *others = (finding.proved.get(query, query) for finding in found)
    statuses = {finding.status for finding in found}
    if statuses == {"identified"} and all(renaming(first, other) for other in others):
        return "identified", found
    return "not identifiable" if statuses == {"not identifiable"} else "undecided", found
