"""Whole queries whose terms fail alone, and other proofs from several sources."""

import pytest
from models import Model
from multisource.problems import KINDS, given_by, judge, problem, term

import docalc as dc


def odds_ratio(rest=""):
    cell = "P(Y={} | do(X={})" + rest + ")"
    return f"[{cell.format(1, 1)} {cell.format(0, 0)}] / [{cell.format(0, 1)} {cell.format(1, 0)}]"


@pytest.mark.parametrize(
    ("graph", "query", "data"),
    [
        ("X -> Y -> S", odds_ratio(), {"sources": ["P(X, Y | S=1)"]}),
        ("X -> Y -> S; Z -> {X Y S}", odds_ratio(", Z"), {"sources": ["P(X, Y, Z | S=1)"]}),
        ("X -> Y", odds_ratio(), {"sources": ["P(X | Y)"]}),
        ("X -> Y -> R", odds_ratio(), {"missing": {"Y": "R"}}),
        ("X; Y -> S", "P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))", {"sources": ["P(X, Y | S=1)"]}),
        ("X -> Z -> Y; X <-> Z", "P(Y, Z | do(X)) / P(Z | do(X))", {}),
        ("W -> X -> Y; W <-> Y; X <-> W", "P(Y | do(X), W) P(W | do(X)) / P(Y, W | do(X))", {}),
    ],
)
def test_what_is_unknown_cancels(graph, query, data):
    assert judge(dc.Graph(graph), query, data).identified


@pytest.mark.parametrize("graph", ["X -> Y -> S; X -> S", "X -> Y -> S; X <-> Y", "Z -> X -> Y -> S; Z -> Y"])
def test_an_odds_ratio_that_selection_or_confounding_spoils(graph):
    assert not dc.identify(odds_ratio(), f"{graph}; S [selected]").identified


def test_the_odds_ratio_of_a_case_control_study():
    rows = {"X": [1, 0, 1, 0], "Y": [1, 1, 0, 0], "n": [200, 100, 100, 400]}
    odds = "[P(Y=1 | do(X={0})) / (1 - P(Y=1 | do(X={0})))]"
    for query in odds_ratio(), f"{odds.format(1)} / {odds.format(0)}":
        found = dc.estimate(query, 'X -> Y -> S; S [selected]; Y [states="0,1"]', rows, "n")
        assert found.value == pytest.approx(8) and found.interval == pytest.approx((5.78, 11.07), abs=0.02)  # Woolf's


def test_transport_takes_no_detour_through_do():
    sources = ["P(Y, Z | do(X), S=1)", "P(X, Y, Z | S=0)"]
    steps = dc.identify("P(Y | do(X), S=0)", "S -> Z -> {X Y}; X -> Y; X <-> {Y Z}", sources).proof.steps
    assert len(steps) == 4
    assert {event.variable for step in steps for each in step.right.terms() for event in each.do} == {"X"}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_other_formulas_and_shorter_proofs(kind):
    others = 0
    for seed in range(12):
        graph, query, data = problem(kind, seed, size=3 + seed % 2)
        if result := dc.identify(query, graph, **data):
            sources = [dc.parse(source).expr for source in data.get("sources", [term(graph.nodes)])]
            shortest, alternatives = result.shortest(5_000), result.alternatives()
            assert len(shortest.proof.steps) <= len(result.proof.steps)
            for other in shortest, *alternatives:
                assert other.identified and Model(graph, 1).agree(query, other.formula)
                for part in other.formula.terms():
                    assert any(given_by(part.expr, source, data.get("missing", {})) for source in sources)
            others += len(alternatives)
    assert others


def test_a_trial_and_observations_give_two_formulas():
    result = dc.identify("P(Y | do(X))", "Z -> X -> Y; Z -> Y", ["P(Y | do(X))", "P(X, Y, Z)"])
    assert [each.formula for each in result.alternatives()] == [dc.parse("Σ_Z P(Y | X, Z) P(Z)")]


@pytest.mark.parametrize("other", "12345678")
def test_a_term_keeps_the_population_of_the_source_that_gives_it(other):
    sources = [f"P(X, Y | do(W), T={other})", "P(X, Y, W | T=0)"]
    result = dc.identify("P(Y | do(W, X), T=0)", "T -> {X W}; X -> Y -> W", sources)
    assert [each.formula for each in result.alternatives()] == [dc.parse(f"P(Y | do(W), X, T={other})")]
