"""Reading and printing dagitty's graph syntax, and DOT, from which it derives."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, pairwise, product
from typing import Any

from lark import Token, Transformer

from docalc import limits
from docalc.errors import DocalcError, unknown_name
from docalc.graph.lags import confounding_label, read_lags
from docalc.kernel.graph import Edge
from docalc.kernel.recursion import Recursion, run
from docalc.syntax.grammars import Syntax, quote, unquote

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
_EDGE_WORDS = ("bidirected", "undirected")
_NEAR_MISSES = ("lags", "delay", "absent_if", "absent_when", "context", "contexts", "present", "static")
_DIRECTIONS = ("forward", "back", "both", "none")
_GRAPH_OPTIONS = ("bb", "label", "layout", "rankdir", "rank", "splines", "overlap", "nodesep", "ranksep", "size")
_HEADERS = ("dag", "pdag", "cpdag", "admg", "mag", "pag", "graph", "digraph", "flowchart", "edges")
_VERBS = ("to", "causes", "affects", "influences")
_LIKE_CIRCLE = r"\w[ \t]+(o(->|--)|(<-|--)o)[ \t]+\w"
# A circle that is typed as o stands between two names and their spaces. Quoted text and comments are passed over.
_TYPED_CIRCLE = (
    r'"(?:[^"\\]|\\.)*+"(?![ \t]*(?:o-|[<-]-o))|(?:#|//)[^\n]*+'
    r'|(?P<before>(?:"(?:[^"\\]|\\.)*+"|[\w.”}])[ \t]*+)(?P<edge>(?<=[ \t])o-[->o]|[<-]-o(?=[ \t]++[\w."“{]))'
)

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
        if names := labels(self.nodes):
            self.nodes = {names[node]: attributes for node, attributes in self.nodes.items()}
            self.edges = {edge: [(names[a], names[b]) for a, b in pairs] for edge, pairs in self.edges.items()}
            self.absent = [((names[a], names[b]), label) for (a, b), label in self.absent]
            self.lagged = [(names[a], edge, names[b], lag, label) for a, edge, b, lag, label in self.lagged]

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
                or ("=" in value and value.split("=")[0].strip() in self.nodes)
            ):
                raise _unread(f"{key}={quote(value, always=True)}")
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


def _unread(attribute: str) -> DocalcError:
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
    for word in _EDGE_WORDS:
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


def labels(nodes: Mapping[str, Mapping[str, str | None]]) -> dict[str, str]:
    """The names of nodes that a program has numbered, where each has a label of its own."""
    found = {node: label for node, given in nodes.items() if (label := given.get("label") or given.get("name"))}
    numbered = all(re.fullmatch(r"n?\d+", node) for node in nodes)
    return found if numbered and len(set(found.values())) == len(nodes) else {}


@dataclass
class _Statement:
    """A chain of ends with an edge between each two; a lone end declares nodes. An end is a name or a group."""

    ends: list["str | list[_Statement]"]
    edges: list[str]
    attributes: Attributes
    keyword: str  # the name, if the statement is one unquoted name
    first: Token | None = None  # the names with which its text begins and ends, if it does
    last: Token | None = None
    after: str = ";"  # what parts it from the statement before: ";", "," or nothing
    option: str = ""  # the key, if the statement is key=value


class _Builder(Transformer[Token, Any]):
    def start(self, parts: list[Any]) -> tuple[str, list[_Statement]]:
        header = re.findall(r"\w+", parts[0].lower()) if len(parts) == 2 else [""]
        return header[header[0] == "strict"], parts[-1]

    def statements(self, parts: list[_Statement | Token]) -> list[_Statement]:
        found, separator = [], ";"
        for part in parts:
            if isinstance(part, _Statement):
                part.after, separator = separator, ""
                found.append(part)
            else:
                separator = "," if part == "," and not separator else ";"
        return found

    def option(self, parts: list[Token]) -> _Statement:
        return _Statement([], [], {}, "", option=str(parts[0]))

    def chain(self, parts: list[Any]) -> _Statement:
        attributes = parts.pop() if isinstance(parts[-1], dict) else {}
        ends = [_unquote(end) if isinstance(end, str) else end for end in parts[::2]]
        keyword = parts[0].lower() if len(parts) == 1 and isinstance(parts[0], str) else ""
        first, last = [end if isinstance(end, Token) else None for end in (parts[0], attributes or parts[-1])]
        return _Statement(ends, [ARROWS.get(edge, edge) for edge in parts[1::2]], attributes, keyword, first, last)

    declare = chain
    attributes = dict

    def attribute(self, parts: list[Any]) -> tuple[str, str | None]:
        return unquote(parts[0]).lower(), _unquote(parts[1]) if parts[1:] else None


def _unquote(token: str) -> str:
    """A backslash at the end of a line continues the text."""
    if "\n" in token:
        token = re.sub(r"(\\\\)|\\\r?\n", r"\1", token)
    elif not token.isascii() and token[0] not in '"“<':
        _refuse_symbols(token)
    return unquote(token)


def _refuse_symbols(name: str) -> None:
    """The grammar lets a name hold most of Unicode, which has hundreds of arrows."""
    for sign in name:
        if sign > "°" and unicodedata.category(sign) in ("So", "Sm", "Co", "Pd", "Pf", "Pi"):
            raise DocalcError(f'{sign!r} is no known arrow. Write ->, or put a name that holds it in "double quotes".')


_SYNTAX = Syntax("graph", _Builder(), {"EDGE": "an edge (->, <-, <->)", "HEADER": "", "_SUBGRAPH": "", "HTML": ""})


def parse(text: str) -> Description:
    typed = text
    if "o-" in text or "-o" in text:
        text = re.sub(_TYPED_CIRCLE, lambda m: m["before"] + m["edge"].replace("o", "@") if m["edge"] else m[0], text)
    kind, statements = _SYNTAX.parse(text)
    if text != typed and kind not in ("", "mag", "pag"):
        kind, statements = _SYNTAX.parse(text := typed)
    if not kind:
        _refuse_unknown_header(statements)
        _refuse_run_ons(text, statements)
    found, is_dot = Description(is_pattern=kind == "pdag"), kind.endswith("graph")
    found.kind = kind if kind in KINDS else "dag" * found.is_pattern

    def visit(group: list[_Statement], defaults: dict[str, Attributes]) -> Recursion[dict[str, None]]:
        named: dict[str, None] = {}
        for statement in _with_node_lists(group) if is_dot else group:
            keyword, attributes = statement.keyword, statement.attributes
            if statement.option and not is_dot and statement.option not in _GRAPH_OPTIONS:
                raise DocalcError(f"{statement.option} = ... is no statement of a graph. Write each edge as A -> B.")
            if keyword in defaults and (is_dot or (keyword == "graph" and "bb" in attributes)):
                defaults = defaults | {keyword: defaults[keyword] | attributes}
                found.kind = found.kind or ancestral_kind(defaults["graph"])
                continue
            ends = []
            for end in statement.ends:
                if isinstance(end, str) and end not in found.nodes:
                    found.declare(end, defaults["node"])
                ends.append({end: None} if isinstance(end, str) else (yield visit(end, defaults)))
                named |= ends[-1]
            if statement.edges:
                _join(found, statement.edges, ends, defaults["edge"] | attributes)
            elif attributes:
                for name in ends[0]:
                    found.declare(name, attributes)
        return named

    run(visit(statements, {"graph": {}, "node": {}, "edge": {}}))
    if "o" in found.nodes and (text != typed or (kind != "pag" and re.search(_LIKE_CIRCLE, text))):
        raise DocalcError("Cannot tell the node o from a PAG's circle. Put spaces round o, or write pag { A @-> B }.")
    _refuse_unread_edges(text, statements, found, bool(kind))
    if is_dot:
        found.name_by_labels()
    return found


def _refuse_unknown_header(statements: list[_Statement]) -> None:
    for one, other in pairwise(statements[:4]):
        if not one.first or one.edges or one.attributes or other.after:
            return
        if other.ends and not (other.first or other.edges or other.attributes):
            raise DocalcError(f"{statements[0].first} is no kind of graph. Begin with dag {{, pdag {{ or digraph {{.")


def _on_one_line(text: str, statements: list[_Statement]) -> Iterator[tuple[_Statement, _Statement]]:
    """Neighbours of which one ends with a name and the other begins with one, with no ; or line end between."""
    for one, other in pairwise(statements):
        if other.after != ";" and one.last and other.first:
            between = text[one.last.end_pos : other.first.start_pos]
            if "\n" not in between and "\r" not in between:
                yield one, other


def _refuse_run_ons(text: str, statements: list[_Statement]) -> None:
    """Within `dag { }`, dagitty reads `Age, Sex -> Lung cancer` as three statements. Nobody who types it means that."""
    for one, other in _on_one_line(text, statements):
        if not other.after:
            written, meant = f"{one.last} {other.first}", f'"{one.last} {other.first}" if that is one name'
            meant += "" if one.edges or other.edges else ", A -> B for an edge"
        elif bool(one.edges) != bool(other.edges or other.attributes):
            written, meant = f"{one.last}, {other.first}", f"{{{one.last} {other.first}}} for a group"
        else:
            continue
        line = other.first and other.first.line
        raise DocalcError(
            f"Cannot tell how {written} on line {line} is meant. Write {meant}, or put ; between two statements."
        )


def _refuse_unread_edges(text: str, statements: list[_Statement], found: Description, has_header: bool) -> None:
    """Edges in words, in a table or in quotes would pass for a list of nodes."""
    if any(verb in found.nodes for verb in _VERBS):
        for _, other in _on_one_line(text, statements):
            if not (other.after or other.attributes) and other.keyword in _VERBS:
                raise DocalcError(f"{other.first} follows a name like an arrow. Write A -> B, or put ; before it.")
    if any(found.edges.values()) or found.lagged:
        _refuse_stray_words(text, statements, found, has_header)
        return
    lone = Counter(str(each.first) for each in statements if each.first and not each.attributes)
    pairs = [other.first.line for _, other in _on_one_line(text, statements) if other.first]
    is_table = not has_header and len(set(pairs)) > 1
    is_quoted = not has_header and re.search(r"->|<-|~|\]\[|→", "".join(lone))
    if is_table or is_quoted or lone.total() > len(lone):
        raise DocalcError("The text seems to list edges, but has no arrow. Write each as A -> B, without quotes.")


def _refuse_stray_words(text: str, statements: list[_Statement], found: Description, has_header: bool) -> None:
    """A header without its brace, a mark without its brackets, and a full stop would each pass for a node."""
    first = statements[0]
    is_header = not has_header and first.keyword in _HEADERS and not first.attributes
    if is_header and not _has_edge(found, str(first.first)):
        raise DocalcError(f"{first.first} begins the text like a header. Write dag {{ ... }}, or the edges alone.")
    if not MARK_WORDS.keys().isdisjoint(map(str.lower, found.nodes)):
        for one, other in _on_one_line(text, statements):
            for word, node in (one, other.first), (other, one.last):
                is_mark = not (other.after or word.attributes) and word.keyword in MARK_WORDS
                if is_mark and not _has_edge(found, str(word.first)):
                    raise DocalcError(f"A mark needs brackets, as in {node} [{word.keyword}].")
    for name in () if has_header else found.nodes:
        if name.endswith(".") and name[:-1] in found.nodes:
            raise DocalcError(f"{name} and {name[:-1]} would be two nodes. End a statement with ; and not a full stop.")


def _has_edge(found: Description, name: str) -> bool:
    return name in chain(*chain(*found.edges.values()), *found.lagged)


def _with_node_lists(group: list[_Statement]) -> list[_Statement]:
    """To Graphviz, `a, b -> c` is one statement, with the same meaning as `{a b} -> c`."""
    merged: list[_Statement] = []
    for statement in group:
        if not (statement.after == "," and statement.first and merged[-1].last):
            merged.append(statement)
            continue
        whole = merged[-1]
        listed = whole.ends.pop()
        if isinstance(listed, str):
            listed = [_Statement([listed], [], {}, "")]
        listed.append(_Statement(statement.ends[:1], [], {}, ""))
        whole.ends += [listed, *statement.ends[1:]]
        whole.edges += statement.edges
        whole.attributes, whole.keyword, whole.last = statement.attributes, "", statement.last
    return merged


def _join(found: Description, edges: list[str], ends: list[dict[str, None]], attributes: Attributes) -> None:
    if marks := [key for key, value in attributes.items() if key in MARKS and (key != "static" or value is None)]:
        raise DocalcError(f"[{marks[0]}] stands after an edge. Give the node its own statement: U [{marks[0]}].")
    for key, value in attributes.items():
        if key in EDGE_KEYS and value is None:
            raise _unread(key)
        if key in _NEAR_MISSES and value:
            found.unread.append((key, value))
    if words := [key for key, value in attributes.items() if value is None and key not in _EDGE_WORDS]:
        raise DocalcError(f"[{words[0]}] after an edge has no meaning. Remove it, and write <-> for confounding.")
    if "invis" not in (attributes.get("style") or ""):  # Such edges only steer DOT's layout.
        for edge, one, other in zip(edges, ends, ends[1:], strict=False):
            found.join(edge_kind(edge, attributes), one, other, attributes)


def text(graph: Description) -> str:
    """The graph as dagitty writes it: a statement a line."""
    # dagitty reads other scripts only in quotes.
    names = {name: quote(name, always=not name.isascii()) for name in graph.nodes}
    edges = {symbol: f"{{}} {symbol} {{}}" for symbol in ALL_EDGES}
    return _written(graph, "pdag {" if graph.is_pattern else f"{graph.kind} {{", names, "{}", edges)


def dot(graph: Description) -> str:
    names = {name: quote(name, always=True) for name in graph.nodes}
    edges = {"->": "{} -> {}", "<->": "{} -> {} [dir=both,style=dashed]", "--": "{} -> {} [dir=none]"}
    for edge, head in zip(CIRCLES, ("normal", "odot", "none"), strict=True):
        edges[edge] = f"{{}} -> {{}} [dir=both,arrowtail=odot,arrowhead={head}]"
    return _written(
        graph, "digraph {" + f"\ngraph [kind={graph.kind}]" * (graph.kind != "dag"), names, "{}=true", edges
    )


def _written(graph: Description, header: str, names: Mapping[str, str], mark: str, edges: Mapping[str, str]) -> str:
    """`mark` and `edges` are the templates for a mark and for each kind of edge."""
    lines = [header]
    for name, given in graph.nodes.items():
        attributes = [
            mark.format(key) if value is None else f"{key}={quote(value, always=True)}" for key, value in given.items()
        ]
        lines.append(names[name] + (f" [{','.join(attributes)}]" if attributes else ""))

    def line(one: str, symbol: str, other: str, lag: int, label: str) -> str:
        plain = edges[symbol].format(names[one], names[other])
        if not (lag or label):
            return plain
        given = ",".join([f"lag={lag}"] * bool(lag) + [f"absent={quote(label, always=True)}"] * bool(label))
        return f"{plain[:-1]},{given}]" if plain.endswith("]") else f"{plain} [{given}]"

    labelled = dict(graph.absent)
    for symbol, pairs in graph.edges.items():
        lines += [line(a, symbol, b, 0, labelled.get((a, b), "") if symbol == "->" else "") for a, b in pairs]
    lines += [line(*each) for each in graph.lagged]
    return "\n".join([*lines, "}"])
