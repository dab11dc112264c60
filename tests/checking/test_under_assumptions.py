import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_graph

import docalc as dc
from docalc.cli import main

IV, ATE = "Z -> X -> Y; X <-> Y", "E[Y | do(X=1)] - E[Y | do(X=0)]"
BINARY, NO_DEFIERS = IV + '; X [states="0,1"]', "X_{Z=1} >= X_{Z=0}"
COMPLIERS, WALD = "P(X_{Z=1}=1, X_{Z=0}=0)", "(E[Y|Z=1] - E[Y|Z=0]) / (E[X|Z=1] - E[X|Z=0])"
LATE = dc.effect_among_compliers("X", "Y", "Z")


@pytest.mark.parametrize(
    ("one", "other", "graph", "assume", "status"),
    [
        (ATE, "Cov(Z, Y) / Cov(Z, X)", IV, "linear", "equivalent"),
        (ATE, "Cov(X, Y) / Var(X)", IV, "linear", "different"),
        ("Coef(X, Y)", "Cov(Z, Y) / Cov(Z, X)", IV + "; Y -> X", "linear", "equivalent"),
        ("P(Y | do(Z))", "P(Y | Z)", IV, "linear", "equivalent"),
        ("P(Y | do(X))", "P(Y | X)", IV, "linear", "different"),
        ("E[Y | X=1] - E[Y | X=0]", "Cov(X, Y) / Var(X)", "X -> Y", "linear", "equivalent"),
        ("Coef(X, Y)", "E[Y | X=1, W=2] - E[Y | X=0, W=2]", "W -> {X Y}; X -> Y", "linear", "equivalent"),
        (ATE, WALD, IV, "linear", "equivalent"),
        ("E[Y | do(X=1)]", "Coef(X, Y)", IV, "linear", "different"),
        ("Var(X)", "E[X] - E[X] E[X]", BINARY, "linear", "undecided"),
        # These two agree if the errors are normal, and need not otherwise.
        ("E[Y | X=1] - E[Y | X=0]", "Cov(X, Y) / Var(X)", IV, "linear", "undecided"),
        (COMPLIERS, "P(X=1 | Z=1) - P(X=1 | Z=0)", BINARY, NO_DEFIERS, "equivalent"),
        (COMPLIERS, "P(X=1 | Z=1) - P(X=1 | Z=0)", BINARY, None, "different"),
        (LATE, WALD, BINARY, NO_DEFIERS, "equivalent"),
        (LATE, ATE, BINARY, NO_DEFIERS, "different"),
        ("P(X_{Z=1}=0, X_{Z=0}=1)", "0", BINARY, NO_DEFIERS, "equivalent"),
    ],
)
def test_verdicts(one, other, graph, assume, status, tmp_path):
    verdict = dc.equivalent(one, other, graph, assume=assume)
    assert verdict.status == status and verdict.html()
    if verdict:
        verdict.proof.write(tmp_path / "proof.json")
        assert dc.Proof.read(tmp_path / "proof.json") == verdict.proof


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_a_refuting_model_obeys_the_assumption(seed):
    graph = random_graph(seed, 4, directed=0.6, bidirected=0.2)
    for cause, effect in graph.directed[seed % 3 :][:1]:
        worlds = [f"{effect}_{{{cause}={state}}}" for state in (0, 1)]
        binary = graph.replace(states={effect: "0,1"})
        verdict = dc.equivalent(f"P({worlds[1]}=1)", "0.123", binary, assume=f"{worlds[0]} >= {worlds[1]}")
        assert verdict.status == "different"
        assert np.isclose(float(verdict.model.query(f"P({worlds[1]}=1, {worlds[0]}=0)")), 0)


def test_derivations():
    assert dc.check_derivation(f"{ATE}\n= Coef(X, Y)\n= Cov(Z, Y) / Cov(Z, X)", IV, assume="linear").steps
    lines = f"{COMPLIERS}\n= P(X_{{Z=1}}=1) - P(X_{{Z=1}}=1, X_{{Z=0}}=1)\n= P(X_{{Z=1}}=1) - P(X_{{Z=0}}=1)"
    assert [step.rule for step in dc.check_derivation(lines, BINARY, True, assume=NO_DEFIERS).steps][
        -1
    ] == "monotonicity"
    with pytest.raises(dc.ProofError, match="Line 3"):
        dc.check_derivation(lines, BINARY)
    with pytest.raises(dc.DocalcError, match="linear"):
        dc.equivalent(ATE, "Coef(X, Y)", IV)


def test_the_command_saves_a_linear_model(tmp_path):
    arguments = ["equivalent", ATE, "Cov(X, Y) / Var(X)", "-g", IV, "--assume", "linear"]
    assert CliRunner().invoke(main, [*arguments, "--counterexample", str(tmp_path / "m.json")]).exit_code == 1
    assert "parameters" in (tmp_path / "m.json").read_text()


def test_the_three_rules_are_not_tried_on_a_counterfactual():
    sides = [f"E[C_{{A=1}} | C_{{A=0}}=0, A=0, C_{{A={state}}}=0]" for state in (0, 1)]
    assert not dc.equivalent(*sides, 'A -> B -> C; {A B C} [states="0,1"]', assume="C_{A=1} >= C_{A=0}")
