import itertools
import json
import math
import random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from models import random_graph
from tables import open_data

import docalc as dc
from docalc.cli import main
from docalc.learning import statistics
from docalc.learning.scores import DiscreteScore, GaussianScore

METHODS = ["pc", "hill-climb", "ges", "exact"]
TRUTH = dc.Graph("A -> C <- B; C -> D; E -> A")


def linear(dag, rows=2000, seed=0):
    rng, columns = np.random.default_rng(seed), {}
    for name in dag.nodes:
        columns[name] = rng.normal(size=rows) + sum(rng.uniform(0.5, 1) * columns[p] for p in dag.parents(name))
    return pd.DataFrame(columns)


def categorical(dag, rows=2000, seed=0):
    rng, columns = np.random.default_rng(seed), {}
    for name in dag.nodes:
        signal = rng.normal(size=rows) + sum(1.3 * (columns[p] - columns[p].mean()) for p in dag.parents(name))
        columns[name] = np.digitize(signal, [-0.5, 0.5] if name in "ACF" else [0])
    return pd.DataFrame(columns)


def reference(frame, kind, node, parents):
    """Each local score as textbooks write it."""
    n, parents = len(frame), list(parents)
    if kind == "gaussian":
        design = np.c_[np.ones(n), frame[parents]]
        residuals = frame[node] - design @ np.linalg.lstsq(design, frame[node])[0]
        return -n / 2 * math.log((residuals**2).mean() / frame[node].var(ddof=0)) - math.log(n) / 2 * (len(parents) + 2)
    r, q = frame[node].nunique(), math.prod(frame[p].nunique() for p in parents)
    groups = {}
    for *setting, state in frame[[*parents, node]].to_numpy().tolist():
        groups.setdefault(tuple(setting), [0, 0, 0])[state] += 1
    if kind == "bic":
        return sum(c * math.log(c / sum(g)) for g in groups.values() for c in g if c) - math.log(n) / 2 * q * (r - 1)
    a, gamma = 1 if kind == "k2" else 1 / q / r, math.lgamma
    return sum(gamma(a * r) - gamma(a * r + sum(g)) + sum(gamma(a + c) - gamma(a) for c in g) for g in groups.values())


@pytest.mark.parametrize("kind", ["bic", "bdeu", "k2", "gaussian"])
@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_scores_match_their_definitions(kind, memory, monkeypatch):
    monkeypatch.setattr(statistics, "_INDICATOR_BYTES", memory)
    frame = (linear if kind == "gaussian" else categorical)(TRUTH, 300)
    summary = statistics.summarise(open_data(frame, columns="ABCDE"))
    score = GaussianScore(summary.correlations) if kind == "gaussian" else DiscreteScore(summary, kind, 1)
    assert score.local(2, 0b00011) == pytest.approx(reference(frame, kind, "C", "AB"))
    assert score.with_each(2, 0b00011)[3:] == pytest.approx([reference(frame, kind, "C", "AB" + x) for x in "DE"])


@pytest.mark.parametrize("kind", ["bic", "bdeu", "k2", "gaussian"])
@pytest.mark.parametrize("seed", range(3))
def test_exact_search_matches_enumeration(kind, seed):
    frame = (linear if kind == "gaussian" else categorical)(random_graph(seed, 5, 0.6, 0), 150, seed)
    names = list(frame)
    subsets = [frozenset(s) for size in range(5) for s in itertools.combinations(names, size)]
    local = {(v, s): reference(frame, kind, v, s) for v in names for s in subsets if v not in s}
    banned, needed = ((names[0], names[4]), (names[3], names[1])) if seed else ((None, None),) * 2
    fits = [(v, s) for v, s in local if not (v == banned[1] and banned[0] in s) and (v != needed[1] or needed[0] in s)]
    # Every DAG has an order, and within an order each node chooses its parents freely.
    best = max(
        sum(
            max((local[v, s] for v, s in fits if v == node and s <= set(order[:i])), default=-math.inf)
            for i, node in enumerate(order)
        )
        for order in itertools.permutations(names)
    )
    knowledge = {"forbidden": [banned], "required": [needed]} if seed else {}
    learned = dc.learn(frame, "exact", score=kind.replace("gaussian", "bic"), **knowledge)
    found = max(sum(local[v, frozenset(dag.parents(v))] for v in names) for dag in dc.dags(learned))
    assert found == pytest.approx(best)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("draw", [linear, categorical])
def test_the_pattern_is_found_in_any_order_of_rows_and_columns(method, draw):
    frame = draw(TRUTH, 5000).assign(K=1)
    expected = dc.Graph("A -> C <- B; C -> D; A -- E; K")
    assert dc.learn(frame, method) == dc.learn(frame.iloc[::-1, ::-1], method) == expected


@pytest.mark.parametrize("method", METHODS)
def test_mixed_columns_counts_and_copies(method):
    frame = linear(dc.Graph("A -> B"), 3000).assign(G=np.arange(3000) % 3)
    frame["B"] += frame["G"] == 1
    assert dc.learn(frame, method) == dc.Graph("A -> B <- G")
    copied = dc.learn(frame.assign(A2=2 * frame["A"]), method)
    assert {"A", "A2"} in map(set, copied.directed + copied.undirected)
    assert {"A", "A2"} & {end for edge in copied.directed + copied.undirected if "B" in edge for end in edge}
    rows = categorical(TRUTH)
    assert dc.learn(rows.value_counts().reset_index(), method, weights="count") == dc.learn(rows, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(12))
