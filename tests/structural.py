"""Random structural models with every unit listed, in which a counterfactual is read off unit by unit."""

import copy
import itertools
import math
import random

import networkx as nx
import numpy as np
from models import Model, _aligned, _multiply
from trees import tree

from docalc.kernel import terms as nodes


class Structural(Model):
    """A unit is one response function for each variable. States are "0", "1" and, for `wide` variables, "2".

    A variable has all its response functions if they number at most `most`, and otherwise the constant ones and some
    at random. So the observed joint is positive, while a counterfactual event may have no unit. A term whose evidence
    has none is worth 0, and `defined` tells where that is.
    """

    def __init__(self, graph, seed=0, wide=1, most=6):
        rng = np.random.default_rng(seed)
        self.observed = graph.observed
        dag = nx.DiGraph(graph.directed)
        dag.add_nodes_from(graph.nodes)
        self.parents = {v: sorted(dag.pred[v]) for v in nx.lexicographical_topological_sort(dag)}
        wide = rng.permutation(self.observed)[:wide] if isinstance(wide, int) else wide
        self.size = {v: 3 if v in wide else 2 for v in self.parents}
        self.functions = {v: self._functions(rng, v, most) for v in self.parents}
        counts = [len(functions) for functions in self.functions.values()]
        self.unit = dict(zip(self.parents, np.indices(counts).reshape(len(counts), -1), strict=True))
        # Each bidirected edge is a coin on which the choice of function depends at both ends.
        factors = [([edge], rng.dirichlet([3, 3])) for edge in graph.bidirected]
        for v, count in zip(self.parents, counts, strict=True):
            coins = [edge for edge in graph.bidirected if v in edge]
            factors.append(([*coins, v], 0.9 * rng.dirichlet([0.6] * count, [2] * len(coins)) + 0.1 / count))
        self.factors, self.weight = factors, _multiply(factors, self.parents)[1].ravel()
        self._worlds = {}

    def _functions(self, rng, v, most):
        shape, size = [self.size[p] for p in self.parents[v]], self.size[v]
        if size ** math.prod(shape) <= most:
            return np.array(list(itertools.product(range(size), repeat=math.prod(shape)))).reshape(-1, *shape)
        functions = rng.integers(size, size=[most, *shape])
        for state in range(size):
            functions[state] = state
        return functions

    def world(self, settings=()):
        """Each variable's state in each unit. A setting is a state, an array of them, or a function of the world."""
        settings, state = dict(settings), {}

        def solve(v):
            if v not in state:
                if v not in settings:
                    state[v] = self.functions[v][(self.unit[v], *map(solve, self.parents[v]))]
                else:
                    state[v] = settings[v](solve) if callable(settings[v]) else settings[v] + 0 * self.unit[v]
            return state[v]

        return {v: solve(v) for v in self.parents}

    def joint(self, do=frozenset()):
        term = nodes.Term([nodes.plain(v) for v in self.observed if v not in do], map(nodes.plain, sorted(do)))
        return _multiply([self._term(term)], map(nodes.Symbol, self.observed))[1]

    def defined(self, expression):
        """Like `value`, with 1 where the evidence of every term has some unit, and 0 elsewhere."""
        evidence = [self._term(nodes.Term(term.given, term.do)) for term in tree(expression).terms()]
        axes, table = _multiply([([], np.ones(())), *evidence])
        return axes, (table > 0).astype(float)

    def agree_where_defined(self, query, formula):
        mask = self.defined(query)
        sides = [_multiply([self.value(side), mask]) for side in (query, formula)]
        return np.allclose(*_aligned(*sides)[1:], rtol=1e-8, atol=1e-12)

    def can_move(self, query, sources=()):
        """Whether some small change of the weights moves the query and, to first order, none of the sources.

        By default the one source is the observed joint.
        """
        rng, world, other = np.random.default_rng(0), self.world(), copy.copy(self)
        cells = np.ravel_multi_index([world[v] for v in self.observed], [self.size[v] for v in self.observed])

        def numbers(change, step):
            moved = [
                (axes, table * np.exp(step * each)) for (axes, table), each in zip(self.factors, change, strict=True)
            ]
            other.weight = _multiply([(a, t / t.sum(-1, keepdims=True)) for a, t in moved], self.parents)[1].ravel()
            seen = [other.value(each)[1].ravel() for each in sources] or [np.bincount(cells, other.weight)]
            return np.concatenate([*seen, other.value(query)[1].ravel()])

        known = sum(self.value(each)[1].size for each in sources) or cells.max() + 1
        changes = [[rng.normal(size=table.shape) for _, table in self.factors] for _ in range(known + 4)]
        slopes = np.array([(numbers(change, 1e-4) - numbers(change, -1e-4)) / 2e-4 for change in changes])
        seen, asked = np.split(np.nan_to_num(slopes), [known], axis=1)
        return abs(asked - seen @ np.linalg.lstsq(seen, asked, rcond=1e-7)[0]).max() > 1e-7

    def _states(self, event, do, values):
        """The state that the event's variable has in each unit, in the event's world."""
        key = event.world, do, tuple(values.get(e.value) for e in nodes.nested_events(event.world + do))
        if key not in self._worlds:
            self._worlds[key] = self.world(
                (e.variable, self._states(e, do, values) if e.value is None else int(values.get(e.value, e.value)))
                for e in do + event.world
            )
        return self._worlds[key][event.variable]

    def _term(self, term):
        symbols = sorted(term.free)
        table = np.zeros([self.size[symbol.variable] for symbol in symbols])
        for cell in np.ndindex(table.shape):
            values = dict(zip(symbols, cell, strict=True))

            def weigh(weight, events, values=values):
                for event in events:
                    states = self._states(event, term.do, values)
                    weight = weight * (states if event.value is None else states == int(values.get(*[event.value] * 2)))
                return weight

            evidence = weigh(self.weight, term.given)
            table[cell] = weigh(evidence, term.outcome).sum() / (evidence.sum() or 1)
        return symbols, table


