"""Finding a proof that leads from one expression to another."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from docalc.errors import DocalcError
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.axioms import renaming
from docalc.kernel.errors import Rejected
from docalc.kernel.monotonicity import Monotone
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain
from docalc.kernel.terms import Expr, Term
from docalc.proof.proof import Proof
from docalc.search.answer import Answer, Case
from docalc.search.assumptions import stated
from docalc.search.contexts.terms import prove_equal_in_contexts
from docalc.search.draft import Draft
from docalc.search.equality import prove_equal
from docalc.search.problems import problem_on
from docalc.search.rewrites import Rewrite, write_tidily
from docalc.search.solve import solve
from docalc.search.states import prove_equal_by_states
from docalc.syntax.printer import READABLE

NOTHING = Assumptions()
Chains = tuple[Chain, ...]
Search = Callable[[Expr, Expr], list[Rewrite] | None]


def proof_of(graph: Graph, query: Expr, chains: Chains, assumptions: Assumptions = NOTHING) -> Proof:
    problem = problem_on(graph, query, assume=stated(assumptions))
    return Proof.of(Answer(problem, [Case(problem, None, written=chains)]))


def prove(
    graph: Graph, one: Expr, other: Expr, by_states: bool = False, assumptions: Assumptions = NOTHING
) -> Proof | None:
    """By folding both sides; failing that, by way of their formulas. `by_states` also uses states and monotonicity."""
    graph.admg  # noqa: B018 (a pattern is refused here)
    monotone = assumptions.monotone
    if by_states and not monotone and (one.variables() | other.variables()).isdisjoint(graph.states):
        return None
    search: Search = (
        partial(prove_equal_by_states, graph, monotone=monotone) if by_states else partial(prove_equal, graph.admg)
    )
    if graph.absent:
        search = partial(prove_equal_in_contexts, graph, search)
    # Folding takes seconds on a long formula, which is most often the one that identification gave.
    long = any(isinstance(a, Term) and b.size > READABLE for a, b in ((one, other), (other, one)))
    for by_formulas in (long, not long):
        with suppress(DocalcError, Rejected):
            if (chains := _chains(graph, one, other, by_formulas, search, monotone if by_states else ())) is not None:
                proof = proof_of(graph, one, chains, assumptions)
                if renaming(proof.formula.expr, other):
                    return proof
    return None


def _chains(
    graph: Graph, one: Expr, other: Expr, by_formulas: bool, search: Search, monotone: Monotone
) -> Chains | None:
    """From one side to the other; or to its formula, over to the other's formula, and back to that side by a lemma."""
    there, back = (_identified(graph, side, monotone) if by_formulas else () for side in (one, other))
    draft, end = Draft(graph.admg, one), Draft(graph.admg, other)
    for each, chains in (draft, there), (end, back):
        for step in chains[-1].steps if chains else ():
            each.add(step)
    if (middle := search(draft.line, end.line)) is None:
        return None
    write_tidily(draft, middle)
    if not renaming(draft.line, end.line):
        draft.rewrite_at((), end.line, "algebra")
    if back:
        draft.rewrite_at((), other, "lemma")
    lemmas: dict[Expr, Chain] = {}
    for chain in (*there[:-1], *back):
        lemmas.setdefault(chain.subject, chain)
    return (*lemmas.values(), *draft.chains())


def _identified(graph: Graph, side: Expr, monotone: Monotone) -> Chains:
    """The chains that lead to the side's formula; none if it needs none, or has none."""
    problem = Problem(side, graph, assumptions=Assumptions(monotone=tuple(monotone)))
    if all(map(problem.gives, side.needs())) or not (answer := solve(problem)).formula:
        return ()
    return answer.cases[0].evidence.chains
