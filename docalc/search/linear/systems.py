"""The slopes of one equation from a system of linear equations, with one instrument for each unknown.

An instrument is a variable, or what is left of one without regressors whose slopes are known: the half-trek criterion
(Foygel, Draisma and Drton, 2012), edge by edge (Weihs and others, 2018). A proxy may stand in for each latent cause.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from docalc.kernel.bits import Nodes, members
from docalc.kernel.linear import PROXIES
from docalc.kernel.modular import Echelon
from docalc.kernel.proof import Uncorrelated
from docalc.search.linear.algebra import cramer
from docalc.search.linear.knowledge import PRIME, Equation, Knowledge, Remainder

MOST_PROXIES = 4
CHOICES = 300  # of latents with their proxies, for one equation


def by_instrumental_set(known: Knowledge, equation: Equation) -> None:
    """With variables as they stand, and no other lemma."""
    _solve(known, equation, _instruments(known, equation, equation.errors, plain=True), list(equation.values))


def by_half_treks(known: Knowledge, equation: Equation) -> None:
    _solve(known, equation, _instruments(known, equation, equation.errors), known.unknown(equation))


def by_proxies(known: Knowledge, equation: Equation) -> None:
    for latents, nodes in islice(_proxies(known, equation), CHOICES):
        main, *others = (known.equation(each.node, each.fixed | latents) for each in (equation, *map(known.own, nodes)))
        if not known.unknown(main):
            continue
        proxies = [Remainder(each, tuple(sorted({*each.values} - {*known.unknown(each)}))) for each in others]
        errors, lacking = main.errors, sorted({cause for each in others for cause in known.unknown(each)})
        for each in others:
            errors |= each.errors
        # A proxy's other regressors get unknowns of their own, or else their errors count as the proxy's.
        tries = [(errors, [*proxies, *map(known.plain, lacking)])]
        if lacking:
            tries.append((errors | known.structure.ancestors(sum(1 << each for each in lacking), latents), proxies))
        for errors, columns in tries:
            _solve(known, main, _instruments(known, main, errors), known.unknown(main), columns)


def _proxies(known: Knowledge, equation: Equation) -> Iterator[tuple[Nodes, tuple[int, ...]]]:
    """Sets of latent causes, each with as many other nodes that they cause."""
    structure = known.structure
    for count in range(1, MOST_PROXIES + 1):
        for chosen in islice(combinations(members(equation.errors & structure.latent), count), CHOICES):
            latents = sum(1 << each for each in chosen)
            near = known.outwards(latents, structure.observed & ~(1 << equation.node))
            for nodes in combinations([each for each in near if known.own(each).errors & latents], count):
                yield latents, nodes


def _instruments(known: Knowledge, equation: Equation, errors: Nodes, plain: bool = False) -> Iterator[Remainder]:
    """All that no trek joins to the errors, those with the shortest formulas first."""
    tied, later = known.structure.tied(errors), []
    for node in known.outwards(equation.fixed, known.structure.observed & ~tied):
        own = known.own(node)
        if not known.ancestry(node) & tied:
            yield Remainder(own)
        elif not plain and not own.errors & tied:
            taken = tuple([each for each in own.values if known.ancestry(each) & tied])
            if all(own.values[each] in known.lemmas for each in taken):
                later.append((sum([known.lemmas[own.values[each]].size for each in taken]), Remainder(own, taken)))
    yield from (each for _, each in sorted(later, key=lambda pair: pair[0]))


def _solve(
    known: Knowledge,
    equation: Equation,
    instruments: Iterator[Remainder],
    unknown: Sequence[int],
    proxies: Sequence[Remainder] = (),
) -> None:
    """Learn each unknown slope that the instruments fix, from as few of them as may be."""
    columns = [*map(known.plain, unknown), *proxies]
    weights, width = [each.weights for each in columns], len(columns)
    # Past the matrix, each row has a 1 in a column of its own, which shows what a reduced row is made of.
    echelon, rows = Echelon(PRIME), list[tuple[Remainder, list[int]]]()
    for instrument in instruments:
        own = instrument.weights
        entries = [known.model.covariance(each, own) for each in weights]
        if any(entries) and min(row := echelon.reduced({**dict(enumerate(entries)), width + len(rows): 1})) < width:
            echelon.add(row)
            rows.append((instrument, entries))
            if len(rows) == width:
                break
    for place, cause in enumerate(unknown):
        row = echelon.rows.get(place, {})
        if equation.values[cause] not in known.lemmas and sum(key < width for key in row) == 1:
            used = [rows[key - width] for key in sorted(row) if key >= width]
            _learn(known, equation, used, columns, place, len(unknown))


def _learn(
    known: Knowledge,
    equation: Equation,
    rows: Sequence[tuple[Remainder, Sequence[int]]],
    columns: Sequence[Remainder],
    target: int,
    regressors: int,
) -> None:
    """Cramer's rule for one column. The first `regressors` columns are the equation's, and the others are proxies."""
    instruments, cause = [each for each, _ in rows], columns[target].equation.node
    echelon, chosen = Echelon(PRIME), []
    for place in sorted(range(len(columns)), key=lambda place: (place != target, columns[place] not in instruments)):
        if rest := echelon.reduced(dict(enumerate(entries[place] for _, entries in rows))):
            echelon.add(rest)
            chosen.append(columns[place])
    # A regressor that is its own instrument is a covariate, and takes a row and a column away.
    covariates = [each for each in chosen[1:] if each in instruments and not each.taken]
    given = sum(1 << each.equation.node for each in covariates)
    instruments, chosen = ([each for each in listed if each not in covariates] for listed in (instruments, chosen))
    felt = [x for x in equation.values if any(known.model.covariance({x: 1}, each.weights) for each, _ in rows)]
    unknown = [each.equation.node for each in columns[:regressors]]
    outcome = Remainder(equation, tuple(each for each in felt if each not in unknown))
    matrix = [[known.covariance(row, column, given) for column in chosen] for row in instruments]
    formula = cramer(matrix, [known.covariance(row, outcome, given) for row in instruments], 0)
    proxies = [each for place, each in enumerate(columns) if place >= regressors and any(r[place] for _, r in rows)]
    if len(columns) > regressors and known.model.value(formula) != equation.values[cause]:
        return  # a proxy shares the regressor, so the unknown is a mixture of two slopes
    plain = not outcome.taken and not any(each.taken for each in instruments)
    rule = PROXIES if proxies else "instrumental set" if plain else "half-trek criterion"
    if rule == "instrumental set" and len(instruments) == 1:
        rule = "regression" if instruments == chosen else "instrument"
    residual, *others = map(known.residual, (Remainder(equation, tuple(felt)), *instruments))
    grounds = Uncorrelated(residual, tuple(others), known.graph.named(given), tuple(map(known.residual, proxies)))
    known.learn(known.plainest(*known.slopes(equation, [cause])), formula, rule, grounds)
