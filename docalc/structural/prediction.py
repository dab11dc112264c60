"""What a structural model answers, with the steps that led there."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from docalc.errors import DocalcError
from docalc.expression import Expression
from docalc.numeric.table import Approximation, Table, table_data
from docalc.render.document import Block, Document, Equation, Facts, Grid
from docalc.render.result import Result
from docalc.syntax.printer import printed


class Steps(NamedTuple):
    """Pearl's three steps for one term, in words."""

    abduction: str
    action: str
    prediction: str


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """The value of a query in a structural model. `float()` gives it as a number.

    Args:
        query: What was asked.
        value: A float, or a Table if the query leaves variables open. With parameters it is an expression of sympy's,
            or a dict from the labels of each cell to one.
        standard_error: The standard error of a simulated value, in the same form. It is None if the value is exact.
        axes: The variables that are left open.
        steps: Abduction, action and prediction for the first few terms.

    >>> found = dc.StructuralModel("X ~ Bernoulli(0.25); Y = not X").query("P(Y=1)")
    >>> found.value, found.standard_error
    (0.75, None)
    """

    query: Expression
    value: Any
    standard_error: Any
    axes: tuple[str, ...]
    steps: tuple[Steps, ...]

    def __float__(self) -> float:
        if not isinstance(self.value, float | Table):
            raise DocalcError("This answer depends on parameters. It is in .value, as an expression of sympy's.")
        return float(self.value)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    def _tables(self) -> list[Table]:
        """The value and any standard error. None with parameters."""
        given = [each for each in (self.value, self.standard_error) if isinstance(each, float | Table)]
        names = "value", "standard error"
        return [x if isinstance(x, Table) else Table({}, x, name) for x, name in zip(given, names, strict=False)]

    def document(self) -> Document:
        """The value, and then the steps."""
        query, tables = self.query.expr, self._tables()
        if tables:
            document = (tables[0] if len(tables) == 1 else Approximation(*tables)).document(query)
        elif self.axes:
            rows = [[*labels, str(value)] for labels, value in self.value.items()]
            document = Document("Table", [Grid([*self.axes, printed(query)], rows, len(self.axes))], [Equation(query)])
        else:
            document = Document("Value", [Facts([("Query", Equation(query)), ("Value", str(self.value))])])
        blocks: list[Block] = [Facts([(k.capitalize(), v) for k, v in each._asdict().items()]) for each in self.steps]
        return document.adding(*blocks)

    def _data(self) -> dict[str, object]:
        if tables := self._tables():
            numbers = table_data(**dict(zip(("value", "standard_error"), tables, strict=False)))
        elif self.axes:
            numbers = {"axes": self.axes, "value": [[*labels, str(value)] for labels, value in self.value.items()]}
        else:
            numbers = {"axes": [], "value": str(self.value)}
        return {"query": str(self.query), "standard_error": None, **numbers, "steps": self.steps}
