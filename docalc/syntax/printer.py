"""The one walk that prints expressions. It prints plain text; other notations override its small methods."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from docalc import limits
from docalc.errors import listing, match_name
from docalc.kernel.binding import Place, fresh
from docalc.kernel.contexts import InContext
from docalc.kernel.graph import Context
from docalc.kernel.proof import Separation
from docalc.kernel.ranges import ranges_of
from docalc.kernel.recursion import Recursion, run
from docalc.kernel.terms import (
    Addition,
    Additive,
    AtState,
    Covariance,
    Determinant,
    Event,
    Expectation,
    Expr,
    Indicator,
    Number,
    Product,
    Ratio,
    Slope,
    Sum,
    Symbol,
    Term,
    Value,
)
from docalc.syntax.grammars import is_own_name, quote, skeleton
from docalc.syntax.sets import MANY, large_sets, set_names, with_sets
from docalc.text import by_number

READABLE = 300  # the size up to which an expression is written out in full
_WORTH_A_NAME = 12
STYLES = ("plain", "paper")
# Outside a term, these names would be read as a part of the notation.
KEYWORD = re.compile(r"(Pr|[Ppℙ𝑃𝑝])(_|$)|([Ee𝔼𝐸]|where)$|Σ|sum_|[0-9.]")
_INDEXED = re.compile(r"([A-Za-z](?:[A-Za-z0-9_]*?[A-Za-z])??)_?([0-9]*)")

Scope = Mapping[Symbol, Symbol]


class Printer:
    """Prints one expression, or several that share their named parts.

    A sum whose symbol is already in use around it gets a prime, unless the printer is `literal`. The names that it
    makes up, and the values of the "paper" `style`, differ from the `variables` that stand elsewhere on the page.
    """

    def __init__(self, literal: bool = False, style: str = "plain", variables: Iterable[str] = ()) -> None:
        self._literal = literal
        self._paper = match_name(style, STYLES, "style", "the list of styles") == "paper"
        self._elsewhere = variables
        self._variables: dict[str, set[str]] = {}  # under what is left of each without its case and underscore
        self._sets: dict[str, tuple[str, tuple[str, ...]]] = {}  # for each member, its set's name and members
        self._set_members: dict[str, tuple[str, ...]] = {}
        self._listed_sets: set[str] = set()
        self._shared: set[int] = set()
        self._numbers: dict[int, int] = {}
        self._spelled_symbols: dict[Symbol, str] = {}
        self._definitions: list[tuple[str, str]] = []

    def whole(self, expression: Expr, expand: bool = False, sets: bool = True) -> str:
        """The expression, followed by the definitions that it needs."""
        if expand:
            limits.require(expression.size, limits.EXPANDED_SIZE, "variables to write out", "Print it without expand.")
        else:
            self.share([expression], together=[expression] * sets)
        line = self.line(expression)
        definitions = self.definitions()
        return self.where(line, definitions) if definitions else line

    def share(
        self, expressions: Sequence[Expr], named: Iterable[Expr] = (), together: Sequence[Expr] | None = None
    ) -> None:
        """Choose the parts to name: `named`, and those that long expressions use more than once.

        Large sets of variables are named too, if they stay `together` in those expressions, by default the same.
        The caller keeps all of them alive while it prints.
        """
        self._name_sets(expressions if together is None else together)
        self._shared |= {id(node) for node in named if node.children and node.size > READABLE}
        uses: Counter[int] = Counter()
        pending = [expression for expression in expressions if expression.size > READABLE]
        seen = set(map(id, pending))
        pending = list({id(node): node for node in pending}.values())
        while pending:
            for child in pending.pop().children:
                if child.children and child.size > _WORTH_A_NAME:
                    uses[id(child)] += 1
                    if id(child) not in seen:
                        seen.add(id(child))
                        pending.append(child)
        self._shared |= {key for key, count in uses.items() if count > 1}

    def _name_sets(self, expressions: Sequence[Expr]) -> None:
        found = [] if self._literal else large_sets([each for each in expressions if each.size >= MANY])
        if found or self._paper:
            for variable in {*self._elsewhere}.union(*[each.variables() for each in expressions]):
                self._variables.setdefault(skeleton(variable), set()).add(variable)
        unused = (name for name in set_names() if skeleton(name) not in self._variables)
        for members in found:
            if self._sets.keys().isdisjoint(members):
                name = next(unused)
                self._variables[skeleton(name)], self._set_members[name] = {name}, members
                self._sets |= dict.fromkeys(members, (name, members))

    def _listed(self, items: Sequence[Symbol | str]) -> list[str]:
        """Symbols, among texts that are spelled already. A long proof repeats each, so it is spelled once."""
        if self._sets and len(items) >= MANY:
            items = list(with_sets(items, self._sets))
        spelled = self._spelled_symbols
        return [
            item if isinstance(item, str) else spelled.get(item) or spelled.setdefault(item, self._new_symbol(item))
            for item in items
        ]

    def _new_symbol(self, symbol: Symbol) -> str:
        if (name := symbol.variable) in self._set_members and name not in self._listed_sets:
            self._listed_sets.add(name)
            members = [self.symbol(Symbol(member)) for member in sorted(self._set_members[name], key=by_number)]
            self._definitions.append((self.symbol(Symbol(name)), self.members(members)))
        return self.symbol(symbol)

    def _arguments(self, symbols: Sequence[Symbol]) -> list[str]:
        """Two values of one variable are told apart by their order, which a set's name would lose."""
        once = len({symbol.variable for symbol in symbols}) == len(symbols)
        return self._listed(symbols) if once else [*map(self.symbol, symbols)]

    def variables(self, names: Iterable[str]) -> list[str]:
        """Variables as such, with the name of any set that has been listed."""
        names = list(names)
        sets = {name: each for name in names if (each := self._sets.get(name)) and each[0] in self._listed_sets}
        names = [each.variable for each in with_sets([*map(Symbol, names)], sets)] if sets else names
        return [self._styled(name, False) for name in names]

    def _styled(self, variable: str, is_value: bool) -> str:
        """In the papers' style, Z1 is z with the subscript 1, unless another variable would look the same."""
        stem, index = variable, ""
        parts = self._paper and _INDEXED.fullmatch(variable)
        if parts and len(self._variables.get(skeleton(variable), ())) < 2 and not variable.endswith("_"):
            stem, index = parts[1].lower() if is_value else parts[1], parts[2]
        text = self.set_name(stem) if variable in self._set_members else self.name(stem)
        return self.indexed(text, index) if index else text

    def line(self, expression: Expr, beside: Iterable[Symbol] = (), mark: Place | None = None) -> str:
        """The expression alone. `beside` holds symbols that its sums should avoid, and `mark` a part to stress."""
        scope = {symbol: symbol for symbol in expression.free.union(beside)}
        return run(self._print(expression, scope, mark, expression.size > READABLE))

    def definitions(self) -> list[tuple[str, str]]:
        """The head and the body of each name that has come into use since the last call, in an order that reads."""
        new, self._definitions = self._definitions, []
        return new

    def _print(self, node: Expr, scope: Scope, mark: Place | None, named: bool) -> Recursion[str]:
        if named and id(node) in self._shared:
            parameters = sorted(node.free)
            if id(node) not in self._numbers:
                body = yield self._spell(node, {symbol: symbol for symbol in parameters}, None, named)
                self._numbers[id(node)] = len(self._numbers) + 1
                self._definitions.append((self.call(len(self._numbers), self._arguments(parameters)), body))
            text = self.call(self._numbers[id(node)], self._arguments([scope[symbol] for symbol in parameters]))
            return text if mark is None else self.marked(text)
        if not self._literal and isinstance(node, Sum | Ratio) and (ranged := ranges_of(node)):
            text = self._with_ranges(*ranged, scope)
            return text if mark is None else self.marked(text)
        text = self._leaf(node, scope) if not node.children else (yield self._spell(node, scope, mark, named))
        return self.marked(text) if mark == () else text

    def _spell(self, node: Expr, scope: Scope, mark: Place | None, named: bool) -> Recursion[str]:
        if isinstance(node, Sum):
            names = {s: s for s in node.symbols} if self._literal else _unused_names(node.symbols, set(scope.values()))
            # A hidden outer symbol stays in scope under a key of its own, so that inner sums avoid it too.
            hidden = {Symbol("", len(scope) + i): scope[s] for i, s in enumerate(names) if s in scope}
            scope = {**scope, **hidden, **names}
        parts = []
        for index, child in enumerate(node.children):
            text = yield self._print(child, scope, mark[1:] if mark and mark[0] == index else None, named)
            is_name = named and id(child) in self._shared
            parts.append(
                self.brackets(text)
                if not is_name and self.needs_brackets(node, index) and not self._reads_as_term(child)
                else text
            )
        if isinstance(node, Sum):
            return self.sum(self._listed([scope[symbol] for symbol in node.symbols]), parts[0])
        if isinstance(node, Product):
            return self.product(parts)
        if isinstance(node, Determinant):
            return self.determinant(node.rows(parts))
        if isinstance(node, Indicator):
            return self.indicator(self.compared(parts[0], node.relation, f"{node.bound:f}"))
        if isinstance(node, Ratio):
            return self.ratio(*parts)
        return self.addition(*parts) if isinstance(node, Addition) else self.difference(*parts)

    def _with_ranges(self, term: Term, indicators: Sequence[Indicator], scope: Scope) -> str:
        tests = {symbol: [each for each in indicators if symbol in each.free] for symbol in term.free}

        def spelled(events: Iterable[Event]) -> Iterator[Symbol | str]:
            for event in events:
                if not (own := isinstance(event.value, Symbol) and tests[event.value]):
                    yield self._item(event, scope)
                for each in own or ():
                    yield self.compared(
                        self._event(event._replace(value=None), scope), each.relation, f"{each.bound:f}"
                    )

        outcome, do, given = (self._listed(list(spelled(part))) for part in (term.outcome, term.do, term.given))
        return self.term(term, outcome, [self.do(do), *given] if do else given)

    def _reads_as_term(self, node: Expr) -> bool:
        return not self._literal and ranges_of(node) is not None

    def _leaf(self, node: Expr, scope: Scope) -> str:
        if isinstance(node, Term):
            outcome, do, given = (self._events(part, scope) for part in (node.outcome, node.do, node.given))
            return self.term(node, outcome, [self.do(do), *given] if do else given)
        if isinstance(node, AtState):
            label = self.label(node.state, is_own_name(node.state, node.symbol.variable))
            return self.indicator(self.valued(self.symbol(scope[node.symbol]), label))
        if isinstance(node, Value):
            return self.value(scope[node.symbol])
        if isinstance(node, Covariance):
            pair = [self._styled(name, False) for name in dict.fromkeys([node.left, node.right])]
            if self._sets:
                self._listed([*map(Symbol, node.given)])  # which defines the names of its sets
            return self.covariance("Cov" if len(pair) == 2 else "Var", pair, self.variables(node.given))
        if isinstance(node, Slope):
            pair = [self._styled(name, False) for name in node.names[:2]]
            return self.covariance(node.word, pair, self.variables(node.held))
        assert isinstance(node, Number)
        return f"{node.value:f}"

    def _events(self, events: Iterable[Event], scope: Scope) -> list[str]:
        return self._listed([self._item(event, scope) for event in events])

    def context(self, context: Context) -> str:
        return ", ".join(self._event(Event(name, state), {}) for name, state in context)

    def _item(self, event: Event, scope: Scope) -> Symbol | str:
        return self._event(event, scope) if event.world or type(value := event.value) is not Symbol else scope[value]

    def _event(self, event: Event, scope: Scope) -> str:
        variable, value, world = event
        text = self.symbol(scope[value]) if isinstance(value, Symbol) else self._styled(variable, False)
        if world:
            text = self.subscript(text, self._events(world, scope))
        return self.valued(text, self.label(value, is_own_name(value, variable))) if isinstance(value, str) else text

    # The notation.

    def needs_brackets(self, parent: Expr, index: int) -> bool:
        child = parent.children[index]
        if isinstance(parent, Determinant):
            return False
        if isinstance(parent, Ratio):
            return bool(child.children) and not isinstance(child, Indicator | Determinant)
        if isinstance(parent, Additive | Indicator):
            return index == 1 and isinstance(child, Additive)
        if isinstance(child, Sum):
            return index < len(parent.children) - 1
        if isinstance(child, Number) and index:  # "2 300" could be one number
            return 100 <= child.value < 1000
        return isinstance(child, Ratio | Additive)

    def name(self, variable: str) -> str:
        return quote(variable)

    def symbol(self, symbol: Symbol) -> str:
        return self._styled(symbol.variable, True) + self.primes(symbol.primes)

    def primes(self, count: int) -> str:
        return "'" * count

    def indexed(self, stem: str, index: str) -> str:
        return f"{stem}_{index}"

    def set_name(self, name: str) -> str:
        return name

    def members(self, symbols: Sequence[str]) -> str:
        return f"{{{', '.join(symbols)}}}"

    def value(self, symbol: Symbol) -> str:
        name = symbol.variable
        return quote(name, always=True) + self.primes(symbol.primes) if KEYWORD.match(name) else self.symbol(symbol)

    def label(self, state: str, quoted: bool) -> str:
        """It is `quoted` where it would be read as a symbol, as the y of Y=y would."""
        return state if re.fullmatch("-[0-9.]+", state) else quote(state, always=quoted)

    def valued(self, variable: str, label: str) -> str:
        return f"{variable}={label}"

    def subscript(self, variable: str, world: Sequence[str]) -> str:
        # Y_{1} would be read as the name Y_1.
        return (
            f"{variable}_{{{quote(world[0], True) if len(world) == 1 and world[0].isdecimal() else ', '.join(world)}}}"
        )

    def do(self, events: Sequence[str]) -> str:
        return f"do({', '.join(events)})"

    def term(self, term: Term, outcome: Sequence[str], conditions: Sequence[str]) -> str:
        inside = ", ".join(outcome) + (" | " + ", ".join(conditions) if conditions else "")
        return f"E[{inside}]" if isinstance(term, Expectation) else f"P({inside})"

    def covariance(self, word: str, names: Sequence[str], given: Sequence[str]) -> str:
        return f"{word}({', '.join(names)}{' | ' * bool(given)}{', '.join(given)})"

    def determinant(self, rows: Sequence[Sequence[str]]) -> str:
        return f"det[{'; '.join(map(', '.join, rows))}]"

    def sum(self, symbols: Sequence[str], body: str) -> str:
        return f"Σ_{{{', '.join(symbols)}}} {body}"

    def product(self, factors: Sequence[str]) -> str:
        return " ".join(factors)

    def ratio(self, top: str, bottom: str) -> str:
        return f"{top} / {bottom}"

    def compared(self, value: str, relation: str, bound: str) -> str:
        return f"{value}{relation}{bound}"

    def indicator(self, comparison: str) -> str:
        return f"1[{comparison}]"

    def addition(self, left: str, right: str) -> str:
        return f"{left} + {right}"

    def difference(self, left: str, right: str) -> str:
        return f"{left} - {right}"

    def brackets(self, text: str) -> str:
        return f"[{text}]"

    def marked(self, text: str) -> str:
        return text

    def call(self, number: int, arguments: Sequence[str]) -> str:
        return f"F{number}({', '.join(arguments)})"

    def where(self, line: str, definitions: Sequence[tuple[str, str]]) -> str:
        return f"{line}\nwhere " + ";\n      ".join(f"{head} = {body}" for head, body in definitions)


