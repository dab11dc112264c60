"""Confounders that name many small groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import docalc as dc

EFFECT, GRAPH = "E[Y | do(X=1)] - E[Y | do(X=0)]", "{Z W} -> {X Y}; X -> Y"


def stores(size, rows=6000, varying=0):
    """The mean effect is 1."""
    rng, store = np.random.default_rng(0), np.arange(rows) // size
    level = rng.normal(size=rows)[store]
    w = 0.5 * level + rng.normal(size=rows)
    x = rng.binomial(1, expit(0.7 * level + 0.3 * w))
    y = x * (1 + varying * level) + w + 3 * level + rng.normal(size=rows)
    return pd.DataFrame({"Z": store, "W": w, "X": x, "Y": y, "effect": 1 + varying * level, "level": level})


def near(effect, truth, error):
    assert 0 < effect.standard_error < error
    assert abs(effect.value - truth) < 2.5 * effect.standard_error


@pytest.mark.parametrize("label", [int, "store {}".format])
def test_no_confounding_stays_in_groups_of_six(label):
    rows = stores(6, 30_000)
    near(found := dc.estimate(EFFECT, GRAPH, rows.assign(Z=rows.Z.map(label))), 1, 0.02)
    assert "within the 5,000 groups that Z names" in found.notes[-1]


def test_pairs_are_refused_with_both_ways_out():
    rows = stores(2, varying=1)
    with pytest.raises(dc.DocalcError, match=r'share their Z with no row.*"trim".*"extrapolate"'):
        dc.estimate(EFFECT, GRAPH, rows)
    mixed = rows[rows.groupby("Z").X.transform("mean") == 0.5]
    near(trimmed := dc.estimate(EFFECT, GRAPH, rows, overlap="trim"), mixed.effect.mean(), 0.07)
    assert trimmed.rows == len(mixed)
    near(dc.estimate(EFFECT, GRAPH, stores(2), overlap="extrapolate"), 1, 0.08)


def test_large_groups_that_are_never_treated_are_no_chance():
    rows = stores(40)
    with pytest.raises(dc.DocalcError, match="No overlap"):
        dc.estimate(EFFECT, GRAPH, rows.assign(X=rows.X * (rows.Z > 15)))


def test_the_treated_policies_and_doses():
    rows = stores(8, 4000, varying=0.5)
    near(dc.estimate(dc.effect_on_treated("X", "Y"), GRAPH, rows), rows.effect[rows.X == 1].mean(), 0.07)
    gain = dc.Policy("X = 1 if W > 0 else 0").estimate("E[Y]", GRAPH, rows, baseline="X = 0")
    near(gain, (rows.effect * (rows.W > 0)).mean(), 0.06)
    rows["X"] = rows.level + np.random.default_rng(1).normal(size=len(rows))
    rows["Y"] = rows.X + rows.W + 3 * rows.level + np.random.default_rng(2).normal(size=len(rows))
    near(dc.estimate(EFFECT, GRAPH, rows), 1, 0.1)


def test_nested_groups_and_the_checks():
    rows = stores(8, 2400)
    rows["R"] = (rows.Z // 3).map("region {}".format)
    near(found := pickle.loads(pickle.dumps(dc.estimate(EFFECT, f"{GRAPH}; R -> {{X Y}}", rows))), 1, 0.08)
    assert [each.arm for each in found.diagnostics().arms] == ["X=0", "X=1"]
    (benchmark,) = found.sensitivity("Z").benchmarks
    assert benchmark.without > 1.3


def test_what_cannot_be_compared_within_groups_is_refused():
    rows, rng = stores(5, 2000), np.random.default_rng(1)
    for graph, options in ("X -> Z -> Y; X <-> Y", {}), (GRAPH, {"method": "weighting"}):
        with pytest.raises(dc.DocalcError, match=r"Z names 400 groups.*adjusts for it.*continuous="):
            dc.estimate(EFFECT, graph, rows, **options)
    rows["R"] = rng.integers(300, size=2000)
    rows["Y"] += 3 * rng.normal(size=300)[rows.R]
    with pytest.raises(dc.DocalcError, match="cannot be done for Z too"):
        dc.estimate(EFFECT, f"{GRAPH}; R -> {{X Y}}", rows)


def test_a_measure_with_heaps_is_no_set_of_groups():
    rng = np.random.default_rng(0)
    z = np.where(rng.random(3000) < 0.3, 0, np.round(rng.lognormal(4, 1, 3000)))
    x = rng.binomial(1, expit(0.3 * np.log1p(z) - 1))
    found = dc.estimate(EFFECT, "Z -> {X Y}; X -> Y", {"Z": z, "X": x, "Y": x + np.log1p(z) + rng.normal(size=3000)})
    near(found, 1, 0.05)
    assert "groups" not in str(found.notes)


def families(group):
    """Nothing but the family is recorded, so its members often have equal rows. The effect is 0.17."""
    rng = np.random.default_rng(0)
    level = rng.normal(size=group.max() + 1)[group]
    x = rng.binomial(1, expit(0.7 * level))
    return pd.DataFrame({"Z": group, "X": x, "Y": rng.binomial(1, expit(x + 1.5 * level - 0.5))})


@pytest.mark.parametrize("counted", [False, True])
def test_equal_rows_count_as_evidence_of_groups(counted):
    rows = families(np.random.default_rng(1).integers(600, size=2400) * 7)
    rows, options = (
        (rows.value_counts().reset_index(), {"weights": "count", "weight_type": "counts"}) if counted else (rows, {})
    )
    rows["W"] = rows.Z // 70  # the town's number
    near(found := dc.estimate(EFFECT, GRAPH, rows, overlap="trim", **options), 0.17, 0.03)
    assert "groups that Z names" in str(found.notes)


def test_numbers_that_repeat_evenly_name_groups_however_faint_the_likeness():
    rows = families(np.arange(200) // 2)
    with pytest.raises(dc.DocalcError, match="share their Z with no row"):
        dc.estimate(
            EFFECT,
            "Z -> {X Y}; X -> Y",
            rows.assign(Y=rows.Y.sample(frac=1, random_state=0).values, X=rows.X.sample(frac=1, random_state=1).values),
        )


@pytest.mark.parametrize("values", [60, 400, 5000])
def test_a_measure_beside_discrete_columns_is_no_set_of_groups(values):
    rng = np.random.default_rng(0)
    z = rng.integers(values, size=1500)
    x = rng.binomial(1, expit(2 * z / values - 1))
    rows = {"Z": z, "X": x, "Y": rng.binomial(1, 0.2 + 0.2 * x + 0.5 * z / values)}
    near(found := dc.estimate(EFFECT, "Z -> {X Y}; X -> Y", rows), 0.2, 0.04)
    assert "groups" not in str(found.notes)


@pytest.mark.parametrize(("values", "outcome"), [(500, np.positive), (50_000, np.sign)])
def test_copies_of_rows_make_no_groups(values, outcome):
    rng = np.random.default_rng(0)
    z = rng.integers(values, size=400)
    x = rng.binomial(1, expit(2 * z / values - 1))
    rows = pd.DataFrame({"Z": z, "X": x, "Y": outcome(x - z / values + rng.normal(size=400))})
    assert "groups" not in str(dc.estimate(EFFECT, "Z -> {X Y}; X -> Y", pd.concat([rows] * 3)).notes)


def test_the_users_models():
    linear, _ = pytest.importorskip("sklearn.linear_model"), pytest.importorskip("statsmodels")
    for model in linear.LinearRegression(), "Y ~ X + W":
        near(dc.estimate(EFFECT, GRAPH, stores(8, 2400), outcome_model=model, treatment_model="X ~ W"), 1, 0.08)


@pytest.mark.parametrize("label", [int, "store {}".format])
def test_a_formula_may_name_the_groups(label):
    pytest.importorskip("statsmodels")
    rows, models = stores(8, 1600), {"outcome_model": "Y ~ X + W + C(Z)", "treatment_model": "X ~ W + C(Z)"}
    near(found := dc.estimate(EFFECT, GRAPH, rows.assign(Z=rows.Z.map(label)), **models), 1, 0.1)
    assert not any("leaves out" in note or "little chance" in note for note in found.notes)


def test_a_dose_that_is_the_same_in_each_group_is_refused():
    rows = stores(8, 1600)
    with pytest.raises(dc.DocalcError, match=r"\(100%\) share their Z with no row that has another value of X"):
        dc.estimate(EFFECT, GRAPH, rows.assign(X=rows.level))
