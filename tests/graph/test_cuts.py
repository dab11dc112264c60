import random
from itertools import combinations

from models import random_graph

from docalc.graph.cuts import cheapest_separator, small_separator
from docalc.kernel.bits import members, singletons
from docalc.kernel.separation import separated


def test_no_separator_is_cheaper():
    tried = 0
    for seed in range(1500):
        graph, rng = random_graph(seed, 9, 0.35, 0.08).admg, random.Random(seed)
        x, y, required, hidden = (1 << node for node in rng.sample(range(9), 4))
        required, under = required * (seed % 2), x * (seed % 3 == 0)
        allowed = graph.nodes & ~(x | y | required | hidden)
        costs = {node: rng.randint(1, 4 if seed % 5 else 1) for node in range(9)}
        subsets = (sum(nodes) | required for k in range(8) for nodes in combinations(singletons(allowed), k))
        prices = {s: sum(map(costs.get, members(s))) for s in subsets if separated(graph, x, y, s, under=under)}
        small = small_separator(graph, x, y, allowed, required, under)
        assert (small in prices and small.bit_count() == min(map(int.bit_count, prices))) if prices else small is None
        if prices:
            tried += 1
            assert prices[cheapest_separator(graph, x, y, allowed, required, under, costs)] == min(prices.values())
    assert tried > 300
