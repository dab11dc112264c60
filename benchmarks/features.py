"""Every feature at a usual size and at ten times it: features.py [WORD ...] [--limit SECONDS] [--seed N] [--python]

Words pick the rows whose labels hold them, and --python leaves out the commands. Times are CPU times, from the files
to the printed result. Each comes from a process of its own, which is stopped at the limit.
"""

import argparse
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from importlib import import_module
from itertools import islice
from multiprocessing import Pipe, get_context
from pathlib import Path
from pkgutil import walk_packages

import numpy as np
import pandas as pd
from timing import duration, processor_time

import docalc as dc

DO, EFFECT = "P(Y | do(X))", "E[Y | do(X=1)] - E[Y | do(X=0)]"
BOW, INSTRUMENT, FRONT_DOOR = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y", "C -> {X Y}; X -> M -> Y; X <-> Y"
LISTED = 20
rng = random.Random()


def diagram(size, core="X -> Y", confounded=0.25):
    """Two parents to a node among the ten before it. X stands in the middle and Y at the end, joined by the core."""
    names = [f"V{at}" for at in range(size)]
    names[size // 2], names[-1] = "X", "Y"

    def edges(heads):
        return [(rng.choice(names[max(0, at - 10) : at]), names[at]) for at in heads]

    heads = [*range(1, size)]
    core, hidden = dc.Graph(core), edges(rng.sample(heads, int(confounded * size)))
    return core.replace(directed=[*core.directed, *edges(2 * heads)], bidirected=[*core.bidirected, *hidden])


def answerable(draw, query=DO, **options):
    """The first graph drawn in which the query has a formula."""
    return next(graph for graph in iter(draw, None) if dc.identify(query, graph, **options).identified)


def rows(graph, count=5_000, states=2, blanks=0.0, **own):
    """Each variable is a random mix of its causes and noise, cut into so many states. With 0 it stays continuous."""
    graph, data, noise = dc.Graph(str(graph)), {}, np.random.default_rng(rng.getrandbits(32))
    shared = {edge: noise.normal(size=count) for edge in graph.bidirected}
    for name in graph.nodes:
        causes = [data[parent] for parent in graph.parents(name)] + [shared[edge] for edge in shared if name in edge]
        score = sum(noise.normal() * (each - each.mean()) / each.std() for each in causes) + noise.normal(size=count)
        data[name] = score.argsort().argsort() * cuts // count if (cuts := own.get(name, states)) else score.round(4)
    frame = pd.DataFrame(data).drop(columns=[*graph.latent]).convert_dtypes()
    frame.mask(noise.random(frame.shape) < blanks).to_csv(path := f"rows{rng.getrandbits(32)}.csv", index=False)
    return path


def network(size):
    graph = diagram(size, confounded=0)
    dc.Network.fit(graph, rows(graph, 1_000, 3), prior=1).write("network.bif")
    return "network.bif"


def equations(size):
    graph = diagram(size, confounded=0)
    terms = {name: [f"{rng.random():.2f}*{parent}" for parent in graph.parents(name)] for name in graph.nodes}
    return saved("\n".join(f"{name} = {' + '.join([*terms[name], 'Normal(0, 1)'])}" for name in terms), "model.scm")


def saved(text, path):
    Path(path).write_text(text)
    return path


def job(function, command, *first, **options):
    """A call, and the command that has the same options."""
    if "graph" in options:
        options["graph"] = saved(str(options["graph"]), "graph.dagitty")
    words = [*command.split(), *map(str, first)]
    for name, value in options.items():
        each = (
            map("=".join, value.items()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
        )
        flag = "--" + {"sources": "source"}.get(name, name).replace("_", "-")
        words += [flag] if value is True else [word for one in each for word in (flag, str(one))]
    return partial(function, *first, **options), words


def listing(function, command, graph, **options):
    def first(graph, limit, **options):
        return [*islice(function(graph, *options.values()), limit)]

    return job(first, command, graph=graph, limit=LISTED, **options)


def identified(size, query=DO, core="X -> Y", **options):
    graph = answerable(lambda: diagram(size, core), query, **options)
    return job(dc.identify, "identify", query, graph=graph, **options)


def missing_values(count):
    """Each indicator has two causes among the other variables and the earlier indicators."""
    names = diagram(count, confounded=0).nodes
    causes = {a: [b for b in names if b != a] + [f"R{b}" for b in names[:at]] for at, a in enumerate(names)}
    graph = diagram(count, "; ".join(f"{{{' '.join(rng.sample(causes[a], 2))}}} -> R{a}" for a in names), 0)
    return job(dc.identify, "identify", f"P({', '.join(names)})", graph=graph, missing={a: f"R{a}" for a in names})


def experiments(size):
    graph = diagram(size, "Z -> X -> Y; Z <-> {X Y}")
    sources = [f"P({', '.join(graph.nodes)})", f"P({', '.join(n for n in graph.nodes if n != 'Z')} | do(Z))"]
    return job(dc.identify, "identify", DO, graph=graph, sources=sources)


def partial_sources(count):
    graph = diagram(10)
    sources = [f"P({', '.join(rest)} | do({a}))" for a, *rest in (rng.sample(graph.nodes, 5) for _ in range(count))]
    return job(dc.identify, "identify", DO, graph=graph, sources=sources)


def saved_proof(size):
    dc.identify(DO, answerable(lambda: diagram(size))).write("proof.json")
    return job(dc.Identification.read, "check", "proof.json")


def typed_proof(size):
    steps = dc.identify(DO, graph := answerable(lambda: diagram(size))).proof.steps
    text = "\n= ".join([DO, *(str(step.right) for step in steps if step.left == steps[-1].left)])
    return partial(dc.check_derivation, text, graph), job(str, "check", saved(text, "typed.txt"), graph=graph)[1]


def equivalence(size):
    formula = dc.identify(DO, graph := answerable(lambda: diagram(size))).formula
    return job(dc.equivalent, "equivalent", DO, str(formula), graph=graph)


def on_data(function, command, *first, graph, data, **options):
    """`data` holds the keywords of `rows`."""
    return job(function, command, *first, graph=graph, data=rows(graph, **data), **options)


def on_model(command, path, first, **options):
    def ask(first, network, **options):
        model = (dc.Network if network.endswith(".bif") else dc.StructuralModel).read(network)
        return getattr(model, command)(first, **options)

    return job(ask, command, first, network=path, **options)


def fitted(graph, data, output, **options):
    dc.Network.fit(graph, data, **options).write(output)


def learned(size, method, states=3):
    return job(dc.learn, "learn", data=rows(diagram(size, confounded=0), states=states), method=method)


def policy(count):
    def estimate(query, set, graph, data):
        return dc.Policy(set).estimate(query, graph, data)

    return on_data(estimate, "policy", "E[Y]", graph=FRONT_DOOR, data={"count": count}, set="X = 1 if C = 0 else 0")


def mediation(count):
    def estimate(treatment, outcome, mediator, graph, data):
        return dc.estimate(dc.natural_direct_effect(treatment, outcome, mediator), graph, data)

    graph, data = "C -> {X M Y}; X -> {M Y}; M -> Y", {"count": count, "states": 0, "X": 2}
    return on_data(estimate, "effect natural-direct", graph=graph, data=data, treatment="X", outcome="Y", mediator="M")


def factors(size):
    graph = diagram(size // 4 + 1, confounded=0)
    return dc.Graph(directed=[*graph.directed, *((a, a + b) for a in graph.nodes for b in "abc")], latent=graph.nodes)


estimated, bounded = partial(on_data, dc.estimate, "estimate", EFFECT), partial(on_data, dc.bounds, "bounds", EFFECT)
checked, fit = partial(on_data, dc.check_graph, "check-graph"), partial(on_data, fitted, "fit", output="fitted.bif")
dag, XY = partial(diagram, confounded=0), {"treatment": "X", "outcome": "Y"}
LABELLED = 'A [states="0,1"]; L [latent]; A -> {X Y}; L -> Y; L -> X [absent="A=0"]; X -> Y [absent="A=1"]'

# Each row's label says what its size counts.
FEATURES = [
    ("identify: nodes", 30, identified),
    ("identify, a refusal: nodes", 30, lambda n: job(dc.identify, "identify", DO, graph=diagram(n, BOW))),
    ("identify, a counterfactual: nodes", 30, lambda n: identified(n, "P(Y_{X=1} | X=0)")),
    ("identify, experiments: nodes", 30, experiments),
    ("identify, partial sources: sources", 3, partial_sources),
    ("identify, missing values: indicators", 4, missing_values),
    ("identify, contexts: nodes", 30, lambda n: job(dc.identify, "identify", DO, graph=diagram(n, LABELLED))),
    ("identify, a PAG: nodes", 30, lambda n: job(dc.identify, "identify", DO, graph=dc.learn(diagram(n), "fci"))),
    ("identify, a pattern: nodes", 30, lambda n: job(dc.identify, "identify", DO, graph=dc.pattern(dag(n)))),
    ("identify, linear: nodes", 30, lambda n: identified(n, EFFECT, INSTRUMENT, assume="linear")),
    ("coefficients: nodes", 20, lambda n: job(dc.coefficients, "coefficients", graph=diagram(n))),
    (
        "coefficients, data: nodes",
        10,
        lambda n: on_data(dc.coefficients, "coefficients", graph=dag(n), data={"states": 0}),
    ),
    ("check, a saved proof: nodes", 30, saved_proof),
    ("check, a typed derivation: nodes", 10, typed_proof),
    ("equivalent: nodes", 10, equivalence),
    (
        "equivalent, refuted: nodes",
        10,
        lambda n: job(dc.equivalent, "equivalent", DO, "P(Y | X)", graph=diagram(n, BOW)),
    ),
    ("estimate, counts: rows", 100_000, lambda n: estimated(graph=FRONT_DOOR, data={"count": n, "states": 3})),
    (
        "estimate, a table: states",
        5,
        lambda n: on_data(
            dc.estimate,
            "estimate",
            DO,
            graph="X -> Y; Z -> Y",
            data={"count": 200_000, "states": n, "Z": 3},
            discrete=["X", "Y"],
        ),
    ),
    ("estimate, fitted: rows", 5_000, lambda n: estimated(graph=dag(10), data={"count": n, "states": 0, "X": 2})),
    (
        "estimate, linear: rows",
        50_000,
        lambda n: estimated(graph=INSTRUMENT, data={"count": n, "states": 0}, assume="linear"),
    ),
    ("effect, natural direct: rows", 5_000, mediation),
    ("policy: rows", 100_000, policy),
    (
        "bounds, the bow: cells",
        400,
        lambda n: bounded(graph=BOW, data={"count": 100_000, "states": int(n**0.5)}, discrete=["X", "Y"]),
    ),
    (
        "bounds, an instrument: states of it and the outcome",
        2,
        lambda n: bounded(graph=INSTRUMENT, data={"count": 100_000, "Z": n, "Y": n}, discrete=["Z", "Y"]),
    ),
    (
        "bounds, an instrument: states of the treatment",
        2,
        lambda n: bounded(graph=INSTRUMENT, data={"count": 100_000, "X": n}, discrete=["X"]),
    ),
    ("bounds: nodes", 10, lambda n: bounded(graph=diagram(n, INSTRUMENT), data={})),
    ("check-graph, 50 thin columns: rows", 300, lambda n: checked(graph=dag(50), data={"count": n, "states": 4})),
    ("check-graph, confounded: nodes", 10, lambda n: checked(graph=diagram(n), data={})),
    ("check-graph, continuous: nodes", 10, lambda n: checked(graph=dag(n), data={"states": 0})),
    ("check-graph, linear: nodes", 10, lambda n: checked(graph=diagram(n), data={"states": 0}, assume="linear")),
    ("adjust: nodes", 30, lambda n: listing(dc.adjustment_sets, "adjust", dag(n), **XY)),
    ("front-door: nodes", 30, lambda n: listing(dc.front_door_sets, "front-door", dag(n, "X -> M -> Y"), **XY)),
    ("instruments: nodes", 30, lambda n: listing(dc.instruments, "instruments", diagram(n, INSTRUMENT), **XY)),
    ("separators: nodes", 30, lambda n: listing(dc.separators, "separators", diagram(n, "X"), **XY)),
    ("independences: nodes", 30, lambda n: listing(dc.implied_independences, "independences", diagram(n))),
    ("tetrads: nodes", 20, lambda n: listing(dc.vanishing_tetrads, "tetrads", factors(n))),
    ("constraints: nodes", 30, lambda n: listing(dc.constraints, "constraints", diagram(n))),
    ("paths: nodes", 30, lambda n: listing(dc.open_paths, "paths", diagram(n), **XY)),
    ("swig: nodes", 30, lambda n: job(lambda at, graph: dc.Graph.read(graph).swig(at), "swig", "X", graph=diagram(n))),
    ("draw: nodes", 30, lambda n: job(lambda graph: dc.Graph.read(graph).svg(), "draw", graph=diagram(n))),
    ("learn, hill climbing: nodes", 10, lambda n: learned(n, "hill-climb")),
    ("learn, GES, continuous: nodes", 10, lambda n: learned(n, "ges", 0)),
    ("learn, PC: nodes", 10, lambda n: learned(n, "pc")),
    ("learn, FCI: nodes", 10, lambda n: learned(n, "fci")),
    ("query, a network: nodes", 50, lambda n: on_model("query", network(n), "P(Y | do(X), V1=0)")),
    ("query, equations: nodes", 20, lambda n: on_model("query", equations(n), "E[Y_{X=0} | X=1, Y=2]")),
    ("fit: rows", 20_000, lambda n: fit(graph=dag(30), data={"count": n, "states": 3})),
    (
        "fit, 30% blanks: rows",
        1_000,
        lambda n: fit(graph=dag(20), data={"count": n, "states": 3, "blanks": 0.3}, drop_missing=True),
    ),
    ("sample: rows", 20_000, lambda n: on_model("sample", network(30), n)),
]


def limited(seconds):
    resource.setrlimit(resource.RLIMIT_CPU, (end := math.ceil(time.process_time()) + seconds, end))


def in_python(build, size, limit, pipe):
    """Sends the command's words, and then the time that the call took."""
    call, words = build(size)
    pipe.send(words)
    limited(limit)
    start = time.process_time()
    result = call()
    result.text() if hasattr(result, "text") else str(result)
    pipe.send(time.process_time() - start)


def times(build, size, limit, python_only):
    """Through Python, in a forked process that has docalc's modules loaded, and through the command."""
    ours, theirs = Pipe()
    child = get_context("fork").Process(target=in_python, args=(build, size, limit, theirs))
    child.start()
    theirs.close()
    words = ours.recv()
    child.join()
    yield duration(ours.recv()) if not child.exitcode else f"over {limit} s" if child.exitcode < 0 else "failed"
    if python_only:
        yield ""
        return
    before, run = processor_time(), [sys.executable, "-m", "docalc", *words]
    status = subprocess.run(run, stdout=subprocess.DEVNULL, preexec_fn=partial(limited, limit), check=False).returncode
    yield f"over {limit} s" if status < 0 else "failed" if status == 2 else duration(processor_time() - before)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--python", action="store_true")
    asked = parser.parse_args()
    for module in walk_packages(dc.__path__, "docalc."):
        if module.name != "docalc.__main__":
            import_module(module.name)
    dc.identify(DO, BOW)  # loads the grammars
    print("| Feature: what its size counts | Size | Python | Command | Python at 10x | Command at 10x |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for label, usual, build in (row for row in FEATURES if any(word in row[0] for word in asked.words)):
            cells = []
            for size in usual, 10 * usual:
                rng.seed(f"{label} {size} {asked.seed}")
                cells += times(build, size, asked.limit, asked.python)
            print(f"| {label} | {usual:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
