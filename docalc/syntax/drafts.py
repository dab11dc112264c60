"""From plain text to a draft: what the grammar alone can tell of an expression."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple, cast
from unicodedata import normalize

from lark import Token, Transformer

from docalc import limits
from docalc.errors import DocalcError
from docalc.kernel.binding import fresh
from docalc.kernel.ranges import with_ranges
from docalc.kernel.terms import (
    Addition,
    AtState,
    Coefficient,
    Covariance,
    Determinant,
    Difference,
    Event,
    Expectation,
    Expr,
    Indicator,
    Number,
    Operation,
    Ratio,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
    factors,
    nested_events,
    plain,
    product,
)
from docalc.syntax.grammars import Syntax, is_own_name, unquote
from docalc.syntax.mistakes import expression_mistake

_ALL_STATES = r"(?:dom|domain|vals?|values|supp|range|d|x|ω)?"  # before Z, each names the set of its states
_RELATIONS = {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">="}
_MIRROR = str.maketrans("<>", "><")
_NUMBER = re.compile(r"[-−]?([0-9]+\.?[0-9]*|\.[0-9]+)")


class Draft(NamedTuple):
    """A text as the grammar reads it: with its brackets, its open values, and its names not yet replaced."""

    sides: list[Expr]
    definitions: list[tuple[Expr, Expr]]
    sets: list[tuple[str, list[str]]]

    @property
    def parts(self) -> list[Expr]:
        return [*self.sides, *(body for _, body in self.definitions)]


class Bracketed(Operation):
    """Brackets, which show how far the writer meant a sum to reach."""


def open_value(event: Event) -> Symbol | None:
    """The z of Z=z, which may be a symbol or a label. A draft holds it as the symbol "=z", which no sum binds."""
    value = event.value
    is_open = isinstance(value, Symbol) and value.variable != event.variable
    return Symbol(value.variable[1:], value.primes) if is_open and isinstance(value, Symbol) else None


def has_open_values(draft: Expr) -> bool:
    return any(symbol.variable.startswith("=") for symbol in draft.free)


class Call(Term):
    """A use of a definition that may not have been read yet. As a term's outcomes, its arguments can be renamed."""

    @property
    def name(self) -> str:
        return self.do[0].variable


class _Round(tuple[Event, ...]):
    """A subscript in round brackets, as in Y(X=1)."""


class _Do(Event):
    """do(...) where the grammar expects an event. Its world holds the settings."""


class _Range(NamedTuple):
    event: Event
    tests: list[tuple[str, Decimal]]  # each a relation and its bound


def _bound(token: str) -> Decimal:
    limits.require(len(token), limits.NUMBER_DIGITS, "digits in a number")
    if not _NUMBER.fullmatch(token):
        raise DocalcError(f"{token} is not a number.")
    return Decimal(unquote(token))


def _term(kind: type[Term], outcome: Sequence[Any], do: Sequence[Event], given: Sequence[Any]) -> Expr:
    """A term, or with ranges the sum that it stands for. Two ranges of a variable in one role restrict one symbol."""
    kinds = {*map(type, outcome), *map(type, given)}
    if _Do in kinds:
        raise DocalcError("do(...) stands after the bar, as in P(Y | do(X)).")
    if _Range not in kinds:
        return kind(outcome, do, given)
    limits.require(sum(type(each) is _Range for each in (*outcome, *given)), limits.TERM_RANGES, "ranges in one term")
    if not any(event.world for event in map(_event_of, (*outcome, *given))):
        means = [event.variable for event in outcome if kind is Expectation]
        stated = [each.variable for each in outcome if _is_number(each)]
        asked = {*means, *stated, *(each.event.variable for each in outcome if type(each) is _Range)}
        if any(type(each) is _Range and each.event.variable in asked for each in given):
            return Bracketed(_within_own_range(kind, outcome, do, given))
    events = [each.event._replace(value=None) if type(each) is _Range else each for each in (*outcome, *do, *given)]
    taken, roles, indicators = set(Term(events).free), [], []
    taken |= {Symbol(event.variable, value.primes) for event in nested_events(events) if (value := open_value(event))}
    for role in outcome, given:
        ranged: dict[Event, Event] = {}
        for event, tests in (each for each in role if type(each) is _Range):
            if event not in ranged:
                (symbol,) = fresh([Symbol(event.variable)], taken).values()
                taken.add(symbol)
                ranged[event] = event._replace(value=symbol)
            indicators += [Indicator(Value(cast(Symbol, ranged[event].value)), *test) for test in tests]
        roles.append(list(dict.fromkeys(ranged[each.event] if type(each) is _Range else each for each in role)))
    return Bracketed(with_ranges(kind(roles[0], do, roles[1]), indicators))


