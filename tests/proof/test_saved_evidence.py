"""Every kind of answer comes back from a file and from a pickle, and a file can claim nothing that it does not show."""

import json
import pickle
import random
from copy import deepcopy

import pytest
from evidence import opened, record_of, slots
from families import napkins
from models import Model

import docalc as dc
from docalc.proof.findings import findings
from docalc.search.problems import read_problem
from docalc.search.solve import solve

BACK_DOOR, BOW, MEDIATION = "Z -> X -> Y; Z -> Y", "X -> Y; X <-> Y", "X -> M -> Y; X -> Y"
EFFECT, CONTRAST, CROSSED = "P(Y | do(X))", "E[Y | do(X=1)] - E[Y | do(X=0)]", "E[Y_{X=1, M_{X=0}}]"
RULE = dc.Policy("X = 1 if Z = 1 else 0")
ANSWERS = {
    "effect": lambda: dc.identify(EFFECT, BACK_DOOR),
    "no step": lambda: dc.identify("P(Y | X)", BOW),
    "idle symbol": lambda: dc.identify(CONTRAST, napkins(1)),
    "hedge": lambda: dc.identify(EFFECT, BOW),
    "refused contrast": lambda: dc.identify(CONTRAST, BOW),
    "experiment": lambda: dc.identify(EFFECT, "Z -> X -> Y; Z <-> X; Z <-> Y", ["P(X, Y, Z)", "P(X, Y | do(Z))"]),
    "thicket": lambda: dc.identify("P(Y | do(X), T=0)", BOW + "; T -> Y", ["P(Y | do(X), T=1)", "P(X, Y | T=0)"]),
    "selection path": lambda: dc.identify("P(Y | X)", "X -> Y -> S; S [selected]"),
    "selection hedge": lambda: dc.identify(EFFECT, "X -> Y -> S; S [selected]"),
    "missing": lambda: dc.identify("P(X)", "Z -> {X R}", missing={"X": "R"}),
    "counterfactual": lambda: dc.identify(CROSSED, MEDIATION),
    "world": lambda: dc.identify("P(Z | Y_{X=0}=0, Y_{X=1}=1)", "X -> M -> Y; Z"),
    "conflict": lambda: dc.identify("P(Y_{X=0}=0 | X=1, Y=1)", "X -> Y"),
    "factor": lambda: dc.identify(CROSSED, MEDIATION + "; X <-> M"),
    "pattern": lambda: dc.identify(EFFECT, "X -> Y -- Z; X -> Z"),
    "exchange": lambda: dc.identify("P(Y | do(X), W)", "X -- W -- Y"),
    "not amenable": lambda: dc.identify(CONTRAST, "Z -- X -- Y"),
    "policy": lambda: RULE.identify("E[Y]", BACK_DOOR, baseline="X = 0"),
    "refused policy": lambda: RULE.identify("E[Y]", BOW + "; Z -> X"),
    "cells": lambda: dc.Identification(solve(read_problem("P(Y_{X=1}=1 | X=1, Y)", "X -> Y"), lambda _: "01")),
}
UNDECIDED = {
    "exhausted": lambda: dc.identify(EFFECT, "X -> Y", ["P(Y | do(X=0))"]),
    "may cancel": lambda: dc.identify("Σ_X P(Y | do(X)) P(X)", BOW),
    "undecided pattern": lambda: dc.identify("Σ_X P(Y | do(X)) P(X)", "X -- Y"),
}


def told(result):
    fields = [getattr(result, name) for name in ("status", "query", "formula", "hedge", "origins", "deciding", "proof")]
    return fields, result.reason, [(each.condition, each.result.formula) for each in result.possibilities]


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_answer_comes_back_from_its_file_and_its_json(kind, tmp_path):
    result = ANSWERS[kind]()
    result.write(tmp_path / "a.json")
    result.write(tmp_path / "b.json.gz")
    (tmp_path / "c.json").write_text(result.to_json(), "utf-8")
    for path in sorted(tmp_path.iterdir()):
        again = dc.Identification.read(path)
        assert told(again) == told(result) and again.answer.problem == result.answer.problem
    again.write(tmp_path / "d.json")
    assert (tmp_path / "d.json").read_bytes() == (tmp_path / "a.json").read_bytes()


