"""When a term without a formula leaves the whole query without one, because nothing else can cancel it.

Two models agree on the data and differ on that term. Each argument here makes them agree on the rest of the query.
"""

from collections.abc import Collection, Mapping
from itertools import permutations

from docalc.kernel.bits import singletons
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg, MixedGraph
from docalc.kernel.labels import twin_labels
from docalc.kernel.missing import ColludingPath, CrissCross
from docalc.kernel.policies import Mixture
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.ranges import as_one_state, ranges_of
from docalc.kernel.separation import connected
from docalc.kernel.terms import ZERO, Covariance, Difference, Expr, Ratio, Term
from docalc.kernel.worlds import Copy, Worlds, subscripted


def cannot_cancel(problem: Problem[MixedGraph], refuted: Mapping[Term, object], formulas: Mapping[Term, Expr]) -> bool:
    """Whether the query has no formula, given certificates for some of its terms and formulas for others."""
    query, graph = problem.subject, problem.graph.admg
    if problem.mixture:
        return _mixture_cannot_cancel(problem.mixture, bool(problem.sources), refuted, formulas)
    # A range may hold just one state, and is then that state.
    plain = [as_one_state(problem.graph, side) for side in (query, *query.children)]
    if isinstance(query, Difference | Ratio) and plain[0] is query:
        tests = [found and set(found[1]) for found in map(ranges_of, query.children)]
        plain[0] = query.with_children(plain[1:]) if tests[0] == tests[1] else query
    query = plain[0]
    if not (sides := contrasted(query)):
        return query in refuted
    one, other = sides if sides[0] in refuted else sides[::-1]
    if other in formulas:
        # The models agree on what has a formula, though a ratio with what may be 0 hides the difference.
        vanishes = any(part == ZERO or isinstance(part, Difference | Covariance) for part in formulas[other].parts())
        return one in refuted and (isinstance(query, Difference) or not vanishes)
    if one not in refuted or twin_labels(one.events + other.events):
        return False
    if one.counterfactual or other.counterfactual:
        observed = project(graph, graph.nodes & ~graph.mask(problem.graph.latent))
        return other in refuted and not problem.sources and _use_other_mechanisms(observed, one, other)
    if isinstance(found := refuted[one], ColludingPath | CrissCross):
        names = found.nodes if isinstance(found, ColludingPath) else (*found, *(problem.missing[n] for n in found))
        nodes, switches = graph.mask(names), graph.mask(varying(query))
        if switches & nodes or any(not nodes & ~graph.children_of(each) for each in singletons(switches)):
            return True  # the obstacle can be built at one side's value alone
        # Otherwise both sides have the same chance of being seen. That cancels in a ratio. In a difference, the two
        # settings reveal it, unless the variable has more states than settings. The criss-cross has no such argument.
        few_states = problem.graph.states.keys() & problem.missing.keys() & {*names}
        if isinstance(query, Ratio) or few_states or isinstance(found, CrissCross):
            return False
    # Let a variable that matters switch the difference between the models off, at the other side's value.
    y, x, w = effect_of(graph, one)
    return bool(connected(graph, y, x | w, over=x) & graph.mask(varying(query)))


def contrasted(query: Expr) -> tuple[Term, ...]:
    """The two sides of a difference or a ratio of terms; none for any other expression."""
    sides = tuple(side for side in query.children if isinstance(side, Term))
    return sides if isinstance(query, Difference | Ratio) and len(sides) == 2 else ()


def varying(query: Expr) -> set[str]:
    """The actions and conditions that differ between the sides of a contrast of one effect at two settings.

    A ratio of joint outcomes has none, since it may factorise and then cancel the factor that has no formula.
    """
    if not contrasted(query):
        return set()
    one, other = contrasted(query)
    roles = [[{event.variable for event in part} for part in (t.outcome, t.do, t.given)] for t in (one, other)]
    if roles[0] != roles[1] or (isinstance(query, Ratio) and len(one.outcome) > 1):
        return set()
    if twin_labels(one.events + other.events):
        return set()
    return {event.variable for event in set(one.do + one.given) ^ set(other.do + other.given)}


def _use_other_mechanisms(graph: Admg, one: Term, other: Term) -> bool:
    """Whether one term uses a variable at a setting of a parent at which the other never does.

    There, let the variable take a new state that its descendants take over. That fixes the first term, and leaves the
    second as it was. A ratio needs it fixed above 0, which is sure only with one outcome.
    """
    terms = subscripted(one), subscripted(other)
    seen = graph.ancestors(graph.mask(event.variable for term in terms for event in term.given))
    for (term, mine), (_, theirs) in permutations([(term, Worlds(graph, term.events)) for term in terms]):
        for node, copies in mine.copies.items() if len(term.outcome) == 1 else ():
            for copy in () if seen >> node & 1 else copies:
                for index, setting in enumerate(copy.parents):
                    rivals = [rival.parents[index] for rival in theirs.copies.get(node, ())]
                    if setting not in rivals and not any(isinstance(each, Copy) for each in (setting, *rivals)):
                        return True
    return False


def _mixture_cannot_cancel(
    mixture: Mixture, has_sources: bool, refuted: Collection[Term], formulas: Mapping[Term, Expr]
) -> bool:
    """A mixture has a formula for all policies only if each of its effects has one (Correa and Bareinboim, 2020)."""
    lacking = [each for each in mixture.sums if not all(term in formulas for term in each.terms())]
    if not lacking or not all(any(term in refuted for term in each.terms()) for each in lacking):
        return False
    # A policy that bears on the outcome may choose a rare state that fixes it. Then only the other side moves.
    apart = isinstance(mixture.definition, Difference) and len(mixture.sums) == 2 and not has_sources
    return len(lacking) == 1 or (apart and bool(mixture.chances))
