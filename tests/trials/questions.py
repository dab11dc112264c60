"""Random questions of each kind, with models in which the answer must be true."""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

import linear_models
import monotone
import networkx as nx
import numpy as np
from classes import small_class
from labelled import Labelled, labelled_graph
from models import Model, random_graph, random_query
from multisource import problems
from structural import Structural, random_counterfactual

import docalc as dc

SEEDS_A_CLASS = 1000  # listing the diagrams of a PAG takes far longer than a query on it
_NAME = r"\b[A-DF-N]\d*(?:_\d)?\b(?![(=_])"


class Question(NamedTuple):
    graph: dc.Graph
    query: str
    models: list
    options: dict = {}  # noqa: RUF012 (it is never changed)

    def __repr__(self):
        return f"{self.query!r}, {'; '.join(str(self.graph).splitlines())!r}, {self.options}"


def graph_of(rng, sizes, latent=(0, 0, 1)):
    return random_graph(
        rng.random(), rng.choice(sizes), rng.uniform(0.3, 0.6), rng.uniform(0.05, 0.3), rng.choice(latent)
    )


def declared(rng, graph, model):
    """The graph with the model's states for most of its variables."""
    return graph.replace(states={v: range(model.size[v]) for v in graph.nodes if rng.random() < 0.8})


def with_values(rng, query, values=("", "'", "=0", "=1")):
    return re.sub(_NAME, lambda name: name[0] + rng.choice(values), query)


def as_mean(query):
    return re.sub(r"P\((\w+)[^|]* \| (.*)\)", r"E[\1 | \2]", query)


def with_ranges(rng, query):
    """Each range holds a state. An action takes a value."""
    query = re.sub(r"do\((\w+)\)", lambda found: f"do({found[1]}{rng.choice(['', '=0', '=1'])})", query)
    ranges = [">0", ">=1", "<1", "<=1", "<2", ">0.5", ">=0", "", "=1"]
    return re.sub(rf"(?<!do\(){_NAME}", lambda name: name[0] + rng.choice(ranges), query)


def compound_query(rng, graph):
    """Terms that are alike enough to cancel, or to add up to a simpler one."""
    first = random_query(rng.random(), graph)
    one = with_values(rng, first)
    one = rng.choice([one, one, as_mean(one), with_ranges(rng, first)])
    flipped = re.sub("=([01])", lambda state: f"={int(state[1]) ^ (rng.random() < 0.5)}", one)
    other = rng.choice([flipped, flipped, with_values(rng, random_query(rng.random(), graph))])
    name = rng.choice(re.findall(_NAME, first))
    acted = ", ".join(re.findall(r"do\(\w+\)", first))
    rest = rng.choice([f"P({name})", f"P({name} | {acted})" if f"({name})" not in acted else name])
    shapes = [f"{one} {sign} {other}" for sign in "+-*/"] + [f"1 - {one}", f"2 {one} - {other} - {flipped}"]
    shapes += [f"Σ_{name} [{first} {rest}]", f"Σ_{name} {first}", f"{first} {rest}", f"[{one} - {other}] / {flipped}"]
    return rng.choice(shapes)


def any_query(rng, graph):
    query = random_query(rng.random(), graph)
    valued = with_values(rng, query)
    return rng.choice([query, query, valued, as_mean(valued), with_ranges(rng, query), compound_query(rng, graph)])


def effects(rng, seed):
    graph = graph_of(rng, range(3, 9))
    return Question(graph, random_query(seed, graph), [Model(graph, seed)])


def contrasts(rng, seed):
    graph = graph_of(rng, range(3, 7))
    query = with_values(rng, random_query(seed, graph))
    one = as_mean(query)
    return Question(graph, rng.choice([query, one, f"{one} - {one.replace('=1', '=0')}"]), [Model(graph, seed)])


def compounds(rng, seed):
    graph = graph_of(rng, range(3, 6))
    return Question(graph, compound_query(rng, graph), [Model(graph, seed)])


def states(rng, seed):
    graph = graph_of(rng, range(3, 6))
    model = Model(graph, seed)
    return Question(declared(rng, graph, model), any_query(rng, graph), [model])


def contexts(rng, seed):
    graph = labelled_graph(seed, rng.choice([3, 4]), latent_contexts=seed % 2)
    return Question(graph, any_query(rng, graph), [Labelled(graph, seed)])


