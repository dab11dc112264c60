"""What a new worker does while it waits, so that its first answer is as quick as the later ones."""

import json

from docalc.web.answer import answer


def warm_up() -> None:
    """Load the parsers, the search and the printers."""
    for graph in "dag { X -> M -> Y; X <-> Y }", "X -> Y; X <-> Y":
        for action in "ask", "edit":
            answer(json.dumps({"action": action, "graph": graph, "query": "P(Y | do(X))", "edit": {"kind": "tidy"}}))
