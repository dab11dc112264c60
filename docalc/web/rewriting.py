"""A changed graph as text, with what the old text held beyond the graph: its order, comments and other attributes."""

import re

from docalc.graph import dagitty
from docalc.graph.description import MARKS, Attributes, Description
from docalc.graph.diagram import describe
from docalc.graph.graph import Graph
from docalc.syntax.grammars import QUOTED, quote
from docalc.web.fields import description_of

SYMMETRIC = ("<->", "--", "@-@")
_MERMAID = re.compile(r"(?m)^[ \t]*(flowchart|graph)[ \t]+(LR|RL|TB|TD|BT)\b(?!\s*\{)")
_COMMENT = re.compile(rf"{QUOTED}|“[^“”]*”|((?:#|//)[^\r\n]*|/\*[\s\S]*?\*/)")


def rewritten(text: str, graph: Graph, renamed: dict[str, str] | None = None) -> str:
    """In dagitty's syntax, whatever that of the old text."""
    old, new = description_of(text), describe(graph)
    now = {name: name for name in old.nodes} | (renamed or {})
    kept = {now[name]: _unread(attributes) for name, attributes in old.nodes.items() if now[name] in new.nodes}
    new.nodes = {name: kept.get(name, {}) | new.nodes[name] for name in kept | new.nodes}
    for (one, edge, other, lag), notes in old.notes.items():
        ends = now.get(one, one), now.get(other, other)
        for a, b in (ends, ends[::-1]) if edge in SYMMETRIC and not lag else (ends,):
            new.notes[a, edge, b, lag] = notes
    order = {name: place for place, name in enumerate(new.nodes)}
    for pairs in new.edges.values():
        pairs.sort(key=lambda pair: (order[pair[0]], order[pair[1]]))
    return "\n".join([*_comments(text), dagitty.text(new)])


def _comments(text: str) -> list[str]:
    if _MERMAID.search(text):  # where # begins a colour
        return [f"#{comment}" for comment in re.findall(r"(?m)^[ \t]*%%(?!\{)(.*)", text)]
    return [*filter(None, _COMMENT.findall(text))]


def _unread(attributes: Attributes) -> Attributes:
    """Those that say nothing to docalc, such as a node's colour."""

    def is_mark(key: str) -> bool:
        return any(map(Description({"node": {key: attributes[key]}}).keywords().get, MARKS))

    others = [key for key in attributes if key not in ("pos", "states", *MARKS) and not is_mark(key)]
    return {quote(key): attributes[key] for key in others}
