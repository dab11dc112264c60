"""Bias and coverage where a confounder names many small groups: python benchmarks/groups.py [data sets] [rows] [sizes]

Each group has a level of its own, which moves the treatment and the outcome. A refused data set is estimated again with
overlap="trim", and is then judged by the effect in the groups that have both treatments. Where the groups are too few
to be taken as clusters, the truth is the effect in those that were drawn.
"""

import sys

import numpy as np
from scipy.special import expit

import docalc as dc

GRAPH, EFFECT = "{Z W} -> {X Y}; X -> Y", "E[Y | do(X=1)] - E[Y | do(X=0)]"
OUTCOMES = {
    "continuous": lambda x, w, level: x + w + 2 * level,
    "varying effect": lambda x, w, level: x * (1 + level) + w + 2 * level,
    "binary": lambda x, w, level: expit(x + 0.5 * w + 1.5 * level - 0.5),
}


def draw(rng, rows, size, outcome):
    """The rows, and the effect in each."""
    group = np.arange(rows) // size
    level = rng.normal(size=rows)[group]
    w = 0.5 * level + rng.normal(size=rows)
    x = rng.binomial(1, expit(0.7 * level + 0.4 * w - 0.5))
    mean = OUTCOMES[outcome]
    y = rng.binomial(1, mean(x, w, level)) if outcome == "binary" else rng.normal(mean(x, w, level))
    return {"Z": group, "W": w, "X": x, "Y": y}, mean(1, w, level) - mean(0, w, level)


def trial(rng, rows, size, outcome, truth):
    data, effects = draw(rng, rows, size, outcome)
    try:
        found = dc.estimate(EFFECT, GRAPH, data)
        return False, found, truth if "as clusters" in str(found.notes) else effects.mean()
    except dc.DocalcError:
        mixed = np.bincount(data["Z"], data["X"])[data["Z"]] % np.bincount(data["Z"])[data["Z"]] > 0
        return True, dc.estimate(EFFECT, GRAPH, data, overlap="trim"), effects[mixed].mean()


def main(data_sets=100, rows=3000, *sizes):
    print(
        "| Outcome | Rows in a group | Refused | Coverage | Bias | Spread | Mean standard error |\n" + "|---" * 7 + "|"
    )
    for number, outcome in enumerate(OUTCOMES):
        truth = draw(np.random.default_rng(0), 2_000_000, 1, outcome)[1].mean()
        for size in sizes or (2, 3, 5, 6, 10, 20, 30):
            rng = np.random.default_rng([number, size])  # each line has its own, so that their errors are independent
            found = [trial(rng, rows, size, outcome, truth) for _ in range(data_sets)]
            refused, covered, errors, standard = np.transpose(
                [(r, e.interval[0] <= t <= e.interval[1], e.value - t, e.standard_error) for r, e, t in found]
            )
            figures = f"{covered.mean():.0%} | {errors.mean():+.3f} | {errors.std():.3f} | {standard.mean():.3f}"
            print(f"| {outcome} | {size} | {refused.mean():.0%} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
