"""Graphs to and from networkx, and by way of it GML and GraphML.

A bidirected edge travels as a latent parent of its two ends, so that other tools see the right causal DAG. Of a MAG
or a PAG, each edge is one arc with its `kind`.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from docalc.errors import DocalcError
from docalc.graph.contexts import label_text
from docalc.graph.description import (
    ALL_EDGES,
    MARKS,
    Attributes,
    Description,
    ancestral_kind,
    edge_kind,
    is_set,
    names_from_labels,
)
from docalc.graph.diagram import Diagram
from docalc.graph.lags import not_unrolled

Language = Literal["GML", "GraphML"]


def to_networkx(graph: Diagram) -> Any:
    import networkx as nx

    if graph.lagged:
        raise not_unrolled(graph.lagged[0])
    digraph = nx.DiGraph()
    for name in graph.nodes:
        digraph.add_node(name, **{mark: True for mark in MARKS if name in getattr(graph, mark)})
    nx.set_node_attributes(digraph, dict(graph.positions), "pos")
    nx.set_node_attributes(digraph, dict(graph.states), "states")
    if graph.kind != "dag":
        digraph.graph["kind"] = graph.kind
        for symbol, word in ALL_EDGES.items():
            digraph.add_edges_from(getattr(graph, word), kind=symbol)
        return digraph
    digraph.add_edges_from(graph.directed)
    nx.set_edge_attributes(digraph, {edge: label_text(label) for edge, label in graph.absent.items()}, "absent")
    for one, other in graph.undirected:
        if digraph.has_edge(one, other) or digraph.has_edge(other, one):
            raise DocalcError(f"{one} and {other} have both a directed and an undirected edge. Remove one.")
        digraph.add_edges_from([(one, other), (other, one)], kind="undirected")
    for one, other in graph.bidirected:
        parent = f"U_{one}_{other}"
        while parent in digraph:
            parent += "_"
        digraph.add_node(parent, latent=True, bidirected=True)
        digraph.add_edges_from([(parent, one), (parent, other)])
    return digraph


def from_networkx(source: Any) -> Diagram:
    import networkx as nx

    require_kind(source, nx.Graph, "a networkx graph")
    return Diagram(**_description(source, node_names(source)).keywords())


def require_kind(peer: Any, kind: Any, words: str) -> None:
    if not isinstance(peer, kind):
        raise DocalcError(f"Expected {words}, not {type(peer).__name__}.")


def node_names(nodes: Iterable[Any], spell: Callable[[Any], str] = str) -> dict[Any, str]:
    """A distinct name for each node of another library's graph."""
    names = {node: spell(node) for node in nodes}
    if len(set(names.values())) < len(names):
        ((twice, _),) = Counter(names.values()).most_common(1)
        raise DocalcError(f"Two nodes print alike: they are both called {twice!r}. Rename one.")
    return names


def _description(source: Any, names: Mapping[Any, str]) -> Description:
    found = Description(kind=ancestral_kind(source.graph))
    nodes = {node: _attributes(source, "node_default", given) for node, given in source.nodes(data=True)}
    for node in getattr(source, "latents", ()):  # pgmpy's graphs
        nodes[node]["latent"] = "true"
    flagged = [node for node in nodes if is_set(nodes[node], "bidirected") and source.is_directed()]
    stand_ins = {node for node in flagged if not source.pred[node] and len(source.succ[node]) == 2}
    for node, attributes in nodes.items():
        if node in stand_ins:
            one, other = source.succ[node]
            found.join("<->", [names[one]], [names[other]])
        else:
            found.declare(names[node], attributes)
    for one, other, given in source.edges(data=True):
        if one not in stand_ins:
            arrow = "->" if source.is_directed() else "--"
            attributes = _attributes(source, "edge_default", given)
            found.join(edge_kind(arrow, attributes), [names[one]], [names[other]], attributes)
    return found


def _attributes(source: Any, defaults: str, given: Mapping[Any, Any]) -> Attributes:
    """As text, the way that dagitty's syntax has them."""
    merged = {**source.graph.get(defaults, {}), **given}
    if "cpt" in merged:  # The labels of a network's table are no declaration of its graph.
        merged.pop("states", None)
    for key in ("pos", "states"):
        if isinstance(listed := merged.get(key), Iterable) and not isinstance(listed, str):
            if any("," in str(item) for item in listed):
                raise DocalcError(f"The attribute {key} is {listed!r}. Its items must hold no comma.")
            merged[key] = ",".join(map(str, listed))
    texts = {str(key).lower(): str(value) for key, value in merged.items() if value is not None}
    # pydot leaves the quotes on. A label may begin or end with quotes of its own.
    return {key: text if key == "absent" and '"' in text[1:-1] else text.strip('"') for key, text in texts.items()}


def write(graph: Diagram, language: Language) -> str:
    import networkx as nx

    digraph = to_networkx(graph)
    nx.set_node_attributes(digraph, {name: f"{x},{y}" for name, (x, y) in graph.positions.items()}, "pos")
    nx.set_node_attributes(digraph, {name: ",".join(labels) for name, labels in graph.states.items()}, "states")
    lines = nx.generate_gml(digraph) if language == "GML" else nx.generate_graphml(digraph, named_key_ids=True)
    return "\n".join(lines)


def read(text: str, language: Language) -> Diagram:
    return Diagram(**parse(text, language).keywords())


def parse(text: str, language: Language | None = None) -> Description:
    import networkx as nx

    language = language or ("GraphML" if text.startswith("<") else "GML")
    try:
        with warnings.catch_warnings(action="ignore"):
            source = nx.parse_gml(text, label=None) if language == "GML" else nx.parse_graphml(text.lstrip())
    except Exception as error:  # networkx's readers let all kinds through on a damaged file
        raise DocalcError(f"This is not valid {language}: {str(error)[:200]}.") from None
    nodes = {str(node): {key: str(value) for key, value in given.items()} for node, given in source.nodes(data=True)}
    labels = names_from_labels(nodes)
    return _description(source, node_names(source, lambda node: labels.get(str(node), str(node))))
