import contextlib
import re
import time
from urllib.parse import quote

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_graph

import docalc as dc
from docalc.graph.graph import as_graph

FORK = "Z -> X -> Y; Z -> Y"
BOW = "U -> {X Y}; X -> Y; U [latent]"
TETRAD = "Graph Nodes:\nX;Y;Z\n\nGraph Edges:\n1. Z --> X\n2. Y <-- Z\n3. X --> Y"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "X E @0,1\r\nY O @1,-1.5\r\nZ A\r\n\r\nX Y @0.5,2\r\nZ X Y\r\n",
            f"{FORK}; X [exposure] Y [outcome] Z [adjusted]",
        ),
        ("a%20b 1\nc d U\nY 1\n\na%20b Y\nc d Y\nY a%20b", '"c d" -> Y <-> "a b"; "c d" [latent]'),
        ("X 1\nY 1\nZ 1\n\n0 1 0\n0 0 0\n1 1 0", FORK),
        (
            '```mermaid\n---\ntitle: T\n---\n%% note\nflowchart TD\n  Z((Age)) -->|a; b| X["a [b]"] ==> Y\nZ-.->Y\n```',
            FORK,
        ),
        ("graph LR;Z -- a-b --> X & Y;X-. maybe .->Y;X ~~~ Z;style X fill:#f9f,stroke:#333", FORK),
        ("graph\nsubgraph one [A b]\ndirection TB\nU:::latent --> X\nend\nU & X ---> Y", BOW),
        ("graph TD\nU --> X & Y\nX --> Y\nclassDef hidden stroke-dasharray: 5 5;\nclass U hidden", BOW),
        ("graph TD\n1[X] <-.-> 2[Y]\n2 --- 3[Z]", "X <-> Y -- Z"),
        ("# model\nY ~ 1 + X +\n  Z + X:Z\nX ~ Z # why", FORK),
        ("U =~ X + Y\nY ~ X\nX ~~ X", BOW),
        ("y.1 ~ x.1", "x.1 -> y.1"),
        ("`a b` + c ~ x, w ~ 1", 'x -> {"a b" c}; w'),
        (
            "library(ggdag)\ng <- dagify(\n Y ~ X + curved(U, -0.5),\n X ~ U, X ~ ~W, latent = c('U'), outcome = \"Y\","
            '\n labels = c("X" = "a * b", Y = "c"), coords = list(x = c(X = 1, Y = -2)))',
            f"{BOW}; X <-> W; Y [outcome]",
        ),
        ("g <- dagitty('dag { Z -> X -> Y; Z -> Y }')", FORK),
        ('[1] "[Z][X|Z][Y|X:Z]"', FORK),
        ('"[Z][X|Z][Y|X:Z]"', FORK),
        ('model2network("[a b]\n  [Y|a b]")', '"a b" -> Y'),
        (TETRAD + " [no edge]:0.1000;[X --> Y]:0.9000\n\nGraph Attributes:\nBIC: -1.5\n", FORK),
        ("Graph Nodes:\n(U),X,[S]\n\nGraph Edges:\n1. U --> X\n2. X --- S", "U -> X -- S; U [latent]; S [selected]"),
        (
            'Creator "igraph"\nVersion 1\ngraph\n[ directed 1 node [ id 0 name "U" hidden 1 ] node [ id 1 name "X" ]'
            " edge [ source 0 target 1 ] ]",
            "U -> X; U [latent]",
        ),
        ('digraph { U [label="Unobserved Confounders"]; U -> {X Y}; X -> Y }', BOW),
        (
            'digraph { U [hidden=T]; X [latent=F]; Y [observed="", latent=NA]; U -> {X Y}; X -> Y }',
            "U -> {X Y}; X -> Y; U [latent]",
        ),
        ("digraph { node [observed=n]; U; X [observed=y]; U -> X }", "U -> X; U [latent]"),
        ("digraph { node [hidden=1.0]; U; X [hidden=0.0, source=Smith]; U -> X }", "U -> X; U [latent]"),
        ("digraph { node [type=latent]; U; X [type=binary]; U -> X }", "U -> X; U [latent]"),
        (
            'digraph { X -> Y [type="bidirected"]; Y -> Z [kind=undirected]; X -> W [description="U"] }',
            "W <-> X <-> Y -- Z",
        ),
        ("X -> Y [bidirected]; X <- Z [type=directed]; Z -> W [dir=Both]", "W <-> Z -> X <-> Y"),
        ("dag { exposure outcome exposure -> outcome }", "exposure -> outcome"),
        ("mag\nmag -> Y", "mag -> Y"),
        ("F =~ a\nG =~ b\nH =~ c\nF ~~ G\nH ~ F", "F -> {a H}; G -> b; H -> c; F <-> G; {F G H} [latent]"),
        ("Graph Nodes:\nX;Y;Z\n\nGraph Edges:\n1. X --> Y\n2. X <-> Z", "Z <-> X -> Y"),
        ("Graph Nodes:\nX;Y;Z\n\nGraph Edges:\n1. X --> Z\n2. Z --> Y\n3. X <-> Y", "X -> Z -> Y; X <-> Y"),
        ("X, Y\n", "X; Y"),
        ("dag { x->y o->y to -> o }", "{x o} -> y; to -> o"),
        ("dag { X Y }", "X; Y"),
        ("graph; to; o", "dag {\ngraph\nto\no\n}"),
    ],
)
def test_text_as_other_tools_write_it(text, expected):
    assert as_graph(text) == dc.Graph(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Z🡪X", "no known arrow"),
        ("Graph Nodes:\nX;Y;Z\n\nGraph Edges:\n1. X --> Y\n2. Y <-> Z", "X --> Y may hide confounding"),
        ("Y ~ Lung cancer ~ X", "how Lung cancer is meant"),
        ("F =~ a + b\nG =~ c + d", "Add F ~~ G"),
        ("F =~ a + b\nF ~ x + z", "covariates x and z covary"),
        ("F =~ a + b\nF ~ x\ny ~ x", "outcomes F and y covary"),
        ("graph LR\nX <-- Z --> Y\nX --> Y", "Z is the link's text"),
        ("graph LR\nA -- B --> C\nB --> D", "B is the link's text"),
        ("graph LR\nA[x] --> X[a]", "another node's name"),
        ('[("X", "Y"), ("Y", "Z")]', "list in brackets"),
        ("[X -> Y]", "list in brackets"),
        ('"X -> Y", "Y -> Z"', "has no arrow"),
        ("pag\nX -> Y", "like a header"),
        ("dag { latent U; U -> X }", "U [latent]"),
        ("dag { U -> X; U latent }", "U [latent]"),
        ("X -> Y.\nY -> Z.", "full stop"),
        ("X -> Y [confounded]", "has no meaning"),
        ("digraph { X -> Y [dir=bothh] }", "no direction 'bothh'"),
        ("dag { Z \uf0e0 X }", "no known arrow"),
        ("Z causes X", "Z causes on line 1"),
        ("dag { Z to X }", "like an arrow"),
        ("dag { Z o-> X }", "PAG"),
        ("dag { A B; A C }", "has no arrow"),
        ("from,to\nA,B", "has no arrow"),
        ('"X -> Y"', "has no arrow"),
        ("diagraph G\n{ Z -> X }", "diagraph is no kind of graph"),
        ("Y = X; X = Z", "no statement of a graph"),
        ("X E\nY O\n\nX W", "no variable 'W'"),
        ("X E\nY Q\n\nX Y", "Line 2"),
        ("X E\nX O\n\nX X", "declares X again"),
        ("graph LR\nA --o B", "no one causal meaning"),
        ("graph LR\nA -.- B", "no one causal meaning"),
        ("graph LR\nA <--- B", "no one causal meaning"),
        ("graph LR\nA -> B", "line 2"),
        ("graph LR\nA --> Lung cancer", "line 2"),
        ("graph LR\nA[B] --> B[A]", "another node's name"),
        ("graph LR\nsubgraph S\nA\nend\nS --> B", "S is a subgraph"),
        ("Y ~ a*X", "lavaan"),
        ("Y ~ .", "names no variable"),
        ("Y ~ log(X)", "column 8"),
        ("Y ~ X Z", "found the end"),
        ("dagify(y ~ x, latent = u)", "in quotes"),
        ("dagify(y ~ x, latents = 'x')", "Did you mean 'latent'"),
        ("[X][Y|X,Z]", "no variable 'X,Z'"),
        ("[X][X|Y][Y]", "two brackets"),
        (TETRAD + "\n4. X --> W", "no variable 'W'"),
        (TETRAD + "\n\nAmbiguous triples (i.e.):\n<X, Y, Z>", "ambiguous"),
    ],
)
def test_what_is_not_understood_is_an_error(text, message):
    with pytest.raises(dc.DocalcError, match=re.escape(message)):
        dc.Graph(text)


