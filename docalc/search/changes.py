"""Advice that a program can follow: a sentence, with the changes to the problem that it names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from docalc.graph.graph import Graph
from docalc.kernel.terms import Expr, Term


class Change(NamedTuple):
    """One way to alter a problem. What is None stays as it is."""

    label: str  # a few words, such as "Measure U"
    graph: Graph | None = None
    source: Term | None = None  # one more, beside those at hand
    assume: Sequence[str] | None = None  # all the assumptions, as `assume` takes them
    query: Expr | None = None


class Advice(str):
    """A claim, and then how to act on it by hand. Any one of its `changes` is enough."""

    claim: str
    changes: tuple[Change, ...]

    def __new__(cls, claim: str, changes: Iterable[Change] = (), how: Iterable[str] = ()) -> Self:
        advice = super().__new__(cls, " ".join([claim, *how]))
        advice.claim, advice.changes = claim, tuple(changes)
        return advice


def about(subject: str, sentence: str, query: Expr | None = None) -> Advice:
    """The sentence as advice for a part of the query, or for another `query`."""
    advice = sentence if isinstance(sentence, Advice) else Advice(sentence)
    changes = [change._replace(query=query) for change in advice.changes]
    return Advice(f"For {subject}: {advice.claim}", changes, filter(None, [advice[len(advice.claim) + 1 :]]))
