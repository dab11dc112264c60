"""Assumptions as users type them, and as results state them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.expression import resolve
from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions, Monotonicity
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import MixedGraph
from docalc.kernel.labels import meaning
from docalc.kernel.monotonicity import check_monotonicity, restricted
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Line, Step
from docalc.kernel.states import check_states
from docalc.kernel.terms import Event, Expectation, Expr, Term, nested_events
from docalc.search.irredundant import irredundant
from docalc.syntax.grammars import QUOTED, quote
from docalc.syntax.printer import printed_event
from docalc.syntax.vocabulary import Labels

Assume = str | Iterable[str] | None
LINEAR = "linear"
MOST_CHARACTERS = 10_000
MOST_ASSUMPTIONS = 50
_FORMS = f'An assumption is "{LINEAR}", or monotonicity such as "X_{{Z=1}} >= X_{{Z=0}}".'


def read_assumptions(
    assume: Assume, graph: Graph, labels: Labels | None = None, asked: Sequence[Expr] = ()
) -> Assumptions:
    """Where the graph declares no states, the labels that need an order are those of the `asked` expressions."""
    if assume is None:
        return Assumptions()
    several = isinstance(assume, Iterable) and not isinstance(assume, str)
    texts: list[Any] = list(assume) if several else [assume]
    if not all(isinstance(text, str) for text in texts):
        raise DocalcError(f"assume takes one string or several. {_FORMS}")
    limits.require(len(texts), MOST_ASSUMPTIONS, "assumptions")
    limits.require(max(map(len, texts), default=0), MOST_CHARACTERS, "characters in one assumption")
    others = [text for text in texts if text.strip().lower() != LINEAR]
    monotone = [each for text in others for each in _inequalities(text, graph, labels)]
    limits.require(len(monotone), MOST_ASSUMPTIONS, "assumptions")
    orders: dict[str, tuple[str, ...]] = {}
    for each in monotone:
        if each.order and orders.setdefault(each.variable, each.order) != each.order:
            raise DocalcError(f"The assumptions put the states of {quote(each.variable)} in two orders. Give one.")
    monotone = [each._replace(order=orders.get(each.variable, ())) for each in monotone]
    states = {each.variable: _labels_of(each.variable, asked) for each in monotone} | dict(graph.states)
    monotone = [*dict.fromkeys(ordered(each, states[each.variable]) for each in monotone)]
    sides = {(Term([each.greater]), Term([each.lesser])) for each in monotone}
    for each in monotone:
        if (Term([each.lesser]), Term([each.greater])) in sides:
            raise DocalcError(
                f"{_inequality(each)} is assumed in both directions, which says that the setting has no effect. "
                "Keep one direction, or take the effect out of the graph."
            )
    return Assumptions(len(others) < len(texts), tuple(monotone))


def ordered(assumption: Monotonicity, states: Sequence[str]) -> Monotonicity:
    """The assumption with an order for all these states of its variable. Numbers have one, and so have no and yes."""
    if not assumption.order and states and {*map(meaning, states)} <= {"no", "yes"}:
        return assumption._replace(order=("no", "yes"))
    if unplaced := [state for state in states if assumption.rank(state) is None]:
        example = " < ".join(map(quote, [*assumption.order, *unplaced] if assumption.order else states))
        raise DocalcError(
            f"{_inequality(assumption)} does not say where {listing(map(repr, unplaced))} "
            f"stand{'s' * (len(unplaced) == 1)} among the states of {quote(assumption.variable)}. "
            f'List them from the least to the greatest, as in "{_inequality(assumption)} where {example:.200}".'
        )
    return assumption


def _labels_of(variable: str, asked: Sequence[Expr]) -> tuple[str, ...]:
    """The states that the expressions name, if there are several to compare."""
    events = nested_events(event for each in asked for term in each.terms() for event in term.events)
    found = {meaning(value): value for name, value, _ in events if name == variable and isinstance(value, str)}
    return tuple(found.values()) if len(found) > 1 else ()


def _outside_quotes(pattern: str, text: str) -> list[re.Match[str]]:
    return [found for found in re.finditer(f"{QUOTED}|(?P<wanted>{pattern})", text) if found["wanted"]]


def _between(text: str, signs: Sequence[re.Match[str]]) -> list[str]:
    starts, ends = [0, *(sign.end() for sign in signs)], [*(sign.start() for sign in signs), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def _inequalities(text: str, graph: Graph, labels: Labels | None) -> Iterator[Monotonicity]:
    """One for each sign, as in "X_{Z=2} >= X_{Z=1} >= X_{Z=0}"."""
    clause = next(iter(_outside_quotes(r"(?<=[\s})])where\s", text)), None)
    chain = text[: clause.start()] if clause else text
    if not (signs := _outside_quotes("[<>]=|[≤≥]", chain)):
        raise DocalcError(f"Cannot read the assumption {text!r:.80}. {_FORMS}")
    limits.require(len(signs), MOST_ASSUMPTIONS, "assumptions")
    sides = [_side(side, graph, labels) for side in _between(chain, signs)]
    order = _order(text[clause.end() :], sides[0].variable, graph) if clause else ()
    for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
        found = Monotonicity(left, right, order) if sign[0] in (">=", "≥") else Monotonicity(right, left, order)
        _require_content(found, graph)
        yield found


def _side(text: str, graph: Graph, labels: Labels | None) -> Event:
    fault = f"{text!r:.80} is not one variable with values in its subscript. {_FORMS}"
    if _outside_quotes(r"[})\]]\s*(?:[,;&]|and\b)", text):
        raise DocalcError(f"{fault} Give several as a list.")
    if not _outside_quotes(r"[_(\[]", text):
        raise DocalcError(fault)
    mean = resolve(f"E[{text}]", graph, labels)
    if isinstance(mean, Expectation) and len(mean.events) == 1:
        world = mean.outcome[0].world
        if 0 < len(world) == len({name for name, value, _ in world if isinstance(value, str)}):
            return mean.outcome[0]
    raise DocalcError(fault)


def _order(text: str, variable: str, graph: Graph) -> tuple[str, ...]:
    """The states in a text such as "low < mid < high"."""
    order = []
    for label in _between(text, _outside_quotes("<", text)):
        if not re.fullmatch(rf"{QUOTED}|[^\s\"=>,()|]+", label):
            raise DocalcError(f'Cannot read the order {text!r:.80}. Write it as in "where low < mid < high".')
        spelled = label if label.startswith('"') else quote(label, always=True)
        order.append(str(resolve(f"P({quote(variable)}={spelled})", graph).terms()[0].outcome[0].value))
    if len({*map(meaning, order)}) < max(len(order), 2):
        raise DocalcError(f"The order {text!r:.80} needs two states or more, each once.")
    return tuple(order)


def _require_content(assumption: Monotonicity, graph: Graph) -> None:
    text, name = _inequality(assumption), quote(assumption.variable)
    greater, lesser = ({each.variable: meaning(str(each.value)) for each in side.world} for side in assumption[:2])
    if assumption.variable != assumption.lesser.variable or greater.keys() != lesser.keys():
        raise DocalcError(f"Both sides of {text} must be one variable, with the same variables in their subscripts.")
    if hidden := sorted(graph.latent.intersection([assumption.variable, *greater])):
        raise DocalcError(f"{text} names the latent {listing(hidden)}. State it of observed variables.")
    if assumption.variable in greater:
        raise DocalcError(f"{text} sets {name} itself, so it says nothing of any unit. {_FORMS}")
    if not (changed := [each for each in greater if greater[each] != lesser[each]]):
        raise DocalcError(f"Both sides of {text} have the same settings, so it says nothing. {_FORMS}")
    if not (graph.undirected or graph.cycle or restricted(graph.admg, assumption)):
        raise DocalcError(
            f"{text} says nothing in this graph, where {listing(map(quote, changed))} cannot change {name}: "
            "both sides are equal for every unit. Add the missing edge, or leave the assumption out."
        )


def _inequality(assumption: Monotonicity) -> str:
    return " >= ".join(map(printed_event, assumption[:2]))


def stated(assumptions: Assumptions) -> list[str]:
    """Each assumption as `assume` takes it."""
    monotone = [
        _inequality(each) + f" where {' < '.join(map(quote, each.order))}" * bool(each.order)
        for each in assumptions.monotone
    ]
    return [LINEAR] * assumptions.linear + monotone


def premises(monotone: Iterable[Monotonicity], states: Mapping[str, Sequence[str]] = {}) -> list[str]:
    """What a result takes for granted, in a sentence or none."""
    parts = [f"{text} for every unit" for text in stated(Assumptions(monotone=tuple(monotone)))]
    parts += [f"{quote(name)} has no states but {listing(map(quote, each))}" for name, each in states.items()]
    return [f"It is assumed that {', and that '.join(parts)}."] if parts else []


def declarations(states: Mapping[str, Sequence[str]]) -> str:
    """The statements by which a graph's text declares these states."""
    return "; ".join(f"{quote(name)} [states={quote(','.join(own), always=True)}]" for name, own in states.items())


def used(problem: Problem[MixedGraph], lines: Iterable[Line]) -> tuple[list[Monotonicity], dict[str, tuple[str, ...]]]:
    """The monotonicity and the declared states without which these lines do not hold."""
    if not (lines := [line for line in lines if line.rule in ("monotonicity", "states")]):
        return [], {}
    monotone, graph = list(problem.assumptions.monotone), MixedGraph(problem.graph.nodes, problem.graph.edges)
    named = {each.variable for each in monotone}.union(
        *[line.before.variables() | line.after.variables() for line in lines]
    )
    states = {name: each for name, each in problem.graph.states.items() if name in named}

    def enough(assumed: list[Monotonicity], declared: dict[str, tuple[str, ...]]) -> bool:
        graph.states = declared
        try:
            for line in lines:
                if (step := Step(line.rule, (), line.after)).rule == "states":
                    check_states(graph, line.before, step)
                else:
                    check_monotonicity(graph, assumed, line.before, step)
        except Rejected:
            return False
        return True

    monotone = irredundant(monotone, lambda rest: enough(rest, states))
    return monotone, dict(irredundant(states.items(), lambda rest: enough(monotone, dict(rest))))
