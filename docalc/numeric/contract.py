"""Sums of products of arrays whose axes are numbered."""

from collections.abc import Callable, Sequence
from itertools import chain
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from docalc.numeric.plan import SMALL, Axes, Sizes, plan
from docalc.numeric.table import Array, require_cells

TINY = 1e-200  # a probability below this may have lost terms to underflow

Factor = tuple[Array, Axes]
Multiply = Callable[[Sequence[Factor], Axes, Sizes], Array]


def contract(factors: Sequence[Factor], keep: Axes, sizes: Sizes, step: Multiply | None = None) -> Array:
    """The product of any number of factors, summed over all axes but `keep`, in a planned order."""
    steps, step = plan([axes for _, axes in factors], keep, sizes), step or multiply
    if len(steps) == 1:
        return step(factors, keep, sizes)
    operands = dict(enumerate(factors))
    for made, (taken, axes) in enumerate(steps, len(factors)):
        result = step([*map(operands.pop, taken)], axes, sizes)
        operands[made] = result, axes
    return result


def calibrate(factors: Sequence[Factor], sizes: Sizes, step: Multiply) -> list[Array]:
    """For each factor, the product of all of them, summed down to its axes.

    The steps of a plan form a junction tree. Running it is the pass inward, and the pass outward sends each operand
    the product of all else (Shafer and Shenoy).
    """
    steps, inward = plan([axes for _, axes in factors], (), sizes), list(factors)
    require_cells([sum([prod(map(sizes.__getitem__, axes)) for _, axes in steps])], "the junction tree")
    for taken, axes in steps:
        inward.append((step([inward[operand] for operand in taken], axes, sizes), axes))
    outward: dict[int, list[Factor]] = {len(inward) - 1: []}
    for taken, _ in reversed(steps):
        inward.pop()
        above = outward.pop(len(inward))
        for operand in taken:
            others, axes = [inward[other] for other in taken if other != operand], inward[operand][1]
            outward[operand] = [(step(above + others, axes, sizes), axes)]
    return [step([factor, *outward[operand]], factor[1], sizes) for operand, factor in enumerate(factors)]


def logarithms(factors: Sequence[Factor]) -> list[Factor]:
    with np.errstate(divide="ignore"):
        return [(np.log(array), axes) for array, axes in factors]


def multiply_logarithms(factors: Sequence[Factor], keep: Axes, sizes: Sizes) -> Array:
    """`multiply` for factors and a result held as logarithms: slower, but no product underflows."""
    axes = tuple(dict.fromkeys(chain(keep, *[axes for _, axes in factors])))
    shape = [sizes[axis] for axis in axes]
    require_cells(shape, "a table that this computation needs", "Give fewer observations.")
    total = np.zeros(shape)
    for factor in factors:
        total += aligned(factor, axes)
    return np.asarray(np.logaddexp.reduce(total.reshape(*shape[: len(keep)], -1), -1))


def log_contract(factors: Sequence[Factor], keep: Axes, sizes: Sizes) -> Array:
    """The logarithms of `contract`, which are -inf only where the product is exactly 0."""
    array = contract(factors, keep, sizes)
    if array.min() > TINY:
        return np.asarray(np.log(array))
    return contract(logarithms(factors), keep, sizes, multiply_logarithms)


def multiply_exactly(reduce: Callable[[Any], Any], factors: Sequence[Factor], keep: Axes, sizes: Sizes) -> Any:
    """`multiply` for residues or polynomials, whose every product and sum goes through `reduce`."""
    axes = tuple(dict.fromkeys(chain(keep, *[axes for _, axes in factors])))
    shape = [sizes[axis] for axis in axes]
    require_cells(shape, "a table that this computation needs", "Give more variables a value.")
    # A spare last axis keeps numpy from turning an array with one cell into that cell.
    total = np.ones([*shape, 1], factors[0][0].dtype)
    for array, own in factors:
        total = reduce(total * aligned((array[..., None], (*own, -1)), (*axes, -1)))
    return reduce(total.reshape(*shape[: len(keep)], -1).sum(-1, keepdims=True)).reshape(shape[: len(keep)])


def multiply(factors: Sequence[Factor], keep: Axes, sizes: Sizes) -> Array:
    """One step of a plan. The result is constant along kept axes that no factor has."""
    # Axes are lettered afresh in each step, since einsum has only 52 letters.
    local: dict[int, str] = {}
    arrays, subscripts = [], ""
    for array, axes in factors:
        arrays.append(array)
        for axis in axes:
            if axis not in local:
                local[axis] = ascii_letters[len(local)]
            subscripts += local[axis]
        subscripts += ","
    try:
        kept = "".join(map(local.__getitem__, keep))
    except KeyError:
        present = tuple(filter(local.__contains__, keep))
        lacking = aligned((multiply(factors, present, sizes), present), keep)
        return np.broadcast_to(lacking, [sizes[axis] for axis in keep])
    if len(factors) == 2 and factors[0][0].size * factors[1][0].size > SMALL < prod(map(sizes.__getitem__, local)):
        return _multiply_pair(factors[0], factors[1], keep, sizes)
    result: Array = np.einsum(f"{subscripts[:-1]}->{kept}", *arrays) if factors else np.ones(())
    return result


def _multiply_pair(one: Factor, other: Factor, keep: Axes, sizes: Sizes) -> Array:
    """As a stack of matrix products, which BLAS does many times faster than einsum."""
    (a, left), (b, right) = _sum_alone(one, other[1] + keep), _sum_alone(other, one[1] + keep)
    inner = [axis for axis in left if axis not in keep]
    if not inner:
        return aligned((a, left), keep) * aligned((b, right), keep)
    stack = [axis for axis in left if axis in right and axis in keep]
    rows = [axis for axis in left if axis not in right]
    columns = [axis for axis in right if axis not in left]
    s, r, i, c = (prod(map(sizes.__getitem__, group)) for group in (stack, rows, inner, columns))
    a = a.transpose([left.index(axis) for axis in stack + rows + inner]).reshape(s, r, i)
    b = b.transpose([right.index(axis) for axis in stack + inner + columns]).reshape(s, i, c)
    made = stack + rows + columns
    return (a @ b).reshape([sizes[axis] for axis in made]).transpose([made.index(axis) for axis in keep])


def _sum_alone(factor: Factor, needed: Axes) -> Factor:
    array, axes = factor
    alone = tuple([place for place, axis in enumerate(axes) if axis not in needed])
    return (array.sum(alone), tuple([axis for axis in axes if axis in needed])) if alone else factor


def aligned(factor: Factor, axes: Axes) -> Array:
    """A view of the factor that broadcasts against a table with these axes."""
    array, own = factor
    array = array.transpose([own.index(axis) for axis in axes if axis in own])
    return array[tuple([slice(None) if axis in own else None for axis in axes])]
