"""How the kernel says no."""

from collections.abc import Mapping


class DocalcError(Exception):
    """Bad input of any kind. The message names the cause and the way out.

    >>> dc.Graph("X -> Y").name("Z")
    Traceback (most recent call last):
    docalc.errors.DocalcError: There is no variable 'Z' in the graph. It has X and Y.
    """

    __module__ = "docalc.errors"  # where users find it, with its kinds


class Rejected(Exception):
    """Evidence that does not hold. The kernel prints nothing, so each {} in the reason stands for one of the parts."""

    def __init__(self, reason: str, *parts: object) -> None:
        super().__init__(reason, *parts)
        self.reason, self.parts = reason, parts


def require(holds: object, reason: str, *parts: object) -> None:
    if not holds:
        raise Rejected(reason, *parts)


def require_clauses(reason: str, faults: Mapping[str, object]) -> None:
    """Reject a certificate by the first clause of its definition that it breaks. Each comes with whether it does."""
    for clause, broken in faults.items():
        require(not broken, reason, clause)


def require_size(amount: float, limit: float, what: str, way_out: str = "") -> None:
    """Refuse an amount that is past its limit."""
    if amount > limit:
        raise DocalcError(f"Too many {what}: the limit is {limit:,.0f}. {way_out}".strip())
