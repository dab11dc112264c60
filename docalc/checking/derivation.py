"""Checking a derivation that a person typed."""

from docalc.checking.brackets import bracketed
from docalc.checking.equivalence import compare, read_side
from docalc.checking.proving import Chains, proof_of
from docalc.checking.strict import moves_of, require_citation, require_one_move, substitution
from docalc.errors import ProofError, Undecided
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.proof import Chain, Step
from docalc.kernel.terms import Expr, Term
from docalc.proof.proof import Proof
from docalc.search.assumptions import Assume, read_assumptions
from docalc.syntax.derivations import Side, read_derivation

Results = dict[Expr, Proof]  # the earlier chains, by their subjects


def check_derivation(text: str, graph: GraphLike, strict: bool = False, *, assume: Assume = None) -> Proof:
    """The checked proof behind a chain of equal expressions, one to a line, with any skipped steps filled in.

    An equation with a new left side starts another chain, and the last chain is the theorem.

    A wrong line raises ProofError, with the open path or a refuting model. One that is neither proved nor refuted
    raises Undecided, after the later lines have been checked.

    Args:
        text: The derivation, with one expression or equation to a line.
        graph: A Graph, its text or its file.
        strict: Also raise ProofError for a line that takes several moves, or whose remark cites the wrong rule.
        assume: One assumption or several, as for `identify`.

    >>> len(dc.check_derivation("P(Y | do(X)) = Σ_Z P(Y | X, Z) P(Z)", "Z -> X -> Y; Z -> Y").steps)
    3
    >>> dc.check_derivation("P(Y | do(X)) = P(Y | X)  # rule 2", "X -> Y", strict=True).formula
    P(Y | X)
    """
    graph = as_graph(graph, cyclic=True)
    written = read_derivation(text, graph, read_side)
    assumptions = read_assumptions(assume, graph, asked=[side.expr for sides in written for side in sides])
    undecided: list[str] = []
    results: Results = {}
    proofs = []
    for sides in written:
        query, chains = _chain(sides, graph, assumptions, undecided, results if strict else None)
        proofs.append(chains)
        if strict and chains and not undecided:
            results[query] = proof_of(graph, query, chains, assumptions)
    if undecided:
        raise Undecided("\n".join(undecided))
    for earlier in reversed(proofs[:-1]) if chains else ():
        # Each chain stands on its own, so an earlier one that would repeat a subject is checked but left out.
        if {chain.subject for chain in earlier}.isdisjoint([chain.subject for chain in chains]):
            chains = earlier + chains
    return proof_of(graph, query, chains, assumptions)


def _chain(
    sides: list[Side], graph: Graph, assumptions: Assumptions, undecided: list[str], results: Results | None
) -> tuple[Expr, Chains]:
    """The subject, and its chain after those of its lemmas. Lines that are not proved are added to `undecided`.

    With `results`, the lines are graded.
    """
    (previous, query, _), *rest = sides
    lemmas: dict[Expr, Chain] = {}
    steps: list[Step] = []
    line = query
    for side in rest:
        number = side.number
        claim = f"line {previous}" if previous != number else "the side before it"
        verdict = compare(
            line, side.expr, graph, assumptions, (claim, f"line {number}" if previous != number else "the new side")
        )
        if verdict.status == "different":
            reason = verdict.reason[0].upper() + verdict.reason[1:]
            message = f"Line {number} does not follow from {claim}.\n    {bracketed(line)}\n  ≠ {bracketed(side.expr)}"
            raise ProofError(f"{message}\n{reason}", verdict.path, verdict.model)
        proof = verdict.proof if results is None else _graded(graph, assumptions, line, side, verdict.proof, results)
        *needed, own = (proof and _chains_of(proof)) or [Chain(line, ())]
        if any(chain.subject == query or lemmas.setdefault(chain.subject, chain) != chain for chain in needed):
            undecided.append(
                f"Line {number} follows from {claim}, but only by a lemma whose subject this proof already has."
                " Add a line between them."
            )
        elif proof is None:
            undecided.append(
                f"Line {number} may or may not follow from {claim}: {verdict.reason} Add a line between them."
            )
        heading = f"Line {number}" + (f", which takes {len(own.steps)} steps" if len(own.steps) > 1 else "")
        steps += [step._replace(heading="" if i else heading) for i, step in enumerate(own.steps)]
        # The next line's places count in this one as the steps left it.
        previous, line = number, proof.formula.expr if proof else side.expr
    return query, (*lemmas.values(), Chain(query, tuple(steps))) if steps else ()


def _graded(
    graph: Graph, assumptions: Assumptions, line: Expr, side: Side, proof: Proof | None, results: Results
) -> Proof | None:
    """The line's proof, if it is one move or only puts in earlier results, and cites no other rule."""
    moves = moves_of(proof) if proof else []
    if (not proof or len(moves) > 1) and (substituted := _substituted(graph, assumptions, line, side.expr, results)):
        proof, moves = substituted, moves_of(substituted)
    else:
        require_one_move(moves, side.number)
    if proof:
        require_citation(moves, side.number, side.remark, graph)
    return proof


def _substituted(graph: Graph, assumptions: Assumptions, line: Expr, side: Expr, results: Results) -> Proof | None:
    if not (draft := substitution(line, side, {each: proof.formula.expr for each, proof in results.items()})):
        return None
    lemmas: dict[Expr, Chain] = {}
    for instance in filter(None, [step.instance for step in draft.steps]):
        for chain in _chains_of(results[instance.lemma]):
            lemmas.setdefault(chain.subject, chain)
    steps = tuple(draft.steps)
    if own := lemmas.pop(line, None):  # no two chains share a subject, so this one goes on from the earlier one
        steps = own.steps + steps[1:] if isinstance(line, Term) else ()
    try:
        return proof_of(graph, line, (*lemmas.values(), Chain(line, steps)), assumptions) if steps else None
    except ProofError:  # two of the results have different lemmas about one subject
        return None


def _chains_of(proof: Proof) -> Chains:
    return proof.answer.evidence.cases[0].chains
