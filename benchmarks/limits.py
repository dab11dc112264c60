"""Inputs at their limit and at ten times it, under a cap on memory and time: limits.py [WORD ...]

Words pick the rows whose labels hold them. Each input runs in a process of its own. At the limit it should be answered,
and past it refused, or left undecided where docs/limits.md says so.
"""

import json
import resource
import sys
from multiprocessing import Pipe, get_context

import numpy as np
from timing import duration

import docalc as dc
from docalc.web.answer import answer

MOST_SECONDS, MOST_BYTES = 60, 4 << 30
DO, EFFECT = "P(Y | do(X))", "E[Y | do(X=1)] - E[Y | do(X=0)]"
BACK_DOOR, BOW = "Z -> {X Y}; X -> Y", "X -> Y; X <-> Y"
SWITCH = 'L [latent]; A -> {X Y}; X -> Y [absent="A=1"]; L -> X [absent="A=0"]; L -> Y'


def many(pattern, count, between="; "):
    return between.join(pattern.format(number, number + 1) for number in range(count))


def chain(nodes, edge="->"):
    """From X to Y."""
    return f"X {edge} {many('V{}', nodes - 2, f' {edge} ')} {edge} Y"


def confounders(count):
    return f"{{{many('V{}', count, ' ')}}} -> {{X Y}}; X -> Y"


def rows(count, covariates=0, states=0):
    random = np.random.default_rng(0)
    table = {f"V{number}": random.normal(size=count) for number in range(covariates)}
    x = random.integers(states or 2, size=count)
    return table | {"X": x, "Y": x + random.normal(size=count), "Z": random.normal(size=count) + x / 4}


def workbench(action, **fields):
    reply = json.loads(answer(json.dumps({"action": action, **fields})))
    if "error" in reply:
        raise (RuntimeError if reply["error"].get("internal") else dc.DocalcError)(reply["error"]["message"])


def there_and_back(moves):
    return json.dumps([{"term": 0, "rule": "rule 2", "variables": ["X"]}] * moves)


