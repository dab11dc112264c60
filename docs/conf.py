"""The manual as a site: sphinx-build --fail-on-warning docs build/manual"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "extensions"))

project = "docalc"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "contents",
    "mentions",
    "reference",
]

# Headings get the anchors that a repository's web view gives them, so one link serves both.
myst_heading_anchors = 4
# Typographic quotes and dashes would change a query or an option that a reader copies.
smartquotes = False
highlight_language = "text"

default_role = "literal"  # a docstring's `backticks` mean what they mean in Markdown
# The members that are left out serve other parts of docalc, and take or give its internal types.
autodoc_default_options = {
    "members": True,
    "exclude-members": "acyclic, admg, answers, document, mask, member, of, page, pooled, representative, section",
}
autodoc_member_order = "groupwise"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autosummary_generate = False
napoleon_use_param = False  # parameters that share a description stay together
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "docalc"
html_copy_source = False
html_show_copyright = False
