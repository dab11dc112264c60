"""Counterfactuals on networks, against every unit of models that have the same tables."""

import itertools
from collections import Counter

import numpy as np
import pytest
from structural import Structural, random_counterfactual

import docalc as dc

COIN = [0.5, 0.5]


def random_network(seed):
    """Four nodes, in which about half the rows leave no doubt."""
    rng, cpts, sizes = np.random.default_rng(seed), {}, {}
    for name in "ABCD":
        parents = [str(each) for each in rng.permutation(list(cpts))[: rng.integers(1, 3)]]
        sizes[name] = size = 3 if name == "B" and seed % 3 == 0 else 2
        rows = rng.dirichlet([2] * size, [sizes[parent] for parent in parents])
        rows *= (rng.random(rows.shape) < (0.4 if parents else 1)) | (rows == rows.max(-1, keepdims=True))
        cpts[name] = parents, rows / rows.sum(-1, keepdims=True)
    return dc.Network(cpts)


def with_units(network, seed):
    """A structural model with these tables. Its coupling mixes independent rows with rows that share a quantile."""
    rng, model = np.random.default_rng(seed), Structural(network.graph, wide=[], most=2)
    weights = []
    for name, parents in model.parents.items():
        own, table = network.cpts[name]
        table = table.transpose([*map(own.index, parents), len(own)])
        rows = table.reshape(-1, table.shape[-1])
        share = rng.random()
        chances = Counter()
        for function in itertools.product(*map(np.flatnonzero, rows)):
            chances[function] += share * rows[range(len(rows)), function].prod()
        orders = np.array([rng.permutation(rows.shape[1]) for _ in rows])
        totals = np.take_along_axis(rows, orders, 1).cumsum(1)
        for low, high in itertools.pairwise(np.unique([0, *totals.round(14).flat])):
            chances[tuple(orders[range(len(rows)), (totals < (low + high) / 2).sum(1)])] += (1 - share) * (high - low)
        model.size[name], model.functions[name] = rows.shape[1], np.reshape([*chances], (-1, *table.shape[:-1]))
        weights.append(np.array([*chances.values()]))
    units = np.indices([*map(len, weights)]).reshape(len(weights), -1)
    model.unit = dict(zip(model.parents, units, strict=True))
    model.weight = np.prod([each[unit] for each, unit in zip(weights, units, strict=True)], 0)
    return model


def test_a_query_is_answered_exactly_if_all_models_with_the_tables_agree():
    seen = Counter()
    for seed in range(150):
        network = random_network(seed)
        query = dc.parse(random_counterfactual(seed, network.graph))
        models = [with_units(network, each) for each in range(4)]
        axes, defined = models[0].defined(query)
        values = [model.value(query)[1] for model in models]
        try:
            table = network.query(query)
        except dc.NotIdentifiable:
            seen["refused"] += 1
            assert np.ptp(values, axis=0).max() > 1e-9, query
        except dc.DocalcError:
            assert not defined.all(), query
        else:
            seen["answered"] += 1
            axes = [symbol.variable + "'" * symbol.primes for symbol in models[0].value(query)[0]]
            assert defined.all() and np.allclose(values, table.values.transpose([*map(table.axes.index, axes)])), query
    assert seen["refused"] > 3 and seen["answered"] > 60


def test_one_uncertain_row_needs_no_coupling():
    network = dc.Network({"X": ([], COIN), "Y": (["X"], [[1, 0], [0.3, 0.7]])})
    assert float(network.query("P(Y_{X=1}=1, Y_{X=0}=0)")) == pytest.approx(0.7)
    assert float(network.query("P(Y_{X=0}=0 | X=1, Y=1)")) == pytest.approx(1)


