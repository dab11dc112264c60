"""Adjustment and independences in MAGs and PAGs, against every diagram of the class."""

import random
from itertools import combinations

import pytest
from classes import diagrams, random_class

import docalc as dc


def check_class(seed, known):
    graph, pag, members = random_class(seed, known=known)
    every = [diagram for marks in members for diagram in diagrams(graph.nodes, marks)]
    rng = random.Random(seed)
    for _ in range(4):
        y, *rest = rng.sample(graph.nodes, 5)
        x, rest = rest[: (count := rng.choice([1, 1, 2]))], rest[count:]
        sets = [set(each) for size in range(4) for each in combinations(rest, size)]
        valid = [each for each in sets if all(dc.check_adjustment(diagram, x, y, each) for diagram in every)]
        accepted = [each for each in sets if dc.check_adjustment(pag, x, y, each)]
        assert accepted == valid if known in (0, 9) else all(each in valid for each in accepted)
        minimal = [each for each in accepted if not any(other < each for other in accepted)]
        assert sorted(map(sorted, dc.adjustment_sets(pag, x, y))) == sorted(map(sorted, minimal))
        if accepted:
            assert dc.cheapest_adjustment_set(pag, x, y) in minimal
            assert dc.optimal_adjustment_set(pag, x, y).covariates in accepted
            assert dc.adjustment_variables(pag, x, y).required == set.intersection(*accepted)
    statements = list(dc.implied_independences(pag, every=True))
    assert len(statements) == len(list(dc.implied_independences(graph, every=True)))
    assert all(graph.d_separated(*each) and pag.d_separated(*each) for each in statements)


@pytest.mark.parametrize("seed", range(16))
def test_a_set_is_valid_when_it_is_in_every_member(seed):
    check_class(seed, [0, 0, 1, 9][seed % 4])


def test_reasons():
    assert "may hide confounding" in dc.check_adjustment("mag { X -> Y }", "X", "Y").reason
    assert list(dc.adjustment_sets("pag { I @-> X <-@ Z; X -> Y <- Z }", "X", "Y")) == [{"Z"}]
    with pytest.raises(dc.DocalcError, match="direct effect needs a causal diagram"):
        dc.adjustment_sets("mag { I -> X -> Y }", "X", "Y", effect="direct")
    with pytest.raises(dc.DocalcError, match="the graph is a PAG"):
        list(dc.front_door_sets("X @-> Y", "X", "Y"))
