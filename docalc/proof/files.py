"""Evidence in files. Whatever a file says was found, it is checked against what the kernel finds."""

import json
from typing import Any

from docalc.errors import DocalcError, ProofError
from docalc.expr.digest import alike
from docalc.files import File, read_text, require_readable, write_text
from docalc.graph.graph import Graph
from docalc.kernel.terms import Expr
from docalc.proof import records, version1
from docalc.search.answer import Answer
from docalc.syntax.expressions import read_expression
from docalc.syntax.printer import printed

_READERS = {1: version1.from_record, records.VERSION: records.from_record}


def write_evidence(answer: Answer, file: File) -> None:
    write_text(file, evidence_text(answer, file))


def evidence_text(answer: Answer, file: File) -> str:
    """A line for each key and for each part, which keeps the file both small and easy to compare."""
    record = records.to_record(answer)
    parts = ",\n  ".join(json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in record.pop("parts"))
    head = "".join(f' "{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in record.items())
    text = f'{{\n{head} "parts": [\n  {parts}\n ]\n}}\n'
    require_readable(file, text, "Save the graph and the query, from which the proof can be found again.")
    return text


def read_evidence(file: File) -> Answer:
    return parse_evidence(read_text(file), str(file))


def parse_evidence(text: str, origin: str, graph: Graph | None = None) -> Answer:
    """The checked answer in a saved file's text, or in a result's JSON. With a `graph`, it must hold for that one."""
    try:
        outer = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DocalcError(f"{origin} is not JSON: {error}.") from None
    candidates = [outer, outer.get("evidence"), outer.get("proof")] if isinstance(outer, dict) else []
    record = next(
        (each for each in candidates if isinstance(each, dict) and each.get("format") == records.FORMAT), None
    )
    if record is None:
        raise DocalcError(f"{origin} holds no docalc proof. Save one with proof.write or docalc identify --save.")
    if type(version := record.get("version")) is not int or version not in _READERS:
        raise DocalcError(
            f"{origin} has version {version!r} of the proof format, and this docalc reads up to {records.VERSION}."
            " Upgrade docalc if the file is newer."
        )
    try:
        answer = _READERS[version](record, None)
        _check_claims(answer, record)
        if outer is not record:
            _check_claims(answer, outer, around=True, knows_sources=version > 1)
    except ProofError:
        raise
    except DocalcError as error:
        raise DocalcError(f"{origin}: {error}") from None
    return answer if graph is None else _on_another_graph(answer, record, graph)


def _on_another_graph(answer: Answer, record: dict[str, Any], graph: Graph) -> Answer:
    try:
        other = _READERS[record["version"]](record, graph)
    except ProofError:
        raise
    except DocalcError as error:
        raise ProofError(f"The saved problem does not fit this graph. {error}") from None
    if record.get("status", "undecided") not in ("undecided", other.status):
        raise ProofError(f"In this graph, the evidence does not show that the query is {answer.status}.")
    return other


def _check_claims(answer: Answer, claims: dict[str, Any], around: bool = False, knows_sources: bool = True) -> None:
    """`around` says that the claims are those of a result's JSON, which holds the record."""
    line, query = records.last_line(answer), answer.cases[0].problem.subject if answer.formula else answer.asked
    found: dict[str, Any] = {"formula": line, "status": answer.status}
    if around:
        hedge = answer.hedge and [sorted(nodes) for nodes in answer.hedge]
        found |= {"query": query, "sides": [query, line], "hedge": hedge}
        found["sources"] = {printed(term): printed(source) for term, source in answer.origins.items()}
        if line and ("sides" in claims or not knows_sources):
            found |= {"status": "equivalent" if "sides" in claims else "identified", "sources": claims.get("sources")}
    for key in found.keys() & claims.keys():
        if not _agrees(claims[key], found[key]):
            raise ProofError(f'The file\'s "{key}" is not what its evidence shows.')


def _agrees(claim: object, found: object) -> bool:
    if isinstance(found, Expr):
        return isinstance(claim, str) and (claim == printed(found) or alike(read_expression(claim), found))
    if isinstance(found, list) and isinstance(claim, list):
        return len(claim) == len(found) and all(map(_agrees, claim, found))
    return claim == found
