"""Identification from several sources, against the numbers of random models and the examples of the papers."""

import random
from collections import Counter
from itertools import combinations

import pytest
from models import Model, random_graph, random_query
from multisource.problems import (
    KINDS,
    contrast,
    experiments,
    judge,
    others,
    problem,
    selected,
    selection,
    term,
    transport,
)
from multisource.rank import confirmed, moves_alone
from trees import tree

import docalc as dc
from docalc.kernel.errors import Rejected
from docalc.kernel.thicket import Thicket, check_thicket
from docalc.search.multisource import derive, search
from docalc.search.multisource.certificate import find_thicket
from docalc.search.multisource.experiment import suggest_experiment
from docalc.search.multisource.factors import Factoriser
from docalc.search.problems import read_problem

SURROGATE = "Z -> X -> Y; Z <-> X; Z <-> Y"
TRANSPORT = "T -> Z; Z -> X -> Y; Z -> Y; X <-> Y"
POPULATIONS = ["P(Y, Z | do(X), T=1)", "P(X, Y, Z | T=0)"]


@pytest.mark.parametrize(
    ("graph", "query", "data", "formula"),
    [
        (SURROGATE, "P(Y | do(X))", {"sources": ["P(X, Y, Z)", "P(X, Y | do(Z))"]}, "P(Y | do(Z), X)"),
        (TRANSPORT, "P(Y | do(X), T=0)", {"sources": POPULATIONS}, "Σ_{Z} P(Y | do(X), Z, T=1) P(Z | T=0)"),
        (TRANSPORT, "E[Y | do(X=1), T=0]", {"sources": POPULATIONS}, "Σ_{Z} E[Y | do(X=1), Z, T=1] P(Z | T=0)"),
        (
            "Z -> {X Y S}; X -> {Y S}",
            "P(Y | do(X))",
            {"sources": ["P(X, Y, Z | S=1)", "P(Z)"]},
            "Σ_{Z} P(Y | X, Z, S=1) P(Z)",
        ),
        ("X -> Y; X -> S; S [selected]", "P(Y | do(X))", {}, "P(Y | X, S=1)"),
        ("X -> Y; X -> S; S [selected]", "P(Y | do(X))", {"sources": "P(X, Y)"}, "P(Y | X, S=1)"),
        ("Z -> {X R}", "P(X)", {"missing": {"X": "R"}}, "Σ_{Z} P(X | Z, R=1) P(Z)"),
        ("X -> M -> Y", "P(Y | do(X))", {"sources": ["P(M | do(X))", "P(Y | M)"]}, "Σ_{M} P(Y | M) P(M | do(X))"),
        ("X -> Y", "P(Y | do(X=1))", {"sources": ["P(Y | do(X=0))", "P(Y | do(X=1))"]}, "P(Y | do(X=1))"),
    ],
)
def test_textbook_formulas(graph, query, data, formula):
    result = dc.identify(query, graph, **data)
    assert result.formula == dc.parse(formula)
    assert result.proof.formula == result.formula


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_random_problems_have_true_available_and_proved_formulas(kind):
    verdicts = Counter()
    for seed in range(150):
        graph, query, data = problem(kind, seed, size=4 + seed % 3)
        if seed % 4 == 0 and len(dc.parse(query).outcome) == 1 and "=" not in query.partition("|")[0]:
            query = f"E[{query[2:-1]}]"
        verdicts[judge(graph, query, data).status] += 1
    assert verdicts["identified"] > 30 and verdicts["not identifiable"] > 5
    assert not (verdicts["undecided"] and kind in (experiments, transport)), "these have a complete algorithm"


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_the_search_alone_finds_what_the_strategies_do_and_nothing_that_is_refuted(kind, monkeypatch):
    problems = [problem(kind, seed, size=4) for seed in range(60)]
    verdicts = [dc.identify(query, graph, **data).identified for graph, query, data in problems]
    monkeypatch.setattr(Factoriser, "solve", lambda *_: None)
    monkeypatch.setattr(derive, "find_certificate", lambda *_: None)
    assert [judge(*each).identified for each in problems] == verdicts


def test_the_observed_joint_as_a_source_changes_no_verdict():
    for seed in range(150):
        graph = random_graph(seed, 6, latent=seed % 2)
        query = random_query(seed, graph)
        assert dc.identify(query, graph, [term(graph.observed)]).status == dc.identify(query, graph).status


