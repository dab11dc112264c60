"""The certificates that a query has no formula in a linear model.

From its own random model the kernel builds a second with the same covariances among the observed variables, and finds
that the answer differs. With normal errors and the same means, the two have one distribution.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from docalc.kernel.assumptions import Assumptions
from docalc.kernel.bits import members
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Edge, MixedGraph
from docalc.kernel.linear import generic_model
from docalc.kernel.linear_model import Model
from docalc.kernel.modular import Echelon, Vector, combined
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Coefficient, Expectation, Expr, Symbol, Term

Pairs = Sequence[tuple[int, int]]


class Continuum(NamedTuple):
    """The coefficients of these edges can move, with the errors' covariances, while the answer does too."""

    edges: frozenset[Edge]


class SecondSolution(NamedTuple):
    """Other values for some coefficients, as formulas in the true ones. No continuum of answers fits."""

    coefficients: tuple[tuple[Coefficient, Expr], ...]


def compared(query: Expr) -> Expr:
    """What two models must differ on. For the whole distribution of one variable, its mean is enough."""
    if type(query) is Term and len(query.outcome) == 1 and isinstance((outcome := query.outcome[0]).value, Symbol):
        mean = Expectation([outcome._replace(value=None)], query.do, query.given)
        return query if outcome.value in mean.free else mean
    return query


def check_ambiguity(problem: Problem[MixedGraph], certificate: object) -> None:
    """These certificates are about the whole query, whichever term they are filed under."""
    if not isinstance(certificate, Continuum | SecondSolution):
        raise Rejected("The models behind this certificate need not be linear.")
    plain = Problem(problem.query, graph := problem.graph, assumptions=Assumptions(linear=True))
    require(problem == plain, "This certificate is about the observed joint, with no assumption but linearity.")
    require(not graph.absent, "A certificate for linear models does not respect labels.")
    model, query = generic_model(graph), compared(problem.query)
    if isinstance(certificate, Continuum):
        require(differs(query, tangent(model, certificate.edges)), "These coefficients cannot move {}.", query)
    else:
        other = second_model(model, certificate)
        require(differs(query, (model, other)), "The second solution leaves {} as it is.", query)
        require(not differs(query, tangent(model, frozenset(graph.edges["->"]))), "A continuum fits for {}.", query)


def differs(query: Expr, models: tuple[Model, Model]) -> bool:
    """Whether the query has another value in the second model, with normal errors in both."""
    return models[0].value(query, True) != models[1].value(query, True)


@lru_cache(maxsize=16)
def tangent(model: Model, edges: frozenset[Edge]) -> tuple[Model, Model]:
    """The two models of `stepped`, with their covariances compared."""
    _require_same_covariances(*(models := stepped(model, edges)))
    return models


@lru_cache(maxsize=16)
def stepped(model: Model, edges: frozenset[Edge]) -> tuple[Model, Model]:
    """The model, and one an infinitesimal step away in a random direction along which no observed covariance moves.

    Modulo the square of a prime p, a multiple of p is such a step: f(x + p d) = f(x) + p f'(x) d. At a generic model
    the constant rank theorem extends the step to a curve of real models.
    """
    structure, prime, (pairs, moving, rows) = model.structure, model.modulus, directions(model, edges)
    step = {key: model.draws["step", key] for key in range(len(pairs) + len(moving)) if key not in rows}
    step |= {pivot: -sum([w * step.get(key, 0) for key, w in row.items()]) % prime for pivot, row in rows.items()}
    coefficients, errors = ([dict(row) for row in table] for table in (model.coefficients, model.errors))
    for key, (one, other) in enumerate(pairs):
        errors[one][other] = errors[other][one] = errors[one][other] + prime * step[key]
    for key, (head, tail) in enumerate(moving, len(pairs)):
        coefficients[head][tail] += prime * step[key]
    start = Model(structure, prime**2, model.coefficients, model.errors, model.draws)
    return start, Model(structure, prime**2, coefficients, errors, model.draws)


