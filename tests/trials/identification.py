"""`identify` and its saved evidence. A formula must be true in the models, and a refusal borne out by some."""

import pickle
import re

import numpy as np
from evidence import damage, opened, record_of
from linear_models import Linear
from models import Model
from multisource.problems import given_by, term
from multisource.rank import confirmed, hidden_by_blanks
from structural import Structural, can_move
from trees import tree
from trials.judges import is_formula, is_undefined, read_model, values

import docalc as dc
from docalc.kernel import terms

# Why a random query may be refused, other than that it has no value.
_MALFORMED = "twice|two |outside the range"
_JUDGED = {True: "", False: ", which no judge confirms", None: ", too large to judge"}


def refusal(question, error):
    assert not isinstance(error, dc.ProofError), error
    assert re.search(_MALFORMED, str(error)) or is_undefined(question.models[0], question.query), error
    return "refused"


def identify(question, rng):
    try:
        result = dc.identify(question.query, question.graph, **question.options)
        status = result.status
    except dc.DocalcError as error:
        return refusal(question, error)
    _require_true(question, result)
    if status != "undecided" and rng.random() < 0.15:
        _replay(question, result, rng)
    if rng.random() < 0.005:
        assert all(form() for form in (result.text, result.latex, result.html, result.to_json))
    if status == "not identifiable":
        return status + _JUDGED[_borne_out(question, result, rng)]
    return status


def _require_true(question, result):
    graph, query, models, options = question
    if not result.identified:
        return
    formula = result.proof.formula
    sources = [*map(tree, options.get("sources", [term(graph.observed)]))]
    for part in formula.expr.needs():
        assert any(given_by(part, source, options.get("missing", {})) for source in sources), formula
        assert not part.counterfactual, formula
    assert not formula.expr.slopes(), formula
    if isinstance(models[0], Linear) and "P(" in str(formula):  # the do-calculus's, which needs no linearity
        if re.search(r"Cov|Var|=[^01]|_\{.=", f"{query} {formula}"):
            return
        models = [Model(graph)]
    assert all(is_formula(model, query, formula) for model in models), formula


def _replay(question, result, rng):
    """Saved evidence gives the same answer. Damaged evidence is rejected, or else gives a true one."""
    record = record_of(result)
    for again in dc.Identification(opened(record)), pickle.loads(pickle.dumps(result)):
        assert (again.status, again.formula) == (result.status, result.formula)
    damage(rng, [record["evidence"], record.get("parts", [])], [*question.graph.nodes])
    try:
        again = dc.Identification(opened(record))
        status = again.status
    except dc.DocalcError:
        return
    assert status in (result.status, "undecided"), record
    _require_true(question, again)


def _borne_out(question, result, rng):
    graph, _, models, options = question
    expr = result.query.expr
    if isinstance(models[0], Linear):
        assert ("continuum" in result.reason) == models[0].is_free(expr)
        return "continuum" in result.reason or _two_linear_models(result)
    if result.deciding:
        return _possibilities_differ(question, result)
    if options.keys() - {"assume"} or any(each.counterfactual for each in expr.terms()):
        return _can_move(question, result, rng)
    return _two_networks(result.diagram or graph, result)


def _can_move(question, result, rng):
    """Whether a change of some model moves the query and none of the data. A model with few parameters may not."""
    graph, query, (model,), options = question
    if len(graph.nodes) > 4 and isinstance(model, Structural):
        return None
    if isinstance(model, Structural) and "missing" not in options:
        richer = not (options or graph.absent or graph.states) and len(graph.nodes) == 3
        return model.can_move(query, options.get("sources", ())) or (
            richer and can_move(graph, query, rng.randrange(9))
        )
    plain = all(type(part) in (terms.Ratio, terms.Difference, terms.Term) for part in result.query.expr.parts())
    if isinstance(model, Structural) or not plain or len(graph.nodes) > 5:
        return None
    if "sources" in options:
        return confirmed(result)
    # In binary models, edges that the certificate does not need can give the answer away.
    kept = {name for _, found in result.answer.evidence.cases[0].certificates for name in getattr(found, "nodes", ())}
    fewer = {kind: [*filter(kept.issuperset, getattr(graph, kind))] for kind in ("directed", "bidirected")}
    return any(hidden_by_blanks(each, query, options["missing"]) for each in (graph, graph.replace(**fewer)))


def _two_networks(graph, result):
    try:
        built = result.counterexample()
    except dc.DocalcError as error:
        assert re.search("Leave its states out|No two models were found", str(error)), error
        return False
    models = [read_model(each, graph.project()) for each in built]
    seen, asked = ([model.value(each)[1] for model in models] for each in (term(graph.observed), result.query))
    assert np.allclose(*seen, rtol=1e-9, atol=0) and seen[0].min() > 0
    assert np.nanmax(abs(asked[0] - asked[1])) > 1e-9
    return True


def _two_linear_models(result):
    one, other = result.counterexample()
    models, names = [read_model(each, result.graph) for each in (one, other)], result.graph.observed
    assert np.allclose(*(model.covariances([model.actual[model.at[v]] for v in names]) for model in models))
    return not np.isclose(*(model.value(result.query.expr) for model in models))


def _possibilities_differ(question, result):
    """Each DAG has one possibility, which is true in it. Some DAG's is false in another."""
    formulas = []
    for model in question.models:
        (own,) = (p for p in result.possibilities if any(set(o) <= set(model.dag.edges) for o in p.orientations))
        formulas += [own.result.formula] * own.result.identified
        assert not own.result or is_formula(model, question.query, own.result.formula)
    every = [each.result.formula for each in result.possibilities if each.result]
    return any(not np.allclose(*values(model, question.query, each)) for model in question.models for each in every)


def coefficients(question, _):
    (model,), found = question.models, dc.coefficients(question.graph)
    assert all(is_formula(model, slope, formula) for slope, formula in found.equations.items())
    for edge, status in found.statuses.items():
        assert status == "not identifiable" or not model.is_free(terms.Coefficient(*edge)), edge
    return "judged"


def constraints(question, _):
    found = [*dc.constraints(question.graph)]
    assert all(each.idle and is_formula(question.models[0], each.effect, each.formula) for each in found)
    return "some" if found else "none"
