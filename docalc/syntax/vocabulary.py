"""What the names and values of a typed expression mean for a graph, a network or some data."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Protocol
from unicodedata import normalize

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.expr.places import transform
from docalc.expr.value_labels import spellings
from docalc.kernel.binding import map_events
from docalc.kernel.graph import Edge, Label
from docalc.kernel.labels import meaning
from docalc.kernel.terms import AtState, Event, Expectation, Expr, Sum, Symbol, Term, nested_events, plain
from docalc.syntax.expressions import respelled
from docalc.syntax.grammars import quote, skeleton
from docalc.syntax.times import names_in_range

Labels = Callable[[str], Collection[str]]  # the labels that data or a network have for a variable
_HAT = "\u0302"
_MOST_UNSEPARATED = 4  # letters in a subscript such as that of Y_{xz}


class Variables(Protocol):
    """A graph."""

    @property
    def nodes(self) -> Sequence[str]: ...

    @property
    def states(self) -> Mapping[str, tuple[str, ...]]: ...

    @property
    def absent(self) -> Mapping[Edge, Label]: ...

    def name(self, typed: str) -> str: ...


class Vocabulary:
    """A graph's names and declared states, and any `labels`. `match` stands in for the graph's own `name`."""

    def __init__(self, graph: Variables, labels: Labels | None = None, match: Callable[[str], str] | None = None):
        self._graph, self._labels, self._match = graph, labels, match or graph.name
        self._nodes, self._names_states = frozenset(graph.nodes), bool(graph.states or graph.absent)

    def spelled(self, expr: Expr) -> Expr:
        """The expression with the graph's names, and with its declared states."""
        if type(expr) is Term and not self._names_states and all(e[0] in self._nodes and not e[2] for e in expr.events):
            return expr  # a network answers such a query in microseconds
        if not expr.variables() <= self._nodes:
            expr = self.with_subscripts(expr)
        _refuse_label_as_index(expr)
        expr = respelled(expr, self.name)
        self._refuse_counterfactual_as_label(expr)
        if not self._names_states:
            return expr

        def declared(event: Event) -> Event:
            return event._replace(value=self.state(*event[:2])) if isinstance(event.value, str) else event

        def spell(part: Expr) -> Expr:
            if isinstance(part, AtState):
                return AtState(part.symbol, self.state(part.symbol.variable, part.state))
            return map_events(part, declared) if isinstance(part, Term) else part

        return transform(expr, spell)

    def name(self, typed: str) -> str:
        try:
            return self._match(self.find(typed) or typed)
        except DocalcError as error:
            raise DocalcError(f"{error}{self._hint(typed)}") from None

    def find(self, typed: str) -> str | None:
        """The variable that is meant, if just one is. Papers write z_1 for Z1, and a Greek letter for its name."""
        if typed in self._nodes:
            return typed
        fits = self._alike.get(skeleton(typed), [])
        if len(fits) > 1:
            with suppress(DocalcError):
                return self._graph.name(typed)
        return fits[0] if len(fits) == 1 else None

    def has_label(self, variable: str, label: str) -> bool:
        declared = self._graph.states.get(variable, ())
        return meaning(label) in map(meaning, declared) or bool(self._spellings(variable, label))

    def _spellings(self, variable: str, label: str) -> set[object]:
        """All that the data call the state with this label: a labelled value has both a number and a name."""
        known = (set(map(meaning, spellings(state))) for state in (self._labels(variable) if self._labels else ()))
        return set[object]().union(*(each for each in known if meaning(label) in each))

    def state(self, variable: str, label: object) -> str:
        """The declared state that a label names. With none declared, any will do, spelled as in the edges' contexts."""
        states = self._graph.states.get(variable)
        in_contexts = (state for name, state in chain(*chain(*self._graph.absent.values())) if name == variable)
        for state in states or [*in_contexts, str(label)]:
            if meaning(state) == meaning(str(label)):
                return state
        others = self._spellings(variable, str(label))
        if len(fits := [state for state in states or () if meaning(state) in others]) == 1:
            return fits[0]
        raise DocalcError(f"{variable} has no state {label!r}. The graph declares {listing(states or ())}.")

    def with_subscripts(self, expr: Expr) -> Expr:
        """Y_x and x̂ as a subscript and as do(x), unless they are names; R_{x} as a name, if only that is one."""
        self._times = 0  # the variables that ranges such as X_0..9 have stood for

        def read(term: Expr) -> Expr:
            if not isinstance(term, Term) or type(term) not in (Term, Expectation):
                return term
            hatted = {event: bare for event in term.given if (bare := self._without_hat(event))}
            do = [part for event in (*term.do, *hatted.values()) for part in self._settings(event)]
            if any(event.world for event in do):
                raise DocalcError("do(...) takes no subscripts. Write a nested counterfactual as Y_{X=1, M_{X=0}}.")
            outcome, given = (
                [self._event(each) for event in events for each in self._over_time(event)]
                for events in (term.outcome, [event for event in term.given if event not in hatted])
            )
            if type(term) is Expectation and len(outcome) > 1:
                raise DocalcError(f"E[...] takes one variable, and {term.outcome[0].variable} is several.")
            return type(term)(outcome, do, given)

        return transform(expr, read)

    def _refuse_counterfactual_as_label(self, expr: Expr) -> None:
        """In Y_{x, M=M_0}, M_0 would be a label, which turns a natural effect into a controlled one."""
        subscripts = (inner for term in expr.terms() if term.counterfactual for e in term.events for inner in e.world)
        for name, label, _ in nested_events(subscripts):
            if isinstance(label, str) and label.startswith(f"{name}_") and not self.has_label(name, label):
                raise DocalcError(
                    f"In a subscript, {name}={label} may be a state or a nested counterfactual. Write the latter as in"
                    " Y_{X=1, M_{X=0}}, or declare the states in the graph."
                )

    def _knows(self, typed: str) -> bool:
        return typed in self._nodes or skeleton(typed) in self._alike

    def _event(self, event: Event) -> Event:
        variable, value, world = event
        index = world[0].variable if len(world) == 1 and world[0] == plain(world[0].variable) else ""
        if index and self._knows(f"{variable}_{index}") and not (self._knows(variable) and self._knows(index)):
            return _renamed(event, f"{variable}_{index}")._replace(world=())
        if not world and not self._knows(variable):
            cuts = [(variable[: cut.start()], variable[cut.end() :]) for cut in re.finditer("_", variable)]
            cuts = [(head, tail) for head, tail in cuts if self._knows(head) and self._letters(tail)]
            if len(cuts) == 1:
                ((head, tail),) = cuts
                if isinstance(value, Symbol) and value.variable == variable and value.primes:
                    raise DocalcError(
                        f"The prime of {variable}' has two readings: {head}'_{tail} or {head}_{{{tail}'}}."
                    )
                event, world = _renamed(event, head), (plain(tail),)
        return event._replace(world=tuple([part for inner in world for part in self._settings(inner)]))

    def _settings(self, event: Event) -> Iterator[Event]:
        """The events that one entry of a subscript stands for, as the x and z of Y_{xz}."""
        if (times := self._over_time(event)) != [event]:
            yield from (setting for each in times for setting in self._settings(each))
            return
        *first, last = self._letters(event.variable) or [event.variable]
        yield from map(plain, first)
        found = self._event(_renamed(event, last))
        if found.world and found.value not in (None, Symbol(found.variable)):
            raise DocalcError("A nested counterfactual takes no value or prime. Write Y_{X=1, M_{X=0}}.")
        yield found._replace(value=None if found.world else found.value or Symbol(found.variable))

    def _over_time(self, event: Event) -> list[Event]:
        """The event at each time of a range such as Dose_0..2 or Dose_0..Dose_2, with both ends."""
        if self._knows(event.variable) or not (names := names_in_range(event.variable)):
            return [event]
        events = [_renamed(event, self.name(name)) for name in names]
        self._times += len(events)
        limits.require(self._times, limits.QUERY_SIZE, "variables that the ranges of times stand for")
        return events

    def _letters(self, typed: str) -> list[str]:
        """One name, or a few one-letter names with no commas between them, or neither."""
        if self._knows(typed):
            return [typed]
        short = typed[:1].islower() and len(typed) <= _MOST_UNSEPARATED
        return list(typed) if short and typed.isalpha() and all(map(self._knows, typed)) else []

    def _without_hat(self, event: Event) -> Event | None:
        letters = normalize("NFD", event.variable)
        bare = normalize("NFC", letters.replace(_HAT, "", 1))
        fits = _HAT in letters and not self._knows(event.variable) and self._knows(bare)
        return _renamed(event, bare) if fits else None

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._graph.nodes:
            found.setdefault(skeleton(name), []).append(name)
        return found

    def _hint(self, typed: str) -> str:
        if self._knows(typed):
            return ""
        if (numbered := re.fullmatch(r"(.+)_([0-9]+)", typed)) and (name := self.find(numbered[1])):
            return (
                f" For a state of {name}, write {name}={numbered[2]}. For a potential outcome, name the treatment, as"
                f" in Y_{{X={numbered[2]}}}."
            )
        if first := self.find(f"{typed}_0"):
            return f" Name a time, as in {first}, or a range of times, as in {first}..2."
        if re.fullmatch("E(_.*)?", typed):
            return " E[...] takes one variable and no subscript. Write a mean over Z as Σ_z ... P(z)."
        if typed.lower() in ("cov", "var"):
            return " Cov(A, B | C) and Var(A | C) take names alone."
        if typed in ("P", "p", "Pr", "f"):
            return " A probability or a density is written P(...), with no star or prime."
        return ""


def _renamed(event: Event, name: str) -> Event:
    variable, value, world = event
    return Event(
        name, Symbol(name, value.primes) if isinstance(value, Symbol) and value.variable == variable else value, world
    )


def _refuse_label_as_index(expr: Expr) -> None:
    """In Σ_a P(X=a), the second a is the label of one state, which the sum would not reach."""
    for part in expr.parts():
        for symbol in sorted(set(part.symbols) - part.body.free) if isinstance(part, Sum) else ():
            if any(other.variable.casefold() == symbol.variable.casefold() for other in part.free):
                continue
            for variable, value, _ in nested_events(event for term in part.terms() for event in term.events):
                if isinstance(value, str) and value.casefold() == symbol.variable.casefold():
                    name = quote(variable)
                    raise DocalcError(
                        f"In {name}={quote(value)}, the value is the label of one state, so the sum over"
                        f" {symbol.variable} does not reach it. Write {name} alone, as in Σ_{{{name}}} P({name})."
                    )
