"""Graphs as tables: edge lists and adjacency matrices. A table's first row tells which it is."""

import csv
import io
import unicodedata
from functools import lru_cache
from itertools import chain, compress, islice

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.files import csv_lines
from docalc.graph.description import ALL_EDGES, EDGE_KEYS, EDGE_KINDS, KIND_KEYS, Attributes, Description
from docalc.graph.diagram import Diagram, describe
from docalc.kernel.graph import Edge

MATRIX_NODES = 3_000  # whose cells fit in the characters that a file may have
TABLE_ROWS = 2_000_000

Row = tuple[int, list[str]]  # the number of the line, and the cells
_HEADERS: tuple[Edge, ...] = (
    ("from", "to"),
    ("source", "target"),
    ("cause", "effect"),
    ("parent", "child"),
    ("tail", "head"),
    ("src", "dst"),
    ("node1", "node2"),
)

# pcalg's amat.pag has a number for the mark at the column's end of an edge: 1 a circle, 2 an arrowhead, 3 a tail.
_PAG_CODES = {"->": "32", "<->": "22", "--": "33", "@->": "12", "@-@": "11", "@--": "13"}


class FromMatrix(Diagram):
    """A diagram that was read from an adjacency matrix."""


def read(text: str, header: bool = True, pag: bool = False) -> Diagram:
    """`header` says that the first row may name the columns in words of its own, and so cannot be taken on trust.

    With `pag`, a matrix is pcalg's amat.pag.
    """
    if "\0" in text:
        raise DocalcError("It holds zero bytes, as UTF-16 and UTF-32 do. Save it as UTF-8.")
    rows = _rows(text, header)
    # Rows of one cell above a header are a title.
    top = next((place for place, (_, cells) in enumerate(rows) if any(cells[1:])), 0)
    if not rows:
        raise DocalcError("The table is empty.")
    words = [cell.lower() for cell in rows[top][1]]
    headers = _HEADERS if header else _HEADERS[:2]
    if "e" in words and header:  # the columns of edges() in R's dagitty
        headers = (("v", "w"), *headers)
    for ends in headers:
        if set(ends) <= set(words):
            kind = next((words.index(key) for key in (*KIND_KEYS, "e") if key in words), None)
            return _headed(rows[top + 1 :], words, words.index(ends[0]), words.index(ends[1]), kind)
    if header and (found := _matrix(rows[top:], pag)):
        return found
    below = {cell for _, cells in rows[1:] for cell in cells} - {"", *EDGE_KINDS}
    if header and (top or below.isdisjoint(rows[0][1])):
        raise DocalcError(
            f"Cannot tell whether line {rows[top][0]} is an edge or a header. Begin an edge list with the header "
            "from,to, and give a matrix the same names along both sides."
        )
    return _bare(rows)


def _rows(text: str, header: bool) -> list[Row]:
    """The rows that are not blank, split at the separator that most lines hold."""
    lines = text.splitlines()
    signs = "\t,;|" if header else " \t,;|"
    separator = max(signs, key=lambda sign: sum(sign in line for line in lines))
    if separator not in text:
        separator = " "
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    stripped = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader if cells)
    filled = ((line, cells) for line, cells in stripped if any(cells) and (header or not cells[0].startswith("#")))
    try:
        rows = list(islice(filled, TABLE_ROWS + 1))
    except csv.Error as error:
        raise DocalcError(f"Cannot read line {reader.line_num}: {error}.") from None
    limits.require(len(rows), TABLE_ROWS, "rows in a table of edges")
    return rows


def _add(found: Description, line: int, one: str, other: str, kind: str, given: Attributes | None = None) -> None:
    """An edge, or a node on its own where the second name is blank."""
    if not one or (kind and not other):
        raise DocalcError(f"The edge on line {line} lacks an end.")
    if kind and kind.lower() not in EDGE_KINDS:
        raise DocalcError(f"The edge on line {line} is of the kind {kind!r}. Write ->, <-> or --.")
    found.declare(one, {})
    if other:
        found.join(EDGE_KINDS.get(kind.lower(), "->"), [one], [other], given)


