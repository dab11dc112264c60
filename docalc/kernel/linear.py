"""The rules for linear models.

A step holds if its two sides are one rational function of the model's parameters. They are then equal in every model
of the graph in which no divisor is 0, which is all but a set of measure zero: the parameters are generic.

The kernel compares the sides at a random model modulo a random prime, both of its own choice. By the lemma of Schwartz
and Zippel, a false step passes with a chance below 10^-15. A step may give its grounds, for readers and estimators:
which variables are uncorrelated with which residual. The kernel confirms those by walks in the graph.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from random import SystemRandom

from docalc.kernel.bits import Nodes
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg, MixedGraph, cut_between
from docalc.kernel.linear_model import Model, Structure, structure_of
from docalc.kernel.modular import Echelon, Vector, combined, random_prime
from docalc.kernel.proof import Chain, Residual, Rule, Step, Uncorrelated
from docalc.kernel.separation import reach
from docalc.kernel.terms import Expr, Slope

BY_SEPARATION = ("regression", "instrument", "instrumental set")  # Pearl, Causality, 5.3; Brito and Pearl, 2002
ELIMINATION = "elimination"  # its grounds leave out the pairs that share a latent cause
BY_TREKS = ("half-trek criterion", ELIMINATION)  # Foygel, Draisma and Drton, 2012
PROXIES = "proxies"  # Kuroki and Pearl, 2014; Barber, Drton, Sturma and Weihs, 2022
WITHOUT_GROUNDS = ("linearity", "path tracing")
SUBSTITUTION = "substitution"
LINEAR_RULES = (*BY_SEPARATION, *BY_TREKS, PROXIES, *WITHOUT_GROUNDS)


@lru_cache(maxsize=8)
def generic_model(graph: MixedGraph) -> Model:
    return Model.random(structure_of(graph), random_prime(), SystemRandom())


def linear_rules(graph: MixedGraph, chains: Sequence[Chain]) -> dict[str, Rule]:
    """The rules for a proof that consists of these chains."""
    rules: dict[str, Rule] = {SUBSTITUTION: partial(_check_substitution, chains)}
    return rules | dict.fromkeys(LINEAR_RULES, partial(_check, graph))


def _check(graph: MixedGraph, _: Admg, before: Expr, step: Step) -> None:
    model = generic_model(graph)
    fits = step.rule == ELIMINATION or bool(step.grounds) != (step.rule in WITHOUT_GROUNDS)
    require(fits, "{} does not go with these grounds.", step.rule)
    for each in step.grounds:
        require(each.instruments and bool(each.proxies) == (step.rule == PROXIES), "its grounds are of another kind.")
        if step.rule in BY_SEPARATION:
            _check_separation(model.structure, each)
        elif step.rule == PROXIES:
            _check_proxies(model, each)
        else:
            _check_no_trek(model.structure, each)
    require(model.value(before) == model.value(step.after), "{} is not {} in a linear model.", before, step.after)


def _check_separation(structure: Structure, grounds: Uncorrelated) -> None:
    """In a linear model, d-separation implies zero partial correlation, also with cycles (Spirtes, 1995)."""
    require(not any(each.slopes for each in grounds.instruments), "an instrument must be a variable as it stands.")
    cut, changed = without_slopes(structure, grounds.residual)
    instruments, given = cut.mask(each.variable for each in grounds.instruments), cut.mask(grounds.covariates)
    require(not (instruments | given) & changed, "an instrument or a covariate lies below an edge that is cut.")
    by_head, by_tail = reach(cut, cut.mask([grounds.residual.variable]), given)
    require(not (by_head | by_tail | given) & instruments, "an open path joins an instrument to the outcome.")


def _check_no_trek(structure: Structure, grounds: Uncorrelated) -> None:
    tied = structure.tied(errors_in(structure, grounds.residual))
    for each in (*grounds.instruments, *map(Residual, grounds.covariates)):
        require(not errors_in(structure, each) & tied, "a trek joins {} to {}.", each.variable, grounds.residual[0])


def _check_proxies(model: Model, grounds: Uncorrelated) -> None:
    """Some multiples of the proxies take away all that the residual has in common with the instruments."""
    rows = [weights(model, each) for each in (*grounds.instruments, *map(Residual, grounds.covariates))]
    residual, *proxies = (
        dict(enumerate(model.covariance(row, weights(model, each)) for row in rows))
        for each in (grounds.residual, *grounds.proxies)
    )
    require(not Echelon(model.modulus, proxies).reduced(residual), "the proxies leave a trek to an instrument open.")


def weights(model: Model, residual: Residual) -> Vector:
    """The residual as a weighted sum of nodes."""
    node = model.structure.node
    taken = [(-model.slope(slope), {node(slope.cause): 1}) for slope in residual.slopes]
    return combined([(1, {node(residual.variable): 1}), *taken], model.modulus)


def _causes(structure: Structure, residual: Residual) -> tuple[Nodes, Nodes]:
    """The nodes that the residual's slopes set, and the causes among them."""
    fixed, causes = {*map(structure.fixed, residual.slopes)}, structure.graph.mask(s.cause for s in residual.slopes)
    alike = len(fixed) < 2 and all(slope.response == residual.variable for slope in residual.slopes)
    require(alike and causes.bit_count() == len(residual.slopes), "the slopes are not those of one equation.")
    return sum(fixed), causes


def errors_in(structure: Structure, residual: Residual) -> Nodes:
    """The nodes whose errors the residual is made of."""
    (fixed, causes), node = _causes(structure, residual), structure.graph.mask([residual.variable])
    own = structure.ancestors(node, fixed)
    return own | structure.ancestors(structure.graph.parents_of(own) & fixed & ~causes)


def without_slopes(structure: Structure, residual: Residual) -> tuple[Admg, Nodes]:
    """The graph without the edges by which the slopes' paths start, and the nodes whose values that changes.

    The variable is then the residual, unless it is changed by some other way too.
    """
    graph, (fixed, causes) = structure.graph, _causes(structure, residual)
    between = structure.ancestors(graph.mask([residual.variable]), fixed)
    heads = between & graph.children_of(causes)
    cut = cut_between(graph, causes, heads)
    changed = cut.descendants(heads)
    if changed & graph.parents_of(between) & fixed & ~causes:
        changed = graph.nodes
    return cut, changed


def solved_slopes(chains: Iterable[Chain]) -> dict[Expr, Expr]:
    """Each slope that has a lemma of one step, with its formula once the slopes of earlier lemmas are replaced."""
    solved: dict[Expr, Expr] = {}
    done: dict[int, Expr] = {}
    for subject, steps in chains:
        if isinstance(subject, Slope) and len(steps) == 1 and steps[0].rule not in (SUBSTITUTION, "lemma"):
            solved[subject] = substituted(steps[0].after, solved, done)
    return solved


def substituted(expr: Expr, solved: dict[Expr, Expr], done: dict[int, Expr]) -> Expr:
    for part in expr.parts():
        if id(part) not in done:
            children = [done[id(child)] for child in part.children]
            done[id(part)] = solved.get(part, part) if isinstance(part, Slope) else part.with_children(children)
    return done[id(expr)]


def _check_substitution(chains: Sequence[Chain], _: Admg, before: Expr, step: Step) -> None:
    """Each of those lemmas is checked on its own, wherever it stands."""
    if substituted(before, solved_slopes(chains), {}) != step.after or step.grounds:
        raise Rejected("the lemmas do not turn {} into {}.", before, step.after)
