"""Single-world intervention graphs (Richardson and Robins, 2013)."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from docalc.errors import DocalcError, listing
from docalc.graph.description import MARKS
from docalc.graph.diagram import Diagram, Names
from docalc.graph.parts import as_names
from docalc.kernel.bits import Nodes, members, neighbours
from docalc.kernel.separation import separated
from docalc.kernel.terms import Event, Symbol, Term
from docalc.kernel.worlds import in_one_world
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed_event
from docalc.syntax.typed import read_typed
from docalc.syntax.vocabulary import Vocabulary


class Swig:
    """A graph in which each treatment is split in two: the value that it takes by itself, and the one that is set.

    Args:
        graph: The graph before the split.
        settings: What is set, as inside do(): "X=1, M=0", or "X" for any value.

    >>> swig = dc.Graph("Z -> X -> Y; Z -> Y").swig("X=1")
    >>> swig.nodes
    ('Z', 'X', 'Y(X=1)')
    >>> swig.d_separated("Y_{X=1}", "X", given="Z")
    True
    """

    def __init__(self, graph: Diagram, settings: Names) -> None:
        self.graph = graph
        self._world = tuple(_events(graph, settings))
        self._set = self.graph.mask(event.variable for event in self._world)
        if any(event.world for event in self._world) or self._set.bit_count() < len(self._world):
            raise DocalcError('One world sets each of its variables once, with no subscripts, as in "X=1, M=0".')
        self._labels = dict(self._labelled())

    @property
    def nodes(self) -> tuple[str, ...]:
        """Each variable as it is in this world, with the settings that reach it."""
        return tuple(self._labels.values())

    def d_separated(self, x: Names, y: Names, given: Names = ()) -> bool:
        """Whether the graph shows x to be independent of y. Each is written as in `nodes`, or with a subscript.

        Args:
            x: One variable or several.
            y: One variable or several.
            given: The variables that are conditioned on.

        >>> dc.Graph("X -> M -> Y; X <-> Y").swig("X=1").d_separated("M(X=1)", "X")
        True
        """
        xs, ys, zs = map(self._mask, (x, y, given))
        if twice := xs & ys | (xs | ys) & zs:
            raise DocalcError(f"{listing(self.graph.admg.named(twice))} cannot stand in two of x, y and given.")
        return separated(self.graph.admg, xs, ys, zs, under=self._set)

    def svg(self) -> str:
        """A picture, as an SVG document. The half that is set is boxed, and has all the outgoing edges.

        >>> "Y(X=1)" in dc.Graph("X -> Y").swig("X=1").svg()
        True
        """
        from docalc.graph.drawing.svg import Drawing

        graph, labels = self.graph, self._labels
        fixed = {event.variable: f"do({_setting(event)})" for event in self._world}
        if len({*labels.values(), *fixed.values()}) < len(labels) + len(fixed):
            raise DocalcError("A node has the name of another's counterfactual. Rename it.")
        boxes = Drawing(graph).boxes
        places = {labels[name]: 3 * box.centre - 40 * (name in fixed) for name, box in boxes.items()}
        places |= {half: 3 * boxes[name].centre + 40 for name, half in fixed.items()}
        marks: dict[str, Any] = {mark: [labels[name] for name in getattr(graph, mark)] for mark in MARKS}
        split = Diagram(
            nodes=[*places],
            directed=[(fixed.get(a, labels[a]), labels[b]) for a, b in graph.directed],
            bidirected=[(labels[a], labels[b]) for a, b in graph.bidirected],
            positions={name: (place.real, place.imag) for name, place in places.items()},
            **marks,
        )
        halves = [*fixed.values(), *map(labels.__getitem__, fixed)]
        return Drawing(split).svg(given=fixed.values(), highlight=[halves])

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"{self.graph!r}.swig({', '.join(map(_setting, self._world))!r})"

    def _labelled(self) -> Iterator[tuple[str, str]]:
        """Each name with the settings from which a directed path reaches it through no other one."""
        graph = self.graph.admg
        shown = {graph.number[event.variable]: (place, _setting(event)) for place, event in enumerate(self._world)}
        passed_on: list[Nodes] = []
        for node, name in enumerate(graph.names):
            met = neighbours(passed_on, graph.parents[node])
            passed_on.append(1 << node if node in shown else met)
            settings = ", ".join([text for _, text in sorted([shown[each] for each in members(met)])])
            yield name, f"{quote(name)}({settings})" if settings else name

    def _mask(self, typed: Names) -> Nodes:
        events = list(_events(self.graph, typed))
        for event in events:
            if not in_one_world(self.graph.admg, [event], self._world):
                shown = printed_event(event)
                raise DocalcError(f"{shown} is not in this world, which has {self._labels[event.variable]} instead.")
        return self.graph.mask(event.variable for event in events)


def world_of(graph: Diagram, variables: Names) -> Swig:
    """The graph for all that the subscripts of some variables set."""
    settings = dict.fromkeys(each for event in _events(graph, variables) for each in event.world)
    return Swig(graph, [printed_event(each) for each in settings])


def _events(graph: Diagram, typed: Names) -> Iterable[Event]:
    vocabulary, nodes = Vocabulary(graph), set(graph.nodes)
    for text in as_names(typed):
        if not isinstance(text, str):
            raise DocalcError(f"A variable is named by a string, not by {text!r}.")
        if text not in nodes and re.match(r"\s*($|do\s*\()", text):
            raise DocalcError(f'Name the variables, without do(), as in "X=1, M=0". "{text}" does not.')
        term, _ = read_typed(f"P({quote(text) if text in nodes else text})", vocabulary)
        if type(term) is not Term or term.do or term.given:
            raise DocalcError(f"{text} is no list of variables.")
        yield from term.outcome


def _setting(event: Event) -> str:
    """X=1, or for any value x."""
    if isinstance(event.value, Symbol):
        return quote(event.variable.lower()) + "'" * event.value.primes
    return printed_event(event)
