"""The witness for a step by the axioms: single identities that bring both sides to one normal form.

That form adds up products of powers, in which each sum covers as few factors as it can and has the fewest primes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from itertools import product as choices

from docalc import limits
from docalc.expr.digest import Digests
from docalc.expr.places import transform
from docalc.kernel.axioms import (
    AXIOMS,
    Monomial,
    as_sum,
    distributed,
    monomials,
    positive,
    product_rule,
    quotient_rule,
    sum_rule,
)
from docalc.kernel.binding import Place, fresh, replace_at, substitute
from docalc.kernel.proof import Chain, Step
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    ONE,
    ZERO,
    Addition,
    Additive,
    Difference,
    Expectation,
    Expr,
    Number,
    Ratio,
    Sum,
    Symbol,
    Term,
    factors,
    nested_events,
    product,
    summed,
)

_MOST_WORK = 300_000  # parts that one step may pass through
_MOST_MATCHES = 24  # tries to find a denominator among the factors above it


def axiom_witness(before: Expr, after: Expr, rule: str = "total probability") -> tuple[Chain, ...] | None:
    """What makes the kernel accept the step: nothing, if one identity does. None if no witness is found."""
    if any(identity(before, after) or identity(after, before) for identity in AXIOMS[rule]):
        return ()
    # What both sides hold can mostly stay as it is, which keeps the witness short.
    shared = set(before.parts()).intersection(after.parts())
    for untouched in ([shared] if shared else []) + [set()]:
        normaliser = _Normaliser(rule, untouched)
        if run(normaliser.form(before)) == run(normaliser.form(after)):
            return tuple(normaliser.chains)
    return _one_factor_split(after, before) if product_rule in AXIOMS[rule] else None


def _one_factor_split(whole: Expr, split: Expr) -> tuple[Chain, ...] | None:
    """The product rule on the last factor. Normal forms miss it where the evidence may be impossible."""
    *rest, last = factors(whole)
    pieces = factors(split)[len(rest) :]
    if rest and factors(split)[: len(rest)] == tuple(rest) and product_rule(last, product(pieces)):
        return (Chain(whole, (Step("product_rule", (len(rest),), product(pieces)),)),)
    return None


def expanded(expr: Expr) -> Expr:
    """The normal form under algebra alone, with expectations written out as sums."""
    written = transform(expr, lambda part: _mean(part) if isinstance(part, Expectation) else part)
    return run(_Normaliser("algebra", ()).form(written))


class _Normaliser:
    def __init__(self, rule: str, untouched: Iterable[Expr]) -> None:
        self.chains: list[Chain] = []  # from each part to its normal form
        self._identities = AXIOMS[rule]
        self._forms = {part: part for part in untouched}
        self._digests = Digests()
        self._work = 0

    def form(self, expr: Expr) -> Recursion[Expr]:
        if expr in self._forms:
            return self._forms[expr]
        self._work += 1 + len(expr.children)
        limits.require(self._work, _MOST_WORK, "factors in one step", "Take smaller steps.")
        steps, children = [], list(expr.children)
        # From the right, since a factor that becomes a product moves the places of those after it.
        for index, child in reversed(list(enumerate(expr.children))):
            if (normal := (yield self.form(child))) != child:
                steps.append(Step("lemma", (index,), normal))
                children[index] = normal
        line = expr.with_children(children) if steps else expr
        if moves := self._moves(line) or (isinstance(line, Sum) and (yield self._sum_moves(line))):
            for move in moves:
                line = replace_at(line, move.place, move.after)
            steps += moves
            if (normal := (yield self.form(line))) != line:
                steps.append(Step("lemma", (), line := normal))
        if steps:
            self.chains.append(Chain(expr, tuple(steps)))
        self._forms[expr] = self._forms[line] = line
        return line

    def _moves(self, line: Expr) -> list[Step]:
        """The next identity for a line whose children are in normal form."""
        if isinstance(line, Expectation) and quotient_rule in self._identities:
            return [Step("mean", (), _mean(line))]
        if isinstance(line, Term) and line.given and quotient_rule in self._identities:
            joints = (Term(dict.fromkeys(events), line.do) for events in (line.outcome + line.given, line.given))
            return [Step("quotient_rule", (), Ratio(*joints))]
        if split := distributed(line):
            return [Step("linearity", (), split)]
        if isinstance(line, Term | Sum) or (written := self._written(monomials(line))) == line:
            return []
        return [Step("arithmetic", (), written)]

    def _written(self, found: list[Monomial]) -> Expr:
        """The monomials as an expression, the same in whatever order they come."""
        rows: list[tuple[bool, Expr]] = []
        for weight, above, below in found:
            top, bottom = ([Number(n)] * (n != 1) for n in abs(weight).as_integer_ratio())
            # An addition or a difference stays a denominator of its own, or it would be multiplied out.
            apart = [Ratio(ONE, part) for part in below.elements() if isinstance(part, Additive)]
            under = product([*bottom, *(part for part in below.elements() if not isinstance(part, Additive))])
            over = product([*top, *above.elements(), *apart])
            rows.append((weight < 0, over if under is ONE else Ratio(over, under)))
        whole: Expr = ZERO
        for negative, row in sorted(rows, key=lambda row: (row[0], rows[1:] and self._digests.digest(row[1]))):
            whole = Difference(whole, row) if negative else row if whole is ZERO else Addition(whole, row)
        return whole

    def _sum_moves(self, line: Sum) -> Recursion[list[Step]]:
        """Take in an inner sum, marginalise, cancel a denominator, split off an independent sum, or rename."""
        bound, parts = line.symbols, _signed_factors(line.body)
        for index, inner in enumerate(parts):
            if isinstance(inner, Sum) and inner.free.intersection(bound):
                return _joined(line, parts[:index] + parts[index + 1 :], inner)
        if sum_rule in self._identities and (found := _marginal(bound, parts)):
            own, rest = found
            steps, place = _nested(line, parts, own)
            return [*steps, Step("normalisation" if rest is ONE else "sum_rule", place, rest)]
        for own, inside, below in _denominators(bound, parts):
            if inside.variables() == below.body.variables() and (yield self.form(Sum(own, inside))) == below:
                return _nested(line, parts, own)[0]
        if steps := _nested(line, parts, _connected(bound, parts))[0]:
            return steps
        names = fresh(order := self._digests.naming_order(line), line.free)
        if all(old == new for old, new in names.items()):
            return []
        return [Step("renaming", (), each) for each in (Sum(order, line.body), _renamed(line, names))]


def _mean(term: Expectation) -> Expr:
    return as_sum(term, *fresh([Symbol(term.outcome[0].variable)], term.free).values())


def _renamed(whole: Sum, names: dict[Symbol, Symbol]) -> Sum:
    return Sum(names.values(), substitute(whole.body, names))


def _signed_factors(body: Expr) -> list[Expr]:
    """The factors of a monomial, with 1 / x for each x below the bar."""
    if not (found := monomials(body)):
        return [ZERO]
    ((weight, above, below),) = found
    top, bottom = ([Number(n)] * (n != 1) for n in weight.as_integer_ratio())
    return [*top, *above.elements(), *(Ratio(ONE, part) for part in (*bottom, *below.elements()))]


def _joined(line: Sum, rest: list[Expr], inner: Sum) -> list[Step]:
    renamed = _renamed(inner, fresh(inner.symbols, line.body.free.union(line.symbols)))
    return [
        Step("arithmetic", (0,), product([*rest, inner])),
        Step("renaming", (0, len(rest)) if rest else (0,), renamed),
        Step("nesting", (), Sum(line.symbols + renamed.symbols, product([*rest, renamed.body]))),
    ]


def _nested(line: Sum, parts: list[Expr], own: Sequence[Symbol]) -> tuple[list[Step], Place]:
    """The steps that give some of the symbols a sum of their own, and the place of that sum."""
    outer = [symbol for symbol in line.symbols if symbol not in own]
    rest = [part for part in parts if part.free.isdisjoint(own)]
    if not outer and not rest:
        return [], ()
    inner = Sum(own, product(part for part in parts if not part.free.isdisjoint(own)))
    steps = [
        Step("arithmetic", (0,), product([*rest, inner.body])),
        Step("nesting", (), summed(outer, product([*rest, inner]))),
    ]
    return steps, (0,) * bool(outer) + (len(rest),) * bool(rest)


def _marginal(bound: Sequence[Symbol], parts: list[Expr]) -> tuple[list[Symbol], Expr] | None:
    """The symbols that stand once in a joint, as an outcome's value, and nowhere else; and the joint without them."""
    uses = Counter(symbol for part in parts for symbol in part.free)
    for joint in (part for part in parts if type(part) is Term and not part.given):
        times = Counter(event.value for event in nested_events(joint.events))
        values = {event.value for event in joint.outcome}
        if own := [symbol for symbol in bound if symbol in values and uses[symbol] == times[symbol] == 1]:
            rest = [event for event in joint.outcome if event.value not in own]
            return own, Term(rest, joint.do) if rest else ONE
    return None


def _denominators(bound: Sequence[Symbol], parts: list[Expr]) -> Iterator[tuple[list[Symbol], Expr, Sum]]:
    """Symbols whose sum, taken first, might be one of the denominators: with that sum's body, and that denominator."""
    for part in parts:
        if isinstance(part, Ratio) and isinstance(below := part.children[1], Sum) and positive(below):
            spare = [symbol for symbol in bound if symbol not in below.free]
            ways = choices(*([s for s in spare if s.variable == t.variable] for t in below.symbols))
            for own in islice(ways, _MOST_MATCHES):
                yield list(own), product(each for each in parts if not each.free.isdisjoint(own)), below


def _connected(bound: Sequence[Symbol], parts: list[Expr]) -> list[Symbol]:
    """The first symbol, and all those that shared factors tie to it."""
    found, size = {bound[0]}, 0
    while len(found) > size:
        size = len(found)
        found.update(*[part.free.intersection(bound) for part in parts if not found.isdisjoint(part.free)])
    return [symbol for symbol in bound if symbol in found]
