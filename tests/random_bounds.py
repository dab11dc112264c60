"""A random structural model and a query with no formula, with its bounds and its true value."""

import random
from typing import NamedTuple

import numpy as np
from models import random_graph
from monotone import random_problem
from structural import Structural, random_counterfactual

import docalc as dc


class Trial(NamedTuple):
    graph: dc.Graph
    bounds: dc.Bounds
    truth: np.ndarray

    @property
    def contains(self):
        lower, upper = np.asarray(self.bounds.lower), np.asarray(self.bounds.upper)
        return bool(((lower - 1e-7 <= self.truth) & (self.truth <= upper + 1e-7)).all())

    @property
    def covered(self):
        """The share of the cells whose interval holds the truth."""
        low, high = map(np.asarray, self.bounds.interval)
        return float(np.mean((low - 1e-7 <= self.truth) & (self.truth <= high + 1e-7)))


def random_question(rng, graph):
    if not (edges := graph.project().directed) or rng.random() < 0.4:
        return random_counterfactual(rng.random(), graph)
    x, y = rng.choice(edges)
    y = rng.choice([name for name in graph.descendants(y) if name in graph.observed])
    others = [name for name in graph.observed if name not in (x, y)]
    given = f", {rng.choice(others)}=1" if others and rng.random() < 0.3 else ""
    one, zero = (f"E[{y} | do({x}={value}){given}]" for value in (1, 0))
    necessity, both = f"P({y}_{{{x}=0}}=0 | {x}=1, {y}=1{given})", f"P({y}_{{{x}=1}}=1, {y}_{{{x}=0}}=0)"
    return rng.choice([f"P({y} | do({x}){given})", f"{one} - {zero}", f"{one} / {zero}", necessity, both])


def trial(seed, rows=None):
    """On a sample of so many rows, or else on exact shares. None if the query has a formula, or has no value."""
    rng = random.Random(seed)
    size = rng.choice([2, 3, 4, 4, 5])
    graph = random_graph(seed, size, 0.55, rng.choice([0.15, 0.3, 0.5]), latent=int(size < 5 and rng.random() < 0.25))
    query = random_question(rng, graph)
    model = Structural(graph, seed, most=rng.choice([4, 6]))
    if not model.defined(query)[1].all() or dc.identify(query, graph).identified:
        return None
    data = model.rows(1e9)
    if rows:
        data["n"] = np.random.default_rng(seed).multinomial(rows, np.divide(data["n"], sum(data["n"])))
    return _outcome(model, query, graph, data, rows)


def _outcome(model, query, graph, data, rows, **more):
    try:
        found = dc.bounds(query, graph, data, "n", **more)
    except dc.DocalcError as error:
        if rows and ("cannot hold" in str(error) or "which is 0" in str(error)):  # in this sample
            return None
        raise
    symbols, truth = model.value(query)
    names = [symbol.variable + "'" * symbol.primes for symbol in symbols]
    return Trial(graph, found, np.transpose(truth, [names.index(axis) for axis in found.axes]))


def rows_of(model, source, total=1e9):
    """A source's exact counts, with equal arms."""
    symbols, shares = model.value(source)
    cells = np.indices(shares.shape).reshape(len(symbols), -1)
    return dict(zip([symbol.variable for symbol in symbols], cells, strict=True)) | {"n": total * shares.ravel()}


def assuming_trial(seed, rows=None):
    """As `trial`, with monotonicity or with several sources, or both."""
    rng, (graph, assume, model, cause, _) = random.Random(seed), random_problem(seed)
    graph, others = graph.replace(states={}), [name for name in graph.nodes if name != cause]
    observed, tried = (", ".join(rng.sample(names, rng.choice([2, len(names)]))) for names in (graph.nodes, others))
    sources = rng.choice([None, [f"P({observed})", f"P({tried} | do({cause}))"]])
    assume = assume if sources is None or rng.random() < 0.5 else None
    query = random_question(rng, graph)
    if not model.defined(query)[1].all() or dc.identify(query, graph, sources, assume=assume).identified:
        return None
    data = [rows_of(model, source) for source in sources or [f"P({', '.join(graph.nodes)})"]]
    if not dc.parse(query).expr.variables() <= {name for table in data for name in table}:
        return None
    for number, table in enumerate(data if rows else ()):
        table["n"] = np.random.default_rng([seed, number]).multinomial(rows, table["n"] / table["n"].sum())
    return _outcome(model, query, graph, data, rows, sources=sources, assume=assume)
