"""Every feature at a usual size and at ten times it: features.py [WORD ...] [--limit S] [--seed N] [--ways WAY ...]

Words pick the rows whose labels hold them. The ways are python, command and workbench. Times are processor times, from
the files to the printed result. Each comes from a process of its own, which is stopped at the limit.
"""

import argparse
import math
import resource
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from multiprocessing import Pipe, get_context
from pkgutil import walk_packages

import features_of_data
import features_of_graphs
from feature_inputs import rng
from feature_jobs import BOW, DO, Job
from timing import duration, processor_time

import docalc as dc

LIBRARIES = "duckdb", "networkx", "pyarrow.parquet", "scipy.optimize", "scipy.stats"


def forked(work, *arguments):
    """The exit code and the result of work in a copy of this process, so that it leaves nothing in a cache."""
    ours, theirs = Pipe()
    child = get_context("fork").Process(target=lambda: theirs.send(work(*arguments)))
    child.start()
    child.join()
    return child.exitcode, None if child.exitcode else ours.recv()


def timed(work, limit):
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))  # a command inherits it
    start = processor_time()
    try:
        work()
    except TimeoutError:
        return math.inf
    except dc.DocalcError as error:
        print(error, file=sys.stderr)
        return "refused"
    return processor_time() - start


def measure(work, limit):
    code, taken = forked(timed, work, limit)
    return math.inf if code < 0 else "failed" if code else taken


def times(build, size, ways, limit):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        job = build(size)._asdict()
        return [measure(job[way], limit) if job[way] else "" for way in ways]


def load_modules():
    modules = [module.name for module in walk_packages(dc.__path__, "docalc.")]
    for name in {*modules, *LIBRARIES} - {"docalc.__main__", "docalc.web.sitecustomize"}:
        import_module(name)
    dc.identify(DO, BOW)  # loads the grammars


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ways", nargs="+", choices=Job._fields, default=Job._fields)
    asked = parser.parse_args()
    load_modules()

    def shown(taken):
        return taken if isinstance(taken, str) else f"over {asked.limit} s" if math.isinf(taken) else duration(taken)

    headings = [f"{way.capitalize()}{size}" for size in ("", ", 10x") for way in asked.ways]
    print(f"| Feature | Usual size | {' | '.join(headings)} |\n|---|---|{'--:|' * len(headings)}")
    slowest = []
    for label, unit, usual, build in [*features_of_graphs.ROWS, *features_of_data.ROWS]:
        if any(word in label for word in asked.words):
            cells = []
            for size in usual, 10 * usual:
                rng.seed(f"{label} {size} {asked.seed}")
                cells += forked(times, build, size, asked.ways, asked.limit)[1] or ["no input"] * len(asked.ways)
            print(f"| {label} | {usual:,} {unit} | {' | '.join(map(shown, cells))} |", flush=True)
            slowest += [(taken, label) for taken in cells if not isinstance(taken, str)]
    if slowest:
        most = max(slowest)[0]
        labels = dict.fromkeys(label for taken, label in slowest if taken == most)
        print(f"\nWorst, at {shown(most)}: {'; '.join(labels)}.")


if __name__ == "__main__":
    main()
