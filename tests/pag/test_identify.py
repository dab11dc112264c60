"""The calculus and identification for MAGs and PAGs, against every diagram of small classes."""

import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
from classes import KNOWN, small_class
from click.testing import CliRunner
from models import Model, random_graph, random_query

import docalc as dc
from docalc.cli import main
from docalc.kernel.do_calculus import Effect
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Edges
from docalc.kernel.pag_calculus import class_of, equivalence_class
from docalc.kernel.verdict import Evidence, decide
from docalc.search.pag import idp
from docalc.search.terms import licensed

VISIBLE = "pag { I @-> X <-@ Z; X -> Y <- Z }"


@pytest.mark.parametrize("seed", range(20))
def test_a_rule_holds_in_the_class_when_it_does_in_every_diagram(seed):
    (pag, every), rng = small_class(seed), random.Random(seed)
    for _ in range(60):
        y, z, *rest = rng.sample(pag.nodes, len(pag.nodes))
        roles = {"y": [y], "z": [z], "x": [], "w": [], "": []}
        for name in rest:
            roles[rng.choice(["y", "z", "x", "x", "w", "w", "w", "", "", ""])].append(name)
        rule = rng.choice(["rule 1", "rule 2", "rule 3"])

        def sides(admg, roles=roles, rule=rule):
            y, z, x, w = (admg.mask(roles[role]) for role in "yzxw")
            plain, seen, acted = Effect(y, x, w), Effect(y, x, w | z), Effect(y, x | z, w)
            return rule, *{"rule 1": (plain, seen), "rule 2": (seen, acted), "rule 3": (acted, plain)}[rule]

        everywhere = all(licensed(diagram.admg, *sides(diagram.admg)) for diagram in every)
        allowed = idp.licensed(class_of(pag), *sides(pag.representative))
        assert allowed == everywhere if KNOWN[seed % 5] in (0, 9) else allowed <= everywhere


@pytest.mark.parametrize("seed", range(10))
def test_a_formula_holds_in_every_diagram_and_a_refusal_in_one(seed):
    pag, every = small_class(seed)
    models = [Model(diagram, seed) for diagram in every]
    for query in sorted({random_query(10 * seed + count, pag) for count in range(4)}):
        result = dc.identify(query, pag)
        if result.identified:
            assert all(model.agree(result.formula, dc.parse(query)) for model in models)
        else:
            assert result.status == dc.identify(query, result.diagram).status == "not identifiable"
            arrows, arcs = set(result.diagram.directed), set(map(frozenset, result.diagram.bidirected))
            assert any(arrows == set(each.directed) and arcs <= set(map(frozenset, each.bidirected)) for each in every)


@pytest.mark.parametrize("seed", range(15))
def test_larger_pags_are_decided(seed):
    graph = random_graph(seed, 10, 0.25, 0.15)
    pag = dc.learn(graph, "fci")
    assert all(dc.identify(random_query(count, graph), pag).status != "undecided" for count in range(5))


@pytest.mark.parametrize(
    ("diagram", "query"),
    [
        ("{I J} -> X -> M -> Y; X <-> A <-> B <-> Y; K -> A; L -> B", "P(Y, A, B | do(X))"),
        ("V1 -> X1 -> Y1; V2 -> X2 -> Y2; X1 <-> X2; Y1 <-> Y2", "P(Y1, Y2 | do(X1), do(X2))"),
        ("I -> X -> M -> Y; X <-> Z <-> Y; J -> Z", "P(Y | do(X), Z)"),
    ],
)
def test_formulas_beyond_adjustment(diagram, query):
    result = dc.identify(query, dc.learn(graph := dc.Graph(diagram), "fci"))
    assert Model(graph).agree(result.require(), dc.parse(query))


@pytest.mark.parametrize("edge", ["<->", "<-@", "<-"])
def test_an_arrowhead_rules_out_a_causal_path_through_circles(edge):
    assert str(dc.identify("P(Y | do(X))", f"X {edge} Y; X @-@ M @-@ Y").require()) == "P(Y)"


def test_an_arrow_of_a_mag_may_be_confounded():
    refused = dc.identify("E[Y | do(X=1)] - E[Y | do(X=0)]", "mag { X -> Y }")
    assert (refused.status, refused.graph.kind) == ("not identifiable", "mag")
    assert refused.diagram == dc.Graph("X -> Y; X <-> Y") and "X -> Y; X <-> Y" in refused.reason
    one, other = refused.counterexample()
    assert np.allclose(one.query("P(X, Y)").values, other.query("P(X, Y)").values)
    assert str(dc.identify("P(Y | do(X))", "mag { A -> X -> Y }").require()) == "P(Y | X)"


def test_the_marks_that_would_settle_it():
    advice = dc.identify("P(Y | do(X))", "Z @-@ X @-@ Y").advice
    assert "It is enough to know Z @-> X (X does not cause Z)." in advice
    settled = dc.identify("P(Y | do(X))", "Z @-> X @-@ Y")
    assert str(settled.require()) == "P(Y | X)" and "Its other marks force X -> Y." in settled.notes
    assert "and" in dc.identify("P(Y, Z | do(X))", "X @-@ Y @-@ Z @-@ X").advice[0]


