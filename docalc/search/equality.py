"""Looking for a proof that two expressions are equal. It runs derivations backwards: each side folds into few terms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import permutations

from docalc import limits
from docalc.errors import DocalcError
from docalc.expr.digest import alike
from docalc.expr.places import term_places
from docalc.kernel.binding import replace_at
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg
from docalc.kernel.terms import Event, Expectation, Expr, Term, product
from docalc.search.few_rules import by_few_rules
from docalc.search.normal_form import axiom_witness, expanded
from docalc.search.rewrites import Rewrite, backwards
from docalc.search.simplify import Context, Simplifier
from docalc.search.terms import canonical, reshaped, term_route

LARGEST = 2_000  # the size past which no proof is looked for
_PAIRS = 100_000  # of factors, that one side may try to merge


def prove_equal(graph: Admg, one: Expr, other: Expr) -> list[Rewrite] | None:
    """Rewrites from one expression to the other, or None if none were found."""
    if alike(one, other):
        return []
    if max(one.size, other.size) > LARGEST:
        return None
    if (few := by_few_rules(graph, one, other)) is not None:
        return few
    left, right = (Folder(side, graph) for side in (one, other))
    stages: list[Callable[[Folder], None]] = [lambda side: None, Folder.shorten, Folder.regroup, Folder.reduce]
    stages += [Folder.split, Folder.regroup, Folder.reduce]
    if any(not term.distinct for side in (one, other) for term in side.terms()):
        stages = stages[:1]
    with suppress(DocalcError, Rejected):  # a division by zero, too large a step, or too long a search
        for stage in stages:
            for side in (left, right):
                stage(side)
                if (middle := _meet(graph, left.formula, right.formula)) is not None:
                    return [*left.steps, *middle, *backwards(other, right.steps)]
    return None


class Folder(Simplifier):
    """A simplifier that may put do() back, and so merges any two factors of one joint."""

    def __init__(self, formula: Expr, graph: Admg) -> None:
        super().__init__(formula, graph, lambda term: True)
        self._tried = 0  # pairs of factors

    def regroup(self) -> None:
        """Write out expectations, multiply out differences and join nested sums, then go on folding."""
        self.record((), expanded(self.formula), "total probability")
        self.shorten()

    def reduce(self) -> None:
        """Bring each term to its canonical form, which drops the symbols that it does not depend on."""
        for place, term in term_places(self.formula):
            if term.distinct:  # the three rules say nothing of a counterfactual
                form = canonical(self.graph, effect_of(self.graph, term))
                self.restate(place, term, reshaped(self.graph, term, form))

    def split(self) -> None:
        """Write each joint as one conditional for each variable, since c-factors interleave and do not merge whole."""
        for place, term in reversed(term_places(self.formula)):
            if len(term.outcome) > 1:
                order = sorted(term.outcome, key=lambda event: self.graph.number[event.variable])
                parts = [Term([event], term.do, [*term.given, *order[:i]]) for i, event in enumerate(order)]
                self.record(place, product(parts), "chain rule")
        self.reduce()

    def _drop_conditions(self, place: object, term: Term) -> bool:
        return False

    def _pairs(self, terms: list[Term]) -> Iterator[tuple[Term, Term]]:
        """Neighbours in topological order come first: a merge across a third factor would shut that one out."""
        self._tried += len(terms) ** 2
        limits.require(self._tried, _PAIRS, "pairs of factors")
        ranked = enumerate(sorted(terms, key=lambda term: effect_of(self.graph, term).y.bit_length()))
        pairs = sorted(
            permutations(ranked, 2), key=lambda pair: (pair[0][0] < pair[1][0], abs(pair[0][0] - pair[1][0]))
        )
        return ((late, early) for (_, late), (_, early) in pairs)

    def _contexts(self, late: Term, early: Term) -> Iterator[Context]:
        yield from super()._contexts(late, early)
        graph = self.graph
        events = {event.variable: event for event in late.events + early.events}
        one, other = (canonical(graph, effect_of(graph, term)) for term in (late, early))
        outcomes = one.y | other.y
        seen = (one.w | other.w) & ~outcomes
        acted = (one.x | other.x) & ~(outcomes | seen)
        for x, w in ((0, acted | seen), (acted, seen)):
            yield [events[name] for name in graph.named(x)], [events[name] for name in graph.named(w)]


def _meet(graph: Admg, line: Expr, goal: Expr) -> list[Rewrite] | None:
    """Rule steps on single terms and then an axiom, from the line to the goal."""
    if alike(line, goal):
        return []
    if axiom_witness(line, goal) is not None:
        return [Rewrite((), goal, "total probability")]
    for match in (_same_values, _any_values):
        steps: list[Rewrite] = []
        here = line
        spare = [node for _, node in term_places(goal) if node.distinct]
        changed = []
        for place, term in term_places(line):
            if term.distinct:
                if term in spare:
                    spare.remove(term)
                else:
                    changed.append((place, term))
        for place, term in changed:
            for target in spare:
                if (found := term_route(graph, term, match(term, target))) is not None:
                    steps += [Rewrite(place, after, rule) for rule, after in found]
                    here = replace_at(here, place, found[-1][1]) if found else here
                    spare.remove(target)
                    break
        if steps and axiom_witness(here, goal) is not None:
            return [*steps, Rewrite((), goal, "total probability")]
    return None


def _same_values(term: Term, target: Term) -> Term:
    return target


def _any_values(term: Term, target: Term) -> Term:
    """The target with the term's values, since the two lines may name their bound symbols differently."""
    own = {event.variable: event for event in term.events}

    def events(part: Sequence[Event]) -> list[Event]:
        return [own.get(event.variable, event) for event in part]

    same_kind = isinstance(term, Expectation) == isinstance(target, Expectation)
    return type(target)(events(target.outcome), events(target.do), events(target.given)) if same_kind else target
