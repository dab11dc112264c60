import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, random_graph, random_query
from scipy.stats import binomtest
from tables import open_data
from trees import tree

import docalc as dc
from docalc.cli import main
from docalc.estimation.discrete.plug_in import estimate_discrete
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.options import Options

EXAMPLES = Path(__file__).parents[2] / "examples"
STONES = EXAMPLES / "kidney-stones.dagitty", EXAMPLES / "kidney-stones.csv", "patients"
OPEN, KEYHOLE = (f"P(success=yes | do(treatment={arm}))" for arm in ("open", "keyhole"))
NAPKIN = dc.Graph("W -> Z -> X -> Y; W <-> X; W <-> Y")
Z = 1.959963984540054


def trial(a, n, c, m):
    """a of n treated, and c of m others, have Y=1."""
    return "X -> Y", {"X": [1, 1, 0, 0], "Y": [1, 0, 1, 0], "n": [a, n - a, c, m - c]}, "n"


def wilson(k, n):
    return tuple(binomtest(k, n).proportion_ci(method="wilson"))


def noisy(graph, seed):
    rows = Model(graph, seed).rows(5000)
    return rows | {"n": rows["n"] * np.random.default_rng(seed).uniform(0.5, 2, len(rows["n"]))}


def test_kidney_stones():
    result = dc.estimate("P(success=yes | do(treatment))", *STONES)
    assert (round(result.value["open"], 4), round(result.value["keyhole"], 4)) == (0.8325, 0.7789)
    assert result.interval.low["open"] == dc.estimate(OPEN, *STONES).interval[0]
    assert result.rows == 700
    assert [cell.rows for cell in dc.estimate(OPEN, *STONES).thinnest] == [87, 263]


@settings(max_examples=60)
@given(st.integers(0, 10_000))
def test_the_exact_joint_gives_the_true_table(seed):
    graph = random_graph(seed, latent=seed % 2)
    query, model = random_query(seed, graph), Model(graph, seed)
    if not dc.identify(query, graph).identified:
        with pytest.raises(dc.NotIdentifiable):
            dc.estimate(query, graph, model.rows(), "n")
        return
    result, (symbols, truth) = dc.estimate(query, graph, model.rows(1e4), "n"), model.value(query)
    order = [[symbol.variable for symbol in symbols].index(axis) for axis in result.axes]
    assert np.allclose(result.value, truth.transpose(order))
    assert (np.asarray(result.interval[0]) < result.value).all()
    assert (np.asarray(result.interval[1]) > result.value).all()


@pytest.mark.parametrize(
    ("graph", "query"),
    [
        ("X -> M -> Y; X <-> Y", "E[Y | do(X=1)] - E[Y | do(X=0)]"),
        ("Z -> X -> Y -> W; Z -> Y", "P(Y=1 | do(X=0), W=1)"),
        (NAPKIN, "P(Y=1 | do(X=1)) / P(Y=1 | do(X=0))"),
    ],
)
def test_the_standard_error_is_that_of_finite_differences(graph, query):
    rows = noisy(dc.Graph(graph) if isinstance(graph, str) else graph, 3)
    result, steps = dc.estimate(query, graph, rows, "n"), np.eye(len(rows["n"])) * 1e-4
    slopes = [(dc.estimate(query, graph, rows | {"n": rows["n"] + s}, "n").value - result.value) / 1e-4 for s in steps]
    assert result.standard_error == pytest.approx(np.sqrt(rows["n"] @ np.square(slopes)), rel=1e-3)


def test_a_contrast_of_pooled_answers_is_their_contrast():
    rows, one, other = noisy(NAPKIN, 1), "E[Y | do(X=1)]", "E[Y | do(X=0)]"
    a, b, difference, ratio = (
        dc.estimate(query, NAPKIN, rows, "n") for query in (one, other, f"{one} - {other}", f"{one} / {other}")
    )
    assert (difference.value, ratio.value) == pytest.approx((a.value - b.value, a.value / b.value))
    assert "pools" in a.notes[0]


