"""The best adjustment set: the cheapest to measure, or the one that gives the most precise estimate."""

import math
from collections.abc import Mapping
from fractions import Fraction
from numbers import Real
from typing import NamedTuple

from docalc.criteria.adjustment import EffectQuestion
from docalc.criteria.question import NameSet
from docalc.errors import DocalcError
from docalc.graph.cuts import cheapest_separator
from docalc.graph.graph import GraphLike, Names
from docalc.graph.separators import reach_through
from docalc.kernel.bits import Nodes, members
from docalc.kernel.separation import connected


class OptimalSet(NamedTuple):
    """The most precise adjustment set, as far as the graph can tell.

    Args:
        covariates: The set.
        guaranteed: Whether no valid set has a smaller asymptotic variance, in any model of the graph.
        reason: The same, in words.

    >>> dc.optimal_adjustment_set("Z -> X -> Y; Z -> Y", "X", "Y").guaranteed
    True
    """

    covariates: NameSet
    guaranteed: bool
    reason: str

    def __str__(self) -> str:
        return f"{self.covariates} {self.reason}."


def cheapest_adjustment_set(
    graph: GraphLike,
    treatment: Names | None = None,
    outcome: Names | None = None,
    costs: Mapping[str, float] | None = None,
    *,
    effect: str = "total",
) -> NameSet | None:
    """The valid set of least total cost, or None if there is none.

    Ties go to the smallest set, and then to the nearest to the outcome.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name or several; by default the nodes marked exposure.
        outcome: One name or several; by default the nodes marked outcome.
        costs: The cost of measuring each variable, by default 1. An infinite cost rules it out.
        effect: "total", or "direct" for the coefficient of the edge in a linear model.

    >>> dc.cheapest_adjustment_set("X <- A -> B -> Y; X -> Y", "X", "Y", {"B": 5})
    {'A'}
    """
    asked = EffectQuestion(graph, treatment, outcome, effect)
    prices, barred = _prices(asked, {} if costs is None else costs)
    asked.refuse(barred & asked.adjusted, "cannot have an infinite cost while marked adjusted")
    asked.allowed &= ~barred
    if not asked.adjustable:
        return None
    # Whole numbers keep the flow exact, and one more for each node breaks ties by size.
    scale = math.lcm(*(price.denominator for price in prices.values())) * (len(asked.admg.names) + 1)
    whole = {node: int(prices.get(node, 1) * scale) + 1 for node in members(asked.allowed)}
    cut = cheapest_separator(asked.back_door, asked.y, asked.x, asked.allowed, asked.conditioned, costs=whole)
    return asked.names(cut)


def _prices(asked: EffectQuestion, costs: Mapping[str, float]) -> tuple[dict[int, Fraction], Nodes]:
    """The finite costs, exactly as written, and the nodes whose cost is infinite."""
    if not hasattr(costs, "items"):
        raise DocalcError('Costs map names to numbers, as in {"Age": 1, "Genotype": 50}.')
    prices: dict[int, Fraction] = {}
    barred = 0
    for name, cost in costs.items():
        node = asked.admg.number[asked.graph.name(name)]
        if not isinstance(cost, Real) or not cost >= 0:
            raise DocalcError(f"The cost of {name} is {cost!r}. Give a number that is 0 or more.")
        if cost == math.inf:
            barred |= 1 << node
        else:
            prices[node] = Fraction(str(cost if isinstance(cost, Fraction) else float(cost)))
    return prices, barred


def optimal_adjustment_set(
    graph: GraphLike, treatment: Names | None = None, outcome: Names | None = None, *, effect: str = "total"
) -> OptimalSet | None:
    """The valid set with the least asymptotic variance, or None if no set is valid.

    Valid sets all remove confounding, but some give narrower intervals. Causes of the outcome help, and variables that
    only predict the treatment harm. With latents the graph may not settle which is best, and the result says so.

    A valid O is as good as a valid Z when Y ⊥ Z∖O | O, X and X ⊥ O∖Z | Z (Henckel, Perković and Maathuis, 2022;
    Rotnitzky and Smucler, 2020). The outcome's boundary among the ancestors meets the second for every Z, and its
    boundary among all usable variables meets the first. They agree if X affects Y and nothing is latent.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name or several; by default the nodes marked exposure.
        outcome: One name or several; by default the nodes marked outcome.
        effect: "total", or "direct" for the coefficient of the edge in a linear model.

    >>> dc.optimal_adjustment_set("Z -> X -> Y <- W; Z -> Y", "X", "Y").covariates
    {'W', 'Z'}
    """
    asked = EffectQuestion(graph, treatment, outcome, effect)
    if not asked.adjustable:
        return None
    back_door, x, y = asked.back_door, asked.x, asked.y

    def boundary(given: Nodes) -> Nodes:
        return connected(back_door, y, given | x) & given | asked.conditioned

    usable = asked.usable() | asked.conditioned
    near, wide = boundary(asked.ancestral), boundary(usable)
    ancestors = back_door.ancestors(x | y | usable)
    by_head, by_tail = reach_through(back_door, x, near, ancestors, ancestors)
    # What some conditioning ties to the treatment may cost more precision than it gains.
    if not (by_head | by_tail) & wide & ~near:
        return OptimalSet(asked.names(wide), True, "is optimal: no valid set gives a smaller asymptotic variance")
    return OptimalSet(
        asked.names(near),
        False,
        "is at least as precise as every minimal set, but no set is guaranteed to be optimal: whether it pays to add "
        + f"{asked.words(wide & ~near)} can depend on the strengths of the effects",
    )
