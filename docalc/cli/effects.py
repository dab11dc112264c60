"""The commands for named effects and for policies."""

import sys
from inspect import signature
from typing import Any

import click

import docalc as dc
from docalc.cli import estimates, networks, options, proofs
from docalc.cli.answers import Exit, show
from docalc.graph.graph import Graph

_EFFECTS = {
    "on-treated": "effect_on_treated",
    "controlled-direct": "controlled_direct_effect",
    "natural-direct": "natural_direct_effect",
    "natural-indirect": "natural_indirect_effect",
    "compliers": "effect_among_compliers",
    "necessity": "probability_of_necessity",
    "sufficiency": "probability_of_sufficiency",
    "necessity-and-sufficiency": "probability_of_necessity_and_sufficiency",
}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("kind", type=click.Choice(list(_EFFECTS), case_sensitive=False))
@click.option("--treatment", "-x", required=True, metavar="NAME", help="The variable whose effect is asked for.")
@click.option(
    "--outcome", "-y", required=True, metavar="NAME[=STATE]", help="Its mean, or the probability of the state."
)
@click.option("--mediator", multiple=True, metavar="NAME[=STATE]", help="Repeat for each. A state holds it there.")
@click.option("--treated", default="1", show_default=True, metavar="STATE", help="The treatment's state if treated.")
@click.option("--control", default="0", show_default=True, metavar="STATE", help="The state to compare with.")
@click.option("--instrument", "-z", metavar="NAME", help="For compliers.")
@click.option("--encouraged", metavar="STATE", help="The instrument's state that leads to treatment. By default, 1.")
@click.option("--discouraged", metavar="STATE", help="The instrument's other state. By default, 0.")
@click.option("--otherwise", metavar="STATE", help="The state in which the outcome does not occur. By default, 0.")
@options.data_option(required=False)
@options.network_option(required=False)
@click.argument("rest", nargs=-1, type=click.UNPROCESSED, metavar="[--graph TEXT|FILE] ...")
@click.pass_context
def effect(
    context: click.Context,
    /,
    kind: str,
    treatment: str,
    outcome: str,
    mediator: tuple[str, ...],
    data: str | None,
    network: str | None,
    rest: tuple[str, ...],
    **given: str | None,
) -> None:
    """Identify or estimate a named effect. It may also be a probability of causation.

    The other options are those of `docalc identify`; with --data, of `docalc estimate`; with --network, of
    `docalc query`.

    \b
    docalc effect natural-direct --treatment X --outcome Y --mediator M --graph "X -> M -> Y; X -> Y"
    """
    if data and network:
        raise dc.DocalcError("Give --data or --network, not both.")
    held, (outcome, state) = dict(map(_with_state, mediator)), _with_state(outcome)
    typed = given | {"mediator": (held if any(held.values()) else list(held)) or None, "state": state}
    named, keywords = getattr(dc, _EFFECTS[kind]), dict[str, object]()
    for option, value in typed.items():
        parameter = signature(named).parameters.get(name := "mediators" if option == "mediator" else option)
        if value is None and parameter and parameter.default is parameter.empty:
            raise dc.DocalcError(f"The effect {kind} needs a{'n' * (option == 'instrument')} --{option}.")
        if value is not None and not parameter:
            raise dc.DocalcError(f"The effect {kind} takes no --{option}.")
        keywords |= {} if value is None else {name: value}
    query = named(treatment, outcome, **keywords)
    command = estimates.estimate if data else networks.query if network else proofs.identify
    source = ["--data", data] if data else ["--network", network] if network else []
    with command.make_context(command.name, [str(query), *source, *rest], context.parent) as inner:
        command.invoke(inner)


@click.command()
@click.argument("query")
@click.option("--set", "rules", required=True, multiple=True, metavar="RULE", help="What the policy does. May repeat.")
@click.option("--baseline", metavar="RULES", help='Give the gain over this policy; "" is things as they are.')
@options.graph_option(required=False)
@options.network_option(required=False)
@options.data_option(required=False)
@options.table_options
@options.interval_options
@options.format_option()
@options.summary_option
def policy(
    query: str,
    rules: tuple[str, ...],
    baseline: str | None,
    graph: Graph | str | None,
    network: str | None,
    data: str | None,
    form: str,
    summary: bool,
    **given: Any,
) -> None:
    """Identify, evaluate or estimate a term under a policy.

    \b
    docalc policy "E[Y]" --set "X = 1 if Z = high else {0: 0.7, 1: 0.3}" --graph "Z -> X -> Y; Z -> Y"
    """
    if bool(graph) == bool(network) or (data and network):
        raise dc.DocalcError("Give --graph for a formula, --graph and --data for an estimate, or --network alone.")
    chosen = dc.Policy("; ".join(rules))
    if graph is None:
        table = chosen.evaluate(query, dc.Network.read(str(network)), baseline=baseline)
        show(table, form, document=table.document(dc.parse(table.name).expr), query=query, policy=str(chosen))
    elif data:
        show(chosen.estimate(query, graph, data, baseline=baseline, **given), form)
    else:
        result = chosen.identify(query, graph, baseline=baseline)
        show(result, form, summary, whole=True)
        sys.exit(Exit.of(result.status))


def _with_state(text: str) -> tuple[str, str | None]:
    name, _, state = text.partition("=")
    return name.strip(), state.strip() or None
