"""Bounds under monotonicity, and from several data sets."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from monotone import Monotone
from random_bounds import assuming_trial, rows_of
from scipy.optimize import linprog
from structural import Structural

import docalc as dc
from docalc.cli import main

EFFECT, BOTH = "E[Y | do(X=1)] - E[Y | do(X=0)]", "P(Y_{X=1}=1, Y_{X=0}=0)"
BOW, INSTRUMENT = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y"
NO_DEFIERS, NO_HARM, TRIAL = "X_{Z=1} >= X_{Z=0}", "Y_{X=1} >= Y_{X=0}", ["P(X, Y)", "P(Y | do(X))"]
CELLS = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}
seeds = pytest.mark.parametrize("seed", range(2))


def sharp(query, graph, model, sources, assume=None):
    found = dc.bounds(query, graph, [rows_of(model, each) for each in sources], "n", sources=sources, assume=assume)
    assert found.sharp
    return pytest.approx((found.lower, found.upper), abs=1e-6)


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_the_truth_lies_inside(seed):
    assert not (outcome := assuming_trial(seed)) or outcome.contains


@seeds
def test_tian_and_pearl(seed):
    model = Structural(dc.Graph(BOW), seed, wide=0)
    p, (off, on) = model.joint(), (float(model.value(f"P(Y=1 | do(X={x}))")[1]) for x in (0, 1))
    y = p[:, 1].sum()
    low = max(0, on - off, y - off, on - y)
    high = min(on, 1 - off, p[1, 1] + p[0, 0], on - off + p[1, 0] + p[0, 1])
    assert sharp(BOTH, BOW, model, TRIAL) == (low, high)
    necessity = max(0, (y - off) / p[1, 1]), min(1, (1 - off - p[0, 0]) / p[1, 1])
    assert sharp(dc.probability_of_necessity("X", "Y"), BOW, model, TRIAL) == necessity


@seeds
def test_manskis_monotone_treatment_response(seed):
    model = Monotone(dc.Graph(BOW), "X", "Y", seed=seed, wide="Y", most=9)
    p = model.joint()
    assert sharp(EFFECT, BOW, model, ["P(X, Y)"], NO_HARM) == (0, p[1] @ [0, 1, 2] + p[0] @ [2, 1, 0])


@seeds
def test_balke_and_pearl_without_defiers(seed):
    model = Monotone(dc.Graph(INSTRUMENT), "Z", "X", seed=seed, wide=0)
    p = model.value("P(X, Y | Z)")[1]
    ends = p[1, 1, 1] + p[0, 0, 0] - 1, 1 - p[1, 0, 1] - p[0, 1, 0]
    assert sharp(EFFECT, INSTRUMENT, model, ["P(Z, X, Y)"], NO_DEFIERS) == ends
    late = dc.effect_among_compliers("X", "Y", "Z")
    assert sharp(late, INSTRUMENT, model, ["P(Z, X, Y)"], NO_DEFIERS) == (float(model.value(late)[1]),) * 2


@pytest.mark.parametrize("assume", [None, NO_DEFIERS])
@pytest.mark.parametrize(
    "sources", [["P(Z, X)", "P(Z, Y)"], ["P(X, Y | do(Z))", "P(Y | do(X=1))"], ["P(X | Z)", "P(Y | do(X))"]]
)
def test_against_a_program_that_lists_every_response_type(sources, assume):
    model = Monotone(dc.Graph(INSTRUMENT), "Z", "X", seed=3, wide="Y", most=9)
    types = [*itertools.product(itertools.product((0, 1), repeat=2), itertools.product(range(3), repeat=2))]
    types = [(x, y) for x, y in types if not assume or x[1] >= x[0]]
    rows, sides = [[1] * len(types)], [1]
    for source in sources:
        table = pd.DataFrame(rows_of(model, source, 1))
        table["n"] /= table.groupby("Z")["n"].transform("sum") if "Z" in table else 1
        for cell in table.to_dict("records"):
            xs = [x[cell["Z"]] if "Z" in cell else cell.get("X", 1) for x, _ in types]
            rows.append(
                [(cell.get("X", x), cell.get("Y", y[x])) == (x, y[x]) for x, (_, y) in zip(xs, types, strict=True)]
            )
            sides.append(cell["n"])
    gain = np.array([y[1] == 2 and y[0] == 0 for _, y in types], float)
    ends = [sign * linprog(sign * gain, A_eq=rows, b_eq=sides).fun for sign in (1, -1)]
    assert sharp("P(Y_{X=1}=2, Y_{X=0}=0)", INSTRUMENT, model, sources, assume) == tuple(ends)


def test_a_trial_that_did_not_measure_the_covariate():
    """The interval must allow for the noise in the covariate's shares too, as finite differences do."""
    graph, sources = f"{BOW}; C -> {{X Y}}", ["P(C, X, Y)", "P(Y | do(X))"]
    data = [rows_of(Structural(dc.Graph(graph), 1, wide=0, most=16), each, 1e7) for each in sources]
    data = [table | {"n": table["n"].round()} for table in data]
    found, variance = dc.bounds(BOTH, graph, data, "n", sources=sources), 0
    for table in data:
        for row, count in enumerate(table["n"].copy()):
            table["n"][row] += 100
            variance += count * ((dc.bounds(BOTH, graph, data, "n", sources=sources).upper - found.upper) / 100) ** 2
            table["n"][row] -= 100
    assert found.sharp and found.interval.high - found.upper == pytest.approx(1.96 * variance**0.5, rel=0.02)


