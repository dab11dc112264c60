"""An estimate from the files that were dropped on the page, under `docalc web`."""

import csv
import gc
import html
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import docalc as dc
from docalc.errors import DocalcError, counted
from docalc.web.answer import reply_to
from docalc.web.fields import Reply, Request, graph_of, keywords_of, list_of, object_of, query_of, text_of
from docalc.web.typesetting import document_html

# A model's formula is code to statsmodels, so the page cannot give one.
_TEXTS = "weight_type", "cluster", "encoding", "overlap", "method"
_LISTS = "na", "discrete", "continuous"
_FLAGS = "drop_missing", "survival"
_NUMBERS = {"level": float, "bootstrap": int}


def estimate(request: str, uploads: Sequence[Path]) -> str:
    """JSON in and out. The request has the page's fields, the "names" of the uploads, and the form's "options".

    The reply has the estimate as "html", or with "columns" in the request, just the headings of the first file.
    """
    try:
        return reply_to(request, partial(_estimate, uploads=uploads))
    finally:
        gc.collect()  # a reader's tidied copy of a file goes with the reader


def _estimate(request: Request, uploads: Sequence[Path]) -> Reply:
    names, options = list_of(request, "names"), object_of(request, "options")
    if not names or len(names) != len(uploads):
        raise DocalcError("Choose a data file.")
    paths = {str(_with_ending(path, name)): name for path, name in zip(uploads, names, strict=True)}
    if request.get("columns"):
        return {"columns": _columns(next(iter(paths)), text_of(options, "encoding").strip() or None)}
    if not query_of(request):
        raise DocalcError("Type a query, or mark an exposure and an outcome.")
    graph, keywords = graph_of(request), keywords_of(request)
    if len(paths) != (wanted := len(keywords.get("sources", [None]))):
        raise DocalcError(f"Give {counted(wanted, 'file')}: one for each source in its order, or one with no sources.")
    try:
        data, weights = _data([*paths], options)
        found = dc.estimate(query_of(request), graph, data, weights, **keywords, **_keywords(options))
        markup = document_html(found.page(), graph)
    except DocalcError as error:
        raise DocalcError(_renamed(str(error), paths)) from None
    return {"html": _renamed(markup, {html.escape(path): html.escape(name) for path, name in paths.items()})}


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


def _data(paths: list[str], options: Request) -> tuple[Any, Any]:
    """The tables and their weights. Several tables may each have a column of weights, or a blank for none."""
    weights = text_of(options, "weights").strip() or None
    if paths[1:]:
        columns = [name or None for name in _split(weights or "")]
        return paths, columns if columns[1:] else weights
    if (size := _number(options, "sample_size", float)) is not None:
        encoding, standardised = _keywords(options).get("encoding"), bool(options.get("standardised"))
        return dc.CovarianceMatrix(paths[0], size, standardised=standardised, encoding=encoding), weights
    if options.get("standardised"):
        raise DocalcError("Standard deviations go with the sample size of a matrix of correlations.")
    return paths[0], weights


def _keywords(options: Request) -> dict[str, Any]:
    given: dict[str, Any] = {key: text_of(options, key).strip() or None for key in _TEXTS}
    given |= {key: [*filter(None, _split(text_of(options, key)))] or None for key in _LISTS}
    given |= {key: bool(options.get(key)) or None for key in _FLAGS}
    given |= {key: _number(options, key, kind) for key, kind in _NUMBERS.items()}
    return {key: value for key, value in given.items() if value is not None}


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
