"""From the influence values of one number to its standard error and its interval."""

from itertools import product

import numpy as np

from docalc.errors import DocalcError
from docalc.estimation import intervals
from docalc.estimation.fitted.estimator import Estimated
from docalc.estimation.fitted.reading import Sample
from docalc.estimation.record import Fit
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Expr, Ratio
from docalc.syntax.printer import printed


def summary(
    query: Expr, number: Estimated, sample: Sample, level: float, possible: intervals.Range, is_share: bool
) -> tuple[float, float, float, float]:
    """The value, the ends of its interval and its standard error. Studies are independent, so their variances add."""
    covariance, unsure = number.noise.copy(), 0.0
    for own, design in sample.designs():
        weights = sample.rows.weights[own]
        influence = number.influence[:, own] * weights.sum() / sample.rows.total
        influence -= np.average(influence, 1, weights)[:, None]
        covariance += (part := design.covariance(influence))
        unsure += part[0, 0] ** 2 / design.degrees_of_freedom(influence[0])
    value, error = float(np.clip(number.values[0], *possible)), float(np.sqrt(covariance[0, 0]))
    if not np.isfinite(value + error):
        raise DocalcError(
            f"A model gave no number for {printed(query)}. Pass another outcome_model or treatment_model."
        )
    freedom = error**4 / unsure if unsure else np.inf  # Welch and Satterthwaite's
    z = intervals.quantile(level, min(freedom, _fewest_clusters(number.fit, sample) - 1))
    if isinstance(query, Ratio) and not ranges_of(query) and possible[0] < 0 and len(number.values) > 1:
        ends = intervals.fieller(number.values[1], number.values[2], covariance[1:, 1:], z)
    else:
        ends = intervals.from_margin(query, value, z * error, possible, is_share)
    low, high = np.clip(ends, *possible)
    return value, low, high, error


def _fewest_clusters(fit: Fit, sample: Sample) -> float:
    """In any arm or subgroup. The residuals of a lone cluster add up to 0, which would pass for no noise."""
    groups = {f"with {arm.label}": arm.members for arm in fit.arms if not arm.dose}
    groups["that the query is about"] = abs(fit.influence) > 1e-9 * abs(fit.influence).max()
    fewest = np.inf
    for (own, design), (which, members) in product(sample.designs(), groups.items()):
        if design.clusters is not None and (count := len(np.unique(design.clusters[members[own]]))):
            if count == 1:
                raise DocalcError(
                    f"All the rows {which} lie in one cluster, so nothing shows how clusters differ. Use more "
                    "clusters, or leave out cluster= (--cluster) to speak of these alone."
                )
            fewest = min(fewest, count)
    return fewest
