"""A linear model with numbers modulo a prime, and the value of an expression in it.

Each variable is a constant, plus its parents times their coefficients, plus an error. Two errors are correlated only
where a bidirected edge joins them. With a cycle the variables solve the equations, and under an intervention they
solve the changed equations.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial, reduce
from random import Random

from docalc.kernel.binding import as_number
from docalc.kernel.bits import Nodes, closure, members
from docalc.kernel.errors import Rejected, require, require_size
from docalc.kernel.graph import Admg, Edge, MixedGraph, as_bitsets, numbered
from docalc.kernel.labels import TRUTH, meaning
from docalc.kernel.modular import Echelon, Vector, combined, determinant, inverse
from docalc.kernel.terms import (
    Additive,
    Coefficient,
    Covariance,
    Determinant,
    Event,
    Expectation,
    Expr,
    Number,
    Product,
    Ratio,
    Slope,
    Term,
    Value,
)
from docalc.kernel.worlds import set_twice, subscripted

MOST_NODES = 1_000
MOST_COVARIATES = 300
LARGEST = 2**44  # the size of an expression bounds its degree, and so the chance that a false equation holds
CONSTANT = -1  # the key of a vector's constant term; the other keys are nodes


def two_words(states: Sequence[str]) -> bool:
    """Whether these are two states that spell no number. A linear model takes them for 0 and 1, in their order."""
    return len(states) == 2 and all(isinstance(meaning(state), str) for state in states)


def amount(graph: MixedGraph, variable: str, value: object) -> Expr | None:
    """The number that a variable's value stands for in a linear model, if it stands for one."""
    if not isinstance(value, str):
        return as_number(value)
    if value in (states := graph.states.get(variable, ())) and two_words(states):
        return Number(states.index(value))
    return as_number(TRUTH.get(value.lower(), value))


class Structure:
    """A graph on bitsets. If it has cycles, each edge that lies on none still leads to a higher number."""

    def __init__(self, graph: MixedGraph) -> None:
        require_size(len(graph.nodes), MOST_NODES, "nodes in a linear model", "Leave out those that cannot matter.")
        edges = graph.edges.get("->", ()), graph.edges.get("<->", ())
        try:
            self.graph, self.cyclic = numbered(graph.nodes, *edges), False
        except Rejected:
            self.graph, self.cyclic = _as_listed(sorted(graph.nodes), *edges), True
            names = sorted(self.graph.names, key=lambda name: self.ancestors(self.graph.mask([name])).bit_count())
            self.graph = _as_listed(names, *edges)
        self.latent, self.amount = self.graph.mask(graph.latent), partial(amount, graph)
        self.observed = self.graph.nodes & ~self.latent

    def node(self, name: str) -> int:
        return self.graph.mask([name]).bit_length() - 1

    def ancestors(self, nodes: Nodes, avoiding: Nodes = 0) -> Nodes:
        if avoiding or self.cyclic:
            return closure(self.graph.parents, nodes, self.graph.nodes & ~avoiding)
        return self.graph.ancestors(nodes)

    def tied(self, errors: Nodes) -> Nodes:
        """The nodes whose errors may be correlated with one of these."""
        return errors | self.graph.siblings_of(errors)

    def fixed(self, slope: Slope) -> Nodes:
        """The nodes that the intervention behind a slope sets."""
        named, response = self.graph.mask(slope.names), self.node(slope.response)
        require(named.bit_count() == len(slope.names), "{} names a variable twice.", slope)
        return named & ~(1 << response) | (self.graph.parents[response] if isinstance(slope, Coefficient) else 0)


structure_of = lru_cache(maxsize=8)(Structure)


def _as_listed(names: Sequence[str], directed: Sequence[Edge], bidirected: Sequence[Edge]) -> Admg:
    return as_bitsets({name: node for node, name in enumerate(names)}, directed, bidirected)


