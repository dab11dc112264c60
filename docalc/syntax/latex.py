"""From LaTeX to the plain text that grammar/expression.lark reads.

A command that is not known stays as it is, so that it is an error in a formula and harmless in a remark.
"""

import re
from collections.abc import Iterable
from itertools import accumulate, groupby
from typing import Literal, NamedTuple
from unicodedata import normalize

from lark import Token, Transformer

from docalc import limits
from docalc.syntax.grammars import QUOTED, Syntax, quote, unquote
from docalc.syntax.latex_signs import ACCENTS, COMMANDS, GREEK
from docalc.syntax.mistakes import latex_mistake

Kind = Literal["", "row end", "begin", "end", "tab", "gap", "words", "remark", "brace", "hidden"]


class Piece(NamedTuple):
    plain: str  # what it means in a formula
    shown: str  # what it looks like, which is what counts in a name or a remark
    kind: Kind = ""
    line: int = 0


_SHOWN = {command: sign for sign, command in (GREEK | COMMANDS).items() if sign != "µ"}
_SHOWN |= {"vartheta": "θ", "varrho": "ρ", "ell": "l", "le": "≤", "ge": "≥", "leqslant": "≤", "geqslant": "≥"}
_SHOWN |= {"lt": "<", "gt": ">", "gets": "←", "in": "∈", "prime": "'", "ast": "*", "star": "*", "cdot": "·"}
_SHOWN |= {"lbrack": "[", "rbrack": "]", "lparen": "(", "rparen": ")", "div": "/", "sum": " Σ", "Pr": " Pr"}
_SHOWN |= dict.fromkeys(["mid", "vert", "lvert", "rvert", "given"], "|")
_SHOWN |= dict.fromkeys([*",;:> \n\t\r", "thinspace", "enspace", "medspace", "thickspace", "space"], " ")
_SHOWN |= {"P": " P", "Prob": " P", "E": " E", "doop": "do", "Do": "do", "do": "do"}  # authors' usual macros
_SHOWN |= {"Cov": " Cov", "cov": " Cov", "Var": " Var", "var": " Var", "det": " det"}
_PLAIN = {"{": "(", "}": ")", "lbrace": "(", "rbrace": ")"} | dict.fromkeys(["wedge", "land", "cap", "&"], ",")
_SILENT = re.compile(
    r"[!()/]|left|right|middle|[Bb]igg?[lmr]?|(no)?limits|(display|text|script)style|nonumber|notag|allowbreak"
    r"|rm|it|bf|sf|cal|qedhere"
)
_DISPLAYS = re.compile(r"(fl)?align(ed)?(at)?|equation|eqnarray|gather(ed)?|multline(d)?|split|array|displaymath|dmath")
_MARKS = {command: mark for mark, command in ACCENTS.items()}
_WORDS = re.compile(r"\w+( +\w+)+")
# TeX takes a prime and a subscript in either order.
_PRIME_FIRST = re.compile(rf"{QUOTED}|('+|\^\*)_(?:([0-9]+)|([^\W\d_]))")
# A subscript needs no comma after a prime or a star, as in Y_{a^* M_a}.
_AFTER_PRIME = re.compile(rf"{QUOTED}|('|\^\*)(?=\s*[^\W\d_])")


def plain_text(pieces: Iterable[Piece]) -> str:
    def reordered(found: re.Match[str]) -> str:
        primes, digits, letter = found.groups()
        return f"_{digits}{primes}" if digits else f"{primes}_{{{letter}}}" if letter else found[0]

    return _PRIME_FIRST.sub(reordered, _plain(pieces))


def shown_text(pieces: Iterable[Piece]) -> str:
    return "".join([piece.shown for piece in pieces])


def _plain(pieces: Iterable[Piece]) -> str:
    return "".join([piece.plain for piece in pieces])


def _fraction(top: Iterable[Piece], bottom: Iterable[Piece]) -> list[Piece]:
    return [Piece(f" [[{_plain(top)}] / [{_plain(bottom)}]]", f"{shown_text(top)}/{shown_text(bottom)}")]


def _script(sign: str, inside: str) -> str:
    if sign == "^" and re.fullmatch("['′ ]+", inside):
        return inside.replace(" ", "")
    if sign == "^" and inside in ("*", "∗"):
        return "^*"
    if inside.isdecimal():
        return sign + inside
    if sign == "^" and re.fullmatch(r"\([^()]*\)", inside):
        inside = inside[1:-1]
    return "_{" + _AFTER_PRIME.sub(lambda found: f"{found[0]}, " if found[1] else found[0], inside) + "}"


def _words(argument: list[Piece]) -> str:
    """Text within a formula is a name, unless it holds a part of the formula, as \\text{do(X)} does."""
    words = shown_text(argument).strip()
    if quoted := re.fullmatch(r"``(.*)''", words, re.DOTALL):
        return quote(quoted[1], always=True)
    return _plain(argument) if re.search(r'[()\[\]|="“]', words) or not words else quote(words)


def _name(argument: list[Piece]) -> str:
    """What \\mathord holds is one name. Where TeX cannot show that name, a phantom has its code points."""
    for piece in argument:
        if piece.kind == "hidden" and re.fullmatch(r"(U\+(10|[0-9A-F]?)[0-9A-F]{4})+", piece.shown):
            return "".join([chr(int(point, 16)) for point in piece.shown.split("U+")[1:]])
    shown = shown_text(argument)
    return unquote(f'"{shown[2:-2]}"') if re.fullmatch("''.*''", shown) else shown


