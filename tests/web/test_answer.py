"""The function that answers the page."""

import gzip
import json
import random
import re
import subprocess
import sys
from base64 import b64encode
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import pytest
from families import napkins
from hypothesis import given, settings
from hypothesis import strategies as st

import docalc as dc
from docalc.graph.description import MARKS
from docalc.web.answer import ACTIONS, answer

BACK_DOOR = {"graph": "Z -> X -> Y; Z -> Y", "query": "P(Y | do(X))"}
RICH = """# Trial of 2019
dag {
A [states="0,1",pos="-2.2,1.52",color="red"]
L [u,pos="0.4,-1"]
X [exposure,pos="-0.31,0.2"]  // the drug
Y [outcome,pos="1.4,1.621"]
S [static,adjusted,pos="3,3"]
A -> X [beta=0.5]
L -> X [absent="A=0"]
{A L S} -> Y
X -> Y [absent="A=1",beta=2]
A <-> L [pos="0.1,0.2"]
X -> Y [lag=1,absent="A=0",beta=3]
}"""


def ask(action, fields=(), **more):
    reply = json.loads(answer(json.dumps({"action": action, **dict(fields), **more})))
    assert "internal" not in reply.get("error", {}), reply
    return reply


def edited(fields, kind, **edit):
    reply = ask("edit", fields, edit={"kind": kind, **edit})
    assert "error" not in reply, reply
    return fields | reply["fields"]


def centres(drawing):
    return {node["name"]: complex(*node["box"][:2]) for node in drawing["nodes"]}


def marks_in(html):
    return [json.loads(unescape(each)) for each in re.findall('data-marks="([^"]*)"', html)]


@pytest.fixture(scope="module")
def gallery():
    return {each["title"]: each for each in ask("gallery")["examples"]}


def test_each_example_has_two_sentences_and_the_status_that_they_promise(gallery):
    statuses = {title: ask("ask", each["fields"])["status"] for title, each in gallery.items()}
    assert {title for title, status in statuses.items() if status != "identified"} == {"The bow", "An instrument"}
    assert all(len(re.findall(r"[.?](?: |$)", each["story"])) == 2 for each in gallery.values())


@pytest.mark.parametrize(
    "edit",
    [
        {"kind": "add", "x": 900, "y": 900},
        {"kind": "move", "node": "S", "x": 500, "y": 0},
        {"kind": "mark", "node": "S", "mark": "selected"},
        {"kind": "connect", "link": ["S", "<->", "X"]},
        {"kind": "delete", "link": ["S", "->", "Y"]},
        {"kind": "delete", "node": "S"},
        {"kind": "rename", "node": "S", "name": "Sex at birth"},
    ],
    ids=lambda edit: edit["kind"],
)
def test_an_edit_loses_nothing_that_the_text_declared(edit):
    text = edited({"graph": RICH}, **edit)["graph"]
    old, new = dc.Graph(RICH), dc.Graph(text)
    assert (new.states, new.absent, new.lagged) == (old.states, old.absent, old.lagged)
    assert all(new.positions[name] == old.positions[name] for name in "ALXY")
    assert all(getattr(new, mark) - {"S", "Sex at birth"} == getattr(old, mark) - {"S"} for mark in MARKS)
    for kept in "# Trial of 2019", "// the drug", 'color="red"', 'A -> X [beta="0.5"]', '<-> L [pos="0.1,0.2"]':
        assert kept in text
    assert '[absent="A=1",beta="2"]' in text and '[lag=1,absent="A=0",beta="3"]' in text
    assert new != old or new.positions != old.positions


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("X -> Y [beta=1]; X -> Y [note=a]", 'X -> Y [beta="1",note="a"]'),
        ('digraph { 1 [label="X"]; 2 [label="Y"]; 1 -> 2 [weight=2] }', 'X -> Y [weight="2"]'),
        ("flowchart LR\n%% a note\nX[Age] --> Y\nstyle X fill:#f9f", '# a note\ndag {\nX [label="Age"]'),
    ],
)
def test_an_edit_keeps_the_notes_of_other_syntaxes(text, kept):
    assert kept in edited({"graph": text}, "tidy")["graph"]


