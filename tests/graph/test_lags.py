"""Lagged edges, unrolling, and ranges of times."""

import pickle

import numpy as np
import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main

FEEDBACK = "Load -> Dose; Dose -> Load [lag=1]; Load -> Load [lag=1]"


def test_each_kind_of_edge_is_unrolled():
    text = 'X -> Y; X -> X [lag="1,2"]; Y <-> X [lag=1]; U [latent, static]; U -> Y; S [static]; S <-> U; S <-> X'
    assert dc.Graph(text).unroll(3) == dc.Graph(
        "X_0 -> Y_0; X_1 -> Y_1; X_2 -> Y_2; X_0 -> X_1 -> X_2; X_0 -> X_2; Y_0 <-> X_1; Y_1 <-> X_2;"
        " U [latent]; U -> {Y_0 Y_1 Y_2}; S <-> {U X_0 X_1 X_2}"
    )


def test_marks_states_and_labels_carry_over():
    text = 'A [states="0,1", exposure]; U [latent]; A -> Y [lag=1]; U -> Y [absent="A=1"]; Y -> Y [lag=1, absent="A=0"]'
    assert dc.Graph(text).unroll(2) == dc.Graph(
        '{A_0 A_1} [states="0,1", exposure]; {U_0 U_1} [latent]; A_0 -> Y_1; U_0 -> Y_0;'
        ' U_1 -> Y_1 [absent="A_0=1"]; Y_0 -> Y_1 [absent="A_0=0"]'
    )


def test_times_are_drawn_in_order():
    places = dc.Graph(FEEDBACK).unroll(12).positions
    assert sorted(places, key=places.get) == [f"{name}_{time}" for time in range(12) for name in ("Load", "Dose")]


@pytest.mark.parametrize("ending", ["dagitty", "dot", "csv"])
def test_files_keep_lags(tmp_path, ending):
    graph = dc.Graph(FEEDBACK + '; Dose <-> Dose [lag=2]; Load <- Dose [lag=1, absent="Load=0"]')
    graph.write(path := tmp_path / f"graph.{ending}")
    assert dc.Graph.read(path) == graph == pickle.loads(pickle.dumps(graph)) != graph.replace(lagged=())


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: dc.identify("P(Load | do(Dose))", graph),
        lambda graph: dc.identify("E[Load | do(Dose)]", graph, assume="linear"),
        lambda graph: list(dc.adjustment_sets(graph, "Dose", "Load")),
        lambda graph: graph.d_separated("Dose", "Load"),
        lambda graph: graph.parents("Load"),
        lambda graph: graph.project(),
        lambda graph: graph.svg(),
        lambda graph: graph.to_networkx(),
        lambda graph: graph.to_pgmpy(),
    ],
)
def test_lags_must_be_unrolled(use):
    with pytest.raises(dc.DocalcError, match=r"graph.unroll\(3\)"):
        use(dc.Graph(FEEDBACK))


