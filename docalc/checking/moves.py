"""Proving by hand: the moves that lead on from a line, each of them judged by the kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from docalc import limits
from docalc.checking.proving import proof_of
from docalc.checking.term_rules import EFFECTS, REWRITES, Site
from docalc.errors import DocalcError, ProofError, counted, listing
from docalc.expr.places import term_places
from docalc.expression import Expression, ExpressionLike, resolve
from docalc.graph.graph import Graph, GraphLike, Names, as_graph, as_names
from docalc.graph.paths import Path
from docalc.kernel.binding import MOST_PARTS, Place, part_at, replace_at
from docalc.kernel.errors import Rejected
from docalc.kernel.problem import Problem
from docalc.kernel.proof import Chain, Separation, Step
from docalc.kernel.rules import rules_for
from docalc.kernel.terms import Expr, Symbol, Term
from docalc.proof.proof import Proof
from docalc.search.draft import Draft
from docalc.search.rejections import explained
from docalc.syntax.printer import printed, separation_text

MOST_NODES = 1_000  # each is tried by a walk over the others
MOST_CANDIDATES = 5_000  # terms times nodes, in one list of moves


@dataclass(frozen=True, eq=False)
class Progress:
    """A proof in the making: its query, its steps so far, and the line that they lead to."""

    problem: Problem[Graph]
    line: Expr
    steps: tuple[Step, ...] = ()
    rewritten: tuple[Term, ...] = ()  # the term that each step was made on

    @cached_property
    def terms(self) -> list[tuple[Place, Term]]:
        return term_places(self.line)

    @property
    def done(self) -> bool:
        return all(map(self.problem.gives, self.line.terms()))


class Move:
    """One rule or axiom, applied to one term of a line. Pass a legal move to `moves` or `hint` to go on from it.

    Attributes:
        rule: "rule 1", "rule 2", "rule 3", "total probability", "marginalisation", "chain rule", "conditioning",
            "expectation" or "algebra".
        term: The term that the move is made on.
        position: Which term of the line that is, counted from 0 and from the left.
        variables: The variables that it moves.
        legal: Whether the kernel accepts the move.
        separation: The separation that a rule of do-calculus needs, whether or not it holds.

    >>> (move,) = dc.moves("P(Y | do(X))", "X -> Y", rule=2)
    >>> move.line, move.reason, move.done
    (P(Y | X), '(Y ⊥ X) in G without edges out of X', True)
    """

    def __init__(self, start: Progress, position: int, chosen: Sequence[Symbol], step: Step) -> None:
        self._start, self._step = start, step
        self.rule, self.position, self.term = step.rule, position, Expression(start.terms[position][1])
        self.variables = tuple(symbol.variable + "'" * symbol.primes for symbol in chosen)
        self.separation: Separation | None = None
        try:
            self.separation, self.legal = self._check(), True
        except Rejected as fault:
            self.separation = next((part for part in fault.parts if isinstance(part, Separation)), None)
            self.legal = False

    def _check(self) -> Separation | None:
        problem, before = self._start.problem, part_at(self._start.line, self._step.place)
        return rules_for(problem, ())[self.rule](problem.graph.admg, before, self._step)

    @cached_property
    def _explanation(self) -> tuple[str, Path | None]:
        """Worked out on demand, since most illegal moves are never shown and their paths can be long."""
        try:
            with explained(self._start.problem.graph):
                self._check()
        except ProofError as error:
            return str(error), error.path
        return separation_text(self.separation) if self.separation else "", None

    @property
    def reason(self) -> str:
        """The separation that allows a rule, or why the move is not legal. It is empty for an axiom."""
        return self._explanation[0]

    @property
    def path(self) -> Path | None:
        """The open path that forbids the move, or None."""
        return self._explanation[1]

    @cached_property
    def line(self) -> Expression:
        """The whole line after the move. Unless the move is legal, it does not follow from the line before."""
        return Expression(replace_at(self._start.line, self._step.place, self._step.after))

    @property
    def done(self) -> bool:
        """Whether the move is legal and leaves no do() and no latent variable."""
        return self.legal and self._end.done

    @cached_property
    def proof(self) -> Proof:
        """The checked proof from the first line up to this move. Raises ProofError if the move is not legal."""
        problem = self._end.problem
        return proof_of(problem.graph, problem.query, (Chain(problem.query, self._end.steps),))

    @cached_property
    def _end(self) -> Progress:
        if not self.legal:
            raise ProofError(self.reason, self.path)
        start, term = self._start, self._start.terms[self.position][1]
        return Progress(start.problem, self.line.expr, (*start.steps, self._step), (*start.rewritten, term))

    def __repr__(self) -> str:
        action = f"{self.rule}{' on ' * bool(self.variables)}{', '.join(self.variables)} in {self.term}"
        return f"{action} gives {self.line}" if self.legal else f"{action} is not legal: {self.reason}"


def moves(
    line: ExpressionLike | Move,
    graph: GraphLike | None = None,
    *,
    term: ExpressionLike | int | None = None,
    rule: int | str | None = None,
    variables: Names | None = None,
    illegal: bool = False,
) -> list[Move]:
    """The moves that lead on from a line: each rule of do-calculus and each axiom, on each term and each variable.

    The role that a variable has in the term decides the direction. For example, rule 1 deletes an observation that the
    term has and inserts one that it lacks, and the chain rule splits off an outcome and joins a condition.

    Args:
        line: An expression to start from, or the last move of a proof in the making.
        graph: A Graph, its text or its file. A move brings its own.
        term: Only the moves on this term: its text, or its position from 0.
        rule: Only those by this rule: 1, 2, 3, or the name of an axiom as in `Move`.
        variables: Move these together, in place of each variable on its own. X' inserts X at the value X'.
        illegal: Also list the moves that the graph forbids, each with its open path.

    >>> graph = "Z -> X -> Y; Z -> Y"
    >>> (first,) = dc.moves("P(Y | do(X))", graph, rule="total probability")
    >>> dc.moves(first, term=1, rule=3, variables="X")
    [rule 3 on X in P(Z | do(X)) gives Σ_{Z} P(Y | do(X), Z) P(Z)]
    >>> print(dc.moves("P(Y | do(X))", graph, rule=2, illegal=True)[0].path)
    X <- Z -> Y
    """
    start = progress_of(line, graph)
    graph, names = start.problem.graph, [*REWRITES] if rule is None else [rule_name(rule)]
    terms = _picked(start, term)
    if variables is None:
        limits.require(len(graph.nodes), MOST_NODES, "nodes to try each in a move", "Pick some variables=.")
        count = len(terms) * len(graph.nodes)
        limits.require(count, MOST_CANDIDATES, "pairs of a term and a variable", "Pick a term= or some variables=.")
    chosen = None if variables is None else _symbols(graph, variables)
    found = [move for position in terms for move in moves_on(start, position, names, chosen)]
    if not found and rule is not None and chosen:
        name = names[0].capitalize() if names[0] != "chain rule" else "The chain rule"
        shown = listing(symbol.variable for symbol in chosen)
        raise DocalcError(f"{name} {EFFECTS[names[0]]}, and no term here has {shown} in a role that fits.")
    return [move for move in found if move.legal or illegal]


def progress_of(line: ExpressionLike | Move, graph: GraphLike | None) -> Progress:
    if isinstance(line, Move):
        if graph is not None and as_graph(graph) != line._start.problem.graph:
            raise DocalcError("The move was made in another graph. Leave out the graph, or start from move.line.")
        return line._end
    if graph is None:
        raise DocalcError("An expression needs its graph.")
    graph = as_graph(graph)
    graph.admg  # noqa: B018 (a pattern is refused here)
    query = resolve(line, graph)
    limits.require(query.size, MOST_PARTS, "variables in the expression")
    return Progress(Problem(query, graph), query)


def rule_name(rule: int | str) -> str:
    text = " ".join(str(rule).lower().replace("marginaliz", "marginalis").split())
    if (name := text if text in REWRITES else f"rule {text}") not in REWRITES:
        axioms = listing([*REWRITES][3:])
        raise DocalcError(f"There is no rule {rule!r}. The rules are 1, 2 and 3, and the axioms are {axioms}.")
    return name


def moves_on(start: Progress, position: int, names: Sequence[str], chosen: Sequence[Symbol] | None) -> Iterator[Move]:
    """The moves on one term, legal or not: those on the chosen variables, or else those on each variable."""
    graph, (place, term) = start.problem.graph, start.terms[position]
    whole, own = Site(start.line, place, term), term.variables()
    primed = [symbol for symbol in dict.fromkeys(whole.bound) if symbol.primes and symbol.variable not in own]
    choices = [chosen] if chosen else [[], *([each] for each in sorted([*map(Symbol, graph.nodes), *primed]))]
    sites = [Site(start.line, place, term, each) for each in choices]
    for name in names:
        for site in sites:
            # A sum names its own symbols, so only the three rules tell X' from X.
            repeats = not chosen and not name.startswith("rule") and any(each.primes for each in site.chosen)
            if repeats or not (rewritten := REWRITES[name](site)):
                continue
            draft = Draft(graph.admg, start.line)
            draft.rewrite_at(*rewritten, name)
            yield Move(start, position, site.chosen, *draft.steps)


def require_ordinary(term: Term) -> None:
    if not term.distinct:
        raise DocalcError(
            f"The three rules do not apply to {printed(term)}, which has a subscript or names a variable twice."
            " Type its derivation, and have check_derivation check it."
        )


def _picked(start: Progress, term: ExpressionLike | int | None) -> list[int]:
    """The positions of the terms that the user means."""
    terms = [each for _, each in start.terms]
    if isinstance(term, int):
        if not 0 <= term < len(terms):
            raise DocalcError(f"There is no term {term}. The line has {counted(len(terms), 'term')}, counted from 0.")
        positions = [term]
    else:
        chosen = None if term is None else resolve(term, start.problem.graph)
        positions = [position for position, each in enumerate(terms) if chosen in (None, each)]
        if chosen is not None and not positions:
            raise DocalcError(f"{printed(chosen)} is not a term of {printed(start.line)}.")
    if positions and not any(terms[position].distinct for position in positions):
        require_ordinary(terms[positions[0]])
    return [position for position in positions if terms[position].distinct]


def unprimed(typed: str, graph: Graph) -> str:
    """The name without the primes that stand for another value. A name may also end in primes of its own."""
    bare = typed.rstrip("'")
    return max((name for name in graph.nodes if typed.startswith(name) and name.startswith(bare)), default=bare)


def _symbols(graph: Graph, variables: Names) -> list[Symbol]:
    symbols: dict[str, Symbol] = {}
    for typed in as_names(variables):
        name = unprimed(typed, graph) if isinstance(typed, str) else typed
        symbol = Symbol(graph.name(name), len(typed) - len(name))
        limits.require(symbol.primes, limits.PRIMES, "primes")
        symbols.setdefault(symbol.variable, symbol)
    if not symbols:
        raise DocalcError("Name the variables that the rule should move.")
    return [*symbols.values()]
