"""From a plan to its formula and, when asked, to its steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from operator import and_
from typing import cast

from docalc.kernel.axioms import renaming
from docalc.kernel.binding import fresh
from docalc.kernel.bits import Nodes, members
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import ONE, Event, Expectation, Expr, Ratio, Symbol, Term, Value, plain, product, summed
from docalc.search.draft import Draft
from docalc.search.plan import Part, Plan
from docalc.search.terms import Route, canonical, route
from docalc.syntax.printer import READABLE

# The nodes whose value in this scope is not their own plain symbol. Where it is None, that node is
# the outcome of an expectation.
Values = Mapping[int, Symbol | str | None]

_LONGEST_CHAIN = 12  # estimated steps; a longer proof makes lemmas of its parts


@dataclass(eq=False)
class _Use:
    """A plan at one assignment of values."""

    plan: Plan
    values: Values
    rule: str
    combine: Callable[[list[Expr]], Expr]
    parts: list[tuple[Effect, Values, "_Use"]]
    formula: Expr
    length: int


class _PlainEvents(dict[int, Event]):
    """Each node at its own symbol. It is made once, since a long proof names each node thousands of times."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __missing__(self, node: int) -> Event:
        self[node] = event = plain(self._names[node])
        return event


class PlanSteps:
    """The derivation of one term by one plan."""

    def __init__(
        self,
        graph: Admg,
        term: Term,
        plan: Plan,
        lemmas: bool = True,
        routes: Callable[[Effect, Effect], Route | None] | None = None,
    ) -> None:
        self._route = routes or partial(route, graph)
        self._graph, self._lemmas = graph, lemmas
        self._goal = effect_of(graph, term)
        # Variables stand in topological order, but those of the query trade places to keep the order that it has.
        typed = [[graph.number[event.variable] for event in events] for events in (term.outcome, term.do, term.given)]
        self._rank = {
            node: place for nodes in typed for node, place in zip(nodes, sorted(nodes), strict=True) if node != place
        }
        self._moved = sum([1 << node for node in self._rank])
        self._plain, values = _PlainEvents(graph.names), dict[int, Symbol | str | None]()
        for event in term.events:
            if event.value == (event.variable, 0):
                self._plain[graph.number[event.variable]] = event
            else:
                values[graph.number[event.variable]] = event.value
        # In a long formula sums reuse symbols, so that equal parts are one object. The printer adds the primes.
        self._primed = plan.size <= READABLE
        free = plan.uses & ~(self._goal.y if None in values.values() else 0)
        taken = term.free.union(self._symbols(free)) if self._primed else frozenset()
        self._uses: dict[tuple[object, ...], _Use] = {}
        self._shared: set[_Use] = set()
        self._root = self._leaf(plan, values) or run(self._use(Part(self._goal, plan), values, taken))
        self.formula = self._root.formula

    def shortest_parts(self) -> Iterator[Expr]:
        """The terms, which have no idle condition, and the adjustments, whose factors would merge only if needless."""
        for use in self._uses.values():
            yield from [inner.formula for *_, inner in use.parts if not inner.parts]
            if use.plan.textbook and use.rule == "total probability":
                yield from (use.formula, *use.formula.children)

    def write(self, chain: Draft, term: Term) -> None:
        run(self._write(chain, term, self._goal, self._root))

    def _symbols(self, nodes: Nodes) -> list[Symbol]:
        return cast(list[Symbol], [self._plain[node].value for node in members(nodes)])

    def _events(self, nodes: Nodes, values: Values) -> list[Event]:
        names, known, order = self._graph.names, self._plain, members(nodes)
        if nodes & self._moved:
            order.sort(key=lambda node: self._rank.get(node, node))
        return [Event(names[node], values[node]) if node in values else known[node] for node in order]

    def _conditions(self, nodes: Nodes, values: Values) -> list[Event]:
        """Those of the query's treatments come first."""
        first, rest = nodes & self._goal.x, nodes & ~self._goal.x
        return (self._events(first, values) if first else []) + (self._events(rest, values) if rest else [])

    def _term(self, form: Effect, values: Values) -> Term:
        y, x, w = form
        outcome, do, given = self._events(y, values), self._conditions(x, values), self._conditions(w, values)
        return (Expectation if outcome[0].value is None else Term)(outcome, do, given)

    def _leaf(self, plan: Plan, values: Values) -> _Use | None:
        """The use of a plan that has no parts."""
        if plan.parts:
            return None
        values = _with_states(plan, values)
        return _Use(plan, values, "", product, [], self._term(plan.form, values), 1)

    def _use(self, part: Part, values: Values, taken: frozenset[Symbol]) -> Recursion[_Use]:
        term, plan = part
        values, named = _with_states(plan, values), term.nodes
        key = term, frozenset([(n, value) for n, value in values.items() if named >> n & 1])
        if key in self._uses:
            self._shared.add(self._uses[key])
            return self._uses[key]

        parts, bound, weights = plan.parts, plan.summed, False
        rule = "conditioning" if plan.quotient else "total probability" if bound else "chain rule"
        if values.get(term.y.bit_length() - 1, "") is None and not _keeps_mean(plan):
            parts, bound, weights, rule = (Part(plan.form, plan._replace(via=())),), term.y, True, "expectation"
        elif plan.quotient and bound:
            rule = "marginalisation"
        symbols = self._symbols(bound)
        inner = {node: value for node, value in values.items() if not bound >> node & 1}
        if primed := fresh(taken.intersection(symbols), taken):
            symbols = [primed.get(symbol, symbol) for symbol in symbols]
            inner |= {self._graph.number[symbol.variable]: symbol for symbol in primed.values()}

        def combine(factors: list[Expr]) -> Expr:
            if rule == "conditioning":
                return Ratio(*factors)
            if rule == "marginalisation":
                return Ratio(ONE, summed(symbols, Ratio(*factors)))
            return summed(symbols, product([*map(Value, symbols), *factors] if weights else factors))

        used: list[tuple[Effect, Values, _Use]] = []
        taken = taken.union(symbols) if self._primed else taken
        for each in parts:
            used.append((each.term, inner, self._leaf(each.plan, inner) or (yield self._use(each, inner, taken))))
        formula = combine([use.formula for *_, use in used])
        length = 2 + sum(use.length for *_, use in used)
        return self._uses.setdefault(key, _Use(plan, values, rule, combine, used, formula, length))

    def _write(self, chain: Draft, term: Term, start: Effect, use: _Use) -> Recursion[None]:
        """Rewrite the term to the plan's form, split that, and go on with each part."""
        stops = [start, *use.plan.via, use.plan.form]
        # An idle variable changes its value by leaving the term and coming back.
        held = {self._graph.number[event.variable]: event.value for event in term.events} if use.plan.states else {}
        changing = sum({1 << node for node, state in use.plan.states if held.get(node, state) != state})
        if stays := changing & reduce(and_, (stop.nodes for stop in stops)):
            without = Effect(start.y, start.x & ~stays, start.w & ~stays)
            stops.insert(1, without if self._route(start, without) else canonical(self._graph, start))
        for one, other in pairwise(stops):
            steps = self._route(one, other)
            assert steps is not None, "a plan's form equals its term"
            for rule, form in steps:
                changing &= form.nodes
                values = {**use.values, **{node: held[node] for node in members(changing)}} if changing else use.values
                before, term = term, self._term(form, values)
                chain.rewrite(before, term, rule)
        if not use.parts:
            return
        terms = [self._term(form, values) for form, values, _ in use.parts]
        heading = "" if use.rule == "expectation" else use.plan.heading
        chain.rewrite(term, use.combine(list(terms)), use.rule, heading)
        for part, (form, _, inner) in zip(terms, use.parts, strict=True):
            long = use.length > _LONGEST_CHAIN and use.rule != "expectation"
            apart = inner.parts and (inner in self._shared or long)
            lemma = chain.lemma(part) if apart and self._lemmas else None
            if lemma:
                yield self._write(lemma, part, form, inner)
            lemma = lemma or chain.lemmas.get(part)
            if lemma and renaming(lemma.line, inner.formula):
                chain.cite(part, lemma, inner.formula)
            else:
                yield self._write(chain, part, form, inner)


def _with_states(plan: Plan, values: Values) -> Values:
    return {**values, **dict(plan.states)} if plan.states else values


def _keeps_mean(plan: Plan) -> bool:
    """Whether the outcome stands alone in one factor, and in no other, so that E[...] can stay whole."""
    y = plan.form.y
    return not plan.quotient and all(term.y == y or not y & (term.y | term.w | part.uses) for term, part in plan.parts)
