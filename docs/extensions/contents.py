"""The site's navigation, from the plain lists of links in index.md, which a repository's web view shows too."""

import re

from sphinx.application import Sphinx
from sphinx.util import logging


def toctree(pages: list[str], caption: str) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Each heading of the contents is a part of the manual, with the pages that the items of its list begin with."""
    if page != "index":
        return
    sections = re.findall(r"^## ([^\n]*)(.*?)(?=^## |\Z)", source[0], re.M | re.S)
    parts = {title: re.findall(r"^- \[.*?\]\(([\w-]+)\.md\)", text, re.M) for title, text in sections}
    source[0] += "".join(toctree(pages, title) for title, pages in parts.items() if pages)
    for name in sorted({path.stem for path in app.srcdir.glob("*.md")}.difference([page], *parts.values())):
        logging.getLogger(__name__).error(
            f'docs/{name}.md is not in the contents. Add "- [Title]({name}.md) says ..." to a list in docs/index.md.'
        )


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
