"""The data sets behind several sources, and which of them counts each term."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from docalc.data.data import Data
from docalc.data.dataset import Dataset
from docalc.errors import DocalcError
from docalc.estimation.discrete.multisource import open_sources, source_samples
from docalc.graph.graph import Graph
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Symbol, Term, product
from docalc.syntax.printer import printed

Studies = Sequence[tuple[Term, int]]  # each source, with the number of its data set


def measured(problem: Problem[Graph], data: Sequence[Data], wanted: Collection[str]) -> list[Dataset]:
    """Each data set, with those of the wanted columns that its sources name."""
    for source in problem.sources:
        if any(not isinstance(event.value, Symbol) for event in source.outcome):
            raise DocalcError(
                f"Bounds need whole distributions. Leave the outcomes of {printed(source)} without values."
            )
    found = []
    for table, terms in open_sources(problem, product(problem.sources), data):
        names = {name for term in terms for name in term.variables()}.intersection(wanted)
        found.append(table.select(sorted(filter(table.source.has, names)), keep_blanks=True))
    return [table for table in found if table.columns]


def open_studies(
    problem: Problem[Graph], data: Sequence[Data], usable: Collection[str]
) -> tuple[list[Dataset], Studies]:
    """The data sets that say anything of the usable variables, with their sources cut down to those."""
    cut = [source for source, _ in within([(source, 0) for source in problem.sources], usable)]
    if not cut:
        raise DocalcError(f"No source can bound {printed(problem.query)}: each needs a column that is not at hand.")
    sources = open_sources(problem, formula := product(cut), data)
    samples, _ = source_samples(replace(problem, query=formula), formula, sources)
    return [sample.data for sample in samples.samples], [(term, samples.origins[term]) for term in dict.fromkeys(cut)]


def within(studies: Studies, names: Collection[str]) -> Studies:
    """The marginals on these variables, of the sources whose settings and conditions lie among them."""
    found = []
    for source, number in studies:
        outcome = [event for event in source.outcome if event.variable in names]
        if outcome and all(event.variable in names for event in source.do + source.given):
            found.append((Term(outcome, source.do, source.given), number))
    return found
