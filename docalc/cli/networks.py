"""The commands for networks: query, fit and sample."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

import docalc as dc
from docalc.cli import options
from docalc.cli.answers import show
from docalc.errors import DocalcError, listing

_METHODS = click.Choice(["exact", "likelihood-weighting", "gibbs"], case_sensitive=False)
_SAMPLING = "The last two sample, and give standard errors."


def _soft(_context: object, option: click.Parameter, pairs: tuple[tuple[str, float], ...]) -> dict[str, Any] | None:
    found: dict[str, dict[str, float]] = {}
    for typed, number in pairs:
        for name, state in _settings([typed], option.opts[0]).items():
            if found.setdefault(name, {}).setdefault(state, number) != number:
                raise DocalcError(f"{typed} has two numbers. Keep one.")
    return found or None


_soft_option = partial(options.repeated, type=(str, float), callback=_soft)
_soft_options = options.together(
    _soft_option("--likelihood", "X=STATE P", "Soft evidence: the chance of what was observed, were X in this state."),
    _soft_option("--jeffrey", "X=STATE P", "Soft evidence: the chance of this state once it is taken in."),
)
_model_option = options.network_option(
    help="A network (.bif, .xmlbif, .net, .xdsl or .dsl) or a structural model (.scm). It may be gzipped."
)


def _settings(typed: Sequence[str], what: str) -> dict[str, Any]:
    from docalc.kernel.terms import Term
    from docalc.syntax.expressions import read_expression, require_distinct

    if not typed:
        return {}
    term = read_expression(f"P({', '.join(typed)})")
    if not isinstance(term, Term) or term.free or term.size > len(term.outcome):
        raise DocalcError(f"{what} takes variables with their states, as in {what} X=yes.")
    require_distinct(term)
    return {event.variable: event.value for event in term.outcome}


def _structural(path: str, soft: dict[str, Any]) -> "dc.StructuralModel | None":
    from docalc.files import ending

    if ending(path) != ".scm":
        return None
    if any(soft.values()):
        raise DocalcError("Soft evidence is for networks. In a structural model, give the observation an equation.")
    return dc.StructuralModel.read(path)


@click.command()
@click.argument("expression")
@_model_option
@click.option("--method", "-m", type=_METHODS, default="exact", show_default=True, help=_SAMPLING)
@click.option("--draws", type=int, default=100_000, show_default=True, help="For the methods that sample.")
@_soft_options
@options.seed_option
@options.format_option()
def query(expression: str, network: str, method: str, draws: int, seed: int, form: str, **soft: Any) -> None:
    """Answer a query on a discrete network or structural model.

    \b
    docalc query "P(wet | do(sprinkler=on))" --network sprinkler.bif
    """
    from docalc.expression import evaluable

    if structural := _structural(network, soft):
        if method != "exact":
            raise DocalcError("A structural model simulates by itself where it must. Leave out --method.")
        return show(structural.query(expression, draws, seed), form)
    model = dc.Network.read(network)
    asked = dc.Expression(evaluable(expression, model.answers.vocabulary))
    answer = model.query(asked, **soft) if method == "exact" else model.approximate(asked, method, draws, seed, **soft)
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
@_model_option
@click.option("--do", multiple=True, metavar="X=STATE", help="Set variables. May be repeated.")
@options.repeated("--given", "X=STATE", "A state that every row must have.")
@_soft_options
@options.seed_option
@click.option("--output", "-o", metavar="FILE", help="The CSV file to write, in place of standard output.")
def sample(
    rows: int, network: str, do: Sequence[str], given: Sequence[str], seed: int, output: str | None, **soft: Any
) -> None:
    """Draw rows from a discrete network or a structural model. They are written as CSV."""
    from docalc.files import ending, write_text
    from docalc.network import simulate

    actions, seen = _settings(do, "--do"), _settings(given, "--given")
    if output and ending(output) != ".csv":
        raise DocalcError(f"sample writes CSV, so {output} should end in .csv or .csv.gz.")
    if structural := _structural(network, soft):
        columns = structural.sample(rows, actions, seed, given=seen, frame=False)
        pieces = simulate.as_csv(columns, rows, lambda piece: {name: map(str, x.tolist()) for name, x in piece.items()})
    else:
        answers = dc.Network.read(network).answers
        codes = simulate.sample(answers, rows, actions, seed, seen, **soft)
        pieces = simulate.as_csv(codes, rows, partial(simulate.arrays, answers))
    if output:
        write_text(output, pieces)
    else:
        for piece in pieces:
            click.echo(piece.encode(), nl=False)
