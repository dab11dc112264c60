"""From a Data to the columns that some work needs, through the reader that suits its source."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import cast

from docalc.data.data import Data
from docalc.data.dataset import Dataset
from docalc.data.engines import Source, frame_source
from docalc.data.labels import with_zero_decimals
from docalc.errors import DocalcError, listing, match_name
from docalc.files import File, as_path, ending, opened
from docalc.graph.graph import Graph


def open_data(data: Data, columns: Iterable[str] | None = None, graph: Graph | None = None) -> Dataset:
    """These columns, by default all. They match the data's whatever their letter case, and keep the caller's spelling.

    With a `graph`, they are some of its variables, and a kind may be declared for any other of those too. The states
    that the graph declares hold for their columns.
    """
    wanted, weights = [] if columns is None else list(columns), [data.weights] if data.weights else []
    if not all(isinstance(name, str) for name in wanted):
        raise DocalcError(f"A column is named by a string, unlike some of {wanted}. Give its heading, in quotes.")
    if data.weight_type and not weights:
        raise DocalcError("weight_type says what the weights are. Name their column in weights= (--weights).")
    given, design = data.source, [*weights, *([] if data.cluster is None else [data.cluster])]
    is_file = isinstance(given, str | os.PathLike)
    source = _file_source(cast(File, given), wanted + design, data.encoding) if is_file else frame_source(given)
    design = [source.heading(name) for name in design]
    others = [name for name in source.headings if name not in (*design, *source.index_names)]
    # In Parquet and Feather, pandas stores an index that has no name as such a column.
    others = [name for name in others if not name.startswith("__index_level_")]
    if columns is None:
        wanted = others
    for name in wanted if graph else ():
        source.heading(name, f" If {name} was not measured, mark it [latent] in the graph.")
    variables = graph.nodes if graph else wanted
    # A variable with no column of its own spelling stands for the one that differs in letter case.
    folded = {name.casefold() for name in variables if name not in source.headings}
    known = dict.fromkeys([*variables, *(name for name in source.headings if name.casefold() not in folded)])
    continuous, discrete = (
        tuple(match_name(name, known, owner="the graph" if graph else source.title) for name in names)
        for names in (data.continuous, data.discrete)
    )
    cluster = None if data.cluster is None else match_name(design[-1], known)
    if graph:
        if clash := [name for name in continuous if name in graph.states]:
            raise DocalcError(f"{listing(clash)} cannot be continuous, since the graph declares its states.")
        source.declared, discrete = graph.states, (*discrete, *graph.states)
    na = with_zero_decimals(data.na)
    data = replace(data, source=source, cluster=cluster, na=na, continuous=continuous, discrete=discrete)
    return Dataset(data, wanted, variables=graph.observed if graph else others)


def labels_in(graph: Graph, *tables: Data) -> Callable[[str], set[str]]:
    """The labels that a variable has in any row of the tables, which are read only when that is asked."""

    def labels(name: str) -> set[str]:
        found: set[str] = set()
        for table in tables:
            with suppress(DocalcError):  # a table may lack the column, and other faults come up when it is used
                column = open_data(replace(table, weights=None, weight_type=None, cluster=None), [name], graph)
                found.update(column.select([name], keep_blanks=True).states(name))
        return found

    return cache(labels)


def _file_source(file: File, wanted: Sequence[str], encoding: str | None) -> Source:
    """The table in a file, or in a folder of Parquet files. The wanted names help to find its header."""
    from docalc.data import delimited, parquet, spreadsheets, statistical  # data in memory needs no DuckDB

    path, kind = as_path(file), ending(file)
    if os.path.isdir(path):
        return parquet.folder_source(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise DocalcError(f"{path} is not a regular file. Save the data to one, since it is read twice.")
    with opened(path) as stream:
        magic = stream.read(5)
    if kind in (".parquet", ".pq") or magic == b"PAR1\x15":
        return parquet.file_source(path)
    if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
        return spreadsheets.excel_source(path, wanted)
    if kind in statistical.READSTAT:
        return statistical.readstat_source(path, kind, encoding)
    if kind == ".rds":
        return statistical.rds_source(path, encoding)
    if kind in (".feather", ".arrow", ".ipc"):
        return statistical.feather_source(path)
    return delimited.Delimited(path, wanted, encoding)
