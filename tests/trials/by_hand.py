"""`equivalent`, typed derivations and moves: what is accepted must be true, and what is refuted false."""

import re
from itertools import pairwise

from linear_models import Linear
from steps import chains
from structural import Structural
from trees import tree
from trials.judges import differ, is_formula, read_model

import docalc as dc

# Each changes one place, and mostly makes the line false.
_SLIPS = [
    (r"do\(([^()]*)\)", r"\1"),
    (r", [A-Z]\w*'*(=\d)?(?=[,)\]}])", ""),
    (r"(?<=\| )[A-Z]\w*'*(=\d)?, ", ""),
    (r"(?<=\| )([A-Z]\w*'*(=\d)?)(?=[,)\]])", r"do(\1)"),
    (r" \| [^()\[\]]*(?=[)\]])", ""),
    (r"_\{\w+=\d\}", ""),
    (r"P\([^()]*\) (?=[PEΣ])", ""),
    ("=0", "=1"),
    ("=1", "=0"),
    ("'", ""),
    (" - ", " + "),
    (r" \+ ", " - "),
    (" / ", " "),
    (">=", ">"),
    ("Effect", "Coef"),
]


def slipped(rng, line, graph):
    line = str(line)
    slips = [*_SLIPS, (rf"\b{rng.choice(graph.nodes)}\b", rng.choice(graph.nodes))]
    found = [(match, new) for old, new in slips for match in [*re.finditer(old, line)][: rng.randint(1, 6)][-1:]]
    if not found:
        return f"{line} / 2"
    match, new = rng.choice(found)
    return line[: match.start()] + match.expand(new) + line[match.end() :]


def _whole_model(question):
    """A line may name a latent variable, so the model keeps those too."""
    (model,) = question.models
    model.observed, model._joints = question.graph.nodes, {}
    return model


def _true_lines(question):
    """The query, and the lines of its proof."""
    try:
        proof = dc.identify(question.query, question.graph, **question.options).proof
    except dc.DocalcError:
        proof = None
    steps = chains(proof)[-1] if proof and proof.steps and proof.formula.size < 80 else []
    return [question.query, *(str(step.right) for step in steps)]


def _can_judge(model, lines):
    """A linear model has numbers for means at given values, for covariances and for slopes."""
    return not isinstance(model, Linear) or not any(tree(line).free or re.search(r"P\(|Σ", line) for line in lines)


def _refutes(built, question, one, other):
    """Whether a model shows a difference: the one that docalc built, or for counterfactuals the question's own."""
    if isinstance(built, dc.LinearModel) or not any(t.counterfactual for e in (one, other) for t in tree(e).terms()):
        assert differ(read_model(built, question.graph), one, other), (one, other)
        return True
    graph, _, (model,), options = question
    # The question's model has few response functions, and a third state for one variable alone.
    others = [] if options or graph.states else [(name, 3 + seed) for seed, name in enumerate(graph.nodes * 2)]
    richer = (Structural(graph, seed, [name], 8) for name, seed in others)
    return differ(model, one, other) or any(differ(each, one, other) for each in richer)


def equivalent(question, rng):
    (graph, query, _, options), model = question, _whole_model(question)
    lines = _true_lines(question)
    one, other = rng.choice([query, *lines]), rng.choice(lines)
    true = len(lines) > 1 and rng.random() < 0.4
    one, other = rng.sample([one, other if true else slipped(rng, other, graph)], 2)
    try:
        verdict = dc.equivalent(one, other, graph, assume=options.get("assume"))
    except dc.DocalcError as error:
        assert not true and not isinstance(error, dc.ProofError), (one, other, error)
        return "refused"
    assert not true or verdict.status != "different", (one, other)
    if not _can_judge(model, [one, other]):
        return f"{verdict.status}, which no judge confirms"
    if verdict.status == "equivalent":
        assert not differ(model, one, other), (one, other)
    if verdict.status == "different" and not _refutes(verdict.model, question, one, other):
        return "different, which no judge confirms"
    return verdict.status


def derivation(question, rng):
    (graph, _, _, options), model = question, _whole_model(question)
    lines = _true_lines(question)
    strict, start = rng.random() < 0.3, rng.randrange(len(lines))
    lines = [lines[max(start - 1, 0)], *lines[start :: 1 if strict else rng.choice([1, 2, 3])][:3]]
    true = start > 0 and rng.random() < 0.4
    if not true:
        place = rng.randrange(len(lines))
        lines[place] = slipped(rng, lines[place], graph)
    try:
        proof = dc.check_derivation("\n= ".join(lines), graph, strict, assume=options.get("assume"))
    except dc.Undecided:
        return "undecided"
    except dc.ProofError as error:
        if error.model is None:
            assert strict and "is right, but" in str(error), (lines, error)
            return "too many moves"
        assert not true, (lines, error)
        number = int(re.match(r"Line (\d+)", str(error))[1])
        pair = lines[number - 2 : number]
        confirmed = _can_judge(model, pair) and _refutes(error.model, question, *pair)
        return "rejected" + ", which no judge confirms" * (not confirmed)
    except dc.DocalcError as error:
        assert not true, (lines, error)
        return "refused"
    if not _can_judge(model, lines):
        return "accepted, which no judge confirms"
    assert not any(differ(model, lines[0], line) for line in (*lines[1:], proof.formula)), lines
    return "accepted"


def moves(question, rng):
    """A few random legal moves, and then the hints, which must end at a formula if the query has one."""
    (graph, query, *_), model = question, _whole_model(question)
    line, on, joined = query, graph, set(map(frozenset, [*graph.directed, *graph.bidirected]))
    try:
        dc.moves(query, graph, rule=1)
    except dc.DocalcError as error:
        assert "names a variable twice" in str(error), error
        return "refused"
    for _ in range(rng.randrange(4)):
        terms = (tree(query) if on else line.line.expr).terms()
        found = dc.moves(line, on, term=rng.randrange(len(terms)), illegal=True) if terms else []
        for move in rng.sample(found, min(len(found), 3)):
            if move.legal:
                assert is_formula(model, query, move.line), move
                line, on = move, None
            elif move.path:
                assert set(map(frozenset, pairwise(move.path.nodes))) <= joined, move
    for _ in range(200):
        try:
            move = dc.hint(line, on)
        except dc.DocalcError as error:
            assert not isinstance(error, dc.ProofError), error
            terms = tree(query).terms()
            assert not on or not all(dc.identify(dc.Expression(t), graph.replace(absent={})) for t in terms), error
            return "no hint"
        if move is None:
            end = tree(query) if on else line.proof.formula.expr
            assert is_formula(model, query, end) and not any(term.do for term in end.terms())
            assert graph.latent.isdisjoint(name for term in end.terms() for name in term.variables())
            return "done"
        assert move.legal
        line, on = move, None
    raise AssertionError("The hints do not end.")
