"""The expressions of a saved file: a list of parts in which each refers to earlier ones, so none is written twice."""

from functools import cache
from typing import Any

from docalc.errors import DocalcError
from docalc.kernel.terms import (
    Addition,
    Determinant,
    Difference,
    Event,
    Expectation,
    Expr,
    Product,
    Ratio,
    Sum,
    Symbol,
    Term,
    product,
)
from docalc.syntax.expressions import checked_determinant, read_expression
from docalc.syntax.printer import printed

_ROLES = ("outcome", "do", "given")
_KINDS = {
    Term: "probability",
    Expectation: "expectation",
    Sum: "sum",
    Product: "product",
    Ratio: "ratio",
    Addition: "addition",
    Difference: "difference",
    Determinant: "determinant",
}


class PartWriter:
    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._by_id: dict[int, int] = {}  # the caller keeps the expressions alive
        self._by_content: dict[object, int] = {}
        self._text = cache(lambda event: printed(Term([event]))[2:-1])

    def position(self, expr: Expr) -> int:
        """Where the expression stands in the list, which it joins if it is new."""
        for part in () if id(expr) in self._by_id else expr.parts():
            if id(part) not in self._by_id:
                self._by_id[id(part)] = self._by_content.setdefault(repr(entry := self._entry(part)), len(self.parts))
                self.parts += [entry] * (self._by_id[id(part)] == len(self.parts))
        return self._by_id[id(expr)]

    def _entry(self, part: Expr) -> object:
        if type(part) not in _KINDS:
            return printed(part)
        entry: dict[str, object] = {"kind": _KINDS[type(part)]}
        if isinstance(part, Term):
            return entry | {role: [*map(self._text, events)] for role in _ROLES if (events := getattr(part, role))}
        if isinstance(part, Sum):
            entry["over"] = [self._text(Event(symbol.variable, symbol)) for symbol in part.symbols]
        return entry | {"of": [self._by_id[id(child)] for child in part.children]}


def read_parts(entries: list[Any]) -> list[Expr]:
    """Raises ValueError, or one of the errors of a failed look-up, on entries that are not well formed."""
    parts: list[Expr] = []
    event = cache(_event)
    for entry in entries:
        if isinstance(entry, str):
            parts.append(read_expression(entry))
        elif (kind := entry["kind"]) in ("probability", "expectation"):
            outcome, do, given = ([event(text) for text in _listed(entry.get(role, []))] for role in _ROLES)
            if not outcome or any(each.world for each in do):
                raise ValueError("a term needs an outcome, and do() takes no subscripts")
            if kind == "expectation":
                (mean,) = outcome
                outcome = [mean._replace(value=None)]
            parts.append((Expectation if kind == "expectation" else Term)(outcome, do, given))
        else:
            children = [part_at(parts, position) for position in _listed(entry["of"])]
            if kind == "sum":
                (body,), (first, *others) = children, [_symbol(text) for text in _listed(entry["over"])]
                parts.append(Sum([first, *others], body))
            elif kind == "product":
                parts.append(product(children))
            elif kind == "determinant":
                parts.append(checked_determinant(Determinant(*children)))
            else:
                left, right = children
                parts.append({"ratio": Ratio, "addition": Addition, "difference": Difference}[kind](left, right))
    return parts


def part_at(parts: list[Expr], position: object) -> Expr:
    if type(position) is not int or not 0 <= position < len(parts):
        raise ValueError(f"there is no part {position!r}")
    return parts[position]


def _listed(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{value!r} is not a list")
    return value


def _event(text: str) -> Event:
    term = read_expression(f"P({text})")
    if not isinstance(term, Term) or len(term.events) != 1:
        raise DocalcError(f"{text!r} is not one variable with its value.")
    return term.outcome[0]


def _symbol(text: str) -> Symbol:
    if not isinstance(symbol := _event(text).value, Symbol):
        raise DocalcError(f"A sum cannot run over {text!r}.")
    return symbol
