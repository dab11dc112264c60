"""Counterfactuals and conditional samples on Gaussian networks."""

import numpy as np
import pytest

import docalc as dc

HOMEWORK = dc.GaussianNetwork({"X": ([], [0, 1]), "H": (["X"], [0, 0.5, 1]), "Y": (["X", "H"], [0, 0.7, 0.4, 1])})
ARMS = dc.Network({"T": ([], [0.3, 0.7])})


def test_one_unit_has_one_value():
    found = HOMEWORK.query("P(Y_{H=2} | X=0.5, H=1, Y=1.5)")
    assert (found.mean, found.variance) == (pytest.approx(1.9), 0) and found.names == ("Y_{H=2}",)
    assert float(HOMEWORK.query("E[Y_{H=1.0} | H=1, Y=1.5]")) == 1.5
    with pytest.raises(dc.DocalcError, match="set twice"):
        HOMEWORK.query("E[Y_{H=1, H=2}]")


@pytest.mark.parametrize("seed", range(20))
def test_random_networks_agree_with_conditioning_on_the_noise(seed):
    rng, names = np.random.default_rng(seed), "ABCDE"
    slopes, means, variances = np.tril(rng.normal(size=(5, 5)), -1), rng.normal(size=5), rng.uniform(0.5, 2, 5)
    network = dc.GaussianNetwork(
        {v: ([*names[:k]], [means[k], *slopes[k, :k], variances[k]]) for k, v in enumerate(names)}
    )

    def world(**settings):
        """Each variable as a constant and multiples of the five noises."""
        rows = np.zeros((5, 6))
        for k, name in enumerate(names):
            rows[k] = settings.get(
                name, slopes[k] @ rows + means[k] * np.eye(6)[0] + variances[k] ** 0.5 * np.eye(6)[k + 1]
            )
        return rows

    one = np.eye(6)[0]
    seen = rng.permutation(5)[: rng.integers(6)]
    values, known = rng.normal(size=len(seen)).round(2), world()[seen]
    asked = np.array([world(A=one, C=world(A=-one)[2])[4], world(B=2 * one)[3]])
    gain = asked[:, 1:] @ np.linalg.pinv(known[:, 1:])
    given = ", ".join(f"{names[k]}={value}" for k, value in zip(seen, values, strict=True))
    found = network.query(f"P(E_{{A=1, C_{{A=-1}}}}, D_{{B=2}}{given and ' | '}{given})")
    left = asked[:, 1:] - gain @ known[:, 1:]
    assert np.allclose(found.mean, asked[:, 0] + gain @ (values - known[:, 0]))
    assert np.allclose(found.covariance, left @ left.T)


def test_a_discrete_cause_shifts_the_same_noise():
    network = dc.GaussianNetwork({"Y": (["T"], [[0, 1], [2, 1]])}, ARMS)
    assert np.allclose(network.query("E[Y_{T} | T=0, Y=0.5]"), [0.5, 2.5])
    untreated = float(network.query("P(T=0 | Y=0.5)"))
    assert float(network.query("E[Y_{T=1} | Y=0.5]")) == pytest.approx(0.5 + 2 * untreated)
    assert float(network.query("P(T=0 | Y_{T=1}=0.5)")) == pytest.approx(0.3)
    with pytest.raises(dc.DocalcError, match="impossible"):
        network.query("E[Y | T=0, Y=1, Y_{T=0}=2]")


def test_noise_of_two_sizes_is_not_carried_over():
    network = dc.GaussianNetwork({"M": (["T"], [[0, 1], [2, 4]]), "Y": (["M"], [0, 3, 1])}, ARMS)
    assert float(network.query("E[Y_{T=1} - Y_{T=0} | T=0]")) == pytest.approx(6)
    for query in "E[Y_{T=1} | T=0, Y=1]", "P(M_{T=0}, M_{T=1})":
        with pytest.raises(dc.NotIdentifiable, match="variance of M"):
            network.query(query)


def test_samples_given_evidence_have_the_conditional_moments():
    network = dc.GaussianNetwork(
        {"M": (["T"], [[0, 1], [2, 4]]), "Y": (["M"], [0, 3, 1]), "W": (["M"], [1, 1, 1])}, ARMS
    )
    rows, wanted = network.sample(20_000, given={"Y": 2}, seed=0), network.query("P(M, W | Y=2)")
    assert (rows["Y"] == 2).all() and np.allclose(rows[["M", "W"]].mean(), wanted.mean, atol=0.03)
    assert np.allclose(rows[["M", "W"]].cov(), wanted.covariance, atol=0.03)
    assert (rows["T"] == "0").mean() == pytest.approx(float(network.query("P(T=0 | Y=2)")), abs=0.015)
