"""The checks on what a graph is built from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, compress, islice, starmap
from math import isfinite
from operator import eq

from docalc import limits
from docalc.errors import DocalcError, match_name, visible
from docalc.graph.description import CIRCLES, KINDS
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import Admg, Edge, as_bitsets, numbered
from docalc.kernel.labels import meaning


def checked_kind(kind: str) -> str:
    return match_name(kind, KINDS, "kind", "docalc")


def kind_with(kind: str, edges: Mapping[str, list[Edge]]) -> str:
    """With no word on the kind, a circle makes a PAG."""
    circled = next((f"{a} {edge} {b}" for edge in edges if edge in CIRCLES for a, b in edges[edge]), "")
    if circled and kind not in ("", "pag"):
        raise DocalcError(f"{circled} has a circle, as only the edges of a PAG do. Begin the graph with pag {{.")
    return kind or ("pag" if circled else "dag")


def numbering(names: set[str], edges: Mapping[str, list[Edge]], kind: str) -> tuple[Admg, tuple[str, ...]]:
    """The graph on bitsets, and one directed cycle if a causal diagram has any. Its nodes are then numbered by name."""
    if kind != "dag":
        return _ancestral_numbering(names, edges), ()
    try:
        return numbered(names, edges["->"], edges["<->"]), ()
    except Rejected:
        return as_bitsets(_by_name(names), edges["->"], edges["<->"]), tuple(find_cycle(edges["->"]))


def _by_name(names: set[str]) -> dict[str, int]:
    return {name: node for node, name in enumerate(sorted(names))}


def _ancestral_numbering(names: set[str], edges: Mapping[str, list[Edge]]) -> Admg:
    """A numbering in which -> and @-> point forward, if there is one: tests on data can leave a PAG with a cycle."""
    seen: dict[frozenset[str], str] = {}
    for symbol, pairs in edges.items():
        for pair in pairs:
            edge = f" {symbol} ".join(sorted(pair) if symbol in ("<->", "--", "@-@") else pair)
            if (twin := seen.setdefault(frozenset(pair), edge)) != edge:
                raise DocalcError(f"A MAG or a PAG joins two nodes by one edge at most. Keep {twin} or {edge}.")
    try:
        number = numbered(names, edges["->"] + edges.get("@->", []), ()).number
    except Rejected:
        number = _by_name(names)
    return as_bitsets(number, edges["->"], edges["<->"])


def cycle_error(cycle: Sequence[str]) -> DocalcError:
    return DocalcError(
        f"The graph has a cycle: {' -> '.join(cycle)}. Remove an edge, or give each time its own variable:"
        f" write {cycle[-2]} -> {cycle[-1]} [lag=1], and unroll the graph."
        + ' Feedback in a linear model is allowed with assume="linear" (--assume linear).'
        * (len(cycle) > 2)
    )


def find_cycle(edges: Iterable[Edge]) -> list[str]:
    sorter = TopologicalSorter[str]()
    for tail, head in sorted(edges):
        sorter.add(head, tail)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1][1:]
        start = cycle.index(min(cycle))
        return cycle[start:] + cycle[: start + 1]
    return []


def declared_states(given: Mapping[str, str | Iterable[object]]) -> Iterator[tuple[str, tuple[str, ...]]]:
    count = 0
    for name, listed in given.items():
        count += len(states := _checked_states(name, listed))
        limits.require(count, limits.GRAPH_STATES, "declared states in a graph")
        yield name, states


def _checked_states(name: str, listed: str | Iterable[object]) -> tuple[str, ...]:
    """Labels, or the text of a file's attribute, which has commas between them."""
    try:
        labels = listed.split(",") if isinstance(listed, str) else listed
        states = tuple(str(label).strip() for label in islice(labels, limits.VARIABLE_STATES + 1))
    except TypeError:
        states = ()
    limits.require(len(states), limits.VARIABLE_STATES, f"declared states of {name}")
    if len(set(map(meaning, states))) < max(len(states), 2) or not all(label and "," not in label for label in states):
        raise DocalcError(
            f'The states of {name} are {listed!r:.200}. List two or more, as in states="0,1". They must hold no'
            " comma, and differ in more than letter case or the spelling of a number."
        )
    return states


def checked_position(name: str, place: tuple[float, float] | str) -> tuple[float, float]:
    """Two numbers, or the text of a file's attribute, which DOT may end with "!"."""
    try:
        x, y = map(float, place.rstrip("!").split(",") if isinstance(place, str) else place)
        if isfinite(x) and isfinite(y):
            return x, y
    except (TypeError, ValueError):
        pass
    raise DocalcError(f'The position of {name} is {place!r}. Give two finite numbers, as in pos="0,1".')


def checked_pairs(edges: Iterable[Sequence[str]]) -> list[Edge]:
    try:
        listed = list(edges)
        if not listed or ((kinds := set(map(type, listed))) == {tuple} and set(map(len, listed)) == {2}):
            return listed  # type: ignore[return-value]
        if str not in kinds:
            return [(one, other) for one, other in listed]
    except (TypeError, ValueError):
        pass
    raise DocalcError('Edges are a list of pairs of names, as in [("X", "Y")].')


def checked_names(declared: tuple[str, ...], edges: Mapping[str, list[Edge]]) -> set[str]:
    """All the nodes, once the checks that need no numbering have passed."""
    limits.require(sum(map(len, edges.values())), limits.GRAPH_EDGES, "edges")
    try:
        names = set(chain(declared, *map(chain.from_iterable, edges.values())))
        letters = "".join(names)
    except TypeError:
        raise DocalcError("The names of nodes must be strings.") from None
    limits.require(len(names), limits.GRAPH_NODES, "nodes")
    looks: dict[str, str] = {}
    for name in () if letters.isascii() else sorted(names):
        if (twin := looks.setdefault(visible(name), name)) != name:
            raise DocalcError(f"The names {twin!a} and {name!a} look the same, but would be two nodes. Retype them.")
    if "" in names:
        raise DocalcError("A node has an empty name.")
    for symbol, pairs in edges.items():
        for name, _ in compress(pairs, starmap(eq, pairs)):
            if symbol == "->":
                raise cycle_error((name, name))
            raise DocalcError(f"{name} {symbol} {name} joins a node to itself. Remove that edge.")
    return names
