"""Whether two expressions are equal in every model of a graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING, Literal

from docalc.checking.brackets import bracketed, notes_on_reach
from docalc.checking.proving import proof_of, prove
from docalc.errors import DocalcError, ProofError, counted, listing
from docalc.expr.places import term_places
from docalc.expression import Expression, ExpressionLike, resolve
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.graph.paths import Path
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.contexts import check_rule_in_context
from docalc.kernel.do_calculus import RULES
from docalc.kernel.linear import LINEAR_RULES
from docalc.kernel.proof import Chain, Step
from docalc.kernel.terms import Event, Expr, Term
from docalc.proof.proof import Proof
from docalc.render.document import Block, Document, Equation, Facts, Figure, Grid, Heading, Items, Paragraph
from docalc.render.result import Result
from docalc.search.assumptions import Assume, declarations, premises, read_assumptions, stated, used
from docalc.search.equality import LARGEST
from docalc.search.problems import problem_on
from docalc.search.rejections import explained
from docalc.search.terms import term_route
from docalc.syntax.expressions import require_distinct
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

if TYPE_CHECKING:
    from docalc.network.linear import LinearModel
    from docalc.network.network import Network
    from docalc.structural.model import StructuralModel

_MOST_ROWS = 16  # of a model that a verdict shows


@dataclass(frozen=True, repr=False)
class Equivalence(Result):
    """A checked `proof`, or a `model` in which the two sides differ, or neither. It is true only with a proof.

    Args:
        status: "equivalent", "different" or "undecided".
        reason: Why, in words.
        sides, graph: What was compared, and in which graph.
        proof: The steps from the first side to the second, or None.
        model: A network in which the two differ, or a structural or a linear model where that takes one; or None.
        path: The open path, where the two differ by one misapplied rule.

    >>> bool(dc.equivalent("P(Y | do(X))", "P(Y | X)", "X -> Y"))
    True
    """

    status: Literal["equivalent", "different", "undecided"]
    reason: str
    sides: tuple[Expression, Expression]
    graph: Graph
    proof: Proof | None = None
    model: "Network | StructuralModel | LinearModel | None" = None
    path: Path | None = None

    def __bool__(self) -> bool:
        return self.proof is not None

    def document(self) -> Document:
        """The verdict with its reason, and either the proof or how the sides were read and a small model."""
        title, one, other = self.status.capitalize(), self.sides[0].expr, self.sides[1].expr
        sides = Equation(one, "=", other) if self else Facts([("Left", Equation(one)), ("Right", Equation(other))])
        lines: list[Block] = [*self.proof.document().blocks] if self.proof and self.proof.steps else []
        if not self:
            lines += [Heading("The sides were read as"), Facts([("Left", bracketed(one)), ("Right", bracketed(other))])]
        lines += _described(self.model, one.variables() | other.variables()) if self.model else []
        figure = Figure(self.graph, sorted(one.variables()))
        return Document(title, [Paragraph(f"{title}: {self.reason}"), figure, *lines], [sides])

    def _data(self) -> dict[str, object]:
        verdict = {"sides": [*map(str, self.sides)], "status": self.status, "reason": self.reason}
        read = [bracketed(side.expr) for side in self.sides]
        return {**verdict, "read_as": read, "path": self.path, "evidence": self.proof and self.proof._data()}


def equivalent(one: ExpressionLike, other: ExpressionLike, graph: GraphLike, *, assume: Assume = None) -> Equivalence:
    """Whether the two have the same value in every positive model, at every value of each free symbol.

    Args:
        one, other: The two expressions. They may name latent variables.
        graph: A Graph, its text or its file.
        assume: One assumption or several, as for `identify`. Only the models that obey them count.

    >>> dc.equivalent("P(y|do(x))", "Σ_z P(y|x,z) P(z)", "Z -> X -> Y; Z -> Y").status
    'equivalent'
    >>> dc.equivalent("P(y|do(x))", "P(y|x)", "Z -> X -> Y; Z -> Y").status
    'different'
    """
    graph = as_graph(graph, cyclic=True)
    # A verdict shows how far each sum was read to reach, and offers other brackets, so there is no need to ask.
    left, right = (read_side(resolve(side, graph, ask_for_brackets=False)) for side in (one, other))
    return compare(left, right, graph, read_assumptions(assume, graph, asked=[left, right]))


def compare(
    one: Expr,
    other: Expr,
    graph: Graph,
    assumptions: Assumptions,
    names: tuple[str, str] = ("the left side", "the right side"),
) -> Equivalence:
    """The verdict, whose reason calls the two sides by these names."""
    sides = Expression(one), Expression(other)
    for side in one, other:
        problem_on(graph, side, assume=stated(assumptions))  # a cycle or a coefficient needs a linear model
    if assumptions.linear:
        return _compare_linear(one, other, graph, assumptions)
    refutation, doubt, proof = None, "", prove(graph, one, other, assumptions=assumptions)
    if not proof:
        from docalc.checking.refutation import TRIES, refute

        try:
            refutation, doubt = refute(graph, one, other, assumptions.monotone), f"they agree in {TRIES} random models"
        except DocalcError as error:
            doubt = f"no model could be tried ({str(error).rstrip('.')})"
        proof = None if refutation else prove(graph, one, other, True, assumptions)
    if proof:
        return _equivalence(proof, sides)
    fault = _misapplied_rule(graph, one, other)
    if refutation is None:
        reason = f"{doubt}, and no proof was found." + (f" Here {fault}" if fault else "")
        return Equivalence("undecided", reason, sides, graph)
    obeys = " that obeys the assumptions" * bool(assumptions)
    numbers = f"the two sides differ in a model of the graph{obeys}: {refutation}."
    notes = [f"{fault} So {numbers}" if fault else numbers]
    if refutation.too_few:
        notes.append(_note_on_states(graph, one, other, refutation.too_few))
    notes += notes_on_reach(one, other, names, partial(_equal, graph, refutation.model))
    return Equivalence(
        "different",
        "\n".join(notes),
        sides,
        graph,
        model=refutation.equations or refutation.model,
        path=fault.path if fault else None,
    )


def _equivalence(proof: Proof, sides: tuple[Expression, Expression]) -> Equivalence:
    assumed = premises(used(proof.answer.problem, proof.lines)[0])
    assumed += ["It holds in linear models."] * any(line.rule in LINEAR_RULES for line in proof.lines)
    reason = " ".join([f"proved in {counted(len(proof.lines), 'checked step')}.", *assumed])
    return Equivalence("equivalent", reason, sides, proof.graph, proof)


def _compare_linear(one: Expr, other: Expr, graph: Graph, assumptions: Assumptions) -> Equivalence:
    """A proof that needs no linearity comes first, since it says more."""
    from docalc.checking.linear_equality import linear_refutation, linear_steps

    sides, proof = (Expression(one), Expression(other)), None
    if not (graph.cycle or any(side.slopes() or side.covariances() for side in (one, other))):
        proof = prove(graph, one, other, False, assumptions) or prove(graph, one, other, True, assumptions)
    if not proof and (steps := linear_steps(graph, one, other)) is not None:
        proof = proof_of(graph, one, (Chain(one, tuple(steps)),) * bool(steps), assumptions)
    if proof:
        return _equivalence(proof, sides)
    # A random linear model need not obey monotonicity or labels.
    if not (assumptions.monotone or graph.absent) and (found := linear_refutation(graph, one, other)):
        reason = f"the two sides differ in a linear model of the graph: {found[1]}."
        return Equivalence("different", reason, sides, graph, model=found[0])
    return Equivalence("undecided", "no proof was found, and no linear model in which they differ.", sides, graph)


def _equal(graph: Graph, model: "Network", one: Expr, other: Expr) -> bool:
    """Whether the two are proved equal. Most pairs differ in the model, which is quicker to see."""
    from docalc.checking.refutation import difference

    with suppress(DocalcError):
        return not difference(model, one, other) and _proved(graph, one, other)
    return False


def _proved(graph: Graph, one: Expr, other: Expr) -> bool:
    return bool(prove(graph, one, other) or prove(graph, one, other, by_states=True))


def _note_on_states(graph: Graph, one: Expr, other: Expr, too_few: Mapping[str, Sequence[str]]) -> str:
    needs = listing(
        f"a {'third' if len(states) == 2 else 'further'} state of {quote(name)}" for name, states in too_few.items()
    )
    note = f"The model needs {needs}. If there is none, declare the states in the graph: {declarations(too_few)}."
    with suppress(DocalcError):  # a label that cannot be declared
        if _proved(graph.replace(states={**graph.states, **too_few}), one, other):
            return f"{note} Then the two are equivalent."
    return note


def _described(model: "Network | StructuralModel | LinearModel", named: set[str]) -> list[Block]:
    """The part of the model that bears on these variables, if it is small."""
    from docalc.network.linear import LinearModel
    from docalc.network.network import Network

    if isinstance(model, LinearModel):
        return (
            [*model.document().blocks[:1]] if len(model.graph.nodes) + len(model.graph.directed) <= _MOST_ROWS else []
        )
    if isinstance(model, Network):
        rows = [*islice(_rows(model, named), _MOST_ROWS + 1)]
        return [Grid(["In that model", "value"], rows, 1)] if 0 < len(rows) <= _MOST_ROWS else []
    relevant = model.graph.ancestors(named)
    equations = [
        line for name, line in zip(model.graph.nodes, str(model).splitlines(), strict=False) if name in relevant
    ]
    return [Items("In that model", equations)] if "".join(equations).count(" else ") <= _MOST_ROWS else []


def _rows(model: "Network", named: set[str]) -> Iterator[tuple[str, str]]:
    """The probabilities that bear on these variables, without the first state of each, which the others settle."""
    relevant = model.graph.ancestors(named)
    for name in (name for name in model.nodes if name in relevant):
        parents, table = model.cpts[name]
        for cell in product(*map(range, table.shape)):
            if cell[-1]:
                *given, event = (Event(v, model.states[v][at]) for v, at in zip((*parents, name), cell, strict=True))
                yield printed(Term([event], (), given)), f"{table[cell]:.3g}"


def read_side(expression: Expr) -> Expr:
    """Outcomes and conditions may repeat, as in a proof where consistency has made P(Y_{X=0}=1 | X=0, Y=1) factual."""
    for term in expression.terms():
        if not term.counterfactual:
            seen = {event.variable for event in (*term.outcome, *term.given)}
            if len(seen | {event.variable for event in term.do}) < len(seen) + len(term.do):
                require_distinct(term)
    return expression


def _misapplied_rule(graph: Graph, one: Expr, other: Expr) -> ProofError | None:
    """The kernel's complaint, if the sides differ term for term, and one term in the manner of a rule that fails."""
    if max(one.size, other.size) > LARGEST:
        return None
    old, new = ([node for _, node in term_places(side)] for side in (one, other))
    gone, come = [term for term in old if term not in new], [term for term in new if term not in old]
    for before in gone if len(gone) == len(come) else ():
        twins = [after for after in come if set(after.outcome) == set(before.outcome)]
        for rule in RULES if len(twins) == 1 else ():
            try:
                with explained(graph):
                    check_rule_in_context(graph, before, Step(rule, (), twins[0]))
            except ProofError as error:
                if error.path and term_route(graph.admg, before, twins[0]) is None:
                    return error
    return None
