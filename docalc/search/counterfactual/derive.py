"""One counterfactual term: reduce it, look for an obstacle, and split it until each part lies in one world."""

from collections.abc import Callable, Iterable, Sequence

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph
from docalc.kernel.binding import as_number, fresh, map_events
from docalc.kernel.conflict import Conflict, needs_third_state
from docalc.kernel.counterfactual import exclusion, settled
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg
from docalc.kernel.labels import twin_labels
from docalc.kernel.monotonicity import can_occur, consequences
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Step
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    ZERO,
    Event,
    Expectation,
    Expr,
    Ratio,
    Symbol,
    Term,
    Value,
    product,
    summed,
)
from docalc.kernel.worlds import Copy, Worlds, subscripted
from docalc.search.assumptions import stated
from docalc.search.counterfactual.factors import factorised
from docalc.search.counterfactual.obstacles import find_obstacle
from docalc.search.counterfactual.reduce import reduced
from docalc.search.draft import Derivation, Draft
from docalc.search.reasons import in_words
from docalc.search.refusal import Refusal
from docalc.search.simplify import simplified
from docalc.search.worlds import possible_world
from docalc.syntax.expressions import require_set_once
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

Derive = Callable[[Term], Derivation | Refusal]
Steps = Sequence[tuple[str, Expr]]

TERM_SIZE = 500  # how often a query's term may name a variable


class _Restated:
    """Steps that each rewrite the whole term, and then a derivation of what they end in, if that is a term."""

    def __init__(self, graph: Admg, steps: Steps, rest: Derivation | None = None) -> None:
        self._graph, self._steps, self._rest = graph, steps, rest
        self.formula = rest.formula if rest else steps[-1][1]

    def write(self, chain: Draft, term: Term) -> None:
        line: Expr = term
        for rule, after in self._steps:
            chain.rewrite(line, after, "exclusion" if rule == "consistency" and self._excludes(line, after) else rule)
            line = after
        if self._rest:
            assert isinstance(line, Term)
            self._rest.write(chain, line)

    def _excludes(self, before: Expr, after: Expr) -> bool:
        try:
            exclusion(self._graph, before, Step("exclusion", (), after))
        except Rejected:
            return False
        return True


class _Split:
    """One axiom that splits the term, and a lemma for each part."""

    def __init__(self, rule: str, combine: Callable[[list[Expr]], Expr], parts: list[tuple[Term, Derivation]]) -> None:
        self._rule, self._combine, self._parts = rule, combine, parts
        self.formula = combine([derivation.formula for _, derivation in parts])

    def write(self, chain: Draft, term: Term) -> None:
        chain.rewrite(term, self._combine([part for part, _ in self._parts]), self._rule)
        for part, derivation in reversed(self._parts):
            chain.substitute(part, derivation)


def derive_counterfactual(problem: Problem[Graph], term: Term, derive: Derive) -> Derivation | Refusal:
    """`derive` identifies ordinary terms, from the sources or else from the observed joint."""
    limits.require(term.size, TERM_SIZE, "variables in one counterfactual term")
    require_set_once(term)
    if twins := twin_labels(term.events):
        # The two labels may be one state or two, so the formula must serve either way.
        either = _left_open(term, [(name, label) for name, *labels in twins for label in labels])
        if isinstance(derive_counterfactual(problem, either, derive), Refusal):
            name, one, other = twins[0]
            raise DocalcError(
                f"{name} has both {one!r} and {other!r} in {printed(term)}. "
                "Spell one state one way, or rename one of two."
            )
    found = _without_data(problem, term) or run(_Solver(problem, term, derive).solve(term, is_query=True))
    return found._replace(term=term) if isinstance(found, Refusal) else found


def _left_open(term: Term, states: Iterable[tuple[str, str]]) -> Term:
    """The term with a new symbol for each of these states."""
    symbols: dict[tuple[str, object], Symbol] = {}
    for variable, label in dict.fromkeys(states):
        (symbols[variable, label],) = fresh([Symbol(variable)], term.free.union(symbols.values())).values()
    return map_events(term, lambda event: event._replace(value=symbols.get(event[:2], event.value)))


