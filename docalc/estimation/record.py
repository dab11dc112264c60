"""What an estimate leaves behind, row by row, for diagnostics and sensitivity analysis."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from docalc.expr.places import settings
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expr, Indicator, Term
from docalc.numeric.table import Array, Codes, Mask


class Arm(NamedTuple):
    """The rows with some treatment, as they are weighted to stand for a population.

    For a dose, the members are the rows that lie nearest to it, and the model's weights reach the other rows too.
    """

    label: str  # as in "X=1"
    covariates: tuple[str, ...]  # those that the weights should balance
    members: Mask
    weights: Array  # the Riesz representer, scaled to a mean of 1 over all rows; 0 outside the arm
    target: Array  # each row's weight in the population that the arm stands for, with a mean of 1
    propensity: Array  # each row's chance of being a member, given the covariates
    dose: bool = False


class Side(NamedTuple):
    """The top or the bottom of a ratio."""

    value: float
    representer: Array


class Stage(NamedTuple):
    """One regression of the g-formula, in one arm."""

    treatments: frozenset[str]
    covariates: frozenset[str]
    scale: float  # the root of the product of its residuals' and its representer's mean squares


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """One number of an estimate. Each array has an entry for each row, and every mean of one takes `weights`.

    The rows are not those of the data: they are sorted, and equal ones are merged.
    """

    value: float
    columns: Mapping[str, Array]  # a discrete one holds the positions of its states, and a blank is NaN
    states: Mapping[str, Sequence[str]]  # of the discrete columns
    weights: Array  # counts, or sampling weights that are scaled to add up to the effective sample size
    observations: Array  # how many each row stands for: its count, or 1 if it has a sampling weight
    units: Codes | None  # the cluster of each row, or with sampling weights alone its own number; None for counts
    influence: Array  # with a mean of 0: to first order, the estimate's error is the mean of the true values
    treatments: tuple[str, ...]
    covariates: tuple[str, ...]  # the other conditions of the outcome's regression
    outcome: str | None  # None unless the formula has regressions of just one outcome
    representer: Array  # the factor of each residual in the estimate, with its sign, added up over the arms
    residuals: Array  # of the outcome's regression, out of fold; 0 in the rows that it does not read
    arms: tuple[Arm, ...]
    # The same number on the same rows, with these covariates in no model. None unless the formula is an adjustment.
    without: "Callable[[Collection[str]], Fit] | None" = None
    sides: tuple[Side, ...] = ()  # of a ratio
    stages: tuple[Stage, ...] = ()  # where fitted models work out the g-formula
    # Where the method gives no residuals or no representer: the same number by one that gives both.
    complete: "Callable[[], Fit] | None" = None


def written_terms(query: Expr) -> list[tuple[Term, Sequence[Indicator]]]:
    """Each term as it was written, with its ranges."""
    found, pending = list[tuple[Term, Sequence[Indicator]]](), [query]
    while pending:
        if ranged := ranges_of(part := pending.pop()):
            found.append(ranged)
        elif isinstance(part, Term):
            found.append((part, ()))
        else:
            pending += reversed(part.children)
    return found


def asked_terms(query: Expr) -> list[Term]:
    """The query's terms without those that only weight a range, as P(Age) does in E[Y | Age>=65]."""
    return [term for term, _ in written_terms(query)]


def outcomes_of(query: Expr) -> list[str]:
    return sorted({event.variable for term in asked_terms(query) for event in term.outcome})


def treatments_of(query: Expr) -> list[str]:
    """The variables that the query sets, by do() or in a subscript."""
    return sorted(settings(query))
