"""The assumptions that would be enough for a query that has no formula. Each is tried, and none is ever made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations

from docalc.criteria.instruments import instruments
from docalc.errors import DocalcError, NotIdentifiable, Undecided, listing
from docalc.expr.places import settings
from docalc.graph.graph import Graph
from docalc.kernel.labels import meaning
from docalc.kernel.linear_ambiguity import compared
from docalc.kernel.linear_model import two_words
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Difference, Event, Expectation, Expr, Term, nested_events
from docalc.kernel.worlds import subscripted
from docalc.search.answer import Answer
from docalc.search.assumptions import LINEAR, declarations, read_assumptions, stated, used
from docalc.search.changes import Advice, Change
from docalc.search.counterfactual.named import effect_among_compliers
from docalc.search.solve import solve
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed, printed_event

MOST_NODES = 300
_MOST_INEQUALITIES = 12
_USUAL = {"treated": "1", "control": "0", "encouraged": "1", "discouraged": "0"}
_SHOWN_SIZE = 20  # of a formula that a sentence holds

States = Mapping[str, Sequence[str]]


def require(answer: Answer) -> None:
    """Raises NotIdentifiable or Undecided, with the assumptions that would be enough, unless there is a formula."""
    try:
        answer.require()
    except (NotIdentifiable, Undecided) as refusal:
        raise type(refusal)("\n".join([str(refusal), *sufficient_assumptions(answer)])) from None


def sufficient_assumptions(answer: Answer) -> Iterator[str]:
    """A sentence for each, with the call to make."""
    problem, graph = answer.problem, answer.problem.graph
    if not answer.failed or graph.kind != "dag" or graph.undirected:
        return
    if problem.policies:
        yield from by_other_calls(replace(problem, query=answer.failed.refusals[0].term, policies={}))
        return
    yield from _enough(replace(problem, cells={}))
    if any(term.counterfactual for term in problem.query.terms()) and not graph.cycle:
        yield "If you know every mechanism, write the equations: dc.StructuralModel(equations).query(...) answers it."


def by_other_calls(problem: Problem[Graph]) -> list[str]:
    """The sentences for a policy or a network, whose own methods take no assumptions."""
    found = [*_enough(problem)] if solve(problem).failed else []
    return [f"dc.identify and dc.estimate take assumptions. Ask them for {printed(problem.query)}."] * bool(
        found
    ) + found


def _enough(problem: Problem[Graph]) -> Iterator[str]:
    if len(problem.graph.nodes) <= MOST_NODES:
        yield from _linearity(problem)
        yield from _states_and_monotonicity(problem)
        yield from _compliers(problem)


def _tried(problem: Problem[Graph], assume: Iterable[str], states: States | None = None) -> Answer | None:
    """The answer under further assumptions, if it has a checked formula."""
    with suppress(DocalcError):
        graph = problem.graph.replace(states={**states, **problem.graph.states}) if states else problem.graph
        assumptions = read_assumptions([*stated(problem.assumptions), *assume], graph)
        answer = solve(replace(problem, graph=graph, assumptions=assumptions))
        if answer.formula and answer.status == "identified":
            return answer
    return None


def _linearity(problem: Problem[Graph]) -> Iterator[str]:
    """Linearity, with two states for a treatment or an outcome in words. It may give a mean, if not the query."""
    if problem.sources:
        return
    terms, is_new = [subscripted(term) for term in problem.query.terms()], not problem.assumptions.linear
    amounts = {*settings(problem.query), *(term.outcome[0].variable for term in terms)}
    states = {
        name: own for name, own in _two_states(problem.graph, terms).items() if name in amounts and two_words(own)
    }
    premises = ["every mechanism is linear"] * is_new + [f"{quote(name)} has two states" for name in states]
    for query in dict.fromkeys([problem.query] * bool(premises) + _in_means(problem.query)):
        if (premises or query != problem.query) and (answer := _tried(replace(problem, query=query), [LINEAR], states)):
            gives = _gives(answer, "the query" if query == problem.query else printed(query))
            calls = [*_declaring(states), *[_call([*stated(problem.assumptions), LINEAR])] * is_new]
            calls += [f"Ask for {printed(query)!r}."] * (bool(premises) and query != problem.query)
            label = (
                "Assume this" if query == problem.query else f"{'Assume this, and ask' if premises else 'Ask'} for it"
            )
            change = Change(label, answer.problem.graph, assume=stated(answer.problem.assumptions), query=query)
            claim = f"If {listing(premises)}, {gives}." if premises else f"Ask about means: {gives}."
            yield Advice(claim, [change], calls)
            return


def _in_means(query: Expr) -> list[Expr]:
    """The nearest queries that linearity speaks of: the mean of a distribution, or the effect of one unit."""
    terms = query.terms()
    if not (terms and all(isinstance(part, Term | Difference) for part in query.parts())):
        return []
    if any(len(term.outcome) > 1 or term.counterfactual for term in terms):
        return []
    means = [Expectation([term.outcome[0]._replace(value=None)], term.do, term.given) for term in terms]
    return [compared(query), means[0] if len(means) == 1 else Difference(*means[:2])][: 1 + (len(means) < 3)]


def _states_and_monotonicity(problem: Problem[Graph]) -> Iterator[str]:
    """Two states for the variables of a counterfactual, alone or with one inequality."""
    terms = [subscripted(term) for term in problem.query.terms()]
    if problem.assumptions.linear or not any(term.counterfactual for term in problem.query.terms()):
        return
    states = _two_states(problem.graph, terms)
    if states and (answer := _tried(problem, [], states)):
        yield _sentence(problem, answer, "the query")
        return
    for inequality in islice(_inequalities(terms, {**states, **problem.graph.states}), _MOST_INEQUALITIES):
        # An inequality that makes the answer a bare number only assumes what was asked.
        if (answer := _tried(problem, [inequality], states)) and answer.checked_formula().terms():
            yield _sentence(problem, answer, "the query")


def _two_states(graph: Graph, terms: Sequence[Term]) -> dict[str, list[str]]:
    """For the variables whose labels leave room for it: those two labels, or else 0 and 1."""
    labels: dict[str, dict[str, None]] = defaultdict(dict)
    for name, value, _ in nested_events(event for term in terms for event in term.events):
        labels[name] |= {value: None} if isinstance(value, str) else {}
    found = {}
    for name, own in labels.items():
        pairs = (pair for pair in (["0", "1"], ["no", "yes"]) if own and {*map(meaning, own)} <= {*map(meaning, pair)})
        if name not in graph.states and (pair := sorted(own) if len(own) == 2 else next(pairs, None)):
            found[name] = pair
    return found


def _inequalities(terms: Sequence[Term], states: States) -> Iterator[str]:
    """Each variable with a subscript, between any two states of one variable that the subscript sets."""
    seen = set()
    for event in (event for term in terms for event in term.events):
        for setting in event.world:
            for pair in permutations(reversed(states.get(setting.variable, ())), 2):
                others = [each for each in event.world if each != setting]
                sides = (Event(event.variable, None, (setting._replace(value=state), *others)) for state in pair)
                if (text := " >= ".join(map(printed_event, sides))) not in seen:
                    seen.add(text)
                    yield text + _order(states.get(event.variable, ()))


def _compliers(problem: Problem[Graph]) -> Iterator[str]:
    """An instrument leaves the effect in the whole population open, but not that among compliers."""
    graph, terms = problem.graph, [subscripted(term) for term in problem.query.terms()]
    if problem.assumptions.linear or not (effect := _one_effect(terms)):
        return
    x, y = effect
    state = label if isinstance(label := terms[0].outcome[0].value, str) else None
    binary = {name: graph.states.get(name, ("0", "1")) for name in graph.nodes} | _two_states(graph, terms)
    if len(binary[x]) > 2 or {x, y} & (graph.latent | graph.selected):
        return
    # Of two words, the one that the query sets first is taken for the treatment.
    control, treated = _rising(binary[x], terms[0].outcome[0].world[0].value)
    for z in (each.variable for each in islice(instruments(graph.replace(adjusted=()), x, y), 2)):
        discouraged, *_, encouraged = _rising(binary[z])
        options = {"treated": treated, "control": control, "state": state}
        options |= {"encouraged": encouraged, "discouraged": discouraged}
        query = effect_among_compliers(x, y, z, **options).expr
        sides = (printed_event(each._replace(value=None)) for each in query.terms()[0].given)
        inequality = " >= ".join(sides) + _order([control, treated])
        if answer := _tried(replace(problem, query=query), [inequality], {x: [control, treated]}):
            arguments = [quote(name, always=True) for name in (x, y, z)]
            arguments += [f"{key}={quote(own, True)}" for key, own in options.items() if own and own != _USUAL.get(key)]
            call = f"dc.effect_among_compliers({', '.join(arguments)})"
            yield _sentence(problem, answer, "the effect among compliers", f"Ask for {call}.")


def _one_effect(terms: Sequence[Term]) -> tuple[str, str] | None:
    """The treatment and the outcome, if each term is about the one outcome with the one treatment set."""
    effects = set()
    for term in terms:
        (outcome, *others), world = term.outcome, term.outcome[0].world
        if others or len(world) != 1 or world[0].value is None or outcome.variable == world[0].variable:
            return None
        if any(each.variable == outcome.variable or each.world not in ((), world) for each in term.given):
            return None
        effects.add((world[0].variable, outcome.variable))
    return effects.pop() if len(effects) == 1 else None


def _rising(states: Sequence[str], greatest: object = None) -> list[str]:
    """Numbers in their order, and no before yes. Other words stay as they come, but for the greatest."""
    return sorted(states, key=meaning) if not _order(states) else sorted(states, key=lambda state: state == greatest)


def _order(states: Sequence[str]) -> str:
    """The clause that puts the states in this order, where they have none of their own."""
    meanings = {*map(meaning, states)}
    has_order = meanings <= {"no", "yes"} or all(isinstance(each, float) for each in meanings)
    return "" if has_order else f" where {' < '.join(map(quote, states))}"


def _sentence(problem: Problem[Graph], answer: Answer, subject: str, *how: str) -> Advice:
    """It names only what the proof uses."""
    monotone, states = used(answer.problem, answer.verdict[1][0].lines)
    assumed = stated(answer.problem.assumptions._replace(monotone=(*problem.assumptions.monotone, *monotone)))
    new = [text for text in dict.fromkeys(assumed) if text not in stated(problem.assumptions)]
    states = {name: own for name, own in states.items() if name not in problem.graph.states}
    premises = [*(f"{text} for every unit" for text in new), *(f"{quote(name)} has two states" for name in states)]
    calls = _declaring(states) + [_call([*dict.fromkeys(assumed)])] * bool(new)
    condition = f"If {listing(premises)}" if premises else "Under the same assumptions"
    graph, query = problem.graph.replace(states={**states, **problem.graph.states}), answer.problem.query
    label = "Assume this" if query == problem.query else "Assume this, and ask for it"
    change = Change(label, graph, assume=[*dict.fromkeys(assumed)], query=query)
    return Advice(f"{condition}, {_gives(answer, subject)}.", [change], [*calls, *how])


def _declaring(states: States) -> list[str]:
    return [f"Add {declarations(states)} to the graph."] * bool(states)


def _gives(answer: Answer, subject: str) -> str:
    formula = answer.checked_formula()
    return f"{subject} is {printed(formula)}" if formula.size <= _SHOWN_SIZE else f"{subject} has a formula"


def _call(assume: Sequence[str]) -> str:
    quoted = [quote(text, always=True) for text in assume]
    keyword = quoted[0] if len(quoted) == 1 else f"[{', '.join(quoted)}]"
    return f"Pass assume={keyword} ({' '.join(f'--assume {text}' for text in quoted)})."
