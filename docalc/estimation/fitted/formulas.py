"""A statsmodels formula as a model: least squares, or logistic regression for an event.

patsy evaluates each factor as Python. So a factor may hold only arithmetic and a few functions, and each column in it
is replaced by a name of our own. No heading or label is ever part of the code.
"""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from operator import is_
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from docalc import limits
from docalc.errors import DocalcError, listing, match_name, optional
from docalc.estimation.fitted import frames
from docalc.estimation.fitted.basis import LINEAR_FEATURES, Values
from docalc.estimation.fitted.rows import SOURCE, Index, Rows
from docalc.estimation.fitted.smooth import Predictor, is_event
from docalc.numeric.table import Array

_NUMPY = "abs clip cos exp floor log log10 log1p log2 maximum minimum power sin sqrt square tanh where".split()  # noqa: SIM905
_CONTRASTS = ["Diff", "Helmert", "Poly", "Sum", "Treatment"]
_FUNCTIONS = ["C", "I", "bs", "cc", "center", "cr", "scale", "standardize", "te", *_CONTRASTS]
_ARITHMETIC = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.Tuple, ast.keyword
_SIGNS = ast.operator, ast.unaryop, ast.cmpop, ast.Load


class _Factor(NamedTuple):
    code: str
    columns: frozenset[str]


class _Checked(ast.NodeTransformer):
    """Refuses all but arithmetic and the known functions, and gives each column its alias."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases, self.columns = aliases, set[str]()

    def _column(self, typed: Any) -> ast.Name:
        self.columns.add(name := match_name(typed, self._aliases, "column", "this estimate"))
        return ast.Name(self._aliases[name])

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in _CONTRASTS and node.id not in self._aliases else self._column(node.id)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = ast.unparse(node.func)
        if function == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self._column(node.args[0].value)
        if function not in (*_FUNCTIONS, *(f"np.{name}" for name in _NUMPY)):
            raise DocalcError(
                f"{function} is not allowed. A formula may call {', '.join(_FUNCTIONS)} and Q, and after np., "
                f"{listing(_NUMPY, len(_NUMPY))}."
            )
        return ast.Call(node.func, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _ARITHMETIC + _SIGNS):
            raise DocalcError(f"{ast.unparse(node)} is not allowed. A formula holds columns, arithmetic and calls.")
        return super().generic_visit(node)


class Formula:
    """One formula, read with the names of the rows' columns."""

    def __init__(self, text: str, rows: Rows) -> None:
        self.text, self._rows, self._patsy = text, rows, optional("patsy", "statsmodels")
        self._aliases = {name: f"_{place}" for place, name in enumerate(rows.columns) if name != SOURCE}
        with self._errors():
            found = self._patsy.ModelDesc.from_formula(text)
            left, self._terms = (
                [[self._factor(each.code) for each in term.factors] for term in side]
                for side in (found.lhs_termlist, found.rhs_termlist)
            )
            if not left or any(len(term) != 1 or term[0].code not in self._aliases.values() for term in left):
                raise DocalcError("Its left side must be the name of the column that it predicts.")
        self.outcomes = {name for term in left for name in term[0].columns}
        self.columns = {name for term in self._terms for factor in term for name in factor.columns}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):  # the design is checked afterwards
                yield
        except (self._patsy.PatsyError, ValueError, SyntaxError, RecursionError, DocalcError) as error:
            reason = error.__cause__ if isinstance(error.__cause__, DocalcError) else error
            raise DocalcError(f"The formula {self.text!r} cannot be used. {self._named(reason)}") from error

    def _named(self, error: BaseException) -> str:
        """The error's first line, with the columns under their own names."""
        names = {alias: name for name, alias in self._aliases.items()}
        return re.sub(r"\b_\d+\b", lambda found: names.get(found[0], found[0]), str(error).partition("\n")[0])

    def _factor(self, code: str) -> _Factor:
        checked = _Checked(self._aliases)
        return _Factor(ast.unparse(checked.visit(ast.parse(code, mode="eval").body)), frozenset(checked.columns))

    def _design(self, names: Sequence[str], columns: Sequence[Array], weights: Array) -> Callable[[Values], Array]:
        """What makes the design matrix. Levels and knots come from all the rows, so that the folds share them."""
        patsy, rows, typical = self._patsy, self._rows, int(weights.argmax())
        own = {name: rows.columns[name][typical] for name in self.columns} | dict(zip(names, columns, strict=True))
        varying = {name for name in names if np.nanmin(own[name]) < np.nanmax(own[name])}
        varying -= _group_names(rows)

        def data(values: Values) -> dict[str, Any]:
            given, found = own | dict(zip(names, values, strict=True)), {}
            for name in self.columns:
                usual = np.broadcast_to(own[name], len(weights))[typical]
                cells = np.broadcast_to(np.nan_to_num(given[name], nan=usual), len(weights))
                states = rows.states.get(name)
                category = states and (frames.spelled(states) is None or (name in rows.categorical and len(states) > 2))
                found[self._aliases[name]] = frames.column(rows, name, cells, bool(category))
            return found

        def categorical(cells: Any, *contrast: Any, **options: Any) -> Any:
            limits.require(len(np.unique(np.asarray(cells))), LINEAR_FEATURES, "categories in C()")
            return patsy.builtins.C(cells, *contrast, **options)

        # A factor that is the same in every row, as a subgroup's condition is, would only repeat the other columns.
        terms = [[patsy.EvalFactor(f.code) for f in term if f.columns & varying] for term in self._terms]
        if not any(terms):
            return lambda _: np.ones((len(weights), 1))
        functions = {"C": categorical, "np": SimpleNamespace(**{name: getattr(np, name) for name in _NUMPY})}
        description, keep = patsy.ModelDesc([], [*map(patsy.Term, terms)]), patsy.NAAction(NA_types=[])
        with self._errors():
            sample = data(columns)
            layout = patsy.incr_dbuilder(description, lambda: [sample], patsy.EvalEnvironment([functions]), keep)
            limits.require(len(layout.column_names), LINEAR_FEATURES, "columns and states for one model")

        def design(values: Values) -> Array:
            with self._errors():
                found = np.asarray(patsy.build_design_matrices([layout], data(values), keep)[0])
                for place in np.flatnonzero(~np.isfinite(found).all(0)):
                    raise DocalcError(f"{layout.column_names[place]} is not a finite number in some rows.")
            return found

        return design

    def cross_fitted(
        self, names: Sequence[str], columns: Sequence[Array], target: Array, weights: Array, folds: Index
    ) -> Predictor:
        """A fit without each fold."""
        design, logistic = self._design(names, columns, weights), is_event(target[weights > 0])
        features = design(columns)
        sizes = abs(features).max(0).clip(1e-300)  # beside an income's square, an indicator would pass for rounding
        slopes = np.zeros((folds.max() + 1, len(sizes)))
        for held, training in self._rows.training_sets(folds, weights):
            fit = _logistic if logistic else _least_squares
            slopes[folds[held[0]]] = fit(target[training], features[training] / sizes, weights[training]) / sizes

        def predict(values: Values) -> Array:
            linear = np.einsum(
                "ij,ij->i", features if all(map(is_, values, columns)) else design(values), slopes[folds]
            )
            return np.asarray(expit(linear) if logistic else linear)

        return predict


