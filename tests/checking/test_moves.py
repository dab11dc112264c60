import pickle
import random

import pytest
from models import Model, random_graph, random_query

import docalc as dc

BACK_DOOR = "Z -> X -> Y; Z -> Y"
FRONT_DOOR = "X -> M -> Y; X <-> Y"
NAPKIN = "W -> Z -> X -> Y; W <-> X; W <-> Y"


def made(line, graph, *picks):
    for term, rule, variables in picks:
        (line,) = dc.moves(line, graph, term=term, rule=rule, variables=variables)
    return line


def followed(line, graph=None):
    for _ in range(2_000):
        if not (move := dc.hint(line, graph)):
            return line
        line = move
    raise AssertionError("the hints go round in a circle")


def test_pearls_front_door_derivation_by_hand():
    last = made(
        "P(Y | do(X))",
        FRONT_DOOR,
        (0, "total probability", "M"),
        (1, 2, "X"),
        (0, 2, "M"),
        (0, 3, "X"),
        (0, "total probability", "X"),
        (0, 2, "M"),
        (1, 3, "M"),
    )
    assert last.done and len(last.proof.steps) == 7
    assert last.line == last.proof.formula == dc.identify("P(Y | do(X))", FRONT_DOOR).formula
    assert pickle.loads(pickle.dumps(last)).proof == last.proof


def test_an_illegal_move_has_its_open_path_and_leads_nowhere():
    assert dc.moves("P(Y | do(X))", BACK_DOOR, rule=2) == []
    (move,) = dc.moves("P(Y | do(X))", BACK_DOOR, rule=2, illegal=True)
    assert (move.legal, move.done, move.path.nodes) == (False, False, ("X", "Z", "Y"))
    assert move.separation == (("Y",), ("X",), (), (), ("X",))
    for going_on in (lambda: move.proof, lambda: dc.moves(move), lambda: dc.hint(move)):
        with pytest.raises(dc.ProofError, match="X <- Z -> Y is open"):
            going_on()


@pytest.mark.parametrize(
    ("short", "rule", "variables", "long"),
    [
        ("P(Y | do(X))", "total probability", "Z", "Σ_Z P(Y | do(X), Z) P(Z | do(X))"),
        ("E[Y | X=1] P(X=1)", "total probability", "Z", "P(X=1) Σ_Z E[Y | X=1, Z] P(Z | X=1)"),
        ("P(Y)", "Marginalization", ["X", "Z"], "Σ_{X, Z} P(Y, X, Z)"),
        ("P(Y, Z | do(X))", "chain rule", "Z", "P(Y | do(X), Z) P(Z | do(X))"),
        ("P(Y | X, Z)", "conditioning", "X", "P(Y, X | Z) / P(X | Z)"),
    ],
)
def test_each_axiom_goes_both_ways(short, rule, variables, long):
    there = made(short, BACK_DOOR, (0, rule, variables))
    back = made(there, None, (0, rule, variables))
    assert (there.line, back.line, len(back.proof.steps)) == (dc.parse(long), dc.parse(short), 2)


def test_a_name_may_end_in_a_prime():
    moves = [dc.moves("P(Y)", 'Y; "S\'"', rule=1, variables=typed)[0] for typed in ("S'", "S''")]
    assert [move.variables for move in moves] == [("S'",), ("S''",)]


def test_means_cancelling_and_primes():
    assert dc.apply_rule("expectation", "E[Y | X]", BACK_DOOR, "Y") == dc.parse("Σ_Y Y P(Y | X)")
    assert [m.line for m in dc.moves("P(Y) P(Z) / P(Z)", BACK_DOOR, rule="algebra")] == [dc.parse("P(Y)")]
    line, graph = "P(X) Σ_{X'} P(Y) P(X')", "X; Y"
    assert [move.variables for move in dc.moves(line, graph, term=1, rule=1)] == [("X",), ("X'",)]
    assert dc.apply_rule(1, line, graph, "X'", "P(Y)") == dc.parse("P(X) Σ_{X'} P(Y | X') P(X')")


