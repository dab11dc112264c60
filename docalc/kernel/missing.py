"""Missing values: the rule for odds ratios between indicators, and the certificates that a law cannot be recovered.

Nabi, Bhattacharya and Shpitser (2020) show that the full law, that of the variables with their indicators, has a
formula exactly when no variable is joined to its own indicator by an edge or by a path of colliders. Then each variable
is independent of its indicator given all else, and the rule below gives the formula.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from docalc.kernel.axioms import renaming
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.errors import Rejected, require, require_clauses, require_size
from docalc.kernel.graph import Admg
from docalc.kernel.labels import surely_differ
from docalc.kernel.proof import Step
from docalc.kernel.separation import separated
from docalc.kernel.sources import SEEN
from docalc.kernel.terms import Event, Expr, Ratio, Sum, Symbol, Term, plain, product

MOST_OPEN = 8  # indicators in one odds ratio, whose formula has a factor for each subset
_NO_OBSTACLE = "This does not show that the missing values hide the answer: {}."


class ColludingPath(NamedTuple):
    """From a variable to its own indicator, through colliders alone. With none between, the variable censors itself."""

    nodes: tuple[str, ...]


class CrissCross(NamedTuple):
    """Two adjacent variables that each cause the other's indicator, where the first's indicator causes the second's."""

    first: str
    second: str


def odds(term: Term) -> Expr:
    """P(R | C) / P(R=1 | C)."""
    return Ratio(term, Term([term.outcome[0]._replace(value=SEEN)], term.do, term.given))


def unseen(term: Term, missing: Mapping[str, str]) -> list[str]:
    """The conditions whose indicators the term names, but not at 1."""
    flags = {event.variable for event in term.outcome + term.given if event.value != SEEN}
    return [event.variable for event in term.given if missing.get(event.variable) in flags]


def odds_by_seen(term: Term, missing: Mapping[str, str]) -> Expr:
    """The odds of R, in terms that have fewer of the indicators S of the unseen variables Z away from 1.

    The odds are V(Z) θ, where θ is the odds ratio of highest order among R and S, and V is an alternating product of
    odds with a part of S at 1 (Chen, 2007). If θ does not depend on Z, it can be taken out of the sum that gives
    P(R, S | C), which is observed. So θ = P(R, S | C) / Σ_Z V(Z) P(Z, S, R=1 | C).
    """
    hidden, (own,) = unseen(term, missing), term.outcome
    flags = [event.variable for event in term.given if event.variable in map(missing.get, hidden)]
    require(flags, "the conditions of {} hold no variable whose indicator is away from 1.", term)
    require_size(len(flags), MOST_OPEN, "indicators in one odds ratio")

    def lower_orders(given: Sequence[Event]) -> Expr:
        sides: tuple[list[Expr], list[Expr]] = [], []
        for seen in (some for count in range(1, len(flags) + 1) for some in combinations(flags, count)):
            events = [event._replace(value=SEEN) if event.variable in seen else event for event in given]
            sides[1 - len(seen) % 2].append(odds(Term([own], term.do, events)))
        return Ratio(*map(product, sides)) if sides[1] else sides[0][0]

    summed = [plain(event.variable) if event.variable in hidden else event for event in term.given]
    context = [event for event in term.given if event.variable not in (*hidden, *flags)]
    pattern = Term([own, *(event for event in term.given if event.variable in flags)], term.do, context)
    joint = Term([*(event for event in summed if event not in context), own._replace(value=SEEN)], term.do, context)
    below = Sum(map(Symbol, hidden), product([lower_orders(summed), joint]))
    return Ratio(product([lower_orders(term.given), pattern]), below)


def check_odds_ratio(missing: Mapping[str, str], graph: Admg, before: Expr, step: Step) -> None:
    """Accept `odds_by_seen` if each unseen variable is independent of its own indicator given the rest."""
    term = before.children[0] if isinstance(before, Ratio) else None
    if not (type(term) is Term and term.distinct and len(term.outcome) == 1 and before == odds(term)):
        raise Rejected("the rule for odds ratios rewrites odds such as P(R | C) / P(R=1 | C).")
    require(renaming(odds_by_seen(term, missing), step.after), "the odds {} do not become {}.", before, step.after)
    y, x, w = effect_of(graph, term)
    for name in unseen(term, missing):
        variable, flag = graph.mask([name]), graph.mask([missing[name]])
        holds = separated(graph, variable, flag, (y | x | w) & ~(variable | flag), over=x)
        require(holds, "the rest of {} does not separate {} from its indicator.", term, name)


def check_colluding_path(
    graph: Admg, query: Term, sources: Sequence[Term], missing: Mapping[str, str], found: ColludingPath
) -> None:
    """Accept that the query has no formula.

    Let all variables be fair coins, and the path pass on a parity. In the rows that lack the path's first variable,
    its parity with the colliders can then have any bias, and no source shows it.
    """
    require(len(set(found.nodes)) == len(found.nodes) > 1, _NO_OBSTACLE, "its path must have two ends")
    (name, *colliders, flag), (y, x, w) = found.nodes, effect_of(graph, query)
    path, own = graph.mask(found.nodes), graph.mask([flag])
    joined = all(
        (_points(graph, a, b) or b not in colliders)
        and (_points(graph, b, a) or a not in colliders)
        and (_points(graph, a, b) or _points(graph, b, a))
        for a, b in pairwise(found.nodes)
    ) and all(graph.siblings_of(graph.mask([a])) & graph.mask([b]) for a, b in pairwise(colliders))
    state = next((value for variable, value, _ in query.events if variable == flag), None)
    lacks = not isinstance(state, str) or surely_differ(state, SEEN)
    faults = {
        "its path must join a variable to its own indicator": missing.get(name) != flag,
        "every node between the ends must be a collider": not joined,
        "nothing on it may be set": x & path or any(effect_of(graph, source).x & path for source in sources),
        "the query must name the variable and the colliders": path & ~own & ~(y | w),
        "the query must ask about rows that lack the variable": not y & path or not (lacks or y & path == own),
    }
    require_clauses(_NO_OBSTACLE, faults)


def check_criss_cross(
    graph: Admg, query: Term, sources: Sequence[Term], missing: Mapping[str, str], found: CrissCross
) -> None:
    """Accept that the query has no formula (Nabi and Bhattacharya, 2022). P(first | second) alone has one."""
    require(set(found) <= missing.keys(), _NO_OBSTACLE, "both variables must have missing values")
    (y, x, w), names = effect_of(graph, query), [*found, *(missing[name] for name in found)]
    first, second, first_flag, second_flag = (graph.mask([name]) for name in names)
    pairs = (first, second_flag), (second, first_flag), (first_flag, second_flag)
    causes = graph.children_of(first) & second
    faults = {
        "the four nodes must differ": len(set(names)) < 4,
        "it lacks an edge": not all(graph.children_of(a) & b for a, b in pairs)
        or not (_points(graph, *found) or _points(graph, *found[::-1])),
        "no source may set one of its nodes": any(effect_of(graph, each).x & graph.mask(names) for each in sources),
        "the query may not name the indicators": (y | x | w) & (first_flag | second_flag),
        "the query may set the first variable only if that causes the second": x & second or (x & first and not causes),
        "the query must ask about more than the first given the second": not y & (first | second) or w & second,
    }
    require_clauses(_NO_OBSTACLE, faults)


def _points(graph: Admg, one: str, other: str) -> bool:
    """Whether an edge between the two has an arrowhead at the other."""
    node = graph.mask([one])
    return bool((graph.children_of(node) | graph.siblings_of(node)) & graph.mask([other]))
