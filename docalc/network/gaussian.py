"""Conditional linear Gaussian networks: continuous nodes below a discrete network."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from math import nan, prod
from types import MappingProxyType
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from docalc.data.data import Data, Declared
from docalc.errors import DocalcError, listing
from docalc.expression import ExpressionLike, evaluable
from docalc.graph.contexts import surviving
from docalc.graph.graph import Graph, GraphLike, Names, as_graph
from docalc.kernel.binding import substitute
from docalc.kernel.terms import Covariance, Event, Expectation, Expr, Symbol, Term, plain
from docalc.network import simulate
from docalc.network.fit import gaussian_fit
from docalc.network.gaussian_twins import Question, outcome_name, twin_question, worlds_of
from docalc.network.network import Network
from docalc.numeric.conditioning import Equation, posterior
from docalc.numeric.covariances import partial_covariance
from docalc.numeric.cpts import Cpt, as_cpt, parent_graph, require_parents, row_name
from docalc.numeric.evaluate import Evaluation, state_numbers, term_index
from docalc.numeric.gaussian import Mixture
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Array, require_cells, state_index
from docalc.syntax.expressions import require_distinct
from docalc.syntax.printer import printed
from docalc.syntax.vocabulary import Vocabulary

Codes = Mapping[str, Any]  # for each discrete variable, the place of its state in each of many settings


class GaussianNetwork:
    """A network in which each continuous node is normal, with a mean that is linear in its continuous parents.

    Args:
        regressions: For each continuous node, its parents and its parameters: the intercept, a slope for each
            continuous parent, and the variance. Each discrete parent adds a leading axis.
        discrete: The network of the discrete nodes.

    >>> network = dc.GaussianNetwork({"X": ([], [0, 1]), "Y": (["X"], [1, 2, 0.5])})
    >>> network.query("P(Y | do(X=3))")
    Normal: Y has mean 7 and variance 0.5
    """

    def __init__(self, regressions: Mapping[str, tuple[Names, ArrayLike]], discrete: Network | None = None) -> None:
        if not isinstance(regressions, Mapping) or not isinstance(discrete, Network | None):
            raise DocalcError('GaussianNetwork takes {"Y": (["X"], [intercept, slope, variance])}, and a Network.')
        if discrete and discrete.confounded:
            raise DocalcError("The discrete network is confounded, so its tables are not causal. Give one that is not.")
        self._discrete = discrete
        self.states: Mapping[str, tuple[str, ...]] = discrete.states if discrete else MappingProxyType({})
        names = {**regressions, **self.states}
        checked = {name: self._checked(name, given, names) for name, given in regressions.items()}
        families = {**(discrete.cpts if discrete else {}), **checked}
        self.graph = parent_graph(families, discrete.graph.latent & {*families} if discrete else ())
        self.regressions = MappingProxyType({name: checked[name] for name in self.graph.nodes if name in checked})

    @classmethod
    def fit(
        cls, graph: GraphLike, data: Any, weights: str | None = None, **declared: Unpack[Declared]
    ) -> "GaussianNetwork":
        """The network that fits the data, by maximum likelihood.

        A discrete node with a continuous parent gets no distribution: whatever it affects needs do() on it.

        Args:
            graph: A Graph, its text, or the path of its file.
            data: A data frame, a dict of columns, or the path of a file.
            weights: The column that says how many times each row counts.
            **declared: The other keywords of `Data`, such as `drop_missing` and `continuous`.

        >>> data = {"X": [0, 1, 2, 3], "Y": [1, 3, 5, 7]}
        >>> dc.GaussianNetwork.fit("X -> Y", data, continuous=["X", "Y"]).query("E[Y | do(X=5)]")
        11
        """
        graph = as_graph(graph)
        regressions, cpts, states = gaussian_fit(graph, Data(data, weights, **declared))
        graph, edges = graph.project(), [(parent, name) for name, cpt in cpts.items() for parent in cpt.parents]
        discrete = Graph(nodes=list(cpts), directed=edges, absent=surviving(graph.absent, edges)) if cpts else None
        network = cls(regressions, Network(cpts, states, graph=discrete) if cpts else None)
        network.graph = graph
        return network

    def query(self, query: ExpressionLike) -> Any:
        """A Table for expectations and probabilities; a Mixture of normals for P(Y | ...) with a continuous Y.

        Args:
            query: An expression, or its text.

        >>> network = dc.GaussianNetwork({"X": ([], [0, 1]), "Y": (["X"], [1, 2, 0.5])})
        >>> network.query("E[Y | do(X=1)] - E[Y | do(X=0)]")
        2
        """
        return self._answer(evaluable(query, Vocabulary(self.graph, lambda name: self.states.get(name, ()))))

    def _answer(self, query: Expr) -> Any:
        if type(query) is not Term or any(v in self.states or isinstance(value, str) for v, value, _ in query.outcome):
            return Evaluation(query, _Model(self), means=True).table("P" if type(query) is Term else "value")
        if bare := [symbol.variable for symbol in _conditions(query)]:
            raise DocalcError(f"A distribution needs a value for each condition. Give {bare[0]} one, or use E[...].")
        _, weights, means, covariances = self._posterior(query)
        if not len(weights):
            raise DocalcError(_impossible(query))
        names = tuple(map(outcome_name, query.outcome))
        if not np.isfinite(covariances).all():
            raise DocalcError(f"The variance of {listing(names)} is too large for floating point. Use larger units.")
        return Mixture(names, weights, means, covariances)

    def sample(
        self,
        n: int,
        do: Mapping[str, object] | None = None,
        seed: int | None = None,
        *,
        given: Mapping[str, object] | None = None,
        frame: bool = True,
    ) -> Any:
        """Random draws of the observed variables: a pandas frame, or a dict of arrays of numbers and of labels.

        Args:
            n: The number of draws.
            do: The variables to set, with their values or states.
            seed: Makes the draws repeatable. With None they differ on each call.
            given: The values or states that every draw must have.
            frame: Whether to return a pandas frame.

        >>> network = dc.GaussianNetwork({"X": ([], [0, 1]), "Y": (["X"], [1, 2, 0.5])})
        >>> network.sample(2, do={"X": 3}, frame=False)["X"].tolist()
        [3.0, 3.0]
        """
        fixed, seen = self._settings(do, "do"), self._settings(given, "given")
        (rng,) = simulate.generator(n, seed, len(self.graph.nodes)).spawn(1)
        self._needed(self.graph.nodes, fixed)
        codes, columns = self._given(fixed, seen, n, rng) if seen else ({}, {})
        if self._discrete:
            whole = Network(self._discrete.cpts, self.states) if self.graph.latent else self._discrete
            if not seen:
                codes = simulate.sample(whole.answers, n, {k: v for k, v in fixed.items() if k in self.states}, seed)
            columns |= dict((simulate.frame if frame else simulate.arrays)(whole.answers, codes))
        for name in [name for name in self.regressions if name not in columns]:
            inputs, rows = self._equation(name, codes, fixed)
            columns[name] = rows[:, 0] + np.sqrt(rows[:, -1]) * rng.standard_normal(n)
            for place, parent in enumerate(inputs, 1):
                columns[name] += rows[:, place] * columns[parent]
        observed = {name: columns[name] for name in self.graph.observed}
        return simulate.pandas_for_frames().DataFrame(observed) if frame else observed

    def _settings(self, values: Mapping[str, object] | None, what: str) -> dict[str, object]:
        if not isinstance(values, Mapping | None):
            raise DocalcError(f'{what} takes variables with their values, as in {{"X": 1.5}}, not {values!r}.')
        return {self.graph.name(name): value for name, value in (values or {}).items()}

    def _given(
        self, do: Mapping[str, object], given: Mapping[str, object], n: int, rng: np.random.Generator
    ) -> tuple[Codes, dict[str, Any]]:
        """Draws of all discrete nodes, and of the continuous ones that are observed or above those that are."""
        known, above = {**do, **given}, self._needed(given, do)
        rest = [name for name in self.graph.nodes if name not in known and (name in self.states or name in above)]
        term = Term(map(plain, rest), *([Event(k, str(v)) for k, v in each.items()] for each in (do, given)))
        settings, weights, means, covariances = self._posterior(term)
        if not len(weights):
            raise DocalcError(_impossible(term))
        picks = rng.choice(len(weights), n, p=weights)
        values = np.empty((n, means.shape[1]))
        for pick in np.unique(picks) if values.size else ():
            rows = np.flatnonzero(picks == pick)
            values[rows] = rng.multivariate_normal(means[pick], covariances[pick], len(rows), "ignore", method="eigh")
        columns = dict(zip([name for name in rest if name not in settings], values.T, strict=True))
        columns |= {k: np.full(n, continuous_value(k, v)) for k, v in known.items() if k not in settings}
        return {name: states[picks] for name, states in settings.items()}, columns

    def _needed(self, asked: Iterable[str], do: Iterable[str]) -> tuple[str, ...]:
        """The ancestors of the asked nodes once the others are set."""
        admg = self.graph.admg
        fixed = admg.mask(do)
        free = admg.ancestors(admg.mask(asked) & ~fixed, admg.nodes & ~fixed)
        self._require_distributions(admg.named(free))
        return admg.named(free | fixed)

    def _require_distributions(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.states and (above := [p for p in self.graph.parents(name) if p in self.regressions]):
                raise DocalcError(
                    f"{name} is discrete and has the continuous parent {above[0]}, so a Gaussian network has no "
                    f"distribution for it. Set it with do, or use estimate."
                )

    def _equation(self, name: str, codes: Codes, do: Mapping[str, object]) -> Equation:
        """A node's continuous parents and its parameters in each setting."""
        if name in do:
            return (), np.array([[continuous_value(name, do[name]), 0]])
        parents, array = self.regressions[name]
        switches = [parent for parent in parents if parent in self.states]
        rows = array[tuple(codes[switch] for switch in switches)].reshape(-1, array.shape[-1])
        if (unknown := np.isnan(rows[:, 0])).any():
            setting = [(switch, self.states[switch][codes[switch][unknown.argmax()]]) for switch in switches]
            raise DocalcError(f"The data did not determine {row_name(name, setting)}. Merge rare states, or add rows.")
        return [parent for parent in parents if parent not in self.states], rows

    def _posterior(self, term: Term) -> tuple[Codes, Array, Array, Array]:
        """The possible settings of the discrete nodes that matter, with their weights and the outcome's moments."""
        if term.counterfactual:
            worlds, outcome = worlds_of(term, self.graph.admg, self.states)
            self._require_distributions(self.graph.admg.named(worlds.nodes))
            question = twin_question(term, worlds, outcome, self._discrete, partial(self._equation, do={}))
        else:
            question = self._question(term)
        prior, codes, equations, seen, asked = question
        means, covariances, logs = posterior(equations, seen, asked, len(prior))
        if not np.isfinite(logs).all():
            raise DocalcError(f"The values of {listing(seen)} are too far out to have a density. Check them.")
        if not np.isfinite(means).all():
            raise DocalcError(f"The mean of {listing(asked)} is too large for floating point. Use larger units.")
        weights = prior * np.exp(logs - logs.max(initial=-np.inf))
        return codes, weights / (weights.sum() or 1), means, covariances

    def _question(self, term: Term) -> Question:
        require_distinct(term)
        do, given = ({event.variable: event.value for event in events} for events in (term.do, term.given))
        outcome = [event.variable for event in term.outcome]
        needed = [name for name in self._needed([*outcome, *given], do) if name in self.regressions]
        switches = [parent for name in needed if name not in do for parent in self.regressions[name].parents]
        free = [n for n in dict.fromkeys(outcome + switches) if n in self.states and n not in do and n not in given]
        seen = {name: continuous_value(name, value) for name, value in given.items() if name in self.regressions}
        asked = [name for name in outcome if name in self.regressions]
        shape = [len(self.states[name]) for name in free]
        width = (len(asked) + len(seen) + 2) * (len(asked) + len(needed)) + len(switches) + len(free)
        require_cells([prod(shape), width], "the mixture of normals", f"Give values to some of {listing(free)}.")
        prior = self._prior(free, term).ravel()
        cells = np.flatnonzero(prior)
        codes = dict(zip(free, np.unravel_index(cells, shape or [1]), strict=False))
        for name, label in (do | given).items():
            if name in self.states:
                codes[name] = np.full(len(cells), state_index(name, self.states[name], label))
        equations = {name: self._equation(name, codes, do) for name in needed}
        return Question(prior[cells], codes, equations, seen, asked)

    def _prior(self, free: Sequence[str], term: Term) -> Array:
        """The table of the free discrete nodes, up to a factor, before any continuous value is seen."""
        do, given = ([event for event in events if event.variable in self.states] for events in (term.do, term.given))
        if not self._discrete or not (free or given):
            return np.ones(1)
        return self._discrete.answers.table(Term(map(plain, free), do, given) if free else Term(given, do)).values

    def _checked(self, name: str, given: Any, names: Collection[str]) -> Cpt:
        parents, array = as_cpt(name, given, "[0, 2, 1]")
        if name in self.states:
            raise DocalcError(f"{name} cannot be both continuous and discrete.")
        require_parents(name, parents, names)
        sizes = [len(self.states[parent]) for parent in parents if parent in self.states]
        if array.shape != (shape := (*sizes, len(parents) - len(sizes) + 2)):
            raise DocalcError(
                f"The parameters of {name} need the shape {shape}, not {array.shape}: an axis for each discrete "
                "parent, and a last one for the intercept, the slopes and the variance."
            )
        if not ((np.isfinite(array).all(-1) & (array[..., -1] >= 0)) | np.isnan(array).all(-1)).all():
            raise DocalcError(f"The parameters of {name} must be finite, and its variance 0 or more.")
        array.setflags(write=False)
        return Cpt(parents, array)

    def __reduce__(self) -> tuple[Any, ...]:
        return GaussianNetwork, (dict(self.regressions), self._discrete), {"graph": self.graph}

    def __repr__(self) -> str:
        return f"<GaussianNetwork over {listing(self.graph.nodes)}>"


