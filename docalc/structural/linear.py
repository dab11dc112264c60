"""Exact answers where the evidence is linear in the noise, by conditioning on one observation after another."""

from collections.abc import Sequence
from fractions import Fraction
from math import inf, log, sqrt
from typing import Any

import numpy as np

from docalc.kernel.recursion import Recursion, run
from docalc.structural.circuit import ZERO, Evidence, Node, minus, operate, parts, support
from docalc.structural.finite import Inexact, Part, finite_means
from docalc.structural.noise import NOISES
from docalc.structural.values import COMPARISONS, Value, applied, simplified, symbolic

_MOST_CELLS = 50_000_000  # nodes times noise terms
_MOST_EXACT = 200_000  # operations on fractions
_DOUBTFUL = 1e-12  # the share of a variance under which floating point cannot tell what is left from 0
_CANCELLED = 1e-13  # likewise for the share of a coefficient

_simplified = np.frompyfunc(simplified, 1, 1)


class _Doubtful(Exception):
    pass


def linear_means(outcomes: Sequence[Node], evidence: Evidence, fractions: bool) -> Part | None:
    """None if the evidence is impossible. It must depend on no choice. Without `fractions`, floats are tried first."""
    every = parts([*outcomes, *(each for pair in evidence for each in pair)])
    noises = [part for part in every if part.operation in NOISES]
    if not fractions:
        try:
            with np.errstate(all="ignore"):
                return _Posterior(noises, exact=False).means(outcomes, evidence)
        except _Doubtful:
            if (len(evidence) ** 2 + len(every)) * len(noises) > _MOST_EXACT:
                raise Inexact from None
    return _Posterior(noises, exact=True).means(outcomes, evidence)


