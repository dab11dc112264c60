"""A derivation in outline, on bitsets. Strategies compare plans, and only the winner is written out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from docalc.kernel.bits import Nodes
from docalc.kernel.do_calculus import Effect
from docalc.kernel.sources import States, nodes_of


class Plan(NamedTuple):
    """How to compute a term: the three rules lead to `form`, and one axiom splits that into `parts`.

    With no parts, the data give `form`. A quotient has two; otherwise they are the factors of the chain rule, under
    a sum over `summed`. A quotient with a sum is a harmonic mean: one over the sum of the quotient. Plans are shared,
    so compare and hash them by `id`.
    """

    form: Effect
    parts: tuple["Part", ...]
    summed: Nodes
    quotient: bool
    size: int  # of the formula
    uses: Nodes  # the formula's free variables
    heading: str = ""  # for readers alone
    textbook: bool = False  # back-door or front-door adjustment, which is given as it stands
    via: tuple[Effect, ...] = ()  # terms to pass on the way to `form`, where the way matters
    states: States = frozenset()  # at which the data hold variables that the term does not depend on


class Part(NamedTuple):
    term: Effect
    plan: Plan


def among(states: States, nodes: Nodes) -> States:
    return frozenset([state for state in states if nodes >> state[0] & 1]) if states else states


def with_states(plan: Plan, states: States) -> Plan:
    """The plan at further states. A variable that has a state in it already keeps that."""
    return plan._replace(states=plan.states | among(states, ~nodes_of(plan.states)))


def leaf(form: Effect) -> Plan:
    return Plan(form, (), 0, False, form.nodes.bit_count(), form.nodes)


def total(form: Effect, blocks: Sequence[tuple[Nodes, Plan]]) -> Plan:
    """Total probability and the chain rule. Each block is conditioned on the blocks after it in the list."""
    parts, earlier, uses, size = [], 0, 0, 0
    for block, plan in reversed(blocks):
        parts.append(Part(Effect(block, form.x, form.w | earlier), plan))
        earlier, uses, size = earlier | block, uses | plan.uses, size + plan.size
    summed = earlier & ~form.y
    # Plain terms go first, so that inner sums need no brackets.
    parts.reverse()
    parts.sort(key=lambda part: bool(part.plan.parts))
    return Plan(form, tuple(parts), summed, False, size, uses & ~summed)


def chain_rule(form: Effect, blocks: Sequence[tuple[Nodes, Plan]]) -> Plan:
    """`total`, where a single block is the term itself."""
    return total(form, blocks) if len(blocks) > 1 else blocks[0][1]


def quotient(form: Effect, top: Plan, bottom: Plan, given: Nodes | None = None) -> Plan:
    """P(y | do(x), w) as P(y, given | ...) over P(given | ...), where `given` is w or a part of it."""
    y, x, w = form
    given = w if given is None else given
    return divided(form, Part(Effect(y | given, x, w & ~given), top), Part(Effect(given, x, w & ~given), bottom))


def divided(form: Effect, top: Part, bottom: Part) -> Plan:
    """The term as any quotient that conditioning makes equal to it."""
    return Plan(form, (top, bottom), 0, True, top.plan.size + bottom.plan.size, top.plan.uses | bottom.plan.uses)


def with_parts(plan: Plan, parts: Sequence[Part]) -> Plan:
    uses = 0
    for part in parts:
        uses |= part.plan.uses
    return plan._replace(parts=tuple(parts), size=sum(part.plan.size for part in parts), uses=uses & ~plan.summed)


def smallest(plans: Iterable[Plan | None]) -> Plan | None:
    """The first of the plans with the shortest formula."""
    return min(filter(None, plans), key=lambda plan: plan.size, default=None)
