"""What every criterion starts from: the user's names and the graph's marks, checked and turned into bitsets."""

from collections.abc import Iterator

from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph, GraphLike, Names, as_graph
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.graph import Admg, as_bitsets
from docalc.syntax.grammars import quote


class NameSet(frozenset[str]):
    """A frozenset of names that iterates and prints in sorted order, whatever the hash seed.

    Args:
        names: Any iterable of them.

    >>> print(dc.NameSet(["B", "A"]))
    {A, B}
    """

    __slots__ = ()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(super().__iter__()))

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def __str__(self) -> str:
        return f"{{{', '.join(map(quote, self))}}}"


class Marked:
    """A graph with its marks as bitsets. The data are conditioned on `selected`, and every set holds `adjusted`.

    If it may be `ancestral`, one member stands for a MAG or a PAG, since all have the same separations.
    """

    def __init__(self, graph: GraphLike, ancestral: bool = False, cyclic: bool = False) -> None:
        self.written = graph = as_graph(graph, cyclic, ancestral)
        if graph.kind != "dag":
            from docalc.graph.members import diagram_of  # most graphs are causal diagrams, and start sooner without it

            graph = diagram_of(graph, graph.member)
        self.graph = graph
        self.admg = _with_cycles(graph) if cyclic and graph.cycle else graph.admg
        self.latent, self.adjusted, self.selected = map(self.admg.mask, (graph.latent, graph.adjusted, graph.selected))
        self.conditioned = self.adjusted | self.selected
        self.free = self.admg.nodes & ~(self.latent | self.conditioned)
        self.refuse(self.latent & self.adjusted, "cannot be both latent and adjusted. Remove one of the marks")

    def names(self, nodes: Nodes) -> NameSet:
        """The nodes as a set for the user. A selected node is no column of the data, so it is left out."""
        return NameSet(self.admg.named(nodes & ~self.selected))

    def words(self, nodes: Nodes) -> str:
        return listing(self.admg.named(nodes))

    def refuse(self, nodes: Nodes, complaint: str) -> None:
        if nodes:
            raise DocalcError(f"{self.words(nodes)} {complaint}.")


def _with_cycles(graph: Graph) -> Admg:
    """Walks need no topological order, once each node's ancestors have been found without one."""
    admg = as_bitsets({name: node for node, name in enumerate(graph.nodes)}, graph.directed, graph.bidirected)
    vars(admg)["ancestry"] = [admg.ancestors(node, admg.nodes) for node in singletons(admg.nodes)]
    return admg


class Question(Marked):
    """A marked graph with two ends, x and y, which default to its exposure and its outcome."""

    def __init__(
        self, graph: GraphLike, x: Names | None, y: Names | None, causal: bool = True, ancestral: bool = False
    ) -> None:
        super().__init__(graph, ancestral)
        one, other = ("the treatment", "the outcome") if causal else ("the start", "the end")
        self.x, self.y = self._end(x, one, "exposure"), self._end(y, other, "outcome")
        self.refuse(self.x & self.y, f"cannot be both {one} and {other}")
        self.free &= ~(self.x | self.y)
        if causal:
            self.refuse((self.x | self.y) & self.latent, "cannot be a treatment or an outcome while marked latent")

    def _end(self, names: Names | None, role: str, mark: str) -> Nodes:
        nodes = self.graph.mask(getattr(self.graph, mark) if names is None else names)
        if not nodes:
            raise DocalcError(f"Name {role}, or mark it in the graph, as in {mark[0].upper()} [{mark}].")
        self.refuse(nodes & self.adjusted, f"cannot be {role} while marked adjusted. Remove the mark")
        self.refuse(nodes & self.selected, f"cannot be {role} while marked selected. Remove the mark")
        return nodes
