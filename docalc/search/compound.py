"""Queries whose terms have no formulas alone, because what is unknown cancels between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from docalc.errors import DocalcError
from docalc.expr.places import places, term_places
from docalc.graph.graph import Graph
from docalc.kernel.binding import substitute
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.errors import Rejected
from docalc.kernel.problem import Problem
from docalc.kernel.sources import SEEN
from docalc.kernel.states import complement
from docalc.kernel.terms import ZERO, Difference, Event, Expr, Product, Ratio, Term, product
from docalc.search.equality import Folder
from docalc.search.fraction import Fraction, cancelled
from docalc.search.instances import general_terms, instance_of
from docalc.search.normal_form import axiom_witness
from docalc.search.rewrites import Opening, Rewrite
from docalc.search.terms import canonical, reshaped, term_route

LARGEST = 200  # the size of a query that is worth the tries


def restatements(problem: Problem[Graph]) -> Iterator[Opening]:
    """Equal queries in which some factors have cancelled or merged."""
    query = problem.query
    if query.size > LARGEST or not all(term.distinct for term in query.terms()):
        return
    # The events under which the sources see the query's variables: selection, and their indicators.
    biases = [[event for event in source.given if isinstance(event.value, str)] for source in problem.sources]
    flags = [Event(problem.missing[name], SEEN) for name in sorted(query.variables() & problem.missing.keys())]
    selections = filter(None, dict.fromkeys((*each, *flags) for each in biases))
    ways: list[Callable[[Folder], None]] = [partial(_selected, events=events) for events in selections]
    ways += [partial(_inverted, exposures=_varying(query))] * bool(problem.sources)
    seen = {query}
    folds: list[Callable[[Folder], None]] = [Folder.shorten, Folder.split]
    for way in (*folds, *ways):
        folder, lemmas = Folder(query, problem.graph.admg), {}
        with suppress(DocalcError, Rejected):
            _without_complements(problem.graph, folder)
            if way in ways:
                lemmas = _each_term(folder, way)
            else:
                way(folder)
            _cancel(folder)
            if folder.formula not in seen:
                seen.add(folder.formula)
                yield Opening(lemmas, folder.steps, folder.formula)


def _varying(query: Expr) -> set[str]:
    """The variables that the terms do not all have alike."""
    events = [set(term.events) for term in query.terms()]
    return {event.variable for event in set.union(*events) - set.intersection(*events)}


def _each_term(folder: Folder, way: Callable[[Folder], None]) -> dict[Expr, Sequence[Rewrite]]:
    """Restate each probability by a lemma, which serves all the terms that differ only in their values."""
    general, lemmas = general_terms(folder.formula.terms(), ()), dict[Expr, Folder]()
    for place, term in reversed(term_places(folder.formula)):
        if (subject := general.get(term, term)) not in lemmas:
            lemmas[subject] = Folder(subject, folder.graph)
            if type(subject) is Term:
                way(lemmas[subject])
        if lemmas[subject].steps:
            instance = instance_of([subject], term)
            folder.record(
                place, substitute(lemmas[subject].formula, dict(instance.values if instance else ())), "lemma"
            )
    return {subject: lemma.steps for subject, lemma in lemmas.items()}


def _without_complements(graph: Graph, folder: Folder) -> None:
    """Odds are often written with 1 - P(Y=1), which for two declared states is P(Y=0)."""
    for place, part in reversed([*places(folder.formula)]):
        if isinstance(part, Difference) and type(term := part.children[1]) is Term and len(term.outcome) == 1:
            for state in graph.states.get(term.outcome[0].variable, ()):
                other = Term([term.outcome[0]._replace(value=state)], term.do, term.given)
                if complement(graph, other, other.outcome[0]) == part:
                    folder.record(place, other, "states")


def _selected(folder: Folder, events: tuple[Event, ...]) -> None:
    """P(y | w) = P(y | w, s) P(s | w) / P(s | y, w). In an odds ratio, the chances of selection cancel."""
    (term,) = folder.formula.terms()
    if added := [event for event in dict.fromkeys(events) if event.variable not in term.variables()]:
        selected = Term(term.outcome, term.do, [*term.given, *added])
        above, below = (Term(added, term.do, given) for given in (term.given, term.outcome + term.given))
        folder.record((), Ratio(product([selected, above]), below), "conditioning")
        folder.restate((0, 0), selected, Term(term.outcome, (), selected.do + selected.given))
        y, x, w = effect_of(folder.graph, below)
        needed = canonical(folder.graph, Effect(y, x, w)).nodes
        folder.restate((1,), below, reshaped(folder.graph, below, Effect(y, x & needed, w & needed)))


def _inverted(folder: Folder, exposures: set[str]) -> None:
    """Bayes' rule, which makes the exposures the outcome, as a case-control study has them."""
    (term,) = folder.formula.terms()
    observed = Term(term.outcome, (), term.do + term.given)
    exposure = [event for event in observed.given if event.variable in exposures]
    if exposure and term_route(folder.graph, term, observed) is not None:
        rest = [event for event in observed.given if event not in exposure]
        folder.restate((), term, observed)
        above = product([Term(exposure, (), [*term.outcome, *rest]), Term(term.outcome, (), rest)])
        folder.record((), Ratio(above, Term(exposure, (), rest)), "conditioning")


def _cancel(folder: Folder) -> None:
    """Equal factors cancel, and so do the sides of a difference that the rules make equal."""
    if isinstance(folder.formula, Difference):
        folder.reduce()
        if axiom_witness(folder.formula, ZERO, "algebra") is not None:
            return folder.record((), ZERO, "algebra")
    while True:
        fractions = ((place, part) for place, part in places(folder.formula) if isinstance(part, Ratio | Product))
        moves = ((place, shorter) for place, part in fractions if (shorter := cancelled(Fraction.of(part))))
        if not (move := next(moves, None)):
            return
        folder.record(*move, "algebra")
