"""How strong an omitted confounder must be (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long story short").

Its bias is the covariance of what it adds to the outcome's regression and to the Riesz representer, which the
Cauchy-Schwarz inequality bounds. A ratio is r exactly when its top less r times its bottom is 0, which is such a mean
too. For treatments in turn the bias is a sum of such covariances, one for each regression.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from docalc import progress
from docalc.errors import DocalcError, match_name
from docalc.estimation.diagnostics import Check, diagnose
from docalc.estimation.intervals import fieller
from docalc.estimation.plots import axes_for
from docalc.estimation.record import Fit, treatments_of
from docalc.expr.places import addends
from docalc.expression import Expression
from docalc.graph.graph import Graph, Names, as_names
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Difference, Expr, Number, Ratio, Term
from docalc.numeric.table import Array
from docalc.render.document import Block, Document, Equation, Facts, Grid, Paragraph

BENCHMARKS = 12  # each costs another fit
_LABELLED = 4


class Benchmark(NamedTuple):
    """An omitted confounder that is as strong as a measured one."""

    covariate: str
    outcome_share: float  # of the residual variance of the outcome that it would explain
    treatment_share: float  # likewise, of the representer's mean square
    low: float  # the range of the effect that it allows
    high: float
    without: float  # the estimate that leaves the measured one out


class _Ratio(NamedTuple):
    top: float
    bottom: float
    products: Array  # the mean products of the two representers, times the residuals' mean square


@dataclass(frozen=True, repr=False)
class Sensitivity(Check):
    """How strong an omitted confounder must be to explain an effect away, as `Estimate.sensitivity` gives it.

    Args:
        query: What was estimated.
        value: The estimate.
        interval: Its confidence interval.
        null: The value that means no effect.
        scale: The root mean square of the outcome's residuals, times that of the weights. It scales the bias.
        benchmarks: Each covariate's `outcome_share` and `treatment_share`, and the `low` and `high` that they allow.
        ratio: For a ratio, the figures of its numerator and denominator that `bounds` needs.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
    >>> effect = "P(success=yes | do(treatment=open)) - P(success=yes | do(treatment=keyhole))"
    >>> round(dc.estimate(effect, *stones).sensitivity().robustness_value, 3)
    0.057
    """

    query: Expression
    value: float
    interval: tuple[float, float]
    null: float
    scale: float
    benchmarks: tuple[Benchmark, ...]
    ratio: _Ratio | None = field(default=None, compare=False)

    @property
    def robustness_value(self) -> float:
        """The share of both outcome and treatment that a confounder must explain to bring the estimate to `null`."""
        return self._share(abs(self.value - self.null))

    @property
    def interval_robustness_value(self) -> float:
        """The share at which the interval, moved by the bias, reaches `null`."""
        return self._share(max(0, self.interval[0] - self.null, self.null - self.interval[1]))

    def bounds(self, outcome_share: float, treatment_share: float) -> tuple[float, float]:
        """The least and the greatest effect that a confounder of this strength allows.

        Args:
            outcome_share: The share of the outcome's residual variance that it explains.
            treatment_share: The share of the mean square of the true weights that is owed to it. That is D / (D + S),
                where S is the weights' mean square without it, and D that of the change that it makes to them.
        """
        if not all(isinstance(each, Real) and 0 <= each <= 1 for each in (outcome_share, treatment_share)):
            raise DocalcError("A confounder's strength is two shares between 0 and 1, as in bounds(0.05, 0.05).")
        if not (outcome_share and treatment_share):
            return self.value, self.value
        if treatment_share == 1:
            return -math.inf, math.inf
        strength = math.sqrt(outcome_share * treatment_share / (1 - treatment_share))
        if self.ratio:
            return fieller(*self.ratio, strength)
        return self.value - self.scale * strength, self.value + self.scale * strength

    def _share(self, distance: float) -> float:
        """The root of r * r / (1 - r) = (distance / scale) ** 2."""
        return 2 / (1 + math.hypot(1, 2 * self.scale / distance)) if distance else 0.0

    def document(self) -> Document:
        """The robustness values, then the measured covariates to compare them with."""
        words = (
            f"To bring the estimate to {self.null:g}, an omitted confounder must explain {self.robustness_value:.1%}"
            " of what the covariates leave unexplained in both the outcome and the treatment, or more of one and less"
            " of the other."
        )
        facts = [
            ("Robustness value", f"{self.robustness_value:.1%}"),
            ("For the interval", f"{self.interval_robustness_value:.1%}"),
            ("Meaning", words),
        ]
        blocks: list[Block] = [Equation(self.query.expr, f"= {self.value:z.4g}"), Facts(facts)]
        if self.benchmarks:
            rows = [
                [name, f"{outcome:.1%}", f"{treatment:.1%}", f"{low:z.4g} to {high:z.4g}", f"{without:z.4g}"]
                for name, outcome, treatment, low, high, without in self.benchmarks
            ]
            blocks.append(Paragraph("If an omitted confounder were as strong as a measured covariate:"))
            blocks.append(Grid(["Covariate", "Outcome", "Treatment", "Effect", "Estimate without it"], rows, 1))
        return Document("Sensitivity", blocks)

    def plot(self, axes: Any = None) -> Any:
        """Draw the worst-case effect against a confounder's two shares, with the measured covariates. Returns the axes.

        Args:
            axes: The matplotlib axes to draw on. By default, new ones.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
        >>> dc.estimate("P(success=yes | do(treatment=open))", *stones).sensitivity(null=0.5).plot().get_ylabel()
        'Share of the outcome explained'
        """
        axes, reach = axes_for(axes, 6.4, 4.4), max(1.5 * self.robustness_value, 0.02)
        points = np.array([[each.treatment_share, each.outcome_share] for each in self.benchmarks]).reshape(-1, 2)
        ends = np.minimum(1.25 * points.max(axis=0, initial=reach / 1.25), 0.98)
        across, up = np.meshgrid(*(end * np.linspace(0, 1, 80) ** 2 for end in ends))
        worst = np.vectorize(self.bounds, [float, float])(up, across)[int(self.value < self.null)]
        axes.clabel(
            axes.contour(across, up, worst, 6, colors="silver", linewidths=0.8, linestyles="solid"), colors="gray"
        )
        axes.contour(across, up, worst, [self.null], colors="C3")
        axes.plot([], [], "C3", label=f"The effect may be {self.null:g}")
        axes.plot(*[self.robustness_value] * 2, "C3D", label="Robustness value", clip_on=False)
        if self.benchmarks:
            axes.plot(*np.minimum(points, ends).T, "C0o", label="Measured covariates", clip_on=False)
        for at in np.argsort(-(points / ends).sum(axis=1))[:_LABELLED]:
            name, place = self.benchmarks[at].covariate, np.minimum(points[at], ends)
            lift = -12 if place[1] > 0.95 * ends[1] else 4  # the legend lies above
            axes.annotate(name, place, xytext=(5, lift), textcoords="offset points", parse_math=False)
        axes.set(xlabel="Share of the treatment explained", ylabel="Share of the outcome explained")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
        return axes

    def _data(self) -> dict[str, object]:
        about = ("value", "interval", "null", "scale", "robustness_value", "interval_robustness_value")
        benchmarks = [each._asdict() for each in self.benchmarks]
        return {"query": str(self.query), **{key: getattr(self, key) for key in about}, "benchmarks": benchmarks}


def analyse(
    query: Expression,
    formula: Expression,
    graph: Graph,
    fits: Sequence[Fit],
    interval: tuple[float, float],
    benchmarks: Names | None,
    null: float | None,
) -> Sensitivity:
    """The sensitivity of one number that comes from adjustment, or from the g-formula."""
    is_ratio = isinstance(query.expr, Ratio) and not ranges_of(query.expr)
    if not (_is_ratio(query.expr) if is_ratio else _is_linear(query.expr)):
        raise DocalcError(
            "Sensitivity analysis is for a mean, a probability, a difference, or a ratio of two means or risks of one "
            "outcome. Ask for the difference."
        )
    fits = [_completed(fit) for fit in fits]
    adjusts = bool(fits) and _adjusts(query, formula, graph, fits[0]) and bool(fits[0].sides) >= is_ratio
    if not adjusts and not (fits and _in_turn(graph, fits[0])):
        raise DocalcError(
            f"Sensitivity analysis is for an effect that is estimated by adjustment in one data set, unlike {query}. "
            'It also serves a mean or a difference under treatments in turn, by method="doubly robust" (--method). '
            "To allow for any confounder, add a <-> edge and ask for bounds."
        )
    if null is None and not (is_ratio or isinstance(query.expr, Difference)):
        raise DocalcError(f"{query} is no difference, so name the value that would mean no effect in null= (--null).")
    if not isinstance(null, Real | None) or not math.isfinite(null or 0):
        raise DocalcError(f"null is the number that means no effect, not {null!r}.")
    (fit,), null = fits, float(is_ratio if null is None else null)
    # The query and a policy keep the covariates that they read.
    read = [query.expr, *(term for term in formula.expr.terms() if not term.variables() <= set(graph.nodes))]
    measured = [name for name in fit.covariates if fit.without and all(name not in each.variables() for each in read)]
    measured = measured if adjusts else []
    if benchmarks is not None:
        measured = [match_name(name, measured, "covariate", "the formula") for name in as_names(benchmarks)]
    elif len(measured) > BENCHMARKS:
        balance = diagnose(query, fits).balance if fit.arms else ()
        ranked = [each.covariate for each in sorted(balance, key=lambda each: -abs(each.before))]
        worst = [name for label in ranked for name in measured if f"{label}=".startswith(f"{name}=")]
        measured = list(dict.fromkeys([*worst, *measured]))[:BENCHMARKS]
    residual, weights = _mean_squares(fit, fit.residuals, _representer(fit, null if is_ratio else None))
    scale = math.sqrt(residual * weights) if adjusts else sum(stage.scale for stage in fit.stages)
    if not scale:
        raise DocalcError(f"{fit.outcome} does not vary given its conditions, so nothing is left to explain.")
    found = Sensitivity(query, fit.value, interval, null, scale, ())
    if is_ratio:
        (top, bottom), both = (side.value for side in fit.sides), np.array([side.representer for side in fit.sides])
        products = residual * (both * fit.weights) @ both.T / fit.weights.sum()
        found = replace(found, scale=scale / abs(bottom), ratio=_Ratio(top, bottom, products))
    rows = [_benchmark(fit, name, found) for name in progress.track(measured, "Benchmarks", unit="covariate")]
    return replace(found, benchmarks=tuple(sorted(rows, key=lambda each: each.low)))


def _completed(fit: Fit) -> Fit:
    """The bounds lie around the method's own estimate, but their width takes both a regression and weights."""
    if not fit.complete:
        return fit
    other = fit.complete()
    sides = tuple(side._replace(value=own.value) for side, own in zip(other.sides, fit.sides, strict=True))
    return replace(other, value=fit.value, sides=sides, arms=fit.arms)


