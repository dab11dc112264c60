"""A number from data, with all that it rests on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

import numpy as np

from docalc import limits
from docalc.data.dataset import Dataset
from docalc.data.labels import NA_LABELS
from docalc.errors import DocalcError, NotIdentifiable, listing
from docalc.estimation.diagnostics import Diagnostics, diagnose
from docalc.estimation.instruments import FirstStage, Overidentification, instrument_facts
from docalc.estimation.plots import axes_for, plot_svg
from docalc.estimation.record import Fit
from docalc.estimation.sensitivity import Sensitivity, analyse
from docalc.estimation.variance import Design
from docalc.expression import Expression
from docalc.graph.graph import Names
from docalc.identification import Possibility
from docalc.kernel.graph import Edge
from docalc.kernel.ranges import ranges_of
from docalc.kernel.terms import Difference, Expr, Ratio
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Array, Cellwise, Table, table_data
from docalc.proof.proof import Proof
from docalc.render.document import Block, Document, Equation, Facts, Grid, Picture
from docalc.search.answer import undirected_text

PLOTTED_CELLS = 200
UNBOUNDED_RATIO = "The data cannot tell the divisor from 0, so the interval has no ends."
WEIGHTS_AS_COUNTS = "The weights are taken as counts. The interval holds only if their sum is the size of the sample."


class Interval(NamedTuple):
    """A confidence interval.

    Args:
        low, high: Its two ends. Each is a Table where the query leaves a value open.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
    >>> round(dc.estimate("P(success=yes | do(treatment=open))", *stones).interval.low, 2)
    0.79
    """

    low: float | Table
    high: float | Table


class Cell(NamedTuple):
    """A combination of values that the formula conditions on, with its number of rows.

    Args:
        where: The values, as text.
        rows: How many rows have them: the sum of the weights, if those are counts.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
    >>> dc.estimate("P(success=yes | do(treatment=open))", *stones).thinnest[0].rows
    87.0
    """

    where: str
    rows: float


class Evidence(Protocol):
    """What an estimator keeps of the rows."""

    @property
    def fits(self) -> Sequence[Fit]:
        """One for each number of the answer, or none."""

    def influence(self) -> Array:
        """An axis for the rows, then the answer's axes."""


