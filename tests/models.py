"""Random causal models and a brute-force reading of expressions, which shares no arithmetic with docalc."""

import itertools
import random

import networkx as nx
import numpy as np
from trees import tree

import docalc as dc
from docalc.kernel import terms as nodes


def random_graph(seed, size=5, directed=0.4, bidirected=0.25, latent=0):
    """Names are shuffled, so that their order says nothing about the edges."""
    rng = random.Random(seed)
    names = rng.sample(
        [f"{letter}{n or ''}" for n in range(size // 12 + 2) for letter in "ABCDFGHJKLMN"], size + latent
    )
    pairs = list(itertools.combinations(names, 2))
    return dc.Graph(
        nodes=names,
        directed=[pair for pair in pairs if rng.random() < directed],
        bidirected=[pair for pair in pairs if rng.random() < bidirected],
        latent=rng.sample(names, latent),
    )


def random_query(seed, graph, conditions=True):
    rng = random.Random(seed)
    names = list(graph.observed)
    outcome = [names.pop(rng.choice([-1, -1, rng.randrange(len(names))]))]
    rng.shuffle(names)
    do = [names.pop() for _ in range(min(len(names), rng.choice([1, 1, 2, 3])))]
    outcome += [names.pop() for _ in range(min(len(names), rng.choice([0, 0, 0, 1, 2])))]
    given = names[: rng.choice([0, 0, 1, 2]) if conditions else 0]
    return f"P({', '.join(outcome)} | {', '.join([f'do({x})' for x in do] + given)})"


def explicit_dag(graph):
    """A networkx DAG with a node for each bidirected edge."""
    dag = nx.DiGraph(graph.directed)
    dag.add_nodes_from(graph.nodes)
    dag.add_edges_from((f"{a}~{b}", end) for a, b in graph.bidirected for end in (a, b))
    return dag


class Model:
    """A random positive causal Bayesian network on a small graph. States are "0", "1" and, for one variable, "2"."""

    def __init__(self, graph, seed=0):
        rng = np.random.default_rng(seed)
        self.dag, self.observed = explicit_dag(graph), graph.observed
        wide = self.observed[rng.integers(len(self.observed))]
        self.size = {v: 3 if v == wide else 2 for v in self.dag}
        self.cpts = {}
        for v, size in self.size.items():
            rows = rng.dirichlet([0.6] * size, [self.size[p] for p in self.dag.pred[v]])
            self.cpts[v] = [*self.dag.pred[v], v], 0.9 * rows + 0.1 / size
        self._joints = {}

    def numbers(self, variable):
        return np.arange(self.size[variable], dtype=float)

    def joint(self, do=frozenset()):
        """P(observed | do), with an axis for each observed variable."""
        if do not in self._joints:
            factors = [([v], np.ones(self.size[v])) if v in do else cpt for v, cpt in self.cpts.items()]
            table = ([], np.ones(()))
            for v in reversed(list(nx.topological_sort(self.dag))):
                table = _multiply([table, factors[list(self.cpts).index(v)]])
                if v not in self.observed:
                    table = _multiply([table], [axis for axis in table[0] if axis != v])
            self._joints[do] = _multiply([table], self.observed)[1]
        return self._joints[do]

    def rows(self, total=1.0):
        """The exact observed joint as columns of a table, with weights in "n"."""
        joint = self.joint()
        cells = np.indices(joint.shape).reshape(joint.ndim, -1)
        return dict(zip(self.observed, cells, strict=True)) | {"n": joint.ravel() * total}

    def value(self, expression):
        """The free symbols of an expression, and an array with an axis for each."""
        node = tree(expression)
        if isinstance(node, nodes.Term):
            return self._term(node)
        if isinstance(node, nodes.Number):
            return [], np.array(float(node.value))
        if isinstance(node, nodes.AtState):
            return [node.symbol], 1.0 * (self.numbers(node.symbol.variable) == float(node.state))
        if isinstance(node, nodes.Value):
            return [node.symbol], self.numbers(node.symbol.variable)
        parts = [self.value(child) for child in node.children]
        if isinstance(node, nodes.Sum):
            parts += [([symbol], np.ones(self.size[symbol.variable])) for symbol in node.symbols]
            return _multiply(parts, sorted(node.free))
        if isinstance(node, nodes.Product):
            return _multiply(parts)
        if isinstance(node, nodes.Indicator):
            return parts[0][0], 1.0 * node.holds(parts[0][1], float)
        axes, left, right = _aligned(*parts)
        return axes, left / right if isinstance(node, nodes.Ratio) else left + node.sign * right

    def agree(self, one, other):
        """Equal at every value of every free symbol, also those that only one side has."""
        return np.allclose(*_aligned(self.value(one), self.value(other))[1:], rtol=1e-8, atol=1e-12)

    def _term(self, term):
        joint = self.joint(frozenset(event.variable for event in term.do))
        table = _multiply([(self.observed, joint)], [event.variable for event in term.events])[1]
        table = table / table.sum(tuple(range(len(term.outcome))), keepdims=True)
        events = term.events
        if isinstance(term, nodes.Expectation):
            table, events = np.tensordot(self.numbers(events[0].variable), table, 1), events[1:]
        index = tuple(
            [*self.numbers(e.variable)].index(float(e.value)) if isinstance(e.value, str) else slice(None)
            for e in events
        )
        return [e.value for e in events if not isinstance(e.value, str)], np.asarray(table[index])


class Tables(Model):
    """A network that docalc built, of which only the tables are read. Its states are numbers."""

    def __init__(self, network, observed):
        self.observed, self.states, self._joints = observed, network.states, {}
        self.size = {v: len(states) for v, states in network.states.items()}
        self.cpts = {v: ([*parents, v], table) for v, (parents, table) in network.cpts.items()}
        self.dag = nx.DiGraph((parent, v) for v, (parents, _) in network.cpts.items() for parent in parents)
        self.dag.add_nodes_from(self.cpts)

    def numbers(self, variable):
        return np.array(self.states[variable], float)

    def is_model_of(self, graph):
        """Whether it has only the graph's edges, with a cause of its own for a bidirected one, and the right states."""
        added = [v for v in self.dag if v not in graph.nodes]
        shared = {frozenset(self.dag.succ[v]) for v in added if len(self.dag.succ[v]) > 1}
        return (
            all(edge[0] in added or edge in graph.directed for edge in self.dag.edges)
            and not any(self.dag.pred[v] for v in added)
            and shared <= set(map(frozenset, graph.bidirected))
            and all(set(self.states[v]) == set(states) for v, states in graph.states.items() if v in self.states)
            and all(np.allclose(table.sum(-1), 1) and table.min() >= 0 for _, table in self.cpts.values())
        )


def _multiply(factors, keep=None):
    axes = list(dict.fromkeys(axis for names, _ in factors for axis in names))
    keep = axes if keep is None else list(keep)
    operands = [x for names, array in factors for x in (array, [axes.index(name) for name in names])]
    return keep, np.einsum(*operands, [axes.index(name) for name in keep], optimize=len(axes) > 10)


def _aligned(one, other):
    axes, left = _multiply([one, (other[0], np.ones_like(other[1]))])
    return axes, left, _multiply([other, (one[0], np.ones_like(one[1]))], axes)[1]
