"""A linear model with normal errors. Unlike a Gaussian network, it may have cycles and correlated errors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from docalc.errors import DocalcError
from docalc.expr.places import transform
from docalc.expression import ExpressionLike, evaluable
from docalc.graph.graph import Graph
from docalc.kernel.graph import Edge
from docalc.kernel.linear_model import amount
from docalc.kernel.terms import ZERO, Coefficient, Covariance, Difference, Event, Expectation, Expr, Number, Slope, Term
from docalc.kernel.worlds import subscripted
from docalc.network.gaussian import GaussianNetwork
from docalc.numeric.covariances import partial_covariance
from docalc.numeric.evaluate import Evaluation
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Array, Table
from docalc.render.document import Document, Figure, Grid
from docalc.render.result import Result
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed
from docalc.syntax.vocabulary import Vocabulary


class LinearModel(Result):
    """A linear model that serves as a counterexample. Unlike a Gaussian network, it may have cycles.

    Args:
        graph: Its nodes order the rows and columns of the matrices.
        slopes: The matrix of coefficients, with a row for each cause.
        errors: The covariance matrix of the errors.
        constants: The constant in each equation, which is 0 by default.

    >>> one, other = dc.identify("Coef(X, Y)", "X -> Y -> X", assume="linear").counterexample()
    >>> bool(abs(one.covariances - other.covariances).max() < 1e-9), one.coefficients == other.coefficients
    (True, False)
    """

    def __init__(self, graph: Graph, slopes: Array, errors: Array, constants: Array | None = None) -> None:
        self.graph, self.slopes, self.errors = graph, slopes, errors
        self.constants = np.zeros(len(slopes)) if constants is None else constants
        self._place = {name: place for place, name in enumerate(graph.nodes)}
        self._effects = np.linalg.inv(np.eye(len(slopes)) - slopes)
        self._whole = self._effects.T @ errors @ self._effects

    @property
    def coefficients(self) -> dict[Edge, float]:
        """The coefficient of each edge."""
        return {(a, b): float(self.slopes[self._place[a], self._place[b]]) for a, b in self.graph.directed}

    @property
    def covariances(self) -> Array:
        """The covariance matrix of the observed variables, in the order of `graph.observed`."""
        places = [self._place[name] for name in self.graph.observed]
        return np.asarray(self._whole[np.ix_(places, places)])

    def query(self, query: ExpressionLike) -> Table:
        """The value of a `query` in means, covariances and slopes. An intervention leads to a new equilibrium.

        >>> one, _ = dc.identify("Coef(X, Y)", "X -> Y -> X", assume="linear").counterexample()
        >>> abs(float(one.query("E[Y | do(X=1)]")) - one.coefficients["X", "Y"]) < 1e-9
        True
        """
        return self._table(evaluable(query, Vocabulary(self.graph)))

    def _table(self, query: Expr) -> Table:
        return Evaluation(transform(query, self._as_number), _Numbers()).table()

    def _as_number(self, part: Expr) -> Expr:
        if isinstance(part, Covariance):
            value = partial_covariance(part, self._whole, self.graph.nodes)
        elif isinstance(part, Slope):
            others = self.graph.parents(part.response) if isinstance(part, Coefficient) else part.held
            value = self._effects_on(part.response, [part.cause, *others])[self._place[part.cause]]
        elif isinstance(part, Term):
            value = self._mean(part)
        else:
            return part
        return Number(repr(float(value))) if value >= 0 else Difference(ZERO, Number(repr(-float(value))))

    def _effects_on(self, name: str, fixed: Sequence[str]) -> Array:
        slopes = self.slopes.copy()
        slopes[:, [self._place[each] for each in fixed]] = 0
        return np.linalg.solve(np.eye(len(slopes)) - slopes, np.eye(len(slopes))[self._place[name]])

    def _potential_outcome(self, event: Event) -> Array:
        """Its weight on each error, and then its constant."""
        found = np.append(self._effects_on(event.variable, [each.variable for each in event.world]), 0)
        places = [self._place[each.variable] for each in event.world]
        effects, found[places] = found[places], 0
        found[-1] = found[:-1] @ self.constants
        for effect, each in zip(effects, event.world, strict=True):
            if each.value is None:
                found += effect * self._potential_outcome(each)
            else:
                found[-1] += effect * self._value(each)
        return found

    def _value(self, event: Event) -> float:
        number = amount(self.graph, *event[:2])
        return float(number.value) if isinstance(number, Number) else continuous_value(*event[:2])

    def _mean(self, term: Term) -> float:
        if not isinstance(term, Expectation) or term.free:
            raise DocalcError(f"{printed(term)} is no mean with a value for each condition, such as E[Y | do(X=1)].")
        outcome, *given = subscripted(term).events
        forms = np.array([self._potential_outcome(each) for each in (outcome, *given)])
        matrix = forms[:, :-1] @ self.errors @ forms[:, :-1].T
        gaps = np.array([*map(self._value, given)]) - forms[1:, -1]
        if given and np.linalg.matrix_rank(matrix[1:, 1:]) < len(given):
            raise DocalcError(f"One condition of {printed(term)} is a linear function of the others. Leave it out.")
        return float(forms[0, -1] + matrix[0, 1:] @ np.linalg.solve(matrix[1:, 1:], gaps))

    def _network(self, latents: Iterator[str]) -> GaussianNetwork | None:
        """The same model with a latent parent for each bidirected edge, if independent latents can give its errors.

        They can if some scaling of the errors leaves each variance above the sizes of its covariances together.
        """
        sizes = 2 * np.diag(np.diag(self.errors)) - abs(self.errors)
        if self.graph.cycle or np.linalg.eigvalsh(sizes)[0] <= 0:
            return None
        scales = np.linalg.solve(sizes, np.ones(len(sizes)))
        inputs: dict[str, dict[str, float]] = {name: {} for name in self.graph.nodes}
        for (tail, head), coefficient in self.coefficients.items():
            inputs[head][tail] = coefficient
        hidden = dict(zip(self.graph.bidirected, latents, strict=False))
        for (one, other), latent in hidden.items():
            a, b = self._place[one], self._place[other]
            root, ratio = abs(self.errors[a, b]) ** 0.5, (scales[b] / scales[a]) ** 0.5
            inputs[one][latent], inputs[other][latent] = root * ratio, np.sign(self.errors[a, b]) * root / ratio
        regressions = {
            name: (list(own), [0, *own.values(), 1 / scales[self._place[name]]]) for name, own in inputs.items()
        }
        network = GaussianNetwork(regressions | {latent: ([], [0, 1]) for latent in hidden.values()})
        network.graph = network.graph.replace(latent=[*self.graph.latent, *hidden.values()])
        return network

    def _entries(self) -> list[tuple[str, str, str, float]]:
        pairs = [*((name, name) for name in self.graph.nodes), *self.graph.bidirected]
        errors = [(a, "<->", b, float(self.errors[self._place[a], self._place[b]])) for a, b in pairs]
        constants = [
            ("", "constant of", name, float(c)) for name, c in zip(self.graph.nodes, self.constants, strict=True) if c
        ]
        return [*((a, "->", b, value) for (a, b), value in self.coefficients.items()), *errors, *constants]

    def document(self) -> Document:
        """Each coefficient, and each variance and covariance of the errors, and each constant but 0."""
        rows = [
            [f"{a and quote(a)} {sign} {quote(b)}".lstrip(), f"{value:.6g}"] for a, sign, b, value in self._entries()
        ]
        return Document("A linear model", [Grid(["Parameter", "Value"], rows, 1), Figure(self.graph, ())])

    def _data(self) -> Mapping[str, object]:
        entries = [dict(zip(("from", "edge", "to", "value"), each, strict=True)) for each in self._entries()]
        return {"graph": str(self.graph), "parameters": entries}


class _Numbers:
    """What the evaluator asks of a model, once only numbers are left."""

    def states(self, variable: Any) -> Any:
        raise DocalcError(f"{variable} is continuous, so it needs a value, as in {variable}=1.5.")

    array = why_undefined = states
