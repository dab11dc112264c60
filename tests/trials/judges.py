"""What the numbers of a model say about two expressions."""

import numpy as np
from labelled import respects
from linear_models import Linear
from models import Model, Tables, _aligned, _multiply
from structural import Structural
from trees import tree

import docalc as dc


@np.errstate(all="ignore")
def values(model, one, other):
    """Those of both, in the cells where the first is defined."""
    if isinstance(model, Linear):
        return np.array([[model.value(tree(side))] for side in (one, other)])
    sides = [model.value(one), model.value(other)]
    if isinstance(model, Structural):
        axes, mask = model.defined(one)
        sides[0] = _multiply([sides[0], (axes, np.where(mask, 1, np.nan))])
    _, left, right = _aligned(*sides)
    return np.array([left[np.isfinite(left)], right[np.isfinite(left)]])


def is_formula(model, query, formula):
    """Whether the formula has the query's value wherever that has one."""
    return np.allclose(*values(model, query, formula), rtol=1e-7, atol=1e-6 if isinstance(model, Linear) else 1e-11)


def differ(model, one, other):
    """Whether the two differ in a cell where both are defined."""
    return not is_formula(model, one, other) and not is_formula(model, other, one)


def is_undefined(model, query):
    """Whether some cell of the query has no value."""
    if isinstance(model, Linear):
        return not abs(values(model, query, query)).max() < 1e9
    return not values(model, query, query).size or (isinstance(model, Structural) and not model.defined(query)[1].all())


def read_model(built, graph) -> Model | Linear:
    """A model that docalc built, for this folder's arithmetic, once it has proved to be one of the graph."""
    if isinstance(built, dc.Network):
        model = Tables(built, graph.nodes)
        assert model.is_model_of(graph) and respects(built, graph), built.cpts
        return model
    if isinstance(built, dc.GaussianNetwork):
        return _regressions(built)
    at = built.graph.nodes.index
    slopes = [built.slopes[at(a), at(b)] for a, b in graph.directed]
    errors = [built.errors[at(a), at(b)] for a, b in (*graph.bidirected, *zip(graph.nodes, graph.nodes, strict=True))]
    model = Linear(graph, np.array([*slopes, *errors, *(built.constants[at(v)] for v in graph.nodes)]))
    assert np.count_nonzero(model.slopes) == np.count_nonzero(built.slopes)
    assert np.count_nonzero(model.errors) == np.count_nonzero(built.errors) and np.linalg.eigvalsh(model.errors)[0] > 0
    return model


def _regressions(network):
    """Each row has the intercept, the slopes and the variance."""
    graph, rows = (
        network.graph,
        {v: dict(zip((0, *given, 1), row, strict=True)) for v, (given, row) in network.regressions.items()},
    )
    slopes = [rows[b][a] for a, b in graph.directed]
    return Linear(graph, np.array([*slopes, *(rows[v][place] for place in (1, 0) for v in graph.nodes)]))
