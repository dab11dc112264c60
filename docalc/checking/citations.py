"""The rules that a remark cites, such as "by Rule 2" or "Bayes"."""

import re
from collections.abc import Container

from docalc.kernel.axioms import AXIOMS
from docalc.kernel.do_calculus import RULES

_NUMBERS = {"i": 1, "ii": 2, "iii": 3, "one": 1, "two": 2, "three": 3}
_NUMBERS |= {"first": 1, "second": 2, "third": 3, "1st": 1, "2nd": 2, "3rd": 3}
_NUMBER = r"(?:\d{1,3}|i{1,3}|one|two|three)\b"
_NUMBERED = re.compile(
    rf"(?<!chain )(?<!product )(?<!sum )(?<!bayes )(?<!bayes' )\brules?[\s~#(-]*(?:no\.\s*)?"
    rf"(?P<listed>{_NUMBER}(?:\s{{0,3}}(?:, and|,|and|or|then|[&+/])\s{{0,3}}{_NUMBER})*)"
    r"|\b(?P<short>r_?\d)\b"
    r"|\b(?P<ordinal>first|second|third|1st|2nd|3rd) rule",
)
_MOVED = r"(?:insert|delet|remov|add|drop|ignor)\w* (?:of |an? |the )?"
_TITLES = {  # Pearl's names for the rules
    "rule 1": _MOVED + "observation|observation (?:insertion|deletion)",
    "rule 2": r"(?:action|intervention)[ /–-]observation exchange",
    "rule 3": _MOVED + "(?:action|intervention)|(?:action|intervention) (?:insertion|deletion)",
}
_SUMMING, _FACTORING = {"marginalisation", "total probability"}, {"conditioning", "chain rule"}
_NAMED = {  # words, with the steps that people use them for
    r"marginali[sz]\w*|total (?:probability|expectation)|sum rule|summing (?:out|over)|lotp": _SUMMING,
    r"iterated expectations?|tower|normali[sz]\w*": _SUMMING,
    r"chain rule|product rule|conditional probability": _FACTORING,
    r"bayes\w*": {*_FACTORING, "Bayes' rule"},
    r"conditioning|condition on": _SUMMING | _FACTORING,
    r"definition of (?:the )?(?:expectation|mean)": {"expectation"},
    r"algebra": {"algebra"},
    r"axioms?": set(AXIOMS),
    r"independence|exchangeability|ignorability|unconfoundedness": {"independence", *RULES},
    r"consistency": {"consistency"},
    r"exclusion": {"exclusion"},
    r"monoton\w*|no defiers": {"monotonicity"},
    r"declared states|complement": {"states"},
}


def cited_rules(remark: str, variables: Container[str]) -> list[str]:
    """The rules of do-calculus that the remark cites. R2 is none if that is a variable."""
    text, numbers = remark.lower().replace("’", "'"), []
    for found in _NUMBERED.finditer(text):
        if not (found["short"] and (found["short"] in variables or found["short"].upper() in variables)):
            numbers += re.findall(rf"\b{_NUMBER}", found["listed"] or "") or [found["ordinal"] or found["short"][-1]]
    numbered = {f"rule {_NUMBERS.get(number, number)}" for number in numbers}
    return sorted(numbered or [rule for rule, title in _TITLES.items() if re.search(title, text)])


def cited_names(remark: str) -> dict[str, set[str]]:
    """Each other rule that the remark cites, as it is written there, with the steps that it may stand for."""
    return {
        found[0]: steps for words, steps in _NAMED.items() if (found := re.search(rf"\b(?:{words})\b", remark, re.I))
    }
