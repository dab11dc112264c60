import numpy as np
import pytest

import docalc as dc
from docalc.estimation.graph_tests import curves

CONDITIONS = {
    "step": lambda a: a > 0.3,
    "wave": lambda a: np.sin(5 * a),
    "corner": lambda a, b: (a > 0.3) & (b > -0.2),
    "slant": lambda a, b: a + b > 0.3,
    "ring": lambda a, b: a * a + b * b < 1.4,
    "checks": lambda a, b: a * b > 0,
}


def fork(shape, seed, effect=0.0, rows=2000):
    """The graph in which some conditions act alike on X and Y, and data from it."""
    names = "ZW"[: shape.__code__.co_argcount]
    x, y, *conditions = np.random.default_rng(seed).normal(size=(2 + len(names), rows))
    data = {"X": shape(*conditions) + 0.3 * x, "Y": shape(*conditions) + 0.3 * (y + effect * x)}
    return f"{{{' '.join(names)}}} -> {{X Y}}" + "; Z -> W" * ("W" in names), data | dict(
        zip(names, conditions, strict=True)
    )


@pytest.mark.parametrize("kind", CONDITIONS)
def test_the_level_is_kept_however_the_conditions_act(kind):
    assert sum(not dc.check_graph(*fork(CONDITIONS[kind], seed)).consistent for seed in range(12)) <= 2
    assert not any(dc.check_graph(*fork(CONDITIONS[kind], seed, 0.25)).consistent for seed in range(3))


def test_discrete_conditions_may_act_only_all_together():
    rng = np.random.default_rng(0)
    data = {name: rng.integers(2, size=1000) for name in "ABC"}
    data |= {name: sum(data.values()) % 2 + 0.5 * rng.normal(size=1000) for name in "XY"}
    assert dc.check_graph("{A B C} -> {X Y}", data).consistent


def test_what_the_conditions_determine_is_untestable():
    graph, data = fork(CONDITIONS["step"], 0)
    (test,) = dc.check_graph(graph, data | {"X": data["Z"] > 0.3}).tests
    assert (test.df, test.p) == (0, 1)


def test_a_parabola_is_a_dependence_unless_the_linear_test_is_named():
    x = np.linspace(-1, 1, 500)
    data = {"X": x, "Y": x**2 + 0.1 * np.random.default_rng(0).normal(size=500)}
    for graph in "X; Y", "Y; X":
        assert dc.check_graph(graph, data).tests[0].p < 1e-20
    assert dc.check_graph("X; Y", data, test="partial correlation").consistent
    assert dc.check_graph("X; Y", data, assume="linear").consistent


@pytest.mark.parametrize(
    "effect", [lambda x, z, e: np.cos(2 * x) + e, lambda x, z, e: x * z + e, lambda x, z, e: x * e]
)
def test_dependence_without_partial_correlation_is_found(effect):
    for seed in range(3):
        x, z, e = np.random.default_rng(seed).normal(size=(3, 1000))
        assert dc.check_graph("Z -> {X Y}", {"Z": z, "X": z + x, "Y": z + effect(x, z, e)}).tests[0].p < 1e-6


def test_a_linear_model_with_normal_noise_keeps_its_p_values():
    same = 0
    for seed in range(40):
        graph, data = fork(lambda a, b: a - b, seed, 0.1, rows=500)
        same += dc.check_graph(graph, data).tests == dc.check_graph(graph, data, test="partial correlation").tests
    assert same >= 36


def test_counts_stand_for_rows():
    graph, data = fork(CONDITIONS["step"], 1, rows=20_000)
    cells, counts = np.unique(np.round(np.array([*data.values()]) * 5) / 5, axis=1, return_counts=True)
    counted = dict(zip(data, cells, strict=True)) | {"n": counts}
    z = counted["Z"]
    assert dc.check_graph(graph, counted, "n", weight_type="counts", continuous=[*data]).consistent
    bent = counted | {"Y": counted["Y"] + 0.2 * (counted["X"] - (z > 0.3)) ** 2}
    assert not dc.check_graph(graph, bent, "n", weight_type="counts", continuous=[*data]).consistent


def test_a_long_table_keeps_its_level_and_uses_all_its_rows(monkeypatch):
    monkeypatch.setattr(curves, "_ROWS", 1000)
    assert sum(not dc.check_graph(*fork(CONDITIONS["step"], seed, rows=20_000)).consistent for seed in range(10)) <= 1
    for seed in range(5):  # too weak for the sample alone
        x, a, b = np.random.default_rng(seed).exponential(size=(3, 50_000))
        data = {"X": x + 0.3 * a, "Z": a, "Y": b + 0.07 * x + 0.2 * a * a}
        assert not dc.check_graph("Z -> {X Y}", data).consistent
