"""Documents as HTML: a fragment for a notebook, or a page that needs no script and no network."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from itertools import takewhile

from docalc.errors import counted
from docalc.kernel.proof import Separation
from docalc.kernel.terms import Expr, Term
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
from docalc.render.figures import Figures, figure_html, unmarked
from docalc.render.html_printer import HtmlPrinter, prose, sentence_html
from docalc.render.html_style import PAGE, styled
from docalc.render.outline import Definitions, Section, Step, chains_of, outline
from docalc.syntax.printer import Printer

# What one page holds. It says what it leaves out.
STEPS = 600
PICTURES = 100
CHARACTERS = 1_000_000  # of markup, for each of the formula, the proof and the pictures

_ELSEWHERE = "The text and LaTeX formats give all of it."
_TOOLTIPS = {
    "rule 1": "Insertion or deletion of observations",
    "rule 2": "Exchange of actions and observations",
    "rule 3": "Insertion or deletion of actions",
}
_LEGEND = (
    "<mark>What is new</mark> in a line is marked. Beside a rule of do-calculus stands the graph in which its "
    'independence holds: <span class="dc-one">one set</span> is separated from <span class="dc-other">the other</span> '
    "by the boxed nodes, once the crossed edges are cut."
)


def write(document: Document, summary: bool, whole: bool, style: str) -> str:
    printer, blocks = HtmlPrinter(style=style, variables=document.variables()), [*document.preface, *document.blocks]
    # What comes before the first heading or proof stands beside the picture of the graph.
    opening = list(takewhile(lambda block: not isinstance(block, Heading | Derivation), blocks))
    picture = "".join(figure_html(block) for block in opening if isinstance(block, Figure))
    texts = [f'<p class="dc-verdict">{prose(document.title)}</p>'] if whole or picture else []
    texts += [block_html(block, printer, summary) for block in opening if not isinstance(block, Figure)]
    rest = [block_html(block, printer, summary) for block in blocks[len(opening) :]]
    fragment = styled([_row("dc-opening", "\n".join(texts), picture), *rest])
    if not whole:
        return fragment
    subject = f": {Printer().whole(blocks[0].left)[:200]}" if isinstance(blocks[0], Equation) else ""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{prose(document.title + subject)}</title>\n<style>{PAGE}</style>\n</head>\n"
        f"<body>\n{fragment}\n</body>\n</html>\n"
    )


def block_html(block: Block, printer: HtmlPrinter, summary: bool) -> str:
    match block:
        case Heading(text):
            return f"<h2>{prose(text)}</h2>"
        case Paragraph(text):
            return "\n".join(f"<p>{sentence_html(line)}</p>" for line in text.splitlines() if line.strip())
        case Equation():
            text = _inline(block, printer)
            return f'<div class="dc-statement{" dc-long" * (len(text) > 2000)}">{text}</div>'
        case Items(title, items):
            entries = "".join(f"<li>{_inline(item, printer)}</li>" for item in items)
            return entries and f"<h3>{prose(title)}</h3><ul>{entries}</ul>"
        case Facts(pairs):
            facts = [f"<dt>{prose(name)}</dt><dd>{_inline(fact, printer)}</dd>" for name, fact in pairs if fact]
            return f"<dl>{''.join(facts)}</dl>"
        case Grid(header, rows):
            cells = [[f"<th>{prose(name)}</th>" for name in header]]
            cells += [[f"<td>{prose(cell)}</td>" for cell in row] for row in rows]
            return "<table>\n" + "".join(f"<tr>{''.join(row)}</tr>\n" for row in cells) + "</table>"
        case Figure():
            return figure_html(block)
        case Picture(svg, description):
            return (
                f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}">'
            )
        case Derivation():
            return "\n".join(ProofPage(block, printer).parts(summary))


def _inline(content: str | Equation, printer: HtmlPrinter) -> str:
    if isinstance(content, str):
        return "<br>".join(map(sentence_html, content.split("\n")))
    left, words, right = content
    # A formula that is left out must not use up the definitions of the page's printer, so another tries it first.
    if len(HtmlPrinter().whole(right or left)) > CHARACTERS:
        return (printer.line(left) if right else "") + _note(f"The formula is too long for this page. {_ELSEWHERE}")
    printer.share([right or left])
    text = _joined(printer.line(left), prose(words), printer.line(right, left.free) if right else "")
    return text + _definitions(printer.definitions())


class ProofPage:
    legend = _LEGEND

    def __init__(self, proof: Derivation, printer: HtmlPrinter) -> None:
        self._proof = proof
        self._printer = printer
        self._figures = Figures(unmarked(proof.graph))
        self._pictures: list[int] = []  # the size of each
        self._undrawn = 0

    def parts(self, summary: bool) -> Iterator[str]:
        proof = self._proof
        if not summary and _too_long(proof):
            summary = True
            yield _note(
                f"The proof is too long for this page, which states its results without the steps. {_ELSEWHERE}"
            )
        elif not summary and any(line.separation for line in proof.lines):
            yield _note(self.legend)
        written = 0
        for done, section in enumerate(outline(proof, self._printer, summary)):
            text = self._section(section)
            written += len(text)
            if written - sum(self._pictures) > CHARACTERS * (1 if summary else 3):
                rest = counted(len(chains_of(proof)) - done, "more result")
                yield _note(f"The proof goes on with {rest}, left out here. {_ELSEWHERE}")
                break
            yield text
        if self._undrawn:
            yield _note(f"To keep the page small, it leaves out the last {counted(self._undrawn, 'picture')}.")

    def _section(self, section: Section) -> str:
        parts = [f"<h3>{section.title}</h3>"] if section.title else []
        if section.steps:
            parts.append(f'<div class="dc-subject">{section.left}</div>')
            previous = section.steps[0].line.left
            for step in section.steps:
                parts.append(self._step(step, previous))
                previous = step.line.right
        else:
            parts.append(f'<div class="dc-subject">{_joined(section.left, "=", section.result)}</div>')
            parts.append(f'<p class="dc-reason">{prose(section.method)}</p>')
        return "\n".join(["<section>", *parts, _definitions(section.definitions), "</section>"])

    def _step(self, step: Step, previous: Expr) -> str:
        printer, line = self._printer, step.line
        tooltip = f' title="{_TOOLTIPS[line.rule]}"' if line.rule in _TOOLTIPS else ""
        reason = f"by <b{tooltip}>{prose(step.rule)}</b>"
        if line.place and isinstance(line.before, Term):
            printer.line(previous, line.left.free, line.place)  # to name its symbols as the line above does
            reason += f" from {printer.last_marked}"
        if line.separation:
            reason += f"<br>as {printer.separation(line.separation)}"
        elif step.grounds:
            reason += f"<br>as {''.join(map(''.join, step.grounds))}"
        text = (
            (f'<p class="dc-pattern">{prose(line.heading)}</p>' if line.heading else "")
            + f'<div class="dc-line"><span class="dc-number">{step.number}</span><span>=</span>'
            + f"<div>{step.text}</div></div>"
            + f'{_definitions(step.definitions)}<p class="dc-reason">{reason}</p>'
        )
        return _row("dc-step", text, self.picture(line.separation) if line.separation else "")

    def picture(self, separation: Separation) -> str:
        if len(self._pictures) >= PICTURES or sum(self._pictures) > CHARACTERS:
            self._undrawn += 1
            return ""
        picture = self._figures.step(separation)
        self._pictures.append(len(picture))
        return picture


def _too_long(proof: Derivation) -> bool:
    """Judged before any line is printed, by the names that the lines would hold."""
    if len(proof.lines) > STEPS:
        return True
    names = 0
    for line in proof.lines:
        names += sum([part.size for part in line.right.parts() if not part.children])
        if names * len("<var>name</var>, ") > CHARACTERS:
            return True
    return False


def _row(kind: str, text: str, figure: str) -> str:
    return f'<div class="dc-row {kind}"><div>{text}</div>{figure}</div>'


def _joined(left: str, words: str, right: str) -> str:
    """An equation that breaks before its sign rather than within a side."""
    return f'{left} <span class="dc-together">{words} {right}</span>' if words else left


def _definitions(definitions: Definitions) -> str:
    return "".join(f'<div class="dc-where">where {_joined(head, "=", body)}</div>' for head, body in definitions)


def _note(text: str) -> str:
    return f'<p class="dc-note">{text}</p>'
