"""Identification and d-separation beside the peers, and the sizes that have targets of their own, in processor time.

python benchmarks/identification.py [--peers antecedent pyAgrum y0]
"""

import argparse
import multiprocessing
import random
import resource
import sys
from functools import partial
from pathlib import Path

from timing import duration, processor_time, race, report

import docalc as dc

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from families import front_doors, hard_separations, napkins, sparse, treatments_in_turn

PATIENCE = 10  # seconds, after which a peer is left out of a row and of the larger ones in its family
MEMORY = 4 << 30  # bytes, likewise
SEEDS = range(5)


def treatments(nodes):
    return [name for name in nodes if name[0] == "X"]


def identify(nodes, directed, bidirected):
    graph = dc.Graph(nodes=nodes, directed=directed, bidirected=bidirected)
    return dc.identify(f"P(Y | do({', '.join(treatments(nodes))}))", graph)


def docalc(nodes, directed, bidirected):
    return identify(nodes, directed, bidirected).formula


def checked(nodes, directed, bidirected):
    return identify(nodes, directed, bidirected).require()


def antecedent(nodes, directed, bidirected):
    from antecedent.graph import Admg
    from antecedent.transport import advanced

    graph, diagram = Admg.from_edges(nodes, directed, bidirected), advanced.SelectionDiagram("s", "t", nodes)
    return advanced.identify_classical(graph, diagram, outcomes=["Y"], treatments=treatments(nodes)).formula


def pyagrum(nodes, directed, bidirected):
    import pyagrum as gum

    dag = gum.BayesNet()
    for name in nodes:
        dag.add(name, 2)
    dag.addArcs(directed)
    model = gum.CausalModel(dag, [(f"U{i}", list(edge)) for i, edge in enumerate(bidirected)], True)
    return gum.CausalImpact(model, on="Y", doing=set(treatments(nodes))).isIdentified()


def y0(nodes, directed, bidirected):
    from y0.algorithm.identify import identify_outcomes
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    graph = NxMixedGraph.from_str_edges(nodes=nodes, directed=directed, undirected=bidirected)
    return identify_outcomes(graph, set(map(Variable, treatments(nodes))), Variable("Y"))


PEERS = {"antecedent": antecedent, "pyAgrum": pyagrum, "y0": y0}


def edge_lists(graph):
    return sorted(graph.nodes), list(graph.directed), list(graph.bidirected)


def each(function, inputs):
    return [function(*arguments) for arguments in inputs]


def finishes(job):
    """Try it in a process of its own first, since a peer may never return, or fill the memory."""

    def limited():
        resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        job()

    process = multiprocessing.get_context("fork").Process(target=limited)
    process.start()
    process.join()
    return process.exitcode == 0


def identification(peers):
    families = {
        "sparse": {size: [sparse(size, seed) for seed in SEEDS] for size in (10, 30, 100, 300, 1000, 3000)},
        "confounded": {size: [sparse(size, seed, confounded=True) for seed in SEEDS] for size in (30, 100, 300, 1000)},
        "treatments in turn": {count: [treatments_in_turn(count)] for count in (15, 50, 150)},
        "napkins": {depth: [napkins(depth)] for depth in (1, 4, 8)},
        "front doors": {depth: [front_doors(depth)] for depth in (4, 20)},
    }
    for function in (docalc, *peers.values()):
        function(*edge_lists(front_doors(1)))
    rows, with_check = {}, {}
    for family, sizes in families.items():
        running = dict(peers)
        for size, graphs in sizes.items():
            inputs = [edge_lists(graph) for graph in graphs]
            if family == "treatments in turn" and size > 15:
                running.pop("pyAgrum", None)  # it would allocate a table over all the outcome's parents
            running = {name: peer for name, peer in running.items() if finishes(partial(each, peer, inputs))}
            functions = {"docalc": docalc, "": checked} | running
            jobs = {name: partial(each, function, inputs) for name, function in functions.items()}
            times = race(jobs, seconds=0.25, clock=processor_time, warm=True)
            rows[f"{family} {size}"] = row = {name: taken / len(inputs) for name, taken in times.items()}
            fastest = [row[name] for name in running]
            with_check[f"{family} {size}"] = {"docalc": row.pop("")} | (
                {"fastest peer": min(fastest)} if fastest else {}
            )
    report("Identification: edge lists in, formula out", rows)
    report("The same, with the proof written out and checked", with_check)


CIFLY_RULES = """
EDGES --> <--, <->
SETS X, Z
START <-- AT X
OUTPUT ...

-->, <-> | <--, <-> | current in Z
...      | ...      | current not in Z
"""


def random_separations(graph):
    rng = random.Random(len(graph.nodes))
    picks = [rng.sample(graph.nodes, 2 + rng.randint(0, len(graph.nodes) // 5)) for _ in range(100)]
    return [(x, y, given) for x, y, *given in picks]


def separation(title, queries_on):
    import ciflypy

    rules = ciflypy.Ruletable(CIFLY_RULES, table_as_string=True)
    rows = {}
    for size in (30, 300, 3000):
        graph = sparse(size)
        number = {name: index for index, name in enumerate(graph.nodes)}
        edges = {"-->": graph.directed, "<->": graph.bidirected}
        theirs = ciflypy.Graph({kind: [(number[a], number[b]) for a, b in e] for kind, e in edges.items()}, rules)

        def cifly(x, y, given, number=number, theirs=theirs):
            return number[y] not in ciflypy.reach(theirs, {"X": number[x], "Z": [number[z] for z in given]}, rules)

        queries = queries_on(graph)
        answers = each(graph.d_separated, queries)
        assert answers == each(cifly, queries)
        jobs = {"docalc": partial(each, graph.d_separated, queries), "CIfly": partial(each, cifly, queries)}
        rows[f"{size} nodes, {sum(answers)} separated"] = race(jobs, clock=processor_time)
    report(title, rows)


def scale():
    jobs = {
        "A checked proof at 1,000 nodes": (sparse(1000), lambda result: result.proof),
        "A checked proof for 500 treatments in turn": (treatments_in_turn(500), lambda result: result.proof),
        "50 nested napkins, checked and printed": (napkins(50), lambda result: result.text()),
        "A printed formula at 10,000 nodes": (sparse(10_000), lambda result: str(result.formula)),
    }
    print("\n### Scale\n\n| Job, from edge lists | Time |\n|---|---|")
    for label, (graph, finish) in jobs.items():
        job = partial(lambda lists, finish: finish(identify(*lists)), edge_lists(graph), finish)
        print(f"| {label} | {duration(race({label: job}, 1, clock=processor_time)[label])} |")
    print(f"\nPeak memory of the process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    chosen = parser.parse_args().peers
    scale()
    separation("100 d-separations across a wall of given nodes", hard_separations)
    separation("The same, with five more given nodes anywhere", partial(hard_separations, scattered=5))
    separation("100 d-separations, given up to a fifth of the nodes at random", random_separations)
    identification({name: PEERS[name] for name in chosen})
