"""Random problems of each kind, and a judge of answers that shares no logic with the search."""

import random
import re
from itertools import combinations

from models import Model, random_graph, random_query

import docalc as dc


def term(outcome, do=(), given=()):
    conditions = [f"do({', '.join(do)})"] * bool(do) + list(given)
    return f"P({', '.join(outcome)}{' | ' * bool(conditions)}{', '.join(conditions)})"


def some(rng, names, least, most):
    return rng.sample(list(names), min(len(names), rng.randint(least, most)))


def others(names, taken):
    return [name for name in names if name not in taken]


def experiments(rng, graph, query):
    sets = [some(rng, graph.nodes, 0, 2) for _ in range(rng.randint(1, 3))]
    return graph, query, {"sources": [term(others(graph.nodes, do), do) for do in sets]}


def partial(rng, graph, query):
    sources = []
    for _ in range(rng.randint(2, 4)):
        names = some(rng, graph.nodes, 2, len(graph.nodes) - 1)
        do = some(rng, names[1:], 0, 1)
        given = some(rng, others(names[1:], do), 0, 1)
        sources.append(term(others(names, do + given), do, given))
    return graph, query, {"sources": sources}


def valued(rng, graph, query):
    """Partial sources in which any variable may have a state, which the query's may or may not match."""

    def with_states(text, share):
        for name in graph.nodes:
            if rng.random() < share:
                text = text.replace(f"{name},", f"{name}={rng.choice('011')},").replace(f"{name})", f"{name}=1)")
        return text

    sources = rng.choice([partial, experiments])(rng, graph, query)[2]["sources"]
    return graph, with_states(query, 0.7), {"sources": [with_states(source, 0.2) for source in sources]}


def selection(rng, graph, query):
    names = graph.nodes
    graph = graph.replace(directed=[*graph.directed, *((cause, "S") for cause in some(rng, names, 1, 2))])
    outside = some(rng, names, 0, 3)
    return graph, query, {"sources": [term(names, given=["S=1"])] + [term(outside)] * bool(outside)}


def transport(rng, graph, query):
    names = graph.nodes
    graph = graph.replace(directed=[*graph.directed, *(("T", effect) for effect in some(rng, names, 1, 2))])
    do = rng.choice([[event.variable for event in dc.parse(query).do], some(rng, names, 1, 2)])
    sources = [term(others(names, do), do, ["T=1"]), term(names, given=["T=0"])]
    return graph, query[:-1] + ", T=0)", {"sources": sources}


def missing(rng, graph, query):
    names, edges = graph.nodes, list(graph.directed)
    indicators = {name: f"R_{name}" for name in some(rng, names, 1, 3)}
    for index, (name, indicator) in enumerate(indicators.items()):
        causes = others(names, [name] * (rng.random() < 0.9)) + list(indicators.values())[:index]
        edges += [(cause, indicator) for cause in some(rng, causes, 0, 2)]
    return graph.replace(nodes=[*names, *indicators.values()], directed=edges), query, {"missing": indicators}


def mixed(rng, graph, query):
    """Missing values within experiments, or within a selected sample."""
    graph, query, data = rng.choice([experiments, selection])(rng, graph, query)
    name = rng.choice(others(graph.nodes, ["S"]))
    edges = [(cause, "R") for cause in some(rng, others(graph.nodes, ["S"]), 1, 2)]
    return graph.replace(directed=[*graph.directed, *edges]), query, data | {"missing": {name: "R"}}


def selected(rng, graph, query):
    """One selected sample, in which selection may be confounded, and a query that may be observational."""
    confounded = [("S", name) for name in some(rng, graph.nodes, 0, 1)]
    graph, query, data = selection(rng, graph, rng.choice([query, re.sub(r"do\((\w+)\)", r"\1", query)]))
    return graph.replace(bidirected=[*graph.bidirected, *confounded]), query, {"sources": data["sources"][:1]}


def contrast(rng, graph, query):
    """The difference or ratio of a query at two states of one variable."""
    graph, query, data = rng.choice([experiments, transport, selected])(rng, graph, query)
    query = re.sub(r"(\w+)(?=[,)]| \|)", lambda word: word[0] + "=1" * (word[0] in graph.nodes), query)
    name, state, _ = rng.choice(dc.parse(query).expr.events)
    return graph, query + rng.choice("-/") + query.replace(f"{name}={state}", f"{name}={1 - int(state)}"), data


KINDS = [experiments, partial, valued, selection, transport, missing, mixed]


def problem(kind, seed, size=5, directed=0.4, bidirected=0.15):
    graph = random_graph(seed, size, directed, bidirected)
    return kind(random.Random(f"{kind.__name__} {seed}"), graph, random_query(seed, graph))


def given_by(term, source, missing):
    """Whether the term is a conditional of the source that never looks at a state or a value that the data lack."""
    y, do, see = ({event.variable for event in part} for part in (term.outcome, term.do, term.given))
    outcome, acted, given = ({event.variable for event in part} for part in (source.outcome, source.do, source.given))
    values = {event.variable: event.value for event in term.events}
    if do != acted or not given <= see or not y | (see - given) <= outcome | set(missing.values()):
        return False
    pinned = {event.variable: event.value for event in source.events if isinstance(event.value, str)}
    pinned |= {missing[name]: "1" for name in y | see if name in missing}
    below = {missing[name] for name in see if name in missing} | (pinned.keys() & outcome - set(missing.values()))
    return pinned.items() <= values.items() and not (see - given and below & y)


def judge(graph, query, data):
    """The answer, once its formula has proved true, available and checked."""
    result = dc.identify(query, graph, **data)
    if result.identified:
        sources = [dc.parse(source) for source in data.get("sources", [term(graph.nodes)])]
        for part in result.formula.terms():
            assert any(given_by(part.expr, source.expr, data.get("missing", {})) for source in sources), (
                part,
                result.formula,
            )
            assert part in result.origins or not data
        assert Model(graph, 1).agree(query, result.formula), result.formula
        result.proof.check()
    return result


def indicators(count):
    return {f"X{i}": f"R{i}" for i in range(1, count + 1)}


def missingness_graph(seed, count, confounded=0.0, complete=0):
    rng, missing = random.Random(seed), indicators(count)
    names = rng.sample([*missing, *"AB"[:complete]], count + complete) + rng.sample([*missing.values()], count)
    pairs = [pair for pair in combinations(names, 2) if missing.get(pair[0]) != pair[1] or rng.random() < 0.1]
    directed, bidirected = ([pair for pair in pairs if rng.random() < share] for share in (0.4, confounded))
    return dc.Graph(nodes=names, directed=directed, bidirected=bidirected), missing