def _event_of(item: Any) -> Event:
    return cast(Event, item.event if type(item) is _Range else item)


def _is_number(item: Any) -> bool:
    return type(item) is Event and isinstance(item.value, str) and bool(_NUMBER.fullmatch(item.value))


def _within_own_range(kind: type[Term], outcome: Sequence[Any], do: Sequence[Event], given: Sequence[Any]) -> Expr:
    """A term such as E[Y | Y>0] as a ratio, since no ordinary term holds a variable twice."""
    ranges, others = ([each for each in given if (type(each) is _Range) == wanted] for wanted in (True, False))
    (chance,) = _term(Term, ranges, do, others).children
    if kind is Term:
        # A number within its range is all that the top needs of that variable.
        for name, label, _ in filter(_is_number, outcome):
            tests = [test for event, tests in ranges if event.variable == name for test in tests]
            if not all(Indicator(Value(Symbol(name)), *test).holds(float(label), float) for test in tests):
                raise DocalcError(f"{name}={label} lies outside the range of {name} in the condition.")
            ranges = [each for each in ranges if each.event.variable != name]
        return Ratio(_term(Term, [*outcome, *ranges], do, others), Bracketed(chance))
    assert isinstance(chance, Sum)
    (symbol,) = (each for each in chance.symbols if each.variable == outcome[0].variable)
    return Ratio(Bracketed(Sum(chance.symbols, product([Value(symbol), *factors(chance.body)]))), Bracketed(chance))


def _primes(token: str | None) -> int:
    """A star counts as two primes, so that x^* and x' are two values."""
    return 0 if not token else 2 if token[-1] in "*∗" else len(token) + token.count("″")


def _value(variable: str, token: str, primes: str | None) -> Symbol | str:
    label = unquote(token)
    if token[0] not in '"“' and is_own_name(label, variable):
        return Symbol(f"={label}", _primes(primes))
    if primes:
        raise DocalcError(
            f"{token}{primes} is no value of {variable}. A symbol is its variable's name in lower case, and a label"
            ' with a prime goes in "double quotes".'
        )
    return label


def _plain_event(text: str) -> Event:
    name, _, state = text.partition("=")
    return Event(name, _value(name, state, None)) if state else plain(name)


def _depth(events: tuple[Event, ...]) -> int:
    return max((1 + _depth(event.world) for event in events), default=0)


