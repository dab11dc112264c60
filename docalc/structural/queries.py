"""A whole query on a structural model: each term exactly or by simulation, then the arithmetic between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, product
from math import sqrt
from typing import Any

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, counted, listing
from docalc.expr.places import open_symbols, transform
from docalc.expression import Expression
from docalc.kernel import terms
from docalc.kernel.binding import substitute
from docalc.kernel.bits import members
from docalc.kernel.ranges import ranges_of, with_ranges
from docalc.kernel.terms import (
    Covariance,
    Event,
    Expectation,
    Expr,
    Indicator,
    Ratio,
    Sum,
    Term,
    factors,
    nested_events,
)
from docalc.kernel.worlds import subscripted
from docalc.numeric.cells import Cell, cell_values
from docalc.numeric.evaluate import axis_name
from docalc.numeric.table import Table
from docalc.structural.circuit import Evidence, Node, constant, operate
from docalc.structural.covariances import Moments
from docalc.structural.exact import exact_means
from docalc.structural.finite import Inexact
from docalc.structural.prediction import Prediction, Steps
from docalc.structural.simulation import GROUPS, simulated_means
from docalc.structural.values import Value, label_of, readable, simplified, symbolic
from docalc.structural.worlds import Mechanisms, Question
from docalc.syntax.printer import printed, printed_event

MOST_QUESTIONS = 2_000  # terms, counting each cell of a table
_EXPLAINED = 4  # terms whose steps are shown
_NOISES_SHOWN = 6
_STATES_SHOWN = 6


class Query:
    """One query. Questions that have the same evidence are answered together."""

    def __init__(self, mechanisms: Mechanisms, query: Expr) -> None:
        events = [event for term in query.terms() for event in term.events]
        actions = [*(each for term in query.terms() for each in term.do), *(e for each in events for e in each.world)]
        settings = [event for event in nested_events(actions) if isinstance(event.value, str)]
        self._model = Mechanisms(mechanisms.text, mechanisms.graph, settings)
        self._asked, self._query = query, self._with_any_numbers(transform(query, _mean_in_range))
        self._symbols = open_symbols(self._query)
        self._questions: dict[Expr, tuple[Term, Question]] = {}
        self._moments: dict[Covariance, Moments] = {}
        self._values: dict[Question, Any] = {}
        self._effective: dict[Evidence, float] = {}  # where the answers come from a simulation
        self._impossible: set[Evidence] = set()

    def answer(self, n: int, seed: int) -> Prediction:
        self._cells()  # which lists the questions
        explained = [*islice(self._questions.items(), _EXPLAINED)]
        outcomes: dict[Evidence, dict[Node, None]] = defaultdict(dict)
        for _, (outcome, evidence) in self._questions.values():
            outcomes[evidence][outcome] = None
        for moments in self._moments.values():
            outcomes[()] |= dict.fromkeys(moments.products)
        for evidence, nodes in outcomes.items():
            questions = [question for _, (_, question) in explained if question.evidence == evidence]
            noises = [each for question in questions for *_, some in self._noises(question) for each in some]
            self._solve([*nodes], [*nodes | dict.fromkeys(noises)], evidence, n, seed)
        cells = self._cells()
        if any(cell is None for cell in cells):
            raise DocalcError(self._why_undefined())
        # The cells of a table often share their first two steps.
        shared = groupby([self._steps(asked, *found) for asked, found in explained], lambda each: each[:2])
        steps = tuple(Steps(first[0], first[1], "\n".join(each.prediction for each in rest)) for first, rest in shared)
        states = {axis_name(symbol): self._states(symbol.variable) for symbol in self._symbols}
        return Prediction(Expression(self._asked), *self._shaped(cells, states), tuple(states), steps)

    def _solve(self, needed: list[Node], wanted: list[Node], evidence: Evidence, n: int, seed: int) -> None:
        """The nodes that only describe the noise are given up, if that keeps the answer exact."""
        for nodes in [wanted, needed] if wanted != needed else [needed]:
            with suppress(Inexact):
                if (means := exact_means(nodes, evidence)) is None:
                    self._impossible.add(evidence)
                break
        else:
            nodes = wanted
            means, self._effective[evidence] = simulated_means(wanted, evidence, n, seed, len(needed))
        self._values |= {Question(each, evidence): mean for each, mean in zip(nodes, means or [], strict=False)}

    def _with_any_numbers(self, query: Expr) -> Expr:
        """A continuous condition or setting with no value becomes a symbol of sympy's: x for X."""
        names = {}
        for symbol in sorted(query.free):
            if symbol.variable not in self._model.states:
                if any(event.value == symbol for term in query.terms() for event in term.outcome):
                    self._states(symbol.variable)
                taken = {*self._model.symbols, *self._model.graph.nodes}
                names[symbol] = axis_name(symbol) if axis_name(symbol).lower() in taken else axis_name(symbol).lower()
                self._model.symbols.add(names[symbol])
        return substitute(query, names) if names else query

    def _states(self, variable: str) -> list[str]:
        if variable not in self._model.states:
            raise DocalcError(
                f"{variable} is continuous, or has too many states to list. Ask for its mean, E[{variable}], or for a"
                f" range, P({variable}>0), or draw a sample."
            )
        return [*self._model.states[variable]]

    def _cells(self) -> list[Any]:
        return cell_values(self._query, self._symbols, self._states, self._value, True, self._covariance)

    def _covariance(self, covariance: Covariance) -> Any:
        if covariance not in self._moments:
            self._moments[covariance] = Moments(self._model, covariance)
        moments = self._moments[covariance]
        return moments.value([self._values.get(Question(each, ())) for each in moments.products])

    def _value(self, term: Term, cell: Cell, ranges: Sequence[Indicator]) -> Any:
        term = substitute(term, dict(cell)) if cell else term  # type: ignore[assignment]
        if (asked := with_ranges(term, ranges)) not in self._questions:
            limits.require(len(self._questions) + 1, MOST_QUESTIONS, "terms and cells", "Give more variables a value.")
            self._questions[asked] = term, self._model.question(term, ranges)
        return self._values.get(self._questions[asked][1])

    def _why_undefined(self) -> str:
        values: dict[Expr, Any] = {each: self._covariance(each) for each in self._moments}
        for asked, (_, question) in self._questions.items():
            if question.evidence in self._impossible:
                return f"The conditions of {printed(asked)} are impossible. Condition on what can occur."
            values[asked] = self._values[question]
        for asked, value in values.items():
            if value is None:
                return (
                    f"{printed(asked)} is undefined, since an equation is for some units: it divides by 0, takes the"
                    " log or root of a negative number, has chances outside 0 to 1, or is too large for floating point."
                )
        return "The query divides by 0. Ask about values that can occur."

    def _shaped(self, cells: Sequence[Any], states: dict[str, list[str]]) -> tuple[Any, Any]:
        """The value and its standard error."""
        if any(map(symbolic, cells)):
            if self._effective:
                raise DocalcError("A part of this query takes a simulation, so give the parameters numbers.")
            cells = [*map(readable, cells)]
            return dict(zip(product(*states.values()), cells, strict=True)) if states else cells[0], None
        values, errors = np.array([*map(_estimate, cells)]).T.reshape(2, *map(len, states.values()))
        name = "P" if type(self._query) is Term else "value"
        value, error = (
            Table(states, x, y) if states else float(x) for x, y in ((values, name), (errors, "standard error"))
        )
        return value, error if self._effective else None

    def _noises(self, question: Question) -> Iterator[tuple[str, Sequence[Value], list[Node]]]:
        """The first noise terms that the evidence bears on, each with its states and the nodes that describe it."""
        observed = 0
        for each, _ in question.evidence:
            observed |= each.sites
        numbers = members(observed & question.outcome.sites or observed)
        sites = self._model.text.sites
        for _, name, shown in map(sites.__getitem__, sorted([k for k in numbers if sites[k].shown][:_NOISES_SHOWN])):
            assert shown
            if shown.operation == "choice" and len(shown.value) <= _STATES_SHOWN:
                yield name, shown.value, [operate("==", shown, constant(state)) for state in shown.value]
            elif shown.continuous:
                yield name, (), [shown, operate("*", shown, shown)]

    def _steps(self, asked: Expr, term: Term, question: Question) -> Steps:
        found = []
        for name, states, nodes in self._noises(question):
            means = [self._values.get(Question(each, question.evidence)) for each in nodes]
            if not any(mean is None for mean in means):
                found.append(f"{name} {_described(states, [x[0] if isinstance(x, np.ndarray) else x for x in means])}")
        if not term.given:
            abduction = "Nothing is observed, so the noise keeps its distribution."
        else:
            abduction = f"Given what is observed, {'; '.join(found) or 'the noise takes its conditional distribution'}."
        if effective := self._effective.get(question.evidence):
            abduction += f" The draws are worth {counted(round(effective), 'unit')}."
        worlds = [*dict.fromkeys(e.world for e in subscripted(term).events if e.world)]
        changes = "; in another world, ".join(listing(map(_setting, world)) for world in worlds)
        action = f"In place of the equations: {changes}." if worlds else "No equation changes."
        value = self._values.get(question)
        if isinstance(value, np.ndarray):
            shown = "{:.6g} (standard error {:.2g})".format(*_estimate(value))
        else:
            shown = "undefined" if value is None else _text(value)
        return Steps(abduction, action, f"{printed(asked)} = {shown}")


