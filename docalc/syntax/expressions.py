"""From drafts to expressions, with named parts and sets written out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import NamedTuple, cast

from docalc import limits
from docalc.errors import DocalcError
from docalc.expr.places import transform
from docalc.kernel.binding import MOST_PARTS, map_events, substitute
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    AtState,
    Covariance,
    Determinant,
    Event,
    Expr,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
)
from docalc.kernel.worlds import set_twice
from docalc.syntax.drafts import Bracketed, Call, Draft, draft_of, has_open_values, open_value
from docalc.syntax.printer import printed

_VARIABLE = attrgetter("variable")


class Definition(NamedTuple):
    """A named part: F1(X, Y) = body."""

    parameters: tuple[Symbol, ...]
    body: Expr
    is_draft: bool = False  # the body may still hold brackets and other names


@dataclass
class Definitions:
    """The named parts and the named sets of variables that have been read."""

    parts: dict[str, Definition] = field(default_factory=dict)
    sets: dict[str, list[str]] = field(default_factory=dict)


def read_expression(text: str, known: Mapping[str, Definition] = {}) -> Expr:
    """Read what docalc printed or saved, in which Y=y is a label. It may use definitions made elsewhere."""
    return linked(draft_of(text), Definitions(dict(known)), _with_labels)[0]


def _with_labels(draft: Expr) -> Expr:
    def read(event: Event) -> Event:
        if (value := open_value(event)) and value.primes:
            raise DocalcError(f"{event.variable} has both a prime and a value.")
        return event._replace(value=value.variable) if value else event

    if not has_open_values(draft):
        return draft
    return transform(draft, lambda part: map_events(part, read) if isinstance(part, Term) else part)


def linked(draft: Draft, known: Definitions, settle: Callable[[Expr], Expr]) -> list[Expr]:
    """The sides, with each name replaced by its definition. `settle` says what the open values of a part mean."""
    for name, members in draft.sets:
        if known.sets.setdefault(name, members) is not members:
            raise DocalcError(f"{name} is defined twice.")

    def read(part: Expr) -> Expr:
        return settle(transform(part, lambda node: _with_members(node, known.sets)) if known.sets else part)

    definitions = known.parts
    for typed_head, typed_body in draft.definitions:
        head, body = cast(Call, read(typed_head)), read(typed_body)
        _require_defined(body, definitions)
        parameters = tuple(event.value for event in head.outcome if isinstance(event.value, Symbol))
        if head.name in definitions:
            raise DocalcError(f"{head.name} is defined twice.")
        if len(set(parameters)) < len(parameters) or not body.free <= set(parameters):
            raise DocalcError(f"The parameters of {head.name} must list each of its free symbols once.")
        if len(parameters) < len(head.outcome):
            raise DocalcError(f"The parameters of {head.name} take no values.")
        definitions[head.name] = Definition(parameters, body, is_draft=True)
    return [side if type(side) is Term else _expanded(side, definitions) for side in map(read, draft.sides)]


def _with_members(part: Expr, sets: Mapping[str, list[str]]) -> Expr:
    """The part with each named set listed. A prime on the name goes to all its members."""

    def members(symbol: Symbol) -> list[Symbol]:
        return [Symbol(name, symbol.primes) for name in sets.get(symbol.variable, [symbol.variable])]

    def listed(events: Iterable[Event]) -> tuple[Event, ...]:
        found = []
        for variable, value, world in events:
            if variable not in sets or (isinstance(part, Call) and value is None):
                found.append(Event(variable, value, listed(world)))
            elif isinstance(value, Symbol) and value.variable == variable:
                found += [Event(symbol.variable, symbol, listed(world)) for symbol in members(value)]
            else:
                raise DocalcError(f"{variable} is a set of variables, so it has no one value or mean.")
        return tuple(found)

    if isinstance(part, Value) and part.symbol.variable in sets:
        raise DocalcError(f"{part.symbol.variable} is a set of variables, so it is no number.")
    if isinstance(part, Covariance):
        if named := sets.keys() & {part.left, part.right}:
            raise DocalcError(f"{min(named)} is a set of variables, so it has no one covariance.")
        return Covariance(part.left, part.right, [name for each in part.given for name in sets.get(each, [each])])
    if isinstance(part, Slope) and part.held:
        return Slope(part.cause, part.response, [name for each in part.held for name in sets.get(each, [each])])
    if isinstance(part, Sum):
        return Sum([member for symbol in part.symbols for member in members(symbol)], part.body)
    return type(part)(*map(listed, (part.outcome, part.do, part.given))) if isinstance(part, Term) else part


def _expanded(main: Expr, definitions: Mapping[str, Definition]) -> Expr:
    _require_defined(main, definitions)
    # Uses with the same arguments become one object. Renamed sums get the fewest primes, so such uses are many.
    uses: dict[tuple[Event, ...], Expr] = {}
    visits = count()

    def expand(part: Expr, depth: int) -> Recursion[Expr]:
        limits.require(depth, limits.EXPRESSION_DEPTH, "levels of nesting in the expression")
        limits.require(next(visits), MOST_PARTS, "parts in the expression")
        if isinstance(part, Call):
            if part.events not in uses:
                parameters, body, is_draft = definitions[part.name]
                # A named set lists its members together, so arguments are matched by their variables.
                pairs = zip(*(sorted(each, key=_VARIABLE) for each in (parameters, part.outcome)), strict=True)
                body = substitute(body, {old: new.value or "" for old, new in pairs})
                uses[part.events] = (yield expand(body, depth)) if is_draft else body
            return uses[part.events]
        if isinstance(part, Bracketed):
            return cast(Expr, (yield expand(part.children[0], depth)))
        children = []
        for child in part.children:
            children.append((yield expand(child, depth + 1)))
        return checked_determinant(part.with_children(children))

    return run(expand(main, 0))


def checked_determinant(part: Expr) -> Expr:
    """The part itself, unless it is a determinant of anything but a square of single numbers."""
    if isinstance(part, Determinant) and (part.free or not 0 < len(part.children) == part.order**2):
        raise DocalcError("A determinant takes a square of single numbers, such as covariances.")
    return part


def _require_defined(expr: Expr, definitions: Mapping[str, Definition]) -> None:
    for call in (term for term in expr.terms() if isinstance(term, Call)):
        if call.name not in definitions:
            raise DocalcError(
                f"{call.name} is not defined. Define it after 'where', before any definition that uses it."
            )
        expected = sorted(symbol.variable for symbol in definitions[call.name].parameters)
        if sorted(map(_VARIABLE, call.outcome)) != expected or call.counterfactual:
            raise DocalcError(f"The arguments of {call.name} are not values of the variables that it is defined for.")


def respelled(expression: Expr, match: Callable[[str], str]) -> Expr:
    """The expression with each variable spelled as `match` spells it."""
    spelling = {name: match(name) for name in sorted(expression.variables())}
    if all(typed == name for typed, name in spelling.items()):
        return expression

    def symbol(old: Symbol) -> Symbol:
        return Symbol(spelling[old.variable], old.primes)

    def event(old: Event) -> Event:
        return Event(
            spelling[old.variable], symbol(old.value) if isinstance(old.value, Symbol) else old.value, old.world
        )

    for part in expression.parts():
        if isinstance(part, Sum) and len(set(map(symbol, part.symbols))) < len(part.symbols):
            name = max(listed := [symbol(each) for each in part.symbols], key=listed.count).variable
            raise DocalcError(f"A sum lists {name} twice, in two spellings. Write {name}' for a second value.")
        for bound in part.symbols if isinstance(part, Sum) else ():
            for other in sorted(part.free) if bound in part.children[0].free else ():
                if symbol(other) == symbol(bound):
                    raise DocalcError(
                        f"A sum over {bound.variable} holds both {bound.variable} and {other.variable}, which are one"
                        f" variable. Spell them alike, or write {spelling[bound.variable]}' for the one that is summed."
                    )

    def respell(node: Expr) -> Expr:
        if isinstance(node, Term):
            return map_events(node, event)
        if isinstance(node, Sum):
            return type(node)(map(symbol, node.symbols), node.body)
        if isinstance(node, Covariance):
            return Covariance(spelling[node.left], spelling[node.right], [spelling[name] for name in node.given])
        if isinstance(node, Slope):
            cause, response, *held = (spelling[name] for name in node.names)
            return type(node)(cause, response, held)
        if isinstance(node, AtState):
            return AtState(symbol(node.symbol), node.state)
        return Value(symbol(node.symbol)) if isinstance(node, Value) else node

    return transform(expression, respell)


def require_set_once(term: Term) -> None:
    if name := set_twice(term):
        raise DocalcError(
            f"{name} is set twice in one subscript or do() of {printed(term)}. Give it one value in each world."
        )


def require_distinct(term: Term) -> None:
    """Refuse a term in which one variable stands twice. Only counterfactuals can mean something by that."""
    seen = set()
    for event in term.events:
        if event.variable in seen:
            raise DocalcError(
                f"{event.variable} stands twice in {printed(term)}. Name it once, or use a subscript: Y_{{X=1}}."
            )
        seen.add(event.variable)
