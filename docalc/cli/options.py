"""The options that commands share, so that each has one spelling and one help text."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from docalc.errors import DocalcError
from docalc.graph.graph import Graph, as_written, names_a_file, read_oriented
from docalc.render.result import FORMATS
from docalc.syntax.printer import STYLES

F = TypeVar("F", bound=Callable[..., Any])

_GRAPH = 'The graph: a file, or text such as "X -> Y; X <-> Y".'
_NETWORK = "The network: a .bif, .xmlbif, .net, .xdsl or .dsl file, which may be gzipped."
STYLE = "docalc.style"  # the key under which --style waits in the context for `show`
TYPED_GRAPH = "docalc.graph"  # and that of --graph as it was typed
DATA = "The data: CSV, TSV, Parquet, Feather, Excel, Stata, SPSS, SAS or RDS."
WEIGHTS = "A column that says how much each row counts."


def repeated(flag: str, metavar: str, hint: str, *names: str, **settings: Any) -> Callable[[F], F]:
    """An option that may be given several times. `names` and `settings` go to click."""
    return click.option(flag, *names, multiple=True, metavar=metavar, help=f"{hint} Repeat for more.", **settings)


weights_option = click.option("--weights", "-w", metavar="COLUMN", help=WEIGHTS)
seed_option = click.option("--seed", type=int, default=0, show_default=True, help="The seed of whatever is random.")
assume_option = repeated("--assume", "TEXT", 'An assumption: linear, or monotonicity such as "X_{Z=1} >= X_{Z=0}".')
summary_option = click.option("--summary", is_flag=True, help="Give each lemma's statement without its steps.")


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator. The help lists them in this order."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


reading_options = together(
    click.option(
        "--weight-type",
        type=click.Choice(["counts", "sampling"], case_sensitive=False),
        help="Whether the weights count rows or come from a survey. A frequency table needs none.",
    ),
    click.option("--cluster", metavar="COLUMN", help="Rows that share this column's value are not independent."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a blank in a column that is needed."),
    repeated("--na", "LABEL", "A label that means a blank, such as NA."),
    repeated("--discrete", "COLUMN", "Take this column as discrete."),
    click.option("--encoding", metavar="NAME", help="The code page of data that is not in UTF-8, such as cp1252."),
)
continuous_option = repeated("--continuous", "COLUMN", "Take this column as continuous.")
table_options = together(weights_option, reading_options, continuous_option)
matrix_options = together(
    click.option("--sample-size", type=float, metavar="ROWS", help="The data are the covariances of so many rows."),
    click.option("--standardised", is_flag=True, help="With --sample-size: measure in standard deviations."),
)
level_option = click.option(
    "--level", type=float, default=0.95, show_default=True, help="The confidence level of the interval."
)
bootstrap_option = click.option(
    "--bootstrap", type=int, default=0, metavar="DRAWS", help="Use the bootstrap, not the delta method."
)
interval_options = together(
    level_option,
    bootstrap_option,
    seed_option,
    click.option(
        "--method", "-m", metavar="NAME", help='Fit models: "doubly robust", "standardisation" or "weighting".'
    ),
    click.option(
        "--overlap",
        type=click.Choice(["trim", "extrapolate"], case_sensitive=False),
        help="Where a treatment does not occur, leave those rows out, or trust the outcome model.",
    ),
    repeated("--outcome-model", "FORMULA", 'A statsmodels formula for the outcome, such as "Y ~ X * age".'),
    repeated("--treatment-model", "FORMULA", 'A statsmodels formula for a treatment, such as "X ~ age".'),
    click.option("--folds", type=int, metavar="NUMBER", help="The number of folds in cross-fitting."),
    click.option("--repeats", type=int, metavar="NUMBER", help="How often the rows are split into folds."),
)


# Each of these is called, with any settings that differ: `data_option(required=False)`.
_input = partial(click.option, required=True, metavar="FILE")
data_option = partial(_input, "--data", "-d", help=DATA)
network_option = partial(_input, "--network", "-n", help=_NETWORK)


_style_option = click.option(
    "--style",
    type=click.Choice(STYLES, case_sensitive=False),
    default="plain",
    expose_value=False,
    callback=lambda context, _option, style: context.meta.update({STYLE: style}),
    help="With paper, formulas have their values in lower case, with subscripts.",
)


def graph_option(required: bool = True) -> Callable[[F], F]:
    """--graph, passed as its text or as the Graph in its file, with --transposed and --unroll."""
    return together(
        _input("--graph", "-g", metavar="TEXT|FILE", help=_GRAPH, required=required, callback=_graph),
        click.option(
            "--transposed",
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=lambda context, _option, flag: context.meta.update(transposed=flag),
            help="A 1 in the graph's matrix is an edge from its column to its row, as in pcalg.",
        ),
        click.option(
            "--unroll",
            type=int,
            metavar="TIMES",
            is_eager=True,
            expose_value=False,
            callback=lambda context, _option, times: context.meta.update(unroll=times),
            help="Give a graph with lags so many times, with the nodes X_0, X_1 and so on.",
        ),
    )


def _graph(context: click.Context, _option: object, typed: str | None) -> Graph | str | None:
    context.meta[TYPED_GRAPH] = typed
    graph, times = _read(typed, context.meta["transposed"]), context.meta["unroll"]
    if times is None:
        return graph
    if graph is None:
        raise DocalcError("--unroll goes with --graph.")
    return as_written(graph).unroll(times)


def _read(typed: str | None, transposed: bool) -> Graph | str | None:
    if not (typed and names_a_file(typed)):
        if transposed:
            raise DocalcError("--transposed goes with a --graph that is the file of an adjacency matrix.")
        return typed
    graph, is_matrix = read_oriented(typed, transposed)
    if is_matrix:
        way = "column to its row" if transposed else "row to its column"
        example = "".join(f", such as {tail} -> {head}" for tail, head in graph.directed[:1])
        other = "" if transposed else " For pcalg's matrices, add --transposed."
        click.echo(f"Read each 1 in {typed} as an edge from its {way}{example}.{other}", err=True)
    return graph


def as_data(path: str | None, given: dict[str, Any]) -> Any:
    """A --data file, or the matrix in it. `given` holds the command's options, and loses `matrix_options`."""
    size, standardised = given.pop("sample_size", None), given.pop("standardised", False)
    if size is None and standardised:
        raise DocalcError("--standardised goes with --sample-size, for a matrix of correlations.")
    if size is None:
        return path
    from docalc.data.covariances import CovarianceMatrix  # most commands start without numpy

    return CovarianceMatrix(path, size, standardised=standardised, encoding=given.get("encoding"))


