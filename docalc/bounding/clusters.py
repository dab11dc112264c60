"""A junction tree over responses, so that no program lists whole response types.

Distributions on the clusters of a junction tree that agree where they overlap are the marginals of one joint
distribution. Where such a tree is too large, its buckets are split (Dechter and Rish's mini-buckets): every joint
distribution still gives a solution, and some solutions come from none.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from docalc.bounding.responses import Response, Scope, TooLarge

# The widest cluster of each attempt, and its part of the budget: a looser program is not worth as long a wait.
_ATTEMPTS = ((math.inf, 1), (1024, 0.2), (64, 0.2), (0, 1))
# To keep the work linear, a response in more scopes than this keeps its old place in the queue, and a scope looks for
# room among only this many groups.
_MANY_SCOPES = 64
_LONG_ROW = 32  # in unknowns


@dataclass
class Clusters:
    """Cluster 0 is empty, and its one cell is the total mass."""

    scopes: list[Scope] = field(default_factory=lambda: [frozenset()])
    links: list[tuple[int, int, Scope]] = field(default_factory=list)  # two clusters that agree on a scope
    home: dict[Scope, int] = field(default_factory=lambda: {frozenset(): 0})  # a cluster that holds each scope
    exact: bool = True

    def add_marginal(self, scope: Scope, sizes: Sequence[int]) -> None:
        """Give a scope a cluster of its own if its home is far larger, so that the rows that use it are short."""
        if cells(self.scopes[self.home[scope]], sizes) > _LONG_ROW * cells(scope, sizes):
            self.links.append((self.home[scope], len(self.scopes), scope))
            self.home[scope] = len(self.scopes)
            self.scopes.append(scope)


def cells(scope: Iterable[Response], sizes: Sequence[int]) -> int:
    return math.prod([sizes[node] for node, _ in scope])


def clustered(scopes: Iterable[Scope], sizes: Sequence[int], most: int) -> Clusters:
    """The widest clusters that cover the scopes, with at most `most` cells and agreements in all."""
    ordered = sorted(filter(None, set(scopes)), key=sorted)
    for widest, part in _ATTEMPTS:
        if found := _eliminate(ordered, sizes, widest, most * part):
            return found
    raise TooLarge("unknowns in the linear program")


def _eliminate(scopes: list[Scope], sizes: Sequence[int], widest: float, most: float) -> Clusters | None:
    """Bucket elimination, the response with the smallest cluster first. None if it would cost more than `most`."""
    found, spent = Clusters(), 0
    # Each waiting scope with the cluster that it is a marginal of, if there is one yet.
    buckets: dict[Response, dict[tuple[Scope, int], None]] = defaultdict(dict)
    for scope in scopes:
        for response in scope:
            buckets[response][scope, 0] = None

    def width(response: Response) -> int:
        return cells(set[Response]().union(*[scope for scope, _ in buckets[response]]), sizes)

    widths = {response: width(response) for response in buckets}
    queue = sorted((size, response) for response, size in widths.items())
    while queue:
        size, response = heapq.heappop(queue)
        if widths.get(response) != size:
            continue
        del widths[response]
        waiting = list(buckets[response])
        for item in waiting:
            for other in item[0]:
                del buckets[other][item]
        groups, before = _split(waiting, sizes, widest), None
        found.exact &= len(groups) == 1
        for union, items in groups:
            cluster = next((source for scope, source in items if source and scope == union), len(found.scopes))
            if cluster == len(found.scopes):
                found.scopes.append(union)
                spent += cells(union, sizes)
            rest = union - {response}
            links = [(source, cluster, scope) for scope, source in items if source not in (0, cluster)]
            links += [(before[0], cluster, before[1] & union)] if before else []
            links += [] if rest else [(0, cluster, rest)]
            # An agreement costs the solver much more than a cell does.
            spent += 4 * sum([cells(shared, sizes) for _, _, shared in links])
            if spent > most:
                return None
            found.links += links
            found.home |= {scope: cluster for scope, source in items if not source}
            for other in rest:
                buckets[other][rest, cluster] = None
            before = cluster, union
        for other in set[Response]().union(*[union for union, _ in groups]) - {response}:
            if len(buckets[other]) <= _MANY_SCOPES:
                widths[other] = width(other)
                heapq.heappush(queue, (widths[other], other))
    return found


def _split(
    items: list[tuple[Scope, int]], sizes: Sequence[int], widest: float
) -> list[tuple[Scope, list[tuple[Scope, int]]]]:
    """The scopes in groups that each fit in one cluster."""
    groups: list[tuple[Scope, list[tuple[Scope, int]]]] = []
    for item in sorted(items, key=lambda item: -len(item[0])):
        for index in range(max(0, len(groups) - _MANY_SCOPES), len(groups)):
            union, held = groups[index]
            if item[0] <= union or cells(union | item[0], sizes) <= widest:
                held.append(item)
                groups[index] = union | item[0], held
                break
        else:
            groups.append((item[0], [item]))
    return groups
