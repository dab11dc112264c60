import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import Model, random_graph, random_query

import docalc as dc
from docalc.numeric.evaluate import UndefinedCell

NAPKIN = dc.Graph("W -> Z -> X -> Y; W <-> X; W <-> Y")
SPARSE = {"Z": list("aabb"), "X": [0, 1, 0, 0], "Y": [0, 1, 0, 1], "n": [1, 2, 3, 1]}


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_a_fit_to_the_exact_joint_gives_the_truth_or_refuses(seed):
    graph = random_graph(seed, 5, bidirected=0.2, latent=seed % 2)
    model, query = Model(graph, seed), random_query(seed, graph)
    network = dc.Network.fit(graph, model.rows(), "n")
    assert np.allclose(network.query(f"P({', '.join(graph.observed)})"), model.joint())
    if dc.identify(query, graph).identified:
        assert np.allclose(network.query(query), model.value(query)[1])
    else:
        with pytest.raises(dc.NotIdentifiable):
            network.query(query)


@pytest.mark.parametrize("ending", ["bif", "bif.gz", "xmlbif", "net"])
def test_confounding_survives_saving(tmp_path, ending):
    graph = dc.Graph("X -> M -> Y; U -> {X Y}; U [latent]")
    model, path = Model(graph), tmp_path / f"fitted.{ending}"
    fitted = dc.Network.fit(graph, model.rows(), "n")
    fitted.write(path)
    network = dc.Network.read(path)
    assert network == fitted
    assert network.confounded
    assert np.allclose(network.query("P(Y | do(X))"), model.value("P(Y | do(X))")[1])
    with pytest.raises(dc.DocalcError, match="U is latent"):
        network.query("P(U)")


def test_query_and_evaluate_pool_alike():
    rows = Model(NAPKIN).rows(100)
    rows["n"] = rows["n"] + np.random.default_rng(0).uniform(size=len(rows["n"]))
    network, formula = dc.Network.fit(NAPKIN, rows, "n"), dc.identify("P(Y=1 | do(X=1))", NAPKIN).formula
    each = network.query(str(formula))
    assert np.ptp(each.values) > 1e-3
    pooled = pytest.approx(each.values @ network.query("P(Z)").values)
    assert float(network.query("P(Y=1 | do(X=1))")) == pooled
    assert float(formula.evaluate(network)) == pooled


def test_an_unseen_row_fails_only_the_queries_that_need_it(tmp_path):
    dc.Network.fit("Z -> X -> Y; Z -> Y", SPARSE, "n").write(tmp_path / "sparse.bif")
    network = dc.Network.read(tmp_path / "sparse.bif")
    assert float(network.query("P(Y=1 | X=1)")) == 1
    assert network.marginals()["Y"]["1"] == pytest.approx(3 / 7)
    for ask in lambda: network.query("P(Y | do(X=1))"), lambda: network.sample(100, {"X": 1}, 0):
        with pytest.raises(dc.DocalcError, match=r"no row for P\(Y \| Z=b, X=1\)"):
            ask()


def test_an_unseen_row_is_named_through_a_formula():
    network = dc.Network.fit("Z -> X -> Y; Z <-> Y", SPARSE, "n")
    with pytest.raises(dc.DocalcError, match=r"X=1, Z=b|Z=b, X=1"):
        network.query("P(Y | do(X=1))")


def test_prior():
    network = dc.Network.fit("Z -> X -> Y; Z -> Y", SPARSE, "n", prior=1)
    assert network.cpt("Y")[{"X": 1, "Y": 1}].values.tolist() == [0.75, 0.5]


@pytest.mark.parametrize(
    ("graph", "prior", "message"),
    [("X -> Z; Z [selected]", None, "selected"), ("X -- Y", None, "direction"), ("X -> Y", -1, "prior"), ("Q", 1, "Q")],
)
def test_refusals(graph, prior, message):
    with pytest.raises(dc.DocalcError, match=message):
        dc.Network.fit(graph, SPARSE, prior=prior)


def test_states_are_matched_as_in_estimates():
    network = dc.Network.fit("X -> Y", {"X": [True, False, True, True], "Y": [1.0, 0.0, 0.0, 0.0]})
    assert float(network.query("P(Y=1.0 | do(X=1))")) == pytest.approx(1 / 3)
    assert float(network.query("E[X]")) == 0.75


def test_an_undefined_cell_has_an_error_of_its_own():
    with pytest.raises(UndefinedCell, match="no row"):
        dc.Network.fit("Z -> Y <- X", SPARSE, "n").query("P(Y=1 | do(Z=b, X=1))")


def test_a_set_cannot_order_a_table():
    with pytest.raises(dc.DocalcError, match="states of X are a set"):
        dc.Network({"X": ([], [0.9, 0.1])}, {"X": {"no", "yes"}})
    with pytest.raises(dc.DocalcError, match="parents of Y are a set"):
        dc.Network({"A": ([], [1]), "B": ([], [1]), "Y": ({"A", "B"}, [[[1]]])})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limit", ["CELLS", "_CACHED_CELLS", "_CELLS_PER_CALL"])
def test_values_that_are_missing_at_random_give_the_true_tables(seed, limit, monkeypatch):
    """Each of B, C and D is blank with a chance that depends on A and E, so that complete rows mislead."""
    monkeypatch.setattr(f"docalc.network.em.{limit}", 2000 if limit.endswith("CELLS") else 10)
    rng, sizes = np.random.default_rng(seed), dict(zip("ABCDE", [2, 3, 2, 2, 2], strict=True))
    parents = {"A": "", "B": "A", "C": "A", "D": "BC", "E": "CD"}
    tables = {v: rng.dirichlet([3] * sizes[v], [sizes[p] for p in above]) for v, above in parents.items()}
    joint, chances = np.einsum("a,ab,ac,bcd,cde->abcde", *tables.values()), rng.uniform(0.1, 0.6, (2, 2, 3))
    rows = [
        (a, *np.where(blank, np.nan, middle), e, 1e9 * share * np.where(blank, chances[a, e], 1 - chances[a, e]).prod())
        for (a, *middle, e), share in np.ndenumerate(joint)
        for blank in np.ndindex(2, 2, 2)
    ]
    data = dict(zip("ABCDEn", np.transpose(rows), strict=True))
    fitted = dc.Network.fit("A -> {B C} -> D; {C D} -> E", data, "n", drop_missing=True)
    assert all(fitted.cpts[name].array == pytest.approx(table, abs=1e-4) for name, table in tables.items())


def test_blanks_fill_no_table_that_nothing_shows():
    rows = {"X": [0, 0, 0, 1, 1], "Y": [0, 1, 1, None, None]}
    fitted = dc.Network.fit("X -> Y", rows, drop_missing=True)
    assert [float(fitted.query(each)) for each in ("P(X=1)", "P(Y=1 | X=0)")] == pytest.approx([0.4, 2 / 3], abs=1e-3)
    with pytest.raises(dc.DocalcError, match="undefined"):
        fitted.query("P(Y=1 | X=1)")
    assert dc.Network.fit("X -> Y", rows, prior=1, drop_missing=True).cpts["Y"].array[0, 1] == pytest.approx(0.6)
    with pytest.raises(dc.DocalcError, match="missing at random"):
        dc.Network.fit("X -> Y", rows)
    with pytest.raises(dc.DocalcError, match="No row has a value of X and of Y"):
        dc.Network.fit("X -> Y", {"X": [0, 1, None], "Y": [None, None, 1]}, drop_missing=True)
