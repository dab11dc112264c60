"""Mermaid's flowcharts. A node is known by its identifier, and a class named like a mark gives that mark."""

import re

from docalc.errors import DocalcError
from docalc.graph.description import MARK_WORDS, Description
from docalc.syntax.grammars import Syntax

_WORDS = {"ID": "a name", "LINK": "a link (-->, <-->, ---)", "_END": "a line end", "_HEADER": "'flowchart'"}
_WORDS |= dict.fromkeys(["SHAPE", "SUBGRAPH", "_CLASS", "_LOOKS", "LINK_TEXT"], "")
_SYNTAX = Syntax("mermaid", None, _WORDS, noun="flowchart")


def parse(text: str) -> Description:
    tree, found = _SYNTAX.parse(text), Description()
    for chain in tree.find_data("chain"):
        ends = [[_node(found, *node.children) for node in nodes.children] for nodes in chain.children[::2]]
        for link, one, other in zip(chain.children[1::2], ends, ends[1:], strict=False):
            if not link.children[0].endswith("~"):  # Such links only steer the layout.
                found.join(_edge(link.children[0]), one, other)
    for statement in tree.find_data("classes"):
        *names, style = map(str, statement.children)
        for name in names:
            if style.lower() in MARK_WORDS and name not in found.nodes:
                raise DocalcError(f"The class {style} is given to {name}, which is no node of the chart.")
            if name in found.nodes:
                _node(found, name, None, style)
    for statement in tree.find_data("subgraph"):
        if (name := statement.children[0].removeprefix("subgraph").partition("[")[0].strip()) in found.nodes:
            raise DocalcError(f"{name} is a subgraph, and so no variable. Link the nodes in it, as in A & B --> C.")
    for link in tree.find_data("link"):
        if written := re.search(r"(?i)\b(lag|absent)\s*=", "".join(map(str, link.children))):
            raise DocalcError(f"A link's text is only shown. Write the graph as A -> B [{written[1].lower()}=...].")
        # Mermaid shows U as the link's text in X <-- U --> Y, which people type for a common cause.
        caption = str(link.children[0]).strip("<>-=. ")
        if caption in found.nodes or (caption and link.children[0].startswith("<")):
            raise DocalcError(
                f"In {link.children[0]}, {caption} is the link's text and no node. "
                "Give each edge a link of its own, and put a text between bars: A -->|text| B."
            )
    found.name_by_labels()
    folded = set(map(str.casefold, found.nodes))
    for name, given in found.nodes.items():
        if (label := given.get("label")) and name.casefold() != label.casefold() in folded:
            raise DocalcError(f"The node {name} shows the text {label}, which is another node's name. Rename one.")
    return found


def _node(found: Description, name: str, shape: str | None, style: str | None) -> str:
    found.declare(name := str(name), {"label": shape.strip('[](){}>/\\" ')} if shape else {})
    if style and style.lower() in MARK_WORDS:
        found.declare(name, {style.lower(): None})
    return name


def _edge(link: str) -> str:
    if link[0] not in "xo" and link[-1] == ">":
        return "<->" if link[0] == "<" else "->"
    # A dotted line without heads often stands for confounding, and so is not taken for an undirected edge.
    if re.fullmatch(r"(--|==).*[-=]", link):
        return "--"
    raise DocalcError(f"The link {link} has no one causal meaning. Write -->, or <--> for confounding.")
