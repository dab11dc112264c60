"""Covariate adjustment.

A set is valid for the total effect exactly when it holds no descendant of a node on a proper causal path, and
separates treatment from outcome once the first edge of each such path is cut (Shpitser, VanderWeele and Robins, 2010;
van der Zander, Liśkiewicz and Textor, 2019). Under selection it must do so given the selected nodes, and these must
be separated from the outcome in the same graph, given nothing (Correa, Tian and Bareinboim, 2018).

In a MAG or a PAG, possible descendants take the place of descendants, and each proper possibly causal path must start
with a visible edge. Any one member then tells what is separated (Perković, Textor, Kalisch and Maathuis, 2018).

The direct effect is the coefficient of the edge in a linear model, by Pearl's single-door criterion.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from docalc.criteria.question import NameSet, Question
from docalc.criteria.separators import minimal_separators
from docalc.errors import DocalcError, Undecided, match_name
from docalc.graph.contexts import ever_present
from docalc.graph.graph import GraphLike, Names
from docalc.graph.paths import Path, open_path
from docalc.graph.separators import minimal_separator
from docalc.kernel.bits import Nodes, first, members
from docalc.kernel.graph import cut_between
from docalc.kernel.separation import separated
from docalc.render.document import Document, Paragraph
from docalc.render.result import Result

EFFECTS = ("total", "direct")


@dataclass(frozen=True, repr=False)
class AdjustmentCheck(Result):
    """Whether a set is valid for adjustment. It is true when the set is.

    Args:
        valid: The answer.
        covariates: The set, with the nodes marked adjusted.
        reason: Why, in words.
        node: The member at fault, if one is.
        path: The open path at fault, if one is.

    >>> print(dc.check_adjustment("Z -> X -> Y; Z -> Y", "X", "Y", []).path)
    X <- Z -> Y
    """

    valid: bool
    covariates: NameSet
    reason: str
    node: str | None = None
    path: Path | None = None

    def __bool__(self) -> bool:
        return self.valid

    def document(self) -> Document:
        """The verdict in one sentence."""
        text = f"{self.covariates} is {'' if self.valid else 'not '}a valid adjustment set: {self.reason}."
        return Document("Adjustment set", [Paragraph(text)])

    def _data(self) -> dict[str, object]:
        return vars(self)


class AdjustmentVariables(NamedTuple):
    """What all valid adjustment sets have in common.

    Args:
        required: The variables that every valid set holds.
        forbidden: The observed variables that none holds.

    >>> dc.adjustment_variables("Z -> X -> Y; Z -> Y", "X", "Y").required
    {'Z'}
    """

    required: NameSet  # in every valid set
    forbidden: NameSet  # observed, and in none


class EffectQuestion(Question):
    """An effect, with the graph in which only bias joins treatment and outcome."""

    def __init__(self, graph: GraphLike, treatment: Names | None, outcome: Names | None, effect: str = "total") -> None:
        super().__init__(graph, treatment, outcome, ancestral=True)
        admg, x, y = self.admg, self.x, self.y
        self.direct = match_name(effect, EFFECTS, "effect", "docalc") == "direct"
        if self.direct and y.bit_count() > 1:
            raise DocalcError(f"A direct effect has one outcome. Ask for {self.words(y)} in turn.")
        rest, possible, pag = admg.nodes & ~x, admg, None
        if self.written.kind != "dag":
            from docalc.kernel.pag_calculus import class_of

            if self.direct:
                raise DocalcError("A direct effect needs a causal diagram: here an edge may stand for a path.")
            possible = (pag := class_of(self.written).pag).possible
        self.causal = y if self.direct else possible.descendants(x) & possible.ancestors(y, rest)
        self.affected = possible.descendants(self.causal, rest)
        # The first edges of causal paths that may be confounded. With any, the graph is not amenable.
        self.invisible = (
            [(a, b) for b in members(self.causal) for a in members(x & possible.parents[b] & ~pag.visible[b])]
            if pag
            else []
        )
        self.allowed = self.free & ~self.affected
        # The proper back-door graph: without the first edge of each proper causal path.
        self.back_door = cut_between(admg, x, self.causal)

    @cached_property
    def selection_path(self) -> Path | None:
        """A path by which selection changes the outcome's distribution, which no covariate can undo."""
        return open_path(self.back_door, self.selected, self.y) if self.selected and not self.direct else None

    @property
    def ancestral(self) -> Nodes:
        """The set that is valid if any is."""
        return self.allowed & self.back_door.ancestors(self.x | self.y | self.conditioned) | self.conditioned

    @property
    def marks_allow(self) -> bool:
        """Whether the nodes marked adjusted or selected, and the marks of the edges, leave room for a valid set."""
        return not (self.conditioned & self.affected or self.selection_path or self.invisible)

    @cached_property
    def adjustable(self) -> bool:
        """Whether some set is valid."""
        return self.marks_allow and separated(self.back_door, self.x, self.y, self.ancestral)

    def usable(self) -> Nodes:
        """The allowed nodes that stand in some valid set, where there is one.

        A group stands in one exactly when it does with all its allowed ancestors, so groups are tested whole, and
        halved if they fail.
        """
        graph, usable, unusable = self.back_door, self.ancestral, 0
        pending = [self.allowed]
        while pending:
            if not (group := pending.pop() & ~(usable | unusable)):
                continue
            widened = self.ancestral | graph.ancestors(group) & self.allowed
            if separated(graph, self.x, self.y, widened):
                usable |= widened
            elif group == first(group):
                unusable |= graph.descendants(group)
            else:
                earlier = (1 << members(group)[group.bit_count() // 2]) - 1
                pending += [group & ~earlier, group & earlier]
        return usable & self.allowed

    def judge(self, covariates: Nodes) -> AdjustmentCheck:
        """Check one set against the criterion, and name the first fault."""
        given = covariates | self.conditioned
        shown = self.names(given)
        sure = self.written.kind != "pag"
        lies, descends = ("lies", "descends") if sure else ("may lie", "may descend")
        faults = (
            (self.x, "is a treatment"),
            (self.y, "is an outcome"),
            (self.latent & ~self.selected, "is latent"),
            (self.causal, f"{lies} on a causal path from treatment to outcome"),
            (self.admg.descendants(self.y & self.causal) & self.affected, f"{descends} from the outcome"),
            (self.affected, f"{descends} from a mediator"),
        )
        for nodes, fault in faults:
            if node := first(given & nodes):
                mark = (
                    " (marked selected)" if node & self.selected else " (marked adjusted)" * bool(node & self.adjusted)
                )
                return AdjustmentCheck(False, shown, f"{self.words(node)}{mark} {fault}", node=self.words(node))
        for a, b in self.invisible[:1]:
            edge = f"the edge from {self.words(1 << a)} to {self.words(1 << b)}"
            return AdjustmentCheck(False, shown, f"a causal path may start with {edge}, which may hide confounding")
        if path := self.selection_path:
            return AdjustmentCheck(False, shown, f"selection bears on the outcome by the path {path}", path=path)
        if path := open_path(self.back_door, self.x, self.y, given):
            return AdjustmentCheck(False, shown, f"the path {path} is open{' in one MAG' * (not sure)}", path=path)
        return AdjustmentCheck(True, shown, f"every {'indirect' if self.direct else 'non-causal'} path is blocked")

    def obstacle(self) -> str:
        """Why no set is valid, where none is."""
        verdict = self.judge(self.ancestral)
        if not self.marks_allow:
            return verdict.reason
        return f"no admissible variables block the path {verdict.path} without opening another"


def adjustment_sets(
    graph: GraphLike, treatment: Names | None = None, outcome: Names | None = None, *, effect: str = "total"
) -> Iterator[NameSet]:
    """The minimal adjustment sets, lazily: one empty set if none is needed, and nothing if none exists.

    The first is the nearest to the outcome, and so the most precise of them. Nodes marked adjusted are in every set.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name or several; by default the nodes marked exposure.
        outcome: One name or several; by default the nodes marked outcome.
        effect: "total", or "direct" for the coefficient of the edge in a linear model.

    >>> list(dc.adjustment_sets("Z -> X -> Y; Z -> Y", "X", "Y"))
    [{'Z'}]
    """
    asked = EffectQuestion(graph, treatment, outcome, effect)
    if not asked.marks_allow:
        return iter(())
    return map(asked.names, minimal_separators(asked.back_door, asked.y, asked.x, asked.allowed, asked.conditioned))


def check_adjustment(
    graph: GraphLike,
    treatment: Names | None = None,
    outcome: Names | None = None,
    covariates: Names = (),
    *,
    effect: str = "total",
) -> AdjustmentCheck:
    """Whether adjusting for the covariates and the nodes marked adjusted gives the effect in every model.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name or several; by default the nodes marked exposure.
        outcome: One name or several; by default the nodes marked outcome.
        covariates: The names to adjust for.
        effect: "total", or "direct" for the coefficient of the edge in a linear model.

    >>> dc.check_adjustment("Z -> X -> Y; Z -> Y", "X", "Y", ["Z"]).valid
    True
    """
    asked = EffectQuestion(graph, treatment, outcome, effect)
    verdict = asked.judge(asked.graph.mask(covariates))
    if verdict.path and not ever_present(asked.graph, verdict.path):
        raise Undecided(
            f"The labels may close the path {verdict.path}, and the adjustment criterion makes no use of them. "
            "Compare the effect with the adjustment formula by `equivalent`, which does."
        )
    return verdict


def adjustment_variables(
    graph: GraphLike, treatment: Names | None = None, outcome: Names | None = None, *, effect: str = "total"
) -> AdjustmentVariables | None:
    """The variables that every valid set holds, and those that none does. None if there is no valid set.

    Args:
        graph: A Graph, its text, or the path of its file.
        treatment: One name or several; by default the nodes marked exposure.
        outcome: One name or several; by default the nodes marked outcome.
        effect: "total", or "direct" for the coefficient of the edge in a linear model.

    >>> dc.adjustment_variables("Z -> X -> M -> Y; Z -> Y", "X", "Y").forbidden
    {'M'}
    """
    asked = EffectQuestion(graph, treatment, outcome, effect)
    if not asked.adjustable:
        return None
    required = asked.admg.nodes
    for one, other in ((asked.x, asked.y), (asked.y, asked.x)):
        required &= minimal_separator(asked.back_door, one, other, asked.allowed, asked.conditioned) or 0
    return AdjustmentVariables(asked.names(required), asked.names(asked.free & ~asked.usable()))
