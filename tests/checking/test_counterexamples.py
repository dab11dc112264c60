import numpy as np
import pytest
from families import napkins
from models import random_graph, random_query

import docalc as dc


def assert_witnesses(result, everywhere=True):
    one, other = result.counterexample()
    joint = f"P({', '.join(result.graph.observed)})"
    assert one.query(joint).values.min() > 0
    assert np.allclose(one.query(joint).values, other.query(joint).values, rtol=1e-9, atol=0)
    gaps = np.abs(one.query(result.query).values - other.query(result.query).values)
    assert (gaps.min() if everywhere else gaps.max()) > 1e-3
    allowed = result.graph.project()
    for used in (one.graph.project(), other.graph.project()):
        assert set(used.directed) <= set(allowed.directed)
        assert set(map(frozenset, used.bidirected)) <= set(map(frozenset, allowed.bidirected))


def test_random_queries():
    results = []
    for seed in range(500):
        graph = random_graph(seed, 4 + seed % 4, 0.45, 0.35, latent=seed % 2)
        results.append(dc.identify(random_query(seed, graph), graph))
    refused = [result for result in results if not result]
    assert sum(bool(result.query.given) for result in refused) > 30
    for result in refused:
        assert_witnesses(result)


@pytest.mark.parametrize(
    ("query", "graph"),
    [
        ("P(Y=yes | do(X=low))", "X -> Y; X <-> Y"),
        ("E[Y | do(X=1)] - E[Y | do(X=0)]", "X -> M -> Y; X <-> M"),
        ("P(Y=1 | do(X=a)) / P(Y=1 | do(X=b))", "X -> Y; X <-> Y"),
        ("P(Y | do(X), W)", "X -> W; X <-> W; Y -> W"),
        ("P(Y | do(X), W, C)", "X -> W; X <-> W; W <- A -> D -> C; D <- Y"),
        ("P(U1 | do(X))", "X -> U1; X <-> U1"),
    ],
)
def test_values_contrasts_and_conditions(query, graph):
    assert_witnesses(dc.identify(query, graph))


def test_an_identified_query_has_none():
    with pytest.raises(dc.DocalcError, match="does not identify"):
        dc.identify("P(Y|do(X))", napkins(1)).counterexample()


@pytest.mark.parametrize(
    ("query", "graph"),
    [
        ("E[Y | do(X=1), W=1] - E[Y | do(X=1), W=0]", "X -> Y <- W; X <-> Y"),
        ("P(Y=1 | do(X=1), W=1) / P(Y=1 | do(X=1), W=0)", "X -> Y; X <-> Y <-> W"),
        ("P(Y=0 | do(X=0), W=0) - P(Y=0 | do(X=1), W=0)", "X -> W -> Y; X -> Y; X <-> Y <-> W"),
    ],
)
def test_the_models_differ_on_the_whole_contrast(query, graph):
    assert_witnesses(dc.identify(query, graph))


def test_models_that_agree_on_the_query_are_not_handed_out():
    with pytest.raises(dc.DocalcError, match="Ask for its term"):
        dc.identify("P(Y=1 | do(X)) + P(Y=0 | do(X))", "X -> Y; X <-> Y").counterexample()


def test_a_wide_hedge_has_small_models():
    graph = "X -> Y; X <-> M0; " + "; ".join(f"M{i} -> Y; M{i} <-> Y" for i in range(60))
    one, other = dc.identify("P(Y=0 | do(X=0))", graph).counterexample()
    assert np.allclose(one.query("P(X, M0, Y)").values, other.query("P(X, M0, Y)").values)
    assert abs(float(one.query("P(Y=0 | do(X=0))")) - float(other.query("P(Y=0 | do(X=0))"))) > 0.01


def test_counterexamples_have_the_declared_states_or_are_refused():
    built, refusals = 0, []
    for seed in range(200):
        graph = random_graph(seed, 5, 0.45, 0.35)
        graph = graph.replace(states={name: [*"abcd"][: 2 + (seed + at) % 3] for at, name in enumerate(graph.nodes)})
        if not (result := dc.identify(random_query(seed, graph), graph)):
            try:
                models = result.counterexample()
            except dc.DocalcError as error:
                refusals.append(str(error))
                continue
            assert all(model.states[name] == graph.states[name] for model in models for name in graph.nodes)
            assert_witnesses(result, everywhere=False)
            built += 1
    assert all("and the graph declares" in message for message in refusals)
    assert built > 4 * len(refusals)


@pytest.mark.parametrize("query", ["E[Y|do(X=2)] - E[Y|do(X=1)]", "P(Y=2|do(X=2))", "P(Y>1|do(X=0))", "E[Y|do(X)]"])
def test_counterexamples_differ_at_the_states_that_are_asked(query):
    assert_witnesses(dc.identify(query, 'X -> Y; X <-> Y; X [states="1,0,2"]; Y [states="1,0,2"]'))