def _is_ratio(query: Expr) -> bool:
    """Of two terms that read the same function of the outcome."""
    sides = [(side, []) if isinstance(side, Term) else ranges_of(side) for side in query.children]
    return all(sides) and len({(type(s[0]), frozenset(s[0].outcome), frozenset(s[1])) for s in sides if s}) == 1


def _is_linear(query: Expr) -> bool:
    return all(isinstance(part, Term | Number) or ranges_of(part) for _, part in addends(query))


def _adjusts(query: Expression, formula: Expression, graph: Graph, fit: Fit) -> bool:
    """Whether there is one regression of the outcome, on the treatments and on what comes before them."""
    treatments = [name for name in (*treatments_of(query.expr), *fit.treatments) if name in graph.nodes]
    if not (fit.outcome and fit.treatments and fit.representer.any()) or formula.idle:
        return False
    others = formula.expr.variables().intersection(graph.nodes) - {fit.outcome, *treatments}
    return others <= set(fit.covariates) and others.isdisjoint(graph.possible_descendants(treatments))


def _in_turn(graph: Graph, fit: Fit) -> bool:
    """Whether each regression is on some more treatments than the one before it, and on what comes before those."""
    stages = sorted({stage[:2] for stage in fit.stages}, key=lambda stage: len(stage[0]))
    earlier = [frozenset[str](), *(treatments for treatments, _ in stages)]
    return len(stages) > 1 and all(
        before < treatments and covariates.isdisjoint(graph.possible_descendants(earlier[-1] - before))
        for before, (treatments, covariates) in zip(earlier, stages, strict=False)
    )


