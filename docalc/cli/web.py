"""The command that opens the workbench."""

import shlex
import signal
import webbrowser
from contextlib import suppress
from threading import Thread

import click

from docalc.cli.options import TYPED_GRAPH, graph_option
from docalc.errors import DocalcError
from docalc.files import as_path, read_text
from docalc.graph.graph import Graph, as_written, names_a_file
from docalc.web.files import as_authored
from docalc.web.server import Server
from docalc.web.site import PYODIDE_URL, build

PORT = 8095  # the same on every run, so that links keep working


@click.command()
@graph_option(required=False)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"By default {PORT}, or any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--build", "folder", metavar="FOLDER", help="Write the workbench there as a static site instead.")
@click.option("--runtime", metavar="FOLDER|URL", help=f"For --build: where Pyodide is. By default {PYODIDE_URL}")
def web(graph: Graph | str | None, port: int | None, no_browser: bool, folder: str | None, runtime: str | None) -> None:
    """Open the workbench, to draw a graph and get a proof.

    It runs on this computer alone, until Ctrl+C.
    """
    if folder is None:
        if runtime is not None:
            raise DocalcError("--runtime goes with --build.")
        return _serve(None if graph is None else _text_of(as_written(graph)), port, no_browser)
    if graph is not None or port is not None:
        raise DocalcError("--graph and --port do not go with --build. A link to the site can hold a graph.")
    if not folder:
        raise DocalcError("--build needs the name of a folder.")
    build(folder, runtime or PYODIDE_URL)
    click.echo(f"Wrote the site to {folder}. To see it: python -m http.server -b 127.0.0.1 -d {shlex.quote(folder)}")


def _text_of(graph: Graph) -> str:
    """With its comments, and the attributes that docalc does not read."""
    text = click.get_current_context().meta[TYPED_GRAPH]
    if names_a_file(text) and as_path(text).is_file():  # a pipe can be read only once
        with suppress(DocalcError):
            text = read_text(text)
    return as_authored(text, graph)


def _serve(graph: str | None, port: int | None, no_browser: bool) -> None:
    with _listening(port, graph) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        click.echo(f"The workbench is at {server.address}\nPress Ctrl+C to stop it.")
        if not no_browser:  # some browsers return only when they are closed
            Thread(target=webbrowser.open, args=(server.address_for_one_visit(),), daemon=True).start()
        server.serve_forever()


def _listening(port: int | None, graph: str | None) -> Server:
    try:
        return Server(PORT if port is None else port, graph)
    except OSError as error:
        if port is None:
            return _listening(0, graph)
        raise DocalcError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
