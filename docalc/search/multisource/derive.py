"""One term, from several sources."""

from dataclasses import replace

from docalc.errors import listing
from docalc.graph.graph import Graph
from docalc.kernel.bits import Nodes
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.problem import Problem
from docalc.kernel.sources import numbered_sources, states_of
from docalc.kernel.terms import Expr, Ratio, Term
from docalc.search.draft import Derivation
from docalc.search.multisource.available import Available
from docalc.search.multisource.certificate import find_certificate, find_obstacle
from docalc.search.multisource.detours import without_detours
from docalc.search.multisource.factors import Factoriser
from docalc.search.multisource.propensities import recovered
from docalc.search.multisource.search import Search
from docalc.search.plan import Plan, among
from docalc.search.plan_steps import PlanSteps
from docalc.search.refusal import Refusal
from docalc.search.simplify import simplified

_BRIEF = 0.01  # of the general search's budget, where it only has to beat a formula
_SHORT = 20  # the size of a formula that is not worth trying to beat


def derive_from(problem: Problem[Graph], term: Term) -> Derivation | Refusal:
    """A derivation of the term whose formula names only what the sources give, or the reason why there is none."""
    graph = problem.measured_graph(term)
    found = _derivation(graph, problem, term, plan_from(graph, problem, term, 0 if problem.missing else 1))
    if not (problem.missing and isinstance(found, Refusal)) or found.certificate:
        return found
    complete = replace(problem, missing={})
    start = _derivation(graph, complete, term, plan_from(graph, complete, term, _BRIEF))
    available = Available(graph, numbered_sources(graph, problem.sources, problem.missing))
    weighted = None if isinstance(start, Refusal) else recovered(problem, available, start)
    if weighted and weighted.formula.size <= _SHORT:
        return weighted
    found = _derivation(graph, problem, term, plan_from(graph, problem, term, _BRIEF if weighted else 1))
    if not weighted or isinstance(found, Refusal):
        return weighted or found
    # Nested quotients of the variables' own distributions are hard to read, and fitted models estimate them badly.
    nested = found.formula.size > _SHORT and _divides_by_variables(found.formula, {*problem.missing.values()})
    return weighted if nested or weighted.formula.size <= found.formula.size else found


def _divides_by_variables(formula: Expr, indicators: set[str]) -> bool:
    divisors = (term for part in formula.parts() if isinstance(part, Ratio) for term in part.children[1].terms())
    return any(event.variable not in indicators for term in divisors for event in term.outcome)


def other_derivations(problem: Problem[Graph], term: Term) -> list[Derivation]:
    """Those of each polynomial strategy, and those that do without one of the sources, or with one alone."""
    graph, sources = problem.measured_graph(term), problem.sources
    available = Available(graph, numbered_sources(graph, sources, problem.missing))
    form = available.canonical(effect_of(graph, term))
    fixed = among(states_of(graph, term), form.nodes)
    plans = [plan for plan in available.leaves(form) if among(plan.states, form.nodes) <= fixed]
    found = [_derivation(graph, problem, term, plan) for plan in (*plans, *Factoriser(available).each(form, fixed))]
    fewer = [some for at in range(len(sources)) for some in (sources[at : at + 1], sources[:at] + sources[at + 1 :])]
    for some in dict.fromkeys(fewer) if len(sources) > 1 else ():
        part = replace(problem, sources=some)
        found.append(_derivation(graph, part, term, plan_from(graph, part, term, _BRIEF)))
    return [each for each in found if not isinstance(each, Refusal)]


def _derivation(graph: Admg, problem: Problem[Graph], term: Term, plan: Plan | Refusal) -> Derivation | Refusal:
    if isinstance(plan, Refusal):
        return plan
    steps = PlanSteps(graph, term, without_detours(graph, plan, term, problem.sources))
    return simplified(steps, graph, problem.gives) if plan.parts else steps


def plan_from(graph: Admg, problem: Problem[Graph], term: Term, effort: float = 1) -> Plan | Refusal:
    """A source's own term, a certificate, the polynomial strategies and the general search, in that order.

    The search gets the share `effort` of its budget.
    """
    available = Available(graph, numbered_sources(graph, problem.sources, problem.missing))
    form = available.canonical(effect_of(graph, term))
    fixed = among(states_of(graph, term), form.nodes)
    if plan := available.leaf(form, fixed):
        return plan
    if certificate := find_certificate(graph, term, problem.sources):
        return Refusal(term, certificate)
    if problem.missing and (obstacle := find_obstacle(graph, term, problem.sources, problem.missing)):
        return Refusal(term, obstacle)
    unmeasured = form.y
    for source in available.sources:
        unmeasured &= ~source.outcome
    if unmeasured:
        reason = f"The search is exhausted: no source has {listing(graph.named(unmeasured))} among its outcomes."
        return Refusal(term, gave_up=reason)
    if plan := Factoriser(available).solve(form, fixed):
        return plan
    if not effort:
        return Refusal(term, gave_up="The polynomial strategies found no formula.")
    searcher = Search(available, form, fixed, _helpful(available, form), effort)
    return searcher.run() or Refusal(term, gave_up=_ending(searcher))


def _ending(search: Search) -> str:
    if search.cut_short:
        return (
            f"The search was cut short at its budget of {search.budget:,} steps, so a formula may still exist."
            " Leaving out sources or variables that cannot help makes the search smaller."
        )
    return (
        "The search is exhausted: none of the conditionals that it derives from the sources gives the query."
        " It is not known to be complete, so this does not prove that no formula exists."
    )


def _helpful(available: Available, form: Effect) -> Nodes:
    """The ancestors of the query, and of all that the sources' terms must be conditioned on."""
    nodes, wanted = 0, form.nodes
    while wanted != nodes:
        nodes = wanted
        for source in available.sources:
            if source.outcome & nodes:
                wanted |= source.context | source.indicators(nodes)
        wanted = available.graph.ancestors(wanted)
    return nodes
