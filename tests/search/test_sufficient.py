"""Advice on assumptions, which is followed to see that it works."""

import re

import pytest

import docalc as dc

IV, ATE = "Z -> X -> Y; X <-> Y", "E[Y | do(X=1)] - E[Y | do(X=0)]"


@pytest.mark.parametrize(
    ("query", "graph", "sources", "count"),
    [
        (ATE, IV, None, 2),
        (ATE, "U -> {A B X Y}; X -> Y; U [latent]", None, 1),
        (ATE, "X -> Y; X <-> Y", None, 0),
        ("P(cured=yes | do(drug=yes))", "Z -> drug -> cured; drug <-> cured", None, 2),
        ("E[Y_{X=1} - Y_{X=0} | X=1]", IV, None, 2),
        ("E[Y | do(X=high)] - E[Y | do(X=low)]", IV, None, 2),
        ("E[Y | do(X=12)] - E[Y | do(X=8)]", IV, None, 2),
        ("P(Y_{X=0}=ill | X=1, Y=well)", "X -> Y", None, 1),
        (dc.effect_among_compliers("X", "Y", "Z"), IV, None, 1),
        (dc.probability_of_necessity("X", "Y"), "X -> Y", None, 1),
        (dc.effect_on_treated("X", "Y"), "X -> Y; X <-> Y", ["P(X, Y)", "P(Y | do(X))"], 1),
        (dc.natural_direct_effect("X", "Y", "M"), "X -> {M L Y}; L -> {M Y}; M -> Y", None, 1),
    ],
)
def test_each_named_assumption_is_enough(query, graph, sources, count):
    sentences = [each for each in dc.identify(query, graph, sources).advice if re.search("Pass assume|Add ", each)]
    assert len(sentences) == count
    for sentence in sentences:
        marks, assume = re.findall(r"Add (.*) to the graph", sentence), re.findall(r'--assume "(.*?)"', sentence)
        asked = eval(call[1]) if (call := re.search(r"Ask for (.*)\.", sentence)) else query
        result = dc.identify(asked, "; ".join([graph, *marks]), sources, assume=assume)
        assert str(result.require()) in sentence or "has a formula" in sentence


def test_for_a_distribution_linearity_gives_the_mean():
    assert any("linear, E[Y | do(X)] is" in each for each in dc.identify("P(Y | do(X))", IV).advice)


def test_an_estimate_names_them_too_and_assumes_none():
    with pytest.raises(dc.NotIdentifiable, match=r'(?s)assume="linear".*effect_among_compliers'):
        dc.estimate(ATE, IV, {"Z": [0, 1, 1], "X": [0, 1, 0], "Y": [0, 1, 1]})


def test_what_is_assumed_already_is_not_asked_for():
    advice = dc.identify(ATE, f'{IV}; X [states="0,1"]', assume="X_{Z=1} >= X_{Z=0}").advice
    assert advice[-1].startswith("Under the same assumptions, the effect among compliers is")


@pytest.mark.parametrize(
    "refused",
    [
        lambda rows: dc.Policy("X = 1").estimate("E[Y]", IV, rows),
        lambda rows: dc.Policy("X = 1").evaluate("E[Y]", dc.Network.fit(IV, rows)),
        lambda rows: dc.Network.fit(IV, rows).query(ATE),
        lambda rows: dc.identify("E[Y | do(X)]", IV).shortest(),
    ],
)
def test_policies_and_networks_name_them_too(refused):
    with pytest.raises(dc.NotIdentifiable, match=r'(?s)assume="linear".*effect_among_compliers'):
        refused({"Z": [0] * 4 + [1] * 4, "X": [0, 0, 1, 1] * 2, "Y": [0, 1] * 4})