def _representer(fit: Fit, ratio: float | None) -> Array:
    """For a ratio, that of its top less so many times its bottom."""
    return fit.representer if ratio is None else fit.sides[0].representer - ratio * fit.sides[1].representer


def _mean_squares(fit: Fit, residuals: Array, representer: Array) -> tuple[float, float]:
    """Only the rows that the estimate reads can bias it."""
    residuals = np.where(fit.representer != 0, np.nan_to_num(residuals), 0)
    one, other = (float(np.average(each**2, weights=fit.weights)) for each in (residuals, representer))
    return one, other


def _benchmark(fit: Fit, name: str, found: Sensitivity) -> Benchmark:
    """The gains from adding the covariate last, which Chernozhukov et al. take as the shares of one like it.

    Each is the mean square of a change. The change in a mean square is the same, but noise can make it negative.
    """
    assert fit.without
    shorter = fit.without([name])
    long, short = (_representer(each, fit.value if found.ratio else None) for each in (fit, shorter))
    gains = _mean_squares(fit, fit.residuals - shorter.residuals, long - short)
    outcome, treatment = np.minimum(np.divide(gains, _mean_squares(fit, fit.residuals, short)), 1).tolist()
    return Benchmark(name, outcome, treatment, *found.bounds(outcome, treatment), shorter.value)
