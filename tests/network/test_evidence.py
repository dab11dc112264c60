"""Soft evidence and samples given evidence, against the whole joint table."""

import numpy as np
import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main


def random_network(seed):
    rng, cpts, sizes = np.random.default_rng(seed), {}, {}
    for name in "ABCDE":
        parents, sizes[name] = [str(each) for each in rng.permutation(list(cpts))[:2]], 2 + (name in "BD")
        cpts[name] = parents, rng.dirichlet([1] * sizes[name], [sizes[parent] for parent in parents])
    return dc.Network(cpts)


@pytest.mark.parametrize("seed", range(5))
def test_a_likelihood_multiplies_the_joint(seed):
    network, soft = random_network(seed), {"D": {0: 5, 1: 0, 2: 1}, "a": {0: 0.2, 1: 0.7}}
    joint = network.query("P(A, B, D, E | do(C=1))").values * np.array([5, 0, 1])[:, None]
    joint = np.einsum("abde,a->be", joint, [0.2, 0.7])
    wanted = joint[:, 1] / joint[:, 1].sum()
    assert np.allclose(network.query("P(B | E=1, do(C=1))", likelihood=soft), wanted)
    marginals = network.marginals({"E": 1}, {"C": 1}, likelihood=soft)
    assert sorted(marginals) == ["A", "B", "D"] and np.allclose(marginals["B"], wanted)
    assert np.allclose(network.approximate("P(B | E=1, do(C=1))", n=30_000, likelihood=soft).value, wanted, atol=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_jeffreys_rule_sets_the_margins_and_keeps_the_conditionals(seed):
    network, soft = random_network(seed), {"B": {0: 0.5, 1: 0.3, 2: 0.2}, "E": {0: 0.9, 1: 0.1}}
    one = network.query("P(A | B)").values @ [0.5, 0.3, 0.2]
    assert np.allclose(network.query("P(A)", jeffrey={"B": soft["B"]}), one)
    found = network.marginals(jeffrey=soft, likelihood={"C": {0: 1, 1: 3}})
    assert np.allclose(found["B"], [0.5, 0.3, 0.2]) and np.allclose(found["E"], [0.9, 0.1])
    assert np.allclose(network.query("P(A | B, E)", jeffrey=soft), network.query("P(A | B, E)"))


def test_soft_evidence_on_the_actual_world_informs_a_counterfactual():
    network = dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[1, 0], [0.3, 0.7]])})
    assert float(network.query("P(Y_{X=1}=1)", jeffrey={"Y": {0: 0, 1: 1}})) == pytest.approx(1)


@pytest.mark.parametrize(
    ("soft", "message"),
    [
        ({"likelihood": {"Y": {0: 1}}}, "Add 1"),
        ({"likelihood": {"Y": [1, 2]}}, "a number for each state"),
        ({"likelihood": {"Y": {0: -1, 1: 2}}}, "0 or more"),
        ({"likelihood": {"Y": {0: "a", 1: 2}}}, "finite"),
        ({"jeffrey": {"Y": {0: 0.8, 1: 0.8}}}, "use likelihood"),
        ({"jeffrey": {"Y": {0: 0.5, 1: 0.5}}}, "do\\(X\\) changes"),
        ({"jeffrey": {"X": {0: 0.5, 1: 0.5}, "Y": {0: 0.1, 1: 0.9}}}, "No revision"),
    ],
)
def test_bad_soft_evidence_is_named(soft, message):
    network = dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[1, 0], [0.3, 0.7]])})
    with pytest.raises(dc.DocalcError, match=message):
        network.query("P(Y | do(X=1))", **soft)


@pytest.mark.parametrize("seed", range(5))
def test_samples_given_evidence_have_the_conditional_distribution(seed):
    network, soft = random_network(seed), {"E": {0: 1, 1: 4}}
    rows = network.sample(20_000, {"B": 1}, seed, given={"D": 2}, likelihood=soft, frame=False)
    assert list(rows) == list(network.nodes) and set(rows["D"]) == {"2"}
    counts = np.zeros((2, 2, 2))
    np.add.at(counts, tuple(rows[name].astype(int) for name in "ACE"), 1 / 20_000)
    assert np.allclose(counts, network.query("P(A, C, E | do(B=1), D=2)", likelihood=soft), atol=0.015)


def test_evidence_may_be_rare_but_not_impossible():
    cpts = {"X": ([], [0.5, 0.5])} | {f"Y{k}": (["X"], [[1 - 1e-9, 1e-9], [1 - 2e-9, 2e-9]]) for k in range(60)}
    rows = dc.Network(cpts).sample(50, given=dict.fromkeys(list(cpts)[1:], 1), seed=0, frame=False)
    assert set(rows["X"]) == {"1"}
    with pytest.raises(dc.DocalcError, match="impossible"):
        dc.Network({"X": ([], [1, 0])}).sample(1, given={"X": 1})
    with pytest.raises(dc.DocalcError, match="no row"):
        dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[0.5, 0.5], [np.nan] * 2])}).sample(1, given={"Y": 1})


def test_the_commands_take_soft_evidence_and_conditions(tmp_path):
    dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[1, 0], [0.5, 0.5]])}).write(path := str(tmp_path / "net.bif"))
    for option, value in ("--likelihood", "0.5"), ("--jeffrey", "0.75"):
        arguments = ["query", "P(Y=1)", "-n", path, option, "Y=0", "0.25", option, "Y=1", "0.75"]
        assert CliRunner().invoke(main, arguments).output == f"P(Y=1) = {value}\n"
    assert CliRunner().invoke(main, ["sample", "2", "-n", path, "--given", "Y=1"]).output.split() == [
        "X,Y",
        "1,1",
        "1,1",
    ]
