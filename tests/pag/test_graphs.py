"""MAGs and PAGs as text, in files and in pictures."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docalc as dc

EVERY_EDGE = dc.Graph("pag { A @-> B; B -> C; C <-> D; E @-@ A; F @-- G; G -- H }")


@pytest.mark.parametrize(
    "text",
    [
        "pag { A o-> B -> C <-> D; A o-o E; F o-- G -- H }",
        "B<-o A o-o E; B -> C <-> D; G --o F; G -- H",
        'pag { "B" <-o "A" o-o "E" B->C C<->D G--@F G--H } # o-o',
        "Graph Nodes:\nA;B;C;D;E;F;G;H\n\nGraph Edges:\n1. A o-> B\n2. B --> C dd nl\n3. C <-> D\n4. A o-o E\n"
        "5. G --o F\n6. G --- H",
    ],
)
def test_spellings(text):
    assert dc.Graph(text) == EVERY_EDGE
    assert dc.Graph(text).kind == "pag" and not dc.Graph(text).is_pattern


def test_an_o_elsewhere_stays_a_name():
    assert dc.Graph("Zoo-> B; o->B").directed == (("Zoo", "B"), ("o", "B"))
    assert dc.Graph("dag { a->b o->b }").directed == (("a", "b"), ("o", "b"))
    assert dc.Graph('pag { "x o-> y" @-> o }').partially_directed == (("x o-> y", "o"),)


@pytest.mark.parametrize("ending", ["dagitty", "dot", "gml", "graphml", "csv", "edges", "pag.csv"])
def test_files_keep_the_marks(tmp_path, ending):
    EVERY_EDGE.write(path := tmp_path / f"graph.{ending}")
    assert dc.Graph.read(path) == EVERY_EDGE
    mag = dc.Graph("mag { A -> B <-> C }")
    if ending in ("csv", "edges"):
        with pytest.raises(dc.DocalcError, match="cannot hold that the graph is a MAG"):
            mag.write(path)
    else:
        mag.write(path)
        assert dc.Graph.read(path) == mag != dc.Graph("A -> B <-> C")


def test_pcalgs_matrix(tmp_path):
    """The number is the mark at the column's end."""
    (path := tmp_path / "fci.pag.csv").write_text('"","a","b","c"\n"a",0,2,0\n"b",1,0,2\n"c",0,3,0\n')
    assert dc.Graph.read(path) == dc.Graph("a @-> b -> c")
    with pytest.raises(dc.DocalcError, match=r"\*.pag.csv"):
        dc.Graph.read(path.rename(tmp_path / "fci.csv"))
    path.write_text(",a,b\na,0,2\nb,0,0\n")
    with pytest.raises(dc.DocalcError, match="are 2 and 0"):
        dc.Graph.read(path)
    with pytest.raises(dc.DocalcError, match="is a PAG"):
        EVERY_EDGE.write(tmp_path / "graph.matrix.csv")


def test_copies():
    assert eval(repr(EVERY_EDGE), {"Graph": dc.Graph}) == pickle.loads(pickle.dumps(EVERY_EDGE)) == EVERY_EDGE
    assert dc.Graph.from_networkx(EVERY_EDGE.to_networkx()) == EVERY_EDGE.replace() == EVERY_EDGE
    assert dc.Graph(partially_directed=[("A", "B")]) == dc.Graph("A @-> B")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mag { A @-> B }", "only the edges of a PAG"),
        ("dag { A @-@ B }", "only the edges of a PAG"),
        ("pag { A -> B; A <-> B }", "one edge at most"),
        ("pag { A @-> B; B @-> A }", "one edge at most"),
        ("mag { U -> B; U [latent] }", "only observed nodes"),
        ("pag { A @-> B [lag=1] }", "no lags"),
        ("mag { A o-> B }", "has a circle"),
        ("pag { A o-> B; o -> A }", "Cannot tell the node o"),
    ],
)
def test_bad_graphs(text, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.Graph(text)


@pytest.mark.parametrize(
    "call",
    [
        lambda g: dc.bounds("P(Y=1 | do(X=1))", g, {"X": [0, 1], "Y": [0, 1]}),
        lambda g: dc.check_derivation("P(Y | do(X)) = P(Y | X)", g),
        lambda g: dc.equivalent("P(Y | do(X))", "P(Y | X)", g),
        lambda g: list(dc.instruments(g, "X", "Y")),
        lambda g: dc.Network.fit(g, {"X": [0, 1], "Y": [0, 1]}),
        lambda g: dc.pattern(g),
        lambda g: g.project(["X"]),
        lambda g: g.mutilate("X"),
        lambda g: g.ancestors("Y"),
        lambda g: g.swig("X"),
        lambda g: g.to_pgmpy(),
    ],
)
def test_no_algorithm_for_dags_runs_on_a_mag(call):
    with pytest.raises(dc.DocalcError, match="the graph is a MAG"):
        call(dc.Graph("mag { X -> Y }"))


def test_each_circle_is_drawn():
    assert EVERY_EDGE.svg().count("<circle") == 4
    assert dc.Graph("pag { A @-> B -> C -> A }").svg().count("<circle") == 1


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*'AoB";{}@ ', "pag {", " o-> ", " <-o ", "o-o", "--o", "@-@", "->", "\n"]), max_size=9)
)
def test_any_text_is_read_back_or_refused(parts):
    try:
        graph = dc.Graph("".join(parts))
    except dc.DocalcError:
        return
    assert dc.Graph(str(graph)) == graph