def _headed(rows: list[Row], words: list[str], tail: int, head: int, kind: int | None) -> Diagram:
    found, width = Description(), len(words)
    for line, cells in rows:
        cell = dict(enumerate(cells))
        one, other = cell.pop(tail, ""), cell.pop(head, "")
        if head >= len(cells):
            raise DocalcError(f"Line {line} has too few cells. Remove it, or end a lone node with the separator.")
        if any(text and text.lower() not in EDGE_KINDS for text in cells[width:]):
            raise DocalcError(f"Line {line} has more cells than the header. Name each column, or quote the name.")
        arrow = next((text for text in cell.values() if text.lower() in EDGE_KINDS), "")
        given: Attributes = {key: cell.get(words.index(key)) for key in EDGE_KEYS if key in words}
        _add(found, line, one, other, arrow if kind is None else cell.get(kind, ""), given)
    return _edge_list(found)


def _bare(rows: list[Row]) -> Diagram:
    found = Description()
    for line, cells in rows:
        # networkx ends each line with the edge's attributes.
        names = [cell for cell in cells if cell and cell not in EDGE_KINDS and cell != "{}"]
        if not 1 <= len(names) <= 2:
            raise DocalcError(f"Line {line} is not two names. Quote names with spaces, or add the header from,to.")
        _add(found, line, names[0], "".join(names[1:]), next((cell for cell in cells if cell in EDGE_KINDS), ""))
    return _edge_list(found)


def _edge_list(found: Description) -> Diagram:
    """Rows are typed one by one, so two spellings of a name are more likely a slip than two nodes."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(chain(found.nodes, *chain(*found.edges.values()))):
        if (other := spellings.setdefault(_folded(name), name)) != name:
            raise DocalcError(f"{other!r} and {name!r} differ only in case or encoding. Spell each node one way.")
    return Diagram(**found.keywords())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@lru_cache(64)
def _entry(cell: str) -> bool | None:
    """Whether a matrix's cell says that there is an edge; None if it is neither 0 nor 1."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".") or 0))
    except ValueError:
        return {"false": False, "true": True}.get(cell.lower())


def _matrix(rows: list[Row], pag: bool) -> Diagram | None:
    """The graph with an edge from each row to the columns where it has a 1, if the rows are a square matrix."""
    (_, top), *body = rows
    while not top[-1]:
        top.pop()
    if top[0] and len(body) < 2:
        return None
    if top[0] and all(_entry(cell) is not None for _, cells in rows for cell in cells):
        raise DocalcError("The matrix has no names. Put the nodes' names in its first row.")
    labels = [cells[0] for _, cells in body]
    columns = top[-len(body) :]
    if len(top) - len(body) in (0, 1) and sorted(map(_folded, columns)) == sorted(map(_folded, labels)):
        body = [(line, cells[1:]) for line, cells in body]
        if set(columns) != set(labels):
            spelled = dict(zip(map(_folded, labels), labels, strict=True))
            columns = [spelled[_folded(column)] for column in columns]
    elif len(top) == len(body) and all(top) and all(_entry(label) is not None or pag for label in labels):
        labels = columns
    elif len(top) > 3 or not top[0]:
        odd = listing(map(repr, sorted(set(top[1:]) ^ set(labels))))
        raise DocalcError(f"A matrix needs the same names in its first row and first column. These differ: {odd}.")
    else:
        return None
    if len(set(labels)) < len(labels) or len(set(columns)) < len(columns):
        raise DocalcError("The matrix has a name twice. Give each node one row and one column.")
    for line, cells in body:
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise DocalcError(f"Line {line} has {len(cells)} entries for {len(columns)} columns.")
    if pag:
        return _pag(labels, columns, body)
    ones: set[Edge] = set()
    for label, (line, cells) in zip(labels, body, strict=True):
        entries = list(map(_entry, cells))
        if None in entries:
            raise DocalcError(
                f"Line {line} holds {cells[entries.index(None)]!r}. A matrix holds only 0 and 1."
                " Name the file *.pag.csv if it is pcalg's matrix of a PAG or a MAG."
            )
        ones.update((label, column) for column in compress(columns, entries))
        limits.require(len(ones), limits.GRAPH_EDGES, "edges")
    both = {(one, other) for one, other in ones if (other, one) in ones}
    return FromMatrix(nodes=labels, directed=sorted(ones - both), undirected=sorted(both))