INPUTS = {
    "declared states": (100_000, lambda n: dc.identify(DO, dc.Graph(BACK_DOOR, states={"Z": range(n)})).text()),
    "lag": (1_000, lambda n: dc.Graph(f"X -> X [lag={n}]").unroll(2_000)),
    "times to unroll": (30_000, lambda n: dc.Graph("X -> X [lag=1]").unroll(n)),
    "characters of LaTeX": (500_000, lambda n: dc.parse("$" + r"P(Y \mid X) + " * (n // 14 - 1) + "1$")),
    "ranges in a term": (100, lambda n: dc.identify(f"P({many('V{}>0', n, ', ')} | do(X))", chain(n + 2)).text()),
    "terms in a query": (500, lambda n: dc.identify(many("P(Y={} | do(X))", n, " + "), BACK_DOOR).text()),
    "lines of a derivation": (
        10_000,
        lambda n: dc.check_derivation(DO + f"\n= P(Y | X)\n= {DO}" * (n // 2 - 1), "X -> Y"),
    ),
    "variables in an equation": (2_000, lambda n: dc.equivalent(DO, "P(Y | X)", confounders(n - 2)).text()),
    "nodes for a list of moves": (1_000, lambda n: dc.moves(DO, chain(n))),
    "variables in a counterfactual": (
        500,
        lambda n: dc.identify(f"P({many('V{}_{{X=1}}', n // 2, ', ')})", chain(n)).text(),
    ),
    "assumptions of monotonicity": (
        50,
        lambda n: dc.identify("P(Y_{X=1}=1 | X=0, Y=0)", BOW, assume=many("Y_{{X={}}}", n + 1, "<=")).text(),
    ),
    "missingness indicators in a chain": (
        8,
        lambda n: dc.identify(
            f"P({many('V{}', n, ', ')})",
            f"{many('V{} -> V{}', n)}; {many('V{1} -> R{0}', n)}",
            missing={f"V{number}": f"R{number}" for number in range(n)},
        ).text(),
    ),
    "nodes of a linear model": (1_000, lambda n: dc.identify(EFFECT, f"{chain(n)}; X <-> Y", assume="linear").text()),
    "nodes for all coefficients": (1_000, lambda n: dc.coefficients(f"{chain(n)}; X <-> Y").text()),
    "variables for tetrads": (
        200,
        lambda n: next(dc.vanishing_tetrads(f"F [latent]; F -> {{{many('V{}', n, ' ')}}}")),
    ),
    "conditions in a label": (
        1_000,
        lambda n: dc.identify(DO, f'A -> Y; X <-> Y; X -> Y [absent="{many("A={}", n)}"]').text(),
    ),
    "states of a context": (100, lambda n: dc.identify(DO, dc.Graph(SWITCH, states={"A": range(n)})).text()),
    "nodes of a MAG": (10_000, lambda n: dc.identify(DO, f"mag {{ Z -> {chain(n - 1)} }}").text()),
    "nodes of a PAG": (10_000, lambda n: dc.identify(DO, f"pag {{ {chain(n, '@-@')} }}").text()),
    "distributions in a structural model": (
        5_000,
        lambda n: dc.StructuralModel(f"V0 ~ Normal(0, 1); {many('V{1} = V{0} / 2 + Normal(0, 1)', n - 1)}").query(
            "E[V9_{V0=1} | V99=1]"
        ),
    ),
    "states in a structural model": (
        2_000,
        lambda n: dc.StructuralModel(f"X ~ DiscreteUniform(1, {n}); Y = X > 7").query("P(Y=1 | X>3)"),
    ),
    "trials of a binomial": (500, lambda n: dc.StructuralModel(f"Y ~ Binomial({n}, 0.3)").query("P(Y>100)")),
    "columns in a fitted model": (2_000, lambda n: dc.estimate(EFFECT, confounders(n - 2), rows(1_000, n - 2))),
    "folds": (50, lambda n: dc.estimate(EFFECT, BACK_DOOR, rows(1_000), folds=n)),
    "repeats": (100, lambda n: dc.estimate(EFFECT, BACK_DOOR, rows(1_000), repeats=n)),
    "columns in a linear estimate": (
        300,
        lambda n: dc.estimate(EFFECT, confounders(n - 2), rows(3_000, n - 2), assume="linear").text(),
    ),
    "cells of bounds": (
        1_000,
        lambda n: dc.bounds(
            DO, BOW, dict(zip("XY", np.indices([n // 10, 10, 9]).reshape(3, -1), strict=False)), discrete="X"
        ),
    ),
    "nodes in a SWIG": (30_000, lambda n: dc.Graph(chain(n - 1)).swig("X")),
    "nodes on the workbench": (500, lambda n: workbench("draw", graph=chain(n))),
    "moves on the workbench": (500, lambda n: workbench("hand", graph="X -> Y", query=DO, moves=there_and_back(n))),
}


def capped(job, size, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    try:
        job(size)
        outcome = "answered"
    except dc.DocalcError as error:
        outcome = "refused"
        print(str(error)[:150], file=sys.stderr)
    used = resource.getrusage(resource.RUSAGE_SELF)
    pipe.send(f"{outcome}; {duration(used.ru_utime + used.ru_stime)}; {used.ru_maxrss // 1024:,} MB")


def trial(job, size):
    ours, theirs = Pipe()
    child = get_context("fork").Process(target=capped, args=(job, size, theirs))
    child.start()
    child.join()
    return ours.recv() if not child.exitcode else f"over {MOST_SECONDS} s" if child.exitcode < 0 else "failed"


if __name__ == "__main__":
    print("| What | Limit | At the limit | At ten times it |\n|---|--:|---|---|")
    for label, (limit, job) in INPUTS.items():
        if any(word in label for word in sys.argv[1:] or [""]):
            print(f"| {label} | {limit:,} | {trial(job, limit)} | {trial(job, 10 * limit)} |", flush=True)
