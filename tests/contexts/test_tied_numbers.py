"""Networks, estimates, bounds and refutations respect the labels."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import Labelled, labelled_graph, respects
from models import random_query

import docalc as dc

SWITCH = 'A [states="0,1"]; L [latent]; A -> {X Y}; X -> Y [absent="A=1"]; L -> X [absent="A=0"]; L -> Y'
PLAIN = 'A [states="0,1"]; A -> {X Y}; X -> Y [absent="A=1"]'
ROWS = {"A": [0] * 4 + [1] * 4, "X": [0, 0, 1, 1] * 2, "Y": [0, 1] * 4, "n": [30, 10, 10, 30, 20, 10, 10, 40]}


def test_a_fit_ties_the_rows_of_a_context():
    network = dc.Network.fit(PLAIN, ROWS, "n")
    assert np.allclose(network.cpts["Y"].array[..., 1], [[0.25, 0.75], [0.625, 0.625]])
    blanks = {name: [*column, None if name == "X" else 1] for name, column in ROWS.items()}
    filled = dc.Network.fit(PLAIN, blanks, "n", drop_missing=True, weight_type="counts")
    assert np.allclose(filled.cpts["Y"].array[1, :, 1], 51 / 81)


def test_a_network_that_contradicts_its_labels_is_refused(tmp_path):
    free = dc.Network.fit(dc.Graph(PLAIN).replace(absent={}), ROWS, "n")
    with pytest.raises(dc.DocalcError, match=r"P\(Y \| A=1, X=0\) equal to P\(Y \| A=1, X=1\)"):
        dc.Network(free.cpts, free.states, graph=PLAIN)
    dc.Network.fit(PLAIN, ROWS, "n").write(tmp_path / "tied.bif")
    assert dc.Network.read(tmp_path / "tied.bif").graph == dc.Graph(PLAIN)


def test_tied_rows_share_their_noise():
    network = dc.Network.fit(PLAIN, ROWS, "n")
    assert float(network.query("P(Y_{X=0}=1 | X=1, Y=1, A=1)")) == pytest.approx(1)
    assert float(network.query("P(Y_{X=0}=0, Y_{X=1}=1 | A=1)")) == 0
    with pytest.raises(dc.NotIdentifiable):
        network.query("P(Y_{X=0}=1 | X=1, Y=1, A=0)")


def measured_rows(size=2000):
    """Neither the number W nor the state X acts on Y where A is 1, and X has no effect on B there."""
    rng = np.random.default_rng(0)
    a, x, w = rng.integers(2, size=size), rng.integers(2, size=size), rng.normal(size=size)
    b = (rng.random(size) < 0.3 + 0.4 * x * (1 - a)).astype(int)
    return {"A": a, "X": x, "W": w, "B": b, "Y": (1 - a) * (2 * x + 3 * w) + a + rng.normal(size=size)}


@pytest.mark.parametrize(
    "labelled", ['{X W} -> Y [absent="A=1"]; A -> Y', 'H [latent]; {X W} -> H [absent="A=1"]; A -> H -> Y']
)
def test_a_gaussian_fit_has_no_slope_and_one_regression_in_a_context(labelled):
    rows = measured_rows()
    network = dc.GaussianNetwork.fit(labelled + '; A -> B; X -> B [absent="A=1"]', rows)
    parents, parameters = network.regressions["Y"]
    there = rows["Y"][rows["A"] == 1]
    assert [name for name in parents if name != "W"] == ["A", "X"]
    assert np.allclose(parameters[1], [there.mean(), 0, there.var()])
    assert np.allclose(parameters[0], [[0, 3, 1], [2, 3, 1]], atol=0.2)
    assert np.allclose(network.query("P(B=1 | A=1, X)").values, rows["B"][rows["A"] == 1].mean())
    assert float(network.query("P(B_{X=0}=1 | X=1, B=1, A=1)")) == pytest.approx(1)
    with pytest.raises(dc.DocalcError, match="W must be discrete"):
        dc.GaussianNetwork.fit('W -> Y; X -> Y [absent="W=0"]', rows)


@pytest.mark.parametrize("state", ["1", "1.0", "true"])
def test_an_estimate_takes_undeclared_states_from_the_data(state):
    graph = f'A -> {{X Y}}; X -> Y [absent="A={state}"]'
    assert dc.estimate("P(Y=1 | do(X=1))", graph, ROWS, weights="n").value == pytest.approx((0.75 + 0.625) / 2)
    assert dc.estimate("P(Y=1 | do(X=1), A=1)", graph, ROWS, weights="n").value == pytest.approx(0.625)
    effects = dc.estimate("E[Y | do(X=1), A] - E[Y | do(X=0), A]", graph + "; W -> Y", measured_rows()).value.values
    assert effects[0] == pytest.approx(2, abs=0.4)
    assert effects[1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("use", [dc.Network.fit, dc.check_graph, partial(dc.estimate, "P(Y=1 | do(X=1))")])
def test_a_label_with_a_state_that_the_data_lack_is_refused(use):
    with pytest.raises(dc.DocalcError, match="absent where A=high"):
        use('A -> {X Y}; X -> Y [absent="A=high"]', ROWS, "n")


def test_labels_are_tested_on_the_rows_of_their_context():
    (tested,) = dc.check_graph(PLAIN, ROWS, "n").rejected
    assert str(tested.independence) == "X ⊥ Y | A=1"
    assert tested.statistic == pytest.approx(80 * (20 * 40 - 10 * 10) ** 2 / (30 * 50) ** 2)
    right = dc.check_graph('A -> Y; {X W} -> Y [absent="A=1"]', measured_rows())
    assert right.consistent
    assert sum("A=1" in given for given in right.columns()["given"]) == 2
    wrong = dc.check_graph('A -> Y; {X W} -> Y [absent="A=0"]', measured_rows())
    assert {str(each.independence) for each in wrong.rejected} == {"W ⊥ Y | A=0", "X ⊥ Y | A=0"}


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_exact_rows_pass_the_tests_of_their_labels(seed):
    graph = labelled_graph(seed, latent_contexts=True)
    assert dc.check_graph(graph, Labelled(graph, seed).rows(1e7), "n").consistent


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_exact_rows_give_the_true_value(seed):
    graph = labelled_graph(seed)
    model, query = Labelled(graph, seed), dc.parse(random_query(seed, graph))
    network = dc.Network.fit(graph, model.rows(1e9), "n")
    assert np.allclose(network.query(f"P({', '.join(graph.observed)})").values, model.joint())
    if dc.identify(query, graph).identified:
        symbols, truth = model.value(query)
        for table in network.query(query), dc.estimate(query, graph, model.rows(1e9), weights="n").value:
            assert np.allclose(
                table.values, truth.transpose([[s.variable for s in symbols].index(a) for a in table.axes])
            )


def test_an_estimate_pools_the_rows_of_a_context():
    assert dc.estimate("P(Y=1 | do(X=1), A=1) - P(Y=1 | do(X=0), A=1)", PLAIN, ROWS, weights="n").value == 0
    assert dc.estimate("P(Y=1 | do(X=1))", PLAIN, ROWS, weights="n").value == pytest.approx((0.75 + 0.625) / 2)
    assert np.allclose(dc.estimate("P(Y=1 | do(X), A)", PLAIN, ROWS, weights="n").value.values[:, 1], 0.625)


def test_a_continuous_outcome_is_estimated_by_cases():
    rng = np.random.default_rng(0)
    a, hidden = rng.integers(2, size=4000), rng.normal(size=4000)
    x = (2 * a * hidden + rng.normal(size=4000) > 0).astype(int)
    rows = {"A": a, "X": x, "Y": 2 * x * (1 - a) + 2 * hidden + a + rng.normal(size=4000)}
    assert dc.estimate("E[Y | do(X=1)] - E[Y | do(X=0)]", SWITCH, rows).value == pytest.approx(1, abs=0.15)
    assert np.allclose(dc.estimate("E[Y | do(X=1), A]", SWITCH, rows).value.values, [2, 1], atol=0.2)


def test_indicators_are_exported():
    formula, scope = dc.parse("Σ_{A} 1[A=high] P(A)"), {}
    exec(formula.to_numpy_source(), scope)
    assert formula.compile()([0, 1], [0.25, 0.75]) == scope["formula"]([0, 1], [0.25, 0.75]) == 0.75
    network = dc.Network({"A": ([], [0.25, 0.75])}, {"A": ["low", "high"]})
    assert float(network.query(formula)) == float(formula.to_sympy(cpts=network).doit()) == 0.75


def test_bounds_that_ignore_labels_are_not_sharp():
    graph = dc.Graph('A -> Y; X -> Y [absent="A=1"]; X <-> Y')
    loose, free = (
        dc.bounds("P(Y=1 | do(X=1))", each, Labelled(graph).rows(), "n") for each in (graph, graph.replace(absent={}))
    )
    assert (loose.lower, loose.upper, loose.sharp, free.sharp) == (free.lower, free.upper, False, True)


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        ("P(Y | do(X), A=0)", "P(Y | X, A=0)", "equivalent"),
        ("P(Y | X=0, L, A=1)", "P(Y | X=1, L, A=1)", "equivalent"),
        ("P(Y | do(X))", "P(Y | X, A=0) P(A=0) + P(Y, A=1)", "equivalent"),
        ("P(Y | do(X), A=1)", "P(Y | X, A=1)", "different"),
        ("P(Y | do(X))", "P(Y)", "different"),
    ],
)
def test_equivalence_is_judged_in_models_of_the_labels(one, other, status):
    verdict = dc.equivalent(one, other, SWITCH)
    assert verdict.status == status
    assert status == "equivalent" or respects(verdict.model, dc.Graph(SWITCH))


def test_a_typed_derivation_may_use_a_context():
    lines = ["P(Y | do(X))", "Σ_{A} P(Y | do(X), A) P(A)", "P(Y | do(X), A=0) P(A=0) + P(Y | do(X), A=1) P(A=1)"]
    lines += ["P(Y | X, A=0) P(A=0) + P(Y | do(X), A=1) P(A=1)", "P(Y | X, A=0) P(A=0) + P(Y | A=1) P(A=1)"]
    assert dc.check_derivation("\n= ".join(lines), SWITCH).formula == dc.parse(lines[-1])
