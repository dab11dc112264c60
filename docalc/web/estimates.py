"""An estimate from the files that were dropped on the page, under `docalc web`."""

import csv
import gc
import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import docalc as dc
from docalc.errors import DocalcError, NotIdentifiable, Undecided, counted, match_name
from docalc.render.document import Document
from docalc.render.report import report
from docalc.web.answer import reply_to
from docalc.web.fields import (
    FieldError,
    Reply,
    Request,
    graph_of,
    keywords_of,
    list_of,
    object_of,
    problem_of,
    query_of,
    text_of,
)
from docalc.web.files import program_opening
from docalc.web.typesetting import document_html

# A model's formula is code to statsmodels, so the page cannot give one.
_TEXTS = "weights", "weight_type", "cluster", "encoding", "overlap", "method"
_LISTS = "na", "discrete", "continuous"
_FLAGS = "drop_missing", "survival"
_NUMBERS = {"level": float, "bootstrap": int}
_EXPORTS = {
    "report": {"name": "estimate.html", "type": "text/html"},
    "latex": {"name": "estimate.tex", "type": "application/x-tex"},
    "python": {"name": "estimate.py", "type": "text/x-python"},
}


def estimate(request: str, uploads: Sequence[Path]) -> str:
    """JSON in and out. The request has the page's fields, the "names" of the uploads, and the form's "options".

    The reply has the estimate as "html". With a "format" in the request it is an export instead, and with "columns"
    it has just the headings of the first file.
    """
    try:
        return reply_to(request, partial(_reply, uploads=uploads))
    finally:
        gc.collect()  # a reader's tidied copy of a file goes with the reader


def _reply(request: Request, uploads: Sequence[Path]) -> Reply:
    names, options = list_of(request, "names"), object_of(request, "options")
    if not names or len(names) != len(uploads):
        raise DocalcError("Choose a data file.")
    paths = {str(_with_ending(path, name)): name for path, name in zip(uploads, names, strict=True)}
    if request.get("columns"):
        return {"columns": _columns(next(iter(paths)), text_of(options, "encoding").strip() or None)}
    if not query_of(request):
        raise DocalcError("Type a query, or mark an exposure and an outcome.")
    if len(paths) != (wanted := len(keywords_of(request).get("sources", [None]))):
        raise DocalcError(f"Give {counted(wanted, 'file')}: one for each source in its order, or one with no sources.")
    form = text_of(request, "format") and match_name(text_of(request, "format"), _EXPORTS, "format", "the exports")
    if form == "python":
        return _EXPORTS[form] | {"text": _python(request, names)}
    found = _estimate(request, paths)
    if form == "latex":
        return _EXPORTS[form] | {"text": report(found, form)}
    in_html = {html.escape(path): html.escape(name) for path, name in paths.items()}  # diagnostics may name a file
    if form:
        return _EXPORTS[form] | {"text": _renamed(report(found, "html"), in_html)}
    markup = document_html(found.page() if options.get("plots") else _brief(found), graph_of(request))
    return {"html": _renamed(markup, in_html)}


def _estimate(request: Request, paths: dict[str, str]) -> "dc.Estimate":
    """`paths` has the name by which the user knows each file."""
    graph, keywords = graph_of(request), _arguments(request, len(paths))
    try:
        data: Any = [*paths] if len(paths) > 1 else next(iter(paths))
        if matrix := _matrix(request, len(paths)):
            data = dc.CovarianceMatrix(data, **matrix)
        found = dc.estimate(query_of(request), graph, data, **keywords)
    except (NotIdentifiable, Undecided) as error:
        reason = str(error).partition("\n")[0]  # the rest is advice for Python and the command line
        raise DocalcError(f"{reason}\nThe tab Answer shows what would help.") from None
    except DocalcError as error:
        _blame_field(request, str(error))
        raise DocalcError(_renamed(str(error), paths)) from None
    thinnest = tuple(each._replace(where=_renamed(each.where, paths)) for each in found.thinnest)
    return replace(found, thinnest=thinnest, notes=tuple(_renamed(note, paths) for note in found.notes))


