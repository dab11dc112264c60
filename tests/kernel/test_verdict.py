"""A status needs more than valid steps: what the data give, a policy's first line, every cell, and distinct states."""

import ast
import pickle
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from evidence import opened, record_of, status
from models import Model, random_graph
from policies import policy_moves
from trees import tree

import docalc as dc
from docalc import kernel
from docalc.kernel.proof import Chain, Step
from docalc.kernel.terms import Symbol
from docalc.kernel.verdict import Case, Evidence
from docalc.proof.findings import findings
from docalc.search import solve as solving
from docalc.search.problems import problem_on, read_problem
from docalc.search.solve import solve

BACK_DOOR, BOW = "Z -> X -> Y; Z -> Y", "X -> Y; X <-> Y"
TWINS = [("1", "1.0"), ("True", "1"), ("false", "0"), ("Yes", "yes"), ("01", "1"), ('"1e0"', "1")]


def test_the_kernel_imports_only_the_standard_library():
    nodes = [n for path in Path(kernel.__file__).parent.glob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    outside = {name.partition(".")[0] for name in names if not name.startswith("docalc.kernel.")}
    assert outside and outside <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("line", "sources", "missing", "given"),
    [
        ("P(Y | X)", None, None, True),
        ("P(Y | do(X))", None, None, False),
        ("P(Y_{X})", None, None, False),
        ("P(Y | X, U)", None, None, False),
        ("P(Y | X)", ["P(X, Y, R)"], None, True),
        ("P(Y | X)", ["P(X)", "P(Y)"], None, False),
        ("P(Y)", ["P(Y | X)"], None, False),
        ("P(X | Y)", ["P(Y | X)"], None, False),
        ("P(Y | X)", ["P(Y | do(X))"], None, False),
        ("P(Y | do(X=1))", ["P(Y | do(X))"], None, True),
        ("P(Y | do(X))", ["P(Y | do(X=1))"], None, False),
        ("P(Y | R=0)", ["P(Y | R=1)"], None, False),
        ("P(X | Y=1)", ["P(X, Y=1)"], None, True),
        ("P(Y=1 | X)", ["P(X, Y=1)"], None, False),
        ("P(X)", ["P(X, Y=1)"], None, False),
        ("E[Y]", ["P(Y=1)"], None, False),
        ("P(Y | X, R=1)", None, {"X": "R"}, True),
        ("P(X, R=1 | Y)", None, {"X": "R"}, True),
        ("P(Y, R)", None, {"X": "R"}, True),
        ("P(Y | X)", None, {"X": "R"}, False),
        ("P(X | R)", None, {"X": "R"}, False),
        ("P(X | R=0)", None, {"X": "R"}, False),
        ("P(R=1 | X)", None, {"X": "R"}, False),
    ],
)
def test_what_the_data_give(line, sources, missing, given):
    asked = problem_on(dc.Graph("U -> X -> Y -> R; U [latent]"), tree(line), sources, missing)
    assert status(asked, Evidence((Case(),))) == ("identified" if given else "undecided")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sources": ["P(X, Y)", "P(Z)"]}, "No source gives P(Y | X, Z)"),
        ({"graph": BACK_DOOR + "; Z [latent]"}, "latent Z"),
        ({"graph": BACK_DOOR + "; Z -> R", "missing": {"Z": "R"}}, "No source gives"),
        ({"graph": BACK_DOOR + "; Z -> S; S [selected]"}, "No source gives"),
    ],
)
def test_a_valid_proof_over_other_data_identifies_nothing(change, words):
    record = record_of(dc.identify("P(Y | do(X))", BACK_DOOR)) | change
    answer = opened(record)
    assert answer.status == "undecided" and words in findings(answer)[1][0]
    result = dc.Identification(answer)
    assert result.formula is None and "undecided" in result.text()
    with pytest.raises(dc.ProofError, match="status"):
        opened(record | {"status": "identified"})


