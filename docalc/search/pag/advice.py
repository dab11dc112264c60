"""The marks that would settle a query on a MAG or a PAG. Each is tried before it is named."""

from collections.abc import Iterator, Sequence
from itertools import islice

from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph
from docalc.graph.members import with_marks
from docalc.kernel.bits import members
from docalc.kernel.orientation import close
from docalc.kernel.pag import CIRCLE, HEAD, TAIL
from docalc.kernel.pag_calculus import class_of
from docalc.search.answer import Answer
from docalc.search.changes import Advice, Change
from docalc.search.pag.derive import plan_in_class
from docalc.syntax.grammars import quote

_EFFORT = 6_000  # changes tried, times the size of the graph
_SHOWN = 3

Mark = tuple[int, int, int]  # a node, the other end of its edge, and the mark at the node


def settling_marks(answer: Answer) -> Iterator[str]:
    graph, terms, hedge = answer.problem.graph, answer.problem.query.terms(), answer.hedge
    equivalent = class_of(graph)
    pag, mask = equivalent.pag, equivalent.admg.mask
    names = [*map(quote, pag.names)]
    treatments = mask(event.variable for term in terms for event in term.do)
    near = mask([*answer.problem.query.variables(), *(hedge.larger if hedge else ())])
    circles = sorted(
        ((a, b) for a, b in pag.circles() if (1 << a | 1 << b) & near), key=lambda ends: not treatments >> ends[0] & 1
    )

    def narrowed(marks: Sequence[Mark]) -> Graph:
        changed = pag.copy()
        for node, other, mark in marks:
            changed.direct(node, other) if mark == TAIL else changed.orient(node, other, HEAD)
        return with_marks(graph, close(changed))

    def settles(marks: Sequence[Mark]) -> bool:
        try:
            narrower = narrowed(marks)
            return all(plan_in_class(narrower, term) for term in terms)
        except DocalcError:
            return False

    def in_words(marks: Sequence[Mark]) -> str:
        edges = [
            f"{names[b]} {'<->' if pag.far[HEAD][a] >> b & 1 else '@->' if pag.far[CIRCLE][a] >> b & 1 else '->'}"
            f" {names[a]} ({names[a]} does not cause {names[b]})"
            if mark == HEAD
            else f"{names[a]} -> {names[b]} ({names[a]} causes {names[b]})"
            for a, b, mark in marks
        ]
        return Advice(f"It is enough to know {listing(edges)}.", [Change("Mark this", narrowed(marks))])

    tries = max(_EFFORT // (len(names) + sum(map(len, graph.edges.values()))), 2)
    singles = islice(([(a, b, mark)] for mark in (HEAD, TAIL) for a, b in circles), tries)
    found: list[list[Mark]] = []
    for marks in singles:
        ((a, b, mark),) = marks
        implied = mark == TAIL and [(b, a, HEAD)] in found
        found += [marks] if len(found) < _SHOWN and not implied and settles(marks) else []
    needed = [(a, b, HEAD) for a, b in circles if treatments >> a & 1]
    if not found and 1 < len(needed) <= tries and settles(needed):
        for spared in tuple(needed):
            needed = rest if settles(rest := [each for each in needed if each != spared]) else needed
        found = [needed]
    yield from map(in_words, found)
    if found:
        yield "Write such marks into the graph, or pass required, forbidden or tiers to learn."
    confounded = set(answer.cases[0].problem.graph.bidirected)
    for a in members(treatments):
        for b in members(pag.adjacent[a] & ~pag.near[HEAD][a]):
            if (pag.names[a], pag.names[b]) in confounded:
                yield (
                    f"Nothing rules out a hidden common cause of {names[a]} and {names[b]}. A further variable that"
                    f" points into {names[a]}, and is not adjacent to {names[b]}, would. So would a causal diagram."
                )
    if not found:
        yield f"An experiment on {listing(names[a] for a in members(treatments))} gives the effect."