def test_contradictions():
    harmful = [CELLS | {"n": [300, 200, 200, 300]}, CELLS | {"n": [400, 600, 600, 400]}]
    assert dc.bounds(BOTH, BOW, harmful, "n", sources=TRIAL).contradiction is None
    assert NO_HARM in dc.bounds(BOTH, BOW, harmful, "n", sources=TRIAL, assume=NO_HARM).contradiction
    apart = [CELLS | {"n": [50, 450, 250, 250]}, CELLS | {"n": [900, 100, 500, 500]}]
    assert "one population" in dc.bounds(BOTH, BOW, apart, "n", sources=TRIAL).contradiction


def test_labels_and_what_the_result_states():
    rows = {"X": ["a", "a", "b", "b"], "Y": ["ill", "well"] * 2}
    query, assume = "P(Y=well | do(X=b)) - P(Y=well | do(X=a))", "Y_{X=B} >= Y_{X=A}"
    with pytest.raises(dc.DocalcError, match="from the least to the greatest"):
        dc.bounds(query, BOW, rows, assume=assume)
    found = pickle.loads(pickle.dumps(dc.bounds(query, BOW, rows, assume=f"{assume} where ill < well")))
    assert (found.lower, found.upper) == pytest.approx((0, 0.5))
    assert "It is assumed that Y_{X=b} >= Y_{X=a} where ill < well for every unit." in found.notes


@pytest.mark.parametrize(
    ("data", "more", "words"),
    [
        (CELLS, {"assume": "linear"}, "not linear ones"),
        ([CELLS, CELLS], {}, "Without sources"),
        ([CELLS], {"sources": TRIAL}, "one data set for each"),
        ([CELLS], {"sources": ["P(X)"]}, "states of Y"),
        ([CELLS], {"sources": ["P(X, Y=1)"]}, "whole distributions"),
        ([CELLS | {"n": [0.25] * 4}, CELLS | {"n": [5] * 4}], {"sources": TRIAL, "weights": "n"}, "counts for all"),
    ],
)
def test_bad_input(data, more, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.bounds(BOTH, BOW, data, **more)


def test_the_command(tmp_path):
    typed = ["bounds", BOTH, "--graph", BOW, "--weights", "n", "--assume", NO_HARM]
    for source, counts in zip(TRIAL, ([300, 200, 200, 300], [600, 400, 400, 600]), strict=True):
        pd.DataFrame(CELLS | {"n": counts}).to_csv(path := tmp_path / f"{counts[0]}.csv", index=False)
        typed += ["--source", source, "--data", str(path)]
    assert "= 0.2000" in CliRunner().invoke(main, typed).output
