"""Policies against models in which they replace a mechanism."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from models import Model, random_graph
from policies import random_policy

import docalc as dc
from docalc.cli import main
from docalc.expr.places import open_symbols

EXAMPLES = Path(__file__).parents[2] / "examples"
STONES = EXAMPLES / "kidney-stones.dagitty", EXAMPLES / "kidney-stones.csv", "patients"
GRAPH = "Z -> X -> Y; Z -> Y"


def test_random_policies_have_the_value_of_the_changed_model():
    statuses = []
    for seed in range(200):
        rng, graph = random.Random(seed), random_graph(seed, 5, directed=0.5, bidirected=0.15)
        model = Model(graph, seed)
        (policy, after), (baseline, before) = (random_policy(rng, graph, model) for _ in "ab")
        y, w, v = graph.nodes[-1], *rng.sample(graph.nodes[:-1], 2)
        query = rng.choice(
            [f"E[{y}]", f"P({y})", f"E[{y} | {w}]", f"P({y}=1, {w})", f"P({w} | {y}=0)", f"E[{w} | {v}]"]
        )
        axes, truth = after.value(query)
        if seed % 4 == 0:
            truth = truth - before.value(query)[1]
        options = {"baseline": None if seed % 4 else baseline}
        result = policy.identify(query, graph, **options)
        statuses.append(result.status)
        if result.identified:
            result.proof.check()
            truth = truth.transpose([axes.index(symbol) for symbol in open_symbols(dc.parse(query).expr)])
            assert np.allclose(policy.estimate(query, graph, model.rows(1e4), "n", **options).value, truth)
            network = dc.Network.fit(graph, model.rows(), "n")
            assert np.allclose(policy.evaluate(query, network, **options), truth)
    assert statuses.count("identified") > 120 and statuses.count("not identifiable") > 15


def test_the_formula_and_its_proof(tmp_path):
    result = dc.Policy("x = 1 if z = high else 0").identify("E[y]", GRAPH)
    assert result.formula == dc.parse("Σ_{X, Z} E[Y | X, Z] P(X | do(σ_X=new), Z) P(Z)")
    result.proof.write(tmp_path / "proof.json")
    assert dc.Proof.read(tmp_path / "proof.json").formula == result.formula


def test_a_rule_can_need_more_than_a_fixed_treatment():
    graph = "X -> Y; Z -> Y; X <-> Z; W -> X; W <-> Y; W <-> X"
    assert dc.Policy("A = 1; X = 0").identify("E[Y]", "A -> Z -> X -> Y; A <-> Z").identified
    result = dc.Policy("A = 1; X = 0 if Z = 1 else 1").identify("E[Y]", "A -> Z -> X -> Y; A <-> Z")
    assert result.status == "not identifiable" and result.hedge == ({"A", "Z"}, {"Z"})
    experiment = dc.Policy("X = 0 if Z = 1 else 1").identify("E[Y]", graph, ["P(Y, Z | do(X))"])
    assert set(experiment.origins.values()) == {dc.parse("P(Y, Z | do(X))")}
    assert "from P(Y, Z | do(X))" in experiment.text()


def test_a_gain_has_no_formula_unless_its_sides_may_cancel():
    assert dc.Policy("X = 1").identify("E[Y]", "X -> Y; X <-> Y", baseline="X = 0").status == "not identifiable"
    idle = dc.Policy("W = 1").identify("E[Y | do(X=1)]", "X -> Y; X <-> Y; W", baseline="W = 0")
    assert idle.status == "undecided"


def test_or_fractions_and_line_ends():
    typed = dc.Policy("X = 1 if Z = 0 or Z = 1 and W = 0 else 0\nW = {0: 1/4, 1: 3/4}")
    assert typed.rules == dc.Policy("X = 1 if Z = 0 else 1 if Z = 1 and W = 0 else 0; W = {0: .25, 1: .75}").rules


def test_a_policy_over_many_stages_on_a_network():
    cpts = {"L0": ([], [0.5, 0.5])}
    for t in range(40):
        cpts[f"A{t}"] = [f"L{t}"], [[0.5, 0.5]] * 2
        cpts[f"L{t + 1}"] = [f"L{t}", f"A{t}"], [[[1, 0], [0.9, 0.1]], [[0, 1], [0.5, 0.5]]]
    policy = dc.Policy("; ".join(f"A{t} = 1 if L{t} = 0 else 0" for t in range(40)))
    assert float(policy.evaluate("P(L40=0)", dc.Network(cpts))) == pytest.approx(0.5 * 0.9**40)


def test_a_fixed_state_is_an_ordinary_intervention():
    found = dc.Policy("treatment = Open").estimate("P(success=yes)", *STONES)
    plain = dc.estimate("P(success=yes | do(treatment=open))", *STONES)
    assert [found.value, *found.interval] == pytest.approx([plain.value, *plain.interval])


def test_rules_on_numbers_a_continuous_outcome_and_the_intervals_coverage():
    policy, covered = dc.Policy("X = 1 if Z >= 1 and Z != 3 else {0: 0.75, 1: 0.25}"), 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        z = rng.integers(4, size=600)
        x = (rng.random(600) < 0.3 + 0.1 * z) * 1
        data = {"Z": z, "X": x, "Y": z + x * z + rng.normal(size=600)}
        low, high = policy.estimate("E[Y]", GRAPH, data).interval
        covered += low < 1.5 + (1 + 2 + 0.25 * 3) / 4 < high
    assert 88 <= covered <= 99
    low, high = policy.estimate("E[Y]", GRAPH, data, bootstrap=200).interval
    assert (low, high) == pytest.approx(policy.estimate("E[Y]", GRAPH, data).interval, abs=0.05)
    fitted = policy.estimate("E[Y]", GRAPH, data, continuous="Z")
    assert fitted.interval == pytest.approx(policy.estimate("E[Y]", GRAPH, data).interval, abs=0.05)
    with pytest.raises(dc.DocalcError, match="X looks continuous"):
        policy.estimate("E[Y]", GRAPH, data | {"X": rng.normal(size=600)})


def test_only_the_cells_that_the_policy_uses_need_rows():
    data = {"Z": [0, 0, 1, 1], "X": [0, 0, 0, 1], "Y": [0, 1, 0, 1]}
    assert dc.Policy("X = 1 if Z = 1 else 0").estimate("E[Y]", GRAPH, data).value == 0.75
    with pytest.raises(dc.DocalcError, match="X=1 and Z=0"):
        dc.Policy("X = 1").estimate("E[Y]", GRAPH, data)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("sprinkler = on if wet = no else off", "cycle"),
        ("sprinkler = on if sprinkler = off else off", "cycle"),
        ("sprinkler = on if rain = no else off; rain = no if sprinkler = on else yes", "cycle"),
        ("sprinkler = on; Sprinkler = off", "two rules"),
        ("sprinkler = {on: 0.5, off: 0.4}", "add up to 0.9"),
        ("sprinkler = {on: 0.5, on: 0.5}", "twice"),
        ("sprinkler = {on: half, off: half}", "'half' is not one"),
        ("sprinkler = onn", "Did you mean 'on'"),
        ("sprinkler = on if seasn = dry else off", "Did you mean 'season'"),
        ("sprinkler = on if season > 1 else off", "compares numbers"),
        ("sprinkler = on if season = dry", "Cannot read the policy"),
        ({"sprinkler": ("season", {"dry": "on"})}, "where season=rainy"),
        ({"sprinkler": (["season", "rain"], {"dry": "on"})}, "one state for each"),
        ("sprinkler = {on: 1/0}", "divides by 0"),
        ({"sprinkler": ({"season", "rain"}, {("dry", "no"): "on"})}, "no order"),
        ({"sprinkler": ["on", "off"]}, "is a pair"),
        ({"sprinkler": lambda: "on"}, "chooses a state"),
        ({"sprinkler": {"on": 1.5, "off": -0.5}}, "not negative"),
        (3, "A policy is text"),
    ],
)
def test_bad_policies(rules, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.Policy(rules).evaluate("P(wet=yes)", dc.Network.read(EXAMPLES / "sprinkler.bif"))


@pytest.mark.parametrize(
    ("query", "graph", "words"),
    [
        ("E[Y | do(X=0)]", GRAPH, "both by do"),
        ("E[Y_{Z=0}]", GRAPH, "one term without subscripts"),
        ("E[Y] - E[Z]", GRAPH, "one term"),
        ("E[Y]", GRAPH + "; Z [latent]", "neither set nor see"),
    ],
)
def test_bad_questions(query, graph, words):
    with pytest.raises(dc.DocalcError, match=words):
        dc.Policy("X = 1 if Z = 0 else 0").identify(query, graph)


PIECES = [
    "X",
    "=",
    "1",
    "-1",
    "0.5",
    " if ",
    " else ",
    " and ",
    " or ",
    "/",
    "Z",
    "<=",
    "{",
    "}",
    ":",
    ",",
    ";",
    '"',
    '"if"',
    " ",
]


@given(st.lists(st.sampled_from([*PIECES, "X=1", " if Z<1 else ", "{0:.5,1:.5}"]), max_size=8).map("".join))
def test_any_text_is_an_error_or_prints_back(text):
    try:
        policy = dc.Policy(text)
    except dc.DocalcError:
        return
    assert dc.Policy(str(policy)).rules == policy.rules


def test_the_command():
    def run(*arguments):
        return CliRunner().invoke(main, ["policy", *map(str, arguments)])

    rule = "--set", "treatment = open if size = large else keyhole"
    stones = "--graph", STONES[0], "--data", STONES[1], "--weights", "patients"
    value = json.loads(run("P(success=yes)", *rule, *stones, "-f", "json").output)["value"]
    assert value == pytest.approx(357 / 700 * 234 / 270 + 343 / 700 * 192 / 263)
    network = "--set", "sprinkler = on", "--baseline", "", "--network", EXAMPLES / "sprinkler.bif"
    assert json.loads(run("P(sprinkler=on)", *network, "-f", "json").output)["value"] == pytest.approx(1 - 0.46)
    for form in "text", "json", "latex", "markdown", "html":
        for arguments in (*rule, *stones), (*rule, *stones[:2]):
            assert "treatment" in run("P(success)", *arguments, "-f", form).output
        assert run("P(wet)", *network, "-f", form).exit_code == 0
    assert run("E[Y]", "--set", "X = 1", "-g", "X -> Y; X <-> Y").exit_code == 1
    assert run("E[Y]", "--set", "X = 1").exit_code == 2
