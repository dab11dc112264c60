"""Looking for a small and plain model in which two expressions differ."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np

from docalc import limits
from docalc.checking.monotone_models import made_monotone
from docalc.checking.states import fewest_states, latent_names, more_states
from docalc.errors import DocalcError, NotIdentifiable, Undecided
from docalc.expression import Expression
from docalc.graph import contexts
from docalc.graph.graph import Graph
from docalc.kernel.axioms import positive
from docalc.kernel.monotonicity import Monotone, restricted, without_effects
from docalc.kernel.terms import Difference, Expr, Term
from docalc.network.network import Network
from docalc.network.ties import tied_rows
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.table import Table, require_cells
from docalc.structural.model import StructuralModel
from docalc.structural.networks import with_independent_rows
from docalc.syntax.grammars import quote
from docalc.syntax.printer import READABLE

TRIES = 8  # half of them with the fewest states, and half with more
_TINY = 1e-200
_ROUNDING, _PLAIN = 1e-9, 0.01  # a gap that is no accident of arithmetic, and one that a reader sees at once
_MOST_CUTS = 40  # sets of edges that a model is tried without
_MOST_CELLS = 10_000_000
_CELLS_TO_CUT = 200_000  # in a model whose edges are still worth the tries
_MOST_PARENTS = 8  # with which every variable may have more states

States = Mapping[str, Sequence[str]]
Edge = tuple[str, str, str]  # with its arrow in the middle


class Refutation(NamedTuple):
    model: Network
    where: dict[str, str]  # the state of each free symbol
    one: float
    other: float
    gap: float
    too_few: States | None = None  # the variables that need more states than these
    equations: StructuralModel | None = None  # the model, where a side takes more than tables

    def __str__(self) -> str:
        digits = max(3, 2 - int(np.log10(abs(self.one - self.other))))
        place = ", ".join(f"{symbol}={quote(state)}" for symbol, state in self.where.items())
        return f"{place and f'at {place} '}they are {self.one:.{digits}f} and {self.other:.{digits}f}"


def refute(graph: Graph, one: Expr, other: Expr, monotone: Monotone = ()) -> Refutation | None:
    """A difference in a random model, with as few states and edges as keep it plain.

    Raises DocalcError if the expressions cannot be evaluated.
    """
    relevant = set(graph.ancestors(one.variables() | other.variables()))
    # Monotonicity in one mechanism is built into it. Any other holds once its effect is taken out.
    direct = [each for each in monotone if restricted(graph.admg, each).bit_count() == 1 and not graph.absent]
    kept = set(without_effects(graph, [each for each in monotone if each not in direct]).edges["->"])
    edges = [(a, "->", b) for a, b in graph.directed if b in relevant and (a, b) in kept]
    edges += [(a, "<->", b) for a, b in graph.bidirected if relevant >= {a, b}]
    texts = [one, other, *(Term([side]) for each in monotone for side in each[:2])]
    fewest = fewest_states(graph, texts) | {each.variable: [*each.order] for each in monotone if each.order}
    states = {name: fewest[name] for name in graph.nodes if name in relevant}

    def search(states: States, edges: Sequence[Edge]) -> Refutation | None:
        best = None
        for seed in range(TRIES // 2):
            found = difference(made_monotone(_random_model(graph, states, edges, seed), direct, seed), one, other)
            best = found if found and found.gap > (best.gap if best else 0) else best
            if best and best.gap > _PLAIN:
                break
        return best

    def as_plain(states: States, edges: Sequence[Edge], best: Refutation) -> Refutation | None:
        with suppress(DocalcError):  # with less in the model, a side may be undefined
            found = search(states, edges)
            return found if found and found.gap >= min(best.gap, _PLAIN) else None
        return None

    if not (best := search(states, edges)) and (_is_counterfactual(one) or _is_counterfactual(other)):
        # A hidden cause of one variable alone makes its values in different worlds depend on each other.
        edges += [(name, "<->", name) for name in states if graph.parents(name)]
        best = search(states, edges)
    if not best:
        inputs = [end for tail, arrow, head in edges for end in ((tail, head) if arrow == "<->" else (head,))]
        dense = max(Counter(inputs).values(), default=0) > _MOST_PARENTS
        named = [name for name in states if name in one.variables() | other.variables() or not dense]
        more = more_states(graph, texts) | {each.variable: fewest[each.variable] for each in monotone if each.order}
        states |= {name: more[name] for name in named}
        if not (best := search(states, edges)):
            return None
        # The variables that the sides name are the likeliest to need their states, and come last.
        widened = [name for name in named if states[name] != fewest[name]]
        idle = [name for name in widened if name not in one.variables() | other.variables()]
        for names in [idle, *([name] for name in widened if name not in idle or len(idle) <= _MOST_CUTS)]:
            fewer = states | {name: fewest[name] for name in names}
            if fewer != states and (found := as_plain(fewer, edges, best)):
                states, best = fewer, found
        for name in (name for name in widened if len(states[name]) > len(fewest[name]) + 1):
            for extra in states[name][len(fewest[name]) :]:
                if found := as_plain(fewer := states | {name: [*fewest[name], extra]}, edges, best):
                    states, best = fewer, found
                    break
    beyond_tables = not _has_formulas(best.model, one, other)
    small = sum(table.size for _, table in best.model.cpts.values()) <= _CELLS_TO_CUT
    cuts = deque([edges] if edges and small and max(one.size, other.size) <= READABLE else [])
    for _ in range(_MOST_CUTS):
        if not cuts:
            break
        cut = cuts.popleft()
        gone = set(cut)
        if found := as_plain(states, rest := [edge for edge in edges if edge not in gone], best):
            edges, best = rest, found
        elif len(cut) > 1:
            cuts += [cut[: len(cut) // 2], cut[len(cut) // 2 :]]
    too_few = {name: fewest[name] for name in states if states[name] != fewest[name]}
    needed = best.model.graph.ancestors(one.variables() | other.variables())
    best = best._replace(model=_completed(best.model, set(needed), graph, fewest), too_few=too_few)
    if _has_formulas(best.model, one, other) and (graph.absent or not beyond_tables):
        return best
    # Rows that an absent edge makes equal are one mechanism, which independent rows would not be.
    return None if graph.absent else best._replace(equations=with_independent_rows(best.model))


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


def _random_model(graph: Graph, states: States, edges: Sequence[Edge], seed: int) -> Network:
    """A latent for each bidirected edge, and rows in tenths. The last try has hundredths, which tie less often."""
    rng, latents = np.random.default_rng(seed), latent_names(graph.nodes)
    parents: dict[str, list[str]] = {name: [] for name in states}
    # A label is about the variables that it names, so their edges stay.
    naming = [
        (name, "->", head)
        for (_, head), label in graph.absent.items()
        if head in states
        for name in sorted(contexts.named(label))
    ]
    for tail, arrow, head in dict.fromkeys([*edges, *naming]):
        if arrow == "<->":
            parents[latent := next(latents)] = []
            for end in {tail, head}:
                parents[end].append(latent)
        else:
            parents[head].append(tail)
    labels = dict.fromkeys(parents, ("0", "1")) | dict(states)
    arrows = [(tail, head) for head, above in parents.items() for tail in above]
    labelled = graph.absent and Graph(nodes=parents, directed=arrows, absent=contexts.surviving(graph.absent, arrows))
    cpts, cells = {}, 0
    for name, above in parents.items():
        *rows, size = sizes = [len(labels[variable]) for variable in (*above, name)]
        require_cells(sizes, f"a random table for {name}")
        limits.require(cells := cells + prod(sizes), _MOST_CELLS, "cells in the tables of a random model")
        total = 10 ** (len(str(2 * size)) + (seed == TRIES // 2 - 1))
        weights = rng.dirichlet([0.7] * size, rows)
        if seed == 1:  # a weak effect fades along a path, so in one try each variable mostly copies its parents' sum
            weights = np.eye(size)[sum(np.indices(rows, sparse=True)) % size]
        table = (1 + rng.multinomial(total - size, weights)) / total
        if labelled and (first := tied_rows(labelled, [*above, name], labels)) is not None:
            table = table.reshape(-1, size)[first].reshape(sizes)
        cpts[name] = above, table
    return Network(cpts, labels, latent=[name for name in parents if name in graph.latent or name not in states])


def _completed(model: Network, needed: set[str], graph: Graph, fewest: States) -> Network:
    """The model with all the graph's variables. Those that cannot matter have no parents, and equal chances."""
    states = {**fewest, **{name: model.states[name] for name in model.nodes if name in needed}}
    cpts = {
        name: model.cpts[name] if name in needed else ((), np.full(len(labels), 1 / len(labels)))
        for name, labels in states.items()
    }
    return Network(cpts, states, latent=[name for name in states if name in graph.latent or name not in fewest])