def test_edges_with_lags_are_drawn_and_exported():
    fields = {"graph": 'A -> B; B -> A [lag="1,2"]; A -> A [lag=1]; A <-> B [lag=3]', "query": "P(B | do(A))"}
    for svg in ask("draw", fields)["svg"], exported(fields, "svg"):
        assert (svg.count("dc-directed"), svg.count("dc-bidirected")) == (3, 1)
        assert sorted(re.findall(">(lag [^<]*)</text>", svg)) == ["lag 1", "lag 1, 2", "lag 3"]
    assert all("Unroll the graph" in ask(action, fields)["error"]["message"] for action in ("ask", "hand", "toolbox"))


def test_a_new_name_does_not_take_over_another_variables_place_in_the_query():
    fields = {"graph": "Z -> X -> Y", "query": "P(y | do(x))", "assume": "y_{x=1} >= y_{x=0}"}
    fields = edited(fields, "rename", node="Z", name="x")
    assert (fields["query"], fields["assume"]) == ("P(Y | do(X))", "Y_{X=1} >= Y_{X=0}")


def test_a_new_name_reaches_labels_lags_and_every_field():
    text = edited({"graph": RICH}, "rename", node="A", name="B")["graph"]
    assert dc.Graph(text) == dc.Graph(RICH.replace("A", "B")) and "beta" in text and "color" in text
    fields = {
        "graph": "Z -> X -> Y; X -> R",
        "query": "P(y | do(x))",
        "sources": "P(Z,Y)\nP(X | Z=X)\nP(",
        "assume": "linear\nX_{Z=1} >= X_{Z=0}",
        "missing": "X=R",
        "moves": '[{"term":0,"rule":"rule 1","variables":["X\'","Z"]}]',
    }
    assert edited(fields, "rename", node="X", name="a b") | {"graph": ""} == {
        "graph": "",
        "query": 'P(Y | do("a b"))',
        "sources": 'P(Z,Y)\nP("a b" | Z=X)\nP(',
        "assume": 'linear\n"a b"_{Z=1} >= "a b"_{Z=0}',
        "missing": '"a b" = R',
        "moves": '[{"term":0,"rule":"rule 1","variables":["a b\'","Z"]}]',
    }
    assert "already" in ask("edit", fields, edit={"kind": "rename", "node": "X", "name": "Y"})["error"]["message"]


def test_a_context_goes_with_the_variable_or_the_edge_that_it_needs():
    for edit in {"node": "A"}, {"link": ["A", "->", "Y"]}:
        graph = dc.Graph(edited({"graph": RICH}, "delete", **edit)["graph"])
        assert ("X", "Y") not in graph.absent and [each.absent for each in graph.lagged] == [()]
        assert (("L", "X") in graph.absent) == ("link" in edit)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("X -> Y", {"link": ["Y", "->", "X"]}, "Y -> X"),
        ("X -> Y", {"link": ["Y", "<->", "X"]}, "X -> Y; X <-> Y"),
        ("X -> Y", {"link": ["X", "<->", "Y"], "instead": ["X", "->", "Y"]}, "X <-> Y"),
        ("X -- Y", {"link": ["Y", "->", "X"]}, "pdag { Y -> X }"),
        ("X @-@ Y", {"link": ["Y", "<->", "X"]}, "pag { X <-> Y }"),
    ],
)
def test_a_new_edge_replaces_only_what_it_contradicts(before, edit, after):
    graph, wanted = dc.Graph(edited({"graph": before}, "connect", **edit)["graph"]), dc.Graph(after)
    assert (graph, graph.is_pattern) == (wanted, wanted.is_pattern)


def test_the_query_follows_the_marks_unless_the_user_has_typed_another():
    fields = edited(
        edited({"graph": "Z -> X -> Y"}, "mark", node="X", mark="exposure"), "mark", node="Y", mark="outcome"
    )
    assert fields["query"] == "P(Y | do(X))"
    assert edited(fields, "mark", node="Z", mark="exposure")["query"] == "P(Y | do(X, Z))"
    assert edited(fields | {"query": "P(Y)"}, "mark", node="Z", mark="exposure")["query"] == "P(Y)"
    assert not dc.Graph(edited(fields, "mark", node="X", mark="latent")["graph"]).exposure


