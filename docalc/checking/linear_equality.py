"""Whether two expressions are equal in every linear model of a graph."""

from contextlib import suppress

import numpy as np

from docalc.checking.linear_counterexample import MOST_NODES, random_linear_model, with_numbers
from docalc.errors import DocalcError
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.errors import Rejected
from docalc.kernel.linear_ambiguity import compared
from docalc.kernel.terms import Difference, Expr, Term
from docalc.network.linear import LinearModel
from docalc.search.linear.knowledge import trial_model

_DRAWS = 10
_ROUNDING = 1e-7


def equal_when_linear(graph: Graph, one: Expr, other: Expr) -> bool:
    """Whether the two are one function of the parameters, whatever the distribution of the errors."""
    with suppress(Rejected):  # a probability has no value there
        return trial_model(graph).value(one) == trial_model(graph).value(other)
    return False


def linear_refutation(graph: Graph, one: Expr, other: Expr) -> tuple[LinearModel, str] | None:
    """A model with normal errors in which the two differ, and its numbers in words. Distributions go by their means."""
    means = isinstance(one, Term) and isinstance(other, Term) and one.outcome == other.outcome
    both = with_numbers(Difference(*map(compared, (one, other))) if means else Difference(one, other), graph)
    rng = np.random.default_rng(0)
    for _ in range(_DRAWS if len(graph.nodes) <= MOST_NODES else 0):
        with suppress(DocalcError, np.linalg.LinAlgError):
            model = random_linear_model(graph, rng)
            left, right = (float(model.query(Expression(side))) for side in both.children)
            if abs(left - right) > _ROUNDING * max(1, abs(left), abs(right)):
                digits = max(3, 2 - int(np.log10(abs(left - right))))
                sides = " and ".join(str(Expression(side)) for side in both.children)
                named = "they" if both == Difference(one, other) else sides
                return model, f"{named} are {left:.{digits}f} and {right:.{digits}f}"
    return None
