"""A run of rewrites as a search leaves it, and the steps that a reader should see."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from docalc.expr.digest import Digests
from docalc.kernel.axioms import AXIOMS
from docalc.kernel.binding import Place, part_at, replace_at
from docalc.kernel.terms import Expectation, Expr, Product, Sum, Term
from docalc.search.draft import Derivation, Draft
from docalc.search.instances import instance_of
from docalc.search.normal_form import axiom_witness


class Rewrite(NamedTuple):
    place: Place
    after: Expr
    rule: str


class Continued(NamedTuple):
    """A derivation, and the rewrites that lead on from its formula. Its chain must be about its term alone."""

    start: Derivation
    formula: Expr
    rewrites: Sequence[Rewrite]

    def write(self, draft: Draft, term: Term) -> None:
        self.start.write(draft, term)
        for rewrite in self.rewrites:
            draft.rewrite_at(*rewrite)


class Opening(NamedTuple):
    """The steps that restate a query before its terms get their formulas, with the lemmas that those steps cite."""

    lemmas: Mapping[Expr, Sequence[Rewrite]]
    steps: Sequence[Rewrite]
    restated: Expr

    def write(self, draft: Draft) -> None:
        for step in self.steps:
            subject = part_at(draft.line, step.place)
            if subject not in self.lemmas and (instance := instance_of(self.lemmas, subject)):
                subject = instance.lemma
            if step.rule == "lemma" and (lemma := draft.lemma(subject)):
                for rewrite in self.lemmas[subject]:
                    lemma.rewrite_at(*rewrite)
                draft.lemmas[subject] = lemma
            draft.rewrite_at(*step)
        draft.line = self.restated  # the same line, made of the very terms that the derivations name


def lines_of(start: Expr, steps: Sequence[Rewrite]) -> list[Expr]:
    lines = [start]
    for place, after, _ in steps:
        lines.append(replace_at(lines[-1], place, after))
    return lines


def backwards(start: Expr, steps: list[Rewrite]) -> list[Rewrite]:
    """The same steps from their end to their start. The first restores the end's own order of factors."""
    *lines, end = lines_of(start, steps)
    undone = [
        Rewrite((), line, rule) if rule in AXIOMS else Rewrite(place, part_at(line, place), rule)
        for line, (place, _, rule) in zip(lines, steps, strict=True)
    ]
    return [Rewrite((), end, "algebra"), *reversed(undone)]


def write_tidily(draft: Draft, rewrites: list[Rewrite]) -> None:
    """Cut out loops, join each run of axioms into one step, and name that step by the least that it needs."""
    lines = lines_of(draft.line, rewrites)
    digests = list(map(Digests().digest, lines))
    latest = {digest: index for index, digest in enumerate(digests)}
    index = latest[digests[0]]
    while index < len(rewrites):
        following = index + 1
        if rewrites[index].rule in AXIOMS:
            while following < len(rewrites) and rewrites[following].rule in AXIOMS:
                following += 1
            draft.rewrite_at((), lines[following], axiom_name(draft.line, lines[following]))
        else:
            draft.follow(lines[index], *rewrites[index])
        index = latest[digests[following]]


def axiom_name(before: Expr, after: Expr) -> str:
    """The usual name for a step that the axioms allow."""
    if axiom_witness(before, after, "algebra") is not None:
        return "algebra"
    sides = before, after
    if axiom_witness(before, after, "conditioning") is not None:
        if len({sum(isinstance(term, Expectation) for term in side.terms()) for side in sides}) > 1:
            return "expectation"
        ratios = any(part.children and not isinstance(part, Sum | Product) for side in sides for part in side.parts())
        return "conditioning" if ratios else "chain rule"
    return "marginalisation" if len(before.terms()) == len(after.terms()) else "total probability"
