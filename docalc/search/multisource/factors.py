"""The polynomial strategies: split the query by the chain rule, and take each factor from whichever source has it.

With one factor for each variable these are the conditionals of Tian's c-factors, which makes this the algorithm gID
(Lee, Correa and Bareinboim, 2019), and complete for experiments and for transport. Summing over fewer variables gives
shorter formulas, and those for selection, missing values and sources that lack some variables.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from docalc.graph.order import last, up_to
from docalc.graph.separators import minimal_separator
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.sources import Source, States
from docalc.search.blocks import grown_block
from docalc.search.hedges import relevant
from docalc.search.multisource.available import Available
from docalc.search.multisource.missing import reweighted
from docalc.search.multisource.single import SingleSource
from docalc.search.plan import Plan, among, chain_rule, quotient, smallest, total
from docalc.search.strategies import SMALL

T = TypeVar("T")

_CHOOSY = 60  # nodes: up to here, every source competes for each factor
_MOST_ADJUSTMENTS = 200  # sets to try, of the few that each pair of sources suggests
_MOST_MISSES = 3  # failed tries to grow a block


class Factoriser:
    def __init__(self, available: Available) -> None:
        self._available, self._graph = available, available.graph
        self._singles = [SingleSource(available, source) for source in available.sources if source.free]
        self._factors: dict[tuple[Effect, States], Plan | None] = {}

    def solve(self, form: Effect, fixed: States) -> Plan | None:
        """The shortest plan found for a canonical term in which some variables have fixed states."""
        return self._available.leaf(form, fixed) or smallest(self._plans(form, fixed))

    def each(self, form: Effect, fixed: States) -> Iterator[Plan]:
        """The plans among which `solve` chooses."""
        return filter(None, [*self._plans(form, fixed), *self._sums(form, fixed), *self._ways(form, fixed)])

    def _plans(self, form: Effect, fixed: States) -> Iterator[Plan | None]:
        yield self._sum(form, fixed)
        y, x, w = form
        shared = w  # the conditions that no source has to supply
        for source in self._available.sources:
            shared &= ~source.given
        for given in filter(None, dict.fromkeys([shared, w])):
            top = self._sum(self._available.canonical(Effect(y | given, x, w & ~given)), fixed)
            bottom = top and self._sum(self._available.canonical(Effect(given, x, w & ~given)), among(fixed, x | w))
            yield quotient(form, top, bottom, given) if top and bottom else None

    def _sum(self, form: Effect, fixed: States) -> Plan | None:
        """The shortest of the sums of products over a few likely sets of variables."""
        fixed = among(fixed, form.nodes)
        return self._available.leaf(form, fixed) or smallest(self._sums(form, fixed))

    def _sums(self, form: Effect, fixed: States) -> list[Plan | None]:
        hidden = relevant(self._graph, form) & ~form.nodes
        likely = dict.fromkeys(islice(self._covariates(form), _MOST_ADJUSTMENTS))
        plans = [self._adjusted(form, fixed, covariates) for covariates in likely]
        sets = [hidden, *(hidden & source.outcome for source in self._available.sources), 0]
        chains = ((plan, nodes) for nodes in dict.fromkeys(sets) if (plan := self._chain(form, fixed, nodes)))
        if best := min(self._some(chains), key=lambda pair: pair[0].size, default=None):
            plan, nodes = best
            plans += [plan, *self._pruned(form, fixed, nodes)]
        return [*plans, self.factor(form, fixed)]

    def factor(self, form: Effect, fixed: States) -> Plan | None:
        """A plan that draws on one source, or on one reweighted by another."""
        fixed = among(fixed, form.nodes)
        if (form, fixed) not in self._factors:
            plan = self._available.leaf(form, fixed)
            self._factors[form, fixed] = plan or smallest(self._some(self._ways(form, fixed)))
        return self._factors[form, fixed]

    def _ways(self, form: Effect, fixed: States) -> Iterator[Plan | None]:
        sources = self._available.sources
        yield from (reweighted(self._available, source, form, fixed) for source in sources if source.partial)
        yield from (single.solve(form, fixed) for single in self._singles)
        yield from (self._standardised(form, fixed, source) for source in sources)

    def _some(self, options: Iterable[T | None]) -> Iterator[T]:
        """The options that work, to choose among. On a large graph, the first will do."""
        return islice(filter(None, options), None if self._graph.nodes.bit_count() <= _CHOOSY else 1)

    def _standardised(self, form: Effect, fixed: States, outside: Source) -> Plan | None:
        """A conditional of the joint P(others | Z) P(Z), where a source without bias gives P(Z)."""
        available, (y, x, w), covariates = self._available, form, outside.free
        term = Effect(y, outside.do, (x | w) & ~outside.do)
        context, inner = term.w & (covariates | outside.given), term.w & ~(covariates | outside.given)
        if not inner or y & (outside.do | outside.given) or available.canonical(term) != form:
            return None

        def marginal(nodes: Nodes) -> Plan | None:
            others, states = nodes & ~covariates, among(fixed, nodes | term.x | context)
            conditional = available.canonical(Effect(others, term.x, context | covariates))
            needed = (nodes | conditional.nodes) & covariates & ~context
            first = available.leaf(conditional, states)
            if not (first and needed):
                return first
            second = available.leaf(available.canonical(Effect(needed, term.x, context)), states)
            return second and total(Effect(nodes, term.x, context), [(others, first), (needed, second)])

        top = marginal(y | inner)
        bottom = top and marginal(inner)
        return quotient(term, top, bottom, inner) if top and bottom else None

    def _covariates(self, form: Effect) -> Iterator[Nodes]:
        """Sets to adjust for: those that part the outcome from what biases a source, and the sources' own variables."""
        graph, (y, x, w) = self._graph, form
        for source in self._available.sources:
            if y & ~source.outcome:
                continue
            bias = (source.given | source.indicators(form.nodes)) & ~(y | source.do)
            for other in self._available.sources:
                allowed = source.outcome & other.outcome & ~(form.nodes | source.partial | bias)
                if bias:
                    for ends in ((y, bias), (bias, y)):
                        given = (x | w | source.do) & ~bias
                        yield (minimal_separator(graph, *ends, allowed, given, over=source.do) or 0) & allowed
                yield allowed
                yield allowed & ~graph.descendants(x | y)

    def _adjusted(self, form: Effect, fixed: States, covariates: Nodes) -> Plan | None:
        """Σ_z P(y | z, ...) P(z | ...), whether or not z comes before y."""
        available, (y, x, w) = self._available, form
        outcome = available.canonical(Effect(y, x, w | covariates))
        covariates &= outcome.nodes
        first = covariates and available.leaf(outcome, fixed)
        second = first and self.factor(available.canonical(Effect(covariates, x, w)), fixed)
        return total(form, [(y, first), (covariates, second)]) if first and second else None

    def _pruned(self, form: Effect, fixed: States, hidden: Nodes) -> Iterator[Plan]:
        """The plans met on leaving out each variable in turn, where the rest still serve."""
        if hidden.bit_count() > SMALL:
            return
        for order in (singletons(hidden), singletons(hidden)[::-1]):
            nodes = hidden
            for node in order:
                if plan := self._chain(form, fixed, nodes ^ node):
                    nodes ^= node
                    yield plan

    def _chain(self, term: Effect, fixed: States, hidden: Nodes) -> Plan | None:
        """The chain rule over the outcome and the hidden nodes, from the last back, keeping what the factors need."""
        blocks, nodes, needed = [], term.y | hidden, term.y
        while needed & nodes:
            nodes = up_to(needed & nodes, nodes & self._graph.ancestors(needed & nodes | term.w))
            block, form = self._block(term, fixed, nodes, needed)
            if not (plan := self.factor(form, fixed)):
                return None
            blocks.append((form.y, plan))
            nodes ^= block
            needed |= form.x | form.w
        return chain_rule(term, blocks)

    def _block(self, term: Effect, fixed: States, nodes: Nodes, needed: Nodes) -> tuple[Nodes, Effect]:
        """The last node, with as many earlier ones as one source gives together with it, and their conditional."""

        def conditional(block: Nodes) -> Effect:
            return self._available.canonical(Effect(block & needed, term.x, term.w | nodes & ~block))

        def fits(block: Nodes) -> Plan | None:
            return self._available.leaf(conditional(block), fixed)

        block = grown_block(self._graph, nodes, fits, _MOST_MISSES) if fits(last(nodes)) else last(nodes)
        return block, conditional(block)
