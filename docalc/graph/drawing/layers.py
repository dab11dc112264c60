"""A layered layout (Sugiyama, Tagawa and Toda, 1981): rank the nodes, order each layer, then straighten the edges."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import sub
from statistics import fmean
from typing import NamedTuple

Pair = tuple[int, int]
Pulls = tuple[list[tuple[int, float]], float]  # a node's neighbours with their weights, and the sum of those

_MOST_LANES = 20_000  # past this many, the longest edges get no lane of their own
_MOST_VISITS = 150_000  # the visits to nodes that the ordering may spend
_SETTLED = 1  # straightening ends once a sweep moves no node by so many pixels


class Spot(NamedTuple):
    along: float  # the direction of the edges
    across: float
    depth: float  # of its layer


class Layers:
    """Nodes are numbered in a topological order. An edge gets a lane, a further node, in each layer that it passes."""

    def __init__(self, count: int, directed: Sequence[Pair], other: Sequence[Pair]) -> None:
        self._count = count
        self.rank = _ranks(count, directed, other)
        self._above: dict[int, list[int]] = defaultdict(list)
        self._below: dict[int, list[int]] = defaultdict(list)
        self.lanes: dict[Pair, list[int]] = {}
        joined = {(a, b) if self.rank[a] < self.rank[b] else (b, a) for a, b in [*directed, *other]}
        for tail, head in sorted(joined, key=lambda edge: (self.rank[edge[1]] - self.rank[edge[0]], edge)):
            self._join(tail, head)
        self.layers = self._ordered()

    def _join(self, tail: int, head: int) -> None:
        passed = range(self.rank[tail] + 1, self.rank[head])
        if self.rank[tail] == self.rank[head] or len(self.rank) + len(passed) > self._count + _MOST_LANES:
            return
        lane = self.lanes[tail, head] = list(range(len(self.rank), len(self.rank) + len(passed)))
        self.rank += passed
        for upper, lower in pairwise([tail, *lane, head]):
            self._below[upper].append(lower)
            self._above[lower].append(upper)

    def _ordered(self) -> list[list[int]]:
        """The order with the fewest crossings that sweeps by barycentre find, from a depth-first one."""
        layers: list[list[int]] = [[] for _ in range(max(self.rank, default=0) + 1)]
        place: dict[int, int] = {}
        pending = list(reversed(range(self._count)))
        while pending:
            node = pending.pop()
            if node not in place:
                place[node] = len(layers[self.rank[node]])
                layers[self.rank[node]].append(node)
                pending += self._above[node] + self._below[node]
        best, counts = [*map(list, layers)], [self._crossings(layers, place)]
        for sweep in range(min(16, 2 + _MOST_VISITS // (len(place) * 4 + 1))):
            if not counts[-1] or counts[-5:] == counts[-1:] * 5:  # none of the four kinds of sweep made a difference
                break
            sides = self._below if sweep % 2 else self._above
            for layer in reversed(layers) if sweep % 2 else layers:
                if sweep % 4 > 1:
                    layer.reverse()  # so that ties fall the other way
                layer.sort(
                    key=lambda node: sum(map(place.__getitem__, sides[node] or [node])) / (len(sides[node]) or 1)
                )
                place.update(zip(layer, range(len(layer)), strict=True))
            if (crossings := self._crossings(layers, place)) < min(counts):
                best = [*map(list, layers)]
            counts.append(crossings)
        return best

    def _crossings(self, layers: list[list[int]], place: dict[int, int]) -> int:
        total = 0
        for layer in layers:
            ends: list[int] = []
            for node in layer:
                for end in sorted([place[other] for other in self._below[node]]):
                    total += len(ends) - bisect_right(ends, end)
                    insort(ends, end)
        return total

    def centres(self, sizes: Sequence[tuple[float, float]], gap: float, step: float) -> list[Spot]:
        """Each node's and lane's place, for nodes of these sizes along the edges and across them."""
        room = [across + gap for _, across in sizes] + [gap * 0.6] * (len(self.rank) - self._count)
        across = [0.0] * len(self.rank)
        to_the_axis: list[Pulls] = [([], 1)] * len(room)
        for layer in self.layers:
            _spread(layer, to_the_axis, room, across)
        pulls = [*map(self._pulls, range(len(room)))]
        for sweep in range(min(24, 2 + _MOST_VISITS // (len(room) * 4 + 1))):
            before = across.copy()
            for layer in reversed(self.layers) if sweep % 2 else self.layers:
                _spread(layer, pulls, room, across)
            if max(map(abs, map(sub, across, before)), default=0) < _SETTLED:
                break
        if across[self._count :] and fmean(across[self._count :]) > fmean(across[: self._count]):
            across = [-offset for offset in across]  # long edges arch over the nodes, as in a textbook
        bands, reached = [], 0.0
        for layer in self.layers:
            depth = max([sizes[node][0] for node in layer if node < self._count], default=0)
            bands.append((reached + depth / 2, depth))
            # Edges that run far sideways need a wider gap to be told apart.
            slant = max([abs(across[a] - across[b]) for a in layer for b in self._below[a]], default=0)
            reached += depth + max(step, min(slant / 3, 2.5 * step))
        return [Spot(bands[rank][0], offset, bands[rank][1]) for rank, offset in zip(self.rank, across, strict=True)]

    def _pulls(self, node: int) -> Pulls:
        """Short edges matter most. A node without an edge stays where it is."""
        others = self._above[node] + self._below[node]
        pulls = [(other, 1.0 if max(node, other) < self._count else 0.002) for other in others] or [(node, 0.01)]
        return pulls, sum([pull for _, pull in pulls])


def _ranks(count: int, directed: Sequence[Pair], other: Sequence[Pair]) -> list[int]:
    """Longest paths from the roots; then each node with more children than parents moves down to them."""
    arrowed = {node for edge in directed for node in edge}
    # A node with no arrow would otherwise share the first layer with all its neighbours.
    edges = [*directed, *((min(edge), max(edge)) for edge in other if not arrowed.issuperset(edge))]
    children: list[list[int]] = [[] for _ in range(count)]
    parents = [0] * count
    for tail, head in edges:
        children[tail].append(head)
        parents[head] += 1
    rank = [0] * count
    for node in range(count):
        for child in children[node]:
            rank[child] = max(rank[child], rank[node] + 1)
    for node in reversed(range(count)):
        if len(children[node]) > parents[node]:
            rank[node] = min([rank[child] for child in children[node]]) - 1
    return rank


def _spread(layer: list[int], pulls: list[Pulls], room: list[float], across: list[float]) -> None:
    """Put each node as near to the weighted mean of its neighbours as order and room allow.

    The method is that of pooling adjacent violators.
    """
    reached = 0.0
    blocks: list[tuple[float, float, int]] = []
    for node in layer:
        neighbours, weight = pulls[node]
        total = 0.0
        for other, pull in neighbours:
            total += across[other] * pull
        across[node] = reached + room[node] / 2  # the start of its block is added below
        reached += room[node]
        start, size = total / weight - across[node], 1
        while blocks and blocks[-1][0] >= start:
            earlier, pull, members = blocks.pop()
            start, weight, size = (start * weight + earlier * pull) / (weight + pull), weight + pull, size + members
        blocks.append((start, weight, size))
    size = 0
    for node in reversed(layer):
        if not size:
            start, _, size = blocks.pop()
        across[node] += start
        size -= 1
