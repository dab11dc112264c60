"""Positivity: whether a treatment occurs wherever an estimate needs it, and what to do if it does not."""

from collections.abc import Callable, Collection, Sequence
from copy import copy

import numpy as np

from docalc.errors import DocalcError, listing
from docalc.estimation.fitted.regions import MISSED, RANKS, Regions
from docalc.estimation.fitted.rows import Rows, Setting
from docalc.estimation.options import EXTRAPOLATE, TRIM
from docalc.numeric.table import Array, Mask

FEWEST_TREATED = 5
_BEYOND_DOUBT = 100  # the treated rows that a region should have had, for it to count whatever the built-in model says
_NO_CHANCE = 0.02  # as a share of the usual chance
TOLERATED = 0.05  # the share of the rows that may have next to no chance
_EXTRAPOLATED = 1 / 3  # the same for doses and mediators, where any smooth model reaches past the data
# The share of the rows whose small group may lack a treatment, and how much less a guess errs for them than for others.
_BY_CHANCE, _BETTER_GUESS = 1 / 6, 10
_NEAR = 0.25  # the share of the rows that count as near a dose, for the diagnostics
TRUST = 'overlap="extrapolate" (--overlap extrapolate) to trust the outcome model there'


class NoOverlap(DocalcError):
    """Where leaving rows out is a way on, `region` has them and `finding` says what they lack."""

    region: Mask | None = None
    finding = ""


