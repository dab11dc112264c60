"""Among the equal formulas for a slope, the one to estimate.

It uses all the instruments that the data have, and adjusts for the outcome's other causes. Those make it more precise,
and keep it right where the graph leaves out the edges between covariates.
"""

from collections.abc import Callable, Sequence

from docalc.estimation.linear.instrumented import instrumented, only_regression
from docalc.expr.places import transform
from docalc.kernel.bits import Nodes
from docalc.kernel.linear import without_slopes
from docalc.kernel.linear_model import Structure, structure_of
from docalc.kernel.proof import Chain, Residual, Step
from docalc.kernel.separation import connected
from docalc.kernel.terms import Expr
from docalc.search.answer import Answer, Case

_MOST_SLOPES = 20  # each has its columns looked at

Choice = Callable[[Sequence[str]], Sequence[str]]  # picks some of the columns


def efficient(answer: Answer, usable: Choice, categories: Choice) -> Answer | None:
    """The answer with such a formula for each slope, and with its proof; or None if the graph offers nothing more.

    `usable` picks the columns that the data have in full. Each state of one of the `categories` is an instrument.
    """
    formula, (case,) = answer.checked_formula(), answer.cases
    steps = [
        step for chain in case.evidence.chains for step in chain.steps if step.rule in ("regression", "instrument")
    ]
    if not steps or len(steps) > _MOST_SLOPES:
        return None
    # Only a slope on its own has an interval that allows for several weak instruments.
    structure, alone = structure_of(case.problem.graph), bool(only_regression(formula))
    widened = {id(step): _widened(step, structure, usable, categories, alone) for step in steps}
    better = {step.after: widened[id(step)].after for step in steps}
    if len(better) < len(steps) or all(new == old for old, new in better.items()):
        return None

    def replaced(expr: Expr) -> Expr:
        return transform(expr, lambda part: better.get(part, part))

    def step_for(step: Step) -> Step:
        return widened.get(id(step)) or step._replace(after=replaced(step.after))

    chains = tuple(Chain(subject, tuple(map(step_for, own))) for subject, own in case.evidence.chains)
    return Answer(answer.problem, [Case(case.problem, replaced(formula), written=chains)], caveats=answer.caveats)


def _widened(step: Step, structure: Structure, usable: Choice, categories: Choice, alone: bool) -> Step:
    if not (design := instrumented(step.after)):
        return step
    graph, (grounds,) = structure.graph, step.grounds
    cut, changed = without_slopes(structure, grounds.residual)
    y, x, z, w = map(graph.mask, ([design.outcome], [design.treatment], design.instruments, design.covariates))
    others = (connected(graph, x, w) | structure.ancestors(y)) & structure.observed & ~(changed | x | y | z | w)
    others = graph.mask(usable(graph.named(others)))
    spare = others if alone and z != x else 0

    def valid(given: Nodes) -> Nodes:
        """Of the valid instruments, those that tell of the treatment what the rest do not."""
        found = (z | spare) & ~given & ~connected(cut, y, given)
        return found & connected(graph, x, given | found & ~x)

    causes = others & structure.ancestors(x | y)
    given = max(w | causes & connected(cut, y, w | z | causes), w, key=lambda each: valid(each).bit_count())
    if not (instruments := graph.named(valid(given))):
        return step
    design = design._replace(instruments=instruments, covariates=graph.named(given))
    several = len(instruments) > 1 or (alone and z != x and categories(instruments))
    grounds = grounds._replace(instruments=tuple(map(Residual, instruments)), covariates=graph.named(given))
    return step._replace(after=design.two_stage_formula() if several else design.ratio_formula(), grounds=(grounds,))
