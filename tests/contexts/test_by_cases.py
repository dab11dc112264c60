"""Identification under labels, and the kernel's rules for it."""

import contextlib
import pickle
import random

import pytest
from evidence import opened, record_of, refutes
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import Labelled, labelled_graph, respects
from models import random_query

import docalc as dc
from docalc.kernel.contexts import InContext, check_rule_in_context
from docalc.kernel.errors import Rejected
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Step
from docalc.kernel.states import by_cases, check_states
from docalc.kernel.terms import Event, Symbol, Term, plain

SWITCH = 'A [states="0,1"]; L [latent]; A -> {X Y}; X -> Y [absent="A=1"]; L -> X [absent="A=0"]; L -> Y'
NAMED = SWITCH.replace("0,1", "low,high").replace("A=0", "A=low").replace("A=1", "A=high")
# Figures 1(e) and 6(a) to 6(e) of Tikka, Hyttinen and Karvanen (2019).
PAPER = {
    SWITCH: "P(Y | X, A=0) P(A=0) + P(Y | A=1) P(A=1)",
    'Z [latent]; W -> X -> Y; Z -> X [absent="W=1"]; Z -> Y': "P(Y | X, W=1)",
    'A [latent, states="0,1"]; H [latent]; A -> {Z Y}; H -> {X Y};'
    ' X -> Z [absent="A=0"]; Z -> Y [absent="A=1"]': "P(Y)",
    'Z [states="0,1"]; {H Q} [latent]; X -> Y [absent="Z=1"]; Z -> {X Y}; H -> {X Z}; Q -> Z; Q -> Y [absent="Z=0"]': (
        "P(Y | X, Z=0) P(Z=0) + P(Y | Z=1) P(Z=1)"
    ),
    'A [states="0,1"]; U [latent]; A -> {W Z Y}; Z -> Y; X -> Z [absent="A=1"]; {X W} -> Y [absent="A=0"]; W -> X;'
    ' U -> X; U -> Y [absent="A=1"]': None,
    '{L M N} [latent]; A -> {W Z}; W -> Z -> X -> Y; L -> W [absent="A=0"]; L -> X; M -> {W Y}; N -> {Z Y}': None,
}


@pytest.mark.parametrize(("text", "formula"), PAPER.items())
def test_the_paper_s_examples(text, formula):
    graph = dc.Graph(text)
    result = dc.identify("P(Y | do(X))", graph)
    assert result.identified
    assert Labelled(graph).agree(result.formula, result.query)
    assert formula is None or result.formula == dc.parse(formula)
    assert dc.identify("P(Y | do(X))", graph.replace(absent={})).status == "not identifiable"


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.booleans())
def test_every_line_holds_in_a_random_model(seed, latent_contexts):
    graph = labelled_graph(seed, latent_contexts=latent_contexts)
    result = dc.identify(random_query(seed, graph), graph)
    if result.identified:
        assert Labelled(graph, seed).agree(result.formula, result.query)
        assert dc.parse(str(result.formula)) == result.formula
    elif result.status == "not identifiable":
        with contextlib.suppress(dc.DocalcError):  # the models may need more states than are declared
            assert all(respects(model, graph) for model in result.counterexample())


def test_each_rule_that_the_kernel_accepts_holds():
    rng, in_context = random.Random(0), 0
    for seed in range(20):
        graph = labelled_graph(seed, latent_contexts=True)
        graph = graph.replace(latent=())
        model = Labelled(graph, seed)
        for _ in range(60):
            y, z, *rest = rng.sample(graph.nodes, rng.randint(3, len(graph.nodes)))
            moved, *events = (rng.choice([plain(v), *(Event(v, s) for s in graph.states[v])]) for v in (z, *rest))
            cut = rng.randint(0, len(events))
            do, seen = events[:cut], events[cut:]
            terms = [Term([plain(y)], *parts) for parts in ((do, seen), ([*do, moved], seen), (do, [*seen, moved]))]
            for rule, one, other in ("rule 1", 0, 2), ("rule 2", 1, 2), ("rule 3", 0, 1):
                with contextlib.suppress(Rejected):
                    found = check_rule_in_context(graph, terms[one], Step(rule, (), terms[other]))
                    assert model.agree(terms[one], terms[other])
                    in_context += isinstance(found, InContext)
            cases = by_cases(graph, terms[2], Symbol(y))
        check_states(graph, terms[2], Step("states", (), cases))
        assert model.agree(terms[2], cases)
    assert in_context > 20


