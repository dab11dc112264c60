"""The full law and the target law, against the criterion of colluding paths and against random models."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from models import Model
from multisource.problems import indicators, judge, missingness_graph, term
from multisource.rank import hidden_by_blanks

import docalc as dc
from docalc.kernel.errors import Rejected
from docalc.kernel.missing import ColludingPath, CrissCross, odds, odds_by_seen
from docalc.kernel.proof import Chain, Step
from docalc.kernel.refusals import check_refusal
from docalc.kernel.verdict import Case, check_case
from docalc.search.problems import read_problem

ENTANGLED = "X1 -> X2 -> X3; X1 -> {X3 R2}; X3 -> R1; R3 -> R2 -> R1; X2 -> R3"
CRISS_CROSS = "X1 -> X2 -> R1 -> R2; X1 -> R2"


@pytest.mark.parametrize(("count", "confounded", "complete"), [(2, 0.15, 1), (3, 0, 0), (3, 0.08, 1), (4, 0, 0)])
def test_the_full_law_has_a_formula_exactly_when_no_path_colludes(count, confounded, complete):
    verdicts = Counter()
    for seed in range(50 if count < 4 else 25):
        graph, missing = missingness_graph(seed, count, confounded, complete)
        free = all(graph.d_separated(x, r, set(graph.nodes) - {x, r}) for x, r in missing.items())
        status = judge(graph, term(graph.nodes), {"missing": missing}).status
        assert status == ("identified" if free else "not identifiable"), graph
        if free:
            assert judge(graph, term([name for name in graph.nodes if name[0] != "R"]), {"missing": missing})
        verdicts[status] += 1
    assert min(verdicts["identified"], verdicts["not identifiable"]) > 1


def test_a_random_model_confirms_each_obstacle():
    """The certificate's own edges are kept: in binary models, further ones can give the answer away."""
    kinds = Counter()
    for seed in range(200):
        (graph, missing), rng = missingness_graph(seed, 2, 0.2, seed % 2), random.Random(seed)
        names = [name + rng.choice(["", "", "=0", "=1"]) for name in graph.nodes if rng.random() < 0.75]
        rng.shuffle(names)
        if not names:
            continue
        query = term(names[: (cut := rng.randint(1, len(names)))], given=names[cut:])
        answer = dc.identify(query, graph, missing=missing).answer
        for _, found in answer.evidence.cases[0].certificates:
            kept = set(found.nodes) if isinstance(found, ColludingPath) else {*found, *missing.values()}
            edges = {kind: [*filter(kept.issuperset, getattr(graph, kind))] for kind in ("directed", "bidirected")}
            assert hidden_by_blanks(graph.replace(**edges), query, missing), (graph, query)
            kinds[type(found), len(kept)] += 1
    assert len(kinds) > 2


@pytest.mark.parametrize(
    ("query", "status"),
    [
        *((query, "not identifiable") for query in ("P(X1, X2)", "P(X1)", "P(X2=1)", "P(X2 | X1)", "P(X2 | do(X1))")),
        ("P(X2=1 | do(X1=1)) - P(X2=1 | do(X1=0))", "not identifiable"),
        ("P(X1 | X2)", "identified"),
    ],
)
def test_the_criss_cross(query, status):
    graph = dc.Graph(CRISS_CROSS)
    assert judge(graph, query, {"missing": indicators(2)}).status == status
    assert hidden_by_blanks(graph, query, indicators(2)) == (status != "identified")


@pytest.mark.parametrize("query", ["P(X1, X2, X3)", "E[X3 | do(X2=1)]", "P(X1=1 | X3)", "P(X1) / P(X1, X2, X3)"])
def test_entangled_missingness_is_recovered(query):
    assert judge(dc.Graph(ENTANGLED), query, {"missing": indicators(3)})


def test_complete_cases_over_a_propensity_with_its_lemma(tmp_path):
    result = dc.identify("P(X1, X2, X3)", ENTANGLED, missing=indicators(3))
    assert result.proof.steps[-2].right == dc.parse(
        "P(X1, X2, X3, R1=1, R2=1, R3=1) / P(R1=1, R2=1, R3=1 | X1, X2, X3)"
    )
    assert len(str(result.formula)) < 450
    result.write(tmp_path / "proof.json")
    assert dc.Identification.read(tmp_path / "proof.json").formula == result.formula


def test_the_estimate_from_rows_with_blanks_is_the_truth():
    model = Model(dc.Graph(ENTANGLED), 4)
    rows = model.rows(10**6)
    for name, flag in indicators(3).items():
        rows[name] = np.where(rows.pop(flag) == 1, rows[name], np.nan)
    found = dc.estimate("P(X1=1, X3=0)", ENTANGLED, rows, "n", missing=indicators(3), weight_type="counts")
    assert found.value == pytest.approx(model.value(dc.parse("P(X1=1, X3=0)"))[1])


