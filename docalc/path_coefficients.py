"""`coefficients`: which edges of a linear model the data fix."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Unpack

from docalc.errors import DocalcError, counted
from docalc.expression import Expression
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.identification import Identification
from docalc.kernel.graph import Edge
from docalc.kernel.linear_ambiguity import Continuum
from docalc.kernel.terms import ONE, Coefficient
from docalc.kernel.verdict import Status
from docalc.render.document import Block, Document, Equation, Figure, Grid, Items, Paragraph
from docalc.render.result import Result
from docalc.search.linear.derive import WITH_SOURCES
from docalc.search.linear.table import CoefficientTable
from docalc.search.problems import problem_on
from docalc.syntax.grammars import quote

if TYPE_CHECKING:
    from docalc.data.data import Declared
    from docalc.estimation.result import Estimate


def coefficients(
    graph: GraphLike,
    data: object = None,
    weights: str | None = None,
    *,
    level: float = 0.95,
    bootstrap: int = 0,
    seed: int = 0,
    **declared: "Unpack[Declared]",
) -> "Coefficients":
    """The status and the formula of each edge's coefficient, if every mechanism is linear with additive noise.

    Args:
        graph: A causal graph, which may have cycles: text, a file or a Graph.
        data: Rows or a `CovarianceMatrix`, from which each identified coefficient is estimated.
        weights, level, bootstrap, seed: As for `estimate`.
        **declared: The other keywords of `Data`, such as `weight_type`, `cluster` and `drop_missing`.

    >>> found = dc.coefficients("Z -> X -> Y; X <-> Y")
    >>> found["X", "Y"]
    Coef(X, Y) = Cov(Z, Y) / Cov(Z, X)
    >>> dc.coefficients("X -> Y", dc.CovarianceMatrix({"X": [4, 2], "Y": [2, 9]}, 200)).estimates["X", "Y"].value
    0.5
    """
    found = Coefficients(as_graph(graph, cyclic=True))
    if data is None:
        if weights or bootstrap or any(declared.values()):
            raise DocalcError("These options are for estimates. Pass data= (--data) too.")
        return found
    from docalc.data.data import Data  # formulas alone need no numpy
    from docalc.estimation.linear.edges import estimate_edges
    from docalc.estimation.options import Options

    answers = {edge: found._table.answer(edge) for edge, status in found.statuses.items() if status == "identified"}
    found._outcomes = estimate_edges(answers, Data(data, weights, **declared), Options(level, bootstrap, seed))
    return found


class Coefficients(Result):
    """The coefficients of a linear model, as `coefficients` gives them.

    It maps each edge, as a pair of names, to its `Identification`, with the whole formula and its proof.

    Args:
        graph: The graph. `coefficients` takes text and files too.

    >>> dict(dc.coefficients("Z -> X -> Y; Z <-> X").statuses)
    {('Z', 'X'): 'not identifiable', ('X', 'Y'): 'identified'}
    """

    def __init__(self, graph: Graph) -> None:
        if problem_on(graph, ONE, assume="linear").sources:
            raise DocalcError(f"The graph has a selected node. {WITH_SOURCES}")
        self.graph, self._table = graph, CoefficientTable(graph)
        self._outcomes: Mapping[Edge, Estimate | str] = {}

    @property
    def estimates(self) -> Mapping[Edge, "Estimate"]:
        """With data, the estimate of each identified edge, unless the data give it none."""
        return {edge: each for edge, each in self._outcomes.items() if not isinstance(each, str)}

    @property
    def statuses(self) -> Mapping[Edge, Status]:
        """The kernel's verdict on each edge: "identified", "not identifiable" or "undecided"."""
        return MappingProxyType(self._table.statuses)

    @cached_property
    def equations(self) -> Mapping[Expression, Expression]:
        """Each identified coefficient, in covariances and in the slopes that come before it here."""
        return MappingProxyType({Expression(line.left): Expression(line.right) for line in self._table.lines})

    def __getitem__(self, edge: Edge) -> Identification:
        if not isinstance(edge, tuple) or len(edge) != 2:
            raise DocalcError('An edge is a pair of names, as in coefficients["X", "Y"].')
        tail, head = map(self.graph.name, edge)
        if (tail, head) not in self.statuses:
            raise DocalcError(f"The graph has no edge {quote(tail)} -> {quote(head)}.")
        return Identification(self._table.answer((tail, head)))

    def __iter__(self) -> Iterator[Edge]:
        return iter(self.statuses)

    def __len__(self) -> int:
        return len(self.statuses)

    @cached_property
    def _reasons(self) -> dict[Edge, str]:
        rules = {line.left: line.rule for line in self._table.lines}
        found = {edge: rules.get(Coefficient(*edge), "neither a formula nor a second value was found") for edge in self}
        for edge, certificate in self._table.certificates.items():
            found[edge] = "a continuum of values fits" if isinstance(certificate, Continuum) else "a few values fit"
            if not self.graph.latent.isdisjoint(edge):
                found[edge] = "a latent has no scale"
        return found

    def document(self) -> Document:
        """A row for each edge, and then the equations."""
        rows = [[f"{quote(a)} -> {quote(b)}", self.statuses[a, b], why] for (a, b), why in self._reasons.items()]
        solved = [*self.statuses.values()].count("identified")
        summary = f"Of {counted(len(self), 'coefficient')}, {solved:,} {'is' if solved == 1 else 'are'} identified."
        equations = [Equation(line.left, "=", line.right) for line in self._table.lines]
        blocks: list[Block] = [Paragraph(summary), Grid(["Edge", "Status", "Why"], rows, 3), Figure(self.graph, ())]
        if self._outcomes:
            from docalc.estimation.linear.edges import edge_blocks

            blocks += edge_blocks(self._outcomes)
            equations = [Equation(each.query.expr, "=", each.formula.expr) for each in self.estimates.values()]
        return Document("Coefficients", [*blocks, Items("In a linear model with generic parameters", equations)])

    def _data(self) -> dict[str, object]:
        return {
            "graph": str(self.graph),
            "assume": ["linear"],
            "edges": [
                {"from": tail, "to": head, "status": self.statuses[tail, head], "why": why}
                | self._outcome_data((tail, head))
                for (tail, head), why in self._reasons.items()
            ],
            "equations": {str(slope): str(formula) for slope, formula in self.equations.items()},
        }

    def _outcome_data(self, edge: Edge) -> dict[str, object]:
        if (outcome := self._outcomes.get(edge)) is None:
            return {}
        return {"estimate": None, "failure": outcome} if isinstance(outcome, str) else {"estimate": outcome.to_dict()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Coefficients, (self.graph,), {"_outcomes": self._outcomes}