class Overlap:
    """Refuses an intervention about which part of the population says nothing. Milder faults go into `notes`.

    Each check says whether it found a lack that is to be extrapolated over. Rows may be trimmed by `baseline`
    variables alone: a choice by any other would bias the estimate.
    """

    def __init__(self, rows: Rows, remedy: str | None, baseline: Collection[str]) -> None:
        self._rows, self._remedy, self._baseline = rows, remedy, baseline
        self.notes: dict[str, None] = {}
        self._regions = Regions(rows)

    def anew(self) -> "Overlap":
        """The same, with no notes yet."""
        other = copy(self)
        other.notes = {}
        return other

    def check_count(self, setting: Setting) -> None:
        if (count := self._rows.weights @ self._rows.matching(setting)) < FEWEST_TREATED:
            raise NoOverlap(
                f"No overlap: {count:g} rows have {self._rows.spell(setting)}, and an estimate needs {FEWEST_TREATED}. "
                "Merge states, or name a treatment with many numbers in continuous= (--continuous)."
            )

    def check_states(
        self,
        setting: Setting,
        within: Setting,
        names: Sequence[str],
        chance: Array,
        builtin: Callable[[], Array],
        target: Array,
        summed: bool,
    ) -> bool:
        """`target` is how much each row counts for the answer. A state that is `summed` over, not asked, has slack.

        `chance` may come from the user's model. `builtin` gives the built-in one's, as a second opinion.
        """
        rows, treatment = self._rows, self._rows.spell(setting)
        among = rows.matching(within, names)
        weights, treated, target = rows.weights * among, rows.matching(setting) & among, rows.weights * target * among
        if not target.any():
            return False
        empty, largest = np.zeros(len(among), bool), (-1.0, among)
        for region in self._regions.empty(weights, treated, names, _EXTRAPOLATED if summed else 0.25):
            empty |= region
            largest = max(largest, (float(target @ region), region), key=lambda pair: pair[0])
        # A wrong guess for these rows, of one standard deviation, would move an effect by under one standard error.
        slight = _EXTRAPOLATED if summed else min(TOLERATED, 2 / np.sqrt(weights.sum()))
        share, finding = target @ empty / target.sum(), f"include none with {treatment}"
        if share > (0 if self._remedy == TRIM and self._may_trim([*within, *names]) else slight):
            region = largest[1] if largest[0] > share * target.sum() / 2 else empty
            return self._lack(region, among, names, finding, [*within, *names])
        if share:
            self.notes[f"{weights @ empty:,.0f} rows ({share:.1%}) {finding}, too few to move the answer."] = None
        rate = weights @ treated / weights.sum()

        def barred(region: Mask) -> bool:
            unexplained = weights @ region * rate >= MISSED and weights @ (region & treated) < FEWEST_TREATED
            return bool(unexplained and target @ region / target.sum() > (_EXTRAPOLATED if summed else TOLERATED))

        region = among & (chance < _NO_CHANCE * rate)
        # A model that overfits, as boosting does on few rows, takes a small chance for none.
        if barred(region) and (
            weights @ region * rate >= _BEYOND_DOUBT or barred(among & (builtin() < _NO_CHANCE * rate))
        ):
            return self._lack(region, among, names, f"have next to no chance of {treatment}", [*within, *names])
        share = target @ region / target.sum()
        if share >= 0.01:
            self.notes[f"{share:.0%} of the rows have little chance of {treatment}."] = None
        return False

    def check_groups(self, setting: Setting, members: Mask, target: Array) -> None:
        """A small group may lack a treatment by chance. Its own rows then give its level, and others its effect."""
        rows = self._rows
        assert rows.groups
        region, name = rows.group_totals(members) == 0, rows.groups.name
        finding = f"share their {name} with no row that has {rows.spell(setting)}"
        large = rows.group_totals(np.ones(len(region))) * rows.mean(members) >= MISSED
        share, by_rule = (rows.mean(target * each) / rows.mean(target) for each in (region, region & large))
        slight = 0 if self._remedy == TRIM else 2 / np.sqrt(rows.total)
        if share > min(_BY_CHANCE, _BETTER_GUESS * slight) or by_rule > min(TOLERATED, slight):
            hint = f" If {name} is a measure, name it in continuous= (--continuous)." * (name not in rows.states)
            self._lack(region, np.ones(len(region), bool), [], finding, [name], hint)
        elif share >= 0.01:
            self.notes[f"{share:.0%} of the rows {finding}, so their effect is taken from similar groups."] = None

    def check_doses_in_groups(self, name: str) -> None:
        """Where a group's rows all have one dose, nothing tells its effect from the group's own level."""
        rows = self._rows
        assert rows.groups
        region = rows.group_totals(rows.columns[name] != rows.columns[name][rows.group_leader]) == 0
        if rows.mean(region) > _EXTRAPOLATED:
            finding = f"share their {rows.groups.name} with no row that has another value of {name}"
            self._lack(region, np.ones(len(region), bool), [], finding, [rows.groups.name])

    def check_dose(
        self, name: str, dose: float, within: Setting, names: Sequence[str], expected: Callable[[], tuple[Array, Array]]
    ) -> tuple[Mask, Array] | None:
        """A dose is within a row's reach if some row's dose is as far from what its covariates predict.

        `expected` gives those predictions: for each row as it is, and with the other treatments set. The result is
        the rows nearest to the dose, and each row's chance of being among them; or None for a dose outside the data.
        """
        rows, among = self._rows, self._rows.matching(within, [name, *names])
        doses, treatment = rows.columns[name][among], rows.spell({name: dose})
        if not doses.min() <= dose <= doses.max():
            finding = f"{treatment} lies outside the data, where {name} is {doses.min():g} to {doses.max():g}."
            if self._remedy != EXTRAPOLATE:
                raise NoOverlap(f"No overlap: {finding} Ask about a value in that range, or use {TRUST}.")
            self.notes[f"{finding} The estimate rests on the outcome model alone."] = None
            return None
        usual, there = expected()
        residuals, needed = doses - usual[among], dose - there
        slack = 0.1 * residuals.std()
        region = among & ((needed < residuals.min() - slack) | (needed > residuals.max() + slack))
        if (share := rows.mean(region) / rows.mean(among)) > _EXTRAPOLATED:
            self._lack(region, among, names, f"come nowhere near {treatment}", [*within, *names])
        elif share >= 0.01:
            self.notes[f"For {share:.0%} of the rows, {treatment} is an extrapolation."] = None
        reach = np.quantile(abs(doses - dose), _NEAR, weights=rows.weights[among], method="inverted_cdf")
        ranked = np.sort(residuals[:: -(-len(residuals) // RANKS)])
        inside = np.searchsorted(ranked, needed + reach, "right") - np.searchsorted(ranked, needed - reach)
        return among & (abs(rows.columns[name] - dose) <= reach), np.where(among, inside / len(ranked), np.nan)

    def _may_trim(self, names: Sequence[str]) -> bool:
        return all(name in self._baseline for name in names)

    def _lack(
        self, region: Mask, among: Mask, names: Sequence[str], finding: str, chosen_by: Sequence[str], hint: str = ""
    ) -> bool:
        rows = self._rows.take(among)
        where = _describe(rows, region[among], names)
        found = f"{rows.weights @ region[among]:,.0f} rows ({rows.mean(region[among]):.0%}) {finding}."
        found += f" They lie where {where}." if where else ""
        if self._remedy == EXTRAPOLATE:
            self.notes[f"{found} There the estimate rests on the outcome model alone."] = None
            return True
        if not self._may_trim(chosen_by):
            raise NoOverlap(f"No overlap: {found} To leave them out would bias this formula. Use {TRUST}.")
        error = NoOverlap(
            f'No overlap: {found} The data say nothing about the effect there. Use overlap="trim" (--overlap trim) '
            f"to leave those rows out, or {TRUST}.{hint}"
        )
        error.region, error.finding = region, f"a region{f' where {where},' * bool(where)} whose rows {finding}"
        raise error


def _describe(rows: Rows, region: Mask, names: Sequence[str]) -> str:
    """The few ranges and states that hold the whole region and the fewest other rows."""
    clauses = {}
    for name in names:
        column = rows.columns[name]
        values = np.unique(column[region])
        if name in rows.states:
            labels = [rows.states[name][int(value)] for value in values]
            clauses[f"{name} is {'one of ' * (len(labels) > 1)}{listing(labels, 5)}"] = np.isin(column, values)
        else:
            clauses[f"{name} is {values[0]:g} to {values[-1]:g}"] = (values[0] <= column) & (column <= values[-1])
    chosen, others = list[str](), ~region
    while clauses and others.any() and len(chosen) < 4:
        left = {text: rows.mean(others & holds) for text, holds in clauses.items()}
        best = min(left, key=left.__getitem__)
        if left[best] > 0.9 * rows.mean(others):
            break
        chosen.append(best)
        others &= clauses.pop(best)
    return " and ".join(chosen)
