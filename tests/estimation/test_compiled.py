"""Any identified formula, compiled into regressions."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from models import Model, explicit_dag, random_graph, random_query
from networkx import topological_sort
from scipy.special import expit

import docalc as dc
from docalc.search.for_data import for_data, predictors
from docalc.search.problems import read_problem
from docalc.search.solve import solve

EFFECT, FORK = "E[Y | do(X=1)] - E[Y | do(X=0)]", "Z -> {X Y}; X -> Y"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"


def near(effect, truth, error):
    assert 0 < effect.standard_error < error
    assert abs(effect.value - truth) < 3.5 * effect.standard_error


def forked(n=2000, seed=0):
    """The effect is 1 + Z."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    x = (rng.random(n) < expit(0.6 * z)) * 1
    return {"Z": z, "X": x, "Y": x * (1 + z) + 2 * z + rng.normal(size=n)}


def linear(graph, treatment, rows, value=None):
    """Rows of a linear model in which only the treatment is discrete."""
    slopes, rng, dag, columns = np.random.default_rng(0), np.random.default_rng(1), explicit_dag(graph), {}
    for name in topological_sort(dag):
        inputs = [slopes.choice([-0.6, 0.6]) * columns[parent] for parent in dag.pred[name]]
        columns[name] = sum(inputs) / max(len(inputs), 1) ** 0.25 + rng.normal(size=rows)
        if name == treatment:
            columns[name] = (columns[name] + rng.normal(size=rows) > 0) * 1 if value is None else np.full(rows, value)
    return {name: columns[name] for name in graph.observed}


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans())
def test_the_formula_for_data_is_proved_and_true(seed, everything):
    graph = random_graph(seed, 6, 0.45, 0.1)
    query = random_query(seed, graph)
    assume((answer := solve(read_problem(query, graph))).status == "identified")
    chosen = for_data(answer, predictors(answer) if everything else None)
    assert Model(graph, seed).agree(dc.Expression(chosen.checked_formula()), query)


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_on_a_whole_population_any_formula_gives_the_truth(seed):
    graph = random_graph(seed, 5, 0.55, 0.25)
    query = re.sub(r"\b([A-N]\d?)\b", r"\1=1", random_query(seed, graph))
    assume("do(" in query and dc.identify(query, graph).identified)
    rows = Model(graph, seed).rows(1e9)
    fitted, counted = (dc.estimate(query, graph, rows, "n", method=method) for method in ("doubly robust", None))
    assert np.allclose(fitted.value, counted.value, atol=1e-4)
    if fitted.formula == counted.formula and "pools" not in str(counted.notes):
        assert np.allclose(fitted.standard_error, counted.standard_error, rtol=0.05)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (NAPKIN, "nested regressions on W and Z"),
        (f"{NAPKIN}; A -> {{X Y}}; A <-> W", "with density ratios"),
        (f"{NAPKIN}; A -> {{Y Z}}; A <-> Y", "nested"),
        ("X -> A -> B -> Y; X -> Y; X <-> B; A <-> Y", "nested"),
        ("C -> {X M Y}; X -> M -> Y; X <-> Y", "nested"),
    ],
)
def test_continuous_variables_in_any_formula(text, words):
    graph = dc.Graph(text)
    truth = np.mean(linear(graph, "X", 10, 1)["Y"] - linear(graph, "X", 10, 0)["Y"])
    near(effect := dc.estimate(EFFECT, graph, linear(graph, "X", 4000)), truth, 0.08)
    assert words in effect.method


def test_the_napkin_is_no_adjustment():
    u, v, *noise = np.random.default_rng(0).normal(size=(6, 6000))
    w = u + v + noise[0]
    z = np.tanh(w) + noise[1]
    x = (0.5 * z + u + noise[2] > 0) * 1
    near(dc.estimate(EFFECT, NAPKIN, {"W": w, "Z": z, "X": x, "Y": x + 1.5 * v + noise[3]}), 1, 0.1)


