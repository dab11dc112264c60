"""The equalities that a graph implies beyond its independences."""

from collections.abc import Iterator
from dataclasses import dataclass

from docalc.errors import DocalcError, listing
from docalc.expression import Expression
from docalc.graph.graph import GraphLike, as_graph
from docalc.proof.proof import Proof
from docalc.render.document import Document, Equation, Paragraph
from docalc.render.result import Result
from docalc.search.verma import Round, verma_constraints
from docalc.syntax.grammars import quote


@dataclass(frozen=True, repr=False)
class Constraint(Result):
    """A Verma constraint: a formula in the observed distribution does not depend on some variables that it names.

    Args:
        proof: That the formula equals an effect which lacks those variables.
        rounds: The sets through which Tian's function Identify arrives at the formula.

    >>> (found,) = dc.constraints("A -> B -> C -> D; B <-> D")
    >>> found.idle, found.effect
    (('A',), P(D | do(C)))
    """

    proof: Proof
    rounds: tuple[Round, ...]

    @property
    def formula(self) -> Expression:
        """The expression in the observed distribution."""
        return self.proof.formula

    @property
    def effect(self) -> Expression:
        """What the formula equals."""
        return self.proof.query

    @property
    def idle(self) -> tuple[str, ...]:
        """The variables on which the formula does not depend."""
        return tuple(sorted(symbol.variable for symbol in self.formula.free - self.effect.free))

    def document(self) -> Document:
        """The statement, and its proof."""
        _, lines, (_, figure, heading) = self.proof.document()
        claim = Paragraph(f"It does not depend on {self._idle_names}, since it equals {self.effect}.")
        return Document("Verma constraint", [Equation(self.formula.expr), claim, figure, heading, *lines])

    def _data(self) -> dict[str, object]:
        statement = {"formula": str(self.formula), "idle": self.idle, "effect": str(self.effect)}
        return statement | {"evidence": self.proof._data()}

    @property
    def _idle_names(self) -> str:
        return listing(map(quote, self.idle))

    def __repr__(self) -> str:
        return f"{self.formula} does not depend on {self._idle_names}"


def constraints(graph: GraphLike) -> Iterator[Constraint]:
    """The Verma constraints of a graph with hidden variables, lazily, each with its checked proof.

    Args:
        graph: A Graph, its text, or the path of its file.

    >>> print(*dc.constraints("A -> B -> C -> D; B <-> D"))
    Σ_{B} P(D | C, A, B) P(B | A) does not depend on A
    """
    graph = as_graph(graph)
    if graph.selected:
        raise DocalcError(
            f"Verma constraints hold in the whole population, and {listing(sorted(graph.selected))} is marked"
            " selected. Remove the mark to list them."
        )
    found = () if graph.is_pattern else verma_constraints(graph)
    return (Constraint(Proof.of(answer), rounds) for answer, rounds in found)
