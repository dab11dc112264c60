"""The rule for monotonicity, and the other rules and the certificates under that assumption."""

import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monotone import random_events, random_problem

import docalc as dc
from docalc.kernel.assumptions import Assumptions, Monotonicity
from docalc.kernel.errors import Rejected
from docalc.kernel.monotonicity import can_occur, rules_under, without_effects
from docalc.kernel.proof import Step
from docalc.kernel.terms import ZERO, Event, Term
from docalc.kernel.verdict import decide
from docalc.search.assumptions import read_assumptions
from docalc.search.problems import read_problem
from docalc.search.solve import solve
from docalc.search.worlds import possible_world

IV, NO_DEFIERS = dc.Graph('Z -> X -> Y; X <-> Y; W; X [states="0,1"]'), "X_{Z=1} >= X_{Z=0}"


def accepts(graph, assume, rule, before, after):
    rules = rules_under(graph, read_assumptions(assume, graph).monotone)
    with suppress(Rejected):
        rules[rule](graph.admg, before, Step(rule, (), after))
        return True
    return False


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_every_accepted_step_holds_in_a_monotone_model(seed):
    rng, (graph, assume, model, *pair) = random.Random(seed), random_problem(seed)
    for _ in range(10):
        events = dc.parse(f"P({', '.join(random_events(rng, graph, *pair, 4))})").expr.outcome
        split = rng.choice([2, 3])
        before = Term(events[:split], (), events[split:3])
        others = [Term(events[1:split], (), events[split:3]), Term(events[:split]), Term([*events[:split], events[3]])]
        for after in ZERO, *others:
            if accepts(graph, assume, "monotonicity", before, after):
                assert np.allclose(model.value(before)[1], model.value(after)[1])


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_what_can_occur_has_a_monotone_unit(seed):
    rng, (graph, assume, model, *pair) = random.Random(seed), random_problem(seed, nodes=3, most=81)
    monotone = read_assumptions(assume, graph).monotone
    complete = all(len(model.functions[v]) == model.size[v] ** model.functions[v][0].size for v in graph.nodes)
    for _ in range(10 * complete):
        term = dc.parse(f"P({', '.join(random_events(rng, graph, *pair, 3))})").expr
        world = possible_world(graph.admg, term.outcome)
        if world is not None and can_occur(monotone, graph.admg, term.outcome, world):
            assert model.value(term)[1] > 0


@pytest.mark.parametrize(
    ("rule", "before", "after", "holds"),
    [
        ("monotonicity", "P(X_{Z=1}=0, X_{Z=0}=1)", "0", True),
        ("monotonicity", "P(X_{Z=1}=1, X_{Z=0}=0)", "0", False),
        ("monotonicity", "P(Z=1, X=0, X_{Z=0}=1)", "0", True),
        ("monotonicity", "P(X_{Z=1}=1, X_{Z=0}=1)", "P(X_{Z=0}=1)", True),
        ("monotonicity", "P(X_{Z=1}=1, X_{Z=0}=1)", "P(X_{Z=1}=1)", False),
        ("monotonicity", "E[Y_{Z=1} | X_{Z=0}=1]", "E[Y_{X=1} | X_{Z=0}=1]", True),
        ("monotonicity", "E[Y_{Z=1} | X_{Z=0}=0]", "E[Y_{X=0} | X_{Z=0}=0]", False),
        ("independence", "P(W | X_{Z=1}=1, X_{Z=0}=0)", "P(W)", True),
        ("independence", "P(W | X_{Z=1}=0, X_{Z=0}=1)", "P(W)", False),
        ("consistency", "P(X_{Z=0}=1 | X_{Z=1}=0, X_{Z=0}=1)", "1", False),
    ],
)
def test_single_steps(rule, before, after, holds):
    sides = [dc.parse(text).expr for text in (before, after)]
    assert accepts(IV, NO_DEFIERS, rule, *sides) == accepts(IV, NO_DEFIERS, rule, *sides[::-1]) == holds


def test_a_third_state_leaves_the_greater_side_open():
    sides = [dc.parse(text).expr for text in ("P(X_{Z=1}=1, X_{Z=0}=1)", "P(X_{Z=0}=1)")]
    for states in {}, {"X": [0, 1, 2]}:
        assert not accepts(IV.replace(states=states), NO_DEFIERS, "monotonicity", *sides)


def test_a_proof_needs_its_assumption():
    answer = solve(read_problem("P(X_{Z=1}=1, X_{Z=0}=0)", IV, assume=NO_DEFIERS))
    for assume in None, "X_{Z=1} <= X_{Z=0}", "Y_{X=1} >= Y_{X=0}":
        with pytest.raises(Rejected):
            decide(replace(answer.problem, assumptions=read_assumptions(assume, IV)), answer.evidence)


@pytest.mark.parametrize("query", ["P(X_{Z=1}=1, X_{Z=0}=0)", "P(Y_{X=1} | X_{Z=1}=1, X_{Z=0}=0)"])
def test_a_certificate_that_ignores_the_assumption_is_rejected(query):
    answer = solve(read_problem(query, IV))
    assert answer.status == "not identifiable"
    with pytest.raises(Rejected):
        decide(replace(answer.problem, assumptions=read_assumptions(NO_DEFIERS, IV)), answer.evidence)


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_both_sides_are_equal_without_the_effects(seed):
    graph, assume, _, cause, effect = random_problem(seed)
    smaller = without_effects(graph, read_assumptions(assume, graph).monotone)
    assert cause not in graph.replace(directed=smaller.edges["->"]).ancestors(effect)


def test_an_assumption_about_two_variables_is_rejected():
    odd = Monotonicity(Event("X", None, (Event("Z", "1"),)), Event("Y", None, (Event("Z", "0"),)))
    answer = solve(read_problem("P(X)", IV))
    with pytest.raises(Rejected):
        decide(replace(answer.problem, assumptions=Assumptions(monotone=(odd,))), answer.evidence)
