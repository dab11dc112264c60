import pickle

import pytest

import docalc as dc
from docalc.search.assumptions import read_assumptions, stated

GRAPH = dc.Graph("Z -> X -> Y")


@pytest.mark.parametrize("text", ["X_{Z=1} >= X_{Z=0}", "x_{z=0} <= x_{z=1}", "X(Z=1) ≥ X(Z=0)"])
def test_spellings_of_monotonicity(text):
    assert stated(read_assumptions([text, " Linear"], GRAPH)) == ["linear", "X_{Z=1} >= X_{Z=0}"]


@pytest.mark.parametrize("assume", ["nonlinear", "", "X >= Z", "X_{Z} >= X_{Z=0}", "X_{Z=1} > X_{Z=0}", 3, [None]])
def test_what_is_no_assumption(assume):
    with pytest.raises(dc.DocalcError, match="linear"):
        read_assumptions(assume, GRAPH)


def test_an_assumption_is_saved_with_the_problem():
    result = pickle.loads(pickle.dumps(dc.identify("P(Y | do(X))", GRAPH, assume="X_{Z=1} >= X_{Z=0}")))
    assert stated(result.answer.problem.assumptions) == ["X_{Z=1} >= X_{Z=0}"]


@pytest.mark.parametrize(
    "work",
    [
        lambda graph: dc.identify("P(Y | do(X))", graph),
        lambda graph: dc.estimate("P(Y | do(X))", graph, {"X": [0], "Y": [0]}),
        lambda graph: dc.Network.fit(graph, {"X": [0], "Y": [0]}),
        lambda graph: dc.adjustment_sets(graph, "X", "Y"),
        lambda graph: graph.d_separated("X", "Y"),
        dc.pattern,
    ],
)
def test_a_cycle_needs_a_linear_model(work):
    with pytest.raises(dc.DocalcError, match=r"cycle: X -> Y -> X.*linear"):
        work(dc.Graph("X -> Y -> X"))
