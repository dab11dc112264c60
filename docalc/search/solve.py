"""From a problem to its answer, by the strategy that suits it."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from docalc import limits
from docalc.errors import DocalcError
from docalc.expr.places import open_symbols
from docalc.graph.contexts import named
from docalc.graph.graph import Graph
from docalc.kernel.contrasts import cannot_cancel
from docalc.kernel.problem import Problem
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import Expr, Term
from docalc.kernel.verdict import each_cell
from docalc.search import patterns
from docalc.search.answer import Answer, Case
from docalc.search.draft import AtValues, Derivation
from docalc.search.instances import general_terms
from docalc.search.observational import derive_observed
from docalc.search.readable import in_causal_order, readable
from docalc.search.refusal import Refusal
from docalc.search.rewrites import Continued, Opening
from docalc.syntax.expressions import require_distinct
from docalc.syntax.printer import printed

CELLS = 1_000


def solve(problem: Problem[Graph], states: Callable[[str], Sequence[str]] | None = None) -> Answer:
    """A table that has no one formula, such as P(Y_{X=1}=1 | X=1, Y), is solved in each cell if `states` lists them."""
    problem = replace(problem, query=_unshared(problem.query)) if problem.query.children else problem
    if problem.graph.kind != "dag":
        from docalc.search.pag.derive import solve_in_class

        return solve_in_class(problem, _by_terms)
    if problem.graph.undirected:
        parts, exchanges, disagreement, caveats = patterns.split(problem.graph, problem.query)
        cases = [replace(_solve_case(Problem(problem.query, dag)), member=member) for member, dag in parts]
        return Answer(problem, cases, exchanges, disagreement, caveats)
    case = _solve_case(problem)
    unsettled = [each.term for each in case.refusals if not each.certificate and each.term.counterfactual]
    if states and any(term.free & problem.query.free for term in unsettled):
        problem = replace(problem, cells={each: tuple(states(each.variable)) for each in open_symbols(problem.query)})
        count = math.prod(map(len, problem.cells.values()))
        limits.require(count, CELLS, "cells that each need their own formula", "Give more of the variables a value.")
        return Answer(problem, list(map(_solve_case, each_cell(problem))))
    return Answer(problem, [case], caveats=(patterns.ASSUMPTION,) * problem.graph.is_pattern)


def _solve_case(problem: Problem[Graph]) -> Case:
    if not problem.assumptions.linear:
        return _as_a_whole(_restating(problem))
    from docalc.search.linear.derive import linear_case

    return linear_case(problem, _restating)


def _as_a_whole(case: Case) -> Case:
    """The case, unless the query has a formula that its terms lack."""
    problem = case.problem
    if not (case.refusals and problem.query.children) or problem.policies:
        return case
    formulas = {term: derivation.formula for term, derivation in case.derivations}
    if cannot_cancel(problem, {each.term: each.certificate for each in case.refusals if each.certificate}, formulas):
        return case
    from docalc.search.compound import restatements

    return next(filter(None, (_after(problem, opening) for opening in restatements(problem))), case)


def _restating(problem: Problem[Graph]) -> Case:
    """Term by term, or else once monotonicity and declared states have restated the query."""
    case = _by_terms(problem)
    assumes = problem.assumptions.monotone or not problem.query.variables().isdisjoint(problem.graph.states)
    if not (case.refusals and assumes):
        return case
    from docalc.search.counterfactual.restating import restated, under_monotonicity

    opening = any(each.term.counterfactual for each in case.refusals) and restated(problem, _derive)
    found = opening and _after(problem, opening)
    return found or replace(case, refusals=[under_monotonicity(problem, each, _derive) for each in case.refusals])


def _after(problem: Problem[Graph], opening: Opening) -> Case | None:
    """The case that starts with these steps, if all the terms that they lead to have formulas."""
    query = _unshared(opening.restated)
    case = _by_terms(replace(problem, query=query))
    return replace(case, problem=problem, opening=opening._replace(restated=query)) if case.formula else None


def _by_terms(problem: Problem[Graph]) -> Case:
    for each in problem.query.covariances():
        if not all(map(problem.gives, each.needs())):
            raise DocalcError(f"{printed(each)} needs the joint distribution of its variables, which is not observed.")
    derivations: list[tuple[Term, Derivation]] = []
    refusals = []
    terms = [term for term in problem.subject.terms() if not (problem.mixture and term in problem.mixture.chances)]
    fixed = {event.variable for source in problem.sources for event in source.events if isinstance(event.value, str)}
    fixed |= named(context for label in problem.graph.absent.values() for context in label)
    general = general_terms(terms, fixed.union(problem.missing.values())) if len(terms) > 1 else {}
    lemmas = {whole: _derive(problem, whole) for whole in dict.fromkeys(general.values())}
    for term in terms:
        if term in general and not isinstance(lemma := lemmas[general[term]], Refusal):
            derivations.append((term, AtValues(term, general[term], lemma)))
            continue
        if isinstance(found := _derive(problem, term), Refusal):
            refusals.append(found)
        else:
            derivations.append((term, found))
    return Case.of(problem, derivations, refusals)


def _derive(problem: Problem[Graph], term: Term) -> Derivation | Refusal:
    """The strategies for sources and for counterfactuals are loaded when needed, which keeps start-up short."""
    ordinary = partial(derive_observed, problem)
    if problem.graph.kind != "dag":
        from docalc.search.pag.derive import derive_in_class

        ordinary = partial(derive_in_class, problem)
    if problem.sources:
        from docalc.search.multisource.derive import derive_from

        ordinary = partial(derive_from, problem)
    if problem.graph.absent:
        from docalc.search.contexts.derive import derive_in_contexts, from_one_joint

        ordinary = (
            partial(from_one_joint, problem, ordinary) if problem.sources else partial(derive_in_contexts, problem)
        )
    if term.counterfactual:
        from docalc.search.counterfactual.derive import derive_counterfactual

        found = derive_counterfactual(problem, term, ordinary)
    else:
        require_distinct(term)
        found = ordinary(term)
    if isinstance(found, Refusal) and problem.graph.absent:
        from docalc.search.contexts.derive import under_labels

        return under_labels(problem, found, _derive)
    if isinstance(found, Refusal):
        return found
    found = Continued(found, *readable(found.formula, problem.gives))
    return Continued(found, *in_causal_order(found.formula, problem.graph.admg)) if term.counterfactual else found


def _copy(part: Expr) -> Recursion[Expr]:
    children = []
    for child in part.children:
        children.append((yield _copy(child)))
    return copy(part) if isinstance(part, Term) else part.with_children(children)


def _unshared(query: Expr) -> Expr:
    """The query with each term an object of its own, since a step rewrites one place."""
    limits.require(query.size, limits.QUERY_SIZE, "variables in the query", "Identify its terms one by one.")
    query = run(_copy(query))
    limits.require(len(query.terms()), limits.QUERY_TERMS, "terms in the query", "Identify them one by one.")
    return query
