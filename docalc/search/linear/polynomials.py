"""What the covariances say about the unknown slopes: a polynomial equation for each pair with no bidirected edge."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import product
from math import prod
from typing import NamedTuple

from docalc.kernel.bits import Nodes, members
from docalc.kernel.modular import Vector, combined
from docalc.kernel.proof import Uncorrelated
from docalc.kernel.terms import ONE, Slope
from docalc.search.linear.algebra import total
from docalc.search.linear.knowledge import PRIME, Knowledge, Remainder
from docalc.search.linear.paths import loops
from docalc.search.linear.traced import Numbers

LONGEST_LOOP = 7  # nodes, for which the determinant is written out
_FEW = 16  # equations, and terms in each, into which variables are put one by one

# A monomial lists its variables, and a variable is known by its value at the trial model.
Polynomial = dict[tuple[int, ...], int]
_ONE: Polynomial = {(): 1}
_MINUS_ONE: Polynomial = {(): PRIME - 1}


class Constraint(NamedTuple):
    """A polynomial that is 0."""

    polynomial: Polynomial
    grounds: Uncorrelated | None = None

    @property
    def variables(self) -> set[int]:
        return {variable for monomial in self.polynomial for variable in monomial}

    @property
    def gradient(self) -> Vector:
        """At the trial model."""
        terms = self.polynomial.items()
        return combined([(w * prod(m[:i] + m[i + 1 :]), {m[i]: 1}) for m, w in terms for i in range(len(m))], PRIME)


class Constraints:
    def __init__(self, known: Knowledge, numbers: Numbers) -> None:
        self._known, self._numbers = known, numbers
        self._errors = cache(self._errors_of)

    def around(self, start: Sequence[int]) -> Iterator[Constraint]:
        """Those of these nodes, then those of the nodes whose unknowns have come up, and so on."""
        known, queue = self._known, list(start)
        for place, node in enumerate(queue):
            yield from self._through_latents(node)
            others = (
                known.structure.observed & ~known.structure.tied(1 << node) & ~sum(1 << each for each in queue[:place])
            )
            for other in known.outwards(1 << node, others):
                constraint = self._pair(node, other)
                if variables := constraint.variables:
                    yield constraint
                    if other not in queue and (
                        known.structure.latent or variables & {*known.own(other).values.values()}
                    ):
                        queue.append(other)

    def _pair(self, one: int, other: int) -> Constraint:
        known, terms = self._known, list[Polynomial]()
        for (x, left), (y, right) in product(self._residual(one), self._residual(other)):
            if value := known.model.covariance(left.weights, right.weights):
                # Where the slopes are those of a regression, a partial covariance says the same more briefly.
                ends, given = (left.equation.node, right.equation.node), sum({1 << k for k in left.taken + right.taken})
                brief = known.model.partial(*ends, given) == value
                weight, formula = (
                    known.covariance(known.plain(ends[0]), known.plain(ends[1]), given)
                    if brief
                    else known.covariance(left, right)
                )
                number = self._numbers.given(value, (weight, formula), known.size(formula))
                terms.append(self.times(x, y, {(): number}))
        shared = [(x, y, self._shared(a, b)) for (x, a), (y, b) in product(self._errors(one), self._errors(other))]
        terms += [self.times(_MINUS_ONE, x, y, {(value,): 1}) for x, y, value in shared if value]
        polynomial = self.total(terms)
        if known.structure.tied(known.own(one).errors) & known.own(other).errors:
            return _checked(polynomial)
        first, second = (known.residual(Remainder(own := known.own(each), (*own.values,))) for each in (one, other))
        return Constraint(polynomial, Uncorrelated(first, (second,)))

    def _residual(self, node: int) -> list[tuple[Polynomial, Remainder]]:
        known, own = self._known, self._known.own(node)
        unknown = known.unknown(own)
        rest = Remainder(own, tuple(each for each in own.values if each not in unknown))
        taken = [(self.times(_MINUS_ONE, self.slope(own.values[each])), known.plain(each)) for each in unknown]
        return [(_ONE, rest), *taken]

    def _latent_parents(self, node: int) -> Iterator[tuple[Polynomial, Vector]]:
        """Each one's loading, and the effects on it of errors and observed nodes. Its first child sets its scale."""
        model, structure = self._known.model, self._known.structure
        for latent in members(structure.graph.parents[node] & structure.latent):
            first = members(structure.graph.children[latent] & structure.observed)[0]
            scale = model.coefficients[first][latent]
            loading = model.coefficients[node][latent] * pow(scale, -1, PRIME) % PRIME
            effects = combined([(scale, model.effects(latent, structure.observed))], PRIME)
            yield _ONE if node == first else {(loading,): 1}, effects

    def _errors_of(self, node: int) -> list[tuple[Polynomial, Vector]]:
        """The node's own error, and what each latent parent passes on."""
        latent = self._known.structure.latent
        passed = [
            (x, {k: w for k, w in effects.items() if latent >> k & 1}) for x, effects in self._latent_parents(node)
        ]
        return [(_ONE, {node: 1}), *passed]

    def _through_latents(self, node: int) -> Iterator[Constraint]:
        """A regressor that is no parent acts through the latent parents, in proportion to their loadings."""
        for cause, value in self._known.own(node).values.items():
            if cause not in self._known.model.coefficients[node]:
                paths = [self.times(x, {(on[cause],): 1}) for x, on in self._latent_parents(node) if cause in on]
                yield _checked(self.total([self.times(_MINUS_ONE, self.slope(value)), *paths]))

    def _shared(self, one: Vector, other: Vector) -> int:
        errors = self._known.model.errors
        return sum(x * y * errors[a].get(b, 0) for a, x in one.items() for b, y in other.items()) % PRIME

    def slope(self, value: int) -> Polynomial:
        if lemma := self._known.lemmas.get(value):
            return {(): self._numbers.given(value, (1, lemma.slope), lemma.size)}
        return {(value,): 1}

    def number(self, weight: Fraction) -> Polynomial:
        value = weight.numerator * pow(weight.denominator, -1, PRIME)
        return {(): self._numbers.given(value, (1, total([(weight, ONE)])), 1)}

    def defining(self, slope: Slope) -> list[Constraint]:
        """The effect on each node along a slope's paths, from those on its parents."""
        known, cause = self._known, self._known.structure.node(slope.cause)
        nodes = members(known.between(slope) & known.structure.observed)
        effects = {each: known.model.slope(known.effect_on(slope, each)) for each in nodes}
        onto = {each: self.slope(value) for each, value in effects.items()} | {cause: _ONE}
        found = []
        for node in nodes:
            paths = [
                self.times(onto[each], self.slope(x)) for each, x in known.own(node).values.items() if each in onto
            ]
            found.append(Constraint(self.total([self.times(_MINUS_ONE, onto[node]), *paths])))
        return [each for each in found if each.variables]

    def equilibria(self) -> Iterator[Constraint]:
        """The equations of each loop have one solution, so their determinant has an inverse."""
        known = self._known
        for loop in loops(known, known.graph.nodes) if known.structure.cyclic else ():
            if 1 < (loop := loop & known.structure.observed).bit_count() <= LONGEST_LOOP:
                whole = self._determinant(members(loop), loop)
                if any(whole):
                    yield Constraint(
                        self.total([self.times(whole, {(pow(value_of(whole), -1, PRIME),): 1}), _MINUS_ONE])
                    )

    def _determinant(self, rows: Sequence[int], columns: Nodes) -> Polynomial:
        terms, values = [], self._known.own(rows[0]).values if rows else {}
        for place, column in enumerate(members(columns)):
            if column == rows[0] or column in values:
                entry = self.slope(values[column]) if column in values else _ONE
                sign = (-1) ** (place + (column in values)) % PRIME
                terms.append(self.times({(): sign}, entry, self._determinant(rows[1:], columns & ~(1 << column))))
        return self.total(terms) if rows else _ONE

    def without_others(self, constraints: Sequence[Constraint], target: int) -> list[Polynomial]:
        """What is left once each other variable is solved for and put in, as long as it comes to the first power.

        Along a cycle of missing bidirected edges in a tree, that leaves a quadratic equation (van der Zander, Wienöbst,
        Bläser and Liśkiewicz, 2022).
        """
        left = [each.polynomial for each in constraints] if len(constraints) <= _FEW else []
        while others := {x for each in left for monomial in each for x in monomial} - {target}:
            users = {x: [each for each in left if any(x in monomial for monomial in each)] for x in sorted(others)}
            variable = min(users, key=lambda x: sum(map(len, users[x])))
            if any(len(each) > _FEW or any(m.count(variable) > 1 for m in each) for each in users[variable]):
                return []
            (a, b), *rest = (_split(each, variable) for each in sorted(users[variable], key=len))
            left = [each for each in left if each not in users[variable]]
            left += [self.total([self.times(a, d), self.times(_MINUS_ONE, b, c)]) for c, d in rest]
        return left

    def total(self, polynomials: Iterable[Polynomial]) -> Polynomial:
        return self._collected((key, entry, 1) for each in polynomials for key, entry in each.items())

    def times(self, *polynomials: Polynomial) -> Polynomial:
        def multiplied(one: Polynomial, other: Polynomial) -> Polynomial:
            return self._collected((tuple(sorted(a + b)), x, y) for a, x in one.items() for b, y in other.items())

        return reduce(multiplied, polynomials)

    def _collected(self, terms: Iterable[tuple[tuple[int, ...], int, int]]) -> Polynomial:
        found: Polynomial = {}
        for monomial, one, other in terms:
            found[monomial] = self._numbers.minus_product(found.get(monomial, 0), one, PRIME - other)
        return {monomial: entry for monomial, entry in found.items() if entry}


def value_of(polynomial: Polynomial) -> int:
    """At the trial model."""
    return sum(weight * prod(monomial) for monomial, weight in polynomial.items()) % PRIME


def _split(polynomial: Polynomial, variable: int) -> tuple[Polynomial, Polynomial]:
    """The a and b of a x + b."""
    factor = {tuple(x for x in key if x != variable): entry for key, entry in polynomial.items() if variable in key}
    return factor, {key: entry for key, entry in polynomial.items() if variable not in key}


def _checked(polynomial: Polynomial) -> Constraint:
    """The equations for latents do not hold, and are left out, where a cycle runs through one."""
    return Constraint({} if value_of(polynomial) else polynomial)