class _Solver:
    def __init__(self, problem: Problem[Graph], query: Term, derive: Derive) -> None:
        self._problem, self._derive = problem, derive
        self._whole, self._graph = problem.graph.admg, problem.measured_graph(query)

    def solve(self, start: Term, is_query: bool = False) -> Recursion[Derivation | Refusal]:
        """A part of a query is free of conflicts once the query is, and its evidence is possible."""
        steps = reduced(self._graph, start)
        *befores, term = [start, *(after for _, after in steps)]
        for before, (rule, after) in zip(befores, steps, strict=True):
            dropped = [event for event in before.given if event not in after.given] if is_query else []
            if rule == "independence" and not _can_occur(self._problem, dropped):
                return _may_be_impossible(start, dropped)
        found: Derivation | Refusal
        if not term.counterfactual:
            found = self._derive(term)
        elif is_query and (certificate := find_obstacle(self._problem, term)):
            found = Refusal(term, certificate)
            if isinstance(certificate, Conflict) and needs_third_state(self._problem.graph, certificate):
                name = quote(certificate.variable)
                reason = f"No formula was found. There would be none if {name} had three states, but it has only two."
                found = Refusal(term, gave_up=reason)
        else:
            found = yield self._split(term)
        if isinstance(found, Refusal):
            return found._replace(restated=_Restated(self._graph, steps) if steps else None)
        return _Restated(self._graph, steps, found) if steps else found

    def _split(self, term: Term) -> Recursion[Derivation | Refusal]:
        symbols: list[Symbol] = []
        weights: list[Expr] = []
        if found := factorised(Worlds(self._graph, term.events), term):
            symbols, terms = found
            rule = "total probability" if symbols else "chain rule"
        elif isinstance(term, Expectation):
            (outcome,) = term.outcome
            symbols += fresh([Symbol(outcome.variable)], term.free).values()
            weights.append(Value(symbols[0]))
            rule, terms = "expectation", [Term([outcome._replace(value=symbols[0])], (), term.given)]
        else:
            rule, terms = "conditioning", [Term(term.events), Term(term.given)]
        parts = []
        for part in terms:
            derivation = yield self.solve(part)
            if isinstance(derivation, Refusal):
                return self._lacking(derivation)
            parts.append((part, derivation))

        def combine(factors: list[Expr]) -> Expr:
            return Ratio(*factors) if rule == "conditioning" else summed(symbols, product([*weights, *factors]))

        return simplified(_Split(rule, combine, parts), self._whole, self._problem.gives)

    def _lacking(self, refusal: Refusal) -> Refusal:
        """What holds for a part need not hold for the whole, so its certificate is only told of."""
        term, certificate, reason, _ = refusal
        if term.counterfactual:
            return Refusal(term, gave_up=reason)
        reason = in_words(self._problem, term, certificate) if certificate else reason
        return Refusal(term, gave_up=f"The way that was tried needs the factor {printed(term)}. {reason}")


def _can_occur(problem: Problem[Graph], events: Sequence[Event]) -> bool:
    graph, monotone = problem.graph.admg, problem.assumptions.monotone
    world = possible_world(graph, events)
    return world is not None and (not monotone or can_occur(monotone, graph, events, world))


def _without_data(problem: Problem[Graph], query: Term) -> Derivation | Refusal | None:
    """The answer where the events contradict each other, may do so, or settle the outcome."""
    graph, term = problem.graph.admg, subscripted(query)
    evidence = Worlds(graph, term.given, term.outcome)
    if evidence.contradictory:
        node, values = max(evidence.clashes, key=lambda clash: sum(isinstance(value, str) for value in clash[1]))
        states = listing(sorted(quote(value) for value in values if isinstance(value, str)))
        raise DocalcError(
            f"The evidence of {printed(query)} is impossible: {quote(graph.names[node])} would be {states} at once."
            " Condition on what can occur."
        )
    if (monotone := problem.assumptions.monotone) and consequences(problem.graph, monotone, term.given) is None:
        raise DocalcError(
            f"The evidence of {printed(query)} is impossible under {listing(stated(problem.assumptions))}."
            " Condition on what can occur, or see whether the assumption should point the other way."
        )
    if (value := settled(graph, term)) and (value == ZERO or _can_occur(problem, term.given)):
        return _Restated(graph, [("consistency", value)])
    if clashes := Worlds(graph, term.events).clashes:
        name = quote(graph.names[clashes[0][0]])
        reason = f"Two of its events are about the same {name}, and agree only at some values. Give {name} states."
        return Refusal(query, gave_up=reason)
    if isinstance(term, Expectation) and not isinstance(fixed := evidence.setting(term.outcome[0]), Copy):
        if not as_number(fixed):
            raise DocalcError(
                f"In {printed(query)}, {term.outcome[0].variable} can only be {fixed}. There is no mean to find."
            )
        return _may_be_impossible(query, term.given)
    return _may_be_impossible(query, term.given) if all(map(evidence.holds, term.outcome)) else None


def _may_be_impossible(term: Term, evidence: Sequence[Event]) -> Refusal:
    reason = (
        f"Its evidence may be impossible: whether {printed(Term(evidence))} is 0 depends on the values of its symbols,"
        " or on how many states the variables have. Give states, or condition on less."
    )
    return Refusal(term, gave_up=reason)
