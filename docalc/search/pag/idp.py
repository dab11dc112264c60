"""The algorithms IDP and CIDP (Jaber, Ribeiro, Zhang and Bareinboim, 2022), run from the query up to give a proof.

They are Tian's algorithm, as in `search.tian`, with buckets for nodes and regions for c-components. A bucket is a set
that edges o-o join. The region of a set holds the buckets that may be confounded with it. Q[T] is P(T | do(the rest)).
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from docalc.errors import counted, listing
from docalc.graph.cuts import small_separator
from docalc.kernel.bits import Nodes, closure, first, members, neighbours
from docalc.kernel.do_calculus import Effect, side_condition
from docalc.kernel.pag import CIRCLE, Pag
from docalc.kernel.pag_calculus import EquivalenceClass
from docalc.kernel.recursion import Recursion
from docalc.search.plan import Part, Plan, leaf, quotient, total, with_parts
from docalc.search.terms import Route, canonical, direct_route
from docalc.syntax.sets import MANY


class Stuck(Exception):
    """The algorithm fails, or the calculus does not allow one of its steps."""


class Level(NamedTuple):
    """Q[nodes] is a product of conditionals of the level before, one for each bucket in this order."""

    nodes: Nodes
    order: Sequence[Nodes]


def licensed(members: EquivalenceClass, rule: str, one: Effect, other: Effect) -> bool:
    for pag, walk in members.walks:
        if (needed := side_condition(pag.possible, rule, one, other)) and not walk(*needed) & needed[1]:
            return True
    return False


def route(members: EquivalenceClass, start: Effect, end: Effect) -> Route | None:
    return direct_route(partial(licensed, members), start, end)


class Idp:
    """Each method gives a plan that the class's rules reach from its term. Buckets and regions are those of `pag`."""

    def __init__(self, equivalent: EquivalenceClass, pag: Pag) -> None:
        self.route = cache(partial(route, equivalent))
        self._walks, self._member, self._pag, self._possible = equivalent.walks, equivalent.admg, pag, pag.possible
        self._lines = [near & far for near, far in zip(pag.near[CIRCLE], pag.far[CIRCLE], strict=True)]
        self._marginals: dict[tuple[Nodes, Nodes], Plan] = {}
        # An arrowhead into a bucket comes with one into each of its nodes, so their first nodes put buckets in order.
        self._buckets, left = list[Nodes](), pag.nodes
        while left:
            self._buckets.append(bucket := self._bucket(first(left)))
            left &= ~bucket

    def effect(self, term: Effect) -> Recursion[Plan]:
        """CIDP. Treatments in a bucket with a possible ancestor become conditions, and then conditions treatments."""
        if plan := self.shortcut(term):
            return plan
        (y, x, w), stops = term, list[Effect]()
        while shared := x & neighbours(self._lines, self._ancestors(y | w, x)):
            moved = x & self._bucket(first(shared))
            if self.route(Effect(y, x, w), after := Effect(y, x ^ moved, w | moved)) is None:
                raise Stuck
            stops.append(after)
            _, x, w = after
        while moved := next(filter(partial(self._can_act, Effect(y, x, w)), self._buckets), 0) & w:
            x, w = x | moved, w ^ moved
            stops.append(Effect(y, x, w))
        form = Effect(y, x & self._possible.parents_of(self._ancestors(y | w, x)), w)
        plan = self.shortcut(form) if form != term else None
        if not plan and w:
            plan = quotient(form, (yield self.effect(Effect(y | w, form.x))), (yield self.effect(Effect(w, form.x))))
        return self._reached(term, plan or (yield self.factorise(form, self._ancestors(y, x), ())), *stops, form)

    def factorise(self, term: Effect, nodes: Nodes, levels: Sequence[Level]) -> Recursion[Plan]:
        """A marginal of Q[nodes], by the chain rule from the last bucket back. It keeps only what a factor needs."""
        x, needed, order = term.x, term.y, [*(levels[-1].order if levels else self._buckets)]
        factors: list[tuple[Nodes, Plan]] = []
        stops: dict[Nodes, list[Effect]] = {}
        while needed := needed & nodes:
            if factors and (plan := self.observed(Effect(needed, x))):
                factors.append((needed, plan))
                stops[needed] = []
                break
            nodes &= self._ancestors(needed)
            order = [bucket for bucket in order if bucket & nodes]
            while not (block := order.pop()) & needed:
                nodes &= ~block
            factor = Effect(block & needed, x, nodes & ~block)
            if plan := self.observed(factor):
                while order and (wider := self.observed(more := self._widened(factor, order[-1], needed))):
                    plan, factor = wider, more
                    order.pop()
            else:
                region = self._region(block, nodes)
                form = Effect(factor.y, self._possible.parents_of(region) & ~region, region & ~block)
                plan = yield self.conditional(form, levels[:-1] if levels else self._levels(region))
                plan = self._reached(factor, plan, Effect(factor.y, self._pag.nodes & ~nodes, factor.w), form)
            nodes, needed = factor.w, needed | (used := factor.w & self._touched(factor))
            factors.append((factor.y, plan))
            stops[factor.y] = [factor._replace(w=used), factor]
        whole = total(term, factors)
        parts = [Part(part, self._reached(part, plan, *stops[part.y])) for part, plan in whole.parts]
        return with_parts(whole, parts) if len(parts) > 1 else parts[0].plan

    def conditional(self, term: Effect, levels: Iterable[Level]) -> Recursion[Plan]:
        """A quotient of two marginals of Q[T], for the first T of which the term is a conditional."""
        passed: list[Level] = []
        for level in chain([None], levels):
            passed += [level] if level else []
            given = term.w | term.x & (level.nodes if level else self._pag.nodes)
            t = self._ancestors(term.y | given) & (level.nodes if level else self._pag.nodes)
            form = Effect(term.y, self._possible.parents_of(t) & ~t, given)
            if self.route(term, form) is not None:
                break
        else:
            raise Stuck
        if plan := (self.adjusted(term) if passed else self._reached(term, leaf(form))):
            return plan
        top = yield self.marginal(Effect(form.y | given, form.x), t, passed)
        plan = quotient(form, top, (yield self.marginal(Effect(given, form.x), t, passed))) if given else top
        return self._reached(term, plan, form)

    def marginal(self, term: Effect, t: Nodes, levels: Sequence[Level]) -> Recursion[Plan]:
        """Each is worked out once, which keeps the formula polynomial in size."""
        if (term.y, t) not in self._marginals:
            self._marginals[term.y, t] = self.shortcut(term) or (yield self.factorise(term, t, levels))
        return self._marginals[term.y, t]

    def borrowed(self, term: Effect, plan: Plan) -> Recursion[Plan]:
        """A plan that was made for one diagram, if the rules of the class allow each of its steps."""
        if not plan.parts:
            if observed := self.observed(term):
                return observed
            raise Stuck
        parts = []
        for part in plan.parts:
            parts.append(Part(part.term, (yield self.borrowed(*part))))
        touched = self._touched(term)
        return self._reached(term, with_parts(plan, parts), Effect(term.y, term.x & touched, term.w & touched))

    def shortcut(self, term: Effect) -> Plan | None:
        return self.observed(term) or self.adjusted(term)

    def observed(self, term: Effect) -> Plan | None:
        """The term as one conditional of the data. If it is one in every member, any member tells which."""
        y, x, w = same = canonical(self._member, term)
        if canonical(self._member, form := Effect(y, 0, x | w)) == same:
            if self.route(term, form) is not None:
                return leaf(form)
            touched = self._touched(term)
            x, w = term.x & touched, term.w & touched
            with suppress(Stuck):
                return self._reached(term, leaf(form), Effect(y, x, w), Effect(y, 0, x | w))
        return None

    def adjusted(self, term: Effect) -> Plan | None:
        """Back-door adjustment, over the smallest set that holds no possible descendant of a treatment."""
        graph, (y, x, w) = self._member, term
        x &= self._possible.parents_of(self._ancestors(y | w, x))
        allowed = graph.nodes & ~self._possible.descendants(x)
        separator = small_separator(graph, y, x, allowed, w, under=x) or 0
        outcome = (covariates := separator & ~w) and self.observed(Effect(y, x, separator))
        weights = outcome and self.observed(Effect(covariates, x, w))
        if not (outcome and weights) or self.route(term, form := Effect(y, x, w)) is None:
            return None
        names = graph.named(covariates)
        heading = (
            f"Back-door adjustment for {listing(names) if len(names) < MANY else counted(len(names), 'covariate')}"
        )
        return total(form, [(y, outcome), (covariates, weights)])._replace(heading=heading, textbook=True)

    def _levels(self, c: Nodes) -> Iterator[Level]:
        """Ever smaller sets T on the way to C, for each of which Q[T] follows from the one before."""
        t = self._pag.nodes
        while t != c:
            ancestors = self._possible.ancestors(c, t)
            for order in self._orders(ancestors, c):
                smaller, earlier = c, ancestors
                for bucket in reversed(order):
                    smaller |= self._region(bucket, earlier) if bucket & smaller else 0
                    earlier &= ~bucket
                if smaller != t:
                    break
            else:
                return
            yield Level(t := smaller, order)

    def _orders(self, t: Nodes, c: Nodes) -> Iterator[list[Nodes]]:
        """The buckets of T in order; then with each one outside C as late as it can be, which lets IDP remove it."""
        yield (order := [bucket for bucket in self._buckets if bucket & t])
        for late in (self._possible.descendants(bucket, t) for bucket in reversed(order) if not bucket & c):
            yield [bucket for bucket in order if not bucket & late] + [bucket for bucket in order if bucket & late]

    def _region(self, bucket: Nodes, within: Nodes) -> Nodes:
        """The region of a bucket that has no possible child in the set."""
        district = self._possible.district(bucket, within)
        invisible = [self._possible.parents[node] & ~self._pag.visible[node] for node in members(district)]
        return self._bucket(district | neighbours(invisible, (1 << len(invisible)) - 1)) & within

    def _bucket(self, nodes: Nodes) -> Nodes:
        return closure(self._lines, nodes, self._pag.nodes)

    def _ancestors(self, nodes: Nodes, without: Nodes = 0) -> Nodes:
        return self._possible.ancestors(nodes, self._pag.nodes & ~without)

    def _can_act(self, term: Effect, bucket: Nodes) -> bool:
        y, x, w = term
        return bool(bucket & w) and self.route(term, Effect(y, x | bucket & w, w & ~bucket)) is not None

    def _widened(self, factor: Effect, bucket: Nodes, needed: Nodes) -> Effect:
        return Effect(factor.y | bucket & needed, factor.x, factor.w & ~bucket)

    def _touched(self, term: Effect) -> Nodes:
        """The nodes that open walks from the outcome reach. Rule 1 deletes the other conditions."""
        y, x, w = term
        return min((walk(y, 0, x | w, x, 0) for _, walk in self._walks), key=lambda nodes: (nodes & w).bit_count())

    def _reached(self, start: Effect, plan: Plan, *through: Effect) -> Plan:
        """The plan for a term that equals its own by way of these, of which as many as possible are skipped."""
        stops, via = [*through, *plan.via, plan.form], list[Effect]()
        while self.route(start, plan.form) is None:
            places = [place for place in range(len(stops) - 1) if self.route(start, stops[place]) is not None]
            if not places:
                raise Stuck
            via.append(start := stops[places[-1]])
            del stops[: places[-1] + 1]
        return plan._replace(via=tuple(via))