def _pag(labels: list[str], columns: list[str], body: list[Row]) -> Diagram:
    found, symbols = Description({name: {} for name in labels}, kind="pag"), {v: k for k, v in _PAG_CODES.items()}
    marks = {
        (label, column): cell.removesuffix(".0")
        for label, (_, cells) in zip(labels, body, strict=True)
        for column, cell in zip(columns, cells, strict=False)
        if _entry(cell) is not False
    }
    for (one, other), mark in marks.items():
        if (code := marks.get((other, one), "0") + mark) in symbols:
            found.join(symbols[code], [one], [other])
        elif code[::-1] not in symbols:
            raise DocalcError(
                f"The entries for {one} and {other} are {mark} and {marks.get((other, one), 0)}. In pcalg's matrix"
                " of a PAG, both are 0, or each is 1 for a circle, 2 for an arrowhead or 3 for a tail."
            )
    return Diagram(**found.keywords())


def pag_matrix(graph: Diagram) -> str:
    limits.require(len(graph.nodes), MATRIX_NODES, "nodes for a matrix", "Write an edge list instead.")
    marks = {}
    for symbol, word in ALL_EDGES.items():
        for one, other in getattr(graph, word):
            marks[other, one], marks[one, other] = tuple(_PAG_CODES[symbol])
    rows = ([row, *(marks.get((row, column), "0") for column in graph.nodes)] for row in graph.nodes)
    return csv_lines([["", *graph.nodes], *rows], ",")


def edge_list(graph: Diagram, separator: str, header: bool = True) -> str:
    rows = [[*edge] for edge in graph.directed]
    mixed = [[*edge, symbol] for symbol, word in ALL_EDGES.items() if symbol != "->" for edge in getattr(graph, word)]
    rows = [[*row, "->"] for row in rows] + mixed if mixed else rows
    columns = ["from", "to", "edge"][: 2 + bool(mixed)]
    if header and (graph.absent or graph.lagged):
        columns, described = ["from", "to", "edge", *EDGE_KEYS], describe(graph)
        labels = dict(described.absent)
        rows = [[a, b, "->", "0", labels.get((a, b), "")] for a, b in graph.directed] + [[*r, "0", ""] for r in mixed]
        rows += [[a, b, edge, str(lag), label] for a, edge, b, lag, label in described.lagged]
    joined = {name for row in rows for name in row[:2]}
    rows += [[name] + [""] * (len(columns) - 1) * header for name in graph.nodes if name not in joined]
    return csv_lines([columns] * header + rows, separator)


def matrix(graph: Diagram, separator: str) -> str:
    limits.require(len(graph.nodes), MATRIX_NODES, "nodes for a matrix", "Write an edge list instead.")
    for one, other in sorted({*graph.directed} & {edge[::-1] for edge in graph.directed})[:1]:
        raise DocalcError(f"In a matrix, {one} -> {other} -> {one} would be an undirected edge. Write an edge list.")
    ones = {*graph.directed, *graph.undirected, *(edge[::-1] for edge in graph.undirected)}
    rows = ([row, *("1" if (row, column) in ones else "0" for column in graph.nodes)] for row in graph.nodes)
    return csv_lines([["", *graph.nodes], *rows], separator)
