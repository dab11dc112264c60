"""Every rule, and the problems in which each holds."""

from collections.abc import Sequence
from functools import partial

from docalc.kernel.contexts import check_rule_in_context
from docalc.kernel.counterfactual import COUNTERFACTUAL_RULES
from docalc.kernel.do_calculus import RULES, check_rule
from docalc.kernel.graph import MixedGraph
from docalc.kernel.linear import linear_rules
from docalc.kernel.linear_model import structure_of
from docalc.kernel.missing import check_odds_ratio
from docalc.kernel.monotonicity import rules_under
from docalc.kernel.problem import Problem
from docalc.kernel.proof import AXIOM_RULES, Chain, Rule
from docalc.kernel.states import check_states

ALL_RULES: dict[str, Rule] = dict.fromkeys(RULES, check_rule) | COUNTERFACTUAL_RULES | AXIOM_RULES


def rules_for(problem: Problem[MixedGraph], chains: Sequence[Chain]) -> dict[str, Rule]:
    """The rules that a proof of these chains may use in a causal diagram."""
    rules = ALL_RULES | {"states": lambda _, *step: check_states(problem.graph, *step)}
    rules |= {"odds ratio": partial(check_odds_ratio, problem.missing)} if problem.missing else {}
    rules |= rules_under(problem.graph, problem.assumptions.monotone)
    if problem.graph.absent:
        rules |= dict.fromkeys(RULES, lambda _, *step: check_rule_in_context(problem.graph, *step))
    if problem.assumptions.linear:
        # The other rules are for acyclic graphs.
        rules = ({} if structure_of(problem.graph).cyclic else rules) | linear_rules(problem.graph, chains)
    return rules
