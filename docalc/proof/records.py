"""Version 2 of saved evidence: a problem and its evidence in JSON's types. docs/proof-format.md describes it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from docalc.errors import DocalcError
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.kernel.refusals import Certificate
from docalc.kernel.terms import Expr, Symbol
from docalc.kernel.verdict import Evidence
from docalc.proof.parts import PartWriter, part_at, read_parts
from docalc.search.answer import Answer
from docalc.search.assumptions import stated
from docalc.search.problems import problem_on
from docalc.search.replay import replayed
from docalc.syntax.expressions import read_expression
from docalc.syntax.printer import Printer, printed

FORMAT, VERSION = "docalc proof", 2
_hints = cache(get_type_hints)


def to_record(answer: Answer) -> dict[str, Any]:
    """The problem, what the kernel has found, and the evidence for that."""
    problem, parts = answer.problem, PartWriter()

    def plain(value: Any) -> Any:
        if isinstance(value, Expr):
            return parts.position(value)
        if hasattr(value, "_fields"):
            fields = {
                name: each for name, each in value._asdict().items() if each != value._field_defaults.get(name, ...)
            }
            kind = {"kind": type(value).__name__} if isinstance(value, get_args(Certificate)) else {}
            return kind | {name: plain(each) for name, each in fields.items()}
        if isinstance(value, tuple | frozenset):
            return [plain(each) for each in (value if isinstance(value, tuple) else sorted(value))]
        return value

    asked = {
        "graph": str(problem.graph),
        "query": Printer(literal=True).whole(problem.query),  # a step must find its part under the same names
        "sources": [*map(printed, problem.sources)],
        "missing": dict(problem.missing),
        "assume": stated(problem.assumptions),
        "policies": {label: {x: list(z) for x, z in inputs.items()} for label, inputs in problem.policies.items()},
        "cells": [[list(symbol), list(labels)] for symbol, labels in problem.cells.items()],
    }
    formula = last_line(answer)
    found = {"status": answer.status, "formula": formula and printed(formula)}
    header = {"format": FORMAT, "version": VERSION} | {key: value for key, value in asked.items() if value}
    return header | found | {"evidence": plain(answer.evidence), "parts": parts.parts}


def last_line(answer: Answer) -> Expr | None:
    """What the query is proved equal to, if the answer is one proof."""
    subject, (status, (finding, *_)) = answer.cases[0].problem.subject, answer.verdict
    proves = len(answer.groups) == 1 and not answer.cases[0].evidence.certificates
    # Of a pattern's DAGs, the kernel shows that they share a last line only where that identifies the query.
    holds = status == "identified" or (
        status == "undecided" and not answer.problem.graph.undirected and not answer.cases[0].diagram
    )
    return finding.proved.get(subject, subject) if proves and holds else None


def from_record(record: dict[str, Any], graph: Graph | None = None, gave_up: Sequence[str] = ()) -> Answer:
    """The checked answer to the saved problem, or to the same question about another `graph`."""
    try:
        parts = read_parts(record["parts"])
        evidence = _typed(Evidence, record["evidence"], parts)
        text, query = (_typed(str, record[key], parts) for key in ("graph", "query"))
        sources = _typed(tuple[str, ...], record.get("sources", []), parts)
        assume = _typed(tuple[str, ...], record.get("assume", []), parts)
        missing = _typed(dict[str, str], record.get("missing", {}), parts)
        policies = _typed(dict[str, dict[str, tuple[str, ...]]], record.get("policies", {}), parts)
        cells = _typed(tuple[tuple[tuple[str, int], tuple[str, ...]], ...], record.get("cells", []), parts)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        fault = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise DocalcError(f"The evidence is not well formed: {fault}.") from None
    problem = problem_on(
        graph or Graph(text),
        read_expression(query),
        [Expression(read_expression(each)) for each in sources] or None,
        missing,
        assume=assume,
    )
    problem = replace(problem, policies=policies, cells={Symbol(*symbol): labels for symbol, labels in cells})
    return replayed(problem, evidence, gave_up)


def _typed(hint: Any, value: Any, parts: list[Expr]) -> Any:
    """The value of the kernel's type `hint` that some JSON stands for."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        if isinstance(value, dict) and "kind" in value:
            options = [{each.__name__: each for each in arguments}[value["kind"]]]
        else:
            options = [each for each in arguments if type(value) is each] or [arguments[0]]
        return _typed(options[0], value, parts)
    if origin is dict:
        return {key: _typed(arguments[1], each, parts) for key, each in value.items()}
    if origin and isinstance(value, list):
        hints = arguments[:1] * len(value) if origin is frozenset or arguments[-1] is ... else arguments
        return origin(_typed(each, item, parts) for each, item in zip(hints, value, strict=True))
    if hasattr(hint, "_fields") and isinstance(value, dict):
        return hint(**{name: _typed(_hints(hint)[name], each, parts) for name, each in value.items() if name != "kind"})
    if not origin and issubclass(hint, Expr):
        value = part_at(parts, value)
    if origin or not isinstance(value, hint):
        raise ValueError(f"{value!r:.60} does not belong in its place")
    return value


class Packed:
    """Stands for an answer in a pickle, which would recurse too deeply on its expressions."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def __reduce__(self) -> tuple[Any, ...]:
        answer = self._answer
        unsolved = [case.refusals[0].gave_up if case.refusals else "" for case in answer.cases]
        return _unpacked, (to_record(answer), unsolved, answer.caveats)


def _unpacked(record: dict[str, Any], unsolved: Sequence[str], caveats: tuple[str, ...]) -> Answer:
    return from_record(record, gave_up=unsolved).assuming(*caveats)
