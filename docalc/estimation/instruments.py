"""What an estimate says of its instruments: how strong they are, and whether the spare ones agree."""

from collections.abc import Sequence
from typing import NamedTuple

WEAK = 10  # the customary limit on the first-stage F (Staiger and Stock, 1997)


class FirstStage(NamedTuple):
    """The strength of some instruments, or of another divisor in a formula.

    Args:
        name: The treatment and its instruments, or else the divisor.
        f: The F statistic of the instruments in the first stage. It allows for any weights and clusters.
        partial_r2: The share of the treatment's variance, given the covariates, that the instruments explain; or NaN.

    >>> rows = {"Z": [0, 0, 0, 1, 1, 1], "X": [0, 1, 2, 3, 4, 5], "Y": [1, 0, 3, 5, 9, 8]}
    >>> (stage,) = dc.estimate("Cov(Z, Y) / Cov(Z, X)", "Z -> X -> Y", rows).first_stage
    >>> stage.name, round(stage.f, 1)
    ('X on Z', 13.5)
    """

    name: str
    f: float
    partial_r2: float


class Overidentification(NamedTuple):
    """Hansen's J test. A small p says that the instruments give different effects, so the model is wrong somewhere."""

    statistic: float
    df: int
    p: float


def instrument_facts(stages: Sequence[FirstStage], test: Overidentification | None) -> list[tuple[str, str]]:
    lines = [
        f"F = {f:,.1f} for {name}"
        + f", with a partial R² of {share:.2g}" * (share >= 0)
        + ", which is weak" * (f < WEAK)
        for name, f, share in stages
    ]
    agreement = f"Hansen's J = {test.statistic:z.2f} on {test.df} df, p = {test.p:.2g}" if test else ""
    return [("First stage", "\n".join(lines)), ("Overidentification", agreement)]
