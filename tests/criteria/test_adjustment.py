import math
import pickle
import random

import networkx as nx
import numpy as np
import pytest
from brute_force import (
    LinearModel,
    below,
    cut,
    is_open,
    marked_graph,
    minimal,
    proper_paths,
    same,
    separates,
    spelled_out,
    subsets,
)
from models import Model, explicit_dag

import docalc as dc
from docalc.criteria.adjustment import adjustment_variables


def valid_sets(graph, free, effect="total"):
    """By the criterion as it is stated for paths."""
    dag, x, y = explicit_dag(graph), graph.exposure, graph.outcome
    paths = proper_paths(dag, x, y)
    if effect == "direct":
        causal = [path for path in paths if len(path) == 2 and nx.is_path(dag, path)]
        barred = below(dag, y)
    else:
        causal = [path for start in x for path in nx.all_simple_paths(cut(dag, x), start, y)]
        barred = below(cut(dag, x), {node for path in causal for node in path[1:]})
        back_door = nx.restricted_view(dag, [], [tuple(path[:2]) for path in causal])
        if not separates(back_door, graph.selected, y):
            return []
    return [
        z | graph.adjusted
        for z in subsets(free)
        if not (given := z | graph.adjusted | graph.selected) & barred
        and not any(is_open(dag, path, given) for path in paths if path not in causal)
    ]


def cases(count, effect, size=6, several=True):
    for seed in range(count):
        graph, free = marked_graph(seed, size, several)
        if effect == "total" or len(graph.outcome) == 1:
            yield seed, graph, free, valid_sets(graph, free, effect)


@pytest.mark.parametrize("effect", ["total", "direct"])
def test_every_answer_against_every_subset(effect):
    for seed, graph, free, valid in cases(250, effect):
        assert same(dc.adjustment_sets(graph, effect=effect), minimal(valid))
        dag = explicit_dag(graph)
        for z in subsets(free):
            verdict = dc.check_adjustment(graph, covariates=z, effect=effect)
            assert bool(verdict) == (z | graph.adjusted in valid)
            assert verdict or verdict.path or verdict.node
            if verdict.path and verdict.path.nodes[0] in graph.exposure:
                assert is_open(dag, spelled_out(dag, verdict.path), verdict.covariates | graph.selected)

        rng = random.Random(seed)
        costs = {name: rng.choice([0, 0.5, 1, 1, 2.25, 7, math.inf]) for name in sorted(free)}
        priced = {z: (sum(costs.get(name, 1) for name in z), len(z)) for z in valid}
        priced = {z: price for z, price in priced.items() if price[0] < math.inf}
        cheapest = dc.cheapest_adjustment_set(graph, costs=costs, effect=effect)
        assert priced[cheapest] == min(priced.values()) if priced else cheapest is None

        roles = (frozenset.intersection(*valid), free.difference(*valid)) if valid else None
        assert adjustment_variables(graph, effect=effect) == roles


def test_a_set_is_valid_exactly_when_its_formula_gives_the_effect_under_selection_too():
    seen = set()
    for seed in range(150):
        graph, free = marked_graph(seed)
        if seed % 2 and free:
            graph, free = graph.replace(selected=graph.selected | {min(free)}), free - {min(free)}
        model = Model(graph, seed)
        x, y, selected = ", ".join(graph.exposure), ", ".join(graph.outcome), [f"{s}=1" for s in graph.selected]
        for z in subsets(free):
            verdict = dc.check_adjustment(graph, covariates=z)
            formula = f"P({y} | {', '.join([x, *verdict.covariates, *selected])})"
            if names := ", ".join(verdict.covariates):
                formula = f"sum_{{{names}}} {formula} P({names}{' | ' * bool(selected)}{', '.join(selected)})"
            assert model.agree(formula, f"P({y} | do({x}))") == verdict.valid, (graph, verdict)
            seen.add((verdict.valid, bool(selected)))
    assert len(seen) == 4


def test_a_direct_effect_is_the_regression_coefficient():
    for seed, graph, _, valid in cases(120, "direct"):
        model, (y,) = LinearModel(graph, seed), graph.outcome
        for z in valid:
            for x in graph.exposure:
                given = z | graph.selected | graph.exposure - {x}
                slope = model.partial(x, y, given) / model.partial(x, x, given)
                assert slope == pytest.approx(model.direct[model.index[x], model.index[y]], abs=1e-8)


@pytest.mark.parametrize("effect", ["total", "direct"])
def test_the_optimal_set_has_the_least_variance(effect):
    for seed, graph, _, valid in cases(250, effect, several=False):
        best = dc.optimal_adjustment_set(graph, effect=effect)
        if not valid:
            assert best is None
            continue
        assert (
            best.guaranteed
            or graph.latent
            or graph.bidirected
            or graph.outcome.isdisjoint(graph.descendants(graph.exposure))
        )
        model, (x,), (y,) = LinearModel(graph, seed), graph.exposure, graph.outcome
        variance = {
            z: model.partial(y, y, {x, *z, *graph.selected}) / model.partial(x, x, z | graph.selected) for z in valid
        }
        rivals = valid if best.guaranteed else minimal(valid)
        assert variance[best.covariates] <= min(map(variance.get, rivals)) + 1e-9
        first = next(dc.adjustment_sets(graph, effect=effect))
        assert variance[first] <= min(map(variance.get, minimal(valid))) + 1e-9


