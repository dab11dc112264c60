"""Structure learning beside pyAgrum and causal-learn: time, and wrong adjacencies over several samples.

python benchmarks/learning.py FOLDER [SAMPLES], where the folder holds sachs, insurance and alarm as .bif.gz.
"""

import io
import statistics
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from timing import processor_time, race, report

import docalc as dc

ROWS = 10_000


def with_docalc(method, data):
    return [edge for edges in dc.learn(data, method).edges.values() for edge in edges]


def with_pyagrum(search, data):
    learner = pyagrum.BNLearner(data)
    getattr(learner, search)()
    return [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]


def with_causal_learn(data):
    codes = np.array([data[name].cat.codes for name in data]).T
    return [data.columns[ends] for ends in np.argwhere(pc(codes, 0.05, "chisq", show_progress=False).G.graph)]


def with_causal_learn_fci(data):
    codes = np.array([data[name].cat.codes for name in data]).T
    with redirect_stdout(io.StringIO()):  # it prints the edges that it orients
        graph, _ = fci(codes, "chisq", 0.05, show_progress=False)
    return [data.columns[ends] for ends in np.argwhere(graph.graph)]


RACES = {
    "Hill climbing": {
        "docalc": partial(with_docalc, "hill-climb"),
        "pyAgrum": partial(with_pyagrum, "useGreedyHillClimbing"),
        "pyAgrum tabu": partial(with_pyagrum, "useLocalSearchWithTabuList"),
    },
    "PC": {"docalc": partial(with_docalc, "pc"), "causal-learn": with_causal_learn},
    "FCI": {"docalc": partial(with_docalc, "fci"), "causal-learn": with_causal_learn_fci},
}


def main(folder, samples=5):
    networks = {name: dc.Network.read(Path(folder) / f"{name}.bif.gz") for name in ("sachs", "insurance", "alarm")}
    drawn = {name: [net.sample(ROWS, seed=100 + i) for i in range(int(samples))] for name, net in networks.items()}
    for title, learners in RACES.items():
        times = {
            name: race({who: partial(learn, frames[0]) for who, learn in learners.items()}, 3, 9, processor_time)
            for name, frames in drawn.items()
        }
        report(f"{title} on {ROWS:,} rows of a data frame", times)
        print(f"\n| Wrong adjacencies, mean of {samples} | {' | '.join(learners)} |\n|---|{'---|' * len(learners)}")
        for name, frames in drawn.items():
            true = set(map(frozenset, networks[name].graph.directed))
            wrong = [[len(true ^ set(map(frozenset, learn(data)))) for data in frames] for learn in learners.values()]
            print(f"| {name} | {' | '.join(f'{statistics.mean(each):.1f}' for each in wrong)} |", flush=True)


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)  # or its threads' waiting would count as processor time
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
