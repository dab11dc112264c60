"""Check random queries of every kind against brute force. The same seed gives the same queries.

python tests/soundness.py [--queries 100000] [--seed 0] [--jobs 2]
"""

import argparse
import multiprocessing
import random
import re
import sys
from collections import Counter
from functools import partial

import monotone
import numpy as np
from models import Model, random_graph, random_query
from multisource import problems
from structural import Structural, random_counterfactual

import docalc as dc


def graph_of(rng, sizes, latent=(0, 0, 1)):
    return random_graph(
        rng.random(), rng.choice(sizes), rng.uniform(0.3, 0.6), rng.uniform(0.05, 0.3), rng.choice(latent)
    )


def judged(query, graph, seed):
    """A formula must have the query's value and a proof, and a refusal must have two models that bear it out."""
    result = dc.identify(query, graph)
    if result.identified:
        assert not any(term.do for term in result.proof.formula.expr.terms())
        assert Model(graph, seed).agree(query, result.formula), result
    elif result.status == "not identifiable" and len(result.query.terms()) == 1:
        models, joint = result.counterexample(), f"P({', '.join(graph.observed)})"
        assert np.allclose(*(model.query(joint).values for model in models), rtol=1e-9, atol=0), result
        assert not np.allclose(*(model.query(query).values for model in models), rtol=0, atol=1e-4), result
    return result.status


def effects(rng, seed):
    graph = graph_of(rng, range(3, 9))
    return judged(random_query(seed, graph), graph, seed)


def values_and_contrasts(rng, seed):
    graph = graph_of(rng, range(3, 8))
    query = re.sub(r"\b[A-Z]\d*\b(?!\()", lambda v: v[0] + rng.choice(["", "'", "=0", "=1"]), random_query(seed, graph))
    if mean := re.fullmatch(r"P\((\w+)[^,]* \| (.*)\)", query):
        one = f"E[{mean[1]} | {mean[2]}]"
        query = rng.choice([query, one, f"{one} - {one.replace('=1', '=0')}", f"{one} / E[{mean[1]}]"])
    return judged(query, graph, seed)


def numbers(rng, seed):
    """The estimate and the fitted network, from the exact joint, give the true value."""
    graph = graph_of(rng, range(3, 7))
    query = re.sub(r"\b[A-Z]\d*\b(?!\()", r"\g<0>=1", random_query(seed, graph))
    if result := dc.identify(query, graph):
        model = Model(graph, seed)
        rows, truth = model.rows(1e6), model.value(query)[1]
        assert np.isclose(dc.estimate(query, graph, rows, weights="n").value, truth), result
        assert np.isclose(float(dc.Network.fit(graph, rows, weights="n").query(query)), truth), result
    return result.status


def counterfactuals(rng, seed):
    graph = graph_of(rng, [3, 4, 4, 5], latent=[0])
    query, model = random_counterfactual(seed, graph), Structural(graph, seed, most=4)
    try:
        result = dc.identify(query, graph)
    except dc.DocalcError as error:
        assert not isinstance(error, dc.ProofError), query
        assert not model.defined(query)[1].any() or "two" in str(error), (query, error)
        return "refused"
    assert not result or model.agree_where_defined(query, result.proof.formula), result
    return result.status


def monotonicity(rng, seed):
    graph, assume, model, *pair = monotone.random_problem(seed)
    query = monotone.random_query(rng, graph, *pair)
    try:
        result = dc.identify(query, graph, assume=assume)
    except dc.DocalcError as error:
        assert not isinstance(error, dc.ProofError), query
        evidence = re.search(r"\| (.*).$", query)
        assert re.search("twice|outside the range", str(error)) or not model.value(f"P({evidence[1]})")[1].any(), (
            query,
            error,
        )
        return "refused"
    if result and model.defined(result.query)[1].all():
        assert model.agree_where_defined(result.query, result.proof.formula), result
    return result.status


def several_sources(kind, rng, seed):
    return problems.judge(*problems.problem(kind, seed, rng.randint(3, 5))).status


KINDS = {f.__name__.replace("_", " "): f for f in (effects, values_and_contrasts, numbers, counterfactuals)}
KINDS["monotonicity"] = monotonicity
KINDS |= {f"sources: {kind.__name__}": partial(several_sources, kind) for kind in problems.KINDS}
TURNS = ["effects"] * 5 + ["values and contrasts"] * 2 + ["counterfactuals"] * 2 + list(KINDS)


def check(seed):
    """The kind of the query, and its status or what went wrong."""
    kind = TURNS[seed % len(TURNS)]
    try:
        return kind, KINDS[kind](random.Random(seed), seed)
    except Exception as error:
        return kind, f"FAULT at seed {seed}: {error!r}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--queries", 100_000), ("--seed", 0), ("--jobs", None)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with multiprocessing.Pool(options.jobs) as pool:
        tally = Counter(pool.imap_unordered(check, range(options.seed, options.seed + options.queries), 100))
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{count:7,}  {kind}: {outcome}")
    faults = sum(outcome.startswith("FAULT") for _, outcome in tally)
    print(f"{options.queries:,} queries, {faults} faults")
    sys.exit(bool(faults))
