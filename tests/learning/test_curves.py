import numpy as np
import pytest

import docalc as dc
from docalc.learning.learn import METHODS

SCORED = ["hill-climb", "ges", "exact"]


def adjacencies(graph):
    return {"".join(sorted(edge)) for edges in graph.edges.values() for edge in edges}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [np.square, np.exp, lambda z: 3.0 * (z > 0.3), lambda z: 3.0 * (abs(z) > 1)])
def test_a_curved_common_cause_is_found(method, shape):
    z, x, y = np.random.default_rng(0).normal(size=(3, 1500))
    graph = dc.learn({"Z": z, "X": shape(z) + x, "Y": shape(z) + y}, method)
    assert adjacencies(graph) == {"XZ", "YZ"} and not graph.directed


@pytest.mark.parametrize("method", [*SCORED, "pc"])
def test_a_curved_collider_is_found_and_knowledge_holds(method):
    a, b, c, d = np.random.default_rng(1).normal(size=(4, 1500))
    c = a * a + np.cos(2 * b) + c
    data = {"A": a, "B": b, "C": c, "D": c + d}
    assert set(dc.learn(data, method).directed) == {("A", "C"), ("B", "C"), ("C", "D")}
    assert "AC" not in adjacencies(dc.learn(data, method, forbidden="A -> C; C -> A"))
    assert ("A", "D") in dc.learn(data, method, required="A -> D").directed


@pytest.mark.parametrize("method", SCORED)
@pytest.mark.parametrize("noise", ["normal", "uniform", "exponential"])
def test_a_linear_model_keeps_its_pattern_whatever_the_noise(method, noise):
    a, b, c, d, e = getattr(np.random.default_rng(2), noise)(size=(5, 2000))
    c = a + b + c
    data = {"A": a, "B": b, "C": c, "D": c + d, "E": a + e}
    assert dc.learn(data, method) == dc.learn(data, method, score="bic") == dc.pattern("E <- A -> C -> D; B -> C")


def test_a_named_score_stays_linear():
    x = np.linspace(-1, 1, 500)
    data = {"X": x, "Y": x**2 + 0.1 * np.random.default_rng(0).normal(size=500)}
    assert adjacencies(dc.learn(data)) == {"XY"} and not adjacencies(dc.learn(data, score="bic"))


@pytest.mark.parametrize("method", ["hill-climb", "pc"])
def test_heavy_tails_are_not_taken_for_curves(method):
    for seed in range(8):
        data = dict(zip("ABCDEF", np.random.default_rng(seed).standard_t(2.5, size=(6, 500)), strict=True))
        linear = dc.check_graph("; ".join(data), data, test="partial correlation", correction="none", alpha=0.02)
        correlated = {test.independence[0] + test.independence[1] for test in linear.rejected}
        assert adjacencies(dc.learn(data, method)) <= correlated


def test_a_dense_linear_model_with_skewed_noise_is_learned_no_worse():
    wrong = {None: 0, "bic": 0}
    for seed in range(30):
        rng = np.random.default_rng(seed)
        slopes = np.triu(rng.uniform(0.4, 1, (7, 7)) * rng.choice([-1, 0, 0, 1], (7, 7)), 1)
        columns = np.linalg.solve(np.eye(7) - slopes.T, rng.exponential(size=(7, 300)))
        data = dict(zip("ABCDEFG", columns, strict=True))
        truth = {"ABCDEFG"[a] + "ABCDEFG"[b] for a, b in np.argwhere(slopes)}
        for score in wrong:
            wrong[score] += len(adjacencies(dc.learn(data, score=score)) ^ truth)
    assert wrong[None] <= wrong["bic"]
