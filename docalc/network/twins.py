"""Counterfactuals that a network's tables determine though its graph does not, by Balke and Pearl's twin network.

A CPT says what a node does at each setting of its parents, but not how one unit's responses to two settings go
together. Each way to join the rows is a coupling, and a query is determined if it has one value under all couplings.

That value is worked out with independent rows. Whether it is the only one is a polynomial identity, which is tested at
random couplings modulo large primes (Schwartz and Zippel). Floating point would not do: along a chain, random couplings
agree to any number of digits where extreme ones are far apart.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from docalc.data.labels import match_state
from docalc.errors import DocalcError, NotIdentifiable, listing
from docalc.graph.graph import Graph
from docalc.kernel.binding import fresh
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import as_bitsets
from docalc.kernel.terms import Event, Expectation, Expr, Indicator, Symbol, Term
from docalc.kernel.worlds import Setting, Worlds, subscripted
from docalc.network.ties import tied_rows
from docalc.numeric.cells import Cell, cell_values
from docalc.numeric.contract import Factor, contract, log_contract, multiply_exactly
from docalc.numeric.evaluate import Evaluation, state_numbers
from docalc.numeric.inference import Factorisation
from docalc.numeric.table import Array, Codes, Table, require_cells
from docalc.syntax.expressions import require_set_once
from docalc.syntax.printer import printed

_PRIMES = 4_294_967_291, 4_294_967_279  # a product of two residues fits in 64 bits

# A node's coupling, as a mixture of tables that each have independent rows: their weights, and the tables stacked.
Coupling = Callable[[int], tuple[Any, Any]]


class Confounded(DocalcError):
    """An intervention reaches a node whose CPT is not its mechanism."""


class Twins:
    """The `Model` of a network in which each row of each CPT has noise of its own. `graph` is its causal graph."""

    def __init__(self, network: Factorisation, labels: Mapping[str, Sequence[str]], graph: Graph) -> None:
        self.network, self._labels, self._whole = network, labels, graph
        graph = graph.project()
        self._causes = as_bitsets(network.dag.number, graph.directed, [])
        self._confounded = network.dag.mask(name for edge in graph.bidirected for name in edge)

    def states(self, variable: str) -> Sequence[str]:
        return self._labels[variable]

    def tied(self, node: int) -> Codes | None:
        """For each row of the node's CPT, the first that the labels make equal to it. Such rows share their noise."""
        names = self.network.dag.names
        return tied_rows(self._whole, [names[each] for each in self.network.cpts[node][1]], self._labels)

    def array(self, term: Term) -> Array:
        symbols = sorted(term.free)
        both, given = (self.logs(Term(events, term.do), symbols) for events in (term.outcome + term.given, term.given))
        with np.errstate(invalid="ignore"):
            return np.asarray(np.exp(both - given))

    def why_undefined(self, cell: Term) -> str:
        return impossible(cell)

    def logs(self, joint: Term, symbols: Sequence[Symbol]) -> Array:
        """The logarithm of a probability that has no conditions. An undefined row counts as uniform."""

        def independent(node: int) -> tuple[Array, Array]:
            return np.ones(1), np.nan_to_num(self.network.cpts[node][0], nan=1 / self.network.sizes[node])[None]

        factors, sizes = self.factors(joint, symbols, independent, float)
        return log_contract(factors, tuple(range(len(symbols))), sizes)

    def worlds(self, joint: Term) -> Worlds:
        """The copies of the nodes, with each label spelled as the network spells it."""

        def spelled(event: Event) -> Event:
            name, value, world = event
            value = match_state(value, self._labels[name], name) if isinstance(value, str) else value
            return Event(name, value, tuple(map(spelled, world)))

        require_set_once(joint)
        events, dag = [*map(spelled, subscripted(joint).outcome)], self.network.dag
        worlds = Worlds(self._causes, events)
        if confounded := worlds.nodes & self._confounded:
            # The CPTs of a district hold only in the actual world, and have conditions that are not causes.
            worlds = Worlds(self._causes, events, [Event(name, None) for name in dag.named(dag.ancestors(confounded))])
            if any(len(worlds.copies[node]) > 1 for node in members(confounded)):
                raise Confounded
        return worlds

    def factors(
        self, joint: Term, symbols: Sequence[Symbol], coupling: Coupling, dtype: Any
    ) -> tuple[list[Factor], list[int]]:
        """Tables whose product is the joint probability, and the size of each axis. The symbols' axes come first."""
        worlds, names = self.worlds(joint), self.network.dag.names
        axes: dict[object, int] = {symbol: place for place, symbol in enumerate(symbols)}
        sizes = [len(self._labels[symbol.variable]) for symbol in symbols]
        factors: list[Factor] = [(np.ones((), dtype), ())]

        def axis(key: object, size: int) -> int:
            if axes.setdefault(key, len(sizes)) == len(sizes):
                sizes.append(size)
            return axes[key]

        def grids(claims: Iterable[tuple[int, Setting]], *more: int) -> tuple[list[Any], tuple[int, ...]]:
            """For each claim, then each further axis, its state in each cell of a table over them all."""
            places = [
                (self._labels[names[node]].index(at),) if isinstance(at, str) else axis(at, self.network.sizes[node])
                for node, at in claims
            ] + [*more]
            own = tuple(dict.fromkeys(place for place in places if isinstance(place, int)))
            shape = [sizes[each] for each in own]
            require_cells(shape, "a table of the twin network", "Ask about fewer worlds at once.")
            grid = np.indices(shape, sparse=True)
            return [grid[own.index(place)] if isinstance(place, int) else place[0] for place in places], own

        for node, values in worlds.clashes:
            for one, other in pairwise(values):
                (a, b), own = grids([(node, one), (node, other)])
                factors.append((np.asarray(a == b, dtype), own))
        for node, copies in worlds.copies.items():
            weights, tables = coupling(node)
            parents = self.network.cpts[node][1]
            if self._confounded >> node & 1:
                claims = [[(each, worlds.setting(Event(names[each], None))) for each in parents]]
            else:
                claims = [[(each, known[each]) for each in parents] for known in map(dict, map(worlds.claims, copies))]
            shared = len(copies) > 1 and self.noisy(node)
            tied = self.tied(node) if shared else None
            first = None if tied is None else tied.reshape(tables.shape[1:-1])
            mixed = [axis(node, len(weights))] if len(weights) > 1 else []
            factors += [(weights, (part,)) for part in mixed]
            for place, claim in enumerate(claims):
                earlier = claims[:place] if shared else []
                states, own = grids([pair for each in (claim, *earlier) for pair in each], *mixed)
                cell, *others = (states[at * len(claim) :][: len(claim)] for at in range(len(earlier) + 1))
                table = tables[(states[-1] if mixed else 0, *cell)]
                for before in others:
                    # A unit that meets the same row again responds as it did before.
                    again: Any = True
                    for a, b in zip(cell[:-1], before, strict=False):
                        again = again & (a == b)
                    if first is not None:
                        again = first[tuple(cell[:-1])] == first[tuple(before[:-1])]
                    table = np.where(again, cell[-1] == before[-1], table)
                factors.append((np.broadcast_to(np.asarray(table, dtype), [sizes[each] for each in own]), own))
        return factors, sizes

    def noisy(self, node: int) -> bool:
        """Whether some row of the node's CPT leaves its state open."""
        table = self.network.cpts[node][0]
        return bool(np.count_nonzero(table) > table.size // table.shape[-1])


def impossible(cell: Term) -> str:
    return f"Its conditions are impossible: {printed(Term(cell.given, cell.do))} is 0. Condition on what can occur."


def determined(twins: Twins, query: Expr, name: str, refusal: DocalcError) -> Table:
    """The query's value if the tables leave it only one. `refusal` is why the graph gave none."""
    try:
        evaluation = Evaluation(query, twins)
        table = evaluation.table(name)
        worlds = [twins.worlds(Term(term.outcome + term.given, term.do)) for term in _probabilities(query)]
        coupled = {node for each in worlds for node, copies in each.copies.items() if len(copies) > 1}
        undefined = {node for each in worlds for node in members(each.nodes & twins.network.partial)}
        unknown = sorted(undefined.union(filter(twins.noisy, coupled)))
        test = partial(_varies, twins, query, evaluation.symbols)
        if not unknown or not test(sum(1 << node for node in unknown)):
            return table
    except Confounded:
        raise refusal from None
    # The shortest run of these nodes that lets the answer vary ends in one that it depends on.
    low, high = 0, len(unknown) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if test(sum(1 << node for node in unknown[: middle + 1])) else (middle + 1, high)
    node, names = unknown[low], twins.network.dag.names
    culprit, parents = names[node], listing(names[parent] for parent in twins.network.cpts[node][1][:-1])
    asked = printed(query) if query.size < 60 else "the query"
    if node in undefined:
        raise type(refusal)(f"{refusal}\nThe tables do not settle it, and that of {culprit} has undefined rows.")
    raise NotIdentifiable(
        f"{asked[0].upper()}{asked[1:]} is not identifiable from the network's tables. It depends on how one unit's"
        f" values of {culprit} under different settings of {parents} go together, and the table of {culprit} gives"
        " only the chances under each. Write the equations as a StructuralModel, or ask for bounds."
    )


def _as_probability(term: Term) -> Term:
    """For an expectation, the distribution of its outcome."""
    if not isinstance(term, Expectation):
        return term
    (outcome,) = term.outcome
    (symbol,) = fresh([Symbol(outcome.variable)], term.free).values()
    return Term([outcome._replace(value=symbol)], term.do, term.given)


def _probabilities(query: Expr) -> list[Term]:
    return [*map(_as_probability, query.terms())]


def _varies(twins: Twins, query: Expr, symbols: Sequence[Symbol], nodes: Nodes) -> bool:
    """Whether the query changes with the couplings and the undefined rows of these nodes."""
    for prime in _PRIMES:
        one, other = (_residues(twins, query, symbols, prime, varied) for varied in (0, nodes))
        for a, b in zip(one, other, strict=True):
            # Cross-multiplied, since a fraction of residues need not be reduced modulo the prime.
            if a is None or b is None or (a.numerator * b.denominator - b.numerator * a.denominator) % prime:
                return True
    return False


def _residues(twins: Twins, query: Expr, symbols: Sequence[Symbol], prime: int, varied: Nodes) -> list[Any]:
    """The query's cells as fractions of residues, with a random coupling for each of the `varied` nodes."""

    @cache
    def coupling(node: int) -> tuple[Any, Any]:
        weights, tables = _coupling(twins.network.cpts[node][0], prime, node, bool(varied >> node & 1))
        if (first := twins.tied(node)) is None:
            return weights, tables
        return weights, tables.reshape(len(weights), len(first), -1)[:, first].reshape(tables.shape)

    @cache
    def arrays(term: Term) -> tuple[list[Symbol], list[Any]]:
        whole, found = _as_probability(term), []
        axes = [*sorted(term.free), *(whole.free - term.free)]
        for events in whole.outcome + whole.given, whole.given:
            factors, sizes = twins.factors(Term(events, term.do), axes, coupling, np.uint64)
            found.append(
                contract(factors, tuple(range(len(axes))), sizes, partial(multiply_exactly, lambda x: x % prime))
            )
        return sorted(term.free), found

    def value(term: Term, cell: Cell, _: Sequence[Indicator]) -> Fraction | None:
        axes, (above, below) = arrays(term)
        at = tuple(twins.states(symbol.variable).index(cell[symbol]) for symbol in axes)
        top, bottom = above[at], int(below[at].flat[0])
        if isinstance(term, Expectation):
            name = term.outcome[0].variable
            numbers = state_numbers(name, twins.states(name))
            top = sum(_residue(Fraction(str(x)), prime) * int(p) for x, p in zip(numbers, top, strict=True))
        return Fraction(int(top) * pow(bottom, -1, prime) % prime) if bottom else None

    return cell_values(query, symbols, twins.states, value)


def _coupling(table: Array, prime: int, seed: int, varied: bool) -> tuple[Any, Any]:
    """The CPT modulo the prime; if `varied`, as a random mixture of two tables with the same zeros.

    Such mixtures span all couplings, and a probability is linear in each node's, so no others need be tried.
    """
    rng = np.random.default_rng([seed, prime])
    rows = table.reshape(-1, table.shape[-1])
    numbers, places = np.unique(np.nan_to_num(rows, nan=1 / rows.shape[1]), return_inverse=True)
    base = np.array([_residue(_fraction(number), prime) for number in numbers.tolist()], np.uint64)[places]

    def random(where: Any) -> Any:
        return rng.integers(prime, size=rows.shape, dtype=np.uint64) * where

    def with_total(entries: Any, total: int) -> Any:
        """The largest entry of each row takes up what the row lacks, rounding errors included."""
        entries[range(len(rows)), np.nan_to_num(rows).argmax(1)] += (prime + total - entries.sum(1) % prime) % prime
        return (entries % prime).reshape(table.shape)

    if not varied:
        return np.ones(1, np.uint64), with_total(base, 1)[None]
    base, shift = with_total(base + random(np.isnan(rows)), 1), with_total(random(rows != 0), 0)
    weight = int(rng.integers(2, prime))
    tables = [(base + shift * factor % prime) % prime for factor in (prime + 1 - weight, prime - weight)]
    return np.array([weight, prime + 1 - weight], np.uint64), np.array(tables)


def _fraction(number: float) -> Fraction:
    """The simple fraction that a number was rounded from, such as 1/10, or else the number itself."""
    exact = Fraction(number)
    simple = exact.limit_denominator(10**6)
    return simple if 0 < simple < 1 and abs(simple - exact) < 1e-15 else exact


def _residue(number: Fraction, prime: int) -> int:
    return number.numerator * pow(number.denominator, -1, prime) % prime
