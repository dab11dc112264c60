"""A graph's text in any syntax. dagitty's comes first, so the others cost it nothing and never change its meaning."""

import re
from importlib import import_module

from docalc import limits
from docalc.errors import DocalcError
from docalc.graph import dagitty
from docalc.graph.description import Description

# What surrounds pasted text: a Markdown fence, Mermaid's front matter, an assignment or a call in R, and R's printing.
_WRAPPERS = (
    r"```[^\n]*\n(.*)```",
    r"---\n.*?\n---\n(.*)",
    r"(?:(?:#|library\()[^\n]*+\s*+)*+[\w.]++\s*+(?:<-|=)\s*+((?:\w+::)?(?:dagify|dagitty|model2network)\s*\(.*)",
    r"""(?:\w+::)?(?:dagitty|model2network)\s*\(\s*(?:'([^']*)'|"([^"]*)")\s*\)""",
    r'(?:\[1\] )?"(\[[^"]*\])"',
)
# Each module with the way that its texts begin. The first that fits counts.
_BEGINNINGS = {
    "mermaid": r"(%%[^\n]*+\s*+)*+(flowchart|graph)\b(?!\s*+[\[~]|\s*+(\w++|\"[^\"]*+\")?\s*+\{)",
    "networkx": r"""<(\?xml|graphml)|(#[^\n]*+\s*+|\w++\s++("[^"]*+"|[\d.]++)\s++)*+graph\s*+\[""",
    "tetrad": r"(?i:Graph Nodes:)",
    "model_string": r"\[",
    "r_formulas": r"(#[^\n]*+\s*+)*+((ggdag::)?dagify\s*\(|(`[^`]*+`|[\w.+ \t])++=?~)",
    "model_code": r"(?![^{]*+\{|(?s:.*)(->|<-))(?=(?s:.*)(\n[ \t]*+\n|@))"
    r"(\S++\n)*+[^\n]*[ \t][EOAU\d]++([ \t]++@\S++)?[ \t]*+$",
}


def parse(text: str) -> Description:
    limits.require(len(text), limits.TEXT_CHARACTERS, "characters in the graph")
    try:
        return dagitty.parse(text)
    except DocalcError:
        plain = inner = re.sub(r"\r\n?", "\n", text).strip().lstrip("\ufeff")
        for wrapper in _WRAPPERS:
            if wrapped := re.fullmatch(wrapper, inner, re.DOTALL):
                inner = "".join(wrapped.groups("")).strip()
        module = next((name for name, start in _BEGINNINGS.items() if re.match(start, inner, re.MULTILINE)), None)
        if not module and inner == plain:
            raise
    found: Description = (import_module(f"{__package__}.{module}") if module else dagitty).parse(inner)
    return found
