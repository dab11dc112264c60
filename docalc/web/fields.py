"""The page's fields as a problem, and a problem as the page's fields. No text of theirs is ever taken as a path."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from docalc.errors import DocalcError
from docalc.expression import resolve
from docalc.graph.description import Description
from docalc.graph.formats.text import parse
from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Term, plain
from docalc.search.assumptions import read_assumptions, stated
from docalc.search.multisource.sources import read_sources
from docalc.search.problems import read_problem
from docalc.syntax.grammars import QUOTED, quote, unquote
from docalc.syntax.printer import printed

Request = dict[str, Any]
Reply = dict[str, Any]
Fields = dict[str, str]

FIELDS = ("graph", "query", "sources", "missing", "assume")  # the last three have an entry on each line
_NAME = rf'\s*+({QUOTED}|[^="]++)\s*+'


class FieldError(DocalcError):
    """Bad text in one field, with the offsets at which the fault starts and ends if they are known."""

    def __init__(self, message: str, field: str, span: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.field, self.span = field, span


def text_of(request: Request, key: str) -> str:
    if not isinstance(text := request.get(key, ""), str):
        raise DocalcError(f'The request\'s "{key}" must be text.')
    return text


def number_of(request: Request, key: str) -> float:
    number = request.get(key)
    if not isinstance(number, int | float) or not abs(number) < 1e9:
        raise DocalcError(f'The request\'s "{key}" must be a number below a billion.')
    return number


def object_of(request: Request, key: str) -> Request:
    if not isinstance(inner := request.get(key) or {}, dict):
        raise DocalcError(f'The request\'s "{key}" must be an object.')
    return inner


def list_of(request: Request, key: str, kind: type = str) -> list[Any]:
    items = request.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
        raise DocalcError(f'The request\'s "{key}" must be a list, with each item a {kind.__name__}.')
    return items


@contextmanager
def reading(field: str, text: str = "", start: int | None = None) -> Iterator[None]:
    """Blame a field for an error from inside. The text is the field's own, or its line that begins at `start`."""
    try:
        yield
    except FieldError:
        raise
    except DocalcError as error:
        message, span = str(error), _span(error, text)
        if span:  # the page points to the place itself, so it needs no copy of the line with a caret
            message = re.sub(r"\n.*\n *\^\Z", "", message)
        if start is not None:
            first, last = span or (0, len(text))
            span = start + first, start + last
        raise FieldError(message, field, span) from None


def _span(error: BaseException | None, text: str) -> tuple[int, int] | None:
    """The word that the error is about. A reworded error has the place of the one that it stands for."""
    while error and not hasattr(error, "place"):
        error = error.__context__
    excerpt, at = getattr(error, "place", ("", 0))
    if not (excerpt and (found := re.search(rf"(?<![\w.]){re.escape(excerpt)}(?![\w.])", text))):
        return None
    if not at and excerpt != text:
        return found.span()
    start = found.start() + at
    word = re.match(r"[\w.]+|[-<>@]+|\S|", text[start:])
    assert word
    return start, start + word.end()


def graph_of(request: Request) -> Graph:
    return _graph(text_of(request, "graph"))


@lru_cache(4)  # one edit leads to several requests about its graph
def _graph(text: str) -> Graph:
    with reading("graph", text):
        return Graph(**description_of(text).keywords())


@lru_cache(4)  # an edit needs the old text's comments and order as well as its graph
def description_of(text: str) -> Description:
    return parse(text) if text else Description()


def unrolled_graph_of(request: Request) -> Graph:
    if (graph := graph_of(request)).lagged:
        raise DocalcError(
            "An edge reaches into another time. Unroll the graph, under its text, and ask about its copies."
        )
    return graph


def marked_effect(graph: Graph) -> str:
    """The query that the marks exposure and outcome stand for, or "" if one of them is lacking."""
    if not (graph.exposure and graph.outcome):
        return ""
    return printed(Term(map(plain, sorted(graph.outcome)), map(plain, sorted(graph.exposure))))


def query_of(request: Request) -> str:
    text = text_of(request, "query")
    return text if text.strip() else marked_effect(graph_of(request))


def entries(request: Request, field: str) -> dict[int, str]:
    """The lines of a field that hold something, each under its offset."""
    return {line.start(): line[0].rstrip() for line in re.finditer(r"\S.*", text_of(request, field))}


def indicators_of(request: Request) -> dict[str, str]:
    found: dict[str, str] = {}
    for start, line in entries(request, "missing").items():
        with reading("missing", line, start):
            if not (pair := re.fullmatch(f"{_NAME}={_NAME}", line)):
                raise DocalcError("Write a variable and its indicator, as in X = R_X.")
            name, indicator = (graph_of(request).name(unquote(each.strip())) for each in pair.groups())
            if found.setdefault(name, indicator) != indicator:
                raise DocalcError(f"{name} has two indicators, {found[name]} and {indicator}. Keep one.")
    return found


def keywords_of(request: Request) -> dict[str, Any]:
    """What the request gives for the keywords of `identify`."""
    given = {field: [*entries(request, field).values()] for field in ("sources", "assume")}
    return {key: value for key, value in {**given, "missing": indicators_of(request)}.items() if value}


def problem_of(request: Request) -> Problem[Graph]:
    graph, query = unrolled_graph_of(request), query_of(request)
    try:
        return read_problem(query, graph, **keywords_of(request))
    except DocalcError:
        _blame(request, graph, query)
        with reading("graph" if graph.cycle or graph.kind != "dag" else "query"):
            raise


def _blame(request: Request, graph: Graph, query: str) -> None:
    """Read each entry on its own, to find the one at fault."""
    with reading("query", query):
        asked = resolve(query, graph)
    for start, line in entries(request, "sources").items():
        with reading("sources", line, start):
            read_sources(graph, [line], None)
    with reading("missing"):
        read_sources(graph, None, indicators_of(request))
    for start, line in entries(request, "assume").items() if graph.kind == "dag" else ():
        with reading("assume", line, start):
            read_assumptions(line, graph, asked=[asked])


def fields_of(problem: Problem[Graph]) -> Fields:
    return {
        "graph": str(problem.graph),
        "query": printed(problem.query),
        "sources": "\n".join(map(printed, problem.sources)),
        "missing": indicators_text(dict(problem.missing)),
        "assume": "\n".join(stated(problem.assumptions)),
    }


def indicators_text(missing: dict[str, str]) -> str:
    return "\n".join(f"{quote(name)} = {quote(indicator)}" for name, indicator in missing.items())