@pytest.mark.parametrize("k", [0, 1, 7, 20])
def test_a_plain_share_gets_wilsons_interval(k):
    for query in ("P(Y=1 | do(X=1))", "E[Y | do(X=1)]"):
        assert dc.estimate(query, *trial(k, 20, 3, 9)).interval == pytest.approx(wilson(k, 20))


def test_empty_cells_leave_a_difference_uncertain():
    result = dc.estimate("P(Y=1 | do(X=1)) - P(Y=1 | do(X=0))", *trial(10, 10, 0, 20))
    assert result.interval == pytest.approx((1 - np.hypot(1 - wilson(10, 10)[0], wilson(0, 20)[1]), 1))


def test_a_risk_ratio_gets_katzs_interval():
    result = dc.estimate("P(Y=1 | do(X=1)) / P(Y=1 | do(X=0))", *trial(12, 100, 5, 80))
    spread = np.exp(Z * np.sqrt(1 / 12 - 1 / 100 + 1 / 5 - 1 / 80))
    assert result.interval == pytest.approx((1.92 / spread, 1.92 * spread))


def test_a_ratio_of_differences_gets_fiellers_interval():
    query = "(E[Y | do(X=1)] - E[Y | do(X=0)]) / (P(Y=1 | do(X=1)) - 0.5)"
    assert dc.estimate(query, *trial(52, 100, 10, 100)).interval == (-np.inf, np.inf)
    for end in dc.estimate(query, *trial(70, 100, 10, 100)).interval:
        assert (0.6 - 0.2 * end) ** 2 == pytest.approx(Z**2 * ((1 - end) ** 2 * 0.0021 + 0.0009))


def test_the_bootstrap_is_seeded_and_near_the_delta_method():
    query = f"{OPEN} - {KEYHOLE}"
    one, again, other = (dc.estimate(query, *STONES, bootstrap=400, seed=seed) for seed in (1, 1, 2))
    assert one.interval == again.interval != other.interval
    assert one.interval == pytest.approx(dc.estimate(query, *STONES).interval, abs=0.012)


def test_the_variances_of_several_samples_add():
    graph, rows, _ = trial(12, 100, 5, 80)
    query, formula = tree("E[Y | do(X=1)] - E[Y | do(X=0)]"), tree("E[Y | X=1] - E[Y | X=0]")
    arms = [open_data({"Y": [1, 0], "n": rows["n"][i : i + 2]}, "n") for i in (2, 0)]
    samples = Samples(arms, {})
    samples.origins = {term: int(term.given[0].value) for term in formula.terms()}
    apart = estimate_discrete(query, formula, samples, Options())
    together = dc.estimate(dc.Expression(query), graph, rows, "n")
    assert (apart.value, *apart.interval, apart.rows) == pytest.approx((together.value, *together.interval, 180))


def test_a_long_formula_needs_no_joint_table():
    names = [f"M{i}" for i in range(60)]
    rng = np.random.default_rng(0)
    rows = dict(zip(["X", *names, "Y"], np.cumsum(rng.random((62, 4000)) < 0.01, axis=0) % 2, strict=True))
    formula = tree(
        f"Σ_{{{', '.join(names)}}} P(M0 | X=0) P(Y=1 | M59) " + " ".join(f"P({b} | {a})" for a, b in pairwise(names))
    )
    rows["X"][:2000] = 0
    result = estimate_discrete(tree("P(Y=1 | do(X=0))"), formula, Samples([open_data(rows)], {}), Options())
    assert result.value == pytest.approx((1 - 0.98**61) / 2, abs=0.03)


def test_an_empty_cell_is_named():
    rows = {"Z": ["a", "a", "b"], "X": [0, 1, 0], "Y": [0, 1, 1]}
    with pytest.raises(dc.DocalcError, match="No row of the data has X=1 and Z=b"):
        dc.estimate("P(Y=1 | do(X=1))", "Z -> X -> Y; Z -> Y", rows)
    assert dc.estimate("P(Y=1 | do(X=0))", "Z -> X -> Y; Z -> Y", rows).value == pytest.approx(1 / 3)


