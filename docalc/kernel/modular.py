"""Exact linear algebra modulo a large prime."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import factorial, gcd
from random import SystemRandom

from docalc.kernel.errors import require

PRIME_BITS = 256
_ROUNDS = 6  # of Miller and Rabin's test; a random composite of this size passes them with a chance below 2^-60

Vector = dict[int, int]  # the entries that are not 0


@cache
def random_prime() -> int:
    """A prime that nobody who wrote a proof could know, so no constant in one is a multiple of it by design."""
    chance, small = SystemRandom(), factorial(500)
    while True:
        number = chance.getrandbits(PRIME_BITS) | 1 << PRIME_BITS - 1 | 3
        # For a number that is 3 modulo 4, the test is one power.
        powers = (pow(chance.randrange(2, number - 1), number // 2, number) for _ in range(_ROUNDS))
        if gcd(number, small) == 1 and all(power in (1, number - 1) for power in powers):
            return number


def inverse(number: int, modulus: int) -> int:
    require(number % modulus, "it divides by what is 0 in every linear model of the graph.")
    return pow(number, -1, modulus)


def combined(terms: Iterable[tuple[int, Mapping[int, int]]], modulus: int) -> Vector:
    """The sum of the vectors, each times its weight."""
    total: Vector = {}
    for weight, vector in terms:
        for key, entry in vector.items():
            total[key] = total.get(key, 0) + weight * entry
    return {key: rest for key, entry in total.items() if (rest := entry % modulus)}


class Echelon:
    """Rows in reduced echelon form, each under its pivot, which is the least key that it had when it was added."""

    def __init__(self, modulus: int, rows: Iterable[Vector] = ()) -> None:
        self.modulus, self.rows = modulus, dict[int, Vector]()
        self._used: set[int] = set()  # the keys that any row has had
        for row in rows:
            self.add(row)

    def reduced(self, row: Vector) -> Vector:
        """What is left of the row beyond the span of the others."""
        multiples = [(-entry, self.rows[key]) for key, entry in row.items() if key in self.rows]
        return combined([(1, row), *multiples], self.modulus)

    def add(self, row: Vector) -> None:
        if row := self.reduced(row):
            row = combined([(inverse(row[pivot := min(row)], self.modulus), row)], self.modulus)
            for key, other in self.rows.items() if pivot in self._used else ():
                if pivot in other:
                    self.rows[key] = combined([(1, other), (-other[pivot], row)], self.modulus)
            self.rows[pivot] = row
            self._used.update(row)


def determinant(matrix: Sequence[Sequence[int]], modulus: int) -> int:
    rows, found = [list(row) for row in matrix], 1
    while rows:
        if (place := next((place for place, row in enumerate(rows) if row[0]), None)) is None:
            return 0
        pivot, *top = rows.pop(place)
        found, scale = (-1) ** place * found * pivot % modulus, inverse(pivot, modulus)
        rows = [[(a - row[0] * scale * b) % modulus for a, b in zip(row[1:], top, strict=True)] for row in rows]
    return found
