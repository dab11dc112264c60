import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docalc as dc
from docalc import limits
from docalc.graph import dagitty
from docalc.graph.description import MARKS
from docalc.graph.diagram import describe
from docalc.graph.graph import as_graph

PIECES = [*'{}[];,="\n\\ #@<>', "->", "<-", "<->", "--", "→", "A", "B", "1", "-1", '"a b"', '""', "/*", "*/"]
PIECES += ["dag {", "digraph{", "subgraph", "node", "edge", "graph", "latent", "pos", "label", "dir", '"1,2"', "bb"]


@pytest.mark.parametrize(
    "text",
    [
        "A -> B <- C; B <-> D",
        "dag { A->B C->B D<->B }",
        "{A C} -> B, B <-> D",
        "D <-> {B} {A; C} -> B",
        "\ufeffA → B ← C\r\nB ↔ D",
        'DAG g {\nbb="-1,-1,1,1"\n"A" -> B [pos="0.5,-1", beta=-.3]\nC -> B // why\nB <-> D /* and */ A -> B\n}',
        'dag { graph [bb="0,0,1,1"] A -> B <- C B <-> D }',
        'digraph"g"{ A -> B; B -> C [dir=back]; edge [dir=both]; B -> D }',
    ],
)
def test_spellings_of_one_graph(text):
    assert dc.Graph(text) == dc.Graph(directed=[("A", "B"), ("C", "B")], bidirected=[("D", "B")])


def test_marks_and_their_short_forms():
    graph = dc.Graph('A [e] B [target, pos="1,-2"] {C D} [u] E [a; s] F [latent=false] G [Latent]')
    marks = [sorted(getattr(graph, mark)) for mark in MARKS]
    assert marks == [["C", "D", "G"], ["A"], ["B"], ["E"], ["E"], []]
    assert graph.positions == {"B": (1, -2)}
    assert dc.Graph("digraph { A; { node [latent=true] A; U } V }").latent == {"U"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A ->", "column 5: expected '{' or a name, found the end"),
        ("A -> B\nCOVID-19 -> B", "line 2, column 6"),
        ('A -> "B', "a quote that is never closed"),
        ("A => B", "column 4"),
        ("dag { A -> B", "found the end"),
        ("A -> B -> C -> A; C -- D", "cycle: A -> B -> C -> A"),
        ("A -> A", "cycle: A -> A"),
        ("A <-> A", "joins a node to itself"),
        ('"" -> A', "empty name"),
        ("U [latnet]", "Did you mean 'latent'"),
        ("U -> X [latent]", "stands after an edge"),
        ('A [pos="1"]', "The position of A is '1'"),
        ('A [pos="1,inf"]', "The position of A"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(dc.DocalcError, match=re.escape(message)):
        dc.Graph(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dc.Graph([("A", "B")]), "Graph takes text"),
        (lambda: dc.Graph(directed=["AB"]), "list of pairs"),
        (lambda: dc.Graph(directed=[("A", "B", "C")]), "list of pairs"),
        (lambda: dc.Graph(directed=[(1, 2)]), "must be strings"),
        (lambda: dc.Graph(nodes=3), "a name or a list of names"),
        (lambda: dc.Graph("Age -> B", latent="Agee"), "Did you mean 'Age'"),
        (lambda: dc.Graph("A", positions={"A": 1}), "position"),
        (lambda: dc.Graph("A", positions={"A": (0, float("nan"))}), "position"),
        (lambda: dc.Graph("A -> B").d_separated("A", "B", "A"), "A cannot stand in two"),
        (lambda: dc.Graph("A -> B").d_separated("AB", "B"), "no variable 'AB'"),
        (lambda: dc.Graph("A -> B").d_separated([1], "B"), "named by a string"),
        (lambda: dc.Graph("A -- B").d_separated("A", "B"), "Orient A -- B"),
        (lambda: dc.Graph(nodes=map(str, range(limits.GRAPH_NODES + 1))), "Too many nodes"),
        (lambda: dc.Graph("{{{0}}} -> {{{0}}}".format(" ".join(map(str, range(1001))))), "Too many edges"),
        (lambda: as_graph("missing.dagitty"), "Cannot read missing.dagitty"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(dc.DocalcError, match=message):
        call()


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_a_graph_or_our_error(text):
    try:
        graph = dc.Graph(text)
    except dc.DocalcError:
        return
    assert dc.Graph(str(graph)) == graph


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(min_size=1, max_size=6), min_size=4, max_size=4, unique=True))
def test_odd_names_round_trip(names):
    graph = dc.Graph(directed=[names[:2]], bidirected=[names[1:3]], nodes=names, latent=names[2])
    assert (
        dc.Graph(str(graph))
        == dc.Graph(dagitty.dot(describe(graph)))
        == eval(repr(graph), {"Graph": dc.Graph})
        == graph
    )


def test_deep_groups_and_long_chains_need_no_stack():
    assert dc.Graph("{" * 3000 + "A" + "}" * 3000).nodes == ("A",)
    assert not dc.Graph(" -> ".join(f"V{i}" for i in range(3000))).d_separated("V0", "V2999")


def test_a_graph_is_a_value():
    graph = dc.Graph('B -> C <- A; A [pos="0,1"]')
    assert graph.nodes == ("A", "B", "C")
    assert {graph, dc.Graph("A -> C; B -> C"), pickle.loads(pickle.dumps(graph))} == {graph}
    assert graph != graph.replace(latent="A")
    with pytest.raises(AttributeError, match="immutable"):
        graph.latent = {"A"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("Smoking -> Lung cancer", '"Lung cancer" if that is one name'),
        ("X -> Y\nBlood pressure -> Y", "Blood pressure on line 2"),
        ("X -> Lung cancer -> Y", '"Lung cancer"'),
        ("Age, Sex -> X", "{Age Sex} for a group"),
        ("U -> X, Y", "{X Y} for a group"),
        ("U, V [latent]", "{U V} for a group"),
    ],
)
def test_names_that_run_on_lose_no_edge(text, advice):
    with pytest.raises(dc.DocalcError) as caught:
        dc.Graph(text)
    assert advice in str(caught.value)


def test_statements_may_share_a_line():
    expected = dc.Graph("W; Z [latent]; Z -> X -> Y")
    assert dc.Graph("W; Z -> X, X -> Y, Z [latent]") == dc.Graph("dag { W Z [latent] Z -> X X -> Y }") == expected


def test_a_line_end_parts_statements():
    assert dc.Graph("U -> {X Y}\nZ -> X\nY [outcome]\n/*\nonce Z -> Y\n*/") == dc.Graph(
        "{U Z} -> X; U -> Y; Y [outcome]"
    )


def test_a_comma_lists_nodes_in_dot():
    found = dc.Graph("digraph { a, b, c -> d -> e, f; u, v [latent=true]; subgraph { u, v -> a [dir=both] } }")
    assert found == dc.Graph("{a b c} -> d -> {e f}; {u v} [latent]; {u v} <-> a")
