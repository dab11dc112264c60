"""Which further experiment would identify a term."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from docalc.errors import listing
from docalc.graph.graph import Graph
from docalc.kernel.bits import Nodes, singletons
from docalc.kernel.do_calculus import effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.hedge import c_factor
from docalc.kernel.problem import Problem
from docalc.kernel.projection import project
from docalc.kernel.sources import SEEN, numbered_sources, states_of
from docalc.kernel.terms import Event, Term, plain
from docalc.search.hedges import hedge_hull, relevant
from docalc.search.irredundant import irredundant
from docalc.search.multisource.available import Available
from docalc.search.multisource.derive import plan_from
from docalc.search.multisource.factors import Factoriser
from docalc.search.multisource.sources import read_sources, with_indicators
from docalc.search.plan import Plan, among
from docalc.search.strategies import SMALL
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

_SEARCHED = 8  # nodes: up to here, each smaller experiment is also put to the general search
_EFFORT = 0.02  # of that search's budget: it finds most formulas early, and takes long to give up


def suggest_experiment(problem: Problem[Graph], term: Term) -> Term | None:
    """One more source that would identify the term, or None if none is needed or none is found.

    No variable can be dropped from its do(), which holds a treatment only where no other variables serve. It has no
    do() at all if observing is enough. On small graphs, no measured variable can be dropped either. Where missing
    values would spoil it, it sets their indicators to 1.
    """
    graph = problem.graph
    problem = problem if problem.sources else replace(problem, sources=read_sources(graph, None, None)[0])
    admg = project(graph.admg, graph.admg.mask(problem.source_variables.union(graph.observed)))
    available = Available(admg, numbered_sources(admg, problem.sources, problem.missing))
    factoriser, form = Factoriser(available), available.canonical(effect_of(admg, term))
    states = among(states_of(admg, term), form.x)
    factors = [c_factor(admg, nodes) for nodes in admg.districts(relevant(admg, form))]
    indicators = admg.mask(set(problem.missing.values()) - term.variables()) & ~relevant(admg, form)
    # A c-factor that takes several sources may not fit in with the rest: then the experiment supplies it too.
    for known in (factoriser.solve, factoriser.factor):
        lacking = [factor.y for factor in factors if not known(factor, states)]
        for forced in dict.fromkeys([0, indicators]) if lacking else ():
            if found := _supplying(admg, problem, term, lacking, forced):
                return found
    return None


def experiment_in_words(experiment: Term, problem: Problem[Graph]) -> str:
    missing = problem.missing
    forced = {event.variable for event in experiment.do if event.value == SEEN}
    words = "Run an experiment that gives" if len(experiment.do) > len(forced) else "Collect data on"
    demands = []
    if complete := sorted(name for name in experiment.variables() if missing.get(name) in forced):
        demands.append(f"no value of {listing(map(quote, complete))} missing")
    if selected := sorted(problem.graph.selected - experiment.variables()):
        demands.append(f"no selection by {listing(map(quote, selected))}")
    return f"{words} {printed(experiment)}{', with ' * bool(demands)}{' and '.join(demands)}."


def _supplying(admg: Admg, problem: Problem[Graph], term: Term, districts: list[Nodes], forced: Nodes) -> Term | None:
    """A minimal experiment that gives the c-factors of the districts, if those complete the term.

    It may set the `forced` indicators to 1.
    """

    def serves(acted: Nodes) -> bool:
        return all(hedge_hull(admg, district, admg.nodes & ~acted) == district for district in districts)

    def treatments_first(nodes: Nodes) -> list[Nodes]:
        return singletons(nodes & treatments) + singletons(nodes & ~treatments)

    treatments = effect_of(admg, term).x
    pool = admg.ancestors(sum(districts)) & ~sum(districts)
    acted = _fewest(pool, treatments_first(pool), serves)
    around = admg.district(sum(districts), admg.ancestors(sum(districts), admg.nodes & ~acted))
    measured = (around | admg.parents_of(around)) & ~acted
    forced &= admg.mask(r for name, r in problem.missing.items() if name in admg.named(measured)) & ~(acted | measured)
    acted |= forced

    def identifies(acted: Nodes, measured: Nodes) -> bool:
        experiment = with_indicators(_experiment(admg, term, acted, measured, forced), problem.missing)
        more = replace(problem, sources=(*problem.sources, experiment))
        effort = _EFFORT if len(admg.names) <= _SEARCHED else 0
        return bool(measured) and isinstance(plan_from(more.measured_graph(term), more, term, effort), Plan)

    if not identifies(acted, measured):
        return None
    if len(admg.names) <= SMALL:
        # Sources that lack variables may help in more ways than by whole districts.
        every = admg.ancestors(measured | acted) & admg.mask(problem.graph.observed) & ~forced
        while (fewer := _fewest(acted, treatments_first(acted), lambda do: identifies(do, every & ~do))) != acted:
            acted, measured = fewer, every & ~fewer
        measured = _fewest(measured, singletons(measured), partial(identifies, acted))
    acted = _fewest(acted, singletons(acted & forced), lambda do: identifies(do, measured))
    return _experiment(admg, term, acted, measured, forced)


def _fewest(nodes: Nodes, order: Sequence[Nodes], serves: Callable[[Nodes], bool]) -> Nodes:
    """The nodes without those in the `order` that are not needed."""
    fixed = nodes & ~sum(order)
    return fixed | sum(irredundant(order, lambda rest: serves(fixed | sum(rest))))


def _experiment(graph: Admg, term: Term, acted: Nodes, measured: Nodes, forced: Nodes) -> Term:
    """A root to which the query gives a state, like T=0, names the population in which to run the experiment."""
    causeless = (name for name in graph.named(measured) if graph.ancestors(graph.mask([name])).bit_count() == 1)
    roots = {name for name in causeless if not graph.siblings[graph.number[name]]}
    given = [event for event in term.given if event.variable in roots and isinstance(event.value, str)]
    outcome = measured & ~graph.mask(event.variable for event in given)
    do = [*map(plain, graph.named(acted & ~forced)), *(Event(name, SEEN) for name in graph.named(acted & forced))]
    return Term(map(plain, graph.named(outcome)), do, given)
