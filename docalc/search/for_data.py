"""Among the equal formulas of an answer, the one to estimate.

The shortest formula drops every condition that the graph calls idle. A graph often leaves out the edges between
covariates, so data are better served by a formula that keeps those conditions, and that in a trial adjusts for what
predicts the outcome. Each change is a step of the proof, which the kernel checks like any other.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from docalc.errors import DocalcError
from docalc.expr.digest import alike
from docalc.expr.places import places
from docalc.graph.graph import Graph
from docalc.graph.separators import mutilated_ancestors
from docalc.kernel.binding import replace_at
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.terms import Event, Expr, Product, Sum, Term, nested_events
from docalc.search.answer import Answer, Case
from docalc.search.contexts.terms import in_contexts
from docalc.search.draft import AtValues, Derivation
from docalc.search.plan import leaf, total
from docalc.search.plan_steps import PlanSteps
from docalc.search.rewrites import Continued, Rewrite
from docalc.search.terms import licensed, route

_LARGEST = 2_000  # the size of a formula that is still worth the work


def predictors(answer: Answer) -> list[str]:
    """In a trial, where the formula adjusts for nothing: the causes of the outcome that no treatment affects."""
    problem, found = answer.cases[0].problem, set[str]()
    for term in _ordinary(problem) if answer.checked_formula().variables() <= problem.subject.variables() else ():
        graph = problem.measured_graph(term)
        y, x, _ = effect_of(graph, term)
        affected = graph.descendants(x)
        found.update(graph.named(graph.parents_of(affected & ~x & mutilated_ancestors(graph, y, x)) & ~affected))
    return sorted(found - answer.checked_formula().variables())


def for_data(answer: Answer, columns: Collection[str] | None, states: Mapping[str, Sequence[str]] = {}) -> Answer:
    """The answer with the formula to estimate, which may bring in these further columns.

    With None for the columns, only the query's own conditions are put back, so that a subgroup has its own covariates.
    `states` are those that the data hold for variables of the labels, where the graph declares none.
    """
    formula, (first, *_) = answer.checked_formula(), answer.cases
    problem, everything = first.problem, columns is not None
    if formula.size > _LARGEST or first.written is not None or first.opening:
        return answer
    names = formula.variables().union(columns or ()).intersection(problem.graph.nodes)
    ordinary = _ordinary(problem) if everything else []
    derivations = [
        (term, (term in ordinary and _g_formula(problem, term, names)) or _widened(problem, term, old, everything))
        for term, old in first.derivations
    ]
    if problem.graph.absent:
        with suppress(DocalcError):  # a graph cannot declare every label, such as one with a comma
            problem = replace(problem, graph=problem.graph.replace(states={**problem.graph.states, **states}))
        derivations = [(term, _in_contexts(problem, derivation)) for term, derivation in derivations]
    case = Case.of(problem, derivations)
    return (
        answer if not case.formula or alike(case.formula, formula) else Answer(problem, [case], caveats=answer.caveats)
    )


def _in_contexts(problem: Problem[Graph], derivation: Derivation) -> Derivation:
    """The rows that a context makes alike are pooled."""
    if isinstance(derivation, AtValues):
        general, proved = derivation.general
        return AtValues(derivation.term, general, _in_contexts(problem, proved))
    return Continued(derivation, *in_contexts(derivation.formula, problem.graph, problem.gives))


def _ordinary(problem: Problem[Graph]) -> list[Term]:
    """The terms that are effects, to be had from one joint distribution."""
    chances = problem.mixture.chances if problem.mixture else ()
    terms = [] if problem.sources or problem.graph.kind != "dag" else problem.subject.terms()
    return [term for term in terms if term.do and term.distinct and term not in chances]


def _g_formula(problem: Problem[Graph], term: Term, names: Collection[str]) -> Derivation | None:
    """Robins' g-formula over these variables, each given its whole past. For one treatment, that is adjustment."""
    whole = problem.graph.admg
    graph = project(whole, whole.mask({*names, *term.variables()}))
    y, x, w = effect_of(graph, term)
    x, w = x & mutilated_ancestors(graph, y | w, x), w & graph.mask(names)
    rest = graph.ancestors(x | y | w) & graph.mask(names) & ~(x | w) | y
    blocks, past, pending = [], w, x
    for treatment in singletons(x):
        if block := rest & ~graph.descendants(pending):
            blocks.append((block, leaf(Effect(block, 0, past))))
        rest, past, pending = rest & ~block, past | block | treatment, pending & ~treatment
    if not (blocks and rest & y):
        return None
    blocks.append((rest & y, leaf(Effect(rest & y, 0, past))))
    plan = total(Effect(y, x, w), blocks[::-1])
    moves = [(effect_of(graph, term), plan.form), *((part.term, part.plan.form) for part in plan.parts)]
    return PlanSteps(graph, term, plan) if all(route(graph, *move) is not None for move in moves) else None


