import random
from contextlib import suppress

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_graph, random_query

import docalc as dc
from docalc.checking.citations import cited_names, cited_rules
from docalc.cli import main

FRONT_DOOR, BACK_DOOR = "X -> M -> Y; X <-> Y", "Z -> X -> Y; Z -> Y"

ONE_CHAIN = """
P(y|do(x))
= Σ_m P(y|do(x),m) P(m|do(x))                    # probability axioms
= Σ_m P(y|do(x),do(m)) P(m|do(x))                # Rule 2
= Σ_m P(y|do(x),do(m)) P(m|x)                    # R2
= Σ_m P(m|x) P(y|do(m))                          # by rule 3
= Σ_{x'} Σ_m P(y|do(m),x') P(x'|do(m)) P(m|x)    # marginalisation
= Σ_{x'} Σ_m P(y|m,x') P(x'|do(m)) P(m|x)        # action/observation exchange
= Σ_{x'} Σ_m P(y|m,x') P(x') P(m|x)              # the third rule
= Σ_m P(m|x) Σ_x P(y|m,x) P(x)                   # algebra
"""
THREE_TASKS = """
P(m|do(x)) = P(m|x)                              # rule 2
P(y|do(m)) = Σ_x P(y|x,do(m)) P(x|do(m))         # conditioning on X
= Σ_x P(y|x,do(m)) P(x)                          # rule 3
= Σ_x P(y|x,m) P(x)                              # rule 2
P(y|do(x)) = Σ_m P(y|m,do(x)) P(m|do(x))
P(y|m,do(x)) = P(y|do(m),do(x))                  # rule 2
= P(y|do(m))                                     # rule 3
P(y|do(x)) = Σ_m P(m|x) Σ_{x'} P(y|x',m) P(x')   # substituting
"""


@pytest.mark.parametrize("text", [ONE_CHAIN, THREE_TASKS])
def test_the_front_door_as_textbooks_derive_it(text):
    proof = dc.check_derivation(text, FRONT_DOOR, strict=True)
    assert proof.formula == dc.identify("P(Y|do(X))", FRONT_DOOR).formula


@pytest.mark.parametrize("gone", range(2, 9))
def test_no_line_of_it_can_be_left_out(gone):
    lines = ONE_CHAIN.splitlines()
    text = "\n".join(lines[:gone] + lines[gone + 1 :])
    assert dc.check_derivation(text, FRONT_DOOR)
    with pytest.raises(dc.ProofError, match=r"takes \d moves"):
        dc.check_derivation(text, FRONT_DOOR, strict=True)


@pytest.mark.parametrize(
    ("line", "right", "wrong", "applies"),
    [
        ("P(Y|do(X),Z) = P(Y|X,Z)", "Rule II, as conditioning on Z blocks the path", "R1", "rule 2"),
        ("P(Y|do(X),Z) = P(Y|X,Z)", "2nd rule", "rules 2 and 3", "rule 2"),
        ("P(Y|do(X),Z) = P(Y|X,Z)", "see equation (3)", "Bayes", "rule 2"),
        ("P(Z|do(X)) = P(Z)", "deletion of actions", "rule 4", "rule 3"),
        ("P(Y) = Σ_Z P(Y,Z)", "marginalizing", "chain rule", "marginalisation"),
        ("P(Y) = Σ_Z P(Y|Z) P(Z)", "law of total probability", "rule 1", "total probability"),
        ("P(Y,Z) = P(Y|Z) P(Z)", "chain rule (2)", "marginalisation", "chain rule"),
        ("P(X,Y,Z) = P(Y|X,Z) P(X|Z) P(Z)", "product rule", "algebra", "chain rule"),
        ("P(Z|Y) = P(Y|Z) P(Z) / P(Y)", "Bayes' rule", "total probability", "conditioning"),
        ("P(Z|Y) = P(Y|Z) P(Z) / Σ_Z P(Y|Z) P(Z)", "Bayes", "rule 2", "total probability"),
        ("E[Y] = Σ_Z E[Y|Z] P(Z)", "iterated expectations", "Bayes", "total probability"),
        ("P(Y_{X=1}|X=1) = P(Y|X=1)", "consistency", "rule 2", "consistency"),
        ("P(Z=1) = 1 - P(Z=0)", "complement", "rule 1", "states"),
    ],
)
def test_cited_rules_are_checked(line, right, wrong, applies):
    graph = BACK_DOOR + '; Z [states="0,1"]'
    assert len(dc.check_derivation(f"{line}  # {right}", graph, strict=True).steps) == 1
    assert dc.check_derivation(f"{line}  # {wrong}", graph)
    with pytest.raises(dc.ProofError, match=f"cites .*, but it follows by {applies}"):
        dc.check_derivation(f"{line}  # {wrong}", graph, strict=True)