class Model:
    """For each node, `coefficients` holds those of its parents, and `errors` its row of the errors' covariances.

    `draws` gives a random number for whatever else an expression may need: the value of a symbol, or a mean.
    """

    def __init__(
        self,
        structure: Structure,
        modulus: int,
        coefficients: Sequence[Vector],
        errors: Sequence[Vector],
        draws: Mapping[Hashable, int],
    ) -> None:
        self.structure, self.modulus, self.draws = structure, modulus, draws
        self.coefficients, self.errors = coefficients, errors
        self._whole = _Equations(coefficients, 0, modulus)
        self.effects, self.column, self._regression = cache(self._effects), cache(self._column), cache(self._regressed)

    @classmethod
    def random(cls, structure: Structure, prime: int, chance: Random) -> "Model":
        graph, errors = structure.graph, [dict[int, int]() for _ in structure.graph.names]
        for node, siblings in enumerate(graph.siblings):
            for other in members(siblings | 1 << node):
                errors[node][other] = errors[other][node] = chance.randrange(prime)
        coefficients = [{parent: chance.randrange(prime) for parent in members(parents)} for parents in graph.parents]
        return cls(structure, prime, coefficients, errors, defaultdict(lambda: chance.randrange(prime)))

    def _effects(self, node: int, fixed: Nodes) -> Vector:
        """What a unit of each node's error adds to this node. A `fixed` node has no parents, and is its own error."""
        equations = _Equations(self.coefficients, fixed, self.modulus) if fixed else self._whole
        return equations.effects_on({node: 1})

    def covariances(self, weights: Mapping[int, int]) -> list[int]:
        """The covariance of each node with a weighted sum of nodes."""
        effects = self._whole.effects_on(weights)
        return self._whole.solution(combined([(w, self.errors[node]) for node, w in effects.items()], self.modulus))

    def _column(self, node: int) -> Sequence[int]:
        return self.covariances({node: 1})

    def covariance(self, one: Mapping[int, int], other: Mapping[int, int]) -> int:
        """Of two weighted sums of nodes."""
        pairs = [(self.column(a), x, b, y) for a, x in one.items() for b, y in other.items() if CONSTANT not in (a, b)]
        return sum([x * y * column[b] for column, x, b, y in pairs]) % self.modulus

    def residual(self, target: Vector, regressors: Sequence[Vector]) -> Vector:
        """What linear regression leaves of the target."""
        require_size(len(regressors), MOST_COVARIATES, "covariates in one regression of a linear model")
        rows = [dict(enumerate(self.covariance(one, other) for other in (*regressors, target))) for one in regressors]
        solved, last = Echelon(self.modulus, rows).rows, len(regressors)
        require(len(solved) == last, "one condition is a linear function of the others.")
        slopes = [(-solved[place].get(last, 0), each) for place, each in enumerate(regressors)]
        return combined([(1, target), *slopes], self.modulus)

    def _regressed(self, node: int, given: Nodes) -> Vector:
        return self.residual({node: 1}, [{each: 1} for each in members(given)])

    def partial(self, left: int, right: int, given: Nodes) -> int:
        """Cov(left, right | given)."""
        return self.covariance({right: 1}, self._regression(left, given)) if given else self.column(left)[right]

    def slope(self, slope: Slope) -> int:
        fixed, cause, response = self.structure.fixed(slope), *map(self.structure.node, slope.names[:2])
        effects = self.coefficients[response] if isinstance(slope, Coefficient) else self.effects(response, fixed)
        return effects.get(cause, 0)

    def value(self, expr: Expr, normal: bool = False) -> int:
        """Unless the errors are `normal`, each observed mean is a number of its own, about which nothing is known."""
        require(expr.size <= LARGEST, "the expression is too large to be checked at a random model.")
        values, modulus = dict[int, int](), self.modulus
        for part in expr.parts():
            inner = [values[id(child)] for child in part.children]
            if isinstance(part, Covariance):
                left, right = map(self.structure.node, part.names[:2])
                found = self.partial(left, right, self.structure.graph.mask(part.given))
            elif isinstance(part, Slope):
                found = self.slope(part)
            elif isinstance(part, Expectation):
                found = self._mean(part, normal)
            elif isinstance(part, Value):
                found = self.draws[part.symbol]
            elif isinstance(part, Number):
                top, bottom = part.value.as_integer_ratio()
                found = top * inverse(bottom, modulus)
            elif isinstance(part, Additive):
                found = inner[0] + part.sign * inner[1]
            elif isinstance(part, Ratio):
                found = inner[0] * inverse(inner[1], modulus)
            elif isinstance(part, Determinant):
                found = determinant(part.rows(inner), modulus)
            else:
                require(isinstance(part, Product), "linearity gives no value to {}.", part)
                found = reduce(lambda one, other: one * other % modulus, inner)
            values[id(part)] = found % modulus
        return values[id(expr)]

    def potential_outcome(self, event: Event) -> Vector:
        """A unit's potential outcome, from its actual values: Y_{X=x} = Y + Effect(X, Y) (x - X)."""
        node, settings = self.structure.node(event.variable), dict[int, Vector]()
        for each in event.world:
            setting = self.potential_outcome(each) if each.value is None else {CONSTANT: self._number(each)}
            settings[self.structure.node(each.variable)] = setting
        if node in settings:
            return settings[node]
        effects = self.effects(node, sum(1 << each for each in settings))
        shifts = [(effects.get(each, 0), setting) for each, setting in settings.items()]
        return combined(
            [(1, {node: 1}), *shifts, (-1, {each: effects.get(each, 0) for each in settings})], self.modulus
        )

    def _number(self, event: Event, labels: bool = False) -> int:
        """With `labels`, a word stands for a number that is not known."""
        if number := self.structure.amount(*event[:2]):
            return self.value(number)
        if labels and isinstance(word := meaning(str(event.value)), str):
            return self.draws[event.variable, word]
        raise Rejected("the state {} of {} is no number.", event.value, event.variable)

    def _mean(self, term: Term, normal: bool) -> int:
        require(not set_twice(term), "{} sets a variable twice.", term)
        (outcome, *given), modulus = subscripted(term).events, self.modulus
        target, *conditions = map(self.potential_outcome, (outcome, *given))
        if normal:
            # Each condition less its value is 0, and what regression on those leaves is independent of them.
            zeros = [
                combined([(1, each), (-self._number(event, labels=True), {CONSTANT: 1})], modulus)
                for each, event in zip(conditions, given, strict=True)
            ]
            rest = self.residual(target, zeros)
            return sum([w if node == CONSTANT else w * self.draws[node] for node, w in rest.items()]) % modulus
        nodes = [self.structure.node(each.variable) for each in given]
        actual = conditions == [{node: 1} for node in nodes] and len(set(nodes)) == len(nodes)
        require(actual, "an intervention changes a condition of {}, or it has one twice.", term)
        seen = frozenset([each[:2] for each in given])
        numbers = {node: self.structure.amount(*each[:2]) for node, each in zip(nodes, given, strict=True)}
        means = {node: self.value(number) for node, number in numbers.items() if number}
        means[CONSTANT] = 1
        return sum([w * means.get(node, self.draws[node, seen]) for node, w in target.items()]) % modulus


