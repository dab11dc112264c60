"""Hill climbing over DAGs: add, remove or reverse one edge at a time, with a tabu list and seeded restarts."""

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from math import inf
from random import Random
from typing import Any

import numpy as np

from docalc import progress
from docalc.graph.pdag import Arrow, Pdag
from docalc.kernel.bits import Nodes, members, singletons
from docalc.learning.knowledge import Knowledge
from docalc.learning.scores import Score


def hill_climb(score: Score, knowledge: Knowledge, start: list[Nodes], *, tabu: int, restarts: int, seed: int) -> Pdag:
    """The best DAG found from the parents in `start`. Each restart sets out from a random change to the best yet."""
    climber, random = _Climber(score, knowledge), Random(seed)
    climber.set_parents(start)
    with progress.counter("Searching", unit="edge") as advance:
        best = climber.search(tabu, advance)
        for _ in range(restarts):
            climber.set_parents(best[1])
            climber.perturb(random)
            if (found := climber.search(tabu, advance))[0] > best[0] + score.tolerance:
                best = found
    climber.set_parents(best[1])
    return climber.dag


class _Climber:
    """A DAG, with what each change of one edge would gain. Matrices are indexed by tail, then head."""

    def __init__(self, score: Score, knowledge: Knowledge) -> None:
        size = len(knowledge.names)
        self.score, self.knowledge, self.dag = score, knowledge, Pdag(knowledge.names)
        self._reaches, self._edges = np.eye(size, dtype=bool), np.zeros((size, size), bool)
        self._gains, self._forbidden = np.zeros((size, size)), np.ones((size, size), bool)
        self._local_scores = [0.0] * size
        for node, allowed in enumerate(knowledge.allowed):
            self._forbidden[members(allowed), node] = False
        self._stale, self._turned = self.dag.nodes, cache(self._turning)

    def total(self) -> float:
        self._refresh()
        return sum(self._local_scores)

    def set_parents(self, parents: list[Nodes]) -> None:
        now = self.dag.parents[:]
        for some, others in (now, parents), (parents, now):  # removals first, so that no cycle arises
            for head in range(len(now)):
                for tail in members(some[head] & ~others[head]):
                    self.toggle(tail, head)

    def toggle(self, tail: int, head: int) -> None:
        reaches, edges = self._reaches, self._edges
        edges[tail, head] ^= True
        self._stale |= 1 << head
        above = reaches[:, tail].nonzero()[0]
        if edges[tail, head]:
            self.dag.orient(tail, head)
            reaches[above] |= reaches[head]
            return
        self.dag.remove(tail, head)
        for node in above[reaches[above].sum(1).argsort()].tolist():  # each after its descendants
            reaches[node] = reaches[edges[node]].any(0)
            reaches[node, node] = True

    def search(self, tabu: int, advance: Callable[[int], object]) -> tuple[float, list[Nodes]]:
        """Climb to a peak, and go on from there by turning edges, even at a loss. Returns the best DAG on the way.

        The last `tabu` edges that were turned stay as they are, unless a change would beat the best score.
        """
        recent: deque[Arrow] = deque(maxlen=tabu)
        best, stalled = (-inf, self.dag.parents), 0
        while True:
            while self._step(recent, best[0]):
                advance(1)
            stalled += 1
            if self.total() > best[0] + self.score.tolerance:
                best, stalled = (self.total(), self.dag.parents[:]), 0
            if stalled >= 2 * tabu or not self._turn(recent, best[0]):
                return best

    def perturb(self, random: Random) -> None:
        """Cut a node and its neighbours loose, and reverse a few edges elsewhere."""
        centre = random.randrange(len(self._local_scores))
        loose = self.dag.adjacent(centre) | 1 << centre
        for tail, head in self.dag.arrows():
            if loose & (1 << tail | 1 << head) and not self.knowledge.required[head] >> tail & 1:
                self.toggle(tail, head)
        for _ in range(len(self._local_scores) // 4 + 1):
            if edges := list(zip(*(ends.tolist() for ends in self._reversible()), strict=True)):
                tail, head = random.choice(edges)
                if self.dag.parents[tail].bit_count() < self.knowledge.max_parents:
                    self.toggle(tail, head)
                    self.toggle(head, tail)

    def _reversible(self) -> tuple[Any, Any]:
        """The tails and heads of the edges that are the only path between their ends, and may point back."""
        tails, heads = (self._edges & ~self._forbidden.T).nonzero()
        alone = (self._edges[tails] & self._reaches.T[heads]).sum(1) == 1
        return tails[alone], heads[alone]

    def _step(self, recent: deque[Arrow], record: float) -> bool:
        """Make the best change of one edge, if it gains."""
        before, tolerance = self.total(), self.score.tolerance
        gains = np.where(self._reaches.T, -inf, self._gains)
        tails, heads = self._reversible()
        gains[heads, tails] = self._gains[tails, heads] + self._gains[heads, tails]
        for one, other in recent:
            for edge in (one, other), (other, one):
                if before + gains[edge] <= record + tolerance:
                    gains[edge] = -inf
        tail, head = divmod(int((gains >= gains.max() - tolerance).argmax()), len(gains))
        if gains[tail, head] <= tolerance:
            return False
        if self._edges[head, tail]:
            self.toggle(head, tail)
        self.toggle(tail, head)
        return self.total() > before

    def _turn(self, recent: deque[Arrow], record: float) -> bool:
        """Make the best turn that is not tabu."""
        parents, needed, turns = self.dag.parents[:], (record - self.total()) / self.score.tolerance + 1, []
        for tail, head in zip(*(ends.tolist() for ends in self._reversible()), strict=True):
            gain, *families = self._turned(tail, head, parents[tail], parents[head])
            if gain > needed or not ((tail, head) in recent or (head, tail) in recent):
                turns.append((gain, tail, head, *families))
        if not turns:
            return False
        _, tail, head, parents[tail], parents[head] = max(turns, key=lambda turn: turn[0])
        recent.append((tail, head))
        self.set_parents(parents)
        return True

    def _turning(self, tail: int, head: int, above_tail: Nodes, above_head: Nodes) -> tuple[int, ...]:
        """The gain, in tolerances, and the new parents of both ends, if the edge is reversed and both choose afresh.

        A plain reversal breaks the colliders at both ends, and so it seldom leads off a peak.
        """
        score, pooled = self.score, above_tail | above_head | 1 << head
        chosen = self._pruned(tail, pooled), self._pruned(head, pooled & ~(1 << tail))
        gain = score.local(tail, chosen[0]) + score.local(head, chosen[1])
        gain -= score.local(tail, above_tail) + score.local(head, above_head)
        return round(gain / score.tolerance), *chosen

    def _pruned(self, node: int, parents: Nodes) -> Nodes:
        score, knowledge = self.score, self.knowledge
        parents &= knowledge.allowed[node]
        while spare := singletons(parents & ~knowledge.required[node]):
            fewer = max([parents ^ one for one in spare], key=partial(score.local, node))
            better = score.local(node, fewer) > score.local(node, parents) + score.tolerance
            if not better and parents.bit_count() <= knowledge.max_parents:
                break
            parents = fewer
        return parents

    def _refresh(self) -> None:
        score, knowledge = self.score, self.knowledge
        for node in members(self._stale):
            parents, gains = self.dag.parents[node], self._gains[:, node]
            gains[:] = score.with_each(node, parents) if parents.bit_count() < knowledge.max_parents else -inf
            gains[self._forbidden[:, node]] = -inf
            for parent in members(parents):
                fixed = knowledge.required[node] >> parent & 1
                gains[parent] = -inf if fixed else score.local(node, parents ^ 1 << parent)
            self._local_scores[node] = score.local(node, parents)
            gains -= self._local_scores[node]
        self._stale = 0
