"""Identification and estimation under monotonicity and declared states."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from monotone import Monotone
from soundness import check
from structural import Structural

import docalc as dc
from docalc.cli import main
from docalc.search.assumptions import read_assumptions, stated
from docalc.search.problems import read_problem
from docalc.search.states import prove_equal_by_states

IV, NO_DEFIERS, NO_HARM = 'Z -> X -> Y; X <-> Y; X [states="0,1"]', "X_{Z=1} >= X_{Z=0}", "Y_{X=1} >= Y_{X=0}"
COMPLIERS, LATE = "X_{Z=1}=1, X_{Z=0}=0", dc.effect_among_compliers("X", "Y", "Z")
BOW, TRIAL = 'X -> Y; X <-> Y; X [states="0,1"]; Y [states="0,1"]', ["P(X, Y)", "P(Y | do(X))"]
CAUSATION = dc.probability_of_necessity, dc.probability_of_sufficiency, dc.probability_of_necessity_and_sufficiency


def counts(*numbers):
    return {"Z": [0] * 4 + [1] * 4, "X": [0, 0, 1, 1] * 2, "Y": [0, 1] * 4, "n": numbers}


def holds(query, graph, model, sources=None, assume=None):
    result = dc.identify(query, graph, sources, assume=assume)
    return (
        result.identified
        and model.defined(result.query)[1].any()
        and model.agree_where_defined(result.query, result.formula)
    )


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_formulas_hold_in_random_monotone_models(seed):
    assert not check(seed, "identify monotonicity")[1].startswith("FAULT")


@pytest.mark.parametrize("more", ["; C -> {Z X Y}", "; C -> Z; C <-> Y"])
@pytest.mark.parametrize(
    "query",
    [
        LATE,
        dc.effect_among_compliers("X", "Y", "Z", state=1),
        f"P(Y_{{X=1}}>0 | {COMPLIERS}) - P(Y_{{X=0}}>0 | {COMPLIERS})",
        f"E[Y_{{X=0}} | {COMPLIERS}]",
        f"E[Y_{{Z=1}} | {COMPLIERS}]",
        f"P({COMPLIERS})",
        f"P(C | {COMPLIERS})",
        f"E[Y_{{X=1}} - Y_{{X=0}} | {COMPLIERS}, C]",
        "E[Y_{X=1} | X_{Z=1}=1, X_{Z=0}=1]",
        "P(Y_{X=0} | X_{Z=1}=0, X_{Z=0}=0)",
    ],
)
def test_principal_strata(query, more):
    graph = dc.Graph(f"C; {IV}{more}")
    assert holds(query, graph, Monotone(graph, "Z", "X", wide=["Y"], most=16), assume=NO_DEFIERS)


@pytest.mark.parametrize(
    "query",
    [
        f"E[Y_{{X=1}} - Y_{{X=0}} | {COMPLIERS}, C>=1]",
        f"P(Y_{{X=1}}>0 | {COMPLIERS}, 0<C<=2)",
        f"P(Y_{{X=0}} | {COMPLIERS}, C<2, A)",
        "P(X_{Z=0}=0 | Z=1, X>0, C>=1)",
    ],
)
def test_a_range_as_a_condition(query):
    graph = dc.Graph(f"{IV}; C -> {{Z X Y}}; A -> {{C Y}}")
    assert holds(query, graph, Monotone(graph, "Z", "X", wide=["C"], most=8), assume=NO_DEFIERS)


def test_a_range_may_hold_a_stratum_without_compliers():
    usual, deaf = counts(500, 300, 80, 120, 200, 100, 250, 450), counts(*(200, 100, 250, 450) * 2)
    rows = {name: [*usual[name], *usual[name], *deaf[name]] for name in usual} | {"C": np.repeat([0, 1, 2], 8)}
    query = f"E[Y_{{X=1}} - Y_{{X=0}} | {COMPLIERS}, C>=1]"
    found = dc.estimate(query, f"{IV}; C -> {{Z X Y}}", rows, "n", assume=NO_DEFIERS)
    assert found.value == pytest.approx((0.55 - 0.42) / (0.7 - 0.2))
    assert (len(found.formula.expr.terms()), len(found.first_stage)) == (6, 1)


@pytest.mark.parametrize(("subgroup", "blur"), [("C", 0), ("C>=1", 0.9)])
def test_defiers_in_a_subgroup_with_a_continuous_outcome(subgroup, blur):
    rng = np.random.default_rng(0)
    old, z, obeys = rng.random([3, 600]) < [[0.3], [0.5], [0.9]]
    rows = {"C": old + blur * rng.random(600), "Z": z * 1, "X": ((z ^ old) & obeys) * 1, "Y": rng.normal(size=600)}
    with pytest.raises(dc.DocalcError, match="contradict"):
        dc.estimate(
            f"E[Y_{{X=1}} - Y_{{X=0}} | {COMPLIERS}, {subgroup}]", f"{IV}; C -> {{Z X Y}}", rows, assume=NO_DEFIERS
        )


def test_the_effect_among_compliers_is_walds_ratio():
    wald = "[E[Y | Z=1] - E[Y | Z=0]] / [P(X=1 | Z=1) - P(X=1 | Z=0)]"
    assert str(dc.identify(LATE, IV, assume=NO_DEFIERS).formula) == wald
    assert dc.identify(LATE, IV, ["P(X | do(Z))", "P(Y | do(Z))"], assume=NO_DEFIERS).identified


@pytest.mark.parametrize("named", CAUSATION)
@pytest.mark.parametrize(("graph", "sources"), [(BOW, TRIAL), ('C -> {X Y}; X -> Y; Y [states="0,1"]', None)])
def test_probabilities_of_causation(named, graph, sources):
    graph = dc.Graph(graph)
    assert holds(named("X", "Y"), graph, Monotone(graph, "X", "Y", wide=[], most=16), sources, NO_HARM)
    falling = Monotone(graph, "X", "Y", -1, wide=[], most=16)
    assert holds(named("X", "Y", state=0, otherwise=1), graph, falling, sources, "Y_{X=1} <= Y_{X=0}")


def test_the_effect_on_the_treated_needs_two_states_alone():
    query, graph = dc.effect_on_treated("X", "Y"), dc.Graph(BOW)
    assert holds(query, graph, Structural(graph, wide=[]), TRIAL)
    assert dc.identify(query, graph, TRIAL, assume=NO_HARM).notes == (
        "It is assumed that X has no states but 0 and 1.",
    )
    assert not dc.identify(query, graph.replace(states={"X": [0, 1, 2]}), TRIAL).identified


def test_ordered_states():
    graph = dc.Graph('X -> Y; Y [states="0,1,2"]')
    assert holds("P(Y_{X=1}>=1, Y_{X=0}<1)", graph, Monotone(graph, "X", "Y", wide=["Y"], most=9), assume=NO_HARM)
    assert dc.identify("P(Y_{X=1}=2, Y_{X=0}=0)", graph, assume=NO_HARM).status == "undecided"


def test_labels_need_an_order():
    graph, query = 'X -> Y; Y [states="well,ill"]', "P(Y_{X=1}=well, Y_{X=0}=ill)"
    with pytest.raises(dc.DocalcError, match="from the least to the greatest"):
        dc.identify(query, graph, assume=NO_HARM)
    assert str(dc.identify(query, graph, assume=f"{NO_HARM} where well < ill").formula) == "0"
    found = pickle.loads(pickle.dumps(dc.identify(query, graph, assume=f"{NO_HARM} where ILL < well")))
    assert len(found.formula.expr.terms()) == 2
    assert "where ill < well" in found.notes[0]
    assert str(dc.identify("P(Y_{X=1}=no, Y_{X=0}=yes)", 'X -> Y; Y [states="yes,no"]', assume=NO_HARM).formula) == "0"


def test_labels_that_only_the_query_names_need_an_order_too():
    harmed = "P(Y_{X=1}=no, Y_{X=0}=yes)"
    assert str(dc.identify(harmed, "X -> Y", assume=NO_HARM).formula) == "0"
    assert dc.equivalent(harmed, "0", "X -> Y", assume=NO_HARM).status == "equivalent"
    assert dc.check_derivation(f"{harmed} = 0", "X -> Y", assume=NO_HARM).steps
    with pytest.raises(dc.DocalcError, match="from the least to the greatest"):
        dc.equivalent("P(Y_{X=1}=ill, Y_{X=0}=well)", "0", "X -> Y", assume=NO_HARM)


def test_a_chain_of_inequalities():
    assert str(dc.identify("P(X_{Z=2}=0, X_{Z=0}=1)", IV, assume=f"X_{{Z=2}} >= {NO_DEFIERS}").formula) == "0"


@pytest.mark.parametrize(
    ("assume", "words"),
    [
        ("Z_{X=1} >= Z_{X=0}", "cannot change Z"),
        ("Y_{Z=1, X=0} >= Y_{Z=0, X=0}", "cannot change Y"),
        ("X_{Z=1} >= X_{Z=1.0}", "same settings"),
        ("X_{X=1} >= X_{X=0}", "sets X itself"),
        ("X_{U=1} >= X_{U=0}", "latent U"),
        ("Y_{Z=1} >= X_{Z=0}", "one variable"),
        ("Y_{X_{Z=1}} >= Y_{X_{Z=0}}", "not one variable with values"),
        ([NO_DEFIERS, "X_{Z=0} >= X_{Z=1}"], "both directions"),
        (f"{NO_HARM} where a", "two states or more"),
        (f"{NO_HARM} where a > b", "Cannot read the order"),
        ([f"{NO_HARM} where a < b", "Y_{X=1} >= Y_{X=0} where b < a"], "two orders"),
        (f"{NO_DEFIERS}, {NO_HARM}", "as a list"),
        ("X_{Z=0} <= 0", "not one variable"),
        ([NO_HARM] * 51, "Too many assumptions"),
    ],
)
def test_assumptions_that_say_nothing_or_too_much(assume, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.identify("P(Y)", f"{IV}; U -> X; U [latent]", assume=assume)


@settings(max_examples=80)
@given(
    st.lists(
        st.sampled_from([NO_HARM, "Y", "_{", "X=1", "}", ">=", "<", " where ", " a ", "b", '"', ",", "|", "]", "-"])
    )
)
def test_any_text_is_an_assumption_or_a_clear_error(pieces):
    with suppress(dc.DocalcError):
        found = read_assumptions("".join(pieces), graph := dc.Graph(IV))
        assert read_assumptions(stated(found), graph) == found


def test_refusals_under_monotonicity():
    for graph in IV, f"{IV}; Z <-> X":
        result = dc.identify("P(Y | do(X))", graph, assume=NO_DEFIERS)
        assert (result.status, NO_DEFIERS in result.reason) == ("not identifiable", True)
        for model in result.counterexample():
            assert np.allclose(*(model.query(f"P(X | do(Z={z}))").values for z in (0, 1)))
    assert dc.identify("P(Y | do(X))", IV, assume=NO_HARM).status == "undecided"
    assert "declares the states" in dc.identify(LATE, "Z -> X -> Y; X <-> Y", assume=NO_DEFIERS).reason
    assert "spell it one way" in dc.identify(LATE, IV, assume="X_{Z=True} >= X_{Z=False}").reason
    with pytest.raises(dc.DocalcError, match="impossible under"):
        dc.identify(LATE, IV, assume="X_{Z=1} <= X_{Z=0}")


def test_an_instrument_that_is_idle_in_one_context():
    graph = f'{IV}; A -> X; Z -> X [absent="A=1"]'
    assert dc.identify(LATE, graph).status == "undecided"
    assert dc.identify(LATE, graph, assume=NO_DEFIERS).identified


def test_saved_evidence_states_what_it_used(tmp_path):
    result = dc.identify(LATE, IV, assume=[NO_DEFIERS, NO_HARM])
    result.write(path := tmp_path / "late.json")
    checked = CliRunner().invoke(main, ["check", str(path)])
    for text in checked.output, result.text(), result.proof.text():
        assert f"assumed that {NO_DEFIERS} for every unit, and that X has" in " ".join(text.split())
    path.write_text(path.read_text().replace("X_{Z=1} >= X_{Z=0}", "X_{Z=0} >= X_{Z=1}"))
    assert CliRunner().invoke(main, ["check", str(path)]).exit_code == 1


def test_the_command():
    typed = ["effect", "compliers", "-x", "X", "-y", "Y", "--graph", IV, "--assume", NO_DEFIERS]
    assert "E[Y | Z=1] - E[Y | Z=0]" in CliRunner().invoke(main, [*typed, "--instrument", "Z"]).output
    assert "needs an --instrument" in CliRunner().invoke(main, typed).output
    typed = ["effect", "necessity", "-x", "X", "-y", "Y=0", "--otherwise", "1", "--graph", BOW]
    assert "P(Y_{X=0}=1 | X=1, Y=0)" in CliRunner().invoke(main, typed).output


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ((200, 100, 250, 450, 500, 300, 80, 120), "contradict"),  # the instrument discourages
        ((500, 300, 0, 200, 200, 100, 650, 50), "at Y=1"),  # too few compliers have that outcome
        ((200, 100, 250, 450) * 2, "must move the treatment"),
    ],
)
def test_data_that_refute_the_assumption(numbers, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.estimate(LATE, IV, counts(*numbers), "n", assume=NO_DEFIERS)


def test_defiers_in_one_stratum():
    rising, falling = counts(400, 400, 100, 100, 100, 100, 400, 400), counts(50, 50, 80, 80, 80, 80, 50, 50)
    rows = {name: [*rising[name], *falling[name]] for name in rising} | {"C": [0] * 8 + [1] * 8}
    with pytest.raises(dc.DocalcError, match="at C=1"):
        dc.estimate(LATE, f"{IV}; C -> {{Z X Y}}", rows, "n", assume=NO_DEFIERS)


@pytest.mark.parametrize("bootstrap", [0, 200])
def test_a_weak_instrument_rules_out_nothing(bootstrap):
    rows = counts(200, 100, 250, 450, 190, 100, 252, 458)
    assert dc.estimate(LATE, IV, rows, "n", assume=NO_DEFIERS, bootstrap=bootstrap).interval == (-np.inf, np.inf)
    assert dc.estimate(f"P(Y_{{X=1}}=1 | {COMPLIERS})", IV, rows, "n", assume=NO_DEFIERS).interval == (0, 1)


def test_the_strength_of_the_instrument():
    found = dc.estimate(LATE, IV, counts(500, 300, 80, 120, 200, 100, 250, 450), "n", assume=NO_DEFIERS)
    checks = pickle.loads(pickle.dumps(found)).diagnostics()
    assert checks.first_stage[0].f == pytest.approx(0.5**2 / ((0.2 * 0.8 + 0.7 * 0.3) / 1000), rel=0.01)
    assert [each.arm for each in checks.arms] == ["Z=0", "Z=1"]


def test_a_probability_stays_in_its_range():
    rows = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [50, 50, 52, 48]}
    found = dc.estimate(CAUSATION[2]("X", "Y"), 'X -> Y; Y [states="0,1"]', rows, "n", assume=NO_HARM)
    assert found.value == found.interval.low == 0 < found.interval.high
    found.proof.check()


def test_continuous_covariates_and_one_sided_noncompliance():
    rng = np.random.default_rng(0)
    c, u, noise = rng.normal(size=(3, 3000))
    z, complies = rng.random(3000) < 1 / (1 + np.exp(-c / 2)), u + c > 0
    untreated, treated = c + u + noise, 2 * c + u + noise + 1
    rows = {"C": c, "Z": z * 1, "X": (x := z & complies) * 1, "Y": np.where(x, treated, untreated)}
    truths = {LATE: treated - untreated, f"E[Y_{{X=1}} | {COMPLIERS}]": treated, f"E[C | {COMPLIERS}]": c}
    truths[f"E[Y_{{X=1}} - Y_{{X=0}} | {COMPLIERS}, C>0]"] = np.where(c > 0, treated - untreated, np.nan)
    for query, values in truths.items():
        found = dc.estimate(query, f"{IV}; C -> {{Z X Y}}", rows, assume=NO_DEFIERS, folds=3, repeats=1)
        assert abs(found.value - np.nanmean(values[complies])) < 3 * found.standard_error < 0.5
    models = {"outcome_model": ["Y ~ Z * C", "X ~ Z * C"], "treatment_model": "Z ~ C"}
    found = dc.estimate(LATE, f"{IV}; C -> {{Z X Y}}", rows, assume=NO_DEFIERS, folds=3, repeats=1, **models)
    assert abs(found.value - truths[LATE][complies].mean()) < 3 * found.standard_error


def test_the_prover_of_equalities_takes_monotonicity():
    problem = read_problem("P(X_{Z=1}=1, X_{Z=0}=1) + P(X_{Z=1}=0, X_{Z=0}=1)", IV, assume=NO_DEFIERS)
    sides = problem.graph, problem.query, dc.parse("P(X_{Z=0}=1)").expr
    assert "monotonicity" in [step.rule for step in prove_equal_by_states(*sides, problem.assumptions.monotone)]
