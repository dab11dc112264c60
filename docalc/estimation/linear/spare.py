"""Among the equal formulas for an effect with an instrument, the one that uses all the instruments that data have."""

from collections.abc import Callable, Collection, Sequence

from docalc.estimation.linear.instrumented import only_regression
from docalc.expr.places import transform
from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg
from docalc.kernel.linear import without_slopes
from docalc.kernel.linear_model import structure_of
from docalc.kernel.proof import Chain, Residual, Step
from docalc.kernel.separation import reach
from docalc.kernel.terms import Expr
from docalc.search.answer import Answer, Case


def with_spare_instruments(
    answer: Answer, usable: Callable[[Sequence[str]], Sequence[str]], categories: Callable[[], Collection[str]]
) -> Answer | None:
    """The answer by two-stage least squares, with its proof; or None if the graph offers nothing more.

    `usable` picks the columns that the data have in full. Each state of one of the `categories` is an instrument.
    """
    (case,), regression = answer.cases, only_regression(answer.checked_formula())
    steps = [step for chain in case.evidence.chains for step in chain.steps if step.rule == "instrument"]
    if not (regression and case.formula and len(steps) == 1 and steps[0].after == regression[0]):
        return None
    (part, design), (grounds,), structure = regression, steps[0].grounds, structure_of(case.problem.graph)
    graph, (cut, changed) = structure.graph, without_slopes(structure, grounds.residual)
    y, x, z, w = map(graph.mask, ([design.outcome], [design.treatment], design.instruments, design.covariates))
    others = (_reached(graph, x, w) | structure.ancestors(y)) & structure.observed & ~(changed | x | y | z | w)
    others = graph.mask(usable(graph.named(others)))

    def valid(given: Nodes) -> Nodes:
        """Of the valid instruments, those that tell of the treatment what the rest do not."""
        found = (z | others) & ~given & ~_reached(cut, y, given)
        return found & _reached(graph, x, given | found)

    # An instrument may need a covariate that the first one did not.
    causes = others & structure.ancestors(x | y)
    given = max(w, w | causes & _reached(cut, y, w | z | causes), key=lambda each: valid(each).bit_count())
    if not valid(given) or (valid(given) == z and set(design.instruments).isdisjoint(categories())):
        return None
    design = design._replace(instruments=graph.named(valid(given)), covariates=graph.named(given))
    grounds = grounds._replace(instruments=tuple(map(Residual, design.instruments)), covariates=graph.named(given))
    formula = design.two_stage_formula()

    def widened(expr: Expr) -> Expr:
        return transform(expr, lambda each: formula if each == part else each)

    def step_for(step: Step) -> Step:
        return step._replace(after=widened(step.after), grounds=(grounds,) if step is steps[0] else step.grounds)

    chains = tuple(Chain(subject, tuple(map(step_for, own))) for subject, own in case.evidence.chains)
    return Answer(answer.problem, [Case(case.problem, widened(case.formula), written=chains)], caveats=answer.caveats)


def _reached(graph: Admg, start: Nodes, given: Nodes) -> Nodes:
    by_head, by_tail = reach(graph, start, given)
    return by_head | by_tail
