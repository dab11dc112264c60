"""Every certificate that can be written for a small problem is tried, and those that pass must be right."""

import itertools
import random
import re
from collections import Counter

import pytest
from brute_force import subsets
from evidence import damage, opened, record_of, refutes, status
from models import random_graph, random_query
from multisource.problems import contrast, experiments, problem, selected, term, transport, valued
from multisource.rank import confirmed
from structural import Structural, can_move, random_counterfactual
from trees import tree

import docalc as dc
from docalc.kernel.conflict import Conflict, Factor
from docalc.kernel.hedge import Hedge
from docalc.kernel.proof import Chain, Step
from docalc.kernel.selection import SelectionHedge, SelectionPath
from docalc.kernel.terms import Event, nested_events
from docalc.kernel.thicket import Thicket
from docalc.kernel.verdict import Case, Evidence
from docalc.search.problems import read_problem

BOW, HEDGE = "X -> Y; X <-> Y", Hedge(frozenset("XY"), frozenset("Y"))


def nested_pairs(names):
    return [(larger, smaller) for larger in subsets(names) for smaller in subsets(larger)]


def thickets(rng, names, count):
    for district in subsets(names):
        options = [None, *(larger for larger in subsets(names) if larger >= district)]
        ways = list(itertools.islice(itertools.product(options, repeat=count), 2000))
        yield from (Thicket(district, hedges) for hedges in rng.sample(ways, min(len(ways), 12)))


def about_effects(rng, names, count):
    yield from (Hedge(*pair) for pair in nested_pairs(names))
    yield from thickets(rng, names, count) if count else ()
    for name in names if count else ():
        yield SelectionPath(name)
        yield from (SelectionHedge(name, small, large) for large, small in nested_pairs(names) if name == "S" in large)


def about_counterfactuals(query, names):
    worlds = {event.world for event in nested_events(query.events)}
    copies = [Event(name, None, world) for name in names for world in sorted(worlds, key=repr)]
    yield from (Conflict(name, *pair) for name in names for pair in itertools.combinations(copies, 2))
    yield from (Factor(district, Hedge(*pair)) for district in subsets(names) for pair in nested_pairs(names))


def observed(rng, graph, query):
    return graph, query, {}


def sources_of(result):
    return result.answer.problem.sources or [tree(term(result.graph.nodes))]


@pytest.mark.parametrize("kind", [observed, experiments, valued, transport, selected], ids=lambda kind: kind.__name__)
def test_no_certificate_passes_for_an_effect_that_the_data_fix(kind, seeds=range(16)):
    tally = Counter()
    for seed in seeds:
        graph, query, data = problem(kind, seed, size=3 + seed % 2, directed=0.6, bidirected=0.35)
        result = dc.identify(query, graph, **data)
        asked = result.answer.problem
        tried = about_effects(random.Random(seed), graph.nodes, len(asked.sources))
        passes = any(refutes(asked, certificate) for certificate in tried)
        tally[result.identified, passes] += 1
        assert not passes or confirmed(result, sources_of(result)), (graph, query, data)
    assert not tally[True, True] and tally[True, False] and tally[False, True], tally


def test_no_certificate_passes_for_a_counterfactual_that_the_data_fix(seeds=range(50)):
    kinds = Counter()
    for seed in seeds:
        graph = random_graph(seed, 3, directed=0.6, bidirected=0.3)
        asked = read_problem(query := random_counterfactual(seed, graph, symbols=0), graph)
        passed = {type(each) for each in about_counterfactuals(asked.query, graph.nodes) if refutes(asked, each)}
        kinds.update(passed)
        assert not passed or can_move(graph, query, seed), (graph, query)
    assert kinds[Conflict] and kinds[Factor], kinds


