"""Two models that agree on all observations and differ on an effect, built from its hedge.

Every variable is a few bits, each the parity of some of its parents' bits, with noise. In the first model coin flips
along a spanning tree of the hedge's larger set cancel in the parity of its smaller set, unless an intervention cuts
one off. In the second, the smaller set has its own tree and ignores the rest. Both look alike, and only the second
keeps that parity under intervention (after Shpitser and Pearl, 2006). Further bits, the same in both, carry the
parity to the outcome. If it ends at conditions only, it goes on along an open back-door walk from one of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from docalc.checking.states import in_order, labels_used, latent_names, states
from docalc.errors import DocalcError
from docalc.expression import Expression
from docalc.graph.graph import Graph
from docalc.graph.paths import Path, open_walk
from docalc.kernel.bits import Nodes, first, singletons
from docalc.kernel.do_calculus import Effect, effect_of
from docalc.kernel.graph import Admg
from docalc.kernel.monotonicity import without_effects
from docalc.network.network import Network
from docalc.numeric.table import require_cells
from docalc.search.answer import Answer
from docalc.search.contexts.derive import unlabelled
from docalc.search.hedges import small_hedge
from docalc.search.terms import canonical
from docalc.syntax.printer import printed

_NOISE = 0.1  # on the hedge's parity, and again over all the bits that carry it


class _Bit(NamedTuple):
    variable: str
    position: int


class _Circuit:
    """A model in the making. A bit is the parity of its inputs, flipped with some chance; with no inputs, a coin."""

    def __init__(self, graph: Admg, taken: tuple[str, ...]) -> None:
        self.graph = graph
        self.inputs: dict[_Bit, list[_Bit]] = {}
        self.widths: dict[str, int] = {}
        self.flips: dict[_Bit, float] = {}  # for the hedge's own bits; the carriers share the rest of the noise
        self._latents = latent_names(taken)

    def bit(self, node: Nodes | str) -> _Bit:
        name = node if isinstance(node, str) else self.graph.named(node)[0]
        bit = _Bit(name, self.widths.get(name, 0))
        self.widths[name], self.inputs[bit] = bit.position + 1, []
        return bit

    def confound(self, one: _Bit, other: _Bit) -> None:
        coin = self.bit(next(self._latents))
        self.inputs[one].append(coin)
        self.inputs[other].append(coin)


def counterexample(answer: Answer) -> tuple[Network, Network]:
    case, found = answer.failed, answer.hedge
    if answer.deciding:
        raise DocalcError("A pattern has no hedge to build models from. Compare the formulas of its possibilities.")
    if not (case and found) or case.problem.policies or (term := case.refusals[0].term).counterfactual:
        raise DocalcError("A counterexample is built for a do-query that the observed joint does not identify.")
    problem = case.problem
    labels = labels_used([problem.query], problem.graph)
    if problem.graph.absent:  # the models lack the labelled edges
        problem = replace(problem, graph=unlabelled(problem.graph))
    if monotone := problem.assumptions.monotone:  # which the models obey, as they lack the effects that it is about
        directed = without_effects(problem.graph, monotone).edges["->"]
        problem = replace(problem, graph=problem.graph.replace(directed=directed))
    graph = problem.measured_graph(term)
    form = canonical(graph, effect_of(graph, term))
    hedge = graph.mask(found.larger), graph.mask(found.smaller)
    # For a contrast, the parity also takes in a variable whose value differs between the two sides.
    left, right = (problem.query.terms()[end] for end in (0, -1))
    varied = {event.variable for event in set(left.events) ^ set(right.events)}
    varied &= left.variables() & right.variables() & set(graph.names)
    contrasts = [*singletons(graph.mask(varied) & (form.x | form.w)), 0]
    declared = problem.graph.states
    failure = f"No two models were found that differ on the whole query. Ask for its term {printed(term)}."
    for (larger, smaller), contrasted in product([small_hedge(graph, form.x, *hedge), hedge], contrasts):
        circuits = []
        for confounded in (larger, smaller):
            circuit = _Circuit(graph, problem.graph.nodes)
            own = _hedge(circuit, larger, smaller, confounded)
            _carry(circuit, form, own, smaller, contrasted)
            circuits.append(circuit)
        needed = {name: 2**width for name, width in circuit.widths.items() if name in declared}
        if short := [name for name, size in needed.items() if size > len(declared[name])]:
            failure = (
                f"The two models that docalc builds need {needed[short[0]]} states of {short[0]}, and the graph"
                f" declares {len(declared[short[0]])}. Leave its states out of the graph to get those models."
            )
            continue
        one, other = (_network(circuit, problem.graph, labels) for circuit in circuits)
        asked = Expression(problem.query)
        if (problem.query == term and not declared) or not np.allclose(
            one.query(asked).values, other.query(asked).values
        ):
            return one, other
    raise DocalcError(failure)


def _hedge(circuit: _Circuit, larger: Nodes, smaller: Nodes, confounded: Nodes) -> dict[Nodes, _Bit]:
    """A bit for each node of the hedge. Only those in `confounded` are wired; the others are coins."""
    graph = circuit.graph
    own = {node: circuit.bit(node) for node in singletons(larger)}
    for node in singletons(confounded):
        circuit.flips[own[node]] = _NOISE if node == first(smaller) else 0
    for one, other in _spanning_tree(graph, confounded):
        circuit.confound(own[one], own[other])
    for node in singletons(confounded & ~smaller):
        circuit.inputs[own[first(graph.children_of(node) & larger)]].append(own[node])
    for node in singletons(larger & ~confounded):
        circuit.flips[own[node]] = 0.5
    return own


def _spanning_tree(graph: Admg, nodes: Nodes) -> Iterator[tuple[Nodes, Nodes]]:
    """Depth first, which keeps each node's table small."""
    trail = [first(nodes)]
    nodes ^= trail[0]
    while trail:
        if step := first(graph.siblings_of(trail[-1]) & nodes):
            yield trail[-1], step
            trail.append(step)
            nodes ^= step
        else:
            trail.pop()


