"""A network as the structural model in which each row of each CPT has noise of its own."""

import re
from collections.abc import Sequence

from docalc.files import File, ending
from docalc.network.network import Network
from docalc.numeric.table import Array
from docalc.structural.model import ENDING, StructuralModel
from docalc.syntax.grammars import quote

_KEYWORDS = {"latent", "if", "else", "or", "xor", "and", "not", "true", "false"}


def with_independent_rows(network: Network) -> StructuralModel:
    def equation(name: str, parents: Sequence[str], table: Array) -> str:
        if parents:
            cases = [equation(name, parents[1:], row) for row in table]
            *cases, last = [f"({case})" for case in cases] if parents[1:] else cases
            tests = [f"if {_name(parents[0])} == {_label(state)} else" for state in network.states[parents[0]]]
            return " ".join([*map(" ".join, zip(cases, tests, strict=False)), last])
        if network.states[name] == ("0", "1"):
            return f"Bernoulli({table[1]:.15g})"
        chances = [f"{_label(state)}: {p:.15g}" for state, p in zip(network.states[name], table, strict=True)]
        return f"Categorical({', '.join(chances)})"

    lines = [
        f"{'latent ' * (name in network.graph.latent)}{_name(name)} = {equation(name, *network.cpts[name])}\n"
        for name in network.nodes
    ]
    return StructuralModel("".join(lines))


def write_model(model: Network | StructuralModel, path: File) -> None:
    """Save a model that refutes a claim. Either kind can be written as equations."""
    (with_independent_rows(model) if isinstance(model, Network) and ending(path) == ENDING else model).write(path)


def _name(name: str) -> str:
    bare = re.fullmatch("[A-Za-z_][A-Za-z0-9_.]*", name) and name.lower() not in _KEYWORDS
    return name if bare else f"`{name.replace('`', '``')}`"


def _label(state: str) -> str:
    return state if re.fullmatch("-?[0-9]+", state) else quote(state, always=True)
