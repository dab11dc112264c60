"""Networks in the Bayesian Interchange Format."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from lark import Tree

from docalc import limits
from docalc.errors import DocalcError, listing, match_name
from docalc.network.formats.stored import Stored, numbers, row_texts
from docalc.numeric.table import TABLE_CELLS, Array
from docalc.syntax.grammars import Syntax, quote, unquote

_WORDS = {
    "_DISCRETE": "'type discrete'",
    "PROPERTY": "'property'",
    "SIZE": "the number of states in [ ]",
    "NAMES": "a name",
    "NUMBERS": "a number",
} | dict.fromkeys(["ROWS", "PLAIN_VARIABLE", "PLAIN_HEAD", "_STRAY", "_SPACE", "_COMMENT"], "")
_WORDS |= {f"_{word.upper()}": repr(word) for word in ("network", "variable", "probability", "table", "default")}
_NAME = re.compile(r'"(?>(?:[^"\\]|\\[\s\S])*)"|[^\s,|"]+')
_BARE = re.compile(r'(?:[^\s,|;{}()"/*]|/(?!/))+')
_NOTE = re.compile(r'property\s+docalc\s*=\s*"?([^";]*)')
_UNSET = 127
_SYNTAX = Syntax("bif", None, _WORDS)


def parse(text: str) -> Stored:
    blocks, stored = defaultdict(list), Stored()
    for block in _SYNTAX.parse(text).children:
        blocks[block.data if isinstance(block, Tree) else "variable"].append(block)
    for block in blocks["network"]:
        stored.note = next((found[1] for line in block.children if (found := _NOTE.match(line))), stored.note)
    for heading, lines in map(_declaration, blocks["variable"]):
        (name,) = _split(heading, 1, f"'variable {heading.strip()}'", "name")
        if len(lines) != 1:
            raise DocalcError(f"The variable {name} needs one line such as: type discrete [ 2 ] {{ no, yes }};")
        size, labels = lines[0]
        stored.declare(name, _split(labels, int(size), f"The variable {name}", "states"))
    places = {name: dict(zip(states, range(len(states)), strict=True)) for name, states in stored.states.items()}
    for block in blocks["probability"]:
        head = block.children[0]
        names = _joined(head) if isinstance(head, Tree) else head[head.index("(") + 1 : head.index(")")]
        name, parents, shape = stored.family(_split(names) or [""])
        stored.cpts[name] = parents, _table(name, parents, shape, block.children[1:], places)
    return stored


def _declaration(block: Any) -> tuple[str, list[tuple[str, str]]]:
    """A variable's name, and the size and the labels in each of its lines of states."""
    if isinstance(block, Tree):
        lines = (line.children for line in block.find_data("states"))
        return _joined(block.children[0]), [(str(size)[1:-1], _joined(labels)) for size, labels in lines]
    heading, kind, labels = block.removeprefix("variable").split("{")
    return heading, [(kind[kind.index("[") + 1 : kind.index("]")], labels[: labels.index("}")])]


def _joined(tokens: Any) -> str:
    """A run of names or of numbers, without the comments that stood in it."""
    return " ".join(tokens.children)


def _split(text: str, count: int | None = None, owner: str = "", what: str = "") -> list[str]:
    """The names in a list. Where their number is known, those between commas may hold spaces."""
    if '"' in text:
        names = list(map(unquote, _NAME.findall(text)))
    else:
        names = text.replace(",", " ").replace("|", " ").split()
        if count is not None and len(names) > count == text.count(",") + 1 > 1:
            names = [name.strip() for name in text.split(",")]
    if count is not None and len(names) != count:
        raise DocalcError(f"{owner} needs {count} {what} but has {len(names)}: {listing(names) or 'none'}.")
    return names


