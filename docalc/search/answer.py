"""The answer to a problem: its cases, each with a proof or a certificate, and the status that the kernel gives them."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

from docalc.errors import DocalcError, NotIdentifiable, ProofError, Undecided, listing
from docalc.expr.digest import Digests
from docalc.expr.places import transform
from docalc.graph.graph import Graph
from docalc.kernel import verdict
from docalc.kernel.axioms import renaming
from docalc.kernel.conflict import Factor
from docalc.kernel.graph import Edge, Edges
from docalc.kernel.hedge import Hedge
from docalc.kernel.labels import twin_labels
from docalc.kernel.linear import LINEAR_RULES
from docalc.kernel.patterns import Exchange, Member, NotAmenable
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain
from docalc.kernel.terms import Difference, Event, Expr, Term
from docalc.kernel.verdict import Evidence, Finding, Status, decide
from docalc.search.assumptions import premises, stated, used
from docalc.search.draft import AtValues, Derivation, Draft
from docalc.search.readable import readable
from docalc.search.reasons import blocked_by, in_words, stateless_hint
from docalc.search.refusal import Refusal
from docalc.search.rejections import explained
from docalc.search.rewrites import Opening, Rewrite
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

Orientations = tuple[tuple[Edge, ...], ...]


@dataclass(frozen=True)
class Case:
    """One DAG and one query. Its chains come from the `derivations`, unless they are `written` already."""

    problem: Problem[Graph]
    formula: Expr | None  # not yet checked
    refusals: Sequence[Refusal] = ()
    derivations: Sequence[tuple[Term, Derivation]] = ()
    written: tuple[Chain, ...] | None = None
    member: Member | None = None
    ending: Sequence[Rewrite] = ()  # the steps that follow once each term is replaced by its formula
    opening: Opening | None = None  # the steps that come first; the derivations are then of the restated terms
    diagram: Edges | None = None  # the edges of the problem's graph, if that is a member of a MAG's or a PAG's class

    @classmethod
    def of(
        cls, problem: Problem[Graph], derivations: Sequence[tuple[Term, Derivation]], refusals: Sequence[Refusal] = ()
    ) -> "Case":
        """The case in which each term of the problem's subject has one of these."""
        formulas = {id(term): derivation.formula for term, derivation in derivations}
        if refusals:
            return cls(problem, None, refusals, derivations)
        formula, ending = transform(problem.subject, lambda part: formulas.get(id(part), part)), list[Rewrite]()
        if problem.query.children and formula != problem.query:
            # Idle symbols are pooled over on each side of a ratio, so there the sides stay as they are.
            formula, ending = readable(formula, problem.gives, cancel=formula.free <= problem.query.free)
        return cls(problem, formula, (), derivations, ending=ending)

    @cached_property
    def evidence(self) -> verdict.Case:
        certificates = tuple((each.term, each.certificate) for each in self.refusals if each.certificate)
        chains = self._chains() if self.written is None else self.written
        return verdict.Case(chains, certificates, self.member, diagram=self.diagram)

    def _chains(self) -> tuple[Chain, ...]:
        draft = Draft(self.problem.graph.representative, self.problem.subject)
        if self.opening:
            self.opening.write(draft)
        # No lemma inside one term's proof may take the subject that another term needs for its own formula.
        draft.subjects.update(draft.line.terms())
        draft.subjects.update(each.general[0] for _, each in self.derivations if isinstance(each, AtValues))
        restated = [(each.term, each.restated) for each in self.refusals if each.certificate and each.restated]
        for term, derivation in [*self.derivations, *restated]:
            if term is draft.left:
                derivation.write(draft, term)
            else:
                draft.substitute(term, derivation)
        for rewrite in self.ending:
            draft.rewrite_at(*rewrite)
        return draft.chains()


