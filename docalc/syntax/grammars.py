"""What every syntax shares: loading a grammar, errors with a position, and quoting."""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lark import Lark, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.lexer import TerminalDef

from docalc import limits
from docalc.errors import DocalcError, placed, visible

# A wheel holds the grammars inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parent.parent
GRAMMARS = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"
_WORDS = {"NAME": "a name", "STRING": "a name", "$END": "the end", "NUMBER": "a number", "NEGATIVE": "a number"}
_WORDS["<END-OF-FILE>"] = "the end"  # as lark's lexer spells it
_SURELY_BARE = re.compile(r"[A-Za-z0-9_.]+")  # spares most runs a second load of the grammar
QUOTED = r'"(?:[^"\\]|\\.)*"'  # for the patterns that must pass over a quoted name
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def load(grammar: str, strict: bool = False, **options: Any) -> Lark:
    """The LALR parser of grammar/<grammar>.lark. In strict mode, which the tests use, any conflict is an error."""
    edit = None if strict else _make_atomic
    return Lark.open(str(GRAMMARS / f"{grammar}.lark"), parser="lalr", strict=strict, edit_terminals=edit, **options)


def _make_atomic(terminal: TerminalDef) -> None:
    """Spare each run the search for overlapping terminals, which takes a second wherever interegular is installed.

    That search passes over a pattern with an atomic group, and such a group round a whole token matches the same text.
    """
    if terminal.pattern.type == "re":
        terminal.pattern.value = f"(?>{terminal.pattern.value})"


class Syntax:
    """A grammar with the transformer that builds its values, or None for lark's trees. It is loaded on first use.

    For its errors, `words` names its terminals, or gives the likely cause from the text and the place.
    """

    def __init__(
        self,
        grammar: str,
        builder: Transformer[Any, Any] | None,
        words: Mapping[str, str] | Callable[[str, int], str],
        start: str = "start",
        noun: str = "",
        quoting: str = 'Put a name or a value with such characters in "double quotes"',
    ) -> None:
        self._quoting = quoting
        self._grammar, self._builder, self._start, self._noun = grammar, builder, start, noun or grammar
        self._cause = words if callable(words) else None
        self._words = _WORDS if callable(words) else _WORDS | dict(words)

    @cached_property
    def _parser(self) -> Lark:
        return load(self._grammar, transformer=self._builder, start=self._start)

    def parse(self, text: str) -> Any:
        limits.require(len(text), limits.TEXT_CHARACTERS, f"characters in the {self._noun}")
        try:
            return self._parser.parse(text)
        except UnexpectedInput as error:
            raise self._explain(error, text) from None

    def _explain(self, error: UnexpectedInput, text: str) -> DocalcError:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        at = len(text.rstrip()) if ended else error.pos_in_stream or 0
        complaint = self._cause(text, at) if self._cause else self._expected(error, ended)
        return placed(f"Cannot read the {self._noun} at {point_at(text, at, complaint)}", text, at)

    def _expected(self, error: UnexpectedInput, ended: bool) -> str:
        if isinstance(error, UnexpectedToken):
            expected = error.accepts or error.expected
            found = "the end" if ended else repr(str(error.token)[:40])
        else:
            assert isinstance(error, UnexpectedCharacters)
            expected = error.allowed
            found = "a quote that is never closed" if error.char == '"' else repr(error.char)
        words = sorted({self._word(terminal) for terminal in expected} - {""})
        complaint = f"expected {' or '.join(words)}, found {found}"
        if isinstance(error, UnexpectedCharacters) and error.char != '"':
            complaint += f". {self._quoting}"
        return complaint

    def _word(self, terminal: str) -> str:
        if terminal in self._words:
            return self._words[terminal]
        text = self._parser.get_terminal(terminal).pattern.value
        return repr(text) if text.isascii() else ""  # another spelling of one that is listed


def point_at(text: str, at: int, complaint: str) -> str:
    """The line and column of an offset, the complaint, and the line with a caret under that place."""
    start = text.rfind("\n", 0, at) + 1
    line = text.count("\n", 0, at) + 1
    before = text[max(start, at - 60) : at]
    shown = "".join(c if c.isprintable() else " " for c in before + text[at : at + 30].partition("\n")[0])
    position = f"line {line}, column {at - start + 1}" if "\n" in text else f"column {at + 1}"
    return f"{position}: {complaint}.\n  {shown}\n  {' ' * len(before)}^"


def unquote(token: str) -> str:
    """The name that a NAME or STRING token spells."""
    if token[0] not in '"“':
        return token.replace("−", "-")
    if "\\" not in token:
        return token[1:-1]
    return re.sub(r'\\([\\"nrt])', lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def quote(name: str, always: bool = False) -> str:
    """The name as both grammars read it, in quotes only where needed."""
    if not always and (_SURELY_BARE.fullmatch(name) or _bare_name().fullmatch(name)):
        return name
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    for letter, character in _ESCAPES.items():
        escaped = escaped.replace(character, "\\" + letter)
    return f'"{escaped}"'


def skeleton(name: str) -> str:
    """What the spellings of a name have in common: Z1 and z_1, or beta and β."""
    text = visible(name, "NFKC").casefold()
    if not text.isascii():
        from docalc.syntax.latex_signs import GREEK

        text = GREEK.get(text[0], text[0]) + text[1:]
    return re.sub(r"(?<=[^\W\d_])_(?=[0-9]+$)", "", text)


def is_own_name(value: str, variable: str, whole: bool = False) -> bool:
    """Whether a value is its variable's name in lower case, as in Z1=z_1, or short of `whole` that of Y in Y_x=y."""
    if not value.islower():
        return False
    name = variable.lower()
    return value.replace("_", "") == name.replace("_", "") or (not whole and name.startswith(f"{value}_"))


@cache
def _bare_name() -> re.Pattern[str]:
    return re.compile(load("graph").get_terminal("NAME").pattern.to_regexp())
