from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from docalc.numeric import independence as ind


def test_two_by_two():
    found = ind.chi_square([[120, 40], [90, 270]])
    assert (round(found.statistic, 2), found.df) == (115.02, 1)


@given(st.integers(0, 10**6))
def test_strata_add_up_as_in_scipy(seed):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(size, size=60) for size in (3, 2, 4, 30)]
    table = ind.contingency(columns, [3, 2, 4, 30])
    assert table.sum() == 60 and len(table) <= 60
    filled = [part[part.any(1)][:, part.any(0)] for part in table if part.any()]
    for distance, kind in ((ind.pearson, "pearson"), (ind.deviance, "log-likelihood")):
        each = [stats.chi2_contingency(part, correction=False, lambda_=kind) for part in filled]
        statistic, df = sum(e.statistic for e in each), sum(e.dof for e in each)
        expected = statistic, df, stats.chi2.sf(statistic, df) if df else 1
        assert ind.chi_square(table, distance) == pytest.approx(expected)


def test_simulation_holds_its_level_where_the_approximation_fails():
    rng = np.random.default_rng(0)
    tables = [ind.contingency([rng.integers(k, size=400) for k in (2, 2, 100)], [2, 2, 100]) for _ in range(20)]
    assert sum(ind.chi_square(table, ind.deviance).p < 0.05 for table in tables) > 12
    assert sum(ind.simulated(table, ind.deviance).p < 0.05 for table in tables) <= 3
    assert ind.simulated(np.array([[[3.0, 0], [0, 3]]]), ind.pearson).p == pytest.approx(0.1, abs=0.02)
    assert ind.simulated(np.array([[[3.0, 0], [0, 3]]] * 20), ind.deviance).p < 1e-9


def test_partial_correlation_is_the_correlation_of_residuals():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4))
    design = np.c_[np.ones(50), rows[:, 2:]]
    residuals = rows[:, :2] - design @ np.linalg.lstsq(design, rows[:, :2])[0]
    r = np.corrcoef(residuals.T)[0, 1]
    covariance = np.cov(np.c_[rows, rows[:, 2] * 1e6, np.ones(50)].T)
    expected = (r, 46, 2 * stats.t.sf(abs(r) * np.sqrt(46 / (1 - r * r)), 46))
    assert ind.partial_correlation(covariance, 50, 0, 1, [2, 3, 4, 5]) == pytest.approx(expected)
    assert ind.partial_correlation(covariance, 50, 0, 5).p == ind.partial_correlation(covariance, 50, 0, 4, [2]).p == 1


def test_a_category_against_a_number_is_the_analysis_of_variance():
    rng = np.random.default_rng(2)
    group, y = rng.integers(3, size=40), rng.normal(size=40)
    found = ind.canonical_correlation(np.cov(np.c_[np.eye(3)[group], y].T), 40, [0, 1, 2], [3])
    assert found.p == pytest.approx(stats.f_oneway(*[y[group == g] for g in range(3)]).pvalue)


@pytest.mark.parametrize("distance", [ind.pearson, ind.deviance])
@pytest.mark.parametrize("setting", [{}, {"_SPARE_BITS": 32}, {"_ROWS_PER_CELL": 0}])
@pytest.mark.parametrize("strata", [1, 3])
def test_every_way_to_draw_tables_gives_the_statistics_of_all_permutations(monkeypatch, strata, setting, distance):
    for name, value in setting.items():
        monkeypatch.setattr(ind, name, value)
    rows = [([0, 0, 2, 2, 2, 1], [0, 3, 3, 1, 1, 1]), ([1, 1, 2, 2], [2, 3, 3, 3]), ([0, 1, 2], [0, 0, 1])][:strata]

    def counted(x, y):
        return ind.contingency([np.array(x), np.array(y)], [3, 4])

    exact = np.zeros(1)
    for x, y in rows:
        each = [ind.chi_square(counted(x, order), distance).statistic for order in set(permutations(y))]
        exact = np.add.outer(exact, each).ravel()
    table = np.concatenate([counted(x, y) for x, y in rows])
    drawn = ind._drawn(table, ind.expected_counts(table)[0], distance, 20_000, np.random.default_rng(0))
    assert set(drawn.round(7)) == set(exact.round(7))
    for cut in np.unique(exact) - 1e-6:
        assert np.mean(drawn > cut) == pytest.approx(np.mean(exact > cut), abs=0.012)


def test_few_first_draws_keep_the_level():
    rng = np.random.default_rng(0)
    p = np.array([ind.simulated(rng.poisson(1.0, (6, 3, 3)).astype(float), ind.deviance, 30).p for _ in range(600)])
    assert 0.03 < np.mean(p < 0.05) < 0.075
    assert np.mean(p < 0.005) < 0.015


@pytest.mark.parametrize("first", [30, 2000])
@pytest.mark.parametrize("distance", [ind.pearson, ind.deviance])
@pytest.mark.parametrize("rows", [100, 300, 20_000])
def test_one_rare_coincidence_is_no_rarer_than_it_is(rows, distance, first):
    """The lone row of one variable meets that of the other once in `rows` times."""
    table = np.array([[[1, 0], [0, rows - 1]], [[2, 2], [2, 2]], [[3, 1], [1, 2]]], float)
    assert 0.3 < ind.simulated(table, distance, first).p * rows < 10
