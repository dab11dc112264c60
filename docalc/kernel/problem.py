"""A question: all that is asked, and all that may be used to answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

from docalc.kernel.assumptions import Assumptions
from docalc.kernel.graph import Admg, MixedGraph, without_edges
from docalc.kernel.policies import Inputs, Mixture
from docalc.kernel.projection import project
from docalc.kernel.sources import Source, giving, numbered_sources
from docalc.kernel.terms import Expr, Symbol, Term

G = TypeVar("G", bound=MixedGraph, covariant=True)


@dataclass(frozen=True)
class Problem(Generic[G]):
    query: Expr
    graph: G
    sources: tuple[Term, ...] = ()  # the distributions at hand; with none, the joint of the observed variables
    missing: Mapping[str, str] = field(default_factory=dict)  # each variable is seen only where its indicator is 1
    policies: Mapping[str, Inputs] = field(default_factory=dict)  # the query is under one, or compares two
    cells: Mapping[Symbol, Sequence[str]] = field(default_factory=dict)  # the states of a table's symbols
    assumptions: Assumptions = field(default_factory=Assumptions)

    @cached_property
    def mixture(self) -> Mixture | None:
        return Mixture(self.graph, self.query, self.policies) if self.policies else None

    @property
    def subject(self) -> Expr:
        """The first line of a proof: the query, or what it means under the policies."""
        return self.mixture.definition if self.mixture else self.query

    @cached_property
    def unlabelled(self) -> "Problem[MixedGraph]":
        """Without the labelled edges. A certificate must hold here, so that its two models respect the labels."""
        whole: Problem[MixedGraph] = self
        return replace(whole, graph=without_edges(self.graph, self.graph.absent)) if self.graph.absent else self

    @cached_property
    def source_variables(self) -> frozenset[str]:
        return frozenset([event.variable for source in self.sources for event in source.events])

    @cached_property
    def _sources(self) -> list[Source]:
        return numbered_sources(self.graph.admg, self.sources, self.missing)

    def giving(self, term: Term) -> list[int]:
        """The positions of the sources that give the term."""
        named = term.variables().issubset(self.source_variables)
        return giving(self.graph.admg, self._sources, term) if named else []

    def gives(self, term: Term) -> bool:
        """Whether the data, or a policy's own chances, give the term as it stands."""
        if self.mixture and term in self.mixture.chances:
            return True
        if self.sources:
            return bool(self.giving(term))
        return term.distinct and not term.do and self.graph.latent.isdisjoint([e.variable for e in term.events])

    def measured_graph(self, term: Term) -> Admg:
        """The projection onto the variables of the term, and those of the data that can bear on it."""
        graph = self.graph.admg
        own = graph.mask(term.variables())
        if self.sources:
            return project(graph, own | graph.mask(self.source_variables))
        return project(graph, own | graph.ancestors(own) & ~graph.mask(self.graph.latent))