def test_one_stands_for_true_and_for_one_point_zero():
    rows = {"X": ["1.0", "1.0", "0.0"], "Y": [True, False, False]}
    assert (
        dc.estimate("E[Y | do(X=1)]", "X -> Y", rows).value == dc.estimate("P(Y=1 | X=1)", "X -> Y", rows).value == 0.5
    )
    with pytest.raises(dc.DocalcError, match="no state '1'"):
        dc.estimate("E[Y | do(X=1)]", "X -> Y", rows | {"X": ["01", "01", "02"]})


def test_a_variable_that_has_no_bearing():
    rows = {"X": ["a", "b", None], "Y": [0, 1, 1]}
    assert dc.estimate("P(Y=1 | do(X))", "Y -> X", rows).value["b"] == pytest.approx(2 / 3)
    assert dc.estimate("P(Y=1 | do(X))", "Y -> X", {"Y": rows["Y"]}).value == pytest.approx(2 / 3)
    with pytest.raises(dc.DocalcError, match="no state 'c' in X"):
        dc.estimate("P(Y=1 | do(X=c))", "Y -> X", rows)


def test_rows_are_dropped_only_on_request():
    rows = {"X": [1, 1, None], "Y": [0, 1, 1], "unused": [None] * 3}
    with pytest.raises(dc.DocalcError, match="missing in X"):
        dc.estimate("E[Y | do(X=1)]", "X -> Y", rows)
    result = dc.estimate("E[Y | do(X=1)]", "X -> Y", rows, drop_missing=True)
    assert (result.value, result.rows, result.dropped) == (0.5, 2, 1)


def test_na_among_words_is_a_state_unless_the_user_says_otherwise():
    ask = "P(Y=EU | do(X=1))", "X -> Y", {"X": [1, 1, 1], "Y": ["AS", "EU", "NA"]}
    assert dc.estimate(*ask).value == pytest.approx(1 / 3)
    assert "Y=NA" in dc.estimate(*ask).notes[-1]
    assert dc.estimate(*ask, na="NA", drop_missing=True).value == 0.5


def test_the_user_says_which_columns_are_continuous():
    rng = np.random.default_rng(0)
    rows = {"Z": rng.integers(25, size=2000), "X": rng.integers(2, size=2000), "Y": rng.integers(2, size=2000)}
    ask = "E[Y | do(X=1)]", "Z -> X -> Y; Z -> Y"
    assert dc.estimate(*ask, rows).continuous == ("Z",)
    assert dc.estimate(*ask, rows, discrete="z").method.startswith("plug-in")
    assert dc.estimate(*ask, rows | {"Z": rows["Z"] % 8}, continuous=["Z"]).continuous == ("Z",)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("P(success=yse | do(treatment=open))", {}, "Did you mean 'yes'"),
        ("E[success | do(treatment=open)]", {}, r"Ask for a probability, P\(success=yes"),
        (OPEN, {"level": 95}, "between 0 and 1"),
        (OPEN, {"bootstrap": 5}, "at least 100"),
        (OPEN, {"bootstrap": 10**9}, "Too many"),
        (OPEN, {"seed": -1}, "seed"),
        (OPEN, {"continuous": "size", "discrete": "size"}, "both"),
        (OPEN, {"discrete": "sise"}, "Did you mean 'size'"),
    ],
)
def test_bad_requests(query, options, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.estimate(query, *STONES, **options)


def test_an_unmeasured_variable():
    with pytest.raises(dc.DocalcError, match=r"no column 'age'.*\[latent\]"):
        dc.estimate(OPEN, "age -> treatment -> success; age -> success", *STONES[1:])


def test_frames_json_and_plots_hold_the_same_numbers():
    result = dc.estimate("P(success | do(treatment))", *STONES)
    frame, plain = result.to_frame(), json.loads(result.to_json())
    assert list(frame.columns) == ["success", "treatment", "value", "low", "high", "standard_error"]
    assert frame.iloc[3, :3].tolist() == ["yes", "open", result.value["yes", "open"]]
    assert np.ravel(plain["interval"][1]).tolist() == frame["high"].tolist()
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes = result.plot(figure.subplots())
    assert axes.lines[0].get_xdata().tolist() == frame["value"].tolist()
    assert [line[0, 0] for line in axes.collections[0].get_segments()] == frame["low"].tolist()


def test_labels_stay_text():
    result = dc.estimate("P(Y | do(X))", "X -> Y", {"X": ["<b>|$", "\\input{x}"], "Y": [0, 1]})
    assert "<b>|" not in result._repr_html_()
    assert r"\<b\>\|\$" in result.markdown()
    assert r"\input" not in result.latex()


def command(*arguments):
    files = ["--graph", STONES[0], "--data", STONES[1], "--weights", STONES[2]]
    return CliRunner().invoke(main, ["estimate", *map(str, [*files, *arguments])])


@pytest.mark.parametrize("form", ["text", "json", "markdown", "latex", "html"])
def test_the_command(form):
    done = command("P(success=yes|do(treatment))", "--format", form)
    assert done.exit_code == 0
    assert re.search(r"0\.778[89].*0\.8325", done.output, re.DOTALL)


def test_the_commands_plot_and_exit_status(tmp_path):
    assert command(OPEN, "--graph", "treatment -> success; treatment <-> success").exit_code == 1
    assert command(OPEN, "--weights", "size").exit_code == 2
    pytest.importorskip("matplotlib")
    assert command(OPEN, "--plot", tmp_path / "a.svg").exit_code == 0
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_plot_takes_axes_and_not_a_file():
    pytest.importorskip("matplotlib")
    rows = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}
    for result in dc.estimate("P(Y | do(X))", "X -> Y", rows), dc.check_graph("X; Y", rows):
        with pytest.raises(dc.DocalcError, match="savefig"):
            result.plot("a.svg")


