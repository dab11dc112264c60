"""The built-in model."""

from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri
from scipy.special import expit

from docalc.estimation.fitted.basis import Basis, Values, identity, runs
from docalc.estimation.fitted.rows import Index
from docalc.numeric.table import Array, Mask

_PILOT_ROWS, _TRAINING_ROWS = 20_000, 100_000  # the most on which the penalties are tuned, and the model is fitted
_UNDERSMOOTHING = 20
_NEIGHBOURS = 8000
_UPDATES = 10  # of the penalties, on a quadratic loss
_NEWTON_STEPS, _NEWTON_UPDATES = 8, 2
_SMALL_GAIN = 1  # in deviance: a step that gains less is within noise
_DAMPING = 1e-4  # of a step, which outweighs the rounding of single precision
_NEAR = 0.01  # in deviance for each row
_IDLE = 0.05  # the degrees of freedom under which a block that is fading is dropped

Predictor = Callable[[Values], Array]
Grams = dict[Basis, Array]


class Smooth:
    """Ridge regression on the basis, logistic for a target of zeros and ones. Rows with the weight 0 are not read.

    Each block's penalty maximises the marginal likelihood, by MacKay's updates, so that blocks which explain nothing
    drop out and a linear truth gets a linear model. Models of the same columns and weights may share `grams`.
    """

    def __init__(self, basis: Basis, columns: Values, target: Array, weights: Array, grams: Grams) -> None:
        self.basis, self._columns, self._weights, self._grams = basis, columns, weights, grams
        self._factors: dict[bool, Array] = {}
        self._everyone, read = np.arange(len(target)), np.flatnonzero(weights)
        self.training, self._pilot = (_thinned(read, most) for most in (_TRAINING_ROWS, _PILOT_ROWS))
        self._total = float(weights[self.training].sum())
        mean = float(np.average(target[read], weights=weights[read]))
        spread = float(np.sqrt(np.average((target[read] - mean) ** 2, weights=weights[read])))
        self._logistic = is_event(target[read]) and 0 < mean < 1
        self._centre, self._spread = (0.0, 1.0) if self._logistic else (mean, spread)
        self._scaled = (target - self._centre) / (self._spread or 1.0)
        # Shrinking a confounder's own slope would bias an effect, so that is done only where rows are scarce.
        self._fixed = 2 if basis.treatments and basis.widths[1] < self._total / 10 else 1
        self._penalties = np.ones(len(basis.widths))
        self._penalties[: self._fixed] = 0.01 if self._logistic else 1e-7
        self._all = np.arange(len(basis.widths))
        self._blocks, self._beta = self._all[:2], np.zeros(basis.widths[:2].sum())
        if self._logistic:
            self._beta[0] = np.log(mean / (1 - mean))
            self._newton(self._pilot, 0)  # the other blocks are judged from a linear fit
        self._blocks, self._beta = self._all, np.pad(self._beta, (0, basis.widths[2:].sum()))
        self._step(self._pilot, _UPDATES)
        if self._logistic:
            self._newton(self._pilot, _NEWTON_UPDATES)
        # A linear model's step for the folds is exact from any start, so only its residuals would need this one.
        if len(self.training) > len(self._pilot) and (self._logistic or not basis.further):
            # From the pilot's fit one step usually comes so near that the step for the folds does the rest.
            self._newton(self.training, 0, _NEAR * self._total)

    def _newton(self, chosen: Index, updates: int, enough: float = _SMALL_GAIN) -> None:
        for _ in range(_NEWTON_STEPS if self._logistic else 1):
            if self._step(chosen, updates) < enough:
                break

    def _parts(self, chosen: Index, rough: bool = False) -> Iterator[tuple[Index, Array]]:
        """Some of the chosen rows, with their features. `rough` ones have single precision, for half the time."""
        for part, features in self.basis.chunks(self._columns, chosen, self._blocks, np.float32 if rough else float):
            yield chosen[part], features

    def _moments(self, rows: Index, features: Array) -> tuple[Array, Array]:
        """The loss's second derivative, and minus its first. It overwrites the features."""
        weights, precision = self._weights[rows], features.dtype
        mean, slope = self._link(self._beta.astype(precision) @ features)
        score = features @ (weights * (self._scaled[rows] - mean)).astype(precision)
        features *= np.sqrt(weights * slope, dtype=precision)
        return features @ features.T, score

    def _step(self, chosen: Index, updates: int) -> float:
        """One Newton step, with some updates of the penalties. It returns the gain that the step foresees."""
        size, rough = len(self._beta), len(chosen) > len(self._pilot)
        parts = self._parts(chosen, rough)
        shared = not self._logistic and chosen is self._pilot and bool(updates)
        if shared and self.basis in self._grams:
            gram = self._grams[self.basis]
            score = sum(features @ (self._weights[rows] * self._scaled[rows]) for rows, features in parts)
        else:
            gram, score = np.zeros((size, size)), np.zeros(size)
            for each in (self._moments(*part) for part in parts):
                gram += each[0]
                score += each[1]
            gram.flat[:: size + 1] *= 1 + _DAMPING * rough
        if shared:
            self._grams[self.basis] = gram
        right, kept = score + gram @ self._beta, np.arange(size)
        for _ in range(updates):
            if not (stays := self._update(gram, right, chosen)).all():
                gram, right, kept = gram[np.ix_(stays, stays)], right[stays], kept[stays]
        start, penalties = self._beta[kept], self._spread_out(self._penalties)
        step = _solve(gram, penalties, right) - start
        gain = float(step @ gram @ step + penalties @ step**2)
        # The quadratic model of the logistic loss fails where probabilities near 0 or 1, so a long step is checked.
        if self._logistic and gain > _SMALL_GAIN:
            chunks = self.basis.chunks(self._columns, chosen, self._blocks)
            odds, shift = np.concatenate([np.array([start, step]) @ features for _, features in chunks], axis=1)

            def loss(share: float) -> float:
                moved = odds + share * shift
                losses = np.logaddexp(0, moved) - self._scaled[chosen] * moved
                return float(self._weights[chosen] @ losses + penalties @ (start + share * step) ** 2 / 2)

            before = loss(0)
            step *= next((share for share in 0.5 ** np.arange(20) if loss(share) <= before), 0)
        self._beta = start + step
        return gain

    def _update(self, gram: Array, right: Array, chosen: Index) -> Mask:
        """MacKay's update of the penalties. It returns which features stay."""
        blocks, count = self._blocks.repeat(self.basis.widths[self._blocks]), len(self._all)
        root = dtrtri(_factor(gram, self._penalties[blocks]), overwrite_c=True)[0]
        beta, variances = root @ (right @ root), np.einsum("ij,ij->i", root, root)
        used = np.bincount(blocks, 1 - self._penalties[blocks] * variances, count).clip(0)
        weights, noise = self._weights[chosen], 1.0
        if not self._logistic:
            unexplained = weights @ self._scaled[chosen] ** 2 - 2 * beta @ right + beta @ gram @ beta
            noise = unexplained / max(weights.sum() - used.sum(), 1)
        wanted = (used + 1e-9) * noise / (np.bincount(blocks, beta**2, count) + 1e-30)
        wanted = wanted.clip(0.05 if self._logistic else max(1e-4, 1e-9 * self._total), 1e3 * self._total)
        # The next update would leave a fading block about this many degrees of freedom.
        stays = (self._all < 2) | (used * self._penalties >= _IDLE * wanted) | (wanted < self._penalties)
        tuned = self._blocks[self._blocks >= self._fixed]
        self._penalties[tuned] = wanted[tuned]
        self._blocks = self._blocks[stays[self._blocks]]
        return np.asarray(stays[blocks])

    def _spread_out(self, by_block: Array, blocks: Index | None = None) -> Array:
        """From a number for each block to one for each feature that is in use."""
        blocks = self._blocks if blocks is None else blocks
        return by_block[blocks].repeat(self.basis.widths[blocks])

    def _link(self, linear: Array) -> tuple[Array, Array]:
        """The prediction on the working scale, and its derivative in the linear predictor."""
        if not self._logistic:
            return linear, np.ones(len(linear))
        chance = expit(linear)
        return chance, chance * (1 - chance)

    def _fitted(self, values: Values, chosen: Index) -> tuple[Array, Array]:
        one_fold = np.zeros(len(self._everyone), np.intp)
        return self._link(self.basis.combined(values, chosen, self._blocks, self._beta[None], one_fold))

    def residuals(self) -> tuple[Array, Array]:
        """The target and its residuals in the `training` rows, on the working scale."""
        target = self._scaled[self.training]
        return target, target - self._fitted(self._columns, self.training)[0]

    def cross_fitted(self, folds: Index, undersmoothed: bool, most: int | None = None) -> Predictor:
        """Each row's prediction without its fold, by one Newton step, which is exact for a linear model.

        Lighter penalties give less bias and more noise, which suits an average of the predictions. With `most`,
        only so many rows are predicted.
        """
        size, count = len(self._beta), int(folds.max()) + 1
        penalties = self._lightened(undersmoothed)
        order = self.training[np.argsort(folds[self.training], kind="stable")]
        grams, scores = np.zeros((count, size, size)), np.zeros((count, size))
        for rows, features in self._parts(order):
            for fold, part in runs(folds[rows]):
                gram, score = self._moments(rows[part], features[:, part])
                grams[fold] += gram
                scores[fold] += score
        gram, score = grams.sum(0), scores.sum(0) - penalties * self._beta
        if count == 1:  # nothing is left out
            grams, scores = 0 * grams, 0 * scores
        steps = [_solve(gram - own, penalties, score - part, gram) for own, part in zip(grams, scores, strict=True)]
        betas = self._beta + steps

        # Rows are sorted only among their neighbours, so that their columns stay in the cache.
        by_fold = np.argsort((self._everyone[:most] // _NEIGHBOURS * count + folds[:most]), kind="stable")
        treated = self.basis.treated[self._blocks]
        shared: dict[Hashable, tuple[Values, Array]] = {}  # it holds the columns, so that their ids stay theirs

        def summed(values: Values, kept: Mask) -> Array:
            """The part of the linear predictor that some blocks make."""
            found, slopes = np.zeros(len(by_fold)), betas[:, kept.repeat(self.basis.widths[self._blocks])]
            found[by_fold] = self.basis.combined(values, by_fold, self._blocks[kept], slopes, folds)
            return found

        def predict(values: Values) -> Array:
            """The blocks that hold no treatment are the same in all the arms."""
            covariates = values[self.basis.treatments :]
            if (key := identity(covariates)) not in shared:
                shared.clear()
                shared[key] = covariates, summed(values, ~treated)
            total = shared[key][1] + summed(values, treated)
            return np.asarray(self._centre + self._spread * (expit(total) if self._logistic else total))

        return predict

    def representer(
        self, uses: Iterable[tuple[Values, Array]], folds: Index | None = None, whole: bool = True
    ) -> Array:
        """How each row's target moves a weighted sum of predictions, for each unit of the row's weight.

        This is the Riesz representer in the basis. With `folds`, a row's own fold is left out of that sum. The
        `whole` basis has light penalties on all blocks, since a faint bend that drops out of the fit must still be
        corrected for. Otherwise the basis is that of the fit.
        """
        blocks = self._all if whole else self._blocks
        penalties = (self._penalties / _UNDERSMOOTHING).clip(max=3 * np.sqrt(self._total))
        penalties = self._spread_out(penalties, blocks) if whole else self._lightened(True)
        folds = np.zeros(len(self._everyone), np.intp) if folds is None else folds
        count = int(folds.max()) + 1
        gradients = np.zeros((len(penalties), count))
        for values, factors in uses:
            if not len(chosen := np.flatnonzero(factors)):
                continue
            slopes = factors[chosen] * (self._fitted(values, chosen)[1] if self._logistic else 1)
            for fold in np.unique(folds[chosen]) if count > 1 else [0]:
                own = folds[chosen] == fold
                gradients[:, fold] += self.basis.totals(values, chosen[own], blocks, slopes[own])
        if count > 1:
            gradients = (gradients.sum(1, keepdims=True) - gradients) * count / (count - 1)
        if whole not in self._factors:
            self._factors[whole] = _factor(self._gram(blocks), penalties)
        directions, read = dpotrs(self._factors[whole], gradients)[0].T, np.flatnonzero(self._weights)
        found = np.zeros(len(folds))
        read = read[np.argsort(folds[read], kind="stable")]
        found[read] = self.basis.combined(self._columns, read, blocks, directions, folds)
        return found

    def _gram(self, blocks: Index) -> Array:
        """The loss's second derivative over all the rows, in the features of these blocks."""
        chosen = self.training
        if not self._logistic and len(chosen) == len(self._pilot):
            kept = np.isin(self._all, blocks).repeat(self.basis.widths)
            return self._grams[self.basis][np.ix_(kept, kept)]
        roots = np.sqrt(self._weights[chosen] * self._fitted(self._columns, chosen)[1])
        rooted = (features * roots[part] for part, features in self.basis.chunks(self._columns, chosen, blocks))
        return np.asarray(sum(each @ each.T for each in rooted) * self._weights.sum() / self._total)

    def _lightened(self, undersmoothed: bool) -> Array:
        """The penalty of each feature that is in use."""
        return self._spread_out(self._penalties) / (_UNDERSMOOTHING if undersmoothed and not self._logistic else 1)


def is_event(target: Array) -> bool:
    return bool(np.all((target == 0) | (target == 1)))


def _thinned(rows: Index, most: int) -> Index:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _factor(gram: Array, penalties: Array, whole: Array | None = None) -> Array:
    """Cholesky's. The added trace outweighs rounding in collinear columns, also in a part of a `whole`."""
    matrix = gram.copy()
    matrix.flat[:: len(gram) + 1] += penalties + 1e-11 * (gram if whole is None else whole).diagonal()
    return np.asarray(dpotrf(matrix.T, overwrite_a=True)[0])


def _solve(gram: Array, penalties: Array, right: Array, whole: Array | None = None) -> Array:
    return np.asarray(dpotrs(_factor(gram, penalties, whole), right)[0])
