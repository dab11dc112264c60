"""Formulas and proofs come out as an author would write them, and keep their values."""

import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import Model, random_graph, random_query

import docalc as dc
from docalc.kernel.errors import Rejected
from docalc.kernel.proof import Instance
from docalc.kernel.terms import Symbol
from docalc.kernel.verdict import decide

FORK, NAPKIN = "Z -> X -> Y; Z -> Y", "W -> Z -> X -> Y; W <-> X; W <-> Y"
ATE = "E[Y | do(X=1)] - E[Y | do(X=0)]"


def test_a_mean_stands_in_the_term_that_holds_its_outcome():
    formula = dc.identify("E[Y | do(X)]", NAPKIN).require()
    assert formula == dc.parse("[Σ_W E[Y | X, W, Z] P(X | W, Z) P(W)] / [Σ_W P(X | W, Z) P(W)]")


def test_a_range_stands_in_the_term_that_holds_its_outcome():
    assert str(dc.identify("P(Y>0 | do(X=1))", FORK).require()) == "Σ_{Z} P(Y>0 | X=1, Z) P(Z)"


def test_a_ratio_has_no_factor_that_cancels():
    result = dc.identify("P(Y, Z | do(X=1)) / P(Y, Z | do(X=0))", FORK)
    assert result.require() == dc.parse("P(Y | X=1, Z) / P(Y | X=0, Z)")


def test_no_reciprocal_stands_in_a_product():
    graph = "X1 -> X2 -> X3; X1 -> {X3 R2}; X3 -> R1; R3 -> R2 -> R1; X2 -> R3"
    result = dc.identify("P(X1, X2, X3)", graph, missing={f"X{i}": f"R{i}" for i in (1, 2, 3)})
    assert "[1 /" not in str(result.require())


def test_both_arms_cite_one_lemma():
    proof = dc.identify(ATE, NAPKIN).proof
    alone = dc.identify("P(Y | do(X))", NAPKIN).proof
    assert len(proof.steps) <= len(alone.steps) + 4
    assert re.findall(r"by (Lemma \d+)", proof.text()) == ["Lemma 1", "Lemma 1"]
    assert dc.Proof(proof.graph, proof.query, proof.steps) == proof


@pytest.mark.parametrize("values", [[(Symbol("X"), "0")], [(Symbol("X"), Symbol("Z"))], []])
def test_a_lemma_holds_only_at_the_values_that_it_is_given(values):
    answer = dc.identify(ATE, FORK).answer
    (case,) = answer.evidence.cases
    lemma, theorem = case.chains
    first = theorem.steps[0]._replace(instance=Instance(lemma.subject, tuple(values)))
    damaged = case._replace(chains=(lemma, theorem._replace(steps=(first, *theorem.steps[1:]))))
    with pytest.raises(Rejected):
        decide(answer.problem, answer.evidence._replace(cases=(damaged,)))


def test_arguments_keep_the_order_of_the_query():
    proof = dc.identify("P(Y | do(B, A), D, C)", "{C D Z} -> {A B Y}; {A B} -> Y").proof
    for term in (term for step in proof.steps for term in step.right.terms()):
        for events in term.do, term.given:
            assert not {("A", "B"), ("C", "D")} & set(combinations([event.variable for event in events], 2))


@given(st.integers(0, 10**6), st.sampled_from(["{} - {}", "{} / {}", "{} + 2 {}"]))
def test_compound_means_keep_their_value(seed, form):
    graph = random_graph(seed, 5, 0.5, 0.2)
    outcome, conditions = re.fullmatch(r"P\((\w+)[^|]*\| (.*)\)", random_query(seed, graph)).groups()
    arms = [re.sub(r"do\((\w+)", rf"do(\1={state}", f"E[{outcome} | {conditions}]") for state in (1, 0)]
    if result := dc.identify(query := form.format(*arms), graph):
        assert Model(graph, seed).agree(query, result.formula)


@given(st.integers(0, 10**6))
def test_ranges_have_the_value_of_their_definition(seed):
    rng = np.random.default_rng(seed)
    tables = {"Z": ([], ()), "X": (["Z"], (3,)), "Y": (["X", "Z"], (3, 3))}
    network = dc.Network({name: (parents, rng.dirichlet([1] * 3, shape)) for name, (parents, shape) in tables.items()})
    joint = network.cpts["Z"].array[:, None] * network.cpts["Y"].array[1]  # over Z and Y, under do(X=1)
    truths = {
        "P(Y>0 | do(X=1))": joint[:, 1:].sum(),
        "P(Y<=1 | do(X=1), Z>=1)": joint[1:, :2].sum() / joint[1:].sum(),
        "E[Y | do(X=1), 0<=Z<2]": joint[:2].sum(0) @ [0, 1, 2] / joint[:2].sum(),
    }
    for query, truth in truths.items():
        formula = dc.identify(query, FORK).formula
        function = formula.compile()
        arrays = [network.query(term) if term.outcome else [0, 1, 2] for term in function.terms]
        assert np.allclose([float(network.query(query)), float(formula.evaluate(network)), function(*arrays)], truth)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("P(Y>0 | do(X=1))", "not identifiable"),
        ("P(Y>0 | do(X=1)) - P(Y>0 | do(X=0))", "not identifiable"),
        ("P(Y>0 | do(X=1)) + P(Y<=0 | do(X=1))", "undecided"),
        ("P(Y>0 | do(X=1)) - P(Y>0 | do(X=1))", "identified"),
    ],
)
def test_refusals_of_ranges(query, status):
    assert dc.identify(query, "X -> Y; X <-> Y").status == status


def test_a_conflict_needs_three_states():
    query, bow = "P(Y_{X=0}=1 | X=1)", "X -> Y; X <-> Y"
    assert dc.identify(query, bow).status == "not identifiable"
    assert dc.identify(query, bow + '; X [states="0,1"]', ["P(X, Y)", "P(Y | do(X))"]).status == "identified"
