"""The commands that find and check proofs."""

import sys

import click

import docalc as dc
from docalc.cli.answers import Exit, show
from docalc.cli.options import assume_option, format_option, graph_option, source_options, summary_option, together
from docalc.files import ending, read_text, stream_text, write_text
from docalc.graph.graph import Graph, as_graph
from docalc.proof.files import parse_evidence, write_evidence
from docalc.proof.findings import findings
from docalc.proof.records import last_line
from docalc.render.document import Equation, Items, Paragraph
from docalc.render.result import Result

_save = click.option("--save", metavar="FILE", help="Save the proof or the certificate as JSON, for docalc check.")
_output = together(format_option(), summary_option, _save)


@click.command()
@click.argument("query")
@graph_option()
@source_options
@assume_option
@_output
@click.option("--alternatives", is_flag=True, help="Also list other formulas.")
@click.option("--shortest", is_flag=True, help="Search for the proof with the fewest steps (small graphs).")
@click.option("--counterexample", nargs=2, metavar="FILE FILE", help="With no formula, save two models that show why.")
def identify(
    query: str,
    graph: Graph | str,
    sources: list[str] | None,
    missing: dict[str, str] | None,
    assume: tuple[str, ...],
    form: str,
    summary: bool,
    alternatives: bool,
    shortest: bool,
    save: str | None,
    counterexample: tuple[str, str] | None,
) -> None:
    """Find a formula with its proof, or show that none exists.

    \b
    docalc identify "P(Y|do(X))" --graph "X -> M -> Y; X <-> Y"
    """
    result = dc.identify(query, graph, sources, missing, assume=assume)
    others = [other.require() for other in result.alternatives()] if alternatives else []
    if shortest and result.identified:
        result = result.shortest()
    if save and result.status != "undecided":
        result.write(save)
    elif save:
        click.echo(f"Nothing was written to {save}, since an undecided query has no evidence.", err=True)
    if counterexample and not result.identified and result.answer.problem.assumptions.linear:
        from docalc.checking.linear_counterexample import linear_models

        for model, path in zip(linear_models(result.answer), counterexample, strict=True):
            _save_model(model, path)
    elif counterexample and not result.identified:
        for model, path in zip(result.counterexample(), counterexample, strict=True):
            model.write(path)
    document = result.document()
    if alternatives and result.identified:
        listed = Items("Other formulas", [Equation(other.expr) for other in others])
        document = document.adding(listed if others else Paragraph("Other formulas: none found."))
    entries = {"alternatives": [*map(str, others)]} if alternatives else {}
    show(result, form, summary, True, document, **entries)
    sys.exit(Exit.of(result.status))


@click.command()
@click.argument("file")
@graph_option(required=False)
@assume_option
@_output
@click.option("--counterexample", metavar="FILE", help="For a wrong line, save the model that refutes it.")
@click.option("--strict", is_flag=True, help="Grade a typed derivation: one move a line, and cited rules are checked.")
def check(
    file: str,
    graph: Graph | str | None,
    form: str,
    summary: bool,
    save: str | None,
    assume: tuple[str, ...],
    counterexample: str | None,
    strict: bool,
) -> None:
    """Check saved evidence, or a derivation that you typed.

    FILE is either a proof or a certificate in JSON, which holds its graph, or a derivation with one expression to a
    line, which needs --graph. The command also says what the file establishes.
    Give - to read standard input.
    """
    text = stream_text(sys.stdin.buffer, "the input") if file == "-" else read_text(file)
    if ending(file) == ".json" or text.lstrip().startswith("{"):
        if strict or assume:
            option = "--strict grades" if strict else "--assume goes with"
            raise dc.DocalcError(f"{option} a typed derivation, and this is saved evidence. Leave it out.")
        answer = parse_evidence(text, file, as_graph(graph, cyclic=True, ancestral=True) if graph else None)
    elif graph is None:
        raise dc.DocalcError("A typed derivation needs its graph. Give it with --graph.")
    else:
        try:
            answer = dc.check_derivation(text, graph, strict, assume=assume).answer
        except dc.ProofError as error:
            if counterexample and error.model:
                _save_model(error.model, counterexample)
            raise
    result: Result
    if last_line(answer):
        result = dc.Proof.of(answer)
        document, verdict = result.document(), "The proof is valid: the kernel accepts every step."
    else:
        result = dc.Identification(answer)
        document, verdict = result.document(advice=False), "The evidence is valid: the kernel accepts all of it."
    if save:
        write_evidence(answer, save)
    shown, not_shown = findings(answer)
    document = document.adding(Items("Established", shown), Items("Not established", not_shown), Paragraph(verdict))
    show(result, form, summary, True, document, established=shown, not_established=not_shown)


@click.command()
@click.argument("one")
@click.argument("other")
@graph_option()
@assume_option
@_output
@click.option("--counterexample", metavar="FILE", help="If they differ, save the model that shows it.")
def equivalent(
    one: str,
    other: str,
    graph: Graph | str,
    assume: tuple[str, ...],
    form: str,
    summary: bool,
    save: str | None,
    counterexample: str | None,
) -> None:
    """Prove two expressions equal, or show that they differ."""
    verdict = dc.equivalent(one, other, graph, assume=assume)
    if save and verdict.proof:
        verdict.proof.write(save)
    if counterexample and verdict.model:
        _save_model(verdict.model, counterexample)
    show(verdict, form, summary, whole=True)
    sys.exit(Exit.of(verdict.status))


def _save_model(model: "dc.Network | dc.StructuralModel | dc.LinearModel", path: str) -> None:
    from docalc.structural.networks import write_model

    if isinstance(model, dc.LinearModel):
        write_text(path, model.to_json())
    else:
        write_model(model, path)
