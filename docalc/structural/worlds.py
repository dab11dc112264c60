"""From a term to a question about the noise: the mean of one node, given the values of some others."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from docalc import limits
from docalc.data.labels import match_state
from docalc.errors import DocalcError, NotIdentifiable
from docalc.graph.graph import Graph
from docalc.kernel.bits import members
from docalc.kernel.terms import Event, Expectation, Indicator, Symbol, Term
from docalc.kernel.worlds import Setting, Worlds, subscripted
from docalc.structural.circuit import (
    ONE,
    Evidence,
    Node,
    both,
    compared,
    constant,
    effort,
    node,
    operate,
    parts,
    replaced,
    states,
)
from docalc.structural.couplings import NeedsCoupling, joined
from docalc.structural.equations import Equations
from docalc.structural.values import Value, label_of, parameter, spelled
from docalc.syntax.expressions import require_set_once
from docalc.syntax.printer import printed

MOST_CELLS = 400_000


class Question(NamedTuple):
    outcome: Node
    evidence: Evidence


class Mechanisms:
    """A model's equations, with the states that each variable can have once some are given these further values."""

    def __init__(self, text: Equations, graph: Graph, settings: Iterable[Event] = ()) -> None:
        self.text, self.graph = text, graph
        self.states: dict[str, dict[str, Value]] = {}  # of the finite variables, by their labels
        self.symbols = set(text.parameters)  # the labels that stand for any number
        self._kept = []  # so that a query finds the tables of these nodes again
        stand_ins, further = dict[str, Node](), dict[str, list[str]]()
        for name, label, _ in settings:
            further.setdefault(name, []).append(str(label))
        cells, counted = 0.0, set[Node]()
        for number, name in enumerate(graph.nodes, len(text.sites)):
            equation = text.equations[name]
            circuit = self._circuit(name, {parent: stand_ins[parent] for parent in equation.parents})
            with text.at(equation.start):
                for part in parts([circuit], lambda part: part not in counted):
                    counted.add(part)
                    limits.require(
                        cells := cells + effort(part), MOST_CELLS, "cells in the tables of finite operations"
                    )
                own = [state for state in states(circuit) if state is not None]
                self._check_labels(circuit)
            if own:
                self.states[name] = {label_of(state): state for state in own}
                own = [*dict.fromkeys([*own, *(self.value(name, label) for label in further.get(name, ()))])]
                own = sorted(own) if all(isinstance(state, Fraction | float) for state in own) else own
                self.states[name] = {label_of(state): state for state in own}
            stand_ins[name] = node("choice" if own else "Normal", (), tuple(own), 1 << number)
            self._kept.append(circuit)

    def _check_labels(self, circuit: Node) -> None:
        """A misspelt label would make a comparison false in every unit, with no other sign."""
        for part in parts([circuit], lambda part: part.args):
            for one, other in [part.args, part.args[::-1]] if part.operation in ("==", "!=") else ():
                labels = [state for state in states(other) if isinstance(state, str)]
                if one.constant and one.value not in states(other) and (labels or isinstance(one.value, str)):
                    known = ", ".join(map(label_of, states(other)[:12]))
                    raise DocalcError(f"{label_of(one.value)!r} is compared with a value that is one of {known}")

    def value(self, variable: str, label: str) -> Value:
        known, value = self.states.get(variable, {}), spelled(label)
        if label in known or not isinstance(value, str):
            if label in known or not all(isinstance(state, str) for state in known.values() or [0]):
                return known.get(label, value)
        elif label in self.symbols:
            return parameter(label)
        elif not known:
            raise DocalcError(f"{variable} is a number, so {label!r} is not one of its values.")
        return known[match_state(label, [*known], variable)]

    def worlds(self, facts: Iterable[Event], others: Iterable[Event]) -> tuple[Worlds, dict[Setting, Node], Evidence]:
        """The copies, the circuit of each, and the facts as evidence. An observed copy passes on its value."""
        worlds, names = Worlds(self.graph.admg, facts, others), self.graph.admg.names
        circuits: dict[Setting, Node] = {}
        for number, copies in worlds.copies.items():
            parents = [names[parent] for parent in members(worlds.graph.parents[number])]
            for copy in copies:
                inputs = {p: self.circuit(p, at, circuits) for p, at in zip(parents, copy.parents, strict=True)}
                circuits[copy] = self._circuit(names[number], inputs)
        evidence = [(circuits[c], self.circuit(names[c.node], value, {})) for c, value in worlds.values.items()]
        for number, values in worlds.clashes:
            first, *rest = (self.circuit(names[number], value, {}) for value in values)
            evidence += [(first, other) for other in rest]
        return worlds, circuits, tuple(dict.fromkeys(evidence))

    def circuit(self, variable: str, setting: Setting, circuits: Mapping[Setting, Node]) -> Node:
        return constant(self.value(variable, setting)) if isinstance(setting, str) else circuits[setting]

    def canonical(self, event: Event) -> Event:
        """With one spelling for each value, so that equal worlds are seen to be equal."""
        name, label, world = event
        if isinstance(label, str) and self.value(name, own := label_of(self.value(name, label))) == self.value(
            name, label
        ):
            label = own
        return Event(name, label, tuple(map(self.canonical, world)))

    def question(self, term: Term, ranges: Sequence[Indicator]) -> Question:
        """For a term whose only symbols are those that the ranges restrict."""
        require_set_once(term)
        whole = subscripted(term)
        outcome, given = ([*map(self.canonical, events)] for events in (whole.outcome, whole.given))
        limited = [event for event in given if isinstance(event.value, Symbol)]
        worlds, circuits, evidence = self.worlds([e for e in given if e not in limited], outcome + limited)

        def test(event: Event) -> Node:
            found = self.circuit(event.variable, worlds.setting(event), circuits)
            if isinstance(event.value, str):
                return operate("==", found, constant(self.value(event.variable, event.value)))
            if label := next((state for state in states(found) if isinstance(state, str)), None):
                example = printed(Term([event._replace(value=label)]))
                raise DocalcError(f"{event.variable} has no mean or range, as {label!r} is a label. Ask for {example}.")
            if not event.value:
                return found
            own = [each for each in ranges if event.value in each.free]
            return reduce(both, [compared(each.relation, found, constant(Fraction(each.bound))) for each in own])

        tests = [*map(test, outcome)]
        asked = tests[0] if isinstance(term, Expectation) else reduce(both, tests)
        try:
            return Question(*joined(asked, (*evidence, *[(test(event), ONE) for event in limited])))
        except NeedsCoupling as error:
            name = self.text.sites[error.site.bit_length() - 1].variable
            raise NotIdentifiable(
                f"{printed(term)} needs {name} in two worlds. The model gives its chances in each, but does not"
                " determine how one unit's values in them go together. Write the mechanism, such as"
                " Uniform(0, 1) < p in place of Bernoulli(p), under which a higher p never turns a 1 into a 0."
            ) from None

    def _circuit(self, name: str, inputs: Mapping[str, Node]) -> Node:
        circuit = self.text.equations[name].circuit
        if not inputs:
            return circuit
        return replaced([circuit], {node("variable", value=parent): new for parent, new in inputs.items()})[0]
