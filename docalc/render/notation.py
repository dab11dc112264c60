"""What the typeset notations, LaTeX and HTML, have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

from docalc.kernel.contexts import InContext
from docalc.kernel.proof import Separation
from docalc.kernel.terms import Event, Expr, Ratio, Symbol, Term
from docalc.syntax.grammars import quote
from docalc.syntax.printer import Printer
from docalc.text import printable

_UNMISTAKABLE = re.compile(r"[^\s,|=()\[\]{}'\"\\]+( [^\s,|=()\[\]{}'\"\\]+)*")
_LONGEST_BAR = 40  # characters of names under and over the bars of a mutilated graph


class Typesetter(Printer, ABC):
    """A printer with a fraction bar, which makes most brackets round a ratio needless."""

    def needs_brackets(self, parent: Expr, index: int) -> bool:
        child = parent.children[index]
        if isinstance(parent, Ratio) or isinstance(child, Ratio):
            return False
        return super().needs_brackets(parent, index)

    def value(self, symbol: Symbol) -> str:
        return self.symbol(symbol)

    def event(self, event: Event) -> str:
        """A variable on its own, with its subscript."""
        return self._event(event, {symbol: symbol for symbol in Term((event,)).free})

    def separation(self, separation: Separation) -> str:
        """The independence and the graph in which it holds, with Pearl's bars where the cut sets are short."""
        if isinstance(separation, InContext):
            context = self.context(separation.context)
            where = self.phrase(", in the context ", context) if context else self.phrase(", in every context", "")
            return self.separation(Separation(*separation)) + where
        left, right, given, over, under = map(self.names, separation)
        claim = self.independence(left, right, given)
        if sum([len(name) + 1 for name in separation.over + separation.under]) <= _LONGEST_BAR:
            return claim + self.phrase(" in ", self.mutilated(over, under))
        claim += self.phrase(" in ", self.mutilated("", ""))
        if over:
            claim += self.phrase(" without edges into ", over)
        if under:
            claim += self.phrase(" or out of " if over else " without edges out of ", under)
        return claim

    def names(self, variables: Iterable[str]) -> str:
        return ", ".join(self.variables(variables))

    def phrase(self, words: str, formula: str) -> str:
        """Words of docalc's own, and a formula after them."""
        return words + formula

    @abstractmethod
    def independence(self, left: str, right: str, given: str) -> str: ...

    @abstractmethod
    def mutilated(self, over: str, under: str) -> str: ...


def shown(name: str, quoted: bool = False) -> str:
    """A name as a formula shows it: in quotes only if it could be taken for part of the formula."""
    return printable(name if _UNMISTAKABLE.fullmatch(name) and not quoted else quote(name, quoted))