@dataclass(frozen=True)
class Answer:
    """Writing out a long proof takes far longer than finding its formula, so that waits until a status is needed."""

    problem: Problem[Graph]
    cases: Sequence[Case]
    exchanges: tuple[Exchange, ...] = ()
    disagreement: NotAmenable | None = None
    caveats: tuple[str, ...] = ()  # what the answer assumes, a sentence each

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(tuple(case.evidence for case in self.cases), self.exchanges, self.disagreement)

    def check(self) -> tuple[Status, list[Finding]]:
        """The kernel's verdict, on the very formulas that this answer holds. Raises ProofError if it rejects them."""
        with explained(self.problem.graph):
            status, findings = decide(self.problem, self.evidence)
        for case, finding in zip(self.cases, findings, strict=True):
            subject = case.problem.subject
            proved = finding.status == "identified" and finding.proved.get(subject, subject)
            if case.formula and not (proved and renaming(proved, case.formula)):
                raise ProofError(f"The proof does not show that the data give {printed(case.formula)}.")
        return status, findings

    @cached_property
    def verdict(self) -> tuple[Status, list[Finding]]:
        return self.check()

    @property
    def status(self) -> Status:
        return self.verdict[0]

    @cached_property
    def groups(self) -> list[list[Case]]:
        """The cases, gathered by their formula. Each cell of a table stands alone."""
        if self.problem.cells or len(self.cases) == 1:
            return [[case] for case in self.cases]
        digests, groups = Digests(), dict[object, list[Case]]()
        for case in self.cases:
            groups.setdefault(case.formula and digests.digest(case.formula), []).append(case)
        return list(groups.values())

    @property
    def uses_linearity(self) -> bool:
        """Whether a step of the proof holds only in linear models."""
        lines = self.verdict[1][0].lines if self.problem.assumptions.linear else ()
        return any(line.rule in LINEAR_RULES for line in lines)

    def assuming(self, *caveats: str) -> "Answer":
        """The same answer, with what the kernel has found of it, under further caveats."""
        answer = copy(self)
        vars(answer)["caveats"] = tuple(dict.fromkeys([*caveats, *self.caveats]))
        return answer

    @cached_property
    def premises(self) -> list[str]:
        """The monotonicity and the declared states that the proofs use, in a sentence or none."""
        if not (self.problem.assumptions.monotone or self.problem.graph.states):
            return []
        return premises(*used(self.problem, [line for finding in self.verdict[1] for line in finding.lines]))

    def split(self) -> list["Answer"]:
        """An answer for each group of cases, from the first of them."""
        return [Answer(first.problem, [replace(first, member=None)]) for first, *_ in self.groups]

    @property
    def formula(self) -> Expr | None:
        """The formula that all cases share, which is not yet checked."""
        return self.cases[0].formula if len(self.groups) == 1 else None

    def require(self) -> None:
        """Raises NotIdentifiable or Undecided, unless the kernel finds the query identified."""
        if self.status != "identified":
            raise (Undecided if self.status == "undecided" else NotIdentifiable)(self.refusal)

    def checked_formula(self) -> Expr:
        self.require()
        if self.formula is None:
            raise DocalcError(
                f"Each cell of {printed(self.asked)} has a formula of its own. Give its variables values."
            )
        return self.formula

    @property
    def failed(self) -> Case | None:
        """The first case that has a term without a formula."""
        return next((case for case in self.cases if case.refusals), None)

    @property
    def deciding(self) -> tuple[Edge, ...]:
        """The undirected edges of a pattern on whose direction the answer depends."""
        arrows = [arrow for case in self.cases if case.member for arrow in case.member.arrows]
        return tuple(sorted({(min(arrow), max(arrow)) for arrow in arrows})) if len(self.groups) > 1 else ()

    @property
    def orientations(self) -> list[Orientations]:
        """For each group of a pattern's cases, the arrows of each case."""
        return [tuple(case.member.arrows if case.member else () for case in group) for group in self.groups]

    @property
    def hedge(self) -> Hedge | None:
        certificate = self.failed.refusals[0].certificate if self.failed and not self.deciding else None
        certificate = certificate.certificate if isinstance(certificate, Factor) else certificate
        return certificate if isinstance(certificate, Hedge) and self.verdict else None

    @cached_property
    def origins(self) -> dict[Term, Term]:
        """The first source that gives each term of the formula."""
        problem = self.problem
        terms = self.formula.needs() if self.formula and problem.sources and self.verdict else []
        return {term: problem.sources[giving[0]] for term in terms if (giving := problem.giving(term))}

    @property
    def asked(self) -> Expr:
        return shown_query(self.problem)

    @property
    def refusal(self) -> str:
        return f"{printed(self.asked)} is {self.status}. {self.reason}"

    @cached_property
    def reason(self) -> str:
        """Why there is no formula; empty if there is one."""
        if self.deciding:
            formulas = [printed(part.formula) if part.formula else part.status for part in self.split()]
            options = [f"  If {condition(one)}:  {each}" for one, each in zip(self.orientations, formulas, strict=True)]
            return "\n".join(
                [f"It depends on the direction of {undirected_text(self.deciding)}.", *options, *self.caveats]
            )
        if not (case := self.failed):
            return ""
        reason = _reason(case, self.verdict[1][self.cases.index(case)])
        if case.diagram:
            reason = f"{blocked_by(self.problem.graph, case.problem.graph, self.hedge)} {reason}"
        if case.member and case.member.arrows:
            reason = f"Take the DAG with {condition((case.member.arrows,))}: {reason}"
        return " ".join([f"For {printed(case.problem.query)}:"] * bool(self.problem.cells) + [reason, *self.caveats])


def shown_query(problem: Problem[Graph]) -> Expr:
    """The query as it is shown: under policies, with the mark of each in do()."""
    query, mixture = problem.query, problem.mixture
    if not (mixture and isinstance(query, Term)):
        return query
    marks = [[Event(mixture.marks[name], label) for name in inputs] for label, inputs in problem.policies.items()]
    sides = [type(query)(query.outcome, [*query.do, *each], query.given) for each in marks]
    return Difference(*sides) if len(sides) > 1 else sides[0]


def condition(orientations: Orientations) -> str:
    return "; or ".join(", ".join(f"{quote(a)} -> {quote(b)}" for a, b in arrows) for arrows in orientations)


def undirected_text(edges: Iterable[Edge]) -> str:
    return listing(f"{quote(one)} -- {quote(other)}" for one, other in edges)


def _reason(case: Case, finding: Finding) -> str:
    problem, (term, certificate, words, _) = case.problem, case.refusals[0]
    if problem.assumptions.linear:
        return in_words(problem, term, certificate) if certificate else words
    restated, shown = finding.proved.get(term, term) if certificate else term, printed(term)
    assert isinstance(restated, Term)
    words = in_words(problem.unlabelled, restated, certificate) if certificate else words
    if certificate and (monotone := stated(problem.assumptions)):
        words += f" That holds also under {listing(monotone)}."
    words = f"It equals {printed(restated)}. " * (restated is not term) + words + stateless_hint(problem, restated)
    if problem.mixture:
        words = f"A policy of this form needs {shown}. {words}"
        unsure = certificate and finding.status == "undecided"
        return words + " Another part of the query lacks a formula too, and the two may cancel." * bool(unsure)
    if not certificate or term == problem.query:
        return words
    if finding.status == "undecided":
        for name, one, other in twin_labels(event for each in problem.query.terms() for event in each.events)[:1]:
            words = f"The labels {one!r} and {other!r} of {quote(name)} may be one state. {words}"
        return f"The term {shown} has no formula, though it may cancel in the whole expression. {words}"
    return f"Its term {shown} has no formula. {words}" if term.counterfactual else words
