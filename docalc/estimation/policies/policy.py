"""Policies as users hold them: identified on a graph, evaluated on a network, estimated from data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeAlias, Unpack

from docalc.data.data import Data, Declared
from docalc.data.opening import labels_in
from docalc.errors import DocalcError, NotIdentifiable, listing, reworded
from docalc.estimation.estimate import estimate_answer
from docalc.estimation.options import Options
from docalc.estimation.policies.rules import Rule, parse_rules, tabled_rule
from docalc.estimation.result import Estimate
from docalc.expr.places import open_symbols
from docalc.expr.pooling import pooled
from docalc.expression import ExpressionLike
from docalc.graph.graph import Graph, GraphLike, as_graph
from docalc.identification import Identification
from docalc.kernel.policies import Inputs
from docalc.kernel.problem import Problem
from docalc.kernel.terms import Term
from docalc.network.network import Network
from docalc.numeric.evaluate import Evaluation, States, term_index
from docalc.numeric.table import Array, Table
from docalc.search.answer import shown_query
from docalc.search.multisource.sources import Sources
from docalc.search.problems import read_problem
from docalc.search.solve import solve
from docalc.search.sufficient import require
from docalc.syntax.expressions import require_distinct
from docalc.syntax.printer import printed
from docalc.syntax.times import names_in_range
from docalc.syntax.vocabulary import Vocabulary

PolicyLike: TypeAlias = "Policy | str | Mapping[str, object]"
_JOINT_CELLS = 1_000_000


class Policy:
    """An intervention that sets variables by chance, or by a rule on other variables.

    Args:
        rules: Text such as "X = 1 if Z = high else 0", or the same as tables: {"X": (["Z"], {"high": 1, "low": 0})}.
            With no rules, a policy leaves things as they are.

    >>> dc.Policy("X = 1 if Z = high else {0: 0.7, 1: 0.3}").identify("E[Y]", "Z -> X -> Y; Z -> Y").formula
    Σ_{Z, X} E[Y | X, Z] P(X | do(σ_X=new), Z) P(Z)
    """

    def __init__(self, rules: PolicyLike = "") -> None:
        self.rules: tuple[Rule, ...]
        if isinstance(rules, Policy):
            self.rules = rules.rules
        elif isinstance(rules, str):
            self.rules = tuple(parse_rules(rules))
        elif isinstance(rules, Mapping):
            self.rules = tuple(tabled_rule(name, given) for name, given in rules.items())
        else:
            raise DocalcError(f'A policy is text such as "X = 1 if Z = high else 0", or a mapping, not {rules!r}.')

    def identify(
        self,
        query: ExpressionLike,
        graph: GraphLike,
        sources: Sources = None,
        *,
        baseline: "PolicyLike | None" = None,
    ) -> Identification:
        """The formula and proof for a term under the policy, or the reason why there is none.

        Args:
            query: One term, such as "E[Y]" or "P(Y | W)".
            graph: A Graph, its text or its file.
            sources: The distributions at hand, as for `identify`.
            baseline: Another policy. The answer is then the gain over that one.

        >>> dc.Policy("X = {0: 0.5, 1: 0.5}").identify("E[Y]", "X -> Y; X <-> Y").status
        'not identifiable'
        """
        question = _Question(read_problem(query, as_graph(graph, cyclic=True), sources), self, baseline)
        return Identification(solve(question.problem), question.notes)

    def evaluate(self, query: ExpressionLike, network: Network, *, baseline: "PolicyLike | None" = None) -> Table:
        """The exact value on a network.

        Args:
            query, baseline: As for `Policy.identify`.
            network: A discrete Network.

        >>> network = dc.Network({"X": ([], [0.5, 0.5]), "Y": (["X"], [[0.9, 0.1], [0.3, 0.7]])})
        >>> dc.Policy("X = {0: 0.25, 1: 0.75}").evaluate("P(Y=1)", network)
        0.55
        """
        if not isinstance(network, Network):
            raise DocalcError("evaluate takes a Network: see Network.read and Network.fit. For data, use estimate.")
        graph = network.graph.replace(latent=network.graph.latent.difference(network.nodes), selected=())
        question = _Question(read_problem(query, graph, labels=network.answers.states), self, baseline)
        asked, formula = shown_query(question.problem), question.problem.subject
        # The definition serves even where a treatment has no chance, but its terms are joint over every stage.
        widths = [
            prod(len(network.answers.states(symbol.variable)) for symbol in term.free) for term in formula.terms()
        ]
        try:
            if max(widths, default=0) > _JOINT_CELLS:
                formula = pooled(solve(question.problem).checked_formula(), formula)
            chances = question.tables(network.answers.states, network.nodes)
            return Evaluation(formula, network.answers, open_symbols(asked), known=chances).table(printed(asked))
        except NotIdentifiable:
            require(solve(question.problem))  # which also says what would be enough
            raise

    def estimate(
        self,
        query: ExpressionLike,
        graph: GraphLike,
        data: object,
        weights: str | None = None,
        *,
        baseline: "PolicyLike | None" = None,
        level: float = 0.95,
        bootstrap: int = 0,
        seed: int = 0,
        method: str | None = None,
        outcome_model: Any = None,
        treatment_model: Any = None,
        overlap: str | None = None,
        folds: int | None = None,
        repeats: int | None = None,
        **declared: Unpack[Declared],
    ) -> Estimate:
        """The value with its interval. A rule may look at a continuous variable, but sets a discrete one.

        Args:
            query, graph, baseline: As for `Policy.identify`.
            data: A file, a data frame, a dict of columns or a `Data`.
            weights: As for `Data`.
            level, bootstrap, seed, method, outcome_model, treatment_model, overlap, folds, repeats: As for `estimate`.
            **declared: The other keywords of `Data`, such as `weight_type`, `cluster` and `drop_missing`.

        >>> stones = "examples/kidney-stones.dagitty", "examples/kidney-stones.csv"
        >>> round(dc.Policy("treatment = open").estimate("P(success=yes)", *stones, weights="patients").value, 4)
        0.8325
        """
        options = Options(level, bootstrap, seed, method, outcome_model, treatment_model, overlap, folds, repeats)
        data = Data(data, weights, **declared)
        problem = read_problem(query, graph := as_graph(graph), labels=labels_in(graph, data))
        question = _Question(problem, self, baseline)
        found = estimate_answer(solve(question.problem), [data], options, question)
        return replace(found, notes=(*question.notes, *found.notes))

    def __str__(self) -> str:
        return "; ".join(map(str, self.rules))

    def __repr__(self) -> str:
        return f"Policy({str(self)!r})"


class _Question:
    """A query under a policy, or under two, with names as the graph has them."""

    def __init__(self, problem: Problem[Graph], policy: Policy, baseline: "PolicyLike | None") -> None:
        term, graph = problem.query, problem.graph
        if not isinstance(term, Term) or term.counterfactual:
            raise DocalcError(
                f"Under a policy, ask for one term without subscripts, such as E[Y]; {printed(term)} is not one."
            )
        require_distinct(term)
        self._rules: dict[str, dict[str, Rule]] = {}
        for label, each in {"new": policy, **({} if baseline is None else {"old": Policy(baseline)})}.items():
            rules = self._rules[label] = {}
            for rule in (rule.spelled(Vocabulary(graph)) for rule in _at_each_time(each.rules, graph)):
                if rules.setdefault(rule.variable, rule) is not rule:
                    raise DocalcError(f"The policy has two rules for {rule.variable}. Join them with else.")
        inputs = {label: {name: rule.inputs for name, rule in rules.items()} for label, rules in self._rules.items()}
        for each_inputs in inputs.values():
            _require_feasible(graph, each_inputs, [event.variable for event in term.do])
        self.problem = replace(problem, policies=inputs)
        assert self.problem.mixture
        self._mixture = self.problem.mixture
        self.notes = [
            f"{self._mixture.marks[name]}={label} is the policy {rule}."
            for label, rules in self._rules.items()
            for name, rule in rules.items()
        ]

    def tables(self, states: States, known: Sequence[str]) -> dict[Term, Array]:
        """The terms that the policies give. Every rule on `known` variables is checked, even one that is not used."""
        tables = {
            (label, name): rule.table(states)
            for label, rules in self._rules.items()
            for name, rule in rules.items()
            if {name, *rule.inputs}.issubset(known)
        }
        return {
            term: tables[label, term.outcome[0].variable][term_index(term, states, term.given + term.outcome)]
            for term, label in self._mixture.chances.items()
        }

    def functions(self, states: Mapping[str, Sequence[str]]) -> dict[Term, Callable[..., Array]]:
        """The same terms for fitted models, which may have continuous conditions."""
        rules = {term: self._rules[label][term.outcome[0].variable] for term, label in self._mixture.chances.items()}
        return {term: rule.function(states) for term, rule in rules.items()}


def _at_each_time(rules: Sequence[Rule], graph: Graph) -> Iterator[Rule]:
    for rule in rules:
        names = rule.variable not in graph.nodes and names_in_range(rule.variable)
        yield from (Rule(name, rule.cases) for name in names or [rule.variable])


def _require_feasible(graph: Graph, inputs: Inputs, fixed: Sequence[str]) -> None:
    """Refuse a policy that cannot hold in the graph, once the `fixed` variables are set by do()."""
    if hidden := graph.latent.intersection([*inputs, *(name for given in inputs.values() for name in given)]):
        raise DocalcError(f"{listing(sorted(hidden))} is latent, so a policy can neither set nor see it.")
    if both := [name for name in fixed if name in inputs]:
        raise DocalcError(f"{listing(both)} is set both by do() and by the policy. Leave out one of the two.")
    cut = graph.mutilate(incoming=[*inputs, *fixed])
    with reworded("A policy cannot look at what it sets, or at an effect of that. "):
        cut.replace(directed=[*cut.directed, *((z, x) for x, given in inputs.items() for z in given)]).acyclic()
