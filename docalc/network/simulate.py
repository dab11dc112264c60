"""Samples from a network, and answers estimated from samples where exact inference is too wide."""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import Any

import numpy as np

from docalc import limits, progress
from docalc.errors import DocalcError, match_name, optional, reworded
from docalc.files import csv_lines
from docalc.kernel.bits import members
from docalc.kernel.terms import Expr, Symbol, Term, plain
from docalc.network.answers import Answers
from docalc.network.soft import Soft, informed
from docalc.network.twins import impossible
from docalc.numeric import sampling
from docalc.numeric.evaluate import axis_name
from docalc.numeric.scalars import require_whole
from docalc.numeric.table import Approximation, Codes, Table, require_cells
from docalc.syntax.printer import printed

SAMPLE_CELLS = 1_000_000_000
DRAWS = 100_000_000
METHODS = ("likelihood-weighting", "gibbs")
_CELLS_A_PIECE = 1_000_000
_CHAINS = 100
_FEWEST_EFFECTIVE = 50


def generator(n: int, seed: int | None, columns: int = 0) -> np.random.Generator:
    """The source of randomness for n draws, of which so many columns are kept."""
    require_whole(n=n, seed=0 if seed is None else seed)
    limits.require(n, DRAWS, "draws")
    limits.require(int(n) * columns, SAMPLE_CELLS, "cells in the sample", "Draw it in parts.")
    return np.random.default_rng(seed)


def sample(
    answers: Answers,
    n: int,
    do: Mapping[str, object] | None,
    seed: int | None,
    given: Mapping[str, object] | None = None,
    likelihood: Soft = None,
    jeffrey: Soft = None,
) -> dict[str, Codes]:
    """For each observed variable, the places of its drawn states."""
    names, soft = answers.graph.observed, informed(answers, likelihood, jeffrey)
    rng, term = generator(n, seed, len(names)), soft.term(answers.conditions(given, do))
    answers, network = soft.answers, soft.answers.factors
    _, set_nodes, observed, fixed = answers.question(term)
    if term.do and answers.confounded:
        rest = [name for name in names if network.dag.number[name] not in fixed]
        shape = [len(answers.states(name)) for name in rest]
        require_cells(shape, "the joint table from which a confounded network is sampled under do", "Use query.")
        joint = answers.table(Term(map(plain, rest), term.do, term.given)).values if rest else np.ones(1)
        cells = rng.choice(joint.size, n, p=joint.ravel() / joint.sum())
        drawn = dict(zip(rest, np.unravel_index(cells, joint.shape), strict=False))
        return {name: drawn[name] if name in drawn else np.full(n, fixed[network.dag.number[name]]) for name in names}
    nodes, causes = [network.dag.number[name] for name in names], None
    if observed:
        if found := network.undefined_row(observed, set_nodes, 0, fixed) if network.partial else None:
            raise network.missing_row(*found)
        causes = sampling.Posterior(network, network.ancestors(observed, set_nodes), fixed)
        if not causes.possible:
            raise DocalcError(f"The sample is undefined. {impossible(term)}")
    blocks = sampling.ancestral(network, network.dag.nodes, fixed, n, rng, causes)
    columns = zip(*[[draws[node] for node in nodes] for draws in blocks], strict=True)
    return dict(zip(names, map(np.concatenate, columns), strict=True))


def pandas_for_frames() -> Any:
    with reworded(after=". Or pass frame=False, for a dict of arrays."):
        return optional("pandas", "frames")


def frame(answers: Answers, codes: Mapping[str, Codes]) -> Any:
    pandas = pandas_for_frames()
    # Most variables share their labels with others, and building a type costs more than drawing a column.
    types = {states: pandas.CategoricalDtype(states) for states in {tuple(answers.states(name)) for name in codes}}
    columns = {
        name: pandas.Categorical.from_codes(column, dtype=types[tuple(answers.states(name))], validate=False)
        for name, column in codes.items()
    }
    return pandas.DataFrame(columns, copy=False)


def arrays(answers: Answers, codes: Mapping[str, Codes]) -> dict[str, Any]:
    return {name: np.array(answers.states(name), dtype=object)[column] for name, column in codes.items()}


def as_csv(codes: Mapping[str, Any], n: int, labels: Callable[[dict[str, Any]], dict[str, Any]]) -> Iterator[str]:
    """A sample as CSV: the header, then the rows in pieces. `labels` spells out the columns of a piece."""
    yield csv_lines([codes])
    step = max(_CELLS_A_PIECE // max(len(codes), 1), 1)
    for start in progress.track(range(0, n, step), "Writing", unit="piece"):
        piece = labels({name: column[start : start + step] for name, column in codes.items()})
        yield csv_lines(zip(*piece.values(), strict=True))


def approximate(answers: Answers, term: Expr, method: str, n: int, seed: int | None) -> Approximation:
    method, rng, network = match_name(method, METHODS, "method", "approximate"), generator(n, seed), answers.factors
    if type(term) is not Term or not all(isinstance(event.value, str) for event in term.do + term.given):
        raise DocalcError("approximate takes one probability whose conditions have values: P(Y | do(X=1), W=0).")
    if not answers.direct(term):
        raise DocalcError(
            f"{printed(term)} cannot be simulated on this network's CPTs. Use query, which identifies it."
        )
    outcome, do, given, fixed = answers.question(term)
    asked = [network.dag.number[event.variable] for event in term.outcome]
    shape = [network.sizes[node] for node in asked]
    require_cells([_CHAINS * prod(shape)], "the counts of the outcome", "Ask about fewer variables at once.")
    conditions = {node: state for node, state in fixed.items() if node not in asked}
    needed = network.requisite(outcome, do, given)
    # Evidence that says nothing about the outcome must be possible all the same.
    needed |= network.ancestors(network.with_zeros(given & ~needed, fixed), do | given)
    draws = _CHAINS if method == "gibbs" else n
    blocks = sampling.ancestral(network, needed, conditions, draws, rng)
    if method == "gibbs":
        for node in members(needed):
            table, axes = network.cpts[node]
            if not table[tuple(conditions.get(axis, slice(None)) for axis in axes)].min() > 0:
                raise DocalcError(
                    f"The table of {network.dag.names[node]} has zeros or undefined rows, so Gibbs sampling may never "
                    "reach some states. Use likelihood-weighting."
                )
        chains = sampling.gibbs(network, asked, next(blocks), needed, needed & ~given, max(n // _CHAINS, 1), rng)
        mean, spread = chains.mean(0), chains.var(0, ddof=1)
        error = np.sqrt(spread / _CHAINS)
        # Chains that differ this much still remember where they started.
        enough = n >= 10 * _CHAINS and spread.sum() <= 0.1 * (mean * (1 - mean)).sum()
    else:
        mean, error, effective = sampling.likelihood_weighting(network, asked, blocks, needed & given)
        enough = effective >= _FEWEST_EFFECTIVE
    if not enough:
        fault = "the chains have not mixed" if method == "gibbs" else "the conditions are too rare, or impossible"
        raise DocalcError(f"With {n:,} draws, {fault}. Raise n, or use query or the other method.")
    index = tuple(fixed.get(node, slice(None)) for node in asked)
    states = {axis_name(s): answers.states(name) for name, s, _ in term.outcome if isinstance(s, Symbol)}
    return Approximation(
        Table(states, mean.reshape(shape)[index], "P"), Table(states, error.reshape(shape)[index], "standard error")
    )
