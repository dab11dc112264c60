"""The commands of the graphical toolbox."""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NoReturn, TypeVar

import click

import docalc as dc
from docalc.cli.answers import Exit, show, show_plain
from docalc.cli.options import format_option, graph_option, names_option, repeated, split_names, together
from docalc.criteria.adjustment import EFFECTS, EffectQuestion
from docalc.criteria.front_door import FrontDoor
from docalc.criteria.tetrads import KINDS
from docalc.errors import DocalcError
from docalc.graph.graph import Graph, as_graph
from docalc.graph.paths import Path

T = TypeVar("T")
Typed = tuple[str, ...]  # what was typed for an option that may be repeated

_limit = click.option(
    "--limit", type=click.IntRange(0), default=100, show_default=True, help="The most to list; 0 for all."
)
_listing = together(graph_option(), format_option("text", "json"), _limit)
_ends = together(
    names_option("--treatment", "-x", hint="By default, the nodes marked exposure."),
    names_option("--outcome", "-y", hint="By default, the nodes marked outcome."),
)


def _question(text: Graph | str, treatment: Typed, outcome: Typed) -> tuple[Graph, list[str] | None, list[str] | None]:
    graph = as_graph(text, ancestral=True)
    return graph, split_names(graph, treatment) if treatment else None, split_names(graph, outcome) if outcome else None


def _answer(form: str, text: object, data: object, status: Exit = Exit.ANSWER) -> NoReturn:
    show_plain(form, text, data)
    sys.exit(status)


def _list(
    key: str,
    found: Iterator[T],
    limit: int,
    form: str,
    none: str,
    line: Callable[[T], str] = str,
    status: Exit = Exit.NO,
) -> None:
    """Text appears as it is found. `none` and `status` are for an empty list."""
    shown = []
    for item in islice(found, limit or None):
        shown.append(item)
        if form == "text":
            click.echo(line(item))
    complete = next(found, None) is None
    if not shown:
        _answer(form, none, {key: [], "complete": True, "reason": none}, status)
    elif form == "json":
        _answer(form, "", {key: shown, "complete": complete})
    elif not complete:
        click.echo(f"There are more than these {limit}. --limit 0 lists all.", err=True)


