"""Documents for the page, which has one drawing for all their figures."""

from docalc.graph.graph import Graph
from docalc.kernel.proof import Separation
from docalc.render.document import Derivation, Document, Figure
from docalc.render.html import ProofPage, block_html
from docalc.render.html_printer import HtmlPrinter
from docalc.web.marks import attribute, separation_marks


class _Proof(ProofPage):
    legend = "<mark>What is new</mark> in a line is marked. Point at a rule to see its mutilated graph."

    def __init__(self, proof: Derivation, printer: HtmlPrinter, drawn: Graph) -> None:
        super().__init__(proof, printer)
        # A proof for a pattern is written for one of its DAGs.
        self._diagram = {} if proof.graph == drawn else {"diagram": str(proof.graph)}

    def picture(self, separation: Separation) -> str:
        marks = attribute(separation_marks(separation) | self._diagram)
        return f'<button type="button" class="peek" {marks}>graph</button>'


def document_html(document: Document, drawn: Graph) -> str:
    """The blocks without their figures. Each step of do-calculus holds the marks that show it on the `drawn` graph."""
    printer, parts = HtmlPrinter(variables=drawn.nodes), list[str]()
    for block in document.blocks:
        if isinstance(block, Derivation):
            parts += _Proof(block, printer, drawn).parts(summary=False)
        elif not isinstance(block, Figure):
            parts.append(block_html(block, printer, summary=False))
    return "\n".join(parts)
