"""Random graphs, data and models for features.py, which seeds `rng` for each row. Files go in the current folder."""

import random
from pathlib import Path

import numpy as np
import pandas as pd

import docalc as dc

rng = random.Random()


def generator():
    return np.random.default_rng(rng.getrandbits(32))


def saved(text, path):
    Path(path).write_text(text)
    return path


def as_csv(frame):
    frame.to_csv("rows.csv", index=False)
    return "rows.csv"


def diagram(size, core="X -> Y", confounded=0.25):
    """Two parents to a node among the ten before it. X stands in the middle and Y at the end, joined by the core."""
    names = [f"V{at}" for at in range(size)]
    names[size // 2], names[-1] = "X", "Y"

    def edges(heads):
        return [(rng.choice(names[max(0, at - 10) : at]), names[at]) for at in heads]

    heads = [*range(1, size)]
    core, hidden = dc.Graph(core), edges(rng.sample(heads, int(confounded * size)))
    return core.replace(directed=[*core.directed, *edges(2 * heads)], bidirected=[*core.bidirected, *hidden])


def dag(size, core="X -> Y"):
    return diagram(size, core, confounded=0)


def factors(size):
    graph = dag(size // 4 + 1)
    return dc.Graph(directed=[*graph.directed, *((a, a + b) for a in graph.nodes for b in "abc")], latent=graph.nodes)


def rows(graph, count=5_000, states=2, blanks=0.0, **own):
    """Each variable is a random mix of its causes and noise, cut into so many states. With 0 it stays continuous."""
    graph, data, noise = dc.Graph(str(graph)), {}, generator()
    shared = {edge: noise.normal(size=count) for edge in graph.bidirected}
    for name in graph.nodes:
        causes = [data[parent] for parent in graph.parents(name)] + [shared[edge] for edge in shared if name in edge]
        score = sum(noise.normal() * (each - each.mean()) / each.std() for each in causes) + noise.normal(size=count)
        data[name] = score.argsort().argsort() * cuts // count if (cuts := own.get(name, states)) else score.round(4)
    frame = pd.DataFrame(data).drop(columns=[*graph.latent])
    return as_csv(frame.convert_dtypes().mask(noise.random(frame.shape) < blanks) if blanks else frame)


def ratings(states, count=100_000):
    """Z, X, M and Y, with a weight. Their ties are weak, so that every pair of states occurs."""
    noise = generator()
    z = noise.integers(states, size=count)
    x, m, y = (np.where(noise.random(count) < 0.1, z, noise.integers(states, size=count)) for _ in range(3))
    return pd.DataFrame({"Z": z, "X": x, "M": m, "Y": y, "weight": noise.uniform(1, 3, count).round(3)})


def patients(count):
    """Covariates of every kind, the treatments X and dose, the outcomes Y and D, and a survey's design."""
    noise = generator()
    age, income = noise.integers(18, 90, count), noise.lognormal(10, 1, count).round(2)
    region, visits = noise.choice(["north", "east", "south", "west"], count), noise.poisson(2, count).clip(max=3)
    smoker = (noise.random(count) < 0.3) * 1
    risk = (age - 50) / 40 + smoker / 2 + (region == "east") / 3 + visits / 8 - np.log(income) / 10
    x, dose = (noise.logistic(size=count) < risk) * 1, (risk + noise.normal(size=count)).round(3)
    y = (x + np.sin(2 * risk) + noise.normal(size=count)).round(3)
    covariates = {"age": age, "income": income, "region": region, "smoker": smoker, "visits": visits}
    design = {"weight": noise.uniform(1, 3, count).round(3), "site": noise.integers(count // 20, size=count)}
    return pd.DataFrame(covariates | {"X": x, "dose": dose, "Y": y, "D": (y > 1) * 1} | design)


def follow_up(count, periods, continuous):
    """A survival curve's query, graph and data, with censoring and one confounder."""
    noise = generator()
    z = noise.normal(size=count) if continuous else noise.integers(3, size=count)
    x = (noise.logistic(size=count) < z / 3) * 1
    columns, edges, alive = {"Z": z, "X": x}, ["Z -> X"], np.ones(count, bool)
    for t in range(periods):
        for name, odds in (f"C{t}", z / 4 - 4.5), (f"Y{t}", z / 3 - x / 2 - 3.5):
            edges.append(f"{{{' '.join(columns)}}} -> {name}")
            columns[name] = np.where(alive, noise.logistic(size=count) < odds, np.nan)
            alive &= columns[name] == 0
    outcomes, uncensored = (", ".join(f"{name}{t}=0" for t in range(periods)) for name in "YC")
    return f"P({outcomes} | do(X, {uncensored}))", "; ".join(edges), as_csv(pd.DataFrame(columns))


def network(size):
    graph = dag(size)
    dc.Network.fit(graph, rows(graph, 1_000, 3), prior=1).write("network.bif")
    return "network.bif"


def equations(size):
    graph = dag(size)
    terms = {name: [f"{rng.random():.2f}*{parent}" for parent in graph.parents(name)] for name in graph.nodes}
    return saved("\n".join(f"{name} = {' + '.join([*terms[name], 'Normal(0, 1)'])}" for name in terms), "model.scm")
