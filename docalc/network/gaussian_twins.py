"""A counterfactual on a Gaussian network, as an ordinary question about the copies of its nodes.

A continuous node adds the same noise to its mean in every world. The discrete nodes have a twin network of their own.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from docalc.errors import DocalcError, NotIdentifiable
from docalc.kernel.bits import members
from docalc.kernel.graph import Admg
from docalc.kernel.terms import Event, Expectation, Symbol, Term
from docalc.kernel.worlds import Copy, Setting, Worlds, subscripted
from docalc.network.network import Network
from docalc.numeric.conditioning import Equation, Regression
from docalc.numeric.scalars import continuous_value
from docalc.numeric.table import Array, require_cells, state_index
from docalc.syntax.expressions import require_set_once
from docalc.syntax.printer import printed, printed_event


class Question(NamedTuple):
    """The equations in each possible setting of the discrete nodes, and the names of what is seen and asked."""

    prior: Array
    codes: Mapping[str, Any]  # for each discrete outcome, the place of its state in each setting
    equations: Mapping[str, Equation]
    seen: Mapping[str, float]
    asked: Sequence[str]


def outcome_name(event: Event) -> str:
    return printed_event(event._replace(value=None)) if event.world else event.variable


def worlds_of(term: Term, graph: Admg, states: Mapping[str, Sequence[str]]) -> tuple[Worlds, list[Setting]]:
    """The copies given the conditions, and what each outcome is."""

    def spelled(event: Event) -> Event:
        name, value, world = event
        if isinstance(value, str) and name in states:
            value = states[name][state_index(name, states[name], value)]
        elif isinstance(value, str):
            value = repr(continuous_value(name, value) + 0.0)
        return Event(name, value, tuple(map(spelled, world)))

    require_set_once(term)
    term = subscripted(term)
    outcome = [*map(spelled, term.outcome)]
    worlds = Worlds(graph, map(spelled, term.given), outcome)
    return worlds, [*map(worlds.setting, outcome)]


def twin_question(
    term: Term, worlds: Worlds, outcome: Sequence[Setting], discrete: Network | None, regression: Regression
) -> Question:
    names, states = worlds.graph.names, discrete.states if discrete else {}
    copies = [copy for node, each in worlds.copies.items() if names[node] not in states for copy in each]
    used = dict.fromkeys([*outcome, *(parent for copy in copies for parent in copy.parents)])
    free = [each for each in used if isinstance(each, Copy) and names[each.node] in states]
    shape = [len(states[names[copy.node]]) for copy in free]
    width = (len(outcome) + len(worlds.values) + 2) * (len(outcome) + 2 * len(copies)) + len(free)
    require_cells([prod(shape), width], "the mixture of normals", "Give values to more discrete variables.")
    prior = _prior(worlds, free, discrete).ravel() if discrete else np.ones(1)
    cells = np.flatnonzero(prior * (not worlds.clashes))
    drawn = dict[Setting, Any](zip(free, np.unravel_index(cells, shape or [1]), strict=False))

    def codes(name: str, setting: Setting) -> Any:
        return np.full(len(cells), states[name].index(setting)) if isinstance(setting, str) else drawn[setting]

    # A name with a space is printed in quotes, so the keys that have one are free.
    keys = dict[Setting, str]()
    equations: dict[str, Equation] = {}
    informed = {copy for copy in copies if copy in worlds.values}
    for copy in reversed(copies):
        if copy in informed:
            informed.update(parent for parent in copy.parents if isinstance(parent, Copy))
    for node, own in worlds.copies.items():
        name, variances = names[node], []
        for copy in own if name not in states else ():
            settings = dict(zip(map(names.__getitem__, members(worlds.graph.parents[node])), copy.parents, strict=True))
            parents, rows = regression(name, {p: codes(p, at) for p, at in settings.items() if p in states})
            known = np.array([float(at) if isinstance(at := settings[p], str) else np.nan for p in parents])
            slopes, variance, unknown = rows[:, 1:-1], rows[:, -1:], np.isnan(known)
            inputs = [keys[settings[parent]] for parent, wanted in zip(parents, unknown, strict=True) if wanted]
            columns = [rows[:, :1] + slopes @ np.nan_to_num(known)[:, None], slopes[:, unknown], variance]
            if len(own) > 1:
                equations.setdefault(noise := f"noise of {name}", ((), np.array([[0.0, 1.0]])))
                inputs, columns = [*inputs, noise], [*columns[:2], np.sqrt(variance), 0 * variance]
            keys[copy] = printed_event(Event(name, None, copy.world))
            equations[keys[copy]] = inputs, np.hstack(columns)
            variances.append(variance)
        only_means = isinstance(term, Expectation) or all(event.variable in states for event in term.outcome)
        if len(variances) > 1 and not (only_means and informed.isdisjoint(own)):
            _require_one_variance(term, name, np.hstack(variances))
    asked, outcomes = list[str](), {}
    for event, setting in zip(term.outcome, outcome, strict=True):
        if event.variable in states:
            outcomes[outcome_name(event)] = codes(event.variable, setting)
        elif isinstance(setting, str):
            asked.append(f"known outcome {len(asked)}")
            equations[asked[-1]] = (), np.array([[float(setting), 0.0]])
        else:
            asked.append(keys[setting])
    seen = {keys[copy]: float(str(value)) for copy, value in worlds.values.items() if copy in keys}
    return Question(prior[cells], outcomes, equations, seen, asked)


def _require_one_variance(term: Term, name: str, variances: Array) -> None:
    """Noise of two sizes is not one number added in both worlds, and nothing says how the two go together."""
    if ((variances > 0) & ~np.isclose(variances, variances.max(1, keepdims=True), rtol=1e-12, atol=0)).any():
        raise NotIdentifiable(
            f"{printed(term)} is not identifiable from the network. The variance of {name} differs between its"
            f" worlds, and the network does not say how one unit's noise carries over. Write the equation of {name}"
            " in a StructuralModel."
        )


def _prior(worlds: Worlds, free: Sequence[Copy], discrete: Network) -> Array:
    """The table of the free copies of discrete nodes, up to a factor, before any continuous value is seen."""

    def within(world: Sequence[Event]) -> tuple[Event, ...]:
        return tuple(each._replace(world=within(each.world)) for each in world if each.variable in discrete.states)

    names = worlds.graph.names
    given = within([Event(names[copy.node], value, copy.world) for copy, value in worlds.values.items()])
    if not free:
        return np.asarray(discrete.answers.twins.logs(Term(given), []) > -np.inf, float)
    asked = within([Event(names[c.node], Symbol(names[c.node], place), c.world) for place, c in enumerate(free)])
    try:
        return discrete.answers.table(Term(asked, (), given)).values
    except DocalcError as error:
        raise type(error)(f"The answer needs the discrete nodes in each of its worlds. {error}") from None