def test_a_symbol_that_another_factor_names_is_not_summed_out():
    with pytest.raises(dc.DocalcError, match="role that fits"):
        dc.moves("Σ_Z P(Y | Z) P(X, Z)", BACK_DOOR, term=1, rule="marginalisation", variables="Z")


def test_a_rule_holds_in_the_graph_of_a_context():
    graph = 'A -> X; U -> X [absent="A=1"]; U -> Y; X -> Y; U [latent]'
    assert dc.moves("P(Y | do(X), A=1)", graph, rule=2, variables="X")[0].done
    assert dc.moves("P(Y | do(X), A=0)", graph, rule=2, variables="X") == []


@pytest.mark.parametrize("seed", range(40))
def test_random_walks_keep_the_value_and_the_hints_lead_back(seed):
    rng, graph = random.Random(seed), random_graph(seed, 4, 0.5, 0.15, seed % 2)
    line = query = random_query(seed, graph)
    model = Model(graph.replace(latent=()), seed)  # a move may bring a latent in
    for _ in range(6):
        found = dc.moves(line, graph, illegal=True)
        assert all(move.legal or (move.path and move.separation) for move in found)
        rule = rng.choice(sorted({move.rule for move in found if move.legal}))
        line = rng.choice([move for move in found if move.legal and move.rule == rule])
        assert model.agree(query, line.proof.formula), line
    try:
        assert model.agree(query, followed(line).proof.formula)
    except dc.NotIdentifiable:
        assert not dc.identify(query, graph)
    except dc.DocalcError as error:
        assert "Take back move" in str(error) and dc.identify(query, graph)


def test_hints_end_at_a_formula_wherever_there_is_one():
    for seed in range(150):
        graph = random_graph(seed, 4 + seed % 4, 0.5, 0.2, seed % 3 == 0)
        query = random_query(seed, graph)
        if not dc.identify(query, graph):
            with pytest.raises(dc.NotIdentifiable):
                dc.hint(query, graph)
        elif isinstance(last := followed(query, graph), dc.Move):
            assert last.done and Model(graph, seed).agree(query, last.proof.formula), (query, graph)


@pytest.mark.parametrize("graph", [BACK_DOOR, FRONT_DOOR, NAPKIN])
def test_hints_for_a_contrast_of_means(graph):
    query = "E[Y | do(X=1)] - E[Y | do(X=0)]"
    assert Model(dc.Graph(graph), 0).agree(query, followed(query, graph).proof.formula)


def test_a_hint_names_the_move_that_led_astray():
    graph = "U -> {X Y}; X -> M -> Y; U [latent]"
    lost = made("P(Y | do(X))", graph, (0, "total probability", "M"), (0, "total probability", "U"), (2, 2, "X"))
    with pytest.raises(dc.DocalcError, match="Take back move 2 "):
        dc.hint(lost)
    assert followed("P(M | do(X), U)", graph).line == dc.parse("P(M | X)")


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("P(Y)", {"rule": 4}, "no rule 4"),
        ("P(Y)", {"term": 1}, "no term 1"),
        ("P(Y)", {"term": "P(X)"}, "not a term"),
        ("P(Y)", {"variables": "Q"}, "no variable"),
        ("P(Y)", {"variables": []}, "Name the variables"),
        ("P(Y)", {"variables": [3]}, "named by a string"),
        ("P(Y_{X=1})", {}, "subscript"),
        ("P(Y)", {"graph": None}, "needs its graph"),
        ("P(Y)", {"graph": "X -- Y"}, "X -- Y"),
        ("P(V0)", {"graph": "; ".join(f"V{i}" for i in range(1_001))}, "the limit is 1,000"),
        (" ".join(f"P(V{i})" for i in range(71)), {"graph": "; ".join(f"V{i}" for i in range(71))}, "limit is 5,000"),
    ],
)
def test_bad_input(line, options, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.moves(line, **{"graph": BACK_DOOR} | options)
