"""Random linear models in floating point, which share no arithmetic with docalc."""

import random
from itertools import combinations
from math import prod

import numpy as np

import docalc as dc
from docalc.kernel import terms
from docalc.kernel.worlds import subscripted

KINDS = ("plain", "tree", "cyclic", "latent")


def random_graph(kind, seed):
    rng = random.Random(f"{kind} {seed}")
    names = rng.sample("ABCDFG", rng.randint(4, 5 if kind == "cyclic" else 6))
    pairs = list(combinations(names, 2))
    directed = [pair for pair in pairs if rng.random() < (0.25 if kind == "latent" else 0.4)]
    bidirected = [pair for pair in pairs if rng.random() < {"cyclic": 0.15, "latent": 0.05}.get(kind, 0.4)]
    if kind == "tree":
        directed = [(rng.choice(names[:place]), name) for place, name in enumerate(names) if place]
        bidirected += [(names[0], name) for name in names[1:]]
    if kind == "cyclic":
        directed += [pair[::-1] for pair in rng.sample(pairs, 2)]
    if kind == "latent":
        directed += [("U", name) for name in names[1:]] + [rng.choice([("U", names[0]), (names[0], "U")])]
    return dc.Graph(nodes=names, directed=directed, bidirected=bidirected, latent=["U"] * (kind == "latent"))


class Linear:
    """Its parameters are the coefficients, the errors' covariances and variances, and the intercepts."""

    def __init__(self, graph, parameters=None):
        self.graph, self.at, size = graph, {name: i for i, name in enumerate(graph.nodes)}, len(graph.nodes)
        rng, edges, pairs = np.random.default_rng(1), len(graph.directed), len(graph.bidirected)
        if parameters is None:
            signed = rng.choice([-1, 1], edges + pairs) * rng.uniform(0.3, 0.7, edges + pairs)
            parameters = np.concatenate([signed, rng.uniform(3.6, 4.6, size), rng.normal(size=size)])
        self.parameters, self.slopes, self.errors = parameters, np.zeros((size, size)), np.zeros((size, size))
        for (a, b), value in zip(graph.directed, parameters, strict=False):
            self.slopes[self.at[b], self.at[a]] = value
        for (a, b), value in zip(graph.bidirected, parameters[edges:], strict=False):
            self.errors[self.at[a], self.at[b]] = self.errors[self.at[b], self.at[a]] = value
        self.errors += np.diag(parameters[-2 * size : -size])
        self.actual = self.world(())

    def world(self, events):
        """Each variable's weights on the errors, and its mean."""
        slopes, inputs = self.slopes.copy(), np.column_stack([np.eye(len(self.at)), self.parameters[-len(self.at) :]])
        for event in events:
            slopes[self.at[event.variable]] = inputs[self.at[event.variable]] = 0
            if event.value is None:
                inputs[self.at[event.variable]] = self.outcome(event)
            else:
                inputs[self.at[event.variable], -1] = float(event.value)
        return np.linalg.solve(np.eye(len(slopes)) - slopes, inputs)

    def outcome(self, event):
        return self.world(event.world)[self.at[event.variable]]

    def covariances(self, rows):
        return np.array(rows)[:, :-1] @ self.errors @ np.array(rows)[:, :-1].T

    def partial(self, one, other, given=()):
        matrix = self.covariances([one, other, *(self.actual[self.at[name]] for name in given)])
        return matrix[0, 1] - matrix[0, 2:] @ np.linalg.solve(matrix[2:, 2:], matrix[2:, 1])

    def residual(self, residual):
        taken = sum(self.value(slope) * self.actual[self.at[slope.cause]] for slope in residual.slopes)
        return self.actual[self.at[residual.variable]] - taken

    def value(self, expr):
        done = {}
        for part in expr.parts():
            done[id(part)] = self._value(part, [done[id(child)] for child in part.children])
        return done[id(expr)]

    def _value(self, part, inner):
        match part:
            case terms.Covariance():
                return self.partial(self.actual[self.at[part.left]], self.actual[self.at[part.right]], part.given)
            case terms.Coefficient():
                return self.slopes[self.at[part.response], self.at[part.cause]]
            case terms.Slope():
                worlds = ([terms.Event(part.cause, x), *(terms.Event(name, "0") for name in part.held)] for x in "10")
                return np.subtract(*(self.world(each)[self.at[part.response], -1] for each in worlds))
            case terms.Expectation():
                rows = np.array([self.outcome(event) for event in subscripted(part).events])
                matrix, gaps = self.covariances(rows), [float(event.value) for event in part.given] - rows[1:, -1]
                return rows[0, -1] + matrix[0, 1:] @ np.linalg.solve(matrix[1:, 1:], gaps)
            case terms.Number():
                return float(part.value)
            case terms.Additive():
                return inner[0] + part.sign * inner[1]
            case terms.Ratio():
                return inner[0] / inner[1]
            case terms.Determinant():
                return np.linalg.det(part.rows(inner))
        return prod(inner)

    def is_free(self, expr):
        """Whether the value's gradient lies outside the span of those of the observed means and covariances."""

        def measured(parameters):
            model = Linear(self.graph, parameters)
            seen = model.actual[[self.at[name] for name in self.graph.observed]]
            return np.concatenate([[model.value(expr)], seen[:, -1], model.covariances(seen).ravel()])

        steps = 1e-5 * np.eye(len(self.parameters))
        gradients = np.array([measured(self.parameters + h) - measured(self.parameters - h) for h in steps]) / 2e-5
        fit = np.linalg.lstsq(gradients[:, 1:], gradients[:, 0], rcond=1e-9)[0]
        return abs(gradients[:, 1:] @ fit - gradients[:, 0]).max() > 1e-5
