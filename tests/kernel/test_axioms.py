"""Whatever an identity or a witness accepts has one value in a model, also where events are impossible."""

import random
from collections import Counter
from functools import cache

import numpy as np
import pytest
from evidence import status
from models import _aligned, random_graph
from structural import Structural, random_counterfactual
from trees import tree

import docalc as dc
from docalc.expr.places import places
from docalc.kernel import axioms
from docalc.kernel.binding import replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain, Step, replay
from docalc.kernel.rules import ALL_RULES
from docalc.kernel.terms import (
    ONE,
    ZERO,
    Difference,
    Event,
    Expectation,
    Number,
    Ratio,
    Sum,
    Symbol,
    Term,
    Value,
    product,
    summed,
)
from docalc.kernel.verdict import Case, Evidence
from docalc.kernel.worlds import possible
from docalc.search.normal_form import axiom_witness

GRAPH = dc.Graph("A -> B -> C; A -> C; A <-> C")
IDENTITIES = {identity.__name__: identity for identity in axioms.AXIOMS["total probability"]}
EXAMPLES = {
    "renaming": [("Σ_{A, A'} P(A | B) P(C | A')", "Σ_{A', A''} P(A' | B) P(C | A'')"), ("Σ_A A P(B)", "Σ_A' A' P(B)")],
    "arithmetic": [("P(A) P(B) / P(A)", "P(B)"), ("E[A] / (P(B) / E[C]) - 0", "2 E[A] E[C] / (2 P(B))")],
    "linearity": [("Σ_A (P(A) - P(B))", "Σ_A P(A) - Σ_A P(B)"), ("(P(A) - 1) / P(B)", "P(A) / P(B) - 1 / P(B)")],
    "nesting": [("Σ_{A, B} P(A) P(C | B)", "Σ_A P(A) Σ_B P(C | B)"), ("Σ_B P(A) P(B)", "P(A) Σ_B P(B)")],
    "quotient_rule": [("P(A | B, C)", "P(A, B | C) / P(B | C)"), ("P(C | do(A), B)", "P(B, C | do(A)) / P(B | do(A))")],
    "mean": [("E[C | B]", "Σ_C C P(C | B)"), ("E[C_{A=1} | C]", "Σ_C' C' P(C'_{A=1} | C)")],
    "product_rule": [("P(A, B, C)", "P(A | B, C) P(B | C) P(C)"), ("P(B_{A}, B | A)", "P(B_{A} | B, A) P(B | A)")],
    "sum_rule": [("P(A | C)", "Σ_B P(A, B | C)"), ("E[C | do(A)]", "Σ_B E[C | do(A), B] P(B | do(A))")],
    "normalisation": [("Σ_{B, C} P(B, C | do(A))", "1"), ("Σ_C P(C_{A=1})", "1")],
}


class Total(Structural):
    """Reads x / 0 as 0, as the axioms do, and what rounding leaves of a difference as 0 too."""

    def value(self, expression):
        if not isinstance(node := tree(expression), Ratio | Difference):
            return super().value(node)
        axes, left, right = _aligned(*map(self.value, node.children))
        if isinstance(node, Difference):
            return axes, np.where(np.isclose(left, right, rtol=1e-11, atol=0), 0, left - right)
        return axes, np.where(right == 0, 0, left / np.where(right == 0, 1, right))


MODEL = Total(GRAPH, most=4)
MODEL._term = cache(MODEL._term)


def symbol(rng, name=None):
    return Symbol(name or rng.choice("ABC"), rng.choice([0, 0, 0, 1]))


def event(rng):
    name = rng.choice("ABC")
    world = (Event("A", rng.choice(["0", "1", symbol(rng, "A")])),) * (rng.random() < 0.15)
    return Event(name, rng.choice([symbol(rng, name)] * 3 + ["0", "1"]), world)


def expression(rng, depth):
    if depth == 0:
        outcome, given = [event(rng)], [event(rng) for _ in range(rng.randrange(3))]
        mean = Expectation([outcome[0]._replace(value=None)], (), given)
        terms = [Term(outcome, (), given), Term(outcome + given)] * 2
        return rng.choice([*terms, mean, Value(symbol(rng)), Number(rng.randrange(3))])
    parts = [expression(rng, rng.randrange(depth)) for _ in range(2)]
    return rng.choice([Sum([symbol(rng)], product(parts)), product(parts), Ratio(*parts), Difference(*parts)])


