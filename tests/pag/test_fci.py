"""FCI, against the marks that all equivalent MAGs share."""

import random
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from classes import mags, pag, random_class, separations
from click.testing import CliRunner
from models import random_graph

import docalc as dc
from docalc.cli import main
from docalc.kernel.separation import separated
from docalc.learning.fci import fci
from docalc.learning.knowledge import Knowledge
from docalc.learning.repair import has_member


@pytest.mark.parametrize("seed", range(25))
def test_the_pag_has_just_the_marks_that_all_members_share(seed):
    graph, expected, _ = random_class(seed)
    assert dc.learn(graph, "fci") == dc.learn(graph, "fci", max_parents=5) == dc.learn(expected, "fci") == expected
    assert dc.markov_equivalent(graph, expected)


@pytest.mark.parametrize("seed", range(15))
def test_the_tests_find_what_the_mag_says(seed):
    graph = random_graph(seed, 9, 0.25, 0.12, latent=2)
    assert dc.learn(graph, "fci", max_parents=9) == dc.learn(graph, "fci")


@pytest.mark.parametrize(
    ("diagram", "edge"),
    [
        ("D -> A -> C; A <-> B <-> C", "B <-> C"),  # R4, at a collider
        ("D -> A -> C; A <- B -> C", "B -> C"),  # R4, at none
        ("A -> B <- C; A <- D -> C; D -> B", "D @-> B"),  # R3
        ("A -> {B D} -> C", "B -> C"),  # R9
        ("{A B} -> C -> D; {A B} -> E; C -> F; D -> F; A -> F", "A -> F"),
    ],
)
def test_rules(diagram, edge):
    learned = dc.learn(dc.Graph(diagram), "fci")
    assert edge in str(learned)
    assert len(learned.nodes) > 4 or learned == pag(learned.nodes, mags(dc.Graph(diagram)))


def test_a_separator_that_is_adjacent_to_neither_end():
    graph = dc.Graph("A <-> B; D <-> E; C -> {B D}; B -> E; D -> A")
    assert not graph.d_separated("A", "E", ["B", "D"]) and graph.d_separated("A", "E", ["B", "C", "D"])
    assert dc.learn(graph, "fci", max_parents=3) == dc.learn(graph, "fci")


def test_selection_bias():
    causes = "; ".join(f"{{{a} {b}}} -> S{a}; S{a} [selected]" for a, b in ["AB", "BC", "CD", "DA"])
    learned = dc.learn(dc.Graph(f"{causes}; A -> E -> F"), "fci")
    assert learned == dc.Graph("pag { A -- B -- C -- D -- A; A --@ E --@ F }")
    for call in (lambda: dc.identify("P(F | do(E))", learned), lambda: list(dc.implied_independences(learned))):
        with pytest.raises(dc.DocalcError, match="selection bias"):
            call()


@pytest.mark.parametrize("max_parents", [None, 3])
def test_knowledge(max_parents):
    def learn(**known):
        return dc.learn(dc.Graph("Z -> X -> Y"), "fci", max_parents=max_parents, **known)

    assert learn(tiers=["Z", ["X", "Y"]]) == learn(forbidden="X -> Z") == dc.Graph("Z @-> X -> Y")
    assert learn(required="Z -> X") == dc.Graph("pag { Z -> X -> Y }")
    assert learn(forbidden="X -> Z; Z -> X") == dc.Graph("pag { Z <-> X -> Y }")


@pytest.mark.parametrize("seed", range(10))
def test_true_tiers_give_only_true_marks(seed):
    graph = random_graph(seed, 7, 0.3, 0.15)
    cut = random.Random(seed).randrange(1, 7)
    learned = dc.learn(graph, "fci", tiers=[graph.nodes[:cut], graph.nodes[cut:]])
    assert all(a in graph.ancestors(b) for a, b in learned.directed)
    pointed = [*learned.partially_directed, *learned.bidirected, *(edge[::-1] for edge in learned.bidirected)]
    assert not any(b in graph.ancestors(a) for a, b in pointed)
    assert [*separations(learned.representative)] == [*separations(graph.admg)]


