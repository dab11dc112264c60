"""The least and the greatest value of a query over the models of one graph."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from docalc import limits
from docalc.bounding.expansion import EmptyCell, expand
from docalc.bounding.observations import HalfObservations, Observations
from docalc.bounding.program import FALSE_ALARMS, Contradiction, HalfProgram, Program
from docalc.bounding.projections import Projection
from docalc.bounding.responses import ONE, Conjunction, Polynomial, Scope, TooLarge, combination, scope
from docalc.bounding.restrictions import Restrictions
from docalc.bounding.shares import Tally
from docalc.data.labels import match_state
from docalc.errors import DocalcError, listing
from docalc.estimation.discrete.samples import Samples
from docalc.kernel.assumptions import Monotonicity
from docalc.kernel.binding import map_events
from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Additive,
    AtState,
    Event,
    Expectation,
    Expr,
    Indicator,
    Number,
    Ratio,
    Sum,
    Symbol,
    Term,
    Value,
)
from docalc.kernel.worlds import subscripted
from docalc.numeric.table import state_index
from docalc.search.assumptions import premises
from docalc.syntax.printer import printed

QUERY_TERMS = 10_000
# What the programs for one bound on a product of districts may cost together, in coefficients.
NESTED_WORK = 1_000_000
_TINY = 1e-12


class Range(NamedTuple):
    low: float
    high: float
    sharp: bool = False

    def __and__(self, other: "Range") -> "Range":
        """What both allow. Where sampling noise or rounding leaves nothing, the nearest end of this one stands."""
        low, high = (min(max(end, self.low), self.high) for end in (other.low, other.high))
        return Range(low, high, self.sharp or other.sharp)


ANYTHING = Range(-math.inf, math.inf)


class _Fraction(NamedTuple):
    top: Polynomial
    bottom: Polynomial = ONE
    possible: Range = ANYTHING  # whatever the data


_Quantity = _Fraction | Range


class Ranges:
    """`most_sharp` limits the size of each program that can give sharp bounds, and `most` that of any other."""

    def __init__(self, projection: Projection, samples: Samples, most: int, most_sharp: int) -> None:
        self._most_sharp = most_sharp
        self._observations, self._most = Observations(projection.graph, samples, projection.studies), most
        self._monotone, self._restrictions = projection.monotone, dict[Nodes, Restrictions]()
        self._admg = admg = projection.graph.admg
        self._free = {admg.mask(names) for names in projection.free}
        self._district = [admg.district(1 << node) for node in range(len(admg.names))]
        self._programs: dict[tuple[Nodes, frozenset[Scope]], Program] = {}
        self._unknown: Nodes = 0
        self._terms = 0
        self.reasons: dict[str, None] = {}  # why some range is not sharp

    @property
    def work(self) -> int:
        return sum(program.work for program in self._programs.values())

    @property
    def assumed(self) -> list[Monotonicity]:
        """The assumptions that some program has taken in."""
        return [each for found in self._restrictions.values() for each in found.assumed]

    @property
    def thin(self) -> bool:
        """Whether some constraint rests on very few rows."""
        return any(program.thin for program in self._programs.values())

    @property
    def moved(self) -> tuple[str, ...]:
        """The variables whose shares had to move to fit the graph."""
        return self._admg.named(self._moved)

    @property
    def _moved(self) -> Nodes:
        return sum({district for (district, _), program in self._programs.items() if program.moved})

    def of(self, query: Expr, values: Mapping[Symbol, str]) -> Range:
        while True:
            before, self._terms = self._unknown, 0
            try:
                found = self._range(run(self._visit(query, values)))
            except EmptyCell as empty:
                self._unknown |= self._admg.district(*empty.args)
                continue
            except Contradiction as error:
                district = next(nodes for (nodes, _), program in self._programs.items() if program in error.args)
                raise Contradiction(_contradiction(self._admg, district, self._restrictions[district])) from None
            # Where shares have moved, the identified factors must move with them.
            self._unknown |= self._moved
            if self._unknown == before:
                return found

    def _visit(self, node: Expr, values: Mapping[Symbol, str]) -> Recursion[_Quantity]:
        self._terms += not node.children
        limits.require(self._terms, QUERY_TERMS, "terms in a query to bound, with its sums written out")
        samples = self._observations.samples
        if isinstance(node, Term):
            return self._term(node, values)
        if isinstance(node, Number):
            return _Fraction({(): float(node.value)})
        if isinstance(node, Indicator):
            number = _constant((yield self._visit(node.children[0], values)))
            return _Fraction({(): float(node.holds(number, float))})
        if isinstance(node, AtState):
            name, states = node.symbol.variable, samples.states(node.symbol.variable)
            return _Fraction({(): float(values[node.symbol] == states[state_index(name, states, node.state)])})
        if isinstance(node, Value):
            name = node.symbol.variable
            return _Fraction({(): float(samples.numbers(name)[samples.states(name).index(values[node.symbol])])})
        total: _Quantity
        if isinstance(node, Sum):
            total = _Fraction({})
            for states in product(*[samples.states(symbol.variable) for symbol in node.symbols]):
                inner = {**values, **dict(zip(node.symbols, states, strict=True))}
                total = self._add(total, 1, (yield self._visit(node.body, inner)))
            return total
        total = yield self._visit(node.children[0], values)
        for child in node.children[1:]:
            part = yield self._visit(child, values)
            if isinstance(node, Additive):
                total = self._add(total, node.sign, part)
            else:
                total = self._divide(total, part, child) if isinstance(node, Ratio) else self._multiply(total, part)
        return total

    def _term(self, term: Term, values: Mapping[Symbol, str]) -> _Fraction:
        observations = self._observations

        def valued(event: Event) -> Event:
            name, value, _ = event
            if isinstance(value, str):
                return event._replace(value=match_state(value, observations.samples.states(name), name))
            return event if value is None else event._replace(value=values[value])

        term = map_events(term, valued)
        worlds = subscripted(term)
        if isinstance(term, Expectation):
            numbers = observations.samples.numbers(term.outcome[0].variable)
            top = expand(observations, worlds.given, worlds.outcome[0], self._unknown)
            possible = Range(float(numbers.min()), float(numbers.max()))
        else:
            top, possible = expand(observations, worlds.outcome + worlds.given, None, self._unknown), Range(0, 1)
        if not term.given:
            return _Fraction(top, ONE, possible)
        bottom = expand(observations, worlds.given, None, self._unknown)
        low, high, _ = self._linear(bottom, explain=False)
        if high <= (0 if bottom.keys() <= {()} else _TINY):
            raise DocalcError(
                f"The conditions of {printed(term)} cannot hold, given these data. Ask about values that occur."
            )
        if high - low <= _TINY * high:
            return _Fraction(combination((1 / high, top)), ONE, possible)
        return _Fraction(top, bottom, possible)

    def _add(self, left: _Quantity, sign: int, right: _Quantity) -> _Quantity:
        if isinstance(left, _Fraction) and isinstance(right, _Fraction):
            bottom = left.bottom if _constant(right) is not None else right.bottom
            tops = [_over(side, bottom) for side in (left, right)]
            if tops[0] is not None and tops[1] is not None:
                possible = _sum(_possible(left), sign, _possible(right))
                return _Fraction(combination((1, tops[0]), (sign, tops[1])), bottom, possible)
        return _sum(self._range_alone(left), sign, self._range_alone(right))

    def _multiply(self, left: _Quantity, right: _Quantity) -> _Quantity:
        for one, other in ((left, right), (right, left)):
            if (factor := _constant(one)) is not None and isinstance(other, _Fraction):
                possible = _product(_possible(other), Range(factor, factor))
                return _Fraction(combination((factor, other.top)), other.bottom, possible)
        return _product(self._range_alone(left), self._range_alone(right))

    def _divide(self, left: _Quantity, right: _Quantity, divisor: Expr) -> _Quantity:
        low, high, _ = self._range(right)
        if max(-low, high) <= (_TINY if _constant(right) is None else 0):
            raise DocalcError(
                f"The query divides by {printed(divisor)}, which is 0 on these data. Ask for a difference."
            )
        if (factor := _constant(right)) is not None:
            return self._multiply(left, _Fraction({(): 1 / factor}))
        if low < -_TINY and high > _TINY:
            self.reasons["the divisor can have either sign"] = None
            return ANYTHING
        sign = 1 if high > _TINY else -1
        if (
            isinstance(left, _Fraction)
            and isinstance(right, _Fraction)
            and (top := _over(left, right.bottom)) is not None
        ):
            possible = _quotient(_possible(left), Range(low, high))
            return _Fraction(combination((sign, top)), combination((sign, right.top)), possible)
        return _quotient(self._range_alone(left), Range(low, high))

    def _range_alone(self, quantity: _Quantity) -> Range:
        self.reasons["the parts of the query are bounded one by one"] = None
        return self._range(quantity)

    def _range(self, quantity: _Quantity) -> Range:
        if isinstance(quantity, Range):
            return quantity
        top, bottom, possible = quantity
        if bottom == ONE:
            return possible & self._linear(top)
        programs = self._programs_for([top, bottom])
        if len(programs) == 1:
            (program,) = programs.values()
            low, high = program.least(top, bottom), -program.least(combination((-1, top)), bottom)
            return possible & Range(low, high, self._is_sharp(programs))
        found = possible & _quotient(self._linear(top), self._linear(bottom))
        if math.isfinite(width := possible.high - possible.low):
            # The value is low + width * a / (a + b), and a and b have less in common than the top and the bottom.
            a = self._linear(combination((1, top), (-possible.low, bottom)))
            b = self._linear(combination((-1, top), (possible.high, bottom)))
            least = a.low / (a.low + b.high) if a.low > _TINY else 0
            most = 1 - b.low / (b.low + a.high) if b.low > _TINY else 1
            found &= Range(possible.low + width * least, possible.low + width * most)
        return found._replace(sharp=self._is_sharp(programs))

    def _linear(self, polynomial: Polynomial, explain: bool = True) -> Range:
        programs, opposite = self._programs_for([polynomial]), combination((-1, polynomial))
        found = ANYTHING
        for order in dict.fromkeys([tuple(programs.items()), tuple(reversed(programs.items()))]):
            found &= Range(_least(polynomial, order), -_least(opposite, order))
        return found._replace(sharp=explain and self._is_sharp(programs))

    def _programs_for(self, polynomials: Iterable[Polynomial]) -> dict[Nodes, Program]:
        scopes = defaultdict(set)
        for whole in {scope(conjunction) for polynomial in polynomials for conjunction in polynomial}:
            for district in {self._district[node] for node, _ in whole}:
                scopes[district].add(frozenset([response for response in whole if district >> response[0] & 1]))
        programs = {}
        for district in sorted(scopes):
            programs[district] = self._program(district, frozenset(scopes[district]))
        return programs

    def _program(self, district: Nodes, asked: frozenset[Scope]) -> Program:
        if (district, asked) not in self._programs:
            data, most = self._observations, self._most_sharp if district in self._free else self._most
            if district not in self._restrictions:
                self._restrictions[district] = Restrictions(data, self._monotone, district, self._unknown)
            self._programs[district, asked] = Program(data, district, asked, self._restrictions[district], most)
        return self._programs[district, asked]

    def _is_sharp(self, programs: Mapping[Nodes, Program]) -> bool:
        one_cause = self._free.issuperset(programs)
        complete = all(program.restrictions.complete for program in programs.values())
        obstacles = {
            "the query depends on the unknown responses of several districts": len(programs) > 1,
            "the confounded variables are treated as if one latent cause acted on them all": not one_cause,
            "an assumption or a source that ties several districts together was not used in full": not complete,
            "the exact program is too large, so a looser one stands in": not all(p.exact for p in programs.values()),
            "the data fit the graph only within sampling error": any(p.moved for p in programs.values()),
        }
        self.reasons |= {reason: None for reason, holds in obstacles.items() if holds}
        return not any(obstacles.values())


class HalfRanges(Ranges):
    """The same ranges on half of the data, as Traced numbers. `halves` are the two, with no smoothing."""

    def __init__(self, whole: Ranges, half: Samples, halves: Sequence[Samples]) -> None:
        vars(self).update(vars(whole))
        self._whole, self._halves, self._programs, self.reasons = whole, halves, {}, {}
        self._observations = HalfObservations(whole._observations, half)

    def _program(self, district: Nodes, asked: frozenset[Scope]) -> Program:
        if (district, asked) not in self._programs:
            whole, rows = self._whole._program(district, asked), self._whole._observations.shares(district)[1].rows
            shared = np.all([Tally(half, rows).totals > 0 for half in self._halves], axis=0)
            self._programs[district, asked] = HalfProgram(
                whole, data := self._observations, Tally(data.samples, rows), shared
            )
        return self._programs[district, asked]


def _least(polynomial: Polynomial, programs: tuple[tuple[Nodes, Program], ...]) -> float:
    """A lower bound, from the last district to the first: each one's program gives the coefficients for the next."""
    spent = 0
    for district, program in reversed(programs):
        inner: dict[Conjunction, Polynomial] = defaultdict(dict)
        for conjunction, coefficient in polynomial.items():
            own = tuple([part for part in conjunction if district >> part[0][0] & 1])
            inner[tuple([part for part in conjunction if not district >> part[0][0] & 1])][own] = coefficient
        spent += len(inner) * program.cost
        if len(programs) > 1 and spent > NESTED_WORK:
            raise TooLarge("linear programs")
        polynomial = {rest: program.least(objective) for rest, objective in inner.items()}
    return polynomial.get((), 0.0)


