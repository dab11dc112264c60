import random

import numpy as np
import pytest
from families import napkins
from models import Model, random_graph, random_query
from steps import chains

import docalc as dc

FRONT_DOOR, BACK_DOOR = "X -> M -> Y; X <-> Y", "Z -> X -> Y; Z -> Y"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"


@pytest.mark.parametrize(
    ("one", "other", "graph"),
    [
        ("P(Y|do(X))", "Σ_{M,X'} P(Y|X',M) P(M|X) P(X')", FRONT_DOOR),
        ("P(Y|do(X))", "Σ_Z (P(X,Y,Z) / P(X|Z))", BACK_DOOR),
        ("P(y|do(x))", "Σ_w P(y|x,z,w) P(x|z,w) P(w) / Σ_w P(x|z,w) P(w)", NAPKIN),
        ("Σ_A P(Y|X,A) P(A)", "Σ_B P(Y|X,B) P(B)", "X <- A -> B -> Y; X -> Y"),
        ("Σ_Z P(Y|X,Z) P(Z)", "Σ_M P(M|X) Σ_{X'} P(Y|X',M) P(X')", "X -> M -> Y; X <- Z -> Y"),
        ("E[Y|do(X=1)] - E[Y|do(X=0)]", "Σ_Z (E[Y|X=1,Z] - E[Y|X=0,Z]) P(Z)", BACK_DOOR),
        ("E[Y|do(X)]", "Σ_M P(M|X) Σ_{X'} E[Y|X',M] P(X')", FRONT_DOOR),
        ("P(Y|do(X))", "Σ_U P(Y|X,U) P(U)", "U -> {X Y}; X -> Y; U [latent]"),
        ("P(Y|do(X,Z))", "P(Y|do(X))", "Z -> X -> Y; X <-> Y"),
        ("P(A,B)", "P(A) P(B)", "A -> C <- B"),
        ("Σ_B P(D|A,B,C) P(B|A)", "Σ_B P(D|A',B,C) P(B|A')", "A -> B -> C -> D; B <-> D"),
    ],
)
def test_equal_expressions_get_a_proof(one, other, graph):
    for verdict, ends in ((dc.equivalent(one, other, graph), other), (dc.equivalent(other, one, graph), one)):
        assert verdict.status == "equivalent"
        assert str(verdict.proof.formula).lower() == str(dc.parse(ends)).lower()


@pytest.mark.parametrize(
    ("one", "other", "graph"),
    [
        ("P(Y|do(X))", "P(Y|X)", NAPKIN),
        ("P(Y|do(X))", "Σ_M P(M|X) P(Y|X,M)", FRONT_DOOR),
        ("P(Y=yes|do(X=a))", "Σ_Z P(Y=yes|X=b,Z) P(Z)", BACK_DOOR),
        ("P(Y=0)", "1 - P(Y=1)", BACK_DOOR),
    ],
)
def test_different_expressions_get_a_model(one, other, graph):
    verdict = dc.equivalent(one, other, graph)
    assert verdict.status == "different"
    assert not verdict
    assert np.abs(verdict.model.query(f"{one} - ({other})").values).max() > 1e-4


def test_neither_proved_nor_refuted_is_undecided():
    assert dc.equivalent("Σ_X 1", "Σ_{X'} [P(X') / P(X')]", "X").status == "equivalent"
    assert dc.equivalent("E[Y] / E[Y]", "1", "Y").status == "undecided"


def test_verdicts_on_random_formulas():
    proved = total = 0
    for seed in range(120):
        graph = random_graph(seed, 6, 0.5, 0.15)
        if result := dc.identify(random_query(seed, graph), graph):
            formulas = [result.formula, *(other.formula for other in result.alternatives(2))]
            for one, other in zip([result.query, *formulas], formulas[::-1], strict=False):
                verdict = dc.equivalent(one, other, graph)
                assert verdict.status != "different"
                proved, total = proved + bool(verdict), total + 1
            other_graph = graph.replace(bidirected=[*graph.bidirected, random.Random(seed).sample(graph.nodes, 2)])
            verdict = dc.equivalent(result.query, result.formula, other_graph)
            assert verdict.status in (
                "undecided",
                ["different", "equivalent"][Model(other_graph).agree(result.query, result.formula)],
            )
    assert proved > 0.95 * total


