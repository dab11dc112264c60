"""What a linear model implies, against the covariances of random models."""

import json
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner
from linear_rows import RandomModel, random_graph

import docalc as dc
from docalc.cli import main
from docalc.criteria.tetrads import tetrads

FACTORS = "{x1 x2 x3 x4} <- x <-> y -> {y1 y2 y3 y4}; x [latent]; y [latent]"
ONE_FACTOR = "U -> {A B C D}; U [latent]"


@pytest.mark.parametrize("seed", range(40))
def test_tetrads_are_those_that_vanish(seed):
    model = RandomModel(graph := random_graph(seed, 7, latents=2))
    expected, full = set(), set()
    for a, *others in combinations(graph.observed, 4):
        for d in others:
            b, c = (name for name in others if name != d)
            one, other = model.partial(a, b) * model.partial(c, d), model.partial(a, c) * model.partial(b, d)
            if abs(one - other) < 1e-11:
                (full if abs(one) > 1e-11 else expected).add((a, b, c, d))
    assert sorted(dc.vanishing_tetrads(graph)) == sorted(expected | full)
    assert set(tetrads(graph, trivial=False)) == full


@pytest.mark.parametrize("seed", range(40))
def test_independences_with_cycles_are_the_zero_partial_covariances(seed):
    model = RandomModel(graph := random_graph(seed, 6).replace(is_pattern=False))
    found = list(dc.implied_independences(graph, assume="linear"))
    assert all(abs(model.partial(*each)) < 1e-10 for each in found)
    for pair in combinations(graph.observed, 2):
        rest = [name for name in graph.observed if name not in pair]
        sets = (given for size in range(len(rest) + 1) for given in combinations(rest, size))
        assert any(abs(model.partial(*pair, given)) < 1e-10 for given in sets) == any(
            {*pair} == {x, y} for x, y, _ in found
        )


def test_kinds():
    counts = [len(list(dc.vanishing_tetrads(FACTORS, kind=kind))) for kind in (None, "within", "between", "epistemic")]
    assert counts == [138, 6, 36, 96]


@pytest.mark.parametrize("graph", ["A -- B", "A -> S; S [selected]"])
def test_graphs_that_fix_no_covariances(graph):
    with pytest.raises(dc.DocalcError):
        dc.vanishing_tetrads(graph)


def test_commands():
    listed = CliRunner().invoke(main, ["tetrads", "-g", ONE_FACTOR, "-f", "json"])
    assert json.loads(listed.output)["tetrads"][0] == {"a": "A", "b": "C", "c": "D", "d": "B"}
    arguments = ["independences", "-g", "A -> X -> Y -> X; B -> Y"]
    assert CliRunner().invoke(main, arguments).exit_code == 2
    assert CliRunner().invoke(main, [*arguments, "--assume", "linear"]).output == "A ⊥ B\n"


def test_data_pass_their_own_graph_at_the_level():
    model = RandomModel(ONE_FACTOR)
    chances = [dc.check_graph(ONE_FACTOR, model.rows(300), assume="linear").tests for _ in range(100)]
    assert 0.02 < np.mean([[test.p < 0.05 for test in each] for each in chances]) < 0.09


def test_a_further_edge_breaks_two_tetrads():
    rows = RandomModel(ONE_FACTOR + "; A -> B").rows(3000, exact=True)
    matrix = dc.CovarianceMatrix(dict(zip(rows, np.cov([*rows.values()]), strict=True)), 3000)
    for data in rows, matrix:
        check = dc.check_graph(ONE_FACTOR, data, assume="linear")
        assert {test.independence for test in check.rejected} == {tuple("ABDC"), tuple("ABCD")}
        assert check.tests[-1].p == pytest.approx(1)
        assert check.to_dict()["tests"][-1]["x"] == "A, B"
    assert dc.check_graph(ONE_FACTOR, rows).consistent  # which has no independence to test


def test_a_constant_leaves_its_tetrads_untested():
    check = dc.check_graph(ONE_FACTOR, RandomModel(ONE_FACTOR).rows(50) | {"A": np.ones(50)}, assume="linear")
    assert [test.df for test in check.tests] == [0, 0, 0]