def _carry(circuit: _Circuit, form: Effect, own: dict[Nodes, _Bit], smaller: Nodes, contrasted: Nodes) -> None:
    """Pass the smaller set's bits down to the outcome or the conditions, each along one directed path."""
    graph, (y, x, w) = circuit.graph, form
    relevant = graph.ancestors(y | w, graph.nodes & ~x)
    carriers = {node: own[node] for node in singletons(smaller)}
    if contrasted & x:
        carriers[contrasted] = own.get(contrasted) or circuit.bit(contrasted)
    for node in singletons((relevant | contrasted) & ~(y | w)):
        if node in carriers:
            below = graph.children_of(node) & relevant
            child = first(below & y or below & w or below)
            if child not in carriers:
                carriers[child] = circuit.bit(child)
            circuit.inputs[carriers[child]].append(carriers[node])
    if not sum(carriers) & y:
        end = first(sum(carriers) & w)
        walk = open_walk(graph, end, y, x | w ^ end, over=x, under=end)
        assert walk, "rule 2 has moved every condition that has no back-door walk"
        carriers[graph.mask(walk.nodes[-1:])] = _channel(circuit, walk, carriers[end])
    condition = contrasted & w & ~sum(carriers)
    if condition and (walk := open_walk(graph, condition, sum(carriers) & y, x | w ^ condition, over=x)):
        _channel(circuit, walk, circuit.bit(condition), carriers[graph.mask(walk.nodes[-1:])])


def _channel(circuit: _Circuit, walk: Path, start: _Bit, end: _Bit | None = None) -> _Bit:
    """Copy coins along the walk, to cancel in the parity of its ends and its colliders. Returns the last bit."""
    bits = [start, *map(circuit.bit, walk.nodes[1:-1]), end or circuit.bit(walk.nodes[-1])]
    for edge, (one, other) in zip(walk.edges, pairwise(bits), strict=True):
        if edge == "<->":
            circuit.confound(one, other)
        elif edge == "->":
            circuit.inputs[other].append(one)
        else:
            circuit.inputs[one].append(other)
    return bits[-1]


def _network(circuit: _Circuit, graph: Graph, labels: Mapping[str, Sequence[str]]) -> Network:
    carriers = [bit for bit, inputs in circuit.inputs.items() if inputs and bit not in circuit.flips]
    flips = dict.fromkeys(carriers, _NOISE / max(len(carriers), 1)) | circuit.flips
    widths = dict.fromkeys(graph.observed, 1) | circuit.widths
    named = {name: graph.states.get(name) or states(2**width, labels.get(name, ())) for name, width in widths.items()}
    codes = {}
    for name, own in named.items():
        # Of declared states, those that the query names get the first patterns of bits. Spare states share the last.
        used = labels.get(name, ())
        ranked = sorted(own, key=lambda state: (state not in used, in_order(state))) if name in graph.states else own
        codes[name] = np.minimum([ranked.index(state) for state in own], 2 ** widths[name] - 1)
    cpts = {}
    for name, width in widths.items():
        bits = [_Bit(name, position) for position in range(width)]
        parents = list(dict.fromkeys(source.variable for bit in bits for source in circuit.inputs.get(bit, ())))
        sizes = [len(codes[variable]) for variable in (*parents, name)]
        require_cells(sizes, f"the counterexample's table for {name}")
        values = dict(zip((*parents, name), np.ix_(*(codes[each] for each in (*parents, name))), strict=True))
        table = np.ones(sizes) / np.bincount(codes[name])[codes[name]]
        for bit in bits:
            odd = sum(values[variable] >> position for variable, position in (bit, *circuit.inputs.get(bit, ()))) & 1
            table *= np.where(odd, flips.get(bit, 0.5), 1 - flips.get(bit, 0.5))
        cpts[name] = parents, table
    return Network(cpts, named, latent=[name for name in widths if name not in graph.observed])
