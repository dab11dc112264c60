"""The LaTeX notation, and the breaking of long formulas into rows. It needs only amsmath, or MathJax or KaTeX."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from docalc.kernel.terms import Expectation, Symbol, Term
from docalc.render.latex_names import math_text, native
from docalc.render.notation import Typesetter, shown
from docalc.syntax.grammars import quote
from docalc.syntax.printer import KEYWORD
from docalc.text import text_width

_SUM_WIDTH = 13.0  # the width of one row under a Σ, before it shrinks to script size
_SUM_ROWS = 5  # under one Σ; more symbols get another
_LONG_NAME = 32  # characters
_DISPLAY_CHARACTERS = 4000  # MathJax expands macros in a buffer of 5 kB

# The printer leaves these where a row may end, the best place first; `rows` or `joined` takes them out.
_FACTOR, _COMMA = "\x01", "\x02"
_TOKEN = re.compile(r"\\vphantom\{[^{}]*\}|\\[A-Za-z]+|\\?.")
_SIMPLE = re.compile(r"[A-Za-z][A-Za-z0-9_.]*")
_NO_WIDTH = (
    "mathord",
    "mathbf",
    "mathit",
    "mathrm",
    "mathsf",
    "text",
    "textit",
    "substack",
    "overline",
    "underline",
    "frac",
)
_WIDTHS = dict.fromkeys([*(f"\\{command}" for command in _NO_WIDTH), "_", " ", _FACTOR], 0.0)
_WIDTHS |= dict.fromkeys([r"\,", r"\big", r"\bigl", r"\bigr", r"\Bigl", r"\Bigr"], 0.2)
_WIDTHS |= dict.fromkeys([r"\perp", r"\rightarrow", r"\leftrightarrow"], 1.6)
_WIDTHS |= {r"\ ": 0.35, r"\;": 0.3, r"\mid": 0.85, ",": 0.45, "=": 1.2, "-": 1.2} | dict.fromkeys("<>+", 0.8)


class LatexPrinter(Typesetter):
    """Prints for rows `measure` ems wide: a wider ratio is written with a slash, so that it can be broken.

    `unicode` keeps names in other scripts, for a browser. `abbreviate` cuts long names short, for a page. With
    `exact`, a name that TeX cannot show as it is carries its code points unseen, so that it can be read back.
    """

    def __init__(
        self, measure: float, unicode: bool = False, abbreviate: bool = False, exact: bool = False, **notation: Any
    ) -> None:
        super().__init__(**notation)
        self._exact = exact
        self.measure = measure
        self._unicode = unicode
        self._abbreviate = abbreviate
        self._spelled: dict[tuple[str, str], str] = {}
        self._owners: dict[str, str] = {}
        self.key: dict[str, str] = {}  # the names that are not set as they were written

    def _spell_name(self, name: str, font: str) -> str:
        if (name, font) not in self._spelled:
            text = shown(name)
            short = self._abbreviate and len(text) > _LONG_NAME
            spelled = base = math_text(f"{text[:14]}…{text[-6:]}" if short else text, font, self._unicode)
            if font == "mathit" and re.fullmatch("[A-Za-z][0-9]*", name):
                spelled = base = name
            # Two names may have one Latin spelling, or one abbreviation.
            count = 1
            while self._owners.setdefault(spelled, name) != name:
                count += 1
                spelled = rf"{base}{{\ast}}{count}"
            self._spelled[name, font] = self._as_one_name(name, spelled)
            if short or not (self._unicode or all(map(native, text))):
                self.key[spelled] = text
        return self._spelled[name, font]

    def _as_one_name(self, name: str, spelled: str) -> str:
        """\\mathord changes nothing on the page, and tells a reader where a name with signs or spaces ends."""
        if _SIMPLE.fullmatch(name) and not re.search(r"\\(ldots|ast)", spelled):
            return spelled
        from docalc.syntax.latex import plain_text, read_pieces

        if not name[:1].isdecimal() and plain_text(read_pieces(spelled)) == name == quote(name):
            return spelled
        whole = rf"\mathord{{{spelled}}}"
        if not self._exact or plain_text(read_pieces(whole)) == quote(name, always=True):
            return whole
        return rf"\mathord{{{spelled}\vphantom{{{''.join(f'U+{ord(c):04X}' for c in name)}}}}}"

    def name(self, variable: str) -> str:
        return self._spell_name(variable, "mathit")

    def value(self, symbol: Symbol) -> str:
        name = symbol.variable
        if _SIMPLE.fullmatch(name) and not KEYWORD.match(name) and not (self._paper and KEYWORD.match(name.lower())):
            return self.symbol(symbol)
        text = self.name(name)
        return (text if text.startswith(r"\mathord") else rf"\mathord{{{text}}}") + self.primes(symbol.primes)

    def indexed(self, stem: str, index: str) -> str:
        return f"{stem}_{index}" if len(index) == 1 else f"{stem}_{{{index}}}"

    def set_name(self, name: str) -> str:
        return rf"\mathbf{{{name}}}"

    def members(self, symbols: Sequence[str]) -> str:
        return rf"\{{{listed(symbols)}\}}"

    def label(self, state: str, quoted: bool) -> str:
        if re.fullmatch("-?[0-9.]{1,20}", state):
            return state
        text = self._spell_name(state, "mathrm")
        if not quoted or text.startswith(r"\mathord"):
            return text
        return rf"\text{{``{state}''}}" if state.isascii() and state.isalnum() else rf"\mathord{{{text}}}"

    def valued(self, variable: str, label: str) -> str:
        return f"{variable}{{=}}{label}"

    def subscript(self, variable: str, world: Sequence[str]) -> str:
        lines = _fill(listed(world).split(_COMMA), 2 * _SUM_WIDTH)
        return f"{{{variable}}}_{{{_stack(lines)}}}"

    def do(self, events: Sequence[str]) -> str:
        return rf"\mathrm{{do}}({listed(events)})"

    def term(self, term: Term, outcome: Sequence[str], conditions: Sequence[str]) -> str:
        inside = listed(outcome) + (rf" \mid {_COMMA}{listed(conditions)}" if conditions else "")
        return f"E[{inside}]" if isinstance(term, Expectation) else f"P({inside})"

    def covariance(self, word: str, names: Sequence[str], given: Sequence[str]) -> str:
        return rf"\mathrm{{{word}}}({listed(names)}" + (rf" \mid {_COMMA}{listed(given)})" if given else ")")

    def determinant(self, rows: Sequence[Sequence[str]]) -> str:
        return r"\det" + self.brackets(rf";\; {_FACTOR}".join(map(f", {_FACTOR}".join, rows)))

    def sum(self, symbols: Sequence[str], body: str) -> str:
        lines = _fill(listed(symbols).split(_COMMA), _SUM_WIDTH)
        groups = [lines[start : start + _SUM_ROWS] for start in range(0, len(lines), _SUM_ROWS)]
        # A comma at its end says that the list goes on under the next sign.
        return "".join(rf"\sum_{{{_stack(group)}}} {_COMMA}" for group in groups) + body

    def product(self, factors: Sequence[str]) -> str:
        return rf"\, {_FACTOR}".join(factors)

    def ratio(self, top: str, bottom: str) -> str:
        sides = top + bottom
        if len(sides) < 3000 and sides.count(r"\frac") < 3 and max(width(top), width(bottom)) <= self.measure - 4:
            return rf"\frac{{{joined(top)}}}{{{joined(bottom)}}}"
        return rf"\bigl({self.brackets(top)} {_FACTOR}\big/ {self.brackets(bottom)}\bigr)"

    def compared(self, value: str, relation: str, bound: str) -> str:
        sign = relation.replace("<=", r"\le").replace(">=", r"\ge")
        return f"{value} {sign} {bound}"

    def indicator(self, comparison: str) -> str:
        return rf"\mathbf{{1}}[{comparison}]"

    def addition(self, left: str, right: str) -> str:
        return f"{left} {_FACTOR}+ {right}"

    def difference(self, left: str, right: str) -> str:
        return f"{left} {_FACTOR}- {right}"

    def brackets(self, text: str) -> str:
        return rf"\Bigl[{text}\Bigr]"

    def call(self, number: int, arguments: Sequence[str]) -> str:
        return f"F_{{{number}}}({listed(arguments)})"

    def where(self, line: str, definitions: Sequence[tuple[str, str]]) -> str:
        return "\n".join([line, *(self.definition(head, body) for head, body in definitions)])

    def definition(self, head: str, body: str) -> str:
        return self.phrase("where ", self.followed(head, f"= {body}"))

    def followed(self, formula: str, rest: str) -> str:
        """The two with a place between them at which a row may end."""
        return f"{formula} {_FACTOR}{rest}"

    def phrase(self, words: str, formula: str) -> str:
        return rf"{_FACTOR}\text{{{words}}}{formula}"

    def names(self, variables: Iterable[str]) -> str:
        return listed(self.variables(variables))

    def independence(self, left: str, right: str, given: str) -> str:
        return rf"({left} \perp {_COMMA}{right}" + (rf" \mid {_COMMA}{given})" if given else ")")

    def mutilated(self, over: str, under: str) -> str:
        cuts = [rf"\{bar}{{{joined(names)}}}" for bar, names in (("overline", over), ("underline", under)) if names]
        return "G_{" + r"\,".join(cuts) + "}" if cuts else "G"


def listed(items: Iterable[str]) -> str:
    return f", {_COMMA}".join(items)


def joined(text: str) -> str:
    """A printer's text as one row."""
    return text.replace(_FACTOR, "").replace(_COMMA, "")


