"""Shortening a formula by steps that the kernel can check: cancel, merge, sum out, drop conditions, move sums."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from docalc.expr.places import places
from docalc.kernel.binding import Place, replace_at
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.terms import Event, Expr, Product, Ratio, Sum, Symbol, Term
from docalc.search.draft import Derivation
from docalc.search.fraction import Fraction, cancelled, sums_inward
from docalc.search.rewrites import Continued, Rewrite
from docalc.search.terms import canonical, term_route
from docalc.syntax.printer import READABLE

Available = Callable[[Term], object]  # whether the data give a term
Context = tuple[Sequence[Event], Sequence[Event]]  # the actions and observations of a term


class Simplifier:
    """Takes one shortening move after another, innermost first, and keeps the steps."""

    def __init__(self, formula: Expr, graph: Admg, available: Available) -> None:
        self.formula = formula
        self.steps: list[Rewrite] = []
        self.settled: dict[int, Expr] = {}  # by id, the parts at which no move is left
        self.graph, self._available = graph, available

    def record(self, place: Place, after: Expr, rule: str) -> None:
        self.formula = replace_at(self.formula, place, after)
        if rule == "algebra" and self.steps and self.steps[-1].rule == rule:
            self.steps[-1] = Rewrite((), self.formula, rule)
        else:
            self.steps.append(Rewrite(place, after, rule))

    def restate(self, place: Place, old: Term, new: Term) -> None:
        """Record the rule steps from a term to an equal one."""
        for rule, term in term_route(self.graph, old, new) or ():
            self.record(place, term, rule)

    def shorten(self) -> None:
        while self._next_move():
            pass

    def _next_move(self) -> bool:
        for place, node in reversed([*places(self.formula)]):
            if id(node) not in self.settled:
                if self._move(place, node):
                    return True
                self.settled[id(node)] = node
        return False

    def _move(self, place: Place, node: Expr) -> bool:
        if isinstance(node, Term):
            return self._drop_conditions(place, node)
        if not isinstance(node, (Sum, Product, Ratio)):
            return False
        fraction = Fraction.of(node)
        if shorter := cancelled(fraction):
            self.record(place, shorter, "algebra")
            return True
        if fraction.symbols:
            return self._sum_out(place, fraction)
        return self._divide(place, node, fraction) or self._merge(place, node, fraction)

    def _drop_conditions(self, place: Place, term: Term) -> bool:
        if not term.given:
            return False
        _, x, w = canonical(self.graph, effect_of(self.graph, term))
        needed = self.graph.named(x | w)
        idle = [event for event in term.given if event.variable not in needed]
        # A source's own conditions, such as S=1, stay although they are idle.
        for dropped in [idle, *([event] for event in idle)] if idle else ():
            shorter = type(term)(term.outcome, term.do, [event for event in term.given if event not in dropped])
            if self._available(shorter):
                self.record(place, shorter, "rule 1")
                return True
        return False

    def _sum_out(self, place: Place, fraction: Fraction) -> bool:
        once: set[object] = set(fraction.symbols)  # those that no two factors name
        seen: set[Symbol] = set()
        for part in fraction.top + fraction.bottom:
            once -= seen & part.free
            seen |= part.free
        for term in _probabilities(fraction.top) if once else ():
            if gone := [event.value for event in term.outcome if event.value in once]:
                rest = Term([event for event in term.outcome if event.value not in gone], term.do, term.given)
                if not rest.outcome or self._available(rest):
                    symbols = tuple(symbol for symbol in fraction.symbols if symbol not in gone)
                    shorter = fraction.without(term, put=rest if rest.outcome else None)._replace(symbols=symbols)
                    self.record(place, shorter.expression(), "marginalisation")
                    return True
        return False

    def _divide(self, place: Place, node: Expr, fraction: Fraction) -> bool:
        """P(A, B | C) over P(B | C), or over P(B | A, C)."""
        for below in _probabilities(fraction.bottom):
            for above in _probabilities(fraction.top):
                if set(below.outcome) < set(above.outcome):
                    rest = tuple(event for event in above.outcome if event not in below.outcome)
                    for left, joined in ((below.outcome, ()), ((), rest)):
                        wanted = [(above, above), (below, Term(below.outcome, above.do, above.given + joined))]
                        quotient = Term(rest, above.do, above.given + left)
                        if self._combine(place, node, fraction, wanted, quotient, "conditioning"):
                            return True
        return False

    def _merge(self, place: Place, node: Expr, fraction: Fraction) -> bool:
        """P(A | B, C) P(B | C) as P(A, B | C)."""
        for late, early in self._pairs(_probabilities(fraction.top)):
            for do, given in self._contexts(late, early):
                joint = Term(early.outcome + late.outcome, do, given)
                wanted = [
                    (late, Term(late.outcome, do, [*given, *early.outcome])),
                    (early, Term(early.outcome, do, given)),
                ]
                if self._combine(place, node, fraction, wanted, joint, "chain rule"):
                    return True
        return False

    def _pairs(self, terms: list[Term]) -> Iterator[tuple[Term, Term]]:
        """Each term with one whose outcome it is conditioned on, unless an edge ties a condition to that outcome."""
        graph = self.graph
        forms = [effect_of(graph, term) for term in terms]
        holders: dict[Event, list[int]] = {}
        for index, term in enumerate(terms):
            for event in term.outcome:
                holders.setdefault(event, []).append(index)
        for late, form in zip(terms, forms, strict=True):
            for index in sorted({index for event in late.given for index in holders.get(event, ())}):
                early = forms[index]
                if terms[index] is not late and not form.w & ~early.nodes & graph.adjacent_to(early.y):
                    yield late, terms[index]

    def _contexts(self, late: Term, early: Term) -> Iterator[Context]:
        """The conditions C under which two terms might be P(A | B, C) and P(B | C)."""
        if set(late.do) == set(early.do):
            yield late.do, [event for event in dict.fromkeys(late.given + early.given) if event not in early.outcome]

    def _combine(
        self, place: Place, node: Expr, fraction: Fraction, wanted: list[tuple[Term, Term]], one: Term, axiom: str
    ) -> bool:
        """Restate two factors as wanted, if the rules allow it, and then make them one by the axiom."""
        if not one.distinct or not self._available(one):
            return False
        graph = self.graph
        for before, after in ((effect_of(graph, old), effect_of(graph, new)) for old, new in wanted):
            if before != after and canonical(graph, before) != canonical(graph, after):
                return False
        if any(term_route(graph, old, new) is None for old, new in wanted):  # their values may differ
            return False
        for old, new in wanted:
            self.restate(place + _factor_place(node, old), old, new)
        self.record(place, fraction.without(*(old for old, _ in wanted), put=one).expression(), axiom)
        return True


def _probabilities(factors: list[Expr]) -> list[Term]:
    """The distinct objects among the factors that are P(...)."""
    times = [*map(id, factors)]
    return [factor for factor in factors if type(factor) is Term and times.count(id(factor)) == 1]


def _factor_place(node: Expr, factor: Term) -> Place:
    """Where a factor stands in a product or ratio, outside any inner sum."""
    pending: list[tuple[Place, Expr]] = [((), node)]
    while (found := pending.pop())[1] is not factor:
        if isinstance(found[1], Product | Ratio):
            pending += [((*found[0], index), child) for index, child in enumerate(found[1].children)]
    return found[0]


def simplified(derivation: Derivation, graph: Admg, available: Available, settled: Iterable[Expr] = ()) -> Derivation:
    """The derivation followed by the simplifications of its formula. None can start at a part that is `settled`."""
    simplifier = Simplifier(derivation.formula, graph, available)
    if simplifier.formula.size <= READABLE and not any(term.counterfactual for term in simplifier.formula.terms()):
        simplifier.settled = {id(part): part for part in settled}
        simplifier.shorten()
        if (nested := sums_inward(simplifier.formula)) is not simplifier.formula:
            simplifier.record((), nested, "algebra")
    return Continued(derivation, simplifier.formula, simplifier.steps)
