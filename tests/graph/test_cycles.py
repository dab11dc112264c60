"""Graphs with cycles in pictures, in files and in other libraries."""

import random
from itertools import combinations

import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main
from docalc.graph.drawing.curves import halfway
from docalc.graph.drawing.svg import Drawing

MARKET = dc.Graph("Cost -> X -> Y -> X; Income -> Y; X <-> Y")


@pytest.mark.parametrize("seed", range(15))
def test_nodes_and_edges_stay_apart(seed):
    chance, names = random.Random(seed), "ABCDEFG"[: 2 + seed % 6]
    pairs = [(a, b) for a in names for b in names if a != b]
    graph = dc.Graph("A -> B -> A; A <-> B", directed=[pair for pair in pairs if chance.random() < 0.3])
    drawing = Drawing(graph)
    assert not any(one.overlaps(other, 0) for one, other in combinations(drawing.boxes.values(), 2))
    for (one, curve), (other, rival) in combinations(drawing.curves.items(), 2):
        assert {*one[::2]} != {*other[::2]} or abs(halfway(curve) - halfway(rival)) > 16
    assert drawing.svg().count("dc-directed") == len(graph.directed)


def test_causes_stand_left_of_a_long_cycle():
    boxes = Drawing(dc.Graph("Z -> B -> C -> A -> B")).boxes
    assert sorted(boxes, key=lambda name: boxes[name].centre.real) == ["Z", "B", "C", "A"]


def test_the_command_draws_them():
    drawn = CliRunner().invoke(main, ["draw", "--graph", str(MARKET), "--do", "X"])
    assert drawn.output.count("dc-cut") == 3


@pytest.mark.parametrize("ending", ["dagitty", "dot", "gml", "graphml", "csv", "tsv", "edges"])
def test_files_read_back(tmp_path, ending):
    MARKET.write(path := tmp_path / f"market.{ending}")
    assert dc.Graph.read(path) == MARKET == dc.Graph.from_networkx(MARKET.to_networkx())


def test_a_matrix_holds_only_longer_cycles(tmp_path):
    (ring := dc.Graph("A -> B -> C -> A")).write(path := tmp_path / "ring.matrix.csv")
    assert dc.Graph.read(path) == ring
    with pytest.raises(dc.DocalcError, match="X -> Y -> X would be an undirected edge"):
        dc.Graph("X -> Y -> X").write(path)


@pytest.mark.parametrize(
    "text",
    [
        "X ~ Cost + Y; Y ~ X + Income; X ~~ Y",
        "flowchart LR; Cost --> X --> Y --> X; Income --> Y; X <--> Y",
        "Graph Nodes:\nCost;X;Y;Income\n\nGraph Edges:\n"
        "1. Cost --> X\n2. X --> Y\n3. Y --> X\n4. Income --> Y\n5. X <-> Y",
    ],
)
def test_other_syntaxes(text):
    assert dc.Graph(text) == MARKET


def test_members():
    assert MARKET.ancestors("X") == MARKET.nodes
    assert MARKET.descendants("Cost") == ("Cost", "X", "Y")
    assert MARKET.mutilate("X") == dc.Graph("Cost; X -> Y <- Income")


@pytest.mark.parametrize("method", ["to_pgmpy", "to_pyagrum", "project", "districts"])
def test_what_needs_an_order_names_the_cycle(method):
    with pytest.raises(dc.DocalcError, match="X -> Y -> X"):
        getattr(MARKET, method)()