def test_where_the_best_set_depends_on_the_model_none_is_guaranteed():
    graph = dc.Graph("X -> Y; X <- A -> B <-> Y")
    best = dc.optimal_adjustment_set(graph, "X", "Y")
    assert not best.guaranteed and "no set is guaranteed" in str(best)
    models = [LinearModel(graph, seed) for seed in range(30)]
    gains = [
        m.partial("Y", "Y", "XAB") / m.partial("X", "X", "AB") < m.partial("Y", "Y", "X") / m.partial("X", "X")
        for m in models
    ]
    assert any(gains) and not all(gains)
    assert dc.optimal_adjustment_set("X -> Y <-> B", "X", "Y")[:2] == ({"B"}, True)


@pytest.mark.parametrize(
    ("graph", "covariates", "reason"),
    [
        ("X -> M -> Y", "M", "M lies on a causal path"),
        ("X -> M -> Y; M -> D", "D", "D descends from a mediator"),
        ("X -> Y -> S; S [selected]", (), "S (marked selected) descends from the outcome"),
        ("X -> M -> Y; M [adjusted]", (), "M (marked adjusted) lies on"),
        ("X -> Y; U -> {X Y}; U [latent]", "U", "U is latent"),
        ("X -> Y", "X", "X is a treatment"),
        ("X -> Y", "Y", "Y is an outcome"),
        ("X -> Y; X <-> C <-> Y", "C", "the path X <-> C <-> Y is open"),
        ("X -> Y; Z -> {S Y}; S [selected]", "Z", "selection bears on the outcome by the path S <- Z -> Y"),
    ],
)
def test_a_verdict_names_the_fault(graph, covariates, reason):
    verdict = dc.check_adjustment(graph, "X", "Y", covariates)
    assert not verdict and reason in str(verdict)


@pytest.mark.parametrize(
    ("graph", "arguments", "message"),
    [
        ("X -> Y", {"treatment": None}, "Name the treatment"),
        ("X -> Y", {"outcome": []}, "Name the outcome"),
        ("X -> Y", {"outcome": "X"}, "X cannot be both"),
        ("X -> Y", {"outcome": "Z"}, "no variable 'Z'"),
        ("X -> Y", {"effect": "diret"}, "Did you mean 'direct'"),
        ("X -> {Y Z}", {"outcome": ["Y", "Z"], "effect": "direct"}, "one outcome"),
        ("X -> Y; X [latent]", {}, "X cannot .* latent"),
        ("X -> Y; X [adjusted]", {}, "X cannot .* adjusted"),
        ("X -> Y; Y [selected]", {}, "Y cannot .* selected"),
        ("X -> Y; U [latent, adjusted]", {}, "both latent and adjusted"),
        ("X -> Y -- Z", {}, "Orient Y -- Z"),
    ],
)
def test_a_bad_question_fails_at_the_call(graph, arguments, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.adjustment_sets(graph, **{"treatment": "X", "outcome": "Y"} | arguments)


@pytest.mark.parametrize("costs", [{"Z": -1}, {"Z": math.nan}, {"Z": "1"}, {"Q": 1}, [1], {"A": math.inf}])
def test_bad_costs(costs):
    with pytest.raises(dc.DocalcError):
        dc.cheapest_adjustment_set("Z -> X -> Y <- Z; A [adjusted]", "X", "Y", costs)


def test_costs_add_up_as_written():
    graph = "X <- C <- {A B} -> Y; X -> Y"
    assert dc.cheapest_adjustment_set(graph, "X", "Y", {"A": 0.1, "B": 0.7, "C": np.float64(0.8)}) == {"C"}
    assert dc.cheapest_adjustment_set(graph, "X", "Y", {"C": np.int64(3)}) == {"A", "B"}


def test_sets_are_plain_sets_in_a_fixed_order():
    (found,) = dc.adjustment_sets("{D B C A} -> {X Y}", "X", "Y")
    assert found == set("ABCD") == pickle.loads(pickle.dumps(found))
    assert (list(found), repr(found), str(found)) == (list("ABCD"), "{'A', 'B', 'C', 'D'}", "{A, B, C, D}")


def test_a_path_that_labels_always_close_does_not_make_a_set_invalid():
    graph = 'A -> {X Y}; X -> Y; U [latent]; U -> X [absent="A=0"]; U -> Y [absent="A=1"]'
    assert dc.check_adjustment(graph, "X", "Y", ["A"]).path.nodes == ("X", "U", "Y")  # A may have a third state
    graph += '; A [states="0,1"]'
    assert dc.equivalent("P(Y | do(X))", "Σ_A P(Y | X, A) P(A)", graph).status == "equivalent"
    with pytest.raises(dc.Undecided, match="labels may close the path X <- U -> Y"):
        dc.check_adjustment(graph, "X", "Y", ["A"])
