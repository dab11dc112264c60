"""The three rules of do-calculus (Pearl, Causality, Theorem 3.4.1), each read in either direction."""

from collections.abc import Callable
from typing import NamedTuple

from docalc.kernel.bits import Nodes, first
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg
from docalc.kernel.proof import Separation, Step
from docalc.kernel.separation import separated
from docalc.kernel.terms import Expr, Term

RULES = {
    "rule 1": "inserts or deletes observations",
    "rule 2": "exchanges actions for observations, or the reverse",
    "rule 3": "inserts or deletes actions",
}


class Effect(NamedTuple):
    """P(y | do(x), w), with the values left out."""

    y: Nodes
    x: Nodes = 0
    w: Nodes = 0

    @property
    def nodes(self) -> Nodes:
        return self.y | self.x | self.w


def effect_of(graph: Admg, term: Term) -> Effect:
    y, x, w = [graph.mask([event[0] for event in part]) if part else 0 for part in (term.outcome, term.do, term.given)]
    return Effect(y, x, w)


def side_condition(graph: Admg, rule: str, one: Effect, other: Effect) -> tuple[Nodes, ...] | None:
    """The arguments of `separated` that let the rule turn one effect into the other; None if it never does that."""
    x, w = one.x & other.x, one.w & other.w
    acted, seen = one.x ^ other.x, one.w ^ other.w
    if one.y != other.y or x not in (one.x, other.x) or w not in (one.w, other.w):
        return None
    if rule == "rule 1" and seen and not acted:
        return one.y, seen, x | w, x, 0
    if rule == "rule 2" and acted and acted == seen:
        return one.y, acted, x | w, x, acted
    if rule == "rule 3" and acted and not seen:
        earlier = first(acted) - 1 if graph.is_ordered else 0  # no path from the actions passes these
        return one.y, acted, x | w, x | acted & ~graph.ancestors(w, graph.nodes & ~(x | earlier)), 0
    return None


def check_rule(graph: Admg, before: Expr, step: Step, holds: Callable[..., bool] = separated) -> Separation:
    """The separation that licenses the step."""
    rule, after = step.rule, step.after
    if not (isinstance(before, Term) and isinstance(after, Term) and type(before) is type(after)):
        raise Rejected("{} turns one term into one term of the same kind.", rule)
    for term in before, after:
        require(term.distinct, "{} does not apply to {}, which has a subscript or names a variable twice.", rule, term)
    one, other = effect_of(graph, before), effect_of(graph, after)
    same_values = len({*before.events, *after.events}) == (one.nodes | other.nodes).bit_count()
    if not same_values or not (needed := side_condition(graph, rule, one, other)):
        raise Rejected("{} only {}, so it cannot turn {} into {}.", rule, RULES[rule], before, after)
    separation = Separation(*map(graph.named, needed))
    require(holds(graph, *needed), "{} needs {}.", rule, separation)
    return separation
