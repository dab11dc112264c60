"""Keeping a table's columns in memory, for work that would read them many times."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from docalc.data.columns import Column
from docalc.data.covariances import CovarianceMatrix
from docalc.data.data import Data
from docalc.data.dataset import Dataset
from docalc.data.engines import Held, Request
from docalc.data.opening import open_data
from docalc.errors import DocalcError
from docalc.graph.graph import Graph


def read_once(data: Data, graph: Graph, numeric: Callable[[Dataset], list[str]] | None = None) -> Data:
    """The same table with the graph's columns in memory, if they fit. Those that are `numeric` are parsed once too."""
    if isinstance(data.source, CovarianceMatrix):
        return data
    data, source = (table := open_data(data, [], graph)).data, table.source
    if not source.small or (source.in_memory and not numeric):
        return data
    names = [name for name in graph.observed if source.has(name)]
    columns: dict[int, Column] = {}
    with suppress(DocalcError):  # a fault comes up again for each estimate that reads its column
        if numeric:
            names = [name for name in names if name not in (*data.discrete, data.cluster)]
            table = Dataset(replace(data, weights=None, cluster=None), names, keep_blanks=True)
            columns |= {source.position(name): column for name, column in table.rows(numeric(table)).numbers.items()}
        if rest := [at for at in map(source.position, names) if at not in columns]:
            columns |= zip(rest, source.fetch(Request(rest, None, (), False, ())).columns, strict=True)
    return replace(data, source=Held(source, columns))
