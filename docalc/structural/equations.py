"""From the text of a model to a circuit for each variable."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from math import comb
from typing import Any, NamedTuple

from lark import Token, Tree

from docalc import limits
from docalc.errors import DocalcError, counted, listing, reworded, unknown_name
from docalc.kernel.recursion import Recursion, run
from docalc.structural.circuit import (
    MOST_STATES,
    ONE,
    UNDEFINED,
    ZERO,
    Node,
    both,
    choice,
    compared,
    constant,
    minus,
    node,
    operate,
)
from docalc.structural.noise import NOISES
from docalc.structural.values import parameter, spelled
from docalc.syntax.grammars import Syntax, point_at, unquote

MOST_CHARACTERS = 300_000
MOST_DRAWN = 5_000  # distributions in one model
_ALL_STATES = 50_000
_MOST_TRIALS = 500

# How many arguments each takes. 0 stands for one or more.
_FUNCTIONS = dict.fromkeys(["abs", "floor", "exp", "log", "sqrt", "sigmoid", "sin", "cos", "tanh"], 1) | {
    "min": 0,
    "max": 0,
}
_DISTRIBUTIONS = dict.fromkeys(NOISES, 2) | {
    "Exponential": 1,
    "Bernoulli": 1,
    "Binomial": 2,
    "DiscreteUniform": 2,
    "Categorical": 0,
}
_OPERATORS = "OR XOR AND IF SAME DIFFERENT LESS AT_MOST MORE AT_LEAST TIMES OVER MODULO POWER CARET"
_WORDS = dict.fromkeys(_OPERATORS.split(), "an operator") | {"QUOTED": "a name", "LABEL": "a label in quotes"}
_WORDS |= dict.fromkeys(["PLUS", "MINUS", "NOT", "TRUE", "FALSE", "LATENT"], "")
_SYNTAX = Syntax("model", None, _WORDS, quoting="Logic is written and, or, not. An odd name stands in `backticks`")


class Equation(NamedTuple):
    circuit: Node  # with a "variable" for each parent
    parents: tuple[str, ...]
    latent: bool
    start: int  # its place in the text


class Site(NamedTuple):
    """One call of a distribution."""

    variable: str
    name: str  # what a reader would call it
    shown: Node | None  # its value, or its standard form if its parameters vary; None if neither is one node


class Equations:
    """What a model's text says. A name that no equation defines is a parameter."""

    def __init__(self, text: str) -> None:
        limits.require(len(text), MOST_CHARACTERS, "characters in the model")
        with reworded(after="\nAn equation is written as in Y = 2*X + Normal(0, 1)."):
            statements = _SYNTAX.parse(text).children
        self.text = text
        self.sites: list[Site] = []
        self.parameters: set[str] = set()
        self.equations: dict[str, Equation] = {}
        self._defined: set[str] = set()
        self._states = 0
        if not statements:
            raise DocalcError("The model has no equations. Write some, as in X ~ Bernoulli(0.5); Y = not X.")
        for statement in statements:
            with self.at(statement.children[2].start_pos):
                if (name := _name(statement.children[1])) in self._defined:
                    raise DocalcError(f"{name} has two equations. To compare two values, write ==")
            self._defined.add(name)
        for statement in statements:
            self._read(*statement.children)
        try:
            TopologicalSorter({name: each.parents for name, each in self.equations.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1]
            with self.at(self.equations[cycle[0]].start):
                raise DocalcError(f"{cycle[0]} depends on itself, through {listing(cycle[1:])}") from None

    @contextmanager
    def at(self, place: int) -> Iterator[None]:
        """Put a caret under a place of the text, in any error from inside."""
        try:
            yield
        except DocalcError as error:
            raise DocalcError(f"Cannot use the model at {point_at(self.text, place, str(error).rstrip('.'))}") from None

    def _read(self, latent: Token | None, head: Tree[Token], sign: Any, body: Any) -> None:
        self._variable, self._parents, self._mentions, first = _name(head), dict[str, None](), 0, len(self.sites)
        circuit = run(self._visit(body))
        with self.at(sign.start_pos):
            if sign == "~" and not (body.data == "call" and _known(body.children[0]) in _DISTRIBUTIONS):
                raise DocalcError("~ takes one distribution. Write an equation with =, as in Y = 2*X + Normal(0, 1)")
        for place, site in enumerate(own := self.sites[first:]):
            number = f" {place + 1}" * (len(own) > 1)
            name = site.variable if site.shown is circuit else f"{site.name}{number} of {site.variable}"
            self.sites[first + place] = site._replace(name=name)
        self.equations[self._variable] = Equation(circuit, tuple(self._parents), bool(latent), sign.start_pos)

    def _visit(self, tree: Any) -> Recursion[Node]:
        token: Any = next(child for child in tree.children if isinstance(child, Token))
        if tree.data == "name":
            if (name := _name(tree)) not in self._defined:
                self.parameters.add(name)
                return constant(parameter(name))
            self._parents[name], self._mentions = None, self._mentions + 1
            return node("variable", value=name)
        args, keys, before = [], [], self._mentions
        for child in tree.children:
            if isinstance(child, Tree):
                if child.data == "chance":
                    key, _, child = child.children
                    keys.append(constant(spelled(_name(key))) if _is_name(key) else (yield self._visit(key)))
                args.append((yield self._visit(child)))
        with self.at(token.start_pos):
            if tree.data == "call":
                found = self._call(_known(token), args, keys, self._mentions > before)
            else:
                found = _operation(str(token), *args) if args else constant(spelled(unquote(str(token))))
            if found is UNDEFINED:
                raise DocalcError("this is undefined, or too large for floating point")
            return found

    def _call(self, name: str, args: Sequence[Node], keys: Sequence[Node], varies: bool) -> Node:
        wanted = (_FUNCTIONS | _DISTRIBUTIONS)[name]
        if len(args) != (wanted or len(args) or 1):
            raise DocalcError(f"{name} takes {counted(wanted, 'argument') if wanted else 'arguments'}")
        if keys and (name != "Categorical" or len(keys) < len(args)):
            raise DocalcError("only Categorical names its states, and then all of them: Categorical(a: 0.2, b: 0.8)")
        if name in _FUNCTIONS:
            return operate(name, *args) if wanted else reduce(lambda one, other: operate(name, one, other), args)
        limits.require(len(self.sites) + 1, MOST_DRAWN, "distributions in the model")
        site = 1 << len(self.sites)
        if name not in NOISES:
            states, chances = _chances(name, args, keys)
            self._states += len(states)
            limits.require(self._states, _ALL_STATES, "states in all the distributions of the model")
            if (found := choice(site, states, chances)) is UNDEFINED:
                raise DocalcError("chances lie between 0 and 1, and those of a Categorical add up to 1")
            self.sites.append(Site(self._variable, "the noise", None if varies or found.constant else found))
            return found
        noise = node(name, site=site)
        if name == "Exponential":
            scale, shift = operate("scale", operate("/", ONE, args[0])), ZERO
        else:
            scale, shift = operate("scale", minus(args[1], args[0]) if name == "Uniform" else args[1]), args[0]
        if scale is UNDEFINED:
            raise DocalcError(f"the parameters of {name} give it no spread of 0 or more")
        found = operate("+", shift, operate("*", scale, noise))
        self.sites.append(
            Site(self._variable, *(("the standardised noise", noise) if varies else ("the noise", found)))
        )
        return found


def _chances(name: str, args: Sequence[Node], keys: Sequence[Node]) -> tuple[list[Any], Sequence[Node]]:
    """The states of a finite distribution, and the chance of each."""
    if name == "Categorical":
        keys, chances = keys or [*map(constant, range(len(args)))], args
        if len(set(keys)) < len(keys) or not all(key.constant for key in keys):
            raise DocalcError("the states of a Categorical are constants that differ")
    elif name == "DiscreteUniform":
        low, high = (_whole(arg, "the ends of a DiscreteUniform") for arg in args)
        limits.require(high - low + 1, MOST_STATES, "states")
        keys = [*map(constant, range(low, high + 1))]
        chances = [operate("/", ONE, constant(len(keys)))] * len(keys) if keys else []
    else:
        n, p = _whole(args[0], "the trials of a Binomial") if name == "Binomial" else 1, args[-1]
        limits.require(n, _MOST_TRIALS, "trials")
        keys, q = [*map(constant, range(n + 1))], minus(ONE, p)
        powers = [[ONE if k == 0 else operate("**", base, constant(k)) for k in range(n + 1)] for base in (p, q)]
        chances = [
            operate("*", constant(comb(n, k)), operate("*", powers[0][k], powers[1][n - k])) for k in range(n + 1)
        ]
    limits.require(len(keys), MOST_STATES, "states")
    return [key.value for key in keys], chances


def _whole(arg: Node, what: str) -> int:
    if not arg.constant or getattr(arg.value, "denominator", None) != 1:
        raise DocalcError(f"{what} must be given as whole numbers")
    return int(arg.value)


def _operation(sign: str, *args: Node) -> Node:
    def truth(arg: Node) -> Node:
        return operate("if", arg, ONE, ZERO) if arg.operation == "variable" else operate("!=", arg, ZERO)

    match sign, args:
        case "if", (then, test, otherwise):
            return operate("if", test, then, otherwise)
        case "not", (arg,):
            return operate("if", arg, ZERO, ONE)
        case "and", (one, other):
            return both(one, truth(other))
        case "or", (one, other):
            return operate("if", one, ONE, truth(other))
        case "xor", (one, other):
            return operate("!=", truth(one), truth(other))
        case "-", _:
            return minus(*(ZERO, *args)[-2:])
        case "+", (arg,):
            return arg
        case "^", (_, exponent):
            if not exponent.constant or exponent in (ZERO, ONE):
                raise DocalcError("^ may mean a power or an exclusive or. Write ** or xor")
            return operate("**", *args)
    return compared(sign, *args)


def _is_name(tree: Any) -> bool:
    return bool(tree.data == "name")


def _name(tree: Any) -> str:
    text = str(tree.children[0])
    return text[1:-1].replace("``", "`") if text[0] == "`" else text


def _known(token: str) -> str:
    """The function or the distribution that is meant, in any letter case."""
    names = [*_FUNCTIONS, *_DISTRIBUTIONS]
    if found := [name for name in names if name.lower() == token.lower()]:
        return found[0]
    raise unknown_name(str(token), names, "function or distribution", "a model")
