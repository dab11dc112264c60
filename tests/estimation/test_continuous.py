import numpy as np
import pytest
from models import Model
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

import docalc as dc
from docalc.estimation.fitted import smooth

GRAPH, EFFECT = "{Z C} -> {X Y}; X -> Y", "E[Y | do(X=1)] - E[Y | do(X=0)]"
METHODS = ["doubly robust", "standardisation", "weighting"]


def confounded(n=1500, seed=0):
    """The effect is 2 where C is "a" and 4 where it is "b"."""
    rng = np.random.default_rng(seed)
    z, c = rng.normal(size=n), rng.integers(2, size=n)
    x = (rng.random(n) < expit(1.5 * np.cos(1.5 * z) + c - 1)) * 1
    return {
        "Z": z,
        "C": np.array(["a", "b"])[c],
        "X": x,
        "Y": x * (2 + 2 * c) + 3 * np.cos(1.5 * z) + rng.normal(size=n),
    }


def near(effect, truth, error):
    assert 0 < effect.standard_error < error
    assert abs(effect.value - truth) < 3 * effect.standard_error


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("graph", "query"),
    [
        ("Z -> {X Y}; X -> Y", "P(Y | do(X))"),
        ("Z -> {X Y}; X -> Y -> W", "P(Y=1 | do(X=1), W=0)"),
        ("X -> L -> Z -> Y; X -> Y; L <-> Y", "E[Y | do(X=1, Z=0)] / E[Y | do(X=0, Z=1)]"),
        ("X -> L -> Z -> Y; X -> Y; L -> Y", "E[Y | do(X, Z)]"),
    ],
)
def test_on_a_whole_population_the_methods_give_the_truth(method, graph, query):
    model = Model(dc.Graph(graph), 3)
    found, (symbols, truth) = dc.estimate(query, graph, model.rows(1e8), "n", method=method), model.value(query)
    assert [symbol.variable for symbol in symbols] == list(found.axes)
    assert np.allclose(found.value, truth, atol=2e-4)
    assert np.allclose(found.standard_error, dc.estimate(query, graph, model.rows(1e8), "n").standard_error, rtol=0.1)


def test_the_front_door_with_a_covariate_on_a_whole_population():
    graph, query = dc.Graph("X -> M -> Y; X <-> Y; C -> {X M Y}"), "E[Y | do(X=1)] - E[Y | do(X=0)]"
    rows = Model(graph).rows(1e8)
    fitted, counted = (
        dc.estimate(query, graph, rows, "n", method="standardization"),
        dc.estimate(query, graph, rows, "n"),
    )
    assert fitted.method.startswith("nested regressions on C, M and X, by standardisation")
    assert fitted.value == pytest.approx(counted.value, abs=1e-5)
    assert fitted.standard_error == pytest.approx(counted.standard_error, rel=0.02)


@pytest.mark.parametrize("method", [None, *METHODS[1:]])
def test_nonlinear_confounding(method):
    data = confounded()
    near(effect := dc.estimate(EFFECT, GRAPH, data, method=method), 3, 0.15)
    assert effect.continuous == ("Z", "Y") and (method or METHODS[0]) in effect.method
    near(dc.estimate("E[Y | do(X=1), C=b] - E[Y | do(X=0), C=b]", GRAPH, data, method=method), 4, 0.25)


def test_the_order_of_rows_and_columns_and_the_use_of_counts_change_nothing():
    data, rng = confounded(300), np.random.default_rng(0)
    counts = rng.integers(0, 4, 300)
    order = rng.permutation(np.arange(300).repeat(counts))
    spread = {name: data[name][order] for name in reversed(data)}
    one = dc.estimate(EFFECT, GRAPH, data | {"n": counts}, "n", weight_type="counts")
    other = dc.estimate(EFFECT, GRAPH, spread)
    assert (one.value, one.interval) == (other.value, other.interval)
    assert dc.estimate(EFFECT, GRAPH, spread, seed=1).value != other.value


def test_doses_mediators_and_treatments_in_turn():
    rng = np.random.default_rng(1)
    u, z, noise = rng.normal(size=2000), rng.normal(size=2000), rng.normal(size=(3, 2000))
    x = 0.5 * z + noise[0]
    near(dc.estimate("E[Y | do(X=1.5)]", "Z -> X -> Y; Z -> Y", {"Z": z, "X": x, "Y": x**2 + z + noise[1]}), 2.25, 0.15)
    x = u + noise[0]
    m = x + noise[1]
    near(dc.estimate(EFFECT, "X -> M -> Y; X <-> Y", {"X": x, "M": m, "Y": 2 * m + 3 * u + noise[2]}), 2, 0.3)
    x = (z > 0) * 1
    between = x + u + noise[0]
    later = (noise[1] < 0.4 * between) * 1
    data = {"X": x, "L": between, "W": later, "Y": x + 2 * later + between + u + noise[2]}
    graph = "X -> L -> W -> Y; {X L} -> Y; L <-> Y"
    near(dc.estimate("E[Y | do(X=1, W=1)] - E[Y | do(X=0, W=0)]", graph, data), 4, 0.2)


