import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import Model, random_graph
from trees import tree

import docalc as dc
from docalc.expr.pooling import pooled
from docalc.kernel.terms import Difference, Event, Number, Ratio, Sum, Symbol, Term, Value, product
from docalc.numeric.evaluate import Evaluation, term_index

NAPKIN = tree("[Σ_{W} P(X, Y | W, Z) P(W)] / [Σ_{W} P(X | W, Z) P(W)]")


class Counts:
    """A joint table as a model. `nudge` adds to the arrays of some terms."""

    def __init__(self, names, joint, nudge=None):
        self.names, self.joint, self.nudge = list(names), np.asarray(joint, dtype=float), nudge or {}

    def states(self, variable):
        return [str(state) for state in range(self.joint.shape[self.names.index(variable)])]

    def array(self, term):
        table = np.einsum(self.joint, range(self.joint.ndim), [self.names.index(e.variable) for e in term.events])
        with np.errstate(invalid="ignore"):
            table = table / table.sum(tuple(range(len(term.outcome))), keepdims=True)
        return table[term_index(term, self.states)] + self.nudge.get(term, 0)

    def why_undefined(self, cell):
        return "No row has that."


def pooling(formula, model, idle):
    """The evaluation of a formula for a query that lacks the idle symbols."""
    query = Term(Event(symbol.variable, symbol) for symbol in sorted(formula.free.difference(idle)))
    contrast = isinstance(formula, Difference)
    return Evaluation(pooled(formula, Difference(query, query) if contrast else query), model)


def random_expression(seed, names):
    """Parts are shared, and sums shadow each other or bind what their body lacks."""
    rng = random.Random(seed)

    def symbol(name):
        return Symbol(name, rng.choice([0, 0, 1]))

    def term():
        events = [Event(name, rng.choice([symbol(name)] * 3 + ["1"])) for name in rng.sample(names, rng.randint(1, 3))]
        return Term(events[:1], (), events[1:])

    parts = [term(), term(), term(), Value(symbol(names[0])), Number("0.5"), tree(f"E[{names[1]} | {names[2]}]")]
    for _ in range(6):
        one, other = parts[-1], rng.choice(parts)
        bound = [symbol(name) for name in rng.sample(names, 2)]
        summed = Sum(bound, product([one, other]))
        parts.append(rng.choice([summed, summed, product([one, other]), Ratio(one, term()), Difference(one, other)]))
    return parts[-1]


@given(st.integers(0, 10**6))
def test_values_match_brute_force(seed):
    graph = random_graph(seed, 4)
    model, expression = Model(graph, seed), random_expression(seed, list(graph.nodes))
    symbols, expected = model.value(expression)
    found = Evaluation(expression, Counts(graph.nodes, model.joint()), symbols=symbols)
    assert np.allclose(found.table().values, expected)


@given(st.integers(0, 10**6), st.booleans())
def test_gradient_matches_finite_differences(seed, pool):
    rng = np.random.default_rng(seed)
    joint, expression = rng.uniform(0.2, 1, (2, 3, 2, 2)), random_expression(seed, list("ABCD"))
    idle = sorted(expression.free)[:2] if pool else []
    found = pooling(expression, Counts("ABCD", joint), idle)
    weights = rng.normal(size=found.values.shape)
    gradient = found.gradient(weights)
    step = {term: rng.normal(size=array.shape) for term, array in gradient.items()}
    up, down = (
        pooling(expression, Counts("ABCD", joint, {t: h * a for t, a in step.items()}), idle).values
        for h in (1e-6, -1e-6)
    )
    slope = sum((gradient[term] * step[term]).sum() for term in step)
    assert slope == pytest.approx(((up - down) * weights).sum() / 2e-6, rel=1e-4, abs=1e-4)


def test_an_empty_cell_matters_only_with_weight():
    joint = np.ones((2, 3, 2))
    joint[:, 2] = 0
    formula = tree("Σ_{Z} P(Y=1 | X=1, Z) P(Z)")
    assert float(Evaluation(formula, Counts("XZY", joint)).table()) == 0.5
    joint[1, 0] = 0
    found = Evaluation(formula, Counts("XZY", joint))
    assert np.isnan(found.values)
    with pytest.raises(dc.DocalcError, match=r"needs P\(Y=1 \| X=1, Z=0\).*No row"):
        found.table()


def test_division_by_zero_is_named():
    with pytest.raises(dc.DocalcError, match=r"divides by P\(X\), which is 0 at X=1"):
        Evaluation(tree("P(X, Y) / P(X)"), Counts("XY", [[1, 1], [0, 0]])).table()


def test_pooling_skips_undefined_values_and_weights_the_rest():
    joint = np.random.default_rng(0).uniform(size=(2, 3, 2, 2))
    joint[0, 2] = 0
    model, z = Counts("WZXY", joint), Symbol("Z")
    each = Evaluation(NAPKIN, model, symbols=[z, Symbol("X"), Symbol("Y")]).values
    assert np.isnan(each[2]).all()
    expected = np.average(each[:2], 0, joint.sum((0, 2, 3))[:2])
    assert np.allclose(pooling(NAPKIN, model, [z]).table().values, expected)
    joint[0, :2] = 0
    joint[0, 2], joint[1, 2] = 1, 0
    with pytest.raises(dc.DocalcError, match=r"needs P\(X=0.*\| W=., Z=.\)"):
        pooling(NAPKIN, Counts("WZXY", joint), [z]).table()


def test_a_difference_pools_each_side():
    joint = np.random.default_rng(1).uniform(size=(3, 2, 2))
    joint[0, 1] = 0
    one, other, both = (
        float(pooling(tree(text), Counts("ZXY", joint), [Symbol("Z")]).table())
        for text in ("E[Y | X=1, Z]", "E[Y | X=0, Z]", "E[Y | X=1, Z] - E[Y | X=0, Z]")
    )
    assert both == pytest.approx(one - other)


def test_deep_and_shared_expressions():
    a, step, model = Symbol("A"), tree("P(A)"), Counts("A", [1, 3])
    deep = shared = step
    for _ in range(1500):
        deep = product([step, Sum([a], deep)])
    for _ in range(200):
        shared = Ratio(shared, Sum([a], shared))
    for expression in (deep, shared):
        assert np.allclose(Evaluation(expression, model).values, [0.25, 0.75])


def test_a_huge_table_is_refused_before_it_is_built():
    expression = product(Term([Event("A", Symbol("A", primes))]) for primes in range(40))
    with pytest.raises(dc.DocalcError, match="Too many cells"):
        Evaluation(expression, Counts("A", [1, 3]))


@pytest.mark.parametrize("seed", range(20))
def test_a_divisor_that_cancels_is_zero_whatever_the_rounding(seed):
    """Z has no effect on X, so the Wald ratio has no value."""
    rng = np.random.default_rng(seed)
    parents = {"Z": [], "U": [], "X": ["U"], "Y": ["U", "X", "Z"]}
    network = dc.Network({name: (own, rng.dirichlet([1, 1], [2] * len(own))) for name, own in parents.items()})
    with pytest.raises(dc.DocalcError, match="which is 0"):
        network.query("[E[Y | Z=1] - E[Y | Z=0]] / [E[X | Z=1] - Σ_{U, Y} P(X=1, Y | U, Z=0) P(U)]")


def test_a_tiny_difference_is_kept():
    network = dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[0.5, 0.5], [0.5 - 1e-12, 0.5 + 1e-12]])})
    assert float(network.query("P(Y=1 | X=1) - P(Y=1 | X=0)")) == pytest.approx(1e-12, rel=1e-3, abs=0)
