"""Testing what a graph implies against data."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Unpack

import numpy as np

from docalc import limits, progress
from docalc.checking.constraints import Constraint
from docalc.criteria.independences import Independence, assumes_linear, implied_independences
from docalc.criteria.tetrads import linear_graph, tetrads
from docalc.data.covariances import CovarianceMatrix
from docalc.data.data import Data, Declared
from docalc.data.dataset import Dataset
from docalc.data.opening import open_data
from docalc.data.weights import require_independent_rows
from docalc.errors import DocalcError, listing, match_name
from docalc.estimation.graph_tests import verma
from docalc.estimation.graph_tests.contexts import ContextIndependence, context_independences, rows_in
from docalc.estimation.graph_tests.correlations import CorrelationTests
from docalc.estimation.graph_tests.linear import on_partial_correlation, on_tetrads
from docalc.estimation.graph_tests.report import GraphCheck, Statement, Tested
from docalc.estimation.linear.moments import MatrixMoments, Moments, RowMoments
from docalc.graph.graph import Graph, GraphLike, Names, as_graph
from docalc.numeric import independence
from docalc.numeric.independence import Outcome, deviance, pearson
from docalc.proof.proof import Proof
from docalc.search.verma import verma_constraints

TESTS = "chi-square", "G", "partial correlation"
CORRECTIONS = "holm", "bonferroni", "fdr", "none"
STATEMENTS, CONSTRAINTS = 100_000, 100
CONSTRAINT_VARIABLES = 12  # with more, a proof takes long and the data can seldom tell
_SHARED_DRAWS, _FEWEST_DRAWS = 30_000, 30


def check_graph(
    graph: GraphLike,
    data: object,
    weights: str | None = None,
    *,
    assume: Names | None = None,
    test: str | None = None,
    correction: str = "holm",
    alpha: float = 0.05,
    **declared: Unpack[Declared],
) -> GraphCheck:
    """Test one implied independence for each pair of variables that the graph separates, and its Verma constraints.

    A pair that only the label of an edge separates is tested on the rows of that context.

    Args:
        graph: A Graph, its text or its file.
        data: A file, a data frame, a dict of columns or a `Data`; for a linear model, also a `CovarianceMatrix`.
        weights: As for `Data`.
        assume: With "linear", the tests are of partial correlations and vanishing tetrads, and cycles are allowed.
        test: "chi-square", "G" or "partial correlation". By default each statement gets the one that suits it.
        correction: For the number of tests: "holm", "bonferroni", "fdr" (Benjamini and Hochberg) or "none".
        alpha: The adjusted p-value under which a test rejects.
        **declared: The other keywords of `Data`, such as `drop_missing`. Clusters and sampling weights are refused.

    >>> dc.check_graph("size -> treatment -> success", "examples/kidney-stones.csv", "patients").consistent
    False
    """
    if test is not None:
        spellings = {name.replace(" ", "-"): name for name in TESTS}
        test = spellings[match_name(str(test).replace(" ", "-").replace("_", "-"), spellings, "test", "docalc")]
    correction = match_name(correction, CORRECTIONS, "correction", "docalc")
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise DocalcError(f"alpha lies between 0 and 1, as in 0.05; {alpha!r} does not.")
    graph = linear_graph(graph) if assumes_linear(assume) else as_graph(graph, ancestral=True)
    # Adjusting is a choice of analysis, which changes nothing in the data. Selection does.
    statements = list(islice(implied_independences(graph.replace(adjusted=()), assume=assume), STATEMENTS + 1))
    limits.require(len(statements), STATEMENTS, "implied independences", "Test a part: graph.project(names).")
    if assumes_linear(assume):
        if test in TESTS[:2]:
            raise DocalcError(f"A linear model is tested on correlations. Leave out the {test} test.")
        return _check_linear(graph, Data(data, weights, **declared), statements, correction, float(alpha))
    families = [(x, y, *given) for x, y, given in statements]
    equalities, notes = _constraints(graph) if graph.kind == "dag" else ([], ())
    # A constraint's first round decides which variables it reads.
    districts = [each.rounds[0].district for each in equalities]
    reads = [tuple(sorted({*each, *graph.project().parents(each)}, key=graph.nodes.index)) for each in districts]
    labelled = list(islice(context_independences(graph, statements), STATEMENTS + 1)) if graph.absent else []
    limits.require(len(labelled), STATEMENTS, "independences in contexts", "Test a part: graph.project(names).")
    used = {name for family in (*families, *reads) for name in family}
    used |= {name for x, y, given, context in labelled for name in (x, y, *given, *dict(context))}
    table = open_data(Data(data, weights, **declared), [name for name in graph.nodes if name in used], graph)
    require_independent_rows(table, "Testing a graph")
    continuous = table.continuous()
    if continuous and test in TESTS[:2]:
        raise DocalcError(
            f"The {test} test needs discrete columns, and {listing(continuous)} cannot be taken for that. "
            "Leave the test to be chosen, or name them as discrete."
        )
    linear = {family for family in (*families, *reads) if test == TESTS[2] or not set(family).isdisjoint(continuous)}
    named = {name for family in linear for name in family}
    correlated = [name for name in table.columns if name in named]
    correlations = CorrelationTests(table, correlated, continuous) if linear else None
    table.load(family for family in families if family not in linear)
    outcomes = [
        correlations.test(family, None if test else alpha)
        if correlations and family in linear
        else _on_counts(table, family, test, len(families))
        for family in progress.track(families, "Testing", unit="test")
    ]
    outcomes += [
        correlations.test_constraint(constraint, family, alpha)
        if correlations and family in linear
        else ("Wald", verma.on_counts(table, constraint))
        for constraint, family in zip(progress.track(equalities, "Testing", unit="constraint"), reads, strict=True)
    ]
    outcomes += [_in_context(table, each, continuous, test, alpha) for each in labelled]
    everything: list[Statement] = [*statements, *equalities, *labelled]
    tests = _corrected(everything, outcomes, correction)
    if correlations and not test:
        # A closer look is slow and can only raise a p-value, so it is for those that would reject.
        rejecting = max((each.p for each in tests if each.adjusted_p < alpha), default=-1)
        for at, family in enumerate(families):
            if family in linear and outcomes[at][1].p <= rejecting:
                outcomes[at] = correlations.test(family, alpha, close=True)
        tests = _corrected(everything, outcomes, correction)
    rows, dropped = (table.total, table.dropped) if tests else (0.0, 0.0)
    return GraphCheck(tests, float(alpha), correction, rows, dropped, tuple(continuous), notes)


def _check_linear(
    graph: Graph, data: Data, independences: Sequence[Independence], correction: str, alpha: float
) -> GraphCheck:
    # In a DAG with nothing hidden, the tetrads follow from the independences.
    has_more = graph.latent or graph.bidirected or graph.cycle
    vanishing = list(islice(tetrads(graph, trivial=False), STATEMENTS + 1)) if has_more else []
    notes = [f"The graph has more vanishing tetrads than the {STATEMENTS:,} that were tested."] * (
        len(vanishing) > STATEMENTS
    )
    del vanishing[STATEMENTS:]
    used = {name for x, y, given in independences for name in (x, y, *given)}.union(*vanishing)
    if not (names := [name for name in graph.nodes if name in used]):
        return GraphCheck((), alpha, correction, 0.0, 0.0, ())
    if isinstance(data.source, CovarianceMatrix):
        moments: Moments = MatrixMoments(data, names)
    else:
        require_independent_rows(table := open_data(data, names, graph), "Testing a graph")
        moments = RowMoments(table, (), ())
    outcomes = [on_partial_correlation(moments, each) for each in progress.track(independences, "Testing", unit="test")]
    tests = _corrected([*independences, *vanishing], outcomes + on_tetrads(moments, vanishing), correction)
    return GraphCheck(tests, alpha, correction, moments.size, moments.dropped, tuple(moments.numbers), tuple(notes))


def _constraints(graph: Graph) -> tuple[list[Constraint], tuple[str, ...]]:
    """The Verma constraints, or on a graph with very many the first of them and a note."""
    found: list[Constraint] = []
    if graph.selected or not (graph.latent or graph.bidirected):
        return found, ()
    small, observed = verma_constraints(graph, CONSTRAINT_VARIABLES), graph.project()
    widest = max(len({*district, *observed.parents(district)}) for district in observed.districts())
    with suppress(DocalcError):
        found.extend(Constraint(Proof.of(answer), rounds) for answer, rounds in islice(small, CONSTRAINTS + 1))
        if len(found) <= CONSTRAINTS and widest <= CONSTRAINT_VARIABLES:
            return found, ()
    return found, (f"The graph may have more Verma constraints than the {len(found)} that were tested.",)


def _on_counts(table: Dataset, family: Sequence[str], test: str | None, tests: int = 1) -> Outcome:
    """Among many `tests`, a large p gets fewer draws."""
    found = table.distinct(family)
    counts = independence.contingency(list(found.codes), [len(states) for states in found.states], found.counts)
    expected, _ = independence.expected_counts(counts)
    possible = expected[expected > 0]
    # Cochran's rule. Over very many cells, even the small errors of fuller ones add up.
    thin = possible.min() < 5 or possible.mean() < np.sqrt(len(possible))
    if thin and counts.sum() < 1e9 and np.array_equal(counts, counts.round()):
        # One rare coincidence moves Pearson's statistic much further than it moves G.
        distance, draws = pearson if test == TESTS[0] else deviance, max(_SHARED_DRAWS // tests, _FEWEST_DRAWS)
        return f"{test or 'G'}, simulated", independence.simulated(counts, distance, draws)
    return test or TESTS[0], independence.chi_square(counts, deviance if test == "G" else pearson)


def _in_context(
    table: Dataset, statement: ContextIndependence, continuous: Sequence[str], test: str | None, alpha: float
) -> Outcome:
    x, y, given, context = statement
    if not set(continuous).isdisjoint(dict(context)):
        return "none: the context is continuous", independence.SILENT
    if not (rows := rows_in(table, family := (x, y, *given), context, continuous)):
        return "none: no row has the context", independence.SILENT
    if test == TESTS[2] or not set(family).isdisjoint(continuous):
        return CorrelationTests(rows, family, continuous).test(family, None if test else alpha, close=True)
    return _on_counts(rows, family, test)


def _corrected(statements: Sequence[Statement], outcomes: Sequence[Outcome], correction: str) -> tuple[Tested, ...]:
    """The tests by rising p. Those with no degrees of freedom come last, and do not count."""
    ranked = sorted(zip(statements, outcomes, strict=True), key=lambda pair: (not pair[1][1].df, pair[1][1].p))
    p = np.array([found.p for _, (_, found) in ranked if found.df])
    rank = np.arange(1, len(p) + 1)
    adjusted = {
        "holm": np.maximum.accumulate(p * rank[::-1]),
        "bonferroni": p * len(p),
        "fdr": np.minimum.accumulate((p * len(p) / rank)[::-1])[::-1],
        "none": p,
    }[correction].clip(0, 1).tolist() + [1.0] * (len(ranked) - len(p))
    return tuple(
        Tested(statement, name, *found, q) for (statement, (name, found)), q in zip(ranked, adjusted, strict=True)
    )
