"""A formula as Python source that needs numpy alone."""

import keyword
import textwrap
from collections.abc import Sequence
from string import ascii_letters
from typing import NamedTuple

from docalc import limits
from docalc.errors import DocalcError
from docalc.export.arguments import Arguments
from docalc.expr.places import open_symbols
from docalc.expr.pooling import Pool, pooling_weights
from docalc.kernel.terms import (
    Addition,
    Additive,
    Covariance,
    Determinant,
    Expr,
    Indicator,
    Number,
    Product,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
    factors,
)
from docalc.numeric.evaluate import axis_name
from docalc.numeric.plan import plan
from docalc.numeric.table import TABLE_AXES
from docalc.syntax.printer import printed
from docalc.text import printable

_ONE_CALL = 4  # factors; more are multiplied in a planned order
_HELPERS = {
    "einsum": '''def einsum(axes, *arrays):
    """np.einsum, in which an undefined cell (NaN) counts only where its weight is not 0."""
    known = [np.where(np.isnan(array), 0.0, array) for array in arrays]
    values, reached, defined = (
        np.einsum(axes, *each, optimize=True)
        for each in (known, [1.0 * np.not_equal(a, 0) for a in arrays], [1.0 * (a != 0) for a in known])
    )
    return np.where(reached > defined, np.nan, values)[()]''',
    "divide": '''def divide(top, bottom):
    """A division by 0 is undefined."""
    return top / np.where(np.equal(bottom, 0), np.nan, bottom)''',
}


class _Operand(NamedTuple):
    code: str
    axes: Sequence[Symbol]


def numpy_source(formula: Expr, whole: Expr, name: str) -> str:
    """A module that defines one function, whose arguments and result are those of `formula.compile()`.

    `whole` is the formula with its idle symbols pooled.
    """
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
        raise DocalcError(f"{name!r} cannot name a Python function. Use letters, digits and underscores.")
    if name in ("np", *_HELPERS):
        raise DocalcError(f"The source needs the name {name!r} itself. Choose another.")
    arguments = Arguments(whole)
    axes = open_symbols(whole)
    body = _Body(arguments, axes)
    lines = body.write(whole)
    about = [
        part for line in printed(formula).splitlines() for part in textwrap.wrap(line, 100, break_long_words=False)
    ]
    about.append("")
    for argument, term, symbols in zip(body.names, arguments.terms, arguments.axes, strict=True):
        about.append(f"{argument}: {'the values of ' * isinstance(term, Value)}{printed(term)}, {_over(symbols)}")
    if idle := formula.free - whole.free:
        about += ["", f"Any value of {', '.join(map(axis_name, sorted(idle)))} serves, so they are pooled."]
    about += ["", f"Returns {_over(axes)}."]
    docstring = "\n".join([printable(line).replace("\\", "\\\\").replace('"""', r"\"\"\"") for line in about])
    inside = textwrap.indent("\n".join([f'"""{docstring}\n"""', *lines]), "    ")
    parameters = ", ".join(body.names)
    if len(parameters) > 90:
        parameters = "".join(f"\n    {argument}," for argument in body.names) + "\n"
    helpers = [code for helper, code in _HELPERS.items() if any(f"{helper}(" in line for line in lines)]
    return "\n\n\n".join(["import numpy as np", f"def {name}({parameters}):\n{inside}", *helpers]) + "\n"


def _over(symbols: Sequence[Symbol]) -> str:
    return printable(f"an array indexed [{', '.join(map(axis_name, symbols))}]") if symbols else "a number"