def test_a_dose_response_curve():
    z, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    x = 0.5 * z + noise[0]
    curve = dc.estimate("E[Y | do(X)]", FORK, {"Z": z, "X": x, "Y": x**2 + z + noise[1]})
    cells = curve.cells()
    assert len(cells) > 8 and curve.influence.shape == (2000, len(cells))
    assert all(abs(value - float(dose) ** 2) < 3.5 * error < 0.5 for (dose,), value, _, _, error in cells)


def test_one_value_of_a_dose_or_a_condition_with_nothing_to_adjust_for():
    data = forked()
    near(dc.estimate("E[Y | do(X=1), Z=0.5] - E[Y | do(X=0), Z=0.5]", FORK, data), 1.5, 0.15)
    near(dc.estimate("E[Y | do(Z=1)]", "Z -> Y", data), 2 + 2 * expit(0.6), 0.15)


def test_ranges_and_policies_on_continuous_columns():
    data = forked(4000)
    near(dc.estimate("E[Y | do(X=1), Z>0] - E[Y | do(X=0), Z>0]", FORK, data), 1 + (2 / np.pi) ** 0.5, 0.08)
    near(dc.estimate("P(Y>1 | do(X=1))", FORK, data), 0.5, 0.02)
    gain = dc.Policy("X = 1 if Z > 0 else 0").estimate("E[Y]", FORK, data, baseline="X = 0")
    near(gain, 0.5 + (2 * np.pi) ** -0.5, 0.05)


def test_transport_and_missing_values():
    rng, trial = np.random.default_rng(1), forked()
    query, sources = "E[Y | do(X=1), S=0] - E[Y | do(X=0), S=0]", ["P(X, Y, Z | S=1)", "P(Z | S=0)"]
    found = dc.estimate(query, f"S -> Z; {FORK}", [trial, {"Z": rng.normal(0.5, 1, 500)}], sources=sources)
    near(found, 1.5, 0.12)
    assert found.rows == len(found.influence) == 2500
    gaps = {"Z": np.where(rng.random(2000) < 0.1 + 0.5 * trial["X"], np.nan, trial["Z"])}
    near(dc.estimate(EFFECT, f"{FORK}; X -> R", trial | gaps, missing={"Z": "R"}), 1, 0.12)


@pytest.mark.parametrize("drop", [None, True])
def test_only_a_blank_that_is_read_counts(drop):
    data, graph = forked(4000), f"{FORK}; Z -> C -> Y"
    lost = (np.random.default_rng(1).random(4000) < expit(data["Z"] - 1)) * 1
    data |= {"C": lost, "Y": np.where(lost, np.nan, data["Y"])}
    near(found := dc.estimate("E[Y | do(X=1, C=0)]", graph, data, drop_missing=drop), 1, 0.1)
    assert (found.rows, found.dropped) == (4000, 0)
    data["Y"][np.flatnonzero((lost == 0) & (data["X"] == 1))[:2]] = np.nan
    with pytest.raises(dc.DocalcError, match=r"missing in Y \(2 of"):
        dc.estimate("E[Y | do(X=1, C=0)]", graph, data)


def test_survival_in_discrete_time():
    rng, rows, present = np.random.default_rng(0), {}, np.ones(5000, bool)
    for time in (1, 2):
        level = rng.normal(size=5000)
        lost, died = rng.random((2, 5000)) < expit([level - 1, 2 * level])
        rows |= {f"L{time}": np.where(present, level, np.nan), f"C{time}": np.where(present, lost, np.nan)}
        rows[f"Y{time}"], present = np.where(present & ~lost, died, np.nan), present & ~lost & ~died
    graph = "L1 -> {C1 Y1}; C1 -> Y1 -> L2 -> {C2 Y2}; C2 -> Y2"
    near(dc.estimate("P(Y1=0 | do(C1=0))", graph, rows), 0.5, 0.02)
    near(dc.estimate("P(Y1=0, Y2=0 | do(C1=0, C2=0))", graph, rows), 0.25, 0.02)


