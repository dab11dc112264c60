"""Two real linear models with one covariance matrix and different answers, from the kernel's certificate."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count

import numpy as np

from docalc import limits
from docalc.checking.states import latent_names
from docalc.errors import DocalcError
from docalc.expr.places import transform
from docalc.graph.graph import Graph
from docalc.kernel.binding import map_events, substitute
from docalc.kernel.graph import Edge
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution, compared
from docalc.kernel.linear_model import amount
from docalc.kernel.terms import Event, Expr, Term
from docalc.network.gaussian import GaussianNetwork
from docalc.network.linear import LinearModel
from docalc.numeric.table import Array
from docalc.search.answer import Answer

MOST_NODES = 100
_DRAWS = 10  # of models, at the least
_PARTS = 10_000  # of formulas, that further draws may work out
_NEWTON_STEPS = 20
_CLEAR = 0.05  # a difference between the answers that a reader will not take for rounding

Pair = tuple[LinearModel, LinearModel]


def linear_counterexample(answer: Answer) -> Pair | tuple[GaussianNetwork, GaussianNetwork]:
    models = linear_models(answer)
    one, other = _networks(models)
    return (one, other) if one and other else models


def linear_models(answer: Answer) -> Pair:
    """The first pair that differs clearly and can be Gaussian networks, or else the best."""
    graph, certificate = answer.problem.graph, answer.failed and answer.failed.refusals[0].certificate
    if answer.status != "not identifiable" or not isinstance(certificate, Continuum | SecondSolution):
        raise DocalcError(
            f"A counterexample is built for a query that is not identifiable, and this is {answer.status}."
        )
    limits.require(len(graph.nodes), MOST_NODES, "nodes for a counterexample to a linear model")
    query, found = with_numbers(compared(answer.problem.query), graph), []
    for models in _pairs(graph, certificate):
        with suppress(DocalcError):  # a division by 0
            gap = abs(float(models[0]._table(query)) - float(models[1]._table(query)))
            found.append(((gap > _CLEAR, bool(graph.cycle) or all(_networks(models)), gap), models))
            if all(found[-1][0]):
                break
    if not (found := [each for each in found if each[0][-1] > 1e-6]):
        raise DocalcError("No two models were found that differ by more than rounding.")
    return max(found, key=lambda each: each[0])[1]


def _networks(models: Pair) -> list[GaussianNetwork | None]:
    return [model._network(latent_names(model.graph.nodes)) for model in models]


def with_numbers(query: Expr, graph: Graph) -> Expr:
    """Each symbol, and each label that is a word, gets a number of its own."""
    numbers, chosen = map(str, count(1)), dict[object, str]()
    query = substitute(query, {symbol: next(numbers) for symbol in sorted(query.free)})

    def numbered(event: Event) -> Event:
        keeps = event.value is None or amount(graph, *event[:2])
        return event if keeps else event._replace(value=chosen.setdefault(event[:2], next(numbers)))

    return transform(query, lambda part: map_events(part, numbered) if isinstance(part, Term) else part)


def _pairs(graph: Graph, certificate: Continuum | SecondSolution) -> Iterator[Pair]:
    rng = np.random.default_rng(0)
    if isinstance(certificate, Continuum):
        edges, formulas = sorted(certificate.edges), []
    else:
        edges = [(each.cause, each.response) for each, _ in certificate.coefficients]
        formulas = [formula for _, formula in certificate.coefficients]
    # Only some second solutions have errors that a Gaussian network can give.
    parts = sum(1 for formula in formulas for _ in formula.parts())
    for _ in range(max(_DRAWS, parts and _PARTS // parts)):
        with suppress(np.linalg.LinAlgError, DocalcError):
            search = _Search(one := random_linear_model(graph, rng), edges)
            other = search.polished(search.second(formulas) if formulas else search.moved(rng))
            if abs(one.covariances - other.covariances).max() < 1e-11 * abs(one.covariances).max():
                np.linalg.cholesky(other.errors)
                yield one, other


def _places(graph: Graph, edges: Iterable[Sequence[str]]) -> tuple[list[int], list[int]]:
    pairs = [[graph.nodes.index(name) for name in edge] for edge in edges]
    return [tail for tail, _ in pairs], [head for _, head in pairs]


def random_linear_model(graph: Graph, rng: np.random.Generator) -> LinearModel:
    """With round numbers, and with loops that settle down."""
    slopes, errors = np.zeros((2, len(graph.nodes), len(graph.nodes)))
    for matrix, edges, (low, high) in (slopes, graph.directed, (0.4, 1)), (errors, graph.bidirected, (0.2, 0.6)):
        matrix[_places(graph, edges)] = rng.choice([-1, 1], len(edges)) * rng.uniform(low, high, len(edges))
    if graph.cycle:
        slopes /= max(1, 1.25 * abs(np.linalg.eigvals(slopes)).max())
    errors = (errors + errors.T).round(2)
    return LinearModel(graph, slopes.round(2), errors + np.diag(1 + abs(errors).sum(0)))


class _Search:
    """For a model with the covariances of this `one`, in which only these edges and the errors differ."""

    def __init__(self, one: LinearModel, edges: Sequence[Edge]) -> None:
        self._one, self._edges, self._errors = one, _places(one.graph, edges), np.nonzero(np.triu(one.errors))
        seen = np.array([one.graph.nodes.index(name) for name in one.graph.observed])
        self._cells = tuple(seen[each] for each in np.triu_indices(len(seen)))

    def second(self, formulas: Sequence[Expr]) -> LinearModel:
        one, slopes = self._one, self._one.slopes.copy()
        slopes[self._edges] = [float(one._table(formula)) for formula in formulas]
        weights = np.eye(len(slopes)) - slopes
        return LinearModel(one.graph, slopes, np.where(one.errors, weights.T @ one._whole @ weights, 0))

    def moved(self, rng: np.random.Generator) -> LinearModel:
        """A step along which the covariances stand still at first."""
        matrix = self._jacobian(self._one)
        step = np.append(rng.normal(size=len(self._edges[0])), np.zeros(len(self._errors[0])))
        step -= np.linalg.lstsq(matrix, matrix @ step)[0]
        return self._changed(self._one, step * rng.uniform(0.2, 0.8) / abs(step).max())

    def polished(self, other: LinearModel) -> LinearModel:
        """Newton's method wins the covariances back."""
        for _ in range(_NEWTON_STEPS):
            gaps = (self._one._whole - other._whole)[self._cells]
            if not 1e-14 < abs(gaps).max() / abs(self._one._whole).max() < 1e3:
                break
            other = self._changed(other, np.linalg.lstsq(self._jacobian(other), gaps, rcond=1e-10)[0])
        return other

    def _jacobian(self, model: LinearModel) -> Array:
        (tails, heads), (rows, columns), (left, right) = self._edges, self._errors, self._cells
        first, second = np.vstack([model._whole[tails], model._effects[rows]]), model._effects[[*heads, *columns]]
        second[len(tails) :][rows == columns] /= 2
        return np.asarray(first[:, left] * second[:, right] + first[:, right] * second[:, left]).T

    def _changed(self, model: LinearModel, step: Array) -> LinearModel:
        slopes, errors, (rows, columns) = model.slopes.copy(), model.errors.copy(), self._errors
        slopes[self._edges] += step[: -len(rows)]
        errors[rows, columns] = errors[columns, rows] = errors[rows, columns] + step[-len(rows) :]
        return LinearModel(model.graph, slopes, errors)
