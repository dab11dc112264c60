"""Recovery from entangled missingness: complete cases over propensities, each of those by a lemma.

A propensity that is not observed comes from the odds of the indicators, by Brook's lemma,

    P(R | C) / P(R=1 | C) = Π_i odds(R_i | earlier indicators as in R, later ones at 1, C),

and odds that are not observed come from the kernel's rule for odds ratios. That finds each full law that has a formula.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from docalc import limits
from docalc.errors import DocalcError
from docalc.expr.places import term_places
from docalc.graph.graph import Graph
from docalc.kernel.axioms import as_sum
from docalc.kernel.binding import Place
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.errors import Rejected, require
from docalc.kernel.missing import check_odds_ratio, odds, odds_by_seen
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Step
from docalc.kernel.sources import SEEN, Source, states_of
from docalc.kernel.terms import Event, Expectation, Expr, Ratio, Symbol, Term, plain, product, summed
from docalc.search.draft import Derivation
from docalc.search.lemmas import Lemma, WithLemmas
from docalc.search.multisource.available import Available
from docalc.search.plan import among
from docalc.search.terms import term_route

_MOST_LEMMAS = 1_000


def recovered(problem: Problem[Graph], available: Available, start: Derivation) -> Derivation | None:
    """A derivation that would serve with no value missing, continued until its formula needs none of those values."""
    complete, rest = replace(problem, missing={}), Lemma(start.formula)
    recoveries = [[_Recovery(problem, available, each, wide) for wide in (False, True)] for each in available.sources]
    for place, term in reversed(term_places(start.formula)):
        for recovery in (each for at in complete.giving(term) for each in recoveries[at]):
            with suppress(Rejected, DocalcError):
                recovery.settle(rest, place, term)
                break
        else:
            return None
    return WithLemmas(start, rest)


class _Recovery:
    """Terms from one source. It brings in what the indicators depend on or, if `wide`, all their ancestors."""

    def __init__(self, problem: Problem[Graph], available: Available, source: Source, wide: bool) -> None:
        self._problem, self._available, self._source, self._wide = problem, available, source, wide
        self._graph, self._flags = available.graph, source.indicators(source.partial) & source.free
        self._lemmas: dict[Expr, Lemma] = {}
        self._openings: dict[Expr, Callable[[Lemma], None]] = {}  # for the parts that have a way of their own

    def settle(self, lemma: Lemma, place: Place, part: Expr) -> None:
        """Replace a part of the lemma's line by what the data give. Raises Rejected where the rules do not allow it."""
        if isinstance(part, Term) and (seen := self._observed(part)):
            return self._restate(lemma, place, part, seen)
        if part not in self._lemmas:
            limits.require(len(self._lemmas) + len(self._openings), _MOST_LEMMAS, "lemmas")
            own = Lemma(part)
            self._openings.get(part, self._open)(own)
            for inner, each in reversed([*self._unsettled(own.line, ())]):
                self.settle(own, inner, each)
            self._lemmas[part] = own
        lemma.cite(place, self._lemmas[part])

    def _unsettled(self, line: Expr, place: Place) -> Iterator[tuple[Place, Expr]]:
        top = line.children[0] if isinstance(line, Ratio) else None
        if isinstance(line, Term) or (isinstance(top, Term) and line == odds(top) and not self._observed(top)):
            yield place, line
        else:
            for index, child in enumerate(line.children):
                yield from self._unsettled(child, (*place, index))

    def _open(self, lemma: Lemma) -> None:
        """The first steps, which lead to parts that are nearer to the data."""
        term = lemma.subject
        if not isinstance(term, Term):
            return self._odds(lemma, term.terms()[0])
        context = self._among(term.given, self._source.context)
        if isinstance(term, Expectation):
            lemma.rewrite((), as_sum(term, Symbol(term.outcome[0].variable)), "expectation")
        elif given := [event for event in term.given if event not in context]:
            sides = (Term(events, term.do, context) for events in ([*term.outcome, *given], given))
            lemma.rewrite((), Ratio(*sides), "conditioning")
        else:
            self._joint(lemma, term)

    def _joint(self, lemma: Lemma, term: Term) -> None:
        own = effect_of(self._graph, term).y
        added = self._closure(own) & ~own
        # An indicator that the term leaves out is weighted away, unless the term asks about a pattern of blanks.
        pattern = self._away(term.outcome)
        if extra := self._plain(added if pattern else added & ~self._flags):
            inner = Term([*term.outcome, *extra], term.do, term.given)
            return lemma.rewrite((), summed((Symbol(event.variable) for event in extra), inner), "total probability")
        if pattern:
            return self._pattern(lemma, term)
        require(added, "the source does not give the complete cases.")
        given, weights = [*term.given, *term.outcome], []
        for group in self._independent(added, term):
            weights.append(weight := Term(_seen(self._plain(group)), term.do, given))
            self._openings[weight] = partial(self._propensity, term=weight)
            given += weight.outcome
        cases = Term([*term.outcome, *_seen(self._plain(added))], term.do, term.given)
        lemma.rewrite((), Ratio(cases, product(weights)), "conditioning")

    def _closure(self, nodes: Nodes) -> Nodes:
        """The nodes with their indicators, and with the variables on which those depend."""
        source, before = self._source, 0
        while nodes != before:
            before, nodes = nodes, nodes | source.indicators(nodes) & source.free
            flags, others = nodes & self._flags, source.free & ~self._flags
            if self._wide:
                nodes |= self._graph.ancestors(nodes | source.context) & source.free
            elif flags:
                nodes |= self._available.canonical(Effect(flags, source.do, others | source.context)).nodes & others
        return nodes

    def _independent(self, flags: Nodes, joint: Term) -> list[Nodes]:
        """The indicators in groups that are independent of each other, given all that the joint names."""
        (y, x, w), groups = effect_of(self._graph, joint), list[Nodes]()
        for flag in singletons(flags):
            near = self._available.canonical(Effect(flag, x, y | w | flags ^ flag)).nodes & flags
            groups = [each for each in groups if not each & near] + [near | sum(each for each in groups if each & near)]
        return sorted(groups)

    def _propensity(self, lemma: Lemma, term: Term) -> None:
        """P(R=1 | C). The last indicators keep propensities of their own, as far as those are observed."""
        flags = [plain(event.variable) for event in term.outcome]
        for cut in range(len(flags) + 1):
            early, late = flags[:cut], _seen(flags[cut:])
            weights = [Term([flag], term.do, [*term.given, *early, *late[:at]]) for at, flag in enumerate(late)]
            if all(map(self._observed, weights)):
                break
        if not early:
            return lemma.rewrite((), product(weights), "chain rule")
        first, *others = _brook(early, term.do, [*term.given, *late])
        require(self._observed(first), "the first indicator's odds are not observed.")
        body = product([first, *map(odds, others)])
        below = summed((Symbol(event.variable) for event in early), Ratio(body, product(weights)) if late else body)
        lemma.rewrite((), Ratio(odds(first).children[1], below), "total probability")

    def _pattern(self, lemma: Lemma, term: Term) -> None:
        """A term with some indicators of its outcome away from 1: the complete cases, times the odds."""
        flags = sorted(self._away(term.outcome), key=lambda event: self._graph.number[event.variable])
        rest = [event for event in term.outcome if event not in flags]
        cases = Term([*rest, *_seen(flags)], term.do, term.given)
        require(self._observed(cases), "the source does not give the complete cases.")
        factors = map(odds, _brook(flags, term.do, [*rest, *term.given]))
        lemma.rewrite((), product([cases, *factors]), "conditioning")

    def _odds(self, lemma: Lemma, term: Term) -> None:
        """The rule for odds ratios, with no conditions but what the indicators that are away from 1 depend on."""
        source, canonical, (y, x, w) = self._source, self._available.canonical, effect_of(self._graph, term)
        away = self._away(self._among(term.given, canonical(Effect(y, x, w)).nodes))
        flags = y | self._graph.mask(event.variable for event in away)
        near = canonical(Effect(flags, x, w & ~flags)).nodes & w | source.context
        near |= source.indicators(near) & source.free
        kept = self._among(term.given, near & ~self._flags)
        lean = Term(term.outcome, term.do, [*kept, *away, *_seen(self._plain(near & self._flags & ~flags))])
        for side, (old, new) in enumerate(zip(odds(term).terms(), odds(lean).terms(), strict=True)):
            self._restate(lemma, (side,), old, new)
        after = odds_by_seen(lean, self._problem.missing)
        check_odds_ratio(self._problem.missing, self._graph, odds(lean), Step("odds ratio", (), after))
        lemma.rewrite((), after, "odds ratio")
        joint = after.children[1].terms()[-1]
        self._openings[joint] = partial(self._pattern, term=joint)

    def _observed(self, term: Term) -> Term | None:
        """An equal term that a source gives."""
        if self._problem.gives(term):
            return term
        graph = self._graph
        form = self._available.canonical(effect_of(graph, term))
        if not (plan := self._available.leaf(form, among(states_of(graph, term), form.nodes))):
            return None
        events = {event.variable: event for event in term.events}
        events |= {graph.names[node]: Event(graph.names[node], state) for node, state in plan.states}
        return type(term)(*([events.get(name, plain(name)) for name in graph.named(nodes)] for nodes in plan.form))

    def _restate(self, lemma: Lemma, place: Place, old: Term, new: Term) -> None:
        """An idle variable changes its value by leaving the term and coming back."""
        shared = type(old)(old.outcome, old.do, [event for event in old.given if event in new.given])
        route = term_route(self._graph, old, new)
        if route is None:
            there, back = term_route(self._graph, old, shared), term_route(self._graph, shared, new)
            require(there is not None and back is not None, "the rules do not make the terms equal.")
            route = [*(there or ()), *(back or ())]
        for rule, term in route:
            lemma.rewrite(place, term, rule)

    def _among(self, events: Iterable[Event], nodes: Nodes) -> list[Event]:
        return [event for event in events if self._graph.mask([event.variable]) & nodes]

    def _away(self, events: Iterable[Event]) -> list[Event]:
        """The indicators that are not at 1."""
        return [event for event in self._among(events, self._flags) if event.value != SEEN]

    def _plain(self, nodes: Nodes) -> list[Event]:
        return [*map(plain, self._graph.named(nodes))]


def _brook(flags: Sequence[Event], do: Sequence[Event], given: Sequence[Event]) -> list[Term]:
    """Each indicator, given the earlier ones as they are and the later ones at 1."""
    return [Term([flag], do, [*given, *flags[:at], *_seen(flags[at + 1 :])]) for at, flag in enumerate(flags)]


def _seen(flags: Iterable[Event]) -> list[Event]:
    return [flag._replace(value=SEEN) for flag in flags]
