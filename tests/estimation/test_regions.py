"""The search for regions without a treatment."""

import numpy as np

from docalc.estimation.fitted.regions import Regions
from docalc.estimation.fitted.rows import Rows


class Unscreened(Regions):
    def _suspects(self, everyone, treated, names, subgroups, large):
        return np.tile(subgroups.any(1), (len(names), 1))


def test_the_coarse_bins_hide_no_region():
    random, regions = np.random.default_rng(0), 0
    for _ in range(300):
        size = random.choice([60, 300, 1500, 6000])
        z, state = random.normal(size=size), random.integers(3, size=size)
        columns = {"Z": z, "rounded": (z * random.choice([2, 10])).round(), "state": state * 1.0}
        weights = random.choice([np.ones(size), random.integers(4, size=size), random.exponential(size=size)])
        low, width = np.quantile(z, random.choice([0, random.random(), 0.97])), random.exponential(0.3)
        hole = (low <= z) & (z <= low + width) & (state >= random.integers(3))
        treated = (random.random(size) < random.choice([0.05, 0.5, 1])) & ~hole & (weights > 0)
        rows = Rows(columns, {"state": "abc"}, weights, np.arange(size), np.full(size, -1), np.zeros(size, bool))
        found, expected = (list(kind(rows).empty(weights, treated, [*columns], 0.25)) for kind in (Regions, Unscreened))
        assert np.array_equal(found, expected)
        regions += bool(expected)
    assert 30 < regions < 250
