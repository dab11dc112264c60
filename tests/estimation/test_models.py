"""The user's own models: scikit-learn's estimators, and statsmodels' formulas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.formula.api as smf
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import docalc as dc
from docalc.cli import main
from docalc.estimation.fitted import estimator, frames, scikit

GRAPH, EFFECT = "{age town C} -> {X Y}; X -> Y", "E[Y | do(X=yes)] - E[Y | do(X=no)]"


def study(n=400):
    """C numbers four stores, and its effect is no line in those numbers."""
    random = np.random.default_rng(0)
    age, town, store = random.normal(size=n), random.integers(3, size=n), random.integers(4, size=n)
    x = random.random(n) < expit(0.5 * age + (town == 1) + (store == 2) - 0.5)
    y = x * (2 + age) + age + 2 * (town == 1) + 3 * (store == 2) + random.normal(size=n)
    return pd.DataFrame(
        {"age": age, "town": np.array(["a", "b", "c"])[town], "C": store, "X": np.where(x, "yes", "no"), "Y": y}
    )


ROWS = study().assign(w=np.random.default_rng(1).uniform(0.2, 3, 400))
SURVEY = {"weights": "w", "weight_type": "sampling"}


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(estimator, "DRAWS", 3)


def standardised(model, rows=ROWS, **options):
    return dc.estimate(EFFECT, GRAPH, rows, method="standardisation", outcome_model=model, **options)


def by_statsmodels(formula, weights=1.0, rows=ROWS):
    fit = smf.wls(
        formula.replace("store", "C(store)"), rows := rows.rename(columns={"C": "store"}), weights=weights
    ).fit()
    gains = fit.predict(rows.assign(X="yes")) - fit.predict(rows.assign(X="no"))
    return pytest.approx(np.average(gains, weights=np.broadcast_to(weights, len(rows))), abs=1e-5)


def picking(*steps, last=None, remainder="passthrough"):
    return make_pipeline(make_column_transformer(*steps, remainder=remainder), last or LinearRegression())


def encoder():
    return OneHotEncoder(drop="first", sparse_output=False)


class ReadsAnArray(RegressorMixin, BaseEstimator):
    def fit(self, features, target, sample_weight=None):
        self.inner_ = LinearRegression().fit(features[:, :], target, sample_weight)
        return self

    def predict(self, features):
        return self.inner_.predict(features[:, :])


def by_hand(rows):
    return pd.get_dummies(rows[["age", "town", "C"]], columns=["town", "C"], drop_first=True).assign(X=rows.X == "yes")


LINEAR = {
    "plain": LinearRegression(),
    "scaled": make_pipeline(StandardScaler(), LinearRegression()),
    "by name": picking((encoder(), ["town", "C", "X"]), (StandardScaler(), ["age"]), remainder="drop"),
    "some by name": picking((StandardScaler(), ["age"])),
    "by type": picking((encoder(), make_column_selector(dtype_exclude="number"))),
    "by position": picking(("passthrough", [0, 1, 2, 3, 4, 5, 6]), remainder="drop"),
    "a function": make_pipeline(FunctionTransformer(by_hand), LinearRegression()),
    "an array": ReadsAnArray(),
    "a search": GridSearchCV(picking((encoder(), ["town"]), last=Ridge()), {"ridge__alpha": [1e-9]}, cv=2),
}


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.filterwarnings("ignore:The scoring")
def test_each_spelling_of_least_squares_gives_the_same_number(name):
    assert standardised(LINEAR[name]).value == by_statsmodels("Y ~ X + age + town + store")
    with sklearn.config_context(enable_metadata_routing=name == "scaled"):
        assert standardised(LINEAR[name], **SURVEY).value == by_statsmodels("Y ~ X + age + town + store", ROWS.w)


def test_a_stack_serves_though_it_cannot_predict_before_it_is_fitted():
    stack = StackingRegressor([("only", LINEAR["by name"])], cv=2)
    assert standardised(stack).value == pytest.approx(standardised(LINEAR["plain"]).value, abs=0.1)


def test_a_plain_model_needs_no_pandas(monkeypatch):
    monkeypatch.setattr(scikit, "find_spec", lambda _: None)
    monkeypatch.delattr(frames, "frame")
    assert standardised(LinearRegression()).value == by_statsmodels("Y ~ X + age + town + store")


def test_boosting_gets_categories_and_the_folds_that_are_asked_for():
    seen = []

    class Watched(HistGradientBoostingRegressor):
        def fit(self, features, target):
            super().fit(features, target)
            seen.append((len(target), set(features.columns[self.is_categorical_])))

    for listed, expected in [("from_dtype", {"X", "town"}), (["C", "town", "X"], {"C", "town", "X"})]:
        seen.clear()
        model = Watched(max_iter=3, categorical_features=listed)
        dc.estimate(EFFECT, GRAPH, ROWS, outcome_model=model, folds=4, repeats=2)
        assert seen == [(300, expected)] * 8
    for options in {"folds": 1}, {"folds": 51}, {"folds": 2.5}, {"repeats": 0}:
        with pytest.raises(dc.DocalcError, match="whole number from"):
            dc.estimate(EFFECT, GRAPH, ROWS, **options)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (picking((encoder(), ["town", "X"]), remainder="drop"), "leaves out .*age"),
        (picking((encoder(), ["twon"])), "fitted to X, C, age and town"),
        (KNeighborsRegressor(), "takes no sample_weight"),
        ("Y ~ X + agee", "Did you mean 'age'"),
        ("Y ~ age + town", r"suits no regression .* 'Y ~ X \+ C \+ age \+ town'"),
        ("np.log(Y) ~ X", "left side"),
        ("Y ~ X + np.log(age)", r"np.log\(age\) is not a finite"),
        ("Y ~ X + (", "cannot be used"),
        ("Y ~ X + I(town * 2)", "cannot be used"),
        ("Y ~ X + print(1)", "print is not allowed"),
        ("Y ~ X + np.load('a')", "np.load is not allowed"),
        ("Y ~ X + age.real", "age.real is not allowed"),
        ("Y ~ X + I([a for a in age])", "is not allowed"),
        ("Y ~ X + Q('a' + 'ge')", "is not allowed"),
    ],
)
def test_a_model_that_cannot_serve_says_why(model, words):
    with pytest.raises(dc.DocalcError, match=words):
        standardised(model, **SURVEY)


def test_a_formula_gives_what_statsmodels_gives():
    formula = "Y ~ X * age + I(age**2) + town + store"
    ours = formula.replace("store", "C(C)")
    assert standardised(ours).value == by_statsmodels(formula)
    assert standardised(ours, **SURVEY).value == by_statsmodels(formula, ROWS.w)
    bare = formula.replace("store", "C")
    assert standardised(bare, discrete="C").value == by_statsmodels(formula)
    assert standardised(bare, ROWS.astype({"C": "category"})).value == by_statsmodels(formula)
    short = pickle.loads(pickle.dumps(standardised("Y ~ X * bs(age, df=4)")))
    assert short.value == by_statsmodels("Y ~ X * bs(age, df=4)")
    assert "leaves out C and town" in short.text()
    subgroup = "E[Y | do(X=yes), town=b] - E[Y | do(X=no), town=b]"
    found = dc.estimate(subgroup, GRAPH, ROWS, method="standardisation", outcome_model=ours)
    assert found.value == by_statsmodels("Y ~ X * age + I(age**2) + store", rows=ROWS[ROWS.town == "b"])


def test_weighting_by_a_formula_uses_the_logistic_propensity():
    rows = ROWS.assign(treated=(ROWS.X == "yes") * 1)
    chance = smf.logit("treated ~ age + town", rows).fit(disp=False).predict()
    means = [np.average(rows.Y, weights=w) for w in (rows.treated / chance, (1 - rows.treated) / (1 - chance))]
    found = dc.estimate(EFFECT, GRAPH, rows, method="weighting", treatment_model="X ~ age + town")
    assert found.value == pytest.approx(means[0] - means[1])


def test_headings_and_labels_are_never_evaluated(tmp_path):
    rows = ROWS.rename(columns={"age": "print(1)"}).replace({"town": {"a": "print(2)"}})
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    options = ["--method", "standardisation", "--outcome-model", "Y ~ X + Q('print(1)') + town + C(C)", "-f", "json"]
    graph = GRAPH.replace("age", '"print(1)"')
    output = CliRunner().invoke(main, ["estimate", EFFECT, "-g", graph, "-d", str(path), *options]).stdout
    assert json.loads(output)["value"] == by_statsmodels("Y ~ X + age + town + store")


def test_one_model_meets_the_columns_of_several_regressions():
    random = np.random.default_rng(2)
    hidden, a, first = random.normal(size=2000), random.normal(size=2000), random.integers(2, size=2000)
    between = first + hidden + a + random.normal(size=2000)
    second = (random.random(2000) < expit(0.4 * between)) * 1
    y = first + 2 * second + between + hidden + random.normal(size=2000)
    rows = {"A": a, "X": first, "L": between, "W": second, "Y": y}
    job = "E[Y | do(X=1, W=1)] - E[Y | do(X=0, W=0)]", "A -> {X L}; X -> L -> W -> Y; {X L} -> Y; L <-> Y", rows
    outcome, treatment = (picking((StandardScaler(), ["A", "L"]), last=m) for m in (Ridge(), LogisticRegression()))
    for models in (outcome, treatment), ("Y ~ X + W + L + A", ["X ~ A", "W ~ L + A + X"]):
        found = dc.estimate(*job, outcome_model=models[0], treatment_model=models[1], folds=2)
        assert abs(found.value - 4) < 3 * found.standard_error < 0.6


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*"+*:/-(),[].'2", "age", "town", "C(", "I(", "Q(", "bs(", "np.log(", "**"]), max_size=6)
)
def test_any_text_gives_a_number_or_an_error(words):
    try:
        assert np.isfinite(standardised("Y ~ X + " + " ".join(words)).value)
    except dc.DocalcError as error:
        assert "formula" in str(error)


@pytest.mark.parametrize("first", [0, 1])
def test_a_model_is_fitted_to_the_second_state_whatever_the_first_row_has(first):
    """A model that must rise with Z would be flat if it were fitted to X=0 or Y=0."""
    random = np.random.default_rng(0)
    z = np.sort(random.normal(size=1500))
    x = np.r_[first, random.random(1499) < expit(z[1:])]
    y = np.r_[first, random.random(1499) < expit(x + 2 * z - 0.5)[1:]]
    model = HistGradientBoostingClassifier(monotonic_cst={"Z": 1, "X": 1}, max_iter=30, max_depth=2)
    query = f"P(Y={first} | do(X=1)) - P(Y={first} | do(X=0))"
    options = {"outcome_model": model, "treatment_model": model, "folds": 2}
    effect = dc.estimate(query, "Z -> X -> Y; Z -> Y", {"Z": z, "X": x, "Y": y}, **options)
    assert abs(effect.value) == pytest.approx(0.15, abs=0.05)


def test_a_model_that_overfits_does_not_refuse_rows_that_have_overlap():
    random = np.random.default_rng(0)
    z = random.normal(size=600)
    x = (random.random(600) < expit(z - 1)) * 1
    rows = {"Z": z, "X": x, "Y": x + z + random.normal(size=600)}

    class Sure(LogisticRegression):
        def predict_proba(self, features):
            return super().predict_proba(features) * np.where(features[["Z"]] < -1.3, 1e-3, 1)

    effect = dc.estimate("E[Y | do(X=1)]", "Z -> X -> Y; Z -> Y", rows, treatment_model=Sure(), folds=2)
    assert effect.interval[0] < 1 + z.mean() < effect.interval[1]
    assert "little chance" in effect.notes[0]


def test_a_survival_curve_takes_a_formula_for_each_period_and_a_range():
    random = np.random.default_rng(0)
    z = random.normal(size=3000)
    x, y1, c2, y2 = ((random.random(3000) < expit(z - shift)) * 1.0 for shift in (0, 1, 2, 1))
    rows = {"Z": z, "X": x, "Y1": y1, "C2": np.where(y1, np.nan, c2), "Y2": np.where(y1 + c2, np.nan, y2)}
    asked = "P(Y1=0, Y2=0 | do(X=1, C2=0), Z>0)", "Z -> {X Y1 C2 Y2}; X -> {Y1 Y2}; Y1 -> {C2 Y2}; C2 -> Y2", rows
    curve = dc.estimate(*asked, survival=True, outcome_model=["Y1 ~ X + Z", "Y2 ~ X + Z"])
    assert curve.value.values == pytest.approx([np.mean(expit(1 - z[z > 0]) ** k) for k in (1, 2)], abs=0.04)
    with pytest.raises(dc.DocalcError, match="no column 'Y3'"):
        dc.estimate(*asked, survival=True, outcome_model=["Y1 ~ X + Z", "Y3 ~ X + Z"])


def test_each_arm_gets_trees_of_its_own():
    """Stumps cannot hold an interaction, so one set of them for both arms misses an effect that grows with age."""
    random = np.random.default_rng(0)
    age = random.normal(size=800)
    x = random.random(800) < expit(age - 1)
    rows = {"age": age, "X": np.where(x, "yes", "no"), "Y": 10 * x * (age > 0)}
    stumps = HistGradientBoostingRegressor(max_depth=1, max_iter=15, learning_rate=0.7, min_samples_leaf=3)
    found = dc.estimate(EFFECT, "age -> {X Y}; X -> Y", rows, outcome_model=stumps, method="standardisation")
    assert found.value == pytest.approx(10 * (age > 0).mean(), abs=0.15)


@pytest.mark.parametrize(("origin", "size"), [(1.7e9, 1), (0, 1e-9)])
@pytest.mark.parametrize("name", ["age", "Y"])
def test_trees_see_numbers_that_single_precision_would_merge(name, origin, size):
    """With a time stamp or a molar concentration as the confounder, a forest had adjusted for nothing."""
    rows, tree = study(), DecisionTreeRegressor(max_depth=3, min_samples_leaf=10)
    plain, moved = (
        dc.estimate(EFFECT, GRAPH, each, outcome_model=tree, folds=2).value
        for each in (rows, rows.assign(**{name: origin + size * rows[name]}))
    )
    assert moved / (size if name == "Y" else 1) == pytest.approx(plain, abs=0.02)