@pytest.mark.parametrize("graph", [VISIBLE, "Z @-@ X @-@ Y"])
def test_evidence_is_saved_and_shown(graph, tmp_path):
    result = dc.identify("P(Y | do(X))", graph)
    result.write(path := tmp_path / "evidence.json")
    for copy in dc.Identification.read(path), pickle.loads(pickle.dumps(result)):
        assert (copy.text(), copy.graph, copy.diagram) == (result.text(), result.graph, result.diagram)
    assert "<circle" in result.html() and r"\circ" in result.latex() and r"\circ" in result.markdown()
    assert json.loads(result.to_json())["status"] == result.status
    assert CliRunner().invoke(main, ["check", str(path)]).exit_code == 0
    other = "pag { I @-@ X @-@ Z @-@ I; X @-@ Y @-@ Z }" if result else "pag { Z @-> X -> Y }"
    assert CliRunner().invoke(main, ["check", str(path), "--graph", other]).exit_code == 1


@pytest.mark.parametrize(
    ("directed", "bidirected", "fault"),
    [
        (["XY", "ZX"], ["XY"], "no set separates"),
        (["XY"], ["XY"], "some set separates"),
        (["ZX", "YX"], ["XY"], "not in the class"),
        (["XY", "YX"], [], "cycle"),
        (["XY", "XQ"], [], "no variable"),
        (["XY", "XZ"], ["XX"], "to itself"),
        (["XY", "XZ"], [], "no hedge"),
    ],
)
def test_a_damaged_diagram_is_rejected(directed, bidirected, fault):
    answer = dc.identify("P(Y | do(X))", "Z @-@ X @-@ Y").answer
    case = answer.evidence.cases[0]._replace(
        diagram=Edges(*(tuple(map(tuple, each)) for each in (directed, bidirected)))
    )
    with pytest.raises(Rejected) as raised:
        decide(answer.problem, Evidence((case,)))
    assert fault in repr(raised.value)


def test_a_proof_for_one_diagram_is_none_for_the_class():
    problem = dc.identify("P(Y | do(X))", "mag { X -> Y }").answer.problem
    (case,) = dc.identify("P(Y | do(X))", "X -> Y").answer.evidence.cases
    (hedged,) = dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").answer.evidence.cases
    for cases in [case], [case._replace(diagram=problem.graph.member)], [hedged], []:
        with pytest.raises(Rejected):
            decide(problem, Evidence(tuple(cases)))
    with pytest.raises(Rejected, match="need a DAG"):
        decide(replace(problem, missing={"Y": "X"}), Evidence((case,)))
    with pytest.raises(Rejected):
        equivalence_class(dc.Graph("Z @-@ X @-@ Y"), Edges((("Z", "X"), ("Y", "X")), ()))


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("mag { X -> M -> Y; X <-> Y }", "no valid MAG: X is an ancestor of Y"),
        ("mag { X -> Y -> Z -> X }", "cycle"),
        ("mag { X <-> A <-> B <-> Y; A -> Y; B -> X }", "no set separates"),
        ("X @-@ A @-@ Y @-@ B @-@ X", "No MAG with the marks"),
        ("mag { X -- A -> Y }", "selection bias"),
    ],
)
def test_invalid_graphs_are_refused(graph, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.identify("P(Y | do(X))", graph)


@pytest.mark.parametrize(
    "call",
    [
        lambda: dc.identify("P(Y | do(X))", VISIBLE, "P(X, Y | do(Z))"),
        lambda: dc.identify("P(Y | do(X))", VISIBLE, missing={"Y": "I"}),
        lambda: dc.identify("P(Y | do(X))", VISIBLE, assume="linear"),
        lambda: dc.identify("P(Y_{X=1} | X=0)", VISIBLE),
        lambda: dc.identify("P(Y | do(X))", VISIBLE).alternatives(),
        lambda: dc.identify("P(Y | do(X))", VISIBLE).shortest(),
        lambda: dc.Policy("X = 1").identify("E[Y]", VISIBLE),
    ],
)
def test_what_needs_a_causal_diagram(call):
    with pytest.raises(dc.DocalcError, match="causal diagram"):
        call()


@pytest.mark.parametrize("discrete", [True, False])
def test_estimates(discrete):
    rng = np.random.default_rng(0)
    i, z = rng.integers(2, size=4000), rng.integers(2, size=4000) if discrete else rng.normal(size=4000)
    x = (i + z + rng.normal(size=4000) > 1).astype(int)
    data = {"I": i, "Z": z, "X": x, "Y": 2 * x + 3 * z + rng.normal(size=4000)}
    found = dc.estimate("E[Y | do(X=1)] - E[Y | do(X=0)]", VISIBLE, data)
    assert found.value == pytest.approx(2, abs=0.2) and found.proof.graph == dc.Graph(VISIBLE)
    assert any("selection bias" in note for note in found.notes)
    assert "confounder" in found.sensitivity().text() and found.diagnostics().text()
    idle = dc.estimate("E[X | do(Y=1), I=1]", "pag { I; Z @-> X -> Y }", data)
    assert idle.value == pytest.approx(x.mean())
    with pytest.raises(dc.NotIdentifiable, match="allows the diagram"):
        dc.estimate("E[Y | do(X=1)]", "X @-@ Y", data)
