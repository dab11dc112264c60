"""Proving by hand. The page keeps the list of its moves, and each request replays them."""

import json
from collections import defaultdict
from collections.abc import Sequence

from docalc import limits
from docalc.checking import hints
from docalc.checking.moves import Move, Progress, moves, progress_of
from docalc.checking.term_rules import EFFECTS
from docalc.errors import DocalcError, listing
from docalc.graph.graph import Graph
from docalc.kernel.terms import Term
from docalc.render.html_printer import HtmlPrinter, sentence_html
from docalc.web import fields
from docalc.web.fields import Reply, Request, list_of, number_of, object_of, query_of, reading, text_of
from docalc.web.marks import separation_marks
from docalc.web.typesetting import document_html

MOST_MOVES = 500
_RARE = ("expectation", "algebra")  # offered only where they fit


def moves_of(request: Request) -> list[Request]:
    """Each has the position of its "term", its "rule" and its "variables". They travel as text, like every field."""
    try:
        listed = list_of({"moves": json.loads(text_of(request, "moves") or "[]")}, "moves", dict)
    except (ValueError, RecursionError):
        raise DocalcError("The moves in this link are damaged. Start the proof again.") from None
    limits.require(len(listed), MOST_MOVES, "moves")
    return listed


def moves_text(listed: list[Request]) -> str:
    return json.dumps(listed, separators=(",", ":")) if listed else ""


class Replay:
    """The moves of a request, as far as they hold. A change to the graph or the query may stop them early."""

    def __init__(self, request: Request) -> None:
        self.graph: Graph = fields.unrolled_graph_of(request)
        self.query = query_of(request)
        if self.graph.kind != "dag" or self.graph.undirected or self.graph.cycle:
            raise DocalcError("A proof by hand needs a DAG: a graph with no cycle, whose edges are all → or ↔.")
        with reading("query", self.query):
            terms = [term for _, term in progress_of(self.query, self.graph).terms]
        if not (terms and all(term.distinct for term in terms)):
            raise DocalcError("A proof by hand starts from probabilities or means, with do() in place of subscripts.")
        self.made: list[Move] = []
        self.stopped: Reply | None = None
        for number, asked in enumerate(moves_of(request), 1):
            before = f"Move {number} no longer holds, so the proof stops before it. "
            try:
                move = self.next(asked)
            except DocalcError as error:
                self.stopped = {"html": sentence_html(f"{before}{error}"), "marks": None}
                break
            if not move.legal:
                self.stopped = _refusal(move, before)
                break
            self.made.append(move)

    @property
    def line(self) -> Move | str:
        return self.made[-1] if self.made else self.query

    @property
    def progress(self) -> Progress:
        return progress_of(self.line, self.graph)

    def next(self, asked: Request) -> Move:
        position, rule, variables = int(number_of(asked, "term")), text_of(asked, "rule"), list_of(asked, "variables")
        if not variables and rule != "algebra":
            raise DocalcError("Pick the variables to move.")
        found = moves(self.line, self.graph, term=position, rule=rule, variables=variables or None, illegal=True)
        if not found:
            raise DocalcError("Nothing cancels against this term.")
        return found[0]


def as_request(move: Move) -> Request:
    return {"term": move.position, "rule": move.rule, "variables": [*move.variables]}


def _refusal(move: Move, before: str = "") -> Reply:
    marks = move.separation and separation_marks(move.separation, move.path)
    reason = sentence_html(move.reason[:1].upper() + move.reason[1:])
    if move.separation and move.path:
        needed = HtmlPrinter().separation(move.separation)
        reason = f"{move.rule.capitalize()} needs {needed}, but the path {sentence_html(str(move.path))} is open."
    return {"html": before + reason, "marks": marks}


class _Picker(HtmlPrinter):
    """Prints a line with each term as a button."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._positions = defaultdict(list)  # a shared term stands in several places
        for position, (_, term) in enumerate(progress.terms):
            self._positions[id(term)].append(position)

    def term(self, term: Term, outcome: Sequence[str], conditions: Sequence[str]) -> str:
        text, positions = super().term(term, outcome, conditions), self._positions[id(term)]
        return f'<button type="button" data-term="{positions.pop(0)}">{text}</button>' if positions else text


def hand(request: Request) -> Reply:
    """The lines so far, and the rules and variables on offer for one "term": by default the first with a do()."""
    if not query_of(request):
        return {"line": None}
    replay = Replay(request)
    progress, made = replay.progress, replay.made
    unfinished = [position for position, (_, term) in enumerate(progress.terms) if not progress.problem.gives(term)]
    position = next(iter(unfinished), 0) if request.get("term") is None else int(number_of(request, "term"))
    with reading("query"):
        offered = moves(replay.line, replay.graph, term=position, illegal=True)
    fits = {rule: [name for move in offered if move.rule == rule for name in move.variables] for rule in EFFECTS}
    rules = [rule for rule in EFFECTS if rule not in _RARE or any(move.rule == rule for move in offered)]
    own = progress.terms[position][1].variables()
    names = sorted({*replay.graph.nodes}.union(*fits.values()), key=lambda name: (name not in own, name))
    return {
        "html": document_html(made[-1].proof.document(), replay.graph) if made else "",
        "line": _Picker(progress).line(progress.line, progress.problem.query.free),
        "done": progress.done,
        "note": _unused(request, replay.graph),
        "hidden": _hidden(progress),
        "stopped": replay.stopped,
        "back": moves_text([*map(as_request, made if replay.stopped else made[:-1])]),
        "term": position,
        "rules": [_offer(rule, fits[rule], own) for rule in rules],
        "variables": names,
    }


def _unused(request: Request, graph: Graph) -> str:
    """What the tab Answer takes into account, and a proof by hand does not."""
    words = {"sources": "the sources", "missing": "the missing values", "assume": "the assumptions"}
    unused = [word for field, word in words.items() if fields.entries(request, field)]
    unused += ["the mark selected"] * bool(graph.selected) + ["the contexts"] * bool(graph.absent)
    return f"A proof by hand rests on the edges alone, and so leaves out {listing(unused)}." if unused else ""


def _hidden(progress: Progress) -> str:
    """Why a line without do() is not yet the end."""
    latent = sorted(progress.problem.graph.latent & progress.line.variables())
    if not latent or any(term.do for _, term in progress.terms):
        return ""
    return f"No do() is left, but the data do not have {listing(latent)}. A formula needs observed variables only."


def _offer(rule: str, fits: list[str], own: set[str]) -> Reply:
    """The variables that fit the rule. If just one is in the term, or just one fits, it is picked to begin with."""
    likely = [name for name in fits if name in own] or fits
    return {"name": rule, "effect": EFFECTS[rule], "fits": fits, "likely": likely if len(likely) == 1 else []}


def move(request: Request) -> Reply:
    """What the request's "move" would give, and then either all the "moves" with it or its "refusal"."""
    replay = Replay(request)
    made = replay.next(object_of(request, "move"))
    line = HtmlPrinter().line(made.line.expr, replay.progress.problem.query.free)
    if made.legal:
        return {"line": line, "moves": moves_text([*map(as_request, [*replay.made, made])])}
    return {"line": line, "refusal": _refusal(made)}


def hint(request: Request) -> Reply:
    """The next "move" of docalc's own derivation, or None if the proof is done."""
    replay = Replay(request)
    found = hints.hint(replay.line, replay.graph)
    return {"move": found and as_request(found)}