@pytest.mark.parametrize("kind", UNDECIDED)
def test_what_is_undecided_is_not_saved(kind, tmp_path):
    with pytest.raises(dc.DocalcError, match="no evidence to save"):
        UNDECIDED[kind]().write(tmp_path / "a.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ANSWERS | UNDECIDED)
def test_an_answer_and_its_parts_pickle(kind):
    result = (ANSWERS | UNDECIDED)[kind]()
    again, proof, formula = pickle.loads(pickle.dumps((result, result.proof, result.formula)))
    assert told(again) == told(result) and again.text() == result.text()
    assert (proof, formula) == (result.proof, result.formula)
    assert not formula or formula.idle == result.formula.idle


def test_a_pickled_formula_still_pools_over_its_idle_symbols():
    result = ANSWERS["idle symbol"]()
    network = dc.Network.fit("W1 -> {Z1 X Y}; Z1 -> {X Y}; X -> Y", Model(dc.Graph("W1 -> Z1 -> {X Y}")).rows(), "n")
    again = pickle.loads(pickle.dumps(result.formula))
    assert again.idle and float(again.evaluate(network)) == pytest.approx(float(result.formula.evaluate(network)))


@pytest.mark.parametrize("other", ["Σ_Z P(Y | X, Z) P(Z)", "P(Y | X)"])
def test_an_equivalence_pickles(other):
    verdict = dc.equivalent(EFFECT, other, BACK_DOOR)
    again = pickle.loads(pickle.dumps(verdict))
    assert (again.text(), again.proof, again.sides) == (verdict.text(), verdict.proof, verdict.sides)


def wrong_claims(content):
    statuses = {"identified", "not identifiable", "undecided", "equivalent", "different"}
    changes = {
        "query": ["P(X | do(Y))", "P(Y)"],
        "formula": ["P(X)", None, 1],
        "status": sorted(statuses),
        "hedge": [[["X", "Y"], ["X"]], [["Y"], ["Y"]], None],
        "sources": [{"P(Y)": "P(Y)"}, {}] if "format" not in content else [],
        "sides": [[EFFECT, "P(Y | X)"], [EFFECT], content.get("sides", [])[::-1]],
    }
    return [{key: value} for key in changes if key in content for value in changes[key] if value != content[key]]


@pytest.mark.parametrize("kind", [*ANSWERS, "equivalence"])
def test_any_changed_claim_is_rejected(kind):
    result = ANSWERS.get(kind, lambda: dc.equivalent(EFFECT, "Σ_Z P(Y | X, Z) P(Z)", BACK_DOOR))()
    outer = json.loads(result.to_json())
    inner = outer["evidence"]
    assert opened(outer).status == opened(inner).status
    changed = [outer | claim for claim in wrong_claims(outer)] + [inner | claim for claim in wrong_claims(inner)]
    # Any evidence that holds shows a query that the data give, so only a formula would betray that one.
    changed = [each for each in changed if inner["formula"] or each.get("query") != "P(Y)" or "format" not in each]
    assert len(changed) > 10
    for content in changed:
        with pytest.raises(dc.DocalcError):
            opened(content)


ODD = [
    None,
    True,
    -1,
    0,
    1,
    99,
    1.5,
    "",
    "X",
    "Q",
    "1",
    "P(X)",
    "lemma",
    [],
    [0],
    [[]],
    ["X"],
    ["X", 0],
    {},
    {"kind": 1},
]


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_fuzzed_file_opens_or_gets_a_clear_error(kind, seeds=range(70)):
    whole, refused = record_of(ANSWERS[kind]()), 0
    for seed in seeds:
        rng, record = random.Random(seed), deepcopy(whole)
        for _ in range(rng.choice([1, 1, 2])):
            places = [*slots(record)]
            (holder, key), (other, its_key) = rng.choice(places), rng.choice(places)
            old, move = holder[key], rng.randrange(5)
            if move == 0:
                del holder[key]
            elif move == 1 and isinstance(old, str):
                at = rng.randrange(len(old) + 1)
                holder[key] = old[:at] + rng.choice(["", "_{X=1}", *"XZY'(),|=/0"]) + old[at + rng.randrange(2) :]
            elif move == 2:
                holder[key] = deepcopy(rng.choice([each[k] for each, k in places if type(each[k]) is type(old)]))
            else:
                holder[key] = deepcopy(other[its_key] if move == 3 else rng.choice(ODD))
        try:
            answer = opened(record)
            assert findings(answer)[1] and dc.Identification(answer).document(advice=False)
        except dc.DocalcError:
            refused += 1
    assert refused > len(seeds) / 2


def time_points(count):
    edges = [f"L{t} -> X{t} -> Y; L{t} -> Y; {{L{t} X{t}}} -> L{t + 1}" for t in range(count)]
    return f"P(Y | do({', '.join(f'X{t}' for t in range(count))}))", "; ".join(edges)


def test_a_proof_over_100_time_points_is_small(tmp_path):
    result = dc.identify(*time_points(100))
    result.write(path := tmp_path / "proof.json")
    assert path.stat().st_size < 1_500_000
    assert dc.Identification.read(path).formula == result.formula


@pytest.mark.parametrize(("edge", "conflict"), [("A -> X", True), ("X -> Z", False)])
def test_a_saved_answer_keeps_the_note_that_its_pattern_has_no_dag(tmp_path, edge, conflict):
    result = dc.identify("P(Y | do(X))", f"A -- B -- C -- D -- A; {edge}; X -> Y")
    result.write(tmp_path / "saved.json")
    notes = dc.Identification.read(tmp_path / "saved.json").notes
    assert notes == result.notes and any("No DAG has" in note for note in notes) == conflict


@pytest.mark.parametrize(("confounding", "identified"), [("", True), ("X <-> Y", False)])
def test_check_says_which_policies_the_evidence_is_about(tmp_path, confounding, identified):
    policy = dc.Policy("X = 1 if Z = a else 0; W = 1")
    policy.identify("E[Y]", f"Z -> X -> Y <- W; {confounding}", baseline="").write(tmp_path / "saved.json")
    shown, not_shown = findings(dc.Identification.read(tmp_path / "saved.json").answer)
    labels = [sentence for sentence in shown if "stands for" in sentence]
    assert labels == ["The label new stands for any policy that sets X from Z, and W from no other variable."]
    assert ("That no formula exists for one particular policy." in not_shown) != identified
