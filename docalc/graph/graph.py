"""The graph as users see it: a diagram that can be read, written, drawn and passed to other libraries."""

import re
from os import PathLike
from typing import Any, Self

from docalc.errors import DocalcError
from docalc.files import File
from docalc.graph.diagram import Diagram
from docalc.graph.formats import endings, networkx, peers, tables, text
from docalc.graph.parts import Names as Names
from docalc.graph.parts import as_names as as_names
from docalc.graph.swig import Swig, world_of


class Graph(Diagram):
    """An immutable causal diagram, from text or from lists of pairs and names.

    Args:
        text: dagitty's syntax or its older model code, DOT, GML, GraphML, Mermaid, R's formulas, a model string of
            bnlearn, or Tetrad's text. The keywords add to it.
        directed: Pairs of a cause and its effect.
        bidirected: Pairs with a hidden common cause.
        undirected: Pairs whose edge may point either way, as in a pattern.
        nodes: Further names, which need no edge.
        latent: The nodes that are not observed.
        exposure: The default treatments of the graphical criteria.
        outcome: Their default outcomes.
        adjusted: The nodes that every adjustment set holds.
        selected: The nodes on which the data are conditioned.
        static: The nodes that stay one node when the graph is unrolled.
        lagged: Edges into a later time, each as its tail, "->" or "<->", its head and its lag.
        absent: For some directed edges, the contexts in which they have no effect, as in {("U", "Y"): "A=1"}.
        positions: Where to draw nodes, as a pair of numbers for each name.
        states: For some variables, the labels of all their states.
        is_pattern: Whether the graph stands for a Markov equivalence class, even with no undirected edge.
        kind: "dag", "mag" or "pag". By default what the text says, or "pag" if an edge has a circle.
        partially_directed, nondirected, partially_undirected: The pairs of a PAG's edges `@->`, `@-@` and `@--`.

    Each keyword is also an attribute. `nodes` then has all the names, with causes before their effects, and `cycle`
    has the names along a directed cycle, if there is one.

    >>> dc.Graph("X -> M -> Y; X <-> Y") == dc.Graph(directed=[("X", "M"), ("M", "Y")], bidirected=[("X", "Y")])
    True
    """

    _parse = staticmethod(text.parse)

    @classmethod
    def read(cls, path: File, *, transposed: bool = False) -> Self:
        """The graph in a file.

        Args:
            path: The file. Its ending names the format, and ".gz" may follow.
            transposed: Whether a 1 in a matrix is an edge from its column to its row, as in pcalg.

        >>> dc.Graph.read("examples/front-door.dagitty").bidirected
        ()
        """
        return cls._from_diagram(endings.read_graph(path, transposed))

    def write(self, path: File) -> None:
        """Save the graph, unless the format would lose a name, an edge, a mark, a label or declared states.

        Args:
            path: The file. Its ending names the format, and ".gz" may follow.

        >>> dc.Graph("X -> Y").write("graph.dot")
        >>> dc.Graph.read("graph.dot").directed
        (('X', 'Y'),)
        """
        endings.write_graph(self, path)

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """The graph of an object of networkx.

        Args:
            graph: Any kind of graph. Marks, "pos" and "states" are read from the attributes of its nodes.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> dc.Graph.from_networkx(graph.to_networkx()).project() == graph
        True
        """
        return cls._from_diagram(networkx.from_networkx(graph))

    def to_networkx(self) -> Any:
        """A DiGraph, in which a bidirected edge is a latent parent of its ends.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> sorted(graph.to_networkx())
        ['M', 'U_X_Y', 'X', 'Y']
        """
        return networkx.to_networkx(self)

    @classmethod
    def from_pgmpy(cls, peer: Any) -> Self:
        """The graph of an object of pgmpy.

        Args:
            peer: A DAG, an ADMG or a Bayesian network.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> dc.Graph.from_pgmpy(graph.to_pgmpy()).project() == graph
        True
        """
        return cls._from_diagram(peers.from_pgmpy(peer))

    def to_pgmpy(self) -> Any:
        """A DAG of pgmpy, or an ADMG if there are bidirected edges. Marks become roles, and states attributes.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> type(graph.to_pgmpy()).__name__
        'ADMG'
        """
        return peers.to_pgmpy(self)

    @classmethod
    def from_pyagrum(cls, peer: Any) -> Self:
        """The graph of an object of pyAgrum.

        Args:
            peer: A CausalModel or a BayesNet.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> dc.Graph.from_pyagrum(graph.to_pyagrum()).project() == graph
        True
        """
        return cls._from_diagram(peers.from_pyagrum(peer))

    def to_pyagrum(self) -> Any:
        """A CausalModel of pyAgrum, with a latent variable for each bidirected edge.

        >>> graph = dc.Graph("X -> M -> Y; X <-> Y")
        >>> sorted(graph.to_pyagrum().latentVariablesNames())
        ['U1']
        """
        return peers.to_pyagrum(self)

    def swig(self, settings: Names) -> Swig:
        """The single-world intervention graph for some settings.

        Args:
            settings: What is set, as inside do(): "X=1, M=0", or "X" for any value.

        >>> dc.Graph("X -> M -> Y").swig("M=0").nodes
        ('X', 'M', 'Y(M=0)')
        """
        return Swig(self, settings)

    def d_separated(self, x: Names, y: Names, given: Names = ()) -> bool:
        """Whether `given` blocks every path between x and y. Marks play no part: name all that is conditioned on.

        Args:
            x, y: One name or several. Counterfactuals of one world are read off its `swig`.
            given: The names that are conditioned on.

        >>> dc.Graph("Z -> X -> Y; Z -> Y").d_separated("Y_{X=1}", "X", given="Z")
        True
        """
        sides = as_names(x), as_names(y), as_names(given)
        try:
            return super().d_separated(*sides)
        except DocalcError:
            names = [name for side in sides for name in side]
            if not any(isinstance(name, str) and re.search(r"[_^]\{|\(", name) for name in names):
                raise
        return world_of(self, names).d_separated(*sides)

    def svg(self) -> str:
        """A picture of the graph, as an SVG document.

        >>> dc.Graph("X -> Y").svg()[:4]
        '<svg'
        """
        from docalc.graph.drawing.svg import Drawing  # most runs draw nothing, and start sooner without it

        return Drawing(self).svg()

    def _repr_svg_(self) -> str | None:
        """The picture; or None for a graph past the limits of drawing, which Jupyter then shows as text."""
        try:
            return self.svg()
        except DocalcError:
            return None

    @classmethod
    def _from_diagram(cls, diagram: Diagram) -> Self:
        """Shares the diagram's parts, which are immutable and have been checked."""
        graph = cls.__new__(cls)
        vars(graph).update(vars(diagram))
        return graph


