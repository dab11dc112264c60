"""The ID algorithm of Tian and Pearl (On the Identification of Causal Effects, 2003), which is complete.

Q[T] is P(T | do(everything else)), so Q[V] is the observed joint. The paper writes an effect as a sum over
Q[D], where D holds the ancestors of the outcome once the treatments are gone, and gets Q[D] by two lemmas:

    marginals      Q[A] = Σ_{T - A} Q[T], if A holds its own ancestors in T
    c-components   Q[A] = Π_i Q[A](v_i | v_1 ... v_{i-1}), and the factors of one c-component T' make up Q[T']

Its function Identify applies the two in turn, to sets V ⊃ T ⊃ T' ⊃ ... Here the same recursion runs from the query up,
so that it also gives the proof. A marginal splits into conditionals, by the second lemma. Each of those is the same
in some larger T, where it is observed, or else is a quotient of two marginals of Q[T], by the first.
"""

from collections.abc import Iterable, Sequence

from docalc.graph.order import before, up_to
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import Effect
from docalc.kernel.graph import Admg
from docalc.kernel.recursion import Recursion
from docalc.search.hedges import identify_sets, relevant
from docalc.search.plan import Plan, chain_rule, leaf, quotient
from docalc.search.terms import canonical


class TianId:
    """It takes one conditional for each variable, and meets polynomially many terms."""

    def __init__(self, graph: Admg) -> None:
        self.graph = graph
        self._canonical: dict[Effect, Effect] = {}
        self._marginals: dict[tuple[Nodes, Nodes], Plan] = {}

    def canonical(self, term: Effect) -> Effect:
        return self._canonical.get(term) or self._canonical.setdefault(term, canonical(self.graph, term))

    def effect(self, term: Effect) -> Recursion[Plan]:
        """P(y | do(x)) = Σ_{D - Y} Q[D], for a canonical term with no hedge. Conditions make it a quotient."""
        y, x, w = term
        plan = self.shortcut(term)
        if not plan and w:
            top = yield self.effect(Effect(y | w, x))
            plan = quotient(term, top, (yield self.effect(self.canonical(Effect(w, x)))))
        return plan or (yield self.factorise(term, relevant(self.graph, term), ()))

    def factorise(self, term: Effect, t: Nodes, larger: Sequence[Nodes]) -> Recursion[Plan]:
        """The lemma on c-components: a marginal of Q[T] by the chain rule. Identify passed `larger` on its way to T."""
        graph, factors = self.graph, []
        for v in reversed(singletons(up_to(term.y, t))):
            factor = self.canonical(Effect(v, term.x, before(v, t)))
            sets = larger or identify_sets(graph, graph.district(v, t), graph.nodes)
            factors.append((v, (yield self.conditional(factor, self.as_far_as(factor, sets)))))
        return chain_rule(term, factors)

    def conditional(self, term: Effect, sets: Sequence[Nodes]) -> Recursion[Plan]:
        """Q[T](y | given) = Q[T](y, given) / Q[T](given), where T is the last of Identify's sets."""
        if plan := self.shortcut(term):
            return plan
        *larger, t = sets
        given = term.w | term.x & t
        t = self.needed(t, term.y | given)
        x = self.graph.parents_of(t) & ~t
        if given and (plan := self.shortcut(Effect(term.y, x, given))):
            return plan
        top: Plan = yield self.marginal(Effect(term.y | given, x), t, larger)
        if not given:
            return top
        return quotient(Effect(term.y, x, given), top, (yield self.marginal(Effect(given, x), t, larger)))

    def marginal(self, term: Effect, t: Nodes, larger: Sequence[Nodes]) -> Recursion[Plan]:
        """The lemma on marginals. Each is worked out once, which keeps the formula polynomial in size."""
        if (term.y, t) not in self._marginals:
            plan = self.shortcut(self.canonical(term)) or (yield self.factorise(term, t, larger))
            self._marginals[term.y, t] = plan
        return self._marginals[term.y, t]

    def as_far_as(self, term: Effect, sets: Iterable[Nodes]) -> list[Nodes]:
        """Identify's sets, as far as the first T for which the term is a conditional of Q[T]."""
        passed = []
        for t in sets:
            passed.append(t)
            if self.is_conditional(term, t):
                return passed
        raise AssertionError("Identify fails only on a hedge")

    def is_conditional(self, term: Effect, t: Nodes) -> bool:
        """Whether a canonical term is a conditional of Q[T]."""
        y, x, w = term
        graph, seen = self.graph, x & t
        # To observe a child or a sibling of the outcome is never the same as to set it.
        if (y | w) & ~t or (seen and seen & (graph.children_of(y) | graph.siblings_of(y))):
            return False
        return self.canonical(Effect(y, graph.nodes & ~t, w | seen)) == term

    def observed(self, term: Effect) -> Plan | None:
        """The base of the recursion: a conditional of Q[V]."""
        return leaf(Effect(term.y, 0, term.x | term.w)) if self.is_conditional(term, self.graph.nodes) else None

    def shortcut(self, term: Effect) -> Plan | None:
        """A plan that needs no recursion, if there is one."""
        return self.observed(term)

    def needed(self, t: Nodes, nodes: Nodes) -> Nodes:
        """The part of T from which a marginal over the nodes is taken."""
        return t
