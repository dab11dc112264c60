import numpy as np
import pandas as pd
import pytest

import docalc as dc
from docalc.data.opening import open_data
from docalc.data.weights import require_weight_type
from docalc.estimation.variance import Design


def survey(size=300):
    rng = np.random.default_rng(0)
    school = rng.integers(20, size=size)
    y = rng.normal(size=20)[school] + rng.normal(size=size)
    return pd.DataFrame({"School": [f"s{each}" for each in school], "Y": y, "w": rng.integers(1, 90, size)})


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("kind", ["counts", "sampling", "clusters"])
def test_the_variance_of_a_mean_is_that_of_statsmodels(kind, saved, tmp_path):
    models = pytest.importorskip("statsmodels.api")
    frame = survey()
    frame.to_csv(path := tmp_path / "survey.csv", index=False)
    declared = {"weight_type": "sampling", "cluster": "school"} if kind == "clusters" else {"weight_type": kind}
    table = open_data(dc.Data(path if saved else frame, "w", **declared), ["Y"])
    rows = table.rows(["Y"])
    found = Design.of(table, rows).variance(rows.numbers["Y"] - np.average(frame.Y, weights=frame.w))
    if kind == "counts":
        expected = np.repeat(frame.Y, frame.w).var(ddof=0) / frame.w.sum()
    else:
        groups = pd.factorize(frame.School)[0] if kind == "clusters" else np.arange(len(frame))
        model = models.WLS(frame.Y, np.ones(len(frame)), frame.w)
        expected = model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse.iloc[0] ** 2
    assert found == pytest.approx(expected)
    assert table.total == (frame.w.sum() if kind == "counts" else len(frame))


def test_only_a_frequency_table_needs_no_weight_type():
    def check(graph, **columns):
        rows = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "w": [5, 6, 7, 8]} | columns
        require_weight_type(open_data(dc.Data(rows, "w"), ["A"], dc.Graph(graph)))

    check("A -> B")
    check("A", w=[1, 1, 1, 0])
    with pytest.raises(dc.DocalcError, match=r'stands twice.*weight_type="counts".*weight_type="sampling"'):
        check("A")
    with pytest.raises(dc.DocalcError, match="Y is continuous"):
        require_weight_type(open_data(dc.Data(survey(), "w"), ["Y"]))


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({"weights": "w", "weight_type": "survey"}, "counts and sampling"),
        ({"weight_type": "sampling"}, "weights="),
        ({"cluster": ["School"]}, "one column"),
        ({"cluster": "schol"}, "Did you mean 'School'"),
        ({"cluster": "one"}, "one value of one"),
        ({"cluster": "gaps"}, "missing in gaps"),
    ],
)
def test_bad_declarations(declared, words):
    frame = survey().assign(one=1, gaps=lambda frame: frame.School.mask(frame.Y > 0))
    with pytest.raises(dc.DocalcError, match=words):
        table = open_data(dc.Data(frame, **declared), ["Y"])
        Design.of(table, table.rows(["Y"]))
