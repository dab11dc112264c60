"""The generated pages: the public names from their docstrings, and the commands from their help."""

import re
from inspect import isclass
from textwrap import indent
from typing import Any

import click
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

import docalc as dc
from docalc.cli import main
from docalc.render.report import report
from docalc.render.result import Result
from docalc.render.svg import graph_svg

PUBLIC = {f"docalc.{name}": getattr(dc, name) for name in dc.__all__}
PUBLIC |= {f"{each.__module__}.{each.__name__}": each for each in (graph_svg, report, Result)}

# Each page has the names that are defined under its modules. The longest module that fits decides.
PAGES = {
    "Identification and proofs": ["identification", "proof", "kernel", "path_coefficients"],
    "The graph classes": ["graph"],
    "Queries and formulas": ["expression", "export"],
    "Named effects and policies": ["search", "estimation.policies"],
    "Derivations by hand": ["checking"],
    "Graphical criteria": ["criteria"],
    "Data, estimates and bounds": ["data", "estimation", "bounding"],
    "Testing and learning a graph": ["estimation.graph_tests", "checking.constraints", "learning"],
    "Networks and structural models": ["network", "numeric", "structural"],
    "Formats and pictures": ["render"],
    "Errors": ["errors"],
}


def page_of(name: str) -> str:
    home = PUBLIC[name].__module__
    fits = {module: page for page in PAGES for module in PAGES[page] if f"{home}.".startswith(f"docalc.{module}.")}
    if not fits:
        raise ExtensionError(f"{name} has no page. Add its module, {home}, to PAGES in docs/extensions/reference.py.")
    return fits[max(fits, key=len)]


def address(title: str) -> str:
    return "generated/" + re.sub(r"\W+", "-", title.lower())


def heading(title: str, line: str) -> str:
    return f"{title}\n{line * len(title)}"


def entry(name: str) -> str:
    """The formats that all results share are described once, under Result."""
    public = PUBLIC[name]
    if not isclass(public):
        return f".. autofunction:: {name}"
    if public is Result or not issubclass(public, Result):
        return f".. autoclass:: {name}\n   :inherited-members: object, tuple, frozenset, BaseException"
    return (
        f".. autoclass:: {name}\n   :inherited-members: object, tuple, Mapping, Result\n\n"
        f"   It has the formats of every :class:`~{Result.__module__}.Result`."
    )


def names_page(title: str) -> list[str]:
    """A table of the names, and then each in full. Functions come first, since most classes are their results."""
    names = sorted((name for name in PUBLIC if page_of(name) == title), key=lambda name: isclass(PUBLIC[name]))
    rows = "\n".join(f"   ~{name}" for name in names)
    return [heading(title, "="), ".. autosummary::\n   :signatures: none", rows, *map(entry, names)]


def commands_page() -> list[str]:
    root = click.Context(main, info_name="docalc", terminal_width=88, **main.context_settings)
    blocks = [heading("Commands", "="), "::", indent(root.get_help(), "   ")]
    for name in main.list_commands(root):
        context = click.Context(main.get_command(root, name), root, name)
        blocks += [f".. _docalc {name}:", heading(f"docalc {name}", "-"), "::", indent(context.get_help(), "   ")]
    return blocks


def write_pages(app: Sphinx) -> None:
    (folder := app.srcdir / "generated").mkdir(exist_ok=True)
    for old in folder.glob("*.rst"):
        old.unlink()
    for title, blocks in [*((title, names_page(title)) for title in PAGES), ("Commands", commands_page())]:
        (app.srcdir / f"{address(title)}.rst").write_text("\n\n".join(blocks) + "\n", "utf-8")


def list_pages(app: Sphinx, page: str, source: list[str]) -> None:
    """The list goes before the first section of reference.md."""
    if page == "reference":
        toctree = "\n".join(["```{toctree}", ":maxdepth: 1", *map(address, [*PAGES, "Commands"]), "```"])
        source[0] = source[0].replace("\n## ", f"\n{toctree}\n\n## ", 1)


def skip_field(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool | None:
    """A named tuple's fields are described under its parameters. Python's own docstring for one is its position."""
    return (member.__doc__ or "").startswith("Alias for field number") or None


def keep_colon(app: Sphinx, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """Napoleon reads a property's first line as "type: description", so an empty comment goes first."""
    if kind == "property" and lines:
        lines[:0] = ["..", ""]


def drop_any(app: Sphinx, page: nodes.document) -> None:
    """The line "Return type: Any" tells a reader nothing."""
    for field in list(page.findall(nodes.field)):
        if field.astext().split() == ["Return", "type", "Any"]:
            field.parent.remove(field)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("source-read", list_pages)
    app.connect("doctree-read", drop_any)
    app.connect("autodoc-skip-member", skip_field)
    app.connect("autodoc-process-docstring", keep_colon, priority=400)  # before napoleon, which has 500
