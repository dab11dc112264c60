"""Identification under labels: small graphs beside dosearch, and large graphs alone.

    python benchmarks/contexts.py [PROBLEMS [SECONDS]]

The comparison needs Rscript and the R package dosearch, whose search gets SECONDS for each problem.
"""

import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations

from sources import DOSEARCH, long_graph
from timing import duration

import docalc as dc


def labelled(rng, names, directed, confounded, count):
    """A latent for each confounded pair, and labels near them, mostly in pairs with a variable at both states."""
    latent = [f"U{number}" for number in range(len(confounded))]
    edges = [*directed, *((u, end) for u, pair in zip(latent, confounded, strict=True) for end in pair)]
    ends = {end for pair in confounded[:3] for end in pair}
    options = [(name, (a, b)) for name, head in directed if head in ends for a, b in edges if b == head and a != name]
    absent = {}
    while len(absent) < min(count, len({edge for _, edge in options})):
        name, first = rng.choice(options)
        for state, edge in enumerate([first, rng.choice([edge for other, edge in options if other == name])]):
            if len(absent) < count:
                absent.setdefault(edge, [{name: state}])
    return dc.Graph(nodes=names, directed=edges, latent=latent, absent=absent, states=dict.fromkeys(names, "0,1"))


def small(rng):
    names = [f"V{node}" for node in range(rng.randint(3, 5))]
    directed = [pair for pair in combinations(names, 2) if rng.random() < 0.6]
    graph = labelled(rng, names, directed, [rng.sample(names, 2) for _ in range(rng.randint(1, 3))], rng.randint(2, 4))
    return graph, rng.choice(names[:-1]), names[-1]


def large(rng, size, count):
    names, directed, bidirected, x, _ = long_graph(rng, size)
    bidirected.sort(key=lambda pair: (pair not in directed or pair[0] != x, x not in pair))
    return labelled(rng, names, directed, bidirected, count), x, names[-1]


def turning_on_labels(make, count):
    """Problems that have no formula without the labels, and one without the labelled edges."""
    while count:
        graph, x, y = make()
        unlabelled = graph.replace(directed=set(graph.directed) - set(graph.absent))
        without, least = (
            dc.identify(f"P({y}|do({x}))", each).formula for each in (graph.replace(absent={}), unlabelled)
        )
        if least and not without:
            count -= 1
            yield graph, x, y


def timed(graph, x, y):
    """Whether the kernel accepts a proof, and the time from the texts to that."""
    text, start = str(graph), time.process_time()
    return dc.identify(f"P({y}|do({x}))", text).identified, time.process_time() - start


def for_dosearch(graph, x, y):
    """It writes an intervention as a node, in whose context the treatment's other edges are absent."""
    lines = [f"I_{x} -> {x}"]
    for tail, head in graph.directed:
        label = [f"{name} = {state}" for ((name, state),) in graph.absent.get((tail, head), ())]
        label += [f"I_{x} = 1"] * (head == x)
        lines.append(f"{tail} -> {head}" + " : " * bool(label) + "&".join(label))
    return f"p({','.join(graph.observed)})\tp({y}|{x},I_{x}=1)\t{';'.join(lines)}\n"


def main(count=200, seconds=5):
    rng = random.Random(0)
    problems = list(turning_on_labels(lambda: small(rng), count))
    ours = [timed(*problem) for problem in problems[:1] + problems][1:]
    print(f"docalc identifies {sum(found for found, _ in ours)} of {count}.")
    if shutil.which("Rscript"):
        # Semicolons part the lines on the way to R, so & stands for those within a label.
        script = DOSEARCH.replace("  start <-", '  p <- gsub("&", ";", p)\n  start <-')
        given = "".join(for_dosearch(*problem) for problem in problems)
        run = subprocess.run(
            ["Rscript", "-e", script, str(seconds)], input=given, text=True, capture_output=True, check=True
        )
        theirs = [(found == "TRUE", float(taken)) for found, taken in map(str.split, run.stdout.splitlines())]
        print(
            "\n| docalc finds | dosearch finds | Problems | docalc, median | dosearch, median |\n|---|---|---|---|---|"
        )
        kinds = [(one[0], other[0]) for one, other in zip(ours, theirs, strict=True)]
        for kind, number in sorted(Counter(kinds).items(), reverse=True):
            times = (
                [taken for (_, taken), its in zip(side, kinds, strict=True) if its == kind] for side in (ours, theirs)
            )
            print(f"| {kind[0]} | {kind[1]} | {number} | {' | '.join(duration(statistics.median(t)) for t in times)} |")
    print("\n| Observed nodes | Labels | Identified | Median | Slowest |\n|---|---|---|---|---|")
    for size, labels in (50, 5), (50, 12), (500, 5):
        results = [timed(*each) for each in turning_on_labels(lambda s=size, n=labels: large(rng, s, n), 20)]
        found, times = zip(*results, strict=True)
        median, slowest = duration(statistics.median(times)), duration(max(times))
        print(f"| {size} | {labels} | {sum(found)} of 20 | {median} | {slowest} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
