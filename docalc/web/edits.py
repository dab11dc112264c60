"""The edits that pointer and keyboard make on the drawing. Each gives the graph's new text."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, count
from typing import Any

from docalc import limits
from docalc.checking.moves import unprimed
from docalc.errors import DocalcError, match_name
from docalc.expression import resolve
from docalc.graph.contexts import surviving
from docalc.graph.description import ALL_EDGES, MARKS
from docalc.graph.graph import Graph
from docalc.kernel.graph import Edge, Label
from docalc.kernel.terms import Event, Term
from docalc.search.assumptions import read_assumptions, stated
from docalc.syntax.expressions import respelled
from docalc.syntax.printer import printed
from docalc.web import fields
from docalc.web.canvas import MOST_NODES, draw, laid_out, unit_of
from docalc.web.fields import Fields, Reply, Request, list_of, number_of, text_of
from docalc.web.hand import moves_of, moves_text
from docalc.web.rewriting import SYMMETRIC, rewritten

# A node cannot keep these marks when it gets that one.
_EXCLUDED = {
    "exposure": ("outcome", "latent", "adjusted", "selected"),
    "outcome": ("exposure", "latent", "adjusted", "selected"),
    "latent": ("exposure", "outcome", "adjusted"),
    "adjusted": ("exposure", "outcome", "latent"),
    "selected": ("exposure", "outcome"),
    "static": (),
}


def edit(request: Request) -> Reply:
    """The "fields" that change, and the new "drawing". The request's "edit" has a "kind", with what that kind needs."""
    asked, old = fields.object_of(request, "edit"), fields.graph_of(request)
    kind = match_name(text_of(asked, "kind"), _EDITS, "edit", "the workbench")
    drawing, unit = laid_out(old, unit_of(request))
    # Every node gets a position, or else the whole layout would shift with each edit.
    places = {name: _position(box.centre, unit) for name, box in drawing.boxes.items()} | dict(old.positions)
    graph = _EDITS[kind](_changed(old, positions=places), asked, unit)
    renamed = {old.name(text_of(asked, "node")): text_of(asked, "name").strip()} if kind == "rename" else {}
    changed = {"graph": rewritten(text_of(request, "graph"), graph, renamed)}
    if renamed:
        changed |= _renamed_fields(request, old, graph, renamed)
    elif text_of(request, "query") == fields.marked_effect(old) != fields.marked_effect(graph):
        changed["query"] = fields.marked_effect(graph)
    is_new = kind in ("tidy", "unroll")
    return {
        "fields": changed,
        "drawing": draw(changed | {"unit": None if is_new else {"x": unit.real, "y": unit.imag}}),
        "added": None if is_new else next((name for name in graph.nodes if name not in old.nodes), None),
    }


def _changed(graph: Graph, **parts: Any) -> Graph:
    return graph.replace(is_pattern=graph.is_pattern, **parts)


def _position(point: complex, unit: complex) -> tuple[float, float]:
    """With as many digits as tell one pixel from the next."""
    x, y = (round(at / size, len(f"{size - 1:.0f}")) for at, size in ((point.real, unit.real), (point.imag, unit.imag)))
    return x + 0.0, y + 0.0


def _spot(asked: Request, unit: complex) -> tuple[float, float]:
    return _position(complex(number_of(asked, "x"), number_of(asked, "y")), unit)


def _add(graph: Graph, asked: Request, unit: complex) -> Graph:
    """A node at x and y, with an "edge" to it if it is added "from" another."""
    taken = {name.casefold() for name in graph.nodes}
    name = next(each for each in chain("XYZWMABCD", (f"V{n}" for n in count(1))) if each.casefold() not in taken)
    graph = _changed(graph, nodes=[*graph.nodes, name], positions={**graph.positions, name: _spot(asked, unit)})
    tail = text_of(asked, "from")
    return _connect(graph, {"link": [tail, text_of(asked, "edge"), name]}, unit) if tail else graph


def _move(graph: Graph, asked: Request, unit: complex) -> Graph:
    return _changed(graph, positions={**graph.positions, graph.name(text_of(asked, "node")): _spot(asked, unit)})


def _mark(graph: Graph, asked: Request, _unit: complex) -> Graph:
    """Put the mark on the node, or take it off."""
    name, mark = graph.name(text_of(asked, "node")), match_name(text_of(asked, "mark"), MARKS, "mark", "docalc")
    others = {other: getattr(graph, other) - {name} for other in _EXCLUDED[mark] if name not in getattr(graph, mark)}
    return _changed(graph, **others, **{mark: getattr(graph, mark) ^ {name}})


def _rename(graph: Graph, asked: Request, _unit: complex) -> Graph:
    old, new = graph.name(text_of(asked, "node")), text_of(asked, "name").strip()
    if not new or (new != old and new in graph.nodes):
        raise DocalcError(f"There is a variable {new} already. Choose another name." if new else "Type a name.")
    return _mapped(graph, {name: name for name in graph.nodes} | {old: new})


def _delete(graph: Graph, asked: Request, _unit: complex) -> Graph:
    """A node with its edges, or the edge "link"."""
    if "link" in asked:
        return _without(graph, *_link(graph, asked, "link"))
    gone = graph.name(text_of(asked, "node"))
    return _mapped(graph, {name: name for name in graph.nodes if name != gone})


