"""The rows of features.py that need a graph alone. Each has a label, what its size counts, a usual size and a job."""

import sys
from base64 import b64encode
from functools import partial
from itertools import islice
from pathlib import Path

from feature_inputs import dag, diagram, factors, rng, saved
from feature_jobs import BOW, DO, EFFECT, INSTRUMENT, Job, job, page, reply

import docalc as dc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from families import treatments_in_turn

LISTED = 50  # as many as the workbench lists
LABELLED = 'A [states="0,1"]; L [latent]; A -> {X Y}; L -> Y; L -> X [absent="A=0"]; X -> Y [absent="A=1"]'
XY = {"treatment": "X", "outcome": "Y"}


def answerable(size, query=DO, core="X -> Y", **options):
    """The first graph drawn in which the query has a formula."""
    drawn = iter(lambda: diagram(size, core), None)
    return next(graph for graph in drawn if dc.identify(query, graph, **options).identified)


def identify(graph, query=DO, **options):
    asked = page("ask", "advice", query=query, graph=graph, **options)
    return job(dc.identify, "identify", query, graph=graph, workbench=asked, **options)


def identified(size, query=DO, core="X -> Y", **options):
    return identify(answerable(size, query, core, **options), query, **options)


def in_turn(count):
    return identify(treatments_in_turn(count), f"P(Y | do({', '.join(f'X{n + 1}' for n in range(count))}))")


def missing_values(count):
    """Each indicator has two causes among the other variables and the earlier indicators."""
    names = dag(count).nodes
    causes = {a: [b for b in names if b != a] + [f"R{b}" for b in names[:at]] for at, a in enumerate(names)}
    graph = dag(count, "; ".join(f"{{{' '.join(rng.sample(causes[a], 2))}}} -> R{a}" for a in names))
    return identify(graph, f"P({', '.join(names)})", missing={a: f"R{a}" for a in names})


def experiments(size):
    graph = diagram(size, "Z -> X -> Y; Z <-> {X Y}")
    others = ", ".join(name for name in graph.nodes if name != "Z")
    return identify(graph, sources=[f"P(Z, {others})", f"P({others} | do(Z))"])


def partial_sources(count):
    graph = diagram(10)
    drawn = (rng.sample(graph.nodes, 5) for _ in range(count))
    return identify(graph, sources=[f"P({', '.join(rest)} | do({first}))" for first, *rest in drawn])


def report(size):
    def write(query, graph, format):
        return getattr(dc.identify(query, graph), format)()

    exported = page("export", query=DO, graph=(graph := answerable(size)), format="report")
    return job(write, "identify", DO, graph=graph, format="html", workbench=exported)


def saved_proof(size):
    dc.identify(DO, answerable(size)).write(path := "proof.json")

    def opened():
        fields = reply(action="load", name=path, content=b64encode(Path(path).read_bytes()).decode())["fields"]
        reply(action="ask", **fields)

    return job(dc.Identification.read, "check", path, workbench=opened)


def typed_proof(size):
    def check(path, graph):
        return dc.check_derivation(Path(path).read_text(), graph)

    steps = dc.identify(DO, graph := answerable(size)).proof.steps
    text = "\n= ".join([DO, *(str(step.right) for step in steps if step.left == steps[-1].left)])
    return job(check, "check", saved(text, "typed.txt"), graph=graph)


def by_hand(size):
    def offer(query, graph):
        return dc.moves(query, graph), dc.hint(query, graph)

    graph = answerable(size)
    return job(offer, None, DO, graph=graph, workbench=page("hand", "hint", query=DO, graph=graph))


def equivalence(size):
    formula = dc.identify(DO, graph := answerable(size)).formula
    return job(dc.equivalent, "equivalent", DO, str(formula), graph=graph)


def listing(function, command, graph, **options):
    def first(graph, limit, **options):
        return [*islice(function(graph, *options.values()), limit)]

    return job(first, command, graph=graph, limit=LISTED, **options)


def swig(size):
    return job(lambda at, graph: dc.Graph.read(graph).swig(at).svg(), "swig", "X", graph=diagram(size))


def drawing(size):
    graph = diagram(size)
    return job(lambda graph: dc.Graph.read(graph).svg(), "draw", graph=graph, workbench=page("draw", graph=graph))


def edit(size):
    return Job(workbench=page("edit", graph=diagram(size), more={"edit": {"kind": "rename", "node": "X", "name": "T"}}))


ROWS = [
    ("identify", "nodes", 30, identified),
    ("identify: treatments in turn", "treatments", 50, in_turn),
    ("identify: a refusal with advice", "nodes", 30, lambda n: identify(diagram(n, BOW))),
    ("identify: a counterfactual", "nodes", 30, partial(identified, query="P(Y_{X=1} | X=0)")),
    ("identify: an experiment", "nodes", 30, experiments),
    ("identify: partial sources", "sources", 3, partial_sources),
    ("identify: missing values", "indicators", 4, missing_values),
    ("identify: contexts", "nodes", 30, lambda n: identify(diagram(n, LABELLED))),
    ("identify: a PAG", "nodes", 30, lambda n: identify(dc.learn(diagram(n), "fci"))),
    ("identify: a pattern", "nodes", 30, lambda n: identify(dc.pattern(dag(n)))),
    ("identify: linear", "nodes", 30, partial(identified, query=EFFECT, core=INSTRUMENT, assume="linear")),
    ("identify: an HTML report", "nodes", 30, report),
    ("coefficients", "nodes", 20, lambda n: job(dc.coefficients, "coefficients", graph=diagram(n))),
    ("check: saved evidence", "nodes", 30, saved_proof),
    ("check: a typed derivation", "nodes", 10, typed_proof),
    ("moves and a hint", "nodes", 30, by_hand),
    ("equivalent: proved", "nodes", 10, equivalence),
    (
        "equivalent: refuted",
        "nodes",
        10,
        lambda n: job(dc.equivalent, "equivalent", DO, "P(Y|X)", graph=diagram(n, BOW)),
    ),
    ("adjust", "nodes", 30, lambda n: listing(dc.adjustment_sets, "adjust", dag(n), **XY)),
    ("front-door", "nodes", 30, lambda n: listing(dc.front_door_sets, "front-door", dag(n, "X -> M -> Y"), **XY)),
    ("instruments", "nodes", 30, lambda n: listing(dc.instruments, "instruments", diagram(n, INSTRUMENT), **XY)),
    ("separators", "nodes", 30, lambda n: listing(dc.separators, "separators", diagram(n, "X"), **XY)),
    ("independences", "nodes", 30, lambda n: listing(dc.implied_independences, "independences", diagram(n))),
    ("tetrads", "nodes", 20, lambda n: listing(dc.vanishing_tetrads, "tetrads", factors(n))),
    ("constraints", "nodes", 30, lambda n: listing(dc.constraints, "constraints", diagram(n))),
    ("paths", "nodes", 30, lambda n: listing(dc.open_paths, "paths", diagram(n), **XY)),
    ("the whole toolbox", "nodes", 30, lambda n: Job(workbench=page("toolbox", query=DO, graph=diagram(n)))),
    ("swig", "nodes", 30, swig),
    ("draw", "nodes", 30, drawing),
    ("an edit of the drawing", "nodes", 30, edit),
]
