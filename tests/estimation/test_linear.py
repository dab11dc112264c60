"""Estimates in linear models, against textbook algebra and the numbers of random models."""

import json
import math
import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from linear_rows import RandomModel, random_graph

import docalc as dc
from docalc.cli import main

EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
ONE = "W -> {Z X Y}; Z -> X -> Y; X <-> Y"
TWO = "W -> {Z V X Y}; {Z V} -> X -> Y; X <-> Y"


def linear(graph, data, query=EFFECT, **options):
    return dc.estimate(query, graph, data, assume="linear", **options)


def two_stage(rows, instruments, covariates="W", weights=None, clusters=None):
    """The slope, and its robust and classical errors, by the usual matrices."""
    count = len(rows["X"])
    weights = np.ones(count) if weights is None else weights
    x, z = (
        np.c_[np.array([rows[name] for name in (*own, *covariates)]).T, np.ones(count)] for own in ("X", instruments)
    )
    fitted = z @ np.linalg.solve(z.T * weights @ z, z.T * weights @ x)
    bread = np.linalg.inv(fitted.T * weights @ x)
    slopes = bread @ (fitted.T * weights @ rows["Y"])
    residuals, left = rows["Y"] - x @ slopes, count - x.shape[1]
    scores = np.bincount(np.arange(count) if clusters is None else clusters, fitted @ bread[0] * weights * residuals)
    robust = scores @ scores * len(scores) / (len(scores) - 1) * (count - 1) / left
    return slopes[0], robust**0.5, (residuals @ residuals / left * bread[0, 0]) ** 0.5


@pytest.mark.parametrize(("graph", "instruments"), [("W -> {X Y}; X -> Y", "X"), (ONE, "Z"), (TWO, "ZV")])
def test_textbook_errors(graph, instruments):
    rows = RandomModel(graph).rows(400)
    found, (slope, robust, classical) = linear(graph, rows), two_stage(rows, instruments)
    assert (found.value, found.standard_error) == pytest.approx((slope, robust))
    assert np.sqrt(np.square(found.influence).sum() / 400 / 397) == pytest.approx(robust)
    assert linear(graph, rows, str(found.formula)).value == pytest.approx(slope)
    assert found.proof.formula == found.formula
    found.proof.check()
    weights, clusters = np.random.default_rng(0).uniform(1, 5, 400), np.arange(400) % 40
    found = linear(graph, rows | {"w": weights, "c": clusters}, weights="w", weight_type="sampling", cluster="c")
    assert (found.value, found.standard_error) == pytest.approx(
        two_stage(rows, instruments, "W", weights, clusters)[:2]
    )
    found = linear(graph, dc.CovarianceMatrix(pd.DataFrame(rows).cov(), 400))
    assert (found.value, found.standard_error) == pytest.approx((slope, classical))


def test_counts_are_repeated_rows():
    frame = pd.DataFrame(RandomModel(TWO).rows(100)).assign(n=np.arange(100) % 3)
    short, long = (
        linear(TWO, frame, weights="n", weight_type="counts"),
        linear(TWO, frame.loc[frame.index.repeat(frame.n)]),
    )
    assert (short.value, *short.interval, short.rows) == pytest.approx((long.value, *long.interval, long.rows))


@pytest.mark.parametrize("seed", range(12))
def test_exact_covariances_give_exact_effects(seed):
    model = RandomModel(graph := random_graph(seed, 6), seed)
    rows = model.rows(200, exact=True)
    for x, y in permutations(graph.observed, 2):
        query = f"E[{y} | do({x}=3)] - E[{y} | do({x}=1)]"
        if y in graph.descendants(x) and dc.identify(query, graph, assume="linear").identified:
            found = linear(graph, rows, query)
            assert found.value == pytest.approx(2 * model.effect(x, y), abs=1e-7)
            assert found.interval.low <= found.value <= found.interval.high
            assert not any("not used" in note for note in found.notes)


