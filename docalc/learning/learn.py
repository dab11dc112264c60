"""From a table of data to a pattern or a PAG."""

from collections.abc import Iterable
from functools import partial
from math import inf, log
from numbers import Real
from typing import Any, Unpack

from docalc import limits
from docalc.data.data import Data, Declared
from docalc.data.opening import open_data
from docalc.data.weights import require_independent_rows
from docalc.errors import DocalcError, listing, match_name
from docalc.estimation.graph_tests.curves import Curves
from docalc.graph.description import ALL_EDGES
from docalc.graph.graph import Graph, Names, as_names
from docalc.graph.pdag import Pdag
from docalc.kernel.bits import Nodes, neighbours
from docalc.kernel.graph import Admg
from docalc.kernel.pag import Pag
from docalc.kernel.projection import project
from docalc.kernel.separation import separated
from docalc.learning.additive import Additive, AdditiveScore, with_curves
from docalc.learning.exact import EXACT_VARIABLES, exact
from docalc.learning.fci import fci, from_diagram
from docalc.learning.ges import ges
from docalc.learning.hill_climb import hill_climb
from docalc.learning.knowledge import Edges, Knowledge
from docalc.learning.pc import Test, pc
from docalc.learning.scores import DiscreteScore, Score
from docalc.learning.statistics import Counts, summarise
from docalc.numeric.scalars import require_whole

METHODS = ("hill-climb", "pc", "ges", "exact", "fci")
SCORES = ("bic", "bdeu", "k2")
VARIABLES = 2000
STEPS = 10_000  # of tabu and of restarts


def learn(
    data: object,
    method: str = "hill-climb",
    *,
    weights: str | None = None,
    columns: Names | None = None,
    exclude: Names = (),
    required: Edges = (),
    forbidden: Edges = (),
    tiers: Iterable[Names] = (),
    max_parents: int | None = None,
    score: str | None = None,
    penalty: float | None = None,
    prior: float = 1.0,
    alpha: float = 0.01,
    selection_bias: bool = False,
    tabu: int = 10,
    restarts: int = 0,
    seed: int = 0,
    **declared: Unpack[Declared],
) -> Graph:
    """Learn a graph from data.

    The result is a pattern, which assumes that there are no hidden confounders. The method "fci" allows for them, and
    gives a PAG.

    Args:
        data: A file, a data frame, a dict of columns or a `Data`. A Graph answers tests by d-separation.
        method: "hill-climb", "ges" or "exact", which maximise a score; or "pc" or "fci", which test independences.
        weights: As for `Data`.
        columns: The columns to learn about. By default, all.
        exclude: Columns to leave out.
        required: Arrows that must be there, as in "A -> B; C -> D".
        forbidden: Arrows that must not be there.
        tiers: Groups of columns, the earliest first. No arrow points into an earlier group.
        max_parents: The most parents of a node, or the most conditions of a test.
        score: "bic", "bdeu" or "k2". By default it is BIC, with curves where continuous columns need them.
        penalty: A multiple of the penalty of "bic", so that 1 is plain BIC. By default it grows on a wide table.
        prior: The equivalent sample size of "bdeu".
        alpha: The level of the tests of "pc" and "fci", and of those that call for curves in a score.
        selection_bias: Whether "fci" allows that the rows are a selected sample. Its marks are then not repaired.
        tabu: The length of the tabu list of "hill-climb".
        restarts: How often "hill-climb" starts again.
        seed: The seed of those restarts.
        **declared: The other keywords of `Data`, such as `drop_missing`. Clusters and sampling weights are refused.

    >>> dc.learn(dc.Graph("A -> B -> C <- D"), "pc").undirected
    (('A', 'B'),)
    >>> dc.learn(dc.Graph("A -> B <-> C <- D"), "fci")
    Graph('pag { A; B; D; C; B <-> C; A @-> B; D @-> C }')
    """
    method = match_name(method, METHODS, "method", "learn")
    kind = "bic" if score is None else match_name(score, SCORES, "score", "learn")
    _check_options(alpha, prior, penalty)
    if selection_bias and method != "fci":
        raise DocalcError(f'Only method "fci" allows for selection bias, and "{method}" does not.')
    require_whole(max_parents=0 if max_parents is None else max_parents, tabu=tabu, restarts=restarts, seed=seed)
    limits.require(tabu, STEPS, "edges on the tabu list")
    limits.require(restarts, STEPS, "restarts")
    if isinstance(data, Graph):
        if method not in ("pc", "fci"):
            raise DocalcError(
                f'A graph can stand in for data only with method "pc" or "fci": "{method}" needs a score.'
            )
        selected = data.selected if method == "fci" else frozenset()
        seen = data.observed if columns is None else map(data.name, as_names(columns))
        names = _chosen([name for name in seen if name not in selected], exclude)
        knowledge, admg = Knowledge(names, required, forbidden, tiers, max_parents), data.representative
        if method == "pc":
            return _learned(pc(_oracle(admg, names, selected), alpha, knowledge, oracle=True))
        if selected or max_parents is not None:
            return _as_graph(
                fci(_oracle(admg, names, selected), alpha, knowledge, selection_bias or bool(selected), oracle=True)
            )
        return _as_graph(from_diagram(project(admg, admg.mask(names)), knowledge))
    table = open_data(Data(data, weights, **declared), None if columns is None else as_names(columns))
    names = _chosen(table.columns, exclude)
    if method == "exact":
        way_out = f'The data has {len(names)}, and each one more doubles the work. Use "hill-climb" or "ges".'
        limits.require(len(names), EXACT_VARIABLES, "variables for exact search", way_out)
    knowledge = Knowledge(names, required, forbidden, tiers, max_parents)
    table = table.select(names)
    require_independent_rows(table, "Learning a graph")
    summary = summarise(table)
    if method in ("pc", "fci"):
        test = summary.p_value if isinstance(summary, Counts) else partial(Additive(summary).p_value, alpha=alpha)
        if method == "pc":
            return _learned(pc(test, alpha, knowledge))
        return _as_graph(fci(test, alpha, knowledge, selection_bias))
    scorer = _score(summary, names, kind, float(prior), float(penalty or 1), max_parents)
    if kind == "bic" and penalty is None:
        # As in the extended BIC (Chen and Chen, 2008): among many columns, some pairs go together by chance.
        scorer.edge_penalty = max(0.0, 1.5 * log(len(names)) - log(scorer.total) / 2)
    climb = partial(hill_climb, scorer, knowledge, tabu=int(tabu), restarts=int(restarts), seed=int(seed))
    if method == "hill-climb":
        dag = climb(knowledge.required)
    else:
        dag = (ges if method == "ges" else exact)(scorer, knowledge)
    if score is None and isinstance(scorer, AdditiveScore):
        dag = with_curves(dag, scorer, knowledge, alpha, climb)
    return _learned(dag.pattern(knowledge.allowed))


