"""Other answers to a problem that has one: different formulas, and shorter proofs."""

from itertools import islice

from docalc.criteria.adjustment import adjustment_sets
from docalc.errors import DocalcError
from docalc.expr.digest import Digests
from docalc.graph.graph import Graph
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.problem import Problem
from docalc.kernel.sources import numbered_sources, states_of
from docalc.kernel.terms import Term
from docalc.numeric.scalars import require_whole
from docalc.search import shortest
from docalc.search.answer import Answer, Case
from docalc.search.draft import Derivation
from docalc.search.hedges import find_hedge
from docalc.search.multisource.derive import other_derivations
from docalc.search.observational import derivation_of, pruned_graph
from docalc.search.plan_steps import PlanSteps
from docalc.search.readable import readable
from docalc.search.rewrites import Continued
from docalc.search.short_id import ShortId
from docalc.search.strategies import candidates
from docalc.search.sufficient import require
from docalc.search.terms import canonical


def alternatives(answer: Answer, most: int) -> list[Answer]:
    """The other formulas that the strategies and the minimal adjustment sets give, the shortest first."""
    require_whole(most=most)
    if answer.formula is None:
        return []
    problem, term = _single_term(answer)
    derivations = other_derivations(problem, term) if problem.sources else _from_the_joint(problem, term, most)
    digests, others = Digests(), dict[bytes, Answer]()
    for derivation in sorted(derivations, key=lambda derivation: derivation.formula.size):
        other = _by(answer, derivation)
        others.setdefault(digests.digest(other.formula or term), other)
    others.pop(digests.digest(answer.formula), None)
    return list(others.values())[:most]


def _from_the_joint(problem: Problem[Graph], term: Term, most: int) -> list[Derivation]:
    small, whole = pruned_graph(problem.graph, term), problem.measured_graph(term)
    if find_hedge(small, form := canonical(small, effect_of(small, term))):
        return []  # the formula rests on labels
    plans = candidates(small, form)
    derivations = [derivation_of(small, term, plan) for plan in plans]
    form = canonical(whole, effect_of(whole, term))
    if form.x and not form.w:
        sets = adjustment_sets(problem.graph.replace(adjusted=()), *map(whole.named, (form.x, form.y)))
        for covariates in islice(sets, most + 1):
            if plan := ShortId(whole).adjusted_for(form, whole.mask(covariates)):
                derivations.append(derivation_of(whole, term, plan))
    return derivations


def fewest_steps(answer: Answer, budget: int) -> tuple[Answer, str]:
    """The answer with the shortest proof that the search finds, and a note on whether a shorter one can exist."""
    require_whole(budget=budget)
    require(answer)
    problem, term = _single_term(answer)
    if problem.graph.absent:
        raise DocalcError("The search for the shortest proof makes no use of labels. Pass graph.replace(absent={}).")
    graph, steps = problem.measured_graph(term), len(answer.verdict[1][0].lines)
    if len(graph.names) > shortest.NODES:
        raise DocalcError(f"The search for the shortest proof takes up to {shortest.NODES} relevant variables.")
    sources = numbered_sources(graph, problem.sources, problem.missing)
    start = shortest.Node(effect_of(graph, term), states_of(graph, term) if sources else frozenset())
    try:
        plan = shortest.Search(graph, budget, sources).within(start, steps - 1)
    except shortest.OutOfBudget:
        return answer, f"The search for a shorter derivation found none in {budget:,} moves, and was cut short."
    found = _by(answer, PlanSteps(graph, term, plan, lemmas=False)) if plan else answer
    note = f"The search was complete: no derivation{' by rules and splits' * bool(sources)} has fewer steps."
    return found if len(found.verdict[1][0].lines) < steps else answer, note


def _by(answer: Answer, derivation: Derivation) -> Answer:
    """The DAGs of a pattern have the same distributions, so where they agree, any formula for one serves all."""
    problem, term = _single_term(answer)
    return Answer(
        problem,
        [Case.of(problem, [(term, Continued(derivation, *readable(derivation.formula, problem.gives)))])],
        caveats=answer.caveats,
    )


def _single_term(answer: Answer) -> tuple[Problem[Graph], Term]:
    problem = answer.cases[0].problem
    if problem.assumptions.linear:
        raise DocalcError("Other formulas and shorter proofs are searched for in the do-calculus. Leave out linear.")
    if not isinstance(problem.query, Term) or problem.query.counterfactual or problem.policies:
        raise DocalcError("This works on one term such as P(Y | do(X), W).")
    return problem, problem.query
