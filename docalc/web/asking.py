"""The answer to the page's query, and the advice where there is no formula."""

from collections.abc import Iterator
from functools import lru_cache

from docalc.identification import Identification
from docalc.render.document import Derivation, Document
from docalc.render.html_printer import sentence_html
from docalc.search.advice import advise
from docalc.search.changes import Advice, Change
from docalc.search.multisource.sources import read_sources
from docalc.search.solve import solve
from docalc.syntax.printer import printed
from docalc.web.fields import FIELDS, Fields, Reply, Request, entries, graph_of, problem_of, query_of, reading, text_of
from docalc.web.marks import hedge_marks
from docalc.web.rewriting import rewritten
from docalc.web.typesetting import document_html

_FEW_STEPS = 15


def result_of(request: Request) -> Identification:
    return _result(*(text_of(request, field) for field in FIELDS))


@lru_cache(2)  # the advice and the exports follow the answer, which may have taken long
def _result(*texts: str) -> Identification:
    problem = problem_of(dict(zip(FIELDS, texts, strict=True)))
    with reading("query"):
        return Identification(solve(problem))


def ask(request: Request) -> Reply:
    """The status, with the formula and its proof or the reason. With nothing asked, the status is None.

    Typesetting a long proof would hold the formula up. So the reply has "more" in its place, unless "whole" is set.
    """
    if not query_of(request):
        return {"status": None}
    graph, result = graph_of(request), result_of(request)
    hedge, document = result.hedge, result.document(advice=False)
    more = not request.get("whole") and bool(result.proof and len(result.proof.lines) > _FEW_STEPS)
    if more:
        document = Document(document.title, [block for block in document.blocks if not isinstance(block, Derivation)])
    return {
        "status": result.status,
        "formula": result.formula and str(result.formula),
        "html": document_html(document, graph),
        "more": more,
        "marks": hedge and hedge_marks(graph, hedge),
    }


def advice(request: Request) -> Reply:
    """Sentences, each with the "changes" that it names: a label, and the fields as they would then be."""
    return {"advice": [*_advice(request, result_of(request))]}


def _advice(request: Request, result: Identification) -> Iterator[Reply]:
    for each in advise(result.answer):
        claim, changes = (each.claim, each.changes) if isinstance(each, Advice) else (each, ())
        buttons = [{"label": sentence_html(change.label), "fields": _applied(request, change)} for change in changes]
        yield {"html": sentence_html(claim), "changes": buttons}


def _applied(request: Request, change: Change) -> Fields:
    problem, changed = result_of(request).answer.problem, {}
    if change.graph and change.graph != problem.graph:
        changed["graph"] = rewritten(text_of(request, "graph"), change.graph)
    if change.query and change.query != problem.query:
        changed["query"] = printed(change.query)
    if change.assume is not None:
        changed["assume"] = "\n".join(change.assume)
    if change.source:
        # Where the graph has a selected node, each source must now say whether it is a selected sample.
        typed = [] if problem.graph.selected else [*entries(request, "sources").values()]
        at_hand = typed or [*map(printed, problem.sources or read_sources(problem.graph, None, None)[0])]
        changed["sources"] = "\n".join([*at_hand, printed(change.source)])
    return changed
