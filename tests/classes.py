"""Markov equivalence classes with hidden confounders, by brute force from their definitions."""

import random
from functools import cache
from itertools import combinations, product

from models import random_graph

import docalc as dc
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import numbered
from docalc.kernel.separation import separated


def separations(graph):
    """Whether each pair of an Admg is separated, by each subset of the other nodes."""
    bits = [graph.mask([name]) for name in sorted(graph.names)]
    for x, y in combinations(bits, 2):
        others = [bit for bit in bits if bit not in (x, y)]
        for size in range(len(others) + 1):
            for given in combinations(others, size):
                yield separated(graph, x, y, sum(given))


def skeleton(graph):
    rest, found = 2 ** (len(graph.nodes) - 2), [*separations(graph.admg)]
    pairs = combinations(sorted(graph.nodes), 2)
    return [pair for place, pair in enumerate(pairs) if not any(found[place * rest : (place + 1) * rest])]


@cache
def mags(graph):
    """The marks of each ancestral graph with the diagram's independences: (a, b) maps to ">" or "-", the mark at b."""
    pairs, own, found = skeleton(graph), [*separations(graph.admg)], []
    for ends in product(["->", ">-", ">>"], repeat=len(pairs)):
        marks = {(b, a): end[0] for (a, b), end in zip(pairs, ends, strict=True)}
        marks |= {pair: end[1] for pair, end in zip(pairs, ends, strict=True)}
        try:
            mag = numbered(graph.nodes, *edges(marks))
        except Rejected:
            continue
        ancestral = not any(above & beside for above, beside in zip(mag.ancestry, mag.siblings, strict=True))
        if ancestral and all(map(bool.__eq__, separations(mag), own)):
            found.append(marks)
    return found


def edges(marks):
    directed = [(b, a) for (a, b), mark in marks.items() if mark == "-"]
    return directed, [(a, b) for a, b in marks if a < b and marks[a, b] == marks[b, a] == ">"]


def pag(nodes, members):
    """The marks that the members share, and circles for the others."""
    shared = {pair: mark if all(each[pair] == mark for each in members) else "@" for pair, mark in members[0].items()}
    signs = {(a, b): f"{shared[b, a].replace('>', '<')}-{shared[a, b]}" for a, b in shared if a < b}
    lines = [f"{a} {sign.replace('-->', '->').replace('<--', '<-')} {b}" for (a, b), sign in signs.items()]
    return dc.Graph(f"pag {{ {'; '.join([*nodes, *lines])} }}")


def diagrams(nodes, marks):
    """The MAG with each largest set of confounded arrows that keeps its independences. Others are parts of these."""
    directed, bidirected = edges(marks)
    own = [*separations(numbered(nodes, directed, bidirected))]

    def fits(bows):
        return all(map(bool.__eq__, separations(numbered(nodes, directed, [*bidirected, *bows])), own))

    invisible, found = [edge for edge in directed if fits([edge])], []
    for size in reversed(range(len(invisible) + 1)):
        for bows in map(set, combinations(invisible, size)):
            if not any(bows <= larger for larger in found) and fits(bows):
                found.append(bows)
    return [dc.Graph(nodes=nodes, directed=directed, bidirected=[*bidirected, *bows]) for bows in found]


def random_class(seed, size=5, most_edges=6, known=0):
    """A diagram, a PAG for it with some `known` marks, and the MAGs that agree with those."""
    rng = random.Random(seed)
    while True:
        graph = random_graph(rng.random(), size, rng.uniform(0.2, 0.5), rng.uniform(0, 0.35))
        if size - 1 <= len(skeleton(graph)) <= most_edges:
            break
    members = mags(graph)
    chosen = rng.choice(members)
    for _ in range(known):
        if open_ends := [pair for pair in chosen if any(each[pair] != chosen[pair] for each in members)]:
            pair = rng.choice(open_ends)
            members = [each for each in members if each[pair] == chosen[pair]]
    return graph, pag(graph.nodes, members), members


KNOWN = [0, 0, 1, 2, 9]  # how many marks background knowledge adds; 9 make a MAG


def small_class(seed):
    graph, pag, members = random_class(seed, 5 if seed % 3 else 4, known=KNOWN[seed % 5])
    return pag, [diagram for marks in members for diagram in diagrams(graph.nodes, marks)]