@pytest.mark.parametrize(("one", "other"), TWINS)
def test_twin_labels_are_taken_neither_for_two_states_nor_for_one(one, other):
    for before, rule, after in [
        (f"P(Y_{{X=0}}={one}, Y_{{X=0}}={other})", "consistency", "0"),
        (f"P(Y={one} | Y={other})", "consistency", "0"),
        (f"P(Z | Y_{{X={one}}}=0, Y_{{X={other}}}=1)", "independence", "P(Z)"),
        (f"P(Y | do(X={one}))", "rule 2", f"P(Y | X={other})"),
    ]:
        chain = Chain(tree(before), (Step(rule, (), tree(after)),))
        assert status(read_problem(before, "X -> Y; Z"), Evidence((Case((chain,)),))) == "rejected"
    for query, graph, sources in [
        (f"E[Y | do(X={one})] - E[Y | do(X={other})]", BOW, None),
        (f"P(Y | do(X={one}))", BOW, [f"P(Y | do(X={other}))"]),
        (f"P(Y | do(X), T={one})", BOW + "; T -> Y", [f"P(Y | do(X), T={other})"]),
    ]:
        assert dc.identify(query, graph, sources).status == "undecided"
        two_states = query.replace(f"={one})", "=7)", 1)
        record = record_of(refused := dc.identify(two_states, graph, sources))
        assert refused.status == "not identifiable"
        parts = ast.literal_eval(repr(record["parts"]).replace("=7", f"={one}"))
        try:
            assert opened(record | {"query": query, "parts": parts}).status == "undecided"
        except dc.ProofError as error:
            assert "no thicket" in str(error)


def random_policies(rng, names):
    def inputs():
        acted = rng.sample(range(len(names) - 1), rng.choice([1, 1, 2]))
        return {names[x]: rng.sample(names[:x], rng.randint(0, min(2, x))) for x in acted}

    return {"new": inputs()} | rng.choice([{}, {}, {"old": {}}, {"old": inputs()}])


def test_a_refused_policy_can_move(seeds=range(120)):
    tally = Counter()
    for seed in seeds:
        rng, graph = random.Random(seed), random_graph(seed, 4, directed=0.65, bidirected=0.3)
        y, w = graph.nodes[-1], rng.choice(graph.nodes[:-1])
        asked = read_problem(rng.choice([f"P({y})", f"P({y} | {w})", f"P({w} | {y})", f"P({y}, {w})"]), graph)
        answer = solve(replace(asked, policies=random_policies(rng, graph.nodes)))
        tally[answer.status] += 1
        if answer.status == "not identifiable":
            assert any(policy_moves(answer.problem, states) for states in (2, 3, 5)), answer.problem
    assert tally["not identifiable"] > 10


def test_the_kernel_writes_a_policys_first_line():
    result = dc.Policy("X = 1 if Z = 1 else 0").identify("E[Y]", BACK_DOOR)
    record, asked = record_of(result), result.answer.problem
    assert opened(record).status == "identified"
    for policies in {"new": {"X": []}}, {"old": {"X": ["Z"]}}, {"new": {"X": ["Y"]}}, {"new": {"Q": []}}:
        with pytest.raises(dc.ProofError):
            opened(record | {"policies": policies})
    with pytest.raises(dc.ProofError):
        opened(record | {"policies": {}})
    # The chances may be 0, so nothing may cancel them, and the graph says nothing about them.
    (chance,) = asked.mixture.chances
    place = (0, asked.subject.body.children.index(chance))
    for rule in "rule 3", "algebra", "lemma":
        step = Step(rule, place, tree("P(X | Z)"))
        assert status(asked, Evidence((Case((Chain(asked.subject, (step,)),)),))) == "rejected"
        assert status(asked, Evidence((Case((Chain(chance, (step._replace(place=()),)),)),))) == "rejected"


def test_a_policys_certificate_holds_only_for_its_own_form():
    graph = "A -> Z -> X -> Y; A <-> Z"
    record = record_of(dc.Policy("A = 1; X = 0 if Z = 1 else 1").identify("E[Y]", graph))
    assert opened(record).status == "not identifiable"
    record["evidence"]["cases"][0].pop("chains", None)
    assert opened(record | {"policies": {"new": {"A": [], "X": []}}}).status == "undecided"


