"""The kernel's rules and certificates for linear models, against the numbers of random models."""

import random
from dataclasses import replace

import numpy as np
import pytest
from linear_models import KINDS, Linear, random_graph

import docalc as dc
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.errors import Rejected
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain, Residual, Step, Uncorrelated
from docalc.kernel.terms import ONE, Addition, Coefficient, Covariance, Slope
from docalc.kernel.verdict import Case, check_case, decide_coefficients
from docalc.search.refusal import first_term

LINEAR = Assumptions(linear=True)
TWO_ROOTS = "R -> {A B C}; R <-> {A B C}"


def accepts(graph, before, after, rule, *grounds, lemmas=()):
    chain = Chain(before, (Step(rule, (), after, grounds=grounds),))
    try:
        return check_case(Problem(before, graph, assumptions=LINEAR), Case((*lemmas, chain)))
    except Rejected:
        return None


def expr(text):
    return dc.parse(text).expr


def random_residual(graph, rng, name):
    if rng.random() < 0.5:
        return Residual(name, tuple(Coefficient(each, name) for each in graph.parents(name) if rng.random() < 0.7))
    fixed = rng.sample([each for each in graph.nodes if each != name], rng.randint(0, 3))
    return Residual(name, tuple(Slope(x, name, set(fixed) - {x}) for x in fixed if rng.random() < 0.7))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", ["regression", "instrument", "instrumental set", "half-trek criterion", "elimination"])
def test_grounds_that_the_kernel_accepts_are_true(kind, rule):
    rng, verdicts = random.Random(rule), set()
    for graph in (random_graph(kind, seed) for seed in range(12)):
        model = Linear(graph)
        for _ in range(25):
            outcome, instrument, *others = rng.sample(graph.observed, 4)
            residual, given = random_residual(graph, rng, outcome), tuple(others[: rng.randint(0, 2)])
            row = random_residual(graph, rng, instrument) if rng.random() < 0.4 else Residual(instrument)
            verdicts.add(verdict := bool(accepts(graph, ONE, ONE, rule, Uncorrelated(residual, (row,), given))))
            assert not verdict or abs(model.partial(model.residual(residual), model.residual(row), given)) < 1e-9
    assert False in verdicts and (True in verdicts or kind in ("tree", "latent"))


@pytest.mark.parametrize("kind", KINDS)
def test_proxies_are_accepted_exactly_where_a_tetrad_vanishes(kind):
    rng = random.Random(kind)
    for graph in (random_graph(kind, seed) for seed in range(40)):
        model, (outcome, proxy, *rows) = Linear(graph), rng.sample(graph.observed, 4)
        residual = Residual(
            outcome, tuple(Coefficient(each, outcome) for each in graph.parents(outcome) if each != "U")
        )
        columns = [model.residual(residual), model.residual(Residual(proxy))]
        matrix = np.array([[model.partial(model.residual(Residual(row)), each) for each in columns] for row in rows])
        grounds = Uncorrelated(residual, tuple(map(Residual, rows)), (), (Residual(proxy),))
        ranks = [np.linalg.matrix_rank(each, tol=1e-9) for each in (matrix, matrix[:, 1:])]
        assert bool(accepts(graph, ONE, ONE, "proxies", grounds)) == (ranks[0] == ranks[1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", ["linearity", "path tracing"])
def test_an_equation_is_accepted_exactly_where_it_is_true(kind, rule):
    rng, verdicts = random.Random(rule), set()
    for graph in (random_graph(kind, seed) for seed in range(25)):
        model, (x, y, a, b) = Linear(graph), rng.sample(graph.observed, 4)
        sides = [
            f"E[{y} | do({x}=1)] - E[{y} | do({x}=0)]",
            f"E[{y}_{{{x}=1, {a}_{{{x}=0}}}}] - E[{y}_{{{x}=0}}]",
            f"Coef({x}, {y})",
            f"Effect({x}, {y} | {a}) + Effect({x}, {a}) Effect({a}, {y} | {x})",
            f"Cov({x}, {y} | {b}) / Var({x} | {b})",
            f"det[Var({a}), Cov({a}, {y}); Cov({x}, {a}), Cov({x}, {y})] / [Var({a}) Var({x} | {a})]",
        ]
        for one, other in (map(expr, rng.sample(sides, 2)) for _ in range(4)):
            verdicts.add(verdict := bool(accepts(graph, one, other, rule)))
            assert verdict == (abs(model.value(one) - model.value(other)) < 1e-10)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1", "Cov(X, W) / Cov(X, W)"),  # 0 / 0
        ("1", f"1 + {2**61 - 1} {2**127 - 1} {2**255 - 19}"),  # multiples of primes that a prover might guess
        ("E[Y | X=1] - E[Y | X=0]", "Cov(X, Y) / Var(X)"),  # true only with normal errors
        ("E[X | do(X=1), Y=1]", "E[X | Y=1]"),
        ("P(Y | do(X))", "P(Y | X)"),
    ],
)
def test_what_linearity_does_not_give(before, after):
    assert not accepts(dc.Graph("X -> Y; X <-> Y; W"), expr(before), expr(after), "linearity")


