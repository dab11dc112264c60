"""Applying one rule of do-calculus by hand."""

from docalc.checking.moves import moves
from docalc.errors import DocalcError, ProofError, listing
from docalc.expression import Expression, ExpressionLike
from docalc.graph.graph import GraphLike, Names


def apply_rule(
    rule: int | str,
    expression: ExpressionLike,
    graph: GraphLike,
    variables: Names,
    term: ExpressionLike | None = None,
) -> Expression:
    """The expression after rule 1, 2 or 3 has moved the variables in one term, in whichever direction fits.

    Raises ProofError, whose `path` is the open path, if the graph forbids the step.

    Args:
        rule: 1 deletes observations or inserts them, 3 does so for actions, and 2 exchanges one role for the other.
            The name of an axiom serves too, as for `moves`.
        expression: The line to rewrite.
        graph: A Graph, its text or its file.
        variables: The variables to move.
        term: The term to rewrite, where several fit.

    >>> dc.apply_rule(2, "Σ_Z P(Y | do(X), Z) P(Z)", "Z -> X -> Y; Z -> Y", "X")
    Σ_{Z} P(Y | X, Z) P(Z)
    """
    found = moves(expression, graph, term=term, rule=rule, variables=variables or (), illegal=True)
    if len({move.term for move in found}) > 1:
        raise DocalcError(f"The rule fits {listing(str(move.term) for move in found)}. Pick one with term=.")
    if not found[0].legal:
        raise ProofError(found[0].reason, found[0].path)
    return found[0].line
