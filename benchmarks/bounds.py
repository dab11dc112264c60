"""Do the bounds contain the truth, and how long do they take? Usage: python benchmarks/bounds.py [MODELS]"""

import sys
from collections import Counter
from itertools import count, islice
from pathlib import Path

import numpy as np
from timing import duration, race

import docalc as dc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from random_bounds import assuming_trial, trial

EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
INSTRUMENT = "Z -> X -> Y; X <-> Y"


def containment(models, trial):
    """Only queries with no formula count, since the others are estimates."""
    tally, seed = Counter(), 0
    while tally["Models"] < models:
        if outcome := trial(seed):
            tally.update({"Models": 1, "Contain the truth": int(outcome.contains), "Sharp": int(outcome.bounds.sharp)})
        seed += 1
    print(f"| {' | '.join(tally)} |\n|---|---|---|\n| {' | '.join(map(str, tally.values()))} |")


def coverage(models, trial):
    print("\n| Rows | Bounds contain the truth | Coverage of the 95% interval |\n|---|---|---|")
    for rows in (200, 5000):
        outcomes = list(islice(filter(None, (trial(seed, rows) for seed in count())), models))
        shares = np.mean([(outcome.contains, outcome.covered) for outcome in outcomes], axis=0)
        print(f"| {rows:,} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)


def simulated(graph, states, rows=100_000):
    """Each variable follows a random mix of its causes, and noise."""
    rng, data = np.random.default_rng(0), {}
    shared = {edge: rng.normal(size=rows) for edge in graph.bidirected}
    for name in graph.nodes:
        causes = [data[parent] / states.get(parent, 2) * 4 for parent in graph.parents(name)]
        causes += [noise for edge, noise in shared.items() if name in edge]
        score = sum(rng.normal() * cause for cause in causes) + rng.normal(size=rows)
        data[name] = score.argsort().argsort() * states.get(name, 2) // rows
    return data


def cases():
    covariate = INSTRUMENT + "; C -> {Z X Y}"
    yield "instrument", EFFECT, INSTRUMENT, {}
    yield "instrument with 20 states", EFFECT, INSTRUMENT, {"Z": 20}
    yield "instrument, 4 states each", EFFECT, INSTRUMENT, dict.fromkeys("ZXY", 4)
    yield "instrument, 8 states each", EFFECT, INSTRUMENT, dict.fromkeys("ZXY", 8)
    yield "bow, 20 states each", EFFECT, "X -> Y; X <-> Y", dict.fromkeys("XY", 20)
    yield "instrument, 18 x 2 x 18", EFFECT, INSTRUMENT, dict.fromkeys("ZY", 18)
    for many in (4, 8):
        names = " ".join(f"C{index}" for index in range(many))
        yield f"instrument, {many} covariates", EFFECT, covariate.replace("C", f"{{{names}}}"), {}
    yield "necessity, a covariate", "P(Y_{X=0}=0 | X=1, Y=1)", covariate, {"C": 10}
    yield "two districts", "P(Y_{X=1}=1, Y_{X=0}=0)", "X -> M -> Y; X <-> M", {}
    for size in (30, 300):
        rng, names = np.random.default_rng(size), [*(f"V{index}" for index in range(size - 2)), "X", "Y"]
        edges = [
            f"{names[rng.integers(index)]} {arrow} {names[index]}"
            for index in range(1, size)
            for arrow in ("->", "->", "<->")
        ]
        yield f"random, {size} nodes", EFFECT, "; ".join([*edges, INSTRUMENT]), {}


def times():
    print("\n| Input | Time | Sharp | Width |\n|---|---|---|---|")
    for label, query, text, states in cases():
        graph = dc.Graph(text)
        arguments = query, graph, simulated(graph, states)
        found = dc.bounds(*arguments)
        taken = race({"docalc": lambda arguments=arguments: dc.bounds(*arguments)})["docalc"]
        print(f"| {label} | {duration(taken)} | {found.sharp} | {found.upper - found.lower:.3f} |", flush=True)


if __name__ == "__main__":
    models = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for title, draw in ("The graph alone", trial), ("With monotonicity or several sources", assuming_trial):
        print(f"\n{title}\n")
        containment(models, draw)
        coverage(models, draw)
    times()
