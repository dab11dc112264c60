"""Steps as people write them, with the whole line each time, and the kernel's chains that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from docalc.errors import ProofError
from docalc.expr.digest import alike
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.binding import Place, part_at, replace_at
from docalc.kernel.errors import Rejected, require
from docalc.kernel.proof import Chain
from docalc.kernel.terms import Expr
from docalc.search.draft import Draft
from docalc.search.rejections import explained


@dataclass(frozen=True)
class Step:
    """One rewrite in a chain of equations. Steps in a row with the same `left` are one chain.

    Args:
        left: What the chain is about: a lemma's subject, or the query.
        right: The whole line after this step.
        before: The part of the previous line that is rewritten.
        after: What that part becomes.
        rule: The name of a rule or an axiom, or "lemma".
        place: Where `before` stands in the previous line.
        heading: A title for the steps that start here.

    >>> dc.identify("P(Y | do(X))", "X -> Y").proof.steps[0].after
    P(Y | X)
    """

    left: Expression
    right: Expression
    before: Expression
    after: Expression
    rule: str
    place: Place = ()
    heading: str = ""


def chains_of(graph: Graph, query: Expression, steps: Sequence[Step]) -> tuple[Chain, ...]:
    """The chains, with the witnesses that the steps lack. Raises ProofError if the lines do not follow each other."""
    chains: list[Chain] = []
    lemmas: dict[Expr, Draft] = {}
    for left, numbered in groupby(enumerate(steps, 1), key=lambda pair: pair[1].left.expr):
        draft, line = Draft(graph.representative, left), left
        draft.lemmas = lemmas
        for number, step in numbered:
            before, after = step.before.expr, step.after.expr
            with explained(graph):
                try:
                    stands = alike(part_at(line, step.place), before)
                    require(stands, "{} does not stand at that place in the line before.", before)
                    follows = alike(replace_at(line, step.place, after), step.right.expr)
                    require(follows, "the line is not the one before with {} in place of {}.", after, before)
                except Rejected as fault:
                    raise Rejected("Step {} is wrong: {}", number, fault) from None
            draft.follow(line, step.place, after, step.rule, step.heading)
            line = step.right.expr
        lemmas[left] = draft
        chains.append(Chain(left, tuple(draft.steps)))
    if steps and steps[-1].left != query:
        raise ProofError(f"The last chain is about {steps[-1].left}, not about the query {query}.")
    return tuple(chains)
