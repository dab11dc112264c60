"""Random policies, with the models in which they replace a mechanism."""

import copy
import itertools

import numpy as np
from multisource.problems import term
from multisource.rank import Tangents
from trees import tree

import docalc as dc


def random_policy(rng, graph, model):
    """A policy, and the model in which it holds."""
    changed, tables = copy.copy(model), {}
    changed.cpts, changed._joints = dict(model.cpts), {}
    for x in rng.sample(graph.nodes[:-1], rng.choice([1, 1, 2])):
        earlier = graph.nodes[: graph.nodes.index(x)]
        inputs = rng.sample(earlier, rng.randint(0, min(2, len(earlier))))
        shape = [model.size[z] for z in inputs]
        table = np.random.default_rng(rng.randrange(99)).dirichlet([1] * model.size[x], shape)
        changed.cpts[x] = [*inputs, x], table
        tables[x] = inputs, {row: dict(enumerate(table[row])) for row in itertools.product(*map(range, shape))}
    return dc.Policy(tables), changed


def policy_moves(asked, latent_states):
    model, rng = Tangents(asked.graph, 24, latent_states), np.random.default_rng(0)
    known, own, sides = model.gradients(tree(term(asked.graph.nodes))), model.tables, []
    for inputs in asked.policies.values():
        chances = {x: rng.dirichlet([1, 1], [2] * len(z)) for x, z in inputs.items()}
        model.tables = own | {x: (chances[x], [*map(model.axis.get, [*z, x])]) for x, z in inputs.items()}
        sides.append(model.gradients(asked.query))
    wanted = sides[0] - sum(sides[1:])
    return np.abs(wanted - known @ np.linalg.lstsq(known, wanted, rcond=1e-13)[0]).max() > 1e-9
