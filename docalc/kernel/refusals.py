"""Every kind of certificate, and the problems for which each counts."""

from dataclasses import replace

from docalc.kernel.conflict import Conflict, Factor, conflicting_copies, factor_effect, needs_third_state
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg, MixedGraph
from docalc.kernel.hedge import Hedge, check_hedge
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution
from docalc.kernel.missing import ColludingPath, CrissCross, check_colluding_path, check_criss_cross
from docalc.kernel.monotonicity import without_effects
from docalc.kernel.problem import Problem
from docalc.kernel.selection import SelectionHedge, SelectionPath, check_selection_hedge, check_selection_path
from docalc.kernel.terms import Term
from docalc.kernel.thicket import Thicket, check_thicket
from docalc.kernel.worlds import Worlds, subscripted

Certificate = (
    Hedge
    | Thicket
    | SelectionPath
    | SelectionHedge
    | ColludingPath
    | CrissCross
    | Conflict
    | Factor
    | Continuum
    | SecondSolution
)


def check_refusal(problem: Problem[MixedGraph], term: Term, certificate: Certificate) -> None:
    """Accept that the term has no formula. Under monotonicity, the certificate must hold without those effects too."""
    problem = problem.unlabelled
    _check_certificate(problem, problem.measured_graph(term), term, certificate)
    if problem.assumptions.monotone:
        problem = without_monotone_effects(problem)
        evidence = (Worlds(problem.graph.admg, subscripted(each).given) for each in problem.subject.terms())
        require(not any(each.clashes for each in evidence), "The certificate ignores the assumed monotonicity.")
        _check_certificate(problem, problem.measured_graph(term), term, certificate)


def without_monotone_effects(problem: Problem[MixedGraph]) -> Problem[MixedGraph]:
    """The problem on a graph in all of whose models the assumed monotonicity holds."""
    monotone = problem.assumptions.monotone
    return replace(problem, graph=without_effects(problem.graph, monotone)) if monotone else problem


def _check_certificate(problem: Problem[MixedGraph], graph: Admg, term: Term, certificate: Certificate) -> None:
    sources = problem.sources
    require(term.distinct != isinstance(certificate, Conflict | Factor), "This certificate is not one for {}.", term)
    if isinstance(certificate, Continuum | SecondSolution):
        raise Rejected("This certificate is about linear models, and the problem does not assume one.")
    if isinstance(certificate, Conflict):
        conflicting_copies(graph, term, certificate)
        require(
            not needs_third_state(problem.graph, certificate),
            "This conflict needs a third state of {}.",
            certificate.variable,
        )
    elif isinstance(certificate, Factor):
        effect = factor_effect(graph, term, graph.mask(certificate.district))
        require(isinstance(certificate.certificate, Hedge | Thicket), "A factor needs a hedge or a thicket.")
        _check_certificate(problem, graph, effect, certificate.certificate)
    elif isinstance(certificate, Hedge):
        require(not sources, "A hedge says nothing about sources other than the observed joint.")
        check_hedge(graph, effect_of(graph, term), certificate)
    elif not sources:
        raise Rejected("This certificate is about sources, and the problem has none.")
    elif isinstance(certificate, Thicket):
        check_thicket(graph, term, sources, certificate)
    elif isinstance(certificate, ColludingPath):
        check_colluding_path(graph, term, sources, problem.missing, certificate)
    elif isinstance(certificate, CrissCross):
        check_criss_cross(graph, term, sources, problem.missing, certificate)
    elif isinstance(certificate, SelectionPath):
        check_selection_path(graph, term, sources, certificate)
    else:
        check_selection_hedge(graph, term, sources, certificate)
