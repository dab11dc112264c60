"""The arrays that an exported formula takes."""

import keyword
import re

from docalc.expr.places import open_symbols
from docalc.expr.pooling import Pool, pooling_weights
from docalc.kernel.binding import fresh, substitute
from docalc.kernel.terms import Covariance, Expr, Slope, Sum, Symbol, Term, Value
from docalc.syntax.printer import printed

_LONGEST_NAME = 40


class Arguments:
    """One array for each term, with an axis for each of its symbols in the order of print.

    Terms that differ only in primes share an array. A variable whose values the terms do not give has an array of
    those values too, which is listed as the variable alone.
    """

    def __init__(self, formula: Expr) -> None:
        self._places: dict[Expr, int] = {}
        self.terms: list[Expr] = []
        parts = list(formula.parts())
        for part in parts:
            if isinstance(part, Term | Value | Covariance | Slope):
                self._add(part)
            for weight in pooling_weights(part.symbols) if isinstance(part, Pool) else ():
                self._add(weight)
        sized = {symbol.variable for term in self.terms for symbol in term.free}
        for part in parts:
            for symbol in part.symbols if isinstance(part, Sum) else ():
                if symbol.variable not in sized:
                    self._add(Value(symbol))
        self.axes = [open_symbols(term) for term in self.terms]

    def _add(self, leaf: Expr) -> None:
        plain = substitute(leaf, _unprimed(leaf))
        if self._places.setdefault(plain, len(self.terms)) == len(self.terms):
            self.terms.append(plain)

    def use(self, leaf: Expr) -> tuple[int, list[Symbol]]:
        """Which array a term reads, and the term's symbol on each of its axes."""
        renaming = _unprimed(leaf)
        place, own = self._places[substitute(leaf, renaming)], {new: old for old, new in renaming.items()}
        return place, [own[symbol] for symbol in self.axes[place]]

    def names(self) -> list[str]:
        """Distinct Python names, such as p_Y_given_X_Z."""
        names: dict[str, None] = {}
        for term in self.terms:
            text = printed(term)
            text = f"values of {text}" if isinstance(term, Value) else text[0].lower() + text[1:]
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", text.replace("|", " given ").replace("-", " minus ")))
            name = stem = stem[:_LONGEST_NAME].rstrip("_")
            number = len(names)
            while name in names or keyword.iskeyword(name):
                name, number = f"{stem}_{number}", number + 1
            names[name] = None
        return list(names)


def _unprimed(leaf: Expr) -> dict[Symbol, Symbol]:
    return fresh(open_symbols(leaf), ())
