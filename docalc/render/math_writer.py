"""What the LaTeX and Markdown writers share: both set formulas in LaTeX, and differ in the markup round them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping

from docalc.errors import counted
from docalc.graph.contexts import context_text
from docalc.graph.description import MARKS
from docalc.graph.graph import Graph
from docalc.kernel.contexts import InContext
from docalc.kernel.graph import Edge
from docalc.render.document import Block, Derivation, Document, Equation, Facts, Figure, Grid, Heading, Items, Paragraph
from docalc.render.latex_printer import LatexPrinter, displays, listed, rows
from docalc.render.outline import Definitions, Section, outline

_SHOWN_CASES = 12
_LISTED_EDGES = 300
_WORDS = re.compile(r" ?[a-z]{2}[a-z .]*")  # two letters, since the e of 1e-05 is no word


class MathWriter(ABC):
    markup: Mapping[str, str]  # for each kind of paragraph, a template with %s for its text

    def __init__(self, printer: LatexPrinter, summary: bool) -> None:
        self.printer = printer
        self._summary = summary

    @abstractmethod
    def sentence(self, text: str) -> str:
        """Plain text, escaped."""

    @abstractmethod
    def display(self, body: str) -> str:
        """The rows of an alignment, whose first column holds the numbers of steps."""

    @abstractmethod
    def grid(self, grid: Grid) -> Iterable[str]: ...

    def parts(self, document: Document, titled: bool) -> Iterator[str]:
        if titled:
            yield self._paragraph("title", document.title)
        for block in (*document.preface, *document.blocks):
            yield from self._block(block)

    def _block(self, block: Block) -> Iterator[str]:
        match block:
            case Heading(text):
                yield self._paragraph("heading", text)
            case Paragraph(text):
                yield from (self._paragraph("plain", line) for line in text.splitlines() if line.strip())
            case Equation():
                yield from self._displays(self._equation(block))
            case Items(title, items) if items:
                yield self._paragraph("heading", title)
                for item in items:
                    yield from [self._paragraph("item", item)] if isinstance(item, str) else self._block(item)
            case Facts(pairs):
                for name, fact in pairs:
                    if isinstance(fact, Equation):
                        yield self._paragraph("fact", name, "")
                        yield from self._block(fact)
                    elif fact:
                        yield self._paragraph("fact", name, fact.replace("\n", "; "))
            case Grid():
                yield from self.grid(block)
            case Figure(graph):
                yield self._paragraph("heading", "The graph" if graph.kind == "dag" else f"The {graph.kind.upper()}")
                yield from self._graph(graph)
            case Derivation():
                self._cases: set[tuple[Edge, ...]] = set()
                for section in outline(block, self.printer, self._summary):
                    if section.title:
                        yield self._paragraph("subheading", section.title)
                    yield from self._steps(section, block.graph) if section.steps else self._statement(section)

    def _equation(self, equation: Equation) -> list[str]:
        printer, (left, words, right) = self.printer, equation
        printer.share([right or left])
        text = printer.line(left)
        rest = _WORDS.sub(r"\\text{\g<0>}", f" {words} " if right else f" {words}")
        if words:
            text = printer.followed(text, rest.strip() + (f" {printer.line(right, left.free)}" if right else ""))
        return self._rows(text) + self._definitions(printer.definitions())

    def _statement(self, section: Section) -> Iterator[str]:
        equation = self._rows(self.printer.followed(section.left, f"= {section.result}"))
        yield from self._displays(equation + self._definitions(section.definitions))
        yield self._paragraph("plain", f"{section.method[0].upper()}{section.method[1:]}.")

    def _steps(self, section: Section, graph: Graph) -> Iterator[str]:
        printer, pending = self.printer, self._rows(section.left)
        for number, line, text, rule, definitions, grounds in section.steps:
            if line.heading:
                if number != section.steps[0].number:
                    yield from self._displays(pending)
                    pending = []
                yield self._paragraph("emphasis", line.heading)
            first, *others = self._rows(f"= {text}")
            reason = printer.phrase(f"by {rule}", "")
            if line.separation:
                reason = printer.phrase(f"by {rule}, as ", printer.separation(line.separation))
            elif grounds:
                reason = "".join(printer.phrase(*each) for each in [(f"by {rule}, as ", ""), *grounds] if any(each))
            pending += [rf"\text{{({number})}}\quad {first}", *others]
            pending += self._definitions(definitions) + self._rows(reason, indented=True)
            case = line.separation
            if isinstance(case, InContext) and case.absent not in self._cases and len(self._cases) < _SHOWN_CASES:
                self._cases.add(case.absent)
                yield from self._displays(pending)
                pending = []
                where = f"the context {context_text(case.context)}" if case.context else "every context"
                yield self._paragraph("plain", f"The graph in {where}:")
                yield from self.case(graph, case)
        yield from self._displays(pending + self._definitions(section.definitions))

    def case(self, graph: Graph, case: InContext) -> Iterable[str]:
        """The graph of a context, below the first step that uses it."""
        return self._graph(graph.replace(directed=set(graph.directed).difference(case.absent), absent={}))

    def _graph(self, graph: Graph) -> Iterable[str]:
        printer = self.printer
        kinds = {r"\rightarrow": graph.directed, r"\leftrightarrow": graph.bidirected, "-": graph.undirected}
        kinds |= {
            r"\mathrel{\circ\!\!\rightarrow}": graph.partially_directed,
            r"\mathrel{\circ\!\!-\!\!\circ}": graph.nondirected,
            r"\mathrel{\circ\!-}": graph.partially_undirected,
        }
        if (count := sum(map(len, kinds.values()))) > _LISTED_EDGES or not count:
            size = f"It has {counted(len(graph.nodes), 'node')} and {counted(count, 'edge')}"
            return [self._paragraph("plain", size + (", too many to list." if count else "."))]
        edges = [rf"\;{printer.name(a)} {sign} {printer.name(b)}" for sign, pairs in kinds.items() for a, b in pairs]
        lines = self._rows(rf"G\text{{: }} {listed(edges)}")
        for (tail, head), label in graph.absent.items():
            edge = rf"{printer.name(tail)} \rightarrow {printer.name(head)}"
            contexts = [
                printer.phrase(" or if " if at else " is absent if ", printer.context(c)) for at, c in enumerate(label)
            ]
            lines += self._rows(edge + "".join(contexts), indented=True)
        for mark in MARKS:
            if names := sorted(getattr(graph, mark)):
                lines += self._rows(printer.phrase(f"{mark}: ", printer.names(names)), indented=True)
        return self._displays(lines)

    def _paragraph(self, kind: str, *texts: str) -> str:
        return self.markup[kind] % tuple(map(self.sentence, texts))

    def _displays(self, lines: list[str]) -> Iterable[str]:
        return map(self.display, displays(lines))

    def _definitions(self, definitions: Definitions) -> list[str]:
        return [row for pair in definitions for row in self._rows(self.printer.definition(*pair), indented=True)]

    def _rows(self, text: str, indented: bool = False) -> list[str]:
        indent = r"\qquad " * indented
        return [f"& {indent}{row}" for row in rows(text, self.printer.measure - 2 * indented)]
