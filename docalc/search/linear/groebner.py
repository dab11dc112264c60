"""Buchberger's algorithm, in the graded reverse lexicographic order (Cox, Little and O'Shea, chapter 2).

A monomial is one int: its degree in the top bits, less its exponents in a byte each. So a product is a sum, and ints
compare as their monomials do.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from heapq import heappop, heappush

from docalc.search.linear.knowledge import PRIME
from docalc.search.linear.traced import Numbers, OutOfBudget

MOST_DEGREE = 30

Packed = dict[int, int]  # the coefficient of each monomial


class Ideal:
    def __init__(self, numbers: Numbers, variables: Iterable[int]) -> None:
        self._numbers, places = numbers, {variable: place for place, variable in enumerate(variables)}
        self._count, self._one = len(places), 1 << 8 * len(places)
        self._monomials = {variable: self._one - (1 << 8 * place) for variable, place in places.items()}
        self._guards = int.from_bytes(b"\x80" * len(places))
        self._basis: list[tuple[int, int, Packed]] = []  # each with its leading monomial and that one's exponents
        self._pairs: list[tuple[int, int, int]] = []
        self._open: set[tuple[int, int]] = set()

    def __copy__(self) -> "Ideal":
        other = object.__new__(Ideal)
        vars(other).update(vars(self), _basis=copy(self._basis), _pairs=copy(self._pairs), _open=copy(self._open))
        return other

    def remainder(self, polynomial: Mapping[tuple[int, ...], int]) -> Packed:
        """Of a polynomial whose monomials list their variables. The constant term has the key 0."""
        return self._reduced({sum(map(self._monomials.__getitem__, key)): entry for key, entry in polynomial.items()})

    def constant(self, variable: int) -> int | None:
        """The one value that the basis so far leaves the variable."""
        rest = self.remainder({(variable,): 1})
        return None if any(rest) else rest.get(0, 0)

    @property
    def solvable(self) -> bool:
        return all(lead for lead, _, _ in self._basis)

    def extended(self, polynomials: Iterable[Mapping[tuple[int, ...], int]]) -> Iterator[None]:
        """Add the polynomials and complete the basis, with a pause whenever it gains a linear one."""
        for polynomial in polynomials:
            if self._add(self.remainder(polynomial)):
                yield
        while self._pairs:
            common, one, other = heappop(self._pairs)
            self._open.remove((one, other))
            if common > MOST_DEGREE * self._one:
                raise OutOfBudget
            if not self._implied(common, one, other):
                lead, _, first = self._basis[one]
                difference = {key + common - lead: entry for key, entry in first.items()}
                self._cancel(difference, common, other)
                if self._add(self._reduced(difference)):
                    yield

    def _exponents(self, monomial: int) -> int:
        return -monomial % self._one

    def _divisors(self, monomial: int) -> Iterator[int]:
        guards, self._numbers.budget = self._guards, self._numbers.budget - len(self._basis) // 16
        raised = self._exponents(monomial) | guards
        return (place for place, (_, own, _) in enumerate(self._basis) if raised - own & guards == guards)

    def _implied(self, common: int, *pair: int) -> bool:
        """Buchberger's chain criterion."""
        return any(
            third not in pair and self._open.isdisjoint((min(each, third), max(each, third)) for each in pair)
            for third in self._divisors(common)
        )

    def _cancel(self, polynomial: Packed, monomial: int, place: int) -> None:
        (lead, _, divisor), numbers = self._basis[place], self._numbers
        factor = numbers.quotient(polynomial[monomial], divisor[lead])
        for key, entry in divisor.items():
            key += monomial - lead
            if rest := numbers.minus_product(polynomial.pop(key, 0), factor, entry):
                polynomial[key] = rest

    def _reduced(self, polynomial: Packed) -> Packed:
        rest = {}
        while polynomial:
            monomial = max(polynomial)
            place = min(self._divisors(monomial), key=lambda each: len(self._basis[each][2]), default=None)
            if place is None:
                rest[monomial] = polynomial.pop(monomial) % PRIME
            else:
                self._cancel(polynomial, monomial, place)
        return rest

    def _add(self, polynomial: Packed) -> bool:
        """Whether it is linear."""
        if not polynomial:
            return False
        lead, new = max(polynomial), len(self._basis)
        own = self._exponents(lead).to_bytes(self._count)
        for place, (other, exponents, _) in enumerate(self._basis):
            most = bytes(map(max, own, exponents.to_bytes(self._count)))
            if (common := sum(most) * self._one - int.from_bytes(most)) != lead + other:
                heappush(self._pairs, (common, place, new))
                self._open.add((place, new))
        self._numbers.budget -= new
        self._basis.append((lead, self._exponents(lead), polynomial))
        return lead < self._one
