"""What `identify` and `coefficients` answer under linearity."""

import json
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from linear_models import KINDS, Linear, random_graph

import docalc as dc
from docalc.cli import main
from docalc.kernel.proof import Residual, Uncorrelated
from docalc.kernel.terms import Coefficient

ATE = "E[Y | do(X=1)] - E[Y | do(X=0)]"
INSTRUMENT = "Z -> X -> Y; X <-> Y"
TWO_ROOTS = "X -> {Y B C}; X <-> {Y B C}"
THREE = "{A B C} -> {X V W} -> Y; Y <-> {X V W}"
RULES = {
    "regression": "W -> {X Y}; X -> Y",
    "instrument": "Cost -> X -> Y -> X; Income -> Y; X <-> Y",
    "instrumental set": THREE,
    "half-trek criterion": "Z -> X -> Y; A -> Z; Z <-> X; A <-> Y; X <-> Y; Z -> B -> Y; B <-> Y; W -> B",
    "proxies": "U -> {A B X Y}; X -> Y; U [latent]",
    "path tracing": "X -> M -> Y; X <-> Y",
    "elimination": "X -> {Y B D}; Y -> C; X <-> {Y B C D}; Y <-> B; C <-> D",
}


def linear(query, graph, **options):
    return dc.identify(query, graph, assume="linear", **options)


def assert_true(result):
    model = Linear(result.graph)
    for line in result.proof.lines:
        assert model.value(line.right) == pytest.approx(model.value(line.left), abs=1e-6)


def assert_refuted(result):
    one, other = result.counterexample()
    names = result.graph.observed
    for cell in (f"Cov({a}, {b})" for a, b in zip(names, (*names[1:], names[0]), strict=True)):
        assert float(one.query(cell)) == pytest.approx(float(other.query(cell)))
    if isinstance(one, dc.LinearModel):
        assert np.allclose(one.covariances, other.covariances) and np.linalg.eigvalsh(other.errors)[0] > 0
    assert abs(float(one.query(result.query)) - float(other.query(result.query))) > 1e-4
    return one


