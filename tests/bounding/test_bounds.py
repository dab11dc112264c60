"""Bounds are valid, say what they rest on, and refuse what they cannot do."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from random_bounds import trial
from structural import Structural

import docalc as dc
from docalc.bounding import narrowing, program
from docalc.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
BOW, INSTRUMENT = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y"
# P(X=0, Y=0 | Z=0) + P(X=0, Y=1 | Z=1) is 1.1, and the instrumental inequality allows 1.
BROKEN = np.array([[[11, 3], [3, 3]], [[3, 11], [3, 3]]])


def counted(names, counts):
    counts = np.asarray(counts)
    return dict(zip(names, np.indices(counts.shape).reshape(counts.ndim, -1), strict=True)) | {"n": counts.ravel()}


def test_vitamin_a():
    query = "E[survived | do(treated=1)] - E[survived | do(treated=0)]"
    found = dc.bounds(query, EXAMPLES / "vitamin-a.dagitty", EXAMPLES / "vitamin-a.csv", weights="children")
    assert (round(found.lower, 4), round(found.upper, 4), found.sharp, found.rows) == (-0.1946, 0.0054, True, 23682)
    assert -0.205 < found.interval.low < -0.2 and 0.0065 < found.interval.high < 0.008 and "95% interval" in str(found)


def test_bounds_contain_the_truth_in_random_models():
    trials = list(filter(None, map(trial, range(120))))
    assert len(trials) > 40 and {each.bounds.sharp for each in trials} == {True, False}
    for each in trials:
        assert each.contains, each


def test_a_looser_program_is_valid_and_not_sharp(monkeypatch):
    data = Structural(dc.Graph(INSTRUMENT), 1, "ZXY").rows(1e9)
    exact = dc.bounds(EFFECT, INSTRUMENT, data, "n")
    monkeypatch.setattr(narrowing, "PROGRAM_SIZE", 350)
    loose = dc.bounds(EFFECT, INSTRUMENT, data, "n")
    assert exact.sharp and not loose.sharp and "looser" in str(loose)
    assert loose.lower <= exact.lower + 1e-9 and exact.upper <= loose.upper + 1e-9


def test_a_slow_program_whose_shares_moved_gives_way_to_valid_closed_bounds(monkeypatch):
    data = counted("ZXY", 5 * BROKEN)
    solved = dc.bounds("P(Y=1 | do(X=1))", INSTRUMENT, data, "n")
    monkeypatch.setattr(program, "_SLOW_PROGRAM", 0)
    closed = dc.bounds("P(Y=1 | do(X=1))", INSTRUMENT, data, "n")
    assert closed.lower <= solved.lower + 1e-9 and solved.upper <= closed.upper + 1e-9 and closed.upper < 1
    assert dc.bounds(EFFECT, INSTRUMENT, counted("ZXY", 500 * BROKEN), "n").contradiction


def test_a_large_graph_keeps_its_instrument():
    small = Structural(dc.Graph(INSTRUMENT), 2, 0).rows(1e9)
    names = [f"V{index}" for index in range(300)]
    graph = f"{INSTRUMENT}; {' -> '.join(names)} -> Y; {' <-> '.join(names)} <-> X"
    found = dc.bounds(EFFECT, graph, small | dict.fromkeys(names[-20:], [0] * 8), "n")
    exact = dc.bounds(EFFECT, INSTRUMENT, small, "n")
    assert not found.sharp and (found.lower, found.upper) == pytest.approx((exact.lower, exact.upper))


def test_a_long_chain_of_identified_factors_stays_sharp():
    rng, names = np.random.default_rng(0), [f"V{index}" for index in range(40)]
    data = {"X": rng.integers(2, size=2000)}
    for before, name in zip(["X", *names], [*names, "Y"], strict=True):
        data[name] = data[before] ^ (rng.random(2000) < (0.2 if before == "X" else 0.02))
    found = dc.bounds(EFFECT, f"X <-> V0; X -> {' -> '.join(names)} -> Y", data)
    assert found.sharp and 0.1 < found.upper - found.lower < 0.3


def test_an_identifiable_query_gives_a_point():
    arguments = "P(success | do(treatment))", EXAMPLES / "kidney-stones.dagitty", EXAMPLES / "kidney-stones.csv"
    found = dc.bounds(*arguments, "patients")
    assert found.sharp and found.lower == found.upper == dc.estimate(*arguments, "patients").value


def test_an_empty_stratum_gives_bounds_where_a_formula_fails():
    data = counted("CXY", [[[10, 10], [5, 15]], [[30, 30], [0, 0]]])
    found = dc.bounds("P(Y=1 | do(X=1))", "C -> X -> Y; C -> Y", data, "n")
    assert found.sharp and (found.lower, found.upper) == pytest.approx((0.3, 0.9))


def test_a_constant_outcome_may_change():
    assert dc.bounds("E[Y | do(X=1)]", BOW, {"X": [0, 1], "Y": [1, 1]}).lower == pytest.approx(0.5)
    assert dc.bounds("P(Y=up | do(X=1))", BOW, {"X": [0, 1], "Y": ["up", "up"]}).lower == pytest.approx(0.5)


@pytest.mark.parametrize("scale", [1000, 1 / 40])
def test_a_broken_instrumental_inequality_is_reported(scale):
    found = dc.bounds(EFFECT, INSTRUMENT, counted("ZXY", BROKEN * scale), "n")
    assert "X and Y given Z" in found.contradiction and np.isnan([found.lower, found.upper]).all()
    assert not found.sharp and "has no bounds" in str(found) and found.to_dict()["lower"] is None


def test_noise_is_not_a_contradiction():
    found = dc.bounds(EFFECT, INSTRUMENT, counted("ZXY", BROKEN), "n")
    assert found.contradiction is None and not found.sharp and "sampling noise" in " ".join(found.notes)
    assert -1 < found.lower <= found.upper < 1
    rng = np.random.default_rng(0)
    edge = np.array([[0.5, 0.1, 0.2, 0.2], [0.1, 0.5, 0.2, 0.2]])  # the inequality holds with equality
    for _ in range(20):
        data = counted("ZXY", rng.multinomial(500, edge).reshape(2, 2, 2))
        assert dc.bounds(EFFECT, INSTRUMENT, data, "n").contradiction is None


def test_continuous_covariates_are_left_out():
    rng = np.random.default_rng(0)
    data = {"C": rng.normal(size=200), "X": rng.integers(2, size=200), "Y": rng.integers(2, size=200)}
    found = dc.bounds(EFFECT, BOW + "; C -> {X Y}", data)
    assert not found.sharp and found.upper - found.lower == pytest.approx(1) and "C looks continuous" in str(found)


@pytest.mark.parametrize(
    ("query", "graph", "data", "message"),
    [
        (EFFECT, BOW + "; X -> S; S [selected]", {}, "marked selected"),
        (EFFECT, "X -- Y", {}, "direction"),
        (EFFECT, INSTRUMENT, {}, r"mark it \[latent\]"),
        ("P(Y=1 | do(X=7))", BOW, {}, "no state '7'"),
        (EFFECT, BOW, {"Y": ["a", "b", "a", "b"]}, "must hold numbers"),
        (EFFECT, BOW, {"Y": [0, None, 1, 1]}, "missing"),
        (EFFECT, BOW, {"Y": [5, 5, 5, 5]}, "range is unknown"),
        (EFFECT, BOW, {"X": [0, 1] * 20, "Y": np.arange(40) / 7}, "Y looks continuous"),
        ("P(Y_{X=0}=0 | X=1, Y=1)", BOW, {"Y": [0, 1, 0, 0]}, "cannot hold"),
        ("E[Y | do(X=1)] / P(X=1, Y=1)", BOW, {"Y": [0, 1, 0, 0]}, "divides by"),
        ("P(Y | do(X))", BOW, {name: [f"s{i}" for i in range(40)] for name in "XY"}, "Too many cells"),
        ("P(Y=s1 | do(X=s1))", BOW, {name: [f"s{i}" for i in range(2000)] for name in "XY"}, "Group their values"),
    ],
)
def test_refusals(query, graph, data, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.bounds(query, graph, {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]} | data)


def test_command(tmp_path):
    def run(counts, *options):
        rows = [f"{z},{x},{'<b>&' if y else 'no'},{counts[z, x, y]}" for z, x, y in np.ndindex(2, 2, 2)]
        (tmp_path / "d.csv").write_text("\n".join(["Z,X,Y,n", *rows]))
        arguments = ["bounds", "P(Y | do(X))", "-g", INSTRUMENT, "-d", str(tmp_path / "d.csv"), "-w", "n"]
        return CliRunner().invoke(main, [*arguments, *options])

    even = np.ones((2, 2, 2), int)
    assert np.allclose(json.loads(run(even, "-f", "json").output)["upper"], 0.75)
    for form in ("text", "markdown", "latex", "html"):
        result, broken = run(even, "-f", form), run(BROKEN * 1000, "-f", form)
        assert result.exit_code == 0 and "0.2500" in result.output and ("<b>&" in result.output) == (form == "text")
        assert broken.exit_code == 1 and "contradict" in broken.output


def test_frame():
    frame = dc.bounds("P(Y=1 | do(X))", BOW, counted("XY", [[1, 2], [3, 4]]), "n").to_frame()
    assert list(frame) == ["X", "lower", "upper"] and list(frame["lower"]) == pytest.approx([0.2, 0.4])
