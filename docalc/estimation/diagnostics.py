"""Overlap, balance and weights: how far the rows with each treatment can stand for the population."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from docalc.errors import DocalcError, listing, match_name
from docalc.estimation.instruments import WEAK, FirstStage, Overidentification, instrument_facts
from docalc.estimation.plots import axes_for
from docalc.estimation.record import Arm, Fit
from docalc.expression import Expression
from docalc.numeric.table import Array
from docalc.render.document import Block, Document, Equation, Facts, Grid, Heading, Paragraph
from docalc.render.result import Result

PLOTS = "balance", "overlap"
BALANCED = 0.1  # the customary limit on a standardised mean difference (Austin, 2009)
_RARE = 0.05
_HEAVY = 0.1
_PLOTTED_COVARIATES = 30
_BINS = np.linspace(0, 1, 26)


class Weighting(NamedTuple):
    """The rows with one treatment, as they are weighted to stand for the population."""

    arm: str
    rows: float
    effective_size: float  # Kish's
    largest_weight: float  # one observation's share of the arm's weight
    least_propensity: float
    rare: float  # the share of the population whose propensity is under 0.05


class Balance(NamedTuple):
    """An arm's mean less the population's, in the population's standard deviations."""

    covariate: str  # a discrete one with its state that is furthest off
    arm: str
    before: float
    after: float  # weighting


class Check(Result):
    """A result about an estimate, whose document starts with the query."""

    def section(self) -> list[Block]:
        """The blocks that go into the estimate's own document."""
        title, (_, *blocks), _ = self.document()
        return [Heading(title), *blocks]


