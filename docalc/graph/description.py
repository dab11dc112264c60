"""What a file says of a graph in any format: its nodes and edges, and what their attributes mean."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any

from docalc import limits
from docalc.errors import DocalcError, unknown_name
from docalc.graph.lags import confounding_label, read_lags
from docalc.kernel.graph import Edge
from docalc.syntax.grammars import quote

MARKS = ("latent", "exposure", "outcome", "adjusted", "selected", "static")
EDGES = {"->": "directed", "<->": "bidirected", "--": "undirected"}
CIRCLES = {"@->": "partially_directed", "@-@": "nondirected", "@--": "partially_undirected"}  # a PAG's further edges
ALL_EDGES = EDGES | CIRCLES
MIRRORED = {"<-": "->", "<-@": "@->", "--@": "@--"}
KINDS = ("dag", "mag", "pag")
_LATENT = ("latent", "unobserved", "unmeasured", "hidden")
MARK_WORDS = {mark: mark for mark in MARKS} | dict.fromkeys(_LATENT, "latent")
_SPELLINGS = MARK_WORDS | {mark[0]: mark for mark in reversed(MARKS)} | {f"is_{word}": "latent" for word in _LATENT}
_SPELLINGS |= {"u": "latent", "source": "exposure", "target": "outcome"}
_OBSERVED = ("observed", "is_observed", "observable", "measured")
_FALSE = ("0", "0.0", "false", "f", "no", "n")
_UNSET = ("", "nan", "na", "<na>", "none", "null")  # Graphviz and data frames write these for a node with no value
_DOWHY_LABEL = ("label", "unobserved confounders")
_ROLE_KEYS = ("type", "node_type", "nodetype", "kind", "role", "status", "class")
ARROWS = {"↔": "<->", "⟷": "<->", "→": "->", "⟶": "->", "←": "<-", "⟵": "<-"}
EDGE_KINDS = {symbol: symbol for symbol in ("->", "<-", "<->", "--")} | ARROWS
EDGE_KINDS |= {"directed": "->", "bidirected": "<->", "undirected": "--", "-->": "->", "<--": "<-", "---": "--"}
EDGE_KINDS |= {edge.replace("@", sign): edge for edge in (*CIRCLES, "<-@", "--@") for sign in "@o"}
KIND_KEYS = ("edge", "type", "kind", "edge_type")
EDGE_KEYS = ("lag", "absent")
EDGE_WORDS = ("bidirected", "undirected")
_READ_OF_EDGES = {*KIND_KEYS, *EDGE_KEYS, *EDGE_WORDS, "description", "dir", "arrowhead", "arrowtail"}
_DIRECTIONS = ("forward", "back", "both", "none")

Attributes = dict[str, str | None]


@dataclass
class Description:
    """What a text says, before any check of the graph as a whole."""

    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: dict[str, list[Edge]] = field(default_factory=lambda: {symbol: [] for symbol in EDGES})
    is_pattern: bool = False
    absent: list[tuple[Edge, str]] = field(default_factory=list)
    lagged: list[tuple[str, str, str, int, str]] = field(default_factory=list)  # the fields of `Lagged`
    kind: str = ""  # one of KINDS, if the text says which
    unread: list[tuple[str, str]] = field(default_factory=list)  # attributes that resemble a lag or a label
    # Other attributes of edges, such as beta, under each edge with its lag.
    notes: dict[tuple[str, str, str, int], Attributes] = field(default_factory=dict)

    def declare(self, name: str, attributes: Attributes) -> None:
        """A later value replaces an earlier one, as a node's own does DOT's default."""
        for key, value in attributes.items():
            if key == "absent" and "=" in (value or ""):
                raise DocalcError(f'absent stands after the node {name}. Put it after an edge: U -> Y [absent="A=1"].')
            if value is None and key not in _SPELLINGS:
                raise unknown_name(key, MARKS, "mark", "dagitty's syntax")
        self.nodes.setdefault(name, {}).update(attributes)

    def join(self, edge: str, one: Collection[str], other: Collection[str], given: Attributes | None = None) -> None:
        if edge in MIRRORED:
            edge, one, other = MIRRORED[edge], other, one
        limits.require(len(self.edges.setdefault(edge, [])) + len(one) * len(other), limits.GRAPH_EDGES, "edges")
        notes: Attributes = {key: value for key, value in (given or {}).items() if value and key not in _READ_OF_EDGES}
        if notes:
            lags = read_lags(_filled(given or {}, "lag")) or {0}
            limits.require(len(one) * len(other) * len(lags), limits.GRAPH_EDGES, "edges")
            for noted in product(one, [edge], other, lags):
                self.notes[noted] = self.notes.get(noted, {}) | notes
        if given and any(given.get(key) for key in EDGE_KEYS):
            return self._join_with(edge, [*product(one, other)], *(_filled(given, key) for key in EDGE_KEYS))
        self.edges[edge] += product(one, other)

    def _join_with(self, edge: str, pairs: list[Edge], lags: str, label: str) -> None:
        label = "" if label.lower() in _FALSE else label
        if label and edge != "->" and pairs:
            raise confounding_label(*pairs[0])
        if not (times := read_lags(lags or "0")):
            self.unread.append(("lag", lags))
        for lag in times or {0}:
            if lag and edge in CIRCLES:
                raise DocalcError("A PAG's edges have no lags. Give each time its own variable.")
            if lag:
                limits.require(len(self.lagged) + len(pairs), limits.GRAPH_EDGES, "edges")
                self.lagged += [(tail, edge, head, lag, label) for tail, head in pairs]
            else:
                self.edges[edge] += pairs
                self.absent += [(pair, label) for pair in pairs if label]

    def require_declared(self, owner: str) -> None:
        """For a syntax that lists its nodes, where any other name in an edge is a slip."""
        for name in chain(*chain(*self.edges.values())):
            if name not in self.nodes:
                raise unknown_name(name, self.nodes, owner=owner)

    def name_by_labels(self) -> None:
        if names := names_from_labels(self.nodes):
            self.nodes = {names[node]: attributes for node, attributes in self.nodes.items()}
            self.edges = {edge: [(names[a], names[b]) for a, b in pairs] for edge, pairs in self.edges.items()}
            self.absent = [((names[a], names[b]), label) for (a, b), label in self.absent]
            self.lagged = [(names[a], edge, names[b], lag, label) for a, edge, b, lag, label in self.lagged]
            self.notes = {(names[a], edge, names[b], lag): notes for (a, edge, b, lag), notes in self.notes.items()}

    def keywords(self) -> dict[str, Any]:
        """The same, as the keywords that build a graph."""
        marked = {name: {_mark(key, given) for key in given} for name, given in self.nodes.items() if given}
        marks = {mark: [name for name, given in marked.items() if mark in given] for mark in MARKS}
        for key, value in self.unread:
            # In an ordinary graph, delay="2 weeks" is a note like any other. Among lags and labels it is a slip.
            if (
                self.lagged
                or self.absent
                or marks["static"]
                or (key in ("lag", "lags") and read_lags(value.replace("-", "")))
                or ("=" in value and value.split("=")[0].strip() in self.nodes)
            ):
                raise unread_attribute(f"{key}={quote(value, always=True)}")
        edges = {ALL_EDGES[symbol]: pairs for symbol, pairs in self.edges.items()}
        places = {name: place for name, given in self.nodes.items() if (place := given.get("pos"))}
        states = {name: listed for name, given in self.nodes.items() if (listed := given.get("states")) is not None}
        absent: dict[Edge, str] = {}
        for edge, label in self.absent:
            absent[edge] = f"{absent[edge].rstrip('; ')};{label}" if edge in absent else label
        return {
            "absent": absent,
            "lagged": self.lagged,
            "nodes": list(self.nodes),
            "positions": places,
            "states": states,
            "is_pattern": self.is_pattern,
            "kind": self.kind,
            **edges,
            **marks,
        }


def unread_attribute(attribute: str) -> DocalcError:
    return DocalcError(
        f'[{attribute}] after an edge is not read. Write whole numbers from 0 up, as in [lag=1] or [lag="1,2"], or a'
        ' context, as in [absent="A=1"].'
    )


def _filled(attributes: Attributes, key: str) -> str:
    value = attributes.get(key) or ""
    return "" if value.lower() in _UNSET else value


def is_set(attributes: Attributes, key: str) -> bool:
    value = attributes.get(key, "0")
    return value is None or value.lower() not in _FALSE + _UNSET


def _mark(key: str, attributes: Attributes) -> str | None:
    """The mark that an attribute gives, also as DoWhy's observed="no" or as a type such as Tetrad's."""
    value = (attributes[key] or "").lower()
    if key in _SPELLINGS:
        # Keys such as source, e and u have other uses, so only a plain yes makes marks of them.
        is_plain = key in MARK_WORDS or key.startswith("is_") or value in ("", "1", "true", "yes")
        return _SPELLINGS[key] if is_plain and is_set(attributes, key) else None
    is_role = key in _ROLE_KEYS and value.removeprefix("nodetype.") in _LATENT
    return "latent" if is_role or (key in _OBSERVED and value in _FALSE) or (key, value) == _DOWHY_LABEL else None


def edge_kind(edge: str, attributes: Attributes) -> str:
    """The edge that attributes make of an arrow, by naming its kind or by telling DOT how to draw it."""
    if not attributes:
        return edge
    for key in KIND_KEYS:
        if kind := EDGE_KINDS.get((attributes.get(key) or "").lower()):
            return edge if "@" in edge or (edge, kind) in (("<-", "->"), ("<->", "->")) else kind
    if attributes.get("description") == "U":  # causaleffect draws confounding as two such arcs
        return "<->"
    for word in EDGE_WORDS:
        if is_set(attributes, word):
            return EDGE_KINDS[word]
    if edge not in ("->", "--"):
        return edge
    direction = (attributes.get("dir") or ("forward" if edge == "->" else "none")).lower()
    if direction not in _DIRECTIONS:
        raise unknown_name(direction, _DIRECTIONS, "direction", "DOT")
    tail = attributes.get("arrowtail") if direction in ("back", "both") else "none"
    head = attributes.get("arrowhead") if direction in ("forward", "both") else "none"
    left, right = ({"none": "", "odot": "@"}.get(end or "", sign) for end, sign in ((tail, "<"), (head, ">")))
    return {"-": "--", "@-": "@--", "-@": "--@"}.get(f"{left}-{right}", f"{left}-{right}")


def ancestral_kind(attributes: Mapping[str, object]) -> str:
    """The kind, if the attributes of a whole graph call it a MAG or a PAG."""
    kind = str(attributes.get("kind")).strip('"').lower()
    return kind if kind in KINDS[1:] else ""


def names_from_labels(nodes: Mapping[str, Mapping[str, str | None]]) -> dict[str, str]:
    """The names of nodes that a program has numbered, where each has a label of its own."""
    found = {node: label for node, given in nodes.items() if (label := given.get("label") or given.get("name"))}
    numbered = all(re.fullmatch(r"n?\d+", node) for node in nodes)
    return found if numbered and len(set(found.values())) == len(nodes) else {}
