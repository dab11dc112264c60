"""`identify`, and its answer as users hold it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from docalc.errors import DocalcError, listing
from docalc.expression import Expression, ExpressionLike
from docalc.files import File
from docalc.graph.graph import Graph, GraphLike
from docalc.kernel.graph import Edge
from docalc.kernel.hedge import Hedge
from docalc.kernel.verdict import Status
from docalc.proof import files, records
from docalc.proof.proof import Proof
from docalc.render.document import Block, Document, Equation, Figure, Items, Paragraph
from docalc.render.result import Result
from docalc.search.answer import Answer, Orientations, condition
from docalc.search.assumptions import Assume
from docalc.search.multisource.sources import Sources
from docalc.search.problems import read_problem
from docalc.search.solve import solve
from docalc.syntax.grammars import quote

T = TypeVar("T")


class Possibility(NamedTuple, Generic[T]):
    """The answer in some of the DAGs of a pattern.

    Args:
        orientations: Those DAGs have all the arrows of one of these.
        result: Their identification or estimate.

    >>> [each.condition for each in dc.identify("P(Y | do(X))", "X -- Y").possibilities]
    ['X -> Y', 'Y -> X']
    """

    orientations: Orientations
    result: T

    @property
    def condition(self) -> str:
        """The orientations in words."""
        return condition(self.orientations)


def identify(
    query: ExpressionLike,
    graph: GraphLike,
    sources: Sources = None,
    missing: Mapping[str, str] | None = None,
    *,
    assume: Assume = None,
) -> "Identification":
    """Find a formula for the query with its proof, or the evidence that there is none.

    Args:
        query: An effect such as "P(Y | do(X), W)", a counterfactual, or an expression made of those.
        graph: A causal graph, a pattern, a MAG or a PAG: text, a file or a Graph.
        sources: The distributions at hand, such as "P(X, Y | do(Z))". By default, the observed joint.
        missing: For each variable with missing values, the indicator that is 1 where it is seen.
        assume: One assumption or several: "linear", or monotonicity such as "X_{Z=1} >= X_{Z=0}".

    >>> dc.identify("P(Y | do(X))", "Z -> X -> Y; Z -> Y").formula
    Σ_{Z} P(Y | X, Z) P(Z)
    >>> dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").status
    'not identifiable'
    """
    return Identification(solve(read_problem(query, graph, sources, missing, assume=assume)))


class Identification(Result):
    """A formula with its proof, or the reason why there is none. What does not apply is None or empty.

    `identify` returns one. It is true in a condition if the query is identified.

    Attributes:
        query: What was asked.
        graph: The graph that the answer is about.
        formula: An expression in the distributions at hand, or None. It is there at once, and the kernel checks it
            when the status, the proof or a number is first asked for.

    >>> result = dc.identify("P(Y | do(X))", "X -> Y")
    >>> result.status, result.formula, len(result.proof.steps)
    ('identified', P(Y | X), 1)
    """

    def __init__(self, answer: Answer, remarks: Sequence[str] = ()) -> None:
        self.answer, self._remarks = answer, tuple(remarks)
        problem = answer.problem if answer.deciding else answer.cases[0].problem
        self.graph = answer.problem.graph if answer.cases[0].diagram else problem.graph
        self.query = Expression(problem.subject if answer.formula else answer.asked)
        self.formula = Expression(answer.formula, problem.subject, answer.require) if answer.formula else None

    @property
    def status(self) -> Status:
        """The kernel's verdict: "identified", "not identifiable" or "undecided"."""
        return self.answer.status

    @property
    def identified(self) -> bool:
        """Whether the status is "identified"."""
        return self.status == "identified"

    def require(self) -> Expression:
        """The checked formula. Raises NotIdentifiable or Undecided if there is none."""
        if not self.identified:
            from docalc.search.sufficient import require

            require(self.answer)
        self.answer.checked_formula()
        assert self.formula
        return self.formula

    @cached_property
    def proof(self) -> Proof | None:
        """The checked proof of the formula."""
        return Proof.of(self.answer) if self.formula else None

    @property
    def reason(self) -> str:
        """Why there is no formula."""
        return self.answer.reason

    @property
    def hedge(self) -> Hedge | None:
        """The two sets of the hedge, the larger first, where the certificate is one."""
        return self.answer.hedge

    @property
    def diagram(self) -> Graph | None:
        """For a MAG or a PAG: a causal diagram that it allows, and in which the query has no formula."""
        case = self.answer.cases[0]
        return case.problem.graph if case.diagram and self.answer.verdict else None

    @cached_property
    def origins(self) -> Mapping[Expression, Expression]:
        """With `sources` or `missing`: the source that each term of the formula comes from."""
        return {Expression(term): Expression(source) for term, source in self.answer.origins.items()}

    @cached_property
    def advice(self) -> tuple[str, ...]:
        """What would make the query identifiable, a sentence each."""
        from docalc.search.advice import advise

        return tuple(map(str, advise(self.answer)))

    @property
    def deciding(self) -> tuple[Edge, ...]:
        """The undirected edges of a pattern on whose direction the answer depends."""
        return self.answer.deciding

    @cached_property
    def possibilities(self) -> tuple[Possibility["Identification"], ...]:
        """For a pattern, each different answer that its DAGs give."""
        parts = zip(self.answer.orientations, self.answer.split(), strict=True)
        return tuple(Possibility(arrows, Identification(part)) for arrows, part in parts)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader needs to know to use the formula, a sentence each."""
        if self.formula is None:
            return self._remarks
        notes, problem = [], self.answer.problem
        if names := listing(sorted(quote(symbol.variable) for symbol in self.formula.idle)):
            notes.append(f"The formula has the same value at every value of {names}; estimates pool over them.")
        if seen := listing(
            f"{quote(name)} only where {quote(flag)}=1" for name, flag in sorted(problem.missing.items())
        ):
            notes.append(f"The sources give {seen}.")
        if self.answer.uses_linearity:
            notes.append("The formula is for a linear model with generic parameters: it holds where no divisor is 0.")
        if problem.graph.undirected:
            notes.append("The formula holds in every DAG of the pattern; the proof is written for one of them.")
        if problem.graph.kind != "dag":
            notes.append("The formula holds in every diagram of the class. Rule 2 cuts only edges that are visible.")
        return (*self.answer.premises, *notes, *self._remarks, *self.answer.caveats)

    def counterexample(self) -> tuple[Any, Any]:
        """Two networks with explicit latents, the same positive observed joint, and different answers.

        Under linearity they are GaussianNetworks, or else LinearModels, which allow cycles and any correlated errors.

        >>> one, other = dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").counterexample()
        >>> [round(float(model.query("P(Y=0 | do(X=0))")), 3) for model in (one, other)]
        [0.5, 0.9]
        """
        from docalc.checking.counterexample import counterexample
        from docalc.checking.linear_counterexample import linear_counterexample

        return (linear_counterexample if self.answer.problem.assumptions.linear else counterexample)(self.answer)

    def alternatives(self, most: int = 10) -> list["Identification"]:
        """Up to `most` other formulas for the query, each with its proof, the shortest first.

        >>> dc.identify("P(Y | do(X))", "X <- A -> B -> Y; X -> Y").alternatives(1)
        [P(Y | do(X)) = Σ_{A} P(Y | X, A) P(A)]
        """
        from docalc.search.alternatives import alternatives

        return [Identification(other) for other in alternatives(self.answer, most)]

    def shortest(self, budget: int = 2_000_000) -> "Identification":
        """The answer whose proof has the fewest steps, searched for with a `budget` of moves.

        >>> len(dc.identify("P(Y | do(X))", "Z -> X -> Y; Z -> Y").shortest().proof.steps)
        3
        """
        from docalc.search.alternatives import fewest_steps

        answer, note = fewest_steps(self.answer, budget)
        return Identification(answer, [note])

    def write(self, path: File) -> None:
        """Save the whole problem with its proof or its certificate as JSON, packed if the `path` ends in ".gz".

        >>> dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").write("evidence.json")
        >>> dc.Identification.read("evidence.json").status
        'not identifiable'
        """
        if self.status == "undecided":
            raise DocalcError(f"There is no evidence to save. {self.answer.refusal}")
        files.write_evidence(self.answer, path)

    @classmethod
    def read(cls, path: File) -> "Identification":
        """Load the evidence that was saved at a `path`, and have the kernel decide on it, with no search."""
        return cls(files.read_evidence(path))

    def document(self, advice: bool = True) -> Document:
        """The formula and its proof, or the reason and the `advice`."""
        names = sorted(self.answer.problem.query.variables())
        figure = Figure(self.diagram or self.graph, names, self.hedge)
        blocks: list[Block]
        if self.proof is None:
            blocks = [Equation(self.query.expr, f"is {self.status}."), *map(Paragraph, (self.reason, *self.notes))]
            blocks += [Items("What would help", self.advice if advice else ())]
            blocks += [Figure(self.graph, names)] if self.diagram else []
            blocks.append(figure)
        else:
            _, lines, (statement, _, heading) = self.proof.document()
            sources = Items("Sources", [Equation(term, "from", source) for term, source in self.answer.origins.items()])
            blocks = [statement, *map(Paragraph, self.notes), sources, figure]
            blocks += [heading, lines[0]] if self.proof.lines else []
        return Document(self.status.capitalize(), blocks)

    def _data(self) -> dict[str, object]:
        return {
            "query": str(self.query),
            "status": self.status,
            "formula": self.formula and str(self.formula),
            "notes": self.notes,
            "sources": {str(term): str(source) for term, source in self.origins.items()},
            "reason": self.reason or None,
            "hedge": self.hedge and list(self.hedge),
            **({"diagram": str(self.diagram)} if self.diagram else {}),
            "advice": self.advice,
            "evidence": None if self.status == "undecided" else records.to_record(self.answer),
        }

    def __bool__(self) -> bool:
        return self.identified

    def __repr__(self) -> str:
        return f"{self.query} = {self.formula}" if self.identified and self.formula else self.answer.refusal

    def __reduce__(self) -> tuple[Any, ...]:
        return Identification, (records.Packed(self.answer), self._remarks)
