"""How a network answers a term: by inference where its CPTs suffice, and otherwise through an identified formula."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import cast

import numpy as np

from docalc.data.labels import match_state
from docalc.errors import DocalcError, NotIdentifiable, Undecided, listing, match_name
from docalc.expr.pooling import pooled
from docalc.graph.graph import Graph
from docalc.kernel.bits import Nodes
from docalc.kernel.graph import Admg
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Event, Expr, Symbol, Term, nested_events, plain
from docalc.network.twins import Twins, determined, impossible
from docalc.numeric.cpts import Cpt, require_unique
from docalc.numeric.evaluate import Evaluation, UndefinedCell, axis_name
from docalc.numeric.inference import Factorisation
from docalc.numeric.table import Array, Mask, Table, require_cells
from docalc.search.answer import Answer
from docalc.search.solve import solve
from docalc.search.sufficient import by_other_calls
from docalc.syntax.expressions import require_distinct, respelled
from docalc.syntax.vocabulary import Vocabulary


class Answers:
    """The `Model` that a network is to the evaluator. `dag` joins each CPT to its conditions."""

    def __init__(
        self, cpts: Mapping[str, Cpt], labels: Mapping[str, tuple[str, ...]], dag: Admg, graph: Graph, confounded: bool
    ) -> None:
        self._labels, self.graph, self.confounded, self._number = labels, graph, confounded, dag.number
        self.cpts, self.factors = cpts, Factorisation(dag, cpts, labels)
        self.vocabulary = Vocabulary(graph, self.states, self.name)

    def name(self, typed: str) -> str:
        """The variable that a user means."""
        name = match_name(typed, self.graph.admg.number, owner="the network")
        if name not in self._number:
            raise DocalcError(f"{name} is latent, so the network was fitted without it. Ask about observed variables.")
        return name

    def advised(self, query: Expr) -> Table:
        """The table, or a refusal that names the assumptions that would be enough."""
        try:
            return self.table(query)
        except (NotIdentifiable, Undecided) as refusal:
            wide = {name: states for name, states in self._labels.items() if len(states) > 2}
            graph, advice = self._known_graph.replace(states={**wide, **self.graph.states}), []
            with suppress(DocalcError):
                advice = by_other_calls(Problem(respelled(query, self.name), graph))
            raise type(refusal)("\n".join([str(refusal), *advice])) from None

    def table(self, query: Expr) -> Table:
        # The commonest queries need none of the evaluator's bookkeeping, unless a cell is undefined.
        if type(query) is Term and self.direct(query):
            symbols = [value for _, value, _ in query.events if type(value) is Symbol]
            if not symbols:
                if float(values := self.factors.conditional(*self.question(query), ())) >= 0:
                    return Table({}, values, "P")
            elif (values := self._infer(query, symbols)).min() >= 0:
                named = [Symbol(self.name(variable), primes) for variable, primes in symbols]
                return Table({axis_name(symbol): self._labels[symbol.variable] for symbol in named}, values, "P")
        query, name = respelled(query, self.name), "P" if type(query) is Term else "value"
        try:
            return Evaluation(query, self).table(name)
        except (NotIdentifiable, Undecided, UndefinedCell) as error:
            if not any(term.counterfactual for term in query.terms()):
                raise
            refusal = error
        return determined(self.twins, query, name, refusal)

    def conditions(self, given: Mapping[str, object] | None, do: Mapping[str, object] | None) -> Term:
        """The two as a term with no outcome."""
        term = Term((), self.events(do, "do"), self.events(given, "given"))
        if both := {event.variable for event in term.do}.intersection(event.variable for event in term.given):
            raise DocalcError(f"{listing(sorted(both))} cannot be in both given and do. Keep one.")
        return term

    def marginals(self, term: Term) -> dict[str, Table]:
        _, set_nodes, _, fixed = self.question(term)
        rest = {name: node for name, node in self._number.items() if node not in fixed}
        found = self.factors.marginals(set_nodes, fixed) if self.direct(term) else None
        if found is None:
            # The last nodes come first, as they are the likeliest to be refused.
            tables = {name: self.table(Term([plain(name)], term.do, term.given)) for name in reversed(rest)}
            return dict(reversed(tables.items()))
        return {name: Table({name: self._labels[name]}, found[node], "P") for name, node in rest.items()}

    def events(self, values: Mapping[str, object] | None, what: str) -> list[Event]:
        if values is not None and not isinstance(values, Mapping):
            raise DocalcError(f'{what} takes variables with their states, as in {{"X": "yes"}}, not {values!r}.')
        events = [Event(self.name(name), str(state)) for name, state in (values or {}).items()]
        require_unique([event.variable for event in events], f"The variables of {what}")
        return events

    def states(self, variable: str) -> Sequence[str]:
        return self._labels[variable]

    def array(self, term: Term) -> Array:
        symbols = sorted(term.free)
        if self.direct(term):
            return self._infer(term, symbols)
        found = self._through_formula(term, symbols)
        return np.where(self._impossible(term, symbols), np.nan, found)

    def why_undefined(self, cell: Term) -> str:
        if not self.direct(cell) and not self._impossible(cell, []):
            evaluation = self._evaluation(self._solved(cell), [])
            return evaluation.why_undefined() if np.isnan(evaluation.values) else "Ask for that cell alone."
        found = self.factors.undefined_row(*self.question(cell)) if self.direct(cell) else None
        return impossible(cell) if found is None else str(self.factors.missing_row(*found))

    def question(self, term: Term) -> tuple[Nodes, Nodes, Nodes, dict[int, int]]:
        """The nodes of the outcome, the intervention and the conditions, and the states of those that have one."""
        sets, fixed, number = [], {}, self._number
        for events in term.outcome, term.do, term.given:
            nodes = 0
            for variable, value, _ in events:
                name = variable if variable in number else self.name(variable)
                nodes |= 1 << number[name]
                if isinstance(value, str):
                    states = self._labels[name]
                    fixed[number[name]] = states.index(value if value in states else match_state(value, states, name))
            sets.append(nodes)
        outcome, do, given = sets
        if (outcome | do | given).bit_count() < term.size:
            require_distinct(cast(Term, respelled(term, self.name)))
        return outcome, do, given, fixed

    def direct(self, term: Term) -> bool:
        """Whether the CPTs give the term with no formula."""
        return not (term.counterfactual or (term.do and self.confounded))

    def _infer(self, term: Term, symbols: Sequence[Symbol]) -> Array:
        question = self.question(term)
        axes = tuple([self._number[self.name(symbol.variable)] for symbol in symbols])
        if axes:
            require_cells([self.factors.sizes[node] for node in axes], "the answer", "Give more variables a value.")
        return self.factors.conditional(*question, axes)

    def _impossible(self, term: Term, symbols: Sequence[Symbol]) -> Mask:
        """The cells whose conditions have probability 0. A formula cannot tell, as it drops irrelevant conditions.

        The probability of all the conditions may not be identifiable. It is 0 all the same if that of some of them
        is, or that of one given the earlier ones.
        """
        excluded = np.zeros([len(self._labels[symbol.variable]) for symbol in symbols], bool)

        def identified(part: Term) -> bool:
            with suppress(NotIdentifiable, Undecided):
                excluded[self._through_formula(part, symbols) == 0] = True
                return True
            return False

        if term.given and term.counterfactual:
            with suppress(DocalcError):  # the twin network may be confounded, or too wide
                return np.asarray(self.twins.logs(Term(term.given, term.do), symbols) == -np.inf)
        if term.given and not identified(Term(term.given, term.do)):
            events = sorted(term.given, key=lambda event: self._number[event.variable])
            known: list[Event] = []
            for place, event in enumerate(events):
                if identified(Term([*known, event], term.do)):
                    known.append(event)
                else:
                    identified(Term([event], term.do, events[:place]))
        return excluded

    @cached_property
    def twins(self) -> Twins:
        """The network in several worlds at once."""
        return Twins(self.factors, self._labels, self._known_graph)

    @cached_property
    def _known_graph(self) -> Graph:
        """A latent node with a CPT is as good as observed."""
        graph = self.graph
        return graph.replace(latent=graph.latent.difference(self._number), selected=(), adjusted=())

    def _through_formula(self, term: Term, symbols: Sequence[Symbol]) -> Array:
        answer = self._solved(term)
        if not (cells := answer.problem.cells):
            return self._evaluation(answer, symbols).values
        answer.require()
        values = [self._evaluation(cell, []).values for cell in answer.split()]
        table = np.reshape(values, [*map(len, cells.values())])
        shape = [len(self._labels[symbol.variable]) for symbol in symbols]
        grids = dict(zip(symbols, np.indices(shape), strict=True))
        return np.asarray(table[tuple(grids[symbol] for symbol in cells)])

    def _solved(self, term: Term) -> Answer:
        # The formula may lack a variable of the term, whose state must exist all the same.
        for variable, value, _ in nested_events(term.events):
            if isinstance(value, str):
                match_state(value, self._labels[variable], variable)
        return solve(Problem(term, self._known_graph), self.states)

    def _evaluation(self, answer: Answer, symbols: Sequence[Symbol]) -> Evaluation:
        return Evaluation(pooled(answer.checked_formula(), answer.problem.query), self, symbols)
