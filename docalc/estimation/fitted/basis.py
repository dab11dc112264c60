"""The features of the built-in models, in blocks that each get a penalty of their own."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import combinations, pairwise
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from docalc import limits
from docalc.estimation.fitted.rows import Index, Rows
from docalc.numeric.table import Array

LINEAR_FEATURES = 2000
_FEATURES = 400  # past this, or a basis's own `room`, further kinds of block are left out
_KNOTS = np.array([0.01, 0.04, 0.1, 0.19, 0.29, 0.39, 0.5, 0.61, 0.71, 0.81, 0.9, 0.96, 0.99])
_SHARES = np.linspace(0.005, 0.995, 34)
BINS = 8
_GRID = ndtri(np.arange(1, BINS) / BINS)
_STEPS = 30
_CELLS = 64
_WAVES = 40
_CHUNK_ROWS, _CHUNK_CELLS = 10_000, 4_000_000  # the most, so that a feature and a chunk each stay in a cache
_TYPICAL_ROWS = 50_000

Values = Sequence[Array | float]  # for each column of a model, a value for every row or one for all
Further = Sequence[tuple[int, ...]]
Part = Callable[[str, int], Array]  # from the name of a method of `Coding` and the place of a column to its features
Product = tuple[Array, ...]  # some features, or two sets that stand for all their products


def identity(values: Values) -> Hashable:
    """Arrays of points are a column of the rows or a draw from it, and both last as long as the models do."""
    return tuple((id(each),) if isinstance(each, np.ndarray) else each for each in values)


class Coding:
    """The features of one variable. Each array has a row for each feature, so that numpy's loops run along the data."""

    def __init__(self, rows: Rows, name: str) -> None:
        self.name, self.states = name, len(rows.states.get(name, ()))
        self._rows = rows
        if self.states:
            return
        seen = np.flatnonzero(rows.matching({}, [name]))
        seen = seen[:: -(-len(seen) // _TYPICAL_ROWS)]
        order = seen[np.argsort(rows.columns[name][seen])]
        values, weights = rows.columns[name][order], rows.weights[order] / rows.weights[order].sum()
        self._centre = weights @ values
        self._spread = np.sqrt(weights @ (values - self._centre) ** 2) or 1.0
        below = np.cumsum(weights)
        self.knots, self._edges, points = (
            np.unique(values[np.searchsorted(below, shares + 1e-9)])
            for shares in (_KNOTS, np.linspace(0.02, 0.98, _STEPS), _SHARES)
        )
        middle = [np.r_[0, below][np.searchsorted(values, points, side)] for side in ("left", "right")]
        self._steepness = 1 / (1.2 * np.gradient(self.knots))[:, None] if len(self.knots) > 1 else np.ones((1, 1))
        self._scores = points, ndtri(np.mean(middle, 0))
        self._slopes = np.r_[np.diff(self._scores[1]) / np.diff(points), 0]

    @cached_property
    def codes(self) -> Array:
        """The values of a column that may number categories: whole numbers that repeat, not declared continuous."""
        column = self._rows.columns[self.name]
        if self.states or not self._rows.may_be_categories(self.name):
            return np.empty(0)
        values = np.unique(column[~np.isnan(column)])
        return values if 2 * len(values) <= max(self._rows.total, len(column)) else np.empty(0)

    def linear(self, values: Array) -> Array:
        if not self.states:
            return np.asarray((values[None] - self._centre) / self._spread)
        size = self.states
        return values[None] - 0.5 if size == 2 else np.equal.outer(np.arange(size), values) - 1 / size

    def tame(self, values: Array) -> Array:
        """For products, which then grow only linearly far out: an outlier has no more leverage than in a line."""
        return self.linear(values) if self.states else self.linear(values).clip(-4, 4)

    def square(self, values: Array) -> Array:
        return self.linear(values) * self.tame(values)

    def score(self, values: Array) -> Array:
        """Normal scores, which undo any skew."""
        if self.states:
            return self.linear(values)
        # This is np.interp, whose search takes several times as long as counting does among so few points.
        points, scores = self._scores
        below = np.less.outer(points[1:], values).view(np.uint8).sum(0, np.uint8).astype(np.intp)
        return np.asarray(scores[below] + self._slopes[below] * (np.maximum(values, points[0]) - points[below]))[None]

    def curve(self, values: Array) -> Array:
        middle = self.knots[len(self.knots) // 2]  # about which single precision is enough
        with np.errstate(over="ignore"):
            parts = values - middle, (self.knots - middle)[:, None], self._steepness
            single, knots, steepness = (each.astype(np.float32) for each in parts)
            return _tanh((single - knots) * steepness)

    def bends(self, values: Array) -> Array:
        """A curve that is coarse enough to be multiplied by another."""
        return _tanh(2 * (self.score(values) - np.array([[-1.1], [0], [1.1]])))

    def grid(self, values: Array) -> Array:
        """A finer one, for a pair whose interaction the coarse one has missed."""
        return _tanh(4 * (self.score(values) - _GRID[:, None]))

    def bins(self, values: Array) -> Index:
        return np.asarray(np.searchsorted(_GRID, self.score(values)[0]))

    def steps(self, values: Array) -> Array:
        """Sharp steps, for the thresholds that a curve would blur."""
        return np.less.outer(self._edges, values) - 0.5

    def levels(self, values: Array) -> Array:
        return np.equal.outer(self.codes, values).astype(float)


class _Block(NamedTuple):
    width: int
    places: Sequence[int]  # of the columns that it reads
    make: Callable[[Part], Sequence[Product]]


class Basis:
    """A curve in each column, products of pairs, random smooth functions of all, and each of these by treatment.

    The first `treatments` columns are treatments. Blocks 0 and 1 hold the terms that are linear in those, with the
    intercept, and in the others. In `further`, the place of one column gives it an indicator for each value, and
    the places of two give them a fine surface.
    """

    def __init__(self, codings: Sequence[Coding], treatments: int, room: float, further: Further = ()) -> None:
        self.codings, self.treatments, self._room, self.further = codings, treatments, room, further
        numbered = [places[0] for places in further if len(places) == 1]
        way_out = "Merge the states of a column, or name it in continuous= (--continuous)."
        widths = [coding.states or 1 for coding in codings] + [len(codings[place].codes) for place in numbered]
        limits.require(sum(widths), LINEAR_FEATURES, "columns and states for one model", way_out)
        self._width = cache(lambda kind, place: len(getattr(codings[place], kind)(np.zeros(1))))
        everything = range(len(codings))
        own, others = everything[:treatments], everything[treatments:]
        numeric = [place for place in everything if not codings[place].states]
        curved = [place for place in numeric if len(codings[place].knots) > 2]
        doses, bent = [p for p in curved if p in own], [p for p in curved if p in others]
        first, second = self._each("linear", own), self._each("linear", others)
        self._blocks = [
            _Block(1 + first.width, own, first.make),
            second,
        ]
        self._blocks += [self._each("square", [place]) for place in numeric]
        self._blocks += [self._each("levels", [place]) for place in numbered]
        self._blocks += [self._pairs("grid", places) for places in further if len(places) == 2]
        mixed = self._pairs("tame", others)
        optional = [
            self._pairs("tame", own),
            # An effect may bend with a dose, or with a condition that is held at one value.
            *[
                _times(self._each("linear", [other for other in own if other != place]), self._each(kind, [place]))
                for place in doses
                for kind in ("square", "curve")
            ],
            _times(first, second),
            *[self._each("curve", [place]) for place in curved],
            mixed,
            _times(first, self._each("square", bent)),
            *self._joint(others),
            _times(first, self._each("curve", bent)),
            _times(self._each("curve", doses), second),
            *[self._pairs("bends", pair) for pair in (combinations(bent, 2) if len(bent) <= 5 else ())],
            *[self._each("steps", [place]) for place in bent],
            _times(first, mixed),
        ]
        room = min(room, _FEATURES)
        for block in optional:
            if 0 < block.width <= room:
                room -= block.width
                self._blocks.append(block)
        self.widths = np.array([block.width for block in self._blocks])
        self.treated = np.array([any(place < treatments for place in block.places) for block in self._blocks])

    def extended(self, further: Further) -> "Basis":
        return Basis(self.codings, self.treatments, self._room, further)

    def _each(self, kind: str, places: Sequence[int]) -> _Block:
        def make(part: Part) -> list[Product]:
            return [(np.concatenate([part(kind, place) for place in places]),)] if places else []

        return _Block(sum(self._width(kind, place) for place in places), places, make)

    def _pairs(self, kind: str, places: Sequence[int]) -> _Block:
        widths = [self._width(kind, place) for place in places]

        def make(part: Part) -> list[Product]:
            parts = [part(kind, place) for place in places]
            joined, ends = np.concatenate(parts), np.cumsum(widths)
            return [(joined[:end], own) for end, own in zip(ends, parts[1:], strict=False)]

        return _Block((sum(widths) ** 2 - sum(each**2 for each in widths)) // 2, places, make)

    def _joint(self, covariates: Sequence[int]) -> Iterator[_Block]:
        """Functions of all the discrete columns at once, and of all the covariates."""
        discrete = [place for place, coding in enumerate(self.codings) if coding.states]
        shape = [self.codings[place].states for place in discrete]

        def cells(part: Part) -> list[Product]:
            found = np.ravel_multi_index([part("", place).astype(np.intp) for place in discrete], shape)
            return [(np.equal.outer(np.arange(prod(shape)), found).astype(float),)]

        if len(shape) > 2 and prod(shape) <= _CELLS:
            yield _Block(prod(shape), discrete, cells)
        if len(covariates) > 1 and not set(covariates) <= set(discrete):
            yield _Block(_WAVES, covariates, lambda part: [(_waves([part("score", p) for p in covariates]),)])

    def chunks(
        self, values: Values, chosen: Index, blocks: Index, dtype: type = float
    ) -> Iterator[tuple[slice, Array]]:
        """Some blocks of features of the chosen rows, a part at a time. A blank is taken as 0."""
        for part in self._slices(len(chosen), blocks):
            yield part, _expanded(self._products(values, chosen[part], blocks), dtype)

    def combined(self, values: Values, chosen: Index, blocks: Index, slopes: Array, folds: Index) -> Array:
        """Each chosen row's features times the slopes of its fold. It takes no array of all the features."""
        found = np.zeros(len(chosen))
        for part in self._slices(len(chosen), blocks) if slopes.size else ():
            stretches, start = runs(folds[chosen[part]]), 0
            for factors in self._products(values, chosen[part], blocks):
                own = slopes[:, start : (start := start + prod(map(len, factors)))]
                found[part] += _combined(factors, own, stretches)
        return found

    def totals(self, values: Values, chosen: Index, blocks: Index, weights: Array) -> Array:
        """The weighted sum of each feature over the chosen rows. It takes no array of all the features."""
        found = np.zeros(self.widths[blocks].sum())
        for part in self._slices(len(chosen), blocks):
            found += np.concatenate(
                [_total(each, weights[part]) for each in self._products(values, chosen[part], blocks)]
            )
        return found

    def _slices(self, count: int, blocks: Index) -> list[slice]:
        step = min(_CHUNK_CELLS // int(self.widths[blocks].sum()), _CHUNK_ROWS)
        return [slice(start, start + step) for start in range(0, count, step)]

    def _products(self, values: Values, chosen: Index, blocks: Index) -> list[Product]:
        @cache
        def part(kind: str, place: int) -> Array:
            if kind:
                return np.asarray(getattr(self.codings[place], kind)(part("", place)))
            column = values[place]
            column = column[chosen] if isinstance(column, np.ndarray) else np.full(len(chosen), column, float)
            column[np.isnan(column)] = 0
            return column

        parts = [each for block in blocks for each in self._blocks[block].make(part)]
        part.cache_clear()  # it refers to itself, so its arrays would wait for the garbage collector
        return [(np.ones((1, len(chosen))),), *parts] if 0 in blocks else parts


def runs(folds: Index) -> list[tuple[int, slice]]:
    """The stretches of rows that share a fold."""
    ends = [0, *(np.flatnonzero(np.diff(folds)) + 1).tolist(), len(folds)]
    return [(int(folds[start]), slice(start, end)) for start, end in pairwise(ends)]


def _times(left: _Block, right: _Block) -> _Block:
    def make(part: Part) -> list[Product]:
        return [(_expanded(left.make(part)), _expanded(right.make(part)))]

    return _Block(left.width * right.width, [*left.places, *right.places], make)


def _expanded(products: Sequence[Product], dtype: type = float) -> Array:
    """All the features, one below the other."""
    ends = np.cumsum([prod(map(len, factors)) for factors in products]).tolist()
    found: Array = np.empty((ends[-1], products[0][0].shape[1]), dtype)
    for (left, *right), start, end in zip(products, [0, *ends], ends, strict=False):
        if right:
            np.multiply(left[:, None], right[0], out=found[start:end].reshape(len(left), *right[0].shape))
        else:
            found[start:end] = left
    return found


def _combined(factors: Product, slopes: Array, stretches: Sequence[tuple[int, slice]]) -> Array:
    """The wider factor is summed out first, by a product of matrices."""
    slopes = slopes.reshape(len(slopes), -1, len(factors[-1]))
    if len(factors[0]) > len(factors[-1]):
        factors, slopes = factors[::-1], slopes.swapaxes(1, 2)
    slopes = slopes.astype(factors[-1].dtype)
    sums = np.concatenate([slopes[fold] @ factors[-1][:, own] for fold, own in stretches], 1)
    return np.asarray(np.einsum("ij,ij->j", factors[0], sums) if len(factors) > 1 else sums[0])


def _total(factors: Product, weights: Array) -> Array:
    if len(factors) == 1:
        return np.asarray(factors[0] @ weights)
    left, right = factors
    return np.ravel((left * weights) @ right.T if len(left) < len(right) else left @ (right * weights).T)


def _tanh(values: Array) -> Array:
    """Single precision is several times as fast, and a feature needs no more."""
    with np.errstate(over="ignore"):  # a number that is too large becomes infinite, and then 1
        return np.asarray(np.tanh(values, dtype=np.float32))


def _waves(columns: Sequence[Array]) -> Array:
    """Random Fourier features of a Gaussian kernel (Rahimi and Recht), the same on every run."""
    joined = np.concatenate(columns, dtype=np.float32)
    frequencies, phases = (each.astype(np.float32) for each in _spectrum(len(joined)))
    return np.asarray(np.cos(frequencies @ joined + phases))


@lru_cache(8)
def _spectrum(columns: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    return rng.normal(size=(columns, _WAVES)).T * 1.2 / np.sqrt(columns), rng.uniform(0, 2 * np.pi, (_WAVES, 1))