def random_event(rng, graph, symbols=0.0, nested=0.0, valued=True):
    """An event as text. `symbols` is the chance of a value being left open, and `nested` that of a nested setting."""

    def named(name, world=""):
        if rng.random() < symbols:
            return name + rng.choice(["", "", "'"]) + world
        return f"{name}{world}={rng.randrange(2)}"

    def subscript(name, sizes, depth=0):
        causes = [other for other in graph.ancestors(name) if other != name and other in graph.observed]
        pool = causes if causes and rng.random() < 0.85 else graph.observed
        settings = [
            other + subscript(other, [1, 1, 2], depth + 1) if depth < 2 and rng.random() < nested else named(other)
            for other in rng.sample(pool, min(len(pool), rng.choice(sizes)))
        ]
        return f"_{{{', '.join(settings)}}}" if settings else ""

    name = rng.choice(graph.observed + graph.observed[-2:] * (not valued))
    world = subscript(name, [0, 0, 1, 1, 2] if valued else [1, 2, 2])
    return named(name, world) if valued else name + world


def random_counterfactual(seed, graph, symbols=0.15, nested=0.25):
    """A probability or an expectation with a subscript in it, as text."""
    rng = random.Random(seed)
    while True:
        events = [random_event(rng, graph, symbols, nested) for _ in range(rng.choice([1, 2, 2, 3, 3, 4]))]
        split = rng.randrange(len(events)) + 1
        conditions = events[split:] + [f"do({rng.choice(graph.observed)}=1)"] * (rng.random() < 0.1)
        given = f" | {', '.join(conditions)}" * bool(conditions)
        mean = f"E[{random_event(rng, graph, symbols, nested, valued=False)}{given}]"
        if "_{" in (query := mean if rng.random() < 0.3 else f"P({', '.join(events[:split])}{given})"):
            return query


def can_move(graph, query, seed):
    return any(Structural(graph, seed, wide, most).can_move(query) for wide, most in [(0, 16), (3, 40)])
