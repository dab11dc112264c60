"""The rows of features.py that need data or a model. Each has a label, what its size counts, a usual size and a job."""

from functools import partial

import pandas as pd
import pyreadstat
import rdata
from feature_inputs import as_csv, dag, diagram, equations, follow_up, network, patients, ratings, rows
from feature_jobs import BOW, DO, EFFECT, INSTRUMENT, dropped, job

import docalc as dc

BACK_DOOR, FRONT_DOOR = "Z -> {X Y}; X -> Y", "X -> M -> Y; X <-> Y"
COUNTS = "P(D=1 | do(X=1)) - P(D=1 | do(X=0))", "{region smoker visits} -> {X D}; X -> D"
MODELS = EFFECT, "{age income region smoker visits} -> {X Y}; X -> Y"
CURVE = "E[Y | do(dose)]", MODELS[1].replace("X", "dose")
SURVEY = {"weights": "weight", "weight_type": "sampling"}
WRITERS = {
    "gzipped CSV": ("csv.gz", pd.DataFrame.to_csv, 30_000),
    "UTF-16 text": ("txt", partial(pd.DataFrame.to_csv, sep="\t", encoding="utf-16"), 30_000),
    "Parquet": ("parquet", pd.DataFrame.to_parquet, 100_000),
    "Feather": ("feather", pd.DataFrame.to_feather, 100_000),
    "Excel": ("xlsx", pd.DataFrame.to_excel, 3_000),
    "Stata": ("dta", pd.DataFrame.to_stata, 30_000),
    "SPSS": ("sav", pyreadstat.write_sav, 30_000),
    "SAS": ("xpt", pyreadstat.write_xport, 30_000),
    "R": ("rds", lambda frame, path: rdata.write_rds(path, frame.astype({"region": "category"})), 10_000),
}


def estimate(query, graph, data, **options):
    upload = dropped(query, graph, data, **options)
    return job(dc.estimate, "estimate", query, graph=graph, data=data, workbench=upload, **options)


def of_patients(question, **options):
    return lambda count: estimate(*question, as_csv(patients(count)), **options)


def from_file(ending, write, count):
    write(patients(count), path := f"patients.{ending}")
    return estimate(*COUNTS, path)


def table(graph, **options):
    return lambda states: estimate(DO, graph, as_csv(ratings(states)), discrete=[*dc.Graph(graph).nodes], **options)


def survival(periods, continuous):
    return lambda count: estimate(*follow_up(count, periods, continuous), survival=True)


def examined(query, graph, count):
    def examine(query, graph, data, diagnostics, sensitivity):
        result = dc.estimate(query, graph, data)
        return result.text() + result.diagnostics().text() + result.sensitivity().text()

    return job(
        examine, "estimate", query, graph=graph, data=as_csv(patients(count)), diagnostics=True, sensitivity=True
    )


def policy(rule, query, graph, count):
    def value(query, set, **options):
        return dc.Policy(set).estimate(query, **options)

    return job(value, "policy", query, set=rule, graph=graph, data=as_csv(patients(count)), baseline="")


def mediation(count):
    def direct(treatment, outcome, mediator, **options):
        return dc.estimate(dc.natural_direct_effect(treatment, outcome, mediator), **options)

    data = rows(graph := "C -> {X M Y}; X -> {M Y}; M -> Y", count, 0, X=2)
    upload = dropped(str(dc.natural_direct_effect("X", "Y", "M")), graph, data, overlap="extrapolate")
    roles = {"treatment": "X", "outcome": "Y", "mediator": "M"}
    return job(
        direct, "effect natural-direct", graph=graph, data=data, overlap="extrapolate", workbench=upload, **roles
    )


def linear(count):
    return estimate(EFFECT, INSTRUMENT, rows(INSTRUMENT, count, 0), assume="linear")


def coefficients(size):
    return job(dc.coefficients, "coefficients", graph=(graph := dag(size)), data=rows(graph, states=0))


def bounds(graph, count=100_000, query=EFFECT, **states):
    return job(dc.bounds, "bounds", query, graph=graph, data=rows(graph, count, **states), discrete=[*states])


def check_graph(graph, count=5_000, states=2, **options):
    return job(dc.check_graph, "check-graph", graph=graph, data=rows(graph, count, states), **options)


def learn(method, states, size):
    return job(dc.learn, "learn", data=rows(dag(size), states=states), method=method)


def fit(size, blanks, count):
    def write(graph, data, output, **options):
        dc.Network.fit(graph, data, **options).write(output)

    data = rows(graph := dag(size), count, 3, blanks)
    return job(write, "fit", graph=graph, data=data, output="fitted.bif", drop_missing=True)


