"""The one function that answers the page, in the local server and in the browser alike."""

import json
from collections.abc import Callable
from importlib import import_module

from docalc.errors import DocalcError, match_name
from docalc.web.fields import FieldError, Reply, Request, text_of

# Each action is the function of its name in one of these modules, which is loaded when it is first needed.
ACTIONS = {
    "gallery": "gallery",
    "draw": "canvas",
    "edit": "edits",
    "ask": "asking",
    "advice": "asking",
    "toolbox": "toolbox",
    "hand": "hand",
    "move": "hand",
    "hint": "hand",
    "load": "files",
    "table": "files",
    "export": "files",
}


def answer(request: str) -> str:
    """JSON in and JSON out, with nothing kept from one request to the next.

    The request's "action" names the job. Bad input comes back as an "error" with its "message", the "field" of the
    page that caused it, and the "span" of that field's text, each where it is known.
    """
    return reply_to(request, _dispatch)


def _dispatch(request: Request) -> Reply:
    action = match_name(text_of(request, "action"), ACTIONS, "action", "the workbench")
    reply: Reply = getattr(import_module(f"{__package__}.{ACTIONS[action]}"), action)(request)
    return reply


def reply_to(request: str, job: Callable[[Request], Reply]) -> str:
    try:
        reply = job(_decoded(request))
    except FieldError as error:
        reply = {"error": {"message": str(error), "field": error.field, "span": error.span}}
    except DocalcError as error:
        reply = {"error": {"message": str(error), "field": None, "span": None}}
    except ModuleNotFoundError:
        raise  # the static site lacks some libraries, and says so itself
    except Exception as error:  # the page must outlive a fault of docalc's own
        message = f"docalc failed, which is its own fault: {error!r:.300}"
        reply = {"error": {"message": message, "field": None, "span": None, "internal": True}}
    return json.dumps(reply)


def _decoded(request: str) -> Request:
    try:
        asked = json.loads(request)
    except (ValueError, RecursionError) as error:
        raise DocalcError(f"The request is not JSON: {error}.") from None
    if not isinstance(asked, dict):
        raise DocalcError('A request is an object with an "action".')
    return asked