def test_whole_numbers_are_right_as_categories_and_as_a_measure():
    rng = np.random.default_rng(1)
    code = rng.integers(120, size=2000)
    for level in rng.normal(size=120)[code], np.sin(code / 20):
        x = (rng.random(2000) < expit(level)) * 1
        data = {"Z": code, "X": x, "Y": x + 3 * level + rng.normal(size=2000)}
        near(dc.estimate(EFFECT, FORK, data), 1, 0.08)
    assert dc.estimate(EFFECT, FORK, pd.DataFrame(data).astype({"Z": "category"})).continuous == ("Y",)


@pytest.mark.parametrize("discrete", [True, False])
def test_a_subgroup_has_its_own_covariates(discrete):
    rng = np.random.default_rng(0)
    c, x = rng.integers(2, size=(2, 3000))
    z = (rng.random(3000) < 0.2 + 0.6 * c) * 1 if discrete else rng.normal(0.2 + 0.6 * c)
    y = (rng.random(3000) < z) * 1 if discrete else z + rng.normal(size=3000)
    found = dc.estimate("E[Y | do(X=1), C=1]", "{Z C} -> {X Y}; X -> Y", {"Z": z, "C": c, "X": x, "Y": y})
    near(found, 0.8, 0.06)
    assert "P(Z | C=1)" in str(found.formula)


def test_a_trial_adjusts_for_predictors_that_cost_no_row():
    data = forked() | {"X": np.arange(2000) % 2}
    data["Y"] = data["X"] + 4 * data["Z"] + np.random.default_rng(1).normal(size=2000)
    near(adjusted := dc.estimate(EFFECT, "{X Z} -> Y", data), 1, 0.05)
    assert "P(Z)" in str(adjusted.formula)
    for rows in data | {"Z": np.r_[np.nan, data["Z"][1:]]}, {name: data[name] for name in "XY"}:
        plain = dc.estimate(EFFECT, "{X Z} -> Y", rows, drop_missing=True)
        assert plain.rows == 2000 and "Z" not in str(plain.formula)


def test_clusters_widen_the_interval():
    data, school = forked(), np.arange(2000) // 25
    data |= {"school": school, "Y": data["Y"] + data["X"] * np.random.default_rng(1).normal(0, 2, 80)[school]}
    near(clustered := dc.estimate(EFFECT, FORK, data, cluster="school"), 1, 0.3)
    assert clustered.standard_error > 2 * dc.estimate(EFFECT, FORK, data).standard_error


def sites(count=30, n=2000):
    random = np.random.default_rng(0)
    site = random.integers(count, size=n)
    level = random.normal(size=count)[site]
    treated = 1 * (random.random(n) < expit(0.7 * level))
    return pd.DataFrame({"Z": site, "X": treated, "Y": treated + 2 * level + random.normal(size=n)})


@pytest.mark.parametrize("label", [int, "site {}".format])
def test_the_clusters_may_be_the_confounder(label):
    data = sites()
    near(dc.estimate(EFFECT, FORK, data.assign(Z=data.Z.map(label)), cluster="Z"), 1, 0.07)


def test_a_range_of_the_sites_that_are_the_clusters():
    query = "E[Y | do(X=1), Z>4] - E[Y | do(X=0), Z>4]"
    near(dc.estimate(query, FORK, sites(10), cluster="Z"), 1, 0.12)


def test_a_measure_whose_numbers_repeat_a_little_is_adjusted_for():
    data = forked()
    near(dc.estimate(EFFECT, FORK, data | {"Z": np.round(200 * data["Z"])}), 1, 0.1)


def test_counts_within_sites_that_are_the_clusters_are_as_their_rows():
    data = sites().round()
    counted = dc.estimate(EFFECT, FORK, data.value_counts().reset_index(), "count", weight_type="counts", cluster="Z")
    near(counted, 1, 0.07)
    assert counted.interval == pytest.approx(dc.estimate(EFFECT, FORK, data, cluster="Z").interval)


