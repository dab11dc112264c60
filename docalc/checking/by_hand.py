"""Applying one rule of do-calculus by hand."""

from docalc import limits
from docalc.errors import DocalcError, listing
from docalc.expr.places import term_places
from docalc.expression import Expression, ExpressionLike, resolve
from docalc.graph.graph import GraphLike, Names, as_graph, as_names
from docalc.kernel.binding import MOST_PARTS, replace_at
from docalc.kernel.contexts import check_rule_in_context
from docalc.kernel.do_calculus import RULES
from docalc.kernel.proof import Step
from docalc.kernel.terms import Event, Term, plain
from docalc.search.rejections import explained
from docalc.syntax.printer import printed


def apply_rule(
    rule: int | str,
    expression: ExpressionLike,
    graph: GraphLike,
    variables: Names,
    term: ExpressionLike | None = None,
) -> Expression:
    """The expression after rule 1, 2 or 3 has moved the variables in one term, in whichever direction fits.

    Raises ProofError, whose `path` is the open path, if the graph forbids the step.

    Args:
        rule: 1 deletes observations or inserts them, 3 does so for actions, and 2 exchanges one role for the other.
        expression: The line to rewrite.
        graph: A Graph, its text or its file.
        variables: The variables to move.
        term: The term to rewrite, where several fit.

    >>> apply_rule(2, "Σ_Z P(Y | do(X), Z) P(Z)", "Z -> X -> Y; Z -> Y", "X")
    Σ_{Z} P(Y | X, Z) P(Z)
    """
    name = str(rule).lower() if str(rule).lower() in RULES else f"rule {rule}"
    if name not in RULES:
        raise DocalcError(f"There is no rule {rule!r}. The rules are 1, 2 and 3.")
    graph = as_graph(graph)
    line = resolve(expression, graph)
    limits.require(line.size, MOST_PARTS, "variables in the expression")
    names = list(dict.fromkeys(map(graph.name, as_names(variables))))
    if not names:
        raise DocalcError("Name the variables that the rule should move.")
    chosen = None if term is None else resolve(term, graph)
    terms = [(place, node) for place, node in term_places(line) if chosen in (None, node)]
    if chosen is not None and not terms:
        raise DocalcError(f"{printed(chosen)} is not a term of {printed(line)}.")
    moves = [(place, node, after) for place, node in terms if (after := _moved(name, node, names))]
    if not moves:
        raise DocalcError(f"Rule {name[-1]} {RULES[name]}, and no term here has {listing(names)} in a role that fits.")
    if len({node for _, node, _ in moves}) > 1:
        raise DocalcError(f"The rule fits {listing(printed(node) for _, node, _ in moves)}. Pick one with term=.")
    place, before, after = moves[0]
    with explained(graph):
        check_rule_in_context(graph, before, Step(name, place, after))
    return Expression(replace_at(line, place, after))


def _moved(rule: str, term: Term, names: list[str]) -> Term | None:
    def split(events: tuple[Event, ...]) -> tuple[list[Event], list[Event]]:
        return [e for e in events if e.variable in names], [e for e in events if e.variable not in names]

    (acted, do), (seen, given) = split(term.do), split(term.given)
    new = [plain(name) for name in names if name not in term.variables()]
    options = {  # the events that move, and the actions and observations afterwards
        "rule 1": [(seen, do, given), (new, do, given + new)],
        "rule 2": [(acted, do, acted + given), (seen, do + seen, given)],
        "rule 3": [(acted, do, given), (new, do + new, given)],
    }
    for moving, *conditions in options[rule]:
        if moving and len(moving) == len(names):
            return type(term)(term.outcome, *conditions)
    return None
