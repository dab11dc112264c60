import contextlib

import networkx as nx
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import explicit_dag, random_graph

import docalc as dc
from docalc.cli import main

FULL = [".dagitty", ".dot", ".gml", ".graphml", ".GV.gz"]
TABLES = [".csv", ".tsv", ".edges", ".matrix.csv", ".matrix.tsv"]
MARKED = dc.Graph(
    'X [exposure, states="0,a b", pos="0,1e-7"]; Y [outcome]; U [latent]; S [selected]; '
    '"Ä b" [adjusted]; Alone; node [latent]; '
    'U_X_Y -> X -> Y -> S; X <-> Y; U -> {X "Ä b"}; S -- T'
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("graphs")


def read(folder, ending, text):
    (folder / f"in{ending}").write_text(text, "utf-8")
    return dc.Graph.read(folder / f"in{ending}")


@pytest.mark.parametrize("ending", FULL)
def test_every_edge_mark_and_position_survives(folder, ending):
    MARKED.write(folder / f"g{ending}")
    copy = dc.Graph.read(folder / f"g{ending}")
    assert copy == MARKED and copy.positions == MARKED.positions


@pytest.mark.parametrize("ending", TABLES)
def test_tables_hold_edges_and_refuse_marks(folder, ending):
    file = folder / f"t{ending}"
    for seed in range(20):
        graph = random_graph(seed, 2 + seed % 5, bidirected=0 if "matrix" in ending else 0.2)
        graph = graph.replace(undirected=[("P q", "R")] * (seed % 2))
        graph.write(file)
        assert dc.Graph.read(file) == graph
    with pytest.raises(dc.DocalcError, match=r"cannot hold U \[latent\]"):
        dc.Graph("U -> X; U [latent]").write(file)
    assert dc.Graph.read(file) == graph


@pytest.mark.parametrize("ending", TABLES)
def test_tables_refuse_states(folder, ending):
    with pytest.raises(dc.DocalcError, match="cannot hold the states of X"):
        dc.Graph("X -> Y", states={"X": [0, 1]}).write(folder / f"states{ending}")


def test_peers_keep_states_or_refuse():
    pytest.importorskip("pgmpy")
    for text in "X -> Y", "X <-> Y":
        graph = dc.Graph(text, states={"X": [0, 1]})
        assert dc.Graph.from_pgmpy(graph.to_pgmpy()) == graph
    with pytest.raises(dc.DocalcError, match="cannot hold the states of X"):
        graph.to_pyagrum()
    network = dc.Network({"X": ([], [0.5, 0.5])}, {"X": ["a,b", "c"]})
    assert dc.Graph.from_networkx(network.to_networkx()) == network.graph


def test_a_matrix_is_read_the_way_that_is_asked_and_commands_say_which(folder):
    dc.Graph("Z -> X -> Y; Z -> Y").write(file := folder / "way.matrix.csv")
    assert dc.Graph.read(file, transposed=True) == dc.Graph("Z <- X <- Y; Z <- Y")
    for flags, way, path in ([], "row to its column", "X -> Y"), (["--transposed"], "column to its row", "X <- Y"):
        result = CliRunner().invoke(main, ["paths", "-x", "X", "-y", "Y", "-g", str(file), *flags])
        assert way in result.stderr and path in result.stdout
    dc.Graph("X -> Y").write(file := folder / "way.csv")
    for graph in str(file), "X -> Y":
        result = CliRunner().invoke(main, ["independences", "-g", graph, "--transposed"])
        assert result.exit_code == 2 and "matrix" in result.stderr


def test_other_refusals(folder):
    with pytest.raises(dc.DocalcError, match="cannot hold X <-> Y"):
        dc.Graph("X <-> Y").write(folder / "g.matrix.csv")
    with pytest.raises(dc.DocalcError, match="names no graph format"):
        MARKED.write(folder / "g.png")


@given(st.lists(st.text(min_size=1, max_size=5), min_size=3, max_size=3, unique=True), st.sampled_from(FULL + TABLES))
def test_odd_names_survive_or_are_refused(folder, names, ending):
    graph = dc.Graph(directed=[names[:2]], nodes=names)
    try:
        graph.write(folder / f"odd{ending}")
    except dc.DocalcError as error:
        assert "cannot hold" in str(error) and ending not in (".dagitty", ".dot")
    else:
        assert dc.Graph.read(folder / f"odd{ending}") == graph


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        (".csv", "My graph\n\nSource; Target ;weight\r\nA;B;0,5\n;;\nB;C;1\n"),
        (".csv", '"","from","to"\n"1","A","B"\n"2","B","C"\n'),
        (".csv", "v,w,e\nA,B,->\nC,B,<-\n"),
        (".csv", "A,B\nB,C\n"),
        (".csv", ";a;b;c\nA;0,0;1,0;0,0\nB;0;0;1e0\nC;0;0;0\n"),
        (".csv", ",A,B,C\nC,0,0,0\nA,0,1,0\nB,,,TRUE\n"),
        (".csv", "A,B,C\n0,1,0\n0,0,1\n0,0,0\n"),
        (".tsv", "A\tB\tC\nA\t0\t1\t0\nB\t0\t0\t1\nC\t0\t0\t0\n"),
        (".edgelist", "# made by hand\nA B {}\nB  ->  C\n"),
        (".dot", 'strict digraph "g" { rankdir=LR; node [shape=box] subgraph cluster_0 { label="x"; A -> B } B -> C }'),
        (".dot", "digraph { A [label=<<b>a</b>>][color=red] { edge [dir=back] B -> A } B -> C; A -> C [style=invis] }"),
        (".dot", "digraph { 0 [label=A] 1 [label=B] 2 [label=C] 0 -> 1 -> 2 [dir=both, arrowtail=none] }"),
        (
            ".gml",
            'graph [directed 1 node [id 0 name "A"] node [id 1 name "B"] node [id 2 name "C"] '
            "edge [source 0 target 1] edge [source 1 target 2]]",
        ),
        (
            ".gml",
            'graph [directed 1 node [id "A"] node [id "B"] node [id "C"] '
            'edge [source "A" target "B"] edge [source "B" target "C"]]',
        ),
    ],
)
def test_files_as_others_write_them(folder, ending, text):
    assert read(folder, ending, text) == dc.Graph("A -> B -> C")


