"""The layout of a proof, whatever the notation: its lemmas, and their numbered steps."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from docalc.kernel.binding import part_at
from docalc.kernel.errors import Rejected
from docalc.kernel.proof import Line
from docalc.kernel.terms import Expr
from docalc.render.document import Derivation
from docalc.render.grounds import Phrases, grounds_of
from docalc.syntax.printer import Printer
from docalc.text import printable

Definitions = list[tuple[str, str]]


class Step(NamedTuple):
    number: int
    line: Line
    text: str  # the right side, with the new part marked if it is a single one
    rule: str  # "rule 2", "total probability", "Lemma 3"
    definitions: Definitions  # the named parts that this step is the first to use
    grounds: Phrases


class Section(NamedTuple):
    title: str  # "Lemma 1" or "Theorem"; empty if the proof is a single chain
    left: str
    result: str  # the last right side
    method: str  # how, in a few words: "Back-door adjustment over Z: rule 2, rule 3 (steps 4 to 6)"
    steps: list[Step]  # empty in a summary
    definitions: Definitions  # the named parts that `left` and `result` use and no step defines


def chains_of(proof: Derivation) -> list[list[Line]]:
    # The kernel ignores a heading, so it must not be able to print lines that look like checked ones.
    lines = (line._replace(heading=printable(line.heading)) if line.heading else line for line in proof.lines)
    return [list(chain) for _, chain in groupby(lines, key=lambda line: line.left)]


def outline(proof: Derivation, printer: Printer, summary: bool) -> Iterator[Section]:
    """One section for each chain, with the expressions in the printer's notation."""
    chains = chains_of(proof)
    results = [chain[-1].right for chain in chains]
    printer.share(results, named=results[:-1], together=[proof.query, *results])
    titles = {chain[0].left: f"Lemma {number}" for number, chain in enumerate(chains[:-1], 1)}
    if not chains:
        query = printer.line(proof.query)
        yield Section("", query, query, "The query needs no rewriting", [], printer.definitions())
    done = 0
    for chain in chains:
        subject, steps = chain[0].left, []
        rules = [_citation(line, titles) if line.rule == "lemma" else line.rule for line in chain]
        for number, (line, rule) in enumerate(zip(() if summary else chain, rules, strict=False), done + 1):
            text = printer.line(line.right, subject.free, line.place if _stands_whole(line) else None)
            steps.append(Step(number, line, text, rule, printer.definitions(), grounds_of(line, printer)))
        span = f"steps {done + 1} to {done + len(chain)}" if len(chain) > 1 else f"step {done + 1}"
        heading = next((line.heading for line in chain if line.heading), "")
        method = f"{heading and heading + ': '}{', '.join(dict.fromkeys(rules))} ({span})"
        title = titles.get(subject, "Theorem" if titles else "")
        sides = printer.line(subject), printer.line(chain[-1].right, subject.free)
        yield Section(title, *sides, method, steps, printer.definitions())
        done += len(chain)


def _citation(line: Line, titles: dict[Expr, str]) -> str:
    """A lemma may be cited from left to right, from right to left, or at some values of its symbols."""
    return titles[line.instance.lemma] if line.instance else titles.get(line.before) or titles[line.after]


def _stands_whole(line: Line) -> bool:
    """False where the new part is a product whose factors have joined those around it."""
    try:
        return part_at(line.right, line.place) == line.after
    except Rejected:
        return False
