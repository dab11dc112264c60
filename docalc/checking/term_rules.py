"""What each rule and axiom does to one term of a line. Whether the graph allows it is for the kernel to say."""

from collections.abc import Callable, Sequence
from functools import partial

from docalc.expr.places import bound_at
from docalc.kernel.axioms import as_sum
from docalc.kernel.binding import Place, fresh, part_at
from docalc.kernel.do_calculus import RULES
from docalc.kernel.terms import Event, Expectation, Expr, Product, Ratio, Sum, Symbol, Term, product, summed
from docalc.search.fraction import Fraction, cancelled

Rewritten = tuple[Place, Expr] | None  # the place of the part that changes, and what it becomes


class Site:
    """A term where it stands in a line, with some chosen variables sorted by their role in it."""

    def __init__(self, line: Expr, place: Place, term: Term, chosen: Sequence[Symbol] = ()) -> None:
        self.line, self.place, self.term, self.chosen = line, place, term, chosen
        self.around = [part_at(line, place[:depth]) for depth in range(len(place))]
        self.bound = bound_at(line, place)
        names, own = {symbol.variable for symbol in chosen}, term.variables()
        self.outcome, self.do, self.given = (
            [event for event in part if event.variable not in names] for part in (term.outcome, term.do, term.given)
        )
        self.outcomes, self.actions, self.observations = (
            self._if_all([event for event in part if event.variable in names])
            for part in (term.outcome, term.do, term.given)
        )
        self.absent = self._if_all([Event(symbol.variable, symbol) for symbol in chosen if symbol.variable not in own])

    def _if_all(self, events: list[Event]) -> list[Event]:
        """A move takes all its variables in one role."""
        return events if len(events) == len(self.chosen) else []

    def summands(self) -> tuple[list[Symbol], list[Event]]:
        """New symbols for a sum over the chosen variables, and the events that they stand in."""
        symbols = [*fresh(self.chosen, self.line.free.union(self.bound)).values()]
        return symbols, [Event(symbol.variable, symbol) for symbol in symbols]

    def fraction(self) -> tuple[Place, Fraction]:
        """The product or ratio that the term is a factor of, with the sum over it."""
        depth = len(self.place)
        while depth and isinstance(self.around[depth - 1], Product | Ratio):
            depth -= 1
        depth -= bool(depth and isinstance(self.around[depth - 1], Sum))
        return self.place[:depth], Fraction.of(part_at(self.line, self.place[:depth]))


def _do_calculus(rule: str, site: Site) -> Rewritten:
    do, given = site.do, site.given
    options = {  # the events that move, and the actions and observations afterwards
        "rule 1": [(site.observations, do, given), (site.absent, do, given + site.absent)],
        "rule 2": [(site.actions, do, site.actions + given), (site.observations, do + site.observations, given)],
        "rule 3": [(site.actions, do, given), (site.absent, do + site.absent, given)],
    }
    for moving, *conditions in options[rule]:
        if moving:
            return site.place, type(site.term)(site.term.outcome, *conditions)
    return None


def _total_probability(site: Site) -> Rewritten:
    """P(A | C) = Σ_B P(A | B, C) P(B | C)."""
    term = site.term
    if site.absent:
        symbols, events = site.summands()
        parts = type(term)(term.outcome, term.do, [*term.given, *events]), Term(events, term.do, term.given)
        return site.place, summed(symbols, product(parts))
    rest = type(term)(term.outcome, term.do, site.given)
    return _joined(site, rest, Term(site.observations, term.do, site.given), summed_out=site.observations)


def _marginalisation(site: Site) -> Rewritten:
    """P(A | C) = Σ_B P(A, B | C)."""
    term = site.term
    if type(term) is not Term:
        return None
    if site.absent:
        symbols, events = site.summands()
        return site.place, summed(symbols, Term([*term.outcome, *events], term.do, term.given))
    rest = Term(site.outcome, term.do, term.given) if site.outcome else None
    return _joined(site, rest, summed_out=site.outcomes) if site.outcomes else None


def _chain_rule(site: Site) -> Rewritten:
    """P(A, B | C) = P(A | B, C) P(B | C)."""
    term = site.term
    if type(term) is not Term:
        return None
    if site.outcomes and site.outcome:
        late = Term(site.outcome, term.do, [*term.given, *site.outcomes])
        return site.place, product([late, Term(site.outcomes, term.do, term.given)])
    joint = Term([*term.outcome, *site.observations], term.do, site.given)
    return _joined(site, joint, Term(site.observations, term.do, site.given))


def _conditioning(site: Site) -> Rewritten:
    """P(A | B, C) = P(A, B | C) / P(B | C)."""
    term = site.term
    if type(term) is not Term:
        return None
    if site.observations:
        sides = ([*term.outcome, *site.observations], site.observations)
        return site.place, Ratio(*(Term(outcome, term.do, site.given) for outcome in sides))
    conditional = Term(site.outcome, term.do, [*term.given, *site.outcomes])
    return _joined(site, conditional, Term(site.outcomes, term.do, term.given), below=True) if site.outcome else None


def _expectation(site: Site) -> Rewritten:
    """E[Y | C] = Σ_Y Y P(Y | C)."""
    if isinstance(site.term, Expectation) and site.outcomes:
        return site.place, as_sum(site.term, *site.summands()[0])
    return None


def _algebra(site: Site) -> Rewritten:
    """The term cancels against an equal one below the bar."""
    place, fraction = site.fraction()
    if site.chosen or not _among(site.term, fraction.top) or site.term not in fraction.bottom:
        return None
    return (place, shorter) if (shorter := cancelled(fraction)) else None


def _joined(
    site: Site, put: Term | None, other: Term | None = None, below: bool = False, summed_out: Sequence[Event] = ()
) -> Rewritten:
    """An axiom read backwards: one term in place of this one and the `other` factor, with some symbols summed out."""
    place, fraction = site.fraction()
    partners = [part for part in (fraction.bottom if below else fraction.top) if part == other][:1]
    if not _among(site.term, fraction.top) or (other and not partners):
        return None
    rest, gone = fraction.without(site.term, *partners, put=put), {event.value for event in summed_out}
    if not gone.issubset(fraction.symbols) or any(gone & part.free for part in rest.top + rest.bottom):
        return None
    return place, rest._replace(symbols=tuple(symbol for symbol in fraction.symbols if symbol not in gone)).expression()


def _among(term: Term, factors: list[Expr]) -> bool:
    return any(factor is term for factor in factors)


REWRITES: dict[str, Callable[[Site], Rewritten]] = {rule: partial(_do_calculus, rule) for rule in RULES} | {
    "total probability": _total_probability,
    "marginalisation": _marginalisation,
    "chain rule": _chain_rule,
    "conditioning": _conditioning,
    "expectation": _expectation,
    "algebra": _algebra,
}

# What each does, to finish a sentence that starts with its name.
EFFECTS = RULES | {
    "total probability": "conditions a term on new variables and sums over them, or undoes that",
    "marginalisation": "adds new variables to a probability's outcome and sums over them, or sums them out",
    "chain rule": "splits some outcomes off as a factor of their own, or joins such a factor to the term",
    "conditioning": "writes a conditional probability as a ratio, or undoes that",
    "expectation": "writes the mean of a variable as a sum over its values",
    "algebra": "cancels a term against an equal one below the bar",
}
