"""Arithmetic on tables that may have undefined cells, recorded so that it can be walked backwards.

An undefined cell times an exact zero is zero; in any other use it makes the result undefined. One backward walk gives
gradients, and another finds the undefined cells that spoil a result.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from docalc.errors import DocalcError
from docalc.numeric.contract import Factor, aligned, multiply
from docalc.numeric.plan import Axes, Sizes, plan
from docalc.numeric.table import Array, Mask, require_cells

_SMALLEST = np.finfo(float).smallest_normal  # below this, digits are lost
_ROUNDING = 32 * np.finfo(float).eps  # the relative error of a sum of products

Ties = tuple[int | None, ...]  # for each axis of a table, the place of the result's axis that it moves with


@dataclass(eq=False, slots=True)
class Entry:
    """A table on the tape."""

    values: Array  # zero where undefined
    undefined: Mask | None
    axes: Axes
    operation: str = "given"
    inputs: Sequence["Entry"] = ()
    subject: Any = None  # what a given table or a divisor stands for

    def with_nan(self) -> Array:
        return self.values if self.undefined is None else np.where(self.undefined, np.nan, self.values)

    def possible(self) -> Array:
        """One where the cell is not an exact zero."""
        return _ones(self.with_nan() != 0)


class Tape:
    """The operations, over axes with the given sizes."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._entries: list[Entry] = []
        self._cells = 0

    def _reserve(self, cells: int) -> None:
        """The tape keeps every table, so their total is what must fit."""
        self._cells += cells
        require_cells([self._cells], "the tables that this computation needs", "Give more variables a value.")

    def _record(self, values: Any, undefined: Any, axes: Axes, *origin: Any) -> Entry:
        if undefined is not None and undefined.any():
            entry = Entry(np.where(undefined, 0.0, values), np.asarray(undefined), axes, *origin)
        else:
            entry = Entry(np.asarray(values), None, axes, *origin)
        self._entries.append(entry)
        return entry

    def given(self, values: Array, axes: Axes, subject: Any = None) -> Entry:
        """A table from outside, with NaN where it is undefined."""
        self._reserve(values.size)
        return self._record(values, np.isnan(values), axes, "given", (), subject)

    def renamed(self, entry: Entry, axes: Axes) -> Entry:
        return entry if axes == entry.axes else self._record(entry.values, entry.undefined, axes, "rename", [entry])

    def where_defined(self, entry: Entry) -> tuple[Entry, Entry]:
        """The table with zeros for its undefined cells, and the indicator of the others."""
        defined = np.ones(entry.values.shape) if entry.undefined is None else _ones(~entry.undefined)
        return self._record(entry.values, None, entry.axes, "rename", [entry]), self.given(defined, entry.axes)

    def contract(self, factors: Sequence[Entry], keep: Axes) -> Entry:
        """The product, summed over all axes but `keep`."""
        operands = list(factors)
        steps = plan([factor.axes for factor in factors], keep, self.sizes)
        self._reserve(sum([prod([self.sizes[axis] for axis in axes]) for _, axes in steps]))
        for taken, axes in steps:
            inputs = [operands[operand] for operand in taken]
            values = multiply([(entry.values, entry.axes) for entry in inputs], axes, self.sizes)
            undefined = None
            for place, entry in enumerate(inputs):
                if entry.undefined is not None:
                    others = [(other.possible(), other.axes) for other in _without(inputs, place)]
                    spoilt = multiply([(_ones(entry.undefined), entry.axes), *others], axes, self.sizes) > 0
                    undefined = spoilt if undefined is None else undefined | spoilt
            operands.append(self._record(values, undefined, axes, "multiply", inputs))
        return operands[-1]

    def subtract(self, left: Entry, right: Entry) -> Entry:
        axes, a, b = self._side_by_side(left, right)
        # What rounding leaves of two equal numbers would pass for a divisor, and give a ratio of any size.
        values = np.where(abs(a - b) < _ROUNDING * abs(a), 0.0, a - b)
        return self._record(values, np.isnan(values), axes, "subtract", [left, right])

    def divide(self, left: Entry, right: Entry, subject: Any = None) -> Entry:
        axes, a, b = self._side_by_side(left, right)
        if ((b != 0) & (abs(b) < _SMALLEST)).any():
            raise DocalcError("A divisor is too small for floating point. Ask for one conditional probability instead.")
        values = a / np.where(b == 0, np.nan, b)
        return self._record(values, np.isnan(values), axes, "divide", [left, right], subject)

    def _side_by_side(self, left: Entry, right: Entry) -> tuple[Axes, Array, Array]:
        axes = tuple(dict.fromkeys(left.axes + right.axes))
        self._reserve(prod([self.sizes[axis] for axis in axes]))
        return axes, aligned((left.with_nan(), left.axes), axes), aligned((right.with_nan(), right.axes), axes)

    def gradients(self, result: Entry, seed: Array) -> Iterator[tuple[Entry, Array]]:
        """The gradient of the sum of seed * result, with respect to each table that the result is made from."""

        def back(entry: Entry, place: int, above: Array) -> Array:
            return multiply([(above, entry.axes), *_derivative(entry, place)], entry.inputs[place].axes, self.sizes)

        def defined(entry: Entry, flow: Array) -> Array:
            return flow if entry.undefined is None else np.where(entry.undefined, 0.0, flow)

        return self._backwards(result, seed, back, defined)

    def jacobians(self, result: Entry, most: int) -> list[tuple[Entry, Ties, Array]] | None:
        """The derivatives of each cell of the result by the given tables, or None if one has over `most` numbers.

        Each has the result's axes, and then those of the table that are not tied. Several for one table add up.
        """
        own, sizes = range(len(self.sizes), len(self.sizes) + len(result.axes)), [*self.sizes, *result.values.shape]
        flows: dict[Entry, dict[Ties, Array]] = {result: {tuple(range(len(own))): np.ones(result.values.shape)}}
        found = []

        def axes_of(entry: Entry, ties: Ties) -> Axes:
            return (*own, *(axis for axis, tie in zip(entry.axes, ties, strict=True) if tie is None))

        for entry in reversed(self._entries):
            for ties, flow in flows.pop(entry, {}).items():
                tied = {axis: tie for axis, tie in zip(entry.axes, ties, strict=True) if tie is not None}
                names, axes = {axis: own[tie] for axis, tie in tied.items()}, axes_of(entry, ties)
                if entry.undefined is not None:
                    flow = np.where(aligned(_renamed((entry.undefined, entry.axes), names), axes), 0.0, flow)
                if entry.operation == "given":
                    found.append((entry, ties, flow))
                for place, source in enumerate(entry.inputs):
                    below, passed = ties, flow
                    if entry.operation != "rename":
                        keep = axes_of(source, below := tuple(map(tied.get, source.axes)))
                        if prod([sizes[axis] for axis in keep]) > most:
                            return None
                        others = [_renamed(factor, names) for factor in _derivative(entry, place)]
                        passed = multiply([(flow, axes), *others], keep, sizes)
                    waiting = flows.setdefault(source, {})
                    waiting[below] = waiting[below] + passed if below in waiting else passed
        return found

    def culprits(self, result: Entry) -> Iterator[tuple[Entry, Mask]]:
        """The undefined cells of given tables, and the zeros of divisors, that reach the result.

        A divisor's entry comes with the subject of its division.
        """

        def back(entry: Entry, place: int, above: Array) -> Array | None:
            if entry.inputs[place].undefined is None:
                return None
            others = _without(entry.inputs, place) if entry.operation == "multiply" else []
            factors = [(above, entry.axes), *[(other.possible(), other.axes) for other in others]]
            return multiply(factors, entry.inputs[place].axes, self.sizes)

        def undefined(entry: Entry, flow: Array) -> Array:
            return np.zeros_like(flow) if entry.undefined is None else _ones((flow > 0) & entry.undefined)

        for entry, flow in self._backwards(result, np.ones(result.values.shape), back, undefined):
            if entry.operation == "given" and flow.any():
                yield entry, flow > 0
            elif entry.operation == "divide":
                divisor = entry.inputs[1]
                zeros = multiply([(flow, entry.axes)], divisor.axes, self.sizes) * (1 - divisor.possible()) > 0
                if zeros.any():
                    yield Entry(divisor.values, None, divisor.axes, "divide", (), entry.subject), zeros

    def _backwards(
        self,
        result: Entry,
        seed: Array,
        back: Callable[[Entry, int, Array], Array | None],
        admit: Callable[[Entry, Array], Array],
    ) -> Iterator[tuple[Entry, Array]]:
        """Pass a flow from the result to each entry's inputs. `admit` says how much of it an entry lets through."""
        flows = {result: seed}
        for entry in reversed(self._entries):
            if entry in flows:
                flow = np.asarray(admit(entry, flows.pop(entry)))
                yield entry, flow
                for place, source in enumerate(entry.inputs):
                    below = flow if entry.operation == "rename" else back(entry, place, flow)
                    if below is not None:
                        flows[source] = flows[source] + below if source in flows else below


def _derivative(entry: Entry, place: int) -> list[Factor]:
    """The factors of an entry's derivative by one of its inputs."""
    if entry.operation == "multiply":
        return [(other.values, other.axes) for other in _without(entry.inputs, place)]
    if entry.operation == "subtract":
        return [(np.array(-1.0 if place else 1.0), ())]
    divisor = entry.inputs[1]
    values = np.where(divisor.values == 0, np.inf, divisor.values)
    if place:
        return [(np.asarray(-entry.values / aligned((values, divisor.axes), entry.axes)), entry.axes)]
    return [(np.asarray(1 / values), divisor.axes)]


def _renamed(factor: tuple[Any, Axes], names: dict[int, int]) -> Factor:
    return factor[0], tuple([names.get(axis, axis) for axis in factor[1]])


def _ones(mask: Mask) -> Array:
    return np.asarray(mask, dtype=float)


def _without(entries: Sequence[Entry], place: int) -> list[Entry]:
    return [*entries[:place], *entries[place + 1 :]]
