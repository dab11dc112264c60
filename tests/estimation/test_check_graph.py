import json

import numpy as np
import pytest
from click.testing import CliRunner
from models import Model, random_graph
from scipy import stats

import docalc as dc
from docalc.cli import main

TABLE = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [120, 40, 90, 270]}


def test_two_by_two():
    (test,) = dc.check_graph("A; B", TABLE, "n").rejected
    assert (test.test, round(test.statistic, 2), test.df) == ("chi-square", 115.02, 1)
    g = stats.chi2_contingency([[120, 40], [90, 270]], correction=False, lambda_=0)
    assert dc.check_graph("A; B", TABLE, "n", test="g").tests[0].statistic == pytest.approx(g.statistic)


@pytest.mark.parametrize("seed", range(5))
def test_the_true_graph_passes_and_one_with_an_edge_less_fails(seed):
    graph = random_graph(seed, 6, 0.4, 0.1)
    rows = Model(graph, seed).rows(1e8)
    assert max(test.statistic for test in dc.check_graph(graph, rows, "n").tests) < 1e-4
    wrong = graph.replace(directed=[edge for edge in graph.directed if edge[1] != graph.directed[-1][1]], bidirected=[])
    assert not dc.check_graph(wrong, rows, "n").consistent


def test_thin_tables_do_not_reject_a_true_graph():
    rng = np.random.default_rng(0)
    for test in (None, "G", "chi-square"):
        data = {"Z": rng.integers(20, size=900), "W": rng.integers(20, size=900)}
        data |= {name: rng.integers(2, size=900) for name in "XY"}
        assert dc.check_graph("{Z W} -> {X Y}; Z -> W", data, test=test).consistent


def test_corrections():
    multitest, rng = pytest.importorskip("statsmodels.stats.multitest"), np.random.default_rng(1)
    data = {name: rng.normal(size=200) for name in "ABCDE"} | {"K": np.zeros(200)}
    data["B"] += 0.25 * data["A"]
    for ours, theirs in [("holm", "holm"), ("bonferroni", "bonferroni"), ("fdr", "fdr_bh")]:
        tests = [test for test in dc.check_graph("A; B; C; D; E; K", data, correction=ours).tests if test.df]
        expected = multitest.multipletests([test.p for test in tests], method=theirs)[1]
        assert len(tests) == 10 and np.allclose([test.adjusted_p for test in tests], expected)
    assert tests[0].p == pytest.approx(stats.pearsonr(data["A"], data["B"]).pvalue)


def test_a_curved_common_cause_does_not_reject_a_true_graph():
    rng = np.random.default_rng(2)
    z = rng.normal(size=2000)
    data = {"Z": z + 1e6, "X": z**2 + rng.normal(size=2000), "Y": np.digitize(abs(z) + rng.normal(size=2000), [0, 1])}
    assert dc.check_graph("Z -> {X Y}", data).consistent
    assert not dc.check_graph("Z -> {X Y}", data, test="partial correlation").consistent
    assert not dc.check_graph("Z -> {X Y}", data | {"X": data["X"] + 0.3 * data["Y"]}).consistent


def test_nothing_to_test_and_bad_input():
    assert "implies no independence" in str(dc.check_graph("A -> B", TABLE, "n"))
    for options, words in [({"test": "chi"}, "test"), ({"alpha": 5}, "alpha"), ({"correction": "hom"}, "holm")]:
        with pytest.raises(dc.DocalcError, match=words):
            dc.check_graph("A; B", TABLE, **options)
    with pytest.raises(dc.DocalcError, match="latent"):
        dc.check_graph("A -> U -> B", TABLE)
    with pytest.raises(dc.DocalcError, match="needs discrete"):
        dc.check_graph("A; B", TABLE, test="G", continuous="A")


def test_command(tmp_path):
    (tmp_path / "t.csv").write_text("<A>;B;n\n0;0;120\n0;1;40\n1;0;90\n1;1;270\n")
    command = ["check-graph", "-g", '"<A>"; B', "-d", str(tmp_path / "t.csv"), "-w", "n"]
    assert "115.02" in CliRunner().invoke(main, command).output
    assert "<A>" not in CliRunner().invoke(main, [*command, "-f", "html"]).output
    assert json.loads(CliRunner().invoke(main, [*command, "-f", "json"]).output)["tests"][0]["rejected"] is True
    assert list(dc.check_graph("A; B", TABLE, "n").to_frame()["rejected"]) == [True]
    pytest.importorskip("matplotlib")
    CliRunner().invoke(main, [*command, "--plot", str(tmp_path / "p.svg")], catch_exceptions=False)
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_an_adjusted_mark_hides_no_test_and_selection_does():
    counts = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [120, 40, 90, 270]}
    assert not dc.check_graph("A -> C <- B; C [adjusted]", counts, "n").consistent
    assert not dc.check_graph("A -> C <- B; C [selected]", counts, "n").tests


@pytest.mark.parametrize("cuts", [None, [1, 2]])
def test_conditions_that_act_on_both_variances_do_not_refute_a_true_graph(cuts):
    def rejected(effect, seed):
        z, x, y = np.random.default_rng(seed).normal(size=(3, 600))
        x = z + np.exp(z / 2) * x if cuts is None else np.searchsorted(cuts, z + 0.7 * x)
        return not dc.check_graph("Z -> {X Y}", {"Z": z, "X": x, "Y": z + effect * x + np.exp(z / 2) * y}).consistent

    assert np.mean([rejected(0, seed) for seed in range(200)]) < 0.09
    assert all(rejected(1.5, seed) for seed in range(10))
