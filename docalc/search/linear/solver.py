"""Formulas for slopes, the most readable first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import islice

from docalc.kernel.bits import members
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Edge, MixedGraph
from docalc.kernel.linear import ELIMINATION
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution, differs, directions, second_model, stepped
from docalc.kernel.linear_model import MOST_COVARIATES, Model
from docalc.kernel.terms import Coefficient, Expr, Slope
from docalc.search.linear.elimination import BUDGET, Elimination
from docalc.search.linear.instruments import by_one_instrument
from docalc.search.linear.knowledge import Equation, Knowledge
from docalc.search.linear.paths import by_path_tracing
from docalc.search.linear.systems import by_half_treks, by_instrumental_set, by_proxies

# Slopes that are found on the way to another get less effort, since a graph may have thousands.
_SPARE_COVARIATES = 6  # beyond as many as the response has parents
_CANDIDATES = 8
_STARTS = 12  # the slopes nearest to a query, from which a second solution is sought
_GROUPS = 4  # of edges that are tried as a certificate, before all the free ones are taken


class Solver(Knowledge):
    def __init__(self, graph: MixedGraph, budget: int = BUDGET) -> None:
        super().__init__(graph)
        self._edges = frozenset(graph.edges["->"])
        self._tried: set[int] = set()  # the values of the slopes that the readable forms have been tried on
        self._eliminated: set[int] = set()
        self._seconds: dict[int, tuple[SecondSolution, Model] | None] = {}
        self.elimination = Elimination(self, budget)

    @cached_property
    def _tangent(self) -> tuple[Model, Model]:
        return stepped(self.model, self._edges)

    def is_free(self, expr: Expr) -> bool:
        """Whether a continuum of values fits the observed covariances."""
        return differs(expr, self._tangent)

    @cached_property
    def moving(self) -> frozenset[Edge]:
        return frozenset(edge for edge in self._edges if self.is_free(Coefficient(*edge)))

    def continuum(self, query: Expr) -> Continuum | None:
        """The certificate, with few edges if it can, for a query that is free."""
        self.model.value(query, True)  # which rejects a probability before the costly step
        if not self.is_free(query):
            return None
        pairs, edges, rows = directions(self.model, self._edges)
        named = {key: (self.names[tail], self.names[head]) for key, (head, tail) in enumerate(edges, len(pairs))}
        # Each unknown that is no pivot can move alone with the pivots that depend on it.
        free = [key for key in range(len(pairs) + len(edges)) if key not in rows]
        moved = {key: {key} for key in free}
        for pivot, row in rows.items():
            for key in row.keys() - {pivot}:
                moved[key].add(pivot)
        groups = {frozenset(named[key] for key in keys if key in named) for keys in moved.values()}
        above = set(self.graph.named(self.structure.ancestors(self.graph.mask(query.variables()))))
        own = {edge for edge in self.moving if query.variables().issuperset(edge)}
        near = [each for each in groups if any(above.issuperset(edge) for edge in each)]
        near.sort(key=lambda each: (own.isdisjoint(each), len(each), sorted(each)))
        return Continuum(
            next((each for each in near[:_GROUPS] if differs(query, stepped(self.model, each))), self.moving)
        )

    def knows(self, slope: Slope) -> bool:
        return self.model.slope(slope) in self.lemmas

    def readily(self, slope: Slope, thorough: bool = False) -> bool:
        """By a regression, an instrument or an instrumental set."""
        value = self.model.slope(slope)
        observed = not self.graph.mask(slope.names[:2]) & self.structure.latent
        if observed and value not in self.lemmas and (thorough or value not in self._tried):
            self._tried.add(value)
            parents = self.graph.parents[self.structure.node(slope.response)].bit_count()
            effort = (MOST_COVARIATES,) if thorough else (parents + _SPARE_COVARIATES, _CANDIDATES)
            if not by_one_instrument(self, self.plainest(slope), *effort):
                by_instrumental_set(self, self.equation_for(slope))
        return value in self.lemmas

    def find(self, slope: Slope) -> bool:
        """By any means."""
        if self.readily(slope, thorough=True) or self.is_free(slope):
            return self.knows(slope)
        by_path_tracing(self, slope, self.readily)
        for _ in () if self.knows(slope) else self.progress():
            by_path_tracing(self, slope, self._from_lemmas)
            if self._from_lemmas(slope):
                return True
        if not self.knows(slope) and (nodes := members(self.between(slope) & self.structure.observed))[1:]:
            self.find_all([each for node in nodes for each in self.lacking(self.own(node))])
            by_path_tracing(self, slope, self._from_lemmas)
        return self.by_elimination(slope)

    def find_all(self, slopes: Sequence[Slope]) -> None:
        """Each success of elimination may let linear systems do the rest."""
        list(self.progress())
        for slope in slopes:
            if self.knows(slope) or self.is_free(slope):
                continue
            if self.readily(slope, thorough=True) or self._from_lemmas(slope) or self.by_elimination(slope):
                list(self.progress())

    def _from_lemmas(self, slope: Slope) -> bool:
        for method in by_half_treks, by_proxies:
            if not self.knows(slope) and not self.is_free(slope):
                method(self, self.equation_for(slope))
        return self.knows(slope)

    def lacking(self, equation: Equation) -> list[Slope]:
        """The equation's slopes that have no formula yet, and may have one."""
        return [each for each in self.slopes(equation, self.unknown(equation)) if not self.is_free(each)]

    def progress(self) -> Iterator[None]:
        """Find the slopes of all the equations, and pause after each round."""
        pending = [self.own(node) for node in members(self.structure.observed)]
        for equation in pending:
            for slope in self.lacking(equation):
                self.readily(slope)
        while True:
            yield
            count, pending = len(self.lemmas), [each for each in pending if self.lacking(each)]
            for method in by_half_treks, by_proxies:
                for equation in pending if len(self.lemmas) == count else ():
                    method(self, equation)
            if len(self.lemmas) == count:
                return

    def by_elimination(self, slope: Slope) -> bool:
        if not self.knows(slope) and (value := self.model.slope(slope)) not in self._eliminated:
            self._eliminated.add(value)
            if found := self.elimination.formula({(slope,): Fraction(1)}):
                self.learn(self.plainest(slope), found[0], ELIMINATION, *found[1])
        return self.knows(slope)

    def second_solution(self, query: Expr) -> SecondSolution | None:
        """One that changes the query, if there is one."""
        near = self.outwards(self.graph.mask(query.variables()), self.structure.observed)
        for slope in islice((each for node in near for each in self.lacking(self.own(node))), _STARTS):
            if (value := self.model.slope(slope)) not in self._seconds:
                self._seconds[value] = self._checked(self.elimination.second_solution(slope))
            if (second := self._seconds[value]) and differs(query, (self.model, second[1])):
                return second[0]
        return None

    def _checked(self, solution: SecondSolution | None) -> tuple[SecondSolution, Model] | None:
        """It may fail on the equations that involve latents, which its search leaves out."""
        with suppress(Rejected):
            return solution and (solution, second_model(self.model, solution))
        return None