@pytest.mark.parametrize(
    "marks", [{"hidden": True}, {"is_latent": 1}, {"measured": False}, {"type": "Latent"}, {"unmeasured": "yes"}]
)
def test_other_marks_for_latents(marks):
    digraph = nx.DiGraph([("U", "X"), ("X", "Y", {"description": "U"}), ("Y", "X", {"description": "U"})])
    nx.set_node_attributes(digraph, {"U": marks, "X": {"hidden": False, "measured": True, "type": "binary"}})
    assert dc.Graph.from_networkx(digraph) == dc.Graph("U -> X <-> Y; U [latent]")


def model_code(graph):
    arrows = [*graph.directed, *graph.bidirected, *(edge[::-1] for edge in graph.bidirected)]
    nodes = [f"{quote(name)} {'U' if name in graph.latent else 1} @0,1" for name in graph.nodes]
    return "\n".join([*nodes, "", *(f"{quote(tail)} {quote(head)}" for tail, head in arrows)])


def mermaid(graph):
    links = [f"{a} --> {b}" for a, b in graph.directed] + [f"{a}<-->{b}" for a, b in graph.bidirected]
    return "\n".join(["flowchart LR", *(name + ":::latent" * (name in graph.latent) for name in graph.nodes), *links])


def dagify(graph):
    formulas = [f"`{name}` ~ {' + '.join(['1', *map('`{}`'.format, graph.parents(name))])}" for name in graph.nodes]
    formulas += [f"`{a}` ~~ `{b}`" for a, b in graph.bidirected]
    return f"dagify({', '.join(formulas)}, latent = c({', '.join(map(repr, graph.latent))}))"


