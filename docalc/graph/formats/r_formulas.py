"""R's formulas, each an effect and its causes: on their own, as lavaan has them, or in ggdag's dagify()."""

import re
from itertools import combinations, pairwise
from typing import Any

from lark import Token, Tree

from docalc.errors import DocalcError, unknown_name
from docalc.graph.description import Description
from docalc.syntax.grammars import Syntax

_WORDS = {"TILDE": "'~'", "QUOTED": "a name", "_DAGIFY": "", "_CURVED": ""}
_SYNTAX = Syntax("r_formulas", None, _WORDS, noun="formulas")
_MARKS = ("exposure", "outcome", "latent")
_LOOKS = ("labels", "coords")


def parse(text: str) -> Description:
    if re.search(r"\*", re.sub(r"""`[^`]*`|"[^"]*"|'[^']*'|#.*""", "", text)):
        raise DocalcError("In a formula, a*X is two causes to R and one to lavaan. Join the causes with + alone.")
    tree, found, indicators = _SYNTAX.parse(text), Description(), set[str]()
    formulas = [child for child in tree.children if child.data == "formula"]
    _refuse_run_ons(text, formulas)
    for formula in formulas:
        left, tilde, right = formula.children
        ones, others = _names(left), _names(right)
        for name in (*ones, *others):
            found.declare(name, {"latent": None} if tilde == "=~" and name in ones else {})
        if tilde == "~":
            found.join("->", others, ones)
        elif tilde == "=~":
            found.join("->", ones, others)
            indicators.update(others)
        else:
            for name in ones:  # To lavaan, X ~~ X is a variance.
                found.join("<->", [name], [other for other in others if other != name])
    if indicators:  # only lavaan has =~
        _require_lavaan_covariances(found, indicators)
    for keyword in tree.find_data("keyword"):
        key, value = keyword.children
        if key not in _MARKS + _LOOKS:
            raise unknown_name(str(key), _MARKS + _LOOKS, "argument", "dagify()")
        for name in _strings(key, value) if key in _MARKS else ():
            if name not in found.nodes:
                raise unknown_name(name, found.nodes, owner="the formulas")
            found.declare(name, {str(key): None})
    return found


def _refuse_run_ons(text: str, formulas: list[Any]) -> None:
    """`Y ~ Lung cancer ~ X` would pass for two formulas."""
    words = [list(formula.scan_values(lambda value: isinstance(value, Token))) for formula in formulas]
    for (*_, last), (first, *_) in pairwise(words):
        if not re.search("[;,\n]", text[last.end_pos : first.start_pos]):
            raise DocalcError(f"Cannot tell how {last} {first} is meant. Put a name in `backticks`, or ; between two.")


def _require_lavaan_covariances(found: Description, indicators: set[str]) -> None:
    """lavaan's sem() and cfa() add covariances unasked, and its lavaan() only some, so the text must state them."""
    causes, caused = ({edge[end] for edge in found.edges["->"]} for end in (0, 1))
    factors, joined = {n for n in found.nodes if "latent" in found.nodes[n]}, set(map(frozenset, found.edges["<->"]))
    predictors = {tail for tail, head in found.edges["->"] if head not in indicators}
    groups = {
        "factors": factors - caused,
        "covariates": causes - caused - factors,
        "outcomes": caused - predictors - indicators,
    }
    for kind, names in groups.items():
        for one, other in combinations(sorted(names), 2):
            if frozenset((one, other)) not in joined:
                raise DocalcError(
                    f"lavaan lets the {kind} {one} and {other} covary by default. Add {one} ~~ {other}, "
                    "or write the graph with arrows if they are independent."
                )


def _names(terms: Any) -> list[str]:
    """The variables of one side. 0 and 1 speak of the intercept."""
    words = [str(term.children[0] if isinstance(term, Tree) else term) for term in terms.children]
    for word in words:
        if word not in ("0", "1") and (re.match(r"\.?[0-9]|\.$", word) or re.fullmatch(r"[^`]*::.*", word)):
            raise DocalcError(f"The term {word} of a formula names no variable. List each cause by its name.")
    return [word.strip("`") for word in words if word not in ("0", "1")]


def _strings(key: str, value: Any) -> list[str]:
    items: list[Any] = value.children[1:] if isinstance(value, Tree) and value.children[0] == "c" else [value]
    if any(isinstance(item, Tree) or (item.type != "STRING" and item != "NULL") for item in items):
        raise DocalcError(f'Give the names for {key} in quotes, as in {key} = c("A", "B").')
    return [item[1:-1] for item in items if item != "NULL"]
