"""Looking for a small and plain model in which two expressions differ."""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from docalc.checking.monotone_models import made_monotone
from docalc.checking.random_models import SEEDS, Edge, States, completed, random_model
from docalc.checking.states import fewest_states, more_states
from docalc.errors import DocalcError, NotIdentifiable, Undecided, told_apart
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.axioms import positive
from docalc.kernel.monotonicity import Monotone, restricted, without_effects
from docalc.kernel.terms import Difference, Expr, Term
from docalc.network.network import Network
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Table
from docalc.structural.model import StructuralModel
from docalc.structural.networks import with_independent_rows
from docalc.syntax.grammars import quote
from docalc.syntax.printer import READABLE

TRIES = 2 * SEEDS  # half of them with the fewest states, and half with more
_TINY = 1e-200
_ROUNDING, _PLAIN = 1e-9, 0.01  # a gap that is no accident of arithmetic, and one that a reader sees at once
_MOST_CUTS = 40  # sets of edges that a model is tried without
_CELLS_TO_CUT = 200_000  # in a model whose edges are still worth the tries
_MOST_PARENTS = 8  # with which every variable may have more states


class Refutation(NamedTuple):
    model: Network
    where: dict[str, str]  # the state of each free symbol
    one: float
    other: float
    gap: float
    too_few: States | None = None  # the variables that need more states than these
    equations: StructuralModel | None = None  # the model, where a side takes more than tables

    def __str__(self) -> str:
        place = ", ".join(f"{symbol}={quote(state)}" for symbol, state in self.where.items())
        return f"{place and f'at {place} '}they are {told_apart(self.one, self.other)}"


def refute(graph: Graph, one: Expr, other: Expr, monotone: Monotone = ()) -> Refutation | None:
    """A difference in a random model, with as few states and edges as keep it plain.

    Raises DocalcError if the expressions cannot be evaluated.
    """
    search = _Search(graph, one, other, monotone)
    if not (best := search.first()):
        return None
    beyond_tables = not _has_formulas(best.model, one, other)
    best = search.with_fewer_edges(best)
    needed = set(best.model.graph.ancestors(search.named))
    best = best._replace(model=completed(best.model, needed, graph, search.fewest), too_few=search.too_few())
    if _has_formulas(best.model, one, other) and (graph.absent or not beyond_tables):
        return best
    # Rows that an absent edge makes equal are one mechanism, which independent rows would not be.
    return None if graph.absent else best._replace(equations=with_independent_rows(best.model))


