"""Covariances in formulas: read, printed, saved, exported and worked out."""

import json
import pickle

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import docalc as dc
from docalc.kernel.axioms import positive
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Covariance, Product, Ratio, Term, plain
from docalc.kernel.verdict import Case, Evidence, decide
from docalc.proof.parts import PartWriter, read_parts

WALD = "Cov(Z, Y | W) / Cov(Z, X | W)"
NAMES = st.sampled_from(["A", "Cov", "Var", "P", "where", "x_1", "1", "a-b", "f(x)", 'q"', "é", "do", "F1", "Σ"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(NAMES, NAMES, st.lists(NAMES, max_size=3))
def test_every_notation_reads_back(left, right, others):
    expression = dc.Expression(Ratio(Covariance(left, right, others), Covariance(right, right)))
    assert dc.parse(expression.text()) == dc.parse(expression.latex()) == expression
    assert pickle.loads(pickle.dumps(expression)) == expression
    writer = PartWriter()
    writer.position(expression.expr)
    assert read_parts(writer.parts)[-1] == expression.expr


def test_a_long_list_of_conditions_gets_a_name():
    many = ", ".join(f"w{number}" for number in range(15))
    formula = dc.parse(f"Cov(Z, Y | {many}) / Var(Z | {many}, X)")
    assert str(formula) == f"Cov(Z, Y | W) / Var(Z | W, X)\nwhere W = {{{many}}}"
    assert dc.parse(str(formula)) == dc.parse(formula.latex()) == formula


def test_spellings():
    assert dc.parse("Cov(B, A | D, C)") == dc.parse(r"\operatorname{cov}\left(A,B \mid C,D\right)")
    assert dc.parse("Cov(A, B | C)") != dc.parse("Cov(A, C | B)")
    assert str(dc.parse(r"2\text{Cov}(A, A)")) == "2 Var(A)"
    assert dc.parse(WALD).variables() == set("WXYZ")


def test_variables_may_be_called_cov_and_var():
    assert isinstance(dc.parse("Var (1 - P(Y=1))").expr, Product)
    assert dc.identify("E[Var(Cov=1)]", "Cov -> Var").identified
    assert dc.parse("Σ_Var Var P(Var)").variables() == {"Var"}


@pytest.mark.parametrize("text", ["Cov(A)", "Var(A, B)", "Cov(A, B | C=1)", "Cov(A', B)", "Cov(A, B | do(C))"])
def test_mistakes(text):
    with pytest.raises(dc.DocalcError):
        dc.parse(text)


def test_the_kernel_needs_the_joint_distribution():
    graph, query = dc.Graph("U -> X -> Y; U [latent]"), Covariance("X", "Y")

    def status(query, *sources):
        return decide(Problem(query, graph, sources), Evidence((Case(),)))[0]

    assert status(query) == status(query, Term(map(plain, "XY"))) == "identified"
    assert status(Covariance("X", "Y", "U")) == status(query, Term([plain("Y")], (), [plain("X")])) == "undecided"
    assert not positive(query)
    with pytest.raises(dc.DocalcError, match="joint distribution"):
        dc.identify("Cov(X, Y)", graph, ["P(Y | X)"])


def test_exports():
    formula = dc.parse(WALD)
    assert formula.to_sympy() == sympy.Symbol("Cov(Z, Y | W)") / sympy.Symbol("Cov(Z, X | W)")
    assert json.loads(formula.to_json())["nodes"][0] == {
        "kind": "covariance",
        "left": "Z",
        "right": "Y",
        "given": ["W"],
    }
    scope = {}
    exec(formula.to_numpy_source(), scope)
    assert formula.compile()(3, 2) == scope["formula"](3, 2) == 1.5


def test_value_on_a_gaussian_network():
    regressions = {"Z": (["W"], [[0, 1], [5, 1], [1, 1]]), "U": ([], [0, 1]), "X": (["Z", "U"], [0, 2, 1, 1])}
    regressions["Y"] = ["W", "X", "U"], [[0, 3, 1, 1], [9, 3, 1, 1], [-4, 3, 1, 1]]
    discrete = dc.Network({"W": ([], [0.2, 0.3, 0.5])})
    network = dc.GaussianNetwork(regressions, discrete)
    assert float(network.query(WALD)) == pytest.approx(3)
    assert float(network.query("Var(W)")) == pytest.approx(0.61)
    with pytest.raises(dc.DocalcError, match="GaussianNetwork"):
        discrete.query("Var(W)")
