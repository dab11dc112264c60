"""Time `coefficients` on random linear models, from edge lists to the kernel's verdict on every edge.

python benchmarks/linear.py
"""

import random
import statistics
import time
from collections import Counter
from itertools import combinations

import docalc as dc

Edges = list[tuple[str, str]]


def dense(size: int, rng: random.Random) -> dict[str, Edges]:
    pairs = list(combinations([f"V{i}" for i in range(size)], 2))
    return {
        kind: [pair for pair in pairs if rng.random() < share]
        for kind, share in (("directed", 0.35), ("bidirected", 0.5))
    }


def sparse(size: int, rng: random.Random, confounders: float = 1) -> dict[str, Edges]:
    """Three parents for each node, and bidirected edges, half of which lie beside a directed one."""
    names = [f"V{i}" for i in range(size)]
    directed = sorted({(rng.choice(names[:i]), names[i]) for i in range(1, size) for _ in range(3)})
    count = int(size * confounders / 2)
    return {
        "directed": directed,
        "bidirected": rng.sample(directed, count) + rng.sample([*combinations(names, 2)], count),
    }


def confounded(size: int, rng: random.Random) -> dict[str, Edges]:
    return sparse(size, rng, confounders=4)


def cyclic(size: int, rng: random.Random) -> dict[str, Edges]:
    graph = sparse(size, rng)
    return graph | {"directed": graph["directed"] + [edge[::-1] for edge in rng.sample(graph["directed"], size // 10)]}


def factors(size: int, rng: random.Random) -> dict[str, object]:
    """A latent for each ten nodes, with six children."""
    graph, latent = sparse(size, rng, confounders=0), [f"U{i}" for i in range(size // 10)]
    loadings = [(name, f"V{i}") for name in latent for i in rng.sample(range(size), 6)]
    return {"directed": graph["directed"] + loadings, "latent": latent}


def main() -> None:
    dc.coefficients("X -> Y")
    print("| Graphs | Nodes | Median | Slowest | Identified | Not identifiable | Undecided |\n|---|" + "--:|" * 6)
    jobs = [(dense, size, 50) for size in (4, 5, 6, 7, 8)] + [
        (f, 200, 3) for f in (sparse, confounded, cyclic, factors)
    ]
    for family, size, count in jobs:
        times, statuses = [], Counter[str]()
        for seed in range(count):
            edges, start = family(size, random.Random(seed)), time.process_time()
            statuses.update(dc.coefficients(dc.Graph(**edges)).statuses.values())
            times.append(1000 * (time.process_time() - start))
        counts = " | ".join(f"{statuses[each]:,}" for each in ("identified", "not identifiable", "undecided"))
        spent = f"{statistics.median(times):,.1f} ms | {max(times):,.1f} ms"
        print(f"| {count} {family.__name__} | {size} | {spent} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
