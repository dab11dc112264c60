"""Reading the distributions at hand, and what is missing from them."""

from collections.abc import Iterable, Mapping

from docalc.errors import DocalcError, listing
from docalc.expression import Expression, ExpressionLike, resolve
from docalc.graph.graph import Graph
from docalc.kernel.sources import SEEN
from docalc.kernel.terms import Event, Term, plain
from docalc.syntax.expressions import require_distinct
from docalc.syntax.printer import printed
from docalc.syntax.vocabulary import Labels

Sources = Iterable[ExpressionLike] | None


def read_sources(
    graph: Graph, sources: Sources, missing: Mapping[str, str] | None, labels: Labels | None = None
) -> tuple[tuple[Term, ...], dict[str, str]]:
    """The sources, with the indicators and selection nodes that they imply, and each variable's indicator.

    With no `sources`, the data are the joint of the observed variables.
    """
    indicators = _read_missing(graph, missing or {})
    if sources is None:
        terms = [Term([plain(name) for name in graph.observed if name not in graph.selected])]
    elif isinstance(sources, str | Expression):
        terms = [_read_source(graph, sources, labels)]
    elif isinstance(sources, Iterable):
        terms = [_read_source(graph, source, labels) for source in sources]
    else:
        raise DocalcError(f'sources is a list such as ["P(X, Y)", "P(Y | do(Z))"], not {sources!r}.')
    if not terms:
        raise DocalcError("The list of sources is empty. Name a distribution, or leave it out for the observed joint.")
    # Sources that name a selected node say for themselves which of them are selected.
    selection = [Event(name, SEEN) for name in sorted(graph.selected.difference(*(t.variables() for t in terms)))]
    terms = [Term(term.outcome, term.do, [*term.given, *selection]) for term in terms] if selection else terms
    return tuple(with_indicators(term, indicators) for term in terms), indicators


def _read_source(graph: Graph, text: ExpressionLike, labels: Labels | None) -> Term:
    try:
        term = resolve(text, graph, labels)
        if type(term) is not Term or term.counterfactual:
            raise DocalcError('A source is one distribution, such as "P(X, Y | do(Z), S=1)".')
        require_distinct(term)
        if hidden := (graph.latent - graph.selected) & term.variables():
            raise DocalcError(f"{listing(sorted(hidden))} is latent. Leave it out, or remove the mark.")
    except DocalcError as error:
        raise DocalcError(f"In the source {text}: {error}") from None
    return term


def _read_missing(graph: Graph, missing: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(missing, Mapping):
        raise DocalcError(f'missing maps each variable to its indicator, as in {{"X": "R_X"}}, not {missing!r}.')
    found: dict[str, str] = {}
    for typed in missing.items():
        try:
            name, indicator = map(graph.name, typed)
        except DocalcError as error:
            raise DocalcError(f"In missing: {error}") from None
        if hidden := graph.latent & {name, indicator}:
            raise DocalcError(f"In missing: {listing(sorted(hidden))} is latent. Leave it out, or remove the mark.")
        if SEEN not in graph.states.get(indicator, [SEEN]):
            raise DocalcError(f"In missing: {indicator} is {SEEN} where {name} is seen. Give it the states 0 and 1.")
        if found.setdefault(name, indicator) != indicator:
            raise DocalcError(f"In missing: {name} has two indicators, {found[name]} and {indicator}. Keep one.")
    if both := found.keys() & found.values():
        raise DocalcError(f"In missing: {listing(sorted(both))} is an indicator, so it cannot be missing itself.")
    return found


def with_indicators(term: Term, missing: Mapping[str, str]) -> Term:
    """A source with the indicators of its variables: blanks show them, and a condition is known only where seen."""
    if not missing:
        return term
    values = {event.variable: event.value for event in term.events}
    outcome, given = list(term.outcome), list(term.given)
    for event in term.given + term.outcome:
        if indicator := missing.get(event.variable):
            if indicator not in values:
                new = Event(indicator, SEEN) if event in term.given else plain(indicator)
                (given if event in term.given else outcome).append(new)
                values[indicator] = new.value
            elif isinstance(state := values[indicator], str) and state != SEEN:
                raise DocalcError(
                    f"In the source {printed(term)}: {event.variable} is seen only where {indicator}={SEEN}."
                )
    return Term(outcome, term.do, given)
