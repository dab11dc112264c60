import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from models import random_graph
from scipy.stats import norm

import docalc as dc

COIN = dc.Network({"S": ([], [0.3, 0.7]), "T": (["S"], [[1, 0], [0.4, 0.6]])}, {"S": ["a", "b"]})
MIXED = dc.GaussianNetwork(
    {"X": (["S"], [[0, 1], [2, 4]]), "Y": (["X", "T"], [[1, 2, 1], [-1, 0.5, 0.25]])},
    COIN,
)


@pytest.mark.parametrize("seed", range(20))
def test_queries_match_the_joint_normal(seed):
    dag, rng = random_graph(seed, 6, 0.5, 0), np.random.default_rng(seed)
    names = list(dag.nodes)
    slopes = np.array([[rng.normal() * (p in dag.parents(v)) for p in names] for v in names])
    intercepts, variances = rng.normal(size=6), rng.uniform(0.5, 2, 6)
    rows = [[intercepts[i], *slopes[i][slopes[i] != 0], variances[i]] for i in range(6)]
    network = dc.GaussianNetwork({v: (dag.parents(v), row) for v, row in zip(names, rows, strict=True)})
    x, w, *y = rng.permutation(6)[:4]
    slopes[x], intercepts[x], variances[x] = 0, -1.5, 0
    total = np.linalg.inv(np.eye(6) - slopes)
    mean, cov = total @ intercepts, total * variances @ total.T
    found = network.query(f"P({names[y[0]]}, {names[y[1]]} | do({names[x]}=-1.5), {names[w]}=2)")
    assert np.allclose(found.mean, mean[y] + cov[y, w] / cov[w, w] * (2 - mean[w]))
    assert np.allclose(found.covariance, cov[np.ix_(y, y)] - np.outer(cov[y, w], cov[y, w]) / cov[w, w])


def test_mixtures_match_bayes_rule_and_samples():
    joint = np.array([0.3 * norm.pdf(1, 0, 1), 0.7 * norm.pdf(1, 2, 2)])
    assert np.allclose(MIXED.query("P(S | X=1)"), joint / joint.sum())
    assert MIXED.query("P(X)").pdf(1) == pytest.approx(joint.sum())
    assert np.allclose(MIXED.query("P(S | do(X=1))"), [0.3, 0.7])
    assert np.allclose(MIXED.query("E[Y | do(T), S]"), [[1, 5], [-1, 0]])
    assert float(MIXED.query("E[T | X=1]")) == pytest.approx(0.6 * joint[1] / joint.sum())
    for do, text in ({}, ""), ({"X": 3}, "| do(X=3)"), ({"T": 1}, "| do(T=1)"):
        drawn, exact = MIXED.sample(200_000, do, seed=1)["Y"], MIXED.query(f"P(Y {text})")
        seen = drawn.mean(), drawn.var(), (drawn <= 1).mean()
        assert seen == pytest.approx((exact.mean, exact.variance, exact.cdf(1)), abs=0.02, rel=0.02)
    assert MIXED.sample(50, seed=3).equals(pickle.loads(pickle.dumps(MIXED)).sample(50, seed=3))
    assert MIXED.sample(0).shape == (0, 4)


def test_fitting_recovers_the_parameters_and_counts_are_rows():
    data = MIXED.sample(50_000, seed=0)
    fitted = dc.GaussianNetwork.fit(MIXED.graph, data)
    for name, (_, array) in MIXED.regressions.items():
        assert np.allclose(fitted.regressions[name].array, array, rtol=0.03, atol=0.04)
    few = data.head(99).assign(n=np.arange(99) % 3)
    one = dc.GaussianNetwork.fit(MIXED.graph, few, "n")
    other = dc.GaussianNetwork.fit(MIXED.graph, few.loc[few.index.repeat(few["n"])])
    assert np.allclose(one.regressions["Y"].array, other.regressions["Y"].array)


def test_naive_bayes_matches_scikit_learn():
    bayes, datasets = (pytest.importorskip(f"sklearn.{name}") for name in ("naive_bayes", "datasets"))
    features, kinds = datasets.load_iris(return_X_y=True)
    network = dc.GaussianNetwork.fit("K -> {A B C D}", pd.DataFrame(features, columns=list("ABCD")).assign(K=kinds))
    expected = bayes.GaussianNB(var_smoothing=0).fit(features, kinds).predict_proba(features[::7])
    assert np.allclose([network.query("P(K | A={}, B={}, C={}, D={})".format(*row)) for row in features[::7]], expected)


