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


@pytest.mark.parametrize("scale", [1, 50])
def test_both_ways_to_draw_tables_keep_the_margins_and_have_the_expected_counts(scale):
    table = scale * np.random.default_rng(0).poisson(1.0, (3, 3, 4)).astype(float)
    drawn = ind._shuffled(table, 4000, np.random.default_rng(0))
    assert (drawn.sum(2) == table.sum(1)).all()
    assert (drawn.sum(3) == table.sum(2)).all()
    assert drawn.mean(0) == pytest.approx(ind.expected_counts(table)[0], abs=0.06 * scale**0.5)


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
