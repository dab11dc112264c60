"""Going between text, public expressions and the kernel's trees."""

from functools import lru_cache

import docalc as dc
from docalc.kernel.terms import Expr

_parsed = lru_cache(32)(dc.parse)  # a judge reads one text again and again


def expression(value):
    if isinstance(value, str):
        return _parsed(value)
    return dc.Expression(value) if isinstance(value, Expr) else dc.parse(value)


def tree(value):
    return expression(value).expr
