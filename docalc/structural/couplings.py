"""A finite distribution whose chances differ between worlds does not say how one unit's draws in them go together.

Each way to join them is a coupling. Draws with equal chances are one, and a certain draw needs no coupling.
Independent draws reach every unit that some coupling reaches, so what they make impossible is impossible under all.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial, reduce

from docalc.errors import DocalcError
from docalc.structural.circuit import ONE, ZERO, Evidence, Node, both, choice, operate, parts
from docalc.structural.exact import exact_means
from docalc.structural.finite import Inexact


class NeedsCoupling(Exception):
    def __init__(self, site: int) -> None:
        self.site = site


def joined(outcome: Node, evidence: Evidence) -> tuple[Node, Evidence]:
    """The same question with its draws joined, if its mean is the same under every coupling."""
    observed = parts(each for each, _ in evidence)
    every, seen = parts([*observed, outcome]), set(observed)
    first: dict[int, Node] = {}
    site = next((part.site for part in every if part.site and first.setdefault(part.site, part) is not part), None)
    if site is None:
        return outcome, evidence
    with suppress(Inexact, DocalcError):  # the latter if it depends on parameters
        new, copies = dict[Node, Node](), defaultdict[int, list[Node]](list)
        open_anywhere = open_in_evidence = ZERO  # whether a unit has two draws that nothing joins
        for part in every:
            args = [new[arg] for arg in part.args]
            if part.operation != "choice":
                new[part] = operate(part.operation, *args) if args else part
                continue
            new[part] = choice(part.site, part.value, args)
            for earlier in copies[part.site]:
                others = [new[arg] for arg in earlier.args]
                same = reduce(both, map(partial(operate, "=="), args, others))
                new[part] = operate("if", same, new[earlier], new[part])
                apart = operate("if", same, ZERO, both(_uncertain(args), _uncertain(others)))
                open_anywhere = operate("max", open_anywhere, apart)
            copies[part.site].append(part)
            if part in seen:  # the evidence comes first among the parts
                open_in_evidence = open_anywhere
        outcome, evidence = new[outcome], tuple((new[each], value) for each, value in evidence)
        not_zero, not_one = (operate("!=", outcome, each) for each in (ZERO, ONE))
        tests = [not_zero, not_one, open_in_evidence, both(open_anywhere, not_zero), both(open_anywhere, not_one)]
        chances = exact_means(tests, evidence)
        if chances is None or 0 in chances[:2] or (chances[2] == 0 and 0 in chances[3:]):
            return outcome, evidence
    raise NeedsCoupling(site)


def _uncertain(chances: list[Node]) -> Node:
    return operate("<", reduce(partial(operate, "max"), chances), ONE)