def test_clusters_that_are_treated_whole_keep_their_variance():
    data = sites()
    data["Y"] += data.Z % 2 - data.X
    effect = dc.estimate(EFFECT, "X -> Y <- Z", data.assign(X=data.Z % 2), cluster="Z")
    assert effect.standard_error > 0.4 and effect.interval[0] < 1 < effect.interval[1]


@pytest.mark.parametrize(
    ("query", "cluster"), [(EFFECT, "arm"), ("E[Y | do(X=1), Z=3]", "Z"), ("E[Y | do(X=1), Z>8]", "Z")]
)
def test_an_arm_or_subgroup_in_one_cluster_is_refused(query, cluster):
    data = sites(10)
    with pytest.raises(dc.DocalcError, match="lie in one cluster"):
        dc.estimate(query, FORK, data.assign(arm=data.X), cluster=cluster)


def test_both_ways_out_of_a_lack_of_overlap():
    data = forked(3000)
    data["X"] = np.where(data["Z"] > 1, 0, data["X"])
    data["Y"] = data["X"] * (1 + data["Z"]) + np.random.default_rng(1).normal(size=3000)
    with pytest.raises(dc.DocalcError, match=r'overlap="trim".*overlap="extrapolate"'):
        dc.estimate(EFFECT, FORK, data)
    near(trimmed := dc.estimate(EFFECT, FORK, data, overlap="trim"), 1 + data["Z"][data["Z"] < 1].mean(), 0.07)
    assert abs(trimmed.rows - np.sum(data["Z"] < 1)) < 10 and len(trimmed.influence) == trimmed.rows
    assert "It leaves out" in trimmed.notes[0]
    near(dc.estimate(EFFECT, FORK, data, overlap="extrapolate"), 1, 0.15)


def test_a_few_rows_without_overlap_stop_nothing():
    data = forked()
    data["C"] = np.where((data["X"] == 0) & (np.arange(2000) < 30), "rare", "usual")
    near(found := dc.estimate(EFFECT, f"{FORK}; C -> {{X Y}}", data), 1, 0.07)
    assert "too few to move the answer" in found.notes[0]


def test_rows_are_not_trimmed_by_what_a_treatment_affects():
    z, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    first = (noise[0] > 0) * 1
    data = {"X": first, "L": first + z, "W": (first + z < 1) * (noise[1] > 0), "Y": z}
    with pytest.raises(dc.DocalcError, match="would bias"):
        dc.estimate("E[Y | do(X=1, W=1)]", "X -> L -> W -> Y; {X L} -> Y", data, overlap="trim")


def test_influence_values_follow_the_rows_and_survive_a_pickle():
    data = forked(500)
    found = pickle.loads(pickle.dumps(dc.estimate(EFFECT, FORK, data)))
    assert found.influence.std() / 500**0.5 == pytest.approx(found.standard_error, rel=0.02)
    backwards = dc.estimate(EFFECT, FORK, {name: column[::-1] for name, column in data.items()})
    assert np.array_equal(backwards.influence[::-1], found.influence)
    (fit,) = found.evidence.fits
    naive = data["Y"][data["X"] == 1].mean() - data["Y"][data["X"] == 0].mean()
    assert fit.without(["Z"]).value == pytest.approx(naive, abs=0.02)
    assert [np.average(arm.weights, weights=fit.weights) for arm in fit.arms] == pytest.approx([1, 1])