def _learned(pdag: Pdag) -> Graph:
    return pdag.graph().replace(is_pattern=True)


def _as_graph(pag: Pag) -> Graph:
    edges: dict[str, Any] = {ALL_EDGES[edge]: pairs for edge, pairs in pag.edges().items()}
    return Graph(nodes=pag.names, kind="pag", **edges)


def _check_options(alpha: object, prior: object, penalty: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise DocalcError(f"alpha lies between 0 and 1, as in 0.01; {alpha!r} does not.")
    if not isinstance(prior, Real) or not 1e-100 < float(prior) < inf:
        raise DocalcError(f"prior is the equivalent sample size of BDeu, a number above 0, not {prior!r}.")
    if penalty is not None and not (isinstance(penalty, Real) and 0 < float(penalty) < 1e100):
        raise DocalcError(f"penalty multiplies what BIC charges for a parameter, so it is above 0, unlike {penalty!r}.")


def _chosen(columns: Iterable[str], exclude: Names) -> list[str]:
    """By name, so that nothing depends on the order of the columns."""
    known = sorted(set(columns))
    left_out = {match_name(name, known, "column", "the data") for name in as_names(exclude)}
    if not (names := [name for name in known if name not in left_out]):
        raise DocalcError("There are no columns to learn from.")
    limits.require(len(names), VARIABLES, "variables to learn from", "Leave some columns out.")
    return names


def _oracle(admg: Admg, names: list[str], selected: Iterable[str]) -> Test:
    masks, always = [admg.mask([name]) for name in names], admg.mask(selected)

    def test(x: int, y: int, given: Nodes) -> float:
        return separated(admg, masks[x], masks[y], neighbours(masks, given) | always)

    return test


def _score(
    summary: Counts | Curves, names: list[str], kind: str, prior: float, penalty: float, max_parents: int | None
) -> Score:
    if isinstance(summary, Counts):
        return DiscreteScore(summary, kind, prior, penalty)
    data = summary.correlations
    if kind != "bic":
        raise DocalcError(
            f'The score "{kind}" is for discrete data, unlike {listing(data.continuous)}. '
            'Use "bic", or name such columns in discrete (--discrete).'
        )
    # With as many parents as rows, any column is fitted perfectly.
    if sum(sorted(data.sizes, reverse=True)[: None if max_parents is None else max_parents + 1]) >= data.total:
        raise DocalcError(
            f"Too few rows to score {listing(names)}: there are {data.total:g}, for {sum(data.sizes)} "
            'continuous columns and states. Set a small max_parents (--max-parents), or use method "pc".'
        )
    return AdditiveScore(Additive(summary), penalty)