@pytest.mark.parametrize(
    "graph",
    [
        "U -> {A B X Y}; X -> Y; U [latent]",
        "X -> M -> Y; X <-> Y",
        "A -> {X T}; B -> {T S}; C -> {S X}; {X T S} -> Y; Y <-> {X T S}",
    ],
)
def test_influence_is_the_derivative(graph):
    rows = RandomModel(graph).rows(500)
    found = linear(graph, rows)
    moved = linear(graph, rows | {"w": np.r_[1.0001, np.ones(499)]}, weights="w", weight_type="sampling")
    assert (moved.value - found.value) * 500 / 0.0001 == pytest.approx(found.influence[0], rel=1e-2)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("{Z V} -> X -> Y; X <-> Y; V <- W -> Y", "instruments V and Z, adjusted for W"),
        ("V -> Z -> X -> Y; X <-> Y", "instrument Z"),
        ("{Z V} -> X -> Y; X <-> Y; V -> Y", "instrument Z"),
        ("{Z V} -> X -> Y -> X; I -> Y; X <-> Y", "instruments V and Z, adjusted for I;"),
        ("{X W} -> Y; V -> {X W}; A -> Y", "least squares, adjusted for A"),
        ("X -> Y; X <-> W <-> Y; W -> Y; A -> X", "instrument A"),
    ],
)
def test_which_instruments_are_used(graph, words):
    model = RandomModel(graph)
    found = linear(graph, model.rows(300, exact=True))
    assert words in found.method
    assert found.value == pytest.approx(model.effect("X", "Y"))


def test_a_spare_instrument_never_stops_an_estimate():
    rows = RandomModel(TWO).rows(200)
    (spare,) = {"Z", "V"} - dc.identify(EFFECT, TWO, assume="linear").formula.variables()
    alone = linear(TWO, {name: column for name, column in rows.items() if name != spare})
    assert linear(TWO, rows | {spare: np.r_[np.nan, rows[spare][1:]]}).value == alone.value
    few = linear(TWO, rows | {"c": np.arange(200) % 5}, cluster="c")
    assert few.value == pytest.approx(alone.value)
    assert "are not used" in few.notes[-1]


def test_instruments_that_disagree():
    assert linear(TWO, RandomModel(TWO).rows(2000, exact=True)).overidentification.p == pytest.approx(1, abs=1e-3)
    found = linear(TWO, RandomModel(TWO + "; V -> Y").rows(2000, exact=True))
    assert found.overidentification.p < 1e-6
    assert "disagree" in str(found)


@pytest.mark.parametrize(("graph", "strength"), [(ONE, 0.03), (TWO, 0.06)])
def test_weak_instruments_keep_the_level(graph, strength):
    random, covered, naive = np.random.default_rng(1), [], []
    for _ in range(60):
        z, v, w, u, e = random.normal(size=(5, 200))
        x = strength * (z + v) + w + u
        found = linear(graph, {"Z": z, "V": v, "W": w, "X": x, "Y": x + w + u + 0.1 * e})
        covered.append(any(low <= 1 <= high for low, high in found.confidence_set))
        naive.append(abs(found.value - 1) < 1.96 * found.standard_error)
    assert np.mean(naive) < 0.8 < 0.9 <= np.mean(covered)


def test_a_set_in_two_pieces():
    matrix = dc.CovarianceMatrix({"Z": [2, 0.05, 0.6], "X": [0.05, 2, 0], "Y": [0.6, 0, 2]}, 200)
    found = linear("Z -> X -> Y; X <-> Y", matrix)
    (_, left), (right, _) = found.confidence_set
    assert found.interval == (-math.inf, math.inf)
    for end in left, right:  # there, the instrument's covariance with the residual is just significant
        moment = 0.6 - end * 0.05
        assert moment**2 * 198 / (2 * (2 + 2 * end**2) + moment**2) == pytest.approx(1.972**2, rel=1e-3)
    assert "weak" in found.diagnostics().text()
    assert json.loads(found.to_json())["confidence_set"][1] == {"low": right, "high": None}
    assert pickle.loads(pickle.dumps(found)) == found