def _mapped(graph: Graph, names: dict[str, str]) -> Graph:
    """The graph of just these nodes, each under its new name."""

    def pairs(edges: Iterable[Edge]) -> dict[Edge, Edge]:
        return {(a, b): (names[a], names[b]) for a, b in edges if a in names and b in names}

    def label(old: Label) -> Label:
        left = [context for context in old if all(name in names for name, _ in context)]
        return tuple(tuple((names[name], state) for name, state in context) for context in left)

    return _changed(
        graph,
        nodes=[*names.values()],
        **{kind: [*pairs(getattr(graph, kind)).values()] for kind in ALL_EDGES.values()},
        **{mark: [names[name] for name in getattr(graph, mark) if name in names] for mark in MARKS},
        positions={names[name]: place for name, place in graph.positions.items() if name in names},
        states={names[name]: states for name, states in graph.states.items() if name in names},
        absent={new: left for old, new in pairs(graph.absent).items() if (left := label(graph.absent[old]))},
        lagged=[
            (names[tail], edge, names[head], lag, label(absent))
            for tail, edge, head, lag, absent in graph.lagged
            if tail in names and head in names
        ],
    )


def _link(graph: Graph, asked: Request, key: str) -> tuple[str, str, str]:
    if len(link := list_of(asked, key)) != 3:
        raise DocalcError("An edge is two names with its kind between them.")
    return graph.name(link[0]), match_name(link[1], ALL_EDGES, "kind of edge", "docalc"), graph.name(link[2])


def _without(graph: Graph, one: str, edge: str, other: str) -> Graph:
    gone = {(one, other), (other, one)} if edge in SYMMETRIC else {(one, other)}
    left = [pair for pair in getattr(graph, ALL_EDGES[edge]) if pair not in gone]
    arrows = [*(left if edge == "->" else graph.directed), *((e.tail, e.head) for e in graph.lagged if e.edge == "->")]
    # A context can only name a parent.
    labels = [surviving({(e.tail, e.head): e.absent}, arrows).get((e.tail, e.head), ()) for e in graph.lagged]
    lagged = [each._replace(absent=label) for each, label in zip(graph.lagged, labels, strict=True)]
    return _changed(graph, lagged=lagged, **{ALL_EDGES[edge]: left})


def _connect(graph: Graph, asked: Request, _unit: complex) -> Graph:
    """Add the edge "link", perhaps "instead" of another. An arrow against another turns that one round."""
    one, edge, other = _link(graph, asked, "link")
    if one == other:
        raise DocalcError("An edge joins two different variables.")
    rivals = [_link(graph, asked, "instead")] if asked.get("instead") else []
    # A causal diagram may have confounding beside another edge, and a MAG or a PAG may not.
    kinds = [*ALL_EDGES] if graph.kind != "dag" else [] if edge == "<->" else ["->", "--"]
    rivals += [(a, kind, b) for kind in kinds for a, b in ((one, other), (other, one))]
    for a, kind, b in rivals:
        if (a, kind, b) != (one, edge, other) and (a, b) in getattr(graph, ALL_EDGES[kind]):
            graph = _without(graph, a, kind, b)
    return _changed(graph, **{ALL_EDGES[edge]: [*getattr(graph, ALL_EDGES[edge]), (one, other)]})


def _unroll(graph: Graph, asked: Request, _unit: complex) -> Graph:
    limits.require(times := int(number_of(asked, "times")), MOST_NODES, "times to draw")
    return graph.unroll(times)


_EDITS: dict[str, Callable[[Graph, Request, complex], Graph]] = {
    "add": _add,
    "move": _move,
    "rename": _rename,
    "mark": _mark,
    "connect": _connect,
    "delete": _delete,
    "tidy": lambda graph, _asked, _unit: _changed(graph, positions={}),
    "unroll": _unroll,
}


def _renamed_fields(request: Request, graph: Graph, new_graph: Graph, renamed: dict[str, str]) -> Fields:
    """The other fields, with the new name. An entry that cannot be read, or is right as it stands, stays as typed."""

    def name(old: str) -> str:
        return renamed.get(old, old)

    def expression(text: str) -> str:
        new = respelled(resolve(text, graph), name)
        with suppress(DocalcError):  # the x that stood for X may now be a variable of its own
            if resolve(text, new_graph) == new:
                return text
        return printed(new)

    def event(old: Event) -> Event:
        return respelled(Term([old]), name).terms()[0].outcome[0]

    def assumption(text: str) -> str:
        old = read_assumptions(text, graph)
        new = tuple(each._replace(greater=event(each.greater), lesser=event(each.lesser)) for each in old.monotone)
        with suppress(DocalcError):
            if read_assumptions(text, new_graph).monotone == new:
                return text
        return "\n".join(stated(old._replace(monotone=new)))

    def indicator(text: str) -> str:
        missing = fields.indicators_of({"graph": request["graph"], "missing": text})
        return fields.indicators_text({name(variable): name(flag) for variable, flag in missing.items()})

    def tried(change: Callable[[str], str], text: str) -> str:
        with suppress(DocalcError):
            return change(text)
        return text

    def symbol(typed: str) -> str:
        bare = unprimed(typed, graph)
        return name(bare) + typed[len(bare) :]

    moves = [move | {"variables": [*map(symbol, list_of(move, "variables"))]} for move in moves_of(request)]
    changed = {"query": tried(expression, text_of(request, "query")), "moves": moves_text(moves)}
    for field, change in ("sources", expression), ("assume", assumption), ("missing", indicator):
        changed[field] = "\n".join(tried(change, line) for line in text_of(request, field).split("\n"))
    return changed
