"""Equations as circuits: operations on noise, in which equal parts are one object.

So what two worlds have in common is worked out once, and an operation on constants is a constant.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product
from math import isnan, prod
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from docalc.numeric.table import Codes
from docalc.structural.noise import NOISES
from docalc.structural.values import COMPARISONS, ON_ARRAYS, Value, applied, simplified, symbolic

MOST_STATES = 2_000
_MOST_CELLS = 20_000  # in the table of one operation
_MOST_SYMBOLIC = 64  # cells, where each takes sympy's time
WHOLE_CELLS = 25  # that take as long as one other cell
_fraction = lru_cache(MOST_STATES)(Fraction)
TOTAL_ROUNDING = 1e-6  # how far from 1 the chances of a choice may add up

Evidence = tuple[tuple["Node", "Node"], ...]  # nodes, each with the constant that it equals


class Support(NamedTuple):
    """The values that a node can take, and where its arguments are finite too, the place of each result among them."""

    states: tuple[Value, ...]
    table: Codes | None = None


class Node:
    """An operation and its arguments, or else one of these:

    - "constant" and "variable", whose `value` is the constant or the name;
    - a continuous noise, under the name of its distribution;
    - "choice", a draw among the states in `value`, whose arguments are their chances.

    Each noise and each choice has a `site`, which is one bit. The copies of a choice in other worlds keep it.
    """

    __slots__ = ("__weakref__", "args", "continuous", "depth", "operation", "site", "sites", "support", "value")
    support: Support | None  # set by `support`

    def __init__(self, operation: str, args: tuple["Node", ...], value: Value, site: int) -> None:
        self.operation, self.args, self.value, self.site = operation, args, value, site
        self.sites = site  # those that it depends on
        self.continuous = site if operation in NOISES else 0  # the continuous ones among them
        self.depth = 0
        for arg in args:
            self.sites |= arg.sites
            self.continuous |= arg.continuous
            self.depth = max(self.depth, arg.depth + 1)

    @property
    def constant(self) -> bool:
        return self.operation == "constant"


_NODES: "WeakValueDictionary[Any, Node]" = WeakValueDictionary()


def node(operation: str, args: Sequence[Node] = (), value: Value = None, site: int = 0) -> Node:
    key = operation, type(value), value, getattr(value, "error", 0), site, *map(id, args)
    return _NODES.get(key) or _NODES.setdefault(key, Node(operation, tuple(args), value, site))


def constant(value: Value) -> Node:
    return node("constant", value=Fraction(value) if isinstance(value, int) else value)


ZERO, ONE, UNDEFINED = constant(0), constant(1), constant(None)


def operate(operation: str, *args: Node) -> Node:
    if all(arg.constant for arg in args):
        return constant(applied(operation, *[arg.value for arg in args]))
    if operation == "if" and args[0].constant:
        return {0: args[2], 1: args[1], None: UNDEFINED}[applied("if", args[0].value, 1, 0)]
    if operation == "*" and ZERO in args:
        return ZERO
    if (unit := {"+": ZERO, "*": ONE}.get(operation)) in args:
        return args[args[0] is unit]
    if (operation in ("/", "**") and args[1] is ONE) or (operation == "if" and args[1] is args[2]):
        return args[operation == "if"]
    if (
        operation in ("==", "!=")
        and args[0].operation in COMPARISONS
        and args[1] is (ONE if operation == "==" else ZERO)
    ):
        return args[0]
    return node(operation, args)


def minus(one: Node, other: Node) -> Node:
    return operate("+", one, operate("*", constant(-1), other))


def both(one: Node, other: Node) -> Node:
    return operate("if", one, other, ZERO)


def compared(relation: str, one: Node, other: Node) -> Node:
    return operate(relation.replace(">", "<"), other, one) if ">" in relation else operate(relation, one, other)


def choice(site: int, states: Sequence[Value], chances: Sequence[Node]) -> Node:
    if all(chance.constant for chance in chances):
        if not are_chances(numbers := [chance.value for chance in chances]):
            return UNDEFINED
        if len(possible := [state for state, number in zip(states, numbers, strict=True) if number != 0]) == 1:
            return constant(possible[0])
    return node("choice", chances, tuple(states), site)


def are_chances(values: Sequence[Value]) -> bool:
    """Whether they make a distribution. Parameters are trusted to lie between 0 and 1."""
    if any(value is None or isinstance(value, str) or not (symbolic(value) or value > -1e-12) for value in values):
        return False
    total = simplified(sum(values))
    return not symbolic(total) and abs(total - 1) <= TOTAL_ROUNDING


def parts(roots: Iterable[Node], enter: Callable[[Node], object] = bool) -> list[Node]:
    """Each node under the roots once, after its arguments. A node that is not to be entered is left out."""
    found, seen, stack = [], set(), [(root, False) for root in roots][::-1]
    while stack:
        part, finished = stack.pop()
        if finished:
            found.append(part)
        elif part not in seen and enter(part):
            seen.add(part)
            stack += [(part, True), *[(arg, False) for arg in part.args[::-1]]]
    return found


def replaced(roots: Sequence[Node], new: Mapping[Node, Node]) -> list[Node]:
    """The roots with other nodes in place of some variables, or of some noises and choices."""
    done, sites = dict(new), sum({old.site for old in new})
    for part in parts(roots, lambda part: part not in new and part.args and (part.sites & sites or not sites)):
        args = [done.get(arg, arg) for arg in part.args]
        done[part] = choice(part.site, part.value, args) if part.site else operate(part.operation, *args)
    return [done.get(root, root) for root in roots]


def support(root: Node) -> Support | None:
    """None for a node that is continuous, or has too many states."""
    if not hasattr(root, "support"):
        for part in parts([root], lambda part: not hasattr(part, "support")):
            part.support = _support(part)
    return root.support


def _support(part: Node) -> Support | None:
    if not part.args:
        return Support((part.value,)) if part.constant else Support(part.value) if part.operation == "choice" else None
    given = [arg.support.states for arg in part.args if arg.support]
    symbols = any(symbolic(state) for states in given for state in states)
    if part.operation != "choice" and len(given) == len(part.args):
        shape = [*map(len, given)]
        if prod(shape) <= (_MOST_SYMBOLIC if symbols else _MOST_CELLS):
            results, table = (_whole_table if _is_whole(part) else _table)(part.operation, given)
            if len(results) <= MOST_STATES:
                return Support(results, np.reshape(table, shape))
    for label in (state for states in given for state in states if isinstance(state, str)):
        applied("+", label, label)  # which refuses it
    if part.operation == "choice":
        return Support((*part.value, None))
    return Support((Fraction(0), Fraction(1), None)) if part.operation in COMPARISONS else None


def _table(operation: str, given: Sequence[Sequence[Value]]) -> tuple[tuple[Value, ...], Any]:
    """The results in the order in which they first come, and the place of each cell's among them."""
    places: dict[Value, int] = {}
    table = [places.setdefault(applied(operation, *cell), len(places)) for cell in product(*given)]
    return tuple(places), table


