"""Input past a limit is refused before the work is done, and a search passes over what is too large for it."""

import numpy as np
import pytest

import docalc as dc

SWITCH = 'L [latent]; A -> {X Y}; X -> Y [absent="A=1"]; L -> X [absent="A=0"]; L -> Y'


def many(pattern, count, between=", "):
    return between.join(pattern.format(number, number + 1) for number in range(count))


def labelled(edges, conditions):
    return f'A -> Y; Y -> Y [lag=1]; {{{many("V{}", edges, " ")}}} -> Y [absent="{many("A={}", conditions, ";")}"]'


REFUSED = {
    "declared states of Y": lambda: dc.Graph("X -> Y", states={"Y": range(10**12)}),
    "declared states in a graph": lambda: dc.Graph("X -> X [lag=1]", states={"X": range(1000)}).unroll(30_000),
    "conditions in one label": lambda: dc.Graph(labelled(1, 1001)),
    "conditions in all the labels of a graph: ": lambda: dc.Graph(labelled(1, 100_001)),
    "conditions in all the labels of a graph.* Unroll": lambda: dc.Graph(labelled(1, 100)).unroll(2000),
    "times in one lag": lambda: dc.Graph("X -> X [lag=1001]"),
    "times: ": lambda: dc.Graph("X [static]").unroll(10**12),
    "variables that the ranges of times": lambda: dc.identify(
        f"P(X_0 | do({many('X_1..999=1', 5000)}))",
        dc.Graph("X -> X [lag=1]").unroll(1000),
    ),
    "assumptions": lambda: dc.identify("P(Y)", "X -> Y", assume=many("Y_{{X={}}}", 52, "<=")),
    "characters in one assumption": lambda: dc.identify("P(Y)", "X -> Y", assume=many("Y_{{X={}}}", 2000, "<=")),
    "nodes to try each": lambda: dc.moves("P(V0)", many("V{}", 1001, ";")),
    "ranges in one term": lambda: dc.parse(f"P({many('Y>{}', 101)})"),
    "nodes in a MAG": lambda: dc.identify("P(V1 | do(V0))", f"mag {{ {many('V{}', 10_001, ';')} }}"),
    "states in all the distributions": lambda: dc.StructuralModel(many("V{} ~ DiscreteUniform(1, 2000)", 26, ";")),
    "cells in the tables of finite operations": lambda: dc.StructuralModel(
        "A ~ DiscreteUniform(1, 1000);" + many("V{} = max(A, DiscreteUniform(1, 18))", 600, ";")
    ),
    "cells and bootstrap draws": lambda: dc.estimate(
        "E[Y | do(X=1)]",
        "X -> Y",
        dict(zip("XYC", np.indices([2, 2, 600]).reshape(3, -1), strict=True)),
        cluster="C",
        bootstrap=10**6,
    ),
    "characters of LaTeX: ": lambda: dc.parse("$" + r"P(Y \mid X) + " * 40_000 + "1$"),
    "characters of LaTeX, counted": lambda: dc.parse("$" + r"{P(Y \mid X) " * 3000 + "}" * 3000 + "$"),
}


@pytest.mark.parametrize("what", REFUSED)
def test_a_refusal_names_its_limit(what):
    with pytest.raises(dc.DocalcError, match=f"Too many {what}"):
        REFUSED[what]()


def test_a_proof_is_not_split_into_thousands_of_cases():
    graph = dc.Graph(SWITCH, states={"A": range(5000)})
    assert dc.identify("P(Y | do(X))", graph).status == "undecided"


def test_no_huge_model_is_drawn():
    graph = dc.Graph("Z -> X -> Y; Z -> Y", states=dict.fromkeys("XYZ", range(300)))
    assert "Too many cells" in dc.equivalent("P(Y | do(X))", "P(Y | X)", graph).reason
