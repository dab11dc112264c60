"""A covariance matrix with the size of its sample, as papers print it in place of their rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from docalc import limits
from docalc.data import labels
from docalc.data.columns import Coded, Column, coded
from docalc.data.data import Data
from docalc.data.engines import Source
from docalc.data.opening import open_data
from docalc.errors import DocalcError, listing, match_name
from docalc.numeric.scalars import finite
from docalc.numeric.table import Array

MATRIX_COLUMNS = 2000
_ROUNDING = 1e-6  # how far two correlations that should be equal may differ
_SUMMARIES = {"mean": "means", "sd": "standard_deviations", "std": "standard_deviations"}

Numbers = Mapping[str, float] | Sequence[float] | None


class CovarianceMatrix:
    """A sample's covariances. `estimate`, `coefficients` and `check_graph` take it as the data of a linear model.

    Args:
        source: A file, a data frame or a dict with a column for each variable. A first column of text names the rows,
            and may add the rows `mean` and `sd`. One triangle may be blank.
        sample_size: How many rows the matrix came from.
        names: For a source that is a square array or a list of rows, the variables in order.
        standard_deviations: For a matrix of correlations, one for each variable, by name or in the columns' order.
        means: The same for the means, which only the mean of an outcome needs.
        standardised: Whether correlations are all there is, so that each variable is measured in standard deviations.
        encoding: As for `Data`.

    >>> matrix = dc.CovarianceMatrix({"X": [4, 2], "Y": [2, 9]}, sample_size=200)
    >>> dc.estimate("Cov(X, Y) / Var(X)", "X -> Y", matrix).value
    0.5
    """

    def __init__(
        self,
        source: Any,
        sample_size: float,
        *,
        names: Sequence[str] | None = None,
        standard_deviations: Numbers = None,
        means: Numbers = None,
        standardised: bool = False,
        encoding: str | None = None,
    ) -> None:
        if (size := finite(sample_size)) is None or size < 2:
            raise DocalcError(f"sample_size is the number of rows behind the matrix, 2 or more, not {sample_size!r}.")
        if names is not None:
            try:
                source = {"": [*names]} | dict(zip(names, np.array(source, float).T, strict=True))
            except (TypeError, ValueError):
                raise DocalcError("With names=, the source is a square array with a column for each name.") from None
        if nw.dependencies.is_pandas_dataframe(source) and all(isinstance(name, str) for name in source.index):
            source = source.reset_index(allow_duplicates=True)
        self.names, matrix, rows = _read(open_data(Data(source, encoding=encoding), []).source)
        for option, given in ("standard_deviations", standard_deviations), ("means", means):
            if given is not None and rows.setdefault(option, numbers := self._listed(option, given)) is not numbers:
                raise DocalcError(f"The matrix has a row of {option.replace('_', ' ')} already. Leave out {option}=.")
        _require_covariances(matrix, self.names)
        spreads, is_correlation = rows.get("standard_deviations"), np.allclose(matrix.diagonal(), 1, 0, _ROUNDING)
        if spreads is not None and not (is_correlation and (spreads > 0).all()):
            raise DocalcError(
                "Standard deviations are above 0, and go with correlations, which have 1 on the diagonal."
            )
        if spreads is None and is_correlation and not standardised:
            raise DocalcError(
                "The matrix has 1 on its diagonal, as correlations do. Give standard_deviations= (a row sd) for effects"
                " in the variables' units, or standardised=True (--standardised) for effects in standard deviations."
            )
        if standardised:
            spreads = 1 / np.sqrt(matrix.diagonal())
        matrix = (matrix + matrix.T) / 2
        self.matrix: Array = matrix if spreads is None else matrix * np.outer(spreads, spreads)
        self.means: Array | None = None if standardised else rows.get("means")
        self.sample_size, self.standardised = size, bool(standardised)

    def _listed(self, option: str, given: Any) -> Array:
        try:
            numbers = np.array([given[name] for name in self.names] if hasattr(given, "keys") else given, float)
            if numbers.shape == (len(self.names),) and np.isfinite(numbers).all():
                return numbers
        except (KeyError, TypeError, ValueError):
            pass
        raise DocalcError(f"{option} needs a number for each of {listing(self.names)}.")

    def __repr__(self) -> str:
        return f"<CovarianceMatrix of {listing(self.names)}, from {self.sample_size:,.0f} rows>"


def places_in(matrix: CovarianceMatrix, names: Sequence[str]) -> list[int]:
    return [matrix.names.index(match_name(name, matrix.names, "column", "the covariance matrix")) for name in names]


def _read(source: Source) -> tuple[tuple[str, ...], Array, dict[str, Array]]:
    """The names, the matrix, and any rows of means and standard deviations."""
    limits.require(len(source.names) - 1, MATRIX_COLUMNS, "columns in a covariance matrix")
    names, columns = [name.strip() for name in source.names], source.head(range(len(source.names)))
    rows = _cells(coded(columns[0])) if columns else []
    if all(labels.is_numeral(cell) or not cell for cell in rows) and all(names):
        rows = names if len(rows) == len(names) else []
    else:
        names, columns = names[1:], columns[1:]
    extra = {_SUMMARIES[row.lower()]: row for row in rows if row not in names and row.lower() in _SUMMARIES}
    if not names or len(set(rows)) < len(rows) or sorted(rows) != sorted([*names, *extra.values()]):
        raise DocalcError(
            f"A covariance matrix has one row for each of its columns, under the same name, unlike {source.title}."
        )
    cells = np.array([_numbers(column, name, source) for name, column in zip(names, columns, strict=True)])
    by_row = dict(zip(rows, cells.T, strict=True))
    matrix = np.array([by_row[name] for name in names])
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for row, numbers in (by_row | dict(zip(names, matrix, strict=True))).items():
        if not np.isfinite(numbers).all():
            raise DocalcError(f"The matrix has no number for {row} and {names[np.isfinite(numbers).argmin()]}.")
    return tuple(names), matrix, {option: by_row[row] for option, row in extra.items()}


def _cells(column: Coded) -> list[str]:
    return [column.labels[code] for code in column.codes]


def _numbers(column: Column, name: str, source: Source) -> Array:
    if isinstance(column, Coded):
        return labels.numbers(_cells(column), name, source.comma_is_likely)
    return column.astype(float)


def _require_covariances(matrix: Array, names: Sequence[str]) -> None:
    if (variances := matrix.diagonal()).min() <= 0:
        raise DocalcError(f"The variance of {names[int(variances.argmin())]} must be above 0.")
    correlations = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
    if (gaps := abs(correlations - correlations.T)).max() > _ROUNDING:
        one, other = (names[place] for place in divmod(int(gaps.argmax()), len(names)))
        raise DocalcError(
            f"The matrix has two different numbers for {one} and {other}. Correct one, or leave it blank."
        )
    if np.linalg.eigvalsh(correlations)[0] < -_ROUNDING * math.sqrt(len(names)):
        raise DocalcError(
            "No sample has these covariances: the matrix is not positive semi-definite. Look for a slip, or for"
            " entries that were rounded too far or taken from different rows."
        )
