"""Exact answers from a circuit in which every node is finite, by variable elimination with a table for each node."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise, product
from math import inf, log, prod
from typing import Any, NamedTuple

import numpy as np

from docalc import limits
from docalc.errors import DocalcError
from docalc.numeric.contract import TINY, Factor, contract, log_contract, multiply, multiply_exactly
from docalc.numeric.plan import Sizes
from docalc.structural.circuit import Evidence, Node, are_chances, choice, constant, parts, replaced, states, support
from docalc.structural.noise import NOISES
from docalc.structural.values import COMPARISONS, SYMBOLIC_TERMS, Value, applied, simplified, symbolic

_MOST_CELLS = 100_000_000  # in the tables of all the nodes
_MOST_IN_STEP = 2**24  # cells, past which a simulation is far quicker
_MOST_ROWS = 20_000  # of one choice


class Inexact(Exception):
    """The exact methods do not reach this question."""


class TooLarge(Inexact):
    """They would, but for its size, which a few cases do not mend."""


class Part(NamedTuple):
    """Some units that agree with the evidence: their weight, as a product of two, and each outcome's mean there."""

    means: Sequence[Value]
    chance: Value = 1
    log: float = 0.0
    densities: int = 0  # how many factors of the weight are densities; any probability outweighs a density


def with_intervals(roots: Sequence[Node]) -> list[Node]:
    """A continuous noise that is only compared with finite values becomes a choice among the intervals between them."""
    bounds, others = defaultdict[Node, set[Value]](set), set(roots)
    for part in parts(roots, lambda part: part.continuous):
        for arg, other in zip(part.args, part.args[::-1], strict=True):
            numbers = {*states(other)} - {None} if part.operation in COMPARISONS else set()
            if numbers and not any(map(symbolic, numbers)):
                bounds[arg] |= numbers
            else:
                others.add(arg)
    new = {}
    for noise in (noise for noise in bounds if noise.operation in NOISES and noise not in others):
        marks = sorted(map(Fraction, bounds[noise]))
        inside = [
            marks[0] - 1 - abs(marks[0]),
            *[(a + b) / 2 for a, b in pairwise(marks)],
            marks[-1] + 1 + abs(marks[-1]),
        ]
        chances = [constant(NOISES[noise.operation].between(*ends)) for ends in pairwise([-inf, *marks, inf])]
        new[noise] = choice(noise.site, inside, chances)
    return replaced(roots, new) if new else [*roots]


def finite_means(outcomes: Sequence[Node], evidence: Evidence, fractions: bool = False) -> Part | None:
    """None if the evidence is impossible. With `fractions`, numbers that will meet parameters are not rounded."""
    fixed: dict[Node, int] = {}
    tables = _tables([*outcomes, *(observed for observed, _ in evidence)])
    for observed, value in evidence:
        fits = [place for place, state in enumerate(states(observed)) if applied("==", state, value.value)]
        if len(fits) > 1:  # states that differ by rounding
            raise Inexact
        if not fits or fixed.setdefault(observed, fits[0]) != fits[0]:
            return None
    distributions: dict[Node | None, list[Value]] = {}
    weight = Part([])

    def distribution(asked: Node) -> list[Value]:
        nonlocal weight
        if asked not in distributions:
            joint, scale = _joint(asked, fixed, tables, fractions)
            total = sum(joint)
            weight = (
                Part([], simplified(total), scale) if symbolic(total) or not total else Part([], 1, scale + log(total))
            )
            distributions[asked] = [each / total for each in joint] if weight.chance != 0 else []
        return distributions[asked]

    means = []
    for outcome in outcomes:
        # The cells of a table compare one node with each of its states, and share that node's distribution.
        is_cell = outcome.operation in COMPARISONS and outcome.args[1].constant and outcome not in fixed
        asked = outcome.args[0] if is_cell else outcome
        values = [applied(outcome.operation, s, outcome.args[1].value) if is_cell else s for s in states(asked)]
        if not (chances := distribution(asked)):
            return None
        possible = [(value, chance) for value, chance in zip(values, chances, strict=True) if chance != 0]
        undefined = any(value is None for value, _ in possible)
        means.append(None if undefined else simplified(sum(value * chance for value, chance in possible)))
    return weight._replace(means=means)


def _tables(roots: Sequence[Node]) -> dict[Node, tuple[Any, list[Node]]]:
    """For each node, the chance of each of its states at each setting of some others."""
    found, cells = {}, 0
    for part in parts(roots):
        own, args = support(part), [*dict.fromkeys(arg for arg in part.args if not arg.constant)]
        if own is None or (args and own.table is None and part.operation != "choice"):
            raise Inexact
        if part.operation == "choice":
            found[part] = _rows(part)
            continue
        shape = [len(states(arg)) for arg in args]
        if (cells := cells + prod(shape) * len(own.states)) > _MOST_CELLS:
            raise Inexact
        grids = dict(zip(args, np.indices(shape, sparse=True), strict=True))
        places = np.asarray(0 if own.table is None else own.table[tuple(grids.get(arg, 0) for arg in part.args)])
        found[part] = places[..., None] == np.arange(len(own.states)), args
    return found


