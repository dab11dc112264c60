"""A large table gets all its intervals at once. They must be those that each number gets on its own."""

import numpy as np
import pytest

import docalc as dc
from docalc.estimation.discrete import inference

BACK, FRONT = "Z -> X -> Y; Z -> Y", "X -> Z -> Y; X <-> Y"
STEPS = "X -> Z -> W -> Y; X -> Y; Z -> Y; Z <-> Y"


def rows(seed):
    """With fractional counts, empty cells, thin conditions, and a column that has one state."""
    random = np.random.default_rng(seed)
    x, z, w, y = np.indices([3, 12, 2, 5]).reshape(4, -1)
    counts = random.gamma(1, 3, len(x)) * ((random.random(len(x)) < 0.4) | (y == (x + z) % 5))
    return dc.Data({"X": x, "Z": z, "W": w, "Y": 1000 + y**2, "K": 0 * x, "n": counts}, "n", weight_type="counts")


@pytest.mark.parametrize(
    ("query", "graph", "options", "at_once"),
    [
        ("P(Y | do(X))", BACK, {}, True),
        ("P(Y | do(X))", FRONT, {}, True),
        ("E[Y | do(X)]", FRONT, {}, True),
        ("P(Y=1004 | do(X), K)", f"{BACK}; K -> Y", {}, True),
        ("P(Y>1002 | do(X))", BACK, {}, True),
        ("P(Y | do(X)) - P(Y | do(X=0))", BACK, {}, True),
        ("E[Y | do(X)] / E[Y | do(X=0)]", FRONT, {}, True),
        ("P(Y | do(X, W))", STEPS, {}, True),
        ("P(Y, Z | X)", BACK, {}, True),
        ("P(Y | do(X))", BACK, {"sources": ["P(Y | X, Z)", "P(Z)"]}, True),
        ("P(Y | do(X)) - P(Y | X)", BACK, {}, False),
        ("P(Y | do(X))", "W -> Z -> X -> Y; W <-> {X Y}", {}, False),
    ],
)
def test_intervals_at_once_are_those_of_each_number(monkeypatch, query, graph, options, at_once):
    data, spreads, found = [rows(0), rows(1)] if options else rows(0), inference.spreads, []
    expected = dc.estimate(query, graph, data, **options)
    monkeypatch.setattr(inference, "INFLUENCE_NUMBERS", 0)
    monkeypatch.setattr(inference, "spreads", lambda *given: found.append(spreads(*given)) or found[-1])
    table = dc.estimate(query, graph, data, **options)
    assert (found[-1] is not None) == at_once
    for ours, theirs in zip(*[(each.standard_error, *each.interval) for each in (table, expected)], strict=True):
        assert ours.values == pytest.approx(theirs.values, rel=1e-9, abs=1e-12)
