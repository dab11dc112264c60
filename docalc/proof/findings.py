"""What checked evidence establishes, and what it does not, in words."""

from docalc.errors import counted, listing
from docalc.kernel.conflict import Conflict, Factor
from docalc.kernel.hedge import Hedge
from docalc.kernel.missing import ColludingPath, CrissCross
from docalc.kernel.selection import SelectionHedge, SelectionPath
from docalc.kernel.terms import Expr
from docalc.kernel.thicket import Thicket
from docalc.proof.records import last_line
from docalc.search.answer import Answer, shown_query
from docalc.search.assumptions import stated
from docalc.syntax.grammars import quote
from docalc.syntax.printer import printed

_THEOREMS = {
    Hedge: "a hedge (Shpitser and Pearl, 2006)",
    Thicket: "a thicket (Lee, Correa and Bareinboim, 2019)",
    SelectionPath: "an open path to selection (Bareinboim, Tian and Pearl, 2014)",
    SelectionHedge: "a district that is confounded with selection (Correa, Tian and Bareinboim, 2019)",
    ColludingPath: "a colluding path (Nabi, Bhattacharya and Shpitser, 2020)",
    CrissCross: "a criss-cross (Nabi and Bhattacharya, 2022)",
    Conflict: "a conflict between worlds (Correa, Lee and Bareinboim, 2021)",
    Factor: "a counterfactual factor without a formula (Correa, Lee and Bareinboim, 2021)",
}
_LINEAR = (
    "That the model is linear. Nor is the check certain: it is exact arithmetic at a random model, which passes a false"
    " step with a chance below 10^-15."
)


def findings(answer: Answer) -> tuple[list[str], list[str]]:
    """Sentences on what the kernel has established, and on what it has not."""
    problem, line = answer.problem, last_line(answer)
    shown, not_shown = [], ["That the graph is right. Nothing here looks at data."]
    for label, inputs in problem.policies.items():
        forms = [f"{quote(x)} from {listing(map(quote, z)) or 'no other variable'}" for x, z in inputs.items()]
        shown += [f"The label {label} stands for any policy that sets {', and '.join(forms)}."] * bool(forms)
    if problem.policies and answer.status == "not identifiable":
        not_shown.append("That no formula exists for one particular policy.")
    not_shown += [
        f"That {quote(x.variable)} has no states but {listing(map(quote, states))}."
        for x, states in problem.cells.items()
    ]
    if line:
        _on_equality(answer, shown, not_shown)
    if answer.status == "identified":
        formula = (
            "The last line" if line else f"Each of {counted(len(answer.cases), 'cell')} has a proved formula, which"
        )
        shown.append(f"{formula} uses only {_data(answer)}. So the query is identified.")
    elif answer.status == "not identifiable":
        _on_refusal(answer, shown, not_shown)
    else:
        not_shown.insert(0, f"That the query is identified. {_shortfall(answer, line)}")
    return [*shown, *answer.premises], [*not_shown, *answer.caveats]


def _data(answer: Answer) -> str:
    """What a formula may use."""
    problem = answer.problem
    data = listing(map(printed, problem.sources), most=5) or "the joint distribution of the observed variables"
    data += "".join(
        f", with {quote(name)} seen only where {quote(flag)}=1" for name, flag in [*problem.missing.items()][:5]
    )
    return data + ", and so on" * (len(problem.missing) > 5)


def _on_equality(answer: Answer, shown: list[str], not_shown: list[str]) -> None:
    """Add in which models the query equals the last line."""
    problem, query = answer.problem, printed(answer.asked)
    if answer.uses_linearity:
        shown.append(f"{query} equals the last line in every linear model of the graph in which no divisor is 0.")
        not_shown.append(_LINEAR)
        not_shown += ["That the assumed monotonicity is right."] * bool(problem.assumptions.monotone)
        return
    graph = "any DAG of the pattern" if problem.graph.undirected else "the graph"
    graph = graph if problem.graph.kind == "dag" else f"any diagram of the {problem.graph.kind.upper()}"
    rules = {line.rule for line in answer.verdict[1][0].lines}
    graph += " that has the declared states" * ("states" in rules)
    shown.append(
        f"{printed(shown_query(answer.cases[0].problem))} equals the last line in every positive model of {graph}."
    )
    shown += ["The first line is what the query means under any such policy."] * bool(problem.mixture)
    not_shown += ["That the assumed monotonicity is right."] * ("monotonicity" in rules)
    if rules & {"consistency", "exclusion", "independence"}:
        not_shown.append("That noise is independent across worlds, as the rules for counterfactuals assume.")


def _on_refusal(answer: Answer, shown: list[str], not_shown: list[str]) -> None:
    """Add what the certificate rules out."""
    problem, query, data = answer.problem, printed(answer.asked), _data(answer)
    if problem.assumptions.linear:
        shown.append(f"No formula over {data} gives {query} in all linear models. {answer.reason}")
        not_shown += [_LINEAR, "That no formula exists under further assumptions, such as errors that are not normal."]
        return
    kinds = [_THEOREMS[type(each)] for case in answer.evidence.cases for _, each in case.certificates]
    kinds += ["a possibly causal path that starts undirected (LaPlante and Perković, 2025)"] * bool(answer.disagreement)
    shown.append(f"No formula over {data} gives {query}. The certificate is {listing(dict.fromkeys(kinds))}.")
    shown += [f"The certificate holds under {each} too." for each in stated(problem.assumptions)]
    shown += ["It is about one diagram, which is in the class."] * bool(answer.cases[0].diagram)
    shown.append("That is about formulas that hold for any number of states.")
    not_shown.append("The theorem behind the certificate, which the kernel takes from the literature.")
    not_shown.append("That no formula exists under further assumptions, such as linearity or two states.")
    if declared := listing(map(quote, problem.graph.states), most=5):
        not_shown.append(f"That no formula exists for just the declared states of {declared}.")


def _shortfall(answer: Answer, line: Expr | None) -> str:
    problem = answer.cases[0].problem
    if line is None:
        return "Nor is it shown that it is not."
    if hidden := sorted(problem.graph.latent & line.variables()):
        return f"The last line names the latent {listing(map(quote, hidden))}."
    if slopes := line.slopes():
        return f"The last line still holds {printed(slopes[0])}."
    term = next(term for term in line.needs() if not problem.gives(term))
    if problem.sources:
        return f"No source gives {printed(term)}."
    return "The last line still holds an intervention, and no experiment is listed that gives it."
