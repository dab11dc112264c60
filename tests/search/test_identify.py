import os
import pickle
import random
import re
import subprocess
import sys

import pytest
from families import front_doors, napkins, sparse, treatments_in_turn
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, random_graph, random_query
from steps import chains

import docalc as dc
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.recursion import run
from docalc.search.answer import Answer, Case
from docalc.search.observational import observed_ancestors
from docalc.search.plan_steps import PlanSteps
from docalc.search.simplify import Simplifier
from docalc.search.strategies import whole
from docalc.search.terms import canonical
from docalc.search.tian import TianId

seeds = st.integers(0, 10**9)
BACK_DOOR, FRONT_DOOR = "Z -> X -> Y; Z -> Y", "X -> M -> Y; X <-> Y"


def assert_right(result, seed=0):
    model = Model(result.graph, seed)
    assert not any(term.do for term in result.formula.terms())
    assert not result.formula.variables() & result.graph.latent
    assert model.agree(result.query, result.formula)
    assert all(model.agree(step.left, step.right) for step in result.proof.steps)
    assert dc.parse(str(result.formula)) == result.formula


def problem(seed, size=7):
    rng = random.Random(seed)
    graph = random_graph(
        seed, rng.randint(3, size), rng.uniform(0.3, 0.6), rng.uniform(0.1, 0.3), rng.choice([0, 0, 2])
    )
    return random_query(seed, graph), graph


@pytest.mark.parametrize(
    ("graph", "formula", "rules"),
    [
        (BACK_DOOR, "Σ_{Z} P(Y | X, Z) P(Z)", "T23"),
        (FRONT_DOOR, "Σ_{M} P(M | X) Σ_{X'} P(Y | X', M) P(X')", "T223T23"),
        ("X -> M -> {A B} -> Y; X <-> Y", "Σ_{M} P(M | X) Σ_{X'} P(Y | X', M) P(X')", "T223T23"),
        (napkins(1), "[Σ_{W1} P(X, Y | W1, Z1) P(W1)] / [Σ_{W1} P(X | W1, Z1) P(W1)]", "32CT23T23"),
        ("X -> Y; X <-> Z <-> Y", "P(Y | X)", "2"),
        ("Y -> X", "P(Y)", "3"),
    ],
)
def test_textbook_cases(graph, formula, rules):
    result = dc.identify("P(Y | do(X))", graph)
    assert str(result.formula) == formula
    assert "".join(s.rule[-1] if s.rule[-1].isdigit() else s.rule[0].upper() for s in result.proof.steps) == rules


@settings(max_examples=300)
@given(seeds)
def test_every_query_gets_a_right_formula_or_a_hedge(seed):
    result = dc.identify(*problem(seed))
    if result.identified:
        assert_right(result, seed)
        for chain in chains(result.proof):
            assert len({chain[0].left, *(step.right for step in chain)}) == len(chain) + 1, "a line comes twice"
    else:
        assert (result.status, result.formula, result.proof) == ("not identifiable", None, None)
        assert result.hedge.smaller < result.hedge.larger


@settings(max_examples=150)
@given(seeds)
def test_values_primes_and_expectations(seed):
    query, graph = problem(seed)
    rng = random.Random(seed)
    query = re.sub(r"\b[A-Z]\d*\b(?!\()", lambda name: name[0] + rng.choice(["", "'", "=0", "=1"]), query)
    if mean := re.fullmatch(r"P\((\w+)[^,]* \| (.*)\)", query):
        query = rng.choice([query, f"E[{mean[1]} | {mean[2]}]", f"E[{mean[1]} | {mean[2]}] - E[{mean[1]}]"])
    if result := dc.identify(query, graph):
        assert_right(result, seed)


@settings(max_examples=100)
@given(seeds)
def test_the_fallback_solver_is_complete(seed):
    query, graph = problem(seed) if seed % 10 else ("P(Y|do(X))", napkins(seed % 3 + 1))
    if result := dc.identify(query, graph):
        asked = result.answer.problem
        admg = asked.measured_graph(term := asked.query)
        plan = run(TianId(admg).effect(canonical(admg, effect_of(admg, term))))
        assert_right(dc.Identification(Answer(asked, [Case.of(asked, [(term, PlanSteps(admg, term, plan))])])))


