"""The outcome of testing a graph against data, as a table and a plot."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from docalc.checking.constraints import Constraint
from docalc.criteria.independences import Independence
from docalc.criteria.tetrads import Tetrad
from docalc.errors import listing
from docalc.estimation.graph_tests.contexts import ContextIndependence
from docalc.estimation.plots import axes_for
from docalc.estimation.result import rows_used
from docalc.graph.contexts import context_text
from docalc.numeric.table import Tabular
from docalc.render.document import Document, Grid, Paragraph
from docalc.text import printable

_TESTS_PLOTTED = 40
_SMALLEST_PLOTTED = 1e-12

Statement = Independence | ContextIndependence | Constraint | Tetrad


class Tested(NamedTuple):
    """An implied independence, Verma constraint or tetrad. With no degrees of freedom, the data could not test it.

    Args:
        independence: What the graph implies.
        test: The name of the test.
        statistic, df, p: The test's statistic, its degrees of freedom and its p-value.
        adjusted_p: The p-value after the correction for the number of tests.

    >>> (tested,) = dc.check_graph("A; B", {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [50] * 4}, "n").tests
    >>> str(tested.independence), round(tested.p, 2)
    ('A ⊥ B', 1.0)
    """

    independence: Statement
    test: str
    statistic: float
    df: float
    p: float
    adjusted_p: float


@dataclass(frozen=True, repr=False)
class GraphCheck(Tabular):
    """The tests of a graph's implied independences.

    Args:
        tests: One for each independence, the smallest p first.
        alpha: The adjusted p under which a test rejects.
        correction: How the p-values were adjusted for the number of tests.
        rows: How many rows were used: the sum of the weights, if there are any.
        dropped: How many rows were left out for their blanks.
        continuous: The columns that were taken as continuous.
        notes: What was left untested, a sentence each.

    >>> check = dc.check_graph("A; B", {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [120, 40, 90, 270]}, "n")
    >>> check.consistent, str(check.rejected[0].independence)
    (False, 'A ⊥ B')
    """

    tests: tuple[Tested, ...]
    alpha: float
    correction: str
    rows: float
    dropped: float
    continuous: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @property
    def rejected(self) -> tuple[Tested, ...]:
        """The tests whose adjusted p is under alpha."""
        return tuple(test for test in self.tests if test.adjusted_p < self.alpha)

    @property
    def consistent(self) -> bool:
        """Whether no test rejects. That does not show the graph to be right."""
        return not self.rejected

    def columns(self) -> dict[str, list[Any]]:
        """One row a test: the independence, the test's figures, and whether it rejects."""
        records = [record | {"given": ", ".join(record["given"])} for record in self._records()]
        names = (*Independence._fields, *Tested._fields[1:], "rejected")
        return {name: [record[name] for record in records] for name in names}

    def document(self) -> Document:
        """A table of the tests, then the verdict."""
        if not self.tests:
            text = "The graph implies no independence among its observed variables, so these tests cannot judge it."
            return Document("Graph check", [Paragraph(text)])
        header = ["Independence", "Test", "Statistic", "df", "p", "Adjusted p", ""]
        grid = Grid(header, [*map(self._row, self.tests)], 2)
        return Document("Graph check", [grid, *map(Paragraph, (self._verdict(), *self.notes))])

    def plot(self, axes: Any = None) -> Any:
        """Draw the smallest adjusted p-values against alpha, and return the axes.

        Args:
            axes: The matplotlib axes to draw on. By default, new ones.

        >>> dc.check_graph("A; B", {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1]}).plot().get_title()
        '0 of 1 implied independences rejected'
        """
        shown = self.tests[:_TESTS_PLOTTED]
        axes = axes_for(axes, 7, 1.5 + 0.25 * len(shown))
        points = [max(test.adjusted_p, _SMALLEST_PLOTTED) for test in shown]
        colours = ["tab:red" if test.adjusted_p < self.alpha else "tab:blue" for test in shown]
        axes.scatter(points, range(len(shown)), c=colours)
        axes.axvline(self.alpha, color="gray", linestyle=":", linewidth=1)
        labels = [printable(str(test.independence)) for test in shown]
        axes.set_yticks(range(len(shown)), [s if len(s) < 50 else s[:47] + "..." for s in labels], parse_math=False)
        axes.set(xscale="log", xlim=(min([*points, self.alpha]) / 5, 2), ylim=(max(len(shown), 1) - 0.5, -0.5))
        axes.set_xlabel(
            "Adjusted p" + f", drawn at {_SMALLEST_PLOTTED:g} where smaller" * (_SMALLEST_PLOTTED in points)
        )
        axes.set_title(f"{len(self.rejected)} of {len(self.tests)} implied independences rejected", fontsize="medium")
        return axes

    def _row(self, tested: Tested) -> list[str]:
        independence, test, statistic, df, p, adjusted = tested
        verdict = "rejected" if adjusted < self.alpha else "" if df else "untestable"
        figure = f"{statistic:z.3f}" if "correlation" in test or "covariance" in test else f"{statistic:.2f}"
        chances = [f"{chance:.2g}" if chance > 1e-300 else "<1e-300" for chance in (p, adjusted)]
        return [str(independence), test, figure, f"{df:.10g}", *chances, verdict]

    def _verdict(self) -> str:
        tested = sum(test.df > 0 for test in self.tests)
        finding = "do not contradict" if self.consistent else "contradict"
        return (
            f"The data {finding if tested else 'cannot test'} the graph: {len(self.rejected)} of {tested} tests "
            f"rejected at {self.alpha:g} (correction: {self.correction}).\nRows: {rows_used(self.rows, self.dropped)}"
        ) + (f"\nContinuous: {printable(listing(self.continuous, most=50))}" if self.continuous else "")

    def _records(self) -> list[dict[str, Any]]:
        records: list[dict[str, Any]] = [t._asdict() | {"rejected": t.adjusted_p < self.alpha} for t in self.tests]
        return [_entries(record.pop("independence")) | record for record in records]

    def _data(self) -> dict[str, object]:
        return {"consistent": self.consistent, **vars(self), "tests": self._records()}


def _entries(statement: Statement) -> dict[str, Any]:
    """A constraint has its idle variables as x, and the do() of its effect among what is given. A tetrad has pairs."""
    if isinstance(statement, Tetrad):
        return {"x": f"{statement.a}, {statement.d}", "y": f"{statement.b}, {statement.c}", "given": ()}
    if isinstance(statement, Independence):
        return statement._asdict()
    if isinstance(statement, ContextIndependence):
        states = (context_text((pair,)) for pair in statement.context)
        return Independence(statement.x, statement.y, (*statement.given, *states))._asdict()
    effect = statement.effect
    given = (*(f"do({event.variable})" for event in effect.do), *(event.variable for event in effect.given))
    return {"x": ", ".join(statement.idle), "y": effect.outcome[0].variable, "given": given}