def test_a_contrast_can_be_determined_where_its_terms_are_not():
    network = dc.Network({"X": ([], COIN), "Y": (["X"], [[0.9, 0.1], [0.3, 0.7]])})
    assert float(network.query("P(Y_{X=1}=1, Y_{X=0}=0) - P(Y_{X=1}=0, Y_{X=0}=1)")) == pytest.approx(0.6)
    with pytest.raises(dc.NotIdentifiable, match="values of Y under different settings of X"):
        network.query("P(Y_{X=1}=1, Y_{X=0}=0)")


def test_a_coupling_that_matters_only_in_its_extremes_is_not_missed():
    """If each node copies its parent or negates it, the ends always differ; if it ignores its parent, they never do."""
    chain = {"V0": ([], COIN)} | {f"V{k}": ([f"V{k - 1}"], [COIN, COIN]) for k in range(1, 80)}
    with pytest.raises(dc.NotIdentifiable):
        dc.Network(chain).query("P(V79_{V0=0}=1, V79_{V0=1}=1)")


def test_a_treatment_that_its_cause_determines_leaves_the_formula_undefined_but_not_the_answer():
    outcome = [[[0.9, 0.1], [0.6, 0.4]], [[0.8, 0.2], [0.3, 0.7]]]
    network = dc.Network({"Z": ([], COIN), "X": (["Z"], np.eye(2)), "Y": (["Z", "X"], outcome)})
    assert float(network.query("E[Y_{X=0} | X=1]")) == pytest.approx(0.2)


def test_confounded_tables_serve_only_in_the_actual_world():
    either = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    cpts = {"A": ([], COIN), "B": (["A"], [[0.9, 0.1], [0.2, 0.8]]), "Y": (["A", "B"], either)}
    network = dc.Network(cpts, graph="A -> Y <- B; A <-> B")
    assert float(network.query("P(Y_{A=0}=1 | Y=1)")) == pytest.approx(0.45 / 0.55)
    with pytest.raises(dc.NotIdentifiable):
        dc.Network(cpts, graph="A -> Y <- B; A <-> B; A -> B").query("P(Y_{A=0}=1 | Y=1)")


def test_an_undefined_row_matters_only_where_it_is_met():
    network = dc.Network(
        {
            "X": ([], COIN),
            "Y": (
                ["X"],
                [
                    [1, 0],
                    [0.3, 0.7],
                ],
            ),
            "W": (["Y"], [[1, 0], [np.nan] * 2]),
        }
    )
    assert float(network.query("P(W_{X=0}=0 | X=1, Y=1)")) == pytest.approx(1)
    with pytest.raises(dc.DocalcError, match="undefined"):
        network.query("P(W_{X=1}=0 | X=0, W=0)")


def test_a_hidden_cause_never_changes_an_answer():
    """The network without A must agree with the one that has it, whenever it answers."""
    answered = 0
    for seed in range(60):
        whole = random_network(seed)
        graph = whole.graph.replace(latent=["A"])
        joint = whole.query("P(B, C, D)")
        part = dc.Network.fit(graph, joint.columns(), weights="value", weight_type="counts")
        query = random_counterfactual(seed, graph, symbols=0)
        try:
            value = float(part.query(query))
        except dc.DocalcError:
            continue
        model = with_units(whole, seed)
        answered += 1
        assert not model.defined(dc.parse(query))[1] or value == pytest.approx(model.value(dc.parse(query))[1]), query
    assert answered > 15


def test_rows_that_an_absent_edge_ties_are_one_response():
    half, rows = ([], [0.5, 0.5]), [[[0.8, 0.2], [0.3, 0.7]], [[0.6, 0.4], [0.6, 0.4]]]
    graph = dc.Graph('A -> Y; X -> Y [absent="A=1"]')
    network = dc.Network({"A": half, "X": half, "Y": (["A", "X"], rows)}, graph=graph)
    assert float(network.query("P(Y_{X=0}=1 | X=1, A=1, Y=1)")) == pytest.approx(1)
    with pytest.raises(dc.NotIdentifiable):
        network.query("P(Y_{X=0}=1 | X=1, A=0, Y=1)")