def test_text_as_covariate_and_as_instrument():
    rows = RandomModel(ONE).rows(300)
    labels, dummies = {}, {}
    for name in "WZ":
        codes = np.digitize(rows[name], [-0.5, 0.5])
        labels[name] = np.array(["low", "middle", "high"])[codes]
        dummies |= {f"{name}{state}": 1.0 * (codes == state) for state in (1, 2)}
    expected = two_stage(rows | dummies, ["Z1", "Z2"], ["W1", "W2"])
    found = linear(ONE, rows | labels)
    assert (found.value, found.standard_error) == pytest.approx(expected[:2])
    with pytest.raises(dc.DocalcError, match="must hold numbers"):
        linear(ONE, rows | {"X": labels["Z"]})


def test_few_numbers_are_what_they_are_declared_to_be():
    rows = RandomModel(ONE).rows(300)
    rows["W"] = np.digitize(rows["W"], [-0.5, 0.5])
    assert linear(ONE, rows, continuous="W").value == pytest.approx(two_stage(rows, "Z")[0])
    dummies = {"a": rows["W"] == 1, "b": rows["W"] == 2}
    assert linear(ONE, rows, discrete="W").value == pytest.approx(two_stage(rows | dummies, "Z", "ab")[0])


def test_means():
    rows = RandomModel(graph := "W -> Y; Z -> X -> Y; X <-> Y").rows(300)
    rows |= {"W": rows["W"] > 0, "X": np.round(rows["X"]).clip(-1, 1)}
    slope, own = linear(graph, rows).value, rows["W"]
    curve = linear(graph, rows, "E[Y | do(X)]")
    assert curve.value.values == pytest.approx(rows["Y"].mean() + slope * (np.arange(-1, 2) - rows["X"].mean()))
    assert curve.influence.shape == (300, 3)
    within = linear(graph, rows, "E[Y | do(X=0), W=1]")
    assert within.value == pytest.approx(np.mean(rows["Y"][own] - slope * rows["X"][own]))


def test_blanks_units_and_bootstrap():
    rows = RandomModel(ONE).rows(300)
    found, gappy = linear(ONE, rows), rows | {"W": np.r_[np.nan, rows["W"][1:]]}
    with pytest.raises(dc.DocalcError, match="missing"):
        linear(ONE, gappy)
    assert linear(ONE, gappy, drop_missing=True).dropped == 1
    scaled = linear(ONE, rows | {"X": rows["X"] * 1e-9, "W": rows["W"] + 1e7, "Z": rows["Z"] * 1e12})
    assert np.array(scaled.interval) * 1e-9 == pytest.approx(found.interval, rel=1e-5)
    assert linear(ONE, rows, bootstrap=200).standard_error == pytest.approx(found.standard_error, rel=0.2)
    plain = linear("W -> {X Y}; X -> Y", rows)
    assert linear("W -> {X Y}; X -> Y", rows, bootstrap=200).interval == pytest.approx(plain.interval, abs=0.05)


def test_degenerate_data():
    rows = RandomModel(ONE).rows(50)
    with pytest.raises(dc.DocalcError, match="Z does not vary"):
        linear(ONE, rows | {"Z": 2 * rows["W"] + 1})
    with pytest.raises(dc.DocalcError, match="floating point"):
        linear(ONE, rows | {"Y": rows["Y"] * 1e-100, "X": rows["X"] * 1e100})
    assert linear(ONE, rows | {"Y": 2 * rows["X"]}).interval == pytest.approx((2, 2))
    assert linear("X -> Y", {"X": [0, 1], "Y": [1, 4]}).interval == (-math.inf, math.inf)
    assert linear("X -> A -> X; Y", {"X": [0, 1, 2], "Y": [1, 4, 2]}).interval == (0, 0)


