"""Networks beside pyAgrum and pgmpy: networks.py FOLDER [queries] [reading] [fitting] [sampling] [marginals]

The folder holds networks of the bnlearn repository as NAME.bif.gz. Queries are drawn at random, with evidence that
can occur, and each answer is compared with the peers'.
"""

import gzip
import logging
import random
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import pyagrum as gum
import timing
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFReader
from pgmpy.sampling import BayesianModelSampling
from timing import report

import docalc as dc

race = partial(timing.race, clock=timing.processor_time)
SMALL, LARGE = ["asia", "alarm", "hepar2", "andes"], ["barley", "link", "munin", "diabetes"]
SCRATCH = tempfile.TemporaryDirectory()


@cache
def unpacked(name):
    path = Path(SCRATCH.name, f"{name}.bif")
    path.write_bytes(gzip.decompress(Path(sys.argv[1], f"{name}.bif.gz").read_bytes()))
    return str(path)


def random_queries(network, seed=0):
    """Four of (outcome, do, given): the treatment is a cause of the outcome, with 0 to 3 observations."""
    rng, graph = random.Random(seed), network.graph
    for observations in range(4):
        y = rng.choice([name for name in graph.nodes if graph.parents(name)])
        x = rng.choice([name for name in graph.ancestors(y) if name != y])
        do = {x: rng.choice(network.states[x])}
        row = network.sample(1, do=do, seed=seed).iloc[0]
        seen = rng.sample([name for name in graph.nodes if name not in (x, y)], observations)
        yield (y, row[y]), do, {name: row[name] for name in seen}


def as_text(outcome, do, given):
    y, x, *seen = (f'{name}="{state}"' for name, state in [outcome, *do.items(), *given.items()])
    return f"P({y} | {', '.join([f'do({x})', *seen])})"


def mutilated_agrum(model, do):
    model = gum.BayesNet(model)
    for name in do:
        for parent in list(model.parents(name)):
            model.eraseArc(parent, model.idFromName(name))
        model.cpt(name).fillWith(1).normalize()
    return model


def ask_docalc(network, texts):
    return [float(network.query(text)) for text in texts]


def ask_agrum(models, questions):
    found = []
    for model, ((y, state), do, given) in zip(models, questions, strict=True):
        engine = gum.LazyPropagation(model)
        engine.setEvidence(do | given)
        engine.addTarget(y)
        found.append(engine.posterior(y)[{y: state}])
    return found


def ask_pgmpy(models, questions):
    return [
        VariableElimination(model).query([y], do | given, show_progress=False).get_value(**{y: state})
        for model, ((y, state), do, given) in zip(models, questions, strict=True)
    ]


def mutilated_pgmpy(model, do):
    model = model.do(list(do))
    for name in do:
        model.get_cpds(name).values[:] = 1 / model.get_cardinality(name)
    return model


def queries():
    """The peers get their networks already mutilated, outside the time."""
    for names in SMALL, LARGE:
        rows, parsed = {}, {}
        for name in names:
            network, path = dc.Network.read(unpacked(name)), unpacked(name)
            questions = list(random_queries(network))
            agrum, pgm = gum.loadBN(path), BIFReader(path).get_model()
            contestants = {
                "docalc": partial(ask_docalc, network, [as_text(*question) for question in questions]),
                "pyAgrum": partial(ask_agrum, [mutilated_agrum(agrum, do) for _, do, _ in questions], questions),
                "pgmpy": partial(ask_pgmpy, [mutilated_pgmpy(pgm, do) for _, do, _ in questions], questions),
            }
            for answers in zip(*(ask() for ask in contestants.values()), strict=True):
                assert max(answers) - min(answers) < 1e-4, (name, answers)
            rows[name] = race(contestants)
            asked = partial(ask_docalc, network, [dc.parse(as_text(*question)) for question in questions])
            parsed[name] = race({"docalc": asked, "pyAgrum": contestants["pyAgrum"]})
        report(f"4 do-queries on {', '.join(names)}", rows)
        report("The same, from parsed expressions", parsed)


def reading():
    readers = {"docalc": dc.Network.read, "pyAgrum": gum.loadBN}
    rows = {
        name: race({who: partial(read, unpacked(name)) for who, read in readers.items()}, seconds=1.5)
        for name in ["link", "munin", "diabetes"]
    }
    report("Reading BIF", rows)


def fitting():
    network, path = dc.Network.read(unpacked("alarm")), str(Path(SCRATCH.name, "alarm.csv"))
    frame, graph, agrum = network.sample(300_000, seed=0), network.graph, gum.loadBN(unpacked("alarm"))
    frame.to_csv(path, index=False)

    def from_frame(data):
        return {
            "docalc": lambda: dc.Network.fit(graph, data),
            "pgmpy": lambda: DiscreteBayesianNetwork(graph.directed).fit(data),
        }

    def agrum_fit():
        learner = gum.BNLearner(path, agrum)
        learner.useSmoothingPrior(1)
        return learner.learnParameters(agrum.dag())

    inputs = {
        "frame of categories": from_frame(frame),
        "frame of strings": from_frame(frame.astype(str)),
        "CSV": {"docalc": lambda: dc.Network.fit(graph, path, prior=1), "pyAgrum": agrum_fit},
    }
    report("Fitting alarm on 300,000 rows", {label: race(each, seconds=3) for label, each in inputs.items()})


def sample_agrum(model, n):
    generator = gum.BNDatabaseGenerator(model)
    generator.drawSamples(n)


def sampling():
    """pyAgrum's time leaves out the making of a data frame."""
    rows = {}
    for name, n in [("asia", 100_000), ("alarm", 100_000), ("hepar2", 10_000), ("barley", 10_000)]:
        path = unpacked(name)
        sampler = BayesianModelSampling(BIFReader(path).get_model())
        contestants = {
            "docalc": partial(dc.Network.read(path).sample, n, seed=0),
            "pyAgrum": partial(sample_agrum, gum.loadBN(path), n),
            "pgmpy": partial(sampler.forward_sample, n, seed=0, show_progress=False),
        }
        rows[f"{name}, {n:,} rows"] = race(contestants)
    report("Sampling", rows)


def marginals_agrum(model, given):
    engine = gum.LazyPropagation(model)
    engine.setEvidence(given)
    engine.makeInference()
    return [engine.posterior(node) for node in model.nodes()]


def marginals():
    rows = {}
    for name in ["alarm", "hepar2", "andes", "pigs", "munin"]:
        network = dc.Network.read(unpacked(name))
        given = network.sample(1, seed=0).iloc[0, -3:].to_dict()
        peer = partial(marginals_agrum, gum.loadBN(unpacked(name)), given)
        rows[name] = race({"docalc": partial(network.marginals, given), "pyAgrum": peer})
    report("All marginals, given three observations", rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    gum.setNumberOfThreads(1)  # or its threads' waiting would count as processor time
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for topic in [queries, reading, fitting, sampling, marginals]:
        if topic.__name__ in sys.argv[2:] or not sys.argv[2:]:
            topic()