def table():
    return solve(read_problem("P(Y_{X=1}=1 | X=1, Y)", "X -> Y"), lambda _: "01")


def test_each_cell_needs_its_own_case():
    answer = table()
    one, other = answer.evidence.cases
    assert answer.status == opened(record_of(dc.Identification(answer))).status == "identified"
    assert status(answer.problem, Evidence((one,))) == status(answer.problem, Evidence(())) == "rejected"
    for cases in (other, one), (one, one), (one, Case()):
        assert status(answer.problem, Evidence(cases)) == "undecided"
    assert status(replace(answer.problem, cells={Symbol("Y"): ()}), Evidence(())) == "rejected"


def test_a_file_that_lists_one_cell_proves_nothing_of_the_others():
    record = record_of(dc.Identification(table()))
    record["cells"][0][1].pop()
    record["evidence"]["cases"].pop()
    shown, not_shown = findings(opened(record))
    assert shown[0].startswith("P(Y_{X=1}=1 | X=1, Y=0) equals") and "That Y has no states but 0." in not_shown


class Wrong:
    """A search that ignores confounding, or that proves one formula and returns another."""

    formula = tree("P(Y=1 | X=1)")

    def __init__(self, right):
        self.right = right

    def write(self, draft, term):
        if self.right:
            self.right.write(draft, term)
        else:
            draft.rewrite(term, self.formula, "rule 2")


@pytest.mark.parametrize("valid_proof", [False, True])
def test_nothing_comes_of_a_formula_that_the_kernel_rejects(valid_proof, monkeypatch, tmp_path):

    query, rows = "P(Y=1 | do(X=1))", Model(dc.Graph(BACK_DOOR)).rows(1000)
    network, search = dc.Network.fit(BACK_DOOR, rows, "n"), solving.derive_observed
    monkeypatch.setattr(solving, "derive_observed", lambda *asked: Wrong(valid_proof and search(*asked)))
    result = dc.identify(query, BACK_DOOR)
    formula = result.formula
    assert formula == dc.parse("P(Y=1 | X=1)")
    for use in [
        lambda: result.status,
        lambda: result.proof,
        lambda: result.write(tmp_path / "proof.json"),
        lambda: pickle.dumps(result),
        lambda: pickle.dumps(formula),
        lambda: formula.evaluate(network),
        lambda: network.query(formula),
        lambda: dc.estimate(query, BACK_DOOR, rows, "n"),
        lambda: dc.estimate(formula, BACK_DOOR, rows, "n"),
        lambda: dc.bounds(query, BACK_DOOR, rows, "n"),
        result.require,
        result.text,
        result.to_json,
        formula.compile,
        formula.to_json,
        formula.to_numpy_source,
        formula.to_sympy,
    ]:
        with pytest.raises(dc.ProofError):
            use()
    assert not list(tmp_path.iterdir())


def test_evidence_for_a_pattern_says_nothing_where_values_are_missing():
    answer = solve(read_problem("P(Y | do(X))", "A -- B; X -> Y -> R"))
    assert answer.status == "identified"
    with pytest.raises(dc.ProofError, match="need a DAG"):
        replace(answer, problem=replace(answer.problem, missing={"Y": "R"})).check()


def test_a_counterfactual_that_no_dag_of_a_pattern_identifies_is_refused(tmp_path):
    query, dags = "P(Y_{X=1}=1 | A=1, B=1)", list(dc.dags("A -- X -> Y -- B"))
    assert {dc.identify(query, dag).status for dag in dags} == {"not identifiable"}
    result = dc.identify(query, "A -- X -> Y -- B")
    first, second = (finding.proved.get(result.query.expr) for finding in result.answer.verdict[1])
    assert first != second  # each DAG reduces the term in its own way
    result.write(tmp_path / "saved.json")
    assert dc.Identification.read(tmp_path / "saved.json").status == result.status == "not identifiable"
    assert result.reason.startswith("Take the DAG with A -> X: ")
