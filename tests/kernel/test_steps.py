"""Whatever the kernel accepts is true in random models, and what it rejects has a fault."""

import random
from dataclasses import replace

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, explicit_dag, random_graph, random_query
from steps import accepts
from trees import tree

import docalc as dc
from docalc.expr.places import places
from docalc.kernel.axioms import AXIOMS, arithmetic
from docalc.kernel.binding import replace_at
from docalc.kernel.do_calculus import RULES, Effect, effect_of, side_condition
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import as_bitsets
from docalc.kernel.hedge import Hedge, check_hedge
from docalc.kernel.recursion import run
from docalc.kernel.terms import Event, Ratio, Sum, Symbol, Term, plain, product
from docalc.search.normal_form import _Normaliser

seeds = st.integers(0, 10**9)
COMPLETE = dc.Graph("A -> B -> C; A -> C; A <-> B <-> C <-> A")


def pearl_allows(graph, rule, y, x, z, w):
    """The rules as the book states them, on the graph with explicit latents."""
    dag = explicit_dag(graph)
    dag.remove_edges_from(list(dag.in_edges(x)))
    if rule == "rule 2":
        dag.remove_edges_from(list(dag.out_edges(z)))
    if rule == "rule 3":
        dag.remove_edges_from(list(dag.in_edges([v for v in z if not nx.descendants(dag, v) & set(w)])))
    return nx.is_d_separator(dag, set(y), set(z), {*x, *w})


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=150)
@given(seeds)
def test_rules_are_pearls_and_keep_the_value(rule, seed):
    rng = random.Random(seed)
    graph = random_graph(seed, 5, directed=0.35, bidirected=0.15, latent=seed % 2)
    names = rng.sample(graph.observed, 5)
    roles = {role: [] for role in "yzxw-"}
    for name, role in zip(names, ["y", "z", *rng.choices("yzxxww-", k=3)], strict=True):
        roles[role].append(name)
    y, z, x, w = ([*map(plain, roles[role])] for role in "yzxw")
    one = Term(y, x, z + w) if rule == "rule 1" else Term(y, x + z, w)
    other = Term(y, x, z + w) if rule == "rule 2" else Term(y, x, w)
    allowed = pearl_allows(graph, rule, *(roles[role] for role in "yxzw"))
    assert accepts(graph, rule, one, other) == accepts(graph, rule, other, one) == allowed
    assert not allowed or Model(graph, seed).agree(one, other)


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("total probability", "P(A | do(C))", "Σ_B P(A | do(C), B) P(B | do(C))"),
        ("total probability", "E[A]", "Σ_{B, C} E[A | B, C] P(B | C) P(C)"),
        ("marginalisation", "Σ_A P(A | B)", "1"),
        ("marginalisation", "Σ_{A'} P(A', B) P(C | A)", "P(B) P(C | A)"),
        ("chain rule", "P(A, B | C)", "P(A | B, C) P(B | C)"),
        ("conditioning", "P(A | B=1)", "P(B=1 | A) P(A) / P(B=1)"),
        ("expectation", "E[A | B]", "Σ_A A P(A | B)"),
        ("algebra", "Σ_{A, B} P(A) P(B | A) P(C)", "P(C) Σ_A P(A) Σ_B P(B | A)"),
        ("algebra", "Σ_B (E[A | B, C=1] - E[A | B, C=0]) P(B)", "Σ_B E[A | B, C=1] P(B) - Σ_B E[A | B, C=0] P(B)"),
        ("algebra", "P(A) P(B) / P(A)", "P(B)"),
        ("algebra", "Σ_{A, B} P(C | A) (P(A | B) P(B) / Σ_B P(A | B) P(B))", "Σ_A P(C | A)"),
    ],
)
def test_axioms(rule, before, after):
    assert accepts(COMPLETE, rule, before, after)
    assert accepts(COMPLETE, rule, after, before)
    assert Model(COMPLETE).agree(before, after)


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("marginalisation", "Σ_A P(B)", "P(B)"),
        ("marginalisation", "Σ_A P(B | A)", "P(B)"),
        ("marginalisation", "Σ_A P(B | do(A))", "P(B)"),
        ("marginalisation", "Σ_A P(A, B) P(A, B)", "P(B) P(B)"),
        ("marginalisation", "Σ_A P(A=1, B)", "P(B)"),
        ("marginalisation", "Σ_A P(A, B_{A})", "P(B_{A})"),
        ("algebra", "Σ_A P(A) Σ_A P(A | B)", "Σ_A P(A) P(A | B)"),
        ("algebra", "P(A, B)", "P(A | B) P(B)"),
        ("chain rule", "P(A, B)", "P(A) P(B)"),
        ("chain rule", "P(A | do(B))", "P(A | B)"),
        ("algebra", "1", "(P(A | do(B)) - P(A)) / (P(A | do(B)) - P(A))"),
        ("algebra", "1", "E[A] / E[A]"),
        ("algebra", "1", "0 / 0"),
        ("algebra", "Σ_{A, B} P(C | B) (P(A | B) P(B) / Σ_B P(A | B) P(B))", "Σ_{A, B} P(C | B)"),
        ("algebra", "1", "P(A=1, A=0) / P(A=1, A=0)"),
        ("rule 3", "P(A=1 | do(C))", "P(A=0)"),
        ("rule 3", "E[A | do(C)]", "P(A)"),
        ("rule 1", "P(A | do(C))", "P(A)"),
        ("magic", "P(A)", "P(A)"),
        ("lemma", "P(A)", "P(B)"),
        ("marginalisation", "P(A)", "Σ_Q P(A, Q)"),
    ],
)
def test_what_is_no_step(rule, before, after):
    assert not accepts(COMPLETE, rule, before, after)