REFUSED = {
    "Hedge": ("P(Y | do(X))", "Z -> X -> M -> Y; X <-> M", None),
    "Thicket": ("P(Y | do(X))", "Z -> X -> Y; X <-> Y", ["P(Z, X, Y)", "P(X, Y | do(Z))"]),
    "SelectionPath": ("P(Y | X)", "X -> Y -> S; Z -> Y", ["P(X, Y, Z | S=1)"]),
    "SelectionHedge": ("P(Y | do(X))", "Z -> {X Y S}; X -> Y", ["P(X, Y, Z | S=1)"]),
    "Conflict": ("P(Y_{X=0}=1 | X=1)", BOW + "; Z -> Y", None),
    "Factor": ("P(Y_{X=1, M_{X=0}}=1)", "X -> M -> Y; X -> Y; X <-> M", None),
    "contrast": ("P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))", BOW + "; Z -> X", None),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_saved_certificate_fails_with_any_one_edge_gone_or_else_still_holds(kind):
    result = dc.identify(*REFUSED[kind])
    record, graph, rejected = record_of(result), result.graph, 0
    assert opened(record).status == "not identifiable" and (kind == "contrast" or f"'{kind}'" in str(record))
    for edges in ("directed", "bidirected"):
        for edge in getattr(graph, edges):
            fewer = graph.replace(**{edges: [other for other in getattr(graph, edges) if other != edge]})
            try:
                assert_true(opened(record | {"graph": str(fewer)}))
            except dc.ProofError:
                rejected += 1
    assert rejected


@pytest.mark.parametrize("kind", REFUSED)
def test_a_damaged_file_is_rejected_or_still_true(kind, seeds=range(80)):
    """In a graph without one edge, where the query is mostly identified and the damage might make up for that."""
    result, rejected = dc.identify(*REFUSED[kind]), 0
    graph, judged = result.graph, set()
    for seed in seeds:
        rng, record = random.Random(seed), record_of(result)
        damage(rng, record["evidence"], graph.nodes)
        edges = rng.choice(["directed", "bidirected"])
        record["graph"] = str(graph.replace(**{edges: [e for e in getattr(graph, edges) if rng.random() < 0.7]}))
        try:
            answer = opened(record)
        except dc.DocalcError:
            rejected += 1
        else:
            if (key := (record["graph"], answer.status)) not in judged:
                assert_true(answer)
            judged.add(key)
    assert rejected > len(seeds) / 2


def assert_true(answer):
    result, query = dc.Identification(answer), dc.Expression(answer.problem.query)
    assert result.text()
    if result.identified:
        assert Structural(result.graph).agree(query, result.formula)
    elif result.status == "not identifiable" and "_{" in str(query):
        assert can_move(result.graph, query, 0)
    elif result.status == "not identifiable":
        assert confirmed(result, sources_of(result))


@pytest.mark.parametrize(
    ("query", "sources", "certificate"),
    [
        ("P(Y | do(X))", ["P(Y | do(X))"], HEDGE),
        ("P(Y | do(X))", None, Thicket(frozenset("Y"), ())),
        ("P(Y | do(X))", ["P(X, Y)", "P(Y | do(X))"], Thicket(frozenset("Y"), (frozenset("XY"),))),
        ("P(Y | do(X=1))", ["P(Y | do(X=1.0))"], Thicket(frozenset("Y"), (None,))),
        ("P(Y | do(X))", None, Factor(frozenset("Y"), HEDGE)),
        ("P(Y_{X=1} | X=1)", None, HEDGE),
        ("P(Y_{X=1})", ["P(Y | do(X))"], Factor(frozenset("Y"), HEDGE)),
        ("P(Y | X=1)", ["P(Y | X=1)"], SelectionPath("X")),
        ("P(Y)", ["P(Y | X=1)", "P(Y | X=0)", "P(X)"], SelectionPath("X")),
        ("E[Y_{X=1} | Y_{X=0}=1, Y_{X=1}=1]", None, Conflict("X", *tree("P(Y_{X=0}, Y_{X=1})").outcome)),
        ("P(Y_{X=1}=1, Y_{X=1.0}=1)", None, Conflict("X", *tree("P(Y_{X=1}, Y_{X=1.0})").outcome)),
    ],
)
def test_a_certificate_for_another_problem_is_rejected(query, sources, certificate):
    asked = read_problem(query, BOW, sources)
    assert status(asked, Evidence((Case((), ((asked.query, certificate),)),))) == "rejected"


@pytest.mark.parametrize(
    "query",
    [
        "P(Y | do(X)) - P(Y | do(X))",
        "P(Y | do(X)) / P(Y | do(X))",
        "Σ_Y P(Y | do(X))",
        "0 P(Y | do(X))",
        "0 / P(Y | do(X))",
        "P(Y | do(X, Z=1)) - P(Y | do(X, Z=0))",
        "P(Y | do(X), Z=1) / P(Y | do(X), Z=0)",
        "P(Y | do(X)) - P(Y | do(X, Z))",
        "P(Y | do(X)) - P(Y_{X})",
        "P(Y, W | do(X, Z=1)) / P(Y, W | do(X, Z=0))",
        "P(Y, Z | do(X)) / P(Y | do(X))",
        "P(Y | do(X=1)) - P(Y | do(X=1.0))",
        "P(Y | do(X=True)) / P(Y | do(X=1))",
        "P(Y_{X=1}) - P(Y_{X=1.0})",
        "P(Y_{X=1, Z=1}) - P(Y_{X=1, Z=0})",
    ],
)
def test_a_term_that_cancels_refutes_nothing(query):
    asked = read_problem(query, BOW + "; Z -> W")
    terms = asked.query.terms()
    certificates = tuple((each, Factor(frozenset("Y"), HEDGE) if each.counterfactual else HEDGE) for each in terms)
    assert status(asked, Evidence((Case((), certificates),))) == "undecided"
    assert dc.identify(query, asked.graph).status != "not identifiable"


@pytest.mark.parametrize("zero", ["0", "P(Y) - P(Y)", "1 - 1"])
def test_a_ratio_whose_other_side_is_zero_refutes_nothing(zero):
    asked = read_problem("P(Y_{X=1}=1, Y_{X=1}=0) / P(Y | do(X))", BOW)
    above, below = asked.query.children
    chain = Chain(above, (Step("consistency", (), tree("0")), Step("algebra", (), tree(zero))))
    assert status(asked, Evidence((Case((chain,), ((below, HEDGE),)),))) == "undecided"


def test_a_side_of_a_contrast_may_repeat_an_event():
    assert dc.identify("P(Y_{X=0}=1, Y_{X=0}=1, Y_{X=1}=0) - P(Y=1)", "X -> Y").status == "not identifiable"


def test_a_refused_contrast_can_move(seeds=range(60)):
    refused = 0
    for seed in seeds:
        graph, query, data = problem(contrast, seed + 1000, size=3 + seed % 2, directed=0.6, bidirected=0.3)
        if (result := dc.identify(query, graph, **data if seed % 2 else {})).status == "not identifiable":
            refused += 1
            assert confirmed(result, sources_of(result)), (graph, query, data)
    assert refused > 5


def test_a_refused_contrast_of_counterfactuals_can_move(seeds=range(250)):
    refused = 0
    for seed in seeds:
        rng, graph = random.Random(seed), random_graph(seed, 3, directed=0.7, bidirected=0.25)
        one = random_counterfactual(seed, graph, symbols=0)
        flipped = re.sub("=([01])", lambda state, rng=rng: f"={int(state[1]) ^ (rng.random() < 0.4)}", one)
        query = one + rng.choice("--/") + rng.choice([flipped, random_counterfactual(-seed, graph, symbols=0)])
        model = Structural(graph, wide=0, most=16)
        usable = model.defined(query)[1] and model.value(tree(query).children[1])[1]
        if usable and dc.identify(query, graph).status == "not identifiable":
            refused += 1
            assert can_move(graph, query, seed), (graph, query)
    assert refused > 5


def test_damaged_proofs_in_files_are_rejected_or_true(seeds=range(40)):
    rejected = 0
    for seed in seeds:
        rng, graph = random.Random(seed), random_graph(seed, 4, directed=0.6, bidirected=0.2)
        result = dc.identify(random_query(seed, graph), graph)
        for _ in range(10 if result and result.proof.steps else 0):
            record = record_of(result)
            damage(rng, record[rng.choice(["evidence", "parts"])], graph.nodes)
            try:
                answer = opened(record)
            except dc.DocalcError:
                rejected += 1
            else:
                model = Structural(graph, seed)
                assert all(model.agree(line.left, line.right) for line in answer.verdict[1][0].lines)
                assert not answer.formula or not any(each.do for each in answer.formula.terms())
    assert rejected > 150
