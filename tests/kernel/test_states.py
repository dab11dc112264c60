import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, random_graph, random_query
from steps import accepts
from trees import tree

import docalc as dc
from docalc.kernel.binding import substitute
from docalc.kernel.errors import Rejected
from docalc.kernel.proof import AXIOM_RULES, Chain, Step, replay
from docalc.kernel.states import complement, enumerated
from docalc.kernel.terms import Sum, Value, product

GRAPH = 'X -> Y; Z -> Y; X [states="0,1"]; Y [states="0,1,2"]'


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_what_the_rule_accepts_holds_in_random_models(seed):
    rng, bare = random.Random(seed), random_graph(seed, 4)
    model = Model(bare, seed)
    graph = bare.replace(states={name: range(model.size[name]) for name in bare.observed})
    term = tree(random_query(seed, graph))
    symbol, asked = rng.choice(sorted(term.free)), rng.choice(term.outcome).value
    whole = Sum([symbol], product([Value(symbol), term]) if seed % 2 else term)
    cell = substitute(term, {asked: rng.choice(graph.states[asked.variable])})
    event = next(event for event in cell.outcome if event.variable == asked.variable)
    # The same steps, as a graph with a state fewer or more would have them.
    miscounted = bare.replace(states={name: range(5 - model.size[name]) for name in bare.observed})
    for before, write in (whole, lambda g: enumerated(g, whole, symbol)), (cell, lambda g: complement(g, cell, event)):
        after, wrong = write(graph), write(miscounted)
        assert accepts(graph, "states", before, after)
        assert accepts(graph, "states", after, before)
        assert model.agree(before, after)
        assert not accepts(bare, "states", before, after)
        assert wrong is None or not accepts(graph, "states", before, wrong)


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        ("P(X=1 | Z)", "1 - P(X=0 | Z)", True),
        ("P(X=1 | Z)", "1 + P(X=0 | Z)", False),
        ("P(X=1 | Z)", "1 - P(X=1 | Z)", False),
        ("P(X=1 | Z)", "1 - P(X=0)", False),
        ("P(X=1 | Z)", "1 - P(X=0 | do(Z))", False),
        ("P(X=2)", "1 - P(X=0) - P(X=1)", False),
        ("P(Y | X=1)", "1 - P(Y | X=0)", False),
        ("P(Z=1)", "1 - P(Z=0)", False),
        ("P(Y=1)", "1 - P(Y=0)", False),
        ("P(Y=1)", "1 - P(Y=0) - P(Y=2)", True),
        ("P(X=1, Z)", "1 - P(X=0, Z)", False),
        ("P(X=1, Z)", "P(Z) - P(X=0, Z)", True),
        ("P(X=1 | Y_{Z=0}=0, Y_{Z=0}=1)", "1 - P(X=0 | Y_{Z=0}=0, Y_{Z=0}=1)", False),
        ("Σ_X P(Y | X)", "P(Y | X=0) + P(Y | X=1)", True),
        ("Σ_X P(Y | X)", "P(Y | X=0) + P(Y | X=0)", False),
        ("Σ_X P(Y | X)", "P(Y | X=0) - P(Y | X=1)", False),
        ("Σ_Y P(Y | X)", "P(Y=0 | X) + P(Y=1 | X)", False),
        ("Σ_{X'} P(X') P(Y | X)", "P(X=0) P(Y | X=0) + P(X=1) P(Y | X=1)", False),
        ("Σ_{X, Z} P(X, Z)", "P(X=0, Z) + P(X=1, Z)", False),
        ("Σ_X X P(X)", "0 P(X=0) + 1 P(X=1)", True),
        ("Σ_X X P(X)", "1 P(X=0) + 0 P(X=1)", False),
    ],
)
def test_damaged_steps_are_rejected(before, after, holds):
    assert accepts(GRAPH, "states", before, after) == accepts(GRAPH, "states", after, before) == holds


def test_a_saved_proof_keeps_its_states(tmp_path):
    proof = dc.equivalent("E[X | Z]", "1 - P(X=0)", GRAPH).proof
    proof.write(path := tmp_path / "proof.json")
    assert dc.Proof.read(path) == proof
    path.write_text(path.read_text("utf-8").replace('0,1\\"', '0,1,2\\"'), "utf-8")
    with pytest.raises(dc.ProofError, match="declared states"):
        dc.Proof.read(path)


@pytest.mark.parametrize("same", ["1 Y", "Y + 0", "Y"])
def test_no_step_rewrites_the_inside_of_an_indicator(same):
    chain = Chain(tree("1[Y>0]"), (Step("algebra", (0,), tree(same)),))
    with pytest.raises(Rejected):
        replay(dc.Graph("Y").admg, [chain], AXIOM_RULES)


@pytest.mark.parametrize(
    ("query", "states", "status"),
    [
        ("P(Y>0 | do(X))", "", "not identifiable"),
        ("P(1<=Y<=1 | do(X))", "", "not identifiable"),
        ("P(Y>0 | do(X=1)) - P(Y>0 | do(X=0))", 'Y [states="0,1"]', "not identifiable"),
        ("P(Y_{X=1}=1 | X>0)", "", "not identifiable"),
        # Each of these is 0, 1 or P(Y=1 | X=1).
        ("P(1<Y<0 | do(X))", "", "undecided"),
        ("P(Y>=0 | do(X))", 'Y [states="0,1"]', "undecided"),
        ("P(Y>5 | do(X=1)) - P(Y>5 | do(X=0))", 'Y [states="0,1"]', "undecided"),
        ("P(Y_{X=1}=1 | 1<=X<=1)", "", "undecided"),
        ("P(Y_{X=1}=1 | X>0)", 'X [states="-1,0,1"]', "identified"),
    ],
)
def test_a_certificate_covers_only_ranges_that_act_as_a_symbol(query, states, status):
    assert dc.identify(query, f"X -> Y; X <-> Y; {states}").status == status
