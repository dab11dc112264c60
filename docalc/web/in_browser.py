"""What the static site's worker calls."""

import json

from docalc.web.answer import answer
from docalc.web.warm_up import warm_up as warm_up


def answer_in_browser(request: str) -> str:
    """The site holds no library for numbers, so a request that needs one gets a message."""
    try:
        return answer(request)
    except ModuleNotFoundError as error:
        message = f"This needs {error.name}, which this site lacks. Install docalc, and run: docalc web"
        return json.dumps({"error": {"field": None, "message": message, "span": None}})
