"""Random equations in binary variables, and the value of a term from every one of their units."""

import itertools
import math
import random
from fractions import Fraction

# Each reads the same in Python.
SHAPES = ["({} and {})", "({} or {})", "(not {})", "({} + {}) % 2", "min({}, {})", "({} if {} else {})", "({} < {})"]


def random_model(seed):
    """Each variable's equation in its parents and in u, its own noise, with the chance that u is 1."""
    rng, equations = random.Random(seed), {}

    def formula(names, depth):
        return (
            rng.choice(SHAPES).format(*(f"({formula(names, depth - 1)})" for _ in "abc"))
            if depth
            else rng.choice(names)
        )

    for name in "ABCDE":
        own = formula([*rng.sample(list(equations), min(len(equations), 2)), "u"], 2) if equations else "u"
        equations[name] = own, Fraction(rng.randrange(1, 10), 10)
    text = "".join(
        f"latent u{v} ~ Bernoulli({p}); {v} = {own.replace('u', 'u' + v)}\n" for v, (own, p) in equations.items()
    )
    return equations, text


def by_every_unit(equations, term):
    def state(event, unit):
        values, settings = {}, {each.variable: each for each in (*term.do, *event.world)}
        for (name, (own, _)), u in zip(equations.items(), unit, strict=True):
            if (setting := settings.get(name)) is None:
                values[name] = int(eval(own, {"u": u, **values}))
            else:
                values[name] = state(setting, unit) if setting.value is None else int(setting.value)
        return values[event.variable]

    above = below = 0
    for unit in itertools.product([0, 1], repeat=len(equations)):
        if all(state(event, unit) == int(event.value) for event in term.given):
            weight = math.prod(p if u else 1 - p for (_, p), u in zip(equations.values(), unit, strict=True))
            below += weight
            above += weight * math.prod(state(e, unit) == int(e.value or 1) for e in term.outcome)
    return above / below if below else None