def _table(
    name: str, parents: Sequence[str], shape: list[int], entries: list[Any], places: Mapping[str, Mapping[str, int]]
) -> Array:
    """Rows are placed by their labels. One may refine an earlier row with *, and the default fills what is left."""
    table = np.full(shape, np.nan)
    stars = np.full(shape[:-1], _UNSET, np.int8)  # how many * stood in the entry that set each row
    default, written = None, 0
    for kind, labels, text in _entries(entries, table, stars, [places[parent] for parent in parents]):
        if kind == "row":
            what = f"The row ({labels.strip()}) of {name}"
            index = [
                slice(None)
                if label == "*" and label not in places[parent]
                else places[parent][match_name(label, places[parent], "state", f"{parent}, a parent of {name}")]
                for parent, label in zip(parents, _split(labels, len(parents), what, "states"), strict=True)
            ]
            own = index.count(slice(None))
            if (stars[tuple(index)] <= own).any():
                raise DocalcError(f"{what} is given twice. Remove one, or correct its states.")
            table[tuple(index)], stars[tuple(index)] = numbers(text, shape[-1], what), own
            written += table[tuple(index)].size
            limits.require(written, 2 * TABLE_CELLS, f"cells set by the rows of {name}", "Remove rows that overlap.")
        elif (stars != _UNSET).any() if kind == "table" else default is not None:
            raise DocalcError(f"The line '{kind} ...;' of {name} gives rows twice. Remove it, or the other lines.")
        elif kind == "table":
            stars[...] = 0
            # Here the variable's own state changes slowest.
            table[...] = numbers(text, table.size, f"The table of {name}").reshape(shape[-1], -1).T.reshape(shape)
        else:
            default = numbers(text, shape[-1], f"The default row of {name}")
    missing = np.isnan(table[..., 0])
    if default is not None:
        table[missing] = default
    elif missing.any():
        setting = ", ".join(list(places[p])[at] for p, at in zip(parents, np.argwhere(missing)[0], strict=True))
        raise DocalcError(f"The table of {name} lacks the row ({setting}). Add it, or a line 'default ...;'.")
    return table


def _entries(
    entries: list[Any], table: Array, stars: Any, places: list[Mapping[str, int]]
) -> Iterator[tuple[str, str, str]]:
    """The kind, the labels and the numbers of each entry. Runs of plain rows go straight into the table instead."""
    for entry in entries:
        if isinstance(entry, Tree):
            *labels, text = map(_joined, entry.children)
            yield entry.data, "".join(labels), text.replace("|", " ")
        elif entry.type == "ROWS":
            pieces = entry.replace("(", ")").split(")")
            if not _place_rows(table, stars, pieces[1::2], pieces[2::2], places):
                yield from (("row", *row) for row in zip(pieces[1::2], "".join(pieces[2::2]).split(";"), strict=False))


def _place_rows(table: Array, stars: Any, labels: list[str], rows: list[str], places: list[Mapping[str, int]]) -> bool:
    """Place a run of plain rows at once. False if any needs a closer look."""
    # Each row ends in a mark, so that a short row and a long one cannot make up for each other.
    words = (" ; ".join(labels) + " ;").replace(",", " ").split()
    cells = "".join(rows).replace(",", " ").replace(";", " ; ").split()
    across, width, marks = len(places) + 1, table.shape[-1] + 1, [";"] * len(rows)
    if not places or words[across - 1 :: across] != marks or cells[width - 1 :: width] != marks:
        return False
    del cells[width - 1 :: width]
    try:
        index = np.array([list(map(place.__getitem__, words[at::across])) for at, place in enumerate(places)])
        values = np.array(cells, dtype=float).reshape(len(rows), width - 1)
    except (KeyError, ValueError):
        return False
    flat = np.ravel_multi_index(tuple(index), stars.shape)
    if len(set(flat.tolist())) < len(rows) or not stars.take(flat).all():  # some row is given twice
        return False
    table.reshape(-1, width - 1)[flat], stars.flat[flat] = values, 0
    return True


def text(stored: Stored) -> str:
    lines = ["network unnamed {", *([f'  property docalc = "{stored.note}";'] if stored.note else []), "}"]
    labels = {name: list(map(_spelt, states)) for name, states in stored.states.items()}
    for name, states in labels.items():
        lines += [f"variable {_spelt(name)} {{", f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};", "}"]
    for name, (parents, array) in stored.cpts.items():
        given = f" | {', '.join(map(_spelt, parents))}" if parents else ""
        heads = [f"({', '.join(row)})" for row in product(*map(labels.__getitem__, parents))] if parents else ["table"]
        rows = [f"  {head} {row};" for head, row in zip(heads, row_texts(array, ", "), strict=True)]
        lines += [f"probability ( {_spelt(name)}{given} ) {{", *rows, "}"]
    return "\n".join(lines) + "\n"


def _spelt(name: str) -> str:
    return name if _BARE.fullmatch(name) else quote(name, always=True)
