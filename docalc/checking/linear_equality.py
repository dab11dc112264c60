"""Whether two expressions are equal in every linear model of a graph."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from docalc.checking.linear_counterexample import MOST_NODES, random_linear_model, with_numbers
from docalc.errors import DocalcError, told_apart
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.binding import part_at, replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.linear_ambiguity import compared
from docalc.kernel.proof import Step
from docalc.kernel.terms import Difference, Expr, Term
from docalc.network.linear import LinearModel
from docalc.search.linear.knowledge import Knowledge
from docalc.search.linear.reduction import without_conditions

_DRAWS = 10
_ROUNDING = 1e-7


def linear_steps(graph: Graph, one: Expr, other: Expr) -> list[Step] | None:
    """From one side to the other, if they are one function of the parameters, whatever the errors' distribution.

    A conditional mean is a straight line where rule 2 makes its conditions an intervention.
    """
    known = Knowledge(graph)
    for (left, there), (right, back) in [
        ((one, []), (other, [])),
        [without_conditions(each, known, every=True) for each in (one, other)],
    ]:
        with suppress(Rejected):  # a probability has no value at the trial model
            if known.model.value(left) == known.model.value(right):
                return [*there, *[Step("linearity", (), right)] * (left != right), *_undone(other, back)]
    return None


def _undone(line: Expr, steps: Sequence[Step]) -> list[Step]:
    """The steps that lead back to the line."""
    found = []
    for step in steps:
        found.append(step._replace(after=part_at(line, step.place)))
        line = replace_at(line, step.place, step.after)
    return found[::-1]


def linear_refutation(graph: Graph, one: Expr, other: Expr) -> tuple[LinearModel, str] | None:
    """A model with normal errors in which the two differ, and its numbers in words. Distributions go by their means."""
    means = isinstance(one, Term) and isinstance(other, Term) and one.outcome == other.outcome
    both = with_numbers(Difference(*map(compared, (one, other))) if means else Difference(one, other), graph)
    # Declared states tie a variable's means to each other and to its variance, and a normal variable has no states.
    if any(event.variable in graph.states for term in both.terms() for event in (*term.outcome, *term.given)):
        return None
    rng = np.random.default_rng(0)
    for draw in range(_DRAWS if len(graph.nodes) <= MOST_NODES else 0):
        with suppress(DocalcError, np.linalg.LinAlgError):
            model = random_linear_model(graph, rng)
            if draw >= _DRAWS // 2:  # a model without constants is easier to read, and is tried first
                model = LinearModel(graph, model.slopes, model.errors, rng.uniform(-2, 2, len(graph.nodes)).round(2))
            left, right = (float(model.query(Expression(side))) for side in both.children)
            if abs(left - right) > _ROUNDING * max(1, abs(left), abs(right)):
                sides = " and ".join(str(Expression(side)) for side in both.children)
                named = "they" if both == Difference(one, other) else sides
                return model, f"{named} are {told_apart(left, right)}"
    return None
