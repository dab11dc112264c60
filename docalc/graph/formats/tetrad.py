"""Graphs as Tetrad and causal-learn print them."""

import re

from docalc.errors import DocalcError
from docalc.graph.description import EDGE_KINDS, Description
from docalc.graph.diagram import Diagram
from docalc.syntax.grammars import Syntax

_WORDS = {"_NODES": "'Graph Nodes:'", "_EDGES": "'Graph Edges:'", "_COUNT": "a number such as '1.'", "WORD": "a name"}
_SYNTAX = Syntax(
    "tetrad", None, _WORDS | {"EDGE": "an edge (-->, <->, ---)", "NOTES": "", "ATTRIBUTES": ""}, noun="graph"
)


def parse(text: str) -> Description:
    if re.search(r"^(Ambiguous|Underline|Dotted underline) triples", text, re.MULTILINE):
        raise DocalcError("The graph lists ambiguous or underlined triples, so its edges alone are not what was found.")
    tree, found = _SYNTAX.parse(text), Description()
    for node in tree.children[0].children:
        found.declare(str(node.children[0]), {} if node.data == "measured" else {str(node.data): None})
    edges = [list(map(str, edge.children)) for edge in tree.find_data("edge")]
    if len(edges) < len(re.findall(r"^[ \t]*[0-9]+\. ", text, re.MULTILINE)):
        raise DocalcError("Edges stand below the graph's attributes. Give one graph, with its edges in one list.")
    for one, edge, other, *notes in edges:
        if "o" in edge or (notes and not notes[0].startswith("[")):
            found.kind = "pag"
        found.join(EDGE_KINDS[edge], [one], [other])
    found.require_declared("the list under 'Graph Nodes:'")
    if found.edges["<->"] and not found.kind:
        _refuse_possible_mag(Diagram(**found.keywords()))
    return found


def _refuse_possible_mag(graph: Diagram) -> None:
    """Tetrad prints a MAG, or a PAG with no circle left, just as it does a diagram with correlated errors.

    A MAG has no latent nodes, no cycle, and no <-> between a node and its ancestor. Its A --> B may hide confounding,
    unless the edge is visible (Zhang, 2008), as it is where an edge points into A from a node not adjacent to B.
    """
    both = [*graph.bidirected, *(edge[::-1] for edge in graph.bidirected)]
    if graph.latent or graph.cycle or any(one in graph.ancestors(other) for one, other in both):
        return
    into: dict[str, set[str]] = {name: set() for name in graph.nodes}
    for tail, head in (*graph.directed, *both):
        into[head].add(tail)
    for tail, head in graph.directed:
        if all(other in into[head] or head in into[other] for other in into[tail]):
            raise DocalcError(
                f"This may be a MAG or a PAG, in which {tail} --> {head} may hide confounding. "
                "Say which it is: write its edges with -> and <->, inside mag { } or, for a causal diagram, dag { }."
            )
