"""Structural models against every unit of random ones, against closed forms, and on bad input."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
import sympy
from click.testing import CliRunner
from equations import by_every_unit, random_model
from hypothesis import given, settings
from hypothesis import strategies as st
from structural import random_counterfactual

import docalc as dc
from docalc.cli import main
from docalc.structural import queries, simulation
from docalc.structural.finite import Inexact

SQUAD = "Order ~ Bernoulli(p); A = Order or Bernoulli(q); B = Order; Death = A or B"
HOMEWORK = "X ~ Normal(0, 1); H = a*X + Normal(0, 1); Y = b*X + c*H + Normal(0, 1)"


def never_exact(*_):
    raise Inexact


def test_finite_models_agree_with_their_units_exactly_in_symbols_and_by_simulation(monkeypatch):
    seen = Counter()
    for seed in range(30):
        equations, text = random_model(seed)
        model = dc.StructuralModel(text)
        query = dc.parse(random_counterfactual(seed, model.graph, symbols=0))
        if (truth := by_every_unit(equations, query.expr)) is None:
            with pytest.raises(dc.DocalcError, match="impossible"):
                model.query(query)
            continue
        found = model.query(query)
        assert found.standard_error is None and found.value == pytest.approx(truth), (text, query)
        seen[0 < truth < 1] += 1
        if 0 < truth < 1:
            chance = equations["A"][1]
            formula = dc.StructuralModel(text.replace(f"({chance})", "(p)", 1)).query(query).value
            assert float(sympy.sympify(formula).subs("p", chance)) == pytest.approx(truth)
            with monkeypatch.context() as patch:
                patch.setattr(queries, "exact_means", never_exact)
                found = model.query(query, n=20_000)
            assert abs(found.value - truth) < 5 * found.standard_error
    assert seen[True] > 4


@pytest.mark.parametrize("seed", range(8))
def test_linear_models_agree_with_gaussian_networks(seed, monkeypatch):
    rng, names = np.random.default_rng(seed), "ABCDE"
    slopes, shifts = rng.normal(0, 0.6, (5, 5)).round(2), rng.normal(size=5).round(2)
    lines = [
        " + ".join([*(f"{slopes[k, j]}*{names[j]}" for j in range(k)), f"Normal({shifts[k]}*T, 2)"]) for k in range(5)
    ]
    model = dc.StructuralModel("T ~ Bernoulli(0.3);" + ";".join(map("{} = {}".format, names, lines)))
    rows = {v: (["T", *names[:k]], [[t * shifts[k], *slopes[k, :k], 4] for t in (0, 1)]) for k, v in enumerate(names)}
    network = dc.GaussianNetwork(rows, dc.Network({"T": ([], [0.7, 0.3])}))
    seen = ", ".join(f"{names[k]}={rng.normal():.2f}" for k in rng.permutation(5)[: 1 + seed % 5])
    query = f"E[E_{{T=1, C_{{A=-1}}}} | {seen}] - P(T=1 | {seen})"
    found = model.query(query)
    assert found.standard_error is None and found.value == pytest.approx(float(network.query(query)))
    monkeypatch.setattr(queries, "exact_means", never_exact)
    simulated = model.query(query, n=20_000)
    assert abs(simulated.value - found.value) < 5 * simulated.standard_error


def test_the_textbook_examples_in_symbols():
    p, q, a, b, c, h, y = sympy.symbols("p q a b c h y")
    found = dc.StructuralModel(SQUAD).query("P(Death_{A=0}=0 | Death=1)").value
    assert sympy.cancel(found - q * (1 - p) / (1 - (1 - q) * (1 - p))) == 0
    model = dc.StructuralModel(HOMEWORK)
    assert model.parameters == ("a", "b", "c") and model.graph == dc.Graph("X -> H -> Y; X -> Y")
    assert sympy.expand(model.query("E[Y_{H=2} | X, H, Y]").value - (y + c * (2 - h))) == 0
    total = b + a * c
    found = model.query("E[Y_{X=0} | Y]").value
    assert sympy.cancel(found - y * (1 + c**2) / (total**2 + 1 + c**2)) == 0


@pytest.mark.parametrize(
    ("text", "query", "value"),
    [
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(0.2 + 0.5*X)", "E[Y_{X=1} - Y_{X=0} | X=1]", 0.5),
        ("X ~ Bernoulli(0.5); Y = Uniform(0, 1) < 0.2 + 0.5*X", "P(Y_{X=0}=0 | X=1, Y=1)", 5 / 7),
        ('W ~ Categorical(sun: 0.7, "light rain": 0.3); Y = W != "sun"', 'P(W="light rain" | Y=true)', 1),
        ("A ~ DiscreteUniform(1, 6); B ~ DiscreteUniform(1, 6); S = A + B", "P(S_{A=7}>11 | S>=11)", 1),
        ("X ~ Bernoulli(0.5); Y ~ Binomial(10, 0.1 + 0.1*X)", "E[Y]", 1.5),
        ("X = 0.1 + 0.2; Y = X == 0.3", "P(Y=1)", 1),
        ("X ~ Uniform(0, 4); Y = X**2 + exp(X)*Laplace(0, 1)", "E[Y_{X=0} | X=1, Y=3]", 2 / math.e),
        ("U ~ Uniform(0, 1); V ~ Uniform(0, 1); A = U + V; B = U - V", "E[A_{V=0} | A=1, B=0.5]", 0.75),
        ("X ~ Bernoulli(0.1); Y = 0 if X else Normal(0, 1)", "P(X=1 | Y=0)", 1),
        ("X ~ Bernoulli(0.5); Y ~ Normal(0, 1 + X)", "P(X=1 | Y=0)", 1 / 3),
        ("X ~ Exponential(2)", "P(X>1)", math.exp(-2)),
        ("X ~ Normal(0, 1); Y = X + Normal(0, 1)", "P(Y_{X=0}<0.5 | Y=1)", 0.5),
        ("X ~ Normal(0, 1); A = 1e9*X + Normal(0, 1); B = 1e9*X + Normal(0, 1)", "E[A_{X=0} | A=3, B=1]", 1),
        ("X ~ Bernoulli(0.5); Y = 1/X if X else 5", "E[Y]", 3),
        ("X ~ Normal(0, 1); Y = X > 8; Z = X > 8.1", "P(Z=1 | Y=1)", math.erfc(8.1 / 2**0.5) / math.erfc(8 / 2**0.5)),
        ("X ~ Normal(0, 1); Y = X + Normal(0, 1)", "P(Y>12, Y<13)", (math.erfc(6) - math.erfc(6.5)) / 2),
        ("X ~ Normal(0, 1); Y = X + Normal(0, 1)", "P(Y>-13, Y<-12)", (math.erfc(6) - math.erfc(6.5)) / 2),
        ("X ~ Exponential(1)", "P(X>41 | X>40)", 1 / math.e),
        ("X ~ Logistic(0, 1)", "P(X<-41 | X<-40)", 1 / math.e),
        ("X ~ Normal(0, 1); Y = tanh(X)", "E[X | Y=0.5]", math.atanh(0.5)),
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(0.7*X)", "P(Y_{X=1}=1 | Y=1)", 1),
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(0.7*X)", "P(Y_{X=1}=1 | Y=0)", 7 / 13),
        ("X ~ Bernoulli(0.3)", "Σ_{X} 1[X=0] P(X)", 0.7),
        ("X = 1", "det[2, 0, 1; 1, 3, 2; 1, 1, 2]", 6),
        ("X ~ Bernoulli(0.3); Y = X xor Bernoulli(0.1)", "Cov(X, Y)", 0.168),
        ("X ~ Normal(1e9, 1); Y = X + Normal(0, 1); Z = Y + Laplace(0, 1)", "Var(X | Y, Z)", 0.5),
        ('K ~ Categorical(a: 0.2, b: 0.3, c: 0.5); Y = 3*(K == "b") + Normal(0, 2)', "Var(Y | K)", 4),
    ],
)
def test_exact_answers(text, query, value):
    found = dc.StructuralModel(text).query(query)
    assert found.standard_error is None and found.value == pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("E[Y | Y>0]", 2 / math.pi**0.5),
        ("E[Y_{X=0} - Y | Y>0]", -1 / math.pi**0.5),
        ("E[Y | do(X=1), Y>0, Y<2]", 1),
        ("Var(W | X) / Cov(X, Y)", 2),
    ],
)
def test_simulated_answers(query, value):
    found = dc.StructuralModel("X ~ Normal(0, 1); Y = X + Normal(0, 1); W = 1e9 + X + X**2").query(query, n=20_000)
    assert abs(found.value - value) < 4 * found.standard_error < 0.3


def test_a_formula_in_covariances_gives_the_coefficient():
    model = dc.StructuralModel("Z ~ Bernoulli(0.3); latent U ~ Normal(0, 1); X = a*Z + U; Y = b*X + U")
    formula = dc.identify("Coef(X, Y)", "Z -> X -> Y; X <-> Y", assume="linear").formula
    assert str(formula.evaluate(model).value) == "b" and str(model.query("Var(Y | Z)").value) == "(b + 1)**2"


def test_a_long_series_of_observations_agrees_with_a_filter_on_a_grid():
    lines = [f"X{k} = sin(X{k - 1}) + Normal(0, 1); Y{k} = X{k} + Normal(0, 1)" for k in range(1, 31)]
    lines += [f"B{k} ~ Bernoulli(sigmoid(X{k}))" for k in range(1, 31)]
    model, grid = dc.StructuralModel(";".join(["X0 = 0", *lines])), np.linspace(-8, 8, 161)
    row, belief = model.sample(1, seed=0, frame=False), (abs(grid) < 1e-9) * 1.0
    for k in range(1, 31):
        belief = belief @ np.exp(-((grid - np.sin(grid)[:, None]) ** 2 + (grid - row[f"Y{k}"]) ** 2) / 2)
        belief /= 1 + np.exp(grid * (1 - 2 * row[f"B{k}"]))
    found = model.query(f"E[X30 | {', '.join(f'{v}={x[0]:.9g}' for v, x in row.items() if v[0] != 'X')}]", n=20_000)
    assert abs(found.value - belief @ grid / belief.sum()) < 4 * found.standard_error < 0.1


def test_a_few_rows_given_far_evidence_are_refused_as_many_are(monkeypatch):
    monkeypatch.setattr(simulation, "_MOST_TRIED", 10**7)
    with pytest.raises(dc.DocalcError, match="too rare"):
        dc.StructuralModel("X ~ Normal(0, 1); Y = X + Normal(0, 1)").sample(1, given={"Y": 12}, seed=0)


@pytest.mark.parametrize(
    "equation",
    [
        "X**2 + Normal(0, 1)",
        "X + (0.5 + abs(X))*Logistic(0, 1)",
        "exp(0.3*X**2 + Normal(0, 0.5))",
        "Exponential(1) if X > 0 else 2*Uniform(0, 1)",
        "max(0, sin(X) + Normal(0, 1))",
        "sqrt(Exponential(exp(X)))",
        "2*sigmoid(X*X + Normal(0, 1))",
        "2*tanh(X*X + Normal(0, 1)) if X > 0 else 3/(1 + Exponential(1))",
        "log(Exponential(1)/(1 + X*X)) + 1",
        "(X > 0)*Normal(0, 1) + (X > 1)",
    ],
)
def test_a_continuous_observation_is_the_limit_of_a_narrow_range(equation):
    model = dc.StructuralModel(f"X ~ Normal(0.5, 1); Y = {equation}")
    rows = model.sample(300_000, seed=0, frame=False)
    near = rows["X"][abs(rows["Y"] - 1.3) < 0.03]
    found, spread = model.query("E[X | Y=1.3]", n=30_000), near.std() / len(near) ** 0.5
    assert abs(found.value - near.mean()) < 4 * math.hypot(found.standard_error, spread)
    drawn = model.sample(4000, seed=0, given={"Y": 1.3}, frame=False)
    assert set(drawn["Y"]) == {1.3} and abs(drawn["X"].mean() - near.mean()) < 0.07


def test_the_standard_error_is_the_spread_over_seeds():
    model = dc.StructuralModel("X ~ Normal(0, 1); T = X + Normal(0, 1) > 0; Y = tanh(X)*T + Normal(0, 1)")
    found = [model.query("E[Y_{T=1} | Y=1] / P(T=1)", n=2000, seed=seed) for seed in range(40)]
    assert 0.7 < np.std([x.value for x in found]) / np.mean([x.standard_error for x in found]) < 1.4
    assert model.query("P(Y>50)").standard_error > 0


def test_evidence_on_other_noise_costs_no_draws_but_must_be_possible():
    others = "".join(f"A{k} ~ Normal(0, 1); B{k} = A{k}**2 + Exponential(1);" for k in range(40))
    model, seen = dc.StructuralModel(others + "Y = sin(A0)**2"), ", ".join(f"B{k}=0.5" for k in range(39))
    alone, found = model.query("E[Y | B0=0.5]", n=20_000), model.query(f"E[Y | {seen}]", n=20_000)
    assert abs(found.value - alone.value) < 5 * math.hypot(found.standard_error, alone.standard_error)
    with pytest.raises(dc.DocalcError, match="impossible"):
        model.query(f"E[Y | {seen}, B39=-1]")


def test_hundreds_of_variables():
    chain = "V0 ~ Bernoulli(0.5);" + ";".join(f"V{k} = V{k - 1} xor Bernoulli(0.001)" for k in range(1, 300))
    found = dc.StructuralModel(chain).query("P(V299_{V150=1}=1 | V0=0, V299=0)")
    one, other = ((1 + 0.998**steps) / 2 for steps in (150, 149))
    assert found.value == pytest.approx(one * other / (one * other + (1 - one) * (1 - other)))


@pytest.mark.parametrize(
    ("text", "query", "message"),
    [
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(0.2 + 0.5*X)", "P(Y_{X=0}=0 | X=1, Y=1)", "does not determine"),
        ("X ~ Normal(0, 1); Y = X**2", "E[X | Y=1]", "Give a range"),
        ("X ~ Uniform(0, 1); Y = 2*X", "E[X | Y=3]", "impossible"),
        ("X ~ Normal(0, 1); Y = 2*X", "E[X | X=1, Y=3]", "impossible"),
        ("X ~ Normal(0, 1); Y = sin(X)", "E[Y | X>9]", "too rare"),
        ("X ~ Normal(0, 1); Y = 1/X", "E[Y]", "may not exist"),
        ("X ~ Normal(0, 1); Y = log(X)", "E[Y]", "undefined"),
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(2*X)", "P(Y=1)", "undefined"),
        ("X ~ Normal(0, 1); Y = sin(a*X)", "E[Y]", "No equation defines a"),
        ("X ~ Normal(0, 1); Y = X", "E[Y_{X=0, X=1}]", "set twice"),
        ("X ~ Normal(0, 1)", "P(X)", "continuous"),
        ("X ~ Normal(0, 1); Y = 2*X", "Effect(X, Y)", "difference of two means"),
        ("X ~ Normal(0, 1); Y = log(X)", "Var(Y)", "undefined"),
        ("X ~ Categorical(a: 0.5, b: 0.5)", "Var(X)", "labels"),
        ("X ~ Bernoulli(0.5); Y ~ Bernoulli(0.2 + 0.5*X)", "P(Y_{X=1}=1 | Y=1)", "does not determine"),
        ("X ~ Normal(0, 1)", "P(X=high)", "not one of its values"),
        ("X ~ Categorical(a: 0.5, b: 0.5)", "E[X]", "no mean"),
        ("X ~ Categorical(a: 0.5, b: 0.5)", "P(X=c)", "no state"),
    ],
)
def test_a_refusal_says_why(text, query, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.StructuralModel(text).query(query)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Y = 2 X; Z = 1", "expected '=' or '~'"),
        ("Y ~ X + Z", "one distribution"),
        ("X = Y; Y = X", "depends on itself"),
        ("X = 1; X = 2", "two equations"),
        ("X = 1; Y = X & X", "and, or, not"),
        ("X = Norml(0, 1)", "Did you mean 'Normal'"),
        ("X = __import__(1)", "no function"),
        ("X = 9**9**9**9", "too large"),
        ("X = 1e999999999", "beyond the range"),
        ("X = (a + b + c + d)**1000", "Too many terms"),
        ("X = 2**(a + 1e30)", "Too many terms"),
        ("X = " + "exp(" * 500 + "a" + ")" * 500, "Too many"),
        ("X ~ Bernoulli(2)", "between 0 and 1"),
        ("X ~ Normal(0, -1)", "no spread"),
        ("X ~ Binomial(100000, 0.5)", "Too many trials"),
        ("X ~ Bernoulli(0.5); Y = X ^ X", "xor"),
        ('X ~ Categorical(a: 0.5, b: 0.5); Y = X == "A"', "one of a, b"),
        ('X = "a"; Y = X + Normal(0, 1)', "used as a number"),
        ("X = " + "+".join(["Bernoulli(1)"] * 5001), "Too many distributions"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_model_gets_a_caret(text, message):
    with pytest.raises(dc.DocalcError, match=message) as error:
        dc.StructuralModel(text)
    assert " ^" in str(error.value)


def test_deep_nesting_does_not_use_the_stack():
    assert dc.StructuralModel("X ~ Normal(1, 1); Y = " + "(1 + " * 3000 + "X" + ")" * 3000).query("E[Y]").value == 3001


LEAVES = ["X", "a", "0", "-1", "0.5", "1e300", '"b"', "Normal(0, 1)", "Bernoulli(0.5)", "Uniform(0, 1)"]
FORMS = [
    "{} + {}",
    "{} * {}",
    "{} / {}",
    "{} ** {}",
    "{} % {}",
    "{} < {}",
    "{} == {}",
    "{} or {}",
    "max({}, {})",
    "log({})",
]
FORMS += [
    "1 if {} else {}",
    "Normal({}, {})",
    "Bernoulli({})",
    "Exponential({})",
    "Categorical({}: 0.5, {}: 0.5)",
    "{} {}",
]
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner).map("({})".format),
    max_leaves=5,
)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.sampled_from(LEAVES[1:]),
    FORMULAS | st.text(max_size=8),
    st.sampled_from(["E[Y]", "E[Y_{X=1} | Y=1]", "P(Y | X=0)", "P(X>0 | Y>0)", "E[X | Y]", "Var(Y | X)"]),
)
def test_any_text_gives_an_answer_or_a_docalc_error(first, second, query):
    try:
        model = dc.StructuralModel(f"X = {first}; Y = {second}")
        assert "nan" not in model.query(query, n=500).text()
        assert len(model.sample(3, seed=0, frame=False)["Y"]) == 3
    except dc.DocalcError as error:
        assert str(error)


@pytest.mark.parametrize("query", ["P(`<b>`=1)", "P(`<b>` | X=1)", "E[Z]", "E[W | X]", "E[W]"])
def test_every_format_and_pickling(query):
    model = dc.StructuralModel("X ~ Bernoulli(0.5); `<b>` = not X; Z = sin(Normal(0, 1)); W = a*X")
    found = pickle.loads(pickle.dumps(model)).query(query.replace("`", '"'), n=1000)
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict() and '"abduction"' in found.to_json()
    assert all("Abduction" in text for text in (found.text(), found.latex(), found.markdown(), found.html()))
    assert "<b>" not in found.html()


def test_the_commands_read_a_model(tmp_path):
    dc.StructuralModel(SQUAD + "; p = 0.6; q = 0.5").write(path := tmp_path / "squad.scm")
    found = CliRunner().invoke(main, ["query", "P(Death_{A=0}=0 | Death=1)", "-n", str(path)]).output
    assert found.startswith("P(Death_{A=0}=0 | Death=1) = 0.25\n")
    found = CliRunner().invoke(main, ["sample", "1", "-n", str(path), "--do", "A=0", "--given", "Death=1"]).output
    assert dict(zip(*(line.split(",") for line in found.split()), strict=True))["Order"] == "1"


BEYOND_5 = math.erfc(5 / 2**0.5) / 2


@pytest.mark.parametrize(
    ("equation", "query", "truth"),
    [
        ("max(X - 5, 0)", "E[Y]", math.exp(-12.5) / math.tau**0.5 - 5 * BEYOND_5),
        ("1e9*(X > 5) + sin(X)", "E[Y]", 1e9 * BEYOND_5),
        ("1e9*sigmoid(1000*(X - 5)) + sin(X)", "E[Y]", 1e9 * BEYOND_5),
        ("1e9*Bernoulli(1e-7) + sin(X)", "E[Y]", 100),
        ("1e9*Bernoulli(1e-7) + sin(X)", "Var(Y)", 1e11),
        ("X*X", "1000000 P(Y>25)", 2e6 * BEYOND_5),
    ],
)
def test_the_standard_error_allows_for_what_no_draw_shows(equation, query, truth):
    found = dc.StructuralModel(f"X ~ Normal(0, 1); Y = {equation}").query(query, n=20_000)
    assert abs(found.value - truth) < found.standard_error < 2000 * truth * (1 + 10 * (truth < 1))


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("exp(1e-13) > 1", 1),
        ("sqrt(2)**2 - 2 == 0", 1),
        ("sin(1) + 1e-6 - sin(1) == 1e-6", 1),
        ("0.1*X + 0.2*X + sin(X) == 0.3*X + sin(X)", 1),
        ("1e10 + sin(X) > 1e10", 0.5),
    ],
)
def test_only_rounding_makes_a_tie(text, truth):
    found = dc.StructuralModel(f"X ~ Normal(0, 1); Y = {text}").query("E[Y]", n=50_000)
    assert found.value == pytest.approx(truth, abs=3 * (found.standard_error or 0))


@pytest.mark.parametrize("size", ["1e13", "1e15", "1e20"])
def test_a_comparison_that_floats_cannot_settle_is_refused(size):
    with pytest.raises(dc.DocalcError, match="digits"):
        dc.StructuralModel(f"X ~ Normal(0, 1); Y = {size} + sin(X) > {size}").query("E[Y]", n=20_000)


def test_a_counterfactual_that_repeats_what_was_seen_ties_with_it_in_any_units():
    def chance(unit):
        text = f"X ~ Normal(0, 1); T ~ Bernoulli(sigmoid(X)); Y = {unit}*(T*sin(X) + Normal(0, 1))"
        return dc.StructuralModel(text).query("P(Y_{T=1}>=0.000001 | Y=0.000001)", n=5000).value

    assert chance(1) == pytest.approx(0.63, abs=0.02) and chance(1e9) == pytest.approx(chance(1), abs=1e-3)


@pytest.mark.parametrize("cause", ["Bernoulli(1e-7)", "Normal(0, 1)**2 > 30"])
def test_evidence_that_only_a_rare_event_explains_is_refused(cause):
    model = dc.StructuralModel(f"X ~ Normal(0, 1); Z = {cause}; Y = 12*Z + 0.1*sin(X) + Normal(0, 1)")
    with pytest.raises(dc.DocalcError, match="too rare for the draws"):
        model.query("P(Z=1 | Y=12)", n=5000)
    with pytest.raises(dc.DocalcError, match="too rare for the draws"):
        model.sample(5, given={"Y": 12}, seed=0)
    assert model.query("P(Z=1 | Y=2)", n=5000).value == 0


def test_a_large_table_of_whole_numbers():
    model = dc.StructuralModel("A ~ DiscreteUniform(-9, 9); B ~ DiscreteUniform(-9, 9); Y = max(A*B, A + B)")
    counts = Counter(max(a * b, a + b) for a, b in itertools.product(range(-9, 10), repeat=2))
    table = model.query("P(Y)").value
    assert {int(y): round(table[{"Y": y}] * 19**2) for y in model.states["Y"] if table[{"Y": y}]} == counts


@pytest.mark.parametrize("tail", ["exp(8*X - 30)", "exp(-8*X - 36)", "exp(Exponential(0.5) - 40)**1.5 * 10**15"])
@pytest.mark.parametrize("query", ["E[Y]", "E[Y | W=1]"])
def test_a_mean_that_lies_in_a_tail_which_no_draw_reaches_is_refused(tail, query):
    model = dc.StructuralModel(f"X ~ Normal(0, 1); U ~ Normal(0, 1); W = U + Normal(0, 1); Y = {tail} + tanh(U)")
    with pytest.raises(dc.DocalcError, match=r"too far out|A few draws"):
        model.query(query)


@pytest.mark.parametrize("seed", range(5))
def test_a_tail_that_the_draws_reach_is_not_refused(seed):
    found = dc.StructuralModel("X ~ Normal(0, 1); Y = exp(1.3*X) + tanh(X)").query("E[Y]", seed=seed)
    assert found.value == pytest.approx(math.exp(1.3**2 / 2), abs=4 * found.standard_error)
