"""The likely cause of a text that a grammar cannot read. Each function takes the text and the place where it failed."""

import re

from docalc.syntax.grammars import QUOTED

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_QUOTE_IT = 'Put a name or a value with such characters in "double quotes"'
# Patterns for what stands before the place and for what starts there, with the cause. The first that fits is given.
_CAUSES = [
    (
        r"(?<![\w.])([Cc]ov|[Vv]ar)\s*\([^()]*",
        "[,|∣=)]|do",
        "write Cov(A, B | C, D) or Var(A | C, D), with names alone",
    ),
    ("", '["“](?![^"”]*["”])', "this quote is never closed"),
    ("", r"\\i?int\b|∫", "an integral is written as a sum, also over a continuous variable: Σ_z P(y | x, z) P(z)"),
    ("", r"\\prod\b|∏", "a product over an index is not read. Write out its factors"),
    ("", r"\\[lc]?dots\b|…", "dots are not read. Write out what they stand for"),
    ("", r"\\neq?\b|≠|!=|¬|\\l?n(eg|ot)\b", "a negation is not read. Name the other state, or write 1 - P(...)"),
    ("", r"⊥|\\indep", "an independence is no expression. Ask d_separated about it"),
    ("", r"\\(?:begin|end)\{\w+\*?\}", "{} is not read. Write the formula for each case on its own"),
    ("", r"\\[A-Za-z]+", "{} is not a command that docalc reads. If it is a macro, write what it stands for"),
    (r"[)\]]\s*", r"\^|_\{", "powers are not read. Repeat the factor"),
    ("", r"\^[0-9]", "a number in a superscript does not say which variable is set. Write Y^{{X=1}}"),
    ("", r"\^(Pr?|[pE])\s*[(\[]", "a hat means do() here. Write an estimate as the term itself, without the hat"),
    ("", r"\^", "a hat means do(), so it stands only on a variable after the bar"),
    (r"Σ\s*_\{[^{}]*", "[=<>≤≥0-9]", "a sum runs over all the states of its variables, as in Σ_{{x, z}}"),
    (r"(?<![\w.])[Ee𝔼]_(\{[^{}]*\}|\w+)\s*[(\[].*", "", "E takes no subscript. Write a mean over Z as Σ_z ... P(z)"),
    (r"[Ee𝔼]\s*[(\[]\s*[Ee𝔼Pp].*", r"[\[|]", "E[...] takes a variable. Write a mean over Z as Σ_z ... P(z)"),
    (r"[|∣][^()\[\]]*(\([^()]*\)[^()\[\]]*)*", "[|∣]", "a term has one bar. Join its conditions with commas"),
    (
        r"(?<![\w.])(?![PpEe])[^\W\d](_\w+|_\{[^{}]*\})?\([^()]*",
        "[|∣]",
        "a density is written P(...) too",
    ),
    (r"(\bdo\([^()]*|_\{[^{}]*)", "[<>≤≥]", "an intervention sets one value, so it takes no range"),
    (r"_\{[^{}]*=\s*\w+", r"_\{|\(", "a nested counterfactual takes no '='. Write Y_{{X=1, M_{{X=0}}}}"),
    (r"_\{\s*\w+\s*", "[-+:]", 'an index is not worked out. Write the name of each variable, such as Y_2 or "Y_t+1"'),
    (r"(\A|[(\[+/-])\s*", r"[-−]\s*(?![0-9.])", "a minus stands between two things. Write 0 - P(...)"),
    (r"=\s*", "[<>≤≥]", f"a range is written Y<5 or Y<=5. {_QUOTE_IT}"),
]


def _open_brackets(text: str) -> list[str]:
    opened = []
    for sign in re.findall(r"[()\[\]{}]", re.sub(QUOTED, "", text)):
        if sign in _CLOSING:
            opened.append(sign)
        elif opened:
            opened.pop()
    return opened


def expression_mistake(text: str, at: int) -> str:
    before, rest = text[max(0, at - 200) : at], text[at : at + 200]
    opened, sign = _open_brackets(text[:at]), rest[:1]
    if not text.strip():
        return 'there is no formula. Write one such as "P(Y | do(X))"'
    if not rest.strip():
        return f"a bracket is never closed. Add '{_CLOSING[opened[-1]]}'" if opened else "the formula breaks off"
    for behind, ahead, cause in _CAUSES:
        if (found := re.match(ahead, rest)) and re.search(f"(?:{behind})\\Z", before):
            return cause.format(found[0])
    if sign in _CLOSING.values():
        if not opened:
            return f"'{sign}' closes no bracket"
        if sign != _CLOSING[opened[-1]]:
            return f"'{opened[-1]}' is closed by '{sign}'"
    if sign in ",|∣)]}" and before.rstrip().endswith(tuple("([{,|∣=+-/")):
        return f"something is missing before '{sign}'"
    if sign == "=" and not opened:
        return "this is an equation. Give one side, or both to equivalent or check_derivation"
    if sign in ",|∣=":
        return f"'{sign}' belongs inside P(...) or E[...], with one variable before it. A P or a bracket may be missing"
    if opened and (sign.isalnum() or sign == ";"):
        return 'a comma or a closing bracket is missing. A name with a space goes in "double quotes"'
    return f"{sign!r} does not belong here. {_QUOTE_IT}"


def latex_mistake(text: str, at: int) -> str:
    """TeX's own structure can only fail by its braces."""
    before = re.sub(r"\\.", "", re.sub(QUOTED, "", text[:at]))
    unclosed = before.count("{") - before.count("}")
    if text[at : at + 1] == "}" and unclosed <= 0:
        return "'}' closes no brace"
    return "a brace is never closed" if unclosed > 0 and not text[at:].strip() else "a command lacks its argument"
