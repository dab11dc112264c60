"""The command for the coefficients of a linear model."""

import sys
from typing import Any

import click

import docalc as dc
from docalc.cli import options
from docalc.cli.answers import Exit, show
from docalc.cli.options import format_option, graph_option
from docalc.graph.graph import Graph


@click.command()
@graph_option()
@options.data_option(required=False)
@options.table_options
@options.matrix_options
@options.level_option
@options.bootstrap_option
@options.seed_option
@format_option()
def coefficients(graph: Graph | str, data: str | None, form: str, **given: Any) -> None:
    """Identify or estimate the coefficients of a linear model.

    It exits with 0 if every edge between observed variables is identified. For one edge's proof or certificate, pass
    "Coef(X, Y)" to docalc identify --assume linear.

    \b
    docalc coefficients --graph "Z -> X -> Y; X <-> Y"
    """
    result = dc.coefficients(graph, options.as_data(data, given), **given)
    show(result, form, whole=True)
    exits = {Exit.of(status) for edge, status in result.statuses.items() if result.graph.latent.isdisjoint(edge)}
    sys.exit(Exit.NO if Exit.NO in exits else max(exits, default=Exit.ANSWER))
