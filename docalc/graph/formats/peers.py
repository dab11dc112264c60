"""Graphs to and from pgmpy and pyAgrum."""

from typing import Any

from docalc.errors import DocalcError, listing, optional
from docalc.graph.diagram import Diagram
from docalc.graph.formats.networkx import node_names, require_kind

# Each mark with pgmpy's name for that role.
_ROLES = {"latent": "latents", "exposure": "exposures", "outcome": "outcomes", "adjusted": "adjustment"}


def to_pgmpy(graph: Diagram) -> Any:
    """A DAG, or an ADMG if there are bidirected edges. Marks become roles."""
    _require_plain(graph, "pgmpy")
    base = optional("pgmpy.base", "peers")
    peer = base.ADMG(graph.directed, graph.bidirected) if graph.bidirected else base.DAG(graph.directed)
    peer.add_nodes_from(graph.nodes)
    for name, states in graph.states.items():
        peer.nodes[name]["states"] = states
    for mark, role in _ROLES.items():
        if names := getattr(graph, mark):
            peer.with_role(role, sorted(names), inplace=True)
    return peer


def from_pgmpy(peer: Any) -> Diagram:
    """The graph of a DAG, an ADMG or a Bayesian network."""
    base = optional("pgmpy.base", "peers")
    require_kind(peer, base.DAG | base.ADMG, "a DAG, an ADMG or a Bayesian network of pgmpy")
    name = node_names(peer.nodes)
    edges = [(name[a], name[b], kind == "bidirected") for a, b, kind in peer.edges(data="type")]
    marks: dict[str, Any] = {mark: [name[node] for node in peer.get_role(role)] for mark, role in _ROLES.items()}
    return Diagram(
        nodes=name.values(),
        directed=[(a, b) for a, b, both in edges if not both],
        bidirected=[(a, b) for a, b, both in edges if both],
        absent={(name[a], name[b]): label for a, b, label in peer.edges(data="absent") if label},
        states={name[node]: states for node, states in peer.nodes(data="states") if states is not None},
        **marks,
    )


def to_pyagrum(graph: Diagram) -> Any:
    """A CausalModel of the latent projection, with a latent variable for each bidirected edge."""
    _require_plain(graph, "pyAgrum")
    if graph.states:
        raise DocalcError(
            f"pyAgrum's graphs cannot hold the states of {listing(graph.states)}. Pass graph.replace(states={{}})."
        )
    gum, graph = optional("pyagrum", "peers"), graph.project()
    dag, stem = gum.DAG(), "U"
    for name in graph.nodes:
        dag.setName(dag.addNode(), name)
    for tail, head in graph.directed:
        dag.addArc(dag.idFromName(tail), dag.idFromName(head))
    while any(name.startswith(stem) for name in graph.nodes):
        stem += "_"
    latents = [(f"{stem}{number}", list(edge)) for number, edge in enumerate(graph.bidirected, 1)]
    # Without the last argument pyAgrum drops the edges between confounded nodes.
    return gum.CausalModel(dag, latents, True)


def from_pyagrum(peer: Any) -> Diagram:
    """The graph of a CausalModel or a BayesNet."""
    gum = optional("pyagrum", "peers")
    require_kind(peer, gum.CausalModel | gum.BayesNet, "a CausalModel or a BayesNet of pyAgrum")
    model = peer if isinstance(peer, gum.CausalModel) else gum.CausalModel(peer)
    edges = [(model.nameFromId(tail), model.nameFromId(head)) for tail, head in model.causalDAG().arcs()]
    return Diagram(nodes=model.names(), directed=edges, latent=model.latentVariablesNames())


def _require_plain(graph: Diagram, library: str) -> None:
    if graph.cycle:
        raise DocalcError(f"{library} cannot hold the cycle {' -> '.join(graph.cycle)}. to_networkx() can.")
    if selected := graph.admg.named(graph.mask(graph.selected)):
        raise DocalcError(f"{library} would overlook that {listing(selected)} is selected. Remove the mark first.")
    if labelled := listing(f"{tail} -> {head}" for tail, head in graph.absent):
        raise DocalcError(f"{library}'s graphs cannot hold the label of {labelled}. Pass graph.replace(absent={{}}).")