def _rows(part: Node) -> tuple[Any, list[Node]]:
    """A choice's table. The chances are often functions of one node, and then have a row for each of its states."""
    inputs = dict.fromkeys(arg for arg in part.args if not arg.constant)
    while len(inputs) > 1:
        deepest = max(inputs, key=lambda each: each.depth)
        below = dict.fromkeys(arg for arg in deepest.args if not arg.constant)
        if deepest.site or len(below.keys() - inputs.keys()) > 1:
            break
        inputs = {each: None for each in inputs | below if each is not deepest}
    given = [*inputs]
    shape = [len(states(each)) for each in given]
    if prod(shape) * len(part.args) > _MOST_ROWS:
        raise Inexact
    between, rows = parts(part.args, lambda each: each not in inputs), []
    for setting in product(*map(states, given)):
        values = dict(zip(given, setting, strict=True))
        for each in between:
            values[each] = applied(each.operation, *map(values.get, each.args)) if each.args else each.value
        chances = [values[arg] for arg in part.args]
        rows.append([*chances, 0] if are_chances(chances) else [0] * len(chances) + [1])
    return np.array(rows, object).reshape(*shape, -1), given


def _joint(
    asked: Node, fixed: dict[Node, int], tables: dict[Node, tuple[Any, list[Node]]], fractions: bool
) -> tuple[list[Value], float]:
    """The chance of each state of the asked node together with the evidence, and the logarithm of their scale."""
    axes = {part: axis for axis, part in enumerate(parts([*fixed, asked], tables.__contains__))}
    sizes = [len(states(part)) for part in axes]
    known = {part: 0 for part, size in zip(axes, sizes, strict=True) if size == 1} | fixed
    factors: list[Factor] = []
    for part in axes:
        table, given = tables[part]
        family = [*given, part]
        table = table[(*[known.get(each, slice(None)) for each in family], ...)]
        factors.append((table, tuple(axes[each] for each in family if each not in known)))
    keep = () if asked in known else (axes[asked],)
    try:
        if fractions or any(map(symbolic, chain(states(asked), *(t.flat for t, _ in factors if t.dtype == object)))):
            joint, scale = _polynomials(factors, keep, sizes), 0.0
        else:
            joint, scale = _numbers([(table.astype(float).clip(0), own) for table, own in factors], keep, sizes)
    except DocalcError:
        if fractions:
            return _joint(asked, fixed, tables, False)
        raise TooLarge from None
    return joint if keep else [joint[0] * int(place == known[asked]) for place in range(len(states(asked)))], scale


def _numbers(factors: Sequence[Factor], keep: tuple[int, ...], sizes: Sequence[int]) -> tuple[list[Value], float]:
    def step(some: Sequence[Factor], kept: tuple[int, ...], sizes: Sizes) -> Any:
        limits.require(
            prod(sizes[axis] for axis in {axis for _, axes in some for axis in axes}), _MOST_IN_STEP, "cells"
        )
        return multiply(some, kept, sizes)

    if (joint := contract(factors, keep, sizes, step)).max() > TINY:
        return joint.ravel().tolist(), 0.0
    logs = log_contract(factors, keep, sizes)
    scale = float(logs.max()) if logs.max() > -inf else 0.0
    return np.exp(logs - scale).ravel().tolist(), scale


def _polynomials(factors: Sequence[Factor], keep: tuple[int, ...], sizes: Sequence[int]) -> list[Value]:
    import sympy

    def exact(entry: Value) -> Value:
        return entry if symbolic(entry) else sympy.Rational(Fraction(str(entry + 0)))

    def checked(array: Any) -> Any:
        limits.require(max(map(len, array.flat)), SYMBOLIC_TERMS, "terms")
        limits.require(array.size, _MOST_ROWS, "cells")
        return array

    entries = [*dict.fromkeys(entry for table, _ in factors for entry in table.flat)]
    _, polynomials = sympy.sring([*map(exact, entries)], field=True)
    convert = np.frompyfunc(dict(zip(entries, polynomials, strict=True)).__getitem__, 1, 1)
    converted = [(convert(table[..., None]).reshape(table.shape), axes) for table, axes in factors]
    joint: Any = contract(converted, keep, sizes, partial(multiply_exactly, checked))
    return [each.as_expr() for each in joint.flat]
