import random
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_graph
from structural import Structural

import docalc as dc
from docalc.cli import main

FORK = dc.Graph("Z -> X -> Y; Z -> Y")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_a_separation_is_an_independence_in_every_structural_model_and_one_step(seed):
    graph, rng = random_graph(seed, 4, directed=0.5, bidirected=0.15), random.Random(seed)
    swig = graph.swig([f"{name}={rng.randrange(2)}" for name in rng.sample(graph.nodes, rng.choice([1, 2]))])
    y, x, *rest = rng.sample(swig.nodes, rng.choice([2, 3, 4]))
    long, short = (f"P({y} | {', '.join(names)})" if names else f"P({y})" for names in ([x, *rest], rest))
    separated = swig.d_separated(y, x, rest)
    assert Structural(graph, seed, wide=0, most=16).agree(dc.parse(long), dc.parse(short)) == separated
    if separated:
        assert len(dc.equivalent(long, short, graph).proof.steps) == 1
    else:
        with pytest.raises(dc.ProofError):
            sides = dc.parse(long), dc.parse(short)
            dc.Proof(graph, long, [dc.Step(*sides, *sides, "independence")])


def test_the_half_that_is_set_opens_no_path():
    assert dc.Graph("A <- X -> B").d_separated("A_{X=1}", "B_{X=1}")
    assert not FORK.d_separated("Y_{X=1}", "X")


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [("Y_{X=1}", "Y_{X=0}", "once"), ("Y_{X=1}", "W", "Y\\(X=1\\)|W\\(X=1\\)"), ("Y_{X=1}", "Y(X=1)", "two of")],
)
def test_variables_of_two_worlds_are_refused(x, y, cause):
    with pytest.raises(dc.DocalcError, match=cause):
        dc.Graph("X -> {Y W}").d_separated(x, y)


def test_the_kernel_takes_no_separation_across_worlds():
    """M and Y_{X=1} share M's noise, though M separates X from Y in the graph."""
    sides = dc.parse("P(Y_{X=1} | X, M)"), dc.parse("P(Y_{X=1} | M)")
    with pytest.raises(dc.ProofError):
        dc.Proof("X -> M -> Y", sides[0], [dc.Step(*sides, *sides, "independence")])


def test_the_picture_has_both_halves_and_keeps_names_as_text():
    picture = ElementTree.fromstring(dc.Graph('"<b>" -> Y').swig('"<b>"=1').svg())
    assert {each.text for each in picture.iterfind(".//{*}title")} == {"<b>", 'do("<b>"=1) (given)', 'Y("<b>"=1)'}


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        (["X=1"], 0, ">Y(X=1)<"),
        (["X=1", "-x", "Y_{X=1}", "-y", "X", "--given", "Z"], 0, "They are separated"),
        (["X=1", "-x", "Y(X=1)", "-y", "X"], 1, "They are not separated"),
        (["X=1", "-x", "Y", "-y", "X"], 2, "which has Y(X=1) instead"),
        (["X=1", "-x", "Y(X=1)"], 2, "Give both -x and -y"),
        (["do(X=1)"], 2, "without do()"),
        ([""], 2, "Name the variables"),
    ],
)
def test_the_command(arguments, status, output):
    result = CliRunner().invoke(main, ["swig", "--graph", "Z -> X -> Y; Z -> Y", *arguments])
    assert result.exit_code == status and output in result.output
