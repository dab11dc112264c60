"""The ID algorithm for short formulas. It adjusts where it can, and takes variables in blocks."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from math import ceil

from docalc.errors import counted, listing
from docalc.graph.cuts import small_separator
from docalc.graph.order import last
from docalc.kernel.bits import Nodes
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion
from docalc.search.blocks import grown_block
from docalc.search.hedges import identify_sets
from docalc.search.plan import Plan, chain_rule, total
from docalc.search.tian import TianId
from docalc.syntax.sets import MANY

_MOST_MISSES = 6  # failed tries to grow a block
_LONGEST_PRODUCT = 6  # factors; more are nested, so that no line of the proof grows with the graph
_SPARE_MARGINALS, _MARGINALS_PER_NODE = 50, 10

Blocks = list[tuple[Nodes, Plan]]  # the factors of a product, each with its outcomes, the latest first


def _outcomes(blocks: Blocks) -> Nodes:
    return sum([block for block, _ in blocks])


class TooLong(Exception):
    """The recursion has met too many different terms."""


class ShortId(TianId):
    """Its terms depend on what each sum needs, so nothing bounds their number: past a budget it raises TooLong."""

    def __init__(self, graph: Admg) -> None:
        super().__init__(graph)
        self._sets: dict[Nodes, list[Nodes]] = {}  # for each T met so far, the sets of a run of Identify that passes it

    def shortcut(self, form: Effect) -> Plan | None:
        return self.observed(form) or self.adjusted(form)

    def adjusted(self, form: Effect) -> Plan | None:
        """Back-door adjustment, over the smallest set."""
        graph, (y, x, w) = self.graph, form
        if x & graph.siblings_of(y):
            return None
        allowed = graph.nodes & ~graph.descendants(x)
        separator = small_separator(graph, y, x, allowed, w, under=x)
        return self.adjusted_for(form, separator & ~w) if separator else None

    def adjusted_for(self, form: Effect, covariates: Nodes) -> Plan | None:
        y, x, w = form
        outcome = covariates and self.observed(self.canonical(Effect(y, x, w | covariates)))
        weights = outcome and self.observed(self.canonical(Effect(covariates, x, w)))
        if not (outcome and weights):
            return None
        names = self.graph.named(covariates)
        adjusted = listing(names) if len(names) < MANY else counted(len(names), "covariate")
        heading = f"Back-door adjustment for {adjusted}"
        return total(form, [(y, outcome), (covariates, weights)])._replace(heading=heading, textbook=True)

    def needed(self, t: Nodes, nodes: Nodes) -> Nodes:
        return t & self.graph.ancestors(nodes)

    def factorise(self, term: Effect, nodes: Nodes, larger: Sequence[Nodes]) -> Recursion[Plan]:
        """From the last variable back, take the largest block that is one conditional, and keep what it needs."""
        graph = self.graph
        if len(self._marginals) > _SPARE_MARGINALS + _MARGINALS_PER_NODE * len(graph.names):
            raise TooLong
        blocks = Blocks()
        products = [(term, blocks)]
        needed = term.y
        while needed & nodes:
            ancestors = graph.ancestors(needed & nodes)
            if len(blocks) == _LONGEST_PRODUCT:
                products.append((Effect(needed & nodes, term.x & ancestors), blocks := []))
            nodes &= ancestors
            node = last(nodes)
            form = self.canonical(Effect(node, term.x, nodes ^ node))
            plan = self.observed(form)
            sets = [graph.nodes] if plan else self._sets_to(form, graph.district(node, nodes))
            if (block := self._block(term.x, nodes, needed, sets[-1])) != node:
                form, plan = self.canonical(Effect(block & needed, term.x, nodes ^ block)), None
            blocks.append((form.y, plan or (yield self.conditional(form, sets))))
            nodes ^= block
            needed |= form.x | form.w
        below, inner = Effect(0), Blocks()  # a marginal, and its factors so far
        for marginal, factors in reversed(products):
            if _outcomes(factors) | below.y == marginal.y:  # no sum stands between them, so the products are one
                inner = factors + inner
            else:
                rest = [(below.y, self._product(below, inner))] if inner else []
                inner = [(marginal.y, chain_rule(marginal, factors + rest))]
            below = marginal
        return self._product(below, inner)

    def _product(self, form: Effect, blocks: Blocks) -> Plan:
        """The chain rule. Many factors go in groups, and a group's idle conditions are dropped once for all of it."""
        if len(blocks) <= 2 * _LONGEST_PRODUCT:
            return chain_rule(form, blocks)
        size = max(_LONGEST_PRODUCT, ceil(len(blocks) / _LONGEST_PRODUCT))
        groups, earlier = Blocks(), form.y
        for start in range(0, len(blocks), size):
            group = blocks[start : start + size]
            earlier ^= (y := _outcomes(group))
            groups.append((y, self._product(self.canonical(Effect(y, form.x, form.w | earlier)), group)))
        return total(form, groups)

    def _sets_to(self, form: Effect, district: Nodes) -> list[Nodes]:
        """`as_far_as` for a conditional of Q[district], from an earlier run of Identify if one passed the district."""
        if sets := self._sets.get(district):
            # Once the term is a conditional of Q[T], it is one for each smaller T, down to the district.
            first = bisect_left(sets, True, hi=sets.index(district), key=partial(self.is_conditional, form))
            return sets[: first + 1]
        sets = self.as_far_as(form, identify_sets(self.graph, district, self.graph.nodes))
        self._sets |= dict.fromkeys(sets, sets)
        return sets

    def _block(self, x: Nodes, nodes: Nodes, needed: Nodes, t: Nodes) -> Nodes:
        """The last node, with as many earlier ones as leave it a conditional of Q[T]."""
        graph = self.graph
        # A parent that is set in T stays in the term, so what causes it or is confounded with it is no outcome there.
        causes = graph.parents[nodes.bit_length() - 1] & x & t
        barred = (graph.parents_of(causes) | graph.siblings_of(causes)) & needed

        def fits(block: Nodes) -> bool:
            if block & barred:
                return False
            return self.is_conditional(self.canonical(Effect(block & needed, x, nodes ^ block)), t)

        return grown_block(graph, nodes, fits, _MOST_MISSES)