PEARL = """
# Pearl's derivation, with some steps left out
P(y|do(x)) = sum_m P(y|do(x),m) P(m|do(x))
  2. = sum_m P(y|do(m)) P(m|x)   # rules 2 and 3

  = sum_m P(m|x) sum_{x'} P(y|x',m) P(x')
"""


def test_a_typed_derivation_is_filled_in():
    proof = dc.check_derivation(PEARL, FRONT_DOOR)
    assert proof.formula == dc.identify("P(Y|do(X))", FRONT_DOOR).formula
    assert [step.heading[:6] for step in proof.steps if step.heading] == ["Line 3", "Line 4", "Line 6"]
    assert len(proof.steps) == 7


def test_the_lines_of_found_proofs_check_as_typed():
    for seed in range(150):
        graph = random_graph(seed, 6, 0.5, 0.2)
        proof = dc.identify(random_query(seed, graph), graph).proof
        if proof and len(chains(proof)) == 1:
            text = "\n".join(map(str, [proof.query, *(step.right for step in proof.steps)]))
            assert dc.check_derivation(text, graph).formula == proof.formula


def test_a_wrong_line_shows_the_open_path_and_a_model():
    with pytest.raises(dc.ProofError, match=r"Line 2 does not follow from line 1") as caught:
        dc.check_derivation("P(Y|do(X))\n= P(Y|X)", BACK_DOOR)
    assert str(caught.value.path) == "X <- Z -> Y"
    assert caught.value.model.graph.nodes == ("Z", "X", "Y")


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("P(Y)\nP(Y|", dc.DocalcError, "Line 2: .*column 5"),
        ("P(Y)\nP(Q)", dc.DocalcError, "Line 2: There is no variable 'Q'"),
        ("P(Y)", dc.DocalcError, "at least two"),
        pytest.param("P(Y)\n" * 10_001, dc.DocalcError, "Too many lines", id="long"),
        ("E[Y] / E[Y]\n1", dc.Undecided, "Line 2 may or may not"),
    ],
)
def test_other_faults(text, error, message):
    with pytest.raises(error, match=message):
        dc.check_derivation(text, BACK_DOOR)


def test_rules_by_hand():
    line = dc.parse("Σ_Z P(Y|do(X),Z) P(Z|do(X))")
    line = dc.apply_rule(2, line, BACK_DOOR, "X", term="P(Y|do(X),Z)")
    assert dc.apply_rule(3, line, BACK_DOOR, "X") == dc.parse("Σ_Z P(Y|X,Z) P(Z)")
    assert dc.apply_rule("rule 3", "P(Z)", BACK_DOOR, ["X", "Y"]) == dc.parse("P(Z|do(X,Y))")
    assert dc.apply_rule(2, "P(M=1|X=0)", FRONT_DOOR, "X") == dc.parse("P(M=1|do(X=0))")
    assert dc.apply_rule(1, "P(C|B)", "A -> B -> C", "A") == dc.parse("P(C|A,B)")
    with pytest.raises(dc.ProofError) as caught:
        dc.apply_rule(2, "P(Y|do(X))", BACK_DOOR, "X")
    assert caught.value.path.nodes == ("X", "Z", "Y")
    with pytest.raises(dc.DocalcError, match="Pick one"):
        dc.apply_rule(2, "P(Y|do(X),Z) P(Z|do(X))", BACK_DOOR, "X")
    with pytest.raises(dc.DocalcError, match="role that fits"):
        dc.apply_rule(2, "P(Y)", BACK_DOOR, "X")


def test_a_product_of_interleaved_c_factors_is_proved():
    graph = "X -> A -> Y; B -> {X A C}; C -> Y; X <-> {Y B C}; Y <-> B"
    assert dc.equivalent("P(y|do(x))", "Σ_{a,b,c} P(a|x,b) Σ_x P(y|b,x,a,c) P(c|b,x) P(x|b) P(b)", graph)