def on_model(command, path, first):
    def ask(first, network):
        return getattr((dc.Network if network.endswith(".bif") else dc.StructuralModel).read(network), command)(first)

    return job(ask, command, first, network=path)


ROWS = [
    ("counts: a risk difference", "rows", 100_000, of_patients(COUNTS)),
    ("counts: a survey with clusters", "rows", 30_000, of_patients(COUNTS, **SURVEY, cluster="site")),
    ("counts: 1,000 bootstrap draws", "rows", 30_000, of_patients(COUNTS, bootstrap=1000)),
    ("counts: 1,000 draws of a survey", "rows", 10_000, of_patients(COUNTS, **SURVEY, bootstrap=1000)),
    ("counts: a back-door table", "states", 5, table(BACK_DOOR)),
    ("counts: a front-door table", "states", 5, table(FRONT_DOOR)),
    ("counts: a survey's table", "states", 5, table(BACK_DOOR, **SURVEY)),
    ("counts: survival over 24 periods", "rows", 10_000, survival(24, continuous=False)),
    ("counts: diagnostics and sensitivity", "rows", 30_000, partial(examined, *COUNTS)),
    ("counts: a policy", "rows", 30_000, partial(policy, "X = 1 if visits > 2 else 0", "P(D=1)", COUNTS[1])),
    *((f"counts: from {name}", "rows", usual, partial(from_file, *how)) for name, (*how, usual) in WRITERS.items()),
    ("models: an effect", "rows", 10_000, of_patients(MODELS)),
    ("models: a survey with clusters", "rows", 10_000, of_patients(MODELS, **SURVEY, cluster="site")),
    ("models: a dose-response curve", "rows", 10_000, of_patients(CURVE)),
    ("models: a natural direct effect", "rows", 5_000, mediation),
    ("models: survival over 12 periods", "rows", 3_000, survival(12, continuous=True)),
    ("models: diagnostics and sensitivity", "rows", 10_000, partial(examined, *MODELS)),
    ("models: a policy", "rows", 10_000, partial(policy, "X = 1 if age > 60 else 0", "E[Y]", MODELS[1])),
    ("linear: an instrument", "rows", 50_000, linear),
    ("linear: all coefficients", "nodes", 10, coefficients),
    ("bounds: a table on the bow", "cells", 40, lambda n: bounds(BOW, query=DO, X=n // 20, Y=20)),
    ("bounds: a table with an instrument", "states of Y", 2, lambda n: bounds(INSTRUMENT, query=DO, X=3, Y=n, Z=3)),
    ("bounds: an instrument", "states of Z and Y", 2, lambda n: bounds(INSTRUMENT, Z=n, Y=n)),
    ("bounds: an instrument", "states of X", 2, lambda n: bounds(INSTRUMENT, X=n)),
    ("bounds: an instrument", "nodes", 10, lambda n: bounds(diagram(n, INSTRUMENT), 5_000)),
    ("check-graph: 50 thin columns", "rows", 300, lambda n: check_graph(dag(50), n, 4)),
    ("check-graph: 50 thin columns, 1,000 rows", "states", 2, lambda n: check_graph(dag(50), 1_000, n)),
    ("check-graph: confounded", "nodes", 10, lambda n: check_graph(diagram(n))),
    ("check-graph: continuous", "nodes", 10, lambda n: check_graph(dag(n), states=0)),
    ("check-graph: linear", "nodes", 10, lambda n: check_graph(diagram(n), states=0, assume="linear")),
    ("learn: hill climbing", "nodes", 10, partial(learn, "hill-climb", 3)),
    ("learn: GES, continuous", "nodes", 10, partial(learn, "ges", 0)),
    ("learn: PC", "nodes", 10, partial(learn, "pc", 3)),
    ("learn: FCI", "nodes", 10, partial(learn, "fci", 3)),
    ("query: a network", "nodes", 50, lambda n: on_model("query", network(n), "P(Y | do(X), V1=0)")),
    ("query: equations", "nodes", 20, lambda n: on_model("query", equations(n), "E[Y_{X=0} | X=1, Y=2]")),
    ("fit: 30 nodes", "rows", 20_000, partial(fit, 30, 0)),
    ("fit: 20 nodes, 30% blanks", "rows", 1_000, partial(fit, 20, 0.3)),
    ("sample: 30 nodes", "rows", 20_000, lambda n: on_model("sample", network(30), n)),
]
