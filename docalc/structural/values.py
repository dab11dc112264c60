"""The values that equations work on, and the operations on them: one at a time, and on arrays of draws.

A value is a Fraction, a float once a fraction would be irrational or too long, a label, an expression of sympy's in the
parameters, or None where it is undefined. Among draws, NaN is undefined.
"""

import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import floor, isfinite
from typing import Any, NoReturn

import numpy as np

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.kernel.labels import TRUTH

Value = Any

SYMBOLIC_TERMS = 300
_MOST_FUNCTIONS = 20  # in one expression, which sympy walks on Python's stack
_BITS = 256  # of a fraction that is kept exact
EPSILON = 2.0**-53  # the share of a float that one operation may round away
MARGIN = 8  # times its bound, within which a gap is put down to rounding
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Rounded(float):
    """A float with a bound on how far rounding has taken it from the true number."""

    error = 0.0


COMPARISONS: dict[str, Callable[..., Any]] = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
# What fractions do exactly, and with them sympy.
_RATIONAL: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "**": operator.pow,
    "abs": abs,
    "floor": floor,
    "min": min,
    "max": max,
}
ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "*": lambda a, b: np.where((a == 0) | (b == 0), 0, a * b),
    "/": np.divide,
    "%": np.mod,
    "**": lambda a, b: np.where(np.isnan(a + b), np.nan, np.power(a, b)),
    "if": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test != 0, a, b)),
    "scale": lambda a: np.where(a >= 0, a, np.nan),  # a parameter that must not be negative
    "sigmoid": lambda a: np.exp(-np.logaddexp(0, -a)),
    "min": np.minimum,
    "max": np.maximum,
    **{name: getattr(np, name) for name in ("abs", "floor", "exp", "log", "sqrt", "sin", "cos", "tanh")},
}


def rounding_error(operation: str, args: Sequence[Any], errors: Sequence[Any], result: Any) -> Any:
    """A running error bound: how far each argument's error moves the result, plus the operation's own rounding."""
    if operation == "if":
        return np.where(args[0] != 0, errors[1], errors[2])
    total = EPSILON * abs(result)
    if operation in ("+", "%"):
        return total + errors[0] + errors[1]
    for place, error in enumerate(errors if operation != "floor" else ()):
        step = MARGIN * error  # a smaller one might itself be rounded away
        moved = ON_ARRAYS[operation](*args[:place], args[place] + step, *args[place + 1 :])
        total = total + np.where(np.isfinite(moved), abs(moved - result) / MARGIN, 0)
    return total


def compare(relation: str, a: Any, b: Any, error: Any) -> Any:
    """Floats are equal if rounding, which is at most the `error`, can account for the gap."""
    return COMPARISONS[relation](np.where(abs(a - b) <= MARGIN * error, b, a), b)


def symbolic(value: Value) -> bool:
    return hasattr(value, "free_symbols")


def parameter(name: str) -> Value:
    import sympy

    return sympy.Symbol(name)


def spelled(label: str) -> Value:
    """The number that a label spells, or else the label."""
    text = TRUTH.get(label.lower(), label).replace("−", "-")
    if not (found := _DECIMAL.fullmatch(text)):
        return label
    limits.require(len(text), limits.NUMBER_DIGITS, "digits in a number")
    if abs(int((found[2] or "e0")[1:])) > 300 or not isfinite(float(text)):
        raise DocalcError(f"The number {text} is beyond the range of floating point.")
    return Fraction(text)


def label_of(value: Value) -> str:
    if isinstance(value, Fraction | float):
        return str(value) if isinstance(value, Fraction) and value.denominator == 1 else repr(float(value))
    return str(value)


def applied(operation: str, *values: Value) -> Value:
    """The result of one operation."""
    if operation == "if":
        test = applied("!=", values[0], Fraction(0)) if not isinstance(values[0], str) else _refuse_label(values[0])
        return None if test is None else values[1 if test else 2]
    if labels := [value for value in values if isinstance(value, str)]:
        if operation not in ("==", "!="):
            _refuse_label(labels[0])
        return None if None in values else Fraction(COMPARISONS[operation](*values))
    if operation == "*" and 0 in values:
        return Fraction(0)
    if None in values:
        return None
    if any(map(symbolic, values)):
        return _with_parameters(operation, values)
    if all(type(value) is Fraction for value in values):
        if operation == "scale":
            return values[0] if values[0] >= 0 else None
        exact = COMPARISONS.get(operation) or _RATIONAL.get(operation)
        if exact and (operation != "**" or (values[1].denominator == 1 and abs(values[1]) <= _BITS)):
            try:
                return _short(Fraction(exact(*values)))
            except (ZeroDivisionError, OverflowError):
                return None
    return _on_floats(operation, values)


