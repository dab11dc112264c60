"""The commands for networks: query, fit and sample."""

from typing import Any

import click

import docalc as dc
from docalc.cli import options
from docalc.cli.answers import show
from docalc.errors import DocalcError, listing

_METHODS = click.Choice(["exact", "likelihood-weighting", "gibbs"], case_sensitive=False)
_SAMPLING = "The last two sample, and give standard errors."


@click.command()
@click.argument("expression")
@options.network_option()
@click.option("--method", "-m", type=_METHODS, default="exact", show_default=True, help=_SAMPLING)
@click.option("--draws", type=int, default=100_000, show_default=True, help="For the methods that sample.")
@options.seed_option
@options.format_option()
def query(expression: str, network: str, method: str, draws: int, seed: int, form: str) -> None:
    """Work out an expression on a discrete Bayesian network.

    \b
    docalc query "P(wet | do(sprinkler=on))" --network sprinkler.bif
    """
    from docalc.expression import evaluable

    model = dc.Network.read(network)
    asked = dc.Expression(evaluable(expression, model.answers.vocabulary))
    answer = model.query(asked) if method == "exact" else model.approximate(asked, method, draws, seed)
    show(answer, form, document=answer.document(asked.expr), query=str(asked))


@click.command()
@options.graph_option()
@options.data_option()
@options.weights_option
@click.option("--prior", type=float, metavar="COUNT", help="Add this count to every cell (a Dirichlet prior).")
@options.reading_options
@click.option("--output", "-o", required=True, metavar="FILE", help="The .bif, .bifxml, .net or .xdsl file.")
def fit(output: str, **given: Any) -> None:
    """Fit a discrete network's tables to data, and save it."""
    import numpy as np

    network = dc.Network.fit(**given)
    network.write(output)
    click.echo(f"Wrote the tables of {listing(network.nodes)} to {output}.")
    if undefined := sum(int(np.isnan(cpt.array[..., 0]).sum()) for cpt in network.cpts.values()):
        click.echo(f"Rows that no data reach: {undefined:,}. A query that needs one is refused; --prior fills them.")
    if network.confounded:
        click.echo("The graph is confounded. docalc reads it back from the file; other programs must not apply do().")


@click.command()
@click.argument("rows", type=int)
@options.network_option()
@click.option("--do", "settings", multiple=True, metavar="X=STATE", help="Set variables. May be repeated.")
@options.seed_option
@click.option("--output", "-o", metavar="FILE", help="The CSV file to write, in place of standard output.")
def sample(rows: int, network: str, settings: tuple[str, ...], seed: int, output: str | None) -> None:
    """Draw rows from a discrete network, as CSV."""
    from docalc.files import ending, write_text
    from docalc.kernel.terms import Term
    from docalc.network.simulate import sample as drawn
    from docalc.network.simulate import sample_csv
    from docalc.syntax.expressions import read_expression, require_distinct

    do = {}
    if settings:
        term = read_expression(f"P({', '.join(settings)})")
        if not isinstance(term, Term) or term.free or term.size > len(term.outcome):
            raise DocalcError("--do takes variables with their states, as in --do X=yes.")
        require_distinct(term)
        do = {event.variable: event.value for event in term.outcome}
    if output and ending(output) != ".csv":
        raise DocalcError(f"sample writes CSV, so {output} should end in .csv or .csv.gz.")
    answers = dc.Network.read(network).answers
    pieces = sample_csv(answers, drawn(answers, rows, do, seed), rows)
    if output:
        write_text(output, pieces)
    else:
        for piece in pieces:
            click.echo(piece.encode(), nl=False)
