"""The coverage and the time of linear estimates: python benchmarks/linear_estimates.py [data sets]

The errors of the treatment and the outcome have a correlation of 0.9, which is hard on weak instruments.
"""

import sys
import time

import numpy as np

import docalc as dc
from docalc.progress import track

EFFECT = "E[Y | do(X=1)] - E[Y | do(X=0)]"
# The rows, the instruments, about what each adds to the first-stage F, and the clusters.
SCENARIOS = [
    (500, 1, 0, 0),
    (500, 1, 3, 0),
    (500, 1, 100, 0),
    (600, 1, 5, 12),
    (500, 4, 2, 0),
    (500, 4, 50, 0),
    (600, 3, 5, 20),
]


def study(random, rows, instruments, strength, clusters, covariates=1):
    """A graph and its data, in which the effect is 1."""
    cluster = np.arange(rows) % (clusters or rows)

    def noise():
        return (random.normal(size=rows) + random.normal(size=rows)[cluster]) / 2**0.5

    z, w = ({f"{stem}{i}": noise() for i in range(count)} for stem, count in [("Z", instruments), ("W", covariates)])
    effective = rows / (1 + (rows / (clusters or rows) - 1) / 4)
    x = sum(z.values()) * (strength / effective) ** 0.5 + w["W0"] + (u := noise())
    graph = (
        f"{{{' '.join(w)}}} -> {{X Y}}; {{{' '.join(z)}}} -> X -> Y; X <-> Y; {{{' '.join(w)}}} -> {{{' '.join(z)}}}"
    )
    data = z | w | {"X": x, "Y": x + w["W0"] + 0.9 * u + 0.44 * noise(), "cluster": cluster}
    return graph, dc.Data(data, cluster="cluster" if clusters else None)


def main(repeats):
    random = np.random.default_rng(0)
    print(
        "| Rows | Instruments | Median F | Clusters | Coverage | Estimate ± 1.96 errors | No ends |\n"
        + "|---" * 7
        + "|"
    )
    for scenario in SCENARIOS:
        found = [
            dc.estimate(EFFECT, *study(random, *scenario), assume="linear") for _ in track(range(repeats), "Studies")
        ]
        covered = np.mean([any(low <= 1 <= high for low, high in each.confidence_set) for each in found])
        usual = np.mean([abs(each.value - 1) < 1.96 * each.standard_error for each in found])
        endless = np.mean([np.isinf(each.interval.high) for each in found])
        f, (rows, instruments, _, clusters) = np.median([each.first_stage[0].f for each in found]), scenario
        print(f"| {rows} | {instruments} | {f:.1f} | {clusters or ''} | {covered:.1%} | {usual:.1%} | {endless:.0%} |")
    large, start = study(random, 1_000_000, 2, 1000, 1000, covariates=50), time.process_time()
    dc.estimate(EFFECT, *large, assume="linear")
    print(f"\nA million rows, 50 covariates, 2 instruments and 1,000 clusters: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