@np.errstate(all="ignore")
def _on_floats(operation: str, values: Sequence[Value]) -> Value:
    args, errors = [*map(np.float64, values)], [*map(error_of, values)]
    if operation in COMPARISONS:
        return Fraction(bool(compare(operation, args[0], args[1], sum(errors))))
    if type(found := _short(float(ON_ARRAYS[operation](*args)))) is float:
        found = Rounded(found)
        found.error = float(rounding_error(operation, args, errors, found))
    return found


def error_of(number: Fraction | float) -> float:
    return number.error if isinstance(number, Rounded) else EPSILON * abs(float(number))


def _short(number: Fraction | float) -> Value:
    if isinstance(number, Fraction) and max(number.numerator.bit_length(), number.denominator.bit_length()) <= _BITS:
        return number
    number = float(number)
    return None if not isfinite(number) else Fraction(number) if number.is_integer() and abs(number) < 1e15 else number


def _refuse_label(label: str) -> NoReturn:
    raise DocalcError(f'The label {label!r} is used as a number. Compare with it instead, as in X == "{label}".')


def _with_parameters(operation: str, values: tuple[Value, ...]) -> Value:
    import sympy

    if operation in COMPARISONS:
        if symbolic(gap := simplified(values[0] - values[1])):
            raise needs_numbers(gap, f"Whether {values[0]} {operation} {values[1]} depends on the parameters")
        return applied(operation, gap, Fraction(0))
    if operation == "scale":
        return values[0]
    if operation in ("/", "%") and values[1] == 0:
        return None
    if operation in ("*", "/", "**"):
        # A product is written out in full, so its size is judged before it is.
        a, b = map(_size, values)
        if operation == "**":
            b = a ** min(int(_largest(values[1])), 64) * _largest(values[1])
        limits.require(a * b, 20 * SYMBOLIC_TERMS, "terms in a product of parameters", "Give them numbers.")
    functions = {"min": sympy.Min, "max": sympy.Max, "sigmoid": lambda a: 1 / (1 + sympy.exp(-a)), "floor": sympy.floor}
    function = functions.get(operation) or _RATIONAL.get(operation) or getattr(sympy, operation)
    return simplified(function(*values))


def _largest(exponent: Value) -> Any:
    """The largest number in an exponent, which sympy may split off and multiply out."""
    import sympy

    return max([1, *map(abs, exponent.atoms(sympy.Number))]) if symbolic(exponent) else max(1, abs(exponent))


def _size(value: Value) -> int:
    """The terms of an expression, roughly."""
    import sympy

    if not symbolic(value):
        return 2
    every = [*sympy.preorder_traversal(value)]
    functions = [part for part in every if part.is_Function or (part.is_Pow and not part.exp.is_Integer)]
    limits.require(len({*functions}), _MOST_FUNCTIONS, "functions of parameters", "Give some parameters numbers.")
    return sum([len(part.args) - 1 for part in every if part.is_Add], 1 + len(functions))


def simplified(value: Value) -> Value:
    """An expression as one fraction in lowest terms, so that 0 is seen to be 0. One without parameters is a number."""
    if not symbolic(value):
        return value
    import sympy

    value = value if value.is_Atom else sympy.cancel(value)
    if value.free_symbols:
        limits.require(_size(value), SYMBOLIC_TERMS, "terms in a symbolic answer", "Give some parameters numbers.")
        return value
    return Fraction(value.p, value.q) if value.is_Rational else float(value) if value.is_real else None


def readable(value: Value) -> Any:
    """The shorter of an expression's two usual forms, with factors such as 1 - p turned to be positive."""
    import sympy

    if not symbolic(value := simplified(value)):
        return sympy.Float(value) if isinstance(value, float) else sympy.Rational(Fraction(value))
    halves, factors = dict.fromkeys(value.free_symbols, sympy.S.Half), []
    for factor in sympy.Mul.make_args(sympy.factor(value)):
        base, power = factor.as_base_exp()
        turn = base.is_Add and power.is_Integer and base.xreplace(halves).is_negative
        factors += [(-base) ** power, sympy.S.NegativeOne**power] if turn else [factor]
    return min(sympy.Mul(*factors), value, key=sympy.count_ops)


def needs_numbers(value: Value, why: str) -> DocalcError:
    names = sorted(map(str, value.free_symbols))
    return DocalcError(
        f"{why}. No equation defines {listing(names)}: give a number, as in {names[0]} = 0.5, or a distribution."
        " If it stands for a condition of the query, give that a value."
    )
