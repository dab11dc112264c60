"""A formula as JSON: a list of nodes in which each refers to earlier ones, so that shared parts stay shared."""

import json
from collections.abc import Iterable
from typing import Any

from docalc.kernel.terms import AtState, Covariance, Event, Expr, Indicator, Number, Slope, Sum, Symbol, Term, Value
from docalc.syntax.printer import printed

VERSION = 1


def to_json(formula: Expr, idle: frozenset[Symbol]) -> str:
    """The last node is the whole formula."""
    places: dict[int, int] = {}
    lines: dict[str, int] = {}
    for part in formula.parts():
        kind = type(part).__name__.lower()
        node: dict[str, Any] = {"kind": {"term": "probability", "atstate": "state"}.get(kind, kind)}
        if isinstance(part, Term):
            node |= {"outcome": _events(part.outcome), "do": _events(part.do), "given": _events(part.given)}
        elif isinstance(part, Value):
            node |= {"symbol": part.symbol._asdict()} | ({"state": part.state} if isinstance(part, AtState) else {})
        elif isinstance(part, Covariance):
            node |= {"left": part.left, "right": part.right, "given": part.given}
        elif isinstance(part, Slope):
            node |= {"cause": part.cause, "response": part.response, "held": part.held}
        elif isinstance(part, Number):
            node["value"] = f"{part.value:f}"
        elif isinstance(part, Indicator):
            node |= {"relation": part.relation, "bound": f"{part.bound:f}"}
        elif isinstance(part, Sum):
            node["over"] = _symbols(part.symbols)
        if part.children:
            node["of"] = [places[id(child)] for child in part.children]
        places[id(part)] = lines.setdefault(json.dumps(node), len(lines))
    head = {
        "format": "docalc formula",
        "version": VERSION,
        "text": printed(formula),
        "free": _symbols(sorted(formula.free - idle)),
        "idle": _symbols(sorted(idle)),
    }
    fields = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    return "{\n" + fields + '  "nodes": [\n    ' + ",\n    ".join(lines) + "\n  ]\n}"


def _symbols(symbols: Iterable[Symbol]) -> list[dict[str, Any]]:
    return [symbol._asdict() for symbol in symbols]


def _events(events: Iterable[Event]) -> list[dict[str, Any]]:
    found = []
    for variable, value, world in events:
        event: dict[str, Any] = {"variable": variable}
        if value is not None:
            event |= {"primes": value.primes} if isinstance(value, Symbol) else {"state": value}
        found.append(event | ({"world": _events(world)} if world else {}))
    return found
