"""Diagnostics and sensitivity analysis, on counts and by fitted models."""

import json
import pickle
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import docalc as dc
from docalc.cli import main
from docalc.render.report import report

EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
SHORT, LONG = "Z -> {X Y}; X -> Y", "{U Z} -> {X Y}; X -> Y"


def confounded(measured, size=20_000):
    """The effect is 1 on the scale of the score. Z and U are equally strong."""
    rng = np.random.default_rng(0)
    z, u = rng.normal(size=(2, size)) if measured else rng.choice([-1, 1], (2, size))
    x = rng.binomial(1, expit(0.5 * z + 0.5 * u))
    y = x + z + u + rng.normal(size=size)
    return pd.DataFrame({"Z": z, "U": u, "X": x, "Y": y if measured else y.round().clip(-4, 5)})


@pytest.mark.parametrize("measured", [False, True])
def test_the_bound_holds_the_bias_of_a_known_confounder_and_little_more(measured):
    rows = confounded(measured)
    short, long = (dc.estimate(EFFECT, graph, rows) for graph in (SHORT, LONG))
    (benchmark,) = long.sensitivity("U").benchmarks
    assert benchmark.without == pytest.approx(short.value, abs=0.01)
    gains = np.array([benchmark.outcome_share, benchmark.treatment_share])
    low, high = short.sensitivity([]).bounds(*gains / (1 + gains))
    assert low < long.value < high and short.value - long.value > 0.8 * (short.value - low)


@pytest.mark.parametrize("measured", [False, True])
def test_the_robustness_value_is_cinelli_and_hazletts_in_a_balanced_trial(measured):
    rng = np.random.default_rng(1)
    x = np.arange(4000) % 2
    y = 0.4 * x + rng.normal(size=4000) if measured else rng.binomial(1, 0.3 + 0.2 * x)
    found = dc.estimate(EFFECT, "X -> Y", {"X": x, "Y": y}).sensitivity()
    squared = np.corrcoef(x, y)[0, 1] ** 2
    f = squared / (1 - squared)
    assert found.robustness_value == pytest.approx((np.sqrt(f * f + 4 * f) - f) / 2, rel=0.01)
    assert found.bounds(*[found.robustness_value] * 2)[0] == pytest.approx(0, abs=1e-12)
    assert 0 < found.interval_robustness_value < found.robustness_value


@pytest.mark.parametrize("design", [{}, {"weights": "w", "weight_type": "sampling"}])
@pytest.mark.parametrize("options", [{}, {"method": "doubly robust"}])
def test_diagnostics_are_those_of_inverse_propensity_weights(options, design):
    rows = confounded(False, 5000).assign(w=lambda rows: 1 + rows.index % 3 * bool(design))
    found = dc.estimate(EFFECT, SHORT, rows, **options, **design).diagnostics()
    chance = (rows.w * rows.X).groupby(rows.Z).transform("sum") / rows.w.groupby(rows.Z).transform("sum")
    weights, arm, balance = rows.w * rows.X / chance, found.arms[1], found.balance[1]
    expected = rows.X.sum(), weights.sum() ** 2 / (weights @ weights), weights.max() / weights.sum(), chance.min(), 0
    assert arm.arm == "X=1" and arm[1:] == pytest.approx(expected, rel=0.05)
    share = np.average(rows.Z == 1, weights=rows.w)
    before = (np.average(rows.Z == 1, weights=rows.w * rows.X) - share) / np.sqrt(share * (1 - share))
    assert (balance.before, balance.after) == pytest.approx((before, 0), abs=0.01)


def test_the_effect_on_the_treated_is_balanced_towards_the_treated():
    found = dc.estimate(dc.effect_on_treated("X", "Y"), SHORT, confounded(False))
    (untreated,) = [each for each in found.diagnostics().balance if each.arm == "X=0"]
    assert untreated.before < -0.4 and untreated.after == pytest.approx(0, abs=1e-9)
    assert 0.1 < found.sensitivity().robustness_value < 0.7


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize(
    ("query", "graph", "words"),
    [
        (EFFECT, "X -> Z -> Y; X <-> Y", "by adjustment"),
        (EFFECT, "X; Y", "by adjustment"),
        ("E[Y | do(X=1)] * E[Y | do(X=0)]", SHORT, "Ask for the difference"),
        ("E[Y | do(X=1)]", SHORT, "null="),
        ("E[Y | do(X)]", SHORT, "one number"),
    ],
)
def test_sensitivity_refuses_what_it_does_not_bound(query, graph, words, measured):
    found = dc.estimate(query, graph, confounded(measured, 600))
    with pytest.raises(dc.DocalcError, match=words):
        found.sensitivity()


