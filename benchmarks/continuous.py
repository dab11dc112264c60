"""How often the intervals on continuous data cover the truth.

python benchmarks/continuous.py [DATA_SETS [CASE]]
python benchmarks/continuous.py learners [DATA_SETS [ROWS]]

CASE is a part of a case's name. Each truth is the mean of two million draws under the intervention itself. The
built-in models were developed on the cases in SEEN, so the fair test is HELD_OUT, which no change should be tuned on.
The second form puts scikit-learn's usual learners in the place of the built-in one.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from time import process_time
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from timing import duration

import docalc as dc

ROWS = 1000


def coin(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(log_odds)) * 1


def nonlinear(rng, n, x=None):
    a, b, c = rng.normal(size=n), rng.uniform(-2, 2, n), rng.integers(2, size=n)
    drawn = coin(rng, np.sin(2 * a) + 0.5 * b**2 + 0.5 * a * c - 0.8)
    x = drawn if x is None else x
    y = x * (1 + 0.5 * a) + 1.5 * np.sin(2 * a) + b**2 + a * b + c * abs(a) + rng.normal(size=n)
    return {"A": a, "B": b, "C": c, "X": x, "Y": y}


def thresholds(rng, n, x=None):
    a, b, c = rng.lognormal(size=n), rng.normal(size=n), rng.normal(size=n)
    drawn = coin(rng, 1.2 * (b > 0.5) + 0.6 * np.log(a) + 0.4 * np.tanh(b * c) - 0.5)
    x = drawn if x is None else x
    y = 2 * x + 2 * (b > 0.5) + np.log(a) + np.tanh(b * c) + (1 + 0.5 * x) * rng.standard_t(5, n)
    return {"A": a, "B": b, "C": c, "X": x, "Y": y}


def distorted(rng, n, x=None):
    """After Kang and Schafer (2007): the confounders are seen only through functions that mix them."""
    u, v, w = rng.normal(size=(3, n))
    drawn = coin(rng, -0.8 * u + 0.5 * v - 0.25 * w)
    x = drawn if x is None else x
    seen = {"A": np.exp(u / 2), "B": v / (1 + np.exp(u)) + 10, "C": (u * w / 25 + 0.6) ** 3}
    return seen | {"X": x, "Y": x + 2 * u + v + w + rng.normal(size=n)}


def binary(rng, n, x=None):
    rows = nonlinear(rng, n, x)
    return rows | {"Y": coin(rng, 0.6 * rows["Y"] - 2)}


def dose(rng, n, x=None):
    a, b, c = rng.normal(size=(3, n))
    drawn = 0.5 * a + 0.5 * np.cos(b) + rng.normal(size=n)
    x = drawn if x is None else x
    return {"A": a, "B": b, "C": c, "X": x, "Y": np.sin(x) + 0.3 * x * a + a + b**2 + c + rng.normal(size=n)}


def front_door(rng, n, x=None, continuous=False):
    hidden = rng.normal(size=n)
    drawn = hidden + rng.normal(size=n) if continuous else coin(rng, 1.5 * hidden)
    x = drawn if x is None else x
    m = x + rng.normal(size=n)
    return {"X": x, "M": m, "Y": m + np.sin(m) + hidden * (2 + 0.3 * m) + rng.normal(size=n)}


def front_door_dose(rng, n, x=None):
    return front_door(rng, n, x, continuous=True)


def sequential(rng, n, x=None):
    hidden, drawn = rng.normal(size=n), rng.integers(2, size=n)
    first = drawn if x is None else x
    between = first + hidden + rng.normal(size=n)
    drawn = coin(rng, 1.5 * np.tanh(between) - 0.5)
    second = drawn if x is None else x
    y = first + second * (1 + 0.3 * between) + np.sin(between) + hidden + rng.normal(size=n)
    return {"X": first, "L": between, "Z": second, "Y": y}


def clinic(rng, n, x=None):
    age, load, sex = rng.uniform(20, 80, n), rng.gamma(3, size=n), rng.integers(2, size=n)
    drawn = coin(rng, (age - 50) / 30 + 0.5 * np.sqrt(load) - 0.5 * sex - 0.8)
    x = drawn if x is None else x
    y = x * (1 + age / 50) + ((age - 45) / 20) ** 2 + np.log1p(load) * (1 + sex) + rng.normal(size=n)
    return {"A": age, "B": load, "C": sex, "X": x, "Y": y, "drawn": drawn}


def relapse(rng, n, x=None):
    rows = clinic(rng, n, x)
    return rows | {"Y": coin(rng, 0.5 * rows["Y"] - 2.5)}


def gateway(rng, n, x=None):
    a, hidden = rng.normal(size=(2, n))
    drawn = coin(rng, hidden + 0.5 * a)
    x = drawn if x is None else x
    m = 0.8 * x + 0.4 * np.abs(a) + rng.normal(size=n)
    return {"A": a, "X": x, "M": m, "Y": 2 * np.tanh(m) + 0.5 * a + hidden + rng.normal(size=n)}


def napkin(rng, n, x=None, between=False):
    one, other, third = rng.normal(size=(3, n))
    w = 0.7 * one - 0.7 * other + rng.normal(size=n)
    z = 0.4 * w + rng.normal(size=n)
    a = 0.5 * third + 0.6 * one * between + rng.normal(size=n)
    drawn = coin(rng, 0.5 * z + 0.8 * one + 0.3 * a * between)
    x = drawn if x is None else x
    y = 1.5 * x + other + 0.2 * other**2 + np.cos(a) * between + rng.normal(size=n)
    return {"W": w, "Z": z, "A": a, "X": x, "Y": y}


def courses(rng, n, x=None):
    frailty, level, given, y, rows = rng.normal(size=n), 0, 0, 0, {}
    for time in range(3):
        level = 0.4 * level - 0.5 * given + 0.5 * frailty + rng.normal(size=n)
        drawn = coin(rng, 0.5 * level + given - 0.5)
        given = drawn if x is None else x
        rows, y = rows | {f"L{time}": level, f"X{time}": given}, y + 0.5 * given + np.tanh(level)
    return rows | {"Y": y + frailty + rng.normal(size=n)}


def mediation(rng, n, x=None, mediated=None):
    a = rng.uniform(-2, 2, n)
    drawn = coin(rng, 0.5 * a)
    x = drawn if x is None else x
    m = 0.7 * (x if mediated is None else mediated) + 0.3 * a**2 + rng.normal(size=n)
    return {"A": a, "X": x, "M": m, "Y": x + m * (1 + 0.4 * x) + np.exp(a / 2) + rng.normal(size=n)}


def trial(rng, n, x=None, shift=0.0):
    a = rng.normal(shift, 1, n)
    drawn = rng.integers(2, size=n)
    x = drawn if x is None else x
    return {"A": a, "X": x, "Y": x * (1 + np.logaddexp(0, a)) + 2 * a + rng.normal(size=n)}


def two_populations(rng, n):
    return [trial(rng, n), {"A": rng.normal(0.5, 1, n)}]


def volunteers(rng, n):
    rows = trial(rng, 2 * n)
    chosen = coin(rng, 0.8 * rows["A"]) == 1
    return [{name: column[chosen] for name, column in rows.items()}, {"A": rng.normal(size=n)}]


def unanswered(rng, n):
    rows = clinic(rng, n)
    return rows | {"Y": np.where(coin(rng, 1.8 - 0.3 * rows["B"] + 0.5 * rows["X"]), rows["Y"], np.nan)}


def follow_up(rng, n, x=None):
    """C is censoring and Y is death. All that follows either is blank."""
    level = rng.normal(size=n)
    drawn = coin(rng, 0.6 * level)
    rows, present = {"X": drawn if x is None else x}, np.ones(n, bool)
    for time in range(2):
        lost = coin(rng, 0.6 * level - 2) * (x is None)
        died = coin(rng, 0.8 * level - 0.7 * rows["X"] - 1.2)
        rows |= {f"L{time}": np.where(present, level, np.nan), f"C{time}": np.where(present, lost, np.nan)}
        rows[f"Y{time}"] = np.where(present & (lost == 0), died, np.nan)
        present, level = present & (lost == 0) & (died == 0), 0.7 * level - 0.3 * rows["X"] + rng.normal(0, 0.7, n)
    return rows | {"Y": present}


def fertiliser(rng, n, x=None):
    a, b = rng.normal(size=n), rng.uniform(size=n)
    drawn = 0.4 * a + b + rng.normal(size=n)
    x = drawn if x is None else x
    return {"A": a, "B": b, "X": x, "Y": x - 0.2 * x**2 + a * (1 + 0.2 * x) + np.sqrt(b) + rng.normal(size=n)}


def schools(rng, n):
    """A survey of pupils, in which the young are more likely to be asked."""
    rows, school = clinic(rng, 2 * n), rng.integers(100, size=2 * n)
    rows["Y"] += rng.normal(0, 0.5, 100)[school] * (1 + rows["X"])
    chance = 0.9 - rows["A"] / 125
    asked = rng.random(2 * n) < chance
    return {name: column[asked] for name, column in (rows | {"school": school, "weight": 1 / chance}).items()}


def world(draw, *values, **settings):
    return draw(np.random.default_rng(0), 2_000_000, *values, **settings)


def difference(draw, where=lambda rows: slice(None), **settings):
    one, zero = (world(draw, x, **settings) for x in (1, 0))
    return (one["Y"] * 1 - zero["Y"])[where(one)].mean()


def ratio(draw):
    return world(draw, 1)["Y"].mean() / world(draw, 0)["Y"].mean()


def indirect(draw):
    return world(draw, 1, 1)["Y"].mean() - world(draw, 1, 0)["Y"].mean()


def treating_the_old(draw):
    return np.where(world(draw)["A"] > 60, world(draw, 1)["Y"], world(draw, 0)["Y"]).mean()


DIFFERENCE, RATIO = "E[Y | do(X=1)] - E[Y | do(X=0)]", "P(Y=1 | do(X=1)) / P(Y=1 | do(X=0))"


class Case(NamedTuple):
    draw: Callable
    graph: str
    query: str = DIFFERENCE
    truth: Callable = difference  # of `draw`
    estimate: Callable = dc.estimate


def contrast(text):
    return f"{text.format(1)} - {text.format(0)}"


def using(**options):
    return partial(dc.estimate, **options)


ADJUST, FRONT = "{A B C} -> {X Y}; X -> Y", "X -> M -> Y; X <-> Y"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"
STEPS = "X -> L -> Z -> Y; X -> Y; L -> Y; L <-> Y"
COURSES = "L0 -> X0 -> L1 -> X1 -> L2 -> X2; L0 -> L1 -> L2; X0 -> X1 -> X2; {L0 L1 L2 X0 X1 X2} -> Y"
COURSES += "; U -> {L0 L1 L2 Y}; U [latent]"
FOLLOW_UP = "L0 -> {X C0 Y0 L1}; X -> {Y0 L1 Y1}; C0 -> Y0 -> L1 -> {C1 Y1}; C0 -> L1; C1 -> Y1"
SEEN = {
    "nonlinear confounding, doubly robust": Case(nonlinear, ADJUST),
    "nonlinear confounding, standardisation": Case(nonlinear, ADJUST, estimate=using(method="standardisation")),
    "nonlinear confounding, weighting": Case(nonlinear, ADJUST, estimate=using(method="weighting")),
    "thresholds and skew": Case(thresholds, ADJUST),
    "distorted confounders": Case(distorted, ADJUST),
    "nonlinear risk ratio": Case(binary, ADJUST, RATIO, ratio),
    "continuous treatment": Case(dose, ADJUST),
    "front door, discrete treatment": Case(front_door, FRONT),
    "front door, all continuous": Case(front_door_dose, FRONT),
    "two treatments in turn": Case(sequential, STEPS, contrast("E[Y | do(X={0}, Z={0})]")),
}
HELD_OUT = {
    "adjustment": Case(clinic, ADJUST),
    "ratio of risks": Case(relapse, ADJUST, RATIO, ratio),
    "effect on the treated": Case(
        clinic, ADJUST, contrast("E[Y_{{X={}}} | X=1]"), partial(difference, where=lambda rows: rows["drawn"] == 1)
    ),
    "front door with a covariate": Case(gateway, f"{FRONT}; A -> {{X M Y}}"),
    "napkin": Case(napkin, NAPKIN),
    "napkin with a density ratio": Case(partial(napkin, between=True), f"{NAPKIN}; A -> {{X Y}}; A <-> {{W X}}"),
    "three treatments in turn": Case(courses, COURSES, contrast("E[Y | do(X0={0}, X1={0}, X2={0})]")),
    "natural indirect effect": Case(
        mediation, "A -> {X M Y}; X -> {M Y}; M -> Y", contrast("E[Y_{{X=1, M_{{X={}}}}}]"), indirect
    ),
    "policy": Case(clinic, ADJUST, "E[Y]", treating_the_old, dc.Policy("X = 1 if A > 60 else 0").estimate),
    "range in a trial": Case(
        trial, "{A X} -> Y", contrast("E[Y | do(X={}), A>0.5]"), partial(difference, where=lambda rows: rows["A"] > 0.5)
    ),
    "transport": Case(
        two_populations,
        "S -> A -> Y; X -> Y",
        contrast("E[Y | do(X={}), S=0]"),
        lambda _: difference(trial, shift=0.5),
        using(sources=["P(Y, A | do(X), S=1)", "P(A | S=0)"]),
    ),
    "selection": Case(
        volunteers,
        "A -> {S Y}; X -> Y",
        truth=lambda _: difference(trial),
        estimate=using(sources=["P(A, X, Y | S=1)", "P(A)"]),
    ),
    "missing outcomes": Case(
        unanswered, f"{ADJUST}; {{B X}} -> R", truth=lambda _: difference(clinic), estimate=using(missing={"Y": "R"})
    ),
    "survival with censoring": Case(follow_up, FOLLOW_UP, contrast("P(Y0=0, Y1=0 | do(X={}, C0=0, C1=0))")),
    "dose": Case(fertiliser, "{A B} -> {X Y}; X -> Y"),
    "sampling weights and clusters": Case(
        schools,
        ADJUST,
        truth=lambda _: difference(clinic),
        estimate=using(weights="weight", weight_type="sampling", cluster="school"),
    ),
}
COMPARED = ["adjustment", "thresholds and skew", "distorted confounders", "front door with a covariate"]


def learners():
    """scikit-learn's usual pairs. The forest has larger leaves than by default, or its propensities reach 0 and 1."""
    from sklearn import ensemble, linear_model
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    linear = linear_model.RidgeCV(), linear_model.LogisticRegression()
    pairs = {
        "linear": [make_pipeline(StandardScaler(), each) for each in linear],
        "forest": [
            kind(min_samples_leaf=5) for kind in (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
        ],
        "boosting": [ensemble.HistGradientBoostingRegressor(), ensemble.HistGradientBoostingClassifier()],
    }
    return {name: {"outcome_model": pair[0], "treatment_model": pair[1]} for name, pair in pairs.items()}


def trials(case, data_sets, rows=ROWS, **options):
    """For each data set that is not refused: whether the interval covers, the error, and the standard error."""
    truth, graph, found = true_value(case), dc.Graph(case.graph), []
    for seed in range(data_sets):
        try:
            effect = case.estimate(case.query, graph, case.draw(np.random.default_rng([1, seed]), rows), **options)
        except dc.DocalcError:
            continue
        found.append((effect.interval[0] <= truth <= effect.interval[1], effect.value - truth, effect.standard_error))
    return np.reshape(found, (-1, 3)).T


@cache
def true_value(case):
    return case.truth(case.draw)


def compare_learners(data_sets="100", rows=ROWS):
    ways = {"built-in": {}} | {name: models | {"folds": 5} for name, models in learners().items()}
    print("Root mean square error, coverage and CPU time for one estimate\n")
    print(f"| Case | {' | '.join(ways)} |\n{'|---' * (len(ways) + 1)}|")
    for name in COMPARED:
        case, cells = (HELD_OUT | SEEN)[name], []
        true_value(case)
        for options in ways.values():
            start = process_time()
            covered, errors, _ = trials(case, int(data_sets), int(rows), **options)
            each = duration((process_time() - start) / int(data_sets))
            refused = f"; {count} refused" if (count := int(data_sets) - len(errors)) else ""
            cells.append(f"{np.sqrt(np.mean(errors**2)):.3f}; {covered.mean():.0%}; {each}{refused}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(data_sets="500", part=""):
    print("| Case | Data sets | Refused | Coverage | Bias | Spread | Mean standard error |\n" + "|---" * 7 + "|")
    for name, case in (HELD_OUT | SEEN).items():
        if part not in name:
            continue
        covered, values, errors = trials(case, int(data_sets))
        figures = f"{covered.mean():.1%} | {values.mean():+.3f} | {values.std():.3f} | {errors.mean():.3f}"
        print(f"| {name} | {data_sets} | {int(data_sets) - len(values)} | {figures} |", flush=True)


if __name__ == "__main__":
    compare_learners(*sys.argv[2:]) if sys.argv[1:2] == ["learners"] else main(*sys.argv[1:])