def model_string(graph):
    return "".join(f"[{name}|{':'.join(graph.parents(name))}]".replace("|]", "]") for name in graph.nodes)


def tetrad(graph):
    edges = [f"{a} --> {b}" for a, b in graph.directed] + [f"{a} <-> {b}" for a, b in graph.bidirected]
    nodes = ";".join(f"({name})" if name in graph.latent else name for name in graph.nodes)
    return f"Graph Nodes:\n{nodes}\n\nGraph Edges:\n" + "".join(f"{n}. {edge}\n" for n, edge in enumerate(edges, 1))


WRITERS = [model_code, mermaid, dagify, model_string, tetrad]
NAMES = st.sampled_from(["E", "O", "o", "x", "dd", "c", "ending", "styled", "a.b", "é", "7", "x_1", "LR", "curved"])


@pytest.mark.parametrize("write", WRITERS)
@given(st.integers(0, 10**6), st.lists(NAMES, min_size=6, max_size=6, unique=True))
def test_round_trip(write, seed, names):
    shape = random_graph(seed, 2 + seed % 4, bidirected=0 if write is model_string else 0.3)
    name = dict(zip(shape.nodes, names, strict=False))
    graph = dc.Graph(
        nodes=name.values(),
        directed=[(name[a], name[b]) for a, b in shape.directed],
        bidirected=[(name[a], name[b]) for a, b in shape.bidirected if (a, b) not in shape.directed],
        latent=names[: seed % 2 * (write is not model_string)],
    )
    if write is tetrad:  # A bow shows that the graph is no MAG.
        graph = graph.replace(bidirected=[*graph.bidirected, *graph.directed[:1]])
    assert dc.Graph(write(graph)) == graph


@pytest.mark.parametrize("write", WRITERS)
@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(0, 9), st.text("[](){}|:;,@%~=+-<>.`'\"\n o01A", max_size=3))
def test_damaged_text_gives_a_graph_or_our_error(write, at, length, patch):
    text = write(dc.Graph(f"{BOW}; Y <-> W"))
    at %= len(text)
    with contextlib.suppress(dc.DocalcError):
        graph = dc.Graph(text[:at] + patch + text[at + length :])
        assert dc.Graph(str(graph)) == graph


@pytest.mark.parametrize(
    "start", ["?", "graph LR\nA ", "graph LR\nA --", "[", "Y ~ X ?", "X E\n\n", "Graph Nodes:", "```"]
)
def test_long_runs_are_refused_quickly(start):
    began = time.process_time()
    for run in " ", "\n", "-", ".", "=", "[", "a":
        with pytest.raises(dc.DocalcError):
            dc.Graph(f"{start}{run * 30_000} ? ?")
    assert time.process_time() - began < 5