def _blame_field(request: Request, message: str) -> None:
    """An error in the question stands at its place, as it does in the other tabs."""
    try:
        problem_of(request)
    except FieldError as error:
        if message.startswith(str(error)):
            raise


def _brief(found: "dc.Estimate") -> Document:
    """The page without its plots and its sensitivity analysis, which take ten times as long as a fitted estimate."""
    document = found.document()
    with suppress(DocalcError):  # some estimates have none
        document = document.adding(*found.diagnostics().section())
    if found.proof and found.proof.lines:
        _, lines, (*_, heading) = found.proof.document()
        document = document.adding(heading, *lines)
    return document


def _python(request: Request, names: list[str]) -> str:
    def keywords(given: dict[str, Any]) -> str:
        return "".join(f", {key}={value!r}" for key, value in given.items())

    data = repr(names if names[1:] else names[0])
    if matrix := _matrix(request, len(names)):
        data = f"dc.CovarianceMatrix({data}{keywords(matrix)})"
    call = f"dc.estimate({query_of(request)!r}, graph, data{keywords(_arguments(request, len(names)))})"
    return "\n".join([*program_opening(request), f"data = {data}", f"result = {call}", "print(result.text())", ""])


def _with_ending(upload: Path, name: str) -> Path:
    """Of a file's name only the letters and digits of its ending are used, since they tell the format."""
    ending = re.search(r"(\.[a-z0-9]{1,10})?(\.gz)?\Z", name.lower())
    assert ending
    return upload.rename(upload.with_name(f"data-{upload.name}{ending[0]}"))


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub("|".join(map(re.escape, reversed(names))), lambda path: names[path[0]], text)


def _columns(path: str, encoding: str | None) -> list[str]:
    from docalc.data.opening import open_data

    with suppress(DocalcError):  # the estimate reports it
        return [*open_data(dc.Data(path, encoding=encoding), []).source.headings]
    return []


def _matrix(request: Request, files: int) -> dict[str, Any]:
    """The keywords of a CovarianceMatrix, or none if the data are rows."""
    options = object_of(request, "options")
    size, standardised = _number(options, "sample_size", float), bool(options.get("standardised"))
    if size is None:
        if standardised:
            raise DocalcError("Standard deviations go with the sample size of a matrix of correlations.")
        return {}
    if files > 1:
        raise DocalcError("A sample size goes with one file, which holds a matrix.")
    encoding = text_of(options, "encoding").strip() or None
    return {"sample_size": size, "standardised": standardised, "encoding": encoding}


def _arguments(request: Request, files: int) -> dict[str, Any]:
    """The keywords of `estimate`. Several files may each have a column of weights, or a blank for none."""
    options = object_of(request, "options")
    given: dict[str, Any] = {key: text_of(options, key).strip() or None for key in _TEXTS}
    if files > 1 and len(columns := _split(given["weights"] or "")) > 1:
        given["weights"] = [name or None for name in columns]
    given |= {key: [*filter(None, _split(text_of(options, key)))] or None for key in _LISTS}
    given |= {key: bool(options.get(key)) or None for key in _FLAGS}
    given |= {key: _number(options, key, kind) for key, kind in _NUMBERS.items()}
    return keywords_of(request) | {key: value for key, value in given.items() if value is not None}


def _split(text: str) -> list[str]:
    """Commas part the entries, and one that holds a comma is in double quotes."""
    try:
        return [entry.strip() for entry in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error as error:
        raise DocalcError(f"Cannot read the list {text[:40]!r}: {error}.") from None


def _number(options: Request, key: str, kind: type) -> Any:
    try:
        return kind(text) if (text := text_of(options, key).strip()) else None
    except ValueError:
        raise DocalcError(f"The {key.replace('_', ' ')} must be a {'whole ' * (kind is int)}number.") from None
