"""Adjustment sets, front-door sets, instruments, open paths and implied independences, with their marks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from docalc.criteria.adjustment import EffectQuestion, adjustment_sets, check_adjustment
from docalc.criteria.best_adjustment import optimal_adjustment_set
from docalc.criteria.front_door import front_door_sets
from docalc.criteria.independences import implied_independences
from docalc.criteria.instruments import instruments
from docalc.criteria.paths import open_paths
from docalc.errors import DocalcError
from docalc.expression import resolve
from docalc.graph.graph import Graph
from docalc.render.html_printer import HtmlPrinter, sentence_html
from docalc.render.svg import path_links
from docalc.search.assumptions import LINEAR
from docalc.web.fields import Reply, Request, entries, query_of, reading, unrolled_graph_of
from docalc.web.marks import Marks, attribute

MOST_LISTED = 50

Entry = tuple[str, Marks] | str  # an item in HTML with its marks, or a sentence below the list


def toolbox(request: Request) -> Reply:
    graph = unrolled_graph_of(request)
    x, y = _ends(request, graph)
    linear = [LINEAR] * any(line.lower() == LINEAR for line in entries(request, "assume").values())
    note = "Mark an exposure and an outcome, or ask for an effect, to get its adjustment sets."
    lists = {"Implied independences": _independences(graph, linear)}
    if x and y:
        note = f"For the total effect of {_names(x)} on {_names(y)}. Point at an entry to see it on the graph."
        lists = {
            "Minimal adjustment sets": _adjustment(graph, x, y),
            "Front-door sets": _front_doors(graph, x, y),
            "Instruments": _instruments(graph, x, y),
            **lists,
            f"Open paths{_given(sorted(graph.adjusted | graph.selected))}": _paths(graph, x, y),
        }
    if entries(request, "sources") or entries(request, "missing"):
        note += " These lists rest on the graph alone, and leave out your sources and missing values."
    return {"html": "\n".join([f'<p class="dc-note">{note}</p>', *_sections(lists)])}


def _ends(request: Request, graph: Graph) -> tuple[list[str], list[str]]:
    """The treatments and the outcomes: those of the query if it is about one effect, and else the marked ones."""
    if query := query_of(request):
        with reading("query", query):
            terms = resolve(query, graph).terms()
        ends = {tuple(frozenset(event.variable for event in part) for part in (t.do, t.outcome)) for t in terms}
        if len(ends) == 1 and all(pair := ends.pop()):
            return sorted(pair[0]), sorted(pair[1])
    return sorted(graph.exposure), sorted(graph.outcome)


def _sections(lists: dict[str, Iterator[Entry]]) -> Iterator[str]:
    """Lists that are refused for the same reason come last, and give it once."""
    refused = defaultdict(list)
    for title, found in lists.items():
        try:
            yield _section(title, list(islice(found, MOST_LISTED + 1)))
        except DocalcError as error:
            refused[str(error)].append(title)
    for reason, (first, *others) in refused.items():
        yield _section(", ".join([first, *(title[0].lower() + title[1:] for title in others)]), [reason])


def _section(title: str, listed: list[Entry]) -> str:
    if len(listed) > MOST_LISTED:
        listed[-1] = f"There are more than these {MOST_LISTED}."
    items = [
        f'<li><button type="button" {attribute(each[1] | {"caption": each[0]})}>{each[0]}</button></li>'
        for each in listed
        if not isinstance(each, str)
    ]
    notes = [f'<p class="dc-note">{sentence_html(each)}</p>' for each in listed or ["None."] if isinstance(each, str)]
    return f"<h3>{title}</h3>" + f'<ul class="entries">{"".join(items)}</ul>' * bool(items) + "".join(notes)


def _names(names: Iterable[str]) -> str:
    return HtmlPrinter().names(names)


def _given(names: Iterable[str]) -> str:
    return f" given {{{listed}}}" if (listed := _names(names)) else ""


def _adjustment(graph: Graph, x: list[str], y: list[str]) -> Iterator[Entry]:
    if not (effect := EffectQuestion(graph, x, y)).adjustable:
        yield f"None, since {effect.obstacle()}."
        return
    if graph.adjusted:
        verdict = "is valid" if check_adjustment(graph, x, y) else "is not valid"
        yield f"The set that is marked adjusted {verdict}."
    ends = {"one": x, "other": y}
    for found in adjustment_sets(graph, x, y):
        yield f"{{{_names(found)}}}" if found else "No adjustment is needed", ends | {"given": [*found]}
    with suppress(DocalcError):  # it is not defined for every kind of graph
        if (best := optimal_adjustment_set(graph, x, y)) and best.covariates and best.guaranteed:
            yield f"most precise: {{{_names(best.covariates)}}}", ends | {"given": [*best.covariates]}


def _front_doors(graph: Graph, x: list[str], y: list[str]) -> Iterator[Entry]:
    for mediators, covariates in front_door_sets(graph, x, y):
        yield f"{{{_names(mediators)}}}{_given(covariates)}", {"one": [*mediators], "given": [*covariates]}


def _instruments(graph: Graph, x: list[str], y: list[str]) -> Iterator[Entry]:
    for variable, given in instruments(graph, x, y):
        yield _names([variable]) + _given(given), {"one": [variable], "other": y, "given": [*given]}


def _paths(graph: Graph, x: list[str], y: list[str]) -> Iterator[Entry]:
    paths = [(set(path.edges) == {"->"}, path) for path in islice(open_paths(graph, x, y), 10 * MOST_LISTED)]
    for is_causal, path in sorted(paths, key=lambda pair: (pair[0], len(pair[1].nodes))):
        kind = "causal" if is_causal else "<b>biasing</b>"
        yield f"{sentence_html(str(path))} ({kind})", {"stressed": path_links(path), "with_own": True}


def _independences(graph: Graph, assume: list[str]) -> Iterator[Entry]:
    for x, y, given in implied_independences(graph, assume=assume):
        claim = HtmlPrinter().independence(_names([x]), _names([y]), _names(given))
        yield claim, {"one": [x], "other": [y], "given": given}
