"""Taking several variables in one factor of the chain rule, which makes a formula shorter."""

from collections.abc import Callable

from docalc.graph.order import last
from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg


def grown_block(graph: Admg, nodes: Nodes, fits: Callable[[Nodes], object], misses: int) -> Nodes:
    """The last of the nodes, with earlier ones added for as long as the block `fits` in one factor.

    The strides double and halve. Giving up after some `misses` keeps wide graphs from taking quadratic time.
    """
    block, stride = last(nodes), 1
    candidates = nodes ^ block
    while candidates and misses:
        cut = max(candidates.bit_length() - stride, 0)
        more = candidates >> cut << cut
        if fits(block | more):
            block, candidates, stride = block | more, candidates ^ more, stride * 2
        elif more.bit_count() > 1:
            stride = (more.bit_length() - cut) // 2
        else:
            candidates, stride, misses = candidates & ~graph.ancestors(more), 1, misses - 1
    return block


def trailing_block(nodes: Nodes, fits: Callable[[Nodes], object]) -> Nodes:
    """The last of the nodes, with those right before it for as long as the block `fits` in one factor."""
    block = last(nodes)
    while nodes ^ block and fits(block | last(nodes ^ block)):
        block |= last(nodes ^ block)
    return block