def test_scikit_learn_models():
    linear, trees = pytest.importorskip("sklearn.linear_model"), pytest.importorskip("sklearn.ensemble")
    data = confounded(600)
    models = {"outcome_model": trees.RandomForestRegressor(5, min_samples_leaf=3)}
    models["treatment_model"] = linear.LogisticRegression()
    near(effect := dc.estimate(EFFECT, GRAPH, data, **models), 3, 0.25)
    assert dc.estimate(EFFECT, GRAPH, data, **models).value == effect.value
    design = np.column_stack([data["X"], data["Z"], data["C"] == "b", np.ones(600)])
    slope, squares = np.linalg.lstsq(design, data["Y"])[:2]
    effect = dc.estimate(EFFECT, GRAPH, data, method="standardisation", outcome_model=linear.LinearRegression())
    assert effect.value == pytest.approx(slope[0])
    assert effect.standard_error == pytest.approx(
        np.sqrt(squares[0] / 596 * np.linalg.inv(design.T @ design)[0, 0]), rel=0.2
    )
    for model, words in [(linear.LogisticRegression(), "classifier"), (linear.Ridge, "such as"), ("forest", "such as")]:
        with pytest.raises(dc.DocalcError, match=words):
            dc.estimate(EFFECT, GRAPH, data, outcome_model=model)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("region", "words"),
    [
        (lambda d: d["Z"] > 1, r"where Z is 0?\.9|where Z is 1"),
        (lambda d: abs(d["Z"]) < 0.2, r"where Z is -0\.[12]\d* to 0\.[12]"),
        (lambda d: d["C"] == "b", r"where C is b\."),
        (lambda d: (d["C"] == "b") & (d["Z"] > 0.5), r"where Z is 0\.[45].* and C is b"),
    ],
)
def test_no_overlap_names_the_region(method, region, words):
    data = confounded()
    with pytest.raises(dc.DocalcError, match=rf"No overlap.*X=1.*({words})"):
        dc.estimate(EFFECT, GRAPH, data | {"X": np.where(region(data), 0, data["X"])}, method=method)


def test_a_slanted_border_is_no_overlap_but_a_thin_tail_is_not():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    graph, data = "{A B} -> {X Y}; X -> Y", {"A": a, "B": b, "Y": a + noise}
    with pytest.raises(dc.DocalcError, match="No overlap"):
        dc.estimate(EFFECT, graph, data | {"X": (a + b > 0) * 1})
    near(dc.estimate(EFFECT, graph, data | {"X": (np.random.default_rng(1).random(2000) < expit(a + b)) * 1}), 0, 0.15)
    for dose, words in [(noise, "outside the data"), (10 * a + noise, "nowhere near")]:
        with pytest.raises(dc.DocalcError, match=words):
            dc.estimate("E[Y | do(X=9)]", graph, data | {"X": dose})


