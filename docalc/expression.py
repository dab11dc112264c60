"""An expression as users hold it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, runtime_checkable

from docalc.errors import DocalcError
from docalc.expr.digest import Digests
from docalc.expr.pooling import pooled
from docalc.kernel.terms import Event, Expr, Symbol
from docalc.syntax.expressions import read_expression
from docalc.syntax.printer import Printer, printed
from docalc.syntax.typed import read_typed
from docalc.syntax.vocabulary import Labels, Variables, Vocabulary

if TYPE_CHECKING:
    from docalc.export.function import Function
    from docalc.numeric.table import Table


@runtime_checkable
class Model(Protocol):
    """A network of either kind."""

    def query(self, query: "ExpressionLike") -> Any: ...


class Expression:
    """A query or a formula. It is immutable and hashable, and `parse` makes one from text.

    Equality disregards the order of factors and addends, and the names of bound symbols.

    >>> dc.parse("P(A) Σ_X P(B, X)") == dc.parse("(Σ_{X'} P(X', B)) P(A)")
    True
    """

    expr: Expr  # the kernel's tree
    free: frozenset[Symbol]  # the symbols that no sum binds
    size: int  # how often the terms name a variable
    outcome: tuple[Event, ...]  # these three are empty unless the expression is one term
    do: tuple[Event, ...]
    given: tuple[Event, ...]
    _query: Expr  # what this is a formula for, or else the expression itself
    _check: Callable[[], object] | None  # has the kernel check that, before any number comes of the formula
    _text: str | None = None  # as typed, where a graph or data may read it otherwise than `parse` does

    def __init__(self, expr: Expr, query: Expr | None = None, check: Callable[[], object] | None = None) -> None:
        vars(self).update(expr=expr, _query=query or expr, _check=check, free=expr.free, size=expr.size)
        vars(self).update({role: getattr(expr, role, ()) for role in ("outcome", "do", "given")})

    @property
    def idle(self) -> frozenset[Symbol]:
        """The symbols that are free in an identified formula but not in its query. They do not change its value."""
        return self.expr.free - self._query.free

    @cached_property
    def pooled(self) -> Expr:
        """The tree from which numbers are worked out: checked, and with a mean over the idle symbols."""
        if self._check:
            self._check()
        return pooled(self.expr, self._query)

    def terms(self) -> list["Expression"]:
        """The probabilities and expectations in this expression."""
        return [Expression(term) for term in self.expr.terms()]

    def variables(self) -> set[str]:
        """Every variable that this expression names, free or bound."""
        return self.expr.variables()

    def text(self, expand: bool = False) -> str:
        """The printed form. A long one names its shared parts and its large sets, unless `expand` asks for one line."""
        return Printer().whole(self.expr, expand)

    def latex(self, style: str = "plain") -> str:
        r"""The expression for LaTeX's math mode, which `parse` reads back. A long one is an `aligned` block.

        Args:
            style: "paper" sets values in lower case, and the digits that end a name as a subscript.

        >>> print(dc.parse("Σ_{Z1} P(Y | X, Z1)").latex(style="paper"))
        \sum_{z_1} P(y \mid x, z_1)
        """
        from docalc.render.latex import expression_latex

        return expression_latex(self.expr, style)

    def _repr_latex_(self) -> str:
        from docalc.render.latex import expression_display

        return expression_display(self.expr)

    def evaluate(self, network: Model) -> "Table":
        """The value on a `network`, with an axis for each symbol that is left open."""
        if not isinstance(network, Model):
            raise DocalcError("evaluate takes a Network: see Network.read and Network.fit. For data, use estimate.")
        table: Table = network.query(self)
        return table

    def to_sympy(self, cpts: Any = None, states: Mapping[str, Iterable[object] | int] | None = None) -> Any:
        """The expression in sympy, as sums over the positions of states.

        Args:
            cpts: A network, or tables in the form that Network takes, in which each term is then written out.
            states: Each variable's states, or their number, which gives a sum its range.
        """
        from docalc.export.symbolic import to_sympy

        return to_sympy(self._checked, cpts, states)

    def compile(self) -> "Function[Expression]":
        """A function that takes arrays or fitted models for the terms, and gives the expression's values."""
        from docalc.export.function import Function

        return Function(self.pooled, Expression)

    def to_numpy_source(self, name: str = "formula") -> str:
        """A module that needs numpy alone, and defines the function of `compile` under this `name`."""
        from docalc.export.source import numpy_source

        return numpy_source(self.expr, self.pooled, name)

    def to_json(self) -> str:
        """The expression's parts as JSON, each shared part once."""
        from docalc.export.json_tree import to_json

        return to_json(self._checked, self.idle)

    @property
    def _checked(self) -> Expr:
        return self.pooled and self.expr

    @cached_property
    def _digest(self) -> bytes:
        return Digests(addends_commute=True).digest(self.expr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and (self.expr == other.expr or self._digest == other._digest)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return self.text()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("An expression is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        # It travels as text, since pickle recurses.
        if self._text:
            return parse, (self._text,)
        return _restore, (printed(self._checked), printed(self._query) if self.idle else None)


ExpressionLike = str | Expression


def _restore(text: str, query: str | None) -> Expression:
    return Expression(read_expression(text), read_expression(query) if query else None)


def parse(text: ExpressionLike) -> Expression:
    """Read a query or a formula.

    Args:
        text: The expression in plain text or LaTeX. An Expression is returned as it is.

    >>> dc.parse("∑_z Pr(y ∣ x, z) · P(z)")
    Σ_{z} P(y | x, z) P(z)
    """
    if isinstance(text, Expression):
        return text
    if not isinstance(text, str):
        raise DocalcError(f'Expected an expression such as "P(Y | do(X))", not {text!r}.')
    expr, is_open = read_typed(text)
    expression = Expression(expr)
    if is_open:
        vars(expression)["_text"] = text
    return expression


def resolve(
    text: ExpressionLike, graph: Variables, labels: Labels | None = None, ask_for_brackets: bool = True
) -> Expr:
    """Read an expression with a graph's names and declared states. `labels` are those of data or of a network."""
    expression, vocabulary = parse(text), Vocabulary(graph, labels)
    if expression._text:
        return read_typed(expression._text, vocabulary, ask_for_brackets)[0]
    return vocabulary.spelled(expression._checked)


def evaluable(text: ExpressionLike, vocabulary: Vocabulary) -> Expr:
    """As `resolve`, but the tree from which numbers are worked out."""
    expression = parse(text)
    if expression._text:
        return read_typed(expression._text, vocabulary, ask_for_brackets=True)[0]
    return vocabulary.spelled(expression.pooled)
