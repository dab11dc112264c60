"""What the search knows of a linear model: its equations, and the slopes that have a formula so far.

The search works at one fixed model modulo a prime. Two quantities with one value there are taken for the same, and
one with the value 0 for absent. The kernel checks what comes of that at a model of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

from docalc.kernel.bits import Nodes, closure, members
from docalc.kernel.graph import MixedGraph
from docalc.kernel.linear_model import Model, structure_of
from docalc.kernel.modular import Vector
from docalc.kernel.proof import Residual, Uncorrelated
from docalc.kernel.terms import ONE, Coefficient, Covariance, Expr, Slope
from docalc.search.irredundant import irredundant
from docalc.search.linear.algebra import NOTHING, Weighted, multiplied, weighted_total

PRIME = 2**61 - 1


@lru_cache(maxsize=8)
def trial_model(graph: MixedGraph) -> Model:
    return Model.random(structure_of(graph), PRIME, Random(0))


class Lemma(NamedTuple):
    """A slope in terms of covariances and the slopes of earlier lemmas."""

    slope: Slope
    formula: Expr
    rule: str
    grounds: tuple[Uncorrelated, ...] = ()
    size: int = 0  # of the formula, with those slopes written out


class Equation(NamedTuple):
    """A node as the sum of its observed regressors times their slopes, of any fixed latents, and of errors."""

    node: int
    fixed: Nodes
    errors: Nodes
    values: Vector  # of each regressor's slope


class Remainder(NamedTuple):
    """A node less some regressors of its equation, whose slopes have a formula."""

    equation: Equation
    taken: tuple[int, ...] = ()

    @property
    def weights(self) -> Vector:
        return {self.equation.node: 1} | {each: -self.equation.values[each] for each in self.taken}


class Knowledge:
    def __init__(self, graph: MixedGraph) -> None:
        self.model = trial_model(graph)
        self.structure = structure = self.model.structure
        self.graph, self.names = structure.graph, structure.graph.names
        self.lemmas: dict[int, Lemma] = {}  # under their values, each after those that it uses
        self.ancestry = cache(lambda node: structure.ancestors(1 << node))
        self.equation, self.own = cache(self._equation), cache(self._own)
        self._covariance = cache(self._new_covariance)

    def _equation(self, node: int, fixed: Nodes) -> Equation:
        errors = self.structure.ancestors(1 << node, fixed)
        fixed &= self.graph.parents_of(errors)
        direct = fixed == self.graph.parents[node] and errors == 1 << node
        effects = self.model.coefficients[node] if direct else self.model.effects(node, fixed)
        return Equation(node, fixed, errors, {each: effects[each] for each in members(fixed & self.structure.observed)})

    def _own(self, node: int) -> Equation:
        """The node's equation in the latent projection."""
        return self.equation(node, self.structure.observed & ~(1 << node))

    def slopes(self, equation: Equation, causes: Iterable[int]) -> tuple[Slope, ...]:
        """Coefficients, unless a path through other nodes leads from a regressor to the equation's node."""
        node, fixed, errors, _ = equation
        response, others = self.names[node], errors & ~(1 << node)
        if not self.graph.parents_of(others) & (fixed | 1 << node):
            return tuple(Coefficient(self.names[each], response) for each in causes)
        return tuple(Slope(self.names[each], response, self.graph.named(fixed & ~(1 << each))) for each in causes)

    def residual(self, remainder: Remainder) -> Residual:
        return Residual(self.names[remainder.equation.node], self.slopes(*remainder))

    def plainest(self, slope: Slope) -> Slope:
        """The same slope as a coefficient, or else with as few variables held as may be."""
        value, cause, response = self.model.slope(slope), slope.cause, slope.response
        if value == self.model.slope(direct := Coefficient(cause, response)):
            return direct
        names = self.graph.named(self.graph.mask(slope.held))
        held = irredundant(names, lambda fewer: value == self.model.slope(Slope(cause, response, fewer)))
        return Slope(cause, response, held)

    def learn(self, slope: Slope, formula: Expr, rule: str, *grounds: Uncorrelated) -> None:
        if (value := self.model.slope(slope)) not in self.lemmas:
            self.lemmas[value] = Lemma(slope, formula, rule, grounds, self.size(formula))

    def size(self, formula: Expr) -> int:
        return formula.size + sum(self.lemmas[self.model.slope(each)].size for each in formula.slopes())

    def unknown(self, equation: Equation) -> list[int]:
        return [each for each, value in equation.values.items() if value not in self.lemmas]

    def covariance(self, one: Remainder, other: Remainder, given: Nodes = 0) -> Weighted:
        """The formula for a covariance, without the terms that are 0."""
        pairs = [(x * y, a, b) for a, x in one.weights.items() for b, y in other.weights.items()]
        if not sum(weight * self.model.partial(a, b, given) for weight, a, b in pairs) % PRIME:
            return NOTHING
        return weighted_total(
            multiplied(x, weighted_total(multiplied(y, self._covariance(a, b, given)) for b, y in self._terms(other)))
            for a, x in self._terms(one)
        )

    def _terms(self, remainder: Remainder) -> Sequence[tuple[int, Weighted]]:
        (node, *_, values), taken = remainder
        return [(node, (1, ONE)), *((each, (-1, self.lemmas[values[each]].slope)) for each in taken)]

    def _new_covariance(self, one: int, other: int, given: Nodes) -> Weighted:
        if given & (1 << one | 1 << other) or not self.model.partial(one, other, given):
            return NOTHING
        return 1, Covariance(self.names[one], self.names[other], self.graph.named(given))

    def plain(self, node: int) -> Remainder:
        return Remainder(self.own(node))

    def outwards(self, start: Nodes, within: Nodes) -> Iterator[int]:
        """Those of the nodes that are joined to the start, nearest first, and parents before the others."""
        seen = layer = start
        yield from members(start & within)
        while layer and within & ~seen:
            above = self.graph.parents_of(layer) & ~seen
            layer = (above | self.graph.siblings_of(layer) | self.graph.children_of(layer)) & ~seen
            yield from members(above & within) + members(layer & ~above & within)
            seen |= layer

    def between(self, slope: Slope) -> Nodes:
        """The nodes on the slope's paths, without its cause."""
        above = self.structure.ancestors(self.graph.mask([slope.response]), self.structure.fixed(slope))
        return closure(self.graph.children, self.graph.mask([slope.cause]), above) & above

    def effect_on(self, slope: Slope, node: int) -> Slope:
        """The effect of the slope's intervention on another node."""
        held = self.structure.fixed(slope) & ~self.graph.mask([slope.cause])
        return Slope(slope.cause, self.names[node], self.graph.named(held))

    def equation_for(self, slope: Slope) -> Equation:
        """The response's equation once the nodes on the slope's paths are replaced by their own equations."""
        return self.equation(self.structure.node(slope.response), self.structure.observed & ~self.between(slope))
