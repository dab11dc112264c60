"""Grading a line of homework: it makes one move, and the rule that it cites is the one that it uses."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations, islice

from docalc.checking.citations import cited_names, cited_rules
from docalc.errors import DocalcError, ProofError, listing
from docalc.expr.digest import alike
from docalc.expr.places import places, term_places
from docalc.graph.graph import Graph
from docalc.kernel.axioms import AXIOMS, mean, quotient_rule, sum_rule
from docalc.kernel.binding import replace_at, substitute
from docalc.kernel.do_calculus import RULES
from docalc.kernel.graph import numbered
from docalc.kernel.proof import Instance, Line, Step
from docalc.kernel.terms import Expr, Product, Ratio, Sum, product
from docalc.proof.proof import Proof
from docalc.search.draft import Draft
from docalc.search.instances import instance_of
from docalc.search.normal_form import axiom_witness
from docalc.search.rewrites import axiom_name
from docalc.syntax.printer import READABLE, printed, separation_text

_MOST_TRIES = 200  # of parts that one term may have become, and of lines that substitution leads to
_MOST_SHOWN = 12


def moves_of(proof: Proof) -> list[Line]:
    """The proof's steps as a reader counts them. An axiom may bring its algebra along, and order is no move."""
    lines = [line for line in proof.lines if line.rule != "lemma" and not alike(line.before, line.after)]
    if any(line.rule in {*AXIOMS, "states"} - {"algebra"} for line in lines):
        lines = [line for line in lines if line.rule != "algebra"]
    if len(lines) > 1 and _changes_only_evidence(proof.query.expr, proof.formula.expr):
        # Conditional exchangeability is one move, which the kernel checks as a rule about do().
        separations = [line for line in lines if line.rule not in ("consistency", "exclusion", "intervention")]
        lines = separations if len(separations) == 1 and separations[0].separation else lines
    return [move for line in lines for move in (_apart(line) if line.rule in AXIOMS else [line])]


def require_one_move(moves: list[Line], number: int) -> None:
    if len(moves) > 1:
        shown = [f"\n  {move.rule}: {printed(move.before)} = {printed(move.after)}" for move in moves[:_MOST_SHOWN]]
        raise ProofError(
            f"Line {number} is right, but it takes {len(moves)} moves. Write a line for each."
            + "".join(shown)
            + "\n  ..." * (len(moves) > _MOST_SHOWN)
        )


def require_citation(moves: list[Line], number: int, remark: str, graph: Graph) -> None:
    """Every rule of do-calculus that the remark cites must be used. If it cites only others, one of those must."""
    used = {move.rule for move in moves} or {"algebra"}
    if any(move.rule in AXIOMS and _divides_by_sum(move.before) != _divides_by_sum(move.after) for move in moves):
        used.add("Bayes' rule")  # with total probability below the bar
    rules, names = cited_rules(remark, graph.nodes), cited_names(remark)
    wrong = [rule for rule in rules if rule not in used] if rules else [*names]
    if not wrong or (not rules and any(used & steps for steps in names.values())):
        return
    message = f"Line {number} cites {listing(wrong)}, but "
    if not moves:
        raise ProofError(message + "it only repeats the line before.")
    message += f"it follows by {listing(dict.fromkeys(move.rule for move in moves))}"
    if len(moves) == 1 and (separation := moves[0].separation):
        message += f": {separation_text(separation)}"
    raise ProofError(message + "." + "".join(f" Rule {rule[-1]} {RULES[rule]}." for rule in wrong if rule in RULES))


def substitution(line: Expr, side: Expr, results: Mapping[Expr, Expr]) -> Draft | None:
    """The steps, if the side is the line with earlier results put in for their subjects, and some algebra."""
    graph = numbered([], [], [])  # these steps read no graph, and the real one may have a cycle
    drafts, seen = [Draft(graph, line)], {line}
    for draft in drafts:
        with suppress(DocalcError):  # too large a step
            if draft.steps and axiom_witness(draft.line, side, "algebra") is not None:
                if not alike(draft.line, side):
                    draft.rewrite_at((), side, "algebra")
                return draft
        for place, part in places(draft.line) if draft.line.size <= READABLE else ():
            if not (instance := Instance(part, ()) if part in results else instance_of(results, part)):
                continue
            result = substitute(results[instance.lemma], dict(instance.values))
            if (changed := replace_at(draft.line, place, result)) not in seen and len(drafts) < _MOST_TRIES:
                seen.add(changed)
                drafts.append(longer := Draft(graph, line))
                for step in (*draft.steps, Step("lemma", place, result, instance=instance)):
                    longer.add(step)
    return None


def _changes_only_evidence(before: Expr, after: Expr) -> bool:
    """Whether the lines differ in one counterfactual term, which gains or loses conditions."""
    changed = sorted(set(before.terms()) ^ set(after.terms()), key=lambda term: len(term.given))
    if len(changed) != 2:
        return False
    short, long = changed
    same = short.counterfactual and type(short)(short.outcome, short.do, long.given) == long
    return same and set(short.given) < set(long.given)


def _apart(line: Line) -> list[Line]:
    """A step by the axioms as two, if it does all that one identity does to one term, and more elsewhere."""
    for start, end in ((line.before, line.after), (line.after, line.before)) if line.after.size <= READABLE else ():
        for place, term in term_places(start):
            for part in islice(_new_parts(end, start), _MOST_TRIES) if term not in end.terms() else ():
                if any(identity(term, part) for identity in (sum_rule, quotient_rule, mean)):
                    middle = replace_at(start, place, part)
                    if (rest := axiom_name(middle, end)) != "algebra":
                        halves = [(term, part, axiom_name(term, part)), (middle, end, rest)]
                        if start is not line.before:
                            halves = [(after, before, rule) for before, after, rule in reversed(halves)]
                        return [line._replace(before=before, after=after, rule=rule) for before, after, rule in halves]
    return [line]


def _new_parts(end: Expr, start: Expr) -> Iterator[Expr]:
    old = set(start.parts())
    for part in end.parts():
        if part not in old and part.children:
            yield part
            if isinstance(part, Product):
                yield from map(product, combinations([each for each in part.children if each not in old], 2))


def _divides_by_sum(side: Expr) -> bool:
    return any(isinstance(part, Ratio) and isinstance(part.children[1], Sum) for part in side.parts())
