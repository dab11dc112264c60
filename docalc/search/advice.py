"""What would make an effect identifiable."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from docalc.criteria.instruments import instruments
from docalc.graph.graph import Graph
from docalc.kernel.bits import members
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.hedge import Hedge
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Term
from docalc.search.answer import Answer, undirected_text
from docalc.search.changes import Advice, Change, about
from docalc.search.hedges import find_hedge, small_hedge
from docalc.search.multisource.experiment import experiment_in_words, suggest_experiment
from docalc.search.observational import observed_ancestors, pruned_graph
from docalc.search.remedies import removals
from docalc.search.strategies import SMALL
from docalc.search.sufficient import sufficient_assumptions
from docalc.search.terms import canonical
from docalc.syntax.printer import printed

_EFFORT = 40_000  # changes tried, times the size of the graph that each rebuilds


def advise(answer: Answer) -> Iterator[str]:
    """Sentences, each of which names a change that has been tried and is enough. Most are `Advice`, and hold it."""
    if answer.problem.graph.kind != "dag":
        from docalc.search.pag.advice import settling_marks

        yield from settling_marks(answer) if answer.failed else ()
    elif answer.deciding:
        edges = undirected_text(answer.deciding)
        yield f"Orient {edges} by what you know or by an experiment. learn takes required and tiers."
    elif answer.failed and answer.problem.assumptions.linear:
        from docalc.search.linear.advice import linear_advice

        yield from linear_advice(answer)
        yield from sufficient_assumptions(answer)
    elif case := answer.failed:
        problem, term = case.problem, case.refusals[0].term
        several = (
            len(
                {effect_of(problem.graph.admg, each) for each in problem.query.terms()}
                | {effect_of(problem.graph.admg, term)}
            )
            > 1
        )
        for sentence in _advice(problem, term, answer.hedge):
            yield about(printed(term), sentence) if several else sentence
        yield from sufficient_assumptions(answer)


def _advice(problem: Problem[Graph], term: Term, hedge: Hedge | None) -> Iterator[str]:
    graph = problem.graph
    if hedge and not term.counterfactual:
        yield from _changes(graph, term, hedge)
        yield from _instruments(graph, term)
        # On a large graph, the experiment is looked for in the part that decides the matter.
        graph = graph.project(pruned_graph(graph, term).names if len(graph.observed) > SMALL else None)
    if not term.counterfactual and (experiment := suggest_experiment(replace(problem, graph=graph), term)):
        yield Advice(experiment_in_words(experiment, problem), [Change("Add it to the sources", source=experiment)])
    if not problem.sources or (term.counterfactual and not problem.missing and not graph.selected):
        yield "With discrete data, docalc's bounds give the range of values that the data leave open."


def _changes(graph: Graph, term: Term, hedge: Hedge) -> Iterator[str]:
    # One change is enough only if it breaks every hedge, so it lies in a small one or among the latents that link that.
    admg, whole = graph.admg, observed_ancestors(graph, term)
    larger, _ = small_hedge(whole, canonical(whole, effect_of(whole, term)).x, *map(whole.mask, hedge))
    around = admg.ancestors(admg.mask(whole.named(larger)), admg.mask(graph.latent))
    links = (around & (admg.parents[n] | admg.children[n] | admg.siblings[n]) for n in members(around))
    near = set(admg.named(around))
    linking = {name for name, ends in zip(admg.named(around), links, strict=True) if ends.bit_count() > 1}
    tries = _EFFORT // (len(graph.nodes) + len(graph.directed) + len(graph.bidirected))

    def enough(changed: Graph) -> bool:
        small = pruned_graph(changed, term)
        return not find_hedge(small, canonical(small, effect_of(small, term)))

    yield from removals(graph, enough, near, linking, tries)


def _instruments(graph: Graph, term: Term) -> Iterator[str]:
    if len(term.outcome) == len(term.do) == 1 and not term.given and len(graph.nodes) <= 300:
        for found in islice(instruments(graph.replace(adjusted=()), term.do[0].variable, term.outcome[0].variable), 2):
            yield f"Use the instrument {found}. It narrows the bounds."
