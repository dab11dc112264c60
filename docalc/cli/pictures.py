"""The command that draws a graph."""

import click

from docalc.cli.options import graph_option, names_option, split_names
from docalc.errors import DocalcError
from docalc.files import ending, write_text
from docalc.graph.graph import Graph, as_graph
from docalc.render.svg import graph_svg


@click.command()
@graph_option()
@names_option("--over", "--do", hint="Show the edges into these as cut.")
@names_option("--under", hint="Show the edges out of these as cut.")
@names_option("--given", hint="Box these, as conditioned on.")
@names_option("--highlight", hint="Colour these.")
@click.option("--output", "-o", metavar="FILE.svg", help="Write the picture here instead of printing it.")
def draw(graph: Graph | str, output: str | None, **marks: tuple[str, ...]) -> None:
    """Draw a graph as SVG.

    Commas part the names of several nodes.
    """
    if output is not None and ending(output) != ".svg":
        raise DocalcError(f"The picture is SVG, so {output} would be misnamed. Give a name that ends in .svg.")
    drawn = as_graph(graph, cyclic=True, ancestral=True)
    over, under, given, coloured = (split_names(drawn, marks[key]) for key in ("over", "under", "given", "highlight"))
    picture = graph_svg(drawn, over=over, under=under, given=given, highlight=[coloured])
    if output is None:
        click.echo(picture.encode())  # XML is UTF-8, whatever the console is
    else:
        write_text(output, picture + "\n")
