"""The regressions and instruments on which a formula stands, for estimators."""

from collections.abc import Mapping
from typing import NamedTuple

from docalc.kernel.bits import members
from docalc.kernel.linear import BY_SEPARATION, PROXIES, SUBSTITUTION, substituted, without_slopes
from docalc.kernel.proof import Line, Uncorrelated
from docalc.kernel.separation import reach
from docalc.kernel.terms import Expr, Slope
from docalc.search.answer import Answer
from docalc.search.linear.knowledge import trial_model


class Design(NamedTuple):
    """A slope is the coefficient of the first regressor in two-stage least squares.

    The covariates stand in both stages. In a plain regression the instruments are the regressors.
    A proxy counts as a regressor.
    """

    outcome: str
    regressors: tuple[str, ...]
    instruments: tuple[str, ...]  # as many as there are regressors
    covariates: tuple[str, ...]
    spare: tuple[str, ...]  # further instruments that are valid and relevant given these covariates


def designs(answer: Answer) -> tuple[Expr, Mapping[Slope, Design]]:
    """The checked formula with a `Slope` left standing wherever one design gives it, and those designs.

    All else is in covariances and observed means.
    """
    formula, found, others = answer.checked_formula(), dict[Slope, Design](), dict[Expr, Expr]()
    lines = answer.verdict[1][0].lines
    if not any(line.before.slopes() for line in lines):
        return formula, {}
    for line in lines:
        if isinstance(line.before, Slope) and line.rule != "linearity":
            if design := _design(answer, line.before, line):
                found[line.before] = design
            elif line.rule != SUBSTITUTION:
                others[line.before] = substituted(line.after, others, {})
    last = lines[-1]
    formula = substituted(last.before if last.rule == SUBSTITUTION or last.before in found else last.after, others, {})
    return formula, {slope: found[slope] for slope in formula.slopes()}


def _design(answer: Answer, slope: Slope, line: Line) -> Design | None:
    if line.rule not in (*BY_SEPARATION, PROXIES) or len(line.grounds) != 1 or line.after.slopes():
        return None
    grounds, model = line.grounds[0], trial_model(answer.problem.graph)
    causes = [*(each.cause for each in grounds.residual.slopes), *(each.variable for each in grounds.proxies)]
    causes = [each for each in dict.fromkeys(causes) if each not in grounds.covariates]
    own = [each.cause for each in grounds.residual.slopes if model.slope(each) == model.slope(slope)]
    if len(causes) != len(grounds.instruments) or not own or own[0] not in causes:
        return None
    regressors, instruments = tuple(dict.fromkeys(own + causes)), tuple(each.variable for each in grounds.instruments)
    spare = () if grounds.proxies or set(regressors) == set(instruments) else _spare(answer, grounds, regressors)
    return Design(grounds.residual.variable, regressors, instruments, grounds.covariates, spare)


def _spare(answer: Answer, grounds: Uncorrelated, regressors: tuple[str, ...]) -> tuple[str, ...]:
    model = trial_model(answer.problem.graph)
    cut, changed = without_slopes(model.structure, grounds.residual)
    given, used = cut.mask(grounds.covariates), cut.mask(each.variable for each in grounds.instruments)
    by_head, by_tail = reach(cut, cut.mask([grounds.residual.variable]), given)
    valid = members(model.structure.observed & ~(changed | by_head | by_tail | given | used))
    causes = members(cut.mask(regressors))
    return tuple(cut.names[each] for each in valid if any(model.partial(cause, each, given) for cause in causes))