def test_a_mean_of_continuous_variables_is_weighted_by_propensities():
    rng = np.random.default_rng(0)
    (x1, x2, x3), (u1, u2, u3) = rng.normal(size=(3, 3000)), rng.logistic(size=(3, 3000))
    x2 = 0.6 * x1 + x2
    x3 = (x1 + x2) / 2 + x3
    r3 = u3 < 1 + 0.6 * x2
    r2 = u2 < 0.5 + r3 + 0.6 * x1
    r1 = u1 < 0.5 + r2 + 0.6 * x3
    rows = dict(zip(indicators(3), np.where([r1, r2, r3], [x1, x2, x3], np.nan), strict=True))
    low, high = dc.estimate("E[X3]", ENTANGLED, rows, missing=indicators(3)).interval
    assert -0.2 < low < x3.mean() < high < 0.2


def test_the_rule_for_odds_ratios_is_accepted_only_where_it_is_true():
    verdicts = Counter()
    for seed in range(120):
        (graph, missing), rng = missingness_graph(seed, 3, 0.05), random.Random(seed)
        given = [name for name in missing if rng.random() < 0.8] + [
            rng.choice(["R2", "R2=0"]),
            rng.choice(["R3", "R3=1"]),
        ]
        if "X2" in given:
            own = dc.parse(term(["R1"], given=given)).expr
            after = odds_by_seen(own, missing)
            problem = read_problem("P(X1)", graph, missing=missing)
            try:
                check_case(problem, Case((Chain(odds(own), (Step("odds ratio", (), after),)),)))
            except Rejected:
                verdicts[False] += 1
            else:
                assert Model(graph, seed).agree(dc.Expression(odds(own)), dc.Expression(after))
                verdicts[True] += 1
    assert min(verdicts[True], verdicts[False]) > 10


@pytest.mark.parametrize(
    ("graph", "query", "sources", "certificate"),
    [
        ("X1 -> R1; X2; R2", "P(X1)", None, ColludingPath(("X1", "R2"))),
        ("X1 -> R1; X2; R2", "P(X1 | R1=1)", None, ColludingPath(("X1", "R1"))),
        ("X1 -> {R1 X2}; R2", "P(X2 | X1)", None, ColludingPath(("X1", "R1"))),
        ("X1 -> R1; X2; R2", "P(X1)", ["P(X1 | do(R1=1))"], ColludingPath(("X1", "R1"))),
        ("X1 -> X2 -> R1; R2", "P(X1, X2, R1)", None, ColludingPath(("X1", "X2", "R1"))),
        ("X1 -> R2 <- R1; X2", "P(X1, X2)", None, ColludingPath(("X1", "R2", "R1"))),
        ("X1 -> R2 <- R1; X2", "P(X1, R1, R2)", None, ColludingPath(("X1", "R1"))),
        (CRISS_CROSS, "P(X1 | X2)", None, CrissCross("X1", "X2")),
        (CRISS_CROSS, "P(X1, X2)", None, CrissCross("X2", "X1")),
        ("X1 -> X2 -> R1; X1 -> R2", "P(X1, X2)", None, CrissCross("X1", "X2")),
    ],
)
def test_damaged_certificates(graph, query, sources, certificate):
    problem = read_problem(query, graph, sources, indicators(2))
    with pytest.raises(Rejected):
        check_refusal(problem, problem.query, certificate)
    with pytest.raises(Rejected):
        check_refusal(replace(problem, missing={}), problem.query, certificate)


RATIO, DIFFERENCE = (f"P(X1=1 | do(A=1)) {sign} P(X1=1 | do(A=0))" for sign in "/-")


@pytest.mark.parametrize(
    ("graph", "query", "status"),
    [
        ("A -> X1 -> R1", RATIO, "identified"),  # the chance of being seen cancels
        ("A -> X1 -> R1; A -> R1", RATIO, "not identifiable"),
        ("A -> X1 -> R1", DIFFERENCE, "not identifiable"),
        ('A -> X1 -> R1; X1 [states="0,1"]', DIFFERENCE, "undecided"),  # two arms reveal two chances of being seen
        ('A -> X1 -> R1; A -> R1; X1 [states="0,1"]', DIFFERENCE, "not identifiable"),
    ],
)
def test_a_contrast_under_self_censoring(graph, query, status):
    graph = dc.Graph(graph)
    assert judge(graph, query, {"missing": indicators(1)}).status == status
    assert hidden_by_blanks(graph, query, indicators(1)) == (("A", "R1") in graph.directed)


def test_an_indicator_needs_the_state_that_means_seen():
    with pytest.raises(dc.DocalcError, match="Give it the states 0 and 1"):
        dc.identify("P(Y)", 'X -> {Y R}; R [states="no,yes"]', missing={"Y": "R"})