def _one_argument(command: str, argument: list[Piece]) -> list[Piece]:
    plain, shown = _plain(argument).strip(), shown_text(argument)
    if command in ("_", "^"):
        return [Piece(_script(command, plain), command + shown)]
    if mark := _MARKS.get(command.removeprefix("wide")):
        accented, hatted = normalize("NFC", shown + mark), f"do({plain})" if "," in plain else f"^{plain}"
        return [Piece(hatted if command.endswith("hat") else accented, accented)]
    match command:
        case "mathord":
            return [Piece(quote(_name(argument), always=True), shown)]
        case "substack":
            rows = (_plain(row) for end, row in groupby(argument, lambda piece: piece.kind == "row end") if not end)
            *upper, last = [row.strip() for row in rows] or [""]
            return [Piece(", ".join([*(row.removesuffix(",") for row in upper), last]), shown)]
        case "tag" | "intertext" | "shortintertext":
            return [Piece("", shown, "remark")]
        case "underbrace" | "overbrace":
            return [*argument, Piece("", "", "brace")]
        case "vphantom":
            return [Piece("", shown, "hidden")]
        case "hspace" | "phantom" | "hphantom":
            return [Piece(" ", " ", "gap")]
        case "label" | "color" | "vspace":
            return []
    if command.startswith("text") or command in ("mbox", "hbox", "emph"):
        return [Piece(_words(argument), shown, "words")]
    return [Piece(quote(shown), shown)] if _WORDS.fullmatch(shown) else argument


def _remark(comment: str) -> list[Piece]:
    """A row that is commented out says nothing about the next one."""
    return [] if not comment or re.search(r"^[\s&]*=|&\s*=|\\\\", comment) else [Piece("", comment, "remark")]


class _Reader(Transformer[Token, list[Piece]]):
    def group(self, items: list[list[Piece]]) -> list[Piece]:
        pieces: list[Piece] = []
        for piece in (piece for item in items for piece in item):
            if pieces and pieces[-1].kind == "brace" and piece.shown.startswith(("_", "^")):
                pieces[-1] = Piece("", piece.shown[1:], "remark")
            elif pieces and pieces[-1] == _FENCE and piece.plain in (".", " "):
                del pieces[len(pieces) - (piece.plain == ".") :]
            else:
                pieces.append(piece)
        if _OVER in pieces:
            return _fraction(pieces[: pieces.index(_OVER)], pieces[pieces.index(_OVER) + 1 :])
        return pieces

    def command(self, parts: list[Token | list[Piece]]) -> list[Piece]:
        command = str(parts[0]).strip().strip("\\*")
        first, *second = [part for part in parts if isinstance(part, list)]
        if not second:
            return _one_argument(command, first)
        if command.endswith("frac"):
            return _fraction(first, second[0])
        return second[0] if command == "textcolor" else [*second[0], Piece("", shown_text(first), "remark")]

    def sign(self, parts: list[Token]) -> list[Piece]:
        command = parts[0][1:]
        if command in ("quad", "qquad", "hfill"):
            return [Piece(" ", " ", "gap")]
        if _SILENT.fullmatch(command):
            return [_FENCE] if command in ("left", "right") else []
        shown = _SHOWN.get(command, f"{parts[0]} ")
        return [Piece(_PLAIN.get(command, shown), shown)]

    def character(self, parts: list[Token]) -> list[Piece]:
        text = str(parts[0])
        if text == "&":
            return [Piece(" ", " ", "tab")]
        return [Piece(" ", " ") if text in ("~", "$") else Piece(text, text, "", parts[0].line or 0)]

    def space(self, _: object) -> list[Piece]:
        return [Piece(" ", " ")]

    def layout(self, parts: list[Token]) -> list[Piece]:
        text = str(parts[0])
        if parts[0].type == "ROW_END":
            return [*_remark(text.partition("%")[2]), Piece(" ", " ", "row end")]
        if (name := re.search(r"\{([A-Za-z]+)", text)) and not _DISPLAYS.fullmatch(name[1]):
            return [Piece(text, text)]
        return [Piece(" ", text, "end" if text.startswith((r"\end", r"\]")) else "begin")]

    def comment(self, parts: list[Token]) -> list[Piece]:
        return _remark(parts[0].lstrip("%#/"))


_FENCE = Piece("", "", "", -1)  # \left or \right, after which a dot is no bracket at all
_OVER = Piece(r"\over ", r"\over ")
_SYNTAX = Syntax("latex", _Reader(), latex_mistake, noun="formula")


def read_pieces(latex: str) -> list[Piece]:
    limits.require(len(latex), limits.LATEX_CHARACTERS, "characters of LaTeX", "Give it as plain text.")
    # Each group is read again within every group around it.
    depths = accumulate(((sign == "{") - (sign == "}") for sign in latex), lambda depth, step: max(depth + step, 0))
    limits.require(sum(depths), limits.LATEX_NESTED, "characters of LaTeX, counted once for each brace around them")
    pieces: list[Piece] = _SYNTAX.parse(latex)
    return pieces