def test_one_treated_unit_gives_no_interval():
    rows = {"X": np.arange(200) < 1, "Y": np.random.default_rng(0).normal(size=200), "c": np.arange(200) // 10}
    assert linear("X -> Y", rows).interval == (-math.inf, math.inf)
    assert linear("X -> Y", rows | {"X": rows["c"] < 1}, cluster="c").interval == (-math.inf, math.inf)
    assert linear("X -> Y", rows | {"X": rows["c"] < 10}, cluster="c").interval.high < 1


def test_correlations_are_not_covariances():
    frame = pd.DataFrame(RandomModel("X -> Y").rows(400))
    with pytest.raises(dc.DocalcError, match="standard_deviations"):
        dc.CovarianceMatrix(frame.corr(), 400)
    found = linear("X -> Y", dc.CovarianceMatrix(frame.corr(), 400, standard_deviations=frame.std()))
    assert found.value == pytest.approx(linear("X -> Y", frame).value)
    found, r = linear("X -> Y", dc.CovarianceMatrix(frame.corr(), 400, standardised=True)), frame.X.corr(frame.Y)
    assert (found.value, found.standard_error) == pytest.approx((r, (1 - r * r) / 398**0.5))
    with pytest.raises(dc.DocalcError, match="look like a covariance matrix"):
        linear("X -> Y", frame.cov())


def test_a_matrix_as_an_array():
    matrix = dc.CovarianceMatrix([[4, None], [2, 9]], 100, names=["X", "Y"])
    assert linear("X -> Y", matrix).value == 0.5
    with pytest.raises(dc.DocalcError, match="square array"):
        dc.CovarianceMatrix(np.eye(3), 100, names=["X", "Y"])


def test_a_matrix_in_a_file(tmp_path):
    (path := tmp_path / "paper.csv").write_text(",X,Y\nX,1,\nY,0.5,1\nSD,2,8\nmean,1,10\n")
    arguments = ["estimate", "E[Y | do(X=2)]", "-g", "X -> Y", "-d", str(path), "--assume", "linear", "-f", "json"]
    assert json.loads(CliRunner().invoke(main, [*arguments, "--sample-size", "90"]).output)["value"] == 12
    assert "--sample-size" in CliRunner().invoke(main, arguments).output


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"X": [2, 1], "Y": [0, 2]}, "two different numbers"),
        ({"X": [2, 3], "Y": [3, 2]}, "positive semi-definite"),
        ({"X": [2, 1, 1], "Y": [1, 2, 1]}, "one row for each"),
        ({"X": [2, None], "Y": [None, 2]}, "no number for X and Y"),
        ({"X": [0, 0], "Y": [0, 2]}, "variance of X"),
        ({}, "one row for each"),
    ],
)
def test_bad_matrices(columns, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.CovarianceMatrix(columns, 100)


@pytest.mark.parametrize("options", [{"cluster": "X"}, {"bootstrap": 100}, {"query": "E[Y | do(X=1)]"}])
def test_what_a_matrix_lacks(options):
    with pytest.raises(dc.DocalcError, match="matrix"):
        linear("X -> Y", dc.CovarianceMatrix({"X": [2, 1], "Y": [1, 2]}, 100), **options)


def test_every_coefficient(tmp_path):
    model = RandomModel(graph := "Cost -> X -> Y -> X; Income -> Y; X <-> Y; Y -> T; Y <-> T; A -> B; A <-> B")
    frame = pd.DataFrame(model.rows(300, exact=True))
    found = dc.coefficients(graph, frame)
    assert set(found.estimates) == set(found) - {("A", "B")}
    for (tail, head), each in found.estimates.items():
        assert each.value == pytest.approx(model.slopes[model.at[tail], model.at[head]])
    assert found.estimates["Y", "T"].overidentification.df == 1
    assert pickle.loads(pickle.dumps(found)).text() == found.text()
    frame.cov().to_csv(path := tmp_path / "matrix.csv")
    arguments = ["coefficients", "-g", graph, "-d", str(path), "--sample-size", "300", "-f", "json"]
    edges = {
        (each["from"], each["to"]): each for each in json.loads(CliRunner().invoke(main, arguments).output)["edges"]
    }
    assert edges["X", "Y"]["estimate"]["value"] == pytest.approx(found.estimates["X", "Y"].value)


def test_an_edge_from_a_category_has_no_one_coefficient():
    rows = RandomModel(ONE).rows(300) | {"W": np.resize(["a", "b", "c"], 300)}
    found = dc.coefficients(ONE, rows)
    assert set(found.estimates) == {("Z", "X"), ("X", "Y")}
    assert "must hold numbers" in found.text()
    with pytest.raises(dc.DocalcError, match="no column"):
        dc.coefficients(ONE, {"A": [1, 2]})


def test_a_repeated_divisor_counts_once():
    rows = RandomModel(ONE).rows(400, exact=True)
    found = linear(ONE, rows, " ".join(["[Cov(Z, Y | W) / Cov(Z, X | W)]"] * 6))
    assert len(found.first_stage) == 1
    assert np.isfinite(found.interval).all()


def test_a_condition_that_the_answer_lacks_needs_no_value():
    rows, query = RandomModel(ONE).rows(300), "E[Y | do(X=1), W] - E[Y | do(X=0), W]"
    for data in rows, dc.CovarianceMatrix(pd.DataFrame(rows).cov(), 300):
        assert linear(ONE, data, query).value == pytest.approx(two_stage(rows, "Z")[0])


@pytest.mark.parametrize("form", ["text", "category", "stata"])
def test_a_treatment_in_two_words(form, tmp_path):
    numbers = pd.DataFrame(RandomModel(ONE).rows(300)).assign(X=lambda rows: 1 * (rows.X.median() < rows.X))
    data = numbers.assign(X=np.where(numbers.X, "drug", "placebo"))
    if form == "category":
        data = data.astype({"X": "category"})
    elif form == "stata":
        coded, data = numbers.assign(X=numbers.X * 3 + 2), tmp_path / "trial.dta"
        coded.to_stata(data, write_index=False, value_labels={"X": {2: "placebo", 5: "drug"}})
    effect, mean = linear(ONE, numbers), linear(ONE, numbers, "E[Y | do(X=1)]").value
    found = linear(ONE, data, "E[Y | do(X=drug)] - E[Y | do(X=placebo)]")
    assert (found.value, *found.interval) == pytest.approx((effect.value, *effect.interval))
    assert linear(ONE, data, "E[Y | do(X=drug)]").value == pytest.approx(mean)
    assert linear(ONE, data, "E[Y | do(X)]").value["drug"] == pytest.approx(mean)
    assert linear(ONE + '; X [states="placebo,drug"]', data, "Coef(X, Y)").value == pytest.approx(effect.value)


def test_an_indirect_effect_has_the_skewed_interval_of_a_product():
    x, m, y = np.random.default_rng(4).normal(size=(3, 2_000))
    rows, graph = {"X": x, "M": 0.05 * x + m, "Y": x + 0.05 * m + y}, "X -> M -> Y; X -> Y"
    paths = [linear(graph, rows, query) for query in ("Coef(X, M)", "Coef(M, Y)")]
    draws = [np.random.default_rng(n).normal(each.value, each.standard_error, 10**6) for n, each in enumerate(paths)]
    found = linear(graph, rows, dc.natural_indirect_effect("X", "Y", "M"))
    assert found.interval == pytest.approx(np.quantile(np.prod(draws, 0), [0.025, 0.975]), abs=found.standard_error / 8)
    assert found.interval.high - found.value > 1.2 * (found.value - found.interval.low)


@pytest.mark.parametrize("states", [3, 60])
@pytest.mark.parametrize("graph", ["C -> {X Y}; X -> Y", "C -> {Z X Y}; Z -> X -> Y; X <-> Y"])
def test_a_covariate_of_whole_numbers_is_right_as_categories_and_as_amounts(states, graph):
    random, effect = np.random.default_rng(states), "E[Y | do(X=1)] - E[Y | do(X=0)]"
    c, (z, u, v) = random.integers(states, size=4000), random.normal(size=(3, 4000))

    def rows(shift):
        x = shift + z + u
        return {"C": c, "Z": shift + z, "X": x, "Y": x + 3 * shift + v}

    found = dc.estimate(effect, graph, rows(c % 2), assume="linear")
    assert found.value == pytest.approx(1, abs=3 * found.standard_error)
    assert "taken as categories" in found.notes[-1]
    assert dc.estimate(effect, graph, rows(c % 2), assume="linear", continuous="C").value > 1.2
    amounts = [dc.estimate(effect, graph, rows(c / states), assume="linear", continuous=own) for own in ((), "C")]
    assert amounts[0].value == amounts[1].value