@settings(max_examples=60)
@given(seeds)
def test_larger_graphs_get_checked_answers(seed):
    size = 22 + seed % 40
    graph = random_graph(seed, size, 3 / size, (0.5 + seed % 3 / 2) / size, latent=seed % 4)
    result = dc.identify(random_query(seed, graph), graph)
    assert result.hedge or not any(term.do for term in result.proof.formula.terms())


@pytest.mark.parametrize("graph", [napkins(30), front_doors(200), sparse(2000)], ids=["napkins", "doors", "sparse"])
def test_large_answers_stay_small(graph):
    result = dc.identify("P(Y=1 | do(X=0))", graph)
    assert len(result.text()) < 3_000_000
    assert dc.parse(str(result.formula)) == result.formula


def test_a_proof_for_treatments_in_turn_does_not_grow_with_their_square():
    def written(count):
        result = dc.identify(f"P(Y | do({', '.join(f'X{i + 1}' for i in range(count))}))", treatments_in_turn(count))
        assert result.identified and result.formula.size == 5 * count - 1
        return sum(line.after.size for line in result.proof.lines)

    assert written(280) < 7 * written(70)


def test_no_simplification_starts_at_a_part_that_a_plan_calls_shortest():
    adjustments = 0
    for graph in [napkins(3), *(sparse(16, seed, confounded=True) for seed in range(60))]:
        term = dc.parse("P(Y | do(X))").expr
        admg = observed_ancestors(graph, term)
        for part in PlanSteps(admg, term, whole(admg, canonical(admg, effect_of(admg, term)))).shortest_parts():
            simplifier = Simplifier(part, admg, lambda term: not term.do)
            simplifier.shorten()
            assert not simplifier.steps
            adjustments += bool(part.children)
    assert adjustments > 50


def test_nested_napkins_have_the_right_value():
    assert_right(dc.identify("P(Y | do(X))", napkins(3)))


def test_a_free_symbol_is_named_and_survives_pickling():
    result = dc.identify("P(Y | do(X))", napkins(1))
    assert [symbol.variable for symbol in result.formula.idle] == ["Z1"]
    assert "every value of Z1" in result.text()
    assert pickle.loads(pickle.dumps(result.formula)).idle == result.formula.idle
    assert not dc.identify("P(Y | do(X, Z1=0))", napkins(1)).formula.idle


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("E[Y|do(X=1)] - E[Y|do(X=0)]", "not identifiable"),
        ("P(Y=1|do(X=1)) / P(Y=1)", "not identifiable"),
        ("E[Y|do(X=1)] + E[Y|do(X=0)]", "undecided"),
        ("P(X_{X=1}=0) / P(Y_{X=0}=1)", "undecided"),
    ],
)
def test_a_hedge_speaks_for_the_whole_query_only_where_nothing_can_cancel(query, status):
    result = dc.identify(query, "Z -> X -> Y; X <-> Y")
    assert result.status == status
    with pytest.raises(dc.Undecided if status == "undecided" else dc.NotIdentifiable):
        result.require()


