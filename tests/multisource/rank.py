"""A judge of refusals: whether some change to a random model moves the query and none of the sources.

It compares derivatives at one random point, where their rank is locally constant. So if the query's gradient lies
outside the span of the sources', there are two positive models that agree on the sources and differ on the query.
"""

from itertools import combinations

import numpy as np
from multisource.problems import term
from trees import tree

import docalc as dc
from docalc.kernel.terms import Difference, Term

_STEP = 1e-30  # a complex step gives derivatives without cancellation


class Tangents:
    """A model with binary variables and a latent for each bidirected edge, nudged in many directions at once."""

    def __init__(self, graph, directions, latent_states, seed=0):
        rng, self.names = np.random.default_rng(seed), list(graph.nodes)
        self.axis = {name: axis for axis, name in enumerate([*self.names, *graph.bidirected], 1)}
        self.tables = {}
        for node in self.axis:
            named = node in self.names
            family = [*graph.parents(node), *(e for e in graph.bidirected if node in e), node] if named else [node]
            sizes = [2 if member in self.names else latent_states for member in family]
            table = 0.02 + rng.random(sizes) ** (3 if named else 1)
            table = table * (1 + 1j * _STEP * rng.normal(size=[directions, *sizes]))
            self.tables[node] = table / table.sum(-1, keepdims=True), [0, *map(self.axis.get, family)]

    def value(self, query):
        """An array with an axis for the directions and one for each variable."""
        if not isinstance(query, Term):
            one, other = map(self.value, query.children)
            return one - other if isinstance(query, Difference) else one / other
        acted = {event.variable for event in query.do}
        operands = [
            part
            for node, table in self.tables.items()
            for part in ((np.ones(2), [self.axis[node]]) if node in acted else table)
        ]
        joint = np.einsum(*operands, range(len(self.names) + 1), optimize=("greedy", 10**8))

        def margin(events):
            kept = acted | {event.variable for event in events}
            return joint.sum(tuple(self.axis[name] for name in self.names if name not in kept), keepdims=True)

        table = margin(query.events) / margin(query.given)
        for name, state, _ in query.events:
            table = table.take([int(state)], self.axis[name]) if isinstance(state, str) else table
        return table

    def gradients(self, query):
        table = self.value(query)
        return table.imag.reshape(len(table), -1) / _STEP


def moves_alone(graph, query, sources):
    """Missing values are ignored, which only makes the sources tell more."""
    query = tree(query)
    directions = 8 + sum(2 ** len(source.events) for source in sources)
    for latent_states in (2, 3, 5):
        model = Tangents(graph, directions, latent_states)
        known, wanted = np.hstack([model.gradients(source) for source in sources]), model.gradients(query)
        rest = wanted - known @ np.linalg.lstsq(known, wanted, rcond=1e-13)[0]
        if np.abs(rest).max() > 1e-9:
            return True
    return False


def confirmed(result, sources=None):
    """Whether a refusal holds in a random model of the graph, or of one with fewer edges.

    Fewer edges can be needed: in a selected sample, independent causes of one variable give away the selection in most
    binary models, but not in those where one cause is idle. docalc only proposes the edges to drop.
    """
    graph, query, sources = result.graph, result.query, sources or result.answer.problem.sources
    for kind in ("directed", "bidirected"):
        for edge in getattr(graph, kind):
            fewer = graph.replace(**{kind: [other for other in getattr(graph, kind) if other != edge]})
            if dc.identify(query, fewer, map(dc.Expression, sources)).status == "not identifiable":
                graph = fewer
    return moves_alone(graph, query, sources) or moves_alone(result.graph, query, sources)


def hidden_by_blanks(graph, query, missing):
    """Whether some change to a random model moves the query, and no probability of a row with its blanks."""
    patterns = []
    for lost in (lost for count in range(len(missing) + 1) for lost in combinations(missing, count)):
        states = [f"{flag}={int(name not in lost)}" for name, flag in missing.items()]
        patterns.append(term([name for name in graph.nodes if name not in (*lost, *missing.values())] + states))
    for latent_states in (2, 4):
        model = Tangents(graph, 8 + 2 ** len(graph.nodes), latent_states)
        known = np.hstack([model.gradients(dc.parse(each).expr) for each in patterns])
        wanted = model.gradients(dc.parse(query).expr)
        if np.abs(wanted - known @ np.linalg.lstsq(known, wanted, rcond=1e-13)[0]).max() > 1e-9:
            return True
    return False
