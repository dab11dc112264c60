"""The command line. Each command is a thin call of one public function."""

import codecs
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from docalc.cli.answers import Exit
from docalc.errors import DocalcError, NotIdentifiable, ProofError, Undecided, unknown_name

# A module is loaded only when one of its commands is used. The help lists them in this order.
_MODULES = {
    "proofs": ["identify", "check", "equivalent"],
    "estimates": ["estimate", "bounds", "check-graph"],
    "linear": ["coefficients"],
    "effects": ["effect", "policy"],
    "toolbox": [
        "adjust",
        "front-door",
        "instruments",
        "separators",
        "independences",
        "tetrads",
        "constraints",
        "swig",
        "paths",
    ],
    "pictures": ["draw"],
    "web": ["web"],
    "learning": ["learn"],
    "networks": ["query", "fit", "sample"],
}
_COMMANDS = {command: module for module, commands in _MODULES.items() for command in commands}
_EXITS = {NotIdentifiable: Exit.NO, ProofError: Exit.NO, Undecided: Exit.UNDECIDED}
_ASCII = {"Σ": "sum", "σ": "sigma", "⊥": "_||_", "≠": "!=", "≤": "<=", "≥": ">="}


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """What a console prints for a character that it lacks. Formulas still parse."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _ASCII.get(character, ascii(character)[1:-1]), error.start + 1


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            raise unknown_name(cmd_name, _COMMANDS, "command", "docalc")
        command: click.Command = getattr(import_module(f"docalc.cli.{_COMMANDS[cmd_name]}"), cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        codecs.register_error("docalc", _in_ascii)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="docalc")
        try:
            return super().invoke(ctx)
        except DocalcError as error:
            status = next((status for kind, status in _EXITS.items() if isinstance(error, kind)), Exit.BAD_INPUT)
            click.echo(f"Error: {error}" if status == Exit.BAD_INPUT else str(error), err=True)
            ctx.exit(status)
        # Left to click, each of these would exit with 1, which is an answer here.
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
            ctx.exit(Exit.PIPE_CLOSED)
        except (MemoryError, OSError) as error:
            cause = "This job needs more memory than is free" if isinstance(error, MemoryError) else error
            click.echo(f"Error: {cause}.", err=True)
            ctx.exit(Exit.BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="docalc")
def main() -> None:
    """Do-calculus and causal identification, with checked proofs.

    Exit status: 0 an answer; 1 no (not identifiable, a bad proof, no such set); 2 bad input; 3 undecided.
    """