def test_one_selected_sample_gets_a_formula_or_a_certificate_that_the_search_does_not_beat(monkeypatch):
    refused = []
    for seed in range(300):
        graph, _, data = problem(selection, seed, size=4 + seed % 2)
        query = random_query(seed, graph.project(others(graph.nodes, ["S"])), conditions=False)
        graph = graph.replace(bidirected=[*graph.bidirected, *[("S", others(graph.nodes, "S")[0])] * (seed % 5 == 0)])
        result = judge(graph, query, {"sources": data["sources"][:1]})
        assert result.status != "undecided"
        refused += [(query, graph, data["sources"][:1])] * (not result)
    monkeypatch.setattr(derive, "find_certificate", lambda *_: None)
    assert len(refused) > 50 and not any(dc.identify(*question) for question in refused)


@pytest.mark.parametrize("kind", [*KINDS, selected, contrast], ids=lambda kind: kind.__name__)
def test_a_random_model_confirms_each_certificate_and_refutes_no_formula(kind):
    refused = 0
    for seed in range(40):
        graph, query, data = problem(kind, seed, size=4, directed=0.5, bidirected=0.25)
        result = dc.identify(query, graph, **data)
        if result.status == "not identifiable":
            # This judge ignores blanks, so the obstacles that they make have a judge of their own.
            assert "censors itself" in result.reason or confirmed(result), (graph, query, data)
            refused += 1
        elif result and seed < 10:
            assert not moves_alone(graph, result.query, result.answer.problem.sources)
    assert refused > 2


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("P(Y | X)", "not identifiable", "the path Y -> S is open"),
        ("P(X | Y)", "identified", ""),
        ("P(Y | do(X), Z)", "not identifiable", "selected by S"),
    ],
)
def test_conditional_queries_on_a_selected_sample(query, status, words):
    result = dc.identify(query, "{X Z} -> Y -> S; S [selected]")
    assert result.status == status and words in result.reason


def test_a_query_that_names_no_population_gets_a_hint():
    assert "as in T=1" in dc.identify("P(Y | do(X))", TRANSPORT, POPULATIONS).reason
    assert "fixed states" not in dc.identify("P(Y | do(X))", "X -> Y -> S", ["P(X, Y | S=1)"]).reason


@pytest.mark.parametrize(
    ("graph", "data", "advice"),
    [
        ("Z -> {X Y}; X -> Y", {"sources": ["P(X, Y)"]}, "Collect data on P(Z, X, Y)."),
        ("U -> {X Y}; X -> Y; U [latent]", {"sources": ["P(X, Y)"]}, "Run an experiment that gives P(Y | do(X))."),
        ("X -> Y -> S; S [selected]", {}, "Collect data on P(Y), with no selection by S."),
        ("X -> Y -> R", {"missing": {"Y": "R"}}, "Collect data on P(Y | do(R=1)), with no value of Y missing."),
    ],
)
def test_advice_says_what_kind_of_study_is_needed(graph, data, advice):
    assert dc.identify("P(Y | do(X))", graph, **data).advice == (advice,)


def test_nested_harmonic_means_are_simplified_in_finite_time():
    graph = dc.Graph("C -> {H F N RH}; H -> F -> {RC RH}; N -> RC; RH -> RF")
    result = judge(graph, "P(C, H, F, N)", {"missing": {name: f"R{name}" for name in "CHF"}})
    assert result.identified and "[1 / " not in str(result.formula)


def test_entangled_missingness_is_recovered():
    judged = judge(dc.Graph("X -> Y; X -> RY; Y -> RX"), "P(X, Y)", {"missing": {"X": "RX", "Y": "RY"}})
    assert judged.formula == dc.parse("P(X, Y, RX=1, RY=1) / [P(RX=1 | Y, RY=1) P(RY=1 | X, RX=1)]")


def test_two_opposite_conditionals_give_the_joint():
    assert judge(dc.Graph("X -> Y"), "P(X)", {"sources": ["P(X | Y)", "P(Y | X)"]}).identified


@pytest.mark.parametrize(
    ("query", "source", "status"),
    [
        ("P(Y | do(X=1))", "P(Y | do(X=0))", "not identifiable"),
        ("P(Y | do(X))", "P(Y | do(X=0))", "undecided"),
        ("P(Y=0 | do(X))", "P(Y=1 | do(X))", "undecided"),
        ("P(Y=1 | do(X'))", "P(Y=1 | do(X))", "identified"),
    ],
)
def test_a_source_holds_only_at_its_states(query, source, status):
    assert dc.identify(query, "X -> Y", [source]).status == status


