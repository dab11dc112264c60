"""Estimates from several data sets, against the models that made them."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from models import Model
from multisource.problems import KINDS, problem, term

import docalc as dc
from docalc.cli import main

TRANSPORT = "T -> Z; Z -> X -> Y; Z -> Y; X <-> Y"
POPULATIONS = ["P(Y, Z | do(X), T=1)", "P(X, Y, Z | T=0)"]
QUERY = "P(Y=1 | do(X=1), T=0)"
TRIAL = {"X": [1, 1, 1, 1, 0], "Z": [0, 0, 1, 1, 0], "Y": [0, 1, 0, 1, 0], "n": [80, 20, 40, 60, 9]}
SURVEY = {"X": [0, 1], "Y": [0, 1], "Z": [0, 1], "n": [25, 75]}
SITUATIONS = {
    "experiment": ("Z -> X -> Y; Z <-> X; Z <-> Y", "", {"sources": ["P(X, Y, Z)", "P(X, Y | do(Z))"]}),
    "selection": ("Z -> {X Y S}; X -> {Y S}", "", {"sources": ["P(X, Y, Z | S=1)", "P(Z)"]}),
    "transport": (TRANSPORT, ", T=0", {"sources": POPULATIONS}),
    "missing": ("Z -> {X Y}; X -> Y -> R", "", {"missing": {"Z": "R"}}),
}


def table(model, source, missing, rows, rng=None):
    """Counts from a source, exact or drawn, with blanks and with no column for an indicator or a fixed condition."""
    source = dc.parse(source)
    symbols, shares = model.value(source)
    shares = shares / shares.sum()
    counts = shares.ravel() * rows if rng is None else rng.multinomial(rows, shares.ravel())
    cells = np.indices(shares.shape).reshape(shares.ndim, -1).astype(str)
    columns = {symbol.variable: cell for symbol, cell in zip(symbols, cells, strict=True)}
    for name, indicator in missing.items():
        columns[name] = np.where(columns.pop(indicator) == "1", columns[name], "")
    return {name: column.tolist() for name, column in columns.items()} | {"n": counts}


def tables(model, data, rows, rng=None):
    return [table(model, s, data.get("missing", {}), rows, rng) for s in data.get("sources", [term(model.observed)])]


@pytest.mark.parametrize("kind", [k for k in KINDS if k.__name__ not in ("valued", "mixed")], ids=lambda k: k.__name__)
def test_exact_counts_give_the_true_value(kind):
    for seed in range(40):
        graph, query, data = problem(kind, seed)
        if dc.identify(query, graph, **data):
            model, events = Model(graph, seed), dc.parse(query).expr.events
            for name in (event.variable for event in events if not isinstance(event.value, str)):
                query = query.replace(f"{name},", f"{name}=1,").replace(f"{name})", f"{name}=1)")
                query = query.replace(f"{name} |", f"{name}=1 |")
            found = dc.estimate(query, graph, tables(model, data, 1e6), "n", **data)
            assert found.value == pytest.approx(float(model.value(query)[1]))


@pytest.mark.parametrize("situation", SITUATIONS)
def test_estimates_are_unbiased_and_their_intervals_cover(situation):
    text, population, data = SITUATIONS[situation]
    graph, rng, runs = dc.Graph(text), np.random.default_rng(0), 150
    model, query = Model(graph, 3), dc.parse(f"E[Y | do(X=1){population}] - E[Y | do(X=0){population}]")
    truth = float(model.value(query)[1])
    found = [dc.estimate(query, graph, tables(model, data, 5000, rng), "n", **data) for _ in range(runs)]
    values = np.array([each.value for each in found])
    assert abs(values.mean() - truth) < 3.5 * values.std() / runs**0.5
    assert 0.89 < np.mean([each.interval.low < truth < each.interval.high for each in found]) < 0.995


def test_the_standard_error_counts_both_samples():
    found = dc.estimate(QUERY, TRANSPORT, [TRIAL, SURVEY], "n", sources=POPULATIONS)
    variance = 0.25**2 * 0.16 / 100 + 0.75**2 * 0.24 / 100 + 0.4**2 * 0.25 * 0.75 / 100
    assert (found.value, found.standard_error, found.rows) == pytest.approx((0.5, variance**0.5, 309))
    drawn = dc.estimate(QUERY, TRANSPORT, [TRIAL, SURVEY], "n", sources=POPULATIONS, bootstrap=400)
    assert drawn.standard_error == pytest.approx(variance**0.5, rel=0.15)


def test_one_table_for_two_sources_is_one_sample():
    rows = {"X": [0, 0, 1, 1], "Z": [0, 1, 0, 1], "n": [30, 10, 5, 55]}
    plain = dc.estimate("P(Z=1, X=1)", "X -> Z", rows, "n")
    shared = dc.estimate("P(Z=1, X=1)", "X -> Z", [rows, rows], "n", sources=["P(Z | X)", "P(X)"])
    assert (shared.value, shared.standard_error, shared.rows) == pytest.approx((0.55, plain.standard_error, 100))


def test_rows_outside_a_selected_sample_may_be_blank():
    rows = {"S": [1, 1, 1, 1, 0, 0], "Z": [0, 0, 1, 1, 0, 1], "Y": [0, 1, 0, 1, None, None], "n": [8, 2, 4, 6, 0, 20]}
    found = dc.estimate("P(Y=1)", "Z -> {Y S}", [rows, rows], "n", sources=["P(Y, Z | S=1)", "P(Z)"])
    assert found.value == pytest.approx(0.25 * 0.2 + 0.75 * 0.6)


def test_an_experiments_idle_arms_are_pooled_by_their_sizes():
    rows = {"Z": ["a", "a", "b", "b"], "X": [1] * 4, "Y": [0, 1, 0, 1], "n": [60, 30, 5, 5]}
    found = dc.estimate("P(Y=1 | do(X=1))", SITUATIONS["experiment"][0], rows, "n", sources=["P(X, Y | do(Z))"])
    assert found.value == pytest.approx(0.35)


def test_idle_symbols_of_different_experiments_are_pooled():
    graph = dc.Graph("A -> X -> M; A <-> {X M}; B -> W -> Y; B <-> {W Y}")
    data, model = {"sources": ["P(X, M | do(A))", "P(W, Y | do(B))"]}, Model(graph)
    query = "P(M=1, Y=1 | do(X=1, W=1))"
    found = dc.estimate(query, graph, tables(model, data, 1e4), "n", **data)
    assert len(dc.identify(query, graph, **data).formula.idle) == 2
    assert found.value == pytest.approx(float(model.value(query)[1]))


def test_a_selected_node_needs_no_column():
    found = dc.estimate("P(Y=1 | do(X))", "X -> {Y S}; S [selected]", TRIAL, "n", weight_type="counts")
    assert np.asarray(found.value) == pytest.approx([0, 0.4])


def test_a_continuous_outcome_has_a_mean():
    rng = np.random.default_rng(0)
    z, x = rng.integers(0, 2, (2, 4000))
    trial = {"X": x, "Z": z, "Y": x * z + rng.normal(size=4000)}
    found = dc.estimate("E[Y | do(X=1), T=0]", TRANSPORT, [trial, SURVEY], [None, "n"], sources=POPULATIONS)
    assert found.interval.low < 0.75 < found.interval.high < found.interval.low + 0.25
    fitted = dc.estimate(
        "E[Y | do(X=1), T=0]", TRANSPORT, [trial, SURVEY], [None, "n"], sources=POPULATIONS, method="doubly robust"
    )
    assert fitted.interval == pytest.approx(found.interval, abs=0.01)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([TRIAL], {}, "one data set for each source"),
        ([TRIAL, TRIAL], {}, "no column T to tell their rows apart"),
        ([TRIAL, {"X": [0], "Y": [0], "n": [1]}], {}, r"source P\(X, Y, Z \| T=0\) lacks Z"),
        ([TRIAL, {"Z": [0], "Y": [0], "n": [1]}], {}, "lacks X"),
        ([TRIAL, SURVEY | {"Z": ["low", "high"]}], {}, "share no label of Z"),
        ([TRIAL, SURVEY | {"Z": ["0", "1.0"]}], {}, "both '1' and '1.0'"),
        ([TRIAL, SURVEY | {"Z": [0, 2]}], {}, "No row of data set 1 has X=1 and Z=2"),
        ([TRIAL, SURVEY | {"Z": [0, None]}], {}, "missing in Z"),
        ([TRIAL, SURVEY], {"method": "weighting", "bootstrap": 200}, "resamples counts"),
        ([TRIAL, SURVEY], {"weights": ["n"] * 3}, "one for each"),
        ([TRIAL, SURVEY], {"weights": ["n", "m"]}, r"source P\(X, Y, Z \| T=0\).*'m'"),
    ],
)
def test_bad_data_is_named(data, options, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.estimate(QUERY, TRANSPORT, data, sources=POPULATIONS, **{"weights": "n"} | options)


def test_indicators_come_from_blanks_or_from_their_own_column():
    rows = {"Z": [0, 0, 1, 1, 1], "X": [0, 1, 0, 1, None], "n": [8, 2, 4, 6, 20]}

    def value(rows, **options):
        return dc.estimate("P(X=1)", "Z -> {X R}", rows, "n", missing={"X": "R"}, **options).value

    assert value(rows | {"X": ["0", "1", "0", "1", "NA"]}) == pytest.approx(0.5)
    coded = rows | {"X": [0, 1, 0, 1, -9]}
    assert value(rows) == value(coded, na=-9) == value(coded | {"R": [1, 1, 1, 1, 0]}) == pytest.approx(0.5)
    with pytest.raises(dc.DocalcError, match="X is blank in rows where R is 1"):
        value(rows | {"R": [0, 0, 0, 0, 1]})
    with pytest.raises(dc.DocalcError, match="both blanks and 'NA'"):
        value(rows | {"X": ["0", "1", "NA", "1", ""]})
    with pytest.raises(dc.DocalcError, match="every value of X is missing"):
        value(rows | {"X": [None] * 5}, weight_type="counts")


def test_a_complete_study_beside_one_with_blanks_must_say_so():
    cases = {"X": [0, 1, 0, 1, None], "Y": [0, 0, 1, 1, None], "n": [6, 4, 2, 8, 80]}
    census, missing = {"Y": [0, 1], "n": [90, 10]}, {"X": "R", "Y": "R"}

    def value(query, source):
        return dc.estimate(
            query, "X -> Y -> R", [census, cases], "n", sources=[source, "P(X, Y)"], missing=missing
        ).value

    assert value("P(Y=1 | do(X=1))", "P(Y | do(R=1))") == pytest.approx(0.08 / (0.08 + 0.36))
    with pytest.raises(dc.DocalcError, match=r"add do\(R=1\) to its source"):
        value("P(Y=1, R=1)", "P(Y)")


def test_the_command_takes_a_file_for_each_source(tmp_path):
    arguments = ["estimate", QUERY, "--graph", TRANSPORT, "--weights", "n", "--format", "json"]
    for number, (source, rows) in enumerate(zip(POPULATIONS, (TRIAL, SURVEY), strict=True)):
        lines = [rows, *zip(*rows.values(), strict=True)]
        (tmp_path / f"{number}.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        arguments += ["--source", source, "--data", str(tmp_path / f"{number}.csv")]
    assert json.loads(CliRunner().invoke(main, arguments).output)["value"] == pytest.approx(0.5)
    (tmp_path / "gaps.csv").write_text("Z,X,n\n0,0,8\n0,1,2\n1,0,4\n1,1,6\n1,,20\n")
    arguments = ["estimate", "P(X=1)", "-g", "Z -> {X R}", "-d", str(tmp_path / "gaps.csv"), "-w", "n", "-f", "json"]
    assert json.loads(CliRunner().invoke(main, [*arguments, "--missing", "X=R"]).output)["value"] == pytest.approx(0.5)


def test_a_subgroup_must_occur_in_some_source_though_the_formula_drops_it():
    trial = {"X": [0, 1, 1, 0], "Y": [0, 1, 0, 1], "Z": [0, 0, 1, 1], "W": [1, 1, 0, 0]}
    query, graph, sources = "P(Y=1 | do(X=1), Z=1, W=1)", "X -> Y; Z; W", ["P(Y, Z, W | do(X))", "P(Z, W)"]
    with pytest.raises(dc.DocalcError, match="has Z=1 and W=1"):
        dc.estimate(query, graph, [trial, {"Z": [0, 1], "W": [1, 0]}], sources=sources)
    assert dc.estimate(query, graph, [trial, {"Z": [0, 1], "W": [0, 1]}], sources=sources).value == 0.5


def test_a_subgroup_may_be_hidden_by_blanks():
    rows = {"X": [0, 1, None, None], "Y": [1, 1, 0, 1]}
    assert dc.estimate("P(Y=1 | X=1, R=0)", "X -> Y; R", rows, missing={"X": "R"}).value == 1
