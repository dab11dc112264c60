"""A term's formula in all the diagrams of a class, or one diagram of the class in which the query has none."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph
from docalc.graph.members import diagram_of
from docalc.kernel.bits import members
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg, Edges
from docalc.kernel.pag_calculus import EquivalenceClass, class_of
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.recursion import run
from docalc.kernel.terms import Term
from docalc.search.answer import Answer, Case
from docalc.search.draft import Derivation
from docalc.search.pag.blocking import blocking_member
from docalc.search.pag.idp import Idp, Stuck, route
from docalc.search.plan import Plan
from docalc.search.plan_steps import PlanSteps
from docalc.search.refusal import Refusal
from docalc.search.simplify import simplified
from docalc.search.strategies import best_plan
from docalc.search.terms import canonical
from docalc.syntax.grammars import quote
from docalc.syntax.printer import READABLE, printed

MOST_NODES = 10_000
_GAVE_UP = "The calculus gave no formula, but no diagram of the class with a hedge was found either."


def solve_in_class(problem: Problem[Graph], by_terms: Callable[[Problem[Graph]], Case]) -> Answer:
    graph = problem.graph
    limits.require(len(graph.nodes), MOST_NODES, "nodes in a MAG or a PAG", "Leave out those that cannot matter.")
    for term in problem.query.terms():
        if term.counterfactual:
            raise DocalcError(f"{printed(term)} is a counterfactual, which needs a causal diagram. Ask with do().")
    case = by_terms(problem)
    for refusal in case.refusals:
        if diagram := blocking_member(class_of(graph), refusal.term):
            case = replace(by_terms(problem_in(problem, diagram)), diagram=diagram)
            break
    return Answer(problem, [case], caveats=assumptions(graph))


def problem_in(problem: Problem[Graph], diagram: Edges | None) -> Problem[Graph]:
    return Problem(problem.query, diagram_of(problem.graph, diagram)) if diagram else problem


def plan_in_class(graph: Graph, term: Term) -> Plan | None:
    """With marks from background knowledge, the PAG without them may still have the formula."""
    equivalent = class_of(graph)
    for pag, _ in equivalent.walks:
        with suppress(Stuck):
            return run(Idp(equivalent, pag).effect(effect_of(equivalent.admg, term)))
    return None


def derive_in_class(problem: Problem[Graph], term: Term) -> Derivation | Refusal:
    if not (plan := plan_in_class(problem.graph, term)):
        return Refusal(term, gave_up=_GAVE_UP)
    equivalent = class_of(problem.graph)

    def written(plan: Plan) -> Derivation:
        steps = PlanSteps(equivalent.admg, term, plan, routes=partial(route, equivalent))
        # The formula has no do(), and all members have the same independences, so any one can guide its shortening.
        return steps if plan.textbook or not plan.parts else simplified(steps, equivalent.admg, problem.gives)

    others = [] if plan.textbook or not plan.parts else _borrowed(equivalent, term)
    return min(
        map(written, [plan, *(each for each in others if each.size < plan.size)]), key=lambda each: each.formula.size
    )


def _borrowed(equivalent: EquivalenceClass, term: Term) -> Iterator[Plan]:
    """The strategies for diagrams often find a shorter formula, which may hold for the whole class.

    They are tried on a member, and on the same with all its invisible edges confounded.
    """
    member, pag = equivalent.admg, equivalent.pag
    idp, goal, siblings = Idp(equivalent, pag), effect_of(member, term), [*member.siblings]
    for head, tails in enumerate(member.parents):
        for tail in members(tails & ~pag.visible[head]):
            siblings[tail] |= 1 << head
            siblings[head] |= 1 << tail
    for graph in member, Admg(member.names, member.parents, member.children, siblings, member.nodes):
        small = project(graph, graph.ancestors(goal.nodes), renumber=False)
        if isinstance(plan := best_plan(small, canonical(small, goal)), Plan) and plan.size <= READABLE:
            with suppress(Stuck):
                yield run(idp.borrowed(goal, plan))


def assumptions(graph: Graph) -> tuple[str, ...]:
    """Also the marks that the rules have added, since a step may rest on them."""
    own = {(a, edge, b) for edge, pairs in graph.edges.items() for a, b in pairs}
    forced = [
        f"{quote(a)} {edge} {quote(b)}"
        for edge, pairs in class_of(graph).pag.edges().items()
        for a, b in pairs
        if (a, edge, b) not in own and (b, edge, a) not in own
    ]
    right = f"This assumes that the {graph.kind.upper()} is right, and that there is no selection bias."
    return (right, f"Its other marks force {listing(forced)}.") if forced else (right,)
