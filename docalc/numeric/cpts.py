"""What makes a set of CPTs a network, and which conditions a causal graph gives each of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from docalc.errors import DocalcError, listing, unknown_name
from docalc.expr.value_labels import ValueLabel
from docalc.graph.graph import Graph, Names, as_names
from docalc.kernel.terms import Event, Term, plain
from docalc.numeric.table import Array, require_cells
from docalc.syntax.printer import printed

ROUNDING = 0.0201  # how far from 1 a row's total may be; such a row is scaled


class Cpt(NamedTuple):
    """The conditional probability table of a node, or the parameters of a Gaussian one.

    Args:
        parents: The conditions, in the order of the axes.
        array: An axis for each discrete parent, and a last one for the node. A row of NaN is undefined.

    >>> dc.Network({"X": ([], [0.25, 0.75])}).cpts["X"].array.tolist()
    [0.25, 0.75]
    """

    parents: tuple[str, ...]
    array: Array


@runtime_checkable
class NetworkLike(Protocol):
    """What the code below `Network` needs of one."""

    states: Mapping[str, tuple[str, ...]]
    cpts: Mapping[str, Cpt]
    graph: Graph
    confounded: bool


def parent_graph(cpts: Mapping[str, Cpt], latent: Names = ()) -> Graph:
    """The DAG with an edge into each node from each condition of its table."""
    edges = [(parent, name) for name, cpt in cpts.items() for parent in cpt.parents]
    return Graph(nodes=cpts, directed=edges, latent=latent).acyclic()


def conditions(graph: Graph) -> dict[str, tuple[str, ...]]:
    """For each observed node, the earlier ones on which it depends: its district among them, and that one's parents.

    With no confounding these are its parents (Tian and Pearl 2002, corollary 1).
    """
    if graph.selected:
        raise DocalcError(
            f"The graph marks {listing(sorted(graph.selected))} as selected, so the data are not from the population "
            "that a network describes. Use estimate, which allows for selection, or remove the mark."
        )
    admg = graph.project().admg
    found = {}
    for node, name in enumerate(admg.names):
        district = admg.district(1 << node, (2 << node) - 1)
        found[name] = admg.named((district | admg.parents_of(district)) & ~(1 << node))
    return found


def row_name(name: str, setting: Iterable[tuple[str, str]]) -> str:
    return printed(Term([plain(name)], (), [Event(parent, state) for parent, state in setting]))


def checked(
    cpts: Mapping[str, Any], states: Mapping[str, Iterable[object]]
) -> tuple[dict[str, Cpt], dict[str, tuple[str, ...]]]:
    """Read-only copies of the CPTs, and every node's labels."""
    if not isinstance(cpts, Mapping) or not isinstance(states, Mapping):
        raise DocalcError(
            'Network takes {"Y": (["X"], rows)} and states={"Y": ["no", "yes"]}. Network.read opens a file.'
        )
    if not cpts:
        raise DocalcError("The network has no variables.")
    for name in states:
        if name not in cpts:
            raise DocalcError(f"{name} has states but no table of probabilities. Add one.")
    given = {name: as_cpt(name, cpt) for name, cpt in cpts.items()}
    labels = {}
    for name, cpt in given.items():
        listed = _ordered(states.get(name, range(cpt.array.shape[-1])), f"states of {name}")
        labels[name] = tuple([state if isinstance(state, ValueLabel) else str(state) for state in listed])
        require_unique(labels[name], f"The states of {name}")
    for name, (parents, array) in given.items():
        require_parents(name, parents, given)
        shape = tuple([len(labels[each]) for each in (*parents, name)])
        if array.shape != shape:
            axes = listing([*parents, name])
            raise DocalcError(f"The table of {name} needs the shape {shape}, for {axes}, but has {array.shape}.")
        require_cells(shape, f"the table of {name}")
        _normalise(name, parents, array, labels)
        array.setflags(write=False)
    return given, labels


def require_parents(name: str, parents: Sequence[str], known: Collection[str]) -> None:
    for parent in parents:
        if not isinstance(parent, str) or parent not in known:
            raise unknown_name(str(parent), list(map(str, known)), owner="the network")
    require_unique(parents, f"The parents of {name}")


def require_unique(names: Sequence[str], what: str) -> None:
    if len(set(names)) < len(names):
        ((twice, _),) = Counter(names).most_common(1)
        raise DocalcError(f"{what} hold {twice!r} twice. List each once.")


def _ordered(names: Any, what: str) -> tuple[str, ...]:
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise DocalcError(f"The {what} are a set, which has no order to match the table's. Give a list.")
    return as_names(names)


def as_cpt(name: str, cpt: Any, example: str = "[[0.9, 0.1], [0.2, 0.8]]") -> Cpt:
    try:
        parents, rows = cpt
        array = np.array(rows, dtype=float, order="C")
        if array.ndim and array.size:
            return Cpt(_ordered(parents, f"parents of {name}"), array)
    except (TypeError, ValueError):
        pass
    raise DocalcError(f'The table of {name} must be a pair of parents and rows, as in (["X"], {example}).')


def _normalise(name: str, parents: Sequence[str], array: Array, labels: Mapping[str, Sequence[str]]) -> None:
    """Scale away the rounding of typed numbers. Rows that are right to the last digits stay as they are."""
    if array.min() >= 0 and array.max() <= 1 and abs(array.sum(-1) - 1).max() < 1e-12:
        return
    with np.errstate(all="ignore"):
        totals = array.sum(-1)
    good = (abs(totals - 1) <= ROUNDING) & (array.min(-1) >= 0)
    if not good.all() and (bad := ~(good | np.isnan(array).all(-1))).any():
        row = tuple(np.argwhere(bad)[0])
        setting = [(parent, labels[parent][state]) for parent, state in zip(parents, row, strict=True)]
        fault = "holds a negative number" if array[row].min() < 0 else f"sums to {totals[row]:.6g}"
        raise DocalcError(f"{row_name(name, setting)} {fault}. Each row must be probabilities that sum to 1.")
    array /= np.where(abs(totals - 1) < 1e-12, 1, totals)[..., None]


def from_counts(parents: tuple[str, ...], counts: Array) -> Cpt:
    """By maximum likelihood. A row with no counts is undefined."""
    with np.errstate(invalid="ignore"):
        return Cpt(parents, counts / counts.sum(-1, keepdims=True))