def test_a_derivation_may_state_lemmas_first():
    text = """
    P(m|do(x)) = P(m|x).
    P(y|do(m)) =
        sum_x P(y|x,m) P(x),
    P(y|do(x)) = sum_m P(m|do(x)) P(y|do(m))
    P(y|do(x)) = sum_m P(m|x) sum_x P(y|x,m) P(x).
    """
    proof = dc.check_derivation(text, FRONT_DOOR)
    assert [str(chain[0].left) for chain in chains(proof)] == ["P(M | do(X))", "P(Y | do(M))", "P(Y | do(X))"]
    assert proof.formula == dc.identify("P(Y|do(X))", FRONT_DOOR).formula
    with pytest.raises(dc.ProofError, match="Line 2 does not follow from the side before it"):
        dc.check_derivation(text.replace("= P(m|x).", "= P(m)"), FRONT_DOOR)


def test_the_open_path_is_found_among_several_changes():
    with pytest.raises(dc.ProofError) as caught:
        dc.check_derivation("Σ_m P(y|do(x),m) P(m|do(x)) = Σ_m P(y|x,m) P(m|x)", FRONT_DOOR)
    assert str(caught.value.path) == "X <-> Y"


def test_a_label_that_is_meant_as_an_index_is_not_called_different():
    graph = "Z -> X -> Y; Z -> Y"
    assert dc.equivalent("P(Y=y | do(X=x))", "Σ_z P(Y=y | X=x, Z=z) P(Z=z)", graph)
    with pytest.raises(dc.DocalcError, match="label of one state"):
        dc.equivalent("P(Y | do(X))", 'Σ_z P(Y | X, Z="z") P(Z="z")', graph)


def test_tiny_values_are_told_apart():
    assert dc.equivalent("P(Y) / 1000000000000", "P(X) / 1000000000000", BACK_DOOR).status == "different"


def test_a_long_formula_equals_its_query_from_either_side():
    graph = napkins(40)
    formula = dc.identify("P(Y | do(X))", graph).formula
    for one, other in ("P(Y | do(X))", formula), (formula, "P(Y | do(X))"):
        proof = dc.equivalent(one, other, graph).proof
        assert (proof.query, proof.formula) == (dc.parse(one), dc.parse(other))


@pytest.mark.parametrize(
    "text",
    [
        "0 = P(Y)",
        "1 = P(Y)",
        "2 = P(Y) = Σ_X P(X, Y)",
        "(1) = P(Y)",
        "0 = P(Y)\n= P(Y)",
        "P(X) = P(X)\n0 = P(Y)",
        "1. 0 = P(Y)",
    ],
)
def test_a_constant_at_the_start_of_a_line_is_no_line_number(text):
    with pytest.raises(dc.ProofError, match="does not follow"):
        dc.check_derivation(text, BACK_DOOR)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("1 = Σ_Y P(Y)", "1"),
        ("0 = P(Y) - P(Y)", "0"),
        ("1. P(Y)\n2. = Σ_X P(X, Y)", "P(Y)"),
        ("P(Y)\n  1  = Σ_X P(X, Y)\n  2  = Σ_X P(Y | X) P(X)", "P(Y)"),
    ],
)
def test_constants_and_line_numbers_are_told_apart(text, query):
    assert dc.check_derivation(text, BACK_DOOR).query == dc.parse(query)


def test_a_proof_that_repeats_a_variable_can_be_typed_back_in():
    graph, query = 'C [states="0,1"]; C -> D; C -> J', "P(C=0, C_{D=1, J=0}=0)"
    assert str(dc.check_derivation(f"{query} = P(C=0, C=0) = 1 - P(C=1)", graph).formula) == "1 - P(C=1)"
    assert dc.equivalent("P(C=1, D=1, C>=1)", "P(C=1, D=1)", graph)
    assert not dc.equivalent("P(C=0, C=1)", "P(C=1)", graph)
    assert dc.equivalent("P(D=0, C=1 | C=1)", "P(D=0 | C=1)", graph)
    assert dc.equivalent("E[D | C=0, C=0]", "E[D | C=0]", graph)
    assert "C stands twice" in dc.equivalent("P(C | D, C)", "P(C)", graph).reason
    with pytest.raises(dc.DocalcError, match="C stands twice"):
        dc.equivalent("P(D | do(C), C)", "P(D | C)", graph)