@pytest.mark.parametrize("kind", KINDS)
def test_random_queries(kind):
    rng, statuses = random.Random(kind), []
    for graph in (random_graph(kind, seed) for seed in range(14)):
        x, y, a, b = rng.sample(graph.observed, 4)
        total = f"E[{y} | do({x}=2.5)] - E[{y} | do({x}=-1)]"
        others = [
            f"E[{y} | do({x}=2, {a}=1)]",
            f"E[{y} | do({x}=1), {a}=3] - 2 E[{b} | do({x}=0), {a}=3]",
            dc.natural_direct_effect(x, y, [a, b]),
            dc.natural_indirect_effect(x, y, a),
            dc.effect_on_treated(x, y),
        ]
        for query in total, rng.choice(others):
            result = linear(query, graph)
            statuses += [result.status] * (query is total)
            if result and "P(" not in str(result.formula):  # or else it is the do-calculus's
                assert_true(result)
            elif result.status == "not identifiable":
                assert ("continuum" in result.reason) == Linear(graph).is_free(result.query.expr)
                if query is total:
                    assert_refuted(result)
    assert "identified" in statuses and statuses.count("undecided") <= (kind in ("cyclic", "latent"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_coefficient(kind):
    for graph in (random_graph(kind, seed) for seed in range(20, 30)):
        found, model = dc.coefficients(graph), Linear(graph)
        for slope, formula in found.equations.items():
            assert model.value(formula.expr) == pytest.approx(model.value(slope.expr), abs=1e-6)
        for edge in found:
            assert found[edge].status == found.statuses[edge] != ("undecided" if kind in ("plain", "tree") else "")


@pytest.mark.parametrize(("rule", "graph"), RULES.items())
def test_each_rule_is_shown_saved_and_read_back(rule, graph, tmp_path):
    result = linear(ATE, graph)
    assert_true(result)
    assert all(rule in text for text in (result.text(), result.latex(), result.markdown(), result.html()))
    assert dc.parse(str(result.formula)) == dc.parse(result.formula.latex()) == result.formula
    result.write(tmp_path / "proof.json")
    for other in dc.Identification.read(tmp_path / "proof.json"), pickle.loads(pickle.dumps(result)):
        assert other.text() == result.text()
    assert "every linear model" in CliRunner().invoke(main, ["check", str(tmp_path / "proof.json")]).output
    assert (
        CliRunner().invoke(main, ["check", str(tmp_path / "proof.json"), "--graph", f"{graph}; Q -> Y"]).exit_code == 0
    )
    worse = graph + "; " + "; ".join(f"{name} <-> Y" for name in result.graph.observed if name != "Y")
    assert CliRunner().invoke(main, ["check", str(tmp_path / "proof.json"), "--graph", worse]).exit_code == 1


@pytest.mark.parametrize(
    ("query", "graph", "formula"),
    [
        (ATE, f"{INSTRUMENT}; W -> {{Z Y}}", "Cov(Z, Y | W) / Cov(Z, X | W)"),
        ("E[Y | do(X=1), W] - E[Y | do(X=0), W]", f"{INSTRUMENT}; W -> Y", "Cov(Z, Y) / Cov(Z, X)"),
        ("E[Y | do(X=2)]", INSTRUMENT, "E[Y] + [Cov(Z, Y) / Cov(Z, X)] [2 - E[X]]"),
        ("E[Y | do(X=1), M] - E[Y | do(X=0), M]", "X -> M -> Y; X -> Y", "Cov(X, Y | M) / Var(X | M)"),
        ("E[Y | do(X=1), S=f] - E[Y | do(X=0), S=f]", "S -> X -> Y", "Cov(X, Y) / Var(X)"),
        (ATE, "Y -> X; X <-> Y", "0"),
        ("Σ_W [E[Y | do(X=1), W] - E[Y | do(X=0), W]] P(W | do(X=1))", "W -> X -> Y", "Σ_W [Cov(X, Y) / Var(X)] P(W)"),
        ("Coef(X, Y) / Effect(X, Y)", "X -> Y", "[Cov(X, Y) / Var(X)] / [Cov(X, Y) / Var(X)]"),
        ("P(Y | do(X))", "X -> Y", "P(Y | X)"),
        ("E[Y | do(X=yes)]", "X -> Y", "E[Y | X=yes]"),
    ],
)
def test_formulas(query, graph, formula):
    assert linear(query, graph).require() == dc.parse(formula)


def test_a_difference_may_have_a_formula_where_its_sides_have_none():
    assert_true(linear("Effect(X, Y) - Coef(X, Y)", "X -> M -> Y; X -> Y; X <-> Y"))


def test_a_front_door_may_be_latent():
    assert_true(linear(ATE, "X -> L -> {A B Y}; X <-> Y; L [latent]"))


def test_linearity_is_stated_only_where_it_is_used():
    assert [len(linear(query, "X -> Y").notes) for query in (ATE, "P(Y | do(X))")] == [1, 0]


def test_a_large_loop_is_solved_at_once():
    ring = [(f"V{i}", f"V{(i + 1) % 10}") for i in range(10)]
    edges = [*ring, *((f"Z{i}", f"V{i}") for i in range(10)), ("V2", "V7"), ("X", "V0")]
    result = linear("Effect(X, V5)", dc.Graph(directed=edges, bidirected=[("X", "V6")]))
    assert "path tracing" in result.text()
    assert_true(result)


def test_an_effect_may_have_a_formula_where_its_coefficients_have_none():
    graph = "Z -> X -> M -> Y; X -> Y; M <-> Y; X <-> Y"
    assert dc.coefficients(graph).statuses["M", "Y"] == "not identifiable"
    assert str(linear(ATE, graph).require()) == "Cov(Z, Y) / Cov(Z, X)"


@pytest.mark.parametrize(
    ("graph", "words", "kind"),
    [
        ("X -> Y; X <-> Y", "continuum", dc.GaussianNetwork),
        ("U -> {A X Y}; X -> Y; U [latent]", "continuum", dc.GaussianNetwork),
        ("X -> Y -> X", "continuum", dc.LinearModel),
        (TWO_ROOTS, "a few values", dc.GaussianNetwork),
        ("X -> Y -> Z -> X", "a few values", dc.LinearModel),
    ],
)
def test_refusals(graph, words, kind, tmp_path):
    result = linear(ATE, graph)
    assert result.status == "not identifiable" and words in result.text()
    assert isinstance(assert_refuted(result), kind)
    result.write(tmp_path / "certificate.json")
    assert dc.Identification.read(tmp_path / "certificate.json").reason == result.reason
    assert pickle.loads(pickle.dumps(result)).reason == result.reason
    files = [str(tmp_path / name) for name in "ab"]
    run = CliRunner().invoke(
        main, ["identify", ATE, "--graph", graph, "--assume", "linear", "--counterexample", *files]
    )
    assert run.exit_code == 1 and json.loads((tmp_path / "a").read_text())["parameters"]


@pytest.mark.parametrize(
    ("query", "graph", "options"),
    [
        ("P(Y | do(X))", INSTRUMENT, {}),
        ("P(Y=1 | do(X=1))", "Z -> X -> Y -> X", {}),
        ("E[Y | do(X=1), D=1]", f"{INSTRUMENT}; Y -> D", {}),
        (ATE, "X -> Y; X <-> Y", {"sources": ["P(X, Y)"]}),
        (ATE, f"{INSTRUMENT}; Y -> S; S [selected]", {}),
        (ATE, f"{INSTRUMENT}; Y -> R", {"missing": {"Y": "R"}}),
    ],
)
def test_a_refusal_claims_no_more_than_is_so(query, graph, options):
    result = linear(query, graph, **options)
    assert result.status == "undecided" and "inear" in pickle.loads(pickle.dumps(result)).text()


def test_bad_input():
    chain = dc.Graph(directed=[(f"V{i}", f"V{i + 1}") for i in range(1000)])
    for words, call in {
        "assume": lambda: dc.identify("Coef(X, Y)", "X -> Y"),
        "sources": lambda: linear(ATE, "X -> Y -> X", sources=["P(X, Y)"]),
        "selected": lambda: dc.coefficients("X -> Y -> S; S [selected]"),
        "Orient": lambda: dc.coefficients("X -- Y"),
        "no edge": lambda: dc.coefficients("X -> Y")["Y", "X"],
        "1,000": lambda: dc.coefficients(chain),
        "divides": lambda: linear("Coef(X, Y) / Coef(Y, X)", "X -> Y").status,
        "each variable once": lambda: dc.parse("Effect(X, Y | X)"),
        "as many entries": lambda: dc.parse("det[1, 2]"),
        "single numbers": lambda: dc.parse("det[P(X)]"),
        "do-calculus": lambda: linear("E[Y | do(X)]", "X -> Y").shortest(),
    }.items():
        with pytest.raises(dc.DocalcError, match=words):
            call()


def test_a_determinant_has_one_value_everywhere():
    formula = linear(ATE, THREE).require()
    network = dc.GaussianNetwork(
        {name: ([], [0, 1]) for name in "ABC"}
        | {
            name: (list("ABC"), [0, *row, 1])
            for name, row in zip("XVW", [(0, 1, 2), (3, 1, 1), (1, 5, 2)], strict=True)
        }
        | {"Y": (list("XVW"), [0, 0.7, 2, 3, 1])}
    )
    values = {str(each): float(network.query(each)) for each in formula.compile().terms}
    assert "det[" in str(formula) and float(network.query(formula)) == pytest.approx(0.7)
    symbolic, module = formula.to_sympy(), {}
    assert float(symbolic.subs({s: values[s.name] for s in symbolic.free_symbols}).doit()) == pytest.approx(0.7)
    exec(formula.to_numpy_source(), module)
    assert module["formula"](*values.values()) == pytest.approx(0.7)


def test_a_step_names_its_instruments_and_covariates():
    (grounds,) = linear(ATE, f"{INSTRUMENT}; W -> {{Z Y}}").proof.lines[-1].grounds
    assert grounds == Uncorrelated(Residual("Y", (Coefficient("X", "Y"),)), (Residual("Z"),), ("W",))


def test_the_table_of_coefficients():
    graph = '"<b>" -> X -> Y; X <-> Y; U -> {Y W}; Y -> W; U [latent]'
    found = dc.coefficients(graph)
    assert all("instrument" in text for text in (found.text(), found.latex(), found.markdown(), found.to_json()))
    assert "&lt;b&gt;" in found.html() and pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    exits = [CliRunner().invoke(main, ["coefficients", "--graph", each]).exit_code for each in (graph, "X -> Y -> X")]
    assert exits == [0, 1]


def test_formulas_stay_small_on_a_long_chain():
    names = [f"V{i}" for i in range(60)]
    pairs = [(a, b) for i, a in enumerate(names) for b in names[i + 1 :]]
    steps = [(names[i], names[i + 1]) for i in range(59)]
    confounded = [(a, b) for a, b in pairs if names.index(b) - names.index(a) != 2 and (a, b) != steps[0]]
    result = linear("Coef(V58, V59)", dc.Graph(directed=steps, bidirected=confounded))
    assert result.formula.size > 10**6 and len(str(result.formula)) < 20_000 and len(result.proof.lines) < 60


def test_identifying_loads_no_numerical_library():
    code = f"import sys, docalc; docalc.coefficients({RULES['elimination']!r}).text(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("query", "graph"),
    [
        (ATE, "X -> Y; X <-> Y"),
        (ATE, "U -> {X Y A}; X -> Y; U [latent]"),
        (ATE, "X -> Y -> X; Z"),
        (ATE, TWO_ROOTS),
        ("E[Y | do(X=1, V=1)]", "{X V} -> Y; Y <-> {X V}"),
    ],
)
def test_each_addition_that_is_advised_is_enough(query, graph):
    advice = " ".join(linear(query, graph).advice)
    added = re.findall(r"Add (.*?) to the graph", advice)
    assert "Find an instrument" in advice
    for edges in added:
        assert_true(linear(query, f"{graph}; {edges}"))
    for one, other, edges in re.findall(r"behind (\w+) <-> (\w+), measure.*? by (.*?\[latent\])", advice):
        changed = dc.Graph(f"{graph}; {edges}")
        rest = [edge for edge in changed.bidirected if {*edge} != {one, other}]
        assert_true(linear(query, changed.replace(bidirected=rest)))


def test_advice_names_edges_means_and_states():
    assert "Rule out the edge Z -> Y." in linear(ATE, INSTRUMENT + "; Z -> Y").advice
    assert linear("Coef(U, A)", "U -> {A B C}; U [latent]").advice == ("Measure U.",)
    chances = "P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))"
    for graph in INSTRUMENT, INSTRUMENT + "; Y -> X":
        assert f"Ask about means: {ATE} is Cov(Z, Y) / Cov(Z, X)." in linear(chances, graph).advice
    assert linear("P(Y | do(X))", "X -> Y; X <-> Y").advice[1].startswith("For E[Y | do(X)]: Find an instrument")
    for assume in None, "linear":
        advice = dc.identify("E[Y | do(X=yes)] - E[Y | do(X=no)]", INSTRUMENT, assume=assume).advice
        assert any('is Cov(Z, Y) / Cov(Z, X). Add X [states="no,yes"]' in each for each in advice)


def test_two_words_count_as_zero_and_one(tmp_path):
    words, ratio = "E[Y | do(X=on)] - E[Y | do(X=off)]", "Cov(Z, Y) / Cov(Z, X)"
    found = linear(words, INSTRUMENT + '; X [states="off,on"]')
    found.write(path := tmp_path / "proof.json")
    assert str(found.formula) == ratio and CliRunner().invoke(main, ["check", str(path)]).exit_code == 0
    assert str(linear(words, INSTRUMENT + '; X [states="on,off"]').formula) == f"0 - {ratio}"
    assert str(linear("E[Y | do(X=True)] - E[Y | do(X=False)]", INSTRUMENT).formula) == ratio
    assert linear(words, INSTRUMENT + '; X [states="off,low,on"]').status == "undecided"
    for model in linear(words, 'X -> Y -> X; X [states="off,on"]').counterexample():
        assert float(model.query(words)) == pytest.approx(model.coefficients["X", "Y"])


@pytest.mark.parametrize("query", ["Coef(X, Y) / Coef(Z, Y)", f"1 / [E[Z | do(X=1)] - E[Z | do(X=0)]] + {ATE}"])
def test_a_divisor_that_is_always_zero(query):
    with pytest.raises(dc.DocalcError, match="divides by what is 0") as raised:
        linear(query, INSTRUMENT)
    assert not isinstance(raised.value, dc.ProofError)


def test_a_saved_proof_does_not_hold_for_a_graph_with_lags(tmp_path):
    linear(ATE, INSTRUMENT).write(path := tmp_path / "proof.json")
    path.write_text(path.read_text().replace("X <-> Y", "X <-> Y; Z -> Y [lag=1]"))
    with pytest.raises(dc.DocalcError, match="another time"):
        dc.Proof.read(path)


@pytest.mark.parametrize("query", ["Coef(X, Y)", "Effect(X, Y | U)", "Effect(X, W | U)"])
def test_a_latent_that_is_held_fixed_passes_nothing_on(query):
    assert_true(linear(query, "U [latent]; X -> {U Y}; Y -> W; U -> {A B C Y W}"))