def _whole_table(operation: str, given: Sequence[Sequence[Value]]) -> tuple[tuple[Value, ...], Any]:
    numbers = ([np.nan if state is None else float(state.numerator) for state in own] for own in given)
    cells = ON_ARRAYS[operation](*np.meshgrid(*numbers, indexing="ij", sparse=True)).ravel()
    results, firsts, table = np.unique(cells, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return tuple([None if isnan(x) else _fraction(x) for x in results[order].tolist()]), order.argsort()[table]


def _is_whole(part: Node) -> bool:
    """Whether a table is large, and on whole numbers so small that floats work it out exactly."""
    return (
        part.operation in ("+", "*", "min", "max")
        and prod(len(states(arg)) for arg in part.args) > _MOST_SYMBOLIC
        and all(
            x is None or (type(x) is Fraction and x.denominator == 1 and abs(x.numerator) < 2**26)
            for arg in part.args
            for x in states(arg)
        )
    )


def effort(part: Node) -> float:
    """The cells of a node's table, of which those in whole numbers count for little."""
    own = support(part)
    return 0 if not own or own.table is None else own.table.size / (WHOLE_CELLS if _is_whole(part) else 1)


def states(part: Node) -> tuple[Value, ...]:
    """Those of a finite node, and otherwise none."""
    return found.states if (found := support(part)) else ()


def has_density(part: Node) -> bool:
    """Whether a node may be continuous."""
    return bool(part.continuous) and not support(part)
