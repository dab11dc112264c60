"""Time estimates: python benchmarks/estimation.py [memory] [parquet] [doubleml] [large] [IHDP_FOLDER]

In memory the peers give a front-door estimate alone or with their quickest interval. The Parquet file has 100 million
rows; it is written to a temporary folder and removed afterwards. Peak memory is read as Linux reports it.

The folder holds replications of IHDP as CSV files without a header: the treatment, the outcome, the counterfactual
outcome, the two expected outcomes and 25 covariates.
"""

import logging
import subprocess
import sys
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import duckdb
import numpy as np
from continuous import HELD_OUT, coin, learners
from timing import duration, race, report

import docalc as dc

GRAPH = "X -> M -> Y; X <-> Y"
QUERY = "E[Y | do(X=1)] - E[Y | do(X=0)]"


def cohort(rows):
    random = np.random.default_rng(0)
    u = random.random(rows) < 0.5
    x = random.random(rows) < 0.2 + 0.5 * u
    m = random.random(rows) < 0.1 + 0.7 * x
    y = random.random(rows) < 0.1 + 0.4 * m + 0.3 * u
    return {"X": x.astype(int), "M": m.astype(int), "Y": y.astype(int)}


def by_antecedent(frame):
    import antecedent

    graph = antecedent.Dag.from_edges(["X", "M", "Y"], [("X", "M"), ("M", "Y")])
    options = {"identifier": "frontdoor", "estimator": "frontdoor.functional", "refute": False, "bootstrap": 0}
    return antecedent.analyze(frame, query=antecedent.AverageEffect("X", "Y"), graph=graph, **options).effect


def by_pgmpy(frame):
    """The formula's three tables are fitted by pgmpy, and multiplied here."""
    from pgmpy.models import DiscreteBayesianNetwork

    network = DiscreteBayesianNetwork([("X", "M"), ("M", "Y"), ("X", "Y")]).fit(frame)
    x, m, y = (network.get_cpds(name) for name in "XMY")
    axes = "".join(y.variables[1:]).lower()
    return np.diff(np.einsum(f"md,{axes},x->d", m.values, y.values[1], x.values)).item()


def memory():
    import pandas as pd
    import polars as pl

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    whole = pd.DataFrame(cohort(1_000_000))
    inputs = {
        "pandas, integers": (whole, {"pgmpy": by_pgmpy, "antecedent": by_antecedent}),
        "pandas, floats": (whole.astype(float), {"pgmpy": by_pgmpy, "antecedent": by_antecedent}),
        "pandas, categories": (whole.astype("category"), {"pgmpy": by_pgmpy}),
        "pandas, text": (whole.astype(str), {"pgmpy": by_pgmpy}),
        "Polars, floats": (pl.from_pandas(whole.astype(float)), {"antecedent": by_antecedent}),
    }
    rows = {}
    for name, (frame, peers) in inputs.items():
        ways = {"docalc": lambda data: dc.estimate(QUERY, GRAPH, data).value, **peers}
        assert np.ptp([way(frame) for way in ways.values()]) < 1e-9, "The estimates differ."
        rows[name] = race({who: lambda way=way, frame=frame: way(frame) for who, way in ways.items()}, seconds=1)
    report("A front-door estimate from a million rows in memory", rows)


def alone(script):
    """What a script prints in a process of its own, and its peak memory in MB."""
    command = [sys.executable, "-c", f"{script}; print('\\0', open('/proc/self/status').read())"]
    output = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(__file__).parent).stdout
    return output.partition("\0")[0].strip(), int(output.split("VmHWM:")[1].split()[0]) / 1000