class _Posterior:
    """A linear node is a vector: its mean, then its multiple of each centred noise term."""

    def __init__(self, noises: Sequence[Node], exact: bool) -> None:
        self._exact, self._noises, self._places = exact, noises, {noise: k for k, noise in enumerate(noises, 1)}
        self._variances = self._vector([0, *(NOISES[noise.operation].variance for noise in noises)])
        self._vectors: dict[Node, Any] = {}
        self._means: dict[Node, Value] = {}
        # What each observation adds to those before it, with its variance. Its mean is measured from what was seen.
        self._news: list[tuple[Any, Value]] = []
        self._observed = 0  # the sites under the evidence

    def means(self, outcomes: Sequence[Node], evidence: Evidence) -> Part | None:
        logs = 0.0
        for observed, value in evidence:
            self._observed |= observed.sites
            before = self._linear(minus(observed, value))
            news = self._conditioned(before)
            variance = self._covariance(news, news)
            if not self._exact and not _DOUBTFUL * self._covariance(before, before) < variance < inf:
                raise _Doubtful
            if variance != 0:
                self._news.append((news, variance))
                logs += _log_normal(news[0], variance)
            elif not applied("==", applied("+", news[0], value.value), value.value):
                return None
        for noise in self._noises:
            if noise.site & self._observed and noise.operation != "Normal":
                # It was taken for normal, which changes only the weight if the evidence leaves it one value.
                own, vector = NOISES[noise.operation], self._conditioned(self._linear(noise))
                if not self._is_certain(vector, self._linear(noise)):
                    raise Inexact
                if not symbolic(vector[0]):
                    logs += float(own.log_density(float(vector[0]))) - _log_normal(vector[0] - own.mean, own.variance)
        if logs == -inf:
            return None
        return Part([run(self._mean(outcome)) for outcome in outcomes], 1, logs, len(self._news))

    def _mean(self, part: Node) -> Recursion[Value]:
        if part not in self._means:
            self._means[part] = yield self._new_mean(part)
        return self._means[part]

    def _new_mean(self, part: Node) -> Recursion[Value]:
        operation, args = part.operation, part.args
        if part.constant:
            return part.value
        if not args:
            seen = part.site & self._observed
            return self._number(self._conditioned(self._linear(part))[0]) if seen else NOISES[operation].mean
        means = []
        # The first argument is independent of the others, also given the evidence.
        rest = args[-1].sites | args[len(args) // 2].sites
        apart = not args[0].sites & rest and not (args[0].sites & self._observed and rest & self._observed)
        if (
            operation == "+"
            or (operation == "*" and apart and any(a.constant for a in args))
            or (operation == "/" and args[1].constant)
        ):
            for arg in args:
                means.append((yield self._mean(arg)))
            return applied(operation, *means)
        if not part.continuous and support(part):
            found = finite_means([part], (), self._exact)
            assert found
            return found.means[0]
        if operation == "*" and apart:
            means = [(yield self._mean(args[0])), (yield self._mean(args[1]))]
            if None in means:
                raise Inexact
            return applied("*", *means)
        if operation == "*" or (operation == "**" and args[1].value == 2):
            one, other = (self._conditioned(self._linear(arg)) for arg in (args if operation == "*" else args[:1] * 2))
            return self._number(simplified(one[0] * other[0] + self._covariance(one, other)))
        if operation in COMPARISONS:
            return self._chance(operation, self._linear(minus(*args)))
        if _is_interval(part):
            # From the smaller tail, so that no digits are lost in the subtraction.
            means = [(yield self._mean(args[0])), (yield self._mean(args[1]))]
            tail = 0 if any(map(symbolic, means)) or means[0] <= means[1] else 1
            other = args[1 - tail]
            beyond = yield self._mean(operate("<" if other.operation == "<=" else "<=", *other.args[::-1]))
            return applied("+", means[tail], -beyond)
        raise Inexact

    def _chance(self, relation: str, before: Any) -> Value:
        """That a linear node stands in the relation to 0."""
        vector = self._conditioned(before)
        if self._is_certain(vector, before):
            if not self._exact:
                raise _Doubtful
            return applied(relation, vector[0], Fraction(0))
        if relation in ("==", "!="):
            return Fraction(relation == "!=")
        variance = self._covariance(vector, vector)
        left = [(n, vector[k]) for n, k in self._places.items() if vector[k] != 0 and not n.site & self._observed]
        if all(noise.operation == "Normal" for noise, _ in left):
            if symbolic(vector[0]) or symbolic(variance):
                import sympy

                return sympy.erfc(vector[0] / sympy.sqrt(2 * variance)) / 2
            return NOISES["Normal"].cdf(-vector[0] / sqrt(variance))
        if np.count_nonzero(vector[1:]) > 1 or any(map(symbolic, vector)):
            raise Inexact
        ((noise, slope),) = left
        own = NOISES[noise.operation]
        return self._number((own.cdf if slope > 0 else own.survival)(own.mean - vector[0] / slope))

    def _linear(self, root: Node) -> Any:
        vectors = self._vectors
        for part in parts([root], lambda part: part not in vectors):
            operation, args = part.operation, part.args
            if len(vectors) * len(self._variances) > _MOST_CELLS or (part.constant and part.value is None):
                raise Inexact
            if not args:
                vectors[part] = np.zeros_like(self._variances)
                vectors[part][0] = self._vector([part.value if part.constant else NOISES[operation].mean])[0]
                vectors[part][self._places.get(part, 0)] += int(not part.constant)
            elif operation == "+":
                vectors[part] = self._sum(vectors[args[0]], vectors[args[1]])
            elif operation == "*" and any(arg.constant for arg in args):
                factor, other = args if args[0].constant else args[::-1]
                vectors[part] = self._tidy(vectors[other] * vectors[factor][:1])
            elif operation == "/" and args[1].constant and args[1].value != 0:
                vectors[part] = self._tidy(vectors[args[0]] / vectors[args[1]][:1])
            else:
                raise Inexact
        return vectors[root]

    def _conditioned(self, vector: Any) -> Any:
        for news, variance in self._news:
            if (covariance := self._covariance(vector, news)) != 0:
                vector = self._tidy(vector - news * [simplified(covariance / variance)])
        return vector

    def _covariance(self, one: Any, other: Any) -> Value:
        return simplified((one * self._variances) @ other)

    def _is_certain(self, vector: Any, before: Any) -> bool:
        least = 0 if self._exact else _DOUBTFUL**2 * self._covariance(before, before)
        variance = self._covariance(vector, vector)
        return not symbolic(variance) and variance <= least

    def _sum(self, one: Any, other: Any) -> Any:
        total = self._tidy(one + other)
        return total if self._exact else np.where(abs(total) <= _CANCELLED * abs(one), 0, total)

    def _vector(self, values: Sequence[Value]) -> Any:
        if not self._exact:
            return np.array(values, float)
        return np.array([value if symbolic(value) else Fraction(value) for value in values], object)

    def _tidy(self, vector: Any) -> Any:
        return _simplified(vector) if self._exact else vector

    def _number(self, value: Value) -> Value:
        return applied("+", Fraction(value) if isinstance(value, int) else value, Fraction(0))


def _is_interval(part: Node) -> bool:
    """Whether it says that one node is above a number, and below a larger one."""
    if part.operation != "if" or part.args[2] is not ZERO or {a.operation for a in part.args[:2]} - {"<", "<="}:
        return False
    (low, one), (other, high) = sorted([end.args for end in part.args[:2]], key=lambda pair: pair[1].constant)
    numbers = all(end.constant and isinstance(end.value, Fraction | float) for end in (low, high))
    return one is other and numbers and low.value < high.value


def _log_normal(gap: Value, variance: Value) -> float:
    """The log density at a distance from the mean; NaN if it depends on parameters."""
    if symbolic(gap) or symbolic(variance):
        return np.nan
    return float(NOISES["Normal"].log_density(float(gap) / sqrt(variance))) - log(variance) / 2
