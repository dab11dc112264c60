"""A causal diagram: named nodes, edges and dagitty's marks."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, NoReturn, Self

from docalc.errors import DocalcError, listing, match_name
from docalc.graph import checks, contexts, dagitty, lags
from docalc.graph.d_separation import Separations
from docalc.graph.description import ALL_EDGES, MARKS, Attributes, Description
from docalc.graph.parts import Names as Names
from docalc.graph.parts import Parts, as_names, attributes
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg, Edge, Edges, MixedGraph, numbered
from docalc.kernel.projection import project
from docalc.syntax.times import names_in_range


class Diagram(MixedGraph):
    """An immutable causal diagram. `Graph` adds files, pictures and other libraries."""

    nodes: tuple[str, ...]  # in topological order, ties by name; with a cycle, by name alone
    cycle: tuple[str, ...]  # the nodes along one directed cycle, if there is any
    undirected: tuple[Edge, ...]
    partially_directed: tuple[Edge, ...] = ()  # a PAG's edges @->, @-@ and @--
    nondirected: tuple[Edge, ...] = ()
    partially_undirected: tuple[Edge, ...] = ()
    is_pattern: bool  # it stands for a class of DAGs with nothing hidden, even if that is a class of one
    latent: frozenset[str]
    exposure: frozenset[str]
    outcome: frozenset[str]
    adjusted: frozenset[str]
    selected: frozenset[str]
    static: frozenset[str]  # the nodes that do not change over time
    lagged: tuple[lags.Lagged, ...] = ()
    positions: Mapping[str, tuple[float, float]]
    _admg: Admg
    _parse = staticmethod(dagitty.parse)

    def __init__(
        self,
        text: str = "",
        *,
        directed: Iterable[Sequence[str]] = (),
        bidirected: Iterable[Sequence[str]] = (),
        undirected: Iterable[Sequence[str]] = (),
        nodes: Names = (),
        latent: Names = (),
        exposure: Names = (),
        outcome: Names = (),
        adjusted: Names = (),
        selected: Names = (),
        static: Names = (),
        lagged: Iterable[Sequence[Any]] = (),
        absent: Mapping[Edge, contexts.Written] | None = None,
        positions: Mapping[str, tuple[float, float]] | None = None,
        states: Mapping[str, str | Iterable[object]] | None = None,
        is_pattern: bool = False,
        kind: str = "",
        partially_directed: Iterable[Sequence[str]] = (),
        nondirected: Iterable[Sequence[str]] = (),
        partially_undirected: Iterable[Sequence[str]] = (),
    ) -> None:
        parts = Parts.of(locals())  # the keywords, by name
        if not isinstance(text, str):
            raise DocalcError('Graph takes text such as "X -> Y", or directed=[("X", "Y")]. Graph.read opens a file.')
        if text:
            parts = parts.added_to(Parts.of(self._parse(text).keywords()))
        vars(self).update(attributes(parts))

    @cached_property
    def directed(self) -> tuple[Edge, ...]:
        """The edges `->`, each as its tail and its head."""
        names = self.nodes
        return tuple((names[a], names[b]) for a, below in enumerate(self._admg.children) for b in members(below))

    @cached_property
    def bidirected(self) -> tuple[Edge, ...]:
        """The edges `<->`, each once, in the order of `nodes`."""
        names = self.nodes
        return tuple((names[a], names[b]) for a, ends in enumerate(self._admg.siblings) for b in members(ends) if a < b)

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The nodes that are not marked latent."""
        return tuple(name for name in self.nodes if name not in self.latent)

    @property
    def admg(self) -> Admg:
        """The graph on bitsets, latent nodes included. A pattern has none, and nor has a graph with a cycle."""
        self.acyclic()
        if self.undirected:
            edges = listing(f"{one} -- {other}" for one, other in self.undirected)
            raise DocalcError(f"This needs every edge to have a direction. Orient {edges}.")
        return self._admg

    @cached_property
    def member(self) -> Edges:
        """The directed and the bidirected edges of one MAG that a PAG stands for. Raises DocalcError if it has none."""
        from docalc.graph.members import find_member  # most graphs are causal diagrams, and start sooner without it

        return find_member(self)

    @cached_property
    def representative(self) -> Admg:
        """A graph on bitsets with the same separations: `admg`, or for a MAG or a PAG the `member`."""
        return self.admg if self.kind == "dag" else numbered(self.nodes, *self.member)

    @property
    def _arrows(self) -> Admg:
        """As `admg`, for work that needs no topological order and so allows a cycle."""
        return self._admg if self.cycle else self.admg

    def acyclic(self) -> Self:
        """The graph itself. Raises DocalcError if it has a cycle or lags, or is a MAG or a PAG.

        >>> dc.Graph("X -> Y").acyclic().nodes
        ('X', 'Y')
        """
        if self.kind != "dag":
            raise DocalcError(
                f"This needs a causal diagram, and the graph is a {self.kind.upper()}, whose edges mean something else."
                " Give a DAG, with <-> for confounding."
            )
        if self.lagged:
            raise lags.not_unrolled(self.lagged[0])
        if self.cycle:
            raise checks.cycle_error(self.cycle)
        return self

    def unroll(self, times: int) -> Self:
        """The graph with a copy of each node for each time, `X_0` to `X_{times - 1}`. A static node stays one node.

        Args:
            times: How many times there are. Nothing happens before the first.

        >>> dc.Graph("Load -> Dose; Dose -> Load [lag=1]").unroll(2).directed
        (('Load_0', 'Dose_0'), ('Dose_0', 'Load_1'), ('Load_1', 'Dose_1'))
        """
        if self.is_pattern or self.kind != "dag":
            raise DocalcError("A class of graphs cannot be unrolled. Give one causal diagram, with -> and <-> alone.")
        return type(self)(**lags.unrolled(self._parts(), MARKS, times))

    def name(self, typed: str) -> str:
        """The node that a user means, matching letter case where only one fits.

        Args:
            typed: The name as typed.

        >>> dc.Graph("Age -> Y").name("age")
        'Age'
        """
        return match_name(typed, self._admg.number)

    def mask(self, names: Names) -> Nodes:
        """One name or several, as a user typed them, as a bitset over `admg`.

        Args:
            names: One name or several. `Dose_0..2` stands for each time from the first to the last.

        >>> bin(dc.Graph("X -> M -> Y").mask(["X", "Y"]))
        '0b101'
        """
        number, nodes = self._admg.number, 0
        for name in names if type(names) is tuple else as_names(names):
            try:
                nodes |= 1 << number[name]
            except (KeyError, TypeError):
                nodes |= sum(1 << number[self.name(each)] for each in names_in_range(name) or [name])
        return nodes

    def d_separated(self, x: Names, y: Names, given: Names = ()) -> bool:
        """Whether `given` blocks every path between x and y. Marks play no part: name all that is conditioned on.

        Args:
            x: One name or several.
            y: One name or several.
            given: The names that are conditioned on.

        >>> dc.Graph("X -> M -> Y").d_separated("X", "Y", given="M")
        True
        """
        xs, ys, zs = self.mask(x), self.mask(y), self.mask(given)
        if overlap := xs & ys | (xs | ys) & zs:
            raise DocalcError(f"{listing(self._admg.named(overlap))} cannot stand in two of x, y and given.")
        if self.kind != "dag":
            xs, ys, zs = (self.representative.mask(self._admg.named(nodes)) for nodes in (xs, ys, zs))
        return self._separations.separated(xs, ys, zs)

    @cached_property
    def _separations(self) -> Separations:
        return Separations(self.representative)

    def parents(self, names: Names) -> tuple[str, ...]:
        """The nodes with a directed edge into one of these.

        Args:
            names: One name or several.

        >>> dc.Graph("X -> M -> Y").parents("Y")
        ('M',)
        """
        return self._admg.named(self._at_one_time.parents_of(self.mask(names)))

    def children(self, names: Names) -> tuple[str, ...]:
        """The nodes with a directed edge from one of these.

        Args:
            names: One name or several.

        >>> dc.Graph("X -> M -> Y").children("X")
        ('M',)
        """
        return self._admg.named(self._at_one_time.children_of(self.mask(names)))

    @property
    def _at_one_time(self) -> Admg:
        return self.admg if self.lagged else self._admg

    def ancestors(self, names: Names) -> tuple[str, ...]:
        """The nodes themselves and all with a directed path to one of them.

        Args:
            names: One name or several.

        >>> dc.Graph("X -> M -> Y").ancestors("M")
        ('X', 'M')
        """
        return self._arrows.named(self._arrows.ancestors(self.mask(names), self._admg.nodes))

    def descendants(self, names: Names) -> tuple[str, ...]:
        """The nodes themselves and all that a directed path from one of them reaches.

        Args:
            names: One name or several.

        >>> dc.Graph("X -> M -> Y").descendants("M")
        ('M', 'Y')
        """
        return self._arrows.named(self._arrows.descendants(self.mask(names)))

    def possible_descendants(self, names: Names) -> tuple[str, ...]:
        """As `descendants`, also for a MAG or a PAG, in which each circle may be a tail or an arrowhead.

        Args:
            names: One name or several.

        >>> dc.Graph("pag { A @-> X; B @-> X; X -> Y }").possible_descendants("A")
        ('A', 'X', 'Y')
        """
        if self.kind == "dag":
            return self.descendants(names)
        from docalc.kernel.pag import Pag

        return self._admg.named(Pag.of(self.nodes, self.edges).possible.descendants(self.mask(names)))

    def districts(self) -> tuple[tuple[str, ...], ...]:
        """The c-components: the sets of observed nodes that confounding joins.

        >>> dc.Graph("X -> M -> Y; X <-> Y").districts()
        (('X', 'Y'), ('M',))
        """
        admg = self.project().admg
        return tuple(map(admg.named, admg.districts(admg.nodes)))

    def project(self, keep: Names | None = None) -> Self:
        """The latent projection (Verma and Pearl): what the graph says about some of its nodes.

        Args:
            keep: The names to keep; by default the observed nodes.

        >>> dc.Graph("X <- U -> Y; U [latent]").project()
        Graph('X; Y; X <-> Y')
        """
        small = project(self.admg, self.mask(self.observed if keep is None else keep))
        if small is self._admg:
            return self
        # Where hidden nodes carry the tail's effect too, the edge stands for more than the one that was labelled.
        admg = self._admg
        hidden = admg.nodes & ~admg.mask(small.names) if self.absent else 0
        direct = {
            (tail, head): label
            for (tail, head), label in self.absent.items()
            if not admg.children[admg.number[tail]] & hidden & admg.ancestors(admg.mask([head]), hidden)
        }
        return self.replace(
            absent=contexts.surviving(direct, filter(set(small.names).issuperset, self.directed)) if direct else None,
            nodes=small.names,
            directed=[(a, b) for a, ends in zip(small.names, small.children, strict=True) for b in small.named(ends)],
            bidirected=[(a, b) for a, ends in zip(small.names, small.siblings, strict=True) for b in small.named(ends)],
            positions={name: place for name, place in self.positions.items() if name in small.number},
            states={name: listed for name, listed in self.states.items() if name in small.number},
            **{mark: getattr(self, mark).intersection(small.names) for mark in MARKS},
        )

    def mutilate(self, incoming: Names = (), outgoing: Names = ()) -> Self:
        """The graph with some edges cut, as in the conditions of the do-calculus.

        Args:
            incoming: The names that lose the edges into them, bidirected ones too.
            outgoing: The names that lose the edges out of them.

        >>> dc.Graph("Z -> X -> Y").mutilate(incoming="X").directed
        (('X', 'Y'),)
        """
        over, under = (set(self._arrows.named(self.mask(names))) for names in (incoming, outgoing))
        return self.replace(
            directed=[(tail, head) for tail, head in self.directed if head not in over and tail not in under],
            bidirected=[edge for edge in self.bidirected if over.isdisjoint(edge)],
        )

    def replace(self, **parts: Any) -> Self:
        """A changed copy. A context is dropped if its edge is removed, or the edge from a variable that it names.

        Args:
            **parts: Other values for some of the constructor's keywords.

        >>> dc.Graph("U -> Y").replace(latent="U").observed
        ('Y',)
        """
        if self.absent and "directed" in parts and "absent" not in parts:
            directed = checks.checked_pairs(parts["directed"])
            earlier = [(each.tail, each.head) for each in self.lagged if each.edge == "->"]
            labels = {edge: self.absent[edge] for edge in directed if edge in self.absent}
            parts |= {"directed": directed, "absent": contexts.surviving(labels, directed + earlier)}
        return type(self)(**self._parts() | parts)

    def _parts(self) -> dict[str, Any]:
        keywords = ("nodes", "kind", "lagged", *ALL_EDGES.values(), *MARKS)
        return {keyword: getattr(self, keyword) for keyword in keywords} | {
            "positions": dict(self.positions),
            "states": dict(self.states),
            "absent": dict(self.absent),
        }

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        parts = self._parts() | {"positions": None, "states": frozenset(self.states.items())}
        parts["absent"] = tuple(self.absent.items())
        parts["kind"] = self.kind == "dag"  # a PAG with no circle says just what the MAG does
        return tuple(parts.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Diagram) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Graph is immutable. graph.replace(...) gives a changed copy.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parts(), is_pattern=self.is_pattern), ()

    def __str__(self) -> str:
        return dagitty.text(describe(self))

    def __repr__(self) -> str:
        lines = str(self).split("\n")
        text = "; ".join(lines[1:-1])
        return f"Graph({text if self.kind == 'dag' else f'{self.kind} {{ {text} }}'!r})"


def describe(graph: Diagram) -> Description:
    """The graph with its marks and positions as attributes of the nodes, which is how files hold them."""
    nodes: dict[str, Attributes] = {name: {} for name in graph.nodes}
    for mark in MARKS:
        for name in getattr(graph, mark):
            nodes[name][mark] = None
    for name, place in graph.positions.items():
        nodes[name]["pos"] = ",".join(f"{Decimal(repr(number)):f}" for number in place)  # dagitty reads no exponents
    for name, states in graph.states.items():
        nodes[name]["states"] = ",".join(states)
    edges = {symbol: list(getattr(graph, kind)) for symbol, kind in ALL_EDGES.items()}
    absent = [(edge, contexts.label_text(label)) for edge, label in graph.absent.items()]
    lagged = [(*each[:4], contexts.label_text(each.absent)) for each in graph.lagged]
    return Description(nodes, edges, graph.is_pattern, absent=absent, lagged=lagged, kind=graph.kind)
