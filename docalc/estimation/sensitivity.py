"""How strong an omitted confounder must be (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long story short").

Its bias is the covariance of what it adds to the outcome's regression and to the Riesz representer, which the
Cauchy-Schwarz inequality bounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from docalc import progress
from docalc.errors import DocalcError, match_name
from docalc.estimation.diagnostics import Check, diagnose
from docalc.estimation.plots import axes_for
from docalc.estimation.record import Fit, treatments_of
from docalc.expression import Expression
from docalc.graph.graph import Graph, Names, as_names
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Additive, Difference, Expr, Number, Term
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


@dataclass(frozen=True, repr=False)
class Sensitivity(Check):
    """How strong an omitted confounder must be to explain an effect away, as `Estimate.sensitivity` gives it.

    Args:
        query: What was estimated.
        value: The estimate.
        interval: Its confidence interval.
        null: The value that means no effect.
        scale: The root of the product of the residuals' and the representer's mean squares.
        benchmarks: Each covariate's `outcome_share` and `treatment_share`, and the `low` and `high` that they allow.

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
            treatment_share: The share of the mean square of the true weights that is owed to it.
        """
        if not all(isinstance(each, Real) and 0 <= each <= 1 for each in (outcome_share, treatment_share)):
            raise DocalcError("A confounder's strength is two shares between 0 and 1, as in bounds(0.05, 0.05).")
        bias = float(_bias(self.scale, outcome_share, treatment_share))
        return self.value - bias, self.value + bias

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
        worst = self.value - math.copysign(1, self.value - self.null) * _bias(self.scale, up, across)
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
            axes.annotate(name, place, xytext=(5, 4), textcoords="offset points", parse_math=False)
        axes.set(xlabel="Share of the treatment explained", ylabel="Share of the outcome explained")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
        return axes

    def _data(self) -> dict[str, object]:
        about = ("value", "interval", "null", "scale", "robustness_value", "interval_robustness_value")
        benchmarks = [each._asdict() for each in self.benchmarks]
        return {"query": str(self.query), **{key: getattr(self, key) for key in about}, "benchmarks": benchmarks}


def _bias(scale: float, outcome_share: Any, treatment_share: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = np.divide(treatment_share, 1 - treatment_share)
        return np.where(scale * outcome_share > 0, scale * np.sqrt(outcome_share * odds), 0)


def analyse(
    query: Expression,
    formula: Expression,
    graph: Graph,
    fits: Sequence[Fit],
    interval: tuple[float, float],
    benchmarks: Names | None,
    null: float | None,
) -> Sensitivity:
    """The sensitivity of one number that comes from adjustment."""
    if not _is_linear(query.expr):
        raise DocalcError("Sensitivity analysis is for a mean, a probability or a difference. Ask for the difference.")
    if not fits or not _adjusts(query, formula, graph, fits[0]):
        raise DocalcError(
            f"Sensitivity analysis is for an effect that is estimated by adjustment in one data set, unlike {query}. "
            "To allow for any confounder, add a <-> edge and ask for bounds."
        )
    if null is None and not isinstance(query.expr, Difference):
        raise DocalcError(f"{query} is no difference, so name the value that would mean no effect in null= (--null).")
    if not isinstance(null, Real | None) or not math.isfinite(null or 0):
        raise DocalcError(f"null is the number that means no effect, not {null!r}.")
    (fit,) = fits
    measured = [name for name in fit.covariates if name not in query.expr.variables()] if fit.without else []
    if benchmarks is not None:
        measured = [match_name(name, measured, "covariate", "the formula") for name in as_names(benchmarks)]
    elif len(measured) > BENCHMARKS:
        balance = diagnose(query, fits).balance if fit.arms else ()
        ranked = [each.covariate for each in sorted(balance, key=lambda each: -abs(each.before))]
        found = [name for label in ranked for name in measured if f"{label}=".startswith(f"{name}=")]
        measured = list(dict.fromkeys([*found, *measured]))[:BENCHMARKS]
    scale = math.sqrt(math.prod(_mean_squares(fit, fit.residuals, fit.representer)))
    if not scale:
        raise DocalcError(f"{fit.outcome} does not vary given its conditions, so nothing is left to explain.")
    rows = [_benchmark(fit, name, scale) for name in progress.track(measured, "Benchmarks", unit="covariate")]
    rows.sort(key=lambda each: each.low)
    return Sensitivity(query, fit.value, interval, float(null or 0), scale, tuple(rows))


def _is_linear(query: Expr) -> bool:
    if isinstance(query, Additive):
        return all(map(_is_linear, query.children))
    return isinstance(query, Term | Number) or bool(ranges_of(query))


def _adjusts(query: Expression, formula: Expression, graph: Graph, fit: Fit) -> bool:
    """Whether there is one regression of the outcome, on the treatments and on what comes before them."""
    treatments = [name for name in treatments_of(query.expr) if name in graph.nodes]
    if not (fit.outcome and fit.treatments and fit.representer.any()) or formula.idle:
        return False
    others = formula.expr.variables() - {fit.outcome, *treatments}
    return others <= set(fit.covariates) and others.isdisjoint(graph.possible_descendants(treatments))


def _mean_squares(fit: Fit, residuals: Array, representer: Array) -> tuple[float, float]:
    """Only the rows that the estimate reads can bias it."""
    residuals = np.where(fit.representer != 0, np.nan_to_num(residuals), 0)
    one, other = (float(np.average(each**2, weights=fit.weights)) for each in (residuals, representer))
    return one, other


def _benchmark(fit: Fit, name: str, scale: float) -> Benchmark:
    """The gains from adding the covariate last, which Chernozhukov et al. take as the shares of one like it.

    Each is the mean square of a change. The change in a mean square is the same, but noise can make it negative.
    """
    assert fit.without
    shorter = fit.without([name])
    gains = _mean_squares(fit, fit.residuals - shorter.residuals, fit.representer - shorter.representer)
    shares = np.minimum(np.divide(gains, _mean_squares(fit, fit.residuals, shorter.representer)), 1).tolist()
    bias = float(_bias(scale, *shares))
    return Benchmark(name, shares[0], shares[1], fit.value - bias, fit.value + bias, shorter.value)