def test_knowledge_is_honoured_even_against_the_data(method, seed):
    rng, dag = random.Random(seed), random_graph(seed, 7, 0.5, 0)
    order = rng.sample(dag.nodes, 7)
    required = [(order[0], order[3]), (order[3], order[5])]
    forbidden = [edge for edge in rng.sample(list(itertools.permutations(order, 2)), 8) if edge not in required]
    frame = (linear, categorical)[seed % 2](dag, 400, seed)
    options = {"required": required, "forbidden": forbidden, "tiers": [order[:2], order[4:]], "max_parents": 2}
    learned = dc.learn(frame, method, restarts=3, seed=seed, **options)
    possible = {*learned.directed, *learned.undirected, *(edge[::-1] for edge in learned.undirected)}
    assert set(required) <= set(learned.directed)
    assert possible.isdisjoint([*forbidden, *itertools.product(order[4:], order[:2])])
    assert learned == dc.learn(frame[order], method, restarts=3, seed=seed, **options)
    if method != "pc":
        assert max(len(each.parents(name)) for each in dc.dags(learned) for name in order) <= 2


@pytest.mark.parametrize("draw", [linear, categorical])
def test_a_penalty_thins_the_graph(draw):
    assert dc.learn(draw(TRUTH), penalty=1000) == dc.Graph(nodes=TRUTH.nodes)


def test_pc_copes_with_two_hubs():
    leaves = [f"L{i}" for i in range(24)]
    dag = dc.Graph(directed=itertools.product("AB", leaves))
    learned = dc.learn(linear(dag, 50_000), "pc", alpha=0.0001)
    found = set(map(frozenset, learned.directed + learned.undirected))
    # Among so many tests, a few meet paths that nearly cancel.
    assert found <= set(map(frozenset, dag.directed)) and len(found) > 40


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(id=range(len(d))), {}, "column id looks like an identifier"),
        (lambda d: d.assign(name=[f"p{i}" for i in range(len(d))]), {}, "column name has 200 different values"),
        (lambda d: d.head(4), {}, "Too few rows to learn about A, B"),
        (lambda d: d.assign(A=d["A"].where(d.index > 0)), {}, "missing in A"),
        (lambda d: linear(random_graph(0, 20, 0.1, 0), 15), {}, "Too few rows to score"),
        (lambda d: linear(TRUTH), {"score": "k2"}, "for discrete data"),
        (lambda d: d.assign(**{f"V{i}": 0 for i in range(16)}), {"method": "exact"}, "the limit is 20"),
        (lambda d: d, {"required": "A -> B -> A"}, "cycle"),
        (lambda d: d, {"required": "A -> B", "tiers": ["B", "A"]}, "A -> B is required"),
        (lambda d: d, {"forbidden": ("A", "B")}, "is an arrow"),
        (lambda d: d, {"tiers": [["A"], ["a"]]}, "two tiers"),
        (lambda d: d, {"method": "hill"}, "no method"),
        (lambda d: d, {"alpha": 5}, "between 0 and 1"),
        (lambda d: d, {"restarts": -1}, "whole number"),
        (lambda d: d, {"max_parents": 0.0}, "whole number"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.learn(change(categorical(TRUTH, 200)), **options)


def test_the_command(tmp_path):
    data, saved = str(tmp_path / "data.csv"), str(tmp_path / "graph.dagitty")
    categorical(TRUTH, 5000).rename_axis("id").to_csv(data)

    def run(*more):
        return CliRunner().invoke(main, ["learn", "--data", data, *more])

    assert run().exit_code == run("--exclude", "id", "-o", data).exit_code == 2
    printed = run("--exclude", "id", "--tier", "e, b", "--tier", "A", "-o", saved).stdout
    assert dc.Graph(printed) == dc.Graph.read(saved) == TRUTH
    assert json.loads(run("--exclude", "id", "-f", "json").stdout)["undirected"] == [["A", "E"]]


@pytest.mark.parametrize("method", ["hill-climb", "ges"])
def test_chance_makes_few_edges_among_many_columns(method):
    noise = linear(dc.Graph(nodes=[f"V{i}" for i in range(60)]), 300)
    default, plain = (dc.learn(noise, method, penalty=penalty) for penalty in (None, 1))
    assert len(default.directed + default.undirected) < 4 < 20 < len(plain.directed + plain.undirected)


@pytest.mark.parametrize("draw", [linear, categorical])
def test_pc_gives_copies_one_edge_each(draw):
    frame = draw(TRUTH, 5000)
    learned = dc.learn(frame.assign(C2=frame["C"], C3=-frame["C"]), "pc")
    expected = [*TRUTH.directed, ("C", "C2"), ("C", "C3")]
    assert set(map(frozenset, learned.directed + learned.undirected)) == set(map(frozenset, expected))


@pytest.mark.parametrize("option", ["columns", "exclude", "continuous", "discrete", "tiers"])
@pytest.mark.parametrize("names", [[0, 1], [[0]]])
def test_columns_are_named_by_strings(option, names):
    with pytest.raises(dc.DocalcError, match="name"):
        dc.learn({"A": [0, 1], "B": [0, 1]}, **{option: names})
