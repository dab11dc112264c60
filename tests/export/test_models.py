"""A formula worked out from the user's fitted models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import docalc as dc

ADJUST, EFFECT = "{age town} -> {X Y sick}; X -> {Y sick}", "E[Y | do(X=1)] - E[Y | do(X=0)]"


def study(n=300):
    random = np.random.default_rng(0)
    age, town, other = random.normal(size=n), random.choice(["b", "a", "c"], n), random.normal(size=n)
    x = (random.random(n) < expit(age)) * 1
    y = x * (1 + age) + (town == "b") + random.normal(size=n)
    columns = {
        "age": age,
        "town": pd.Categorical(town),
        "other": other,
        "X": x,
        "Y": y,
        "w": random.integers(3, size=n),
    }
    return pd.DataFrame(columns | {"sick": np.where(y > 1, "yes", "no")}, index=random.permutation(n))


ROWS = study()
FIT = smf.ols("Y ~ X * age + town", ROWS).fit()
GAINS = FIT.predict(ROWS.assign(X=1)) - FIT.predict(ROWS.assign(X=0))


def compiled(query, graph=ADJUST):
    return dc.identify(query, graph).formula.compile()


def encoded(last, outcome, rows=ROWS):
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["town"]), remainder="passthrough")
    return make_pipeline(columns, last).fit(rows[["town", "age", "X"]], rows[outcome])


def test_the_sum_over_covariates_is_a_mean_over_rows():
    function = compiled(EFFECT)
    assert {*map(str, function.needs(ROWS))} == {"E[Y | X=1, age, town]", "E[Y | X=0, age, town]"}
    for models in {"Y": FIT}, {"Y": FIT.predict}, dict.fromkeys(function.needs(ROWS), FIT):
        assert function(data=ROWS, models=models) == pytest.approx(GAINS.mean())
    weighted = function(data=dc.Data(ROWS, "w"), models={"Y": FIT})
    assert weighted == pytest.approx(np.average(GAINS, weights=ROWS.w))
    gappy = dc.Data(ROWS.assign(age=ROWS.age.where(ROWS.w > 0)), drop_missing=True)
    assert function(data=gappy, models={"Y": FIT}) == pytest.approx(GAINS[ROWS.w > 0].mean())
    treated = dc.parse("Σ_{age, town} (E[Y | X=1, age, town] - E[Y | X=0, age, town]) P(age, town | X=1)").compile()
    assert treated(data=ROWS, models={"Y": FIT}) == pytest.approx(GAINS[ROWS.X == 1].mean())
    older = compiled("E[Y | do(X=1), age>0] - E[Y | do(X=0), age>0]", f"{ADJUST}; age -> town")
    assert older(data=ROWS, models={"Y": FIT}) == pytest.approx(GAINS[ROWS.age > 0].mean())


def test_each_kind_of_model():
    slope = smf.ols("Y ~ X + age + town", ROWS).fit().params["X"]
    assert compiled(EFFECT)(data=ROWS, models={"Y": encoded(LinearRegression(), "Y")}) == pytest.approx(slope)
    polars = pl.from_pandas(ROWS)
    assert compiled(EFFECT)(data=polars, models={"Y": encoded(LinearRegression(), "Y", polars)}) == pytest.approx(slope)
    plain = sm.OLS(ROWS.Y, sm.add_constant(ROWS[["age", "X"]])).fit()
    assert compiled(EFFECT)(data=ROWS, models={"Y": plain}) == pytest.approx(plain.params["X"])
    dose = compiled("E[Y | do(age=0.5)]", "age -> Y; {X town} -> {age Y}")
    assert dose(data=ROWS, models={"Y": FIT}) == pytest.approx(FIT.predict(ROWS.assign(age=0.5)).mean())


def test_probabilities_go_to_the_right_states():
    rows = ROWS.assign(event=(ROWS.Y > 1) * 1)
    logit = smf.logit("event ~ X + age + town", rows).fit(disp=False)
    risk = pytest.approx(logit.predict(rows.assign(X=1)).mean(), abs=1e-3)
    binomial = smf.glm("sick ~ X + age + town", rows, family=sm.families.Binomial()).fit()
    for model in encoded(LogisticRegression(C=1e6), "sick"), binomial:
        assert compiled("P(sick | do(X))")(data=rows, models={"sick": model})[{"sick": "yes", "X": "1"}] == risk
    event = compiled("P(event=0 | do(X=1))", ADJUST.replace("sick", "event"))
    assert 1 - event(data=rows, models={"event": logit}) == risk
    (term,) = (above := compiled("P(Y>1 | do(X=1))")).needs(rows)
    assert above(data=rows, models={term: logit}) == risk


def test_the_front_door_and_the_napkin():
    rows = ROWS.rename(columns={"age": "M"})
    fit = smf.ols("Y ~ X * M", rows).fit()
    inner = sum(fit.predict(rows.assign(X=x)) * (x == rows.X).mean() for x in (0, 1))
    found = compiled("E[Y | do(X=1)]", "X -> M -> Y; X <-> Y")(data=rows, models={"Y": fit})
    assert found == pytest.approx(inner[rows.X == 1].mean())
    models = {"Y": lambda at: at.X + at.age * at.other, "X": lambda at: expit(at.age + at.other)}
    found = compiled("E[Y | do(X=1)]", "age -> other -> X -> Y; age <-> {X Y}")(data=ROWS, models=models)
    age, other = np.meshgrid(ROWS.age, ROWS.other)
    assert found == pytest.approx(np.average(1 + age * other, 1, expit(age + other)).mean())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from(["X -> A -> Y; X <-> Y", "A -> B -> X -> Y; A <-> {X Y}", "{A B} -> {X Y}; X -> Y"]),
)
def test_without_models_the_rows_are_counted(seed, graph):
    rows = pd.DataFrame(np.random.default_rng(seed).integers(2, size=(400, 4)), columns=[*"ABXY"])
    network = dc.Network.fit("A -> B -> X -> Y; A -> {X Y}; B -> Y", rows)
    formula = dc.identify("P(Y | do(X))", graph).formula
    function = formula.compile()
    expected = function(*map(network.query, function.terms))
    assert np.asarray(function(data=rows)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "models", "words"),
    [
        ("Σ_{age} E[Y | X=1, age] P(age)", {}, r"Pass a model for E\[Y \| X=1, age\]"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"y": FIT}, "Did you mean 'Y'"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": FIT}, "failed"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": encoded(LinearRegression(), "Y")}, "fitted to town"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": LinearRegression().fit([[0, 1], [1, 0]], [0, 1])}, "names"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": smf.ols("np.exp(Y) ~ X", ROWS).fit()}, "predicts np.exp"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": lambda at: [1, 2]}, "one finite number"),
        ("Σ_{age} E[Y | X=1, age] P(age)", {"Y": 3}, "neither"),
        ("P(sick=yes | X=1, age=0, town=a)", {"sick": encoded(LinearRegression(), "X")}, "Pass a classifier"),
        ("E[Y | X=1, age=0] - E[Y | X=1]", {"Y": FIT}, "One model cannot serve"),
        ("Σ_{age} P(age) Σ_{other} P(other | age, X=1) E[Y | other]", {"Y": FIT}, "no mean over rows"),
        ("E[Y | age]", {"Y": FIT}, "give it a value"),
        ("P(age=1)", {}, "density"),
        ("E[Y | do(X=1)]", {}, "Identify"),
    ],
)
def test_what_cannot_be_worked_out_says_why(formula, models, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.parse(formula).compile()(data=ROWS, models=models)