def random_expression(rng, depth):
    if depth == 0:
        events = [
            Event(v, rng.choice([Symbol(v)] * 6 + [Symbol(v, 1), "1"])) for v in rng.sample("ABC", rng.randint(1, 3))
        ]
        cut = rng.randint(1, len(events))
        return Term(events[:cut], (), events[cut:])
    parts = [random_expression(rng, rng.randrange(depth)) for _ in range(2)]
    symbols = {Symbol(v, rng.choice([0, 0, 0, 1])) for v in rng.sample("ABC", rng.randint(1, 2))}
    return rng.choice(
        [Sum(sorted(symbols), parts[0]), Sum(sorted(symbols), product(parts)), product(parts), Ratio(*parts)]
    )


@pytest.mark.parametrize("rule", ["algebra", "chain rule", "total probability"])
def test_axioms_keep_the_value(rule):
    """Among many small expressions, those with one normal form have one value."""
    rng, model, first_seen, merged = random.Random(rule), Model(COMPLETE), {}, 0
    for _ in range(1200):
        expression = random_expression(rng, 3)
        normal = run(_Normaliser(rule, ()).form(expression))
        assert model.agree(expression, normal), expression
        if (twin := first_seen.setdefault(normal, expression)) != expression:
            assert accepts(COMPLETE, rule, expression, twin)
            merged += 1
    assert merged


def damaged_expression(rng, expression, names):
    place, node = rng.choice(list(places(expression.expr)))
    if isinstance(node, Term):
        parts = [list(node.outcome), list(node.do), list(node.given)]
        name = rng.choice(names)
        parts = [[event for event in part if event.variable != name] for part in parts]
        if rng.random() < 0.7 or not parts[0]:
            parts[rng.randrange(3) if parts[0] else 0].append(
                Event(name, rng.choice([Symbol(name), Symbol(name, 1), "0"]))
            )
        new = Term(*parts)
    else:
        new = rng.choice(
            [node.children[0], Sum([Symbol(rng.choice(names))], node), node.with_children(node.children[::-1])]
        )
    return dc.Expression(replace_at(expression.expr, place, new))


def damaged(rng, proof):
    steps, names = list(proof.steps), proof.graph.observed
    index = rng.randrange(len(steps))
    step = steps[index]
    match rng.randrange(6):
        case 0:
            del steps[index]
        case 1:
            steps[index] = replace(step, rule=rng.choice([*RULES, *AXIOMS, "lemma", "rule 4"]))
        case 2:
            side = rng.choice(["left", "right", "before", "after"])
            steps[index] = replace(step, **{side: damaged_expression(rng, getattr(step, side), names)})
        case 3:  # a wrong rewrite, carried consistently into a last line
            after = damaged_expression(rng, step.after, names)
            line = steps[index - 1].right if index and steps[index - 1].left == step.left else step.left
            steps[index:] = [
                replace(step, after=after, right=dc.Expression(replace_at(line.expr, step.place, after.expr)))
            ]
            return proof.graph, step.left, steps
        case 4:
            steps[index] = replace(step, place=(*step.place[:-1], rng.randint(-1, 2)))
        case _:
            graph = proof.graph.replace(bidirected=[*proof.graph.bidirected, rng.sample(names, 2)])
            return graph, proof.query, steps
    return proof.graph, proof.query, steps


def test_no_damage_passes_that_makes_a_line_false():
    rejected = 0
    for seed in range(250):
        graph = random_graph(seed, 5, directed=0.5, bidirected=0.2)
        proof = dc.identify(random_query(seed, graph), graph).proof
        rng = random.Random(seed)
        for _ in range(8 if proof and proof.steps else 0):
            try:
                broken = dc.Proof(*damaged(rng, proof))
            except dc.ProofError:
                rejected += 1
                continue
            model = Model(broken.graph, seed)
            assert all(model.agree(s.left, s.right) and model.agree(s.before, s.after) for s in broken.steps)
    assert rejected > 800


@pytest.mark.parametrize(
    ("graph", "query", "larger", "smaller"),
    [
        ("X -> Y", "P(Y|do(X))", "XY", "Y"),
        ("X -> M -> Y; X <-> Y", "P(Y|do(X))", "XY", "Y"),
        ("X -> M; X <-> M; X -> Y", "P(Y|do(X))", "XM", "M"),
        ("X -> Y; X <-> Y", "P(Y|do(X))", "XY", "XY"),
        ("X -> Y; X <-> Y", "P(Y|do(X))", "XY", ""),
        ("X -> W -> Y; X <-> W", "P(Y|do(X), W)", "XW", "W"),
    ],
)
def test_false_hedges_are_rejected(graph, query, larger, smaller):
    admg = dc.Graph(graph).admg
    with pytest.raises(Rejected, match="no hedge"):
        check_hedge(admg, effect_of(admg, tree(query)), Hedge(frozenset(larger), frozenset(smaller)))


def test_a_number_that_keeps_squaring_is_refused():
    huge = tree("3")
    for _ in range(60):
        huge = Ratio(product([huge, huge]), tree("1"))
    with pytest.raises(dc.DocalcError, match="Too many"):
        arithmetic(huge, tree("1"))


@pytest.mark.parametrize("order", ["ZMWY", "MZWY"])
def test_rule_3_keeps_the_edges_into_an_ancestor_of_a_condition_in_any_numbering(order):
    graph = as_bitsets({name: node for node, name in enumerate(order)}, [("Z", "M"), ("M", "W")], [("Z", "Y")])
    y, z, w = map(graph.mask, "YZW")
    assert side_condition(graph, "rule 3", Effect(y, z, w), Effect(y, 0, w)) == (y, z, w, 0, 0)