def _mean_in_range(part: Expr) -> Expr:
    """E[Y | Y>0] is read as Σ Y 1[Y>0] P(Y) / P(Y>0). As one term, it needs no list of the states of Y."""
    if not isinstance(part, Ratio) or not isinstance(above := part.children[0], Sum):
        return part
    (value, *rest), found = factors(above.body), ranges_of(part.children[1])
    if not found or type(value) is not terms.Value or type(found[0]) is not Term or rest != [*found[1], found[0]]:
        return part
    term, ranges = found
    own = [event._replace(value=None) for event in term.outcome if event.value == value.symbol]
    if not own or above.free != part.children[1].free or value.symbol in above.free:
        return part
    return with_ranges(Expectation(own, term.do, term.outcome + term.given), ranges)


def _setting(event: Event) -> str:
    name = printed_event(Event(event.variable, None))
    return f"{name} = {printed_event(event) if event.value is None else event.value}"


def _described(states: Sequence[Value], means: Sequence[Value]) -> str:
    if states:
        likely = [(label_of(state), chance) for state, chance in zip(states, means, strict=True) if chance != 0]
        shown = likely[1:] if len(states) == 2 else likely
        return "is " + (
            likely[0][0] if len(likely) == 1 else ", ".join(f"{s} with chance {_text(p)}" for s, p in shown)
        )
    mean, variance = means[0], simplified(means[1] - means[0] ** 2)
    if not symbolic(variance) and variance <= (0 if symbolic(mean) else 1e-12 * means[1] + 1e-24):
        return f"is {_text(mean)}"
    return f"has mean {_text(mean)} and variance {_text(variance)}"


def _text(value: Value) -> str:
    return str(readable(value)) if symbolic(value) else f"{float(value):z.6g}"


def _estimate(value: Any) -> tuple[float, float]:
    """A number and its standard error, which for a simulation is the jackknife's."""
    if not isinstance(value, np.ndarray):
        return float(value), 0.0
    whole, *others = value.astype(float)
    return float(whole), float(np.std(others)) * sqrt(GROUPS - 1)
