"""Random draws from a Bayesian network, many at a time."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator

from docalc.kernel.bits import Nodes, members
from docalc.numeric.contract import logarithms, multiply_logarithms
from docalc.numeric.inference import Factorisation, Setting
from docalc.numeric.plan import Axes, plan
from docalc.numeric.table import Array, Codes, require_cells

Draws = dict[int, Codes]

_BLOCK = 1 << 15  # draws whose working arrays stay in the cache


class _InverseCdf:
    """Draws from the rows of a table by inversion, with a binary search that runs on all draws at once."""

    def __init__(self, table: Array) -> None:
        totals = table.reshape(-1, table.shape[-1]).cumsum(1)
        self._bits = (table.shape[-1] - 1).bit_length()
        bounds = np.ones((len(totals), 1 << self._bits))
        bounds[:, : table.shape[-1]] = totals / totals[:, -1:]
        self._bounds = bounds.ravel()
        self.dtype = np.min_scalar_type(table.shape[-1])

    def draw(self, rows: Any, uniform: Array) -> Codes:
        start = rows << self._bits
        codes = np.zeros(len(uniform), self.dtype)
        for bit in reversed(range(self._bits)):
            at = start + codes if bit < self._bits - 1 else start
            codes += (uniform >= self._bounds[(1 << bit) - 1 :].take(at)) * self.dtype.type(1 << bit)
        return codes


def cell_numbers(network: Factorisation, nodes: Sequence[int], draws: Draws) -> Any:
    """Where each draw falls in a flattened table over the nodes."""
    cells: Any = np.intp(0)
    for place, node in enumerate(nodes):
        cells = cells * network.sizes[node] + draws[node] if place else draws[node].astype(np.intp)
    return cells


class Posterior:
    """Exact draws of the ancestors of some evidence: variable elimination, then each step undone from the last."""

    def __init__(self, network: Factorisation, nodes: Nodes, fixed: Setting) -> None:
        self._network, self.nodes, sizes = network, nodes, network.sizes
        self._steps: list[tuple[Axes, Axes, _InverseCdf]] = []  # draws the second axes, given the first
        self._fixed = {node: 0 for node in members(nodes) if sizes[node] == 1} | dict(fixed)
        operands, cells = logarithms(network.factors(nodes, self._fixed, 0.0)), 0
        for taken, kept in plan([axes for _, axes in operands], (), sizes):
            summed = tuple(sorted({axis for operand in taken for axis in operands[operand][1]}.difference(kept)))
            cells += prod(sizes[axis] for axis in kept + summed)
            require_cells([2 * cells], "the tables from which this evidence is sampled", "Give fewer observations.")
            logs = multiply_logarithms([operands[operand] for operand in taken], kept + summed, sizes)
            logs = logs.reshape(*logs.shape[: len(kept)], -1)
            total = np.logaddexp.reduce(logs, -1, keepdims=True)
            operands.append((total[..., 0], kept))
            if summed:
                with np.errstate(invalid="ignore"):  # rows that cannot occur are never drawn from
                    self._steps.append((kept, summed, _InverseCdf(np.exp(logs - total))))
        self.possible = bool(operands[-1][0] > -np.inf)

    def draw(self, size: int, rng: Generator) -> Draws:
        sizes = self._network.sizes
        draws = {node: np.full(size, at, np.min_scalar_type(sizes[node])) for node, at in self._fixed.items()}
        for kept, summed, table in reversed(self._steps):
            cells = table.draw(cell_numbers(self._network, kept, draws), rng.random(size))
            for node, codes in zip(summed, np.unravel_index(cells, [sizes[node] for node in summed]), strict=True):
                draws[node] = codes.astype(np.min_scalar_type(sizes[node]))
        return draws


def ancestral(
    network: Factorisation, nodes: Nodes, fixed: Setting, n: int, rng: Generator, causes: Posterior | None = None
) -> Iterator[Draws]:
    """Blocks of draws of the nodes, each given its parents, after any `causes`. Fixed nodes keep their states."""
    nodes &= ~causes.nodes if causes else nodes
    drawn = {node: _InverseCdf(network.cpts[node][0]) for node in members(nodes) if node not in fixed}
    for start in range(0, max(n, 1), _BLOCK):
        size = min(_BLOCK, n - start)
        draws = {node: np.full(size, at, np.min_scalar_type(network.sizes[node])) for node, at in fixed.items()}
        draws |= causes.draw(size, rng) if causes else {}
        for node, table in drawn.items():
            draws[node] = table.draw(_defined_rows(network, node, draws), rng.random(size))
        yield draws


def _defined_rows(network: Factorisation, node: int, draws: Draws) -> Any:
    table, axes = network.cpts[node]
    rows = cell_numbers(network, axes[:-1], draws)
    if network.partial >> node & 1 and (empty := np.isnan(table[..., 0].ravel()[rows])).any():
        raise network.missing_row(node, {parent: int(draws[parent][empty.argmax()]) for parent in axes[:-1]})
    return rows


def likelihood_weighting(
    network: Factorisation, outcome: list[int], blocks: Iterator[Draws], observed: Nodes
) -> tuple[Array, Array, float]:
    """The outcome's flattened distribution, its standard errors by the delta method, and the effective sample size."""
    cells, logs = [], []
    for draws in blocks:
        cells.append(cell_numbers(network, outcome, draws))
        logs.append(np.zeros(len(cells[-1])))
        for node in members(observed):
            rows = _defined_rows(network, node, draws)
            with np.errstate(divide="ignore"):
                logs[-1] += np.log(network.cpts[node][0].reshape(-1, network.sizes[node])[rows, draws[node]])
    cell, log = np.concatenate(cells), np.concatenate(logs)
    size = prod(network.sizes[node] for node in outcome)
    if log.max(initial=-np.inf) == -np.inf:
        return np.zeros(size), np.zeros(size), 0.0
    weights = np.exp(log - log.max())
    weights /= weights.sum()
    mean, squares = (np.bincount(cell, each, size).astype(float) for each in (weights, weights**2))
    variance = squares * (1 - mean) ** 2 + (squares.sum() - squares) * mean**2
    return mean, np.sqrt(variance), float(1 / squares.sum())


def gibbs(
    network: Factorisation, outcome: list[int], draws: Draws, needed: Nodes, hidden: Nodes, sweeps: int, rng: Generator
) -> Array:
    """The outcome's flattened distribution in each chain. A chain starts at a draw, and its first half is left out."""
    chains = np.arange(len(draws[outcome[0]]))
    with np.errstate(divide="ignore"):
        logs = {node: np.log(network.cpts[node][0]) for node in members(needed)}
    # For each node, the CPTs that name it, with its own axis last.
    blankets: dict[int, list[tuple[Array, list[int]]]] = {node: [] for node in members(hidden)}
    for node, log in logs.items():
        axes = network.cpts[node][1]
        for place, axis in enumerate(axes):
            if axis in blankets:
                blankets[axis].append((np.moveaxis(log, place, -1), [other for other in axes if other != axis]))
    counts = np.zeros((len(chains), prod(network.sizes[node] for node in outcome)))
    for sweep in range(2 * sweeps):
        for node, tables in blankets.items():
            scores = rng.gumbel(size=(len(chains), network.sizes[node]))
            for table, others in tables:
                scores += table[tuple([draws[other] for other in others])]
            draws[node] = scores.argmax(1)
        if sweep >= sweeps:
            counts[chains, cell_numbers(network, outcome, draws)] += 1
    return counts / sweeps
