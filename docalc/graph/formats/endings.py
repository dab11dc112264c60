"""Diagram files, whose format follows their ending."""

from collections.abc import Callable
from functools import partial

from docalc.errors import DocalcError, listing, reworded
from docalc.files import File, as_path, read_text, require_readable, write_text
from docalc.graph import dagitty
from docalc.graph.description import MARKS
from docalc.graph.diagram import Diagram, describe
from docalc.graph.formats import networkx, tables
from docalc.graph.formats.text import parse

Format = tuple[Callable[[str], Diagram], Callable[[Diagram], str]]


def _read_text(text: str) -> Diagram:
    return Diagram(**parse(text).keywords())


_DAGITTY: Format = _read_text, str
_DOT: Format = _read_text, lambda graph: dagitty.dot(describe(graph))
_PAIRS: Format = partial(tables.read, header=False), partial(tables.edge_list, separator=" ", header=False)
# The first ending that fits counts.
_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".dagitty", ".dag", ".txt"], _DAGITTY),
    **dict.fromkeys([".dot", ".gv"], _DOT),
    ".gml": (partial(networkx.read, language="GML"), partial(networkx.write, language="GML")),
    ".graphml": (partial(networkx.read, language="GraphML"), partial(networkx.write, language="GraphML")),
    ".pag.csv": (partial(tables.read, pag=True), tables.pag_matrix),
    ".matrix.csv": (tables.read, partial(tables.matrix, separator=",")),
    ".matrix.tsv": (tables.read, partial(tables.matrix, separator="\t")),
    ".csv": (tables.read, partial(tables.edge_list, separator=",")),
    ".tsv": (tables.read, partial(tables.edge_list, separator="\t")),
    **dict.fromkeys([".edges", ".edgelist"], _PAIRS),
}


def _format(file: File) -> Format | None:
    name = as_path(file).name.lower().removesuffix(".gz")
    return next((found for ending, found in _FORMATS.items() if name.endswith(ending)), None)


def read_graph(file: File, transposed: bool = False) -> Diagram:
    """A file with any other ending is read as a graph's text."""
    return graph_in(read_text(file), file, transposed)


def graph_in(text: str, file: File, transposed: bool = False) -> Diagram:
    """The graph in the text of a file, whose name only tells the format."""
    read, _ = _format(file) or _DAGITTY
    with reworded(f"{file}: "):
        graph = read(text)
    if not graph.nodes:
        raise DocalcError(f"{file}: The file names no node. Export the graph again.")
    if read is _read_text and not (any(graph.edges.values()) or graph.lagged or any(sign in text for sign in "{[;:~@")):
        raise DocalcError(f"{file}: The file has no edge. Write each as A -> B, or name a list of pairs *.edges.")
    if not transposed:
        return graph
    if not isinstance(graph, tables.FromMatrix):
        raise DocalcError(f"{file} holds no adjacency matrix, so it cannot be read transposed.")
    return graph.replace(directed=[edge[::-1] for edge in graph.directed])


def write_graph(graph: Diagram, file: File) -> None:
    """Write the graph only if it reads back the same."""
    if not (found := _format(file)):
        raise DocalcError(f"The ending of {file} names no graph format. The endings are {listing(_FORMATS, 20)}.")
    read, write = found
    text = write(graph).removesuffix("\n") + "\n"
    require_readable(file, text, "An .edges or a .dagitty file is the shortest.")
    try:
        copy = graph if found is _DAGITTY else read(text)
        lost = "" if copy == graph else _lost(graph, copy)
    except DocalcError as error:
        lost = f"these names, as it would not read back ({error})"
    if lost:
        raise DocalcError(f"The format of {file} cannot hold {lost}. Write a .dagitty file instead.")
    write_text(file, text)


def _lost(graph: Diagram, copy: Diagram) -> str:
    if (graph.kind == "dag") != (copy.kind == "dag"):
        return f"that the graph is a {graph.kind.upper()}"
    if names := sorted(set(graph.nodes) - set(copy.nodes)):
        return f"the names {listing(map(repr, names))}"
    lost = [f"{one} <-> {other}" for one, other in sorted(set(graph.bidirected) - set(copy.bidirected))]
    for mark in MARKS:
        lost += [f"{name} [{mark}]" for name in sorted(getattr(graph, mark) - getattr(copy, mark))]
    lost += [f"the states of {name}" for name in graph.states if graph.states[name] != copy.states.get(name)]
    lost += [f"the label of {a} -> {b}" for (a, b), label in graph.absent.items() if label != copy.absent.get((a, b))]
    lost += map(str, sorted(set(graph.lagged) - set(copy.lagged)))
    return listing(lost) or "two edges between the same nodes"