@pytest.mark.parametrize(
    "graph",
    [RICH, "A -> B -> C -> D; A -> D", 'A [pos="0.01,0"]; B [pos="0.02,0.01"]; C', 'A [pos="9,9"]; B [pos="800,90"]'],
)
def test_a_node_stays_where_it_is_dropped_and_the_others_where_they_were(graph):
    before = ask("draw", graph=graph)
    reply = ask("edit", graph=graph, unit=before["unit"], edit={"kind": "move", "node": "A", "x": -400, "y": -300})
    wanted = centres(before) | {"A": -400 - 300j}
    assert all(abs(centre - wanted[name]) < 1 for name, centre in centres(reply["drawing"]).items())
    assert reply["drawing"]["meaning"] == before["meaning"]


@pytest.mark.parametrize(
    ("field", "before", "fault", "after"),
    [
        ("graph", '"🙂" -> Y\nX -> ', "->", " Y"),
        ("graph", "X -> Y\nX [", "latnt", "]"),
        ("graph", "X -> Lung ", "cancer", ""),
        ("query", "P(Y | do(", "Q", "))"),
        ("query", "P(Y | do(X)", "", ""),
        ("query", "P(Y | X ", "|", " Z)"),
        ("sources", "P(X, Y)\n\n P(Z | do(", "W", "))"),
        ("sources", "P(X, Y)\n", "E[Y]", "\nP(Z)"),
        ("assume", "", "liner", ""),
        ("assume", "X_{", "V", "=1} >= X_{Z=0}"),
        ("missing", "X = ", "R", ""),
    ],
)
def test_an_error_has_its_field_and_its_place(field, before, fault, after):
    error = ask("ask", BACK_DOOR | {field: before + fault + after})["error"]
    assert (error["field"], error["span"]) == (field, [len(before), len(before + fault)])
    assert "^" not in error["message"]


def test_each_step_holds_the_marks_of_its_mutilated_graph(gallery):
    fields = gallery["The front door"]["fields"]
    result = dc.identify(fields["query"], fields["graph"])
    separations = [line.separation for line in result.proof.lines if line.separation]
    for marks, separation in zip(marks_in(ask("ask", fields)["html"]), separations, strict=True):
        svg = ask("draw", fields, marks=marks)["svg"]
        assert svg.count("dc-cut") == 4 - len(result.graph.mutilate(separation.over, separation.under).directed)
        assert svg.count("dc-given") == len(separation.given)


def test_a_step_for_a_pattern_is_shown_on_the_dag_of_its_proof():
    fields = {"graph": "A -- B; {A B} -> X -> Y; B -> Y; C -> X", "query": "P(Y | do(X))"}
    svg = ask("draw", fields, marks=marks_in(ask("ask", fields)["html"])[0])["svg"]
    assert "dc-undirected" not in svg and svg.count("dc-directed") == 6


def test_the_hedge_is_marked_through_the_latents_that_confound_it():
    graph = "U -> X -> L -> Y; U -> V -> Y; W -> Y; {U V W L} [latent]"
    marks = ask("ask", graph=graph, query="P(Y | do(X))")["marks"]
    assert (marks["one"], marks["other"]) == (["Y"], ["X"])
    assert sorted(map(" ".join, marks["stressed"])) == ["U -> V", "U -> X", "V -> Y"]


@pytest.mark.parametrize(
    ("fields", "least"),
    [
        ({"graph": "U -> X -> Y; U -> Y; U [latent]"}, 5),
        ({"graph": "Z -> X -> Y; X <-> Y", "query": "E[Y | do(X=1)] - E[Y | do(X=0)]"}, 5),
        ({"graph": "Z -> X -> Y; Z <-> {X Y}", "sources": "P(X,Y,Z)"}, 1),
        ({"graph": "X -> Y -> S; S [selected]"}, 1),
        ({"graph": "X -> Y -> R", "missing": "Y = R"}, 1),
        ({"graph": "U -> {X Y A}; X -> Y; U [latent]", "query": "E[Y | do(X)]", "assume": "linear"}, 5),
        ({"graph": "X -> Y", "query": "P(Y_{X=1}=1, Y_{X=0}=0)"}, 1),
        ({"graph": "Z o-o X o-o Y"}, 1),
    ],
)
def test_each_change_that_the_advice_offers_gives_a_formula(fields, least):
    fields = {"query": "P(Y | do(X))"} | fields
    assert ask("ask", fields)["status"] != "identified"
    advice = ask("advice", fields)["advice"]
    changes = [change["fields"] for each in advice for change in each["changes"]]
    assert len(changes) >= least and "--assume" not in str(advice)
    assert [ask("ask", fields | change).get("status") for change in changes] == ["identified"] * len(changes)