@pytest.mark.parametrize("measured", [False, True])
def test_a_pickled_estimate_gives_the_whole_report(measured):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    found = dc.estimate(EFFECT, SHORT, confounded(measured, 600))
    again = pickle.loads(pickle.dumps(found))
    assert again.proof.formula == found.formula
    for check in "diagnostics", "sensitivity":
        result = pickle.loads(pickle.dumps(getattr(again, check)()))
        assert result.to_json() == getattr(found, check)().to_json() and result.latex() and result.markdown()
        pyplot.close(result.plot().figure)
    page = report(again, "html")
    assert page.count("<img") == 3 and all(f"<h2>{part}" in page for part in ("Diagnostics", "Sensitivity", "Proof"))


@pytest.mark.parametrize("measured", [False, True])
def test_a_risk_ratio_is_as_robust_as_the_difference_and_its_bound_holds(measured):
    rows = confounded(measured, 8000).eval("Y = 1 * (Y > 0.5)")
    ratio, difference = (f"P(Y=1 | do(X=1)) {sign} P(Y=1 | do(X=0))" for sign in "/-")
    short, long = dc.estimate(ratio, SHORT, rows), dc.estimate(ratio, LONG, rows)
    found = pickle.loads(pickle.dumps(short)).sensitivity()
    other = dc.estimate(difference, SHORT, rows).sensitivity([])
    assert found.null == 1 and found.robustness_value == pytest.approx(other.robustness_value)
    assert found.bounds(*[found.robustness_value] * 2)[0] == pytest.approx(1, abs=1e-3)
    (benchmark,) = long.sensitivity("U").benchmarks
    assert benchmark.without == pytest.approx(short.value, abs=0.02)
    gains = np.array([benchmark.outcome_share, benchmark.treatment_share])
    assert 1 < found.bounds(*gains / (1 + gains))[0] < long.value < short.value - 0.2
    assert "<img" in short.html() or not find_spec("matplotlib")


@pytest.mark.parametrize("measured", [False, True])
def test_a_policy_has_the_checks_of_the_treatment_that_it_gives(measured):
    rows = confounded(measured, 1500)
    plain, gain = dc.estimate(EFFECT, LONG, rows), dc.Policy("X = 1").estimate("E[Y]", LONG, rows, baseline="X = 0")
    assert gain.sensitivity([]).robustness_value == pytest.approx(plain.sensitivity([]).robustness_value, rel=0.05)
    assert [arm[1:3] for arm in gain.diagnostics().arms] == [
        pytest.approx(a[1:3], rel=0.05) for a in plain.diagnostics().arms
    ]
    ruled = dc.Policy("X = 1 if Z > 0 else 0").estimate("E[Y]", LONG, rows, baseline="X = 0")
    assert max(abs(each.after) for each in ruled.diagnostics().balance) < 0.1
    assert {each.covariate for each in ruled.sensitivity().benchmarks} <= {"U"}


def test_a_dose_is_balanced_by_the_weights_that_its_model_implies():
    z, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    rows = {"Z": z, "X": z + noise[0], "Y": 2 * z + noise[0] + noise[1]}
    found = dc.estimate("E[Y | do(X=1.5)] - E[Y | do(X=0)]", SHORT, rows).diagnostics()
    (middle, far), (_, balance) = found.arms, found.balance
    assert (far.arm, far.rows) == ("X=1.5", 500) and far.effective_size < middle.effective_size < 2000
    assert balance.before > 0.5 and abs(balance.after) < 0.05 and far.rare > middle.rare


def test_the_bound_for_treatments_in_turn_holds_a_known_bias():
    rng = np.random.default_rng(0)
    u, z, *noise = rng.normal(size=(4, 6000))
    first = rng.binomial(1, expit(0.4 * (z + u)))
    between = first + z + noise[0]
    second = rng.binomial(1, expit(0.3 * between + 0.4 * u - 0.2))
    rows = {"Z": z, "X": first, "L": between, "W": second, "Y": first + second + between + u + noise[1]}
    query, graph = "E[Y | do(X=1, W=1)] - E[Y | do(X=0, W=0)]", "Z -> X -> L -> W -> Y; {Z X L} -> Y; Z -> L"
    found = dc.estimate(query, graph, rows)
    # U explains half of the outcome's residuals, and about 8% of the weights.
    assert 1.5 < found.sensitivity().bounds(0.5, 0.08)[0] < 3 < found.interval.low
    with pytest.raises(dc.DocalcError, match='method="doubly robust"'):
        dc.estimate(query, graph, {name: (column > 0.5) * 1 for name, column in rows.items()}).sensitivity()