@dataclass(frozen=True, repr=False)
class Diagnostics(Check):
    """Overlap, balance, effective sample size and extreme weights, as `Estimate.diagnostics` gives them.

    Args:
        query: What was estimated.
        arms: For each treatment its `rows`, `effective_size`, `largest_weight`, `least_propensity` and `rare` share.
        balance: For each covariate and arm, the standardised mean difference `before` and `after` weighting.
        histograms: For each arm, the shares of its own rows and of the others in 25 bins of its propensity.
        first_stage, overidentification: As in `Estimate`, if there are instruments. A linear estimate has no arms.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
    >>> (arm,) = dc.estimate("P(success=yes | do(treatment=open))", *stones).diagnostics().arms
    >>> arm.rows, round(arm.effective_size)
    (350.0, 256)
    """

    query: Expression
    arms: tuple[Weighting, ...]
    balance: tuple[Balance, ...]
    histograms: tuple[Array, ...] = field(compare=False)
    first_stage: tuple[FirstStage, ...] = ()
    overidentification: Overidentification | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What calls for a closer look, a sentence each."""
        notes = []
        if off := dict.fromkeys(each.covariate for each in self.balance if abs(each.after) > BALANCED):
            notes.append(f"Weighting leaves {listing(off)} off by more than {BALANCED}, so the outcome model matters.")
        for each in self.arms:
            if each.rare > _RARE:
                notes.append(f"{each.rare:.0%} of the population has a chance under {_RARE} of {each.arm}.")
            if each.largest_weight > _HEAVY:
                notes.append(f"One row has {each.largest_weight:.0%} of the weight of {each.arm}.")
        return tuple(notes)

    def document(self) -> Document:
        """A table of the arms, one of the covariates, and the notes."""
        header = ["Arm", "Rows", "Effective size", "Largest weight", "Least propensity", f"Under {_RARE}"]
        arms = [
            [arm, f"{rows:,.0f}", f"{size:,.0f}", f"{largest:.1%}", f"{least:.3f}", f"{rare:.1%}"]
            for arm, rows, size, largest, least, rare in self.arms
        ]
        blocks: list[Block] = [Equation(self.query.expr), *[Grid(header, arms, 1)] * bool(arms)]
        if self.balance:
            rows = [[name, arm, f"{before:z.3f}", f"{after:z.3f}"] for name, arm, before, after in self.balance]
            blocks.append(Paragraph("Standardised mean differences from the population, before and after weighting:"))
            blocks.append(Grid(["Covariate", "Arm", "Before", "After"], rows, 2))
        facts = [*instrument_facts(self.first_stage, self.overidentification), *(("Note", note) for note in self.notes)]
        return Document("Diagnostics", [*blocks, Facts(facts)])

    def plot(self, axes: Any = None, kind: str | None = None) -> Any:
        """Draw the balance or the overlap, and return the axes.

        Args:
            axes: The matplotlib axes to draw on. By default, new ones.
            kind: "balance" for each covariate's greatest difference, which is the default if there are covariates; or
                "overlap" for the last arm's propensity, among its own rows and among the others.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
        >>> dc.estimate("P(success=yes | do(treatment))", *stones).diagnostics().plot(kind="overlap").get_xlabel()
        'Propensity for treatment=open'
        """
        if not self.arms:
            return self._strength_plot(axes_for(axes, 6.4, 1.3 + 0.3 * len(self.first_stage)))
        if match_name(kind or PLOTS[not self.balance], PLOTS, "plot", "the diagnostics") == "overlap":
            return self._overlap_plot(axes_for(axes, 6.4, 3))
        worst: dict[str, Array] = {}
        for name, _, *ends in self.balance:
            worst[name] = np.maximum(worst.get(name, 0), np.abs(ends))
        names = sorted(worst, key=lambda name: -worst[name].max())[:_PLOTTED_COVARIATES]
        axes, places = axes_for(axes, 6.4, 1.5 + 0.25 * len(names)), range(len(names))
        axes.plot([worst[name][0] for name in names], places, "o", fillstyle="none", label="Before weighting")
        axes.plot([worst[name][1] for name in names], places, "o", label="After", clip_on=False)
        axes.axvline(BALANCED, color="gray", linestyle=":", linewidth=1)
        axes.set_yticks(places, names, parse_math=False)
        axes.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6), xlabel="Absolute standardised mean difference")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return axes

    def _strength_plot(self, axes: Any) -> Any:
        names, strengths, _ = zip(*self.first_stage, strict=True)
        axes.plot(strengths, range(len(names)), "o")
        axes.axvline(WEAK, color="gray", linestyle=":", linewidth=1)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), xlabel="First-stage F")
        return axes

    def _overlap_plot(self, axes: Any) -> Any:
        label = self.arms[-1].arm
        for shares, name in zip(self.histograms[-1], ("Rows with it", "Other rows"), strict=True):
            axes.stairs(shares, _BINS, fill=True, alpha=0.5, label=name)
        axes.set_xlabel(f"Propensity for {label}", parse_math=False)
        axes.set(xlim=(0, 1), ylabel="Share of the rows")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return axes

    def _data(self) -> dict[str, object]:
        return {
            "query": str(self.query),
            "arms": [each._asdict() for each in self.arms],
            "balance": [each._asdict() for each in self.balance],
            "notes": self.notes,
            **{key: getattr(self, key) for key in ("first_stage", "overidentification") if getattr(self, key)},
        }


def diagnose(query: Expression, fits: Sequence[Fit]) -> Diagnostics:
    """Each arm once, though several numbers of the answer may use it."""
    arms: dict[str, tuple[Fit, Arm]] = {}
    for fit in fits:
        for arm in fit.arms:
            if arm.label not in arms or len(arm.covariates) > len(arms[arm.label][1].covariates):
                arms[arm.label] = fit, arm
    if not arms:
        raise DocalcError(
            f"Diagnostics are for an estimate that weights rows by a treatment, unlike {query}. For counts from "
            'several data sets, use method="doubly robust" (--method).'
        )
    pairs = [arms[label] for label in sorted(arms)]
    names = dict.fromkeys(name for _, arm in pairs for name in arm.covariates)
    balance = [_balance(fit, arm, name) for name in names for fit, arm in pairs if name in arm.covariates]
    weightings, histograms = (tuple(each(*pair) for pair in pairs) for each in (_weighting, _histogram))
    return Diagnostics(query, weightings, tuple(filter(None, balance)), histograms)  # type: ignore[arg-type]


def _weighting(fit: Fit, arm: Arm) -> Weighting:
    masses, known = fit.weights * arm.weights, (arm.target > 0) & ~np.isnan(arm.propensity)
    singles = masses / fit.observations
    return Weighting(
        arm.label,
        round(float(fit.observations @ arm.members), 6),
        float(masses.sum() ** 2 / (masses @ singles)),
        float(abs(singles).max() / masses.sum()),
        float(arm.propensity[known].min()),
        float(np.average(arm.propensity < _RARE, weights=fit.weights * arm.target)),
    )


def _histogram(fit: Fit, arm: Arm) -> Array:
    known = ((arm.target > 0) | arm.members) & ~np.isnan(arm.propensity)
    groups = [fit.weights * known * chosen for chosen in (arm.members, ~arm.members)]
    chances = np.nan_to_num(arm.propensity).clip(0, 1)
    return np.array([np.histogram(chances, _BINS, weights=each / (each.sum() or 1))[0] for each in groups])


def _balance(fit: Fit, arm: Arm, name: str) -> Balance | None:
    column, states = fit.columns[name], fit.states.get(name)
    seen = ~np.isnan(column)
    groups = [(fit.weights * each)[seen] for each in (arm.target, arm.members, arm.weights)]
    if not all(each.any() for each in groups) or not np.ptp(column[seen]):
        return None
    if states:
        means = np.array([np.bincount(column[seen].astype(np.intp), each, len(states)) / each.sum() for each in groups])
        variances = means[0] * (1 - means[0])
    else:
        means = np.array([[np.average(column[seen], weights=each)] for each in groups])
        variances = np.array([np.average((column[seen] - means[0]) ** 2, weights=groups[0])])
    gaps = (means[1:] - means[0]) / np.sqrt(np.where(variances > 1e-12 * variances.max(), variances, math.inf))
    at = len(variances) - 1 if len(variances) <= 2 else int(abs(gaps).max(axis=0).argmax())
    return Balance(f"{name}={states[at]}" if states else name, arm.label, *gaps[:, at].tolist())
