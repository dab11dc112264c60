"""The latents to measure and the edges to rule out, for any test of whether a changed graph is enough."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from docalc.errors import listing
from docalc.graph.graph import Graph
from docalc.search.changes import Advice, Change
from docalc.search.irredundant import irredundant
from docalc.syntax.grammars import quote

T = TypeVar("T")

_SHOWN = 5


def removals(
    graph: Graph, enough: Callable[[Graph], bool], near: set[str], linking: Collection[str], tries: int
) -> Iterator[str]:
    """A sentence for each kind of change. Alone, only `linking` latents and edges between `near` nodes are tried."""
    latent = [name for name in graph.nodes if name in graph.latent]

    def measuring(names: Sequence[str]) -> Graph:
        return graph.replace(latent=graph.latent - set(names))

    if found := _remedies(latent, linking.__contains__, lambda names: enough(measuring(names)), tries):
        options = [listing(map(quote, names)) for names in found]
        changes = map(Change, (f"Measure {option}" for option in options), map(measuring, found))
        yield Advice(f"Measure {', or '.join(options)}.", changes)
    for kind, symbol, wording in (
        ("bidirected", "<->", "Measure the common cause behind {}, or rule that edge out."),
        ("directed", "->", "Rule out the edge {}."),
    ):
        edges = getattr(graph, kind)

        def without(gone: Sequence[tuple[str, str]], kind: str = kind) -> Graph:
            return graph.replace(**{kind: set(getattr(graph, kind)).difference(gone)})

        several = kind == "bidirected"
        if remedies := _remedies(edges, near.issuperset, lambda gone: enough(without(gone)), tries, several):
            options = [listing(f"{quote(a)} {symbol} {quote(b)}" for a, b in remedy) for remedy in remedies]
            plural = len(remedies[0]) > 1
            text = wording.format(", or ".join(options))
            text = text.replace("cause behind", "causes behind").replace("that edge", "those edges") if plural else text
            yield Advice(text, map(Change, (f"Remove {option}" for option in options), map(without, remedies)))


def _remedies(
    options: Sequence[T],
    likely: Callable[[T], bool],
    enough: Callable[[Sequence[T]], bool],
    tries: int,
    several: bool = True,
) -> list[list[T]]:
    """Single options that are enough; failing that, one set from which none can be dropped."""
    singles = ([option] for option in islice(filter(likely, options), tries) if enough([option]))
    if found := list(islice(singles, _SHOWN)):
        return found
    if not (several and 1 < len(options) <= tries and enough(options)):
        return []
    return [irredundant(options, enough)]
