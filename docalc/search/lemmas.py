"""Derivations that are worked out on terms rather than planned on bitsets, with the lemmas that they cite."""

from typing import NamedTuple

from docalc.kernel.axioms import renaming
from docalc.kernel.binding import Place, part_at, replace_at
from docalc.kernel.terms import Expr, Product, Term
from docalc.search.draft import Derivation, Draft
from docalc.search.rewrites import Rewrite


class Lemma:
    """A subject, and the steps that lead from it to its `line`. A product is never rewritten whole."""

    def __init__(self, subject: Expr) -> None:
        self.subject = self.line = subject
        self._steps: list[tuple[Rewrite, Lemma | None]] = []

    def rewrite(self, place: Place, after: Expr, rule: str, cited: "Lemma | None" = None) -> None:
        self._steps.append((Rewrite(place, after, rule), cited))
        self.line = replace_at(self.line, place, after)

    def cite(self, place: Place, lemma: "Lemma") -> None:
        self.rewrite(place, lemma.line, "lemma", lemma)

    def write(self, draft: Draft, root: Place = ()) -> None:
        """Add the steps for the subject that stands at the `root` of the draft's line."""
        in_product, line = bool(root) and isinstance(part_at(draft.line, root[:-1]), Product), self.subject
        for (place, after, rule), cited in self._steps:
            # Factors within a product join those around them.
            joined = in_product and isinstance(line, Product)
            there = (*root[:-1], root[-1] + place[0], *place[1:]) if joined else root + place
            line = replace_at(line, place, after)
            if cited and (own := draft.lemma(cited.subject)):
                cited.write(own)
                draft.lemmas[cited.subject] = own
            if cited and not (cited.subject in draft.lemmas and renaming(draft.lemmas[cited.subject].line, after)):
                cited.write(draft, there)  # another chain has that subject
            else:
                draft.rewrite_at(there, after, rule)


class WithLemmas(NamedTuple):
    """A derivation, and steps that lead on from its formula. Its chain must be about its term alone."""

    start: Derivation
    rest: Lemma

    @property
    def formula(self) -> Expr:
        return self.rest.line

    def write(self, draft: Draft, term: Term) -> None:
        self.start.write(draft, term)
        self.rest.write(draft)