def _group_names(rows: Rows) -> set[str]:
    """A formula's terms for small groups are passed over, since the weights balance each group exactly."""
    return {rows.groups.name, *rows.groups.labelled} if rows.groups else set()


def _least_squares(target: Array, features: Array, weights: Array) -> Array:
    root = np.sqrt(weights)
    return np.asarray(np.linalg.lstsq(features * root[:, None], target * root)[0])


def _logistic(target: Array, features: Array, weights: Array) -> Array:
    models = optional("statsmodels.genmod.api", "statsmodels")
    with warnings.catch_warnings(action="ignore"):  # of separation, which the check of overlap reports
        return np.asarray(models.GLM(target, features, models.families.Binomial(), var_weights=weights).fit().params)


class Formulas:
    """Which regressions the user's formulas serve. A formula may leave out `baseline` columns, and no others."""

    def __init__(self, rows: Rows, baseline: Collection[str], spare: bool) -> None:
        """With `spare`, some formulas may be meant for other estimates."""
        self._rows, self._baseline, self._spare = rows, {*baseline}, spare
        self._unnamed = {SOURCE, *(rows.groups.means if rows.groups else ())}  # the columns that the data lack
        self._read = cache(partial(Formula, rows=rows))
        self._omitted: dict[str, set[str]] = {}
        self._met: dict[str, None] = {}

    def serving(self, model: Any, outcomes: Collection[str], names: Sequence[str], weights: Array) -> Any:
        """Among formulas, the fullest that suits the regression, or else None. Any other model serves as it is."""
        if not isinstance(model, tuple):
            return model

        def constant(name: str) -> bool:
            return bool(np.ptp(self._rows.columns[name][weights > 0]) == 0)

        names = [name for name in names if name not in self._unnamed]
        self._met[f"{' + '.join(sorted(outcomes))} ~ {' + '.join(n for n in names if not constant(n))}"] = None
        for formula in sorted(self._readable(model), key=lambda each: -len(each.columns)):
            omitted, extra = set(names) - formula.columns, formula.columns - set(names)
            omitted, extra = (
                {n for n in each - _group_names(self._rows) if not constant(n)} for each in (omitted, extra)
            )
            if formula.outcomes == set(outcomes) and omitted <= self._baseline and not extra:
                self._omitted.setdefault(formula.text, set()).update(omitted)
                return formula
        return None

    def _readable(self, texts: Sequence[str]) -> Iterator[Formula]:
        for text in texts:
            with suppress(*[DocalcError] * self._spare):
                yield self._read(text)

    def notes(self, *models: Any) -> list[str]:
        """What each formula left out. One that served nowhere is an error."""
        for text in (text for model in models if isinstance(model, tuple) for text in model):
            if text not in self._omitted and not self._spare:
                self._read(text)
                wanted = (
                    f"Write it with the columns of {' or '.join(map(repr, self._met))}" if self._met else "Leave it out"
                )
                raise DocalcError(f"The formula {text!r} suits no regression of this estimate. {wanted}.")
        return [
            f"The model {text} leaves out {listing(sorted(names))}." for text, names in self._omitted.items() if names
        ]
