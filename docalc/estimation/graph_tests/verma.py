"""Wald tests of Verma constraints: on counts, and on correlations where the relations are straight lines."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.linalg import block_diag, pinvh
from scipy.special import chdtrc, fdtrc
from scipy.stats import wishart

from docalc.checking.constraints import Constraint
from docalc.data.dataset import Dataset
from docalc.estimation.discrete.samples import Samples
from docalc.estimation.intervals import cell_gradient
from docalc.kernel.terms import Symbol
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.independence import SILENT, Independence
from docalc.numeric.table import Array

CELLS = 2_000  # each costs one walk back through the formula
COLUMNS = 100
_FEW_ROWS = 4  # that are tried in each empty cell, to see how far they would move a value
_ROWS_PER_DEGREE = 20  # of freedom; with fewer, the statistic is far from chi-square
_STEPS = 8
_SETTLED, _LARGE_P = 0.01, 0.3  # a relative change in the statistic, and a p, that end the steps
_DRAWS = 1_000


def on_counts(table: Dataset, constraint: Constraint) -> Independence:
    """Whether the formula's cells are the same at all states of the idle variables. Undefined cells are left out.

    The variance that a thin cell shows is least where chance has moved it most. So the variances are taken at the
    nearest counts that obey the constraint, as in Pearson's test (by Aitchison and Silvey's iteration).
    """
    formula = constraint.formula.expr
    samples = Samples([table.select(name for name in table.columns if name in formula.variables())], {})
    (outcome,) = (Symbol(event.variable) for event in constraint.effect.outcome)
    idle = [*map(Symbol, constraint.idle)]
    symbols = [outcome, *sorted(formula.free - {outcome, *idle}), *idle]
    sizes = [len(samples.states(symbol.variable)) for symbol in symbols]
    if np.prod(sizes, dtype=float) > CELLS:
        return SILENT
    seen = fitted = samples.counts
    before = 0.0
    for _ in range(_STEPS):
        moved = samples.recounted(lambda _, counts=fitted: counts)  # type: ignore[misc]
        if not (found := [*_contrasts(Evaluation(formula, moved, symbols, means=True), moved, len(idle))]):
            return SILENT
        differences, rows, allowances = zip(*found, strict=True)
        slopes = np.vstack(rows)
        values = np.concatenate(differences) + slopes @ (seen - fitted)
        scores, df = _scores(values, slopes * fitted @ slopes.T + block_diag(*allowances), table.total)
        if not 0 < df <= table.total / _ROWS_PER_DEGREE:
            return SILENT
        p = float(chdtrc(df, statistic := float(scores @ values)))
        if p > _LARGE_P or abs(statistic - before) < _SETTLED * statistic:
            break
        fitted, before = np.maximum(seen - fitted * (scores @ slopes), fitted / 3), statistic
    return Independence(statistic, df, p)


def _contrasts(evaluation: Evaluation, samples: Samples, idle: int) -> Iterator[tuple[Array, Array, Array]]:
    """For the cells that differ only on the last, `idle` axes: their differences, with slopes and extra covariance."""
    sizes, values = evaluation.values.shape, evaluation.values.ravel()
    cells = np.arange(len(values)).reshape(-1, np.prod(sizes[-idle:]))
    for group in cells[len(cells) // sizes[0] :]:  # the outcome's first state follows from the others
        if len(group := group[np.isfinite(values[group])]) > 1:
            gradients = (cell_gradient(evaluation, np.unravel_index(cell, sizes)) for cell in group)
            rows, down, up, *_ = zip(*(samples.influence(each, _FEW_ROWS) for each in gradients), strict=True)
            contrasts = np.diff(np.eye(len(group)), axis=0)
            # An empty cell shows no variance at all, which would make any difference look certain.
            allowance = contrasts * np.square(np.maximum(down, up) / 2) @ contrasts.T
            yield contrasts @ values[group], contrasts @ np.array(rows), allowance


def on_correlations(
    matrix: Array, rows: float, places: Mapping[str, Sequence[int]], constraint: Constraint
) -> Independence:
    """Whether the idle variables have no coefficient in the regression that the formula comes to in a linear model.

    `places` has the variables in causal order. The coefficients' covariance comes from a fixed sample of matrices.
    """
    names = [name for name, own in places.items() for _ in own]
    order = [place for own in places.values() for place in own]
    matrix = matrix[np.ix_(order, order)]
    if not 0 < len(names) <= min(COLUMNS, rows / 10) or np.linalg.eigvalsh(matrix)[0] < 1e-9:
        return SILENT
    drawn = wishart.rvs(rows - 1, matrix / (rows - 1), _DRAWS, np.random.default_rng(0)).reshape(-1, *matrix.shape)
    found = _coefficients(np.concatenate([matrix[None], drawn]), names, constraint)
    if not found.size:
        return SILENT
    scores, df = _scores(found[0], np.atleast_2d(np.cov(found[1:].T)), rows)
    statistic = float(scores @ found[0])
    return Independence(statistic, df, float(fdtrc(df, min(rows - len(names), _DRAWS) - df, statistic / df)))


def _coefficients(covariances: Array, names: list[str], constraint: Constraint) -> Array:
    """Identify's rounds on normal distributions. Each conditional is a row of the inverse of Cholesky's factor."""
    random = set(names)
    for ancestors, district in constraint.rounds:
        kept = [place for place, name in enumerate(names) if name in ancestors or name not in random]
        names, random = [names[place] for place in kept], set(district)
        factors = np.linalg.inv(np.linalg.cholesky(covariances[:, kept][:, :, kept]))
        factors = np.where(np.c_[[name in random for name in names]], factors, np.eye(len(names)))
        covariances = np.linalg.inv(factors.mT @ factors)
    outcome = [place for place, name in enumerate(names) if name == constraint.effect.outcome[0].variable]
    idle = [place for place, name in enumerate(names) if name in constraint.idle]
    own = factors[:, outcome]
    return np.asarray(np.linalg.solve(own[:, :, outcome], own[:, :, idle]).reshape(len(own), -1))


def _scores(values: Array, covariance: Array, rows: float) -> tuple[Array, int]:
    """The values over their covariance, whose product with them is Wald's statistic; and its degrees of freedom.

    Where some values nearly determine the others, the delta method gives a variance that is smaller than its own
    error. Such directions are left out.
    """
    errors = np.sqrt(np.diag(covariance).clip(0))
    scales = np.divide(1, errors, out=np.zeros(len(errors)), where=errors > 1e-7 * errors.max())
    correlations = covariance * np.outer(scales, scales)
    inverse, rank = pinvh(correlations, atol=np.clip(10 / rows, 1e-9, 0.05), rtol=0, return_rank=True)
    return scales * (inverse @ (scales * values)), int(rank)
