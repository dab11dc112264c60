"""Labels of edges: reading, checking, keeping and writing them."""

import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docalc as dc

TEXT = 'A [states="0,1"]; U [latent]; {A B U X} -> Y; U -> X; U -> Y [absent="B=low, a=1.0; X=0"]'
LABEL = ((("A", "1"), ("B", "low")), (("X", "0"),))


def test_a_label_is_read_with_the_graph_s_spellings():
    graph = dc.Graph(TEXT)
    assert graph.absent == {("U", "Y"): LABEL}
    for written in ("X=0; A=true, B=low", [{"A": 1, "B": "low"}, {"X": 0}], LABEL):
        assert graph.replace(absent={("U", "Y"): written}) == graph
    assert graph != graph.replace(absent={})


def test_an_edge_that_stands_twice_has_both_labels():
    graph = dc.Graph('A -> Y; U -> Y [absent="A=1"]; U -> Y; Y <- U [absent="A=2"]', absent={("U", "Y"): "A=3"})
    assert graph.absent["U", "Y"] == tuple((("A", state),) for state in "123")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('A; U -> Y [absent="A=1"]', "other parents"),
        ('U -> Y [absent="U=1"]', "other parents"),
        ('A -> Y; U -> Y [absent="Y=1"]', "Those are A"),
        ('A [states="0,1"]; A -> Y; U -> Y [absent="A=2"]', "no state '2'"),
        ('A -> Y; U -> Y [absent="A=0,A=1"]', "never holds"),
        ('A -> Y; U -> Y [absent="A=0,1"]', "Write the contexts"),
        ('A -> Y; U -> Y [absent="A!=0"]', "Write the contexts"),
        ('A -> Y; U -> Y [absent="A"]', "Write the contexts"),
        ("A -> Y; U -> Y [absent]", "not read"),
        ('A -> Y; U -> Y [context="A=1"]', "not read"),
        ('A -> Y; U -> Y; Y [absent="A=1"]', "after an edge"),
        ('A -> Y; X <-> Y [absent="A=1"]', "name the cause"),
        ('A -> Y; U -> Y [absent="A=1"]; U -- B', "need a DAG"),
        ("flowchart LR\nA --> Y\nU -->|absent=A=1| Y", "only shown"),
    ],
)
def test_a_bad_label_is_refused(text, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.Graph(text)


@pytest.mark.parametrize("ending", ["dagitty", "dot", "gml", "graphml"])
@pytest.mark.parametrize("name", ["A", 'an "odd"; name=', "é,<b>"])
def test_files_keep_labels(tmp_path, ending, name):
    graph = dc.Graph(directed=[(name, "Y"), ("U", "Y")], absent={("U", "Y"): [{name: "a;b"}, {name: -1}]})
    graph.write(path := tmp_path / f"graph.{ending}")
    assert dc.Graph.read(path) == graph == pickle.loads(pickle.dumps(graph))


def test_a_table_keeps_labels_or_is_refused(tmp_path):
    graph = dc.Graph('A -> Y; U -> Y [absent="A=1;A=2"]; A <-> U; Z')
    graph.write(tmp_path / "graph.csv")
    assert dc.Graph.read(tmp_path / "graph.csv") == graph == dc.Graph.from_networkx(graph.to_networkx())
    for ending in ("edges", "matrix.csv"):
        with pytest.raises(dc.DocalcError, match="the label of U -> Y"):
            graph.write(tmp_path / f"graph.{ending}")
    for export in (graph.to_pgmpy, graph.to_pyagrum):
        with pytest.raises(dc.DocalcError, match="the label of U -> Y"):
            export()


def test_a_change_keeps_the_contexts_that_still_hold():
    graph = dc.Graph(TEXT)
    assert graph.mutilate(outgoing="X").absent == {("U", "Y"): LABEL[:1]}
    assert graph.project(["U", "A", "B", "X", "Y"]).absent == graph.absent
    assert graph.project(["U", "A", "X", "Y"]).absent == {("U", "Y"): LABEL[1:]}
    # U also acts on Y through the hidden X.
    assert not graph.project(["U", "A", "B", "Y"]).absent
    assert not graph.project().absent
    assert not graph.mutilate(incoming="Y").absent


def test_a_label_is_drawn_as_text():
    picture = dc.Graph(directed=[("A", "Y"), ("U", "Y")], absent={("U", "Y"): [{"A": "<b>"}]}).svg()
    assert ">A=&quot;&lt;b&gt;&quot;" in picture


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('AB=,;" 1\\-', max_size=12))
def test_any_label_reads_back_or_is_refused(text):
    graph = dc.Graph("{A B U} -> Y")
    with contextlib.suppress(dc.DocalcError):
        graph = graph.replace(absent={("U", "Y"): text})
    assert dc.Graph(str(graph)) == graph


def test_an_undeclared_state_has_one_spelling():
    graph = dc.Graph('A -> {X Y}; U [latent]; U -> Y; U -> X [absent="A=1.0"]; X -> Y; W -> Y [absent="A=1"]')
    assert graph.absent["U", "X"] == graph.absent["W", "Y"]
    assert str(dc.identify("P(Y | do(X), A=true)", graph).formula) == "P(Y | X, A=1)"
