import pytest
from soundness import KINDS, check


@pytest.mark.parametrize("kind", KINDS)
def test_a_slice_of_the_soundness_run(kind):
    outcomes = [check(seed, kind)[1] for seed in range(6)]
    assert not [outcome for outcome in outcomes if outcome.startswith("FAULT")]
