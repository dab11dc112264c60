"""Reading and printing dagitty's graph syntax, and DOT, from which it derives."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, pairwise
from typing import Any

from lark import Token, Transformer

from docalc.errors import DocalcError, placed
from docalc.graph.description import (
    ALL_EDGES,
    ARROWS,
    CIRCLES,
    EDGE_KEYS,
    EDGE_WORDS,
    KINDS,
    MARK_WORDS,
    MARKS,
    Attributes,
    Description,
    ancestral_kind,
    edge_kind,
    unread_attribute,
)
from docalc.kernel.recursion import Recursion, run
from docalc.syntax.grammars import Syntax, quote, unquote

_NEAR_MISSES = ("lags", "delay", "absent_if", "absent_when", "context", "contexts", "present", "static")
_GRAPH_OPTIONS = ("bb", "label", "layout", "rankdir", "rank", "splines", "overlap", "nodesep", "ranksep", "size")
_HEADERS = ("dag", "pdag", "cpdag", "admg", "mag", "pag", "graph", "digraph", "flowchart", "edges")
_VERBS = ("to", "causes", "affects", "influences")
_LIKE_CIRCLE = r"\w[ \t]+(o(->|--)|(<-|--)o)[ \t]+\w"
# A circle that is typed as o stands between two names and their spaces. Quoted text and comments are passed over.
_TYPED_CIRCLE = (
    r'"(?:[^"\\]|\\.)*+"(?![ \t]*(?:o-|[<-]-o))|(?:#|//)[^\n]*+'
    r'|(?P<before>(?:"(?:[^"\\]|\\.)*+"|[\w.”}])[ \t]*+)(?P<edge>(?<=[ \t])o-[->o]|[<-]-o(?=[ \t]++[\w."“{]))'
)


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
        raise placed(
            f"Cannot tell how {written} on line {line} is meant. Write {meant}, or put ; between two statements.",
            text,
            (other.first and other.first.start_pos) or 0,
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
            raise unread_attribute(key)
        if value and key not in EDGE_KEYS and (key in _NEAR_MISSES or get_close_matches(key, ["absent"], cutoff=0.8)):
            found.unread.append((key, value))
    if words := [key for key, value in attributes.items() if value is None and key not in EDGE_WORDS]:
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
        notes = graph.notes.get((one, symbol, other, lag), {}).items() if graph.notes else ()
        if not (lag or label or notes):
            return plain
        read = [f"lag={lag}"] * bool(lag) + [f"absent={quote(label, always=True)}"] * bool(label)
        given = ",".join(read + [f"{quote(key)}={quote(value or '', always=True)}" for key, value in notes])
        return f"{plain[:-1]},{given}]" if plain.endswith("]") else f"{plain} [{given}]"

    labelled = dict(graph.absent)
    for symbol, pairs in graph.edges.items():
        lines += [line(a, symbol, b, 0, labelled.get((a, b), "") if symbol == "->" else "") for a, b in pairs]
    lines += [line(*each) for each in graph.lagged]
    return "\n".join([*lines, "}"])
