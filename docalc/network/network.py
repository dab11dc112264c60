"""A discrete Bayesian network, together with the causal graph that says what its CPTs mean."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, NoReturn, Unpack

import numpy as np
from numpy.typing import ArrayLike

from docalc.data.data import Data, Declared
from docalc.errors import DocalcError, listing, reworded
from docalc.expression import ExpressionLike, evaluable
from docalc.files import File
from docalc.graph.graph import Graph, GraphLike, Names, as_graph, as_names
from docalc.kernel.labels import meaning
from docalc.network import simulate
from docalc.network.answers import Answers
from docalc.network.formats import peers
from docalc.network.formats.endings import read_network, write_network
from docalc.network.soft import Soft, informed
from docalc.network.ties import require_ties
from docalc.numeric.cpts import Cpt, checked, conditions, parent_graph
from docalc.numeric.table import Approximation, Table


class Network:
    """An immutable discrete Bayesian network.

    Args:
        cpts: For each node, its parents and an array with an axis for each parent and a last one for the node.
        states: The labels of each node's states, by default "0", "1", ...
        latent: The nodes that have CPTs but are not observed.
        graph: A causal graph with hidden confounders. The CPTs then multiply to its observed joint distribution.
            Without a graph, each CPT's parents are taken as causes.

    Attributes:
        nodes: The names that have a CPT, each after its parents.
        confounded: Whether some CPT has conditions that are not causes.

    >>> network = dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[0.9, 0.1], [0.2, 0.8]])}, {"Y": ["no", "yes"]})
    >>> float(network.query("P(Y=yes | do(X=1))"))
    0.8
    """

    nodes: tuple[str, ...]  # those with a CPT, each after its parents
    states: Mapping[str, tuple[str, ...]]
    cpts: Mapping[str, Cpt]
    graph: Graph
    confounded: bool  # whether some CPT has conditions that are not causes
    _structure: Graph

    def __init__(
        self,
        cpts: Mapping[str, tuple[Names, ArrayLike]],
        states: Mapping[str, Iterable[object]] | None = None,
        *,
        latent: Names = (),
        graph: Graph | str | None = None,
    ) -> None:
        tables, labels = checked(cpts, {} if states is None else states)
        structure = parent_graph(tables, latent)
        if graph is not None and as_names(latent):
            raise DocalcError("Mark latent nodes in the graph, or leave the graph out.")
        causal = structure if graph is None else as_graph(graph)
        _require_declared_states(causal, labels)
        vars(self).update(
            nodes=structure.nodes,
            states=MappingProxyType({name: labels[name] for name in structure.nodes}),
            cpts=MappingProxyType({name: tables[name] for name in structure.nodes}),
            graph=causal,
            confounded=graph is not None and _confounded(causal, tables),
            _structure=structure,
        )
        for name, (parents, array) in tables.items() if causal.absent else ():
            require_ties(causal, (*parents, name), labels, array)

    @classmethod
    def read(cls, path: File) -> "Network":
        """The network in a BIF, XMLBIF, Hugin NET, XDSL or DSL file.

        Args:
            path: The file. Its ending names the format, and ".gz" may follow.

        >>> dc.Network.read("examples/sprinkler.bif").states["wet"]
        ('no', 'yes')
        """
        stored, graph = read_network(path)
        with reworded(f"{path}: "):
            return cls(stored.cpts, stored.states, graph=graph)

    def write(self, path: File) -> None:
        """Save the network, with its causal graph where the CPTs alone do not give it.

        Args:
            path: The file. Its ending names the format, and ".gz" may follow.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.write("sprinkler.net")
        >>> dc.Network.read("sprinkler.net") == network
        True
        """
        implied = self.graph == self._structure and not self.graph.latent and not self.graph.positions
        write_network(path, self.states, self.cpts, None if implied else self.graph)

    @classmethod
    def fit(
        cls,
        graph: GraphLike,
        data: Any,
        weights: str | None = None,
        prior: float | None = None,
        **declared: Unpack[Declared],
    ) -> "Network":
        """The network that fits the data, by maximum likelihood or under a Dirichlet prior.

        Args:
            graph: A Graph, its text, or the path of its file.
            data: A data frame, a dict of columns, or the path of a file.
            weights: The column that says how many times each row counts.
            prior: The count to add to every cell. Without it, a row that no data reach stays undefined.
            **declared: The other keywords of `Data`. With `drop_missing`, only the blanks are left out, and EM fits the
                tables to all that is seen.

        >>> dc.Network.fit("X -> Y", {"X": [0, 0, 1, 1], "Y": [0, 1, 1, 1]}).query("P(Y=1 | do(X=0))")
        0.5
        """
        from docalc.network.fit import discrete_fit

        graph = as_graph(graph)
        return cls(*discrete_fit(graph, Data(data, weights, **declared), prior), graph=graph)

    def query(self, query: ExpressionLike, *, likelihood: Soft = None, jeffrey: Soft = None) -> Table:
        """The value of any expression, with an axis for each variable that it leaves open.

        Args:
            query: An expression, or its text.
            likelihood: Soft evidence, as the chance of what was observed in each state of some variables.
            jeffrey: Soft evidence, as the distribution that each of some variables has once it is taken in.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.query("P(wet=yes | do(sprinkler=on))")
        0.854
        >>> network.query("P(wet=yes)", jeffrey={"wet": {"no": 0.1, "yes": 0.9}})
        0.9
        """
        asked = evaluable(query, self.answers.vocabulary)
        if likelihood is None and jeffrey is None:
            return self.answers.advised(asked)
        soft = informed(self.answers, likelihood, jeffrey)
        return soft.answers.table(soft.conditioned(asked))

    def marginals(
        self,
        given: Mapping[str, object] | None = None,
        do: Mapping[str, object] | None = None,
        *,
        likelihood: Soft = None,
        jeffrey: Soft = None,
    ) -> dict[str, Table]:
        """The distribution of every other variable, in one pass.

        Args:
            given: The observed variables, with their states.
            do: The variables to set, with their states.
            likelihood, jeffrey: Soft evidence, as for `query`.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> round(network.marginals(do={"sprinkler": "on"})["wet"]["yes"], 3)
        0.854
        """
        soft = informed(self.answers, likelihood, jeffrey)
        return soft.answers.marginals(soft.term(self.answers.conditions(given, do)))

    def sample(
        self,
        n: int,
        do: Mapping[str, object] | None = None,
        seed: int | None = None,
        *,
        given: Mapping[str, object] | None = None,
        likelihood: Soft = None,
        jeffrey: Soft = None,
        frame: bool = True,
    ) -> Any:
        """Random draws of the observed variables: a pandas frame of categories, or a dict of arrays of labels.

        Args:
            n: The number of draws.
            do: The variables to set, with their states.
            seed: Makes the draws repeatable. With None they differ on each call.
            given: The states that every draw must have. The draws are exact and independent, however rare these are.
            likelihood, jeffrey: Soft evidence, as for `query`.
            frame: Whether to return a pandas frame.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.sample(2, do={"sprinkler": "on"}, frame=False)["sprinkler"].tolist()
        ['on', 'on']
        """
        codes = simulate.sample(self.answers, n, do, seed, given, likelihood, jeffrey)
        return (simulate.frame if frame else simulate.arrays)(self.answers, codes)

    def approximate(
        self,
        query: ExpressionLike,
        method: str = "likelihood-weighting",
        n: int = 100_000,
        seed: int | None = 0,
        *,
        likelihood: Soft = None,
        jeffrey: Soft = None,
    ) -> Approximation:
        """A probability and its standard error from random draws, for a network too wide for `query`.

        Args:
            query: One probability whose conditions have values.
            method: "likelihood-weighting" or "gibbs".
            n: The number of draws.
            seed: Makes the draws repeatable. With None they differ on each call.
            likelihood, jeffrey: Soft evidence, as for `query`.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> f"{network.approximate('P(rain=yes | wet=yes)').value:.2f}"
        '0.50'
        """
        soft = informed(self.answers, likelihood, jeffrey)
        return simulate.approximate(
            soft.answers, soft.conditioned(evaluable(query, self.answers.vocabulary)), method, n, seed
        )

    def cpt(self, name: str) -> Table:
        """A node's CPT as a table, with an axis for each parent and a last one for the node.

        Args:
            name: The node.

        >>> dc.Network({"X": ([], [0.25, 0.75])}).cpt("X")["1"]
        0.75
        """
        name = self.answers.name(name)
        parents, array = self.cpts[name]
        return Table({each: self.states[each] for each in (*parents, name)}, array, "P")

    @classmethod
    def from_networkx(cls, peer: Any) -> "Network":
        """The network of an object of networkx.

        Args:
            peer: A DiGraph whose nodes have a "cpt", and "parents" where there are several to put in order.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> dc.Network.from_networkx(network.to_networkx()).query("P(wet=yes)")
        0.6236
        """
        return cls(**peers.from_networkx(peer))

    def to_networkx(self) -> Any:
        """A DiGraph whose nodes have "states", "parents", "cpt" and "latent".

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.to_networkx().nodes["wet"]["states"]
        ('no', 'yes')
        """
        return peers.to_networkx(self)

    @classmethod
    def from_pgmpy(cls, peer: Any) -> "Network":
        """The network of an object of pgmpy.

        Args:
            peer: A DiscreteBayesianNetwork.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> dc.Network.from_pgmpy(network.to_pgmpy()).query("P(wet=yes)")
        0.6236
        """
        return cls(**peers.from_pgmpy(peer))

    def to_pgmpy(self) -> Any:
        """A DiscreteBayesianNetwork of pgmpy.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.to_pgmpy().check_model()
        True
        """
        return peers.to_pgmpy(self)

    @classmethod
    def from_pyagrum(cls, peer: Any) -> "Network":
        """The network of an object of pyAgrum.

        Args:
            peer: A BayesNet.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> dc.Network.from_pyagrum(network.to_pyagrum()).query("P(wet=yes)")
        0.6236
        """
        return cls(**peers.from_pyagrum(peer))

    def to_pyagrum(self) -> Any:
        """A BayesNet of pyAgrum, in which a latent node is a node like any other.

        >>> network = dc.Network.read("examples/sprinkler.bif")
        >>> network.to_pyagrum().size() == len(network.nodes)
        True
        """
        return peers.to_pyagrum(self)

    @cached_property
    def answers(self) -> Answers:
        """The network as a `Model` for the evaluator, on which other parts of docalc build."""
        return Answers(self.cpts, self.states, self._structure.admg, self.graph, self.confounded)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Network)
            and (self.graph, self.states) == (other.graph, other.states)
            and all(
                parents == other.cpts[name].parents and np.array_equal(array, other.cpts[name].array, equal_nan=True)
                for name, (parents, array) in self.cpts.items()
            )
        )

    def __hash__(self) -> int:
        return hash(self.graph)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Network is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Network, graph=self.graph), (dict(self.cpts), dict(self.states))

    def __repr__(self) -> str:
        return f"<Network over {listing(self.nodes)}{', confounded' if self.confounded else ''}>"


def _require_declared_states(graph: Graph, states: Mapping[str, tuple[str, ...]]) -> None:
    for name, declared in graph.states.items():
        own = states.get(name, declared)
        if len(own) != len(declared) or set(map(meaning, own)) != set(map(meaning, declared)):
            raise DocalcError(
                f"The graph declares the states {listing(declared)} for {name}, but its table has {listing(own)}. "
                "Make the two agree."
            )


def _confounded(graph: Graph, cpts: Mapping[str, Cpt]) -> bool:
    """Check that the CPTs are those of the graph, and say whether confounding is left once they are known."""
    for name in cpts:
        if name not in graph.admg.number:
            raise DocalcError(f"{name} has a table but is not in the causal graph.")
    known = graph.replace(latent=graph.latent.difference(cpts)) if graph.latent.intersection(cpts) else graph
    for name, needed in conditions(known).items():
        if name not in cpts or set(cpts[name].parents) != set(needed):
            raise DocalcError(f"The causal graph calls for a table of {name} given {listing(needed) or 'nothing'}.")
    return bool(known.project().bidirected)
