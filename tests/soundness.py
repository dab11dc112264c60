"""Check random queries of every kind against brute force. The same seed gives the same queries.

python tests/soundness.py [--queries 100000] [--seed 0] [--jobs 2] [--kind "identify pags"]
"""

import argparse
import multiprocessing
import random
import sys
import time
import traceback
from collections import Counter
from functools import partial

from trials import by_hand, identification, quantities
from trials import questions as q


def _asking(judge, ask, rng, seed):
    question = ask(rng, seed)
    try:
        return judge(question, rng)
    except Exception as error:
        error.add_note(repr(question))
        raise


def _kinds(judge, asks):
    return {f"{judge.__name__} {ask.__name__}": partial(_asking, judge, ask) for ask in asks}


_WITH_DATA = [q.contrasts, q.compounds, q.states, q.contexts, q.counterfactuals, q.pags, q.missing, quantities.ranges]
KINDS = {
    **_kinds(identification.identify, [*q.ALL, quantities.ranges]),
    **_kinds(identification.coefficients, [q.linear]),
    **_kinds(identification.constraints, [q.effects]),
    **_kinds(by_hand.equivalent, [*q.ON_DIAGRAMS, quantities.ranges]),
    **_kinds(by_hand.derivation, q.ON_DIAGRAMS),
    **_kinds(by_hand.moves, [q.effects, q.contrasts, q.compounds, q.contexts]),
    **_kinds(quantities.estimate, _WITH_DATA),
    "policies": quantities.policies,
    "bounds": quantities.bounds,
    "finite equations": quantities.finite_equations,
    "linear equations": quantities.linear_equations,
}
# The quick kinds come up more often. The order is shuffled, so that a short run meets many kinds.
_QUICK = [kind for kind in KINDS if kind.split()[0] not in ("equivalent", "derivation", "bounds", "moves")]
TURNS = [*KINDS, *(kind for kind in _QUICK * 5 if kind.split()[-1] not in ("monotonicity", "combinations"))]
TURNS += ["identify effects", "identify contrasts", "identify sources", "identify counterfactuals"] * 25
random.Random(0).shuffle(TURNS)


def check(seed, kind=""):
    """The kind of the query, its outcome or what went wrong, and its CPU time. `kind` picks those that hold it."""
    turns = [each for each in TURNS if kind in each]
    kind, start = turns[seed % len(turns)], time.process_time()
    try:
        outcome = KINDS[kind](random.Random(seed), seed)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        told = "".join(traceback.format_exception_only(error)).strip()
        outcome = f"FAULT at seed {seed}, in {place.name}, line {place.lineno}: {told}"
    return kind, outcome, time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--queries", 100_000), ("--seed", 0), ("--jobs", None)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--kind", default="", help=f"only the kinds whose name holds this text: {', '.join(KINDS)}")
    options = parser.parse_args()
    if not any(options.kind in kind for kind in KINDS):
        parser.error(f"no kind has {options.kind!r} in its name")
    tally, seconds, seeds = Counter(), Counter(), range(options.seed, options.seed + options.queries)
    with multiprocessing.Pool(options.jobs) as pool:
        for kind, outcome, spent in pool.imap_unordered(partial(check, kind=options.kind), seeds, q.SEEDS_A_CLASS):
            tally[kind, outcome] += 1
            seconds[kind] += spent
    for kind in sorted(seconds):
        print(f"{kind}, {seconds[kind]:.1f} s")
        for outcome in sorted(outcome for own, outcome in tally if own == kind):
            print(f"{tally[kind, outcome]:9,}  {outcome}")
    faults = sum(outcome.startswith("FAULT") for _, outcome in tally)
    print(f"{options.queries:,} queries, {faults} faults, {seconds.total():.0f} s of CPU")
    sys.exit(bool(faults))