class _Search:
    """It holds the states and the edges of the models to try, and changes them as it goes."""

    def __init__(self, graph: Graph, one: Expr, other: Expr, monotone: Monotone) -> None:
        self._graph, self._sides, self.named = graph, (one, other), one.variables() | other.variables()
        relevant = set(graph.ancestors(self.named))
        # Monotonicity in one mechanism is built into it. Any other holds once its effect is taken out.
        self._direct = [each for each in monotone if restricted(graph.admg, each).bit_count() == 1 and not graph.absent]
        kept = set(without_effects(graph, [each for each in monotone if each not in self._direct]).edges["->"])
        self._edges = [(a, "->", b) for a, b in graph.directed if b in relevant and (a, b) in kept]
        self._edges += [(a, "<->", b) for a, b in graph.bidirected if relevant >= {a, b}]
        self._expressions = [one, other, *(Term([side]) for each in monotone for side in each[:2])]
        self._ordered = {each.variable: [*each.order] for each in monotone if each.order}
        self.fewest = fewest_states(graph, self._expressions) | self._ordered
        self._states = {name: self.fewest[name] for name in graph.nodes if name in relevant}

    def first(self) -> Refutation | None:
        """With the fewest states, or else with as few more as it takes."""
        if not (best := self._best(self._states, self._edges)) and any(map(_is_counterfactual, self._sides)):
            # A hidden cause of one variable alone makes its values in different worlds depend on each other.
            self._edges += [(name, "<->", name) for name in self._states if self._graph.parents(name)]
            best = self._best(self._states, self._edges)
        if best:
            return best
        inputs = [end for tail, arrow, head in self._edges for end in ((tail, head) if arrow == "<->" else (head,))]
        dense = max(Counter(inputs).values(), default=0) > _MOST_PARENTS
        more = more_states(self._graph, self._expressions) | self._ordered
        self._states |= {name: more[name] for name in self._states if name in self.named or not dense}
        best = self._best(self._states, self._edges)
        return best and self._with_fewer_states(best)

    def too_few(self) -> States:
        """The fewest states of each variable that now has more."""
        return {name: self.fewest[name] for name, own in self._states.items() if own != self.fewest[name]}

    def _with_fewer_states(self, best: Refutation) -> Refutation:
        """The variables that the sides name are the likeliest to need their states, and come last."""
        fewest = self.too_few()
        idle = [name for name in fewest if name not in self.named]
        for names in [idle, *([name] for name in fewest if name not in idle or len(idle) <= _MOST_CUTS)]:
            fewer = self._states | {name: self.fewest[name] for name in names}
            if fewer != self._states and (found := self._as_plain(fewer, self._edges, best)):
                self._states, best = fewer, found
        for name in (name for name in fewest if len(self._states[name]) > len(fewest[name]) + 1):
            for extra in self._states[name][len(fewest[name]) :]:
                if found := self._as_plain(fewer := self._states | {name: [*fewest[name], extra]}, self._edges, best):
                    self._states, best = fewer, found
                    break
        return best

    def with_fewer_edges(self, best: Refutation) -> Refutation:
        """All the edges are cut at once, then each half of a set that cannot go, and so on."""
        small = sum(table.size for _, table in best.model.cpts.values()) <= _CELLS_TO_CUT
        readable = max(side.size for side in self._sides) <= READABLE
        cuts = deque([self._edges] if self._edges and small and readable else [])
        for _ in range(_MOST_CUTS):
            if not cuts:
                break
            gone = set(cut := cuts.popleft())
            if found := self._as_plain(self._states, rest := [edge for edge in self._edges if edge not in gone], best):
                self._edges, best = rest, found
            elif len(cut) > 1:
                cuts += [cut[: len(cut) // 2], cut[len(cut) // 2 :]]
        return best

    def _best(self, states: States, edges: Sequence[Edge]) -> Refutation | None:
        """The first plain difference in a few random models, or else the largest."""
        best = None
        for seed in range(SEEDS):
            model = made_monotone(random_model(self._graph, states, edges, seed), self._direct, seed)
            found = difference(model, *self._sides)
            best = found if found and found.gap > (best.gap if best else 0) else best
            if best and best.gap > _PLAIN:
                break
        return best

    def _as_plain(self, states: States, edges: Sequence[Edge], best: Refutation) -> Refutation | None:
        with suppress(DocalcError):  # with less in the model, a side may be undefined
            found = self._best(states, edges)
            return found if found and found.gap >= min(best.gap, _PLAIN) else None
        return None


def _has_formulas(model: Network, *sides: Expr) -> bool:
    try:
        for side in filter(_is_counterfactual, sides):
            Evaluation(side, model.answers)
    except (NotIdentifiable, Undecided):
        return False
    return True


def difference(model: Network, one: Expr, other: Expr) -> Refutation | None:
    """The cell in which the two differ most, if they differ where both are defined."""
    gaps = _value(model, Difference(one, other))
    sizes = np.nan_to_num(np.abs(gaps.values), nan=0, posinf=0)
    cell = np.unravel_index(np.argmax(sizes), sizes.shape)
    if not sizes[cell]:
        return None
    where = {axis: gaps.states[axis][index] for axis, index in zip(gaps.axes, cell, strict=True)}
    tables = [_value(model, side) for side in (one, other)]
    left, right = (float(table[{axis: where[axis] for axis in table.axes}]) for table in tables)
    # Without subtraction rounding errors are relative, so even tiny values can be told apart.
    gap = abs(left - right) / max(_TINY if positive(one) and positive(other) else 1, abs(left), abs(right))
    return Refutation(model, where, left, right, gap) if gap > _ROUNDING else None


def _value(model: Network, expr: Expr) -> Table:
    """Where a counterfactual has no formula, its value if each row of each table has noise of its own."""
    if not _is_counterfactual(expr):
        return model.query(Expression(expr))
    with suppress(NotIdentifiable, Undecided):
        return Evaluation(expr, model.answers).table()
    return Evaluation(expr, model.answers.twins).table()


def _is_counterfactual(expr: Expr) -> bool:
    return any(term.counterfactual for term in expr.terms())