def test_the_toolbox_is_for_the_effect_in_the_query():
    html = ask("toolbox", graph="I -> X -> M -> Y; X <- Z -> Y; M [outcome]", query="E[Y | do(X)]")["html"]
    adjustment, front_door, instruments, independences, paths = map(marks_in, html.split("<h3>")[1:])
    assert {tuple(each["given"]) for each in adjustment} == {("Z",)}
    assert [each["one"] for each in front_door + instruments] == [["M"], ["I"]]
    assert len(independences) == len([*dc.implied_independences("I -> X -> M -> Y; X <- Z -> Y")])
    assert sorted(len(each["stressed"]) for each in paths) == [2, 2] and html.count("<b>biasing</b>") == 1
    marked = "X [exposure]; Y [outcome]; X <- {Z W} -> Y; Z [adjusted]"
    assert "is not valid" in ask("toolbox", graph=marked)["html"]
    assert "is valid" in ask("toolbox", graph=f"{marked}; W [adjusted]")["html"]
    assert "None, since" in ask("toolbox", graph="X -> Y; X <-> Y", query="P(Y | do(X))")["html"]


def proved_by_hints(fields):
    while move := ask("hint", fields)["move"]:
        assert not ask("hand", fields)["done"]
        fields = fields | {"moves": ask("move", fields, move=move)["moves"]}
    return fields


@pytest.mark.parametrize("title", ["The front door", "The napkin"])
def test_the_hints_lead_to_a_line_with_no_do(gallery, title):
    fields = proved_by_hints(gallery[title]["fields"])
    reply = ask("hand", fields)
    assert reply["done"] and "do(" not in reply["line"]
    assert reply["html"].count("dc-number") == len(json.loads(fields["moves"]))
    assert not ask("hand", fields | {"moves": reply["back"]})["done"]


def test_an_illegal_move_has_its_open_path_and_is_never_replayed():
    move = {"term": 0, "rule": "rule 2", "variables": ["X"]}
    reply = ask("move", BACK_DOOR, move=move)
    assert "moves" not in reply and reply["refusal"]["marks"]["stressed"] == [["Z", "->", "X"], ["Z", "->", "Y"]]
    forged = ask("hand", BACK_DOOR, moves=json.dumps([move]))
    assert not (forged["done"] or forged["html"]) and "X ← Z → Y" in forged["stopped"]["html"]
    assert ask("hand", BACK_DOOR, graph="X -> Y", moves=json.dumps([move]))["done"]


def test_the_toolbox_says_what_its_lists_rest_on_and_gives_a_refusal_once():
    assert "leave out your sources" in ask("toolbox", BACK_DOOR, sources="P(X, Y)")["html"]
    html = ask("toolbox", BACK_DOOR, graph="Z -> X -> Y; Z -> Y; Z [adjusted]")["html"]
    assert "Open paths given {<var>Z</var>}" in html and "leave out" not in html
    assert ask("toolbox", BACK_DOOR, graph="pag { X @-> Y }")["html"].count("needs a causal diagram") == 1


@pytest.mark.parametrize("graph", ["pag { X @-> Y }", "mag { X -> Y }", "X -- Y", "X -> Y -> X"])
def test_a_proof_by_hand_needs_a_dag_and_blames_no_field(graph):
    error = ask("hand", BACK_DOOR, graph=graph)["error"]
    assert "needs a DAG" in error["message"] and not error["field"]


def test_a_proof_by_hand_says_what_it_leaves_out():
    assert not ask("hand", BACK_DOOR)["note"]
    note = ask("hand", BACK_DOOR, graph="X -> Y -> S; S [selected]", assume="linear")["note"]
    assert "the assumptions and the mark selected" in note
    for query in "Cov(X, Y)", "E[Y_{X=1, Z_{X=0}}]":
        assert "starts from probabilities" in ask("hand", BACK_DOOR, query=query)["error"]["message"]


def exported(fields, form, **more):
    return ask("export", fields, format=form, **more)["text"]


def run(program):
    names = {"print": lambda _: None}
    exec(program, names)
    return names