def lags(rng, seed):
    """The model is one of the graph as it is unrolled here, and not as docalc unrolls it."""
    names, times = rng.choice([("AB", 2), ("AB", 3), ("ABC", 2)])
    edges = [(a, arrow, b, lag) for a, b, lag in product(names, names, range(times)) for arrow in ("->", "<->")]
    edges = [e for e in edges if (e[3] or e[0] < e[2]) and rng.random() < (0.4 if e[1] == "->" else 0.1)]
    caused = rng.sample(names, rng.randint(0, 2))
    process = [*names, "N [static]", *(f"N -> {name}" for name in caused)]
    process += [f"{a} {arrow} {b}" + f" [lag={lag}]" * bool(lag) for a, arrow, b, lag in edges]
    whole = ["N", *(f"{name}_{t}" for t in range(times) for name in names)]
    whole += [f"N -> {name}_{t}" for name in caused for t in range(times)]
    whole += [f"{a}_{t} {arrow} {b}_{t + lag}" for a, arrow, b, lag in edges for t in range(times - lag)]
    graph, by_hand = dc.Graph("; ".join(process)).unroll(times), dc.Graph("; ".join(whole))
    assert graph == by_hand
    x, y = rng.sample(names, 2)
    sustained = f"E[{y}_{times - 1} | do({x}_0..{times - 1}=1)]"
    written = f"E[{y}_{times - 1} | do({', '.join(f'{x}_{t}=1' for t in range(times))})]"
    assert dc.identify(sustained, graph).query == dc.parse(written)
    return Question(graph, rng.choice([written, any_query(rng, graph)]), [Model(by_hand, seed)])


def counterfactuals(rng, seed):
    graph = graph_of(rng, [3, 3, 4, 4, 5], latent=[0])
    model, query = Structural(graph, seed, most=4), random_counterfactual(seed, graph)
    if rng.random() < 0.2:
        query += f" {rng.choice('+-')} {rng.choice([query.replace('=1', '=0'), random_counterfactual(-seed, graph)])}"
    return Question(declared(rng, graph, model) if rng.random() < 0.2 else graph, query, [model])


def monotonicity(rng, seed):
    graph, assume, model, *pair = monotone.random_problem(seed, rng.choice([3, 3, 4]))
    return Question(graph, monotone.random_query(rng, graph, *pair), [model], {"assume": assume})


def linear(rng, seed):
    graph = linear_models.random_graph(rng.choice(linear_models.KINDS), seed)
    x, y, a, b = rng.sample(graph.observed, 4)
    total = f"E[{y} | do({x}=1)] - E[{y} | do({x}=0)]"
    queries = [total, f"Effect({x}, {y})", f"Effect({x}, {y} | {a})", f"E[{y} | do({x}=2, {a}=-1.5)]"]
    queries += [f"E[{y} | do({x}=1), {a}=3] - 2 E[{b} | do({x}=0), {a}=3]", f"Cov({x}, {y} | {a}) - Effect({a}, {b})"]
    queries += [dc.natural_direct_effect(x, y, [a, b]), dc.natural_indirect_effect(x, y, a), dc.effect_on_treated(x, y)]
    queries += [f"Effect({x}, {y} | {name})" for name in graph.latent]
    queries += ["Coef({}, {})".format(*edge) for edge in graph.directed[:3]]
    return Question(graph, str(rng.choice(queries)), [linear_models.Linear(graph)], {"assume": "linear"})


def equivalent_dags(dag):
    """The acyclic orientations that have the same unshielded colliders."""
    pairs = set(map(frozenset, dag.directed))

    def colliders(edges):
        return {(a, b, c) for (a, b), (c, d) in product(edges, edges) if b == d and a < c and {a, c} not in pairs}

    every = product(*([edge, edge[::-1]] for edge in dag.directed))
    own = colliders(dag.directed)
    return [edges for edges in every if colliders(edges) == own and nx.is_directed_acyclic_graph(nx.DiGraph(edges))]


def patterns(rng, seed):
    dag = random_graph(seed, rng.choice([3, 4, 4, 5]), 0.5, 0)
    known = set(rng.sample(dag.directed, min(rng.choice([0, 0, 1]), len(dag.directed))))
    members = [edges for edges in equivalent_dags(dag) if known <= set(edges)]
    arrows = [edge for edge in dag.directed if all(edge in edges for edges in members)]
    pattern = dc.Graph(nodes=dag.nodes, directed=arrows, undirected=[e for e in dag.directed if e not in arrows])
    rng.shuffle(members)
    models = [Model(dc.Graph(nodes=dag.nodes, directed=edges), seed) for edges in members[:6]]
    return Question(pattern, any_query(rng, dag), models)


