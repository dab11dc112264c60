"""From a plan to its formula and, when asked, to its steps."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from operator import and_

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
        self._plain: dict[int, Event] = {}  # made once, since a long proof names each node thousands of times
        values = self._with({}, {graph.number[event.variable]: event.value for event in term.events})
        # In a long formula sums reuse symbols, so that equal parts are one object. The printer adds the primes.
        self._primed = plan.size <= READABLE
        taken = term.free.union(map(Symbol, graph.named(plan.uses & ~(self._goal.y if None in values.values() else 0))))
        self._uses: dict[tuple[object, ...], _Use] = {}
        self._times: Counter[_Use] = Counter()
        self._root = run(self._use(Part(self._goal, plan), values, taken))
        self.formula = self._root.formula

    def write(self, chain: Draft, term: Term) -> None:
        run(self._write(chain, term, self._goal, self._root))

    def _with(self, values: Values, new: Values) -> Values:
        names = self._graph.names
        return (
            {node: value for node, value in {**values, **new}.items() if value != (names[node], 0)} if new else values
        )

    def _events(self, nodes: Nodes, values: Values) -> list[Event]:
        if not nodes:
            return []
        names, known, rank = self._graph.names, self._plain, self._rank
        order = sorted(members(nodes), key=lambda n: rank.get(n, n)) if nodes & self._moved else members(nodes)
        return [
            Event(names[n], values[n]) if n in values else known.get(n) or known.setdefault(n, plain(names[n]))
            for n in order
        ]

    def _term(self, form: Effect, values: Values) -> Term:
        (y, x, w), treatments, events = form, self._goal.x, self._events
        outcome = events(y, values)
        do = events(x & treatments, values) + events(x & ~treatments, values) if x else ()
        given = events(w & treatments, values) + events(w & ~treatments, values)
        return (Expectation if outcome[0].value is None else Term)(outcome, do, given)

    def _use(self, part: Part, values: Values, taken: frozenset[Symbol]) -> Recursion[_Use]:
        term, plan = part
        if plan.states:
            values = {**values, **dict(plan.states)}
        if not plan.parts:
            return _Use(plan, values, "", product, [], self._term(plan.form, values), 1)
        named = term.nodes
        key = term, frozenset([(n, value) for n, value in values.items() if named >> n & 1])
        if key in self._uses:
            self._times[self._uses[key]] += 1
            return self._uses[key]

        parts, bound, weights = plan.parts, plan.summed, False
        rule = "conditioning" if plan.quotient else "total probability" if bound else "chain rule"
        if values.get(term.y.bit_length() - 1, "") is None and not _keeps_mean(plan):
            parts, bound, weights, rule = (Part(plan.form, plan._replace(via=())),), term.y, True, "expectation"
        elif plan.quotient and bound:
            rule = "marginalisation"
        symbols = fresh(map(Symbol, self._graph.named(bound)), taken if self._primed else ()).values()
        inner = self._with(values, dict(zip(members(bound), symbols, strict=True)))

        def combine(factors: list[Expr]) -> Expr:
            if rule == "conditioning":
                return Ratio(*factors)
            if rule == "marginalisation":
                return Ratio(ONE, summed(symbols, Ratio(*factors)))
            return summed(symbols, product([*map(Value, symbols), *factors] if weights else factors))

        used: list[tuple[Effect, Values, _Use]] = []
        taken = taken.union(symbols) if self._primed else taken
        for each in parts:
            used.append((each.term, inner, (yield self._use(each, inner, taken))))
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
            apart = inner.parts and (self._times[inner] or (use.length > _LONGEST_CHAIN and use.rule != "expectation"))
            lemma = chain.lemma(part) if apart and self._lemmas else None
            if lemma:
                yield self._write(lemma, part, form, inner)
            lemma = lemma or chain.lemmas.get(part)
            if lemma and renaming(lemma.line, inner.formula):
                chain.cite(part, lemma, inner.formula)
            else:
                yield self._write(chain, part, form, inner)


def _keeps_mean(plan: Plan) -> bool:
    """Whether the outcome stands alone in one factor, and in no other, so that E[...] can stay whole."""
    y = plan.form.y
    return not plan.quotient and all(term.y == y or not y & (term.y | term.w | part.uses) for term, part in plan.parts)