def test_the_command(tmp_path):
    confounded(False, 600).to_csv(path := tmp_path / "rows.csv", index=False)
    words = ["estimate", EFFECT, "-g", LONG, "-d", str(path), "--diagnostics", "--sensitivity", "--benchmark", "u"]
    assert all(part in CliRunner().invoke(main, words).output for part in ("Effective size", "Robustness value"))
    answer = json.loads(CliRunner().invoke(main, [*words, "-f", "json"]).output)
    assert [each["covariate"] for each in answer["sensitivity"]["benchmarks"]] == ["U"]
    assert len(answer["diagnostics"]["arms"]) == 2


@pytest.mark.parametrize(
    "options", [{"method": "weighting"}, {"method": "standardisation", "outcome_model": "Y ~ X + Z"}]
)
def test_every_method_has_the_same_bound_around_its_own_estimate(options, monkeypatch):
    monkeypatch.setattr("docalc.estimation.fitted.estimator.DRAWS", 10)
    rows = confounded(True, 2000)
    usual = dc.estimate(EFFECT, SHORT, rows).sensitivity()
    found = (effect := dc.estimate(EFFECT, SHORT, rows, **options)).sensitivity()
    assert found.value == effect.value and found.scale == pytest.approx(usual.scale, rel=0.02)
    assert found.benchmarks[0].outcome_share == pytest.approx(usual.benchmarks[0].outcome_share, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_for_treatments_in_turn_holds_with_the_exact_shares(seed):
    """The axes are U and L, in the arm X=1, W=1. Each regression has its shares, and the larger ones count."""
    rng = np.random.default_rng(seed)
    chances = [expit(rng.normal(size=(2,) * parents)) for parents in range(5)]
    joint = np.ones(())
    for chance in chances:  # of U, X, L, W and Y
        joint = joint[..., None] * np.stack([1 - chance, chance], -1)
    first, both, mean = joint[:, 1].sum((2, 3)), joint[:, 1, :, 1].sum(2), chances[4][:, 1, :, 1]
    long = 1 / chances[1][:, None], 1 / (chances[1][:, None] * chances[3][:, 1])
    short = 1 / first.sum(), first.sum(0) / both.sum(0) / first.sum()
    ratios = [(p * (a - b) ** 2).sum() / (p * b**2).sum() for p, a, b in zip((first, both), long, short, strict=True)]
    inner = (both * mean).sum(0) / both.sum(0)
    outer = np.average(inner, weights=first.sum(0))
    explained = (
        first.sum(1) @ (first @ inner / first.sum(1) - outer) ** 2 / (first.sum(0) @ (inner - outer) ** 2),
        (both * (mean - inner) ** 2).sum() / (both.sum(0) @ (inner * (1 - inner))),
    )
    rows = dict(zip("XLWY", np.indices((2,) * 4).reshape(4, -1), strict=True), n=(1e5 * joint.sum(0)).round().ravel())
    graph = "X -> {L W Y}; L -> {W Y}; W -> Y"
    found = dc.estimate("E[Y | do(X=1, W=1)]", graph, rows, "n", method="doubly robust").sensitivity(null=0)
    low, high = found.bounds(max(explained), max(ratios) / (1 + max(ratios)))
    assert low < (first * long[0] * mean).sum() < high


@pytest.mark.parametrize("measured", [False, True])
def test_a_subgroup_by_range_has_the_bound_of_its_rows_alone(measured):
    rows = confounded(measured, 4000)
    found = dc.estimate("E[Y | do(X=1), Z>0] - E[Y | do(X=0), Z>0]", LONG, rows).sensitivity()
    alone = dc.estimate(EFFECT, LONG, rows[rows.Z > 0]).sensitivity(["U"])
    assert found.scale == pytest.approx(alone.scale, rel=0.05)
    assert found.benchmarks[0].outcome_share == pytest.approx(alone.benchmarks[0].outcome_share, abs=0.1)


def test_a_policy_by_weighting_can_be_pickled_and_has_benchmarks():
    policy = dc.Policy("X = 1 if Z > 0 else 0")
    gain = policy.estimate("E[Y]", LONG, confounded(True, 1000), baseline="X = 0", method="weighting")
    assert [each.covariate for each in pickle.loads(pickle.dumps(gain)).sensitivity().benchmarks] == ["U"]