def test_the_exported_python_and_evidence_give_the_same_answer(gallery, tmp_path):
    awkward = {"graph": "\"'''\\\"\\n\" -> X -> Y # \\", "query": "P(Y | do(\"'''\\\"\\n\"))"}
    linear = gallery["An instrument"]["fields"] | {"assume": "linear"}
    for fields in *(each["fields"] for each in gallery.values()), awkward, linear:
        shown, result = ask("ask", fields), run(exported(fields, "python"))["result"]
        assert (result.status, result.formula and str(result.formula)) == (shown["status"], shown["formula"])
        (tmp_path / "evidence.json").write_text(evidence := exported(fields, "evidence"), "utf-8")
        assert dc.Identification.read(tmp_path / "evidence.json").formula == result.formula
        assert ask("ask", loaded("evidence.json", evidence.encode())["fields"])["status"] == result.status


def test_a_proof_by_hand_is_exported_too(tmp_path):
    fields = proved_by_hints(BACK_DOOR)
    move = run(exported(fields, "python", by_hand=True))["move"]
    (tmp_path / "proof.json").write_text(exported(fields, "evidence", by_hand=True), "utf-8")
    assert move.done and dc.Proof.read(tmp_path / "proof.json") == move.proof
    assert r"\documentclass" in exported(fields, "latex", by_hand=True)


def loaded(name, content):
    return ask("load", name=name, content=b64encode(content).decode())


@pytest.mark.parametrize("ending", ["dagitty", "dot", "gml", "graphml", "csv", "edges", "dot.gz"])
def test_every_kind_of_graph_file_opens(ending, tmp_path):
    (graph := dc.Graph("Z -> X -> Y; Z -> Y")).write(path := tmp_path / f"graph.{ending}")
    assert dc.Graph(loaded(path.name, path.read_bytes())["fields"]["graph"]) == graph


def test_a_matrix_has_two_readings():
    readings = loaded("graph.csv", b",A,B\nA,0,1\nB,0,0\n")["readings"]
    assert [dc.Graph(each["graph"]).directed for each in readings] == [(("A", "B"),), (("B", "A"),)]
    assert ask("table", graph="\tA\tB\nA\t0\t1\nB\t0\t0")["readings"] == readings


@pytest.mark.parametrize("text", ["from,to\nA,B", "from;to\nA;B", "source\ttarget\tedge\r\nB\tA\t<-"])
def test_a_pasted_edge_list_is_read(text):
    assert [dc.Graph(each["graph"]) for each in ask("table", graph=text)["readings"]] == [dc.Graph("A -> B")]


@pytest.mark.parametrize(
    "text", ["A -> B", "A\nB", "A; B\nC; D", "A -> B\nB C", "Lung cancer\nBlood pressure", "a.csv"]
)
def test_other_text_is_not_taken_for_a_table(text):
    assert ask("table", graph=text)["readings"] == []


def test_a_damaged_file_is_refused():
    for name, content in ("a.dot.gz", gzip.compress(b"X -> Y")[:-6]), ("a.dot", b"\xff\xfe"), ("a.json", b"{}"):
        assert name in loaded(name, content)["error"]["message"]


def test_no_text_is_taken_as_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in ("graph.dot", "Secret -> X -> Y"), ("query.txt", "P(Secret)"):
        Path(name).write_text(text)
    for action in ACTIONS:
        for field in "graph", "query", "sources", "assume", "missing", "moves", "name":
            for path in "graph.dot", "query.txt", str(tmp_path / "graph.dot"):
                more = {"edit": {"kind": "tidy"}, "format": "python", "marks": {"diagram": path}, field: path}
                assert "Secret" not in str(ask(action, BACK_DOOR | more) if action != "gallery" else "")
    assert ask("draw", graph="graph.dot")["nodes"][0]["name"] == "graph.dot"
    assert len([*tmp_path.iterdir()]) == 2


class Tags(HTMLParser):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def handle_starttag(self, tag, attrs):
        self.seen |= {tag, *dict(attrs)}