def inline(text: str) -> str:
    """A printer's text for a paragraph, which may break it."""
    return r"\(" + re.sub(f"[{_FACTOR}{_COMMA}]", r"\\allowbreak ", text) + r"\)"


def rows(text: str, most: float) -> list[str]:
    """A printer's text in rows that fit, broken between factors where that is enough. Later rows are indented."""
    pieces = [
        piece
        for part in text.split(_FACTOR)
        for piece in (part.split(_COMMA) if width(part) > most else [joined(part)])
    ]
    first, *others = _fill(pieces, most)
    return [first, *(rf"\qquad {row}" for row in others)]


def displays(lines: Iterable[str]) -> list[str]:
    """The rows as the bodies of one alignment or more."""
    bodies: list[str] = []
    for line in lines:
        if bodies and len(bodies[-1]) + len(line) < _DISPLAY_CHARACTERS:
            bodies[-1] += f" \\\\\n{line}"
        else:
            bodies.append(line)
    return bodies


def aligned(body: str) -> str:
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def width(text: str) -> float:
    """A slightly generous guess, in ems."""
    return sum(map(_piece_width, text.split(_COMMA)))


@lru_cache(maxsize=4096)
def _piece_width(text: str) -> float:
    # For each open group: the token before it, and the widths of its rows.
    groups: list[tuple[str, list[float]]] = [("", [0.0])]
    previous, numerator = "", 0.0
    for token in _TOKEN.findall(text):
        if token.startswith(r"\vphantom"):
            continue
        if token == "{":
            groups.append((previous, [numerator, 0.0] if previous == "over" else [0.0]))
        elif token == "}":
            opener, lines = groups.pop()
            if opener == r"\frac":
                token, numerator = "over", max(lines)
            else:
                groups[-1][1][-1] += max(lines) * (0.8 if opener == "_" else 1)
        elif token == r"\\":
            groups[-1][1].append(0.0)
        elif token in _WIDTHS or token[0] == "\\":
            groups[-1][1][-1] += _WIDTHS.get(token, 1.0)
        else:
            groups[-1][1][-1] += (
                max(text_width(token) * 1.13, 0.55) if token.isupper() else max(text_width(token) * 0.93, 0.38)
            )
        previous = token
    return groups[0][1][0]


def _fill(pieces: Iterable[str], most: float) -> list[str]:
    lines, used = [""], 0.0
    for piece in pieces:
        needed = width(piece)
        if used and used + needed > most:
            lines.append("")
            used = 0
        lines[-1] += piece
        used += needed
    return [line.removesuffix(" ") if not line.endswith(r"\ ") else line for line in lines]


def _stack(lines: Sequence[str]) -> str:
    if len(lines) == 1:
        return lines[0]
    return r"\substack{" + r" \\ ".join(lines) + "}"