@pytest.mark.parametrize(
    ("before", "rule", "after"),
    [
        ("P(Y | do(X), A=1)", "rule 2", "P(Y | X, A=1)"),
        ("P(Y | do(X), A)", "rule 3", "P(Y | A)"),
        ("P(Y | do(X), A=1)", "rule 3", "P(Y | A=0)"),
        ("P(Y | do(X, A=1))", "rule 3", "P(Y)"),
    ],
)
def test_a_rule_needs_its_context_on_both_sides(before, rule, after):
    with pytest.raises(Rejected):
        check_rule_in_context(dc.Graph(SWITCH), dc.parse(before).expr, Step(rule, (), dc.parse(after).expr))


@pytest.mark.parametrize("after", ["1[A=0] P(Y | A=0)", "1[A=0] P(Y | A=1) + 1[A=1] P(Y | A=0)"])
def test_cases_must_cover_the_states(after):
    with pytest.raises(Rejected):
        check_states(dc.Graph(SWITCH), dc.parse("P(Y | A)").expr, Step("states", (), dc.parse(after).expr))


def test_a_hedge_counts_only_if_it_needs_no_labelled_edge():
    bow = dc.identify("P(Y | do(X))", dc.Graph(SWITCH).replace(absent={}))
    assert not refutes(Problem(bow.query.expr, dc.Graph(SWITCH)), bow.hedge)
    one_label = dc.identify("P(Y | do(X))", SWITCH.replace(' [absent="A=0"]', ""))
    assert one_label.status == "undecided"
    assert "X -> Y" in one_label.reason
    graph = dc.Graph('A -> Y; B -> Y [absent="A=low"]; X -> Y; X <-> Y')
    elsewhere = dc.identify("P(Y | do(X))", graph)
    assert elsewhere.status == "not identifiable"
    assert all(respects(model, graph) and "low" in model.states["A"] for model in elsewhere.counterexample())


@pytest.mark.parametrize(
    "question", [{"query": "P(Y_{X=1} | X=0)"}, {"query": "P(Y | do(X))", "sources": ["P(A, X, Y)", "P(Y | do(A))"]}]
)
def test_other_certificates_do_not_overlook_labels(question):
    assert dc.identify(graph=dc.Graph(SWITCH).replace(absent={}), **question).status == "not identifiable"
    assert dc.identify(graph=SWITCH, **question).status != "not identifiable"


def test_a_source_that_is_a_joint_is_split_into_cases():
    result = dc.identify("P(Y | do(X))", f"{SWITCH}; Z -> Y", ["P(Z)", "P(A, X, Y)"])
    assert result.require() == dc.parse(PAPER[SWITCH])


def test_a_symbol_is_split_by_indicators():
    result = dc.identify("E[Y | do(X), A]", NAMED)
    assert str(result.formula) == "1[A=low] E[Y | X, A=low] + 1[A=high] E[Y | A=high]"
    assert (
        dc.parse(result.formula.latex())
        == result.formula
        != dc.parse("1[A=high] E[Y | X, A=low] + 1[A=low] E[Y | A=high]")
    )
    assert pickle.loads(pickle.dumps(result)).formula == result.formula


def test_saved_evidence_needs_the_labels():
    record = record_of(dc.identify("P(Y | do(X))", SWITCH))
    assert opened(record).status == "identified"
    with pytest.raises(dc.ProofError, match="where A=0 removes X -> Y, but the path X <- L -> Y is open"):
        opened(record | {"graph": SWITCH.replace("A=0", "A=2").replace("A=1", "A=0").replace("A=2", "A=1")})


def test_each_case_shows_its_graph():
    result = dc.identify("P(Y | do(X))", SWITCH)
    assert "where A=0 removes L -> X" in result.text()
    assert result.latex().count(r"\begin{picture}") == result.markdown().count("The graph in the context") == 2
    # Rule 2 cuts the edges out of X, so only the context cuts L -> X. Likewise for rule 3 and X -> Y.
    cut = [[label for label in ("A=0", "A=1") if f'"#d9534f">{label}<' in each] for each in result.html().split("<svg")]
    assert cut[2:] == [["A=0", "A=1"], ["A=0"], ["A=0", "A=1"], ["A=0"]]


def test_labels_and_linearity_exclude_each_other():
    with pytest.raises(dc.DocalcError, match="one coefficient"):
        dc.identify("E[Y | do(X)]", SWITCH, assume="linear")


def test_many_contexts_do_not_multiply():
    steps = [
        SWITCH.replace("A", f"A{t}").replace("X", f"X{t}").replace("Y", f"Y{t}").replace("L", f"L{t}") for t in range(8)
    ]
    graph = dc.Graph("; ".join([*steps, *(f"Y{t} -> Y{t + 1}" for t in range(7))]))
    result = dc.identify(f"P(Y7 | do({', '.join(f'X{t}' for t in range(8))}))", graph)
    assert result.identified
    assert len(result.formula.expr.terms()) < 50
