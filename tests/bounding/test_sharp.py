"""Sharp bounds against the closed forms, and against a program that lists every response type."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog
from structural import Structural

import docalc as dc
from docalc.bounding.program import Program

EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
NECESSITY, SUFFICIENCY = "P(Y_{X=0}=0 | X=1, Y=1)", "P(Y_{X=1}=1 | X=0, Y=0)"
BOTH = "P(Y_{X=1}=1, Y_{X=0}=0)"
BOW, INSTRUMENT = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y"
seeds = pytest.mark.parametrize("seed", range(5))


def observed(graph, seed, order, wide=0):
    """The exact joint, as an array with these axes and as data."""
    model = Structural(dc.Graph(graph), seed, wide, most=8)
    return model.joint().transpose([model.observed.index(name) for name in order]), model.rows(1e9)


def sharp(query, graph, data):
    found = dc.bounds(query, graph, data, "n")
    assert found.sharp
    return pytest.approx((found.lower, found.upper), abs=1e-7)


def balke_pearl(joint):
    """From an array over Z, X and Y."""

    def lower(p):  # p[y, x, z]
        return max(
            p[0, 0, 0] + p[1, 1, 1] - 1,
            p[0, 0, 1] + p[1, 1, 1] - 1,
            p[1, 1, 0] + p[0, 0, 1] - 1,
            p[0, 0, 0] + p[1, 1, 0] - 1,
            2 * p[0, 0, 0] + p[1, 1, 0] + p[1, 0, 1] + p[1, 1, 1] - 2,
            p[0, 0, 0] + 2 * p[1, 1, 0] + p[0, 0, 1] + p[0, 1, 1] - 2,
            p[1, 0, 0] + p[1, 1, 0] + 2 * p[0, 0, 1] + p[1, 1, 1] - 2,
            p[0, 0, 0] + p[0, 1, 0] + p[0, 0, 1] + 2 * p[1, 1, 1] - 2,
        )

    p = (joint / joint.sum((1, 2), keepdims=True)).T
    return np.array([lower(p), -lower(p[::-1])])


@seeds
def test_manski(seed):
    p, data = observed(BOW, seed, "XY", wide="XY")
    found = dc.bounds("P(Y | do(X))", BOW, data, "n")
    assert found.sharp and found.axes == ("Y", "X")
    assert np.allclose(found.lower, p.T) and np.allclose(found.upper, p.T + 1 - p.sum(1))
    mean = p[1] @ [0, 1, 2]
    assert sharp("E[Y | do(X=1)]", BOW, data) == (mean, mean + 2 * (1 - p[1].sum()))
    assert sharp("Σ_{Y} Y P(Y | do(X=1))", BOW, data) == (mean, mean + 2 * (1 - p[1].sum()))


@seeds
@pytest.mark.parametrize(
    "graph", [INSTRUMENT, INSTRUMENT + "; Z <-> X", "Z <-> X -> Y; X <-> Y", "Z -> X -> Y; U -> {X Y}; U [latent]"]
)
def test_balke_pearl(graph, seed):
    p, data = observed(graph, seed, "ZXY")
    assert sharp(EFFECT, graph, data) == tuple(balke_pearl(p))


@seeds
@pytest.mark.parametrize("more", ["", "; Z <-> X"])
def test_balke_pearl_within_the_strata_of_a_covariate(more, seed):
    graph = INSTRUMENT + "; C -> {Z X Y}" + more
    p, data = observed(graph, seed, "CZXY", wide="C")
    assert sharp(EFFECT, graph, data) == tuple(sum(stratum.sum() * balke_pearl(stratum) for stratum in p))
    assert sharp(EFFECT.replace(")]", "), C=2]"), graph, data) == tuple(balke_pearl(p[2]))


@seeds
def test_tian_pearl(seed):
    p, data = observed("X -> Y", seed, "XY")
    untreated, treated = p[:, 1] / p.sum(1)
    low, high = max(0, treated - untreated), min(treated, 1 - untreated)
    assert sharp(BOTH, "X -> Y", data) == (low, high)
    assert sharp(NECESSITY, "X -> Y", data) == (low / treated, high / treated)
    assert sharp(SUFFICIENCY, "X -> Y", data) == (low / (1 - untreated), high / (1 - untreated))
    assert sharp(BOTH, BOW, data) == (0, p[0, 0] + p[1, 1])
    assert sharp(NECESSITY, BOW, data) == (0, 1)


@seeds
def test_tian_pearl_within_the_strata_of_a_confounder(seed):
    graph = "C -> X -> Y; C -> Y"
    p, data = observed(graph, seed, "CXY", wide="C")
    untreated, treated = (p[..., 1] / p.sum(2)).T
    ends = np.array([np.maximum(0, treated - untreated), np.minimum(treated, 1 - untreated)])
    assert sharp(BOTH, graph, data) == tuple(ends @ p.sum((1, 2)))
    assert sharp(NECESSITY, graph, data) == tuple(ends @ p[:, 1].sum(1) / p[:, 1, 1].sum())


def test_ratios():
    p, data = observed(BOW, 0, "XY")
    low, high = p[:, 1], p[:, 1] + p.sum(1)[::-1]
    assert sharp("E[Y | do(X=1)] / E[Y | do(X=0)]", BOW, data) == (low[1] / high[0], high[1] / low[0])
    assert sharp("1 - E[Y | do(X=1)] / E[Y | do(X=0)]", BOW, data) == (1 - high[1] / low[0], 1 - low[1] / high[0])
    assert sharp("E[Y_{X=1} | X=1] / E[Y_{X=0} | X=1]", BOW, data) == (p[1, 1] / p[1].sum(), np.inf)
    signed = dc.bounds(f"E[Y] / ({EFFECT})", BOW, data, "n")
    assert (signed.lower, signed.upper, signed.sharp) == (-np.inf, np.inf, False)


@seeds
def test_mediation_against_every_response_type(seed):
    graph = "X -> M -> Y; X -> Y; U -> {X M Y}; U [latent]"
    p, data = observed(graph, seed, "XMY")
    units = [(bits[0], bits[1:3], np.reshape(bits[3:], (2, 2))) for bits in itertools.product((0, 1), repeat=7)]
    seen = np.array([[(x, m[x], y[x, m[x]]) == cell for x, m, y in units] for cell in np.ndindex(2, 2, 2)])
    direct = np.array([y[1, m[0]] - y[0, m[0]] for _, m, y in units])
    ends = tuple(sign * linprog(sign * direct, A_eq=seen, b_eq=p.ravel()).fun for sign in (1, -1))
    assert sharp("E[Y_{X=1, M_{X=0}}] - E[Y_{X=0}]", graph, data) == ends


@seeds
def test_wide_instrument_against_every_response_type(seed):
    p, data = observed(INSTRUMENT, seed, "ZXY", wide="ZXY")
    units = list(itertools.product(itertools.product(range(3), repeat=3), repeat=2))
    seen = np.array([[(xs[z], ys[xs[z]]) == (x, y) for xs, ys in units] for z, x, y in np.ndindex(3, 3, 3)])
    shares, effect = (p / p.sum((1, 2), keepdims=True)).ravel(), np.array([ys[1] - ys[0] for _, ys in units])
    ends = tuple(sign * linprog(sign * effect, A_eq=seen, b_eq=shares).fun for sign in (1, -1))
    assert sharp(EFFECT, INSTRUMENT, data) == ends


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("X -> M -> Y; X <-> M <-> Y", "one latent cause"),
        ("X -> M -> Y; X <-> M <-> Y <-> X", "one latent cause"),
        ("X -> M -> Y", "several districts"),
        ("W -> Z -> X -> Y; Z <-> X <-> Y", "one latent cause"),
    ],
)
def test_relaxations_are_not_called_sharp(graph, reason):
    found = dc.bounds(BOTH, graph, observed(graph, 0, dc.Graph(graph).nodes)[1], "n")
    assert not found.sharp and reason in " ".join(found.notes)


def test_a_state_that_is_listed_with_no_unit_can_still_come_about(tmp_path):
    (path := tmp_path / "counts.csv").write_text("X,Y,n\n0,0,30\n0,1,20\n1,0,20\n1,1,30\n1,2,0\n2,0,0\n")
    assert sharp("E[Y | do(X=1)]", BOW, path) == (0.3, 1.3)
    assert sharp("P(Y=2 | do(X=1))", BOW, path) == (0, 0.5)
    assert sharp("E[Y | do(X=2)]", "X -> Y", path) == (0, 2)
    found = dc.bounds("E[Y | do(X=1)]", BOW, {"X": [0, 1, None], "Y": [0, 1, 2]}, drop_missing=True)
    assert (found.lower, found.upper) == pytest.approx((0.5, 1.5))


@pytest.mark.parametrize(
    "query", ["P(Y_{X=0} | X)", "E[Y - Y_{X=0} | X=1] + 2 P(X=0)", "P(Y_{X=1}=2, X=0) - P(Y_{X=0}=1)"]
)
def test_the_closed_form_for_the_treated_is_what_the_solver_finds(query, monkeypatch):
    graph = f"{BOW}; C -> {{X Y}}"
    data = Structural(dc.Graph(graph), 0, "XY").rows(1e6)
    closed = dc.bounds(query, graph, data, "n")
    monkeypatch.setattr(Program, "_has_closed_form", lambda _: False)
    solved = dc.bounds(query, graph, data, "n")
    assert np.allclose([closed.lower, closed.upper, *closed.interval], [solved.lower, solved.upper, *solved.interval])