@pytest.mark.parametrize(
    ("line", "moves"),
    [
        ("P(Y|do(X)) = Σ_Z P(Y|X,Z) P(Z)", ["rule 2", "rule 3", "total probability"]),
        ("Σ_Z P(Y|do(X),Z) P(Z|do(X)) = Σ_Z P(Y|X,Z) P(Z)", ["rule 2", "rule 3"]),
        ("P(X,Z) P(Y) = P(X|Z) P(Z) Σ_X P(X,Y)", ["chain rule", "marginalisation"]),
    ],
)
def test_several_moves_are_listed(line, moves):
    with pytest.raises(dc.ProofError, match=f"takes {len(moves)} moves") as caught:
        dc.check_derivation(line, BACK_DOOR, strict=True)
    assert sorted(row.split(":")[0].strip() for row in str(caught.value).splitlines()[1:]) == moves


def test_a_variable_is_no_citation():
    assert dc.check_derivation("P(Y|do(R1)) = P(Y|R1)  # R1 has no parents", "R1 -> Y", strict=True)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["rule", "s", " ", "R", "_", "2", "ii", ",", "and", "(", "Bayes", "İ", "٣"])))
def test_any_remark_is_read(pieces):
    remark = "".join(pieces)
    assert all(rule.startswith("rule ") for rule in cited_rules(remark, ()))
    assert all(name in remark for name in cited_names(remark))


def after_a_rule(rng, line, graph):
    for _ in range(60):
        with suppress(dc.DocalcError):
            rule, moved = rng.choice([1, 2, 3]), rng.sample(graph.nodes, rng.choice([1, 1, 2, 3]))
            return f"rule {rule}", dc.apply_rule(rule, line, graph, moved, rng.choice(line.terms()))
    return None, line


def test_one_or_two_rules_are_reported_as_just_those():
    for seed in range(300):
        rng, graph = random.Random(seed), random_graph(seed, 6, 0.35, 0.1)
        query = dc.parse(random_query(seed, graph))
        start = (dc.identify(query, graph).formula if seed % 2 else None) or query
        first, middle = after_a_rule(rng, start, graph)
        second, end = after_a_rule(rng, middle, graph)
        if first and second:
            proof = dc.check_derivation(f"{start}\n= {middle} # {first}\n= {end} # {second}", graph, strict=True)
            assert [step.rule for step in proof.steps if step.rule != "algebra"] == [first, second]
            rules = [step.rule for step in dc.equivalent(start, end, graph).proof.steps]
            assert len(rules) <= 2, seed
            assert set(rules) <= {"rule 1", "rule 2", "rule 3"}, seed


def test_the_command_grades():
    def status(text, *options):
        return CliRunner().invoke(main, ["check", "-", "-g", BACK_DOOR, *options], input=text).exit_code

    skipping = "P(Y|do(X))\n= Σ_Z P(Y|X,Z) P(Z)"
    assert (status(skipping), status(skipping, "--strict")) == (0, 1)
    assert status("P(Z|do(X))\n= P(Z)  # rule 3", "--strict") == 0
    assert status(dc.identify("P(Y|do(X))", BACK_DOOR).to_json(), "--strict") == 2


STANDARDISATION = """
E[Y^{x}]
= Σ_z E[Y^{x}|z] P(z)      # iterated expectation
= Σ_z E[Y^{x}|z,x] P(z)    # conditional exchangeability
= Σ_z E[Y|z,x] P(z)        # consistency
"""


def test_exchangeability_is_one_move():
    assert dc.check_derivation(STANDARDISATION, BACK_DOOR, strict=True)
    lines = STANDARDISATION.splitlines()
    with pytest.raises(dc.ProofError, match="moves"):
        dc.check_derivation("\n".join(lines[:3] + lines[4:]), BACK_DOOR, strict=True)
    with pytest.raises(dc.ProofError, match="cites consistency"):
        dc.check_derivation(STANDARDISATION.replace("conditional exchangeability", "consistency"), BACK_DOOR, True)
    with pytest.raises(dc.ProofError, match="cites exchangeability"):
        dc.check_derivation(STANDARDISATION.replace("consistency", "exchangeability"), BACK_DOOR, True)


def test_a_rule_is_cited_by_its_noun():
    assert cited_rules("action deletion", ()) == ["rule 3"]
    assert cited_rules("observation insertion", ()) == ["rule 1"]


def test_a_linear_model_with_feedback_is_graded():
    graph = "F -> B -> A -> B; F -> D"
    assert dc.check_derivation("Effect(F, A) = Cov(F, A) / Var(F)", graph, strict=True, assume="linear").steps