def test_undecided_says_how_the_search_ended(monkeypatch):
    question = "P(Y | do(X))", "X -> Y -> S", ["P(X, Y | S=1)", "P(X)"]
    assert "exhausted" in dc.identify(*question).reason
    monkeypatch.setattr(search, "MOST_STEPS", 1)
    result = dc.identify(*question)
    assert result.status == "undecided" and "cut short" in result.reason


def test_a_refusal_names_what_each_source_lacks():
    result = dc.identify("P(Y | do(X), T=0)", "T -> Y; X -> Y; X <-> Y", ["P(Y | do(X), T=1)", "P(X, Y | T=0)"])
    assert result.status == "not identifiable"
    assert "the query has T=0" in result.reason and "confounded with X" in result.reason


def test_no_thicket_passes_for_an_identifiable_query():
    rng = random.Random(0)
    for seed in range(150):
        graph, query, data = problem(rng.choice([experiments, transport]), seed, size=4, bidirected=0.4)
        admg, goal, sources = graph.admg, tree(query), [tree(source) for source in data["sources"]]
        if find_thicket(admg, goal, sources):
            continue
        sets = [frozenset(names) for many in range(1, 5) for names in combinations(graph.nodes, many)]
        for district in sets:
            for _ in range(5):
                hedges = tuple(rng.choice([None, *(s for s in sets if s >= district)]) for _ in sources)
                with pytest.raises(Rejected):
                    check_thicket(admg, goal, sources, Thicket(district, hedges))


@pytest.mark.parametrize("kind", [experiments, transport], ids=lambda kind: kind.__name__)
def test_large_problems_are_decided_and_proved(kind):
    for seed in range(4):
        graph, query, data = problem(kind, seed, size=150, directed=0.03, bidirected=0.003)
        result = dc.identify(query, graph, **data)
        assert result.status != "undecided"
        assert not result.identified or set(result.origins) == set(result.proof.formula.terms())


@pytest.mark.parametrize("kind", [None, *KINDS], ids=lambda kind: getattr(kind, "__name__", "observed"))
def test_a_suggested_experiment_is_enough_and_minimal(kind):
    suggested = 0
    for seed in range(30):
        graph, query, data = problem(kind or experiments, seed, size=4 if kind in KINDS[5:] else 5, bidirected=0.35)
        sources, missing = data.get("sources", [term(graph.nodes)]), data.get("missing")
        sources = sources if kind else [term(graph.nodes)]
        if dc.identify(query, graph, sources, missing):
            continue
        asked = read_problem(query, graph, sources if kind else None, missing)
        found = dc.Expression(suggest_experiment(asked, asked.query))
        assert Model(graph).agree(query, dc.identify(query, graph, [*sources, found], missing).require())
        outcome, do, given = (
            [f"{name}={value}" if isinstance(value, str) else name for name, value, _ in part]
            for part in (found.outcome, found.do, found.given)
        )
        smaller = [term([*outcome, name.removesuffix("=1")], others(do, [name]), given) for name in do]
        smaller += [term(others(outcome, [name]), do, given) for name in outcome if len(outcome) > 1]
        assert not any(dc.identify(query, graph, [*sources, each], missing) for each in smaller)
        suggested += 1
    assert suggested > 3


@pytest.mark.parametrize(("graph", "acted"), [(SURROGATE, "Z"), ("Z -> X -> Y; X <-> Y", "X")])
def test_the_treatment_is_randomised_only_where_nothing_else_serves(graph, acted):
    found = suggest_experiment(asked := read_problem("P(Y | do(X))", graph), asked.query)
    assert [event.variable for event in found.do] == [acted]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"sources": ["P(X, Yy)"]}, r"source P\(X, Yy\).*no variable 'Yy'"),
        ({"sources": ["P(X, U)"]}, "U is latent"),
        ({"sources": ["P(X | X)"]}, "twice"),
        ({"sources": ["P(X) P(Y)"]}, "one distribution"),
        ({"sources": ["E[Y | X]"]}, "one distribution"),
        ({"sources": ["P(X"]}, r"source P\(X"),
        ({"sources": []}, "empty"),
        ({"sources": 3}, "is a list"),
        ({"missing": {"X": "Q"}}, "missing.*'Q'"),
        ({"missing": {"X": "X"}}, "indicator"),
        ({"missing": ["X"]}, "maps each variable"),
        ({"sources": ["P(X | R=0)"], "missing": {"X": "R"}}, "only where R=1"),
    ],
)
def test_bad_sources_are_named(data, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.identify("P(Y | do(X))", "U -> X -> Y; R; U [latent]", **data)
