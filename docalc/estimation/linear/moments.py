"""The covariances of a sample, and how far chance moves them: by its rows, or by normal theory from a matrix alone.

Each statistic here is u' Σ v, the covariance of two combinations of the columns. A last column of ones, which is not
centred, makes a mean such a statistic too.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from itertools import accumulate
from types import MappingProxyType
from typing import NamedTuple, cast

import numpy as np

from docalc import limits
from docalc.data import columns as arrays
from docalc.data.covariances import MATRIX_COLUMNS, CovarianceMatrix, places_in
from docalc.data.data import Data
from docalc.data.dataset import Columns, Dataset
from docalc.data.labels import NA_LABELS, is_numeral, match_state
from docalc.data.opening import open_data
from docalc.errors import DocalcError, listing
from docalc.estimation.result import WEIGHTS_AS_COUNTS, design_notes, na_label_notes
from docalc.estimation.variance import Design
from docalc.expr.value_labels import ValueLabel, code_of
from docalc.graph.graph import Graph
from docalc.kernel.labels import TRUTH
from docalc.kernel.linear_model import two_words
from docalc.kernel.terms import Expectation, Expr, Sum, Term
from docalc.numeric.covariances import residuals
from docalc.numeric.independence import covariance_of
from docalc.numeric.table import Array, Codes
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

ONES = ""  # the owner of the column of ones; no variable has this name
_CHUNK_CELLS = 1 << 18
_NUMBERED_STATES = 300  # of all the columns together
_ROWS_PER_STATE = 5


class Products(NamedTuple):
    """Some statistics. Number k is the sum over j of weights[k, j] left[:, j]' Σ right[:, j]."""

    left: Array
    right: Array
    weights: Array


class Spread(NamedTuple):
    """How some statistics vary from sample to sample."""

    covariance: Array
    degrees_of_freedom: float
    influence: Array | None = None  # a row for each statistic


class Moments(ABC):
    """`owners` names the variable of each column. A category has a column for each state but the first."""

    size: float  # the number of observations
    units: float  # the number of independent ones
    kind: str  # of the standard errors
    rows = 0  # as they are stored
    dropped = 0.0
    notes: Sequence[str] = ()
    numbers: Sequence[str] = ()  # the variables that are taken as numbers, where the data leave a choice
    numbered: Sequence[str] = ()  # those of them that are only covariates, and whose numbers may name categories

    def __init__(self, owners: Sequence[str], matrix: Array, means: Array | None) -> None:
        if not np.isfinite(matrix).all():
            raise DocalcError("A variance is too large for floating point. Use larger units.")
        self.owners, self.means, self.matrix = [*owners, ONES], means, _with_ones(matrix)
        self._residuals: dict[frozenset[str], Array] = {}

    def places(self, names: Collection[str]) -> list[int]:
        return [place for place, name in enumerate(self.owners) if name in names]

    def residuals(self, names: Collection[str], given: Collection[str] = ()) -> Array:
        """For each column of these variables, the combination that regression on `given` leaves of it."""
        if (key := frozenset(given)) not in self._residuals:
            self._residuals[key] = residuals(self.matrix, self.owners, key)
        return self._residuals[key][:, self.places(names)]

    def values(self, products: Products) -> Array:
        return np.asarray(products.weights @ (products.left * (self.matrix @ products.right)).sum(0))

    @abstractmethod
    def spread(self, products: Products, parameters: int) -> Spread:
        """By the delta method, with the usual correction for a regression that has so many `parameters`."""

    def resampled(self, random: np.random.Generator) -> "Moments":
        raise DocalcError("The bootstrap resamples rows, and a covariance matrix has none. Leave it out.")


class MatrixMoments(Moments):
    kind = "normal-theory"

    def __init__(self, data: Data, names: Sequence[str]) -> None:
        if stray := [key for key in ("weights", "weight_type", "cluster", "discrete") if getattr(data, key)]:
            raise DocalcError(f"A covariance matrix has no rows, so it takes no {stray[0]}.")
        given = cast(CovarianceMatrix, data.source)
        places = places_in(given, names)
        super().__init__(
            names, given.matrix[np.ix_(places, places)], None if given.means is None else given.means[places]
        )
        self.size = self.units = given.sample_size
        self._standardised = given.standardised
        self.notes = ["Each variable is measured in its standard deviations."] * given.standardised

    def spread(self, products: Products, parameters: int) -> Spread:
        """For normal rows, tr(G Σ) and tr(H Σ) have the covariance 2 tr(G Σ H Σ) / n, if G and H are symmetric."""
        parts = []
        for weights in products.weights:
            gradient = (products.left * weights) @ products.right.T
            gradient = (gradient + gradient.T) / 2
            if self._standardised:  # the standard deviations are estimates too
                gradient -= np.diag((gradient * self.matrix).sum(1))
            parts.append(gradient @ self.matrix)
        left = self.size - parameters
        return Spread(2 * np.einsum("aij,bji->ab", parts, parts) / max(left, 1), left)


