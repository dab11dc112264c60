"""The bitset algorithms against networkx, on the DAG with a latent for each bidirected edge."""

import itertools
import random

import networkx as nx
from brute_force import above, below, cut, is_open, minimal, separates, spelled_out, subsets
from families import hard_separations, sparse
from models import explicit_dag, random_graph

from docalc.graph.paths import open_path
from docalc.graph.separators import minimal_separator, mutilated_ancestors
from docalc.kernel.bits import members
from docalc.kernel.projection import project
from docalc.kernel.separation import reach, separated


def mutilated_cases(count):
    """A graph, its mutilated DAG, and disjoint x, y and given; the cuts fall anywhere."""
    for seed in range(count):
        rng = random.Random(seed)
        graph = random_graph(seed, 8, rng.choice([0.2, 0.35]), rng.choice([0, 0.1, 0.2]))
        names = rng.sample(graph.nodes, 8)
        x, y = ({names.pop() for _ in range(rng.choice([1, 1, 2]))} for _ in "xy")
        given = set(names[: rng.randrange(5)])
        over, under = (rng.sample(graph.nodes, rng.choice([0, 0, 1, 3])) for _ in "ou")
        yield graph, cut(explicit_dag(graph), over, under), (x, y, given, over, under)


def test_separation_and_open_paths_in_mutilated_graphs():
    for graph, dag, sets in mutilated_cases(2000):
        x, y, given, over, under = sets
        masks = [graph.mask(names) for names in sets]
        expected = separates(dag, x, y, given)
        assert separated(graph.admg, *masks) == expected
        assert graph.mutilate(over, under).d_separated(x, y, given) == expected
        path = open_path(graph.admg, *masks)
        assert (path is None) == expected
        if path:
            assert path.nodes[0] in x and path.nodes[-1] in y
            assert is_open(dag, spelled_out(dag, path), given), (graph, sets, path)
        assert mutilated_ancestors(graph.admg, masks[0], *masks[3:]) == graph.mask(above(dag, x) & set(graph.nodes))


def test_minimal_separator_against_every_subset():
    for graph, dag, (x, y, given, over, under) in mutilated_cases(500):
        required = set(sorted(given)[:1])
        allowed = set(sorted(set(graph.nodes) - x - y - required)[1:])
        valid = minimal([z | required for z in subsets(allowed) if separates(dag, x, y, z | required)])
        found = minimal_separator(graph.admg, *map(graph.mask, (x, y, allowed, required, over, under)))
        assert not valid if found is None else set(graph.admg.named(found)) in valid


def projection(graph, keep):
    """By the definition: edges stand for paths whose inner nodes are all hidden."""
    dag = explicit_dag(graph)
    hidden = set(dag) - set(keep)
    reaches = {node: nx.descendants(cut(dag, outgoing=set(keep) - {node}), node) - hidden for node in dag}
    directed = {(node, end) for node in keep for end in reaches[node]}
    return directed, {pair for node in hidden for pair in itertools.permutations(reaches[node], 2)}


def edges(admg):
    def pairs(table):
        return {(admg.names[node], end) for node in members(admg.nodes) for end in admg.named(table[node])}

    assert pairs(admg.children) == {(b, a) for a, b in pairs(admg.parents)}
    return pairs(admg.children), pairs(admg.siblings)


def test_projection_at_once_and_node_by_node():
    for seed in range(300):
        graph = random_graph(seed, 5, 0.3, 0.12, latent=seed % 5)
        expected = projection(graph, graph.observed)
        assert edges(project(graph.admg, graph.mask(graph.observed))) == expected
        assert edges(graph.project().admg) == expected
        admg = graph.admg
        for name in random.Random(seed).sample(sorted(graph.latent), len(graph.latent)):
            admg = project(admg, admg.nodes & ~admg.mask([name]), renumber=False)
        assert edges(admg) == expected


def test_districts_ancestors_and_descendants():
    for seed in range(200):
        graph = random_graph(seed, 7, 0.25, 0.08, latent=seed % 3)
        confounded = nx.Graph(projection(graph, graph.observed)[1])
        confounded.add_nodes_from(graph.observed)
        assert sorted(map(sorted, graph.districts())) == sorted(map(sorted, nx.connected_components(confounded)))
        dag, some = explicit_dag(graph), random.Random(seed).sample(graph.nodes, 2)
        assert set(graph.ancestors(some)) == above(dag, some) & set(graph.nodes)
        assert set(graph.descendants(some)) == below(dag, some)


def test_long_graphs_agree_with_the_plain_walk():
    graph, rng = sparse(400), random.Random(0)
    answers = set()
    picks = [rng.sample(graph.nodes, 2 + rng.randrange(rng.choice([4, 120]))) for _ in range(300)]
    for x, y, given in [
        *((x, y, given) for x, y, *given in picks),
        *hard_separations(graph),
        *hard_separations(graph, 3),
    ]:
        by_head, by_tail = reach(graph.admg, graph.mask(x), graph.mask(given))
        answers.add(answer := graph.d_separated(x, y, given))
        assert answer == (not (by_head | by_tail) & graph.mask(y))
    assert answers == {True, False}
