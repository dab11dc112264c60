"""The answer that saved evidence gives, with no search."""

from collections.abc import Sequence
from itertools import zip_longest

from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.verdict import Evidence, decide, each_cell
from docalc.search.answer import Answer, Case
from docalc.search.patterns import caveats, dag_of
from docalc.search.refusal import Refusal, first_term
from docalc.search.rejections import explained


def replayed(problem: Problem[Graph], evidence: Evidence, gave_up: Sequence[str] = ()) -> Answer:
    """Raises ProofError if the kernel rejects the evidence. `gave_up` says how the search of each case ended."""
    with explained(problem.graph):
        verdict = decide(problem, evidence)
    problems, assumed = list(each_cell(problem)), tuple[str, ...]()
    if problem.graph.kind != "dag":
        from docalc.search.pag.derive import assumptions, problem_in

        problems, assumed = [problem_in(problem, evidence.cases[0].diagram)], assumptions(problem.graph)
    elif problem.graph.undirected:
        problems = [
            Problem(problem.query, dag_of(problem.graph, each.member)) for each in evidence.cases if each.member
        ]
    cases = []
    for own, saved, (status, proved, _), why in zip_longest(problems, evidence.cases, verdict[1], gave_up):
        refusals = [Refusal(term, certificate) for term, certificate in saved.certificates]
        formula = proved.get(own.subject, own.subject) if status == "identified" else None
        if not formula and (why or not refusals):
            certified = dict(saved.certificates)
            lacking = [term for term in own.subject.needs() if not all(map(own.gives, proved.get(term, term).needs()))]
            term = next((term for term in lacking if term not in certified), first_term(own.subject))
            refusals.insert(0, Refusal(term, gave_up=why or "The evidence gives neither a formula nor a certificate."))
        cases.append(
            Case(
                own,
                formula,
                () if formula else refusals,
                written=saved.chains,
                member=saved.member,
                diagram=saved.diagram if assumed else None,
            )
        )
    answer = Answer(problem, cases, *evidence[1:], caveats=assumed or caveats(problem.graph, problems[0].graph.nodes))
    vars(answer).update(evidence=evidence, verdict=verdict)
    return answer
