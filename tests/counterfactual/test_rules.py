"""Whatever the kernel accepts of counterfactuals is true in enumerated structural models, damaged steps included."""

import random
from collections import Counter

import pytest
from models import random_graph
from steps import accepts
from structural import Structural, random_counterfactual, random_event
from trees import tree

import docalc as dc
from docalc.expr.places import places
from docalc.kernel.binding import replace_at
from docalc.kernel.conflict import Conflict, Factor, conflicting_copies
from docalc.kernel.errors import Rejected
from docalc.kernel.hedge import Hedge
from docalc.kernel.terms import ONE, ZERO, Event, Sum, Symbol, Term, summed
from docalc.kernel.verdict import Case, check_case
from docalc.kernel.worlds import possible
from docalc.search.problems import read_problem
from docalc.search.worlds import possible_world

RULES = ["consistency", "exclusion", "independence", "intervention", "total probability", "chain rule"]


def changed(rng, graph, events):
    """The events with one of them, or of their settings, added, dropped or given another value."""
    events, other = list(events), dc.parse(f"P({random_event(rng, graph, 0.2, 0.2)})").outcome[0]
    index, move = rng.randrange(len(events) + 1), rng.randrange(4)
    if index == len(events):
        return (*events, other if not other.world or move else other._replace(world=()))
    event = events[index]
    if move == 0 and event.value is not None:
        del events[index]
    elif move == 1 and event.value is not None:
        events[index] = event._replace(value=rng.choice(["0", "1", Symbol(event.variable, rng.randrange(2))]))
    else:
        world = [each._replace(value=None) if each.world else each for each in changed(rng, graph, event.world)]
        events[index] = event._replace(world=tuple(each for each in world if each.world or each.value is not None))
    return tuple(events)


def damaged(rng, graph, expression):
    place, part = rng.choice([pair for pair in places(expression) if isinstance(pair[1], Term | Sum)] or [((), ONE)])
    if isinstance(part, Sum):
        symbols = set(part.symbols) ^ {Symbol(rng.choice(graph.nodes))}
        return replace_at(expression, place, summed(sorted(symbols), part.body))
    if not isinstance(part, Term) or rng.random() < 0.1:
        return replace_at(expression, place, rng.choice([ZERO, ONE]))
    parts = [part.outcome, part.do, part.given]
    index = rng.choice([0, 0, 1, 2, 2, 2])
    parts[index] = [e for e in changed(rng, graph, parts[index]) if not (index == 1 and e.world)]
    if not parts[0] or (type(part) is not Term and len(parts[0]) > 1):
        return expression
    return replace_at(expression, place, type(part)(*parts))


def test_accepted_steps_are_true_even_where_evidence_is_impossible():
    tally = Counter()
    for seed in range(330):
        rng, graph = random.Random(seed), random_graph(seed, 3, directed=0.7, bidirected=0.15)
        try:
            proof = dc.identify(random_counterfactual(seed, graph), graph).proof
        except dc.DocalcError:
            continue
        # Every response function is there, so an event with no unit is an impossible one.
        model = Structural(graph, seed, wide=graph.nodes[-1:] if seed % 4 == 0 else 0, most=81)
        for step in proof.steps if proof else ():
            if step.rule not in RULES:
                continue
            assert model.agree(step.before, step.after) and accepts(graph, step.rule, step.after, step.before)
            for _ in range(8):
                sides = [step.before.expr, step.after.expr]
                for index in rng.choice([[0], [1], [1], [0, 1]]):
                    sides[index] = damaged(rng, graph, sides[index])
                rule = step.rule if rng.random() < 0.8 else rng.choice(RULES[:4])
                verdict = accepts(graph, rule, *sides)
                tally[rule, verdict] += sides != [step.before.expr, step.after.expr]
                assert not verdict or model.agree(*sides), (graph, rule, sides)
    assert all(tally[rule, False] > 20 for rule in RULES), tally
    assert all(tally[rule, True] > 5 for rule in RULES[:4]), tally


def test_surely_possible_events_have_a_unit_at_every_value():
    tally = Counter()
    for seed in range(300):
        rng, graph = random.Random(seed), random_graph(seed, 3, directed=0.7)
        term = dc.parse(f"P({', '.join(random_event(rng, graph, 0.1, 0.2) for _ in range(4))})")
        truth = bool(Structural(graph, wide=0, most=16).value(term)[1].all())
        tally[truth] += 1
        verdict = possible(graph.admg, term.outcome, possible_world(graph.admg, term.outcome) or ())
        assert verdict <= truth if term.free else verdict == truth, (graph, term)
    assert min(tally.values()) > 50


