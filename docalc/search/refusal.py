"""What a strategy has for a term without a formula."""

from typing import NamedTuple

from docalc.kernel.refusals import Certificate
from docalc.kernel.terms import Event, Expectation, Expr, Term, plain
from docalc.search.draft import Derivation


class Refusal(NamedTuple):
    term: Term
    certificate: Certificate | None = None  # only the kernel says whether it holds
    gave_up: str = ""  # with no certificate, how the search ended
    restated: Derivation | None = None  # the steps to another term, if the certificate is about that


def first_term(query: Expr) -> Term:
    """What a refusal of the whole query is filed under. For a slope, that is the mean whose slope it is."""
    means = [Expectation([Event(each.response, None)], [plain(each.cause)]) for each in query.slopes()]
    return [*query.needs(), *means][0]