def _constant(quantity: _Quantity) -> float | None:
    if isinstance(quantity, _Fraction) and quantity.bottom == ONE and quantity.top.keys() <= {()}:
        return quantity.top.get((), 0.0)
    return None


def _possible(fraction: _Fraction) -> Range:
    return fraction.possible if (value := _constant(fraction)) is None else Range(value, value)


def _over(fraction: _Fraction, bottom: Polynomial) -> Polynomial | None:
    """The fraction's top when it is written over this bottom, if that is linear."""
    if fraction.bottom == bottom:
        return fraction.top
    return None if (value := _constant(fraction)) is None else combination((value, bottom))


def _sum(left: Range, sign: int, right: Range) -> Range:
    low, high = sorted([sign * right.low, sign * right.high])
    return Range(left.low + low, left.high + high)


def _product(left: Range, right: Range) -> Range:
    corners = [a * b if a and b else 0.0 for a in left[:2] for b in right[:2]]
    return Range(min(corners), max(corners))


def _quotient(left: Range, right: Range) -> Range:
    """For a divisor of one sign, which may come as close to 0 as it likes."""
    near_zero = math.inf if right.high > _TINY else -math.inf
    low, high = sorted(1 / end if end * near_zero > 0 and abs(end) > _TINY else near_zero for end in right[:2])
    return _product(left, Range(low, high))


def _contradiction(graph: Admg, district: Nodes, more: Restrictions) -> str:
    if more.conjunctions:
        suspects = ["the direction of each assumption"] * bool(more.assumed)
        suspects += ["whether the sources are of one population"] * bool(more.margins)
        stated = "".join(f" {sentence}" for sentence in premises(more.assumed))
        return (
            f"The data contradict the graph{' or the assumptions' * bool(stated)}: no model gives what they show of "
            f"{listing(graph.named(district))}, even allowing for sampling error (p < {FALSE_ALARMS}).{stated} "
            f"Check {listing(suspects)}, and look for a missing edge."
        )
    parents = graph.named(graph.parents_of(district) & ~district)
    given = f" given {listing(parents)}" if parents else ""
    return (
        f"The data contradict the graph: no model of it gives this distribution of {listing(graph.named(district))}"
        f"{given}, even allowing for sampling error (p < {FALSE_ALARMS}). A constraint such as the instrumental "
        "inequality is broken. Look for a missing edge, or a missing common cause, among these variables."
    )
