"""Data under a graph that declares states."""

import numpy as np
import pandas as pd
import pytest

import docalc as dc

ROWS = {"X": [0, 0, 1, 1], "Y": [0, 1, 1, 1]}
BINARY = 'X [states="1,0"]; X -> Y'


@pytest.mark.parametrize("cells", [[0.0, 1.0], [False, True], ["0.0", "1,0"], ["FALSE", "true"]])
def test_labels_are_matched_and_ordered_as_declared(cells):
    rows = ROWS | {"X": [cells[x] for x in ROWS["X"]]}
    for table in (
        dc.estimate("E[Y | do(X)]", BINARY, rows).value,
        dc.estimate("E[Y | do(X)]", BINARY, rows, sources=["P(X, Y)"]).value,
        dc.Network.fit(BINARY, rows).query("E[Y | do(X)]"),
    ):
        assert (table.states, table.values.tolist()) == ({"X": ("1", "0")}, [1, 0.5])
    assert dc.bounds("P(Y=1 | do(X))", BINARY + "; X <-> Y", rows).lower.values.tolist() == pytest.approx([0.5, 0.25])


def test_spellings_of_one_declared_state_are_merged():
    rows = {"X": ["Yes", "yes", "NO"]}
    assert dc.estimate("P(X)", 'X [states="yes,no"]', rows).value.values.tolist() == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("work", [dc.estimate, dc.bounds, lambda _, *rest, **more: dc.Network.fit(*rest, **more)])
def test_what_contradicts_the_states_is_an_error(work):
    with pytest.raises(dc.DocalcError, match=r"X holds '2'.*1 and 0"):
        work("E[Y | do(X=1)]", BINARY, ROWS | {"X": [0, 1, 1, 2]})
    with pytest.raises(dc.DocalcError, match="X cannot be continuous"):
        work("E[Y | do(X=1)]", BINARY, ROWS, continuous="X")
    work("E[Y | do(X=1)]", BINARY, ROWS | {"X": [0, 1, 1, 2]}, na=2, drop_missing=True)


def test_a_state_that_no_row_has():
    graph = 'Y [states="0,1,10"]; X -> Y'
    assert dc.estimate("P(Y | do(X=0))", graph, ROWS).value.values.tolist() == [0.5, 0.5, 0]
    assert dc.bounds("E[Y | do(X=0)]", graph + "; X <-> Y", ROWS).upper == pytest.approx(0.25 + 0.5 * 10)
    assert float(dc.Network.fit(graph, ROWS, prior=1).query("P(Y=10 | X=0)")) == pytest.approx(0.2)
    with pytest.raises(dc.DocalcError, match="No row"):
        dc.estimate("E[Y | do(X=2)]", 'X [states="0,1,2"]; X -> Y', ROWS)


def test_many_declared_numbers_are_discrete():
    graph = dc.Graph("X -> Y", states={"X": range(30)})
    assert dc.estimate("E[Y | do(X=7)]", graph, {"X": range(30), "Y": [0, 1] * 15}).value == 1


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("states", [{"Z": "2,0,1"}, {"Z": "0,1,2"}, {"X": "5,0,1"}])
def test_an_empty_state_changes_no_estimate_and_no_test(measured, states):
    z, x, w, y = np.random.default_rng(0).random((4, 1500))
    rows = {"Z": z < 0.5, "X": x < 0.3 + 0.4 * z, "W": w if measured else w < 0.5}
    rows["Y"] = rows["X"] + y + z if measured else y < 0.2 + 0.5 * rows["X"]
    if measured:
        rows["Y"] = ["NA", *rows["Y"][1:]]
    data, edges = dc.Data(rows, drop_missing=True), "Z -> X -> Y; Z -> Y; W -> Y"
    graphs = dc.Graph(edges), dc.Graph(edges, states=states)
    plain, declared = (dc.estimate("E[Y | do(X=1)] - E[Y | do(X=0)]", graph, data) for graph in graphs)
    assert declared.value == pytest.approx(plain.value, abs=plain.standard_error / 10)
    assert declared.standard_error == pytest.approx(plain.standard_error, rel=0.05)
    assert str(dc.check_graph(graphs[1], data)) == str(dc.check_graph(graphs[0], data))


def test_missing_values_beside_declared_states():
    rows = {"X": [0, 0, 1, 1, 1], "Y": [True, False, True, None, True]}
    found = dc.estimate("P(Y | do(X=1))", 'Y [states="1,0,2"]; X -> Y; X -> R', rows, missing={"Y": "R"})
    assert found.value.values.tolist() == [1, 0, 0]


@pytest.mark.parametrize("states", ["1,2,3", "low,mid,high"])
def test_labelled_values_are_declared_by_number_or_by_name(tmp_path, states):
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [1, 2, 2, 2]})
    frame.to_stata(tmp_path / "d.dta", value_labels={"Y": {1: "Low", 2: "Mid", 3: "High"}})
    graph = f'Y [states="{states}"]; X -> Y'
    for query, truth in ("E[Y | do(X=0)]", 1.5), ("P(Y=low)", 0.25), ("P(Y=2)", 0.75), ("P(Y=3)", 0):
        assert dc.estimate(query, graph, tmp_path / "d.dta").value == truth


def test_na_among_numbers_is_asked_about(tmp_path):
    (path := tmp_path / "d.csv").write_text("X,Y\n0,1\n1,1\n1,0\n1,NA\n")
    with pytest.raises(dc.DocalcError, match=r"holds 'NA' beside.*na=.*discrete="):
        dc.estimate("P(Y=1 | do(X=1))", "X -> Y", path)
    with pytest.raises(dc.DocalcError, match="holds 'NA' beside"):
        dc.Network.fit("X -> Y", path)
    assert dc.estimate("P(Y=1 | do(X=1))", "X -> Y", path, na="NA", drop_missing=True).value == 0.5
    assert float(dc.estimate("P(Y=1 | do(X=1))", "X -> Y", path, discrete="Y").value) == pytest.approx(1 / 3)


def test_na_among_numbers_is_asked_about_beside_a_continuous_outcome():
    rows = {"Z": ["0", "1", "NA"] * 40, "X": [0, 1] * 60, "Y": [row / 7 for row in range(120)]}
    with pytest.raises(dc.DocalcError, match="holds 'NA' beside"):
        dc.estimate("E[Y | do(X=1)]", "Z -> X -> Y; Z -> Y", rows)


@pytest.mark.parametrize("mark", ["NA", "N/A", "?", "null"])
def test_na_among_the_words_of_a_text_file_is_asked_about(tmp_path, mark):
    (path := tmp_path / "d.csv").write_text(f"X,Y\n0,no\n1,yes\n1,no\n1,{mark}\n1,{mark}\n")
    ask = "P(Y=yes | do(X=1))", "X -> Y", path
    for use in (lambda: dc.estimate(*ask), lambda: dc.bounds(*ask), lambda: dc.Network.fit(*ask[1:])):
        with pytest.raises(dc.DocalcError, match=r"Y holds .* beside.*na=.*discrete="):
            use()
    assert dc.estimate(*ask, na=mark, drop_missing=True).value == 0.5
    assert dc.estimate(*ask, discrete="Y").value == 0.25
