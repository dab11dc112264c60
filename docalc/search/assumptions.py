"""Assumptions as users type them, and as results state them."""

import re
from collections.abc import Iterable
from typing import Any

from docalc.errors import DocalcError
from docalc.expression import resolve
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions, Monotonicity
from docalc.kernel.terms import Event, Expectation
from docalc.syntax.grammars import QUOTED
from docalc.syntax.printer import printed_event
from docalc.syntax.vocabulary import Labels

Assume = str | Iterable[str] | None
LINEAR = "linear"
_FORMS = f'An assumption is "{LINEAR}", or monotonicity such as "X_{{Z=1}} >= X_{{Z=0}}".'


def read_assumptions(assume: Assume, graph: Graph, labels: Labels | None = None) -> Assumptions:
    several = isinstance(assume, Iterable) and not isinstance(assume, str)
    texts: list[Any] = [] if assume is None else list(assume) if several else [assume]
    if not all(isinstance(text, str) for text in texts):
        raise DocalcError(f"assume takes one string or several. {_FORMS}")
    others = [text for text in texts if text.strip().lower() != LINEAR]
    monotone = dict.fromkeys(_monotonicity(text, graph, labels) for text in others)
    return Assumptions(len(others) < len(texts), tuple(monotone))


def _monotonicity(text: str, graph: Graph, labels: Labels | None) -> Monotonicity:
    signs = [found for found in re.finditer(f"{QUOTED}|(?P<sign>[<>]=|[≤≥])", text) if found["sign"]]
    if len(signs) != 1:
        raise DocalcError(f"Cannot read the assumption {text!r:.80}. {_FORMS}")
    sides: list[Event] = []
    for side in text[: signs[0].start()], text[signs[0].end() :]:
        mean = resolve(f"E[{side}]", graph, labels)
        if not isinstance(mean, Expectation) or len(mean.events) > 1 or mean.free or not mean.outcome[0].world:
            raise DocalcError(f"{side.strip()} is not one variable with values in its subscript. {_FORMS}")
        sides += mean.outcome
    return Monotonicity(*(sides if signs[0]["sign"] in (">=", "≥") else sides[::-1]))


def stated(assumptions: Assumptions) -> list[str]:
    """Each assumption as `assume` takes it."""
    monotone = [" >= ".join(map(printed_event, each)) for each in assumptions.monotone]
    return [LINEAR] * assumptions.linear + monotone
