"""Version 1 of saved proofs, which holds a graph, a query and each step's whole lines, and no witnesses."""

from functools import cache
from typing import Any

from docalc.errors import DocalcError
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.verdict import Case, Evidence
from docalc.proof.steps import Step, chains_of
from docalc.search.answer import Answer
from docalc.search.problems import problem_on
from docalc.search.replay import replayed
from docalc.syntax.expressions import Definition, read_expression


def from_record(record: dict[str, Any], graph: Graph | None = None) -> Answer:
    definitions: dict[str, Definition] = {}
    parsed = cache(lambda text: Expression(read_expression(text, definitions)))
    for name in _field(record, "definitions", dict, {}):
        body = parsed(_field(record["definitions"], name, str)).expr
        definitions[name] = Definition(tuple(sorted(body.free)), body)
    steps = []
    for step in _field(record, "steps", list):
        left, right, before, after = (parsed(_field(step, side, str)) for side in ("left", "right", "before", "after"))
        place = tuple(_field(step, "place", list, []))
        if not all(type(index) is int for index in place):
            raise DocalcError('"place" must be a list of whole numbers.')
        steps.append(
            Step(left, right, before, after, _field(step, "rule", str), place, _field(step, "heading", str, ""))
        )
    graph, query = graph or Graph(_field(record, "graph", str)), parsed(_field(record, "query", str))
    chains = chains_of(graph, query, steps)
    answer = replayed(problem_on(graph, chains[-1].subject if chains else query.expr), Evidence((Case(chains),)))
    return answer.assuming(
        "Version 1 records no sources or missing values, so this assumes that the joint is observed."
    )


def _field(holder: object, key: str, kind: type, default: object = None) -> Any:
    value = holder.get(key, default) if isinstance(holder, dict) else None
    if not isinstance(value, kind):
        names: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
        raise DocalcError(f'"{key}" is missing, or is not {names[kind]}.')
    return value
