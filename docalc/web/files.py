"""Files that the page opens and saves. They travel as their content, and a name only tells the format."""

import binascii
import gzip
import re
import zlib
from base64 import b64decode
from contextlib import suppress
from io import BytesIO

from docalc.errors import DocalcError, match_name
from docalc.files import ending, stream_text
from docalc.graph.diagram import Diagram
from docalc.graph.formats.endings import graph_in
from docalc.graph.formats.tables import FromMatrix
from docalc.graph.graph import Graph
from docalc.identification import Identification
from docalc.proof.files import evidence_text, parse_evidence
from docalc.proof.proof import Proof
from docalc.render.report import report
from docalc.web.asking import result_of
from docalc.web.canvas import laid_out, unit_of
from docalc.web.fields import FIELDS, Reply, Request, fields_of, graph_of, keywords_of, query_of, text_of
from docalc.web.hand import Replay
from docalc.web.rewriting import rewritten

_FILES = {
    "report": ("proof.html", "text/html"),
    "latex": ("proof.tex", "application/x-tex"),
    "evidence": ("evidence.json", "application/json"),
    "python": ("proof.py", "text/x-python"),
    "svg": ("graph.svg", "image/svg+xml"),
    "graph": ("graph.dagitty", "text/plain"),
}


def load(request: Request) -> Reply:
    """The "fields" for a graph's file or for saved evidence, from its "name" and its "content" in base64.

    Tools write a matrix either way round, so for one there are two "readings" to choose from.
    """
    name = text_of(request, "name")
    try:
        content = BytesIO(b64decode(text_of(request, "content"), validate=True))
        text = stream_text(gzip.GzipFile(fileobj=content) if name.lower().endswith(".gz") else content, name)
    except (binascii.Error, ValueError, OSError, EOFError, zlib.error) as error:
        raise DocalcError(f"Cannot read {name}: {error}.") from None
    if ending(f"./{name}") == ".json":
        problem = parse_evidence(text, name).problem
        if problem.policies:
            raise DocalcError(f"{name} is about a policy, which the workbench cannot show. Use docalc check.")
        return {"fields": fields_of(problem)}
    graph, fields = graph_in(text, name), dict.fromkeys(FIELDS, "")
    if isinstance(graph, FromMatrix) and len(readings := _readings(text, name)) > 1:
        return {"readings": readings}
    return {"fields": fields | {"graph": as_authored(text, graph)}}


def as_authored(text: str, graph: Diagram) -> str:
    """The graph for the page's field. Text that the page can read as that graph stays as its author wrote it."""
    with suppress(DocalcError):
        if Graph(text) == graph:
            return text.replace("\r\n", "\n")
    return str(graph)


def table(request: Request) -> Reply:
    """The "readings" of a "graph" that was pasted as an edge list or a matrix. Any other text has none."""
    text = text_of(request, "graph")
    with suppress(DocalcError):
        if _has_edges(graph_of(request)):
            return {"readings": []}
    # A table begins with names. With these signs, it is rather a graph's text with a slip in it.
    if not re.search(r"->|<-|--|[][{}~=<→←↔]", text.strip().partition("\n")[0]):
        with suppress(DocalcError):
            if _has_edges(graph_in(text, "pasted.csv")):
                return {"readings": _readings(text, "pasted.csv")}
    return {"readings": []}


def _has_edges(graph: Diagram) -> bool:
    return any([*graph.edges.values(), graph.lagged])


def _readings(text: str, name: str) -> list[Reply]:
    graph = graph_in(text, name)
    if not (isinstance(graph, FromMatrix) and graph.directed):
        return [{"label": "", "graph": str(graph)}]
    (tail, head), *_ = graph.directed
    return [
        {"label": f"From row to column: {tail} → {head}", "graph": str(graph)},
        {"label": f"From column to row (pcalg): {head} → {tail}", "graph": str(graph_in(text, name, transposed=True))},
    ]


def export(request: Request) -> Reply:
    """A file in some "format": of the answer, or with "by_hand" of the moves so far."""
    form = match_name(text_of(request, "format"), _FILES, "format", "the list of exports")
    name, kind = _FILES[form]
    return {"name": name, "type": kind, "text": _exported(request, form, name)}


def _exported(request: Request, form: str, name: str) -> str:
    if form == "svg":
        return laid_out(graph_of(request), unit_of(request))[0].svg()
    if form == "graph":
        return rewritten(text_of(request, "graph"), graph_of(request)) + "\n"
    if not query_of(request):
        raise DocalcError("There is nothing to export yet. Type a query, or mark an exposure and an outcome.")
    replay = Replay(request) if request.get("by_hand") else None
    if replay and not replay.made:
        raise DocalcError("From this tab the export is your own proof, which has no line yet. Make a move.")
    result: Proof | Identification = replay.made[-1].proof if replay else result_of(request)
    if form == "python":
        return _python(request, replay)
    if form != "evidence":
        return report(result, "html" if form == "report" else form)
    if not replay and result.answer.status == "undecided":
        raise DocalcError("The query is undecided, so there is no evidence to save.")
    return evidence_text(result.answer, name)


def program_opening(request: Request) -> list[str]:
    """The lines that define `graph`. In a program, each text of the user's is written by repr, and so stays text."""
    pieces = text_of(request, "graph").splitlines(keepends=True)
    return ["import docalc as dc", "", "graph = dc.Graph(", *(f"    {piece!r}" for piece in pieces), ")"]


def _python(request: Request, replay: Replay | None) -> str:
    lines = program_opening(request)
    if replay:
        start = f"{replay.query!r}, graph"
        for move in replay.made:
            variables = f", variables={[*move.variables]!r}" * bool(move.variables)
            lines.append(f"move = dc.moves({start}, term={move.position}, rule={move.rule!r}{variables})[0]")
            start = "move"
        return "\n".join([*lines, "print(move.proof.text())", ""])
    keywords = "".join(f", {key}={value!r}" for key, value in keywords_of(request).items())
    return "\n".join(
        [*lines, f"result = dc.identify({query_of(request)!r}, graph{keywords})", "print(result.text())", ""]
    )
