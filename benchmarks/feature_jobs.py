"""One job by each way in: a call, a command, and what the workbench's page asks of its server."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from feature_inputs import saved

import docalc as dc
from docalc.web import answer, estimates

DO, EFFECT = "P(Y | do(X))", "E[Y | do(X=1)] - E[Y | do(X=0)]"
BOW, INSTRUMENT = "X -> Y; X <-> Y", "Z -> X -> Y; X <-> Y"
BAD_INPUT = 2  # the command's exit status


class Job(NamedTuple):
    python: Callable | None = None
    command: Callable | None = None
    workbench: Callable | None = None


def job(function, command, *first, workbench=None, **options):
    """A call whose result is printed, and the command that has the same options. The graph is in a file."""
    if "graph" in options:
        options["graph"] = saved(str(options["graph"]), "graph.dagitty")
    words = [*(command or "").split(), *map(str, first)]
    for name, value in options.items():
        flag = "--" + {"sources": "source"}.get(name, name).replace("_", "-")
        words += [flag] if value is True else [word for each in _entries(value) for word in (flag, each)]

    def call():
        result = function(*first, **options)
        return result.text() if hasattr(result, "text") else str(result)

    return Job(call, command and partial(run, words), workbench)


def _entries(value):
    if isinstance(value, dict):
        return [*map("=".join, value.items())]
    return value if isinstance(value, list) else [str(value)]


def run(words):
    done = subprocess.run([sys.executable, "-m", "docalc", *words], capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise TimeoutError
    if done.returncode == BAD_INPUT:
        raise dc.DocalcError(done.stderr)
    if "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)


def _fields(fields):
    return {name: "\n".join(_entries(value)) for name, value in fields.items()}


def reply(respond=answer.answer, **request):
    found = json.loads(respond(json.dumps(request)))
    if error := found.get("error"):
        raise (RuntimeError if error.get("internal") else dc.DocalcError)(error["message"])
    return found


def page(*actions, more=(), **fields):
    """The actions in turn, on the page's fields and any more parts of the request."""
    request = _fields(fields) | dict(more, whole=True)
    return lambda: [reply(action=action, **request) for action in actions]


def dropped(query, graph, data, assume=(), **options):
    """An estimate from a file dropped on the page, with its diagnostics."""
    form = {name: value if value is True else ",".join(_entries(value)) for name, value in options.items()}
    request = _fields({"query": query, "graph": graph, "assume": assume or []}) | {"names": [data], "options": form}

    def send():
        (upload := Path("upload")).hardlink_to(data)
        reply(partial(estimates.estimate, uploads=[upload]), **request)

    return send
