"""The command that learns a graph from data."""

import csv
import os
from typing import Any

import click

import docalc as dc
from docalc.cli import options
from docalc.cli.answers import show_plain
from docalc.graph.description import ALL_EDGES

_METHODS = click.Choice(["hill-climb", "pc", "ges", "exact", "fci"], case_sensitive=False)
_SCORES = click.Choice(["bic", "bdeu", "k2"], case_sensitive=False)
_CAVEAT = "This assumes no hidden confounders. An edge that could point either way is written --."
_PAG_CAVEAT = "This allows hidden confounders. A circle, written @, may be a tail or an arrowhead."


@click.command()
@options.data_option()
@click.option(
    "--method",
    "-m",
    type=_METHODS,
    default="hill-climb",
    show_default=True,
    help="Only fci allows for hidden confounders.",
)
@options.table_options
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="Use only these. Repeat for each.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="Leave this column out. Repeat for more.")
@click.option("--required", multiple=True, metavar="ARROWS", help='Edges that must be there: "A -> B; C -> D".')
@click.option("--forbidden", multiple=True, metavar="ARROWS", help="Edges that must not be there.")
@click.option("--tier", "tiers", multiple=True, metavar="A,B", help="Columns of one time. Repeat, earliest first.")
@click.option("--max-parents", type=int, metavar="N", help="The most parents of a node, or conditions of a test.")
@click.option("--score", type=_SCORES, help="For all methods but pc and fci. By default bic, with curves if needed.")
@click.option("--penalty", type=float, help="For bic: 1 is the plain score, and higher gives fewer edges.")
@click.option("--prior", type=float, default=1.0, show_default=True, help="The equivalent sample size of bdeu.")
@click.option("--alpha", type=float, default=0.01, show_default=True, help="The level of the tests of pc and fci.")
@click.option("--selection-bias", is_flag=True, help="For fci: the rows may be a selected sample.")
@click.option("--tabu", type=int, default=10, show_default=True, help="The length of hill-climb's tabu list.")
@click.option("--restarts", type=int, default=0, show_default=True, help="How often hill-climb starts again.")
@options.seed_option
@click.option("--output", "-o", metavar="FILE", help="Also save the graph, in the format of the file's ending.")
@options.format_option("text", "json")
def learn(
    data: str, columns: tuple[str, ...], tiers: tuple[str, ...], output: str | None, form: str, **given: Any
) -> None:
    """Learn a graph from data. Edges that the data cannot orient stay undirected, or with fci have circles.

    \b
    docalc learn --data examples/garden.csv --weights plots --tier soil,sun --tier water
    """
    if output and os.path.exists(output) and os.path.exists(data) and os.path.samefile(output, data):
        raise dc.DocalcError(f"{output} is the data. Save the graph under another name.")
    levels = [[name.strip() for name in tier] for tier in csv.reader(tiers, skipinitialspace=True)]
    graph = dc.learn(data, columns=columns or None, tiers=levels, **given)
    caveat, kinds = (
        (_CAVEAT, ["directed", "undirected"]) if graph.kind == "dag" else (_PAG_CAVEAT, [*ALL_EDGES.values()])
    )
    edges = {kind: getattr(graph, kind) for kind in kinds}
    show_plain(form, f"{graph}\n# {caveat}", {"nodes": graph.nodes, **edges, "notes": [caveat]})
    if output:
        graph.write(output)
