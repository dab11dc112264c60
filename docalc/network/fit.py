"""The parameters of networks, from data."""

from collections.abc import Sequence
from math import inf, prod
from numbers import Real

import numpy as np

from docalc.data.data import Data
from docalc.data.dataset import Columns, Dataset
from docalc.data.labels import BLANK, looks_continuous
from docalc.data.opening import open_data
from docalc.data.weights import require_weight_type
from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph
from docalc.network.em import Pooling, expected_counts
from docalc.network.ties import flat_slopes, pooled_rows, tied_rows
from docalc.numeric.counting import cell_numbers, tally
from docalc.numeric.cpts import Cpt, conditions, from_counts
from docalc.numeric.gaussian import regress
from docalc.numeric.table import Array, require_cells

Cpts = dict[str, Cpt]
States = dict[str, tuple[str, ...]]


def discrete_fit(graph: Graph, data: Data, prior: float | None) -> tuple[Cpts, States]:
    """The CPTs and states of the observed nodes. With no prior, a row that no data reach stays undefined."""
    if prior is not None and not (isinstance(prior, Real) and 0 <= prior < inf):
        raise DocalcError(f"prior is the count to add to every cell, a number of 0 or more, not {prior!r}.")
    parents = conditions(graph)
    if not parents:
        raise DocalcError("The graph has no observed variable to fit.")
    table = open_data(data, parents, graph)
    if declared := [name for name in parents if name in table.data.continuous]:
        raise DocalcError(f"{listing(declared)} is declared continuous. Use GaussianNetwork.fit.")
    table, families = table.select(parents, keep_blanks=True), [(*parents[name], name) for name in parents]
    if prior:  # which is weighed against the size of the sample
        require_weight_type(table)
    counts = table.tables(families)
    table.refuse_doubtful_na()
    states = {name: tuple(state for state in table.states(name) if state != BLANK) for name in parents}
    for name, labels in states.items():
        # Many whole numbers may well be codes, but measurements would make a table of single rows.
        if name not in table.data.discrete and any("." in label for label in labels) and looks_continuous(labels):
            raise DocalcError(
                f"{name} looks continuous. Use estimate for an effect, or GaussianNetwork.fit for a network."
                " If each number is a state, name it in discrete= (--discrete)."
            )
    ties = [tied_rows(graph, family, states) for family in families]

    def pooled(counts: Sequence[Array]) -> list[Array]:
        return [*map(pooled_rows, counts, ties)]

    if gappy := [name for name in parents if BLANK in table.states(name)]:
        if not data.drop_missing:
            raise DocalcError(
                f"Values are missing in {listing(gappy)}. Fill them in, or fit to all that is seen with "
                "drop_missing=True (--drop-missing), which is right if they are missing at random."
            )
        for family, tallied in zip(families, counts, strict=True):
            if not (states[family[-1]] and (prior or tallied[*(slice(len(states[name])) for name in family)].any())):
                raise DocalcError(
                    f"No row has a value of {' and of '.join(family)}, so the table of {family[-1]} cannot be fitted. "
                    "Mark a variable that was not measured as [latent] in the graph."
                )
        counts = _filled_in(table, families, [len(states[name]) for name in parents], float(prior or 0), pooled)
    else:
        counts = pooled([each + float(prior) for each in counts] if prior else counts)
    return {name: from_counts(parents[name], each) for name, each in zip(parents, counts, strict=True)}, states


def _filled_in(
    table: Dataset, families: Sequence[Sequence[str]], sizes: Sequence[int], prior: float, pooled: Pooling
) -> list[Array]:
    rows, number = table.distinct(), {name: at for at, name in enumerate(table.columns)}
    numbered = [[number[name] for name in family] for family in families]
    return expected_counts(numbered, sizes, rows.codes, rows.counts, prior, pooled)


def gaussian_fit(graph: Graph, data: Data) -> tuple[Cpts, Cpts, States]:
    """The regression of each continuous node on its parents, and the CPTs and states of the discrete nodes."""
    if confounded := graph.project().bidirected:
        raise DocalcError(
            f"The graph is confounded ({listing(f'{a} <-> {b}' for a, b in confounded)}), so regressions on parents "
            "would not be causal. Use estimate, which identifies the effect first."
        )
    parents = conditions(graph.project())
    table = open_data(data, parents, graph.project())
    if not (continuous := table.continuous()):
        raise DocalcError("No column looks continuous. Name some with continuous=, or use Network.fit.")
    rows = table.rows(continuous, [name for name in parents if name not in continuous])
    regressions, cpts = {}, {}
    for name, above in parents.items():
        switches = tuple(parent for parent in above if parent in rows.codes)
        if name in continuous:
            regressions[name] = Cpt(above, _regressions(graph, (*above, name), rows))
            continue
        shape = [len(rows.states[each]) for each in (*switches, name)]
        require_cells(shape, f"the table of {name}")
        counts = tally([rows.codes[each] for each in (*switches, name)], shape, len(rows.weights), rows.weights)
        cpts[name] = from_counts(switches, pooled_rows(counts, tied_rows(graph, (*above, name), rows.states)))
    return regressions, cpts, rows.states


def _regressions(graph: Graph, family: Sequence[str], rows: Columns) -> Array:
    """One for each setting of the discrete parents. Settings that the labels make equal share theirs."""
    *parents, name = family
    switches, inputs = [p for p in parents if p in rows.codes], [p for p in parents if p in rows.numbers]
    shape, size = [len(rows.states[switch]) for switch in switches], len(rows.weights)
    require_cells([*shape, len(inputs) + 2], f"the parameters of {name}", "Give it fewer discrete parents.")
    tied, flat = tied_rows(graph, family, rows.states), flat_slopes(graph, family, rows.states)
    first = np.arange(prod(shape)) if tied is None else tied
    np.logical_or.at(flat, first, flat.copy())
    cells = first[cell_numbers([rows.codes[switch] for switch in switches], shape, size)]
    design = np.array([rows.numbers[parent] for parent in inputs]).reshape(len(inputs), size)
    found, order = np.full((prod(shape), len(inputs) + 2), np.nan), np.argsort(cells, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        cell, acting = found[cells[part[0]]], ~flat[cells[part[0]]]
        fitted = regress(rows.numbers[name][part], design.take(part, 1)[acting].T, rows.weights[part])
        if not np.isnan(fitted).any():
            cell[:] = 0
            cell[np.r_[True, acting, True]] = fitted
    if np.isnan(found).all():
        fixed = [parent for parent in inputs if not np.ptp(rows.numbers[parent])]
        fault = f"{listing(fixed)} never varies" if fixed else "the rows are too few, or one parent repeats others"
        raise DocalcError(
            f"{name} cannot be regressed on {listing([*switches, *inputs]) or 'a constant'}: {fault}. "
            "Remove an edge, or add data."
        )
    return found[first].reshape(*shape, -1)