@pytest.mark.parametrize(
    ("ending", "text", "message"),
    [
        (".csv", "\n", "empty"),
        (".dagitty", "", "names no node"),
        (".csv", "from,to\nA,Age\nAGE,B\n", "'AGE' and 'Age' differ only in case"),
        (".csv", "0,1,0\n0,0,0\n1,0,0\n", "no names"),
        (".csv", "first,second\nA,B\n", "edge or a header"),
        (".csv", "from,to,type\nA,B,x->\n", "line 2 is of the kind 'x->'"),
        (".csv", "from,to\n,B\n", "line 2 lacks an end"),
        (".csv", "from,to\nA,B\nSource: a book\n", "Line 3 has too few cells"),
        (".csv", ",A,B\nA,0,2\nB,3,0\n", "only 0 and 1"),
        (".csv", ",A,B\nA,0,1\nC,0,0\n", "'B' and 'C'"),
        (".csv", ",A,B\nA,0\nB,0,0\n", "1 entries for 2 columns"),
        (".edges", "A B C\n", "not two names"),
        (".gml", "graph [", "not valid GML"),
        (".graphml", "<graphml", "not valid GraphML"),
    ],
)
def test_unclear_files_are_refused(folder, ending, text, message):
    with pytest.raises(dc.DocalcError, match=f"in{ending}: .*{message}"):
        read(folder, ending, text)


@pytest.mark.parametrize("ending", [".gml", ".graphml", ".csv", ".matrix.csv", ".edges"])
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(0, 12), st.text(',;"\n[]<>01 A-', max_size=3))
def test_damaged_files_raise_only_our_error(folder, ending, at, length, patch):
    (MARKED if ending in FULL else dc.Graph("A -> B -> C -- D; E")).write(folder / f"whole{ending}")
    text = (folder / f"whole{ending}").read_text("utf-8")
    at %= len(text)
    with contextlib.suppress(dc.DocalcError):
        assert isinstance(read(folder, ending, text[:at] + patch + text[at + length :]), dc.Graph)


def test_networkx_gets_the_causal_dag():
    assert dc.Graph.from_networkx(MARKED.to_networkx()) == MARKED
    for seed in range(10):
        graph = random_graph(seed, latent=1)
        assert nx.is_isomorphic(graph.to_networkx(), explicit_dag(graph))
        assert dc.Graph.from_networkx(graph.to_networkx()) == graph


def test_networkx_graphs_of_other_makes():
    source = nx.MultiDiGraph([(1, 2), (1, 2, {"type": "bidirected"}), (2, 3, {"dir": "both"})])
    source.add_node(3, observed="no", pos=(1, 2), source="a survey")
    graph = dc.Graph.from_networkx(source)
    assert graph == dc.Graph("1 -> 2; 1 <-> 2 <-> 3; 3 [latent]") and graph.positions == {"3": (1, 2)}
    assert dc.Graph.from_networkx(nx.path_graph("AB")) == dc.Graph("A -- B")
    for bad, message in [
        (nx.DiGraph([(1, "1")]), "both called '1'"),
        ([], "networkx graph"),
        (nx.DiGraph(["AA"]), "cycle"),
    ]:
        with pytest.raises(dc.DocalcError, match=message):
            dc.Graph.from_networkx(bad)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pairs.txt", "A B\nB C\n", "A -> B for an edge"),
        ("comma.csv", "from,to\nPressure, high,Y\n", "Line 2 has more cells"),
        ("numbered.tsv", "from\tto\n1\tA\tB\n", "Line 2 has more cells"),
    ],
)
def test_files_that_would_read_as_another_graph(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(dc.DocalcError, match=message):
        dc.Graph.read(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_an_edge_list_in_a_wide_encoding_is_not_misread(tmp_path, encoding):
    (tmp_path / "g.edges").write_bytes("a b\nb c\n".encode(encoding))
    with pytest.raises(dc.DocalcError, match="Save it as UTF-8"):
        dc.Graph.read(tmp_path / "g.edges")
