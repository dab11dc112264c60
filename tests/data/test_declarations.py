"""A Data means at every function what the same keywords mean."""

import pickle

import numpy as np
import pytest

import docalc as dc

GRAPH, QUERY = "Z -> X -> Y; Z -> W", "E[Y | do(X=1)]"
random = np.random.default_rng(0)
Z = random.integers(0, 2, 300)
X = (random.random(300) < 0.2 + 0.6 * Z).astype(int)
Y = (random.random(300) < 0.2 + 0.6 * X).astype(int)
ROWS = {"Z": Z, "X": X, "Y": np.where(np.arange(300) < 30, -99, Y), "W": Z + random.integers(0, 2, 300), "n": 1 + Z}
CLEAN = {name: column[30:].repeat(ROWS["n"][30:]) for name, column in ROWS.items() if name != "n"}
DECLARED = {"weights": "n", "weight_type": "counts", "na": -99, "drop_missing": True}
USES = {
    "estimate": lambda data, **options: dc.estimate(QUERY, GRAPH, data, **options).interval,
    "sources": lambda data, **options: dc.estimate(QUERY, GRAPH, [data], sources=["P(X, Y)"], **options).interval,
    "bounds": lambda data, **options: dc.bounds(QUERY, "X -> Y; X <-> Y", data, **options).lower,
    "policy": lambda data, **options: dc.Policy("X = 1").estimate("E[Y]", GRAPH, data, **options).interval,
    "check_graph": lambda data, **options: [test.p for test in dc.check_graph(GRAPH, data, **options).tests],
    "learn": lambda data, **options: str(dc.learn(data, **options)),
    "fit": lambda data, **options: float(dc.Network.fit(GRAPH, data, **options).query(QUERY)),
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@each_use
def test_an_object_and_keywords_declare_the_same(use):
    # Blanks make a fit iterate, up to a tolerance.
    expected = pytest.approx(use(CLEAN), rel=1e-4 if use is USES["fit"] else None)
    assert use(ROWS, **DECLARED) == expected
    assert use(dc.Data(ROWS, **DECLARED)) == expected
    assert use(dc.Data(ROWS, **DECLARED), **DECLARED) == expected
    assert use(dc.Data(ROWS, na=-99), weights="n", weight_type="counts", drop_missing=True) == expected


@each_use
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "Z"}, "weights='Z' contradicts"),
        ({"drop_missing": False}, "drop_missing=False contradicts"),
        ({"discrete": "W"}, "W cannot be both"),
        ({"discrete": "w"}, "W cannot be both"),
        ({"discrete": "V"}, "no variable 'V'"),
    ],
)
def test_a_keyword_may_not_contradict_the_object(use, options, message):
    with pytest.raises(dc.DocalcError, match=message):
        use(dc.Data(ROWS, **DECLARED, continuous="W"), **options)


def test_a_declared_kind_beats_the_look_of_a_column():
    data = dc.Data(ROWS, **DECLARED, continuous=["Y", "W"])  # W is in the table, and not in these graphs
    assert dc.estimate(QUERY, "X -> Y", data).continuous == ("Y",)
    assert float(dc.GaussianNetwork.fit("X -> Y", data).query(QUERY)) == pytest.approx(
        CLEAN["Y"][CLEAN["X"] == 1].mean()
    )
    with pytest.raises(dc.DocalcError, match="Y is declared continuous"):
        dc.Network.fit("X -> Y", data)
    with pytest.raises(dc.DocalcError, match="Bounds need discrete data"):
        dc.bounds(QUERY, "X -> Y; X <-> Y", data)
    codes = dc.Data({"X": X, "Y": Y, "site": np.arange(300) % 30}, discrete="site")
    assert dc.estimate("E[Y | do(X=1), site]", "X -> Y; site", codes).axes == ("site",)


def test_each_source_has_its_own_declarations():
    query, graph, sources = "P(Y=1 | do(X=1))", "Z -> X -> Y; Z -> Y", ["P(Z)", "P(Y | X, Z)"]
    census = dc.Data({"Z": [0, 1], "people": [70, 30]}, "people")
    found = dc.estimate(query, graph, [census, dc.Data(ROWS, **DECLARED)], sources=sources)
    means = [CLEAN["Y"][(CLEAN["X"] == 1) & (CLEAN["Z"] == state)].mean() for state in (0, 1)]
    assert found.value == pytest.approx(0.7 * means[0] + 0.3 * means[1])
    with pytest.raises(dc.DocalcError, match="declared in two ways"):
        dc.estimate(query, graph, [dc.Data(ROWS, "n"), dc.Data(ROWS, **DECLARED)], sources=sources)


def test_it_pickles_and_is_not_changed_by_use():
    data = dc.Data(ROWS, na=iter([-99]), weight_type="counts")
    value = dc.estimate(QUERY, GRAPH, data, "n", drop_missing=True).value
    assert (data.weights, data.drop_missing, data.na) == (None, None, ("-99",))
    assert dc.estimate(QUERY, GRAPH, pickle.loads(pickle.dumps(dc.Data(data, **DECLARED)))).value == value


def test_a_column_is_not_taken_for_a_variable_that_differs_in_letter_case():
    rows = {"Z": Z, "X": X, "Y": Y, "z": np.arange(300) // 5}
    own, plain = (
        dc.estimate(QUERY, GRAPH, rows | {name: rows["z"]}, cluster=name, continuous=[name]) for name in ("z", "site")
    )
    assert (own.value, own.interval, own.continuous) == (plain.value, plain.interval, ())
