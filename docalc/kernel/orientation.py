"""The marks that others force: the rules of Zhang (On the completeness of orientation rules, 2008).

R5 to R7 are for selection bias, which only FCI meets, so they are not here.
"""

from collections.abc import Callable

from docalc.kernel.bits import Nodes, members
from docalc.kernel.pag import CIRCLE, HEAD, TAIL, Pag

IsCollider = Callable[[int, int, int], object]  # whether the second node is one, on a path between the other two


def pag_of(mag: Pag) -> Pag:
    """The marks that all MAGs share which are Markov equivalent to this one."""
    pag = Pag(mag.names, mag.adjacent)
    for a, b in colliders_of(mag):  # R0
        pag.orient(b, a, HEAD)
    return close(pag, lambda _, b, c: mag.near[HEAD][b] >> c & 1)


def colliders_of(mag: Pag) -> list[tuple[int, int]]:
    """The edges into unshielded colliders, each with the collider last."""
    shared = [(b, ends) for b, ends in enumerate(mag.near[HEAD]) if ends & ends - 1]
    return [(a, b) for b, ends in shared for a in members(ends) if ends & ~mag.adjacent[a] != 1 << a]


def close(pag: Pag, is_collider: IsCollider = lambda *_: False) -> Pag:
    """Apply the rules until none does. By default no circle hides a collider that independences could show."""
    while arrowhead_rules(pag, is_collider) or tail_rules(pag):
        pass
    return pag


def arrowhead_rules(pag: Pag, is_collider: IsCollider) -> bool:
    """R1 to R4, once at each circle. Whether that changed any."""
    (_, heads, circles), pointed, before = pag.near, pag.far[HEAD], pag.near[CIRCLE][:]
    for b, c in pag.circles():
        if heads[b] & ~pag.adjacent[c]:  # R1
            pag.direct(b, c)
        elif pag.children(c) & heads[b] or pointed[c] & pag.parents(b) or not pag.is_clique(heads[b] & circles[c]):
            pag.orient(b, c, HEAD)  # R2 and R3
        else:
            for a in members(pointed[b] & pag.parents(c)):
                if starts := pag.witnesses(a, c):  # R4: a discriminating path leads through a and b to c
                    if is_collider(starts.bit_length() - 1, b, c):
                        for node, other in (b, a), (b, c), (c, b):
                            pag.orient(node, other, HEAD)
                    else:
                        pag.direct(b, c)
                    break
    return circles != before


def tail_rules(pag: Pag) -> bool:
    """R8 to R10: a o-> c gets a tail if a must have one towards some node that then leads to c."""
    before = pag.near[CIRCLE][:]
    for c, circled in enumerate(pag.far[CIRCLE]):
        # Each rule needs another edge by which a may lead to c.
        if open_ends := [
            a for a in members(circled & pag.near[HEAD][c]) if pag.near[TAIL][a] | pag.near[CIRCLE][a] != 1 << c
        ]:
            ways = _ways_to(pag, c)
            for a in open_ends:
                # Of two neighbours that are not adjacent, one has a tail at a.
                if ways[a] & pag.near[TAIL][a] or not pag.is_clique(ways[a]):
                    pag.orient(a, c, TAIL)
    return pag.near[CIRCLE] != before


def _ways_to(pag: Pag, end: int) -> list[Nodes]:
    """For each node, its next nodes on the uncovered, potentially directed walks to the end or to a parent of that."""
    ways, entered = [0] * len(pag.names), [0] * len(pag.names)
    pending = [(node, pag.possible_parents(node)) for node in members(pag.parents(end) | 1 << end)]
    while pending:
        node, earlier = pending.pop()
        earlier &= ~entered[node]
        entered[node] |= earlier
        for each in members(earlier):
            ways[each] |= 1 << node
            if further := pag.possible_parents(each) & ~(pag.adjacent[node] | 1 << node):
                pending.append((each, further))
    return ways
