"""Recovery from missing values by inverse probability weighting (Mohan, Pearl and Tian, 2013, Theorem 2).

P(V) is P(V, R=1) / P(R=1 | V), and the chain rule splits the divisor into one mechanism for each indicator.
"""

from docalc.graph.order import before
from docalc.kernel.bits import Nodes, members, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.sources import SEEN, Source, States, nodes_of
from docalc.search.multisource.available import Available
from docalc.search.plan import Part, Plan, among, chain_rule, divided, quotient, smallest, total, with_states


def reweighted(available: Available, source: Source, form: Effect, fixed: States) -> Plan | None:
    """A plan for a canonical term that the source would give if it had no missing values."""
    y, x, w = form
    given = (x | w) & ~(source.do | source.context)
    term = Effect(y, source.do, given | source.context)
    if not source.partial or (y | given) & ~source.outcome or y & source.context or available.canonical(term) != form:
        return None
    if not among(source.states, form.nodes) <= fixed:
        return None
    # A condition needs no weights of its own if it is complete, or if its missingness says nothing about the outcome.
    seen = source.indicators(given) & ~(y | term.w | term.x)
    seen &= ~available.canonical(Effect(y, term.x, term.w | seen)).nodes
    if available.canonical(Effect(y, term.x, term.w | seen)) != form:
        seen = 0
    weighted = sum(node for node in singletons(given) if source.indicators(node) & ~seen)
    plans = []
    for inner, extra in dict.fromkeys([(weighted, seen), (given & source.partial, 0), (given, 0)]):
        states, conditions = source.states | _all_seen(extra), (term.w | extra) & ~inner
        top = _marginal(available, source, y | inner, conditions, states)
        bottom = _marginal(available, source, inner, conditions, states) if top and inner else None
        if top and (bottom or not inner):
            plan = quotient(term._replace(w=term.w | extra), top, bottom, inner) if bottom else top
            plans.append(with_states(plan, states))
    return smallest(plans)


def _marginal(available: Available, source: Source, nodes: Nodes, context: Nodes, states: States) -> Plan | None:
    """P(nodes | context), from the joint of the nodes and all that their missingness depends on."""

    def known(outcome: Nodes, given: Nodes, seen: Nodes = 0) -> Plan | None:
        return available.leaf(
            available.canonical(Effect(outcome, source.do, context | given)), states | _all_seen(seen)
        )

    if plan := known(nodes, 0):
        return plan
    mechanisms = source.indicators(source.partial) & source.outcome & ~nodes_of(states)
    if (nodes | context) & mechanisms:
        return None
    substantive = source.outcome & ~(mechanisms | context | nodes_of(states))
    joint, indicators, wanted = 0, 0, nodes
    while wanted != joint:
        joint, indicators = wanted, source.indicators(wanted) & mechanisms
        wanted |= available.canonical(Effect(indicators, source.do, substantive | context)).nodes & substantive
    term, causes = Effect(nodes, source.do, context), joint & ~nodes
    if causes and (conditional := known(nodes, causes)) and (prior := known(causes, 0)):
        return total(term, [(nodes, conditional), (causes, prior)])  # missing at random: no weights are needed
    blocks = []
    for node in reversed(singletons(indicators)):
        if not (plan := known(node, joint | before(node, indicators), indicators)):
            return None
        blocks.append((node, plan))
    if not (blocks and (cases := known(joint | indicators, 0, indicators))):
        return None
    complete, weight = term._replace(y=joint | indicators), Effect(indicators, source.do, context | joint)
    plan = divided(term._replace(y=joint), Part(complete, cases), Part(weight, chain_rule(weight, blocks)))
    plan = plan._replace(states=_all_seen(indicators))
    return total(term, [(joint, plan)]) if causes else plan


def _all_seen(indicators: Nodes) -> States:
    return frozenset([(node, SEEN) for node in members(indicators)])