def printed(expr: Expr) -> str:
    """The text for a message or a file, which keeps each list in its order."""
    return Printer().whole(expr, sets=False)


def printed_event(event: Event) -> str:
    """A variable on its own, with its subscript and any value."""
    return printed(Term([event]))[2:-1]


def _unused_names(symbols: Sequence[Symbol], taken: set[Symbol]) -> dict[Symbol, Symbol]:
    """Each symbol keeps its name unless that is in use."""
    if taken.isdisjoint(symbols):
        return {symbol: symbol for symbol in symbols}
    renamed = fresh([symbol for symbol in symbols if symbol in taken], taken.union(symbols))
    limits.require(
        max(name.primes for name in renamed.values()), limits.PRIMES, "values of one variable in use at once"
    )
    return {symbol: renamed.get(symbol, symbol) for symbol in symbols}


def separation_text(separation: Separation, printer: Printer | None = None) -> str:
    left, right, given, over, under = (", ".join((printer or Printer()).variables(names)) for names in separation)
    cuts = [f"{side} {names}" for side, names in (("into", over), ("out of", under)) if names]
    graph = f"G without edges {' or '.join(cuts)}" if cuts else "G"
    if isinstance(separation, InContext):
        context = (printer or Printer()).context(separation.context)
        edges = listing(f"{quote(tail)} -> {quote(head)}" for tail, head in separation.absent)
        graph += f", where {context or 'every context'} removes {edges}"
    return f"({left} ⊥ {right}{given and ' | '}{given}) in {graph}"