@pytest.mark.parametrize("censoring", [True, False])
def test_a_long_follow_up_is_counted_like_kaplan_and_meier(censoring):
    random, columns, edges = np.random.default_rng(0), {}, []
    at_risk, survival, greenwood = np.ones(400, bool), 1.0, 0.0
    for name in [f"{kind}{period}" for period in range(30) for kind in "CY"[1 - censoring :]]:
        edges += [f"{earlier} -> {name}" for earlier in columns]
        happens = at_risk & (random.random(400) < 0.02)
        columns[name] = np.where(at_risk, happens, np.nan)
        if name[0] == "Y":
            survival *= 1 - (hazard := happens.sum() / at_risk.sum())
            greenwood += hazard / (1 - hazard) / at_risk.sum()
        at_risk &= ~happens
    alive, kept = (", ".join(f"{name}=0" for name in columns if name[0] == kind) for kind in "YC")
    found = dc.estimate(f"P({alive} | do({kept}))" if censoring else f"P({alive})", "; ".join(edges), columns)
    assert (found.value, found.standard_error) == pytest.approx((survival, survival * greenwood**0.5))


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_many_thin_cells_get_the_whole_variance(rows):
    """Y is noise with the variance 2, and each of 600 cells has so few rows that its own spread is too small."""
    z = np.arange(300).repeat(2 * rows)
    data = {"Z": z, "X": np.arange(len(z)) % 2, "Y": np.random.default_rng(0).binomial(8, 0.5, len(z))}
    found = dc.estimate("E[Y | do(X=1)]", "Z -> X -> Y; Z -> Y", data, discrete=["Z"])
    # The shares of Z add the spread of the cells' means, which is noise too.
    assert found.standard_error == pytest.approx(np.sqrt(2 / (300 * rows) * (1 + 1 / (2 * rows))), rel=0.07)
    assert found.interval[1] - found.value >= 1.959 * found.standard_error


def test_a_sum_may_be_longer_than_the_stack_is_deep():
    data, query = {"X": [0, 0, 1, 1] * 10, "Y": [0, 1, 2, 4] * 10}, "E[Y | do(X=1)]" + " + 1" * 1_200
    found = dc.estimate(query, "X -> Y", data)
    assert found.value == pytest.approx(1_203) and found.sensitivity(null=1_200).robustness_value > 0
    with pytest.raises(dc.DocalcError, match="nested models"):
        dc.estimate(query, "X -> Y", data, method="doubly robust")
