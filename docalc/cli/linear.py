"""The command for the coefficients of a linear model."""

import sys

import click

import docalc as dc
from docalc.cli.answers import Exit, show
from docalc.cli.options import format_option, graph_option
from docalc.graph.graph import Graph


@click.command()
@graph_option()
@format_option()
def coefficients(graph: Graph | str, form: str) -> None:
    """Identify each edge's coefficient in a linear model.

    It exits with 0 if every edge between observed variables is identified. For one edge's proof or certificate, pass
    "Coef(X, Y)" to docalc identify --assume linear.

    \b
    docalc coefficients --graph "Z -> X -> Y; X <-> Y"
    """
    result = dc.coefficients(graph)
    show(result, form, whole=True)
    exits = {Exit.of(status) for edge, status in result.statuses.items() if result.graph.latent.isdisjoint(edge)}
    sys.exit(Exit.NO if Exit.NO in exits else max(exits, default=Exit.ANSWER))