GraphLike = Graph | str | PathLike[str]


def as_written(graph: GraphLike) -> Graph:
    """A graph from what a user may pass for one: a Graph, a file, or text."""
    if isinstance(graph, PathLike) or (isinstance(graph, str) and names_a_file(graph)):
        return Graph.read(graph)
    return graph if isinstance(graph, Graph) else Graph(graph)


def as_graph(graph: GraphLike, cyclic: bool = False, ancestral: bool = False) -> Graph:
    """A graph to reason about, with no lags. It may have a cycle if `cyclic`, and be a MAG or a PAG if `ancestral`."""
    graph = as_written(graph)
    if graph.kind != "dag":
        return graph if ancestral else graph.acyclic()
    return graph if cyclic and not graph.lagged else graph.acyclic()


def read_oriented(path: File, transposed: bool) -> tuple[Graph, bool]:
    """The graph in a file, and whether that held a matrix, which tools write either way round."""
    diagram = endings.read_graph(path, transposed)
    return Graph._from_diagram(diagram), isinstance(diagram, tables.FromMatrix)


def names_a_file(text: str) -> bool:
    """A graph of one node with a dot in its name is of no use, so such text is a path."""
    is_formula = re.search(r"\s~|~\s|^[\w.]+~[\w.+~]*\+|dagify\(", text)
    has_edges = is_formula or any(sign in text for sign in ("->", "<-", " -- ", "@-", "-@", " o-", "-o ", *"{[;\n→←↔"))
    return any(c in text for c in "./\\") and not has_edges
