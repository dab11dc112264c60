"""Why a step in a linear model holds, in any notation."""

from functools import reduce

from docalc.kernel.linear import BY_SEPARATION, BY_TREKS, PROXIES
from docalc.kernel.proof import Line, Residual, Separation, Uncorrelated
from docalc.kernel.terms import Coefficient, Difference, Expr, Product, Symbol, Value
from docalc.render.notation import Typesetter
from docalc.syntax.printer import Printer, separation_text

_MOST_SHOWN = 6

Phrases = list[tuple[str, str]]  # words of docalc's own, each followed by a formula


def grounds_of(line: Line, printer: Printer) -> Phrases:
    phrases: Phrases = []
    for each in line.grounds[:_MOST_SHOWN] if line.rule in (*BY_SEPARATION, *BY_TREKS, PROXIES) else ():
        (words, formula), *rest = (_separation if line.rule in BY_SEPARATION else _no_trek)(each, printer)
        phrases += [(f"{'; ' * bool(phrases)}{words}", formula), *rest]
    more = len(line.grounds) - _MOST_SHOWN
    return phrases + [(f"; and {more} more like these", "")] * (more > 0 and bool(phrases))


def _separation(grounds: Uncorrelated, printer: Printer) -> Phrases:
    (response, slopes), instruments = grounds.residual, tuple(each.variable for each in grounds.instruments)
    claim = Separation(instruments, (response,), grounds.covariates)
    text = printer.separation(claim) if isinstance(printer, Typesetter) else separation_text(claim, printer)
    causes, outcome = (", ".join(printer.variables(each)) for each in ([each.cause for each in slopes], [response]))
    if not slopes:
        return [("", text)]
    if isinstance(slopes[0], Coefficient):
        return [("", text), (f" without the edge{'s' * (len(slopes) > 1)} from ", causes), (" into ", outcome)]
    return [("", text), (" without the first edge of each causal path from ", causes), (" to ", outcome)]


def _no_trek(grounds: Uncorrelated, printer: Printer) -> Phrases:
    def listed(residuals: tuple[Residual, ...]) -> Phrases:
        return [(" or " if place else "", printer.line(_written(each))) for place, each in enumerate(residuals)]

    instruments, residual = (
        listed((*grounds.instruments, *map(Residual, grounds.covariates))),
        _written(grounds.residual),
    )
    if not grounds.proxies:
        return [("no trek joins ", printer.line(residual)), (" to ", ""), *instruments]
    proxies = [(words and " and ", formula) for words, formula in listed(grounds.proxies)]
    return [
        ("", printer.line(residual)),
        (" less some multiple of ", ""),
        *proxies,
        (" is not correlated with ", ""),
        *instruments,
    ]


def _written(residual: Residual) -> Expr:
    start: Expr = Value(Symbol(residual.variable))
    return reduce(Difference, [Product(slope, Value(Symbol(slope.cause))) for slope in residual.slopes], start)
