"""What the data say about the responses in one graph."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from docalc.bounding.responses import TooLarge
from docalc.bounding.shares import Share, Tally, sample_of, worth
from docalc.bounding.slopes import TracedTable
from docalc.bounding.studies import Studies
from docalc.estimation.discrete.samples import Samples
from docalc.expr.pooling import pooled, pooling_weights
from docalc.graph.graph import Graph
from docalc.kernel.bits import Nodes, members
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Expr, Symbol, Term, plain
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Array, Codes
from docalc.search.solve import solve

TABLE_CELLS = 200_000
SHARES = 20_000


class Observations:
    """The identified factors of a graph, and the shares that constrain the responses of each district."""

    def __init__(self, graph: Graph, samples: Samples, studies: Studies | None = None) -> None:
        """With no `studies`, there is one sample of all the variables."""
        self.graph, self.admg, self.studies = graph, graph.admg, studies or ()
        whole = Term(map(plain, graph.nodes))
        self._sources = Problem(whole, graph, tuple([source for source, _ in self.studies]))
        self._single = studies is None
        self.has_joint = self._single or bool(self._sources.giving(whole))
        self._conditionals: dict[Term, Array | TracedTable] = {}
        # With tables of its own, which go when this graph is done with.
        self.samples = samples.recounted(lambda sample: sample.counts)
        self.sizes = [len(samples.states(name)) for name in graph.nodes]
        self._formulas: dict[Nodes, Expr | None] = {}
        self._factors: dict[Nodes, Array | TracedTable | None] = {}
        self._shares: dict[Nodes, tuple[list[Share], Tally]] = {}

    def state(self, node: int, label: object) -> int:
        return self.samples.states(self.admg.names[node]).index(label)

    def factor(self, nodes: Nodes) -> Array | TracedTable | None:
        """Q[nodes] as a table over them and their parents, with NaN where no row tells; None if it has no formula."""
        if nodes not in self._factors:
            formula, family = self._formula(nodes), self.admg.named(nodes | self.admg.parents_of(nodes))
            found = None if formula is None else Evaluation(formula, self.samples, symbols=list(map(Symbol, family)))
            self._factors[nodes] = None if found is None else self._table(found)
        return self._factors[nodes]

    def conditional(self, term: Term) -> Array | TracedTable:
        """A term of a source, as a table over the symbols of its events."""
        if term not in self._conditionals:
            symbols = [event.value for event in term.events if isinstance(event.value, Symbol)]
            self._conditionals[term] = self._table(Evaluation(term, self.samples, symbols))
        return self._conditionals[term]

    def rows(self, term: Term, cell: Sequence[int]) -> tuple[float, float]:
        """The count of the rows that have a cell's conditions, and what a count of 1 is worth in observations."""
        self._counts(term)
        sample, states = sample_of(self.samples, term), dict(zip(term.events, cell, strict=True))
        table = sample.table(term)
        return table.totals.reshape(table.shape[:-1]).item(*map(states.__getitem__, sample.conditions(term))), worth(
            sample
        )

    def _counts(self, term: Term) -> bool:
        """Whether some sample gives the term. The first that does is the one in which it is counted."""
        if not self._single and (giving := self._sources.giving(term)):
            self.samples.origins.setdefault(term, self.studies[giving[0]][1])
            return True
        return self._single

    def _table(self, found: Evaluation) -> Array | TracedTable:
        return found.values

    def _formula(self, nodes: Nodes) -> Expr | None:
        if nodes not in self._formulas:
            admg = self.admg
            self.require_listable(nodes)
            own, parents = admg.named(nodes), admg.named(admg.parents_of(nodes) & ~nodes)
            formula: Expr | None = Term(map(plain, own), (), map(plain, parents))
            if admg.siblings_of(nodes) or not self.has_joint:
                formula = self._solved(Term(map(plain, own), map(plain, parents)))
            elif isinstance(formula, Term):
                self._counts(formula)
            if formula is not None:
                self._require_small(formula.variables())
            self._formulas[nodes] = formula
        return self._formulas[nodes]

    def _solved(self, effect: Term) -> Expr | None:
        """The formula from the observed joint, which agrees with the shares, or else from all the sources."""
        for sources in [()] * self.has_joint + [self._sources.sources] * bool(self.studies):
            answer = solve(Problem(effect, self.graph, sources))
            if answer.formula:
                formula = answer.checked_formula()
                weights = pooling_weights(formula.free - effect.free)
                if all(map(self._counts, formula.terms())) and all(map(self._weighs, weights)):
                    return pooled(formula, effect)
        return None

    def _weighs(self, term: Term) -> bool:
        """Any weights serve to pool over idle symbols, such as the sizes of a trial's arms."""
        able = [at for at, sample in enumerate(self.samples.samples) if term.variables() <= sample.codes.keys()]
        if not self._counts(term) and able:
            self.samples.origins.setdefault(term, able[0])
        return bool(able)

    def shares(self, district: Nodes) -> tuple[list[Share], Tally]:
        """All that the data say of a district's responses (Tian and Pearl's factorisation, wherever there are rows).

        Let T be a node's district among its predecessors. Given the rest of T and T's parents, the node's
        distribution is Q[T] / Q[T without the node], and each Q is the probability of one conjunction.
        """
        if district in self._shares:
            return self._shares[district]
        admg, found = self.admg, list[Share]()
        places: dict[Term, Codes] = {}
        self.require_listable(district)
        for node in members(district):
            # Nodes are numbered in topological order, so the mask holds this node and its predecessors.
            so_far = admg.district(1 << node, (2 << node) - 1)
            *given, _ = family = members(so_far | admg.parents_of(so_far))
            *conditions, own = [admg.names[each] for each in family]
            if not self._counts(term := Term([plain(own)], (), map(plain, conditions))):
                continue
            table = sample_of(self.samples, term).table(term)
            places[term] = rows = np.flatnonzero(table.totals)
            if len(found) + len(rows) * self.sizes[node] > SHARES:
                raise TooLarge("combinations of states in one district")
            parents = {each: members(admg.parents[each]) for each in members(so_far)}
            for row in rows:
                state = dict(zip(given, map(int, np.unravel_index(row, table.shape[:-1])), strict=True))
                *before, last = [(each, tuple([state[p] for p in above])) for each, above in parents.items()]
                condition = tuple([(response, state[response[0]]) for response in before])
                found += [Share((*condition, (last, k)), condition) for k in range(self.sizes[node])]
        self._shares[district] = found, Tally(self.samples, places)
        return self._shares[district]

    def require_listable(self, district: Nodes) -> None:
        """Refuse a district with too many settings, before any work on it."""
        self._require_small(self.admg.named(district | self.admg.parents_of(district)))

    def _require_small(self, names: Iterable[str]) -> None:
        if math.prod(len(self.samples.states(name)) for name in names) > TABLE_CELLS:
            raise TooLarge("cells in a table of counts")


class HalfObservations(Observations):
    """The same graph on half of the data, whose factors are read as Traced numbers."""

    def __init__(self, whole: Observations, half: Samples) -> None:
        super().__init__(whole.graph, half, None if whole._single else whole.studies)
        self._formulas = whole._formulas

    def _table(self, found: Evaluation) -> TracedTable:
        return TracedTable(found, found.values)
