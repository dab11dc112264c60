"""The one function that answers the page, in the local server and in the browser alike."""

import json
from collections.abc import Callable
from typing import Any

from docalc.errors import DocalcError, match_name
from docalc.graph.graph import Graph
from docalc.identification import identify


def _ask(request: dict[str, Any]) -> dict[str, Any]:
    result = identify(request.get("query", ""), Graph(request.get("graph", "")))
    return {"status": result.status, "html": result.html()}


ACTIONS: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {"ask": _ask}


def answer(request: str) -> str:
    """JSON in and JSON out. The request's "action" names the job, and bad input comes back as an "error"."""
    try:
        asked = json.loads(request)
        reply = ACTIONS[match_name(asked["action"], ACTIONS, "action", "the workbench")](asked)
    except (DocalcError, ValueError, TypeError, KeyError, RecursionError) as error:
        reply = {"error": {"field": None, "message": str(error), "at": None}}
    return json.dumps(reply)
