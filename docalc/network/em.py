"""Counts from rows with blanks, by expectation-maximisation (Lauritzen, 1995).

Each step shares a row out over the values that its blanks may hide. Bucket elimination does so for many rows at once,
which lie along the last axis of every array.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from docalc import limits, progress
from docalc.numeric.table import Array, Codes

ROUNDS = 400  # of three steps each
CELLS = 1 << 22  # in the buckets of one row
_CACHED_CELLS = 1 << 20  # in those of the rows that are worked on together
_CELLS_PER_CALL = 8_000  # that take as long as numpy's overhead for one table of one batch
_GAIN = 1e-3  # in the log-likelihood, under which a step is the last
_LONGEST_LEAP = 100  # in steps
_TRACE = 0.05  # of a row: less is left over from the starting values, and no evidence

Family = Sequence[int]  # a node's parents, then the node
Pooling = Callable[[Sequence[Array]], list[Array]]  # gives the rows that must be equal the counts of them all


def expected_counts(
    families: Sequence[Family], sizes: Sequence[int], codes: Codes, weights: Array, prior: float, pooled: Pooling = list
) -> list[Array]:
    """A table for each family. `codes` has a row for each node, in which its number of states stands for a blank."""
    shapes = [[sizes[node] for node in family] for family in families]
    batches = list(_batches(families, sizes, codes, weights))

    def step(counts: Sequence[Array], seen_only: bool = False) -> tuple[list[Array], float]:
        tables = [(each / np.maximum(each.sum(-1, keepdims=True), 1e-300)).ravel() for each in counts]
        found = [np.zeros(len(table)) for table in tables]
        likelihood = sum(batch.add_counts(tables, found, seen_only) for batch in batches)
        likelihood += prior * sum(np.log(table).sum() for table in tables) if prior else 0
        return [each.reshape(shape) for each, shape in zip(found, shapes, strict=True)], likelihood

    def improved(counts: Sequence[Array]) -> tuple[list[Array], float]:
        found, likelihood = step(counts)
        return pooled([each + prior for each in found]), likelihood

    total, counts = float(weights.sum()), improved([np.ones(shape) for shape in shapes])[0]
    for _ in progress.track(range(ROUNDS), "Fitting", unit="round"):
        once, before = improved(counts)
        twice, after = improved(once)
        if after - before < max(min(_GAIN, 1e-6 * total), 1e-13 * total):
            counts = twice
            break
        further, likelihood = improved(_extrapolated(counts, once, twice))
        counts = further if likelihood >= after else twice
    if prior:
        return counts
    # A setting of the parents under which the node is never seen has only its starting values.
    trace, seen = _TRACE * weights.min(), pooled(step(counts, seen_only=True)[0])
    return [
        each * (each >= trace) * (shown.sum(-1, keepdims=True) >= trace)
        for each, shown in zip(counts, seen, strict=True)
    ]


def _extrapolated(start: Sequence[Array], once: Sequence[Array], twice: Sequence[Array]) -> list[Array]:
    """Where many steps like these two would lead (Varadhan and Roland's SQUAREM). No count may come near to 0 by it."""
    moves = [(b - a, c - 2 * b + a) for a, b, c in zip(start, once, twice, strict=True)]
    speed, bend = np.sum([[np.vdot(each, each) for each in pair] for pair in moves], axis=0)
    length = np.clip(math.sqrt(speed / (bend or 1)), 1, _LONGEST_LEAP)
    return [
        np.maximum(a + 2 * length * first + length**2 * second, c / 10)
        for a, c, (first, second) in zip(start, twice, moves, strict=True)
    ]


def _batches(families: Sequence[Family], sizes: Sequence[int], codes: Codes, weights: Array) -> Iterator["_Batch"]:
    """The rows in which a variable is seen need no axis for it, so they go apart where that saves enough cells."""
    waiting = [np.arange(len(weights))]
    while waiting:
        rows = waiting.pop()
        batch = _Batch(families, sizes, codes[:, rows], weights[rows])
        seen = codes[:, rows] < np.array(sizes)[:, None]
        savings = seen.sum(axis=1) * batch.cells_with * (1 - 1 / np.array(sizes))
        if savings.max() > _CELLS_PER_CALL * len(families):
            waiting += [rows[side] for side in (seen[savings.argmax()], ~seen[savings.argmax()])]
        elif batch.cells * len(rows) > _CACHED_CELLS and len(rows) > 1:
            waiting += np.array_split(rows, 2)
        else:
            limits.require(batch.cells, CELLS, "cells to fill one row's blanks", "Remove edges, or the emptiest rows.")
            yield batch


def _buckets(scopes: Sequence[Family], sizes: Sequence[int]) -> dict[int, list[int]]:
    """Each node's bucket, the smallest first. Its axes are in the order of elimination, so the node's own leads."""
    near = {node: {node} for scope in scopes for node in scope}
    for one, other in (pair for scope in scopes for pair in combinations(scope, 2)):
        near[one].add(other)
        near[other].add(one)
    found = {}
    while near:
        node = min(near, key=lambda each: math.prod([sizes[other] for other in near[each]]))
        found[node] = near.pop(node)
        for other in found[node] - {node}:
            near[other] = (near[other] | found[node]) - {node}
    rank = {node: at for at, node in enumerate(found)}
    return {node: sorted(scope, key=rank.__getitem__) for node, scope in found.items()}


class _Batch:
    """Some rows. Only a variable that is blank in one of them gets an axis."""

    def __init__(self, families: Sequence[Family], sizes: Sequence[int], codes: Codes, weights: Array) -> None:
        self._families, self._sizes, self._codes, self._weights = families, sizes, codes, weights
        blank = (codes == np.array(sizes)[:, None]).any(axis=1)
        scopes = [[node for node in family if blank[node]] for family in families]
        self._buckets = _buckets(scopes, sizes)
        rank = {node: at for at, node in enumerate(self._buckets)}
        self._homes = [min(scope, key=rank.__getitem__, default=None) for scope in scopes]
        self.cells, self.cells_with = 0.0, np.zeros(len(sizes))  # for one row: in all, and with each node's axis
        for scope in self._buckets.values():
            self.cells += (cells := min(math.prod([sizes[node] for node in scope]), 1e100))
            self.cells_with[scope] += float(cells)

    def add_counts(self, tables: Sequence[Array], counts: Sequence[Array], seen_only: bool) -> float:
        """Add the expected counts under these flat tables, and return the rows' log-likelihood."""
        cells = [self._cells(family, home) for family, home in zip(self._families, self._homes, strict=True)]
        logs, factors = np.zeros(len(self._weights)), {node: list[Array]() for node in self._buckets}
        for table, places, home in zip(tables, cells, self._homes, strict=True):
            if home is None:
                logs += np.log(table[places])
            else:
                factors[home].append(table[places])
        beliefs: dict[int | None, Array] = {None: self._weights}
        for node, (_, *rest) in self._buckets.items():
            states, codes = np.arange(self._sizes[node]).reshape(-1, *[1] * (len(rest) + 1)), self._codes[node]
            belief = ((codes == states) | (codes == len(states))).astype(float)
            for factor in factors.pop(node):
                belief = belief * factor
            message = belief.sum(axis=0)
            beliefs[node] = belief / np.maximum(message, 1e-300)
            scale = message.reshape(-1, len(logs)).max(axis=0)  # or long products would underflow
            logs += np.log(scale)
            if rest:
                shape = [self._sizes[each] if each in rest else 1 for each in self._buckets[rest[0]]]
                factors[rest[0]].append((message / scale).reshape(*shape, -1))
        for node, (_, *rest) in reversed(self._buckets.items()):
            others = [at for at, each in enumerate(self._buckets[rest[0]]) if each not in rest] if rest else []
            beliefs[node] *= beliefs[rest[0] if rest else None].sum(axis=tuple(others))
        for family, found, places, home in zip(self._families, counts, cells, self._homes, strict=True):
            belief = beliefs[home]
            if seen_only:
                belief = belief * (self._codes[family[-1]] < self._sizes[family[-1]])
            belief = belief.sum(axis=tuple([at for at, size in enumerate(places.shape) if size == 1]))
            found += np.bincount(places.ravel(), belief.ravel(), len(found))
        return float(self._weights @ logs)

    def _cells(self, family: Family, home: int | None) -> Codes:
        """The places in the family's flat table, over the axes of its bucket and the rows."""
        axes = [] if home is None else self._buckets[home]
        places = np.zeros([1] * (len(axes) + 1), np.intp)
        for node in family:
            shape = [-1 if each == node else 1 for each in axes]
            states = np.arange(self._sizes[node]).reshape(*shape, 1) if node in axes else self._codes[node]
            places = places * self._sizes[node] + states
        return places
