"""The commands that bring a graph and data together: estimate, bounds and check-graph."""

import sys
from typing import Any

import click

import docalc as dc
from docalc.cli import options
from docalc.cli.answers import Exit, show
from docalc.estimation.plots import write_plot
from docalc.graph.graph import Graph

_data_sets = options.together(
    options.data_option(multiple=True, help=f"{options.DATA} With --source, one for each, in the same order."),
    options.repeated(
        "--weights", "COLUMN", f'{options.WEIGHTS} One for all files, or one each, with "" for none.', "-w"
    ),
)


def _paired(data: tuple[str, ...], weights: tuple[str, ...]) -> tuple[Any, Any]:
    """The files and their weights, as the functions take them."""
    columns = [name or None for name in weights] or [None]
    return data if data[1:] else data[0], columns if columns[1:] else columns[0]


@click.command()
@click.argument("query")
@options.graph_option()
@_data_sets
@options.source_options
@options.assume_option
@options.reading_options
@options.continuous_option
@options.matrix_options
@options.interval_options
@click.option("--survival", is_flag=True, help="Give the curve: the query up to each of its outcomes in turn.")
@click.option("--plot", metavar="FILE.svg", help="Also draw the estimate with its interval.")
@click.option("--diagnostics", is_flag=True, help="Add overlap, balance, effective sample size and extreme weights.")
@click.option("--sensitivity", is_flag=True, help="Add how strong an omitted confounder must be to explain the effect.")
@options.repeated("--benchmark", "COLUMN", "For --sensitivity: a covariate to compare with.", "benchmarks")
@click.option("--null", type=float, metavar="VALUE", help="For --sensitivity: what means no effect, if not 0 or 1.")
@options.format_option()
def estimate(
    query: str,
    graph: Graph | str,
    data: tuple[str, ...],
    weights: tuple[str, ...],
    plot: str | None,
    diagnostics: bool,
    sensitivity: bool,
    benchmarks: tuple[str, ...],
    null: float | None,
    form: str,
    **given: Any,
) -> None:
    """Estimate a query from data, with its interval.

    \b
    docalc estimate "P(success=yes | do(treatment))" --weights patients \\
        --graph examples/kidney-stones.dagitty --data examples/kidney-stones.csv
    """
    data = options.as_data(data[0], given), *data[1:]
    result = dc.estimate(query, graph, *_paired(data, weights), **given)
    checks: dict[str, Any] = {"diagnostics": result.diagnostics()} if diagnostics else {}
    if sensitivity or benchmarks or null is not None:
        checks["sensitivity"] = result.sensitivity(benchmarks or None, null)
    sections = (block for check in checks.values() for block in check.section())
    document = result.page([*checks.values()]) if form == "html" else result.document().adding(*sections)
    show(result, form, False, False, document, **{name: check.to_dict() for name, check in checks.items()})
    if plot:
        write_plot(result, plot)
    if result.deciding:  # the DAGs of a pattern disagree
        sys.exit(Exit.NO)


@click.command()
@click.argument("query")
@options.graph_option()
@_data_sets
@options.sources_option
@options.assume_option
@options.reading_options
@options.continuous_option
@options.level_option
@options.seed_option
@options.format_option()
def bounds(
    query: str, graph: Graph | str, data: tuple[str, ...], weights: tuple[str, ...], form: str, **given: Any
) -> None:
    """Bound a query that has no formula, from discrete data.

    The exit status is 1 if the data contradict the graph.

    \b
    docalc bounds "P(survived=1 | do(treated))" --weights children \\
        --graph examples/vitamin-a.dagitty --data examples/vitamin-a.csv
    """
    result = dc.bounds(query, graph, *_paired(data, weights), **given)
    show(result, form)
    if result.contradiction:
        sys.exit(Exit.NO)


@click.command("check-graph")
@options.graph_option()
@options.data_option()
@options.table_options
@options.matrix_options
@click.option("--assume", metavar="TEXT", help="With linear, test partial correlations and vanishing tetrads.")
@click.option(
    "--test", metavar="NAME", help="chi-square, G or partial-correlation. By default, what suits the columns."
)
@click.option("--correction", default="holm", show_default=True, metavar="NAME", help="holm, bonferroni, fdr or none.")
@click.option("--alpha", type=float, default=0.05, show_default=True, help="The adjusted p under which a test rejects.")
@click.option("--plot", metavar="FILE.svg", help="Also draw the adjusted p-values.")
@options.format_option()
def check_graph(graph: Graph | str, data: str, plot: str | None, form: str, **given: Any) -> None:
    """Test the independences that a graph implies against data.

    \b
    docalc check-graph --graph "size -> treatment -> success" \\
        --data examples/kidney-stones.csv --weights patients
    """
    result = dc.check_graph(graph, options.as_data(data, given), **given)
    show(result, form)
    if plot:
        write_plot(result, plot)