def test_substitution_takes_only_checked_lemmas():
    graph, slope, ratio = dc.Graph("X -> Y"), Coefficient("X", "Y"), expr("Cov(X, Y) / Var(X)")
    twice, lemma = Addition(slope, slope), Chain(slope, (Step("linearity", (), ratio),))
    assert accepts(graph, twice, Addition(ratio, ratio), "substitution", lemmas=[lemma]).status == "identified"
    assert not accepts(graph, twice, Addition(ratio, ONE), "substitution", lemmas=[lemma])
    assert not accepts(graph, twice, Addition(ratio, ratio), "substitution")
    assert not accepts(graph, slope, ONE, "substitution")
    false = Chain(slope, (Step("linearity", (), ONE),))
    assert not accepts(graph, twice, Addition(ONE, ONE), "substitution", lemmas=[false])


def test_a_last_line_with_a_slope_or_a_latent_identifies_nothing():
    graph, slope = dc.Graph("U -> {X Y}; X -> Y; U [latent]"), Coefficient("X", "Y")
    for line in Slope("X", "Y"), expr("Cov(X, Y | U) / Var(X | U)"):
        assert accepts(graph, slope, line, "linearity").status == "undecided"


def test_each_calculus_keeps_to_its_own_models():
    step = Chain(Covariance("X", "Y"), (Step("linearity", (), expr("Coef(X, Y) Var(X)")),))
    with pytest.raises(Rejected):
        check_case(Problem(step.subject, dc.Graph("X -> Y")), Case((step,)))
    assert not accepts(dc.Graph("X -> Y -> X"), expr("E[Y | do(X=1)]"), expr("E[Y | X=1]"), "rule 2")
    hedged = dc.identify("P(Y | do(X))", "Z -> X -> Y; X <-> Y").answer
    free = dc.identify("P(Y | do(X))", "X -> Y; X <-> Y", assume="linear").answer
    for answer, changes in [
        (hedged, {"assumptions": LINEAR}),
        (free, {"assumptions": Assumptions()}),
        (free, {"sources": (expr("P(X, Y)"), expr("P(X)"))}),
    ]:
        with pytest.raises(Rejected):
            check_case(replace(answer.problem, query=expr("P(Y | do(X))"), **changes), answer.evidence.cases[0])


def refutes(graph, query, certificate):
    try:
        case = Case((), ((first_term(query), certificate),))
        return check_case(Problem(query, graph, assumptions=LINEAR), case).status == "not identifiable"
    except Rejected:
        return False


@pytest.mark.parametrize("kind", KINDS)
def test_a_continuum_is_accepted_exactly_where_the_jacobian_shows_one(kind):
    rng, verdicts = random.Random(kind), set()
    for graph in (random_graph(kind, seed) for seed in range(15)):
        x, y, w = rng.sample(graph.observed, 3)
        for query in Coefficient(*rng.choice(graph.directed or [(x, y)])), expr(f"E[{y} | do({x}=2), {w}=1]"):
            verdicts.add(verdict := refutes(graph, query, Continuum(frozenset(graph.directed))))
            assert verdict == Linear(graph).is_free(query)
    assert verdicts == {True, False}


def test_a_table_of_coefficients_takes_no_certificate_under_labels():
    edge, text = ("X", "Y"), 'A -> Y; X <-> Y; X -> Y [absent="A=1"]'
    certificates = {edge: Continuum(frozenset([edge]))}
    bare = Problem(ONE, dc.Graph(text).replace(absent={}), assumptions=LINEAR)
    assert decide_coefficients(bare, [], certificates)[0][edge] == "not identifiable"
    with pytest.raises(Rejected, match="labels"):
        decide_coefficients(replace(bare, graph=dc.Graph(text)), [], certificates)


def test_damaged_certificates():
    graph, query = dc.Graph("Z -> X -> Y; Z <-> X; Z <-> Y; X <-> Y"), Coefficient("X", "Y")
    assert refutes(graph, query, Continuum(frozenset([("X", "Y")])))
    for edges in [], [("Z", "X")], [("X", "Y"), ("Y", "Z")], [("X", "Q")]:
        assert not refutes(graph, query, Continuum(frozenset(edges)))
    assert not refutes(graph, query, SecondSolution(((query, ONE),)))  # it fits, but so does a continuum
    graph, query = dc.Graph(f"{TWO_ROOTS}; D -> A"), Coefficient("R", "A")
    (_, second), *_ = dc.identify("Coef(R, A)", graph, assume="linear").answer.evidence.cases[0].certificates
    (slope, formula), *rest = second.coefficients
    assert refutes(graph, query, second) and not refutes(graph, Coefficient("D", "A"), second)
    for damaged in rest, [(slope, Addition(formula, ONE)), *rest], [(each, each) for each, _ in second.coefficients]:
        assert not refutes(graph, query, SecondSolution(tuple(damaged)))
