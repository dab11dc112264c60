"""A structural causal model, given by its equations."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from docalc.errors import DocalcError, listing, reworded
from docalc.expression import ExpressionLike, evaluable
from docalc.files import File, ending, read_text, write_text
from docalc.graph.graph import Graph
from docalc.kernel.terms import Event, Term
from docalc.kernel.worlds import subscripted
from docalc.network import simulate
from docalc.numeric.cpts import require_unique
from docalc.structural.circuit import Node, states
from docalc.structural.equations import Equations
from docalc.structural.prediction import Prediction
from docalc.structural.queries import Query
from docalc.structural.simulation import sampled
from docalc.structural.values import label_of
from docalc.structural.worlds import Mechanisms
from docalc.syntax.expressions import require_distinct
from docalc.syntax.vocabulary import Vocabulary

ENDING = ".scm"


class StructuralModel:
    """An equation for each variable, in its causes and in noise. A name that has no equation is a parameter.

    Args:
        equations: Their text. Each call of a distribution is a noise term of its own.

    >>> squad = dc.StructuralModel("Order ~ Bernoulli(0.6); A = Order; B = Order; Death = A or B")
    >>> squad.query("P(Death_{A=0}=1 | Death=1)").value
    1.0
    """

    def __init__(self, equations: str) -> None:
        if not isinstance(equations, str):
            raise DocalcError('StructuralModel takes text such as "X ~ Normal(0, 1); Y = 2*X". Its read opens a file.')
        text = Equations(equations)
        edges = [(parent, name) for name, each in text.equations.items() for parent in each.parents]
        graph = Graph(nodes=text.equations, directed=edges, latent=[k for k, v in text.equations.items() if v.latent])
        self._mechanisms = Mechanisms(text, graph)

    @property
    def graph(self) -> Graph:
        """An edge into each variable from those that its equation names."""
        return self._mechanisms.graph

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that have no equation."""
        return tuple(sorted(self._mechanisms.text.parameters))

    @property
    def states(self) -> dict[str, tuple[str, ...]]:
        """The labels of each finite variable's states."""
        return {name: tuple(labels) for name, labels in self._mechanisms.states.items()}

    @classmethod
    def read(cls, path: File) -> "StructuralModel":
        """The model whose equations are in a text file.

        Args:
            path: The file.

        >>> dc.StructuralModel.read("examples/firing-squad.scm").graph.parents("Death")
        ('A', 'B')
        """
        text = read_text(path)
        with reworded(f"{path}: "):
            return cls(text)

    def write(self, path: File) -> None:
        """Save the equations as they were written.

        Args:
            path: The file. Its name ends in ".scm", and ".gz" may follow.

        >>> dc.StructuralModel("X ~ Normal(0, 1)").write("noise.scm")
        """
        if ending(path) != ENDING:
            raise DocalcError(f"A structural model is saved as its equations, so {path} should end in {ENDING}.")
        write_text(path, str(self))

    def query(self, query: ExpressionLike, n: int = 100_000, seed: int | None = 0) -> Prediction:
        """The value of any expression: exact where the model is finite or linear, and otherwise simulated.

        Args:
            query: An expression, or its text.
            n: The number of draws, if it takes a simulation.
            seed: Makes the draws repeatable. With None they differ on each call.

        >>> model = dc.StructuralModel("X ~ Normal(0, 1); Y = b*X + Normal(0, 1)")
        >>> model.query("E[Y_{X=2} | X=1, Y=3]").value
        b + 3
        """
        entropy = int(simulate.generator(n, seed).integers(2**63))
        asked = evaluable(query, Vocabulary(self.graph, lambda name: self._mechanisms.states.get(name, ())))
        try:
            return Query(self._mechanisms, asked).answer(max(n, 1), entropy)
        except OverflowError:
            raise DocalcError("This query meets a number too large for floating point. Use larger units.") from None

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
            do: The variables to set, with their values.
            seed: Makes the draws repeatable. With None they differ on each call.
            given: The values that every draw must have.
            frame: Whether to return a pandas frame.

        >>> dc.StructuralModel("X ~ Bernoulli(0.5); Y = 3*X").sample(2, do={"X": 1}, frame=False)["Y"].tolist()
        [3, 3]
        """
        names, model = self.graph.observed, self._mechanisms
        rng = simulate.generator(n, seed, len(names))
        term = Term((), self._events(do, "do"), self._events(given, "given"))
        require_distinct(term)
        whole = subscripted(Term([Event(name, None) for name in names], term.do, term.given))
        worlds, circuits, evidence = model.worlds(whole.given, whole.outcome)
        nodes = [model.circuit(event.variable, worlds.setting(event), circuits) for event in whole.outcome]
        columns = dict(zip(names, map(_column, names, nodes, sampled(nodes, evidence, n, rng)), strict=True))
        return simulate.pandas_for_frames().DataFrame(columns) if frame else columns

    def _events(self, values: Mapping[str, object] | None, what: str) -> list[Event]:
        if not isinstance(values, Mapping | None):
            raise DocalcError(f'{what} takes variables with their values, as in {{"X": 1}}, not {values!r}.')
        events = [Event(self.graph.name(name), str(value)) for name, value in (values or {}).items()]
        require_unique([event.variable for event in events], f"The variables of {what}")
        return [*map(self._mechanisms.canonical, events)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StructuralModel) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return StructuralModel, (str(self),)

    def __str__(self) -> str:
        return self._mechanisms.text.text

    def __repr__(self) -> str:
        parameters = f", with the parameters {listing(self.parameters)}" if self.parameters else ""
        return f"<StructuralModel over {listing(self.graph.nodes)}{parameters}>"


def _column(name: str, node: Node, drawn: Any) -> Any:
    own = states(node)
    if np.any(np.isin(drawn, [place for place, state in enumerate(own) if state is None]) if own else np.isnan(drawn)):
        raise DocalcError(f"{name} is undefined in some draws. Look for a division by 0 or the like in the equations.")
    if not own:
        return drawn
    if any(isinstance(state, str) for state in own):
        return np.array([*map(label_of, own)], object)[drawn]
    whole = all(isinstance(x, Fraction) and x.denominator == 1 and abs(x) < 2**62 for x in own if x is not None)
    return np.array([state or 0 for state in own], int if whole else float)[drawn]