def parquet(rows=100_000_000):
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "cohort.parquet"))
        duckdb.sql(f"""
            SELECT X, M, (random() < 0.1 + 0.4 * M + 0.3 * U)::INT AS Y
            FROM (SELECT *, (random() < 0.1 + 0.7 * X)::INT AS M
            FROM (SELECT *, (random() < 0.2 + 0.5 * U)::INT AS X
            FROM (SELECT (random() < 0.5)::INT AS U FROM range({rows}))))
        """).write_parquet(path)
        contestants = {
            "docalc": lambda: dc.estimate(QUERY, GRAPH, path),
            "bare": lambda: duckdb.sql(
                "SELECT X, M, Y, count(*) FROM read_parquet($1) GROUP BY ALL", params=[path]
            ).fetchall(),
        }
        for warm_up in contestants.values():
            warm_up()
        times = race(contestants, seconds=5)
        _, peak = alone(f"import docalc; docalc.estimate({QUERY!r}, {GRAPH!r}, {path!r})")
    print(f"\n### A front-door estimate from {rows:,} Parquet rows\n")
    print("| docalc | Bare GROUP BY | Ratio | Peak memory |\n|---|---|---|---|")
    ratio = times["docalc"] / times["bare"]
    print(f"| {duration(times['docalc'])} | {duration(times['bare'])} | {ratio:.2f} | {peak:.0f} MB |")


def survey(rows, measures, flags, towns=0):
    """Covariates that are skewed, whole or binary, and perhaps a category. The true effect is 1."""
    random = np.random.default_rng(0)
    z = random.normal(size=(measures + flags, rows)) + 0.3 * random.normal(size=rows)
    shapes = [np.exp, lambda each: (45 + 10 * each).round(), np.positive]
    columns = {f"m{i}": shapes[i % 3](z[i]) for i in range(measures)}
    columns |= {f"f{i}": (z[measures + i] > 0.5) * 1 for i in range(flags)}
    z[measures:] = 2 * (z[measures:] > 0.5) - 1  # or what a flag hides would confound
    mixed = random.normal(size=len(z)) @ np.tanh(z) / np.sqrt(len(z))
    if towns:
        columns["town"] = np.char.add("town ", (town := random.integers(towns, size=rows)).astype(str))
        mixed += random.normal(0, 0.3, towns)[town]
    x = coin(random, mixed + 0.4 * np.tanh(z[0] * z[1]) - 0.5)
    return columns | {"X": x, "Y": x + 2 * mixed + np.tanh(z[0] * z[1]) + random.normal(size=rows)}


def adjusted(table, **options):
    covariates = " ".join(name for name in table if name not in ("X", "Y"))
    return dc.estimate(QUERY, f"{{{covariates}}} -> {{X Y}}; X -> Y", table, **options).value


def by_doubleml(frame, outcome_model, treatment_model, folds):
    import doubleml
    import pandas as pd

    np.random.seed(0)  # its folds come from the global generator
    table = doubleml.DoubleMLData(pd.get_dummies(frame, drop_first=True, dtype=float), "Y", "X")
    return doubleml.DoubleMLIRM(table, outcome_model, treatment_model, n_folds=folds).fit().coef[0]


def against_doubleml():
    import pandas as pd
    from causaldata import nhefs_complete

    nhefs = nhefs_complete.load_pandas().data.rename(columns={"qsmk": "X", "wt82_71": "Y"})
    covariates = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    inputs = {
        "NHEFS: 1,566 rows, 9 covariates": nhefs[["X", "Y", *covariates]].astype(float),
        "10,000 rows, 9 covariates": survey(10_000, 4, 5),
        "5,735 rows, 51 covariates": survey(5735, 21, 30),
        "3,000 rows, 200 covariates": survey(3000, 100, 100),
        "10,000 rows, 200 towns": survey(10_000, 3, 2, towns=200),
        "100,000 rows, 20 covariates": survey(100_000, 10, 10),
    }
    warnings.simplefilter("ignore")
    boosting, linear = (learners()[kind] | {"folds": 5} for kind in ("boosting", "linear"))
    adjusted(small := pd.DataFrame(survey(300, 2, 1)), **linear), by_doubleml(small, **linear)  # the imports
    tables = defaultdict(dict)
    for name, columns in inputs.items():
        frame = pd.DataFrame(columns)
        ways = {
            "default": partial(adjusted, frame),
            "boosting": partial(adjusted, frame, **boosting),
            "linear": partial(adjusted, frame, **linear),
            "their boosting": partial(by_doubleml, frame, **boosting),
            "their linear": partial(by_doubleml, frame, **linear),
        }
        times = race(ways, seconds=2, clock=process_time)
        for title, ours, theirs in [
            ("The default estimate, against DoubleML with boosting", "default", "their boosting"),
            ("Both with boosting and 5 folds", "boosting", "their boosting"),
            ("Both with linear models and 5 folds", "linear", "their linear"),
        ]:
            tables[title][name] = {"docalc": times[ours], "DoubleML": times[theirs]}
    for title, rows in tables.items():
        report(title, rows)


