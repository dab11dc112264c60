"""Random models that obey monotonicity, for refuting a claim that is made under it."""

from collections.abc import Sequence

import numpy as np

from docalc.checking.states import latent_names
from docalc.kernel.labels import meaning
from docalc.kernel.monotonicity import Monotone
from docalc.kernel.terms import Event
from docalc.network.network import Network
from docalc.numeric.cpts import Cpt

_VARYING = 6  # response functions, besides the constant ones


def made_monotone(model: Network, monotone: Monotone, seed: int) -> Network:
    """The model with a latent that picks one of a few monotone response functions for each variable that is assumed so.

    Each assumption must be about its variable's own mechanism. The constant functions keep the model positive.
    """
    if not (names := sorted({each.variable for each in monotone}.intersection(model.nodes))):
        return model
    rng, cpts, states = np.random.default_rng(seed), dict(model.cpts), dict(model.states)
    kinds = dict(zip(names, latent_names(model.nodes), strict=False))
    for name, kind in kinds.items():
        (parents, table), own = model.cpts[name], [each for each in monotone if each.variable == name]
        *rows, size = table.shape
        ranks = rng.integers(size, size=[*rows, size + _VARYING])
        ranks[..., :size] = np.arange(size)
        pairs = [[_rows(model, parents, side.world) for side in each[:2]] for each in own]
        for _ in own:  # one assumption may raise what another compares with
            for greater, lesser in pairs:
                ranks[greater] = np.maximum(ranks[greater], ranks[lesser])
        order = np.argsort([own[0].rank(state) or 0 for state in states[name]], kind="stable")
        states[kind] = tuple(map(str, range(size + _VARYING)))
        cpts[kind] = Cpt((), (1 + rng.multinomial(100 - size - _VARYING, rng.dirichlet([1] * (size + _VARYING)))) / 100)
        cpts[name] = Cpt((*parents, kind), np.eye(size)[order[ranks]])
    return Network(cpts, states, latent=[*model.graph.latent, *kinds.values()])


def _rows(model: Network, parents: Sequence[str], world: Sequence[Event]) -> tuple[int | slice, ...]:
    """Where a table has the parents at their settings."""
    settings = {name: meaning(str(value)) for name, value, _ in world}
    return tuple(
        [*map(meaning, model.states[name])].index(settings[name]) if name in settings else slice(None)
        for name in parents
    )
