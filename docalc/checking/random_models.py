"""Random networks with round numbers, in which a claim is tried."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from docalc import limits
from docalc.checking.states import latent_names
from docalc.graph import contexts
from docalc.graph.graph import Graph
from docalc.network.network import Network
from docalc.network.ties import tied_rows
from docalc.numeric.table import require_cells

SEEDS = 4  # the models that are tried for one set of states and edges
_MOST_CELLS = 10_000_000

States = Mapping[str, Sequence[str]]
Edge = tuple[str, str, str]  # with its arrow in the middle


def random_model(graph: Graph, states: States, edges: Sequence[Edge], seed: int) -> Network:
    """A latent for each bidirected edge, and rows in tenths. The last try has hundredths, which tie less often."""
    rng, latents = np.random.default_rng(seed), latent_names(graph.nodes)
    parents: dict[str, list[str]] = {name: [] for name in states}
    # A label is about the variables that it names, so their edges stay.
    naming = [
        (name, "->", head)
        for (_, head), label in graph.absent.items()
        if head in states
        for name in sorted(contexts.named(label))
    ]
    for tail, arrow, head in dict.fromkeys([*edges, *naming]):
        if arrow == "<->":
            parents[latent := next(latents)] = []
            for end in {tail, head}:
                parents[end].append(latent)
        else:
            parents[head].append(tail)
    labels = dict.fromkeys(parents, ("0", "1")) | dict(states)
    arrows = [(tail, head) for head, above in parents.items() for tail in above]
    labelled = graph.absent and Graph(nodes=parents, directed=arrows, absent=contexts.surviving(graph.absent, arrows))
    cpts, cells = {}, 0
    for name, above in parents.items():
        *rows, size = sizes = [len(labels[variable]) for variable in (*above, name)]
        require_cells(sizes, f"a random table for {name}")
        limits.require(cells := cells + prod(sizes), _MOST_CELLS, "cells in the tables of a random model")
        total = 10 ** (len(str(2 * size)) + (seed == SEEDS - 1))
        weights = rng.dirichlet([0.7] * size, rows)
        if seed == 1:  # a weak effect fades along a path, so in one try each variable mostly copies its parents' sum
            weights = np.eye(size)[sum(np.indices(rows, sparse=True)) % size]
        table = (1 + rng.multinomial(total - size, weights)) / total
        if labelled and (first := tied_rows(labelled, [*above, name], labels)) is not None:
            table = table.reshape(-1, size)[first].reshape(sizes)
        cpts[name] = above, table
    return Network(cpts, labels, latent=[name for name in parents if name in graph.latent or name not in states])


def completed(model: Network, needed: set[str], graph: Graph, fewest: States) -> Network:
    """The model with all the graph's variables. Those that cannot matter have no parents, and equal chances."""
    states = {**fewest, **{name: model.states[name] for name in model.nodes if name in needed}}
    cpts = {
        name: model.cpts[name] if name in needed else ((), np.full(len(labels), 1 / len(labels)))
        for name, labels in states.items()
    }
    return Network(cpts, states, latent=[name for name in states if name in graph.latent or name not in fewest])