def _widened(problem: Problem[Graph], term: Term, derivation: Derivation, everything: bool) -> Derivation:
    if isinstance(derivation, AtValues):
        general, proved = derivation.general
        return AtValues(term, general, _widened(problem, general, proved, everything))
    formula, rewrites = derivation.formula, []
    while rewrite := next(_wider(problem, term, formula, everything), None):
        rewrites.append(rewrite)
        formula = replace_at(formula, rewrite.place, rewrite.after)
    return Continued(derivation, formula, rewrites) if rewrites else derivation


def _wider(problem: Problem[Graph], asked: Term, formula: Expr, everything: bool) -> Iterator[Rewrite]:
    """By rule 1, a distribution that is summed against takes the conditions of the factors that it weights."""
    graph, idle = problem.graph.representative, formula.free - asked.free
    acted = {event.variable for event in nested_events([*asked.do, *(e for each in asked.events for e in each.world)])}

    def wanted(event: Event, y: Nodes) -> bool:
        node = graph.mask([event.variable])
        if event.value in idle or node & graph.descendants(y):
            return False
        # A treatment is no condition of its own covariates, even in a trial: they adjust for chance imbalance.
        if event.variable in acted:
            return everything and bool(node & graph.ancestors(y))
        return event in asked.given or (everything and node < min(singletons(y)) and not isinstance(event.value, str))

    for place, whole in places(formula):
        if not (isinstance(whole, Sum) and isinstance(whole.body, Product)):
            continue
        for index, term in enumerate(whole.body.children):
            if type(term) is not Term:
                continue
            summed, wider = {event.value for event in term.outcome}.intersection(whole.symbols), term
            for event in _events([part for part in whole.body.children if part is not term and part.free & summed]):
                if event.variable not in wider.variables() and wanted(event, effect_of(graph, term).y):
                    more = Term(term.outcome, term.do, [*wider.given, event])
                    wider = more if _equal_and_given(problem, term, more) else wider
            if wider is not term:
                yield Rewrite((*place, 0, index), wider, "rule 1")


def _events(parts: list[Expr]) -> list[Event]:
    """The conditions of these factors that are in scope outside them, and whose chances they do not give."""
    terms = [(part, term) for part in parts for term in part.terms()]
    outcomes = {event for _, term in terms for event in term.outcome}
    found = (e for part, term in terms for e in term.given if isinstance(e.value, str) or e.value in part.free)
    return [event for event in dict.fromkeys(found) if event not in outcomes]


def _equal_and_given(problem: Problem[Graph], term: Term, wider: Term) -> bool:
    graph, same_source = problem.graph.representative, problem.giving(wider)[:1] == problem.giving(term)[:1]
    return (
        problem.gives(wider)
        and same_source
        and licensed(graph, "rule 1", *(effect_of(graph, t) for t in (term, wider)))
    )