@pytest.mark.parametrize(
    ("rule", "before", "after", "valid"),
    [
        ("consistency", "P(Y_{X=1} | X=1)", "P(Y | X=1)", True),
        ("consistency", "P(Y_{X=1} | X)", "P(Y | X)", False),
        ("consistency", "P(X=1 | Y_{X=1})", "P(X=1 | Y)", False),
        ("consistency", "P(Y_{X}=1, X=1, Y=0)", "0", False),
        ("consistency", "P(Y=1, Y)", "0", False),
        ("consistency", "P(Y=1 | Y=1, Y=0)", "1", False),
        ("consistency", "P(Y=1 | Y=1, Y=0)", "0", False),
        ("consistency", "P(Y=1 | Y=1, Y)", "1", False),
        ("consistency", "P(Y_{X=1, X=0})", "P(Y_{X=1})", False),
        ("exclusion", "P(X_{Y=1})", "P(X)", True),
        ("exclusion", "P(Y_{X=1} | X=1)", "P(Y | X=1)", False),
        ("exclusion", "P(Y_{X=1})", "P(Y)", False),
        ("exclusion", "P(Y_{X=1, Z=1})", "P(Y_{X=1})", True),
        ("independence", "P(Y_{X=1} | X=0)", "P(Y_{X=1})", True),
        ("independence", "P(Y_{X=1} | Z)", "P(Y_{X=1})", False),
        ("independence", "P(Y_{X=1} | Y_{X=0})", "P(Y_{X=1})", False),
        ("independence", "P(Y_{X=1} | X=0, X=1)", "P(Y_{X=1})", False),
        ("independence", "P(Y_{X=1} | X=0, X)", "P(Y_{X=1})", False),
        ("independence", "P(X | Y_{X=0}=0, Y_{X=1}=1)", "P(X)", True),
        ("intervention", "P(Y_{X} | Z_{X})", "P(Y | do(X), Z)", True),
        ("intervention", "P(Y_{X} | Z)", "P(Y | do(X), Z)", False),
        ("total probability", "P(Y_{X=1})", "Σ_Y' P(Y_{X=1} | Y') P(Y')", True),
        ("total probability", "P(Y_{X=1})", "Σ_X P(Y_{X=1} | X, Z_{X}) P(X, Z_{X})", False),
        ("total probability", "P(Y_{X})", "Σ_X P(Y_{X} | X) P(X)", False),
        ("chain rule", "P(Y_{X=1}, Y_{X=0})", "P(Y_{X=1}) P(Y_{X=0})", False),
        ("algebra", "P(Y_{X}=1, Y=0) / P(Y_{X}=1, Y=0)", "1", False),
    ],
)
def test_single_steps(rule, before, after, valid):
    graph = dc.Graph("X -> Y; Y <-> Z")
    assert accepts(graph, rule, before, after) == accepts(graph, rule, after, before) == valid


def test_false_certificates_are_refused():
    graph = dc.Graph("X -> M -> Y; X -> Y; Z").admg
    y0, y1, m0 = (Event(name, None, (Event("X", state),)) for name, state in ["Y0", "Y1", "M0"])
    conflicting_copies(graph, tree("P(Y_{X=0}=0, Y_{X=1}=1)"), Conflict("X", y0, y1))
    for query, conflict in [
        ("P(Y_{X=0}=0, Y_{X=1}=1)", Conflict("Z", y0, y1)),
        ("P(Y_{X=0}=0, Y_{X=1}=1)", Conflict("X", y1, y1)),
        ("P(Y_{X=0}=0, Y_{X=1}=1)", Conflict("X", m0, y1)),
        ("P(Y_{X=0}=0)", Conflict("X", y0, y1)),
        ("P(Z | Y_{X=0}=0, Y_{X=1}=1)", Conflict("X", y0, y1)),
        ("P(Y_{X=0}=0 | Y_{X=0}=0, Y_{X=1}=1)", Conflict("X", y0, y1)),
        ("P(Y_{X=0}=0, Y_{X=1}=1, Y_{X=1}=0)", Conflict("X", y0, y1)),
    ]:
        with pytest.raises(Rejected):
            conflicting_copies(graph, tree(query), conflict)
    factor = Factor(frozenset("Y"), Hedge(frozenset("XY"), frozenset("Y")))
    alone, seen = (read_problem(query, "X -> Y; X <-> Y") for query in ("P(Y_{X=1})", "P(Y_{X=1}, X=1)"))
    assert check_case(alone, Case((), ((alone.query, factor),))).status == "not identifiable"
    with pytest.raises(Rejected):
        check_case(seen, Case((), ((seen.query, factor),)))
