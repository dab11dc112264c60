"""The identities of algebra and probability, which hold whatever the graph.

Each function says whether its first argument equals its second by one identity. To make them hold everywhere, x / 0 is
read as 0, as is a term with impossible conditions. So x / x is 1 only where x is known to be positive.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

from docalc.kernel.binding import substitute
from docalc.kernel.errors import require, require_size
from docalc.kernel.terms import (
    MOST_FACTORS,
    ONE,
    Additive,
    Covariance,
    Determinant,
    Difference,
    Expectation,
    Expr,
    Number,
    Product,
    Ratio,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
    factors,
    nested_events,
    product,
    summed,
)

Identity = Callable[[Expr, Expr], bool]
Monomial = tuple[Fraction, Counter[Expr], Counter[Expr]]  # a number, times some factors, over some others


def renaming(one: Expr, other: Expr) -> bool:
    """Σ_X a(X) = Σ_X' a(X'). The order in which each sum lists its symbols says which of them correspond."""
    return one == other or substitute(one, {}, throughout=True) == substitute(other, {}, throughout=True)


def arithmetic(one: Expr, other: Expr) -> bool:
    """Both sides add up the same monomials."""
    return not monomials(Difference(one, other))


def linearity(whole: Expr, split: Expr) -> bool:
    """c (a ± b) = c a ± c b, and likewise (a ± b) / c and Σ (a ± b)."""
    return split == distributed(whole)


def nesting(whole: Expr, nested: Expr) -> bool:
    """Σ_{S, T} a b = Σ_S a Σ_T b, where a does not name T. The inner sum is the last factor, and S may be empty."""
    outer, body = (nested.symbols, nested.body) if isinstance(nested, Sum) else ((), nested)
    *rest, inner = factors(body)
    if not isinstance(inner, Sum) or product(rest).free.union(outer).intersection(inner.symbols):
        return False
    return whole == Sum(outer + inner.symbols, product([*rest, inner.body]))


def quotient_rule(term: Expr, ratio: Expr) -> bool:
    """P(A | B, C) = P(A, B | C) / P(B | C)."""
    if type(term) is not Term or not isinstance(ratio, Ratio) or type(below := ratio.children[1]) is not Term:
        return False
    above = Term(term.outcome + below.outcome, below.do, below.given)
    return term == Term(term.outcome, below.do, below.outcome + below.given) and ratio.children[0] == above


def mean(term: Expr, whole: Expr) -> bool:
    """E[Y | C] = Σ_Y Y P(Y | C)."""
    if not isinstance(term, Expectation) or not isinstance(whole, Sum) or whole.symbols[0] in term.free:
        return False
    return whole.symbols[0].variable == term.outcome[0].variable and whole == as_sum(term, whole.symbols[0])


def product_rule(term: Expr, whole: Expr) -> bool:
    """P(A, B | C) = P(A | B, C) P(B | C), with any number of factors."""
    return not isinstance(whole, Sum) and sum_rule(term, whole)


def sum_rule(term: Expr, whole: Expr) -> bool:
    """P(A | C) = Σ_B P(A, B | C), where the product rule may have split the body. It holds for E[Y | C] too."""
    symbols, body = (whole.symbols, whole.body) if isinstance(whole, Sum) else ((), whole)
    parts = [part for part in factors(body) if isinstance(part, Term)]
    if not isinstance(term, Term) or len(parts) < len(factors(body)) or term.free.intersection(symbols):
        return False
    events, last = set(term.given), None
    for part in sorted(parts, key=lambda part: len(set(part.given))):
        if set(part.given) != events or set(part.do) != set(term.do) or isinstance(last, Expectation):
            return False
        events, last = events.union(part.outcome), part
    own = {*term.outcome, *term.given}
    added, summed = events - own, set(symbols)
    once = [event.value for event in nested_events(added) if event.value in summed]
    return own <= events and Counter(e.value for e in added) == Counter(once) == Counter(symbols)


def normalisation(whole: Expr, one: Expr) -> bool:
    """Σ_A P(A | do(X)) = 1."""
    if one != ONE or not isinstance(whole, Sum) or type(term := whole.body) is not Term or term.given:
        return False
    once = [event.value for event in nested_events(term.events) if event.value in whole.symbols]
    return Counter(event.value for event in term.outcome) == Counter(once) == Counter(whole.symbols)


def as_sum(term: Expectation, symbol: Symbol) -> Expr:
    return summed(
        [symbol], product([Value(symbol), Term([term.outcome[0]._replace(value=symbol)], term.do, term.given)])
    )


def distributed(whole: Expr) -> Expr | None:
    """The expression split at its first factor, numerator or body that adds or subtracts."""
    parts = whole.children
    for i, part in enumerate(parts if isinstance(whole, Sum | Product) else parts[: isinstance(whole, Ratio)]):
        if isinstance(part, Additive):
            return type(part)(*(whole.with_children([*parts[:i], side, *parts[i + 1 :]]) for side in part.children))
    return None


def monomials(expr: Expr) -> list[Monomial]:
    """What the expression adds up, with like monomials collected. Nothing is multiplied out, and no sum is entered."""
    found: dict[object, Monomial] = {}
    for part, sign in (pending := [(expr, 1)]):
        require_size(len(pending), MOST_FACTORS, "terms in one step")
        if isinstance(part, Additive):
            pending += [(part.children[0], sign), (part.children[1], sign * part.sign)]
        else:
            weight, above, below = _monomial(part)
            key = frozenset(above.items()), frozenset(below.items())
            found[key] = sign * weight + found.get(key, [0])[0], above, below
    return [monomial for monomial in found.values() if monomial[0]]


def _monomial(expr: Expr) -> Monomial:
    weight, above, below = Fraction(1), Counter[Expr](), Counter[Expr]()
    for part, on_top in (pending := [(expr, True)]):
        require_size(len(pending) + sum(map(int.bit_length, weight.as_integer_ratio())), MOST_FACTORS, "factors")
        if isinstance(part, Product | Ratio):
            pending += [(child, on_top != (i and isinstance(part, Ratio))) for i, child in enumerate(part.children)]
        elif isinstance(part, Number):
            require(on_top or part.value, "the line divides by zero.")
            weight *= Fraction(part.value) ** (1 if on_top else -1)
        else:
            (above if on_top else below)[part] += 1
    common = Counter({factor: times for factor, times in (above & below).items() if positive(factor)})
    return weight, above - common, below - common


def positive(expr: Expr) -> bool:
    """Whether the expression is above zero in every positive model. A counterfactual event may be impossible."""
    return not any(
        isinstance(part, Value | Expectation | Difference | Covariance | Slope | Determinant)
        or (isinstance(part, Number) and not part.value)
        or (isinstance(part, Term) and not part.distinct)
        for part in expr.parts()
    )


# The name of each printed step, with the identities that it may use.
_ALGEBRA = (arithmetic, linearity, nesting, renaming)
_CONDITIONING = (product_rule, quotient_rule, mean, *_ALGEBRA)
_MARGINALISATION = (sum_rule, normalisation, *_CONDITIONING)
AXIOMS: dict[str, Sequence[Identity]] = {"algebra": _ALGEBRA}
AXIOMS |= dict.fromkeys(["conditioning", "chain rule", "expectation"], _CONDITIONING)
AXIOMS |= dict.fromkeys(["marginalisation", "total probability"], _MARGINALISATION)
