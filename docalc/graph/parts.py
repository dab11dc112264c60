"""From a graph's keywords and its text to the checked attributes of a diagram."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from docalc.errors import DocalcError, match_name
from docalc.graph import checks, contexts, lags
from docalc.graph.description import ALL_EDGES, CIRCLES, EDGES, MARKS
from docalc.kernel.graph import Edge

Names = str | Iterable[str]


def as_names(names: Names) -> tuple[str, ...]:
    """One name or several as a tuple. A string is always one name."""
    try:
        return (names,) if isinstance(names, str) else tuple(names)
    except TypeError:
        raise DocalcError(f"Expected a name or a list of names, not {names!r}.") from None


class Parts(NamedTuple):
    """What a graph is built from, each in one form. Nothing is yet checked against the rest."""

    nodes: tuple[str, ...]
    edges: dict[str, list[Edge]]  # by their symbol; a kind with a circle is there only if some edge has it
    marks: dict[str, tuple[str, ...]]
    lagged: list[lags.Lagged]
    absent: list[tuple[Edge, contexts.Written]]
    positions: dict[str, Any]
    states: dict[str, Any]
    is_pattern: bool
    kind: str

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Parts":
        """From the keywords of `Graph`."""
        edges = {symbol: checks.checked_pairs(keywords.get(word, ())) for symbol, word in ALL_EDGES.items()}
        return cls(
            as_names(keywords["nodes"]),
            {symbol: pairs for symbol, pairs in edges.items() if pairs or symbol in EDGES},
            {mark: as_names(keywords[mark]) for mark in MARKS},
            lags.as_lagged(keywords["lagged"]) if keywords["lagged"] else [],
            [*_mapping(keywords["absent"], 'absent maps edges to their contexts, as in {("U", "Y"): "A=1"}.').items()],
            _mapping(keywords["positions"], 'Positions map names to pairs of numbers, as in {"X": (0, 1)}.'),
            _mapping(keywords["states"], 'States map names to lists of labels, as in {"X": [0, 1]}.'),
            keywords["is_pattern"],
            keywords["kind"] and checks.checked_kind(keywords["kind"]),
        )

    def added_to(self, written: "Parts") -> "Parts":
        """These parts with those of a text, whose positions and states they replace."""
        if self.kind and written.kind not in ("", self.kind):
            raise DocalcError(
                f"The text is a {written.kind.upper()}, and kind says {self.kind!r}. Leave out one of the two."
            )
        symbols = [symbol for symbol in ALL_EDGES if symbol in self.edges or symbol in written.edges]
        return Parts(
            self.nodes + written.nodes,
            {symbol: self.edges.get(symbol, []) + written.edges.get(symbol, []) for symbol in symbols},
            {mark: names + written.marks[mark] for mark, names in self.marks.items()},
            self.lagged + written.lagged,
            written.absent + self.absent,
            written.positions | self.positions,
            written.states | self.states,
            self.is_pattern or written.is_pattern,
            self.kind or written.kind,
        )


def _mapping(given: Mapping[Any, Any] | None, complaint: str) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise DocalcError(complaint)
    return dict(given or ())


def attributes(parts: Parts) -> dict[str, Any]:
    """The attributes of the diagram. Raises DocalcError if the parts do not fit together."""
    edges, kind = parts.edges, checks.kind_with(parts.kind, parts.edges)
    declared = parts.nodes + tuple([end for each in parts.lagged for end in (each.tail, each.head)])
    admg, cycle = checks.numbering(checks.checked_names(declared, edges), edges, kind)
    if cycle and (parts.is_pattern or edges["--"]):
        raise checks.cycle_error(cycle)
    found: dict[str, Any] = {"_admg": admg, "nodes": admg.names, "cycle": cycle, "kind": kind}
    for mark, names in parts.marks.items():
        found[mark] = frozenset([match_name(name, admg.number) for name in names] if names else ())
    positions = ((name, checks.checked_position(name, given)) for name, given in parts.positions.items())
    for word, checked in ("states", checks.declared_states(parts.states)), ("positions", positions):
        found[word] = MappingProxyType({match_name(name, admg.number): value for name, value in checked})
    found["edges"] = MappingProxyType({symbol: tuple(pairs) for symbol, pairs in edges.items()})
    found["undirected"] = _each_once(edges["--"], "--")
    found |= {word: _each_once(edges[symbol], symbol) for symbol, word in CIRCLES.items() if symbol in edges}
    hides = edges["<->"] or found["latent"]
    found["is_pattern"] = kind == "dag" and bool(edges["--"] or (parts.is_pattern and not hides))
    if parts.absent:
        arrows = edges["->"] + [(each.tail, each.head) for each in parts.lagged if each.edge == "->"]
        found["absent"] = MappingProxyType(contexts.read_labels(parts.absent, edges["->"], arrows, found["states"]))
    if parts.lagged:
        found["lagged"] = lags.checked(parts.lagged, edges["->"], found["static"], found["states"])
    if (parts.absent or parts.lagged) and found["is_pattern"]:
        raise DocalcError("Contexts and lags need a DAG. Orient each edge --, and leave out the word pdag.")
    if kind != "dag" and (parts.absent or parts.lagged or found["latent"] or found["selected"]):
        raise DocalcError(
            f"A {kind.upper()} has only observed nodes, and no contexts or lags. Those need a causal diagram."
        )
    return found


def _each_once(edges: Sequence[Edge], symbol: str) -> tuple[Edge, ...]:
    """In order, with the ends of an edge that reads both ways in order too."""
    return tuple(sorted({(b, a) if symbol in ("--", "@-@") and b < a else (a, b) for a, b in edges}))
