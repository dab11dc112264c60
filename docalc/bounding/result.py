"""The range of a query, with what it rests on."""

import math
from dataclasses import dataclass

import numpy as np

from docalc.estimation.result import Estimate, Interval, interval_name, rows_used
from docalc.expression import Expression
from docalc.numeric.table import Cellwise, Table, table_data
from docalc.render.document import Document, Equation, Facts, Grid


@dataclass(frozen=True, repr=False)
class Bounds(Cellwise):
    """The range of a query. Each bound is a Table where the query leaves a value open.

    Args:
        query: What was asked.
        lower: The least value, or NaN if the data contradict the graph.
        upper: The greatest value, likewise.
        sharp: Whether models of the graph are known to reach both bounds, in each cell.
        method: How the bounds came about, in a few words.
        rows: How many rows were used: the sum of the weights, if those are counts.
        dropped: How many rows were left out for their blanks.
        contradiction: What in the data no model of the graph can give, or None.
        estimate: If the query is identifiable, its `Estimate`. Otherwise None.
        notes: What else a reader should know, in whole sentences.
        interval: The low and the high end of a confidence interval for the query, which allows for sampling error.
        level: Its confidence level.

    >>> found = dc.bounds("P(Y=1 | do(X=1))", "X -> Y; X <-> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]})
    >>> round(found.lower, 2), round(found.upper, 2), found.sharp
    (0.25, 0.75, True)
    """

    query: Expression
    lower: float | Table
    upper: float | Table
    sharp: bool
    method: str
    rows: float
    dropped: float = 0.0
    contradiction: str | None = None
    estimate: Estimate | None = None
    notes: tuple[str, ...] = ()
    interval: tuple[float | Table, float | Table] = math.nan, math.nan
    level: float = 0.95

    def __post_init__(self) -> None:
        object.__setattr__(self, "interval", Interval(*self.interval))
        object.__setattr__(self, "notes", (*self.notes, *(self.estimate.notes if self.estimate else ())))

    def _tables(self) -> dict[str, float | Table]:
        return {"lower": self.lower, "upper": self.upper}

    def document(self) -> Document:
        """The bounds, or why there are none, then what they rest on."""
        sharp = "yes" if self.sharp else "not known to be; the bounds are valid all the same"
        facts: list[tuple[str, str | Equation]] = [
            *([("Reason", self.contradiction)] if self.contradiction else [("Sharp", sharp), ("Method", self.method)]),
            ("Formula", Equation(self.estimate.formula.expr) if self.estimate else ""),
            ("Rows", rows_used(self.rows, self.dropped)),
            *[("Note", note) for note in self.notes],
        ]
        if self.contradiction:
            return Document("Bounds", [Equation(self.query.expr, "has no bounds"), Facts(facts)])
        grid = self._grid()
        if self.axes:
            return Document("Bounds", [Equation(self.query.expr), grid, Facts(facts)])
        *ends, interval = grid.rows[0]
        answer = Equation(self.query.expr, ("= {}" if self.estimate else "lies between {} and {}").format(*ends))
        return Document("Bounds", [answer, Facts([(interval_name(self.level), interval), *facts])])

    def _grid(self) -> Grid:
        cells = self.cells()
        largest = max((abs(end) for _, *ends in cells for end in ends if math.isfinite(end)), default=0)
        form = "z.3g" if 1e-12 < largest < 0.01 else "z.4f"
        lows, highs = (np.broadcast_to(np.ravel(end), len(cells)) for end in self.interval)
        rows = [
            [*labels, format(lower, form), format(upper, form), f"{low:{form}} to {high:{form}}"]
            for (labels, lower, upper), low, high in zip(cells, lows, highs, strict=True)
        ]
        return Grid([*self.axes, "Lower", "Upper", interval_name(self.level)], rows, len(self.axes))

    def _data(self) -> dict[str, object]:
        about = ("level", "sharp", "contradiction", "method", "rows", "dropped", "notes")
        return {
            "query": str(self.query),
            "formula": str(self.estimate.formula) if self.estimate else None,
            **table_data(lower=self.lower, upper=self.upper),
            "interval": [*map(np.asarray, self.interval)],
            **{key: getattr(self, key) for key in about},
        }
