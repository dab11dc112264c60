"""bnlearn's model strings."""

import re

from docalc.errors import DocalcError
from docalc.graph.description import Description
from docalc.syntax.grammars import Syntax

_SYNTAX = Syntax("model_string", None, {"TEXT": "a name"}, noun="model string")


def parse(text: str) -> Description:
    found = Description()
    for family in _SYNTAX.parse(text).children:
        name, *parents = map(str, family.children)
        if name in found.nodes:
            raise DocalcError(f"The model string has two brackets for {name}. List all its parents in one.")
        found.declare(name, {})
        found.join("->", parents, [name])
    found.require_declared("the model string's brackets")
    if not found.edges["->"] and not all(re.fullmatch(r"[\w. ]+", name) for name in found.nodes):
        raise DocalcError("The text is a list in brackets. Write each edge as A -> B, or pass pairs as directed=.")
    return found