@pytest.mark.parametrize(
    ("text", "times", "message"),
    [
        ("X -> Y [lag=-1]", 2, "whole number|read"),
        ("X -> Y [lag=0.5]", 2, "whole number"),
        ("X -> Y [delay=1]", 2, "Nothing joins"),
        ("X -> Y [lag=0.5]; X -> X [lag=1]", 2, "not read"),
        ("X -> Y [delay=1]; X -> X [lag=1]", 2, "not read"),
        ("X -> Y [lag=5000]", 2, "limit is 1,000"),
        ("X -- Y [lag=1]", 2, "-> or <->"),
        ("X -> X [lag=0]", 2, r"X -> X \[lag=1\]"),
        ("X -> Y [lag=1]; X [static]", 2, "X is static"),
        ("X -> Y; Y [static]", 2, "no one time"),
        ("X -> X [lag=1]; X_1 [static]", 2, "both give a node X_1"),
        ('A -> Y [lag="0,1"]; U -> Y [absent="A=1"]', 2, "several lags"),
        ("pag { X @-> Y }", 2, "class of graphs"),
        (FEEDBACK, 0, "from 1 up"),
        (FEEDBACK, 10**9, "fewer than"),
    ],
)
def test_bad_times_are_refused(text, times, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.Graph(text).unroll(times)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("P(Load_2 | do(Dose_0..1=1))", "P(Load_2 | do(Dose_0=1, Dose_1=1))"),
        ("P(Load_1..2 | do(dose_0..dose_1), Load_0..0=1)", "P(Load_1, Load_2 | do(Dose_0, Dose_1), Load_0=1)"),
        ("E[Load_2_{Dose_0..1=0}]", "E[Load_2_{Dose_0=0, Dose_1=0}]"),
    ],
)
def test_a_range_of_times_stands_for_each(short, long):
    graph = dc.Graph(FEEDBACK).unroll(3)
    assert dc.identify(short, graph).query == dc.identify(long, graph).query


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P(Load_2 | do(Dose_1..0))", "backwards"),
        ("P(Load_2 | do(Dose_0..999999999))", "Dose_3"),
        ("E[Load_1..2]", "one variable"),
        ("P(Load_2 | do(Dose))", "Name a time"),
    ],
)
def test_a_bad_range_is_refused(query, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.identify(query, dc.Graph(FEEDBACK).unroll(3))


def test_the_command_unrolls():
    result = CliRunner().invoke(main, ["identify", "P(Load_2 | do(Dose_0..1=1))", "-g", FEEDBACK, "--unroll", "3"])
    assert result.exit_code == 0
    assert "do(Dose_0=1, Dose_1=1)" in result.output


@pytest.mark.parametrize(
    "note", ["delay=5", "context=adults", "present=true", 'lag="2 weeks"', "lag=0.5", "absent=false", "static=true"]
)
def test_notes_on_the_edges_of_an_ordinary_graph_are_skipped(note, tmp_path):
    plain = dc.Graph("X -> Y")
    assert dc.Graph(f"digraph {{ X [absent=3]; X -> Y [{note}] }}") == plain
    (tmp_path / "edges.csv").write_text("from,to,{}\nX,Y,{}".format(*note.split("=")))
    assert dc.Graph.read(tmp_path / "edges.csv") == plain


@pytest.mark.parametrize("slip", ["lag=-1", "lags=1", 'lags="1,2"', 'absnet="A=1"'])
def test_a_slip_in_a_lag_or_a_label_is_no_note(slip):
    with pytest.raises(dc.DocalcError, match="not read"):
        dc.Graph(f"A -> Y; X -> Y [{slip}]")


def test_numpy_integers_count_times():
    graph = dc.Graph(lagged=[("X", "->", "X", np.int64(1))])
    assert graph.unroll(np.int64(2)) == dc.Graph("X_0 -> X_1")


def test_a_label_goes_with_its_edge_among_lags():
    graph = dc.Graph('A -> Y [lag=1]; {U X} -> Y [absent="A=1"]')
    assert graph.replace(directed=[("U", "Y")]) == dc.Graph('A -> Y [lag=1]; U -> Y [absent="A=1"]; X')


def test_the_toolbox_takes_a_range_of_times():
    graph = dc.Graph(FEEDBACK).unroll(3)
    assert graph.mutilate(incoming="Dose_0..1") == graph.mutilate(incoming=["Dose_0", "Dose_1"])
    assert list(dc.adjustment_sets(graph, "Dose_1..2", "Load_0")) == list(
        dc.adjustment_sets(graph, ["Dose_1", "Dose_2"], "Load_0")
    )


def test_a_policy_takes_a_range_of_times():
    graph = dc.Graph(FEEDBACK).unroll(3)
    short, long = (dc.Policy(text).identify("E[Load_2]", graph) for text in ("Dose_0..1 = 1", "Dose_0 = 1; Dose_1 = 1"))
    assert short.text() == long.text()