class RowMoments(Moments):
    means: Array

    def __init__(
        self,
        table: Dataset,
        numeric: Collection[str],
        asked: Collection[str],
        means: Sequence[Term] = (),
        binary: Mapping[str, Sequence[str]] = MappingProxyType({}),
    ) -> None:
        """The `numeric` variables hold numbers, or two labels if they are not `asked` about. Others may be categories.

        Each of the `means`, which have conditions, gets a column whose mean it is. The two states of each `binary`
        variable count as 0 and 1.
        """
        _refuse_matrix(table)
        kinds = {name: kind for name, kind in zip(table.columns, _kinds(table), strict=True) if name not in binary}
        for name in [name for name in kinds if kinds[name] == "text" and name in numeric and name in asked][:1]:
            raise DocalcError(
                f"The column {name} must hold numbers, or two states that the graph declares, the one for 0 first, as"
                f' in {quote(name)} [states="no,yes"].'
            )
        categories = [
            name for name in kinds if kinds[name] == "text" or (kinds[name] != "numbers" and name not in numeric)
        ]
        self.numbers = [name for name in kinds if name not in categories]
        chosen_by = [event.variable for term in means for event in term.given]
        rows = table.rows(self.numbers, [*dict.fromkeys([*categories, *binary, *chosen_by])])
        undeclared = [name for name in self.numbers if name not in numeric and name not in table.data.continuous]
        self.numbered = _numbered({name: rows.numbers[name] for name in undeclared}, table.total)
        for name, (_, second) in binary.items():
            rows.numbers[name] = (rows.codes[name] == rows.states[name].index(second)).astype(float)
        self.design, self.dropped, self.size = Design.of(table, rows), table.dropped, table.total
        self.units, self.kind = self.design.units, "robust" if rows.clusters is None else "clustered"
        self.rows, self.notes = len(rows.weights), design_notes(self.design, table) + na_label_notes(table, categories)
        self.notes += [WEIGHTS_AS_COUNTS] * (not self.design.sampling and abs(self.size - round(self.size)) > 1e-6)
        self.notes += [f"{name} counts as 0 for {low} and as 1 for {high}." for name, (low, high) in binary.items()]
        columns = rows.numbers | {mean_column(term): _within(term, rows, table) for term in means}
        self._columns: list[tuple[Array | Codes, int | None]] = [(column, None) for column in columns.values()]
        self._owners = list(columns)
        for name in categories:
            _, *states = arrays.used(arrays.Coded(rows.codes[name], rows.states[name]))
            if name in numeric and len(states) != 1:
                raise DocalcError(
                    f"The formula needs {name} as a number, but it holds {listing(rows.states[name])}. Give its states"
                    " numbers, or make a variable for each."
                )
            self._columns += [(rows.codes[name], state) for state in states]
            self._owners += [name] * len(states)
        limits.require(len(self._owners), MATRIX_COLUMNS, "columns and states", "Merge states, or leave columns out.")
        self._measure(rows.weights)

    def _measure(self, weights: Array) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            means = [weights @ (x if state is None else x == state) / weights.sum() for x, state in self._columns]
            super().__init__(self._owners, covariance_of(self._chunks(), weights), np.array(means))

    def _chunks(self) -> Iterator[tuple[slice, Array]]:
        step = _CHUNK_CELLS // min(max(len(self._columns), 1), 256)
        for start in range(0, len(self.design.weights), step):
            part = slice(start, start + step)
            columns = [x[part] if state is None else x[part] == state for x, state in self._columns]
            yield part, np.array(columns, float).T

    def spread(self, products: Products, parameters: int) -> Spread:
        count, (left, right, weights) = len(products.weights), products
        variances = np.eye(left.shape[1])[(left == right).all(0) & left.any(0)]
        sums = np.empty((count + len(variances), self.rows))
        for part, chunk in self._chunks():
            chunk -= self.means
            each = (chunk @ left[:-1] + left[-1]) * (chunk @ right[:-1] + right[-1])
            sums[:, part] = np.vstack([weights, variances]) @ each.T
        influence, squares = sums[:count] - self.values(products)[:, None], sums[count:]
        # A regression passes through the few units that carry its regressor's variance, and so hides their noise.
        # Those count as the sample (Carter, Schnepel and Steigerwald, 2017).
        carriers = [np.average(each, weights=self.design.weights) ** 2 / self.design.variance(each) for each in squares]
        # The design has its own correction for one parameter, unless the rows are simply counted.
        correction = (self.size - (not self.design.simple)) / max(self.size - parameters, 1)
        freedom = min(
            self.size - parameters, *map(self.design.degrees_of_freedom, influence), *np.subtract(carriers, 1)
        )
        return Spread(self.design.covariance(influence) * correction, freedom, influence)

    def resampled(self, random: np.random.Generator) -> Moments:
        other = copy(self)
        other._measure(self.design.resampled(random))
        return other


