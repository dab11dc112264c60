"""Soft evidence, as an observed child of each variable that it is about (Pearl's virtual evidence).

Jeffrey's rule gives the distribution that a variable must end with. It is turned into the likelihood that leads there.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from docalc.data.labels import match_state
from docalc.errors import DocalcError, listing
from docalc.expr.places import transform
from docalc.kernel.terms import Event, Expr, Term, plain
from docalc.network.answers import Answers
from docalc.numeric.cpts import ROUNDING, Cpt, parent_graph, require_unique
from docalc.numeric.scalars import finite
from docalc.numeric.table import Array

Soft = Mapping[str, Mapping[Any, float]] | None  # for some variables, a number for each state

_MOST_ROUNDS = 1000
_SETTLED = 1e-12


class Informed(NamedTuple):
    """A network with the children, the events in which they are observed, and the variables under Jeffrey's rule."""

    answers: Answers
    events: tuple[Event, ...] = ()
    revised: tuple[str, ...] = ()

    def conditioned(self, query: Expr) -> Expr:
        """The query with the evidence among the conditions of every term."""
        if not self.events:
            return query
        return transform(query, lambda part: self.term(part) if isinstance(part, Term) else part)

    def term(self, term: Term) -> Term:
        dag = self.answers.graph.admg
        if causes := dag.mask(event.variable for event in term.do) & dag.ancestors(dag.mask(self.revised)):
            name = dag.named(causes)[0]
            raise DocalcError(
                f"do({name}) changes a distribution that jeffrey= fixes. If that one holds before the intervention,"
                f" use a subscript, as in Y_{{{name}=1}}. For evidence from after it, give a likelihood."
            )
        return type(term)(term.outcome, term.do, term.given + self.events)


def informed(answers: Answers, likelihood: Soft, jeffrey: Soft) -> Informed:
    weights, targets = _vectors(answers, likelihood, "likelihood"), _vectors(answers, jeffrey, "jeffrey")
    require_unique([*weights, *targets], "The variables of likelihood and jeffrey")
    found = _with_children(answers, weights)
    if not targets:
        return found
    for name, target in targets.items():
        if abs(target.sum() - 1) > ROUNDING:
            raise DocalcError(
                f"jeffrey= takes the new distribution of {name}, but its numbers add up to {target.sum():g}. For the"
                " chance of an observation in each state, use likelihood=."
            )
    joint = found.answers.table(Term(map(plain, targets), (), found.events)).values
    return _with_children(answers, weights | _fitted(joint, targets))._replace(revised=tuple(targets))


def _vectors(answers: Answers, given: Soft, what: str) -> dict[str, Array]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(each, Mapping) for each in given.values()):
        raise DocalcError(f'{what} takes a number for each state, as in {{"X": {{"no": 0.2, "yes": 0.8}}}}.')
    names = [*map(answers.name, given)]
    require_unique(names, f"The variables of {what}")
    found = {}
    for name, numbers in zip(names, given.values(), strict=True):
        states = answers.states(name)
        labels = [match_state(str(label), states, name) for label in numbers]
        require_unique(labels, f"The states of {name} in {what}")
        if lacking := [state for state in states if state not in labels]:
            raise DocalcError(f"{what} needs a number for each state of {name}. Add {listing(lacking)}.")
        by_state = dict(zip(labels, map(finite, numbers.values()), strict=True))
        found[name] = np.array([by_state[state] for state in states], float)
        if not (found[name].min() >= 0 and found[name].any()):
            raise DocalcError(f"The numbers for {name} in {what} must be finite, 0 or more, and not all 0.")
    return found


def _fitted(joint: Array, targets: Mapping[str, Array]) -> dict[str, Array]:
    """Likelihoods under which the joint has all these margins at once, by iterative proportional fitting."""
    weights = {name: np.ones(len(target)) for name, target in targets.items()}
    for _ in range(_MOST_ROUNDS):
        gap = 0.0
        for axis, (name, target) in enumerate(targets.items()):
            others = tuple(other for other in range(joint.ndim) if other != axis)
            margin, wanted = joint.sum(others), target / target.sum()
            ratio = np.divide(wanted, margin, out=np.zeros(len(wanted)), where=margin > 0)
            joint, gap = joint * np.expand_dims(ratio, others), max(gap, abs(margin - wanted).max())
            weights[name] *= ratio
            weights[name] /= weights[name].max() or 1
        if gap < _SETTLED:
            return weights
    raise DocalcError(
        f"No revision of the network was found that gives {listing(targets)} the chances in jeffrey=. They may need"
        " states, or combinations of states, that it rules out."
    )


def _with_children(answers: Answers, weights: Mapping[str, Array]) -> Informed:
    if not weights:
        return Informed(answers)
    cpts, edges = dict(answers.cpts), []
    labels = {name: tuple(answers.states(name)) for name in cpts}
    for name, weight in weights.items():
        child = f"evidence on {name}"
        while child in answers.graph.admg.number:
            child += "_"
        seen = weight / weight.max() / 2  # below 1, so that a row is certain only where the likelihood is 0
        cpts[child], labels[child] = Cpt((name,), np.stack([1 - seen, seen], -1)), ("unseen", "seen")
        edges.append((name, child))
    graph = answers.graph.replace(directed=[*answers.graph.directed, *edges])
    larger = Answers(cpts, labels, parent_graph(cpts).admg, graph, answers.confounded)
    return Informed(larger, tuple(Event(child, "seen") for _, child in edges))
