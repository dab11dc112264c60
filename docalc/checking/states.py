"""The states and the latents of a model that docalc makes up."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, count, pairwise

from docalc.graph.graph import Graph
from docalc.kernel.labels import meaning, spelled_numbers
from docalc.kernel.terms import AtState, Expr, Indicator, nested_events


def labels_used(expressions: Sequence[Expr], graph: Graph) -> dict[str, list[str]]:
    """By variable, the states that expressions and contexts name, and numbers on each side of each bound."""
    used: dict[str, set[str]] = defaultdict(set)
    for variable, state in (pair for label in graph.absent.values() for context in label for pair in context):
        if variable not in graph.states:
            used[variable].add(state)
    for term in (term for expression in expressions for term in expression.terms()):
        for variable, value, _ in nested_events(term.events):
            if isinstance(value, str):
                used[variable].add(value)
    for at in (part for expression in expressions for part in expression.parts() if isinstance(part, AtState)):
        used[at.symbol.variable].add(at.state)
    for variable, tests in _ranges(expressions).items():
        for test in tests:
            for wanted in True, False:
                if all(test.holds(number, float) != wanted for number in spelled_numbers(used[variable])):
                    near = (test.bound + offset for offset in (0, -1, 1))
                    used[variable].add(_label(next(number for number in near if test.holds(number) == wanted)))
    # A range with two ends, such as 0<X<1, needs a state inside it.
    for part in (part for expression in expressions for part in expression.parts()):
        for one, other in combinations([each for each in part.children if isinstance(each, Indicator)], 2):
            if one.free != other.free or one.relation[0] == other.relation[0]:
                continue
            labels = used[min(one.free).variable]
            if not any(one.holds(number, float) and other.holds(number, float) for number in spelled_numbers(labels)):
                labels.add(_label((one.bound + other.bound) / 2))
    return {variable: sorted(labels, key=in_order) for variable, labels in used.items()}


def states(size: int, used: Collection[str]) -> list[str]:
    """0, 1, ... where that covers the labels in use; otherwise those, and numbers for the rest."""
    numbers = [str(number) for number in range(size)]
    if set(used) <= set(numbers[:2]):
        return numbers
    taken = set(map(meaning, used))
    return [*used, *(number for number in numbers if meaning(number) not in taken)][: max(size, len(used))]


def fewest_states(graph: Graph, expressions: Sequence[Expr]) -> dict[str, list[str]]:
    """For each variable its declared states, or else two, or as many as the expressions need."""
    used = labels_used(expressions, graph)
    return {name: list(graph.states.get(name) or states(2, used.get(name, ()))) for name in graph.nodes}


def more_states(graph: Graph, expressions: Sequence[Expr]) -> dict[str, list[str]]:
    """Where none are declared: a state that no expression names, and one at, between and beyond the bounds."""
    found, ranges = fewest_states(graph, expressions), _ranges(expressions)
    for name, labels in found.items():
        if name in graph.states:
            continue
        if not spelled_numbers(labels):
            labels.append(next(label for number in count() if (label := f"other{number or ''}") not in labels))
        else:
            marks = sorted({test.bound for test in ranges[name]})
            extra = [*marks, *((low + high) / 2 for low, high in pairwise(marks))]
            extra += [marks[0] - 1, marks[-1] + 1] if marks else []
            # A state 0 adds nothing to a mean, so it would not show that the mean has been cut short.
            taken = {*spelled_numbers(labels), *map(float, extra)}
            extra.append(Decimal(next(number for number in count(1) if number not in taken)))
            labels += [_label(number) for number in sorted(extra) if float(number) not in spelled_numbers(labels)]
    return found


def latent_names(taken: Collection[str]) -> Iterator[str]:
    folded = {name.casefold() for name in taken}
    return (f"U{number}" for number in count(1) if f"u{number}" not in folded)


def in_order(label: str) -> tuple[bool, str | float]:
    """A key that sorts numbers by size, and words after them."""
    return isinstance(meaning(label), str), meaning(label)


def _ranges(expressions: Sequence[Expr]) -> dict[str, list[Indicator]]:
    found = defaultdict(list)
    for part in (part for expression in expressions for part in expression.parts()):
        if isinstance(part, Indicator):
            (symbol,) = part.free
            found[symbol.variable].append(part)
    return found


def _label(number: Decimal) -> str:
    return f"{number.normalize():f}"
