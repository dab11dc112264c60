"""Proofs as plain data, and their replay.

A step is sound when the part that it rewrites keeps its value, at all values of its symbols and in every positive
model of the graph. The kernel works out each line itself, so nothing else in the line can change.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from docalc.kernel.axioms import AXIOMS, Identity, renaming
from docalc.kernel.binding import Place, part_at, replace_at, substitute
from docalc.kernel.errors import Rejected, require
from docalc.kernel.graph import Admg
from docalc.kernel.terms import Event, Expr, Indicator, Slope, Symbol


class Instance(NamedTuple):
    """The subject of an earlier chain, with values for some of its symbols. It holds for all values."""

    lemma: Expr
    values: tuple[tuple[Symbol, Symbol | str], ...]


class Residual(NamedTuple):
    """A variable less each slope times its cause: Y - Coef(X, Y) X."""

    variable: str
    slopes: tuple[Slope, ...] = ()


class Uncorrelated(NamedTuple):
    """Given the covariates, the instruments are uncorrelated with the residual less some multiples of the proxies."""

    residual: Residual
    instruments: tuple[Residual, ...]
    covariates: tuple[str, ...] = ()
    proxies: tuple[Residual, ...] = ()


class Step(NamedTuple):
    rule: str
    place: Place  # of the part that is rewritten, in the line before
    after: Expr  # what that part becomes
    witness: tuple["Chain", ...] = ()  # for an axiom: single identities that lead both sides to one expression
    world: tuple[Event, ...] = ()  # for a counterfactual rule: further events, with which its evidence can occur
    heading: str = ""  # a title for readers
    instance: Instance | None = None  # for a lemma that is cited at some values
    grounds: tuple[Uncorrelated, ...] = ()  # for a rule of linear models


class Chain(NamedTuple):
    """A run of equations. It proves that its subject equals its last line, and later chains may cite that."""

    subject: Expr
    steps: tuple[Step, ...]


class Separation(NamedTuple):
    """(left ⊥ right | given) in the graph without the edges into `over` and those out of `under`."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    given: tuple[str, ...] = ()
    over: tuple[str, ...] = ()
    under: tuple[str, ...] = ()


class Line(NamedTuple):
    """An accepted step: `left` is the subject of its chain, and `right` the whole line after it."""

    left: Expr
    right: Expr
    before: Expr
    after: Expr
    rule: str
    place: Place
    heading: str
    separation: Separation | None
    instance: Instance | None = None
    grounds: tuple[Uncorrelated, ...] = ()


Rule = Callable[[Admg, Expr, Step], Separation | None]  # accepts that the step may rewrite that part, or raises


def replay(graph: Admg, chains: Sequence[Chain], rules: Mapping[str, Rule]) -> tuple[dict[Expr, Expr], list[Line]]:
    """What each subject has been proved equal to, and the lines on the way. Raises Rejected at the first bad step."""
    proved: dict[Expr, Expr] = {}
    lines: list[Line] = []
    for subject, steps in chains:
        line = subject
        for step in steps:
            try:
                require(subject not in proved, "an earlier chain has the same subject.")
                before, after, separation = part_at(line, step.place), step.after, None
                inside = step.place and isinstance(part_at(line, step.place[:-1]), Indicator)
                require(not inside, "an indicator holds one symbol, which no step rewrites.")
                if step.rule == "lemma":
                    require(_cites(proved, before, step), "no earlier lemma says that {} is {}.", before, after)
                else:
                    require(step.rule in rules, "there is no rule {}. The rules are {}.", repr(step.rule), [*rules])
                    separation = rules[step.rule](graph, before, step)
            except Rejected as fault:
                raise Rejected("Step {} is wrong: {}", len(lines) + 1, fault) from None
            line = replace_at(line, step.place, after)
            reasons = separation, step.instance, step.grounds
            lines.append(Line(subject, line, before, after, step.rule, step.place, step.heading, *reasons))
        proved[subject] = line
    return proved, lines


def _cites(proved: Mapping[Expr, Expr], before: Expr, step: Step) -> bool:
    if step.instance:
        lemma, values = step.instance.lemma, dict(step.instance.values)
        if lemma not in proved or any(isinstance(new, Symbol) and new[0] != old[0] for old, new in values.items()):
            return False
        proved = {substitute(lemma, values): substitute(proved[lemma], values)}
    return any(a in proved and renaming(proved[a], b) for a, b in ((before, step.after), (step.after, before)))


def _by_identity(identities: Sequence[Identity], graph: Admg, before: Expr, step: Step) -> None:
    holds = any(identity(before, step.after) or identity(step.after, before) for identity in identities)
    require(holds, "{} does not turn {} into {}.", step.rule, before, step.after)


def _by_axiom(graph: Admg, before: Expr, step: Step) -> None:
    graph.mask(step.after.variables())
    if not step.witness:
        return _by_identity(AXIOMS[step.rule], graph, before, step)
    proved, _ = replay(
        graph, step.witness, {each.__name__: partial(_by_identity, [each]) for each in AXIOMS[step.rule]}
    )
    meet = proved.get(before, before) == proved.get(step.after, step.after)
    require(meet, "the witness does not lead from {} to {}.", before, step.after)


AXIOM_RULES: dict[str, Rule] = dict.fromkeys(AXIOMS, _by_axiom)
