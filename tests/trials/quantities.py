"""Numbers: estimates from the exact joint, policies, bounds, and the answers of structural models."""

import equations
import numpy as np
import random_bounds
from linear_models import Linear
from models import Model, random_graph, random_query
from policies import policy_moves, random_policy
from structural import random_counterfactual
from trees import tree
from trials import questions
from trials.judges import is_undefined

import docalc as dc
from docalc.expr.places import open_symbols
from docalc.kernel.terms import Term


def _truth(model, query):
    """With its axes in the order in which they stand in the query."""
    axes, table = model.value(query)
    return table.transpose([axes.index(symbol) for symbol in open_symbols(tree(query))])


def estimate(question, _):
    """The estimate and the fitted network give the true value."""
    graph, query, (model, *_), options = question
    if any(model.size[flag] > 2 for flag in options.get("missing", {}).values()):
        return "not asked"
    try:
        if is_undefined(model, query) or not dc.identify(query, graph, **options):
            return "no formula"
    except dc.DocalcError:
        return "refused"
    rows, truth = model.rows(1e9), _truth(model, query)
    for name, flag in options.get("missing", {}).items():
        rows[name] = np.where(rows[flag] == 1, rows[name], np.nan)
    found = dc.estimate(query, graph, rows, "n", weight_type="counts", **options)
    assert np.allclose(found.value, truth, atol=1e-7), (found.value, truth)
    # A network answers term by term, so it refuses a query whose terms only cancel.
    if not options and graph.kind == "dag" and not graph.absent and isinstance(tree(query), Term):
        assert np.allclose(dc.Network.fit(graph, rows, "n").query(query).values, truth, atol=1e-7)
    return "true"


def ranges(rng, seed):
    """The truth is read off the joint, so that it does not rest on how docalc spells a range out."""
    graph = questions.graph_of(rng, range(3, 6))
    model, term = Model(graph, seed), tree(random_query(seed, graph))
    tests = {e.variable: rng.choice([">0", ">=1", "<1", "<=1", "<2", ">0.5", "==1"]) for e in term.events}
    tests |= {e.variable: f"=={rng.randrange(2)}" for e in term.do}
    joint = model.joint(frozenset(e.variable for e in term.do))
    cells = dict(zip(model.observed, np.indices(joint.shape), strict=True))
    outcome, do, given = (
        [e.variable + tests[e.variable] for e in each] for each in (term.outcome, term.do, term.given)
    )
    above, below = (
        joint[np.all([eval(test, {}, cells) for test in each], 0)].sum() for each in (outcome + do + given, do + given)
    )
    query = f"P({', '.join(outcome)} | {', '.join([*map('do({})'.format, do), *given])})".replace("==", "=")
    assert np.isclose(model.value(query)[1], above / below), query
    return questions.Question(questions.declared(rng, graph, model) if seed % 2 else graph, query, [model])


def policies(rng, seed):
    graph = random_graph(seed, rng.choice([3, 4, 5]), directed=0.5, bidirected=0.15)
    model, (y, w, v) = Model(graph, seed), (graph.nodes[-1], *rng.sample(graph.nodes[:-1], 2))
    (policy, after), (baseline, before) = (random_policy(rng, graph, model) for _ in "ab")
    query = rng.choice([f"E[{y}]", f"P({y})", f"E[{y} | {w}]", f"P({y}=1, {w})", f"P({w} | {y}=0)", f"E[{w} | {v}]"])
    options = {"baseline": baseline} if rng.random() < 0.25 else {}
    truth = _truth(after, query) - (_truth(before, query) if options else 0)
    graph = questions.declared(rng, graph, model) if rng.random() < 0.3 else graph
    result = policy.identify(query, graph, **options)
    if result.identified:
        assert np.allclose(policy.estimate(query, graph, model.rows(1e4), "n", **options).value, truth), query
    if result.status == "not identifiable" and not (
        query[0] == "P" and any(policy_moves(result.answer.problem, states) for states in (2, 3, 5))
    ):
        return "not identifiable, which no judge confirms"
    return result.status


def bounds(rng, seed):
    trial = (random_bounds.trial if rng.random() < 0.7 else random_bounds.assuming_trial)(seed)
    assert not trial or trial.contains, trial
    return "contain the truth" if trial else "not needed"


def finite_equations(_, seed):
    written, text = equations.random_model(seed)
    model = dc.StructuralModel(text)
    query = random_counterfactual(seed, model.graph, symbols=0)
    try:
        found = model.query(query)
    except dc.DocalcError as error:
        assert "twice" in str(error) or equations.by_every_unit(written, tree(query)) is None, (text, query, error)
        return "refused"
    truth = float(equations.by_every_unit(written, tree(query)))
    assert found.standard_error is None and np.isclose(found.value, truth), (text, query)
    return "true"


def linear_equations(rng, seed):
    graph = random_graph(seed, 5, 0.5, 0)
    draw, edges = np.random.default_rng(seed), len(graph.directed)
    slopes, spreads, means = draw.normal(size=edges).round(2), draw.integers(1, 4, 5), draw.normal(size=5).round(2)
    sums = {name: [f"Normal({mean}, {spread})"] for name, mean, spread in zip(graph.nodes, means, spreads, strict=True)}
    for (a, b), slope in zip(graph.directed, slopes, strict=True):
        sums[b].append(f"{slope}*{a}")
    text = "; ".join(f"{name} = {' + '.join(parts)}" for name, parts in sums.items())
    y, x, m, *rest = rng.sample(graph.nodes, 5)
    given = ", ".join(f"{name}={rng.randint(-3, 3)}" for name in rng.sample(graph.nodes, rng.randint(1, 5)))
    means_asked = [f"E[{y}_{{{x}=1.5}} | {given}]", f"E[{y}_{{{x}=1, {m}_{{{x}=0}}}} | {given}]"]
    query = rng.choice([*means_asked, f"E[{y} | do({x}=2), {m}=1]", f"Cov({y}, {x} | {', '.join(rest)})"])
    found = dc.StructuralModel(text).query(query)
    truth = Linear(graph, np.concatenate([slopes, spreads**2, means])).value(tree(query))
    assert found.standard_error is None and np.isclose(found.value, truth), (text, query)
    return "true"
