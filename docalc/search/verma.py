"""Verma constraints, after Tian and Pearl (On the testable implications of causal models with hidden variables, 2002).

The c-factor Q[C] is a function of C and its parents alone. Where Identify reaches C in several rounds, the formula
that it gives may name further variables, and then its value cannot depend on them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from docalc import limits
from docalc.graph.graph import Graph
from docalc.graph.order import up_to
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.recursion import run
from docalc.kernel.terms import Term, plain
from docalc.search.answer import Answer, Case
from docalc.search.hedges import identify_sets
from docalc.search.observational import derivation_of
from docalc.search.tian import TianId

INTRINSIC_SETS = 20_000


class Round(NamedTuple):
    """One round of Identify: sum out all but the `ancestors`, and keep the factors of one `district` of those."""

    ancestors: tuple[str, ...]
    district: tuple[str, ...]


def verma_constraints(graph: Graph) -> Iterator[tuple[Answer, tuple[Round, ...]]]:
    """For each constraint, an effect with a formula that has idle symbols, and the rounds that lead to it."""
    admg = project(graph.admg, graph.mask(graph.observed))
    solver = TianId(admg)
    for v, c in _intrinsic_sets(admg):
        *sets, _ = identify_sets(admg, c, admg.nodes)
        if len(sets) < 2:  # Q[C] is a product of observed conditionals, which says no more than an independence
            continue
        t, family = sets[-1], c | admg.parents_of(c)
        kept, outside = admg.ancestors(c, t), admg.parents_of(t) & ~t
        if not (idle := (kept | outside) & ~family):
            continue
        term = Term(*([*map(plain, admg.named(nodes))] for nodes in (v, family & ~c, c ^ v)))
        derivation = derivation_of(admg, term, run(solver.conditional(Effect(v, outside, kept ^ v), sets)))
        # Simplifying uses independences alone, so what it removes is no new constraint.
        if admg.mask(symbol.variable for symbol in derivation.formula.free) & idle:
            problem = Problem(term, graph)
            steps = zip(sets, [*sets[1:], c], strict=True)
            rounds = tuple(Round(admg.named(admg.ancestors(c, one)), admg.named(other)) for one, other in steps)
            yield Answer(problem, [Case.of(problem, [(term, derivation)])]), rounds


def _intrinsic_sets(graph: Admg) -> Iterator[tuple[Nodes, Nodes]]:
    """The sets C whose Q[C] is identifiable, each after its last node. Some that have no constraint are passed over."""
    seen: set[Nodes] = set()
    for v in singletons(graph.nodes):
        pending = [graph.district(v, up_to(v, graph.nodes))]
        for t in pending:
            yield v, t
            # A second round sums out a member that causes another by way of a third variable.
            if graph.ancestors(graph.parents_of(graph.parents_of(t))) & t:
                smaller = {graph.district(v, t ^ w) for w in singletons(t & ~v & ~graph.parents_of(t))} - seen
                seen |= smaller
                pending += sorted(smaller)
                way_out = "Ask about a part of the graph: graph.project(names)."
                limits.require(len(seen), INTRINSIC_SETS, "sets of variables to try for Verma constraints", way_out)
