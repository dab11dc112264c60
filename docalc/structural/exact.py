"""Exact answers: the noise that the evidence settles is put in, and the rest is finite, linear, or linear by cases."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import exp, inf, isnan, log, nan
from typing import NamedTuple

from docalc.structural.abduction import solutions
from docalc.structural.circuit import ONE, Evidence, Node, constant, has_density, operate, parts, replaced, states
from docalc.structural.finite import Inexact, Part, TooLarge, finite_means, with_intervals
from docalc.structural.linear import linear_means
from docalc.structural.noise import NOISES
from docalc.structural.values import Value, simplified, symbolic

_MOST_WORK = 100_000  # the nodes of all the cases together, beyond those of the first
_CASE_COST = 50  # of one case, in nodes


class _Case(NamedTuple):
    outcomes: Sequence[Node]
    evidence: Evidence
    weight: Part = Part([])

    @property
    def roots(self) -> list[Node]:
        return [*self.outcomes, *(observed for observed, _ in self.evidence)]

    def with_roots(self, roots: Sequence[Node]) -> "_Case":
        values, count = [value for _, value in self.evidence], len(self.outcomes)
        return _Case(roots[:count], tuple(zip(roots[count:], values, strict=True)), self.weight)

    def setting(self, new: Mapping[Node, Node], weight: Part) -> "_Case":
        return self.with_roots(replaced(self.roots, new))._replace(weight=_times(self.weight, weight))


def exact_means(outcomes: Sequence[Node], evidence: Evidence) -> list[Value] | None:
    """The mean of each outcome, or None if the evidence is impossible. Raises Inexact."""
    found = [*_parts(_Case(outcomes, evidence))]
    fewest = min([part.densities for part in found], default=0)
    if len(found := [part for part in found if part.densities == fewest]) < 2:
        return [*found[0].means] if found else None
    if any(isnan(part.log) for part in found):
        raise Inexact
    top = max(part.log for part in found)
    weights = [part.chance * (1 if part.log == top else exp(part.log - top)) for part in found]
    return [
        None if None in means else simplified(sum(w * m for w, m in zip(weights, means, strict=True)) / sum(weights))
        for means in zip(*[part.means for part in found], strict=True)
    ]


def _parts(first: _Case) -> Iterator[Part]:
    cases, every = [first], parts(first.roots)
    values = chain(*(part.value if part.operation == "choice" else [part.value] for part in every))
    work, fractions = -len(every), any(map(symbolic, [*values, *(value.value for _, value in first.evidence)]))
    while cases:
        if (case := _settled(cases.pop())) is None:
            continue
        case = case.with_roots(with_intervals(case.roots))
        every = parts(case.roots)
        if (work := work + len(every) + _CASE_COST) > _MOST_WORK:
            raise Inexact
        observed = parts([observed for observed, _ in case.evidence])
        try:
            if not any(root.continuous for root in case.roots) and (case.evidence or _is_small(case)):
                found = finite_means(case.outcomes, case.evidence, fractions)
            elif any(part.operation == "choice" for part in observed):
                raise Inexact
            else:
                found = linear_means(case.outcomes, case.evidence, fractions)
        except TooLarge:
            raise
        except Inexact:
            # An observed choice comes first, since all but one of its cases end at once.
            candidates = [*(each for each, _ in case.evidence), *observed, *every]
            free = (p for p in candidates if p.operation == "choice" and all(arg.constant for arg in p.args))
            if (split := next(free, None)) is None or len(split.value) * len(every) > 10 * _MOST_WORK:
                raise
            for state, chance in zip(split.value, split.args, strict=True):
                if chance.value != 0:
                    weight = Part([], chance.value) if fractions else Part([], 1, log(chance.value))
                    cases.append(case.setting({split: constant(state)}, weight))
            continue
        if found:
            yield _times(case.weight, found)


def _is_small(case: _Case) -> bool:
    """Whether each outcome has a list of states. The mean of a long sum needs none."""
    return all(map(states, case.outcomes))


def _settled(case: _Case) -> _Case | None:
    """With a value for each continuous noise that an observation leaves only one. None if they are impossible."""
    while True:
        left, new, logs = [], dict[Node, Node](), 0.0
        for observed, value in case.evidence:
            alone = observed.sites.bit_count() == 1 and has_density(observed)
            ways = solutions(observed, value, -1) if alone else None
            if observed.constant:
                if operate("==", observed, value) is not ONE:
                    return None
            elif ways and (way := ways[0]).noise and way.condition is ONE and way.noise not in new:
                new[way.noise] = way.value
                logs += _log_density(way.noise, way.value.value, way.slope.value)
                if way.value.value is None or logs == -inf:
                    return None
            else:
                left.append((observed, value))
        case = case._replace(evidence=tuple(left))
        if not new:
            return case
        case = case.setting(new, Part([], 1, logs, len(new)))


def _log_density(noise: Node, value: Value, slope: Value) -> float:
    """NaN if it depends on parameters."""
    if value is None or symbolic(value):
        return nan
    density = float(NOISES[noise.operation].log_density(float(value)))
    return density if density == -inf else nan if not slope or symbolic(slope) else density - log(abs(slope))


def _times(one: Part, other: Part) -> Part:
    chance = simplified(one.chance * other.chance)
    return Part(other.means, chance, one.log + other.log, one.densities + other.densities)
