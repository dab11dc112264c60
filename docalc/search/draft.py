"""Writing steps down with their witnesses, for the kernel to check afterwards."""

from contextlib import suppress
from itertools import chain
from typing import Protocol

from docalc.expr.digest import alike
from docalc.expr.places import places
from docalc.kernel.axioms import AXIOMS, renaming
from docalc.kernel.binding import Place, part_at, replace_at, substitute
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg
from docalc.kernel.proof import Chain, Step
from docalc.kernel.terms import Expr, Term
from docalc.search.instances import instance_of
from docalc.search.normal_form import axiom_witness
from docalc.search.worlds import world_for

_SEARCHED = 10_000  # the size of a line up to which a step is looked for in all its places


class Draft:
    """One chain of equations in the making. All the chains of a proof share `lemmas`."""

    def __init__(self, graph: Admg, left: Expr, parent: "Draft | None" = None) -> None:
        self.graph = graph
        self.left = self.line = left
        self.steps: list[Step] = []
        self.lemmas: dict[Expr, Draft] = parent.lemmas if parent else {}
        self.subjects: set[Expr] = parent.subjects if parent else set()
        self.subjects.add(left)
        self._finished: set[int] = set()

    def rewrite(self, before: Expr, after: Expr, rule: str, heading: str = "") -> None:
        """Add a step. `before` is the very object that stands in the line, and it stands there once."""
        self.rewrite_at(self.find(before), after, rule, heading)

    def rewrite_at(self, place: Place, after: Expr, rule: str, heading: str = "") -> None:
        """Add a step. One that has no witness is left for the kernel to reject."""
        step, before = Step(rule, place, after, heading=heading), part_at(self.line, place)
        with suppress(Rejected):
            if rule in AXIOMS:
                step = step._replace(witness=axiom_witness(before, after, rule) or ())
            elif rule == "lemma" and before not in self.lemmas and after not in self.lemmas:
                step = step._replace(instance=instance_of(self.lemmas, before) or instance_of(self.lemmas, after))
            elif rule in ("consistency", "independence"):
                step = step._replace(world=world_for(self.graph, rule, before, after))
        self.add(step)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.line = replace_at(self.line, step.place, step.after)

    def follow(self, twin: Expr, place: Place, after: Expr, rule: str, heading: str = "") -> None:
        """Add a step that was made on `twin`, which is this line but for the order of factors and the bound names."""
        before, right = part_at(twin, place), replace_at(twin, place, after)
        likeliest = []
        with suppress(Rejected):
            likeliest.append((place, part_at(self.line, place)))
        for spot, part in chain(likeliest, places(self.line) if twin.size <= _SEARCHED else ()):
            if not place or (part == before and alike(replace_at(self.line, spot, after), right)):
                return self.rewrite_at(spot, after, rule, heading)
        self.rewrite_at((), twin, "algebra", heading)
        self.rewrite_at(place, after, rule)

    def lemma(self, subject: Expr) -> "Draft | None":
        """A new chain about the subject, or None if there is one. Pass it to `cite` once it is complete."""
        return None if subject in self.subjects else Draft(self.graph, subject, self)

    def cite(self, before: Expr, lemma: "Draft", formula: Expr) -> None:
        """Replace a part of the line by what a lemma says it is, written as `formula`."""
        self.lemmas.setdefault(lemma.left, lemma)
        self.rewrite(before, formula, "lemma")
        self._finished.update(map(id, (formula, *formula.children)))

    def substitute(self, term: Term, derivation: "Derivation") -> None:
        """Replace a term of the line by its formula, through a lemma where one can be had."""
        if derivation.formula == term and derivation.formula.size == term.size:  # or else it drops a repeated event
            return
        subject, proved = derivation.general if isinstance(derivation, AtValues) else (term, derivation)
        if not (lemma := self.lemmas.get(subject)):
            proved.write(lemma := Draft(self.graph, subject, self), subject)
        if renaming(lemma.line, proved.formula):
            self.cite(term, lemma, derivation.formula)
        else:
            derivation.write(self, term)

    def chains(self) -> tuple[Chain, ...]:
        return tuple(Chain(draft.left, tuple(draft.steps)) for draft in (*self.lemmas.values(), self) if draft.steps)

    def find(self, part: Expr) -> Place:
        stack: list[tuple[Place, Expr]] = [((), self.line)]
        while stack:
            place, node = stack.pop()
            if node is part:
                return place
            if id(node) not in self._finished:
                stack += [((*place, i), c) for i, c in enumerate(node.children) if c.children or c is part]
        raise AssertionError("the part is in the line")


class Derivation(Protocol):
    """A formula for one term, with the way to its proof."""

    @property
    def formula(self) -> Expr: ...

    def write(self, draft: Draft, term: Term) -> None:
        """Add the steps that turn the term, which stands in the draft's line, into the formula."""


class AtValues:
    """The derivation of a term from that of a more general one, which it cites as a lemma."""

    def __init__(self, term: Term, general: Term, derivation: Derivation) -> None:
        self.term, self.general = term, (general, derivation)
        instance = instance_of([general], term)
        self.formula = substitute(derivation.formula, dict(instance.values) if instance else {})

    def write(self, draft: Draft, term: Term) -> None:
        raise AssertionError("the general term has a lemma of its own")
