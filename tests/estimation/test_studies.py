"""Sampling weights, clusters, influence values and censoring, on discrete data."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main

EFFECT, FORK = "E[Y | do(X=1)] - E[Y | do(X=0)]", "Z -> X -> Y; Z -> Y"
SURVEY = {"weights": "w", "weight_type": "sampling", "cluster": "school"}


def schools(seed=0, count=40, size=15):
    """Whole schools are treated, and pupils with Y=1 are sampled twice as often. The effect is 0.2."""
    rng, school = np.random.default_rng(seed), np.arange(count * size) // size
    z, x = rng.integers(2, size=len(school)), rng.permutation(np.arange(count) % 2)[school]
    y = rng.binomial(1, 0.3 + 0.2 * x + 0.2 * z + rng.uniform(-0.3, 0.3, count)[school])
    rows = pd.DataFrame({"school": school, "Z": z, "X": x, "Y": y, "w": 200 - 100 * y})
    return rows[rng.random(len(rows)) < 100 / rows.w].reset_index(drop=True)


@pytest.mark.parametrize("cluster", [None, "school"])
def test_a_difference_in_means_has_the_sandwich_error_of_statsmodels(cluster):
    formulas, rows = pytest.importorskip("statsmodels.formula.api"), schools()
    groups = {"groups": rows.school if cluster else rows.index, "use_correction": False}
    fit = formulas.wls("Y ~ X", rows, weights=rows.w).fit(cov_type="cluster", cov_kwds=groups)
    found = dc.estimate(EFFECT, "X -> Y", rows, **SURVEY | {"cluster": cluster})
    units = 40 if cluster else len(rows)
    assert (found.value, found.rows) == pytest.approx((fit.params.X, len(rows)))
    assert found.standard_error == pytest.approx(fit.bse.X * np.sqrt(units / (units - 1)))
    assert found.thinnest[0].rows == rows.X.value_counts().min()
    drawn = dc.estimate(EFFECT, "X -> Y", rows, bootstrap=400, **SURVEY | {"cluster": cluster})
    assert drawn.standard_error == pytest.approx(found.standard_error, rel=0.15)


def test_intervals_cover_under_weights_and_clusters():
    ends = np.array([dc.estimate(EFFECT, FORK, schools(seed, 20), **SURVEY).interval for seed in range(200)])
    assert 0.92 <= np.mean((ends[:, 0] < 0.2) & (ends[:, 1] > 0.2)) <= 0.99


def test_sources_policies_and_the_command_allow_for_the_design(tmp_path):
    rows = schools()
    plain = dc.estimate("P(Y=1 | do(X=1))", FORK, rows, **SURVEY)
    shared = dc.estimate("P(Y=1 | do(X=1))", FORK, [rows, rows], sources=["P(Y | X, Z)", "P(Z)"], **SURVEY)
    policy = dc.Policy("X = 1").estimate("P(Y=1)", FORK, rows, **SURVEY)
    assert shared.interval == pytest.approx(plain.interval) and policy.interval == pytest.approx(plain.interval)
    census = {"Z": [0, 1], "n": [1e9, 1e9]}
    apart = dc.estimate(
        "P(Y=1 | do(X=1))", FORK, [dc.Data(rows, **SURVEY), dc.Data(census, "n")], sources=["P(Y | X, Z)", "P(Z)"]
    )
    assert apart.standard_error == pytest.approx(plain.standard_error, rel=0.1)
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    words = ["estimate", "P(Y=1 | do(X=1))", "-g", FORK, "-d", str(path), "-w", "w", "--cluster", "school"]
    assert CliRunner().invoke(main, [*words, "--weight-type", "sampling"]).output.strip() == str(plain).strip()


def test_what_cannot_allow_for_the_design_refuses():
    rows = schools()
    for work in (lambda **given: dc.check_graph("X; Y", rows, **given), lambda **given: dc.learn(rows, **given)):
        with pytest.raises(dc.DocalcError, match="cannot allow for sampling weights"):
            work(weights="w", weight_type="sampling")
        with pytest.raises(dc.DocalcError, match="needs independent rows"):
            work(cluster="school")
        with pytest.raises(dc.DocalcError, match="weight_type="):
            work(weights="w")
    with pytest.raises(dc.DocalcError, match="one value of X"):
        dc.estimate(EFFECT, "X -> Y", rows, cluster="X")


@pytest.mark.parametrize("saved", [False, True])
def test_influence_values_are_those_of_the_doubly_robust_score(saved, tmp_path):
    rows = schools()
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    found = dc.estimate("E[Y | do(X=1)]", FORK, path if saved else rows)
    mean, chance = rows.Z.map(rows[rows.X == 1].groupby("Z").Y.mean()), rows.groupby("Z").X.transform("mean")
    expected = (mean + rows.X * (rows.Y - mean) / chance - found.value).to_numpy()
    assert pickle.loads(pickle.dumps(found)).influence == pytest.approx(expected)
    assert dc.estimate("E[Y | do(X)]", FORK, rows).influence[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"drop_missing": True}, SURVEY])
def test_a_censored_outcome_may_be_blank(options):
    rows = schools().assign(C=lambda rows: np.random.default_rng(0).binomial(1, 0.1 + 0.6 * rows.Z))
    job = "E[Y | do(X=1, C=0)]", "Z -> {X C Y}; X -> Y; C -> Y"
    whole = dc.estimate(*job, rows, **options)
    for mark in None, "NA":
        found = dc.estimate(*job, rows.assign(Y=rows.Y.astype(object).mask(rows.C == 1, mark)), **options)
        assert (found.value, found.interval, found.rows) == (whole.value, pytest.approx(whole.interval), len(rows))
        assert found.influence == pytest.approx(whole.influence)


def test_a_blank_that_is_read_is_refused_or_costs_its_row():
    rows = {"C": [0, 0, 0, 1, 1], "Y": [0, 1, None, None, None]}
    with pytest.raises(dc.DocalcError, match=r"missing in Y \(1 of 5 rows\)"):
        dc.estimate("P(Y=1 | do(C=0))", "C -> Y", rows)
    assert dc.estimate("P(Y=1 | do(C=0))", "C -> Y", rows, drop_missing=True).dropped == 1


def test_a_survival_curve_is_kaplan_and_meiers():
    rng, periods = np.random.default_rng(0), range(1, 9)
    points = []
    rows, followed, edges, survival, greenwood = {}, np.ones(2000, bool), [], 1.0, 0.0
    for time in periods:
        lost, event = rng.random((2, 2000)) < 0.1
        rows[f"C{time}"] = np.where(followed, lost, np.nan)
        rows[f"Y{time}"] = np.where(followed := followed & ~lost, event, np.nan)
        at_risk, left = followed.sum(), (followed := followed & ~event).sum()
        survival, greenwood = survival * left / at_risk, greenwood + (at_risk - left) / (at_risk * left)
        edges += [f"C{time} -> Y{time}", *(f"{{C{each} Y{each}}} -> {{C{time} Y{time}}}" for each in range(1, time))]
        alive, kept = (", ".join(f"{name}{each}=0" for each in range(1, time + 1)) for name in "YC")
        found = dc.estimate(f"P({alive} | do({kept}))", "; ".join(edges), rows)
        assert (found.value, found.standard_error) == pytest.approx((survival, survival * np.sqrt(greenwood)))
        points.append((found.value, *found.interval))
    curve = dc.estimate(found.query, "; ".join(edges), rows, survival=True)
    assert [labels for labels, *_ in curve.cells()] == [(f"Y{time}",) for time in periods]
    assert np.array([cell[1:4] for cell in curve.cells()]) == pytest.approx(np.array(points))
    assert curve.influence[:, -1] == pytest.approx(found.influence)


def test_survival_curves_for_each_arm_and_their_difference(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    x = rng.binomial(1, 0.3 + 0.4 * (z > 0))
    died = rng.random((3, 3000)) < 0.2 - 0.1 * x + 0.2 * (z > 0)
    rows = pd.DataFrame({"Z": z, "X": x} | {f"Y{t}": np.where(died[:t].any(0), np.nan, died[t]) for t in range(3)})
    graph, alive = "Z -> X; {Z X} -> {Y0 Y1 Y2}; Y0 -> {Y1 Y2}; Y1 -> Y2", "P(Y2=0, Y0=0, Y1=0 | do(X{}))"
    truth = np.array([[((0.8 + 0.1 * x) ** t + (0.6 + 0.1 * x) ** t) / 2 for x in (0, 1)] for t in (1, 2, 3)])
    curves = pickle.loads(pickle.dumps(dc.estimate(alive.format(""), graph, rows, survival=True)))
    assert curves.axes == ("Period", "X") and curves.value.values == pytest.approx(truth, abs=0.035)
    assert curves.diagnostics().arms and curves.latex() and curves.to_json()
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    words = ["estimate", f"{alive.format('=1')} - {alive.format('=0')}", "-g", graph, "-d", str(path), "--survival"]
    gains = json.loads(CliRunner().invoke(main, [*words, "-f", "json"]).output)["value"]
    assert gains == pytest.approx(truth[:, 1] - truth[:, 0], abs=0.05)
    with pytest.raises(dc.DocalcError, match="no event in every period"):
        dc.estimate("E[Y0 | do(X=1)]", graph, rows, survival=True)
    pyplot, axes = pytest.importorskip("matplotlib.pyplot"), curves.plot()
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["X=0", "X=1"]
    pyplot.close(axes.figure)


@pytest.mark.parametrize("digits", [0, 6])
def test_an_outcome_within_a_range_of_its_own(digits):
    z, noise = np.random.default_rng(0).integers(2, size=6000), np.random.default_rng(1).normal(size=6000)
    x = np.random.default_rng(2).binomial(1, 0.3 + 0.4 * z)
    rows, treated = {"Z": z, "X": x, "Y": (x + z + noise).round(digits)}, (1 + z + noise).round(digits)
    for query, truth in {
        "E[Y | do(X=1), Y>0]": treated[treated > 0].mean(),
        "E[Y | do(X=1), 0<Y<3, Z>0]": treated[(treated > 0) & (treated < 3) & (z > 0)].mean(),
        "P(Y>1 | do(X=1), Y>0)": (treated[treated > 0] > 1).mean(),
    }.items():
        found = dc.estimate(query, FORK, rows)
        assert abs(found.value - truth) < 3 * found.standard_error < 0.07
    assert dc.estimate("E[Y | Y>0]", FORK, rows).value == pytest.approx(rows["Y"][rows["Y"] > 0].mean())


@pytest.mark.parametrize("event", ["Y=2", "Y>1"])
def test_a_chance_within_its_own_range_stays_a_chance(event):
    rows = {"X": [0, 0, 1, 1, 1, 1], "Y": [0, 1, 2, 2, 1, 0]}
    found = dc.estimate(f"P({event} | do(X=1), Y>0)", "X -> Y", rows)
    assert found.value == pytest.approx(2 / 3) and found.interval.high == 1
    assert dc.estimate("P(Y>0) / P(Y>1)", "X -> Y", rows).value == pytest.approx(2)
    with pytest.raises(dc.DocalcError, match="Y=0 lies outside"):
        dc.parse("P(Y=0 | Y>0)")


@pytest.mark.parametrize("conditions", ["A=1, B=1", "A, B", "A>5", "C>5", "C=5", "W=0"])
def test_a_condition_that_never_occurs_is_refused_though_the_formula_drops_it(conditions):
    rows = schools().eval("A = Z").eval("B = 1 - Z").eval("W = X").assign(C=lambda rows: rows.index / 1000)
    graph = f"{FORK}; X -> W; A; B; C"
    with pytest.raises(dc.DocalcError, match=r"No row|outside the data"):
        dc.estimate(f"P(Y=1 | do(X=1), {conditions})", graph, rows)
    assert 0 < dc.estimate("P(Y=1 | do(X=1), A=1, B=0, W=1)", graph, rows).value < 1


def test_the_ways_out_of_an_empty_cell_work():
    rows = schools()
    rows = rows[(rows.Z == 0) | (rows.X == 0)]
    with pytest.raises(dc.DocalcError, match=r'No row.*overlap="trim".*overlap="extrapolate"'):
        dc.estimate(EFFECT, FORK, rows)
    assert dc.estimate(EFFECT, FORK, rows, overlap="trim").rows == (rows.Z == 0).sum()
    assert dc.estimate(EFFECT, FORK, rows, overlap="extrapolate").rows == len(rows)
