"""The labels of edges, as in `U -> Y [absent="A=1"]`: their text, their checks, and which survive a change."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise, product

from docalc import limits
from docalc.errors import DocalcError, listing, match_name, reworded
from docalc.graph.paths import Path
from docalc.kernel.contexts import absent_edges
from docalc.kernel.graph import Context, Edge, Label, MixedGraph
from docalc.kernel.labels import meaning
from docalc.syntax.grammars import QUOTED, quote, unquote

LABEL_CONDITIONS = 1_000
LABEL_VARIABLES = 10
GRAPH_CONDITIONS = 100_000
_CONTEXTS_TRIED = 1_000

Written = str | Iterable[Mapping[str, object] | Iterable[tuple[str, object]]]  # a label's text, or its contexts

_WORD = rf'\s*+({QUOTED}|[^=,;"!<>&|]++)\s*+'
_CONDITION = re.compile(rf"{_WORD}={_WORD}([,;]|\Z)")


class LabelReader:
    """Reads the labels of one graph, which share a limit."""

    def __init__(self, states: Mapping[str, tuple[str, ...]]) -> None:
        self._states, self._conditions = states, 0
        self._spellings = cache(lambda name: {meaning(state): state for state in states[name]})

    def read(self, written: Written, parents: Collection[str], tail: str | None, earlier: Label) -> Label:
        """These contexts and the earlier ones in one order, spelled as the graph does.

        They may name the `parents` of the edge's head, other than its own `tail`.
        """
        try:
            listed = _parsed(written) if isinstance(written, str) else map(_conditions, written)
            contexts = {tuple(sorted({self._spelled(*pair, parents, tail) for pair in each})) for each in listed}
        except (TypeError, ValueError):
            contexts = set()
        if not contexts or () in contexts:
            raise DocalcError('Write the contexts as in absent="A=1, B=0; C=2", with , for "and" and ; for "or".')
        for context in contexts:
            if len(dict(context)) < len(context):
                raise DocalcError(f"{context_text(context)} never holds. Put ; between alternatives.")
        contexts.update(earlier)
        limits.require(sum(map(len, contexts)), LABEL_CONDITIONS, "conditions in one label")
        limits.require(len(named(contexts)), LABEL_VARIABLES, "variables in one label")
        return tuple(sorted(contexts))

    def _spelled(self, typed: str, state: object, parents: Collection[str], tail: str | None) -> tuple[str, str]:
        self._conditions += 1
        require_conditions(self._conditions)
        name = tail
        with suppress(DocalcError):
            name = match_name(typed, parents)
        if name is None or name == tail:
            others = sorted(set(parents) - {tail or ""})
            those = f"Those are {listing(others)}." if others else "The head has no other parent."
            raise DocalcError(f"A context names other parents of the edge's head, and {typed} is not one. {those}")
        if name not in self._states:
            return name, str(state)
        if not (declared := self._spellings(name).get(meaning(str(state)))):
            raise DocalcError(f"{name} has no state {str(state)!r}. The graph declares {listing(self._states[name])}.")
        return name, declared


def require_conditions(count: int, way_out: str = "") -> None:
    limits.require(count, GRAPH_CONDITIONS, "conditions in all the labels of a graph", way_out)


def _parsed(text: str) -> list[list[tuple[str, object]]]:
    contexts: list[list[tuple[str, object]]] = [[]]
    at, text = 0, text.strip().removesuffix(";")
    require_conditions(text.count("="))
    while found := _CONDITION.match(text, at):
        contexts[-1].append((unquote(found[1].strip()), unquote(found[2].strip())))
        if not found[3]:
            return contexts
        contexts += [[]] if found[3] == ";" else []
        at = found.end()
    return []


def _conditions(context: Mapping[str, object] | Iterable[tuple[str, object]]) -> Iterable[tuple[str, object]]:
    return context.items() if isinstance(context, Mapping) else context


def read_labels(
    given: Iterable[tuple[Edge, Written]],
    directed: Iterable[Edge],
    at_any_lag: Iterable[Edge],
    states: Mapping[str, tuple[str, ...]],
) -> dict[Edge, Label]:
    """Each edge's label. An edge that is given twice is absent in the contexts of both."""
    edges, parents, labels = set(directed), parents_by_head(at_any_lag), dict[Edge, Label]()
    reader = LabelReader(states)
    for edge, written in given:
        if edge not in edges:
            raise DocalcError(f"{edge!r} has contexts, but is no directed edge of the graph.")
        with reworded(f"The label of {edge[0]} -> {edge[1]}: "):
            labels[edge] = reader.read(written, parents[edge[1]], edge[0], labels.get(edge, ()))
    # An undeclared state that is written as 1 and as 1.0 must be one state to the kernel too.
    conditions = sorted({pair for label in labels.values() for context in label for pair in context}, reverse=True)
    spellings = {(name, meaning(state)): state for name, state in conditions}
    return {
        edge: tuple(sorted({tuple((name, spellings[name, meaning(state)]) for name, state in each) for each in label}))
        for edge, label in sorted(labels.items())
    }


def parents_by_head(directed: Iterable[Edge]) -> dict[str, set[str]]:
    parents: dict[str, set[str]] = {}
    for tail, head in directed:
        parents.setdefault(head, set()).add(tail)
    return parents


def surviving(labels: Mapping[Edge, Label], directed: Iterable[Edge]) -> dict[Edge, Label]:
    """The labels of the edges that are left, without the contexts that name what is no longer a parent."""
    parents, kept = parents_by_head(directed), {}
    for (tail, head), label in labels.items():
        left = parents.get(head, set())
        if tail in left and (contexts := tuple(each for each in label if left.issuperset(dict(each)))):
            kept[tail, head] = contexts
    return kept


def named(label: Iterable[Context]) -> set[str]:
    return {name for context in label for name, _ in context}


def context_text(context: Context) -> str:
    return ", ".join(
        f"{quote(name)}={state if re.fullmatch('-?[0-9]+', state) else quote(state)}" for name, state in context
    )


def label_text(label: Label) -> str:
    return "; ".join(map(context_text, label))


def ever_present(graph: MixedGraph, path: Path) -> bool:
    """Whether a context is found in which every edge of the path has an effect."""
    hops = zip(pairwise(path.nodes), path.edges, strict=True)
    labelled = graph.absent.keys() & {ends if edge == "->" else ends[::-1] for ends, edge in hops if edge != "<->"}
    names = sorted(named(context for edge in labelled for context in graph.absent[edge]))
    # A variable whose states are not declared may have one that no label names.
    settings = product(*(graph.states.get(name, [""]) for name in names))
    contexts = (dict(zip(names, states, strict=True)) for states in islice(settings, _CONTEXTS_TRIED))
    return any(labelled.isdisjoint(absent_edges(graph, context)) for context in contexts)