@cache
def _class(number):
    pag, diagrams = small_class(number)
    return pag, [Model(diagram, number) for diagram in diagrams]


def pags(rng, seed):
    """A small PAG or MAG with some of all its diagrams, or a larger one with the diagram that it was learned from."""
    if rng.random() < 0.4:
        diagram = graph_of(rng, range(4, 8))
        pag = dc.learn(diagram, "fci")
        return Question(pag, any_query(rng, diagram), [Model(diagram, seed)])
    pag, models = _class(seed // SEEDS_A_CLASS)
    return Question(pag, any_query(rng, pag), rng.sample(models, min(len(models), 12)))


def sources(rng, seed):
    kind = rng.choice([*problems.KINDS, problems.selected, problems.contrast])
    graph, query, data = problems.problem(kind, seed, rng.randint(3, 5))
    return Question(graph, query, [Model(graph, seed)], data)


def missing(rng, seed):
    graph, flags = problems.missingness_graph(seed, rng.choice([2, 2, 3]), rng.choice([0, 0.1]), rng.randrange(2))
    names = [name for name in graph.nodes if rng.random() < (0.3 if name[0] == "R" else 0.8)] or ["X1"]
    rng.shuffle(names)
    names = [name + rng.choice(["", "", "=0", "=1"]) for name in names]
    one, two = sorted(rng.randint(1, len(names)) for _ in "ab")
    query = problems.term(names[:one], names[one:two], names[two:])
    return Question(graph, query, [Model(graph, seed)], {"missing": flags})


class _Restricted(monotone.Monotone):
    """Its response functions also respect the graph's labels. One that cannot do both gives way to a constant."""

    def __init__(self, graph, *pair, **more):
        self.absent = graph.absent
        super().__init__(graph, *pair, **more)

    def _functions(self, rng, v, most):
        functions, parents = super()._functions(rng, v, most), self.parents[v]
        for (tail, head), label in self.absent.items():
            for context in map(dict, label if head == v else ()):
                rows = (slice(None), *([int(context[p])] if p in context else slice(None) for p in parents))
                functions[rows] = functions[rows].take([0], 1 + parents.index(tail))
        for axis, parent in enumerate(parents if v in self.between else (), 1):
            if parent in self.between or parent == self.cause:
                falls = np.diff(functions, axis=axis) * (self.sign if parent == self.cause else 1) < 0
                functions[falls.reshape(len(functions), -1).any(1)] = 0
        return functions


def combinations(rng, seed):
    """Any of states, a label, monotonicity, sources, missing values and selection, with any kind of query."""
    graph, assume, model, cause, effect = monotone.random_problem(seed, rng.choice([3, 3, 4]))
    queries = [
        any_query(rng, graph),
        random_counterfactual(seed, graph),
        monotone.random_query(rng, graph, cause, effect),
    ]
    plain, options = graph, {}
    if rng.random() < 0.6:
        kind = rng.choice(
            [problems.experiments, problems.partial, problems.selection, problems.missing, problems.mixed]
        )
        graph, _, options = kind(rng, graph, "")
    pairs = [(a, b, c) for a, b in graph.directed for c in graph.parents(b) if c != a]
    if pairs and rng.random() < 0.5:
        tail, head, name = rng.choice(pairs)
        graph = graph.replace(absent={(tail, head): f"{name}={rng.randrange(2)}"})
    wide = [name for name, own in plain.states.items() if len(own) > 2]
    # A model of an assumption that is not made would hide a formula that needs it.
    assumed = rng.random() < 0.5
    pair = (cause, effect, model.sign) if assumed else (effect, cause)
    model = _Restricted(graph, *pair, seed=seed, wide=wide, most=4)
    graph = graph if assumed or rng.random() < 0.5 else graph.replace(states={})
    return Question(graph, rng.choice(queries), [model], options | ({"assume": assume} if assumed else {}))


ON_DIAGRAMS = [effects, contrasts, compounds, states, contexts, lags, counterfactuals, monotonicity, linear]
ALL = [*ON_DIAGRAMS, patterns, pags, sources, missing, combinations]
