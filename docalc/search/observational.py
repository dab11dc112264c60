"""One term, from the joint distribution of the observed variables."""

from docalc.graph.graph import Graph
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.hedge import Hedge
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.terms import Term
from docalc.search.draft import Derivation
from docalc.search.plan import Plan
from docalc.search.plan_steps import PlanSteps
from docalc.search.refusal import Refusal
from docalc.search.simplify import simplified
from docalc.search.strategies import best_plan, core
from docalc.search.terms import canonical

_WINDOW = 24  # nodes to keep, where the graph has more


def observed_ancestors(graph: Graph, term: Term) -> Admg:
    """The projection onto the observed ancestors of the term's variables. No other variable can help."""
    return Problem(term, graph).measured_graph(term)


def pruned_graph(graph: Graph, term: Term) -> Admg:
    """A projection in which the term is identifiable if it is at all, and which is small where that is possible."""
    admg = observed_ancestors(graph, term) if graph.latent else graph.admg
    goal = effect_of(admg, term)
    ancestors = admg.ancestors(goal.nodes)
    if ancestors.bit_count() <= _WINDOW:
        return project(admg, ancestors)
    # The smallest adjustment set is often a little above the core.
    keep = core(admg, goal)
    while keep.bit_count() < _WINDOW and (above := admg.parents_of(keep & ~admg.descendants(goal.x, keep)) & ~keep):
        keep |= above
    return project(admg, keep)


def derivation_of(graph: Admg, term: Term, plan: Plan) -> Derivation:
    steps = PlanSteps(graph, term, plan)
    # The textbook's formulas are final, and so is a ratio of two, whose sums cover every factor.
    if plan.textbook or not plan.parts or (plan.quotient and all(part.plan.textbook for part in plan.parts)):
        return steps
    return simplified(steps, graph, lambda term: not term.do, steps.shortest_parts())


def derive_observed(problem: Problem[Graph], term: Term) -> Derivation | Refusal:
    admg = pruned_graph(problem.graph, term)
    found = best_plan(admg, canonical(admg, effect_of(admg, term)))
    if isinstance(found, Plan):
        return derivation_of(admg, term, found)
    return Refusal(term, Hedge(*(frozenset(admg.named(nodes)) for nodes in found)))