def moments_of(data: Data, formula: Expr, graph: Graph, asked: Collection[str]) -> Moments:
    """Those that the formula needs. A constant needs none, but its rows are still counted."""
    if any(isinstance(part, Sum) for part in formula.parts()):
        raise DocalcError(
            "A formula in covariances is not estimated with a sum or a range. Ask without it, since in a linear model"
            ' an effect is the same in every subgroup, or leave out assume="linear".'
        )
    used = {name for term in formula.needs() for name in term.variables()} or asked
    names, means = [name for name in graph.observed if name in used], [term for term in formula.terms() if term.given]
    if isinstance(data.source, CovarianceMatrix):
        for term in [term for term in formula.terms() if term.given or not isinstance(term, Expectation)][:1]:
            raise DocalcError(
                f'A covariance matrix does not give {printed(term)}. Ask for an effect, with assume="linear".'
            )
        return MatrixMoments(data, names)
    outcomes = {term.outcome[0].variable for term in formula.terms()}
    numeric = outcomes.union(*(each.names[:2] for each in formula.covariances()))
    binary = {name: graph.states[name] for name in names if name in numeric and two_words(graph.states.get(name, ()))}
    return RowMoments(open_data(data, names, graph), numeric, outcomes.union(asked), means, binary)


def categories(data: Data, names: Sequence[str], graph: Graph) -> list[str]:
    """Those of the columns that hold categories."""
    if isinstance(data.source, CovarianceMatrix):
        return []
    return [name for name, kind in zip(names, _kinds(open_data(data, names, graph)), strict=True) if kind != "numbers"]


def amounts(table: Dataset) -> list[str]:
    """The columns that hold no categories."""
    return [name for name, kind in zip(table.columns, _kinds(table), strict=True) if kind == "numbers"]


def mean_column(term: Term) -> str:
    """The owner of the column whose mean this is."""
    return printed(term) if term.given else term.outcome[0].variable


def _within(term: Term, rows: Columns, table: Dataset) -> Array:
    """A column whose mean is that of the rows that meet the term's conditions, and moves as that does."""
    members, outcome = np.ones(len(rows.weights), bool), rows.numbers[term.outcome[0].variable]
    for name, label, _ in term.given:
        if name in table.continuous() or not isinstance(label, str):
            raise DocalcError(
                f"The formula needs {printed(term)}, which takes one state of a discrete {name}. Ask for a difference."
            )
        members &= rows.codes[name] == rows.states[name].index(match_state(label, rows.states[name], name))
    if np.count_nonzero(members) < 2:
        raise DocalcError(f"The formula needs {printed(term)}, and fewer than two rows meet its conditions.")
    mean = np.average(outcome, weights=rows.weights * members)
    return np.asarray(mean + members * (outcome - mean) / np.average(members, weights=rows.weights))


def _kinds(table: Dataset) -> Iterator[str]:
    """In a linear model numbers are amounts, however few they are, unless they are declared to be categories."""
    positions = [*map(table.source.position, table.columns)]
    for name, position, head in zip(table.columns, positions, table.source.head(positions), strict=True):
        head = arrays.blanked(head, table.data.na)
        seen = arrays.used_labels(head) if isinstance(head, arrays.Coded) else set()
        seen = {label for label in seen if label and label.lower() not in NA_LABELS}
        labelled = bool(seen) and all(isinstance(label, ValueLabel) for label in seen)
        if name in table.data.continuous:
            yield "numbers"
        elif seen and not any(is_numeral(code_of(label)) or label.lower() in TRUTH for label in seen):
            yield "text"
        else:
            yield (
                "categories"
                if labelled or name in table.data.discrete or table.source.categorical(position)
                else "numbers"
            )


def _numbered(columns: Mapping[str, Array], size: float) -> list[str]:
    """The columns of over two whole numbers that repeat, as far as there is room for an indicator of each number."""
    whole = [name for name, column in columns.items() if not (column[:1000] % 1).any()]
    counts = {name: count for name in whole if (count := len(np.unique(columns[name]))) > 2}
    names, room = sorted(counts, key=counts.__getitem__), min(_NUMBERED_STATES, size / _ROWS_PER_STATE)
    return [
        name for name, total in zip(names, accumulate(map(counts.__getitem__, names)), strict=True) if total <= room
    ]


def _with_ones(matrix: Array) -> Array:
    whole = np.eye(len(matrix) + 1)
    whole[:-1, :-1] = matrix
    return whole


def _refuse_matrix(table: Dataset) -> None:
    """A covariance matrix is also a table of numbers, and would pass for a few rows."""
    count = arrays.length(table.source.head([table.source.position(table.columns[0])])[0])
    if count > 1 and -1 <= count - len(table.source.names) <= 2:
        try:
            CovarianceMatrix(table.source, count, standardised=True)
        except DocalcError:
            return
        raise DocalcError(
            "The data look like a covariance matrix. Pass dc.CovarianceMatrix(data, sample_size) (--sample-size)."
        )
