"""The command that opens the workbench."""

import signal
import webbrowser
from contextlib import suppress
from threading import Thread

import click

from docalc.cli.options import graph_option
from docalc.errors import DocalcError
from docalc.graph.graph import Graph, as_written
from docalc.web.server import Server

PORT = 8095  # the same on every run, so that links keep working


@click.command()
@graph_option(required=False)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"By default {PORT}, or any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def web(graph: Graph | str | None, port: int | None, no_browser: bool) -> None:
    """Open the workbench, to draw a graph and get a proof.

    It runs on this computer alone, until Ctrl+C.
    """
    text = None if graph is None else str(as_written(graph))
    with _listening(port, text) as server, suppress(KeyboardInterrupt):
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