def ihdp(folder):
    import pandas as pd

    warnings.simplefilter("ignore")
    ways = {"docalc, default": adjusted}
    for kind, models in learners().items():
        ways[f"docalc, {kind}"] = partial(adjusted, **models, folds=5)
        ways[f"DoubleML, {kind}"] = partial(by_doubleml, **models, folds=5)
    errors, refused, paths = defaultdict(list), defaultdict(int), sorted(Path(folder).glob("*.csv"))
    for path in paths:
        frame = pd.read_csv(path, names=["X", "Y", "other", "mu0", "mu1", *(f"z{i}" for i in range(25))])
        table, truth = frame.drop(columns=["other", "mu0", "mu1"]), (frame.mu1 - frame.mu0).mean()
        for name, way in ways.items():
            try:
                value = way(table)
            except dc.DocalcError:
                value, refused[name] = way(table, overlap="extrapolate"), refused[name] + 1
            errors[name].append(abs(value - truth))
    print(f"\n### The error on {len(paths)} replications of IHDP\n")
    print('| Estimator | Mean | Worst | Needed `overlap="extrapolate"` |\n|---|---|---|---|')
    for name, found in errors.items():
        print(f"| {name} | {np.mean(found):.2f} | {max(found):.2f} | {refused[name]} |")


def treatments_in_turn(times=20, rows=3000):
    """Most rows stay with the treatment that they had, so that some keep to one for the whole course."""
    random, columns, edges = np.random.default_rng(0), {}, []
    level, given, y = np.zeros(rows), np.full(rows, 0.5), random.normal(size=rows)
    for time in range(times):
        level = 0.5 * level - 0.3 * given + random.normal(size=rows)
        given = coin(random, 0.3 * level + 7 * (given - 0.5))
        columns, y = columns | {f"L{time}": level, f"X{time}": given}, y + 0.1 * (given + level)
        edges += [f"L{time} -> X{time}; {{L{time} X{time}}} -> Y"]
        edges += [f"{{L{time - 1} X{time - 1}}} -> L{time}; X{time - 1} -> X{time}"] * bool(time)
    always, never = (", ".join(f"X{time}={x}" for time in range(times)) for x in (1, 0))
    return partial(dc.estimate, f"E[Y | do({always})] - E[Y | do({never})]", "; ".join(edges), columns | {"Y": y})


def front_door(rows):
    case = HELD_OUT["front door with a covariate"]
    return partial(dc.estimate, case.query, case.graph, case.draw(np.random.default_rng(0), rows))


LARGE = {
    "Twenty treatments in turn, 3,000 rows": treatments_in_turn,
    "A million rows, 5 covariates": lambda: partial(adjusted, survey(10**6, 3, 2)),
    "A million rows, 20 covariates": lambda: partial(adjusted, survey(10**6, 10, 10)),
    "A million rows, the front door with a covariate": lambda: front_door(10**6),
}


def large():
    print("\n### Large estimates by fitted models\n\n| Input | Time | Peak memory, with the data |\n|---|---|---|")
    for name in LARGE:
        seconds, peak = alone(f"from estimation import *; print(race({{0: LARGE[{name!r}]()}}, clock=process_time)[0])")
        print(f"| {name} | {duration(float(seconds))} | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    parts = {"memory": memory, "parquet": parquet, "doubleml": against_doubleml, "large": large}
    for part in sys.argv[1:] or parts:
        parts.get(part, partial(ihdp, part))()