def format_option(*formats: str) -> Callable[[F], F]:
    """--format, passed as `form`: one of these, or of all five, which come with --style."""
    choice = click.Choice(formats or FORMATS, case_sensitive=False)
    option = click.option(
        "--format", "-f", "form", type=choice, default="text", show_default=True, help="How to print."
    )
    return option if formats else together(option, _style_option)


def names_option(*flags: str, hint: str) -> Callable[[F], F]:
    """An option for some of a graph's nodes, which `split_names` reads."""
    return click.option(*flags, multiple=True, metavar="NAMES", help=hint)


def split_names(graph: Graph, typed: tuple[str, ...]) -> list[str]:
    """Commas part the names, unless the whole is the name of a node."""
    parts = ([text] if text in graph.nodes else map(str.strip, text.split(",")) for text in typed)
    return [name for part in parts for name in part if name]


def _indicators(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write the variable and its indicator, as in X=R_X.")
    return {name.strip(): flag.strip() for name, _, flag in (pair.partition("=") for pair in pairs)} or None


sources_option = repeated(
    "--source",
    "TERM",
    'A distribution at hand, such as "P(X,Y|do(Z))". By default, the observed joint.',
    "sources",
    callback=lambda _context, _option, terms: list(terms) or None,
)
# These two are passed as `sources` and `missing`, in the form that `identify` takes.
source_options = together(
    sources_option,
    repeated("--missing", "X=R_X", "A variable that is seen only where its indicator is 1.", callback=_indicators),
)
