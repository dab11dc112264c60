"""What to show on the drawing, as plain data that the page hands back with a request to draw."""

import json
from collections import Counter
from html import escape
from typing import Any

from docalc.graph.graph import Graph
from docalc.graph.paths import Path
from docalc.kernel.contexts import InContext
from docalc.kernel.hedge import Hedge
from docalc.kernel.proof import Separation
from docalc.render.html_printer import HtmlPrinter
from docalc.render.svg import path_links

# The nodes "one", "other", "given", "over" and "under"; the edges "stressed" and "absent"; a "caption" in HTML;
# perhaps the text of a "diagram" to draw in place of the graph; and "with_own" to keep marks such as exposure.
Marks = dict[str, Any]


def separation_marks(separation: Separation, path: Path | None = None) -> Marks:
    """The mutilated graph, with any path that is open in it."""
    marks: Marks = dict(zip(("one", "other", "given", "over", "under"), separation, strict=True))
    marks["absent"] = [*separation.absent] if isinstance(separation, InContext) else []
    marks["caption"] = HtmlPrinter().separation(separation)
    if path:
        marks["stressed"] = path_links(path)
        marks["caption"] += " fails: the orange path is open."
    return marks


def hedge_marks(graph: Graph, hedge: Hedge) -> Marks:
    """The two sets, and the edges and latents that confound them."""
    larger, smaller = hedge
    around = set(larger)
    while hidden := {tail for tail, head in graph.directed if tail in graph.latent and head in around} - around:
        around |= hidden
    links = [(a, "<->", b) for a, b in graph.bidirected if around.issuperset((a, b))]
    links += [(a, "->", b) for a, b in graph.directed if a in graph.latent and b in around]
    while True:  # a latent with a single edge confounds nothing
        ends = Counter(end for a, _, b in links for end in (a, b))
        if not (loose := {name for name in graph.latent if ends[name] == 1}):
            break
        links = [link for link in links if loose.isdisjoint(link[::2])]
    caption = 'The hedge: <span class="dc-one">its smaller set</span> and <span class="dc-other">the rest</span>'
    caption += ", joined by the confounding in orange." if links else "."
    sets = {"one": sorted(smaller), "other": sorted(larger - smaller)}
    return sets | {"stressed": links, "caption": caption, "with_own": True}


def attribute(marks: Marks) -> str:
    """For an element of the page that shows these marks when it is pointed at."""
    return f'data-marks="{escape(json.dumps(marks))}"'
