"""False claims about counterfactuals get a model in which the user can see the two sides differ."""

import pickle

import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main


@pytest.mark.parametrize(
    ("one", "other", "graph"),
    [
        ("P(Y_{X=1}=1, Y_{X=0}=0)", "P(Y=1 | X=1) - P(Y=1 | X=0)", "X -> Y"),
        ("P(Y_{X=1}=1, Y_{X=0}=0)", "P(Y=1 | X=1) P(Y=0 | X=0)", "X -> Y"),
        ("P(Y_{X=0}=0 | X=1, Y=1)", "P(Y=0 | do(X=0))", "X -> Y; X <-> Y"),
        ("E[Y_{X=1, M_{X=0}}]", "Σ_{L, M} E[Y | X=1, L, M] P(L | X=1) P(M | X=0)", "X -> L -> {M Y}; X -> M -> Y"),
        ('P("a `b"_{if=yes}="-x y" | "a `b"=no)', 'P("a `b"="-x y" | if=yes)', 'if -> "a `b"'),
    ],
)
def test_a_structural_model_refutes_what_no_table_can(one, other, graph):
    verdict = pickle.loads(pickle.dumps(dc.equivalent(one, other, graph)))
    assert verdict.status == "different" and isinstance(verdict.model, dc.StructuralModel)
    values = [float(verdict.model.query(side)) for side in (one, other)]
    assert abs(values[0] - values[1]) > 1e-4 and all(f"{value:.3f}" in verdict.reason for value in values)
    own, given = verdict.model.graph.project(), dc.Graph(graph)
    assert set(own.directed) <= set(given.directed) and set(own.bidirected) <= set(given.bidirected)
    assert "In that model" in verdict.text() or "L" in given.nodes


def test_a_network_still_refutes_what_its_tables_settle():
    assert isinstance(dc.equivalent("E[Y_{X=0} | X=1]", "E[Y | X=0]", "Z -> X -> Y; Z -> Y").model, dc.Network)


def test_a_true_claim_is_never_refuted():
    claim = "P(Y_{X=1}=1, Y_{X=0}=0) - P(Y_{X=1}=0, Y_{X=0}=1)", "P(Y=1 | X=1) - P(Y=1 | X=0)"
    assert dc.equivalent(*claim, 'X -> Y; Y [states="0,1"]').status != "different"
    tied = "P(Y_{X=1, A=1}=1, Y_{X=0, A=1}=0)", "0", 'A -> Y; X -> Y [absent="A=1"]'
    assert dc.equivalent(*tied).status != "different"


@pytest.mark.parametrize("claim", ["P(Y_{X=1}=1, Y_{X=0}=0)", "P(Y=1 | X=0)"])
def test_either_kind_of_model_is_saved_as_equations(claim, tmp_path):
    path = str(tmp_path / "model.scm")
    result = CliRunner().invoke(main, ["equivalent", claim, "P(Y=1)", "-g", "X -> Y", "--counterexample", path])
    assert result.exit_code == 1 and f"{dc.StructuralModel.read(path).query(claim):.3f}" in result.output