@lru_cache(maxsize=16)
def directions(model: Model, edges: frozenset[Edge]) -> tuple[Pairs, Pairs, dict[int, Vector]]:
    """The pairs of errors, the edges as heads with tails, and the equations that a step in those must meet."""
    structure = model.structure
    moving = sorted((structure.node(head), structure.node(tail)) for tail, head in edges)
    require(all(tail in model.coefficients[head] for head, tail in moving), "The graph lacks one of these edges.")
    # Errors of observed nodes come first: each is the pivot of its own pair's equation, and changes no other.
    pairs = [(one, other) for one, row in enumerate(model.errors) for other in row if one <= other]
    pairs.sort(key=lambda pair: (1 << pair[0] | 1 << pair[1]) & structure.latent)
    return pairs, moving, Echelon(model.modulus, _jacobian(model, pairs, moving)).rows


def _jacobian(model: Model, pairs: Pairs, edges: Pairs) -> list[Vector]:
    """How the errors' covariances and the coefficients, in this order, move the observed covariances.

    The rows are about each observed node less the effects of the others, which keeps them sparse.
    """
    structure, observed = model.structure, members(model.structure.observed)
    errors: dict[int, Vector] = {}  # what each of those residuals is made of
    columns: dict[int, Sequence[int]] = {}
    for node in observed:
        fixed = structure.observed & ~(1 << node)
        effects = model.effects(node, fixed)
        errors[node] = {each: w for each, w in effects.items() if not fixed >> each & 1}
        columns[node] = model.covariances({node: 1} | {each: -w for each, w in effects.items() if fixed >> each & 1})
    users: dict[int, list[tuple[int, int]]] = {node: [] for node in range(len(model.errors))}
    for node in observed:
        for each, weight in errors[node].items():
            users[each].append((node, weight))
    rows: dict[tuple[int, int], Vector] = {}

    def add(one: int, other: int, key: int, entry: int) -> None:
        row = rows.setdefault((min(one, other), max(one, other)), {})
        row[key] = row.get(key, 0) + entry * (2 if one == other else 1)

    for key, (one, other) in enumerate(pairs):
        for node, weight in users[one]:
            for partner, factor in users[other]:
                add(node, partner, key, weight * factor * (1 if one == other else 2))
    for key, (head, tail) in enumerate(edges, len(pairs)):
        for node, weight in users[head]:
            for partner in observed:
                if entry := columns[partner][tail]:
                    add(node, partner, key, 2 * weight * entry)
    # The equations among early nodes fix their unknowns before later ones can fill the rows in.
    return [rows[pair] for pair in sorted(rows, key=lambda pair: (min(rows[pair]) < len(pairs), pair[::-1]))]


@lru_cache(maxsize=16)
def second_model(model: Model, solution: SecondSolution) -> Model:
    """Its errors' covariances are those of real variables, so they are positive definite."""
    structure, coefficients = model.structure, [dict(row) for row in model.coefficients]
    require(len(dict(solution.coefficients)) == len(solution.coefficients), "A coefficient is given twice.")
    for coefficient, formula in solution.coefficients:
        tail, head = map(structure.node, coefficient.names[:2])
        require(tail in coefficients[head], "The graph has no edge for {}.", coefficient)
        require(not formula.free and not formula.terms(), "{} is no formula in the parameters.", formula)
        coefficients[head][tail] = model.value(formula)
    residuals = [combined([(1, {node: 1}), (-1, row)], model.modulus) for node, row in enumerate(coefficients)]
    errors = [
        {other: model.covariance(residual, residuals[other]) for other in row}
        for residual, row in zip(residuals, model.errors, strict=True)
    ]
    other = Model(structure, model.modulus, coefficients, errors, model.draws)
    _require_same_covariances(model, other)
    return other


def _require_same_covariances(one: Model, other: Model) -> None:
    observed = members(one.structure.observed)
    for node in observed:
        left, right = one.column(node), other.column(node)
        require(all(left[each] == right[each] for each in observed), "The second model has other covariances.")