@pytest.mark.parametrize(
    ("query", "graph", "message"),
    [
        ("P(Cancr | do(Smoking))", "Smoking -> Cancer", "Did you mean 'Cancer'"),
        ("P(X | do(X))", "X -> Y", "twice"),
        ("P(Y | do(U))", "U -> Y; U [latent]", "U is latent"),
        ("P(Y | do(X))", "missing.dagitty", "Cannot read missing.dagitty"),
    ],
)
def test_bad_questions(query, graph, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.identify(query, graph)


def test_alternatives_are_right_and_differ():
    result = dc.identify("P(Y | do(X))", "X <- A -> B -> Y; X -> M -> Y")
    others = result.alternatives()
    assert len({result.formula, *(other.formula for other in others)}) == len(others) + 1 >= 3
    for other in others:
        assert_right(other)


@settings(max_examples=40)
@given(seeds)
def test_the_shortest_proof_is_no_longer(seed):
    if result := dc.identify(*problem(seed, size=4)):
        short = result.shortest()
        assert_right(short)
        assert len(short.proof.steps) <= len(result.proof.steps)


def test_the_search_says_whether_it_was_complete():
    result = dc.identify("P(Y | do(X))", FRONT_DOOR)
    assert "complete" in result.shortest().notes[-1]
    assert "cut short" in result.shortest(budget=5).notes[-1]


def test_long_proofs_have_lemmas_and_a_summary():
    proof = dc.identify("P(Y | do(X))", napkins(3)).proof
    summary = proof.text(summary=True)
    assert "Lemma 1" in summary
    assert "Theorem" in summary
    assert len(summary) < len(str(proof)) / 2


def test_advice_names_changes_that_are_enough():
    advice = "\n".join(dc.identify("P(Y | do(X))", "Z -> X -> Y; U -> {X Y}; U [latent]").advice)
    for words in ("Measure U.", "X -> Y", "instrument", "Z", "bounds"):
        assert words in advice
    assert "Measure U and V" in dc.identify("P(Y|do(X))", "X -> Y; {U V} [latent]; {U V} -> {X Y}").advice[0]
    assert "X <-> Y" in dc.identify("P(Y|do(X))", "X -> Y; X <-> Y").advice[0]


def test_output_ignores_the_hash_seed_and_loads_no_heavy_library():
    program = """
import sys, docalc as dc
from docalc.cli import main
for graph in ("A->X->B->Y; A->C->Y; X<->Y; A<->C; D->{X B}; D<->Y; E->D", "Z->X->Y; {U V}->{X Y}; {U V} [latent]"):
    print(dc.identify("P(Y|do(X))", graph).text())
print(sorted({"numpy", "sympy", "networkx", "duckdb", "narwhals"} & set(sys.modules)))
"""
    outputs = {
        subprocess.run(
            [sys.executable, "-X", "utf8", "-c", program],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        ).stdout.strip()
        for seed in "123"
    }
    assert len(outputs) == 1
    assert outputs.pop().endswith(b"[]")


def test_a_ratio_in_which_the_hedge_cancels_is_not_refused():
    query, graph = "P(Y, A | do(X, B=1)) / P(Y, A | do(X, B=0))", dc.Graph("X -> Y; X <-> Y; B -> A")
    assert Model(graph).agree(query, "P(A | B=1) / P(A | B=0)")
    assert dc.identify(query, graph).require() == dc.parse("P(A | B=1) / P(A | B=0)")
    assert dc.identify("E[Y|do(X=1,B=1)] - E[Y|do(X=1,B=0)]", graph).require() == dc.parse("0")
    assert dc.identify("Σ_Y P(Y|do(X))", graph).require() == dc.parse("1")


def test_a_conditional_effect_needs_no_detour_through_a_ratio():
    result = dc.identify("P(Y, C | do(X), B)", "B -> {X M Y}; C -> {X Y}; {X M} -> Y; B <-> {C X}; X <-> M")
    assert result.formula == dc.parse("Σ_M P(Y | X, B, C, M) P(C, M | B)")
    assert len(result.proof.steps) == 3


def test_advice_finds_the_one_latent_that_matters_among_many():
    others = "; ".join(f"M{i} -> Y; L{i} -> {{M{i} Y}}; L{i} [latent]" for i in range(200))
    assert dc.identify("P(Y | do(X))", f"X -> Y; U -> {{X Y}}; U [latent]; {others}").advice[0] == "Measure U."


def test_advice_says_which_term_it_is_for():
    result = dc.identify("P(Y | do(X)) P(B | do(A))", "X -> Y; X <-> Y; A -> B; A <-> B")
    assert result.advice[0].startswith("For P(Y | do(X)): Measure")


def test_a_query_past_the_limit_is_refused():
    with pytest.raises(dc.DocalcError, match="Too many terms"):
        dc.identify(" - ".join(["P(Y | do(X))"] * 600), "X -> Y")


def test_one_outcome_can_serve_as_the_covariate_of_another():
    assert dc.identify("P(Y, D | do(X))", "D -> B -> X -> Y; D -> Y").formula == dc.parse("P(Y | X, D) P(D)")


def test_a_result_says_where_its_sources_have_blanks():
    result = dc.identify("P(Y | do(X))", "X -> {Y R}", missing={"Y": "R"})
    assert result.notes == ("The sources give Y only where R=1.",)


def test_one_term_may_be_a_lemma_of_another():
    graph = "B -> {G J}; G -> {L J}; L -> J; B <-> L"
    assert_right(dc.identify("P(G | do(B), J) P(J | do(B)) / P(J | do(B))", graph))
    assert dc.Policy("B = 1").identify("P(G | J)", graph).identified
