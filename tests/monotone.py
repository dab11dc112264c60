"""Random structural models that obey a monotonicity assumption."""

import random

import networkx as nx
import numpy as np
from structural import Structural

import docalc as dc


class Monotone(Structural):
    """The `effect` never falls as the `cause` rises; or with a `sign` of -1, never rises."""

    def __init__(self, graph, cause, effect, sign=1, **more):
        dag = nx.DiGraph(graph.directed)
        self.cause, self.sign = cause, sign
        self.between = nx.descendants(dag, cause) & (nx.ancestors(dag, effect) | {effect})
        super().__init__(graph, **more)

    def _functions(self, rng, v, most):
        functions = super()._functions(rng, v, most)
        for axis, parent in enumerate(self.parents[v] if v in self.between else (), 1):
            if parent in self.between or parent == self.cause:
                functions = np.sort(functions, axis)
                functions = np.flip(functions, axis) if parent == self.cause and self.sign < 0 else functions
        return functions


def random_problem(seed, nodes=4, most=6):
    """A graph with all its states declared, its assumptions, a model of both, and the cause and the effect."""
    rng = random.Random(seed)
    names = "ABCDE"[:nodes]
    pairs = [(a, b) for a in names for b in names if a < b]
    directed = rng.sample(pairs, rng.randint(nodes - 1, nodes))
    bidirected = rng.sample(pairs, rng.randint(0, 2))
    dag = nx.DiGraph(directed)
    cause = rng.choice(directed)[0]
    effect, sign = rng.choice(sorted(nx.descendants(dag, cause))), rng.choice([1, -1])
    wide = rng.sample(names, rng.random() < 0.3)
    edges = [*names, *(f"{a} -> {b}" for a, b in directed), *(f"{a} <-> {b}" for a, b in bidirected)]
    graph = dc.Graph("; ".join(edges), states={name: range(2 + (name in wide)) for name in names})
    relation = ">=" if sign > 0 else "<="
    assume = [f"{effect}_{{{cause}={k + 1}}} {relation} {effect}_{{{cause}={k}}}" for k in range(1 + (cause in wide))]
    return graph, assume, Monotone(graph, cause, effect, sign, seed=seed, wide=wide, most=most), cause, effect


def random_events(rng, graph, cause, effect, count):
    """Events as text, most of them in the worlds that the assumption compares."""

    def valued(name, world=""):
        return f"{name}{world}={rng.choice(graph.states[name])}"

    def event():
        name, setting = rng.choice([effect, effect, effect, *graph.nodes]), rng.choice([cause] * 4 + [effect, None])
        return valued(name, f"_{{{valued(setting)}}}" if setting not in (None, name) else "")

    return [event() for _ in range(count)]


def random_query(rng, graph, cause, effect):
    one, *more = random_events(rng, graph, cause, effect, rng.choice([2, 2, 3, 3, 4]))
    split = rng.randrange(len(more) + 1)
    if rng.random() < 0.25:
        more.append(f"{rng.choice(graph.nodes)}{rng.choice(['>=1', '<2'])}")
    given = f" | {', '.join(more[split:])}" * bool(more[split:])
    return (
        f"E[{one.rpartition('=')[0]}{given}]" if rng.random() < 0.3 else f"P({', '.join([one, *more[:split]])}{given})"
    )
