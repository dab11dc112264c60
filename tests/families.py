"""Families of graphs that grow, for tests and benchmarks. A treatment's name begins with X, and the outcome is Y."""

import random
from itertools import pairwise, product

import docalc as dc
from docalc.kernel.bits import members


def napkins(depth):
    """Napkins nested in each other: no adjustment or front-door set exists, and each adds a level to the recursion."""
    directed, bidirected = [("X", "Y")], []
    below = confounded = "X"
    for level in range(1, depth + 1):
        w, z = f"W{level}", f"Z{level}"
        directed += [(w, z), (z, below)]
        bidirected += [(w, confounded), (w, "Y")]
        below, confounded = w, z
    return dc.Graph(directed=directed, bidirected=bidirected)


def front_doors(depth):
    """Layers of two mediators between a treatment and an outcome that are confounded."""
    layers = [["X"], *([f"A{level}", f"B{level}"] for level in range(depth)), ["Y"]]
    return dc.Graph(directed=[edge for pair in pairwise(layers) for edge in product(*pair)], bidirected=[("X", "Y")])


def treatments_in_turn(count):
    """Treatments X1, X2, ..., each after a covariate that the one before it moved. The formula is the g-formula."""
    directed, bidirected = [], []
    for time in range(1, count + 1):
        covariate, treatment, later = f"L{time}", f"X{time}", f"L{time + 1}" if time < count else "Y"
        directed += [(covariate, treatment), (covariate, later), (treatment, later), (treatment, "Y")]
        directed += [(treatment, f"X{time + 1}")] * (time < count)
        bidirected.append((covariate, "Y"))
    return dc.Graph(directed=directed, bidirected=bidirected)


def sparse(size, seed=0, confounded=False):
    """A long graph of up to two parents a node, with a third of the nodes confounded, the treatment among them.

    With `confounded`, the treatment is confounded with the outcome too, so no adjustment set exists.
    """
    rng = random.Random(seed)
    while True:
        names = [f"V{number}" for number in rng.sample(range(size), size)]
        names[size // 2], names[-1] = "X", "Y"
        directed = [(rng.choice(names[max(0, i - 8) : i]), names[i]) for i in range(1, size) for _ in range(2)]
        bidirected = [(names[i], rng.choice(names[i + 1 : i + 9])) for i in rng.sample(range(size - 1), size // 3)]
        graph = dc.Graph(directed=directed, bidirected=bidirected + [("X", "Y")] * confounded)
        admg = graph.admg
        x, above = admg.mask("X"), admg.ancestors(admg.mask("Y"))
        district = admg.district(x, above)
        # Tian and Pearl: one treatment's effect is identifiable if no child of it lies in its district.
        if x & above and above.bit_count() > size // 3 and district != x and not district & admg.children_of(x):
            return graph


def hard_separations(graph, scattered=0, seed=0):
    """100 queries (x, y, given) about a long graph, most of them separated, so that a search cannot end early.

    The given nodes are a wall between x and y: the ends of the edges that cross one depth, less a few. Some more may
    be `scattered` over the graph.
    """
    rng, admg, depths, queries = random.Random(seed), graph.admg, [], []
    for parents in admg.parents:
        depths.append(max([depths[parent] + 1 for parent in members(parents)], default=0))
    while len(queries) < 100:
        cut = rng.randint(max(depths) // 4, max(depths) // 2)
        earlier = sum(1 << node for node, depth in enumerate(depths) if depth < cut)
        later = admg.nodes & ~earlier
        wall = admg.adjacent_to(earlier) & later | admg.adjacent_to(later) & earlier
        if earlier & ~wall and later & ~wall:
            x, y = (rng.choice(admg.named(side & ~wall)) for side in (earlier, later))
            given = {name for name in admg.named(wall) if rng.random() < 0.95}
            queries.append((x, y, sorted(given.union(rng.sample(graph.nodes, scattered)) - {x, y})))
    return queries