def damaged(rng, sides):
    """The expressions with one small change, made in one of them or wherever that part stands."""
    index = rng.randrange(len(sides))
    place, part = rng.choice([*places(sides[index])])
    if isinstance(part, Term) and rng.random() < 0.85:
        old, new, role = rng.choice([None, *part.events]), event(rng), rng.choice([0, 2, 2, None])

        def changed(term):
            roles = [[e for e in events if e != old or e.value is None] for events in (term.outcome, term.given)]
            if role is not None and not (role == 0 and isinstance(term, Expectation)):
                roles[role // 2].append(new)
            return type(term)(roles[0] or term.outcome, term.do, roles[1])

        if rng.random() < 0.5:
            return [_everywhere(side, lambda each: changed(each) if isinstance(each, Term) else each) for side in sides]
        other = changed(part)
    elif isinstance(part, Sum) and rng.random() < 0.7:
        other = summed(sorted(set(part.symbols) ^ {symbol(rng)}), part.body)
    else:
        other = rng.choice([expression(rng, 1), expression(rng, 0), part.with_children(part.children[::-1])])
    if rng.random() < 0.5:
        return [_everywhere(side, lambda each: other if each == part else each) for side in sides]
    return [replace_at(side, place, other) if i == index else side for i, side in enumerate(sides)]


def _everywhere(expr, change):
    return change(expr.with_children([_everywhere(child, change) for child in expr.children]))


def holds(identity, one, other):
    try:
        return identity(one, other)
    except Rejected:
        return False


@pytest.mark.parametrize("name", IDENTITIES)
def test_an_identity_accepts_only_equal_pairs(name, seeds=range(500)):
    tally = Counter()
    examples = [[*map(tree, pair)] for pair in EXAMPLES[name]]
    assert all(IDENTITIES[name](*pair) for pair in examples)
    for seed in seeds:
        rng = random.Random(seed)
        pair = examples[seed % 2] if seed % 10 else [expression(rng, 1), expression(rng, 1)]
        for _ in range(4):
            new = damaged(rng, pair)
            tally[accepted := holds(IDENTITIES[name], *new)] += new != pair
            if any(holds(identity, *new) or holds(identity, *new[::-1]) for identity in IDENTITIES.values()):
                assert MODEL.agree(*new), [*map(dc.Expression, new)]
            pair = new if accepted else pair
    assert tally[True] > 5 and tally[False] > 200, tally


def accepted(before, step):
    return status(Problem(before, GRAPH), Evidence((Case((Chain(before, (step,)),)),))) != "rejected"


def test_a_witness_proves_only_its_own_step_and_only_whole(seeds=range(150)):
    tally = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        before = expression(rng, 2)
        after = Difference(product([Number(2), before]), before)
        try:
            witness = axiom_witness(before, Ratio(after, Sum([Symbol("B")], tree("P(B | A)"))))
        except Rejected:  # it divides by zero
            continue
        step = Step("total probability", (), Ratio(after, tree("Σ_B P(B | A)")), witness or ())
        if not witness:
            continue
        assert accepted(before, step) and not accepted(before, step._replace(witness=()))
        assert not accepted(before, step._replace(rule="algebra"))
        assert all(MODEL.agree(*pair) for pair in replay(GRAPH.admg, witness, _named())[0].items())
        for _ in range(6):
            chains = list(witness)
            subject, steps = chains[index := rng.randrange(len(chains))]
            wrong = damaged(rng, [steps[-1].after])[0]
            chains[index : index + 1] = rng.choice(
                [[], [Chain(subject, steps[1:])], [Chain(subject, (*steps[:-1], steps[-1]._replace(after=wrong)))]]
            )
            tally[accepted(before, step._replace(witness=tuple(chains)))] += 1
            other = damaged(rng, [step.after])[0]
            assert not accepted(before, step._replace(after=other)) or MODEL.agree(before, other)
    assert tally[False] > 400 and tally[False] > 5 * tally[True], tally


def _named():
    """Rules that accept any step by an identity, to list what a witness claims."""
    return dict.fromkeys(IDENTITIES, lambda *_: None)


def test_a_witness_may_use_no_rule_of_the_graph():
    before, after = tree("P(B | do(A))"), tree("P(B | A)")
    assert accepted(before, rule := Step("rule 2", (), after))
    assert not accepted(before, Step("algebra", (), after, (Chain(before, (rule,)),)))


def test_no_world_makes_impossible_evidence_possible(seeds=range(150)):
    tally = Counter()
    for seed in seeds:
        rng, graph = random.Random(seed), random_graph(seed, 3, directed=0.7, bidirected=0)
        terms = [tree(random_counterfactual(3 * seed + n, graph, symbols=0.1)) for n in range(3)]
        events, others = ([e for t in some for e in t.outcome + t.given if e.value] for some in (terms[:2], terms[2:]))
        if events:
            truth = bool(Structural(graph, wide=0, most=16).value(Term(events))[1].all())
            for _ in range(6):
                world = [e._replace(value=rng.choice(["0", "1", "2", "1.0"])) for e in others if rng.random() < 0.6]
                tally[truth, possible(graph.admg, events, world)] += 1
    assert not tally[False, True] and tally[True, True] > 50 and tally[False, False] > 50, tally


@pytest.mark.parametrize(
    ("world", "valid"),
    [
        ("B_{A=0}=0, B_{A=1}=1", True),
        ("B_{A=0}=0", False),
        ("B_{A=0}=1, B_{A=1}=1", False),
        ("B_{A=0}=1, B_{A=1}=1.0", False),
        ("B_{A=0}=0, B_{A=1}", False),
        ("B_{A=0}=0, B_{A=1}=1, B=2", False),
        ("B_{A=0}=0, B_{A=1}=1, Q=1", False),
    ],
)
def test_a_world_must_tell_the_copies_apart(world, valid):
    term, graph = tree("P(C_{A=0}=0 | C_{A=0}=0, C_{A=1}=1)"), dc.Graph("A -> B -> C")
    step = Step("consistency", (), ONE, world=tree(f"P({world})").outcome)
    assert (status(Problem(term, graph), Evidence((Case((Chain(term, (step,)),)),))) == "identified") == valid
    with pytest.raises(Rejected):
        replay(graph.admg, [Chain(term, (step._replace(after=ZERO),))], ALL_RULES)
