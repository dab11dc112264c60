"""The pieces of a proof by cases. Each rewrites its term where that stands, so that they can nest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from docalc.expr.places import transform
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.projection import project
from docalc.kernel.terms import Expr, Term
from docalc.search.draft import Derivation, Draft
from docalc.search.plan import Plan
from docalc.search.plan_steps import PlanSteps
from docalc.search.rewrites import Rewrite
from docalc.search.strategies import best_plan
from docalc.search.terms import canonical

_LONGEST = 100  # the size of a formula whose proof needs no lemmas

Steps = Sequence[tuple[str, Expr]]  # each rule, with what the whole term has become


@dataclass(eq=False)
class Rewritten:
    """A term's steps to an expression, and a derivation for each term of that."""

    term: Term
    steps: Steps
    parts: Sequence[tuple[Term, Derivation]] = ()
    headings: Sequence[str] = ()  # of the parts

    @cached_property
    def formula(self) -> Expr:
        formulas = {id(term): derivation.formula for term, derivation in self.parts}
        return transform(self.steps[-1][1] if self.steps else self.term, lambda part: formulas.get(id(part), part))

    def write(self, draft: Draft, term: Term) -> None:
        line: Expr = term
        for rule, after in self.steps:
            draft.rewrite(line, line := after, rule)
        shown = ""
        for (part, derivation), heading in zip(self.parts, self.headings or [""] * len(self.parts), strict=True):
            count = len(draft.steps)
            derivation.write(draft, part if self.steps else term)
            if heading != shown and draft.steps[count:]:
                inner = draft.steps[count].heading
                draft.steps[count] = draft.steps[count]._replace(heading=f"{heading}. {inner}" if inner else heading)
                shown = heading


@dataclass(eq=False)
class Ordinary:
    """A term that needs no label. Most that the search meets are never used, so the plan waits."""

    graph: Admg
    term: Term

    @cached_property
    def _steps(self) -> PlanSteps:
        graph = project(self.graph, self.graph.ancestors(effect_of(self.graph, self.term).nodes))
        plan = best_plan(graph, canonical(graph, effect_of(graph, self.term)))
        assert isinstance(plan, Plan)
        return PlanSteps(graph, self.term, plan, lemmas=plan.size > _LONGEST)

    @property
    def formula(self) -> Expr:
        return self._steps.formula

    def write(self, draft: Draft, term: Term) -> None:
        self._steps.write(draft, term)


@dataclass(eq=False)
class Restated:
    """A term's steps to another term, and that one's derivation."""

    rewrites: Sequence[Rewrite]
    term: Term
    derivation: Derivation

    @property
    def formula(self) -> Expr:
        return self.derivation.formula

    def write(self, draft: Draft, term: Term) -> None:
        place = draft.find(term)
        for inner, after, rule in self.rewrites:
            draft.rewrite_at(place + inner, after, rule)
        self.derivation.write(draft, self.term)
