"""Identification in the PAGs of random diagrams: the processor time from the PAG's text to a checked answer.

python benchmarks/pags.py
"""

import random
import statistics
import time

from timing import duration

import docalc as dc


def diagram(rng, size):
    """About two parents to a node and a confounder to every third, among the twenty nodes before it."""
    names = [f"V{node}" for node in range(size)]

    def edges(count):
        heads = (rng.randrange(1, size) for _ in range(count))
        return [(names[rng.randrange(max(head - 20, 0), head)], names[head]) for head in heads]

    return dc.Graph(nodes=names, directed=edges(2 * size), bidirected=edges(size // 3))


def main():
    print("| Nodes | Identified | Not identifiable | Median | Slowest |\n|---|---|---|---|---|")
    dc.identify("P(Y | do(X))", "X @-> Y").text()  # loads the modules
    for size, count in (8, 200), (30, 100), (300, 30):
        rng, times, statuses = random.Random(size), [], []
        for _ in range(count):
            graph = diagram(rng, size)
            outcome = max(graph.nodes, key=lambda name: len(graph.ancestors(name)))
            treatments = rng.sample(graph.ancestors(outcome)[:-1], rng.choice([1, 2]))
            query, text = f"P({outcome} | do({', '.join(treatments)}))", str(dc.learn(graph, "fci"))
            start = time.process_time()
            statuses.append(dc.identify(query, text).status)
            times.append(time.process_time() - start)
        counts = f"{statuses.count('identified')} | {statuses.count('not identifiable')}"
        print(f"| {size} | {counts} | {duration(statistics.median(times))} | {duration(max(times))} |", flush=True)


if __name__ == "__main__":
    main()
