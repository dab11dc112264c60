"""A formula as a function of its terms' arrays."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any, Generic, TypeVar

import numpy as np

from docalc.errors import DocalcError, listing
from docalc.export.arguments import Arguments
from docalc.expr.places import open_symbols
from docalc.kernel.terms import AtState, Covariance, Expr, Term, Value
from docalc.numeric.evaluate import Evaluation, axis_name
from docalc.numeric.table import Array, Table
from docalc.syntax.printer import printed

Public = TypeVar("Public")


class Function(Generic[Public]):
    """A formula as a Python function, which `Expression.compile` makes.

    It takes an array for each of its `terms`, by position or by name, and gives an array whose axes `axes` names.
    It averages over free symbols as `Expression.evaluate` does. NaN marks an undefined cell, in the arguments and in
    the result.

    With `data`, a data frame or a `Data` that holds one, it takes `models` in place of arrays, and gives a number or a
    Table. They are fitted models or functions, each under its term or the name of that term's outcome. The other terms
    are counted in the rows, and a sum against one of those is a mean over the rows.

    >>> function = dc.parse("Σ_Z P(Y=1 | Z) P(Z)").compile()
    >>> float(function(p_Z=[0.5, 0.5], p_Y_1_given_Z=[0.25, 0.75]))
    0.5
    >>> function(data={"Z": [0, 1, 1, 1], "Y": [0, 0, 1, 1]}, models={"Y": lambda rows: 0.25 + 0.5 * rows.Z})
    0.625
    """

    def __init__(self, formula: Expr, public: Callable[[Expr], Public]) -> None:
        self._formula, self._arguments = formula, Arguments(formula)
        self._public = public
        self.terms = tuple(map(public, self._arguments.terms))
        self.axes = tuple(map(axis_name, open_symbols(formula)))
        parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self._arguments.names()]
        self.__signature__ = Signature(parameters)

    def __call__(self, *arrays: Any, data: object = None, models: Mapping[Any, Any] | None = None, **named: Any) -> Any:
        if data is not None or models is not None:
            if arrays or named or data is None:
                raise DocalcError("The function takes either arrays, or data= with models=.")
            from docalc.export.plug_in import PlugIn

            return PlugIn(self._formula, data, {} if models is None else models).value()
        try:
            given = self.__signature__.bind(*arrays, **named).args
        except TypeError as error:
            raise DocalcError(
                f"The function takes an array for each of {listing(map(str, self.terms))}: {error}."
            ) from None
        return Evaluation(self._formula, _Arrays(self._arguments, given), means=True).values[()]

    def needs(self, data: object) -> tuple[Public, ...]:
        """The terms that need a model, because a condition is continuous.

        Args:
            data: A data frame, or a `Data` that holds one.

        >>> dc.parse("Σ_Z E[Y | Z] P(Z)").compile().needs({"Z": [0.1, 0.7, 1.2], "Y": [3.5, 4.1, 2.2]})
        (E[Y | Z],)
        """
        from docalc.export.plug_in import PlugIn

        return tuple(map(self._public, PlugIn(self._formula, data, {}).needed()))

    def __repr__(self) -> str:
        return f"<function {self.__signature__} -> {f'array over {listing(self.axes)}' if self.axes else 'number'}>"


class _Arrays:
    """The arguments of one call, as a model for `Evaluation`."""

    def __init__(self, arguments: Arguments, given: Sequence[Any]) -> None:
        self._arguments, self._arrays = arguments, list[Array]()
        self._states: dict[str, Sequence[str]] = {}
        labels: dict[str, Sequence[str]] = {}
        for term, symbols, value in zip(arguments.terms, arguments.axes, given, strict=True):
            axes = [axis_name(symbol) for symbol in symbols]
            try:
                array = np.asarray(value, dtype=float)
            except (TypeError, ValueError):
                raise DocalcError(
                    f"The array for {printed(term)} must hold numbers, in rows of equal length."
                ) from None
            named = value.axes if isinstance(value, Table) else axes
            if array.ndim != len(axes) or not array.size or sorted(named) != sorted(axes):
                raise DocalcError(
                    f"The array for {printed(term)} needs {f'the axes {listing(axes)}' if axes else 'to be a number'}."
                )
            self._arrays.append(array := array.transpose([list(named).index(axis) for axis in axes]))
            for symbol, size in zip(symbols, array.shape, strict=True):
                name = symbol.variable
                if (known := len(self._states.setdefault(name, [str(i) for i in range(size)]))) != size:
                    raise DocalcError(
                        f"{name} has {size} states in the array for {printed(term)}, but {known} in an earlier one."
                    )
                if isinstance(value, Table) and labels.setdefault(name, own := value.states[axis_name(symbol)]) != own:
                    raise DocalcError(
                        f"The table for {printed(term)} lists the states of {name} otherwise than an earlier one."
                    )
            if type(term) is Value:
                self._states[term.symbol.variable] = list(map(repr, array.tolist()))

    def indicator(self, at: AtState) -> Array:
        return self._arrays[self._arguments.use(at)[0]]

    def states(self, variable: str) -> Sequence[str]:
        return self._states[variable]

    def array(self, term: Term) -> Array:
        place, symbols = self._arguments.use(term)
        return self._arrays[place].transpose([symbols.index(symbol) for symbol in sorted(symbols)])

    def covariance(self, covariance: Covariance) -> float:
        return float(self._arrays[self._arguments.use(covariance)[0]])

    def why_undefined(self, cell: Term) -> str:
        return "Its array holds NaN there."