def test_regression_adjustment_matches_statsmodels():
    ols, rng = pytest.importorskip("statsmodels.formula.api").ols, np.random.default_rng(0)
    z = rng.normal(size=500)
    data = pd.DataFrame({"Z": z, "X": z + rng.normal(size=500), "T": (z + rng.normal(size=500) > 0).astype(int)})
    data["Y"] = 2 * data["X"] + data["T"] * (1 + z) - z + rng.normal(size=500)
    effect = dc.GaussianNetwork.fit("Z -> X -> Y <- Z", data).query("E[Y | do(X=1)] - E[Y | do(X=0)]")
    assert float(effect) == pytest.approx(ols("Y ~ X + Z", data).fit().params["X"])
    network, model = dc.GaussianNetwork.fit("Z -> T -> Y <- Z", data), ols("Y ~ T * Z", data).fit()
    assert np.allclose(network.query("E[Y | do(T)]"), [model.predict(data.assign(T=t)).mean() for t in (0, 1)])
    for call in lambda: network.query("E[Y]"), lambda: network.query("P(T | Z=1)"), lambda: network.sample(5):
        with pytest.raises(dc.DocalcError, match="T is discrete and has the continuous parent Z"):
            call()


DATA = MIXED.sample(100, seed=0).assign(K=1.5, R=["rare"] + ["common"] * 99)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dc.GaussianNetwork.fit("X -> Y; X <-> Y", DATA), "confounded"),
        (lambda: dc.GaussianNetwork.fit("X <- U -> Y; U [latent]", DATA), "confounded"),
        (lambda: dc.GaussianNetwork.fit("K -> Y", DATA, continuous="K"), "K never varies"),
        (lambda: dc.GaussianNetwork.fit("K; Y", DATA, continuous="K").query("E[Y | K=1.5]"), "K has no variance"),
        (lambda: dc.GaussianNetwork.fit("R -> Y", DATA).query("E[Y]"), r"P\(Y \| R=rare\)"),
        (lambda: dc.GaussianNetwork.fit("S -> T", DATA), "No column looks continuous"),
        (lambda: dc.GaussianNetwork({"X": ([], [0, -1])}), "variance 0 or more"),
        (lambda: dc.GaussianNetwork({"X": (["S"], [0, 1])}, COIN), r"shape \(2, 2\)"),
        (lambda: MIXED.query("E[Y | do(X)]"), "needs a value"),
        (lambda: MIXED.query("P(Y=1)"), "Y is continuous"),
        (lambda: MIXED.query("E[Y | X=high]"), "is a number"),
        (lambda: MIXED.query("P(Y | S=a, T=1)"), "impossible"),
        (lambda: MIXED.query("E[Y | S=a, T=1]"), "impossible"),
        (lambda: MIXED.query("E[Y | do(T=2)]"), "no state '2'"),
        (lambda: MIXED.sample(-1), "whole number"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dc.DocalcError, match=message):
        call()


def test_densities_at_many_points():
    kinds = dc.Network({"K": ([], [0.3, 0.7])}, {"K": ["a", "b"]})
    mixture = dc.GaussianNetwork({"X": (["K"], [[0, 1], [2, 1]])}, kinds).query("P(X)")
    points = np.array([0.5, 3])  # as many as there are components
    expected = (0.3 * np.exp(-(points**2) / 2) + 0.7 * np.exp(-((points - 2) ** 2) / 2)) / np.sqrt(2 * np.pi)
    assert np.allclose(mixture.pdf(points), expected) and mixture.pdf(1e300) == 0
    for function in mixture.pdf, mixture.cdf:
        with pytest.raises(dc.DocalcError, match="must be numbers"):
            function("high")


def test_a_sample_as_arrays_needs_no_pandas(monkeypatch):
    frame = MIXED.sample(50, {"T": 1}, seed=1)
    monkeypatch.setitem(sys.modules, "pandas", None)
    arrays = MIXED.sample(50, {"T": 1}, seed=1, frame=False)
    with pytest.raises(dc.DocalcError, match="frame=False"):
        MIXED.sample(5)
    monkeypatch.undo()
    assert {name: column.tolist() for name, column in arrays.items()} == frame.to_dict("list")
