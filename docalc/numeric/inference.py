"""Exact inference in a Bayesian network, over only the CPTs that a question depends on."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse, repeat
from math import exp, inf, isnan, prod

import numpy as np

from docalc.errors import DocalcError
from docalc.kernel.bits import Nodes, members
from docalc.kernel.graph import Admg
from docalc.kernel.separation import reach
from docalc.numeric.contract import (
    TINY,
    Factor,
    aligned,
    calibrate,
    contract,
    logarithms,
    multiply,
    multiply_logarithms,
)
from docalc.numeric.cpts import Cpt, row_name
from docalc.numeric.plan import Axes
from docalc.numeric.table import Array
from docalc.numeric.tape import Tape

Setting = Mapping[int, int]  # nodes, and the places of their states

_ALL = slice(None)
_FEW_FACTORS = 8  # a product of so few does not get there
_FEW_OUTCOMES = 64


class Factorisation:
    """A DAG with a CPT for each node. A CPT's last axis is its node, and a row of NaN is undefined."""

    def __init__(self, dag: Admg, cpts: Mapping[str, Cpt], labels: Mapping[str, Sequence[str]]) -> None:
        self.dag, self._labels = dag, labels
        self.cpts = [(cpts[v].array, tuple([dag.number[each] for each in (*cpts[v].parents, v)])) for v in dag.names]
        self.sizes = [array.shape[-1] for array, _ in self.cpts]
        lowest = [float(array.min()) for array, _ in self.cpts]
        self.partial = sum(1 << node for node, low in enumerate(lowest) if isnan(low))
        self._positive = sum(1 << node for node, low in enumerate(lowest) if low > 0)
        self._constants = {node: 0 for node, size in enumerate(self.sizes) if size == 1}

    def conditional(self, outcome: Nodes, do: Nodes, given: Nodes, fixed: Setting, axes: Axes) -> Array:
        """P(outcome | do, given), with NaN where it is undefined. Each of those nodes is in `fixed` or in `axes`."""
        shape = list(map(self.sizes.__getitem__, axes))
        if self._constants:
            fixed, axes = {**fixed, **self._constants}, tuple([node for node in axes if node not in self._constants])
        needed = self.requisite(outcome, do, given)
        observed, asked = needed & given, members(outcome)
        if not observed:
            joint, scale = self._joint(needed, fixed, axes)
            result = joint * exp(scale) if scale else joint
        elif not needed & self.partial and prod(map(self.sizes.__getitem__, asked)) <= _FEW_OUTCOMES:
            # One pass gives every outcome, and their total is the divisor.
            rest, conditions = list(filterfalse(asked.__contains__, axes)), dict(fixed)
            cell = tuple(map(conditions.pop, asked, repeat(_ALL)))
            joint = self._joint(needed, conditions, (*asked, *rest))[0]
            total = joint.sum(tuple(range(len(asked)))) if rest else sum(joint.ravel().tolist())
            if rest and len(conditions) > _FEW_FACTORS and np.min(total) < TINY:
                # Each setting of the open conditions needs a scale of its own.
                factors = logarithms(self.factors(needed, conditions))
                logs = contract(factors, (*asked, *rest), self.sizes, multiply_logarithms)
                joint = np.exp(logs - np.nan_to_num(logs.max(tuple(range(len(asked))))))
                total = joint.sum(tuple(range(len(asked))))
            result = _ratio(joint[cell], total)
            if axes:
                result = aligned((result, (*[node for node in asked if node not in fixed], *rest)), axes)
        else:
            joint, above = self._joint(needed, fixed, axes)
            unasked = {node: state for node, state in fixed.items() if not outcome >> node & 1} | self._constants
            rest = [node for node in axes if not outcome >> node & 1]
            total, below = self._joint(self.ancestors(observed, do | given), unasked, tuple(rest))
            result = _ratio(joint, aligned((total, tuple(rest)), axes)) * exp(min(above - below, 700))
        if given != observed and (with_zeros := self.with_zeros(given & ~needed, fixed)):
            causes = self.ancestors(with_zeros, do | given)
            chance = self._product(self.factors(causes, fixed, 0.0), axes)[0]
            result = np.where(chance > 0, result, np.nan)
        return np.asarray(result).reshape(shape)

    def marginals(self, do: Nodes, fixed: Setting) -> dict[int, Array] | None:
        """The distribution of each node that is not fixed, from one junction tree. None if that cannot serve."""
        nodes, fixed = self.dag.nodes & ~do, {**fixed, **self._constants}
        factors = self.factors(nodes, fixed, 0.0)
        try:
            if nodes & self.partial and np.isnan(self._joint(nodes, fixed, ())[0]):
                return None
            families = calibrate(factors, self.sizes, multiply)
            if families and families[0].sum() < TINY:
                logs = calibrate(logarithms(factors), self.sizes, multiply_logarithms)
                families = [_scaled(log)[0] for log in logs]
        except DocalcError:  # too wide, though each node's own ancestors may not be
            return None
        if not families or not families[0].any():
            return None
        return {
            node: family.reshape(-1, self.sizes[node]).sum(0) / family.sum()
            for node, family in zip(members(nodes), families, strict=True)
            if node not in fixed
        } | {node: np.ones(1) for node in self._constants}

    def requisite(self, outcome: Nodes, do: Nodes, given: Nodes) -> Nodes:
        """The nodes whose CPTs matter: those that Shachter's Bayes-ball leaves through their parents."""
        if not given:
            return self.ancestors(outcome, do)
        by_head, by_tail = reach(self.dag, outcome, given | do, over=do, within=self.dag.ancestors(outcome | given))
        return (by_tail & ~given | by_head & given) & ~do

    def undefined_row(self, outcome: Nodes, do: Nodes, given: Nodes, fixed: Setting) -> tuple[int, Setting] | None:
        """A node and a setting of its parents that leave one cell undefined. None if the conditions are impossible."""
        needed = self.requisite(outcome, do, given)
        fixed = {**fixed, **self._constants}
        unasked = {node: state for node, state in fixed.items() if not outcome >> node & 1} | self._constants
        evidence = self.ancestors(given, do)
        if not self._product(self.factors(evidence, unasked, 1.0), ())[0]:
            return None
        for nodes, setting in (
            (needed, fixed),
            (self.ancestors(needed & given, do | given), unasked),
            (evidence, unasked),
        ):
            tape = Tape(self.sizes)
            factors = zip(members(nodes), self.factors(nodes, setting), strict=True)
            whole = tape.contract([tape.given(np.sign(array), axes, node) for node, (array, axes) in factors], ())
            for entry, cells in tape.culprits(whole):
                cell = {**setting, **dict(zip(entry.axes, np.argwhere(cells)[0].tolist(), strict=True))}
                return entry.subject, {parent: cell[parent] for parent in self.cpts[entry.subject][1][:-1]}
        return None

    def missing_row(self, node: int, setting: Setting) -> DocalcError:
        names = self.dag.names
        row = row_name(names[node], [(names[p], self._labels[names[p]][state]) for p, state in setting.items()])
        return DocalcError(f"The network has no row for {row}: no data had those conditions. Fit it with a prior.")

    def ancestors(self, nodes: Nodes, cut: Nodes) -> Nodes:
        """The nodes, and their ancestors along paths that avoid `cut`."""
        ancestors = self.dag.ancestors(nodes)
        return self.dag.ancestors(nodes, ancestors & ~cut) if ancestors & cut & ~nodes else ancestors

    def with_zeros(self, observed: Nodes, fixed: Setting) -> Nodes:
        """The observations that some setting of their parents rules out. Others cannot make evidence impossible."""
        with_zeros = 0
        for node in members(observed & ~self._positive):
            if not self.cpts[node][0][..., fixed.get(node, _ALL)].min() > 0:
                with_zeros |= 1 << node
        return with_zeros

    def _joint(self, nodes: Nodes, fixed: Setting, keep: Axes) -> tuple[Array, float]:
        """As `_product`, with NaN where an undefined row has weight: where it matters what stands in for that."""
        if not nodes & self.partial:
            return self._product(self.factors(nodes, fixed), keep)
        low, scale = self._product(self.factors(nodes, fixed, 0.0), keep)
        high, other = self._product(self.factors(nodes, fixed, 1.0), keep)
        return np.where(np.isclose(low * exp(min(scale - other, 0)), high, rtol=1e-12, atol=0), low, np.nan), scale

    def _product(self, factors: list[Factor], keep: Axes) -> tuple[Array, float]:
        """The factors' product as an array, and the logarithm of its scale, which is 0 unless it would underflow."""
        array = contract(factors, keep, self.sizes)
        if len(factors) <= _FEW_FACTORS or array.item(0) > TINY or array.max() > TINY:
            return array, 0.0
        return _scaled(contract(logarithms(factors), keep, self.sizes, multiply_logarithms))

    def factors(self, nodes: Nodes, fixed: Setting, undefined: float | None = None) -> list[Factor]:
        """The CPTs of the nodes at the fixed states, with a stand-in for undefined rows if one is given."""
        factors = []
        free = fixed.keys().isdisjoint
        for node in members(nodes):
            array, axes = self.cpts[node]
            if not free(axes):
                array = array[tuple(map(fixed.get, axes, repeat(_ALL)))]
                axes = tuple(filterfalse(fixed.__contains__, axes))
            if undefined is not None and self.partial >> node & 1:
                array = np.where(np.isnan(array), undefined, array)
            factors.append((array, axes))
        return factors


def _scaled(logs: Array) -> tuple[Array, float]:
    """The numbers over their largest, and the logarithm of that."""
    scale = float(logs.max())
    return (np.exp(logs - scale), scale) if scale > -inf else (np.zeros(logs.shape), 0.0)


def _ratio(above: Array, below: Array | float) -> Array:
    """NaN where the divisor is 0."""
    return above / np.where(below == 0, np.nan, below)
