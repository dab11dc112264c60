"""dagitty's older model code, in which most of its published graphs are kept."""

import re
from collections.abc import Collection
from itertools import compress
from urllib.parse import unquote

from lark import Token

from docalc.errors import DocalcError, unknown_name
from docalc.graph.description import Description
from docalc.syntax.grammars import Syntax

_MARKS = {"E": "exposure", "O": "outcome", "A": "adjusted", "U": "latent"}
_SYNTAX = Syntax("model_code", None, {"WORD": "a name", "POSITION": "@x,y", "_BLANK": "", "_LINE_END": "a line end"})
_NAME_WORDS = 20


def parse(text: str) -> Description:
    nodes, *rest = ([line.children for line in block.children] for block in _SYNTAX.parse(text).children)
    found = Description()
    for line in nodes:
        _declare(found, line)
    rows = [[str(word) for word in line if word.type == "WORD"] for block in rest for line in block]
    names = list(found.nodes)
    if {word for row in rows for word in row} - set(names) in ({"0"}, {"0", "1"}):
        if list(map(len, rows)) != [len(names)] * len(names) or any(set(row) - {"0", "1"} for row in rows):
            raise DocalcError(f"The matrix needs {len(names)} rows of {len(names)} entries, each 0 or 1.")
        for name, row in zip(names, rows, strict=True):
            found.join("->", [name], list(compress(names, map(int, row))))
        return found
    arrows = {(tail, head) for tail, *heads in (_names(row, found.nodes) for row in rows) for head in heads}
    for tail, head in sorted(arrows):
        # An arrow each way is how this code spells confounding.
        found.join("<->" if (head, tail) in arrows else "->", [tail], [head])
    return found


def _declare(found: Description, line: list[Token]) -> None:
    number, place = line[0].line, line.pop()[1:] if line[-1].type == "POSITION" else None
    words, status = (line[:-1], str(line[-1])) if line[1:] else (line, "1")
    if not re.fullmatch("[EOAU0-9]+", status) or any(word.type != "WORD" for word in words):
        raise DocalcError(f"Line {number} of dagitty's model code needs a name and then 1, E, O, A or U.")
    if (name := unquote(" ".join(words))) in found.nodes:
        raise DocalcError(f"Line {number} of dagitty's model code declares {name} again. Remove one of the lines.")
    found.declare(name, {_MARKS[letter]: None for letter in status if letter in _MARKS})
    if place:
        found.declare(name, {"pos": place})


def _names(words: list[str], known: Collection[str]) -> list[str]:
    """A name may be several words. As in dagitty, the fewest that spell a node count."""
    names, pending = [], []
    for word in map(unquote, words):
        pending.append(word)
        if (name := " ".join(pending)) in known:
            names.append(name)
            pending = []
        elif len(pending) > _NAME_WORDS:
            break
    if pending:
        raise unknown_name(pending[0], known, owner="the lines above the blank one")
    return names
