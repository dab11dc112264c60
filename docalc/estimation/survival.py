"""Survival curves in discrete time: the chance of no event so far, after each period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from docalc import progress
from docalc.data.labels import natural_key
from docalc.errors import DocalcError
from docalc.estimation.cases import stacked
from docalc.estimation.record import Fit, asked_terms
from docalc.estimation.result import Estimate, Evidence
from docalc.expr.places import transform
from docalc.graph.graph import Graph
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expr, Term
from docalc.numeric.table import Array, Table, states_of

PERIOD = "Period"


@dataclass(frozen=True, eq=False)
class _Points:
    """What the estimates of a curve's points have kept of the rows."""

    points: Sequence[Evidence]

    @property
    def fits(self) -> Sequence[Fit]:
        return [fit for point in self.points for fit in point.fits]

    def influence(self) -> Array:
        found = [point.influence() for point in self.points]
        if len({each.shape for each in found}) > 1:
            raise DocalcError("The points of this curve rest on different rows. Estimate one without survival=.")
        return np.stack(found, 1)


def survival_curve(query: Expr, graph: Graph, estimator: Callable[[Expr], Estimate]) -> Estimate:
    """The query with its outcomes up to each one in turn, in the graph's order."""
    outcomes = _outcomes(query, graph)
    counts = progress.track(range(1, len(outcomes) + 1), "Estimating", unit="period")
    points = [estimator(_up_to(query, outcomes[:count], graph)) for count in counts]
    last, axis = points[-1], PERIOD + "_" * (PERIOD in points[-1].axes)
    note = f"The query and the formula are those of {outcomes[-1]}. An earlier period leaves out the later outcomes."
    kept = [point.evidence for point in points if point.evidence]
    found = replace(
        stacked(points, {axis: tuple(outcomes)}),
        query=last.query,
        formula=last.formula,
        notes=(note, *dict.fromkeys(note for point in points for note in point.notes)),
        evidence=_Points(kept) if len(kept) == len(points) else None,
        proof=last.proof,
        curve=axis,
    )
    if not (isinstance(query, Term) or ranges_of(query)):
        return found

    def falling(table: float | Table) -> Table:
        """Each point has models of its own, so noise can make the curve rise. Sorting brings it nearer the truth."""
        assert isinstance(table, Table)
        return Table(states_of(table), -np.sort(-table.values, axis=0), table.name)

    return replace(found, value=falling(found.value), interval=(falling(found.interval[0]), falling(found.interval[1])))


def _outcomes(query: Expr, graph: Graph) -> list[str]:
    terms = asked_terms(query)
    sets = {frozenset(event.variable for event in term.outcome) for term in terms}
    stated = all(type(term) is Term and all(isinstance(e.value, str) for e in term.outcome) for term in terms)
    if len(sets) != 1 or not stated or any(term.counterfactual for term in terms) or graph.undirected:
        raise DocalcError(
            "survival= (--survival) takes a DAG and the chance of no event in every period, as in "
            "P(Y1=0, Y2=0, Y3=0 | do(X=1)), or a difference or ratio of two such chances."
        )
    (names,) = sets
    return sorted(names, key=lambda name: (len(names & set(graph.ancestors([name]))), natural_key(name)))


def _up_to(query: Expr, outcomes: Sequence[str], graph: Graph) -> Expr:
    """A setting that can affect neither those outcomes nor the conditions is left out, unless it is an axis."""
    later = set(_outcomes(query, graph)).difference(outcomes)
    conditions = [event.variable for term in asked_terms(query) for event in term.given]
    causes = graph.ancestors([*outcomes, *conditions])

    def shortened(term: Expr) -> Expr:
        if not isinstance(term, Term):
            return term
        do = [event for event in term.do if event.variable in causes or not isinstance(event.value, str)]
        return Term([event for event in term.outcome if event.variable not in later], do, term.given)

    return transform(query, shortened) if later else query
