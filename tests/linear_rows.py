"""Random linear models of a graph, with their covariances and with rows that have exactly those."""

import numpy as np

import docalc as dc


def random_graph(seed, size=6, cycles=True, latents=1):
    random, names = np.random.default_rng(seed), "ABCDEFGHIJ"[:size]
    pairs = [(a, b) for a in names for b in names if a < b]
    directed = [pair for pair in pairs if random.random() < 0.35]
    directed += [(b, a) for a, b in pairs if cycles and random.random() < 0.05]
    bidirected = [pair for pair in pairs if random.random() < 0.12]
    return dc.Graph(nodes=[*names], directed=directed, bidirected=bidirected, latent=[*names[: seed % (latents + 1)]])


class RandomModel:
    def __init__(self, graph, seed=0):
        self.graph, self.random = dc.Graph(str(graph)), np.random.default_rng(seed)
        self.at = {name: place for place, name in enumerate(self.graph.nodes)}
        self.slopes, noise = np.zeros((2, len(self.at), len(self.at)))
        for matrix, edges in (self.slopes, self.graph.directed), (noise, self.graph.bidirected):
            for a, b in edges:
                matrix[self.at[a], self.at[b]] = self.random.choice([-1, 1]) * self.random.uniform(0.4, 0.9)
        noise += noise.T
        noise += np.diag(abs(noise).sum(0) + 0.5)
        self.mixing = np.linalg.cholesky(noise).T @ np.linalg.inv(np.eye(len(noise)) - self.slopes)
        self.covariance = self.mixing.T @ self.mixing

    def partial(self, a, b, given=()):
        places = [self.at[name] for name in (a, b, *given)]
        return np.linalg.inv(np.linalg.inv(self.covariance[np.ix_(places, places)])[:2, :2])[0, 1]

    def effect(self, x, y):
        slopes = self.slopes.copy()
        slopes[:, self.at[x]] = 0
        return np.linalg.inv(np.eye(len(slopes)) - slopes)[self.at[x], self.at[y]]

    def rows(self, count, exact=False):
        """The errors are skewed, so that nothing passes by being normal."""
        errors = self.random.exponential(size=(count, len(self.at))) - 1
        if exact:
            errors = np.linalg.qr(errors - errors.mean(0))[0] * count**0.5
        return {name: errors @ self.mixing[:, self.at[name]] for name in self.graph.observed}
