"""What monotonicity and further sources say of one district's responses, beyond the shares of the observed joint."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from docalc.bounding.expansion import expand
from docalc.bounding.observations import Observations
from docalc.bounding.responses import Conjunction, Polynomial, TooLarge
from docalc.data.labels import match_state
from docalc.kernel.assumptions import Monotonicity
from docalc.kernel.bits import Nodes
from docalc.kernel.terms import Event, Term
from docalc.kernel.worlds import subscripted

# The most probabilities of one source, or pairs of states of one assumption, that a program may take in.
CONSTRAINTS = 5_000


class Margin(NamedTuple):
    """One conditional probability of a source: P(event) = share * P(condition)."""

    term: Term  # of which this is the cell
    cell: tuple[int, ...]  # the state of each of its events
    event: Polynomial
    condition: Polynomial
    share: float


class Restrictions:
    """The `forbidden` conjunctions, which no unit has, and the `margins` that the sources give.

    What ties this district to another one with unknown responses is not linear, and is left out. The bounds stay valid,
    and `complete` is then false.
    """

    def __init__(self, data: Observations, monotone: Sequence[Monotonicity], district: Nodes, unknown: Nodes) -> None:
        self._district, self._unknown, self.complete = district, unknown | district, True
        self.forbidden: list[Conjunction] = []
        self.assumed: list[Monotonicity] = []  # those that forbid anything
        for each in monotone:
            if data.admg.mask([each.variable]) & data.admg.descendants(district):
                found = [
                    conjunction for conjunction in _violations(data, each, self._unknown) if self._own([conjunction])
                ]
                self.forbidden += found
                self.assumed += [each] * bool(found)
        margins = (self.margin(data, term, cell) for term in _conditionals(data) for cell in _cells(data, term))
        self.margins = [each for each in margins if _binds(each) and self._own([*each.event, *each.condition])]

    @property
    def conjunctions(self) -> list[Conjunction]:
        return self.forbidden + [key for each in self.margins for key in (*each.event, *each.condition)]

    def margin(self, data: Observations, term: Term, cell: tuple[int, ...]) -> Margin:
        """As these data have it. Its coefficients are the identified factors of other districts."""
        valued = {
            e: e._replace(value=data.samples.states(e.variable)[at]) for e, at in zip(term.events, cell, strict=True)
        }
        worlds = subscripted(Term(*([valued[e] for e in events] for events in (term.outcome, term.do, term.given))))
        event, condition = (expand(data, facts, None, self._unknown) for facts in (worlds.events, worlds.given))
        scale = 1 / max(map(float, condition.values()), default=1)  # so that the solver's tolerance suits every row
        foreign = {part for key in (*event, *condition) for part in key if not self._district >> part[0][0] & 1}
        # A condition from another district, such as an instrument's state, is a factor of both sides.
        common = foreign if all(map(foreign.issubset, (*event, *condition))) else set()
        event, condition = (
            {tuple([part for part in key if part not in common]): weight * scale for key, weight in each.items()}
            for each in (event, condition)
        )
        free = [at for each, at in zip(term.events, cell, strict=True) if each.value in term.free]
        return Margin(term, cell, event, condition, data.conditional(term).item(*free))

    def _own(self, conjunctions: Sequence[Conjunction]) -> bool:
        nodes = sum({1 << node for conjunction in conjunctions for (node, _), _ in conjunction})
        self.complete &= not (nodes & self._district and nodes & ~self._district)
        return bool(nodes) and not nodes & ~self._district


def _violations(data: Observations, assumption: Monotonicity, unknown: Nodes) -> Iterator[Conjunction]:
    """The conjunctions under which the greater side is the lesser. Their probabilities add up to 0, so each is 0."""
    states = data.samples.states(assumption.variable)
    if math.comb(len(states), 2) > CONSTRAINTS:
        raise TooLarge("pairs of states in an assumption")
    for low, high in permutations(states, 2):
        if assumption.less(low, high):
            facts = assumption.greater._replace(value=low), assumption.lesser._replace(value=high)
            yield from expand(data, facts, None, unknown)


def _conditionals(data: Observations) -> Iterator[Term]:
    """The factors of each source by the chain rule, but for those that the observed joint has as well."""
    admg = data.admg
    for source, _ in data.studies:
        affected = admg.descendants(admg.mask(event.variable for event in source.do))
        events = sorted(
            source.outcome, key=lambda e: (bool(admg.mask([e.variable]) & affected), admg.number[e.variable])
        )
        for at, event in enumerate(events):
            given = [*source.given, *events[:at]]
            if not data.has_joint or admg.mask(each.variable for each in (event, *given)) & affected:
                yield Term([event], source.do, given)


def _cells(data: Observations, term: Term) -> Iterator[tuple[int, ...]]:
    """Those whose conditions have rows."""

    def positions(event: Event) -> Sequence[int]:
        states = data.samples.states(event.variable)
        label = event.value if isinstance(event.value, str) else None
        return range(len(states)) if label is None else [states.index(match_state(label, states, event.variable))]

    options = [*map(positions, term.events)]
    if math.prod(map(len, options)) > CONSTRAINTS:
        raise TooLarge("combinations of states in a source")
    return (cell for cell in product(*options) if data.rows(term, cell)[0] > 0)


def _binds(margin: Margin) -> bool:
    """Whether the responses can move the share at all. If not, two samples would only disagree by their noise."""
    ratios = [margin.event.get(key, 0) / weight for key, weight in margin.condition.items()]
    return bool(ratios) and (not margin.event.keys() <= margin.condition.keys() or np.ptp(ratios) > 1e-9)