@pytest.mark.parametrize(
    ("query", "graph", "options", "words"),
    [
        ("E[Y | do(X=1)]", "C -> Z -> X -> Y; C <-> X; C <-> Y", {"method": "weighting"}, "doubly robust"),
        ("P(Y | do(X=1))", GRAPH, {}, r"Y is continuous.*E\[Y"),
        (EFFECT, GRAPH, {"overlap": "trimm"}, "trim"),
        (EFFECT, GRAPH, {"overlap": "extrapolate", "method": "weighting"}, "trim"),
        ("E[Y | do(Z=high)]", GRAPH, {}, "is a number"),
        ("E[Y | do(Z=1)]", GRAPH, {"method": "weighting"}, "continuous treatment Z"),
        ("E[Y | do(X=2)]", GRAPH, {}, "no state '2'"),
        ("E[C | do(X=1)]", "Z -> X -> C; Z -> C", {}, "C"),
        (EFFECT, GRAPH, {"method": "doubly"}, "doubly robust"),
    ],
)
def test_refusals(query, graph, options, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.estimate(query, graph, confounded(200), **options)


def test_overrides_blanks_and_no_confounding():
    data = confounded(400)
    data["Z"] = data["Z"].round().clip(-1, 1)
    assert dc.estimate(EFFECT, GRAPH, data).continuous == ("Y",)
    assert dc.estimate(EFFECT, GRAPH, data, continuous="Z").continuous == ("Z", "Y")
    assert dc.estimate("E[Y | do(X=1)]", "X -> Y", data).value == pytest.approx(data["Y"][data["X"] == 1].mean())
    assert dc.estimate("E[Y | do(X=1)]", "Y -> X", data).value == pytest.approx(data["Y"].mean())
    data["Y"][:3] = np.nan
    with pytest.raises(dc.DocalcError, match="missing in Y"):
        dc.estimate(EFFECT, GRAPH, data)
    assert dc.estimate(EFFECT, GRAPH, data, drop_missing=True).dropped == 3


def test_awkward_columns():
    data = confounded(400)
    near(dc.estimate(EFFECT, GRAPH, data | {"Z": np.r_[1e4, data["Z"][1:]]}), 3, 0.3)
    assert dc.estimate(EFFECT, GRAPH, data | {"Y": 2 * data["X"] + data["Z"]}).value == pytest.approx(2, abs=1e-4)
    never = dc.estimate("P(Y=1 | do(X=1))", GRAPH, data | {"Y": (data["Y"] > 0) * (1 - data["X"])})
    assert never.value == 0 and never.interval[1] == pytest.approx(3.84 / data["X"].sum(), rel=0.05)
    with pytest.raises(dc.DocalcError, match=r"No overlap.*share their C with no row"):
        dc.estimate(EFFECT, GRAPH, data | {"C": [f"person {n}" for n in range(400)]})


def test_rows_that_are_read_in_parts_give_the_same_result(monkeypatch):
    data = confounded(300)
    whole = dc.estimate(EFFECT, GRAPH, data, method="weighting")
    monkeypatch.setattr("docalc.estimation.fitted.basis._CHUNK_CELLS", 5000)
    assert dc.estimate(EFFECT, GRAPH, data, method="weighting").interval == pytest.approx(whole.interval)


def test_survey_weights_are_neither_counts_nor_a_lack_of_overlap():
    data, weights = confounded(500), np.random.default_rng(0).lognormal(7, 0.6, 500).round()
    plain = dc.estimate(EFFECT, GRAPH, data)
    found = [
        dc.estimate(EFFECT, GRAPH, data | {"w": w}, "w", weight_type="sampling")
        for w in (weights, weights / weights.mean())
    ]
    assert found[0].interval == pytest.approx(found[1].interval, rel=1e-3)
    assert plain.standard_error < found[0].standard_error < 1.5 * plain.standard_error
    assert "sampling weight" in found[0].notes[-1]


def test_large_counts_of_rounded_rows_stay_counts():
    data = confounded(20_000)
    effect = dc.estimate(EFFECT, GRAPH, data | {"Z": data["Z"].round(1), "Y": (data["Y"] > 2) * 1})
    assert effect.standard_error < 0.01 and not effect.notes


def test_the_mean_of_an_event_that_was_never_seen_is_not_certain():
    data = confounded(400)
    data["Y"] = (data["Y"] > 0) * (1 - data["X"])
    mean, chance = (dc.estimate(query, GRAPH, data) for query in ("E[Y | do(X=1)]", "P(Y=1 | do(X=1))"))
    assert mean.interval == chance.interval


def test_a_handful_of_measurements_is_too_few_rows_and_not_a_set_of_states():
    with pytest.raises(dc.DocalcError, match="have 8 rows, and this estimate needs 10"):
        dc.estimate(EFFECT, GRAPH, confounded(8))


def test_blas_keeps_to_one_thread_while_models_are_fitted(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, factorise = set(), smooth.dpotrf
    monkeypatch.setattr(smooth, "dpotrf", lambda *a, **k: (seen or seen.update(threads()), factorise(*a, **k))[1])
    with threadpool_limits(2, "blas"):
        before = threads()
        dc.estimate(EFFECT, GRAPH, confounded(100), method="standardisation")
        assert seen <= {1} and threads() == before


def test_an_effect_that_bends_with_the_condition_is_followed():
    rng = np.random.default_rng(0)
    age, treated = rng.uniform(0, 4, 4000), rng.integers(2, size=4000)
    rows = {"C": age, "X": treated, "Y": age + treated * np.sin(2 * age) + rng.normal(size=4000)}
    for value in 0.8, 2.4:
        found = dc.estimate(f"E[Y | do(X=1), C={value}] - E[Y | do(X=0), C={value}]", "{C X} -> Y", rows)
        assert found.interval[0] < np.sin(2 * value) < found.interval[1] < found.interval[0] + 0.5


def test_a_model_that_is_tuned_on_a_pilot_is_still_that_of_all_the_rows(monkeypatch):
    """With a copy of a column, which single precision must bear, and a state that is too rare for the pilot."""
    rng = np.random.default_rng(0)
    z, w = rng.normal(size=6000), rng.choice(4, 6000, p=[0.5, 0.3, 0.196, 0.004])
    x = rng.binomial(1, 1 / (1 + np.exp(-z)))
    rows = {"Z": z, "V": z, "W": w, "X": x, "Y": x + np.sin(2 * z) + w + rng.normal(size=6000)}
    asked = "E[Y | do(X=1)] - E[Y | do(X=0)]", "{Z V W} -> {X Y}; X -> Y", rows
    whole = dc.estimate(*asked)
    monkeypatch.setattr("docalc.estimation.fitted.smooth._PILOT_ROWS", 600)
    assert dc.estimate(*asked).value == pytest.approx(whole.value, abs=whole.standard_error / 2)
