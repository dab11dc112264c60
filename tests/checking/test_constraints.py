import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, random_graph

import docalc as dc
from docalc.cli import main

VERMA, NAPKIN = "A -> B -> C -> D; B <-> D; A -> C", "W -> Z -> X -> Y; W <-> {X Y}"
SPLIT = "A -> B -> C -> D; B <-> {A D}"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_each_constraint_holds_in_a_random_model(seed):
    graph = random_graph(seed, 6, latent=seed % 2)
    for found in dc.constraints(graph):
        assert found.idle and Model(graph, seed).agree(found.formula, found.effect)


@pytest.mark.parametrize(("graph", "edge", "idle"), [(VERMA, "A -> D", "A"), (NAPKIN, "Z -> Y", "Z")])
def test_a_constraint_is_all_that_tells_two_graphs_apart(graph, edge, idle):
    (found,) = dc.constraints(graph)
    fuller = dc.Graph(f"{graph}; {edge}")
    assert found.idle == (idle,) and not [*dc.constraints(fuller)]
    assert len([*dc.implied_independences(graph)]) == len([*dc.implied_independences(fuller)])
    symbols, values = Model(fuller).value(found.formula)
    assert np.ptp(values, axis=[symbol.variable for symbol in symbols].index(idle)).max() > 0.01


@pytest.mark.parametrize("graph", ["X -> M -> Y; X <-> Y", "A -> B -> C -> D", "A -- B", "Z -> X -> Y; X <-> Y"])
def test_graphs_with_none(graph):
    assert not [*dc.constraints(graph)]


def test_every_form():
    (found,) = dc.constraints(VERMA)
    assert all("does not depend on" in getattr(found, form)() for form in ("text", "latex", "markdown", "html"))
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    listed = json.loads(CliRunner().invoke(main, ["constraints", "-g", VERMA, "-f", "json"]).output)
    assert listed["constraints"] == [found.to_dict()]


def p_value(graph, *data):
    (tested,) = (each for each in dc.check_graph(graph, *data).tests if isinstance(each.independence, dc.Constraint))
    return tested.p


@pytest.mark.parametrize(("graph", "edge"), [(VERMA, "A -> D"), (NAPKIN, "Z -> Y"), (SPLIT, "A -> D")])
def test_the_test_on_counts_keeps_its_level_and_has_power(graph, edge):
    def rejected(truth, rows):
        rng, tables = np.random.default_rng(0), [Model(dc.Graph(truth), seed).rows() for seed in range(30)]
        return np.mean([p_value(graph, t | {"n": rng.multinomial(rows, t["n"])}, "n") < 0.05 for t in tables])

    assert rejected(graph, 80) < 0.15 and rejected(graph, 5000) < 0.15 and rejected(f"{graph}; {edge}", 5000) > 0.85


def test_the_test_on_counts_keeps_its_level_where_some_cells_are_thin():
    def p(seed):
        u, v, w, z, x, y = np.random.default_rng(seed).normal(size=(6, 1500))
        w = np.searchsorted(cuts := [-0.5, 0.7], 0.6 * (u + v) + w)
        z = np.searchsorted(cuts, 0.8 * (w - 1) + z)
        x = np.searchsorted(cuts, 0.8 * (z - 1) + 0.6 * u + x)
        return p_value(NAPKIN, {"W": w, "Z": z, "X": x, "Y": np.searchsorted(cuts, 0.8 * (x - 1) + 0.6 * v + y)})

    assert np.mean([p(seed) < 0.05 for seed in range(150)]) < 0.065


@pytest.mark.parametrize(("effect", "curve", "rejected"), [(0, 0, False), (0.3, 0, True), (0, 0.3, False)])
def test_continuous_data(effect, curve, rejected):
    u, v, w, z, x, y = np.random.default_rng(0).normal(size=(6, 3000))
    w = u + v + w
    z = w + z
    x = z + curve * z**2 + u + x
    rows = {"W": w, "Z": z, "X": x, "Y": x + curve * x**2 + effect * z + v + y}
    assert (p_value(NAPKIN, rows) < 0.01) == rejected
    assert dc.check_graph(NAPKIN, rows).to_frame().shape[0] == 1


@pytest.mark.parametrize(
    ("graph", "effect", "idle"),
    [
        (SPLIT, "P(D | do(C))", ("A",)),
        ("A -> C; A -> E -> F; A <-> {D F}", "P(F | do(E))", ("D",)),
    ],
)
def test_a_district_that_falls_apart_once_a_member_is_summed_out(graph, effect, idle):
    assert [(each.effect, each.idle) for each in dc.constraints(graph)] == [(dc.parse(effect), idle)]


def test_true_constraints_with_cells_that_determine_each_other_are_not_rejected():
    rng, found = np.random.default_rng(0), []
    for seed in range(60):
        if any(dc.constraints(graph := random_graph(seed, 7, 0.4, 0.25))):
            hidden, rows = {edge: rng.normal(size=1500) for edge in graph.bidirected}, {}
            for name in graph.nodes:
                causes = [rows[each] - 0.5 for each in graph.parents(name)]
                causes += [0.6 * noise for edge, noise in hidden.items() if name in edge]
                rows[name] = 1 * (rng.normal(size=1500) + sum(causes) > 0)
            found += [each.p for each in dc.check_graph(graph, rows).tests if type(each.independence) is dc.Constraint]
    assert len(found) > 10 and min(found) > 1e-5


def test_an_independence_is_not_listed_as_a_quotient():
    assert not [*dc.constraints("A -> B -> C -> D; A <-> D; E <-> {D F}")]
