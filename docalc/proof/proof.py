"""A proof as users hold it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from docalc.errors import DocalcError, ProofError, counted
from docalc.expression import Expression, ExpressionLike, parse
from docalc.files import File
from docalc.graph.graph import GraphLike, as_graph
from docalc.kernel.proof import Line
from docalc.proof import files, records
from docalc.proof.steps import Step, chains_of
from docalc.render.document import Block, Derivation, Document, Equation, Figure, Heading, Paragraph
from docalc.render.result import Result, write
from docalc.search.answer import Answer, Case
from docalc.search.problems import problem_on


class Proof(Result):
    """Checked steps which show that a query equals a formula in every positive model of a graph.

    The kernel checks the steps when the Proof is made. Its `formula` is the last line of the last chain.

    Args:
        graph: The graph.
        query: The subject of the last chain.
        steps: Those of the lemmas first, and those of the query last. A bad one raises ProofError.

    >>> before, after = dc.parse("P(Y | do(X))"), dc.parse("P(Y | X)")
    >>> dc.Proof("X -> Y", before, [dc.Step(before, after, before, after, "rule 2")]).formula
    P(Y | X)
    """

    def __init__(self, graph: GraphLike, query: ExpressionLike, steps: Iterable[Step]) -> None:
        graph, steps = as_graph(graph, ancestral=True), list(steps)
        problem = problem_on(graph, steps[-1].left.expr if steps else parse(query).expr)
        self._hold(Answer(problem, [Case(problem, None, written=chains_of(graph, parse(query), steps))]))

    @classmethod
    def of(cls, answer: Answer) -> "Proof":
        """The proof in the first case of an answer."""
        proof = cls.__new__(cls)
        proof._hold(answer)
        return proof

    def _hold(self, answer: Answer) -> None:
        self.answer, problem = answer, answer.cases[0].problem
        self.lines: Sequence[Line] = answer.verdict[1][0].lines  # as the kernel worked them out
        self.graph, self.query = problem.graph, Expression(problem.subject)
        self.formula = Expression(self.lines[-1].right) if self.lines else self.query
        if self.lines and self.lines[-1].left != problem.subject:
            raise ProofError(f"The last chain is about {Expression(self.lines[-1].left)}, not the query {self.query}.")

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The steps of the lemmas, and then those of the query."""
        return tuple(
            Step(Expression(left), Expression(right), Expression(before), Expression(after), rule, place, heading)
            for left, right, before, after, rule, place, heading, *_ in self.lines
        )

    def check(self) -> None:
        """Have the kernel replay every step once more. Raises ProofError at the first bad one."""
        self.answer.check()

    def document(self) -> Document:
        """The numbered lines, after a preface with the statement, the graph and a heading."""
        query, names = self.query.expr, sorted(self.answer.problem.query.variables())
        statement, figure = Equation(query, "=", self.formula.expr), Figure(self.graph, names)
        heading = Heading(f"Proof, in {counted(len(self.lines), 'checked step')}")
        blocks: list[Block] = [Derivation(self.graph, query, self.lines), *map(Paragraph, self.answer.premises)]
        return Document("Proved", blocks, [statement, figure, heading])

    def latex(self, summary: bool = False, style: str = "plain") -> str:
        """The numbered lines alone, for the body of a document that loads amsmath.

        A `summary` leaves out the steps, and the `style` "paper" sets values in lower case, with subscripts.
        """
        return write(self.document()._replace(preface=()), "latex", summary, style=style)

    def _data(self) -> dict[str, Any]:
        return records.to_record(self.answer)

    def write(self, path: File) -> None:
        """Save the proof with its whole problem as JSON, packed if the `path` ends in ".gz"."""
        files.write_evidence(self.answer, path)

    @classmethod
    def read(cls, path: File) -> "Proof":
        """Load the proof that was saved at a `path`, and check it.

        >>> dc.Proof.read("examples/front-door-proof.json").query
        P(Cancer | do(Smoking))
        """
        if not records.last_line(answer := files.read_evidence(path)):
            raise DocalcError(f"{path} holds no proof, as its query has no formula. Open it with Identification.read.")
        return cls.of(answer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Proof) and all(
            getattr(self, a) == getattr(other, a) for a in ("graph", "query", "steps")
        )

    def __hash__(self) -> int:
        return hash((self.graph, self.query))

    def __reduce__(self) -> tuple[Any, ...]:
        return Proof.of, (records.Packed(self.answer),)
