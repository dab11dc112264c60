"""A hint for a proof by hand: the next move of docalc's own derivation, taken one axiom at a time."""

from collections.abc import Iterator

from docalc.checking.moves import Move, Progress, moves_on, progress_of, require_ordinary
from docalc.errors import DocalcError
from docalc.expression import ExpressionLike
from docalc.graph.graph import Graph, GraphLike
from docalc.kernel.do_calculus import RULES, Effect, effect_of
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Event, Expr, Ratio, Sum, Symbol, Term
from docalc.search.rewrites import Rewrite, lines_of
from docalc.search.solve import solve
from docalc.search.terms import canonical, reshaped, term_route
from docalc.syntax.printer import printed

Shape = tuple[type, Effect]  # a term without its values
NextMove = tuple[str, list[Event]]  # a rule, and the events whose variables it moves


def hint(line: ExpressionLike | Move, graph: GraphLike | None = None) -> Move | None:
    """A legal move that leads towards a formula, or None if the line has no do() and no latent variable left.

    Following the hints from move to move always ends at a formula. If the query has none, this raises NotIdentifiable.
    If an earlier move has led to a term that has none, the error says which move to take back.

    Args:
        line: An expression to start from, or the last move of a proof in the making.
        graph: A Graph, its text or its file. A move brings its own.

    >>> move = dc.hint("P(Y | do(X))", "Z -> X -> Y; Z -> Y")
    >>> while not move.done:
    ...     move = dc.hint(move)
    >>> move.line
    Σ_{Z} P(Y | X, Z) P(Z)
    """
    start = progress_of(line, graph)
    if start.done:
        return None
    graph = start.problem.graph
    unfinished = {position: term for position, (_, term) in enumerate(start.terms) if not start.problem.gives(term)}
    # Earlier terms keep their derivations. A fresh one for each term on the way could lead round in a circle.
    known: dict[Shape, NextMove] = {}
    for term in (*start.rewritten, *unfinished.values()):
        require_ordinary(term)
        if not start.problem.gives(term) and _shape(graph, term) not in known:
            known = _derivation(graph, term) | known
    for term in unfinished.values():
        if _shape(graph, term) not in known:
            raise _dead_end(start, term)
    position, term = next(iter(unfinished.items()))
    rule, events = known[_shape(graph, term)]
    return next(moves_on(start, position, [rule], [Symbol(event.variable) for event in events]))


def _shape(graph: Graph, term: Term) -> Shape:
    return type(term), effect_of(graph.admg, term)


def _derivation(graph: Graph, term: Term) -> dict[Shape, NextMove]:
    """The move for each term of this one's derivation. Of several for one term the last counts, so none recurs."""
    if not graph.latent.isdisjoint(term.variables()):
        return _without_latents(graph, term)
    # A move by hand does not split a term by the states of a context, so the labels stay out of the search.
    problem = Problem(term, graph.replace(absent={}) if graph.absent else graph)
    if not (answer := solve(problem)).formula:
        return {}
    lines = [line for line in answer.verdict[1][0].lines if line.rule != "lemma"]
    return {
        _shape(graph, each): advice
        for line in lines
        if isinstance(line.before, Term) and not problem.gives(line.before)
        for each, advice in _single_moves(line.before, line.after, line.rule)
    }


def _without_latents(graph: Graph, term: Term) -> dict[Shape, NextMove]:
    """The rules that take a term's latent variables away, if some do, and the derivation from there on."""
    admg = graph.admg
    form = canonical(admg, effect_of(admg, term))
    if form.nodes & admg.mask(graph.latent):
        return {}
    end, found = reshaped(admg, term, form), dict[Shape, NextMove]()
    for rule, after in term_route(admg, term, end) or ():
        found |= {_shape(graph, each): advice for each, advice in _single_moves(term, after, rule)}
        term = after
    rest = _derivation(graph, end)
    return found | rest if rest or not end.do else {}


def _single_moves(term: Term, after: Expr, rule: str) -> Iterator[tuple[Term, NextMove]]:
    """A step as moves by hand, which split a term into no more than two factors."""
    if rule in RULES:
        assert isinstance(after, Term)
        changed = set(term.do).symmetric_difference(after.do) | set(term.given).symmetric_difference(after.given)
        yield term, (rule, sorted(changed, key=lambda event: event.variable))
    elif rule == "expectation":
        yield term, (rule, [*term.outcome])
    elif isinstance(after, Ratio):
        yield term, (rule, [*after.children[1].terms()[0].outcome])
    else:
        parts = sorted((after.body if isinstance(after, Sum) else after).terms(), key=lambda part: len(part.given))
        events = [event for part in parts for event in part.outcome]
        if summed := [event for event in events if event not in term.outcome]:
            apart = set(parts[-1].outcome) == set(term.outcome)
            yield term, ("total probability" if apart else "marginalisation", summed)
            parts = parts[: len(parts) - apart]
        while parts[1:]:
            last = parts.pop()
            earlier = [event for part in parts for event in part.outcome]
            yield Term([*last.outcome, *earlier], term.do, term.given), ("chain rule", earlier)


def _dead_end(start: Progress, term: Term) -> DocalcError:
    graph, query = start.problem.graph, start.problem.query

    def stuck(line: Expr) -> bool:
        return any(not start.problem.gives(each) and not _derivation(graph, each) for each in line.terms())

    if stuck(query):
        if graph.latent.isdisjoint(query.variables()):
            solve(start.problem).checked_formula()
        return DocalcError(f"There is no hint, because these moves lead to no formula for {printed(term)}.")
    lines = lines_of(query, [Rewrite(step.place, step.after, step.rule) for step in start.steps])
    kept = next(number for number in reversed(range(len(lines))) if not stuck(lines[number]))
    return DocalcError(f"{printed(term)} has no formula of its own. Take back move {kept + 1} and all after it.")
