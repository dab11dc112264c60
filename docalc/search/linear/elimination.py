"""Where no linear system is enough: the polynomial equations themselves, solved by a Gröbner basis.

It decides whether the equations leave a quantity one value (García-Puente, Spielvogel and Sullivant, 2010). Here it
runs on numbers, which is far quicker than on symbols, and the formula is the record of its arithmetic.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from fractions import Fraction
from itertools import chain, combinations, islice

from docalc.kernel.bits import members
from docalc.kernel.linear_ambiguity import SecondSolution
from docalc.kernel.modular import Echelon
from docalc.kernel.proof import Uncorrelated
from docalc.kernel.terms import Coefficient, Expr, Slope
from docalc.search.linear.groebner import Ideal
from docalc.search.linear.knowledge import PRIME, Knowledge
from docalc.search.linear.polynomials import Constraint, Constraints, value_of
from docalc.search.linear.traced import Numbers, OutOfBudget

BUDGET = 1_500_000  # operations on numbers, for one query or one table of coefficients
SHARE = 250_000  # of those, for one quantity
MOST_EQUATIONS = 150  # that are looked at for one quantity
MOST_UNKNOWNS = 60
LARGEST = 10**13  # the size of a formula, written out; past it, rounding in floating point shows in its value
_PAIRED = 30


class Elimination:
    def __init__(self, known: Knowledge, budget: int) -> None:
        self._known, self._budget = known, budget

    def formula(self, target: Mapping[tuple[Slope, ...], Fraction]) -> tuple[Expr, list[Uncorrelated]] | None:
        """For a polynomial in slopes, with the pairs of residuals that it takes."""
        numbers, model = self._numbers(), self._known.model
        system, slopes = Constraints(self._known, numbers), [each for key in target for each in key]
        try:
            terms = [system.times(system.number(w), *map(system.slope, map(model.slope, s))) for s, w in target.items()]
            whole = system.total(terms)
            value = value_of(whole)
            # Where the result is a product of two known slopes, that is its shortest formula.
            for one, other in combinations(map(system.slope, [*self._known.lemmas][:_PAIRED]), 2):
                system.times(one, other)
            definitions = [Constraint(system.total([whole, {(value,): PRIME - 1}]))]
            definitions += [each for slope in slopes for each in system.defining(slope)]
            batches = _batches(_independent(chain(definitions, self._around(system, slopes))), value)
            everything = [each for batch in batches for each in batch]
            if batches and (last := [each for each in system.equilibria() if each.variables & _variables(everything)]):
                batches.insert(len(batches) - 1, last)
            ideal, used = Ideal(numbers, sorted(_variables(chain(*batches)))), list[Constraint]()
            for batch in batches:
                used += batch
                # Substitution gives the shorter formulas, but it may bring in roots that are none.
                ways = (
                    (Ideal(numbers, [value]), system.without_others(used, value)),
                    (ideal, [c.polynomial for c in batch]),
                )
                if any(each.constant(value) == value for each, more in ways for _ in each.extended(more)):
                    formula = numbers.formula(value)
                    return (
                        (formula, [each.grounds for each in used if each.grounds]) if formula.size < LARGEST else None
                    )
        except OutOfBudget:
            pass
        finally:
            self._budget += numbers.budget
        return None

    def second_solution(self, slope: Slope) -> SecondSolution | None:
        """Coefficients with the same covariances in which this one is the other root of a quadratic equation."""
        numbers, found = self._numbers(), None
        with suppress(OutOfBudget):
            found = self._second_solution(numbers, slope)
        self._budget += numbers.budget
        return SecondSolution(tuple(found)) if found else None

    def _second_solution(self, numbers: Numbers, slope: Slope) -> list[tuple[Coefficient, Expr]] | None:
        known, system, start = self._known, Constraints(self._known, numbers), self._known.model.slope(slope)
        constraints = _independent(each for each in self._around(system, [slope]) if each.grounds)
        edges = {x: (tail, head) for head, row in enumerate(known.model.coefficients) for tail, x in row.items()}
        variables = _variables(constraints)
        if start not in variables or len(variables) > MOST_UNKNOWNS or not variables <= edges.keys():
            return None
        named = {each: Coefficient(*(known.names[node] for node in edges[each])) for each in sorted(variables)}
        for value, coefficient in named.items():
            numbers.given(value, (1, coefficient), 1)
        # Coefficients that are free keep their values, which leaves finitely many solutions.
        free = sorted(variables - Echelon(PRIME, [each.gradient for each in constraints]).rows.keys())
        constraints += [each for each in system.equilibria() if each.variables & variables]
        ideal = Ideal(numbers, sorted(_variables(constraints)))
        list(ideal.extended([*({(each,): 1, (): PRIME - each} for each in free), *(c.polynomial for c in constraints)]))
        linear, square = ideal.remainder({(start,): 1}), ideal.remainder({(start, start): 1})
        if not (key := max(linear)):
            return None
        # The roots of x^2 - s x + c add up to s.
        other = numbers.minus_product(numbers.quotient(square.get(key, 0), linear[key]), start, 1)
        list(ideal.extended([{(start,): 1, (): -other % PRIME}]))
        for variable in named if ideal.solvable else ():
            if ideal.constant(variable) is None:
                list((kept := copy(ideal)).extended([{(variable,): 1, (): PRIME - variable}]))
                ideal = kept if kept.solvable else ideal
        values = {variable: ideal.constant(variable) for variable in named}
        if not ideal.solvable or None in values.values():
            return None
        return [(named[old], numbers.formula(new or 0)) for old, new in values.items() if new != old]

    def _numbers(self) -> Numbers:
        """With a share of the budget, whose rest the caller gives back."""
        self._budget -= (share := min(SHARE, self._budget))
        return Numbers(share)

    def _around(self, system: Constraints, slopes: Sequence[Slope]) -> Iterator[Constraint]:
        nodes = [members(self._known.between(slope) & self._known.structure.observed) for slope in slopes]
        return system.around(list(dict.fromkeys(chain(*nodes))))


def _variables(constraints: Iterable[Constraint]) -> set[int]:
    return set[int]().union(*[each.variables for each in constraints])


def _independent(constraints: Iterable[Constraint]) -> list[Constraint]:
    """Without those that are sums of multiples of earlier ones."""
    echelon, places = Echelon(PRIME), dict[tuple[int, ...], int]()

    def is_new(constraint: Constraint) -> bool:
        rank = len(echelon.rows)
        echelon.add({-places.setdefault(key, len(places)): entry for key, entry in constraint.polynomial.items()})
        return len(echelon.rows) > rank

    return list(islice(filter(is_new, constraints), MOST_EQUATIONS))


def _batches(constraints: Sequence[Constraint], target: int) -> list[list[Constraint]]:
    """First the fewest equations that leave the target finitely many values, then those that may rule some out.

    An equation is likeliest to do that if its gradient depends on those of others. The last batch is all the rest.
    """
    echelon, circuits = Echelon(PRIME), list[set[int]]()
    for place, constraint in enumerate(constraints):
        # The keys from PRIME up show which equations a reduced row is made of.
        if min(row := echelon.reduced(constraint.gradient | {PRIME + place: 1})) < PRIME:
            echelon.add(row)
        else:
            circuits.append({key - PRIME for key in row})
    if min(rest := echelon.reduced({target: 1})) < PRIME:
        return []
    chosen, batches = set[int](), list[list[Constraint]]()
    new = {key - PRIME for key in rest}
    while new and len(variables := _variables(constraints[place] for place in chosen | new)) <= MOST_UNKNOWNS:
        batches.append([constraints[place] for place in sorted(new)])
        chosen |= new
        near = [each - chosen for each in circuits if any(constraints[place].variables & variables for place in each)]
        new = min(filter(None, near), key=len, default=set(range(len(constraints))) - chosen)
    return batches