class _Equations:
    """The model's equations after Gaussian elimination. Without a cycle there is nothing to eliminate."""

    def __init__(self, coefficients: Sequence[Vector], fixed: Nodes, modulus: int) -> None:
        self._modulus, self._earlier = modulus, list[Vector]()
        self._feedback: dict[int, tuple[int, Vector]] = {}  # one over a node's pivot, and its later inputs
        for node, parents in enumerate(coefficients):
            row = {} if fixed >> node & 1 else parents
            if self._feedback or (row and max(row) > node):
                row = dict(row)
                for each, (scale, later) in self._feedback.items():
                    if each in row:
                        row[each] = weight = row[each] * scale % modulus
                        row |= {key: (row.get(key, 0) + weight * entry) % modulus for key, entry in later.items()}
                loop, later = row.pop(node, 0), {key: row.pop(key) for key in list(row) if key > node}
                if loop or later:
                    self._feedback[node] = inverse(1 - loop, modulus), later
            self._earlier.append(row)

    def solution(self, errors: Vector) -> list[int]:
        """The value of each node."""
        values: list[int] = []
        for node, row in enumerate(self._earlier):
            values.append((errors.get(node, 0) + _dot(row.items(), values)) % self._modulus)
        for node, (scale, later) in reversed(self._feedback.items()):
            values[node] = (values[node] + _dot(later.items(), values)) * scale % self._modulus
        return values

    def effects_on(self, weights: Mapping[int, int]) -> Vector:
        """What a unit of each error adds to a weighted sum of nodes: the same steps, transposed."""
        totals, found = [weights.get(node, 0) for node in range(len(self._earlier))], {}
        for node, (scale, later) in self._feedback.items():
            totals[node] = totals[node] * scale % self._modulus
            for key, entry in later.items():
                totals[key] += totals[node] * entry
        for node in reversed(range(len(totals))):
            if total := totals[node] % self._modulus:
                found[node] = total
                for key, entry in self._earlier[node].items():
                    totals[key] += total * entry
        return found


def _dot(weights: Iterable[tuple[int, int]], values: Sequence[int]) -> int:
    return sum([weight * values[key] for key, weight in weights])
