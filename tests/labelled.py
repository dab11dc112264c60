"""Random graphs with labels, and models that respect them."""

import random

import numpy as np
from models import Model, random_graph


def labelled_graph(seed, size=4, latent_contexts=False):
    """Latents confound the nodes, and labels mostly come in pairs, with one variable at two states."""
    rng, graph = random.Random(seed), random_graph(seed, size, directed=0.65, bidirected=0.08)
    latent = [f"U{number}" for number in range(rng.choice([1, 2, 2]))]
    edges = [*graph.directed, *((u, v) for u in latent for v in rng.sample(graph.nodes, rng.choice([2, 2, 3])))]
    states = dict.fromkeys([*graph.nodes, *latent], "0,1") | {rng.choice(graph.nodes): "0,1,2"}
    absent = {}
    for name in rng.choices([*graph.nodes[:-1], *latent * latent_contexts], k=3):
        open_to_it = [(a, b) for a, b in edges if (name, b) in edges and a != name]
        for state in states[name].split(",") if open_to_it else ():
            edge = rng.choice(open_to_it)
            others = [a for a, b in edges if b == edge[1] and a not in (name, edge[0], *latent) and rng.random() < 0.1]
            absent.setdefault(edge, []).append({name: state} | dict.fromkeys(others, 1))
    return graph.replace(directed=edges, latent=latent, states=states, absent=absent)


class Labelled(Model):
    """Each label averages some rows, in turn, until none changes."""

    def __init__(self, graph, seed=0):
        super().__init__(graph, seed)
        rng = np.random.default_rng(seed)
        self.size = {v: len(graph.states.get(v, "01")) for v in self.dag}
        for v, (axes, _) in self.cpts.items():
            table = rng.dirichlet([0.6] * self.size[v], [self.size[p] for p in axes[:-1]]) * 0.9 + 0.1 / self.size[v]
            ties = [(a, dict(each)) for (a, b), label in graph.absent.items() if b == v for each in label]
            before = None
            while before is None or abs(table - before).max() > 1e-14:
                before = table.copy()
                for tail, context in ties:
                    rows = tuple([int(context[p])] if p in context else range(self.size[p]) for p in axes)
                    table[np.ix_(*rows)] = table[np.ix_(*rows)].mean(axes.index(tail), keepdims=True)
            self.cpts[v] = axes, table


def respects(network, graph):
    """Whether no table of the network depends on the tail of an edge where that is absent."""
    for (tail, head), label in graph.absent.items():
        parents, table = network.cpts.get(head, ((), None))
        for context in map(dict, label if tail in parents else ()):
            at = [
                [network.states[p].index(context[p])] if p in context else range(len(network.states[p]))
                for p in parents
            ]
            if np.ptp(table[np.ix_(*at)], axis=parents.index(tail)).max() > 1e-9:
                return False
    return True