def _cost(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name:
            return name.strip(), float(number)
    except ValueError:
        pass
    raise DocalcError(f"Cannot read the cost {text!r}. Write a name and a number, as in --cost Age=2.5.")


@click.command()
@_ends
@click.option(
    "--effect",
    type=click.Choice(EFFECTS, case_sensitive=False),
    default="total",
    show_default=True,
    help="With direct, the coefficient of the edge in a linear model.",
)
@names_option("--check", hint='Test this set; "" is the empty one.')
@click.option("--cheapest", is_flag=True, help="The set of least cost.")
@click.option("--cost", multiple=True, metavar="NAME=NUMBER", help="A cost other than 1. Implies --cheapest.")
@click.option("--optimal", is_flag=True, help="The set that gives the most precise estimate.")
@click.option("--variables", is_flag=True, help="The variables that every valid set holds, and those that none does.")
@graph_option()
@format_option()
@_limit
def adjust(
    graph: Graph | str, treatment: Typed, outcome: Typed, effect: str, limit: int, form: str, **tasks: Any
) -> None:
    """List minimal adjustment sets, test one, or find the best."""
    costs = tasks.pop("cost")
    tasks["cheapest"] |= bool(costs)
    if sum(map(bool, tasks.values())) > 1:
        raise DocalcError("Choose one of --check, --cheapest, --optimal and --variables.")
    asked = _question(graph, treatment, outcome)
    if tasks["check"]:
        verdict = dc.check_adjustment(*asked, split_names(asked[0], tasks["check"]), effect=effect)
        show(verdict, form)
        sys.exit(Exit.ANSWER if verdict else Exit.NO)
    if form not in ("text", "json"):
        raise DocalcError(f"--format {form} goes with --check. Sets are listed as text or json.")
    problem = EffectQuestion(*asked, effect)
    lack = "No set meets the criterion, which ignores labels" if problem.graph.absent else "No adjustment set exists"
    none = "" if problem.adjustable else f"{lack}: {problem.obstacle()}."
    if tasks["cheapest"]:
        best = dc.cheapest_adjustment_set(*asked, dict(map(_cost, costs)), effect=effect)
        if best is not None:
            _answer(form, best, {"covariates": best})
        none = none or "Every adjustment set holds a variable of infinite cost."
    elif tasks["optimal"]:
        if precise := dc.optimal_adjustment_set(*asked, effect=effect):
            _answer(form, precise, precise)
    elif tasks["variables"]:
        if roles := dc.adjustment_variables(*asked, effect=effect):
            _answer(form, f"Required: {roles.required}\nForbidden: {roles.forbidden}", roles)
    else:
        sets = dc.adjustment_sets(*asked, effect=effect)
        _list("sets", sets, limit, form, none, lambda found: str(found or "{} (no adjustment is needed)"))
        return
    _answer(form, none, {"covariates": None, "reason": none}, Exit.NO)


def _mediators(found: FrontDoor) -> str:
    return str(found) if found.mediators else "{} (no path leads from the treatment to the outcome)"


@click.command()
@_ends
@_listing
def front_door(graph: Graph | str, treatment: Typed, outcome: Typed, limit: int, form: str) -> None:
    """List the minimal front-door sets, with their covariates."""
    found = dc.front_door_sets(*_question(graph, treatment, outcome))
    _list("sets", found, limit, form, "No front-door set exists.", _mediators)


@click.command()
@_ends
@_listing
def instruments(graph: Graph | str, treatment: Typed, outcome: Typed, limit: int, form: str) -> None:
    """List the instruments, each with what to condition on."""
    found = dc.instruments(*_question(graph, treatment, outcome))
    _list("instruments", found, limit, form, "No instrument with an ancestral conditioning set exists.")


@click.command()
@_ends
@_listing
def separators(graph: Graph | str, treatment: Typed, outcome: Typed, limit: int, form: str) -> None:
    """List the minimal sets that d-separate -x from -y."""
    found = dc.separators(*_question(graph, treatment, outcome))
    _list("sets", found, limit, form, "No set of observed variables separates them.")


@click.command()
@click.option("--every", is_flag=True, help="Every minimal separator of each pair, not just one.")
@click.option("--assume", metavar="TEXT", help="With linear, the graph may have cycles.")
@_listing
def independences(graph: Graph | str, every: bool, assume: str | None, limit: int, form: str) -> None:
    """List the conditional independences that the graph implies."""
    found = dc.implied_independences(graph, every=every, assume=assume)
    _list("independences", found, limit, form, "The graph implies no conditional independence.", status=Exit.ANSWER)


@click.command()
@click.option("--proofs", is_flag=True, help="Print each one's proof.")
@_listing
def constraints(graph: Graph | str, proofs: bool, limit: int, form: str) -> None:
    """List the Verma constraints. These are equalities that the graph implies beyond its independences."""
    found: Iterator[Any] = dc.constraints(graph)
    if form == "json" or proofs:
        found = (each.to_dict() if form == "json" else f"{each.text()}\n" for each in found)
    _list("constraints", found, limit, form, "The graph implies no Verma constraint.", status=Exit.ANSWER)


@click.command()
@click.argument("settings")
@graph_option()
@repeated("-x", "VARIABLE", 'Decide whether this, such as "Y_{X=1}", is separated from -y.')
@repeated("-y", "VARIABLE", "The other side.")
@repeated("--given", "VARIABLE", "What is conditioned on.")
def swig(settings: str, graph: Graph | str, x: Typed, y: Typed, given: Typed) -> None:
    """Draw a single-world intervention graph as SVG. With -x and -y, read an independence off it.

    \b
    docalc swig "X=1" --graph "Z -> X -> Y; Z -> Y" -x "Y_{X=1}" -y X --given Z
    """
    world = as_graph(graph).swig(settings)
    if not (x or y or given):
        click.echo(world.svg().encode())  # XML is UTF-8, whatever the console is
    elif not (x and y):
        raise DocalcError("Give both -x and -y, or neither for the picture.")
    elif world.d_separated(x, y, given):
        click.echo("They are separated, and so independent.")
    else:
        _answer("text", "They are not separated.", None, Exit.NO)


@click.command()
@click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), help="Only the tetrads of one of Kenny's kinds."
)
@_listing
def tetrads(graph: Graph | str, kind: str | None, limit: int, form: str) -> None:
    """List the tetrads that vanish in a linear model."""
    found = dc.vanishing_tetrads(graph, kind=kind)
    _list("tetrads", found, limit, form, "The graph implies no such vanishing tetrad.", status=Exit.ANSWER)


def _labelled(path: Path) -> str:
    kind = "causal" if set(path.edges) == {"->"} else "non-causal" if path.edges[0] == "->" else "back-door"
    return f"{path}  ({kind})"


@click.command()
@_ends
@names_option("--given", hint="What is conditioned on, besides the nodes marked adjusted or selected.")
@_listing
def paths(graph: Graph | str, treatment: Typed, outcome: Typed, given: Typed, limit: int, form: str) -> None:
    """List the open paths from -x to -y."""
    asked = _question(graph, treatment, outcome)
    found = dc.open_paths(*asked, split_names(asked[0], given))
    _list("paths", found, limit, form, "No path is open.", _labelled, status=Exit.ANSWER)
