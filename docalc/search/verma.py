"""Verma constraints, after Tian and Pearl (On the testable implications of causal models with hidden variables, 2002).

The c-factor Q[C] is a function of C and its parents alone. Where it is a factor of a margin of a larger Q[T], the
formula for it may name further variables, and then its value cannot depend on them.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import inf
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
from docalc.kernel.terms import Sum, Term, plain
from docalc.search.answer import Answer, Case
from docalc.search.hedges import identify_sets
from docalc.search.observational import derivation_of
from docalc.search.tian import TianId

INTRINSIC_SETS = 20_000


class Round(NamedTuple):
    """One round of Identify: sum out all but the `ancestors`, and keep the factors of one `district` of those."""

    ancestors: tuple[str, ...]
    district: tuple[str, ...]


def verma_constraints(graph: Graph, largest: float = inf) -> Iterator[tuple[Answer, tuple[Round, ...]]]:
    """For each constraint, an effect with a formula that has idle symbols, and the rounds that lead to it.

    Those that start from more than the `largest` number of variables are passed over.
    """
    admg = project(graph.admg, graph.mask(graph.observed))
    solver, settled = TianId(admg), dict[Nodes, Nodes]()  # for each C, the variables that need no further constraint
    for v, t, kept, c in _margins(admg):
        family, outside = c | admg.parents_of(c), admg.parents_of(t) & ~t
        if not (idle := (kept | outside) & ~settled.setdefault(c, family)):
            continue
        settled[c] |= idle
        if len(sets := [*identify_sets(admg, t, admg.nodes)]) < 2:  # the margins of P(V) have only independences
            continue
        if (sets[1] | admg.parents_of(sets[1])).bit_count() > largest:
            continue
        term = Term(*([*map(plain, admg.named(nodes))] for nodes in (v, family & ~c, c ^ v)))
        derivation = derivation_of(admg, term, run(solver.conditional(Effect(v, outside, kept ^ v), sets)))
        # Simplifying uses independences alone. If it removes the idle variables or every sum, nothing new is left.
        summed = any(isinstance(part, Sum) for part in derivation.formula.parts())
        if summed and admg.mask(symbol.variable for symbol in derivation.formula.free) & idle:
            problem = Problem(term, graph)
            steps = [*((admg.ancestors(t, one), other) for one, other in pairwise(sets)), (kept, c)]
            rounds = tuple(Round(*map(admg.named, step)) for step in steps)
            yield Answer(problem, [Case.of(problem, [(term, derivation)])]), rounds


def _margins(graph: Admg) -> Iterator[tuple[Nodes, Nodes, Nodes, Nodes]]:
    """Each way to sum one childless node out of an identifiable Q[T], unless it can only give independences.

    Yields the last node of T, then T, what is kept of it, and the last node's district C in that.
    """
    seen: set[Nodes] = set()
    way_out = "Ask about a part of the graph: graph.project(names)."
    for v in singletons(graph.nodes):
        pending = [graph.district(v, up_to(v, graph.nodes))]
        for t in pending:
            # A constraint comes of summing out a member that causes another by way of a third variable.
            if not graph.ancestors(graph.parents_of(graph.parents_of(t))) & t:
                continue
            for w in singletons(t & ~v & ~graph.parents_of(t)):
                yield v, t, t ^ w, (c := graph.district(v, t ^ w))
                if c not in seen:
                    seen.add(c)
                    pending.append(c)
            limits.require(len(seen), INTRINSIC_SETS, "sets of variables to try for Verma constraints", way_out)