class _Builder(Transformer[Token, Any]):
    symbols = outcomes = means = definitions = list
    definition = arguments = tuple
    multiply = staticmethod(product)

    def start(self, parts: list[Any]) -> Draft:
        *sides, named = parts
        return Draft(sides, *([each for each in named if isinstance(each[0], kind)] for kind in (Expr, str)))

    line = start

    def named_set(self, parts: list[Any]) -> tuple[str, list[str]]:
        if any(symbol.primes for symbol in parts[1]):
            raise DocalcError(f"The set {parts[0]} lists variables, which take no primes.")
        return str(parts[0]), [symbol.variable for symbol in parts[1]]

    def bracketed(self, parts: list[Expr]) -> Expr:
        return Bracketed(*parts)

    def events(self, parts: list[Any]) -> tuple[Event, ...]:
        """A subscript may spell out its do()."""
        return tuple([each for part in parts for each in (part.world if type(part) is _Do else [part])])

    def round_subscript(self, parts: list[tuple[Event, ...]]) -> "_Round":
        if numbers := [e.variable for e in parts[0] if e == plain(e.variable) and _NUMBER.fullmatch(e.variable)]:
            raise DocalcError(f"Y({numbers[0]}) does not say which variable is set. Write Y(X={numbers[0]}).")
        return _Round(parts[0])

    def within(self, parts: list[Any]) -> Symbol:
        symbol: Symbol = parts[0]
        name, domain = (
            re.sub(r"[\W_]", "", normalize("NFKC", text)).casefold() for text in (symbol.variable, parts[1])
        )
        if not re.fullmatch(_ALL_STATES + name, domain):
            raise DocalcError(
                f"A sum runs over all the states of {symbol.variable}, and {parts[1].strip()} may mean only some."
                " Leave that out, or write out the terms with +."
            )
        return symbol

    def at_value(self, parts: list[Symbol]) -> Symbol:
        if not is_own_name(parts[1].variable, parts[0].variable, whole=True):
            raise DocalcError(f"A sum runs over all the states of its variable. Write Σ_{{{parts[0].variable}}} alone.")
        return parts[1]

    def indexed(self, parts: list[Any]) -> Symbol:
        return Symbol(f"{parts[0]}_{parts[1]}", _primes(parts[2]))

    def call(self, parts: list[Any]) -> Call:
        return Call(parts[1], [Event(parts[0][:-1].replace("_", ""), None)])

    def subtract(self, parts: list[Expr]) -> Expr:
        return Difference(parts[0], parts[2])

    def add(self, parts: list[Expr]) -> Expr:
        return Addition(parts[0], parts[2])

    def indicator(self, parts: list[Any]) -> Expr:
        return Indicator(Value(parts[0]), _RELATIONS.get(parts[1], str(parts[1])), _bound(parts[2]))

    def at_state(self, parts: list[Any]) -> Expr:
        return AtState(parts[0], unquote(parts[1]))

    def end(self, parts: list[Any]) -> tuple[Token, Event]:
        return parts[0], self.event([parts[0], None, parts[1], None])

    def range(self, parts: list[Any]) -> "_Range":
        ends, relations = [end for end in parts[::2] if end], [_RELATIONS.get(r, str(r)) for r in parts[1::2] if r]
        named = [at for at, (token, event) in enumerate(ends) if event.world or not _NUMBER.fullmatch(token)]
        if len(named) != 1 or (len(ends) == 3 and named != [1]):
            raise DocalcError("A range compares one variable with numbers, as in Y>0 or 30<=Age<65.")
        tests = [(relations[0].translate(_MIRROR), _bound(ends[0][0]))] if named == [1] else []
        tests += [(relations[-1], _bound(ends[-1][0]))] if named[0] < len(relations) else []
        return _Range(ends[named[0]][1], tests)

    def divide(self, parts: list[Expr]) -> Expr:
        return Ratio(*parts)

    def sum(self, parts: list[Any]) -> Expr:
        if len(set(parts[0])) < len(parts[0]):
            raise DocalcError("A sum lists the same symbol twice. Write X' for a second value of X.")
        return Sum(*parts)

    def probability(self, parts: list[Any]) -> Expr:
        return _term(Term, parts[0], *parts[1])

    def plain_term(self, parts: list[Token]) -> Expr:
        outcome, _, conditions = parts[0][2:-1].partition(" | ")
        do, _, given = conditions.removeprefix("do(").rpartition(")")
        return Term(*([*map(_plain_event, filter(None, part.split(", ")))] for part in (outcome, do, given)))

    def probability_under(self, parts: list[Any]) -> Expr:
        under, outcome, (do, given) = parts
        events = (Event(under.variable, under),) if isinstance(under, Symbol) else under
        return _term(Term, outcome, [*self.intervention([events]), *do], given)

    def expectation(self, parts: list[Any]) -> Expr:
        means = []
        for event in parts[0][::2]:
            if isinstance(event.value, str) or open_value(event):
                name = event.variable
                raise DocalcError(f"E[...] takes a variable with no value. For one value of {name}, use P(...).")
            if len(parts[0]) > 1 and _NUMBER.fullmatch(event.variable):
                raise DocalcError(f"E[...] takes variables. Write the number {event.variable} outside it.")
            means.append(_term(Expectation, [event._replace(value=None)], *parts[1]))
        total = means[0]
        for sign, mean in zip(parts[0][1::2], means[1:], strict=True):
            total = (Addition if sign == "+" else Difference)(total, mean)
        return total

    def covariance(self, parts: list[Any]) -> Expr:
        symbols = [*parts[:2], *(parts[2] or ())]
        if any(symbol.primes for symbol in symbols):
            raise DocalcError("A covariance is about variables, which take no primes.")
        left, right, *given = (symbol.variable for symbol in symbols)
        return Covariance(left, right, given)

    def variance(self, parts: list[Any]) -> Expr:
        return self.covariance([parts[0], *parts])

    def slope(self, parts: list[Any]) -> Expr:
        kind, symbols = (
            Coefficient if parts[0].startswith(Coefficient.word) else Slope,
            [*parts[1:3], *(parts[3] or ())],
        )
        names = [symbol.variable for symbol in symbols if not symbol.primes]
        if len(set(names)) < len(symbols) or (kind is Coefficient and parts[3]):
            raise DocalcError("Write Coef(X, Y) or Effect(X, Y | A, B), with each variable once and no primes.")
        return kind(names[0], names[1], names[2:])

    def row(self, entries: list[Expr]) -> list[Expr]:
        return entries

    def determinant(self, rows: list[list[Expr]]) -> Expr:
        if any(len(row) != len(rows) for row in rows):
            raise DocalcError("A determinant has as many entries in each row as it has rows: det[a, b; c, d].")
        return Determinant(*[entry for row in rows for entry in row])

    def number(self, parts: list[Token]) -> Expr:
        limits.require(len(parts[0]), limits.NUMBER_DIGITS, "digits in a number")
        return Number(str(parts[0]))

    def value(self, parts: list[Symbol]) -> Expr:
        return Value(parts[0])

    def conditions(self, parts: list[Any]) -> tuple[list[Event], list[Event]]:
        do: list[Event] = []
        given = []
        for part in parts:
            if type(part) is not tuple:
                given.append(part)
            else:
                do += part
        return do, given

    def intervention(self, parts: list[tuple[Event, ...]]) -> tuple[Event, ...]:
        for event in parts[0]:
            if event.world:
                raise DocalcError("do(...) takes no subscripts. Write a nested counterfactual as Y_{X=1, M_{X=0}}.")
        return parts[0]

    def hatted(self, parts: list[Event]) -> tuple[Event, ...]:
        return self.intervention([self.events(parts)])

    def plain(self, parts: list[Token]) -> Event:
        return plain(unquote(parts[0]))

    def valued(self, parts: list[Token]) -> Event:
        return Event(name := unquote(parts[0]), _value(name, parts[1], parts[2]))

    def subscripted(self, parts: list[Any]) -> Event:
        if parts[0].lower() == "do" and type(parts[1]) is _Round and not parts[2]:
            return _Do(str(parts[0]), None, self.intervention([parts[1]]))
        return self.event([parts[0], None, *parts[1:]])

    def primed_last(self, parts: list[Any]) -> Event:
        return self.event([parts[0], parts[2], parts[1], None])

    def event(self, parts: list[Any]) -> Event:
        token, primes, world, state, *state_primes = parts
        name = unquote(token)
        if state and primes:
            raise DocalcError(f"{name} has both a prime and a value. Write {name}' or {name}={state}.")
        if world:
            limits.require(_depth(world), limits.SUBSCRIPT_DEPTH, "levels of subscripts")
            if any(inner.world and inner.value != Symbol(inner.variable) for inner in world):
                raise DocalcError("A nested counterfactual takes no value or prime. Write Y_{X=1, M_{X=0}}.")
            world = tuple(inner._replace(value=None) if inner.world else inner for inner in world)
        value = _value(name, state, next(iter(state_primes), None)) if state else Symbol(name, _primes(primes))
        return Event(name, value, world or ())

    def symbol(self, parts: list[Any]) -> Symbol:
        return Symbol(unquote(parts[0]), _primes(parts[1]))


_SYNTAX = {start: Syntax("expression", _Builder(), expression_mistake, start) for start in ("start", "line")}


def draft_of(plain: str, start: str = "start") -> Draft:
    return cast(Draft, _SYNTAX[start].parse(plain))
