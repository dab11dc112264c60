"""Formulas as HTML text. Unlike MathML it breaks into lines, and it needs no script or font."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape

from docalc.kernel.terms import Expectation, Term
from docalc.render.notation import Typesetter, shown
from docalc.render.sentences import pieces
from docalc.text import printable

_RATIO = '<span class="dc-ratio">'
_LONGEST_FRACTION = 400  # a ratio of more characters is written with a slash


class HtmlPrinter(Typesetter):
    last_marked = ""  # the part that the latest line stressed, without its mark

    def name(self, variable: str) -> str:
        return f"<var>{escape(shown(variable))}</var>"

    def primes(self, count: int) -> str:
        return "′" * count

    def indexed(self, stem: str, index: str) -> str:
        return f"{stem}<sub>{index}</sub>"

    def set_name(self, name: str) -> str:
        return f"<b>{name}</b>"

    def label(self, state: str, quoted: bool) -> str:
        return f"<bdi>{escape(shown(state, quoted))}</bdi>"

    def subscript(self, variable: str, world: Sequence[str]) -> str:
        return f"{variable}<sub>{', '.join(world)}</sub>"

    def term(self, term: Term, outcome: Sequence[str], conditions: Sequence[str]) -> str:
        inside = ", ".join(outcome) + ("&nbsp;| " + ", ".join(conditions) if conditions else "")
        text = f"<i>E</i>[{inside}]" if isinstance(term, Expectation) else f"<i>P</i>({inside})"
        return _together(text)

    def covariance(self, word: str, names: Sequence[str], given: Sequence[str]) -> str:
        return _together(f"{word}({', '.join(names)}{'&nbsp;| ' * bool(given)}{', '.join(given)})")

    def sum(self, symbols: Sequence[str], body: str) -> str:
        limits = ", ".join(symbols)
        if _is_longer(limits, 80):
            return f'<span class="dc-fence">∑</span><sub>{limits}</sub> {body}'
        return _together(f'<span class="dc-sum"><span>∑</span><sub>{limits}</sub></span> {body}', 60)

    def ratio(self, top: str, bottom: str) -> str:
        # Bars within bars all grow to the width of the page, and then none shows which is the main one.
        if _is_longer(top + bottom, _LONGEST_FRACTION) or _RATIO in top + bottom:
            return f"({self.brackets(top)} / {self.brackets(bottom)})"
        return f"{_RATIO}<span>{top}</span><span hidden> / </span><span>{bottom}</span></span>"

    def compared(self, value: str, relation: str, bound: str) -> str:
        return value + escape(relation.replace("<=", "≤").replace(">=", "≥")) + bound.replace("-", "−")

    def indicator(self, comparison: str) -> str:
        return _together(f"<b>1</b>[{comparison}]")

    def addition(self, left: str, right: str) -> str:
        return f'{left} <span class="dc-together">+&nbsp;{right}</span>'

    def difference(self, left: str, right: str) -> str:
        return f'{left} <span class="dc-together">−&nbsp;{right}</span>'

    def brackets(self, text: str) -> str:
        return _together(f'<span class="dc-fence">[</span>{text}<span class="dc-fence">]</span>')

    def marked(self, text: str) -> str:
        self.last_marked = text
        return f"<mark>{text}</mark>"

    def call(self, number: int, arguments: Sequence[str]) -> str:
        return f"<i>F</i><sub>{number}</sub>({', '.join(arguments)})"

    def independence(self, left: str, right: str, given: str) -> str:
        sets = f'<span class="dc-one">{left}</span> ⊥ <span class="dc-other">{right}</span>'
        return _together(f"({sets}{given and '&nbsp;| '}{given})")

    def mutilated(self, over: str, under: str) -> str:
        cuts = [f'<span class="dc-{bar}">{names}</span>' for bar, names in (("over", over), ("under", under)) if names]
        return _together(f"<i>G</i><sub>{' '.join(cuts)}</sub>") if cuts else "<i>G</i>"


def _together(markup: str, most: int = 90) -> str:
    """Keep a short formula on one line where it fits."""
    return markup if _is_longer(markup, most) else f'<span class="dc-together">{markup}</span>'


@lru_cache(256)  # most parts of a line recur in the next
def _is_longer(markup: str, characters: int) -> bool:
    """Whether more than so many characters show. Very long markup is not searched for its tags."""
    return len(markup) > 30 * characters or len(re.sub(r"<[^>]*>|\w+;", "", markup)) > characters


def prose(text: str) -> str:
    return escape(printable(text))


def sentence_html(text: str) -> str:
    """Plain text, with the formulas in it typeset."""
    return "".join(prose(words) + formula for words, formula in pieces(text, HtmlPrinter()))