class _Model:
    """What a Gaussian network is to the evaluator."""

    def __init__(self, network: GaussianNetwork) -> None:
        self._network = network

    def states(self, variable: str) -> Sequence[str]:
        if variable not in self._network.states:
            raise DocalcError(
                f"{variable} is continuous. As a condition it needs a value, as in {variable}=1.5; "
                f"as an outcome, ask for E[{variable} | ...], or for P({variable} | ...) on its own, "
                "which has pdf and cdf."
            )
        return self._network.states[variable]

    def array(self, term: Term) -> Array:
        symbols = sorted(term.free)
        conditions = _conditions(term)
        found = np.empty([len(self.states(symbol.variable)) for symbol in symbols])
        for labels in product(*[enumerate(self.states(symbol.variable)) for symbol in conditions]):
            setting = dict(zip(conditions, labels, strict=True))
            one = substitute(term, {symbol: label for symbol, (_, label) in setting.items()})
            assert isinstance(one, Term)
            found[tuple(setting[s][0] if s in setting else slice(None) for s in symbols)] = self._values(one)
        return found

    def covariance(self, covariance: Covariance) -> float:
        """A discrete variable counts as the number that its state spells, and as a condition by its indicators."""
        names = list(dict.fromkeys(covariance.names))
        codes, weights, means, within = self._network._posterior(Term(map(plain, names)))
        continuous = [name for name in names if name not in codes]
        blocks = {name: means[:, [place]] for place, name in enumerate(continuous)}
        for name in codes:
            states = self.states(name)
            coding = np.eye(len(states)) if name in covariance.given else state_numbers(name, states)[:, None]
            blocks[name] = coding[codes[name]]
        owners = [name for name, block in blocks.items() for _ in block.T]
        matrix = np.atleast_2d(np.cov(np.hstack([*blocks.values()]).T, aweights=weights, bias=True))
        matrix[: len(continuous), : len(continuous)] += np.tensordot(weights, within, 1)
        return partial_covariance(covariance, matrix, owners)

    def why_undefined(self, cell: Term) -> str:
        return _impossible(cell)

    def _values(self, term: Term) -> Any:
        names, keys = [event.variable for event in term.outcome], [*map(outcome_name, term.outcome)]
        codes, weights, means, _ = self._network._posterior(term)
        if not len(weights):
            return nan
        if isinstance(term, Expectation):
            (name,), (key,) = names, keys
            return weights @ (state_numbers(name, self.states(name))[codes[key]] if key in codes else means[:, 0])
        table = np.zeros([len(self.states(name)) for name in names])
        np.add.at(table, tuple(codes[key] for key in keys), weights)
        return table[term_index(term, self.states, term.outcome)]


def _conditions(term: Term) -> list[Symbol]:
    """The symbols of the conditions and the subscripts."""
    return sorted(Term([each for event in term.outcome for each in event.world], term.do, term.given).free)


def _impossible(term: Term) -> str:
    return f"The conditions of {printed(term)} are impossible. Condition on what can occur."