@pytest.mark.parametrize("discrete", [False, True])
def test_data_with_a_hidden_confounder(discrete, tmp_path):
    rng = np.random.default_rng(1)

    def draw(mean):
        value = mean + rng.normal(size=6000)
        return (value > np.median(value)).astype(int) * 2 if discrete else value

    a, d, hidden = draw(0), draw(0), draw(0)
    data = {"A": a, "B": (b := draw(a + hidden)), "C": draw(d + hidden), "D": d, "E": draw(b)}
    expected = dc.Graph("A @-> B <-> C <-@ D; B -> E")
    assert dc.learn(data, "fci") == expected
    assert dc.check_graph("mag { A -> B -> C <- D; B -> E }", data).rejected
    assert not dc.check_graph(expected, data).rejected
    np.savetxt(tmp_path / "rows.csv", np.array([*data.values()]).T, "%g", ",", header="A,B,C,D,E", comments="")
    printed = CliRunner().invoke(main, ["learn", "--data", str(tmp_path / "rows.csv"), "--method", "fci"]).stdout
    assert dc.Graph(printed) == expected


def test_a_cycle_without_colliders_gets_a_chord_unless_there_may_be_selection():
    precision = np.eye(4) - 0.4 * (np.eye(4, k=1) + np.eye(4, k=-1) + np.eye(4, k=3) + np.eye(4, k=-3))
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(4), np.linalg.inv(precision), 3000)
    data = dict(zip("ABCD", rows.T, strict=True))
    assert dc.learn(data, "fci", selection_bias=True) == dc.Graph("pag { A -- B -- C -- D -- A }")
    assert dc.learn(data, "fci") == dc.Graph("A @-@ B @-@ C @-@ D @-@ A; B @-@ D")
    with pytest.raises(dc.DocalcError, match='Only method "fci"'):
        dc.learn(data, "pc", selection_bias=True)


def erring_test(graph, rng):
    """Separation in the graph, except that some dependences are missed."""
    return cache(lambda x, y, given: float(separated(graph, 1 << x, 1 << y, given) or rng.random() < 0.005))


@pytest.mark.parametrize("known", [False, True])
def test_tests_that_contradict_each_other_still_give_a_class(known):
    names, repairs = list("ABCDEFGHIJ"), 0
    for seed in range(25):
        rng = random.Random(seed)
        arrows = rng.sample([*combinations(names, 2)], 6) if known else []
        knowledge = Knowledge(names, arrows[:1], [*arrows[1:3], *(arrow[::-1] for arrow in arrows[3:])])
        test = erring_test(random_graph(seed, 10, 0.35, 0.05).admg, rng)
        found, repaired = (fci(test, 0.01, knowledge, selection_bias) for selection_bias in (True, False))
        assert has_member(repaired)
        assert all(not one & ~other for one, other in zip(found.adjacent, repaired.adjacent, strict=True))
        assert repaired.near == found.near or not has_member(found) or not known
        for node in range(len(names)):
            assert not knowledge.required[node] & ~repaired.parents(node)
            assert not repaired.possible_parents(node) & ~knowledge.allowed[node]
        repairs += not has_member(found)
    assert repairs >= 3


def test_a_forbidden_edge_that_the_required_ones_make():
    with pytest.raises(dc.DocalcError, match="make A a cause of B"):
        dc.learn(dc.Graph("A -> M -> B; A -> B"), "fci", required="A -> M -> B", forbidden="A -> B", max_parents=2)


def test_markov_equivalence():
    assert dc.markov_equivalent("mag { A <-> B -> C }", "A -- B -- C")
    assert dc.markov_equivalent("A <- U -> B; U [latent]", "A @-@ B")
    assert not dc.markov_equivalent("mag { D -> A -> C; A <-> B <-> C }", "mag { D -> A -> C; A <-> B -> C }")
