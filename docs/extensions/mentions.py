"""Code in a sentence, such as `dc.identify(...)` or `docalc identify`, becomes a link to its entry in the reference."""

import re

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx


def link_mentions(app: Sphinx, page: nodes.document) -> None:
    """A name that has no entry stays as it is."""
    prefix = "" if app.env.docname.startswith("generated/") else r"dc\."  # docstrings write `Data` for `dc.Data`
    for code in [code for code in page.findall(nodes.literal) if isinstance(code.parent, nodes.paragraph)]:
        if command := re.match(r"docalc [\w-]+", code.astext()):
            link = pending_xref(refdomain="std", reftype="keyword", reftarget=command[0])
        elif name := re.match(prefix + r"([\w.]+)", code.astext()):
            link = pending_xref(refdomain="py", reftype="obj", reftarget=f"docalc.{name[1]}")
        else:
            continue
        code.parent.replace(code, link)
        link += code


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", link_mentions)
