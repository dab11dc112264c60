"""The numbers of one formula: compiled, then debiased over several splits of the rows, or else resampled."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from docalc import progress
from docalc.estimation.fitted.compiler import Compiler, Scope
from docalc.estimation.fitted.cross_fitting import CrossFit, Split
from docalc.estimation.fitted.debiasing import Debiasing, Scored
from docalc.estimation.fitted.learner import Learner
from docalc.estimation.fitted.nodes import DensityRatio, Linear, Monomial, Node, Regression
from docalc.estimation.fitted.overlap import NoOverlap, Overlap
from docalc.estimation.fitted.reading import FOLDS, Sample
from docalc.estimation.fitted.rows import Rows
from docalc.estimation.fitted.small_groups import with_group_means
from docalc.estimation.options import DOUBLY_ROBUST, STANDARDISATION, WEIGHTING, Options
from docalc.estimation.record import Fit, Side
from docalc.kernel.terms import Expr, Term
from docalc.numeric.table import Array

DRAWS = 200
_MANY_ROWS = 20_000  # from here on, two folds do as well for the user's models
_SPLITS, _WORK = 3, 40_000  # the most splits, and the rows times regressions that they may add up to


class Estimated(NamedTuple):
    """One number. The arrays have an entry for it, and for a ratio one more each for its top and its bottom."""

    values: Array
    influence: Array  # a row for each entry
    noise: Array  # the covariance that the influence values miss
    fit: Fit
    notes: Collection[str]


def models_in(node: Node) -> list[Regression | DensityRatio]:
    """Those parts that take more than a mean."""
    parts = dict.fromkeys(node.parts())
    return [p for p in parts if isinstance(p, DensityRatio) or (isinstance(p, Regression) and p.free)]


def adjusted_for(node: Node) -> list[str] | None:
    """The covariates, if the only models are of the data themselves, and all have the same ones."""
    models = models_in(node)
    sets = {tuple(each.conditions) for each in models if isinstance(each, Regression)}
    simple = all(isinstance(each, Regression) and each.innermost and not each.parameters for each in models)
    names = {tuple(symbol.variable for symbol in each) for each in sets}
    bodies = {each.summed for each in models if isinstance(each, Regression)}
    return list(*names) if simple and len(names) <= 1 and len(bodies) <= 1 else None


@dataclass(frozen=True)
class Estimator:
    """A formula with all that it is estimated from. It holds no model, so it can be pickled."""

    formula: Expr
    sample: Sample
    options: Options  # with the method settled
    treatments: Sequence[str]
    outcomes: Sequence[str]
    baseline: Collection[str]  # the variables by which rows may be trimmed
    known: Mapping[Term, Callable[..., Array]]
    centres: Mapping[str, float] = field(default_factory=dict)  # of the outcomes, which the formula adds back

    def compiled(self, cells: Sequence[Scope]) -> list[Node]:
        compiler = Compiler(self.sample, self.known, self.centres)
        roots = [compiler.compiled(self.formula, cell) for cell in cells]
        return [with_group_means(root, groups) for root in roots] if (groups := self.sample.rows.groups) else roots

    # numpy and scipy each bring a BLAS, and their idle threads spin on the cores that the other one needs.
    @threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
    def numbers(self, cells: Sequence[Scope], checked: bool = True) -> list[Estimated | NoOverlap]:
        """The formula at each of these values of its open symbols."""
        rows, options, roots = self.sample.rows, self.options, self.compiled(cells)
        random, passed = np.random.default_rng(options.seed), options.passes_models
        work = len(rows.weights) * sum(len(models_in(root)) for root in roots)
        splits = int(np.clip(_WORK // max(work, 1), 1, 2 if passed else _SPLITS)) if work else 1
        splits = 1 if options.resamples or not work else options.repeats or (1 if options.folds else splits)
        folds = options.folds or (2 if len(rows.weights) >= _MANY_ROWS else FOLDS // min(splits, 2))
        first: list[tuple[Debiasing, Overlap] | NoOverlap] = []
        scores: list[list[list[Scored]]] = [[] for _ in roots]
        with progress.counter("Fitting", unit="model") as done:
            learner, extrapolated = Learner(rows, options, done, self.baseline), set[Regression]()
            for split in range(splits):
                cross_fit = self._cross_fit(learner, random, folds)
                cross_fit.extrapolated = extrapolated
                overlap = Overlap(rows, options.overlap, self.baseline)
                for cell, root in enumerate(roots):
                    if split and isinstance(first[cell], NoOverlap):
                        continue
                    overlap = overlap.anew()
                    try:
                        debiasing = self._debiased(cross_fit, root, overlap if checked and not split else None)
                    except NoOverlap as error:
                        first.append(error)
                        continue
                    first.append((debiasing, overlap))
                    scores[cell].append([debiasing.scored(part) for part in _with_sides(root)])
        found = [
            each if isinstance(each, NoOverlap) else self._number(cell, root, scored, *each)
            for cell, root, scored, each in zip(cells, roots, scores, first, strict=False)
        ]
        if any(isinstance(each, Estimated) for each in found):
            notes = learner.formulas.notes(options.outcome_model, options.treatment_model)
            found = [
                each._replace(notes=[*each.notes, *notes]) if isinstance(each, Estimated) else each for each in found
            ]
        return self._resampled(found, roots, random) if options.resamples and checked else found

    @cached_property
    def _deals_rows(self) -> bool:
        """Whether clusters are split among the folds: a model that has not seen a site cannot adjust for that site.

        Where a treatment is given to whole clusters, they stay whole, or the model would absorb their variance.
        """
        rows = self.sample.rows
        return any(map(rows.names_clusters, set(rows.columns).difference(self.treatments))) and all(
            rows.varies_within_clusters(name) for name in self.treatments if name in rows.columns
        )

    def _cross_fit(self, learner: Learner, random: np.random.Generator, folds: int) -> CrossFit:
        rows = learner.rows
        strata = [name for name in self.treatments if name in rows.states]
        if self._deals_rows:
            rows = replace(rows, clusters=np.full(len(rows.weights), -1))
        builtin = passed = rows.folds(self.options.folds or FOLDS, strata, random)
        if self.options.passes_models:
            passed = rows.folds(1 if self.options.resamples else folds, strata, random)
        return CrossFit(learner, self.options, self.treatments, Split(builtin, passed), random)

    def _debiased(self, cross_fit: CrossFit, root: Node, overlap: Overlap | None) -> Debiasing:
        if self.options.method == WEIGHTING and not self.options.resamples:
            # The residuals are taken about the weighted mean itself, which a first round finds.
            (trial := Debiasing(cross_fit, self.outcomes, None)).scored(root)
            cross_fit.centres = trial.centres
            cross_fit.forget()
        (debiasing := Debiasing(cross_fit, self.outcomes, overlap)).scored(root)
        if overlap and self.options.method == STANDARDISATION:  # which fits propensities for the checks alone
            arms, debiasing = debiasing.propensities.arms, self._debiased(cross_fit, root, None)
            debiasing.propensities.arms = arms
        cross_fit.forget()
        return debiasing

    def _number(
        self, cell: Scope, root: Node, scores: Sequence[Sequence[Scored]], first: Debiasing, overlap: Overlap
    ) -> Estimated:
        rows, size = self.sample.rows, len(self.sample.rows.weights)
        values = np.array([[each.value for each in split] for split in scores])
        influence = np.mean([[np.broadcast_to(each.influence, size) for each in split] for split in scores], 0)
        noise = np.diag([each.unseen for each in scores[0]])
        if len(scores) > 1:  # the choice of folds moves the mean too
            noise += np.cov(values.T) / len(scores)
        fit = Fit(
            float(values[:, 0].mean()),
            rows.columns,
            rows.states,
            rows.weights,
            np.where(rows.sampled, 1, rows.weights),
            np.unique(rows.units, return_inverse=True)[1] if rows.clustered.any() or rows.sampled.any() else None,
            influence[0],
            tuple(name for name in self.treatments if name in rows.columns),
            rows.groups.variables(first.covariates) if rows.groups else tuple(first.covariates),
            self.outcomes[0] if len(self.outcomes) == 1 else None,
            np.broadcast_to(scores[0][0].representer, size),
            first.residuals,
            tuple({(arm.label, arm.covariates): arm for arm in first.propensities.arms}.values()),
            partial(self._without, cell) if adjusted_for(root) else None,
            tuple(
                Side(float(value), np.broadcast_to(each.representer, size))
                for value, each in zip(values.mean(0)[1:], scores[0][1:], strict=True)
            ),
            tuple(first.stages) if is_g_formula(root, self.treatments) else (),
            partial(self._with_both_models, cell) if self._lacks_a_model(root) else None,
        )
        return Estimated(values.mean(0), influence, noise, fit, overlap.notes)

    def _lacks_a_model(self, root: Node) -> bool:
        """Whether the method gives no residuals or no representer. Standardisation's serve for one regression."""
        options = self.options
        return (
            options.resamples
            or options.method == WEIGHTING
            or (options.method == STANDARDISATION and adjusted_for(root) is None)
        )

    def _with_both_models(self, cell: Scope) -> Fit:
        """By the doubly robust method. A dose has none, and gets the built-in model."""
        (root,), states = self.compiled([cell]), self.sample.rows.states
        options = replace(self.options, method=DOUBLY_ROBUST)
        if any(name not in states for each in models_in(root) if isinstance(each, Regression) for name in each.fixed):
            options = replace(self.options, outcome_model=None)
        (found,) = replace(self, options=options).numbers([cell], checked=False)
        fit: Fit = found.fit
        return fit

    def _without(self, cell: Scope, names: Collection[str]) -> Fit:
        """A column that is the same in every row is in no model."""
        rows = self.sample.rows
        if rows.groups and rows.groups.name in names:
            rows = replace(rows, groups=None)
        gone = {*names, *(rows.groups.means_of(names) if rows.groups else ())}
        columns = {name: 0 * column if name in gone else column for name, column in rows.columns.items()}
        sample = replace(self.sample, rows=replace(rows, columns=columns))
        (found,) = replace(self, sample=sample).numbers([cell], checked=False)
        fit: Fit = found.fit
        return replace(fit, covariates=tuple(name for name in fit.covariates if name not in names))

    def _resampled(
        self, found: Sequence[Estimated | NoOverlap], roots: Sequence[Node], random: np.random.Generator
    ) -> list[Estimated | NoOverlap]:
        """The bootstrap, for models that cannot say how each row moves them."""
        draws: dict[int, list[list[float]]] = {
            cell: [] for cell, each in enumerate(found) if isinstance(each, Estimated)
        }
        for _ in progress.track(range(DRAWS if draws else 0), "Bootstrap", unit="draw"):
            rows: Rows = self.sample.rows.resampled(random)
            cross_fit = self._cross_fit(Learner(rows, self.options, int, self.baseline), random, 1)
            for cell, values in draws.items():
                debiasing = self._debiased(cross_fit, roots[cell], None)
                values.append([debiasing.scored(part).value for part in _with_sides(roots[cell])])
        return [
            each._replace(influence=0 * each.influence, noise=each.noise + np.cov(np.transpose(draws[cell])))
            if isinstance(each, Estimated)
            else each
            for cell, each in enumerate(found)
        ]


def is_g_formula(node: Node, treatments: Collection[str]) -> bool:
    """Whether each mean is a chain of regressions, each on the whole past and on nothing fixed but treatments."""
    if isinstance(node, Linear):
        return all(is_g_formula(term, treatments) for term in node.children)
    if not isinstance(node, Regression) or node.tilt or node.parameters or not set(node.fixed) <= set(treatments):
        return False
    body = node.body
    return node.innermost or (
        isinstance(body, Regression) and node.given < body.given and is_g_formula(body, treatments)
    )


def _with_sides(root: Node) -> list[Node]:
    if not isinstance(root, Monomial) or all(power > 0 for _, power in root.factors):
        return [root]
    sides = [tuple((each, sign * power) for each, power in root.factors if sign * power > 0) for sign in (1, -1)]
    return [root, *map(Monomial, sides)]
