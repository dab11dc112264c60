"""Solving an observed continuous variable for one of its noise terms.

No draw hits the value that a continuous variable was seen at. But the other noise terms leave just one value of this
one that does, and the density there, over the slope, is how well they explain the observation.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from docalc.kernel.recursion import Recursion, run
from docalc.structural.circuit import (
    ONE,
    ZERO,
    Evidence,
    Node,
    both,
    compared,
    constant,
    has_density,
    minus,
    operate,
    states,
)

_MOST_STEPS = 2_000  # in the search for one observation's noise


class Solution(NamedTuple):
    """Where the condition holds, the observation comes about at this value of the noise.

    With no noise, the variable does not depend on any that may be solved for there, and the solution is of no use.
    """

    condition: Node
    noise: Node | None
    value: Node = ZERO
    slope: Node = ONE  # of the observed variable against the noise, up to its sign


class Observation(NamedTuple):
    observed: Node
    value: Node
    ways: Sequence[Solution] | None  # None if it is not solved for a noise


def solutions(observed: Node, value: Node, free: int) -> list[Solution] | None:
    """For the sites in `free`, under conditions that exclude each other. None if the value may have a probability."""
    steps = iter(range(_MOST_STEPS))

    def solve(part: Node, target: Node, free: int, so_far: Solution) -> Recursion[list[Solution] | None]:
        if not has_density(part):
            if has_density(target):
                return [so_far]
            return None if 1 in states(both(so_far.condition, operate("==", part, target))) else []
        if not part.continuous & free or next(steps, None) is None:
            return None
        if not part.args:
            return [so_far._replace(noise=part, value=target)]
        best = None
        for cases in _ways(part, target):
            found: list[Solution] | None = []
            for condition, arg, wanted, slope, held in cases:
                inner = Solution(both(so_far.condition, condition), None, slope=operate("*", so_far.slope, slope))
                more = yield solve(arg, wanted, free & ~held.sites, inner)
                found = None if found is None or more is None else found + more
            if found is not None and all(each.noise for each in found):
                return found
            best = best or found
        return best

    return run(solve(observed, value, free, Solution(ONE, None)))


def _ways(part: Node, target: Node) -> Iterator[list[tuple[Node, Node, Node, Node, Node]]]:
    """Each way to undo an operation, as its cases: a condition, an argument, its value, the slope, and what is held."""
    operation, args = part.operation, part.args
    if operation == "if":
        test, then, otherwise = args
        yield [
            (operate("!=", test, ZERO), then, target, ONE, test),
            (operate("==", test, ZERO), otherwise, target, ONE, test),
        ]
    elif operation == "exp":
        yield [(ONE, args[0], operate("log", target), target, ONE)]
    elif operation == "log":
        yield [(ONE, args[0], value := operate("exp", target), operate("/", ONE, value), ONE)]
    elif operation == "sqrt":
        yield [(ONE, args[0], operate("*", operate("scale", target), target), operate("/", constant(0.5), target), ONE)]
    elif operation == "sigmoid":
        rest = minus(ONE, target)
        yield [(ONE, args[0], operate("log", operate("/", target, rest)), operate("*", target, rest), ONE)]
    elif operation == "tanh":
        up, down = operate("+", ONE, target), minus(ONE, target)
        value = operate("*", constant(0.5), operate("log", operate("/", up, down)))
        yield [(ONE, args[0], value, operate("*", up, down), ONE)]
    elif operation == "/" and args[0].constant and args[0] is not ZERO:
        value = operate("/", args[0], target)
        yield [(ONE, args[1], value, operate("/", target, value), ONE)]
    elif operation == "/":
        yield [(ONE, args[0], operate("*", target, args[1]), operate("/", ONE, args[1]), args[1])]
    # The shallower argument comes first, as it is likely to be the variable's own noise.
    for arg, other in sorted([args, args[::-1]], key=lambda pair: pair[0].depth) if len(args) == 2 else ():
        if not has_density(arg):
            continue
        if operation == "+":
            yield [(ONE, arg, minus(target, other), ONE, other)]
        elif operation == "*" and other.constant:
            yield [(ONE, arg, operate("/", target, other), other, other)]
        elif operation == "*":
            zero = operate("==", other, ZERO)
            yield [
                (operate("!=", other, ZERO), arg, operate("/", target, other), other, other),
                (zero, ZERO, target, ONE, other),
            ]
        elif operation in ("min", "max") and other.constant and target.constant:
            beyond = compared("<" if operation == "min" else ">", target, other) is ONE
            yield from [[(ONE, arg, target, ONE, other)]] * beyond


def in_turn(evidence: Evidence) -> list[Observation]:
    """The evidence in an order in which solving for a noise leaves the observations before it as they are.

    Within that, the shallower come first, so that a simulation meets a series in the order of time.
    """
    waiting = [pair for pair in evidence if has_density(pair[0])]
    solved: dict[tuple[Node, Node], Sequence[Solution]] = {}  # from the last to the first
    while waiting:
        once = shared = 0
        for observed, _ in waiting:
            once, shared = once | observed.continuous, shared | once & observed.continuous
        before = len(solved)
        for pair in sorted(waiting, key=lambda pair: -pair[0].depth):
            if pair[0].continuous & ~shared and (ways := solutions(*pair, ~shared)) is not None:
                solved[pair] = ways
        if len(solved) == before:
            # One that cannot be solved even alone may be what holds up the others.
            waiting.remove(next((pair for pair in waiting if solutions(*pair, -1) is None), waiting[-1]))
        waiting = [pair for pair in waiting if pair not in solved]
    left = sorted([pair for pair in evidence if pair not in solved], key=lambda pair: pair[0].depth)
    found, later = list[Observation](), 0
    for (observed, value), own in solved.items():
        later |= sum({way.noise.site for way in own if way.noise})
        after = dict.fromkeys(pair for pair in left if pair[0].sites & later or pair[0].depth >= observed.depth)
        found += [*(Observation(*pair, None) for pair in reversed(after)), Observation(observed, value, own)]
        left = [pair for pair in left if pair not in after]
    return [*(Observation(*pair, None) for pair in left), *reversed(found)]