def both_missing(n=600):
    """Each variable decides whether the other is seen. The mean of Y is 0."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    y = x + rng.normal(size=n)
    seen = rng.random((2, n)) < expit([1.2 - 0.5 * y, 1 + 0.7 * x])
    return dict(zip("XY", np.where(seen, [x, y], np.nan), strict=True))


@pytest.mark.parametrize("graph", ["X -> {Y RY}; Y -> RX", "X -> {Y RY}; RY -> RX"])
def test_a_weighted_mean_moves_with_the_origin_of_its_outcome(graph):
    rows, missing = both_missing(), {"X": "RX", "Y": "RY"}
    plain, moved = (dc.estimate("E[Y]", graph, rows | {"Y": rows["Y"] + by}, missing=missing) for by in (0, 500))
    assert (moved.value - 500, moved.standard_error) == pytest.approx((plain.value, plain.standard_error), abs=1e-4)


@pytest.mark.parametrize("cuts", [{}, {"Y": [0]}, {"X": [0], "Y": [0]}, {"X": [0], "Y": [0, 1]}])
@pytest.mark.parametrize("query", ["{0}", "{0} - {1}", "2 * ({0} - {1})", "{0} / {1}", "({0} - {1}) / {1}"])
def test_any_function_of_weighted_means_agrees_with_those_means(query, cuts):
    """Far from 0, the error in the total of the weights had swamped a ratio, and any estimate from counts."""
    rows = both_missing() | {"T": np.arange(600) % 2}
    rows |= {name: np.digitize(rows[name], edges) + 0 * rows[name] for name, edges in cuts.items()}

    def estimate(text, by):
        graph, missing = "X -> {Y RY}; T -> Y -> RX", {"X": "RX", "Y": "RY"}
        return dc.estimate(text, graph, rows | {"Y": rows["Y"] + by}, missing=missing)

    means = "E[Y | do(T=1)]", "E[Y | do(T=0)]"
    whole, parts = estimate(query.format(*means), 500), [estimate(each, 0).value + 500 for each in means]
    unit = 1 / 500 if "/" in query else 1
    assert whole.value == pytest.approx(eval(query.format(*parts)), abs=0.1 * unit)
    assert whole.standard_error < 0.5 * unit


def test_a_weighted_chance_from_counts_does_not_pass_one():
    """Every Y that is seen is 1, and the weights of these rows add up to 1.1."""
    rows = {"X": [0, 1, None, None, 0, 1, None], "Y": [1, 1, 1, None, None, None, 1], "n": [40, 10, 10, 2, 2, 30, 10]}
    options = {"missing": {"X": "RX", "Y": "RY"}, "weights": "n", "weight_type": "counts"}
    found = dc.estimate("P(Y=1)", "X -> {Y RY}; Y -> RX", rows, **options)
    assert found.interval.low < found.value == found.interval.high == 1


def test_the_napkin_does_not_depend_on_the_origin_of_its_outcome():
    rows = linear(dc.Graph(NAPKIN), "X", 500)
    plain, moved = (dc.estimate(EFFECT, NAPKIN, rows | {"Y": rows["Y"] + by}) for by in (0, 500))
    assert (moved.value, moved.standard_error) == pytest.approx((plain.value, plain.standard_error), abs=1e-4)
    percent = dc.estimate(f"100 * ({EFFECT}) / E[Y | do(X=0)]", NAPKIN, rows | {"Y": rows["Y"] + 500})
    assert (5 * percent.value, 5 * percent.standard_error) == pytest.approx((plain.value, plain.standard_error), 0.02)


def test_a_divisor_that_is_a_mean_of_weights_stays_clear_of_zero():
    """A plain regression of the weights turns negative on these rows, and the estimate was then -4.4."""
    rng, n = np.random.default_rng(1), 1000
    a = rng.normal(size=n)
    b = a + rng.normal(size=n)
    c = (a + b) / 2 + rng.normal(size=n)
    seen_c = rng.random(n) < expit(1.5 + 0.4 * b)
    seen_b = rng.random(n) < expit(1 + 0.5 * a + 0.7 * seen_c)
    seen_a = rng.random(n) < expit(1 - 0.4 * c + 0.7 * seen_b)
    rows = dict(zip(["X1", "X2", "X3"], np.where([seen_a, seen_b, seen_c], [a, b, c], np.nan), strict=True))
    graph = "X1 -> X2 -> X3; X1 -> {X3 R2}; X3 -> R1; R3 -> R2 -> R1; X2 -> R3"
    near(dc.estimate("E[X3]", graph, rows, missing={f"X{i}": f"R{i}" for i in (1, 2, 3)}), 0, 0.1)
