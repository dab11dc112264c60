"""Edges that reach into a later time, as in `Dose -> Load [lag=1]`, and the graph that they give over several times."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from docalc import limits
from docalc.errors import DocalcError, counted, reworded
from docalc.graph.contexts import LabelReader, Written, require_conditions
from docalc.kernel.graph import Edge, Label

LONGEST_LAG = 1_000


class Lagged(NamedTuple):
    """An edge, "->" or "<->", from the tail at each time to the head `lag` times later."""

    tail: str
    edge: str
    head: str
    lag: int
    absent: Label = ()

    def __str__(self) -> str:
        return f"{self.tail} {self.edge} {self.head} [lag={self.lag}]"


def read_lags(text: str) -> set[int]:
    """The lags that an attribute lists, or none if it holds something else. A table of numbers may spell 1 as 1.0."""
    words = [word.strip().removesuffix(".0") for word in text.split(",")]
    return {*map(int, words)} if all(word.isdecimal() and len(word) < 20 for word in words) else set()


def as_lagged(given: Iterable[Sequence[Any]]) -> list[Lagged]:
    """The edges, whose labels are not yet read."""
    try:
        edges = [Lagged(*each) for each in given]
        fits = all(each.edge in ("->", "<->") and _is_count(each.lag) for each in edges)
    except TypeError:
        fits = False
    if not fits:
        raise DocalcError('A lagged edge is -> or <-> with a lag from 1 up, as in lagged=[("Dose", "->", "Load", 1)].')
    limits.require(max([each.lag for each in edges], default=0), LONGEST_LAG, "times in one lag")
    return [each._replace(lag=int(each.lag)) for each in edges]


def _is_count(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool) and int(number) > 0


def checked(
    edges: Sequence[Lagged], directed: Sequence[Edge], static: Collection[str], states: Mapping[str, tuple[str, ...]]
) -> tuple[Lagged, ...]:
    """Each edge once, in one order, with its label read."""
    lags, found, reader = _parent_lags(edges, directed), dict[Lagged, Label](), LabelReader(states)
    for each in edges:
        if name := next((end for end in (each.tail, each.head) if end in static), None):
            raise DocalcError(f"{name} is static, so the edge {each} has no meaning. Leave out the lag.")
        label = found.setdefault(bare := each._replace(absent=()), ())
        if written := each.absent:
            if each.edge != "->":
                raise confounding_label(each.tail, each.head)
            tail = each.tail if lags[each.head][each.tail] == {each.lag} else None  # it may act at another lag too
            with reworded(f"The label of {each}: "):
                found[bare] = reader.read(written, lags[each.head], tail, label)
    return tuple(sorted(each._replace(absent=label) for each, label in found.items()))


def confounding_label(one: str, other: str) -> DocalcError:
    return DocalcError(
        f"Only a directed edge can be absent, and {one} and {other} are joined by another kind. For confounding, name"
        f' the cause: U [latent]; U -> {one}; U -> {other} [absent="..."].'
    )


def not_unrolled(edge: Lagged) -> DocalcError:
    return DocalcError(
        f"The edge {edge} reaches into another time. Give each time its own nodes with graph.unroll(3) (--unroll 3),"
        f" and ask about {edge.head}_0, {edge.head}_1 and so on. If the lag is only a note, rename the attribute."
    )


def _parent_lags(lagged: Iterable[Lagged], directed: Iterable[Edge]) -> dict[str, dict[str, set[int]]]:
    """For each head and each of its parents, how much earlier that parent acts."""
    lags: dict[str, dict[str, set[int]]] = {}
    for tail, edge, head, lag, _ in [*lagged, *(Lagged(tail, "->", head, 0) for tail, head in directed)]:
        if edge == "->":
            lags.setdefault(head, {}).setdefault(tail, set()).add(lag)
    return lags


def unrolled(parts: Mapping[str, Any], marks: Iterable[str], times: int) -> dict[str, Any]:
    """From the keywords that build a graph with lags, those that build it over so many times."""
    if not _is_count(times):
        raise DocalcError(f"A graph is unrolled over a whole number of times from 1 up, not {times!r}.")
    static, nodes, times = parts["static"], parts["nodes"], int(times)
    if not (static or parts["lagged"]):
        raise DocalcError("Nothing joins one time to the next. Give an edge a whole number as its lag: X -> Y [lag=1].")
    edges = [Lagged(a, "->", b, 0, parts["absent"].get((a, b), ())) for a, b in parts["directed"]]
    edges += [*(Lagged(a, "<->", b, 0) for a, b in parts["bidirected"]), *parts["lagged"]]
    way_out = f"Unroll it over fewer than {counted(times, 'time')}."
    limits.require(times, limits.GRAPH_NODES, "times", way_out)
    limits.require(len(static) + (len(nodes) - len(static)) * times, limits.GRAPH_NODES, "nodes", way_out)
    limits.require(len(edges) * times, limits.GRAPH_EDGES, "edges", way_out)
    require_conditions(sum(len(context) for each in edges for context in each.absent) * times, way_out)
    for tail, head in parts["directed"]:
        if head in static and tail not in static:
            raise DocalcError(f"{head} is static, so no one time of {tail} causes it. Remove the edge, or the mark.")

    def at(name: str, time: int) -> str:
        return name if name in static else f"{name}_{time}"

    copies = {name: list(dict.fromkeys(at(name, time) for time in range(times))) for name in nodes}
    _refuse_clashes(copies)
    lags = _parent_lags(parts["lagged"], parts["directed"])
    joined: dict[str, list[Edge]] = {"->": [], "<->": []}
    absent: dict[Edge, Written] = {}
    for each in edges:
        label = [[(name, _lag_of(name, each, lags), state) for name, state in context] for context in each.absent]
        for time in range(each.lag, times):
            joined[each.edge].append(pair := (at(each.tail, time - each.lag), at(each.head, time)))
            # A context that reaches before the first time is not known to hold.
            known = [context for context in label if all(lag <= time for _, lag, _ in context)]
            if known:
                absent[pair] = [[(at(name, time - lag), state) for name, lag, state in context] for context in known]
    return {
        "nodes": [copy for names in copies.values() for copy in names],
        "directed": joined["->"],
        "bidirected": joined["<->"],
        "absent": absent,
        "states": {copy: states for name, states in parts["states"].items() for copy in copies[name]},
        "positions": _in_time_order(copies, static, parts["directed"]),
        **{mark: [copy for name in parts[mark] for copy in copies[name]] for mark in marks if mark != "static"},
    }


def _lag_of(name: str, edge: Lagged, lags: Mapping[str, Mapping[str, set[int]]]) -> int:
    """A context is about the copy of its variable that is another parent of the head."""
    lag, *others = lags[edge.head][name] - ({edge.lag} if name == edge.tail else set())
    if others:
        raise DocalcError(
            f"{name} acts on {edge.head} at several lags, so the label of {edge.tail} -> {edge.head} may mean any of"
            " them. Unroll the graph without it, and then label the edges with graph.replace(absent=...)."
        )
    return lag


def _refuse_clashes(copies: Mapping[str, list[str]]) -> None:
    owners: dict[str, str] = {}
    for name, names in copies.items():
        for copy in names:
            if (other := owners.setdefault(copy, name)) != name:
                raise DocalcError(f"{other} and {name} would both give a node {copy}. Rename one.")


def _in_time_order(
    copies: Mapping[str, list[str]], static: Collection[str], directed: Sequence[Edge]
) -> dict[str, tuple[float, float]]:
    """A row for each variable and a column for each time, in which effects stand a little to the right of causes."""
    rows = [name for name in copies if name not in static]
    depth = dict.fromkeys(rows, 0)
    for tail, head in directed:  # in topological order
        if tail in depth:
            depth[head] = max(depth[head], depth[tail] + 1)
    width = max(depth.values(), default=0) + 2
    places: dict[str, tuple[float, float]] = {
        copy: (time * width + depth[name], 2.0 * row)
        for row, name in enumerate(rows)
        for time, copy in enumerate(copies[name])
    }
    # A static node stands before the first time, above the rows or below them, whichever is nearer to its effects.
    lower = set(rows[(len(rows) + 1) // 2 :])
    below = {tail for tail, head in directed if tail in static and head in lower}
    places |= {name: (-1.0, -2.0 * row) for row, name in enumerate(sorted(set(static) - below), 1)}
    return places | {name: (-1.0, 2.0 * row) for row, name in enumerate(sorted(below), len(rows))}