@dataclass(frozen=True, repr=False)
class Estimate(Cellwise):
    """The value of a query, with its interval. Each number is a Table where the query leaves a value open.

    Args:
        query: What was asked.
        formula: What was worked out from the data.
        value: The estimate.
        interval: The low and the high end of the confidence interval.
        method: How the value and the interval came about, in a few words.
        rows: How many rows were used: the sum of the weights, if those are counts.
        standard_error: The standard error of the value, or NaN.
        level: The interval's confidence level.
        dropped: How many rows were left out for their blanks.
        continuous: The columns that were taken as continuous.
        thinnest: The formula's conditions that have the fewest rows.
        curve: The axis along which the numbers form a curve, as over doses or periods, or else None.
        notes: What else a reader should know, in whole sentences.
        possibilities: For a pattern, the estimate in each part of its class, or None where the data give none.
        deciding: The undirected edges of a pattern on whose direction the value depends.
        evidence: What the estimator kept of the rows, for `influence`, `diagnostics` and `sensitivity`.
        proof: The checked proof of the formula, or None where the answer has several.
        first_stage: In a linear model or among compliers, the strength of the instruments or of other divisors.
        overidentification: With spare instruments, the `statistic`, `df` and `p` of Hansen's test that they agree.
        confidence_set: For one number in a linear model, the pieces that `interval` spans.

    >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
    >>> found = dc.estimate("P(success=yes | do(treatment=open))", *stones)
    >>> round(found.value, 2), round(found.interval.low, 2), found.rows
    (0.83, 0.79, 700.0)
    """

    query: Expression
    formula: Expression
    value: float | Table
    interval: tuple[float | Table, float | Table]
    method: str
    rows: float
    standard_error: float | Table = math.nan
    level: float = 0.95
    dropped: float = 0.0
    continuous: tuple[str, ...] = ()
    thinnest: tuple[Cell, ...] = ()
    notes: tuple[str, ...] = ()
    possibilities: "tuple[Possibility[Estimate | None], ...]" = ()
    deciding: tuple[Edge, ...] = ()
    evidence: Evidence | None = field(default=None, compare=False)
    proof: Proof | None = field(default=None, compare=False)
    curve: str | None = None
    first_stage: tuple[FirstStage, ...] = ()
    overidentification: Overidentification | None = None
    confidence_set: tuple[Interval, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "interval", Interval(*map(_plain, self.interval)))
        for name in ("value", "standard_error"):
            object.__setattr__(self, name, _plain(getattr(self, name)))

    @property
    def influence(self) -> Array:
        """The influence value of each row that was used, in the data's order. The error is about their weighted mean.

        The first axis runs over the rows, one data set after the other, and any further axes are those of the value.

        >>> dc.estimate("E[Y | do(X=1)]", "X -> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}).influence.tolist()
        [0.0, 0.0, -1.0, 1.0]
        """
        return self._evidence().influence()

    def diagnostics(self) -> Diagnostics:
        """Overlap, balance, effective sample size and extreme weights, for each treatment that rows are weighted by.

        For an effect among compliers, they also give the instrument's strength. For a linear model, they give only the
        instruments' strength and the test of overidentification.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
        >>> round(dc.estimate("P(success=yes | do(treatment=open))", *stones).diagnostics().balance[0].before, 2)
        -0.52
        """
        if self.formula.expr.covariances() and not self.first_stage:
            raise DocalcError("In a linear model, diagnostics are about instruments, and this estimate has none.")
        fits = self._evidence().fits if self.evidence or not self.first_stage else ()
        if self.first_stage and not any(fit.arms for fit in fits):
            return Diagnostics(self.query, (), (), (), self.first_stage, self.overidentification)
        return replace(diagnose(self.query, fits), first_stage=self.first_stage)

    def sensitivity(self, benchmarks: Names | None = None, null: float | None = None) -> Sensitivity:
        """How strong an omitted confounder must be to explain the effect away, beside the measured ones.

        Args:
            benchmarks: The covariates to compare with, each of which costs a fit. By default, the 12 least balanced.
            null: The value that means no effect. By default 0 for a difference, and 1 for a ratio.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
        >>> dc.estimate("P(success=yes | do(treatment=open))", *stones).sensitivity(null=0.5).benchmarks[0].covariate
        'size'
        """
        if self.formula.expr.covariances():
            raise DocalcError('Sensitivity analysis is for an estimate by adjustment, without assume="linear".')
        if self.axes or self.proof is None:
            raise DocalcError("Sensitivity analysis is for one number. Give each of the query's variables a value.")
        ends = float(self.interval[0]), float(self.interval[1])
        return analyse(self.query, self.formula, self.proof.graph, self._evidence().fits, ends, benchmarks, null)

    def _evidence(self) -> Evidence:
        if self.evidence is None:
            raise DocalcError(f"No one formula gave {self.query}. Ask for one number, in one DAG.")
        return self.evidence

    def page(self, checks: Sequence[Diagnostics | Sensitivity] = ()) -> Document:
        """What HTML shows: the document, the diagnostics and the sensitivity analysis where they apply, and the proof.

        Args:
            checks: Those that are at hand already.
        """
        known, blocks = {type(each): each for each in checks}, list[Block]()
        for kind, work in (Diagnostics, self.diagnostics), (Sensitivity, self.sensitivity):
            with suppress(DocalcError):
                check = known.get(kind) or work()
                blocks += [*check.section(), *(_pictures(check) if find_spec("matplotlib") else ())]
        if self.proof is None:
            return self.document().adding(*blocks)
        _, lines, (_, figure, heading) = self.proof.document()
        return self.document().adding(figure, *blocks, *([heading, *lines] if self.proof.lines else []))

    def __float__(self) -> float:
        if self.deciding:
            raise NotIdentifiable(
                f"{self.query} depends on the direction of {undirected_text(self.deciding)}:\n{self.value}"
            )
        return float(self.value)

    def _tables(self) -> dict[str, float | Table]:
        low, high = self.interval
        return {"value": self.value, "low": low, "high": high, "standard_error": self.standard_error}

    def document(self) -> Document:
        """The numbers with their intervals, then the formula and what else they rest on."""
        grid = self._grid()
        thinnest = [f"{_count(rows)} row{'s' * (rows != 1)} with {where}" for where, rows in self.thinnest]
        facts: list[tuple[str, str | Equation]] = [
            (interval_name(self.level), "" if self.axes else grid.rows[0][1]),
            ("Formula", "" if self.formula == self.query else Equation(self.formula.expr)),
            ("Method", self.method),
            *instrument_facts(self.first_stage, self.overidentification),
            ("Rows", rows_used(self.rows, self.dropped)),
            ("Continuous", listing(self.continuous, most=50)),
            ("Thinnest", "\n".join(thinnest)),
            *[("Note", note) for note in self.notes],
        ]
        if self.axes:
            return Document("Estimate", [Equation(self.query.expr), grid, Facts(facts)])
        return Document("Estimate", [Equation(self.query.expr, f"= {grid.rows[0][0]}"), Facts(facts)])

    def plot(self, axes: Any = None) -> Any:
        """Draw each number with its interval, and return the axes. A difference or a ratio gets a line at no effect.

        A curve is drawn as a line in its band.

        Args:
            axes: The matplotlib axes to draw on. By default, new ones.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv", "patients"
        >>> dc.estimate("P(success=yes | do(treatment))", *stones).plot().get_xlabel()
        'Estimate and 95% interval'
        """
        cells = self.cells()
        limits.require(len(cells), PLOTTED_CELLS, "numbers in one plot", "Give more of the query's variables a value.")
        axes = axes_for(axes, 6.4, 4 if self.curve else 1.3 + 0.3 * len(cells))
        (self._draw_curves if self.curve else self._draw_points)(axes)
        if isinstance(self.query.expr, Difference | Ratio) and not ranges_of(self.query.expr):
            line = axes.axhline if self.curve else axes.axvline
            line(float(isinstance(self.query.expr, Ratio)), color="gray", linestyle=":", linewidth=1)
        axes.set_title(str(self.query), parse_math=False, fontsize="medium", wrap=True)
        (axes.set_ylabel if self.curve else axes.set_xlabel)(f"Estimate and {interval_name(self.level)}")
        return axes

    def _draw_points(self, axes: Any) -> None:
        labels, values, lows, highs, _ = zip(*self.cells(), strict=True)
        places = range(len(labels))
        (points,) = axes.plot(values, places, "o")
        axes.hlines(places, lows, highs, color=points.get_color())
        names = [", ".join(map("{}={}".format, self.axes, each)) for each in labels]
        axes.set_yticks(places, names, parse_math=False)
        axes.set_ylim(len(labels) - 0.5, -0.5)

    def _draw_curves(self, axes: Any) -> None:
        curves, measured = defaultdict[str, list[Any]](list), self.curve in self.continuous
        for labels, *numbers in self.cells():
            others = dict(zip(self.axes, labels, strict=True))
            place = others.pop(str(self.curve))
            curves[", ".join(map("=".join, others.items()))].append((place, *numbers))
        for points in curves.values():
            ticks, values, lows, highs, _ = zip(*points, strict=True)
            places = [*map(float, ticks)] if measured else range(len(ticks))
            (line,) = axes.plot(places, values, ".-")
            axes.fill_between(places, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
        if not measured:
            axes.set_xticks(places, ticks, parse_math=False)
        axes.set_xlabel(self.curve, parse_math=False)
        if self.axes[1:]:
            for text in axes.legend(axes.lines[-len(curves) :], [*curves], frameon=False).get_texts():
                text.set_parse_math(False)

    def _grid(self) -> Grid:
        cells = self.cells()
        sizes = [abs(value) for _, value, *_ in cells if math.isfinite(value)]
        spans = [high - low for _, _, low, high, _ in cells if 0 < high - low < math.inf]
        # Four digits, and more where the ends of the intervals would look alike.
        decimals = max(0, min(4, 3 - _magnitude(max(sizes, default=0) or 0.1)), 1 - _magnitude(min(spans, default=1e9)))

        def shown(number: float) -> str:
            return f"{number:z.{decimals}f}" if decimals <= 9 and abs(number) < 1e15 else f"{number:z.6g}"

        rows = [[*labels, shown(value), f"{shown(low)} to {shown(high)}"] for labels, value, low, high, _ in cells]
        return Grid([*self.axes, "Estimate", interval_name(self.level)], rows, len(self.axes))

    def _data(self) -> dict[str, object]:
        about: tuple[str, ...] = ("level", "method", "rows", "dropped", "continuous", "thinnest", "notes")
        about += tuple(key for key in ("first_stage", "overidentification", "confidence_set") if getattr(self, key))
        return {
            "query": str(self.query),
            "formula": str(self.formula),
            **table_data(value=self.value, standard_error=self.standard_error),
            "interval": [*map(np.asarray, self.interval)],
            **{key: getattr(self, key) for key in about},
        }


def _pictures(check: Diagnostics | Sensitivity) -> list[Picture]:
    if isinstance(check, Sensitivity):
        return [Picture(plot_svg(check.plot, 4.4), "The worst-case effect for each strength of a confounder")]
    heights = {"balance": min(1.5 + 0.14 * len(check.balance), 8), "overlap": 3} if check.balance else {}
    return [Picture(plot_svg(partial(check.plot, kind=kind), size), f"The {kind}") for kind, size in heights.items()]


def pooling_notes(formula: Expr, query: Expr) -> list[str]:
    idle = [*map(axis_name, sorted(formula.free - query.free))]
    return [f"Any value of {listing(idle)} serves, so the estimate pools over them."] if idle else []


def design_notes(design: Design, table: Dataset) -> list[str]:
    """What the interval allows for, beyond independent rows."""
    clusters = f"{design.units:,.0f} clusters by {table.data.cluster}"
    parts = ["sampling weights"] * design.sampling + [clusters] * (design.clusters is not None)
    return [f"The interval allows for {listing(parts)}."] if parts else []


def na_label_notes(table: Dataset, columns: Iterable[str]) -> list[str]:
    """Labels are taken as written, but whoever wrote NA may have meant a blank."""
    odd = [f"{name}={state}" for name in columns for state in table.states(name) if state.lower() in NA_LABELS]
    note = f"{listing(odd)} counted as a state like any other. If it marks missing values, name it in na= (--na)."
    return [note] if odd else []


def interval_name(level: float) -> str:
    return f"{level * 100:g}% interval"


def rows_used(rows: float, dropped: float) -> str:
    return _count(rows) + (f", after leaving out {_count(dropped)} with missing values" if dropped else "")


def _count(rows: float) -> str:
    return f"{rows:,.0f}" if rows >= 1000 else f"{rows:.4g}"


def _magnitude(number: float) -> int:
    return math.floor(math.log10(number))


def _plain(number: Any) -> float | Table:
    return number if isinstance(number, Table) and number.axes else float(number)
