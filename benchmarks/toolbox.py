"""Time the graphical toolbox, from a graph in memory to the first answer: python benchmarks/toolbox.py"""

import random
from functools import partial
from itertools import islice

import networkx as nx
from timing import duration, processor_time, race, report

import docalc as dc
from docalc.criteria.adjustment import adjustment_variables


def long_graph(size):
    """Each node has two parents among the ten before it, and the treatment stands half-way."""
    rng = random.Random(size)
    while True:
        edges = [(f"V{rng.randrange(max(0, b - 10), b)}", f"V{b}") for b in range(1, size) for _ in range(2)]
        graph = dc.Graph(directed=edges, exposure=f"V{size // 2}", outcome=f"V{size - 1}")
        if graph.exposure <= set(graph.ancestors(graph.outcome)) - set(graph.parents(graph.outcome)):
            return graph


def wide_graph(size):
    """Many separate back-door paths and mediators, so that every set is large."""
    edges = []
    for i in range(size // 3):
        edges += [(f"A{i}", "X"), (f"A{i}", f"B{i}"), (f"B{i}", "Y"), ("X", f"M{i}"), (f"M{i}", "Y")]
    return dc.Graph(directed=edges, exposure="X", outcome="Y")


def networkx_set(dag, x, y):
    back_door = dag.copy()
    back_door.remove_edges_from(dag.out_edges(x))
    return nx.find_minimal_d_separator(back_door, x, y, restricted=set(dag) - nx.descendants(dag, x))


def first(function, count=1):
    return lambda graph: list(islice(function(graph), count))


TOOLS = {
    "100 adjustment sets": first(dc.adjustment_sets, 100),
    "check a set": dc.check_adjustment,
    "cheapest set": dc.cheapest_adjustment_set,
    "optimal set": dc.optimal_adjustment_set,
    "required and forbidden": adjustment_variables,
    "first front-door set": first(dc.front_door_sets),
    "first instrument": first(dc.instruments),
    "first separator": first(dc.separators),
    "100 independences": first(dc.implied_independences, 100),
    "first open path": first(dc.open_paths),
    "SWIG": lambda graph: graph.swig(graph.exposure),
    "print the graph and read it back": lambda graph: dc.Graph(str(graph)),
}


def main():
    graphs = {
        f"{name} {size:,}": family(size)
        for name, family in (("long", long_graph), ("wide", wide_graph))
        for size in (30, 300, 3000)
    }
    rows = {}
    for label, graph in graphs.items():
        peer = partial(networkx_set, graph.to_networkx(), *graph.exposure, *graph.outcome)
        rows[label] = race(
            {"docalc": partial(first(dc.adjustment_sets), graph), "networkx": peer}, 0.2, clock=processor_time
        )
    report("The first minimal adjustment set", rows)
    larger = ["long 300", "long 3,000", "wide 300", "wide 3,000"]
    print(f"\n### The other tools\n\n| Tool | {' | '.join(larger)} |\n|{'---|' * (len(larger) + 1)}")
    for name, tool in TOOLS.items():
        times = race({label: partial(tool, graphs[label]) for label in larger}, 0.1, clock=processor_time)
        print(f"| {name} | {' | '.join(map(duration, times.values()))} |")


if __name__ == "__main__":
    main()