def test_names_stay_text():
    x, y, z = (json.dumps(f"\"'><img src=x onerror=alert({n})>") for n in range(3))
    fields = {"graph": f"{z} -> {x} -> {y}; {z} -> {y}; I -> {x}", "query": f"P({y} | do({x}))"}
    hedged = fields | {"graph": f"{fields['graph']}; {z} [latent]"}
    illegal = {"term": 0, "rule": "rule 2", "variables": [json.loads(x)]}
    replies = [ask(action, each) for action in ("draw", "ask", "advice", "toolbox") for each in (fields, hedged)]
    replies += [ask("hand", proved_by_hints(fields)), ask("move", fields, move=illegal)]
    replies += [ask("hand", fields, moves=json.dumps([each])) for each in (illegal, illegal | {"rule": x})]
    tags = Tags()
    for reply in replies:
        for key, value in reply.items() if isinstance(reply, dict) else enumerate(reply):
            if isinstance(value, dict | list):
                replies.append(value)
            elif key in ("html", "svg", "line", "caption", "label"):
                tags.feed(value)
                replies += marks_in(value)
    assert {"var", "text", "data-marks"} <= tags.seen and not {"img", "onerror"} & tags.seen


def test_the_page_needs_no_large_library():
    program = """
import json, sys
from docalc.web.answer import ACTIONS, answer
more = {"query": "P(Y | do(X))", "edit": {"kind": "tidy"}, "format": "report"}
for graph in "X -> M -> Y; X <-> Y", "Z -> X -> Y; X <-> Y":
    for action in ACTIONS:
        answer(json.dumps({"action": action, "graph": graph, **more}))
print(*{"numpy", "sympy", "networkx", "duckdb", "scipy"} & {*sys.modules})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["X", "Y", "->", "<->", "--", "@->", "latent", "rule 2", "algebra", "", "\ud800", "[{}]", "\0"])
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
GRAPHS = [RICH, "", "1", "X -> Y -> X", "X -- Y -- Z", "X @-> Y", "X -> Y; X <-> Y", 'X [pos="1e300,0"]; Y [pos="0,1"]']
GRAPHS += ['X [pos="1e-320,0"]; Y [pos="0,0"]', BACK_DOOR["graph"]]
KINDS = ["add", "move", "rename", "mark", "connect", "delete", "tidy", "unroll"]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True), st.lists(JUNK, max_size=2), st.text("XYZ()|,->;[]= do", max_size=3))
def test_no_request_makes_it_fail(rng: random.Random, junk, typo):
    edit = {"kind": rng.choice(KINDS), "node": "X", "name": "W", "mark": rng.choice(MARKS), "x": 1, "y": 2, "times": 2}
    edit |= {"link": ["X", rng.choice(["->", "<->", "--", "@--"]), "Y"], "instead": None, "from": "Y", "edge": "->"}
    move, unit = {"term": 0, "rule": "rule 3", "variables": ["X"]}, {"x": 100, "y": 100}
    marks = {"one": ["X"], "over": ["Y"], "stressed": [["X", "->", "Y"]], "absent": [], "diagram": ""}
    request = {"graph": rng.choice(GRAPHS), "query": rng.choice(["P(Y | do(X))", "", "1", "P(Y_{X=1} | X=0)"])}
    request |= dict.fromkeys(["sources", "assume", "missing", "moves", "name", "content"], "")
    field = rng.choice([*request])
    place = rng.randrange(len(request[field]) + 1)
    request[field] = request[field][:place] + typo * (rng.random() < 0.3) + request[field][place:]
    request |= {"edit": edit, "move": move, "unit": rng.choice([unit, None]), "marks": rng.choice([marks, None])}
    request |= {"format": rng.choice(["svg", "python", "latex", "evidence", "graph"]), "by_hand": rng.random() < 0.3}
    request |= {"term": None, "action": rng.choice([*ACTIONS][1:] + ["edit"] * 4)}
    for value in junk:
        part = rng.choice([request, edit, move, unit, marks])
        part[rng.choice([*part])] = value
    reply = json.loads(answer(json.dumps(request)), parse_constant=pytest.fail)
    assert "internal" not in reply.get("error", {})


@pytest.mark.parametrize(
    "request_text", ["", "[]", "{", pytest.param("[" * 100_000, id="deep"), '{"action": 1}', '{"action": "__init__"}']
)
def test_a_request_that_is_no_request(request_text):
    assert json.loads(answer(request_text))["error"].keys() == {"message", "field", "span"}


def test_a_long_proof_follows_its_formula():
    fields = {"graph": str(napkins(4)), "query": "P(Y | do(X))"}
    first, whole = ask("ask", fields), ask("ask", fields, whole=True)
    assert first["more"] and not whole["more"] and not ask("ask", BACK_DOOR)["more"]
    assert whole["html"].startswith(first["html"])
    assert whole["html"].count("dc-step") == len(dc.identify(fields["query"], fields["graph"]).proof.steps)
