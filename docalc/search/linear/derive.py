"""The case for a query about a linear model: a proof, a certificate, or the reason why there is neither."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from docalc.errors import DocalcError
from docalc.graph.graph import Graph
from docalc.kernel.binding import replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.linear import ELIMINATION, SUBSTITUTION, solved_slopes, substituted
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution, compared
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain, Step, Uncorrelated
from docalc.kernel.terms import Expr, Ratio, Slope
from docalc.search.answer import Case
from docalc.search.linear.knowledge import Lemma
from docalc.search.linear.reduction import NotLinear, Polynomial, Reduction, has_value, without_conditions
from docalc.search.linear.solver import Solver
from docalc.search.refusal import Refusal, first_term
from docalc.syntax.printer import printed

WITH_SOURCES = "Linearity is not used with sources, selection or missing values: it needs the joint of all variables."
_WITH_MONOTONICITY = "Neither linearity nor monotonicity gives a formula, and no certificate allows for both."
_NOT_FOUND = "No continuum of values fits the covariances, but the search found neither a formula nor a second value."


def linear_case(problem: Problem[Graph], ordinary: Callable[[Problem[Graph]], Case]) -> Case:
    """`ordinary` is the usual calculus. Its formulas hold in linear models too, but its certificates do not."""
    solver, query = Solver(problem.graph), problem.query
    has_calculus = not (problem.graph.cycle or query.slopes())
    if problem.sources and not has_calculus:
        raise DocalcError(WITH_SOURCES)
    try:
        if problem.sources:
            raise NotLinear(WITH_SOURCES)
        if case := identified(problem, solver):
            return case
        words = _WITH_MONOTONICITY if problem.assumptions.monotone else _NOT_FOUND
    except NotLinear as why:
        words = f"{why}{' The do-calculus gives no formula either.' * has_calculus}"
    # Declared states can give a formula that the normal models of a certificate, which have no such states, deny.
    if problem.graph.states and has_calculus and (case := ordinary(problem)).formula:
        return case
    if not problem.sources and not problem.assumptions.monotone:
        with suppress(Rejected):  # a probability has no value at the trial model
            if certificate := _ambiguity(problem, solver):
                return refused(problem, certificate)
    if not problem.graph.states and has_calculus and (case := ordinary(problem)).formula:
        return case
    return refused(problem, None, words)


def _ambiguity(problem: Problem[Graph], solver: Solver) -> Continuum | SecondSolution | None:
    query = compared(problem.query)
    with suppress(NotLinear):  # a mean may have a formula though its distribution has none
        if query is not problem.query and identified(replace(problem, query=query), solver):
            return None
    return solver.continuum(query) or solver.second_solution(query)


def refused(problem: Problem[Graph], certificate: Continuum | SecondSolution | None, words: str = _NOT_FOUND) -> Case:
    refusal = Refusal(first_term(problem.query), certificate, "" if certificate else words)
    return Case(problem, None, [refusal], written=())


def identified(problem: Problem[Graph], solver: Solver) -> Case | None:
    """The case, if linearity gives a formula."""
    start, steps = without_conditions(problem.query, solver)
    if isinstance(start, Slope) and solver.model.slope(start):
        return proved(problem, solver, start, steps) if solver.find(start) else None
    reduction, grounds = Reduction(start, solver, problem.gives), list[Uncorrelated]()

    def as_a_whole(polynomial: Polynomial) -> Expr | None:
        """A sum of products may have a formula though its slopes have none."""
        if all(solver.find(each) for key in polynomial for each in key) or sum(map(len, polynomial)) < 2:
            return None
        list(solver.progress())
        found = solver.elimination.formula(polynomial)
        grounds.extend(found[1] if found else ())
        return found and found[0]

    line = start
    for step in reduction.steps("linearity", lambda _: None, solver.find):
        line, steps = replace_at(line, step.place, step.after), [*steps, step]
    for divisor in (part.children[1] for part in line.parts() if isinstance(part, Ratio) and steps):
        if has_value(divisor) and not solver.model.value(divisor):
            raise DocalcError(f"{printed(problem.query)} divides by what is 0 in every linear model of the graph.")
    if not all(map(solver.find, line.slopes())) and has_value(line) and (line.terms() or not solver.is_free(line)):
        for step in reduction.steps(ELIMINATION, as_a_whole, solver.find):
            line, steps = step.after, [*steps, step._replace(grounds=tuple(grounds))]
    return proved(problem, solver, line, steps) if all(map(solver.knows, line.slopes())) else None


def proved(problem: Problem[Graph], solver: Solver, line: Expr, steps: list[Step]) -> Case:
    """The case in which the steps lead to a line whose slopes the solver knows."""
    if isinstance(line, Slope):
        lemma = solver.lemmas[solver.model.slope(line)]
        steps, line = [*steps, Step(lemma.rule, (), lemma.formula, grounds=lemma.grounds)], lemma.formula
    chains = lemmas_for(solver, line.slopes())
    if chains:
        line = substituted(line, solved_slopes(chains), {})
        steps = [*steps, Step(SUBSTITUTION, (), line)]
    return Case(problem, line, written=(*chains, *[Chain(problem.query, tuple(steps))] * bool(steps)))


def lemmas_for(solver: Solver, slopes: Iterable[Slope]) -> list[Chain]:
    """The chains of the slopes, each after those of the slopes in its formula."""
    needed: dict[Slope, Lemma] = {}
    pending = list(slopes)
    for slope in pending:
        if slope not in needed:
            needed[slope] = solver.lemmas[solver.model.slope(slope)]
            pending += needed[slope].formula.slopes()
    order = {id(lemma): place for place, lemma in enumerate(solver.lemmas.values())}
    return [
        Chain(slope, (Step(lemma.rule, (), lemma.formula, grounds=lemma.grounds),))
        for slope, lemma in sorted(needed.items(), key=lambda pair: order[id(pair[1])])
    ]
