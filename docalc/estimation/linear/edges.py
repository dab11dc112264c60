"""The estimates of many coefficients of one model, and their table."""

from collections.abc import Mapping

from docalc import progress
from docalc.data.data import Data
from docalc.data.holding import read_once
from docalc.errors import DocalcError, listing
from docalc.estimation.linear.estimator import estimate_linear
from docalc.estimation.linear.moments import amounts
from docalc.estimation.options import Options
from docalc.estimation.result import Estimate, interval_name, rows_used
from docalc.kernel.graph import Edge
from docalc.render.document import Block, Facts, Grid
from docalc.search.answer import Answer
from docalc.syntax.grammars import quote


def estimate_edges(answers: Mapping[Edge, Answer], data: Data, options: Options) -> dict[Edge, Estimate | str]:
    """Each edge's estimate, or the reason why it has none. It is an error if none has one."""
    found: dict[Edge, Estimate | str] = {}
    if len(answers) > 1:
        data = read_once(data, next(iter(answers.values())).problem.graph, amounts)
    for edge in progress.track(list(answers), "Estimating", unit="edge"):
        try:
            found[edge] = estimate_linear(answers[edge], [data], options)
        except DocalcError as error:
            found[edge] = str(error)
    if found and all(isinstance(each, str) for each in found.values()):
        raise DocalcError(next(iter(found.values())))
    return found


def edge_blocks(outcomes: Mapping[Edge, Estimate | str]) -> list[Block]:
    """A row for each estimate, and each note once, with the edges that it is about."""
    rows, notes, level = [], dict[tuple[str, str], list[str]](), 0.95
    for (tail, head), each in outcomes.items():
        name = f"{quote(tail)} -> {quote(head)}"
        facts = [("No estimate", each)] if isinstance(each, str) else [("Note", note) for note in each.notes]
        if isinstance(each, Estimate):
            weakest = min((stage.f for stage in each.first_stage), default=None)
            figures = [f"{number:z.4g}" for number in (each.value, each.standard_error, *each.interval)]
            strength = "" if weakest is None else f"{weakest:,.1f}"
            rows.append([name, *figures[:2], " to ".join(figures[2:]), strength])
            facts, level = [("Rows", rows_used(each.rows, each.dropped)), *facts], each.level
        for fact in facts:
            notes.setdefault(fact, []).append(name)
    header = ["Edge", "Estimate", "Standard error", interval_name(level), "First-stage F"]
    shown = [
        (label, words if len(names) == len(rows) and label != "No estimate" else f"{listing(names)}: {words}")
        for (label, words), names in notes.items()
    ]
    return [Grid(header, rows, 1), Facts(shown)]