class _Body:
    """One statement for each sum, product, ratio and difference, so that a shared part is worked out once."""

    def __init__(self, arguments: Arguments, axes: Sequence[Symbol]) -> None:
        self._arguments, self.names = arguments, arguments.names()
        self._rank = {symbol: place for place, symbol in enumerate(axes)}
        self._statements: list[_Operand] = []
        self._sizes = {
            symbol.variable: f"np.shape({name})[{axis}]"
            for name, symbols in zip(self.names, arguments.axes, strict=True)
            for axis, symbol in enumerate(symbols)
        }

    def write(self, whole: Expr) -> list[str]:
        parts = list(whole.parts())
        needed = {id(whole)} | {id(child) for part in parts if type(part) is not Sum for child in part.children}
        done: dict[int, _Operand] = {}
        for part in parts:
            axes = self._ordered(part.free)
            if isinstance(part, Term | Value | Covariance | Slope):
                done[id(part)] = self._argument(part)
            elif isinstance(part, Number):
                done[id(part)] = _Operand(f"{part.value:f}" if part.value % 1 else str(int(part.value)), [])
            elif isinstance(part, Pool):
                weights, (code, over) = list(map(self._argument, pooling_weights(part.symbols))), done[id(part.body)]
                total, weight = (
                    self._contract([_Operand(each, over), *weights], axes).code
                    for each in (f"np.nan_to_num({code})", f"1.0 - np.isnan({code})")
                )
                done[id(part)] = self._state(f"divide({total}, {weight})", axes)
            elif isinstance(part, Sum):
                # Summing over a symbol that the body lacks multiplies by the number of its states.
                counts = [_Operand(self._sizes[s.variable], []) for s in part.symbols if s not in part.body.free]
                done[id(part)] = self._contract([*[done[id(each)] for each in factors(part.body)], *counts], axes)
            elif isinstance(part, Product):
                if id(part) in needed:
                    done[id(part)] = self._contract([done[id(each)] for each in part.children], axes)
            elif isinstance(part, Determinant):
                rows = part.rows([done[id(each)].code for each in part.children])
                done[id(part)] = self._state(f"np.linalg.det([[{'], ['.join(map(', '.join, rows))}]])", axes)
            elif isinstance(part, Indicator):
                values, over = done[id(part.children[0])]
                done[id(part)] = self._state(f"1.0 * (np.asarray({values}) {part.relation} {part.bound:f})", over)
            else:
                left, right = (self._aligned(done[id(side)], axes) for side in part.children)
                sign = "+" if isinstance(part, Addition) else "-"
                code = f"{left} {sign} {right}" if isinstance(part, Additive) else f"divide({left}, {right})"
                done[id(part)] = self._state(code, axes)
        if not whole.children:
            self._state(self._aligned(done[id(whole)], axes), axes)
        *steps, last = self._statements
        lines = [f"t{number} = {code}  # {_over(over)}" for number, (code, over) in enumerate(steps, 1)]
        return [*lines, f"return {last.code}"]

    def _argument(self, leaf: Expr) -> _Operand:
        place, symbols = self._arguments.use(leaf)
        return _Operand(self.names[place], symbols)

    def _ordered(self, symbols: frozenset[Symbol]) -> list[Symbol]:
        return sorted(symbols, key=lambda symbol: (self._rank.get(symbol, len(self._rank)), symbol))

    def _state(self, code: str, axes: Sequence[Symbol]) -> _Operand:
        self._statements.append(_Operand(code, axes))
        return _Operand(f"t{len(self._statements)}", axes)

    def _contract(self, operands: list[_Operand], keep: Sequence[Symbol]) -> _Operand:
        if len(operands) <= _ONE_CALL:
            return self._state(_einsum(operands, keep), keep)
        symbols = sorted({symbol for operand in operands for symbol in operand.axes})
        number = {symbol: place for place, symbol in enumerate(symbols)}
        *scopes, kept = (tuple([number[s] for s in axes]) for axes in [*[each.axes for each in operands], keep])
        # The sizes are not known yet, so the plan is for two states each.
        for taken, axes in plan(scopes, kept, [2] * len(symbols)):
            over = [symbols[axis] for axis in axes]
            operands.append(self._state(_einsum([operands[place] for place in taken], over), over))
        return operands[-1]

    def _aligned(self, operand: _Operand, axes: Sequence[Symbol]) -> str:
        """Code for the operand that broadcasts against an array with these axes."""
        own, code = [symbol for symbol in axes if symbol in operand.axes], operand.code
        if own != list(operand.axes):
            code = _einsum([operand], own)
        elif code in self.names:
            code = f"np.asarray({code})"
        if own == list(axes[len(axes) - len(own) :]):
            return code
        return f"{code}[{', '.join(':' if symbol in own else 'None' for symbol in axes)}]"


def _einsum(operands: Sequence[_Operand], keep: Sequence[Symbol]) -> str:
    symbols = sorted({symbol for operand in operands for symbol in operand.axes}, key=lambda symbol: symbol[::-1])
    limits.require(len(symbols), TABLE_AXES, "variables in one array", "Give more of them a value.")
    letters: dict[Symbol, str] = {}
    for symbol in symbols:
        own = symbol.variable.lower()[:1] + symbol.variable.upper()[:1] + symbol.variable[1:].lower()
        letters[symbol] = next(c for c in own + ascii_letters if c in ascii_letters and c not in letters.values())
    *inputs, output = ("".join([letters[s] for s in axes]) for axes in [*[each.axes for each in operands], keep])
    codes = ", ".join([operand.code for operand in operands])
    return f'einsum("{",".join(inputs)}->{output}", {codes})'
