"""Expressions and documents in LaTeX."""

import re
from collections.abc import Iterator
from itertools import chain

from docalc.graph.graph import Graph
from docalc.kernel.contexts import InContext
from docalc.kernel.terms import Expr
from docalc.render.document import Document, Grid
from docalc.render.figures import Figures
from docalc.render.latex_names import math_text, native
from docalc.render.latex_picture import picture
from docalc.render.latex_printer import LatexPrinter, aligned, displays, inline, rows
from docalc.render.math_writer import MathWriter
from docalc.render.sentences import pieces
from docalc.text import printable

# The widths of rows, in ems: of a lone formula, in the `article` class as it comes, and on a report's wider page.
_FORMULA, _ARTICLE, _REPORT = 42, 29, 42
_PAGE_ROWS = 36  # a tabular cannot break across pages, so a longer table is set as several
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[a4paper, margin=22mm]{geometry}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5em}
\raggedright
\raggedbottom
"""
_MARKUP = {
    "title": r"\section*{%s}",
    "heading": r"\subsection*{%s}",
    "subheading": r"\par\medskip\noindent\textbf{%s}\nopagebreak",
    "emphasis": r"\par\noindent\textit{%s}\nopagebreak",
    "plain": r"\par\noindent %s\par",
    "item": r"\begin{itemize}\item{} %s\end{itemize}",
    "fact": r"\par\noindent\textbf{%s:} %s",
}


def expression_latex(expression: Expr, style: str) -> str:
    """The expression for math mode. A long one, or one with named parts, is an `aligned` block of several rows."""
    lines = _expression_rows(expression, LatexPrinter(_FORMULA, exact=True, style=style))
    return lines[0] if len(lines) == 1 else aligned(" \\\\\n".join(f"& {line}" for line in lines))


def expression_display(expression: Expr) -> str:
    """The expression for a notebook, in parts that MathJax can hold."""
    lines = _expression_rows(expression, LatexPrinter(_FORMULA, unicode=True))
    parts = lines if len(lines) == 1 else map(aligned, displays(f"& {line}" for line in lines))
    return "\n\n".join(rf"$\displaystyle {part}$" for part in parts)


def _expression_rows(expression: Expr, printer: LatexPrinter) -> list[str]:
    text = printer.whole(expression)
    return [row for line in text.split("\n") for row in rows(line, _FORMULA)]


def write(document: Document, summary: bool, whole: bool, style: str) -> str:
    printer = LatexPrinter(_REPORT if whole else _ARTICLE, abbreviate=True, style=style, variables=document.variables())
    parts = [r"\begingroup\allowdisplaybreaks\raggedright", *_Writer(printer, summary).parts(document, titled=whole)]
    for spelled, name in printer.key.items():
        points = "".join(c if native(c) else f" U+{ord(c):04X} " for c in name)
        parts.append(rf"\par\noindent{{\footnotesize ${spelled}$ stands for {latex_text(points.strip())}.\par}}")
    body = "\n".join([*parts, r"\par\endgroup"])
    return f"{_PREAMBLE}\\begin{{document}}\n{body}\n\\end{{document}}\n" if whole else body


class _Writer(MathWriter):
    markup = _MARKUP

    def sentence(self, text: str) -> str:
        parts = pieces(text.strip(), self.printer)
        return "".join(latex_text(words) + (formula and inline(formula)) for words, formula in parts)

    def display(self, body: str) -> str:
        # A line stays on the page of the reason that follows it.
        body = re.sub(r" \\\\\n(?=& \\qquad \\text\{by )", r" \\\\*\n", body)
        return f"\\begin{{flalign*}}\n{body} &\n\\end{{flalign*}}"

    def case(self, graph: Graph, case: InContext) -> Iterator[str]:
        drawing, note = Figures(graph.replace(absent={})).drawing([*chain(*case.absent), *case.left, *case.right])
        yield picture(drawing, case.absent, self.printer.name) + self.sentence(note)

    def grid(self, grid: Grid) -> Iterator[str]:
        header, *body = [" & ".join(map(latex_text, row)) + r" \\" for row in (grid.header, *grid.rows)]
        sides = "l" * grid.labels + "r" * (len(grid.header) - grid.labels)
        for start in range(0, len(body), _PAGE_ROWS):
            yield rf"\begin{{center}}\begin{{tabular}}{{{sides}}}"
            yield from (header, r"\hline", *body[start : start + _PAGE_ROWS], r"\end{tabular}\end{center}")


def latex_text(text: str) -> str:
    """Plain text for text mode. A long word may break, and no line of source outgrows the buffer of TeX."""

    def escaped(piece: str) -> str:
        if re.fullmatch(r"-[0-9.]+", piece):  # a minus, not a hyphen
            return rf"\({piece}\)"
        return re.sub(r"[^A-Za-z0-9,.:;()'=+/]+", lambda found: _sign(found[0]), piece)

    words = re.split(" +", printable(text))
    spelled = [r"\allowbreak{}".join(escaped(word[i : i + 24]) for i in range(0, len(word), 24)) for word in words]
    return "\n".join(" ".join(spelled[start : start + 12]) for start in range(0, len(spelled), 12))


def _sign(text: str) -> str:
    return text if text == "-" else rf"\({math_text(text, 'mathrm', unicode=False)}\)"
