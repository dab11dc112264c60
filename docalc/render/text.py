"""Documents as plain text."""

import re
import textwrap
from collections.abc import Iterator

from docalc.render.document import (
    Block,
    Derivation,
    Document,
    Equation,
    Facts,
    Figure,
    Grid,
    Heading,
    Items,
    Paragraph,
    Picture,
)
from docalc.render.outline import outline
from docalc.syntax.printer import Printer, separation_text
from docalc.text import printable

_WIDTH = 100
_LEAST_MARGIN = 9  # the column in which the values of facts start
_TERM = r"([-/] \[?)?(Σ_\{[^{}]*\} )?(P\([^()]*\)|E\[[^\[\]]*\])"


def write(document: Document, summary: bool, whole: bool, style: str) -> str:
    printer = Printer(style=style, variables=document.variables())
    return "\n\n".join(filter(None, [_block(block, printer, summary) for block in document.blocks]))


def _block(block: Block, printer: Printer, summary: bool) -> str:
    match block:
        case Heading(text):
            return f"{text}:"
        case Paragraph(text):
            return text
        case Equation(left, words, right):
            printer.share(sides := [left, right] if right else [left])
            first, *others = map(printer.line, sides)
            line, definitions = " ".join(filter(None, [first, words, *others])), printer.definitions()
            return printer.where(line, definitions) if definitions else line
        case Items(title, items):
            lines = [f"- {item}" if isinstance(item, str) else _block(item, printer, summary) for item in items]
            return "\n  ".join([f"{title}:", *lines]) if items else ""
        case Facts(pairs):
            texts = [
                (name, fact if isinstance(fact, str) else _block(fact, printer, summary))
                for name, fact in pairs
                if fact
            ]
            return "\n".join(_facts(texts))
        case Grid(header, rows):
            cells = [[*map(printable, row)] for row in (header, *rows)]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        case Figure() | Picture():
            return ""
        case Derivation():
            return "\n\n".join(_sections(block, printer, summary))


def _facts(pairs: list[tuple[str, str]]) -> Iterator[str]:
    margin = max([_LEAST_MARGIN, *(len(name) + 2 for name, _ in pairs)])
    for name, fact in pairs:
        parts = [part for line in fact.split("\n") for part in _wrapped(printable(line), _WIDTH - margin)]
        yield name.ljust(margin) + ("\n" + " " * margin).join(parts)


def _wrapped(line: str, width: int) -> list[str]:
    """Lines that break between a formula's terms, and inside one only if it is too long by itself."""
    held = re.sub(_TERM, lambda term: term[0].replace(" ", "\0") if len(term[0]) < width else term[0], line)
    parts = textwrap.wrap(held, width, break_long_words=False, break_on_hyphens=False)
    return [part.replace("\0", " ") for part in parts]


def _sections(proof: Derivation, printer: Printer, summary: bool) -> Iterator[str]:
    width = len(str(len(proof.lines)))
    margin = " " * (width + 8)
    for section in outline(proof, printer, summary):
        rows = [section.title, section.left] if section.title else [section.left]
        if not section.steps:
            rows += [f"  = {section.result}", f"      {section.method}"]
        for number, line, text, rule, definitions, grounds in section.steps:
            if line.heading:
                rows.append(f"  {line.heading}")
            rows.append(f"  {number:>{width}}  = {text}")
            rows += [f"{margin}where {head} = {body}" for head, body in definitions]
            why = separation_text(line.separation, printer) if line.separation else "".join(map("".join, grounds))
            rows.append(f"{margin}by {rule}{why and ': '}{why}")
        rows += [f"      where {head} = {body}" for head, body in section.definitions]
        yield "\n".join(rows)
